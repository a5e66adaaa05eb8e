#include "io/path_pattern.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool starts_field(const char *at, const char *field)
{
    const size_t length = strlen(field);
    return at[0] == '{' && strncmp(at + 1, field, length) == 0 &&
           (at[1 + length] == '}' || at[1 + length] == ':');
}

static const char *path_pattern_find(const char *pattern, const char *field)
{
    const char *at = strchr(pattern, '{');
    while (at && !starts_field(at, field))
        at = strchr(at + 1, '{');
    return at;
}

bool path_pattern_uses(const char *pattern, const char *field)
{
    return path_pattern_find(pattern, field) != NULL;
}

/* Moves `*at` from the field's opening brace to its closing one. */
static Status expand_field(const char **at, uint64_t number, Text *path)
{
    enum { WIDEST = 20 };
    const char *field = *at;
    const char *end = field + strcspn(field, ":}");
    unsigned long width = 0;
    if (end[0] == ':' && end[1] == '0') {
        width = strtoul(end + 1, NULL, 10);
        end += 1 + strspn(end + 1, "0123456789");
        end += *end == 'd';
    }
    if (*end != '}' || width > WIDEST)
        return FAIL(STATUS_INVALID,
                    "cannot read %.*s in the path; to pad with zeros, write it like %.*s:02}",
                    (int)strcspn(field, "}") + 1, field, (int)strcspn(field, ":"), field);
    text_printf(path, "%0*" PRIu64, (int)width, number);
    *at = end;
    return STATUS_OK;
}

static Status refuse_mistyped_field(const char *brace)
{
    char name[16];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(brace + 1, ":}._/"), brace + 1);
    Suggestion suggestion = {.typed = name};
    suggestion_offer(&suggestion, "round");
    suggestion_offer(&suggestion, "matrix");
    if (!suggestion.best)
        return STATUS_OK;
    return FAIL(STATUS_INVALID, "cannot read %.*s in the path; did you mean {%s}?",
                (int)strcspn(brace, "}") + 1, brace, suggestion.best);
}

Status path_pattern_expand(const char *pattern, MatrixId id, Text *path)
{
    for (const char *at = pattern; *at; at++) {
        if (starts_field(at, "round")) {
            TRY(expand_field(&at, id.round, path));
        } else if (starts_field(at, "matrix")) {
            TRY(expand_field(&at, id.matrix, path));
        } else {
            if (*at == '{')
                TRY(refuse_mistyped_field(at));
            text_append_bytes(path, at, 1);
        }
    }
    return text_status(path);
}

typedef struct {
    uint64_t round;
    char *name;
} Match;

static int compare_matches(const void *first, const void *second)
{
    const Match *a = first, *b = second;
    if (a->round != b->round)
        return compare_u64(a->round, b->round);
    const int order = compare_naturally(a->name, b->name);
    return order ? order : strcmp(a->name, b->name);
}

/* Whether the pattern, up to its first slash, matches the name. */
static bool part_matches(const char *pattern, const char *name)
{
    if (*name == '.' && (*pattern != '.' || !strcmp(name, ".") || !strcmp(name, "..")))
        return false;
    const char *after_star = NULL, *retry_at = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry_at = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry_at;
        } else {
            return false;
        }
    }
    pattern += strspn(pattern, "*");
    return !*pattern || *pattern == '/';
}

typedef struct {
    Text path; /* as far as it has matched */
    size_t folder_length;
    uint64_t first, count;  /* of the rounds sought */
    uint64_t round;         /* that the path belongs to, once it has come to a {round} */
    bool is_listed_as_file; /* the path's last name so far, which then needs no stat */
    LIST(Match) matches;
} Search;

static bool is_zarr_store(const char *folder)
{
    static const char *const marks[] = {"zarr.json", ".zarray", ".zgroup"};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/%s", folder, marks[i]) < PATH_MAX &&
            access(path, F_OK) == 0)
            return true;
    }
    return false;
}

/* A dangling link counts, so that opening it reports it instead of shifting later matrices. */
static bool counts_as_file(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 ? !S_ISDIR(facts.st_mode) || is_zarr_store(path)
                                   : errno == EACCES || lstat(path, &facts) == 0;
}

static Status add_if_file(Search *search, bool is_file)
{
    const char *path = text_string(&search->path);
    if (!is_file && !counts_as_file(path))
        return STATUS_OK;
    char *name = strdup(path + search->folder_length);
    if (name && LIST_PUSH(search->matches, (Match){search->round, name}))
        return STATUS_OK;
    free(name);
    return FAIL_NO_MEMORY();
}

static const char *first_wildcard(const char *pattern)
{
    const char *star = strchrnul(pattern, '*'), *field = path_pattern_find(pattern, "round");
    return field && field < star ? field : star;
}

/* NOLINTBEGIN(misc-no-recursion): once for each part of the pattern that has a wildcard */
static Status search_from(Search *search, const char *pattern);

static Status try_name(Search *search, size_t length, const char *part, const char *name)
{
    if (!part_matches(part, name))
        return STATUS_OK;
    search->path.length = length;
    text_append(&search->path, name);
    return search_from(search, strchrnul(part, '/'));
}

/* The name can only be of a round whose number is among its digits. Each number is tried where it
 * first occurs. */
static Status try_rounds(Search *search, size_t length, const char *part, const char *name)
{
    SCOPED_TEXT expanded = {0};
    Status status = STATUS_OK;
    for (const char *from = name; *from; from++) {
        uint64_t round = 0;
        for (size_t digits = 1; status == STATUS_OK && isdigit((unsigned char)from[digits - 1]);
             digits++) {
            round = round * 10 + (uint64_t)(from[digits - 1] - '0');
            if (round >= search->first + search->count || (digits > 1 && *from == '0'))
                break;
            if (round < search->first || memmem(name, strlen(name), from, digits) != from)
                continue;
            search->round = round;
            text_clear(&expanded);
            status = path_pattern_expand(part, (MatrixId){.round = round}, &expanded);
            if (status == STATUS_OK)
                status = try_name(search, length, text_string(&expanded), name);
        }
    }
    return status;
}

static Status search_from(Search *search, const char *pattern)
{
    const bool has_rounds = search->count > 1; /* or else they have been filled in */
    const char *part = has_rounds ? first_wildcard(pattern) : strchrnul(pattern, '*');
    while (*part && part > pattern && part[-1] != '/')
        part--;
    text_append_bytes(&search->path, pattern, (size_t)(part - pattern));
    TRY(text_status(&search->path));
    if (!*part)
        return add_if_file(search, search->is_listed_as_file && part == pattern);

    const size_t length = search->path.length;
    const char *folder = length ? text_string(&search->path) : ".";
    DIR *listing = opendir(folder);
    if (!listing && (errno == ENOENT || errno == ENOTDIR))
        return STATUS_OK;
    if (!listing)
        return FAIL_ERRNO(STATUS_INVALID, "cannot list the folder %s", folder);
    const char *field = path_pattern_find(part, "round");
    const bool tells_round = has_rounds && field && field < strchrnul(part, '/');
    Status status = STATUS_OK;
    for (const struct dirent *entry;
         status == STATUS_OK && (errno = 0, entry = readdir(listing));) {
        search->is_listed_as_file = entry->d_type == DT_REG;
        status = (tells_round ? try_rounds : try_name)(search, length, part, entry->d_name);
    }
    if (status == STATUS_OK && errno)
        status = FAIL_ERRNO(STATUS_FAILED, "cannot list the folder %.*s", (int)length,
                            text_string(&search->path));
    closedir(listing);
    return status;
}
/* NOLINTEND(misc-no-recursion) */

static Status refuse_round(const char *folder, const char *pattern, uint64_t round)
{
    SCOPED_TEXT expanded = {0};
    if (path_pattern_expand(pattern, (MatrixId){.round = round}, &expanded) == STATUS_OK)
        error_set(STATUS_INVALID, "no file matches %s%s; check its name and folder", folder,
                  expanded.data);
    return error_last()->status;
}

/* Takes the names out of the matches. */
static Status group_matches(Search *search, const char *folder, const char *pattern,
                            FileNamesByRound *rounds)
{
    Match *matches = search->matches.items;
    size_t next = 0;
    for (uint64_t round = search->first; round < search->first + search->count; round++) {
        TRY(LIST_ADD(*rounds, (Names){0}));
        Names *names = &rounds->items[rounds->count - 1];
        for (; next < search->matches.count && matches[next].round == round; next++) {
            TRY(LIST_ADD(*names, matches[next].name));
            matches[next].name = NULL;
        }
        if (!names->count)
            return refuse_round(folder, pattern, round);
    }
    return STATUS_OK;
}

static void search_free(Search *search)
{
    for (size_t i = 0; i < search->matches.count; i++)
        free(search->matches.items[i].name);
    free(search->matches.items);
    text_free(&search->path);
}

/* Leaves the matches in order. */
static Status search_folder(Search *search, const char *folder, const char *pattern)
{
    if (strstr(pattern, "**"))
        return FAIL(STATUS_INVALID, "** does not search folders within folders here; write one * "
                                    "for each level, as in \"*/scan_*.npy\"");
    search->folder_length = strlen(folder);
    text_append(&search->path, folder);
    TRY(search_from(search, pattern));
    if (search->matches.count)
        qsort(search->matches.items, search->matches.count, sizeof(Match), compare_matches);
    return STATUS_OK;
}

/* One walk finds the files of all these rounds. */
static Status walk(const char *folder, const char *pattern, uint64_t first, uint64_t count,
                   FileNamesByRound *rounds)
{
    SCOPED(search_free) Search search = {.first = first, .count = count, .round = first};
    SCOPED_TEXT expanded = {0};
    TRY(path_pattern_expand(pattern, (MatrixId){.round = first}, &expanded));
    TRY(search_folder(&search, folder, count == 1 ? text_string(&expanded) : pattern));
    return group_matches(&search, folder, pattern, rounds);
}

Status glob_files(const char *folder, const char *pattern, uint64_t first, uint64_t count,
                  FileNamesByRound *rounds)
{
    const bool has_folder_per_round =
        strchrnul(first_wildcard(pattern), '/') < strchr(pattern, '*');
    const uint64_t step = has_folder_per_round ? 1 : count;
    for (uint64_t done = 0; done < count; done += step)
        TRY(walk(folder, pattern, first + done, step, rounds));
    return STATUS_OK;
}

Status find_files(const char *folder, const char *pattern, Names *names)
{
    SCOPED(search_free) Search search = {.count = 1};
    TRY(search_folder(&search, folder, pattern));
    for (size_t i = 0; i < search.matches.count; i++) {
        TRY(LIST_ADD(*names, search.matches.items[i].name));
        search.matches.items[i].name = NULL;
    }
    return STATUS_OK;
}

Status path_pattern_exists(const char *folder, const char *pattern, size_t length, bool *exists)
{
    SCOPED_TEXT starred = {0};
    for (const char *at = pattern, *end = pattern + length; at < end; at++) {
        const bool is_field = starts_field(at, "round") || starts_field(at, "matrix");
        if (!is_field && *at != '*')
            text_append_bytes(&starred, at, 1);
        else if (!starred.length || starred.data[starred.length - 1] != '*')
            text_append(&starred, "*");
        at = is_field ? strchrnul(at, '}') : at;
        if (at >= end) /* at the colon of {round:02} */
            text_clear(&starred);
    }
    TRY(text_status(&starred));
    SCOPED(names_free) Names names = {0};
    const Status status = starred.length ? find_files(folder, starred.data, &names) : STATUS_OK;
    *exists = names.count > 0;
    return status != STATUS_OK && error_last()->no_memory ? status : STATUS_OK;
}
