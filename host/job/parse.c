#include "job/parse.h"

#include "job/prescan.h"

#include <fnmatch.h>
#include <libconfig.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

static Status copy_children(const config_setting_t *from, Mark **next, Setting *to);

static Status copy_scalar(const config_setting_t *from, const Mark *mark, Setting *to)
{
    const int type = config_setting_type(from);
    if (type == CONFIG_TYPE_STRING)
        return setting_make_text(to, config_setting_get_string(from));
    TRY(setting_make_text(to, mark->word));
    to->type = type == CONFIG_TYPE_BOOL ? SETTING_BOOL : SETTING_NUMBER;
    if (type == CONFIG_TYPE_BOOL) {
        to->flag = config_setting_get_bool(from);
    } else if (type == CONFIG_TYPE_FLOAT) {
        to->number.real = config_setting_get_float(from);
    } else {
        const int64_t integer = config_setting_get_int64(from);
        to->number = (Number){.is_integer = true, .integer = integer, .real = (double)integer};
    }
    return STATUS_OK;
}

/* `*next` is this value's mark, and moves past those of all that it holds. */
static Status copy_value(const config_setting_t *from, Mark **next, Setting *to)
{
    Mark *mark = (*next)++;
    to->line = mark->line;
    to->lines = mark->lines;
    mark->lines = (LineList){0};
    if (mark->file && !(to->file = strdup(mark->file)))
        return FAIL_NO_MEMORY();
    if (!config_setting_is_aggregate(from))
        return copy_scalar(from, mark, to);
    to->type = config_setting_is_group(from) ? SETTING_GROUP : SETTING_LIST;
    return copy_children(from, next, to);
}

static Status copy_children(const config_setting_t *from, Mark **next, Setting *to)
{
    for (int i = 0; i < config_setting_length(from); i++) {
        const config_setting_t *element = config_setting_get_elem(from, (unsigned)i);
        Setting *child;
        TRY(setting_add(to, config_setting_name(element), &child));
        TRY(copy_value(element, next, child));
    }
    return STATUS_OK;
}

static Status refusal(const config_t *config, const Prescan *prescan)
{
    const size_t index = (size_t)config_error_line(config) - 1;
    const Mark mark = index < prescan->marks.count ? prescan->marks.items[index] : (Mark){0};
    if (mark.name && strstr(config_error_text(config), "duplicate"))
        error_set(STATUS_INVALID, "%s is set twice; remove one of them", mark.name);
    else
        error_set(STATUS_INVALID, "libconfig cannot read this: %s", config_error_text(config));
    error_locate(mark.file, mark.line, NULL);
    return STATUS_INVALID;
}

/* Fills `to` with all the settings, or with the value of the only one. */
static Status build(Prescan *prescan, bool lone_value, Setting *to)
{
    config_t config;
    config_init(&config);
    /* libconfig leaves the thread in the global locale, whatever it had before. */
    const locale_t callers = uselocale((locale_t)0);
    const bool read = config_read_string(&config, text_string(&prescan->text));
    uselocale(callers);

    const config_setting_t *root = config_root_setting(&config);
    Mark *next = prescan->marks.items;
    const Status status = !read        ? refusal(&config, prescan)
                          : lone_value ? copy_value(config_setting_get_elem(root, 0), &next, to)
                                       : copy_children(root, &next, to);
    config_destroy(&config);
    return status;
}

Status parse_job_file(const char *path, const char *folder, Setting *root)
{
    Prescan prescan = {0};
    Status status = prescan_file(path, folder, &prescan);
    if (status == STATUS_OK)
        status = build(&prescan, false, root);
    prescan_free(&prescan);
    if (status == STATUS_OK && !(root->file = strdup(path)))
        status = FAIL_NO_MEMORY();
    if (status != STATUS_OK)
        error_locate(path, 0, NULL);
    return status;
}

/* A formula or a complex number may start with a bracket, and so may a path, with {round}. */
static bool is_job_syntax(const char *name, const char *value)
{
    double parts[2];
    bool is_complex;
    if (scanner_at_string(&(Scanner){.at = value}))
        return true;
    if (strcmp(name, "formula") == 0 || (parse_complex(value, parts, &is_complex) && is_complex))
        return false;
    if (*value == '{')
        return strchr(value, '=') || strchr(";}", value[strlen(value) - 1]);
    return *value == '[' || *value == '(';
}

static Status assign(Setting *setting, const char *value)
{
    if (!is_job_syntax(setting->name, value))
        return setting_make_word(setting, value);
    Prescan prescan = {0};
    Status status = prescan_value(setting->name, value, &prescan);
    if (status == STATUS_OK)
        status = build(&prescan, true, setting);
    prescan_free(&prescan);
    return status;
}

static Status check_path(const char *path)
{
    int parts = 1;
    for (const char *dot = path; (dot = strchr(dot, '.')); dot++)
        parts++;
    if (!*path || *path == '.' || path[strlen(path) - 1] == '.' || strstr(path, "..") ||
        parts > JOB_MAX_NESTING)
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

/* `path` is cut up on the way. */
static Status override(Setting *group, char *path, const char *value)
{
    for (char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        *dot = '\0';
        Setting *inner = setting_member(group, path);
        if (!inner)
            TRY(setting_add(group, path, &inner));
        if (names_a_file(inner))
            TRY(make_file_group(inner));
        if (inner->type != SETTING_GROUP)
            return FAIL(STATUS_INVALID, "%s is not a group, so it has no %s; set it as a whole",
                        inner->path, dot + 1);
        group = inner;
    }
    Setting *setting;
    TRY(setting_add(group, path, &setting));
    return assign(setting, value);
}

Status parse_override(Setting *root, const char *path, const char *value)
{
    TRY(check_path(path));
    char *copy = strdup(path);
    Setting *trial = NULL;
    Status status = copy ? setting_create_root(&trial) : FAIL_NO_MEMORY();
    /* First on an empty tree, so that a wrong value leaves the job as it was. */
    if (status == STATUS_OK)
        status = override(trial, copy, value);
    if (status == STATUS_OK)
        status = override(root, memcpy(copy, path, strlen(path) + 1), value);
    setting_free(trial);
    free(copy);
    if (status != STATUS_OK)
        error_locate(NULL, 0, path);
    return status;
}
