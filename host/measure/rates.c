#include "measure/rates.h"

#include "core/machine.h"
#include "measure/record.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RATES_KIND "rates"
#define USUAL_GHZ 3.0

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

static Rates usual_cpu(int threads)
{
    static const double lanes_of[] = {
        [SIMD_BASELINE] = 4, [SIMD_AVX2] = 8, [SIMD_AVX512] = 12, [SIMD_NEON] = 4};
    const double ghz = machine_ghz();
    const double lane_cycles =
        lanes_of[machine_simd()] * (ghz > 0 ? ghz : USUAL_GHZ) * 1e9 * threads;
    /* A few cores fill the memory's channels. */
    const double memory_rate = 14e9 * fmin(threads, 2 * sqrt(threads));
    return (Rates){.has_float64 = true,
                   .compile_seconds = 0.15,
                   .launch_seconds = 2e-6,
                   .queued_seconds = 1e-6,
                   .read_rate = 0.6 * memory_rate,
                   .save_rate = 1.5e9,
                   .upload_rate = memory_rate,
                   .download_rate = memory_rate,
                   .memory_rate = memory_rate,
                   .generate_rate = 0.23 * lane_cycles,
                   .float32_rate = 2 * lane_cycles,
                   .float64_rate = lane_cycles,
                   .gemm_rate = 1.7 * lane_cycles};
}

/* A modest desktop card on PCIe 3, so that the model errs towards the cpu. */
static const Rates usual_gpu = {.has_float64 = true,
                                .memory_bytes = 4e9,
                                .setup_seconds = 0.4,
                                .compile_seconds = 0.5,
                                .launch_seconds = 40e-6,
                                .queued_seconds = 8e-6,
                                .upload_rate = 10e9,
                                .download_rate = 10e9,
                                .memory_rate = 150e9,
                                .generate_rate = 100e9,
                                .float32_rate = 1e12,
                                .float64_rate = 5e10,
                                .gemm_rate = 1e12};

/* Four engines of 16 lanes at 300 MHz. */
static const Rates usual_fpga = {.memory_bytes = 16e9,
                                 .setup_seconds = 4,
                                 .launch_seconds = 150e-6,
                                 .queued_seconds = 50e-6,
                                 .upload_rate = 9e9,
                                 .download_rate = 9e9,
                                 .memory_rate = 60e9,
                                 .generate_rate = 60e9,
                                 .float32_rate = 19e9,
                                 .float64_rate = 9e9,
                                 .gemm_rate = 7e10};

Rates rates_usual(const char *kind, int threads)
{
    const Rates host = usual_cpu(threads);
    Rates rates = strcmp(kind, "gpu") == 0    ? usual_gpu
                  : strcmp(kind, "fpga") == 0 ? usual_fpga
                                              : host;
    rates.read_rate = host.read_rate;
    rates.save_rate = host.save_rate;
    rates.threads = threads;
    snprintf(rates.id, sizeof rates.id, "%s", kind);
    snprintf(rates.kind, sizeof rates.kind, "%s", kind);
    return rates;
}

static bool is_cpu(const Rates *rates)
{
    return strcmp(rates->kind, "cpu") == 0;
}

/* Adds every entry that is of use with so many threads, the latest first. */
static void load_entries(int threads, RatesList *list)
{
    RecordTexts texts = {0};
    record_read_all(&form, &texts);
    for (size_t i = 0; i < texts.count; i++) {
        Rates rates = {.measured = true};
        if (record_parse(&form, texts.items[i].text, &rates) &&
            (!is_cpu(&rates) || rates.threads == threads) && !LIST_PUSH(*list, rates))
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

bool rates_describe(const Rates *rates, const Device *device)
{
    return strcmp(rates->id, device->info.id) == 0 &&
           record_texts_match(rates->name, device->info.name) &&
           record_texts_match(rates->driver, device->driver);
}

static Rates usual_for(const Device *device, int threads)
{
    /* Emulation is the host's work, through a driver. */
    Rates rates = rates_usual(device->info.emulated ? "cpu" : device->info.kind, threads);
    if (device->info.emulated) {
        const double slowness = strcmp(device->info.kind, "fpga") == 0 ? 8 : 3;
        rates.setup_seconds = 0.1;
        rates.compile_seconds = 1.5;
        rates.launch_seconds = 100e-6;
        rates.queued_seconds = 30e-6;
        rates.upload_rate = rates.download_rate = rates.memory_rate / 3;
        rates.generate_rate /= slowness;
        rates.float32_rate /= slowness;
        rates.float64_rate /= slowness;
        rates.gemm_rate /= 3 * slowness;
    }
    snprintf(rates.id, sizeof rates.id, "%s", device->info.id);
    snprintf(rates.kind, sizeof rates.kind, "%s", device->info.kind);
    snprintf(rates.name, sizeof rates.name, "%s", device->info.name);
    snprintf(rates.driver, sizeof rates.driver, "%s", device->driver);
    rates.emulated = device->info.emulated;
    rates.has_float64 = device->has_float64;
    rates.memory_bytes = device->borrows_host_memory ? 0 : (double)device->memory_bytes;
    return rates;
}

Rates rates_of_device(const Device *device, int threads)
{
    RatesList list = {0};
    load_entries(threads, &list);
    size_t i = 0;
    while (i < list.count && !rates_describe(&list.items[i], device))
        i++;
    const Rates rates = i < list.count ? list.items[i] : usual_for(device, threads);
    free(list.items);
    return rates;
}

Status rates_store(const Rates *rates)
{
    Text key = {0};
    text_printf(&key, "%s\n%s\n%s\n%g", rates->id, rates->name, rates->driver,
                is_cpu(rates) ? rates->threads : 0);
    const Status status = record_store(&form, &key, rates);
    text_free(&key);
    return status;
}
