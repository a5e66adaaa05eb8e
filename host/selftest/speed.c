/* Copies, bandwidths and latency. Times are the host's, from the request to its completion. */
#include "selftest/selftest.h"

#include "commands/probe.h"

#include <math.h>
#include <stdio.h>

#define PROBE_SECONDS 0.25

/* Emulation shows only that the path works. */
static uint64_t large_bytes(const Selftest *test)
{
    return test->device->info.emulated ? 4 * MIB : 64 * MIB;
}

static Status try_round_trip(const Link *link, Worst *worst)
{
    const uint32_t count = (uint32_t)(link->there.bytes / 4), scramble = 0x9E3779B9U;
    uint32_t *words = (uint32_t *)block_memory(&link->here);
    for (uint32_t i = 0; i < count; i++)
        words[i] = (i + (uint32_t)link->there.queue) * scramble;
    TRY(link_write(link));
    memset(words, 0, link->there.bytes);
    TRY(link_read(link));
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t wanted = (i + (uint32_t)link->there.queue) * scramble;
        if (worst_offer(worst, words[i], wanted, 1))
            snprintf(worst->where, sizeof worst->where, "word %u on queue %d", i,
                     link->there.queue);
    }
    return STATUS_OK;
}

Status selftest_memory(Selftest *test)
{
    static const char name[] = "copies there and back";
    if (test->device->device->borrows_host_memory)
        return report_skip(test, name, "the device works in the host's memory");
    Worst worst = {0};
    for (int queue = 0; queue < test->device->device->queue_count; queue++) {
        SCOPED(link_close) Link link;
        TRY(link_open(test->device->executor, queue, large_bytes(test) / 4, &link));
        TRY(try_round_trip(&link, &worst));
    }
    return report_check(test, name, &worst, 0);
}

static Status measure_transfers(Selftest *test)
{
    if (test->device->device->borrows_host_memory)
        return STATUS_OK;
    SCOPED(link_close) Link link;
    double upload, download;
    TRY(link_open(test->device->executor, 0, large_bytes(test), &link));
    TRY(probe_link(&link, PROBE_SECONDS, &upload, &download));
    TRY(report_figure(test, "transfer to the device", upload / 1e9, "GB/s"));
    return report_figure(test, "transfer from the device", download / 1e9, "GB/s");
}

/* The last run's result is checked too, since some faults show only under load. A simulator
 * runs only once. */
static Status time_sum(const Selftest *test, float *values, size_t count, bool resident,
                       Timing *timing, Worst *worst)
{
    const offload_device *handle = test->device;
    FormulaProbe probe = {"sum(x)", tensor_in_memory(DTYPE_FLOAT32, &(Shape){1, {count}}, values),
                          .resident = resident, .result.narrow = NAN};
    TRY(probe_formula(handle->executor, handle->info.simulated ? 0 : PROBE_SECONDS, &probe));
    *timing = probe.timing;
    double wanted = 0;
    for (size_t i = 0; i < count; i++)
        wanted += values[i];
    if (worst_offer(worst, probe.result.narrow, wanted, wanted))
        snprintf(worst->where, sizeof worst->where, "the sum of %zu values", count);
    return STATUS_OK;
}

static Status measure_sums(Selftest *test)
{
    const size_t count = large_bytes(test); /* of floats, so that they exceed the caches */
    const double gigabytes = (double)count * sizeof(float) / 1e9;
    float *values = scratch_uniform(test, OFFLOAD_FLOAT32, count, 0, 1);
    if (!values)
        return FAIL_NO_MEMORY();
    Worst worst = {0};
    Timing timing;
    TRY(time_sum(test, values, count, true, &timing, &worst));
    TRY(report_figure(test, "kernel: a sum in the device's memory", gigabytes / timing.p50,
                      "GB/s"));
    if (!test->device->device->borrows_host_memory) {
        TRY(time_sum(test, values, count, false, &timing, &worst));
        TRY(report_figure(test, "a sum from the host's memory", gigabytes / timing.p50, "GB/s"));
    }
    TRY(time_sum(test, values, DEVICE_LANES, false, &timing, &worst));
    TRY(report_figure(test, "launch latency, p50", timing.p50 * 1e6, "us"));
    TRY(report_figure(test, "launch latency, p99", timing.p99 * 1e6, "us"));
    return report_check(test, "results of the timed sums", &worst, 1e-5);
}

typedef struct {
    offload_gemm *gemm;
    const float *a;
    float *c;
} Square;

static Status run_square(const void *work)
{
    const Square *square = work;
    return (Status)offload_gemm_run(square->gemm, square->a, square->a, NULL, square->c);
}

static Status measure_product(Selftest *test)
{
    const int64_t n = test->device->info.emulated ? 256 : 2048;
    Square square = {.a = scratch_uniform(test, OFFLOAD_FLOAT32, (size_t)(n * n), -1, 1),
                     .c = scratch_take(test, (size_t)(n * n) * sizeof(float))};
    if (!square.a || !square.c)
        return FAIL_NO_MEMORY();
    const offload_gemm_form form = offload_gemm_form_of(n, n, n);
    TRY((Status)offload_gemm_prepare(test->device, &form, &square.gemm));
    char name[64];
    snprintf(name, sizeof name, "fp32 GEMM of side %d, host to host", (int)n);
    Timing timing;
    const Status status = probe_repeatedly((Repeated){run_square, &square}, PROBE_SECONDS, &timing);
    offload_gemm_free(square.gemm);
    TRY(status);
    return report_figure(test, name, 2 * (double)(n * n * n) / timing.p50 / 1e9, "GFLOP/s");
}

static Status count_sum(const Selftest *test, float *values, size_t count, Modelled *modelled,
                        Worst *worst)
{
    Timeline *timeline = test->device->device->timeline;
    timeline_start(timeline);
    const Status status = time_sum(test, values, count, false, &(Timing){0}, worst);
    timeline_stop(timeline, modelled);
    return status;
}

/* A simulator's own times say nothing, so these are counted in its cycles. */
static Status count_sums(Selftest *test)
{
    enum { COUNT = 1 << 16 };
    float *values = scratch_uniform(test, OFFLOAD_FLOAT32, COUNT, 0, 1);
    if (!values)
        return FAIL_NO_MEMORY();
    Worst worst = {0};
    Modelled large, small;
    TRY(count_sum(test, values, COUNT, &large, &worst));
    TRY(count_sum(test, values, DEVICE_LANES, &small, &worst));
    const double seconds = large.cycles / (1e6 * large.design->clock_mhz);
    TRY(report_figure(test, "kernel: a sum in one unit's memory",
                      COUNT * sizeof(float) / seconds / 1e9, "GB/s"));
    TRY(report_figure(test, "kernel: the smallest sum", small.cycles, "cycles"));
    return report_check(test, "results of the timed sums", &worst, 1e-5);
}

Status selftest_speed(Selftest *test)
{
    if (test->device->info.simulated)
        return count_sums(test);
    TRY(measure_transfers(test));
    TRY(measure_sums(test));
    return measure_product(test);
}
