#include "measure/block_choices.h"

#include "measure/record.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    char id[48], name[160], driver[768];
    double threads; /* 0 unless it is the cpu */
    double m, n, k;
    bool transpose_a, transpose_b;
    char precision[8], block[BLOCK_NAME_SIZE];
} Stored;

static const Field fields[] = {
    RECORD_FIELD(Stored, FIELD_TEXT, id),          RECORD_FIELD(Stored, FIELD_TEXT, name),
    RECORD_FIELD(Stored, FIELD_TEXT, driver),      RECORD_FIELD(Stored, FIELD_AMOUNT, threads),
    RECORD_FIELD(Stored, FIELD_RATE, m),           RECORD_FIELD(Stored, FIELD_RATE, n),
    RECORD_FIELD(Stored, FIELD_RATE, k),           RECORD_FIELD(Stored, FIELD_FLAG, transpose_a),
    RECORD_FIELD(Stored, FIELD_FLAG, transpose_b), RECORD_FIELD(Stored, FIELD_TEXT, precision),
    RECORD_FIELD(Stored, FIELD_TEXT, block),
};
static const RecordForm record_form = {"blocks", 1, fields, COUNT_OF(fields)};

static int threads_that_matter(const Device *device, int threads)
{
    return device->borrows_host_memory ? threads : 0;
}

static bool is_of_device(const Stored *stored, const Device *device, int threads)
{
    return strcmp(stored->id, device->info.id) == 0 &&
           stored->threads == threads_that_matter(device, threads) &&
           record_texts_match(stored->name, device->info.name) &&
           record_texts_match(stored->driver, device->driver);
}

static uint64_t side_of(double stored)
{
    return (uint64_t)fmin(stored, GEMM_LARGE_SIDE);
}

static bool take_choice(const Stored *stored, BlockChoice *choice)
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

void block_choices_load(const Device *device, int threads, BlockChoices *choices)
{
    RecordTexts texts = {0};
    record_read_all(&record_form, &texts);
    for (size_t i = 0; i < texts.count; i++) {
        Stored stored = {0};
        BlockChoice choice;
        if (record_parse(&record_form, texts.items[i].text, &stored) &&
            is_of_device(&stored, device, threads) && take_choice(&stored, &choice) &&
            !LIST_PUSH(*choices, choice))
            break;
    }
    record_texts_free(&texts);
}

Status block_choice_store(const Device *device, int threads, const BlockChoice *choice)
{
    const GemmForm *form = &choice->form;
    Stored stored = {.threads = threads_that_matter(device, threads),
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
    Text key = {0};
    text_printf(&key, "%s\n%s\n%s\n%g %g %g %g %d %d %s", stored.id, stored.name, stored.driver,
                stored.threads, stored.m, stored.n, stored.k, stored.transpose_a,
                stored.transpose_b, stored.precision);
    const Status status = record_store(&record_form, &key, &stored);
    text_free(&key);
    return status;
}
