#include "config/setting.h"
#include "core/process.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void setting_locate(const Setting *setting)
{
    error_locate(setting->file, setting->line, setting->path);
}

static Status create(const char *parent_path, const char *dot, const char *name, Setting **setting)
{
    Setting *created = calloc(1, sizeof *created);
    if (!created || asprintf(&created->path, "%s%s%s", parent_path, dot, name) < 0) {
        free(created);
        return FAIL_NO_MEMORY();
    }
    created->name = created->path + strlen(created->path) - strlen(name);
    *setting = created;
    return STATUS_OK;
}

Status setting_create_root(Setting **root)
{
    return create("", "", "", root);
}

void setting_free(Setting *const *owner)
{
    Setting *setting = *owner;
    if (!setting)
        return;
    for (size_t i = 0; i < setting->children.count; i++)
        setting_free(&setting->children.items[i]);
    free(setting->children.items);
    free(setting->lines.items);
    free(setting->text);
    free(setting->file);
    free(setting->path);
    free(setting);
}

static Setting **find(const Setting *group, const char *name)
{
    for (size_t i = 0; i < group->children.count; i++) {
        if (strcmp(group->children.items[i]->name, name) == 0)
            return &group->children.items[i];
    }
    return NULL;
}

Setting *setting_member(const Setting *group, const char *name)
{
    Setting **member = group ? find(group, name) : NULL;
    return member ? *member : NULL;
}

Status setting_add(Setting *parent, const char *name, Setting **child)
{
    Setting *created;
    const bool in_list = parent->type == SETTING_LIST;
    TRY(create(parent->path, *parent->path && !in_list ? "." : "", name, &created));
    Setting **old = in_list ? NULL : find(parent, name);
    if (old) {
        setting_free(old);
        *old = created;
    } else if (!LIST_PUSH(parent->children, created)) {
        setting_free(&created);
        return FAIL_NO_MEMORY();
    }
    *child = created;
    return STATUS_OK;
}

Status setting_make_text(Setting *setting, const char *text)
{
    setting->text = strdup(text);
    if (!setting->text)
        return FAIL_NO_MEMORY();
    setting->type = SETTING_TEXT;
    return STATUS_OK;
}

Status setting_make_word(Setting *setting, const char *word)
{
    TRY(setting_make_text(setting, word));
    if (parse_number(word, &setting->number))
        setting->type = SETTING_NUMBER;
    else if (parse_bool(word, &setting->flag))
        setting->type = SETTING_BOOL;
    return STATUS_OK;
}

Status setting_copy(const Setting *from, Setting *to)
{
    to->type = from->type;
    to->line = from->line;
    to->number = from->number;
    to->flag = from->flag;
    if ((from->file && !(to->file = strdup(from->file))) ||
        (from->text && !(to->text = strdup(from->text))))
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < from->lines.count; i++)
        TRY(LIST_ADD(to->lines, from->lines.items[i]));
    for (size_t i = 0; i < from->children.count; i++) {
        const Setting *child = from->children.items[i];
        Setting *copy;
        TRY(setting_add(to, child->name, &copy));
        TRY(setting_copy(child, copy));
    }
    return STATUS_OK;
}

void setting_write_json(const Setting *setting, JsonWriter *json)
{
    if (setting->type == SETTING_TEXT) {
        json_put_string(json, setting->text);
    } else if (setting->type == SETTING_BOOL) {
        json_put_bool(json, setting->flag);
    } else if (setting->type == SETTING_NUMBER && setting->number.is_integer) {
        json_put_integer(json, setting->number.integer);
    } else if (setting->type == SETTING_NUMBER) {
        json_put_real(json, setting->number.real);
    } else {
        const bool group = setting->type == SETTING_GROUP;
        json_open(json, group ? '{' : '[');
        for (size_t i = 0; i < setting->children.count; i++) {
            const Setting *child = setting->children.items[i];
            setting_write_json(child, group ? json_key(json, child->name) : json);
        }
        json_close(json, group ? '}' : ']');
    }
}

void setting_append_json(const Setting *setting, Text *text)
{
    JsonWriter json = json_into_text(text);
    setting_write_json(setting, &json);
    json_flush(&json);
}

static Status unknown(const Setting *setting, const char *what, const char *typed,
                      const char *const *names)
{
    const Status status = refuse_unlisted(what, typed, names);
    setting_locate(setting);
    return status;
}

Status read_check_group(const Setting *group, const char *const *names)
{
    if (group->type != SETTING_GROUP)
        return FAIL_AT_SETTING(group, "expected a group of settings; write %s = { %s = ...; };",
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
        return FAIL_AT_SETTING(setting, "expected a single value, not a %s; remove the brackets",
                               setting->type == SETTING_GROUP ? "group" : "list");
    if (!*setting->text)
        return FAIL_AT_SETTING(setting, "the value is empty; give one, or leave the setting out");
    *text = setting->text;
    return STATUS_OK;
}

Status setting_texts(const Setting *setting, Strings *texts)
{
    for (size_t i = 0; i < setting_count(setting); i++) {
        const char *text;
        TRY(setting_text(setting_item(setting, i), &text));
        TRY(LIST_ADD(*texts, text));
    }
    return STATUS_OK;
}

static Status located(Status status, const Setting *setting)
{
    if (status != STATUS_OK)
        setting_locate(setting);
    return status;
}

Status setting_whole(const Setting *setting, uint64_t lowest, uint64_t highest, uint64_t *value)
{
    const char *text;
    TRY(setting_text(setting, &text));
    return located(parse_whole(text, lowest, highest, value), setting);
}

Status setting_multiple(const Setting *setting, uint32_t least, uint32_t most, uint32_t step,
                        uint32_t *value)
{
    const int64_t number = setting->number.is_integer ? setting->number.integer : -1;
    if (number < least || number > most || number % step != 0)
        return step == 1 ? FAIL_AT_SETTING(setting, "this must be a whole number from %u to %u",
                                           least, most)
                         : FAIL_AT_SETTING(setting, "this must be a multiple of %u from %u to %u",
                                           step, least, most);
    *value = (uint32_t)number;
    return STATUS_OK;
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
    const char *text = NULL;
    TRY(read_text(group, name, &text));
    ParsedNumber number;
    if (!text)
        return STATUS_OK;
    if (!parse_number(text, &number) || !isfinite(number.real))
        return FAIL_AT_SETTING(setting_member(group, name),
                               "expected a number such as 2 or -0.5, not \"%s\"", text);
    *value = number.real;
    return STATUS_OK;
}

Status read_bool(const Setting *group, const char *name, bool *value)
{
    const char *text = NULL;
    TRY(read_text(group, name, &text));
    if (text && !parse_bool(text, value))
        return FAIL_AT_SETTING(setting_member(group, name), "expected true or false, not \"%s\"",
                               text);
    return STATUS_OK;
}

Status read_size(const Setting *group, const char *name, uint64_t *bytes)
{
    const char *text = NULL;
    TRY(read_text(group, name, &text));
    return text ? located(parse_size(text, bytes), setting_member(group, name)) : STATUS_OK;
}

Status read_choice(const Setting *group, const char *name, const char *const *choices, int *index)
{
    const char *text = NULL;
    TRY(read_text(group, name, &text));
    if (text && (*index = name_index(choices, text)) < 0)
        return unknown(setting_member(group, name), "value", text, choices);
    return STATUS_OK;
}

Status read_shape(const Setting *group, const char *name, Shape *shape)
{
    const Setting *setting = setting_member(group, name);
    if (!setting)
        return STATUS_OK;
    ParsedNumber number;
    if (setting->type != SETTING_LIST && !(setting->text && parse_number(setting->text, &number)))
        return FAIL_AT_SETTING(setting, "expected a list of sizes, such as [1024, 2048]");
    if (setting->children.count > MAX_RANK)
        return FAIL_AT_SETTING(setting, "an array can have at most %d dimensions", MAX_RANK);
    *shape = (Shape){.rank = (int)setting_count(setting)};
    for (int axis = 0; axis < shape->rank; axis++)
        TRY(setting_whole(setting_item(setting, (size_t)axis), 0, MAX_ELEMENTS,
                          &shape->dims[axis]));
    if (!shape_is_within_limit(shape))
        return FAIL_AT_SETTING(setting, "an array can have at most 2^54 elements; make it smaller");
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
