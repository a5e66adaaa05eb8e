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

static bool is_for_this_processor(const char *text)
{
    const char *named = find_value(text, "processor");
    if (!named)
        return true;
    char processor[PROCESSOR_SIZE];
    machine_processor_name(processor, sizeof processor);
    const size_t length = strlen(processor);
    return strncmp(named, processor, length) == 0 && named[length] == '\n';
}

/* False unless the text is whole, of this version and processor, and has every field in range. */
static bool record_parse(const RecordForm *form, const char *text, void *record)
{
    char first_line[64];
    const int length =
        snprintf(first_line, sizeof first_line, "offload %s %d\n", form->kind, form->version);
    if (strncmp(text, first_line, (size_t)length) != 0 || !strstr(text, LAST_LINE) ||
        !is_for_this_processor(text))
        return false;
    for (const Field *field = form->fields; field < form->fields + form->field_count; field++) {
        const char *value = find_value(text, field->name);
        if (!value || !parse_field(field, value, (char *)record + field->offset))
            return false;
    }
    return true;
}

typedef struct {
    char *text;
    double written_at;
} RecordText;

static int latest_first(const void *a, const void *b)
{
    const double first = ((const RecordText *)a)->written_at;
    const double second = ((const RecordText *)b)->written_at;
    return (first < second) - (first > second);
}

/* Passes on the texts in the form's folder, the latest first. What cannot be read is left out. */
static void record_visit(const RecordForm *form, void (*visit)(void *context, const char *text),
                         void *context)
{
    LIST(RecordText) texts = {0};
    SCOPED_TEXT folder = {0};
    DIR *listing = cache_folder(form->kind, &folder) == STATUS_OK ? opendir(folder.data) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        SCOPED_TEXT path = {0};
        Text text = {0};
        text_printf(&path, "%s/%s", folder.data, entry->d_name);
        struct stat facts;
        const bool kept =
            entry->d_name[0] != '.' && stat(text_string(&path), &facts) == 0 &&
            S_ISREG(facts.st_mode) &&
            file_read_all(path.data, LARGEST_RECORD, &text) == STATUS_OK && text.length &&
            LIST_PUSH(texts, (RecordText){text.data, (double)facts.st_mtim.tv_sec +
                                                         1e-9 * (double)facts.st_mtim.tv_nsec});
        if (!kept)
            text_free(&text);
    }
    if (listing)
        closedir(listing);
    if (texts.count)
        qsort(texts.items, texts.count, sizeof *texts.items, latest_first);
    for (size_t i = 0; i < texts.count; i++) {
        visit(context, texts.items[i].text);
        free(texts.items[i].text);
    }
    free(texts.items);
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

typedef struct {
    int threads;
    RatesList *list;
} RatesQuery;

/* Adds an entry if it is of use with so many threads. */
static void take_rates(void *context, const char *text)
{
    const RatesQuery *query = context;
    Rates rates = {.measured = true};
    if (record_parse(&rates_form, text, &rates) &&
        (!is_host_device(rates.kind) || rates.threads == query->threads))
        (void)LIST_PUSH(*query->list, rates);
}

void rates_load_all(int threads, RatesList *list)
{
    record_visit(&rates_form, take_rates, &(RatesQuery){threads, list});
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        size_t later = 0;
        while (later < kept && strcmp(list->items[later].id, list->items[i].id) != 0)
            later++;
        if (later == kept)
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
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
    RatesList list = {0};
    record_visit(&rates_form, take_rates, &(RatesQuery){threads, &list});
    size_t i = 0;
    while (i < list.count &&
           !is_device(device, list.items[i].id, list.items[i].name, list.items[i].driver))
        i++;
    const Rates rates = i < list.count ? list.items[i] : rates_usual_for(device, threads);
    free(list.items);
    return rates;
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

static bool take_choice(const StoredBlock *stored, BlockChoice *choice)
{
    *choice = (BlockChoice){.form = {side_of(stored->m), side_of(stored->n), side_of(stored->k),
                                     stored->transpose_a, stored->transpose_b}};
    if (strcmp(stored->block, "auto") != 0)
        memcpy(choice->block, stored->block, sizeof choice->block);
    for (Precision precision = 0; precision < PRECISION_FP64; precision++) {
        choice->form.precision = precision;
        if (strcmp(stored->precision, precision_names[precision]) == 0)
            return true;
    }
    return false;
}

typedef struct {
    const Device *device;
    int threads;
    BlockChoices *choices;
} BlocksQuery;

static void take_block(void *context, const char *text)
{
    const BlocksQuery *query = context;
    StoredBlock stored = {0};
    BlockChoice choice;
    if (record_parse(&blocks_form, text, &stored) &&
        is_device(query->device, stored.id, stored.name, stored.driver) &&
        stored.threads == threads_that_matter(query->device, query->threads) &&
        take_choice(&stored, &choice))
        (void)LIST_PUSH(*query->choices, choice);
}

void block_choices_load(const Device *device, int threads, BlockChoices *choices)
{
    record_visit(&blocks_form, take_block, &(BlocksQuery){device, threads, choices});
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
