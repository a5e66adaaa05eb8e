/* From text to settings. The syntax is libconfig's, but that library wraps large integers, drops
 * the rest of a file after an unclosed comment or quote, and ends the process when asked to include
 * a folder. */
#include "config/setting.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *at;
    const char *file; /* NULL for text from the command line */
    int line;
} Scanner;

/* Fails at a line of the scanner's file. */
#define FAIL_AT_LINE(scanner, line, ...)                                                           \
    (error_set(STATUS_INVALID, __VA_ARGS__),                                                       \
     error_locate((scanner)->file, (scanner)->file ? (line) : 0, NULL), STATUS_INVALID)

/* Each list ends with NULL. */
static const char *const spaces[] = {" ",      "\t",     "\f",     "\v",     "\r",     "\u00A0",
                                     "\u2002", "\u2003", "\u2007", "\u2009", "\u202F", "\u3000",
                                     "\u200B", "\uFEFF", "\x1A",   NULL};
static const char *const minus_signs[] = {"\u2212", "\u2013", NULL};
static const char *const straight_double[] = {"\"", NULL};
static const char *const straight_single[] = {"'", NULL};
static const char *const any_double[] = {"\"", "\u201C", "\u201D", "\u201E", NULL};
static const char *const any_single[] = {"'", "\u2018", "\u2019", NULL};

/* The length of the alternative that `at` starts with, or 0. */
static size_t match(const char *at, const char *const *alternatives)
{
    for (; *alternatives; alternatives++) {
        if (*at == **alternatives && strncmp(at, *alternatives, strlen(*alternatives)) == 0)
            return strlen(*alternatives);
    }
    return 0;
}

static bool starts_block_comment(const char *at)
{
    return at[0] == '/' && at[1] == '*';
}

static bool scanner_at_comment(const Scanner *scanner)
{
    const char *at = scanner->at;
    return at[0] == '#' || (at[0] == '/' && at[1] == '/') || starts_block_comment(at);
}

/* A comment that was left open would end with the next one, and hide the settings between. */
static Status skip_block_comment(Scanner *scanner)
{
    const int first_line = scanner->line;
    for (scanner->at += 2; scanner->at[0] != '*' || scanner->at[1] != '/'; scanner->at++) {
        const bool another = starts_block_comment(scanner->at) && scanner->at[2] != '/' &&
                             strchr(" \t\n;", scanner->at[-1]);
        if (!*scanner->at || another)
            return FAIL_AT_LINE(scanner, first_line, "this comment is not closed%s; end it with */",
                                another ? " before the next one opens" : "");
        scanner->line += *scanner->at == '\n';
    }
    scanner->at += 2;
    return STATUS_OK;
}

/* Skips comments and every kind of space. */
static Status scanner_skip_blanks(Scanner *scanner)
{
    for (;;) {
        if (*scanner->at == '\n') {
            scanner->at++;
            scanner->line++;
        } else if (starts_block_comment(scanner->at)) {
            TRY(skip_block_comment(scanner));
        } else if (scanner_at_comment(scanner)) {
            scanner->at += strcspn(scanner->at, "\n");
        } else if (match(scanner->at, spaces)) {
            scanner->at += match(scanner->at, spaces);
        } else {
            return STATUS_OK;
        }
    }
}

/* Whether a straight or curly, single or double quote comes next. */
static bool scanner_at_string(const Scanner *scanner)
{
    return match(scanner->at, any_double) || match(scanner->at, any_single);
}

/* The end of the text counts as one. */
static bool at_word_boundary(const Scanner *scanner)
{
    return strchr("\n=;,()[]{}", *scanner->at) || match(scanner->at, spaces) ||
           scanner_at_comment(scanner) || scanner_at_string(scanner);
}

/* Appends the text up to a space, a comment, a quote or punctuation. A colon ends a name, but not a
 * value such as gpu:0. */
static void scanner_take_word(Scanner *scanner, bool is_name, Text *word)
{
    while (!at_word_boundary(scanner) && !(is_name && *scanner->at == ':')) {
        const size_t minus = match(scanner->at, minus_signs);
        text_append_bytes(word, minus ? "-" : scanner->at, 1);
        scanner->at += minus ? minus : 1;
    }
}

static Status take_escape(Scanner *scanner, bool in_formula, char *character)
{
    const char next = scanner->at[1];
    if (next == '\\' || next == '"' || next == '\'') {
        *character = next;
    } else if (in_formula && (next == 'n' || next == 't')) {
        *character = next == 'n' ? '\n' : '\t';
    } else if (in_formula && next == 'r') {
        *character = ' ';
    } else if (in_formula) { /* Python's line continuation, or part of a comment */
        *character = *scanner->at++;
        return STATUS_OK;
    } else {
        return FAIL_AT_LINE(scanner, scanner->line,
                            "this string has a backslash (\\%.*s), which starts an escape; "
                            "separate folders with /, or write \\\\ for a backslash",
                            next > ' ' && next <= '~', scanner->at + 1);
    }
    scanner->at += 2;
    return STATUS_OK;
}

static Status take_character(Scanner *scanner, bool in_formula, char *character)
{
    if (*scanner->at == '\\')
        return take_escape(scanner, in_formula, character);
    if (in_formula && match(scanner->at, spaces)) {
        *character = *scanner->at == '\t' ? '\t' : ' ';
        scanner->at += match(scanner->at, spaces);
        return STATUS_OK;
    }
    *character = *scanner->at++;
    scanner->line += *character == '\n';
    return STATUS_OK;
}

static Status take_quoted(Scanner *scanner, Text *content, LineList *lines)
{
    const char *const *quotes = match(scanner->at, any_double) ? any_double : any_single;
    const char *const *closers = *scanner->at == '"'    ? straight_double
                                 : *scanner->at == '\'' ? straight_single
                                                        : quotes;
    const int first_line = scanner->line;
    scanner->at += match(scanner->at, quotes);
    while (!match(scanner->at, closers)) {
        if (!*scanner->at || (*scanner->at == '\n' && !lines))
            return FAIL_AT_LINE(scanner, first_line,
                                "this string is not closed; end it with a straight %s, or remove "
                                "the stray quote",
                                closers[0]);
        const bool starts_line = !content->length || content->data[content->length - 1] == '\n';
        if (lines && starts_line && !LIST_PUSH(*lines, scanner->line))
            return FAIL_NO_MEMORY();
        char character;
        TRY(take_character(scanner, lines != NULL, &character));
        text_append_bytes(content, &character, 1);
    }
    scanner->at += match(scanner->at, closers);
    /* Text right behind the quote shows that it was meant to open another string. */
    if (!at_word_boundary(scanner))
        return FAIL_AT_LINE(scanner, first_line,
                            "this string is not closed before the next quote, on line %d; end it "
                            "with %s, and write a quote inside it as \\%s",
                            scanner->line, closers[0], closers[0]);
    return text_status(content);
}

/* Appends a string, joined with those that follow it. Only a formula may span lines or hold \n; for
 * one, pass `lines`, which gets the file's line for each of its own. */
static Status scanner_take_string(Scanner *scanner, Text *content, LineList *lines)
{
    while (scanner_at_string(scanner)) {
        TRY(take_quoted(scanner, content, lines));
        TRY(scanner_skip_blanks(scanner));
    }
    return STATUS_OK;
}

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { MOST_SETTINGS = 10000, MOST_ITEMS = 100000 /* in all lists */ };

typedef struct {
    Scanner scanner;
    const char *folder; /* of included files; NULL in a description of hardware */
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
        if (++parser->elements > MOST_ITEMS)
            return FAIL_AT_LINE(
                scanner, scanner->line,
                "a job's lists can have at most %d items in all; put data in a file", MOST_ITEMS);
        Setting *element;
        char index[32] = "";
        if (!parser->folder)
            snprintf(index, sizeof index, "[%zu]", list->children.count);
        TRY(add_setting(scanner, list, index, &element));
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
    if (++parser->depth <= SETTINGS_MAX_NESTING)
        return STATUS_OK;
    return FAIL_AT_LINE(&parser->scanner, parser->scanner.line,
                        "brackets and includes are nested more than %d deep; %s",
                        SETTINGS_MAX_NESTING, what);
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
    if (++parser->settings > MOST_SETTINGS)
        return FAIL_AT_LINE(scanner, scanner->line, "a job can have at most %d settings",
                            MOST_SETTINGS);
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

/* It leaves the scanner in that text. */
static Status parse_text(Parser *parser, const char *text, const char *file, Setting *group)
{
    Scanner *scanner = &parser->scanner;
    *scanner = (Scanner){text, file, 1};
    TRY(parse_settings(parser, group));
    if (*scanner->at)
        return FAIL_AT_LINE(scanner, scanner->line,
                            "this %c closes nothing; remove it, or add the bracket that opens it",
                            *scanner->at);
    return STATUS_OK;
}

static Status parse_file(Parser *parser, const char *path, Setting *group)
{
    SCOPED_TEXT text = {0};
    TRY(source_read(path, &text));
    parser->bytes += text.length;
    if (parser->bytes > SETTINGS_MAX_BYTES)
        return FAIL(STATUS_INVALID, "with %s, the job is over the limit of 4 MiB", path);
    return parse_text(parser, text_string(&text), path, group);
}

static Status parse_include(Parser *parser, Setting *group)
{
    Scanner *scanner = &parser->scanner;
    const int line = scanner->line;
    if (!parser->folder)
        return FAIL_AT_LINE(scanner, line,
                            "these settings must be in one file; remove the @include");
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
    TRY(status_at(parse_file(&(Parser){.folder = folder}, path, root), &(Place){.file = path}));
    return (root->file = strdup(path)) ? STATUS_OK : FAIL_NO_MEMORY();
}

Status parse_description(const char *text, const char *file, Setting **root)
{
    TRY(setting_create_root(root));
    if (!((*root)->file = strdup(file)))
        return FAIL_NO_MEMORY();
    return parse_text(&(Parser){0}, text, file, *root);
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

Status setting_assign(Setting *setting, const char *value)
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
