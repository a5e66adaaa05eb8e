#include "core/config_file.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static Status refuse(const char *text, const char *at, const char *message)
{
    int line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    error_set(STATUS_INVALID, "%s", message);
    error_locate(NULL, line, NULL);
    return STATUS_INVALID;
}

/* `at` itself if no blank or comment starts there. */
static const char *skip_filler(const char *at)
{
    if (*at == '#' || strncmp(at, "//", 2) == 0)
        return at + strcspn(at, "\n");
    if (strncmp(at, "/*", 2) != 0)
        return at + strspn(at, " \t\r\n\f");
    const char *end = strstr(at + 2, "*/");
    return end ? end + 2 : at + strlen(at);
}

static const char *skip_token(const char *at)
{
    if (*at != '"')
        return at + max_u64(strspn(at, LETTERS DIGITS "_."), 1);
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return at + (*at != '\0');
}

static bool is_wide_integer(const char *at)
{
    return strchr(DIGITS, *at) &&
           strtoull(at, NULL, at[1] == 'x' || at[1] == 'X' ? 16 : 10) > INT32_MAX;
}

static Status refuse_includes(const char *text)
{
    for (const char *at = text; at; at = strchr(at, '\n')) {
        at += strspn(at, " \t\n");
        if (*at == '@')
            return refuse(text, at, "these settings must be in one file; remove the @include");
    }
    return STATUS_OK;
}

/* libconfig 1.5 looks for an included file from the working folder, and ends the process at a
 * folder. It wraps integers over 32 bits, drops what follows an unclosed comment or quote, and
 * leaks a string that stands where none may. The error has the line. */
static Status config_screen(const char *text)
{
    TRY(refuse_includes(text));
    char previous = ';'; /* the last token's first character */
    for (const char *at = text, *next; *at; at = next) {
        if (strncmp(at, "/*", 2) == 0 && !strstr(at + 2, "*/"))
            return refuse(text, at, "this comment is never closed; end it with */");
        if ((next = skip_filler(at)) != at)
            continue;
        if (*at == '"' && !strchr("=:\"", previous))
            return refuse(text, at, "quoted text must be a setting's value; write name = \"...\";");
        if (is_wide_integer(at))
            return refuse(text, at, "this number is too large for any setting; correct it");
        previous = *at;
        next = skip_token(at);
        if (*at == '"' && !*next) /* the text ends with a newline */
            return refuse(text, at, "this quoted text is never closed; end it with a quote");
    }
    return STATUS_OK;
}

static void append_path(Text *path, Node node)
{
    if (config_setting_is_root(node))
        return;
    append_path(path, config_setting_parent(node));
    if (config_setting_name(node))
        text_printf(path, "%s%s", path->length ? "." : "", config_setting_name(node));
    else
        text_printf(path, "[%d]", config_setting_index(node));
}

void node_locate(Node node)
{
    SCOPED_TEXT path = {0};
    append_path(&path, node);
    error_locate(NULL, (int)config_setting_source_line(node), path.length ? path.data : NULL);
}

Status node_check_group(Node group, const char *const *names)
{
    if (!config_setting_is_group(group))
        return REFUSE(group, "this must be a group: { %s = ...; }", names[0]);
    for (int i = 0; i < config_setting_length(group); i++) {
        Node member = config_setting_get_elem(group, (unsigned)i);
        Suggestion suggestion = {.typed = config_setting_name(member)};
        const char *const *name = names;
        for (; *name && strcmp(*name, suggestion.typed) != 0; name++)
            suggestion_offer(&suggestion, *name);
        if (!*name && suggestion.best)
            return REFUSE(member, "unknown setting; did you mean `%s`?", suggestion.best);
        if (!*name)
            return REFUSE(member, "unknown setting; remove it");
    }
    return STATUS_OK;
}

Status node_read_multiple(Node node, uint32_t least, uint32_t most, uint32_t step, uint32_t *value)
{
    const int type = config_setting_type(node);
    const long long number =
        type == CONFIG_TYPE_INT || type == CONFIG_TYPE_INT64 ? config_setting_get_int64(node) : -1;
    if (number < least || number > most || number % step != 0)
        return step == 1
                   ? REFUSE(node, "this must be a whole number from %u to %u", least, most)
                   : REFUSE(node, "this must be a multiple of %u from %u to %u", step, least, most);
    *value = (uint32_t)number;
    return STATUS_OK;
}

Status node_read_bool(Node node, bool *value)
{
    if (config_setting_type(node) != CONFIG_TYPE_BOOL)
        return REFUSE(node, "this must be true or false");
    *value = config_setting_get_bool(node);
    return STATUS_OK;
}

static Status read_text(const char *text, const char *example, ConfigReader *read, void *context)
{
    /* libconfig takes neither a byte order mark nor a last comment without its newline. */
    SCOPED_TEXT whole = {0};
    text_printf(&whole, "%s\n", after_byte_order_mark(text));
    TRY(text_status(&whole));
    TRY(config_screen(whole.data));
    SCOPED(config_destroy) config_t config;
    config_init(&config);
    /* libconfig leaves the thread in the global locale, whatever it had before. */
    const locale_t callers = uselocale((locale_t)0);
    const bool parsed = config_read_string(&config, whole.data);
    uselocale(callers);
    if (parsed)
        return read(config_root_setting(&config), context);
    error_set(STATUS_INVALID, "%s; write settings as in %s", config_error_text(&config), example);
    error_locate(NULL, config_error_line(&config), NULL);
    return STATUS_INVALID;
}

Status config_file_parse(const char *text, const char *file, const char *example,
                         ConfigReader *read, void *context)
{
    const Status status = read_text(text, example, read, context);
    if (status != STATUS_OK)
        error_locate(file, 0, NULL);
    return status;
}
