/* From text to settings. The syntax is libconfig's, but that library wraps large integers, drops
 * the rest of a file after an unclosed comment or quote, and ends the process when asked to include
 * a folder. */
#include "job/job.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    JOB_MAX_NESTING = 32,
    JOB_MAX_SETTINGS = 10000,
    JOB_MAX_ELEMENTS = 100000 /* in all lists */
};

typedef struct {
    Scanner scanner;
    const char *folder; /* of included files */
    int depth;          /* of brackets and includes */
    size_t settings, elements, bytes;
} Parser;

static Status parse_settings(Parser *parser, Setting *group);
static Status parse_value(Parser *parser, const char *name, Setting *setting);

static Status add_setting(const Scanner *place, Setting *parent, const char *name, Setting **added)
{
    TRY(setting_add(parent, name, added));
    (*added)->line = place->file ? place->line : 0;
    return !place->file || ((*added)->file = strdup(place->file)) ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status unexpected(const Scanner *scanner, const char *expected, const char *remedy)
{
    if (!*scanner->at)
        return FAIL_AT_LINE(scanner, scanner->line, "expected %s, but the text ends; %s", expected,
                            remedy);
    const int length = (int)min_u64(strcspn(scanner->at, "\n"), 40);
    return FAIL_AT_LINE(scanner, scanner->line, "expected %s at `%.*s`; %s", expected, length,
                        scanner->at, remedy);
}

/* A bare word stands for a string only where it is clear how far it reaches. */
static Status check_bare_word(Scanner *scanner, const char *name, const char *word)
{
    const int line = scanner->line;
    const bool cut_short =
        scanner_at_comment(scanner) || (*scanner->at && strchr("{([", *scanner->at));
    if (cut_short || scanner_at_string(scanner) || strchr(word, '\\'))
        return FAIL_AT_LINE(scanner, line,
                            "put double quotes around the whole value: %s = \"...\";%s", name,
                            strchr(word, '\\') ? " and write / for each backslash" : "");
    TRY(scanner_skip_blanks(scanner));
    if (*scanner->at == '=')
        return FAIL_AT_LINE(scanner, line,
                            "%s has no value, or is not closed, before the setting %s; complete it",
                            name, word);
    return STATUS_OK;
}

static Status parse_bare_value(Scanner *scanner, const char *name, Setting *setting)
{
    SCOPED_TEXT word = {0};
    scanner_take_word(scanner, false, &word);
    TRY(text_status(&word));
    if (!word.length)
        return unexpected(scanner, "a value", "write a number, \"text\", [a list] or { a group }");
    TRY(setting_make_word(setting, word.data));
    if (setting->type != SETTING_NUMBER)
        return setting->type == SETTING_TEXT ? check_bare_word(scanner, name, word.data)
                                             : STATUS_OK;
    const char *next = scanner->at;
    if (next[0] == ',' && next[1] == '0' && strspn(next + 1, "0123456789") == 3)
        return FAIL_AT_LINE(scanner, scanner->line,
                            "%s%.4s could be one number or two; leave out the comma, or put a "
                            "space after it",
                            word.data, next);
    if (isinf(setting->number.real))
        return FAIL_AT_LINE(scanner, scanner->line, "%s is too large for a float64", word.data);
    if (setting->number.is_uint64) /* stored runs have it as text, which is read as a number */
        setting->type = SETTING_TEXT;
    return STATUS_OK;
}

static Status parse_elements(Parser *parser, const char *name, Setting *list)
{
    Scanner *scanner = &parser->scanner;
    for (;;) {
        TRY(scanner_skip_blanks(scanner));
        if (strchr("])};", *scanner->at))
            return STATUS_OK;
        if (++parser->elements > JOB_MAX_ELEMENTS)
            return FAIL_AT_LINE(
                scanner, scanner->line,
                "a job's lists can have at most %d items in all; put data in a file",
                JOB_MAX_ELEMENTS);
        Setting *element;
        TRY(add_setting(scanner, list, NULL, &element));
        TRY(parse_value(parser, name, element));
        TRY(scanner_skip_blanks(scanner));
        if (strchr("])};", *scanner->at))
            return STATUS_OK;
        if (*scanner->at != ',')
            return unexpected(scanner, "a comma or the end of the list",
                              "separate values with commas, and put quotes around text");
        scanner->at++;
    }
}

static Status go_deeper(Parser *parser, const char *what)
{
    if (++parser->depth <= JOB_MAX_NESTING)
        return STATUS_OK;
    return FAIL_AT_LINE(&parser->scanner, parser->scanner.line,
                        "brackets and includes are nested more than %d deep; %s", JOB_MAX_NESTING,
                        what);
}

static Status parse_brackets(Parser *parser, const char *name, Setting *setting)
{
    Scanner *scanner = &parser->scanner;
    const int line = scanner->line;
    const char opener = *scanner->at++;
    const char closer = opener == '{' ? '}' : opener == '[' ? ']' : ')';
    TRY(go_deeper(parser, "flatten the job"));
    setting->type = opener == '{' ? SETTING_GROUP : SETTING_LIST;
    TRY(opener == '{' ? parse_settings(parser, setting) : parse_elements(parser, name, setting));
    if (*scanner->at != closer)
        return FAIL_AT_LINE(scanner, line, "the %c of %s is not closed; end it with %c", opener,
                            name, closer);
    scanner->at++;
    parser->depth--;
    return STATUS_OK;
}

/* `name` is the setting's, or that of the list that the value is in. */
static Status parse_value(Parser *parser, const char *name, Setting *setting)
{
    Scanner *scanner = &parser->scanner;
    if (*scanner->at && strchr("{[(", *scanner->at))
        return parse_brackets(parser, name, setting);
    const bool is_formula = strcmp(name, "formula") == 0;
    if (!scanner_at_string(scanner))
        return is_formula ? unexpected(scanner, "a quote", "write formula = \"...\";")
                          : parse_bare_value(scanner, name, setting);
    SCOPED_TEXT text = {0};
    TRY(scanner_take_string(scanner, &text, is_formula ? &setting->lines : NULL));
    return setting_make_text(setting, text_string(&text));
}

static Status check_name(const Scanner *start, const char *name)
{
    bool flag;
    if (name[0] >= '0' && name[0] <= '9' && !name[strspn(name, "0123456789.e-")])
        return unexpected(start, "a setting's name",
                          "write numbers with a decimal point and no commas or spaces, and lists "
                          "in [square brackets]");
    const size_t length =
        name[0] && strchr(LETTERS, name[0]) ? strspn(name, LETTERS "0123456789_-") : 0;
    if (length && name[length] == '.')
        return unexpected(start, "a setting's name",
                          "settings nest in braces, as in rounds = { count = 2; };");
    if (!length || name[length] || parse_bool(name, &flag))
        return unexpected(start, "a setting's name",
                          "a name is a letter followed by letters, digits or _, text needs double "
                          "quotes, and a comment starts with #");
    return STATUS_OK;
}

static Status parse_setting(Parser *parser, Setting *group)
{
    Scanner *scanner = &parser->scanner;
    const Scanner start = *scanner;
    if (++parser->settings > JOB_MAX_SETTINGS)
        return FAIL_AT_LINE(scanner, scanner->line, "a job can have at most %d settings",
                            JOB_MAX_SETTINGS);
    SCOPED_TEXT word = {0};
    scanner_take_word(scanner, true, &word);
    TRY(text_status(&word));
    const char *name = text_string(&word);
    TRY(check_name(&start, name));
    TRY(scanner_skip_blanks(scanner));
    if (*scanner->at != '=' && *scanner->at != ':')
        return FAIL_AT_LINE(scanner, start.line,
                            "expected = after %s; a setting is written name = value; with double "
                            "quotes around text that has spaces",
                            name);
    scanner->at++;
    if (setting_member(group, name))
        return FAIL_AT_LINE(scanner, start.line, "%s is set twice; remove one of them", name);
    Setting *setting;
    TRY(add_setting(&start, group, name, &setting));
    TRY(scanner_skip_blanks(scanner));
    return parse_value(parser, name, setting);
}

/* It leaves the scanner in that file. */
static Status parse_file(Parser *parser, const char *path, Setting *group)
{
    Scanner *scanner = &parser->scanner;
    SCOPED_TEXT text = {0};
    TRY(source_read(path, &text));
    parser->bytes += text.length;
    if (parser->bytes > JOB_MAX_BYTES)
        return FAIL(STATUS_INVALID, "with %s, the job is over the limit of 4 MiB", path);
    *scanner = (Scanner){text_string(&text), path, 1};
    TRY(parse_settings(parser, group));
    if (*scanner->at)
        return FAIL_AT_LINE(scanner, scanner->line,
                            "this %c closes nothing; remove it, or add the bracket that opens it",
                            *scanner->at);
    return STATUS_OK;
}

static Status parse_include(Parser *parser, Setting *group)
{
    Scanner *scanner = &parser->scanner;
    const int line = scanner->line;
    TRY(go_deeper(parser, "a file probably includes itself"));
    scanner->at += strlen("@include");
    TRY(scanner_skip_blanks(scanner));
    if (!scanner_at_string(scanner))
        return unexpected(scanner, "a file's name in quotes", "write @include \"common.cfg\"");
    SCOPED_TEXT name = {0};
    SCOPED_TEXT path = {0};
    TRY(scanner_take_string(scanner, &name, NULL));
    text_printf(&path, "%s%s", *text_string(&name) == '/' ? "" : parser->folder,
                text_string(&name));
    TRY(text_status(&path));
    const Scanner outer = *scanner;
    const Status status = parse_file(parser, text_string(&path), group);
    *scanner = outer;
    if (status != STATUS_OK && scanner->file)
        error_locate(scanner->file, line, NULL);
    parser->depth--;
    return status;
}

/* Stops at a closing bracket or at the end. */
static Status parse_settings(Parser *parser, Setting *group)
{
    Scanner *scanner = &parser->scanner;
    for (;;) {
        TRY(scanner_skip_blanks(scanner));
        if (strchr("}])", *scanner->at))
            return STATUS_OK;
        if (*scanner->at == ';' || *scanner->at == ',')
            scanner->at++;
        else if (string_starts_with(scanner->at, "@include"))
            TRY(parse_include(parser, group));
        else
            TRY(parse_setting(parser, group));
    }
}

Status parse_job_file(const char *path, const char *folder, Setting *root)
{
    const Status status = parse_file(&(Parser){.folder = folder}, path, root);
    if (status != STATUS_OK)
        error_locate(path, 0, NULL);
    TRY(status);
    return (root->file = strdup(path)) ? STATUS_OK : FAIL_NO_MEMORY();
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
    Parser parser = {.scanner = {.at = value, .line = 1}, .folder = ""};
    Scanner *scanner = &parser.scanner;
    TRY(parse_value(&parser, setting->name, setting));
    TRY(scanner_skip_blanks(scanner));
    if (scanner->at[*scanner->at == ';'])
        return unexpected(scanner, "the end of the value", "give one value for each setting");
    return STATUS_OK;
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
