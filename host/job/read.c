#include "job/read.h"

#include "core/process.h"

#include <math.h>
#include <string.h>

static Status unknown(const Setting *setting, const char *what, const char *typed,
                      const char *const *names)
{
    Suggestion suggestion = {.typed = typed};
    Text known = {0};
    for (size_t i = 0; names[i]; i++) {
        suggestion_offer(&suggestion, names[i]);
        text_printf(&known, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    }
    const Status status = suggestion.best
                              ? FAIL_AT(setting, "unknown %s \"%s\"; did you mean \"%s\"?", what,
                                        typed, suggestion.best)
                              : FAIL_AT(setting, "unknown %s \"%s\"; here it can be %s", what,
                                        typed, text_string(&known));
    text_free(&known);
    return status;
}

Status read_check_group(const Setting *group, const char *const *names)
{
    if (group->type != SETTING_GROUP)
        return FAIL_AT(group, "expected a group of settings; write %s = { %s = ...; };",
                       group->name, names[0]);
    for (size_t i = 0; i < group->children.count; i++) {
        const Setting *child = group->children.items[i];
        if (name_index(names, child->name) < 0)
            return unknown(child, "setting", child->name, names);
    }
    return STATUS_OK;
}

Status setting_text(const Setting *setting, const char **text)
{
    if (!setting->text)
        return FAIL_AT(setting, "expected a single value, not a %s; remove the brackets",
                       setting->type == SETTING_GROUP ? "group" : "list");
    if (!*setting->text)
        return FAIL_AT(setting, "the value is empty; give one, or leave the setting out");
    *text = setting->text;
    return STATUS_OK;
}

static Status located(Status status, const Setting *setting)
{
    if (status != STATUS_OK)
        setting_locate(setting);
    return status;
}

static Status setting_whole(const Setting *setting, uint64_t lowest, uint64_t highest,
                            uint64_t *value)
{
    const char *text;
    TRY(setting_text(setting, &text));
    return located(parse_whole(text, lowest, highest, value), setting);
}

Status read_whole(const Setting *group, const char *name, uint64_t lowest, uint64_t highest,
                  uint64_t *value)
{
    const Setting *setting = setting_member(group, name);
    return setting ? setting_whole(setting, lowest, highest, value) : STATUS_OK;
}

Status read_text(const Setting *group, const char *name, const char **text)
{
    const Setting *setting = setting_member(group, name);
    return setting ? setting_text(setting, text) : STATUS_OK;
}

Status read_real(const Setting *group, const char *name, double *value)
{
    const Setting *setting = setting_member(group, name);
    if (!setting)
        return STATUS_OK;
    const char *text;
    TRY(setting_text(setting, &text));
    Number number;
    if (!parse_number(text, &number) || !isfinite(number.real))
        return FAIL_AT(setting, "expected a number such as 2 or -0.5, not \"%s\"", text);
    *value = number.real;
    return STATUS_OK;
}

Status read_bool(const Setting *group, const char *name, bool *value)
{
    const Setting *setting = setting_member(group, name);
    if (!setting)
        return STATUS_OK;
    const char *text;
    TRY(setting_text(setting, &text));
    if (!parse_bool(text, value))
        return FAIL_AT(setting, "expected true or false, not \"%s\"", text);
    return STATUS_OK;
}

Status read_size(const Setting *group, const char *name, uint64_t *bytes)
{
    const Setting *setting = setting_member(group, name);
    if (!setting)
        return STATUS_OK;
    const char *text;
    TRY(setting_text(setting, &text));
    return located(parse_size(text, bytes), setting);
}

Status read_choice(const Setting *group, const char *name, const char *const *choices, int *index)
{
    const Setting *setting = setting_member(group, name);
    if (!setting)
        return STATUS_OK;
    const char *text;
    TRY(setting_text(setting, &text));
    const int found = name_index(choices, text);
    if (found < 0)
        return unknown(setting, "value", text, choices);
    *index = found;
    return STATUS_OK;
}

Status read_shape(const Setting *group, const char *name, Shape *shape)
{
    const Setting *setting = setting_member(group, name);
    if (!setting)
        return STATUS_OK;
    const bool list = setting->type == SETTING_LIST;
    Number number;
    if (!list && !(setting->text && parse_number(setting->text, &number)))
        return FAIL_AT(setting, "expected a list of sizes, such as [1024, 2048]");
    if (setting->children.count > MAX_RANK)
        return FAIL_AT(setting, "an array can have at most %d dimensions", MAX_RANK);
    *shape = (Shape){.rank = list ? (int)setting->children.count : 1};
    for (int axis = 0; axis < shape->rank; axis++)
        TRY(setting_whole(list ? setting->children.items[axis] : setting, 0, MAX_ELEMENTS,
                          &shape->dims[axis]));
    if (!shape_is_within_limit(shape))
        return FAIL_AT(setting, "an array can have at most 2^54 elements; make it smaller");
    return STATUS_OK;
}

Status setting_path(const Setting *setting, const char *job_folder, SplitPath *path)
{
    const char *text;
    TRY(setting_text(setting, &text));
    const char *home = strncmp(text, "~/", 2) == 0 ? environment_get("HOME") : NULL;
    if (home)
        *path = (SplitPath){home, text + 1};
    else
        *path = (SplitPath){setting->file && *text != '/' ? job_folder : "", text};
    return STATUS_OK;
}
