#include "mlp/categories.h"

#include "mlp/missing.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
    MOST_CATEGORIES = 1000,
    FEW_CATEGORIES = 20,  /* so many may be categories even if most come only once */
    FEWEST_FOR_NAMES = 5, /* cells that all differ, before they are taken for names */
    MOST_TOLD = 10        /* columns in a notice */
};

bool cell_is_missing(const char *cell, bool among_numbers)
{
    CellValue value;
    cell_value(cell, 0, &value);
    if (value.kind == CELL_MISSING)
        return among_numbers || !equal_in_any_case(cell, "none");
    if (value.kind == CELL_TEXT)
        return strcmp(cell, "?") == 0;
    return among_numbers ? isnan(value.real) : equal_in_any_case(cell, "nan");
}

/* pandas writes the codes 1 and 2 as 1.0 and 2.0 where one is missing. */
static void drop_zero_fraction(char *cell)
{
    char *digits = cell + (*cell == '-'), *point = digits + strspn(digits, DIGITS);
    if (point > digits && *point == '.' && !point[1 + strspn(point + 1, "0")])
        *point = '\0';
}

/* Bytes that are not UTF-8 are escaped, as in the names of columns. */
static Status find_category(Classes *categories, char *cell, bool adds, size_t *place)
{
    drop_zero_fraction(cell);
    const bool is_plain = is_utf8(cell);
    SCOPED_MEMORY char *escaped = is_plain ? NULL : escape_to_utf8(cell);
    const char *name = is_plain ? cell : escaped;
    if (!name)
        return FAIL_NO_MEMORY();
    TRY(classes_find(categories, name, place));
    return *place == NO_CLASS && adds ? classes_add(categories, name) : STATUS_OK;
}

/* Learning */

typedef enum { USE_NUMBERS, USE_CATEGORIES, IS_EMPTY, HAS_DATES, HAS_NAMES } Verdict;

typedef struct {
    size_t column;
    bool is_forced, is_surveyed;
    uint64_t numbers, texts, dates;
    Classes values; /* up to one more than MOST_CATEGORIES */
    uint64_t distinct_numbers, distinct_texts;
    Verdict verdict;
} Tally;

typedef LIST(Tally) Tallies;

static void tallies_free(Tallies *tallies)
{
    for (size_t i = 0; i < tallies->count; i++)
        classes_free(&tallies->items[i].values);
    free(tallies->items);
}

/* 2024-01-31, 1/31/24, 31.01.2024, Jan 31 2024 or 12:30:05, but not the range 10-14. */
static bool is_date(const char *cell)
{
    static const char *const months[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                         "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    int runs = 0;
    for (const char *at = cell; *(at += strcspn(at, DIGITS)); at += strspn(at, DIGITS))
        runs++;
    for (size_t i = 0; runs >= 2 && i < COUNT_OF(months); i++) {
        if (strstr(cell, months[i]))
            return true;
    }
    return runs >= 3 && strchr(DIGITS, *cell) && !cell[strspn(cell, DIGITS "-/.:+ TZAPM")];
}

static Status count_cell(Tally *tally, char *cell)
{
    const CellKind kind = cell_kind(cell);
    if (cell_is_missing(cell, false))
        return STATUS_OK;
    tally->numbers += cell_is_number(kind);
    tally->texts += kind == CELL_TEXT;
    tally->dates += kind == CELL_TEXT && is_date(cell);
    if (tally->values.names.count > MOST_CATEGORIES)
        return STATUS_OK;
    size_t place;
    TRY(find_category(&tally->values, cell, true, &place));
    tally->distinct_numbers += place == NO_CLASS && cell_is_number(kind);
    tally->distinct_texts += place == NO_CLASS && kind == CELL_TEXT;
    return STATUS_OK;
}

/* A column of numbers with some words in it stays one, so that reading it refuses the words. */
static Verdict judge(const Tally *tally)
{
    const uint64_t filled = tally->numbers + tally->texts, distinct = tally->values.names.count;
    if (tally->is_surveyed && !(tally->is_forced ? distinct : filled))
        return IS_EMPTY;
    if (tally->is_forced)
        return distinct > MOST_CATEGORIES ? HAS_NAMES : USE_CATEGORIES;
    if (!tally->texts)
        return USE_NUMBERS;
    if (2 * tally->dates > filled)
        return HAS_DATES;
    const bool has_many_words =
        tally->distinct_texts > FEW_CATEGORIES && 10 * tally->texts >= filled;
    const bool has_numbers =
        tally->numbers >= tally->texts || tally->distinct_numbers >= tally->distinct_texts;
    const bool are_names = distinct > MOST_CATEGORIES ||
                           (distinct > FEW_CATEGORIES && 2 * distinct > filled) ||
                           (distinct == filled && filled >= FEWEST_FOR_NAMES);
    if (are_names && (has_many_words || !has_numbers))
        return HAS_NAMES;
    return has_numbers ? USE_NUMBERS : USE_CATEGORIES;
}

/* Where all cells are words, nothing else tells a row of data from a header. */
static Status refuse_doubtful_header(const CsvReader *reader, Tallies *tallies)
{
    size_t repeated = 0;
    for (size_t i = 0; reader->layout.header_line && i < tallies->count; i++) {
        Tally *tally = &tallies->items[i];
        size_t place;
        TRY(classes_find(&tally->values, reader->layout.columns[tally->column].name, &place));
        repeated += place != NO_CLASS;
    }
    if (reader->options.header || 2 * repeated <= tallies->count)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "%s, line %" PRIu64 ": its words come again in their columns, so it may be data "
                "or the columns' names; set header = false or header = true",
                reader->path, reader->layout.header_line);
}

static Status survey(CsvReader *reader, Tallies *tallies)
{
    for (;;) {
        TRY(csv_next_row(reader));
        if (!reader->cells.count)
            break;
        for (size_t i = 0; i < tallies->count; i++) {
            Tally *tally = &tallies->items[i];
            if (tally->is_surveyed)
                TRY(count_cell(tally, reader->cells.items[tally->column]));
        }
    }
    TRY(refuse_doubtful_header(reader, tallies));
    for (size_t i = 0; i < tallies->count; i++)
        tallies->items[i].verdict = judge(&tallies->items[i]);
    return csv_rewind(reader);
}

static void append_column(Text *text, const CsvReader *reader, size_t column)
{
    const char *name = reader->layout.columns[column].name;
    if (name && *name)
        text_printf(text, "\"%.40s\"", name);
    else
        text_printf(text, "column %zu", column - min_u64(column, reader->layout.row_labels));
}

static void append_verdict(Text *text, const CsvReader *reader, const Tally *tally)
{
    const size_t distinct = tally->values.names.count;
    append_column(text, reader, tally->column);
    if (tally->verdict == USE_CATEGORIES)
        text_printf(text, " (%zu)", distinct);
    else if (tally->verdict == HAS_NAMES)
        text_printf(text, " (%s%zu different texts, as names have)",
                    distinct > MOST_CATEGORIES ? "over " : "", min_u64(distinct, MOST_CATEGORIES));
    else
        text_append(text, tally->verdict == IS_EMPTY ? " (no values)" : " (dates or times)");
}

static bool is_left_out(const Tally *tally)
{
    return tally->verdict > USE_CATEGORIES;
}

static void tell(const CsvReader *reader, const Tallies *tallies, bool of_left_out, Text *notice)
{
    size_t told = 0;
    for (size_t i = 0; i < tallies->count; i++) {
        const Tally *tally = &tallies->items[i];
        if (tally->verdict == USE_NUMBERS || is_left_out(tally) != of_left_out)
            continue;
        if (!told)
            notice_begin(notice, reader->path);
        if (++told > MOST_TOLD)
            continue;
        text_append(notice, told > 1      ? ", "
                            : of_left_out ? "left out "
                                          : "made an input of each category of ");
        append_verdict(notice, reader, tally);
    }
    if (told > MOST_TOLD)
        text_printf(notice, " and %zu more columns", told - MOST_TOLD);
}

static void append_folded(Text *text, const char *name)
{
    size_t length = strlen(name);
    while (length && name[length - 1] == '.')
        length--;
    for (size_t i = 0; i < length; i++) {
        const char lower = name[i] >= 'A' && name[i] <= 'Z' ? (char)(name[i] - 'A' + 'a') : name[i];
        text_append_bytes(text, &lower, 1);
    }
}

/* Finds two categories that differ only in case or in full stops at the end. */
static Status find_lookalikes(const Names *names, const char *pair[2])
{
    SCOPED(classes_free) Classes folded = {0};
    for (size_t i = 0; i < names->count; i++) {
        SCOPED_TEXT name = {0};
        append_folded(&name, names->items[i]);
        TRY(text_status(&name));
        size_t earlier;
        TRY(classes_find(&folded, text_string(&name), &earlier));
        if (earlier != NO_CLASS) {
            pair[0] = names->items[earlier];
            pair[1] = names->items[i];
            break;
        }
        TRY(classes_add(&folded, text_string(&name)));
    }
    return STATUS_OK;
}

/* Of the first such pair, since they may also be meant. */
static Status tell_of_lookalikes(const CsvReader *reader, const Tallies *tallies, Text *notice)
{
    const char *pair[2] = {NULL};
    for (size_t i = 0; !pair[0] && i < tallies->count; i++) {
        const Tally *tally = &tallies->items[i];
        if (tally->verdict == USE_CATEGORIES)
            TRY(find_lookalikes(&tally->values.names, pair));
        if (!pair[0])
            continue;
        notice_begin(notice, reader->path);
        text_printf(notice, "\"%.40s\" and \"%.40s\" are two categories of ", pair[0], pair[1]);
        append_column(notice, reader, tally->column);
        text_append(notice, "; spell them alike if they are one");
    }
    return text_status(notice);
}

static Status refuse_useless(const CsvReader *reader, const Tally *tally)
{
    SCOPED_TEXT column = {0};
    append_verdict(&column, reader, tally);
    const bool may_force = !tally->is_forced && tally->verdict != IS_EMPTY &&
                           tally->values.names.count <= MOST_CATEGORIES;
    return FAIL(STATUS_INVALID, "in %s, %s cannot be an input; leave it out%s", reader->path,
                text_string(&column),
                may_force ? ", or for an input for each value set categories = [\"NAME\", ...]"
                          : "");
}

static Status add_inputs(Encoding *encoding, size_t place, const Tally *tally)
{
    const Names *names = &tally->values.names;
    const size_t count = tally->verdict == USE_NUMBERS ? 1 : names->count;
    if (encoding->categories.count + count > NETWORK_MAX_WIDTH)
        return FAIL(STATUS_INVALID,
                    "the table's categories make more than %" PRIu64
                    " inputs; pick fewer with columns",
                    NETWORK_MAX_WIDTH);
    if (tally->verdict == USE_CATEGORIES)
        qsort((void *)names->items, count, sizeof *names->items, ascending_string);
    for (size_t i = 0; i < count; i++) {
        TRY(names_add(&encoding->categories, tally->verdict == USE_NUMBERS ? "" : names->items[i]));
        TRY(LIST_ADD(encoding->columns, (int64_t)place));
    }
    return STATUS_OK;
}

/* Only columns that have more than numbers in their first rows cost a pass over the table. */
static Status start_tallies(const CsvReader *reader, ColumnChoice choice, Tallies *tallies,
                            bool *any_is_surveyed)
{
    SCOPED_MEMORY bool *is_forced = NULL;
    TRY(ALLOCATE(is_forced, reader->layout.width));
    for (size_t i = 0; i < choice.categories->count; i++)
        is_forced[choice.categories->items[i]] = true;
    for (size_t i = 0; i < choice.inputs->count; i++) {
        const size_t column = choice.inputs->items[i];
        const Tally tally = {column, is_forced[column],
                             .is_surveyed = is_forced[column] ||
                                            !reader->layout.columns[column].has_only_numbers};
        TRY(LIST_ADD(*tallies, tally));
        *any_is_surveyed |= tally.is_surveyed;
    }
    return STATUS_OK;
}

Status encoding_learn(CsvReader *reader, ColumnChoice choice, Encoding *encoding, Text *notice)
{
    SCOPED(tallies_free) Tallies tallies = {0};
    bool any_is_surveyed = false, is_needed = false;
    TRY(start_tallies(reader, choice, &tallies, &any_is_surveyed));
    if (any_is_surveyed)
        TRY(survey(reader, &tallies));
    for (size_t i = 0; i < tallies.count; i++)
        is_needed |= tallies.items[i].verdict != USE_NUMBERS;
    if (!is_needed)
        return STATUS_OK;
    encoding->column_count = tallies.count;
    for (size_t i = 0; i < tallies.count; i++) {
        const Tally *tally = &tallies.items[i];
        if (!is_left_out(tally))
            TRY(add_inputs(encoding, i, tally));
        else if (choice.are_listed || tally->is_forced)
            return refuse_useless(reader, tally);
    }
    if (!encoding->categories.count)
        return refuse_useless(reader, &tallies.items[0]);
    tell(reader, &tallies, false, notice);
    tell(reader, &tallies, true, notice);
    return tell_of_lookalikes(reader, &tallies, notice);
}

/* Applying */

Status features_create(const Encoding *encoding, Features *features)
{
    for (size_t input = 0; input < encoding->categories.count; input++) {
        if (encoding_starts_column(encoding, input))
            TRY(LIST_ADD(*features, (Feature){.first = input}));
        Feature *feature = &features->items[features->count - 1];
        feature->count++;
        if (encoding_is_category(encoding, input))
            TRY(classes_add(&feature->categories, encoding->categories.items[input]));
    }
    return STATUS_OK;
}

void features_free(Features *features)
{
    for (size_t i = 0; i < features->count; i++) {
        classes_free(&features->items[i].categories);
        free(features->items[i].first_unseen);
    }
    free(features->items);
}

Status feature_find(Feature *feature, char *cell, size_t *place)
{
    TRY(find_category(&feature->categories, cell, false, place));
    if (*place != NO_CLASS)
        return STATUS_OK;
    if (cell_is_missing(cell, false))
        *place = NO_CATEGORY;
    else if (!feature->unseen++ && !(feature->first_unseen = escape_to_utf8(cell)))
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

void features_tell_unseen(const Features *features, const CsvReader *reader,
                          const CsvColumns *columns, Text *notice)
{
    size_t told = 0;
    for (size_t i = 0; i < features->count; i++) {
        const Feature *feature = &features->items[i];
        if (!feature->unseen || ++told > MOST_TOLD)
            continue;
        if (told == 1)
            notice_begin(notice, reader->path);
        text_printf(notice, "%s%" PRIu64 " cell%s of ",
                    told > 1 ? ", " : "categories that training never met set no input: ",
                    feature->unseen, feature->unseen == 1 ? "" : "s");
        append_column(notice, reader, columns->items[i]);
        text_printf(notice, " (first \"%.40s\")", feature->first_unseen);
    }
    if (told > MOST_TOLD)
        text_printf(notice, " and those of %zu more columns", told - MOST_TOLD);
}
