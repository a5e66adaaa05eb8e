/* Small structs kept in the cache as text, a line for each member:
 *
 *     offload rates 1
 *     processor AMD EPYC 7763
 *     id gpu:0
 *     upload_rate 2.5e+10
 *     end
 *
 * A record counts only on the processor that it names, since machines may share a home folder. One
 * that names none counts everywhere. Lines with unknown names are passed over. */
#include "measure/tuning.h"
#include "core/cache.h"
#include "core/file.h"
#include "core/machine.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum {
    FIELD_TEXT,
    FIELD_FLAG,   /* a bool, as 0 or 1 */
    FIELD_AMOUNT, /* a finite double, 0 or more */
    FIELD_RATE,   /* a finite double, 1 or more */
} FieldType;

typedef struct {
    const char *name;
    size_t offset;
    FieldType type;
    size_t size;
} Field;

#define RECORD_FIELD(Struct, type, member)                                                         \
    {                                                                                              \
#member, offsetof(Struct, member), type, sizeof((Struct *)0)->member                       \
    }

typedef struct {
    const char *kind; /* names the cache folder too */
    int version;
    const Field *fields;
    size_t field_count;
} RecordForm;

#define LARGEST_RECORD (16 * KIB)
#define LAST_LINE "\nend\n"
enum { PROCESSOR_SIZE = 64 };

static char on_one_line(char letter)
{
    return (char)(letter == '\n' ? ' ' : letter);
}

/* Whether `stored` is what `original` becomes in a record, which keeps a text on one line. */
static bool record_texts_match(const char *stored, const char *original)
{
    for (; *stored && on_one_line(*stored) == on_one_line(*original); stored++)
        original++;
    return !*stored && !*original;
}

static void append_field(Text *text, const Field *field, const char *member)
{
    text_printf(text, "\n%s ", field->name);
    if (field->type == FIELD_TEXT) {
        for (; *member; member++)
            text_printf(text, "%c", on_one_line(*member));
    } else if (field->type == FIELD_FLAG) {
        text_printf(text, "%d", *(const bool *)member);
    } else {
        text_printf(text, "%.6g", *(const double *)member);
    }
}

/* Replaces the record that has this key on this processor. */
static Status record_store(const RecordForm *form, const Text *key, const void *record)
{
    char processor[PROCESSOR_SIZE];
    machine_processor_name(processor, sizeof processor);
    SCOPED_TEXT text = {0};
    SCOPED_TEXT recipe = {0};
    SCOPED_TEXT path = {0};
    text_printf(&recipe, "%s\n%s", processor, text_string(key));
    text_printf(&text, "offload %s %d\nprocessor %s", form->kind, form->version, processor);
    for (size_t i = 0; i < form->field_count; i++)
        append_field(&text, &form->fields[i], (const char *)record + form->fields[i].offset);
    text_append(&text, LAST_LINE);
    TRY(text_status(&text));
    TRY(cache_path(form->kind, cache_key(&recipe), &path));
    return file_replace(path.data, text.data, text.length, true);
}

/* Where the value on the line with this name starts, or NULL. */
static const char *find_value(const char *text, const char *name)
{
    char start[48];
    const int length = snprintf(start, sizeof start, "\n%s ", name);
    const char *line = strstr(text, start);
    return line ? line + length : NULL;
}

static bool parse_field(const Field *field, const char *value, char *member)
{
    const size_t length = strcspn(value, "\n");
    if (field->type == FIELD_TEXT) {
        snprintf(member, field->size, "%.*s", (int)length, value);
        return length < field->size;
    }
    char *end;
    const double number = parse_double(value, &end);
    if (field->type == FIELD_FLAG)
        *(bool *)member = number != 0;
    else
        *(double *)member = number;
    return length && end == value + length && isfinite(number) &&
           number >= (field->type == FIELD_RATE ? 1 : 0);
}

/* False unless the text is whole, of this version and processor, and has every field in range. */
static bool record_parse(const RecordForm *form, const Text *stored, void *record)
{
    const char *text = text_string(stored);
    char first_line[64], processor[PROCESSOR_SIZE];
    snprintf(first_line, sizeof first_line, "offload %s %d\n", form->kind, form->version);
    if (!string_starts_with(text, first_line) || !strstr(text, LAST_LINE))
        return false;
    machine_processor_name(processor, sizeof processor);
    const char *named = find_value(text, "processor");
    if (named && (!string_starts_with(named, processor) || named[strlen(processor)] != '\n'))
        return false;
    for (const Field *field = form->fields; field < form->fields + form->field_count; field++) {
        const char *value = find_value(text, field->name);
        if (!value || !parse_field(field, value, (char *)record + field->offset))
            return false;
    }
    return true;
}

typedef struct {
    Text text;
    double written_at;
} RecordText;

typedef LIST(RecordText) RecordTexts;

static int latest_first(const void *a, const void *b)
{
    return compare_double(((const RecordText *)b)->written_at, ((const RecordText *)a)->written_at);
}

/* The texts in the form's folder, the latest first. What cannot be read is left out. */
static RecordTexts records_read(const RecordForm *form)
{
    RecordTexts texts = {0};
    SCOPED_TEXT folder = {0};
    DIR *listing = cache_folder(form->kind, &folder) == STATUS_OK ? opendir(folder.data) : NULL;
    if (!listing)
        return texts;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        SCOPED_TEXT path = {0};
        text_printf(&path, "%s/%s", folder.data, entry->d_name);
        struct stat facts;
        if (entry->d_name[0] == '.' || stat(text_string(&path), &facts) != 0 ||
            !S_ISREG(facts.st_mode))
            continue;
        RecordText record = {.written_at = (double)facts.st_mtim.tv_sec +
                                           1e-9 * (double)facts.st_mtim.tv_nsec};
        if (file_read_all(path.data, LARGEST_RECORD, &record.text) != STATUS_OK ||
            !LIST_PUSH(texts, record))
            text_free(&record.text);
    }
    closedir(listing);
    if (texts.count)
        qsort(texts.items, texts.count, sizeof *texts.items, latest_first);
    return texts;
}

static void records_free(RecordTexts *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        text_free(&texts->items[i].text);
    free(texts->items);
}

#define TEXT(member) RECORD_FIELD(Rates, FIELD_TEXT, member)
#define OTHER(type, member) RECORD_FIELD(Rates, type, member)

static const Field rates_fields[] = {
    TEXT(id),
    TEXT(kind),
    TEXT(name),
    TEXT(driver),
    OTHER(FIELD_FLAG, emulated),
    OTHER(FIELD_FLAG, has_float64),
    OTHER(FIELD_AMOUNT, threads),
    OTHER(FIELD_AMOUNT, memory_bytes),
    OTHER(FIELD_AMOUNT, setup_seconds),
    OTHER(FIELD_AMOUNT, compile_seconds),
    OTHER(FIELD_AMOUNT, launch_seconds),
    OTHER(FIELD_AMOUNT, queued_seconds),
    OTHER(FIELD_RATE, read_rate),
    OTHER(FIELD_RATE, save_rate),
    OTHER(FIELD_RATE, upload_rate),
    OTHER(FIELD_RATE, download_rate),
    OTHER(FIELD_RATE, memory_rate),
    OTHER(FIELD_RATE, generate_rate),
    OTHER(FIELD_RATE, float32_rate),
    OTHER(FIELD_RATE, float64_rate),
    OTHER(FIELD_RATE, gemm_rate),
};
static const RecordForm rates_form = {"rates", 1, rates_fields, COUNT_OF(rates_fields)};

/* False also if they are of no use with so many threads. */
static bool parse_rates(const Text *text, int threads, Rates *rates)
{
    *rates = (Rates){.measured = true};
    return record_parse(&rates_form, text, rates) &&
           (!is_host_device(rates->kind) || rates->threads == threads);
}

void rates_load_all(int threads, RatesList *list)
{
    SCOPED(records_free) RecordTexts texts = records_read(&rates_form);
    for (size_t i = 0; i < texts.count; i++) {
        Rates rates;
        bool is_wanted = parse_rates(&texts.items[i].text, threads, &rates);
        for (size_t later = 0; later < list->count; later++)
            is_wanted &= strcmp(list->items[later].id, rates.id) != 0;
        if (is_wanted)
            (void)LIST_PUSH(*list, rates);
    }
}

Rates rates_before_opening(const RatesList *tuned, const KeptDevice *device, int threads)
{
    for (const Rates *rates = tuned->items; rates != tuned->items + tuned->count; rates++) {
        if (strcmp(rates->id, device->id) == 0 && record_texts_match(rates->name, device->name))
            return *rates;
    }
    return rates_usual(device->kind, threads);
}

static bool is_device(const Device *device, const char *id, const char *name, const char *driver)
{
    return strcmp(id, device->info.id) == 0 && record_texts_match(name, device->info.name) &&
           record_texts_match(driver, device->driver);
}

Rates rates_of_device(const Device *device, int threads)
{
    SCOPED(records_free) RecordTexts texts = records_read(&rates_form);
    for (size_t i = 0; i < texts.count; i++) {
        Rates rates;
        if (parse_rates(&texts.items[i].text, threads, &rates) &&
            is_device(device, rates.id, rates.name, rates.driver))
            return rates;
    }
    return rates_usual_for(device, threads);
}

Status rates_store(const Rates *rates)
{
    SCOPED_TEXT key = {0};
    text_printf(&key, "%s\n%s\n%s\n%g", rates->id, rates->name, rates->driver,
                is_host_device(rates->kind) ? rates->threads : 0);
    return record_store(&rates_form, &key, rates);
}

typedef struct {
    char id[48], name[160], driver[768];
    double threads; /* 0 unless it is the cpu */
    double m, n, k;
    bool transpose_a, transpose_b;
    char precision[8], block[BLOCK_NAME_SIZE];
} StoredBlock;

static const Field blocks_fields[] = {
    RECORD_FIELD(StoredBlock, FIELD_TEXT, id),
    RECORD_FIELD(StoredBlock, FIELD_TEXT, name),
    RECORD_FIELD(StoredBlock, FIELD_TEXT, driver),
    RECORD_FIELD(StoredBlock, FIELD_AMOUNT, threads),
    RECORD_FIELD(StoredBlock, FIELD_RATE, m),
    RECORD_FIELD(StoredBlock, FIELD_RATE, n),
    RECORD_FIELD(StoredBlock, FIELD_RATE, k),
    RECORD_FIELD(StoredBlock, FIELD_FLAG, transpose_a),
    RECORD_FIELD(StoredBlock, FIELD_FLAG, transpose_b),
    RECORD_FIELD(StoredBlock, FIELD_TEXT, precision),
    RECORD_FIELD(StoredBlock, FIELD_TEXT, block),
};
static const RecordForm blocks_form = {"blocks", 1, blocks_fields, COUNT_OF(blocks_fields)};

static int threads_that_matter(const Device *device, int threads)
{
    return device->borrows_host_memory ? threads : 0;
}

static uint64_t side_of(double stored)
{
    return (uint64_t)fmin(stored, GEMM_LARGE_SIDE);
}

void block_choices_load(const Device *device, int threads, BlockChoices *choices)
{
    SCOPED(records_free) RecordTexts texts = records_read(&blocks_form);
    for (size_t i = 0; i < texts.count; i++) {
        StoredBlock stored = {0};
        if (!record_parse(&blocks_form, &texts.items[i].text, &stored) ||
            !is_device(device, stored.id, stored.name, stored.driver) ||
            stored.threads != threads_that_matter(device, threads))
            continue;
        const int precision = name_index(narrow_precision_names, stored.precision);
        BlockChoice choice = {.form = {side_of(stored.m), side_of(stored.n), side_of(stored.k),
                                       stored.transpose_a, stored.transpose_b,
                                       .precision = (Precision)precision}};
        if (strcmp(stored.block, "auto") != 0)
            memcpy(choice.block, stored.block, sizeof choice.block);
        if (precision >= 0)
            (void)LIST_PUSH(*choices, choice);
    }
}

Status block_choice_store(const Device *device, int threads, const BlockChoice *choice)
{
    const GemmForm *form = &choice->form;
    StoredBlock stored = {.threads = threads_that_matter(device, threads),
                          .m = (double)side_of((double)form->m),
                          .n = (double)side_of((double)form->n),
                          .k = (double)side_of((double)form->k),
                          .transpose_a = form->transpose_a,
                          .transpose_b = form->transpose_b};
    snprintf(stored.id, sizeof stored.id, "%s", device->info.id);
    snprintf(stored.name, sizeof stored.name, "%s", device->info.name);
    snprintf(stored.driver, sizeof stored.driver, "%s", device->driver);
    snprintf(stored.precision, sizeof stored.precision, "%s", precision_names[form->precision]);
    snprintf(stored.block, sizeof stored.block, "%s", choice->block[0] ? choice->block : "auto");
    SCOPED_TEXT key = {0};
    text_printf(&key, "%s\n%s\n%s\n%g %g %g %g %d %d %s", stored.id, stored.name, stored.driver,
                stored.threads, stored.m, stored.n, stored.k, stored.transpose_a,
                stored.transpose_b, stored.precision);
    return record_store(&blocks_form, &key, &stored);
}
