#include "measure/cost.h"

#include <math.h>

/* The share of a device's memory that inputs may keep. */
#define HOLDING_SHARE 0.75
/* Bytes a second on each thread. This is gzip's; other codecs are up to five times as fast. */
#define UNPACK_RATE 300e6

/* Two things that run side by side take longer than either, and most where they are alike. */
static double overlapped(double a, double b)
{
    return cbrt(a * a * a + b * b * b);
}

/* A float64 product takes twice as long, or on a device with few float64 units as much longer as
 * other arithmetic does. */
static double arithmetic_seconds(const Rates *rates, const Work *work)
{
    const double slowness =
        rates->memory_bytes == 0 ? 2 : fmax(rates->float32_rate / rates->float64_rate, 2);
    const double multiply_adds = work->multiply_adds + (slowness - 1) * work->float64_multiply_adds;
    return work->generated_bytes / rates->generate_rate +
           work->float32_primitives / rates->float32_rate +
           work->float64_primitives / rates->float64_rate + multiply_adds / rates->gemm_rate;
}

Cost cost_predict(const Rates *rates, const Work *work)
{
    if (work->needs_float64 && !rates->has_float64)
        return (Cost){.seconds = INFINITY, .kernel = INFINITY};
    Cost cost = {.saving = work->saved_bytes / rates->save_rate,
                 .latency = work->waits * rates->launch_seconds};
    if (work->cycles > 0 && rates->cycle_rate > 0) {
        cost.kernel = work->cycles / rates->cycle_rate +
                      work->multiply_adds * rates->simulated_multiply_add_seconds;
    } else {
        const double launches =
            work->launches - (kind_batches_launches(rates->kind) ? work->spared_launches : 0);
        cost.kernel =
            overlapped(arithmetic_seconds(rates, work), work->kernel_bytes / rates->memory_rate);
        cost.latency += fmax(launches - work->waits, 0) * rates->queued_seconds;
    }
    cost.reading = work->unpacked_bytes / (UNPACK_RATE * fmax(rates->threads, 1));
    if (rates->memory_bytes == 0) {
        /* The same threads read and compute. Mapping a file costs what reading it takes beyond
         * memory. */
        cost.reading += work->read_bytes * fmax(1 / rates->read_rate - 1 / rates->memory_rate, 0);
        cost.seconds = cost.latency + overlapped(cost.reading + cost.kernel, cost.saving);
        return cost;
    }

    const bool holds = work->held_bytes <= HOLDING_SHARE * rates->memory_bytes;
    cost.bytes_to_device = holds ? work->stored_bytes : work->read_bytes;
    cost.bytes_from_device = work->result_bytes;
    cost.reading += cost.bytes_to_device / rates->read_rate;
    cost.transfer =
        cost.bytes_to_device / rates->upload_rate + cost.bytes_from_device / rates->download_rate;
    cost.seconds = cost.latency + overlapped(overlapped(cost.reading, cost.saving),
                                             overlapped(cost.transfer, cost.kernel));
    return cost;
}

const char *cost_bound(const Cost *cost)
{
    static const char *const names[] = {"kernel", "reading", "transfer", "saving", "latency"};
    const double parts[] = {cost->kernel, cost->reading, cost->transfer, cost->saving,
                            cost->latency};
    size_t largest = 0;
    for (size_t i = 1; i < COUNT_OF(parts); i++)
        largest = parts[i] > parts[largest] ? i : largest;
    return names[largest];
}

#define LEAST_TOLD_SECONDS 90.0

static void append_duration(Text *text, double seconds)
{
    const double minutes = seconds / 60, hours = minutes / 60;
    if (hours < 2)
        text_printf(text, "%.0f minutes", minutes);
    else if (hours < 72)
        text_printf(text, "%.0f hours", hours);
    else
        text_printf(text, "%.0f hours (%.0f days)", hours, hours / 24);
}

void simulation_time_warn(const Device *device, const Work *work, double times, const char *subject,
                          const char *remedy, Text *notice)
{
    if (!device->info.simulated)
        return;
    const Rates rates = rates_usual_for(device, 1);
    const double seconds = times * cost_predict(&rates, work).seconds;
    if (seconds < LEAST_TOLD_SECONDS)
        return;
    const double cycles = times * work->cycles;
    text_printf(notice, "simulating %s will take about ", subject);
    append_duration(notice, seconds);
    text_printf(notice,
                ": a modelled %.0f million cycles, at about %.0f a second. For less, %s; "
                "emulation (--device %s:emu) gives the same bits far sooner",
                cycles / 1e6, cycles / seconds, remedy, device->info.kind);
}
