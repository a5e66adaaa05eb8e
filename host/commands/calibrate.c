#include "commands/calibrate.h"

#include "commands/probe.h"
#include "core/file.h"
#include "runtime/record.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PROBE_SECONDS 0.06
/* One run of this length hides its launch. */
#define AMPLE_SECONDS 0.008
#define FIRST_ELEMENTS ((uint64_t)1 << 18)
#define MOST_ELEMENTS ((uint64_t)1 << 34)
enum { FIRST_SIDE = 256, LARGEST_SIDE = 8192, QUEUED_LAUNCHES = 32 };

static const char plain_sum[] = "sum(x)";
static const char narrow_maths[] = "sum(exp(-x * x) * sin(x) + log(x + 1))";
static const char wide_maths[] = "sum(exp(-float64(x) * x) * sin(float64(x)))";

typedef struct {
    const Placement *placement;
    Poll poll;
    Rates *rates;
} Calibration;

/* Noise must not make a difference of two times vanish. */
static double less(double seconds, double part)
{
    return fmax(seconds - part, seconds / 4);
}

static Status run_probe(const Calibration *work, FormulaProbe *probe)
{
    TRY(poll_caller(work->poll));
    return probe_formula(work->placement->executor, PROBE_SECONDS, probe);
}

/* Emulation shows only that the path works. Hardware gets more than its caches hold. */
static uint64_t stored_bytes(const Calibration *work)
{
    const Device *device = work->placement->device;
    const uint64_t wanted = device->info.emulated                                      ? 16 * MIB
                            : device->borrows_host_memory && work->rates->threads <= 4 ? 256 * MIB
                                                                                       : GIB;
    const uint64_t room = device->borrows_host_memory ? work->placement->memory
                                                      : min_u64(work->placement->memory,
                                                                work->placement->device_memory / 2);
    return round_up(min_u64(wanted, room), HUGE_PAGE);
}

static Status measure_link(const Calibration *work)
{
    Device *device = work->placement->device;
    Rates *rates = work->rates;
    if (device->borrows_host_memory) {
        rates->upload_rate = rates->download_rate = rates->memory_rate;
        return STATUS_OK;
    }
    Link link;
    Status status =
        link_open(work->placement->executor, 0, min_u64(stored_bytes(work), 64 * MIB), &link);
    if (status == STATUS_OK)
        status = probe_link(&link, PROBE_SECONDS, &rates->upload_rate, &rates->download_rate);
    link_close(&link);
    return status;
}

/* On a device, the reading is what the model leaves of the time once it has the transfer. */
static Status measure_file(const Calibration *work, const Tensor *values, int fd)
{
    Rates *rates = work->rates;
    FormulaProbe probe = {plain_sum, .x = *values};
    probe.x.kind = STORAGE_FILE;
    probe.x.fd = fd;
    probe.x.path = "a temporary file";
    probe.x.shape.dims[0] = min_u64(values->shape.dims[0], 256 * MIB / sizeof(float));
    const double bytes = (double)tensor_bytes(&probe.x), start = clock_seconds();
    TRY(file_write_at(fd, probe.x.path, values->data, tensor_bytes(&probe.x), 0));
    rates->save_rate = bytes / (clock_seconds() - start);
    TRY(run_probe(work, &probe));
    const double whole = probe.timing.p50;
    const double transfer = rates->memory_bytes > 0 ? bytes / rates->upload_rate : 0;
    rates->read_rate = bytes / cbrt(less(pow(whole, 3), pow(transfer, 3)));
    return STATUS_OK;
}

static Status measure_stored(const Calibration *work, float *values, uint64_t count)
{
    Rates *rates = work->rates;
    for (uint64_t i = 0; i < count; i++)
        values[i] = (float)(i % 1000);
    FormulaProbe probe = {
        plain_sum, .x = tensor_in_memory(DTYPE_FLOAT32, &(Shape){1, {DEVICE_LANES}}, values)};
    TRY(run_probe(work, &probe));
    rates->launch_seconds = probe.timing.p50;

    probe.x = tensor_in_memory(DTYPE_FLOAT32, &(Shape){1, {count}}, values);
    probe.resident = true;
    TRY(run_probe(work, &probe));
    rates->memory_rate =
        (double)tensor_bytes(&probe.x) / less(probe.timing.p50, rates->launch_seconds);
    TRY(measure_link(work));

    int fd;
    TRY(file_open_temporary(NULL, &fd));
    const Status status = measure_file(work, &probe.x, fd);
    close(fd);
    return status;
}

/* What one generated element takes. */
typedef struct {
    double seconds, float32_primitives, float64_primitives;
} ElementCost;

static Status measure_generated(const Calibration *work, const char *text, ElementCost *cost)
{
    FormulaProbe probe = {text, .x = {.kind = STORAGE_RANDOM, .dtype = DTYPE_FLOAT32}};
    for (uint64_t count = FIRST_ELEMENTS;;) {
        probe.x.shape = (Shape){1, {count}};
        TRY(run_probe(work, &probe));
        const double elements = (double)count;
        *cost = (ElementCost){less(probe.timing.p50, work->rates->launch_seconds) / elements,
                              probe.work.float32_primitives / elements,
                              probe.work.float64_primitives / elements};
        if (probe.timing.p50 >= AMPLE_SECONDS / 2 || count >= MOST_ELEMENTS)
            return STATUS_OK;
        count = min_u64(count * (uint64_t)(AMPLE_SECONDS / probe.timing.p50), MOST_ELEMENTS);
    }
}

static Status measure_arithmetic(const Calibration *work)
{
    Rates *rates = work->rates;
    ElementCost plain, narrow, wide;
    TRY(measure_generated(work, plain_sum, &plain));
    TRY(measure_generated(work, narrow_maths, &narrow));
    rates->float32_rate = (narrow.float32_primitives - plain.float32_primitives) /
                          less(narrow.seconds, plain.seconds);
    rates->generate_rate =
        sizeof(float) / less(plain.seconds, plain.float32_primitives / rates->float32_rate);
    if (!rates->has_float64)
        return STATUS_OK;
    TRY(measure_generated(work, wide_maths, &wide));
    rates->float64_rate = wide.float64_primitives / less(wide.seconds, plain.seconds);
    return STATUS_OK;
}

static Status measure_compiling(const Calibration *work)
{
    FormulaProbe probe = {narrow_maths,
                          {.kind = STORAGE_RANDOM, .dtype = DTYPE_FLOAT32, .shape = {1, {KIB}}},
                          .compiles_afresh = true};
    TRY(run_probe(work, &probe));
    work->rates->compile_seconds = less(probe.timing.first, probe.timing.p50);
    return STATUS_OK;
}

static Status time_products(const Calibration *work, const GemmForm *form, int copies,
                            double *seconds)
{
    TRY(poll_caller(work->poll));
    RecordedSchedule recorded;
    Timing timing = {0};
    Status status = probe_record_products(work->placement, form, NULL, (size_t)copies, &recorded);
    if (status == STATUS_OK)
        status = probe_products(&recorded, 0, (size_t)copies, PROBE_SECONDS, &timing);
    recorded_free(&recorded);
    *seconds = less(timing.p50, work->rates->launch_seconds) / copies;
    return status;
}

static Status measure_products(const Calibration *work, GemmForm *square)
{
    const GemmForm tiny = {.m = DEVICE_LANES, .n = DEVICE_LANES, .k = DEVICE_LANES};
    TRY(time_products(work, &tiny, QUEUED_LAUNCHES, &work->rates->queued_seconds));
    const uint64_t room = placement_room(work->placement);
    const bool emulated = work->rates->emulated;
    for (uint64_t side = FIRST_SIDE;; side *= 2) {
        *square = (GemmForm){.m = side, .n = side, .k = side};
        double seconds;
        TRY(time_products(work, square, 1, &seconds));
        work->rates->gemm_rate = pow((double)side, 3) / seconds;
        const bool ample = seconds >= AMPLE_SECONDS / 4 && (emulated || side >= GEMM_LARGE_SIDE);
        /* Three matrices of twice the side, and some room for their padding. */
        if (ample || side == LARGEST_SIDE || 13 * side * side * sizeof(float) > room)
            return STATUS_OK;
    }
}

Status calibrate(const Placement *placement, Poll poll, Rates *rates, GemmForm *square)
{
    *rates = rates_of_device(placement->device, pool_threads(placement->pool));
    rates->measured = true;
    const Calibration work = {placement, poll, rates};
    const uint64_t bytes = stored_bytes(&work);
    float *values = pages_allocate(bytes);
    const Status status =
        values ? measure_stored(&work, values, bytes / sizeof *values) : FAIL_NO_MEMORY();
    pages_free(values, bytes);
    TRY(status);
    TRY(measure_arithmetic(&work));
    TRY(measure_compiling(&work));
    return measure_products(&work, square);
}

#define CLEARLY_FASTER 1.1

#define TURN_SECONDS 0.02

enum { TURNS = 3 };

typedef struct {
    RecordedSchedule recorded;
    const char *preferences[MAX_BLOCKS + 1]; /* of its products */
    size_t products[MAX_BLOCKS + 1];         /* for each trial */
    bool always_faster[MAX_BLOCKS + 1];
} Trials;

static bool has_entered(const BlockTrials *result, const char *block)
{
    for (int i = 0; i < result->count; i++) {
        if (strcmp(result->trials[i].block, block) == 0)
            return true;
    }
    return false;
}

/* No block is named "auto", so that preference leaves the back end to its own choice. */
static Status enter_blocks(Trials *state, const Placement *placement, BlockTrials *result)
{
    const Blocks *blocks = &placement->device->info.blocks;
    const size_t count = (size_t)blocks->count + 1;
    for (size_t i = 0; i < count; i++)
        state->preferences[i] = i ? blocks->names[i - 1] : "auto";
    TRY(probe_record_products(placement, &result->choice.form, state->preferences, count,
                              &state->recorded));
    for (size_t i = 0; i < count; i++) {
        const GemmPlan *plan = &state->recorded.plans[i];
        if (has_entered(result, plan->block))
            continue;
        memcpy(result->trials[result->count].block, plan->block, sizeof plan->block);
        result->trials[result->count].seconds = INFINITY;
        state->products[result->count] = i;
        state->always_faster[result->count++] = true;
    }
    return STATUS_OK;
}

static Status time_each(Trials *state, Poll poll, BlockTrials *result)
{
    double own = 0;
    for (int i = 0; i < result->count; i++) {
        TRY(poll_caller(poll));
        Timing timing;
        TRY(probe_products(&state->recorded, state->products[i], state->products[i] + 1,
                           TURN_SECONDS, &timing));
        own = i ? own : timing.p50;
        state->always_faster[i] &= CLEARLY_FASTER * timing.p50 < own;
        result->trials[i].seconds = fmin(result->trials[i].seconds, timing.p50);
    }
    return STATUS_OK;
}

static Status run_trials(Trials *state, const Placement *placement, Poll poll, BlockTrials *result)
{
    TRY(enter_blocks(state, placement, result));
    for (int turn = 0; turn < TURNS; turn++)
        TRY(time_each(state, poll, result));
    double to_beat = result->trials[0].seconds / CLEARLY_FASTER;
    for (int i = 1; i < result->count; i++) {
        if (state->always_faster[i] && result->trials[i].seconds < to_beat) {
            to_beat = result->trials[i].seconds;
            result->winner = i;
            snprintf(result->choice.block, sizeof result->choice.block, "%s",
                     state->preferences[state->products[i]]);
        }
    }
    return STATUS_OK;
}

Status blocks_try(const Placement *placement, const GemmForm *form, Poll poll, BlockTrials *result)
{
    *result = (BlockTrials){.choice.form = *form};
    Trials state = {0};
    const Status status = run_trials(&state, placement, poll, result);
    recorded_free(&state.recorded);
    return status;
}
