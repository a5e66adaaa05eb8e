#include "job/job.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A job that comes through a pipe or from stdin has no folder of its own. */
static size_t folder_length(const char *path)
{
    struct stat facts;
    const char *slash = strrchr(path, '/');
    if (!slash || strcmp(path, "/dev/stdin") == 0 || stat(path, &facts) != 0 ||
        !S_ISREG(facts.st_mode))
        return 0;
    return (size_t)(slash - path) + 1;
}

Status job_create(const char *folder, size_t length, const char *result_file, Job *job)
{
    job->folder = strndup(folder, length);
    job->result_file = result_file ? strdup(result_file) : NULL;
    if (!job->folder || (result_file && !job->result_file))
        return FAIL_NO_MEMORY();
    return setting_create_root(&job->root);
}

Status job_open(const char *path, Job *job)
{
    TRY(job_create(path, folder_length(path), NULL, job));
    return parse_job_file(path, job->folder, job->root);
}

Status job_copy(const Job *from, Job *job)
{
    TRY(job_create(from->folder, strlen(from->folder), from->result_file, job));
    return setting_copy(from->root, job->root);
}

Status job_from_formula(const char *formula, const char *result_file, Job *job)
{
    Setting *rounds, *text;
    TRY(job_create("", 0, result_file, job));
    TRY(setting_add(job->root, "rounds", &rounds));
    TRY(setting_add(rounds, "formula", &text));
    return setting_make_text(text, formula);
}

void job_free(Job *job)
{
    setting_free(&job->root);
    free(job->folder);
    free(job->result_file);
    *job = (Job){0};
}

Status job_add_input(Job *job, const char *name, const char *value)
{
    Setting *rounds = setting_member(job->root, "rounds");
    if (!rounds || rounds->type != SETTING_GROUP)
        return FAIL(STATUS_INVALID, "only a rounds job has a formula to give inputs to");
    Setting *inputs = setting_member(rounds, "inputs");
    if (!inputs)
        TRY(setting_add(rounds, "inputs", &inputs));
    if (inputs->type != SETTING_GROUP)
        return FAIL_AT_SETTING(inputs, "expected a group, as in inputs = { x = \"x.npy\"; };");
    if (setting_member(inputs, name))
        return FAIL(STATUS_INVALID, "the input %s is given twice; remove one of them", name);
    Setting *input;
    TRY(setting_add(inputs, name, &input));
    return setting_make_word(input, value);
}

/* Names a setting that is on the wrong side of its workload's braces. */
static Status check_levels(const Setting *root, const Setting *workload, const char *const *shared)
{
    if (!workload || workload->type != SETTING_GROUP)
        return STATUS_OK;
    for (size_t i = 0; shared[i]; i++) {
        const Setting *inner = setting_member(workload, shared[i]);
        if (inner)
            return FAIL_AT_SETTING(inner,
                                   "unknown setting here; %s belongs at the top level, outside %s",
                                   inner->name, workload->name);
    }
    for (size_t i = 0; i < workload->children.count; i++) {
        const Setting *inner = workload->children.items[i];
        const Setting *outer = setting_member(root, inner->name);
        if (outer && outer != workload)
            return FAIL_AT_SETTING(outer, "unknown setting here; did you mean %s?", inner->path);
    }
    return STATUS_OK;
}

static Status check_names(const Job *job, const char *const *workloads, size_t workload_count)
{
    static const char *const shared[] = {"device",        "output", "threads", "memory",
                                         "device_memory", "sweep",  "print",   NULL};
    for (size_t i = 0; i < workload_count; i++)
        TRY(check_levels(job->root, setting_member(job->root, workloads[i]), shared));
    SCOPED_MEMORY const char **names = NULL;
    TRY(ALLOCATE(names, workload_count + COUNT_OF(shared)));
    memcpy(names, workloads, workload_count * sizeof *names);
    memcpy(names + workload_count, shared, sizeof shared);
    return read_check_group(job->root, names);
}

static Status find_workload(const Job *job, const char *const *workloads, size_t workload_count,
                            JobSettings *settings)
{
    for (size_t i = 0; i < workload_count; i++) {
        const Setting *workload = setting_member(job->root, workloads[i]);
        if (!workload)
            continue;
        if (settings->workload)
            return FAIL_AT_SETTING(workload,
                                   "a job has either %s or %s; put them in separate files",
                                   settings->workload->name, workload->name);
        settings->workload = workload;
        settings->workload_index = i;
    }
    if (settings->workload)
        return STATUS_OK;
    SCOPED_TEXT others = {0};
    for (size_t i = 1; i < workload_count; i++)
        text_printf(&others, "%s%s", i > 1 ? " or " : "", workloads[i]);
    return FAIL_AT_SETTING(job->root,
                           "the job has nothing to run; add a group %s = { ... }; or one named %s",
                           workloads[0], text_string(&others));
}

Status job_read(const Job *job, const char *const *workloads, size_t workload_count,
                JobSettings *settings)
{
    const Setting *root = job->root;
    *settings = (JobSettings){0};
    TRY(check_names(job, workloads, workload_count));
    TRY(find_workload(job, workloads, workload_count, settings));
    TRY(read_text(root, "device", &settings->device));
    TRY(read_whole(root, "threads", 1, MAX_THREADS, &settings->threads));
    TRY(read_size(root, "memory", &settings->memory));
    TRY(read_size(root, "device_memory", &settings->device_memory));
    int print = 0;
    TRY(read_choice(root, "print", (const char *const[]){"matrices", "summary", NULL}, &print));
    settings->prints_summary = print == 1;
    const Setting *output = setting_member(root, "output");
    return output ? setting_path(output, job->folder, &settings->output) : STATUS_OK;
}

static Status check_path(const char *path)
{
    int parts = 1;
    for (const char *dot = path; (dot = strchr(dot, '.')); dot++)
        parts++;
    if (!*path || *path == '.' || path[strlen(path) - 1] == '.' || strstr(path, "..") ||
        parts > SETTINGS_MAX_NESTING)
        return FAIL(STATUS_INVALID, "\"%s\" is not the path of a setting, such as rounds.count",
                    path);
    return STATUS_OK;
}

/* Whether text there stands for a group that has only `file`. */
static bool names_a_file(const Setting *setting)
{
    static const char *const paths[] = {"rounds.inputs.*", "gemm.[ab]",    "gemm.bias",
                                        "mlp.predict",     "mlp.train",    "mlp.train.[xy]",
                                        "mlp.test",        "mlp.test.[xy]"};
    for (size_t i = 0; setting->type == SETTING_TEXT && i < COUNT_OF(paths); i++) {
        if (fnmatch(paths[i], setting->path, 0) == 0)
            return true;
    }
    return false;
}

static Status make_file_group(Setting *setting)
{
    const Setting path = *setting;
    Setting *file;
    TRY(setting_add(setting, "file", &file));
    TRY(setting_copy(&path, file));
    free(setting->text);
    setting->text = NULL;
    setting->type = SETTING_GROUP;
    return STATUS_OK;
}

static Status override(Setting *group, const char *path, const char *value)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        SCOPED_TEXT name = {0};
        text_append_bytes(&name, path, (size_t)(dot - path));
        TRY(text_status(&name));
        Setting *inner = setting_member(group, name.data);
        if (!inner)
            TRY(setting_add(group, name.data, &inner));
        if (names_a_file(inner))
            TRY(make_file_group(inner));
        if (inner->type != SETTING_GROUP)
            return FAIL(STATUS_INVALID, "%s is not a group, so it has no %s; set it as a whole",
                        inner->path, dot + 1);
        group = inner;
    }
    Setting *setting;
    TRY(setting_add(group, path, &setting));
    return setting_assign(setting, value);
}

Status parse_override(Setting *root, const char *path, const char *value)
{
    const Place place = {.setting = path};
    TRY(check_path(path));
    /* First on an empty tree, so that a wrong value leaves the job as it was. */
    SCOPED_SETTING *trial = NULL;
    TRY(setting_create_root(&trial));
    TRY(status_at(override(trial, path, value), &place));
    return status_at(override(root, path, value), &place);
}
