#include "job/sweep.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *const *by_options;
    Sweep *sweep;
    Combination *axes; /* lists of values, or single ones */
} Reader;

/* The command line wins over the file, as it does everywhere. `plain` is the job's own setting. */
static bool is_pinned(const Reader *reader, const Setting *axis, const Setting *plain)
{
    return name_index(reader->by_options, swept_path(axis)) >= 0 ||
           (axis->file && plain && !plain->file && plain->type != SETTING_GROUP);
}

/* `plain` is the job's group that this one mirrors, or NULL. */
static Status find_axes(Reader *reader, const Setting *group, const Setting *plain)
{
    for (size_t i = 0; i < group->children.count; i++) {
        const Setting *child = group->children.items[i];
        const Setting *twin = setting_member(plain, child->name);
        const char *path = swept_path(child);
        if (strcmp(path, "output") == 0 || strcmp(path, "sweep") == 0)
            return FAIL_AT_SETTING(child, "%s cannot be swept; put it at the top level", path);
        if (child->type == SETTING_GROUP) {
            if (twin && twin->type != SETTING_GROUP)
                return FAIL_AT_SETTING(
                    child,
                    "the job's %s is not a group; make it one, or list whole values, as "
                    "in %s = ({ ... }, { ... });",
                    path, child->name);
            TRY(find_axes(reader, child, twin));
        } else if (!setting_count(child)) {
            return FAIL_AT_SETTING(child,
                                   "the list is empty; give it values, or leave the setting out");
        } else if (is_pinned(reader, child, twin)) {
            TRY(LIST_ADD(reader->sweep->pinned, path));
        } else {
            TRY(LIST_ADD(*reader->axes, child));
        }
    }
    return STATUS_OK;
}

static Status add_run(Reader *reader, size_t index, size_t count)
{
    Sweep *sweep = reader->sweep;
    TRY(LIST_ADD(sweep->runs, (Combination){0}));
    for (size_t i = 0; i < reader->axes->count; i++) {
        const Setting *axis = reader->axes->items[i];
        count /= setting_count(axis);
        const Setting *value = setting_item(axis, index / count % setting_count(axis));
        TRY(LIST_ADD(sweep->runs.items[sweep->runs.count - 1], value));
    }
    return STATUS_OK;
}

static Status read_group(Reader *reader, const Job *job, const Setting *group)
{
    if (group->type != SETTING_GROUP)
        return FAIL_AT_SETTING(group,
                               "expected a group that mirrors the job, as in sweep = { mlp = { "
                               "batch = [32, 64]; }; }; or a list of such groups");
    TRY(find_axes(reader, group, job->root));
    size_t count = 1;
    for (size_t i = 0; i < reader->axes->count && count <= MAX_SWEEP_RUNS; i++)
        count *= setting_count(reader->axes->items[i]);
    if (count + reader->sweep->runs.count > MAX_SWEEP_RUNS)
        return FAIL_AT_SETTING(group, "a sweep can have at most %d runs; list fewer values",
                               MAX_SWEEP_RUNS);
    for (size_t i = 0; i < count; i++)
        TRY(add_run(reader, i, count));
    return STATUS_OK;
}

Status sweep_read(const Job *job, const char *const *by_options, Sweep *sweep)
{
    const Setting *setting = setting_member(job->root, "sweep");
    if (!setting_count(setting))
        return FAIL_AT_SETTING(setting, "the list is empty; give it groups, or leave sweep out");
    for (size_t i = 0; i < setting_count(setting); i++) {
        SCOPED_MEMORY Combination axes = {0};
        TRY(read_group(&(Reader){by_options, sweep, &axes}, job, setting_item(setting, i)));
    }
    return STATUS_OK;
}

void sweep_free(Sweep *sweep)
{
    for (size_t i = 0; i < sweep->runs.count; i++)
        free((void *)sweep->runs.items[i].items);
    free(sweep->runs.items);
    free((void *)sweep->pinned.items);
}

/* Groups that the job lacks take the value's place in the file. */
static Status place_value(Setting *group, const Setting *value)
{
    SCOPED_TEXT parts = {0};
    text_append(&parts, swept_path(value));
    TRY(text_status(&parts));
    char *path = parts.data;
    for (char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        *dot = '\0';
        Setting *inner = setting_member(group, path);
        if (!inner) {
            TRY(setting_add(group, path, &inner));
            TRY(setting_copy(&(Setting){.file = value->file, .line = value->line}, inner));
        }
        group = inner;
    }
    Setting *setting;
    TRY(setting_add(group, path, &setting));
    return setting_copy(value, setting);
}

Status sweep_make_job(const Job *job, const Combination *combination, Job *made)
{
    TRY(job_create(job->folder, strlen(job->folder), NULL, made));
    TRY(setting_copy(&(Setting){.file = job->root->file}, made->root));
    for (size_t i = 0; i < job->root->children.count; i++) {
        const Setting *child = job->root->children.items[i];
        Setting *copy;
        if (strcmp(child->name, "sweep") == 0)
            continue;
        TRY(setting_add(made->root, child->name, &copy));
        TRY(setting_copy(child, copy));
    }
    for (size_t i = 0; i < combination->count; i++)
        TRY(place_value(made->root, combination->items[i]));
    return STATUS_OK;
}
