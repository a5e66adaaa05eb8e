#include "measure/rates.h"

#include "measure/record.h"

#include <stdlib.h>
#include <string.h>

#define RATES_KIND "rates"

#define TEXT(member) RECORD_FIELD(Rates, FIELD_TEXT, member)
#define OTHER(type, member) RECORD_FIELD(Rates, type, member)

static const Field fields[] = {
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
static const RecordForm form = {RATES_KIND, 1, fields, COUNT_OF(fields)};

/* Adds every entry that is of use with so many threads, the latest first. */
static void load_entries(int threads, RatesList *list)
{
    RecordTexts texts = {0};
    record_read_all(&form, &texts);
    for (size_t i = 0; i < texts.count; i++) {
        Rates rates = {.measured = true};
        if (record_parse(&form, texts.items[i].text, &rates) &&
            (!is_host_device(rates.kind) || rates.threads == threads) && !LIST_PUSH(*list, rates))
            break;
    }
    record_texts_free(&texts);
}

static int by_id(const void *a, const void *b)
{
    return compare_naturally(((const Rates *)a)->id, ((const Rates *)b)->id);
}

void rates_load_all(int threads, RatesList *list)
{
    const size_t first = list->count;
    load_entries(threads, list);
    size_t kept = first;
    for (size_t i = first; i < list->count; i++) {
        size_t later = first;
        while (later < kept && by_id(&list->items[later], &list->items[i]) != 0)
            later++;
        if (later == kept)
            list->items[kept++] = list->items[i];
    }
    list->count = kept;
    if (kept > first)
        qsort(list->items + first, kept - first, sizeof(Rates), by_id);
}

static bool rates_describe(const Rates *rates, const Device *device)
{
    return strcmp(rates->id, device->info.id) == 0 &&
           record_texts_match(rates->name, device->info.name) &&
           record_texts_match(rates->driver, device->driver);
}

Rates rates_of_device(const Device *device, int threads)
{
    RatesList list = {0};
    load_entries(threads, &list);
    size_t i = 0;
    while (i < list.count && !rates_describe(&list.items[i], device))
        i++;
    const Rates rates = i < list.count ? list.items[i] : rates_usual_for(device, threads);
    free(list.items);
    return rates;
}

Status rates_store(const Rates *rates)
{
    Text key = {0};
    text_printf(&key, "%s\n%s\n%s\n%g", rates->id, rates->name, rates->driver,
                is_host_device(rates->kind) ? rates->threads : 0);
    const Status status = record_store(&form, &key, rates);
    text_free(&key);
    return status;
}
