/* Measures each device's rates and blocks, and keeps them in the cache. */

#include "backend/registry.h"
#include "commands/commands.h"
#include "commands/probe.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Of a job's products, the heaviest are timed, cut down if one would take longer than this. */
enum { MOST_JOB_FORMS = 8 };
#define LONGEST_PRODUCT_SECONDS 0.05

typedef struct {
    JobRun *run;
    GemmForms forms;       /* the job's, the heaviest first */
    double driver_seconds; /* that the drivers took to start */
    bool told_of_cache;

    /* Of the device in hand. */
    Placement placement;
    Rates rates;
    GemmForm square; /* the product that gave `gemm_rate` */
} Tuner;

#define PROBE_SECONDS 0.06
/* One run of this length hides its launch. */
#define AMPLE_SECONDS 0.008
#define FIRST_ELEMENTS ((uint64_t)1 << 18)
#define MOST_ELEMENTS ((uint64_t)1 << 34)
enum { FIRST_SIDE = 256, LARGEST_SIDE = 8192, QUEUED_LAUNCHES = 32 };

static const char plain_sum[] = "sum(x)";
static const char narrow_maths[] = "sum(exp(-x * x) * sin(x) + log(x + 1))";
static const char wide_maths[] = "sum(exp(-float64(x) * x) * sin(float64(x)))";

/* Noise must not make a difference of two times vanish. */
static double less(double seconds, double part)
{
    return fmax(seconds - part, seconds / 4);
}

static Status run_probe(Tuner *tuner, FormulaProbe *probe)
{
    TRY(poll_caller(job_run_poll(tuner->run)));
    return probe_formula(tuner->placement.executor, PROBE_SECONDS, probe);
}

/* Emulation shows only that the path works. Hardware gets more than its caches hold. */
static uint64_t stored_bytes(Tuner *tuner)
{
    const Device *device = tuner->placement.device;
    const bool on_host = placement_is_on_host(&tuner->placement);
    const uint64_t wanted = device->info.emulated                  ? 16 * MIB
                            : on_host && tuner->rates.threads <= 4 ? 256 * MIB
                                                                   : GIB;
    const uint64_t room =
        on_host ? tuner->placement.memory
                : min_u64(tuner->placement.memory, tuner->placement.device_memory / 2);
    return round_up(min_u64(wanted, room), HUGE_PAGE);
}

static Status measure_link(Tuner *tuner)
{
    Rates *rates = &tuner->rates;
    if (placement_is_on_host(&tuner->placement)) {
        rates->upload_rate = rates->download_rate = rates->memory_rate;
        return STATUS_OK;
    }
    SCOPED(link_close) Link link;
    TRY(link_open(tuner->placement.executor, 0, min_u64(stored_bytes(tuner), 64 * MIB), &link));
    return probe_link(&link, PROBE_SECONDS, &rates->upload_rate, &rates->download_rate);
}

/* On a device, the reading is what the model leaves of the time once it has the transfer. */
static Status measure_file(Tuner *tuner, const Tensor *values)
{
    int opened;
    TRY(file_open_temporary(NULL, &opened));
    SCOPED_FD fd = opened;
    Rates *rates = &tuner->rates;
    FormulaProbe probe = {plain_sum, .x = *values};
    probe.x.kind = STORAGE_FILE;
    probe.x.fd = fd;
    probe.x.path = "a temporary file";
    probe.x.shape.dims[0] = min_u64(values->shape.dims[0], 256 * MIB / sizeof(float));
    const double bytes = (double)tensor_bytes(&probe.x), start = clock_seconds();
    TRY(file_write_at(fd, probe.x.path, values->data, tensor_bytes(&probe.x), 0));
    rates->save_rate = bytes / (clock_seconds() - start);
    TRY(run_probe(tuner, &probe));
    const double whole = probe.timing.p50;
    const double transfer = rates->memory_bytes > 0 ? bytes / rates->upload_rate : 0;
    rates->read_rate = bytes / cbrt(less(pow(whole, 3), pow(transfer, 3)));
    return STATUS_OK;
}

static Status measure_stored(Tuner *tuner, float *values, uint64_t count)
{
    Rates *rates = &tuner->rates;
    for (uint64_t i = 0; i < count; i++)
        values[i] = (float)(i % 1000);
    FormulaProbe probe = {
        plain_sum, .x = tensor_in_memory(DTYPE_FLOAT32, &(Shape){1, {DEVICE_LANES}}, values)};
    TRY(run_probe(tuner, &probe));
    rates->launch_seconds = probe.timing.p50;

    probe.x = tensor_in_memory(DTYPE_FLOAT32, &(Shape){1, {count}}, values);
    probe.resident = true;
    TRY(run_probe(tuner, &probe));
    rates->memory_rate =
        (double)tensor_bytes(&probe.x) / less(probe.timing.p50, rates->launch_seconds);
    TRY(measure_link(tuner));

    return measure_file(tuner, &probe.x);
}

/* What one generated element takes. */
typedef struct {
    double seconds, float32_primitives, float64_primitives;
} ElementCost;

static Status measure_generated(Tuner *tuner, const char *text, ElementCost *cost)
{
    FormulaProbe probe = {text, .x = {.kind = STORAGE_RANDOM, .dtype = DTYPE_FLOAT32}};
    for (uint64_t count = FIRST_ELEMENTS;;) {
        probe.x.shape = (Shape){1, {count}};
        TRY(run_probe(tuner, &probe));
        const double elements = (double)count;
        *cost = (ElementCost){less(probe.timing.p50, tuner->rates.launch_seconds) / elements,
                              probe.work.float32_primitives / elements,
                              probe.work.float64_primitives / elements};
        if (probe.timing.p50 >= AMPLE_SECONDS / 2 || count >= MOST_ELEMENTS)
            return STATUS_OK;
        count = min_u64(count * (uint64_t)(AMPLE_SECONDS / probe.timing.p50), MOST_ELEMENTS);
    }
}

static Status measure_arithmetic(Tuner *tuner)
{
    Rates *rates = &tuner->rates;
    ElementCost plain, narrow, wide;
    TRY(measure_generated(tuner, plain_sum, &plain));
    TRY(measure_generated(tuner, narrow_maths, &narrow));
    rates->float32_rate = (narrow.float32_primitives - plain.float32_primitives) /
                          less(narrow.seconds, plain.seconds);
    rates->generate_rate =
        sizeof(float) / less(plain.seconds, plain.float32_primitives / rates->float32_rate);
    if (!rates->has_float64)
        return STATUS_OK;
    TRY(measure_generated(tuner, wide_maths, &wide));
    rates->float64_rate = wide.float64_primitives / less(wide.seconds, plain.seconds);
    return STATUS_OK;
}

static Status measure_compiling(Tuner *tuner)
{
    FormulaProbe probe = {narrow_maths,
                          {.kind = STORAGE_RANDOM, .dtype = DTYPE_FLOAT32, .shape = {1, {KIB}}},
                          .compiles_afresh = true};
    TRY(run_probe(tuner, &probe));
    tuner->rates.compile_seconds = less(probe.timing.first, probe.timing.p50);
    return STATUS_OK;
}

static Status time_products(Tuner *tuner, const GemmForm *form, int copies, double *seconds)
{
    TRY(poll_caller(job_run_poll(tuner->run)));
    SCOPED(probe_free_products) RecordedSchedule *recorded;
    TRY(probe_record_products(&tuner->placement, form, NULL, (size_t)copies, &recorded));
    Timing timing;
    TRY(probe_products(recorded, 0, (size_t)copies, PROBE_SECONDS, &timing));
    *seconds = less(timing.p50, tuner->rates.launch_seconds) / copies;
    return STATUS_OK;
}

static Status measure_products(Tuner *tuner)
{
    const GemmForm tiny = {.m = DEVICE_LANES, .n = DEVICE_LANES, .k = DEVICE_LANES};
    TRY(time_products(tuner, &tiny, QUEUED_LAUNCHES, &tuner->rates.queued_seconds));
    const uint64_t room = placement_room(&tuner->placement);
    const bool emulated = tuner->rates.emulated;
    for (uint64_t side = FIRST_SIDE;; side *= 2) {
        tuner->square = (GemmForm){.m = side, .n = side, .k = side};
        double seconds;
        TRY(time_products(tuner, &tuner->square, 1, &seconds));
        tuner->rates.gemm_rate = pow((double)side, 3) / seconds;
        const bool ample = seconds >= AMPLE_SECONDS / 4 && (emulated || side >= GEMM_LARGE_SIDE);
        /* Three matrices of twice the side, and some room for their padding. */
        if (ample || side == LARGEST_SIDE || 13 * side * side * sizeof(float) > room)
            return STATUS_OK;
    }
}

/* Work grows until it takes long enough to time, on any device. */
static Status measure_rates(Tuner *tuner)
{
    tuner->rates = rates_of_device(tuner->placement.device, pool_threads(tuner->placement.pool));
    tuner->rates.measured = true;
    const uint64_t bytes = stored_bytes(tuner);
    float *values = pages_allocate(bytes);
    const Status status =
        values ? measure_stored(tuner, values, bytes / sizeof *values) : FAIL_NO_MEMORY();
    pages_free(values, bytes);
    TRY(status);
    TRY(measure_arithmetic(tuner));
    TRY(measure_compiling(tuner));
    return measure_products(tuner);
}

static double multiply_adds_of(const GemmForm *form)
{
    return (double)form->m * (double)form->n * (double)form->k;
}

static int heaviest_first(const void *a, const void *b)
{
    return compare_double(multiply_adds_of(b), multiply_adds_of(a));
}

/* A dry run on the cpu shows which products a job makes. Its settings fill in the options. */
static Status find_forms(Tuner *tuner)
{
    JobRun *run = tuner->run;
    if (setting_member(run->job->root, "sweep"))
        TRY(job_run_notify(run, "tuning for the job as it stands, without its sweep"));
    TRY(find_job_products(run, &tuner->forms));
    run->traits = (JobTraits){0}; /* the job is not run */
    if (tuner->forms.count)
        qsort(tuner->forms.items, tuner->forms.count, sizeof(GemmForm), heaviest_first);
    return STATUS_OK;
}

/* A cache that cannot be written only loses the figures. */
static Status note_stored(Tuner *tuner, Status stored)
{
    if (stored == STATUS_OK || tuner->told_of_cache)
        return STATUS_OK;
    tuner->told_of_cache = true;
    return NOTIFY(tuner->run,
                  "these figures cannot be kept: %s; set OFFLOAD_CACHE_DIR to a folder of your own",
                  error_last()->message);
}

#define CLEARLY_FASTER 1.1
#define TURN_SECONDS 0.02
enum { TURNS = 3, MOST_TRIALS = MAX_BLOCKS + 1 };

/* The back end's own choice for a form, and then each other block that it will take. */
typedef struct {
    RecordedSchedule *recorded;
    const char *preferences[MOST_TRIALS]; /* of its products */
    size_t count, products[MOST_TRIALS];
    const char *blocks[MOST_TRIALS + 1]; /* a NULL follows the last */
    double gflops[MOST_TRIALS];          /* of the best turn */
    bool was_slow[MOST_TRIALS];          /* in some turn, it was not clearly the faster */
} Trials;

/* No block is named "auto", so that preference leaves the back end to its own choice. */
static Status enter_blocks(Tuner *tuner, const GemmForm *form, Trials *trials)
{
    const Blocks *blocks = &tuner->placement.device->info.blocks;
    const size_t count = (size_t)blocks->count + 1;
    for (size_t i = 0; i < count; i++)
        trials->preferences[i] = i ? blocks->names[i - 1] : "auto";
    TRY(probe_record_products(&tuner->placement, form, trials->preferences, count,
                              &trials->recorded));
    for (size_t i = 0; i < count; i++) {
        const char *block = probe_block_of(trials->recorded, i);
        if (name_index(trials->blocks, block) < 0) {
            trials->blocks[trials->count] = block;
            trials->products[trials->count++] = i;
        }
    }
    return STATUS_OK;
}

static Status take_turn(Tuner *tuner, const GemmForm *form, Trials *trials)
{
    double own = 0;
    for (size_t i = 0; i < trials->count; i++) {
        TRY(poll_caller(job_run_poll(tuner->run)));
        Timing timing;
        TRY(probe_products(trials->recorded, trials->products[i], trials->products[i] + 1,
                           TURN_SECONDS, &timing));
        own = i ? own : timing.p50;
        trials->was_slow[i] |= CLEARLY_FASTER * timing.p50 >= own;
        trials->gflops[i] = fmax(trials->gflops[i], 2 * multiply_adds_of(form) / timing.p50 / 1e9);
    }
    return STATUS_OK;
}

/* Only a block that is clearly faster, in every turn, becomes the choice. */
static Status try_blocks(Tuner *tuner, const GemmForm *form, Trials *trials)
{
    TRY(enter_blocks(tuner, form, trials));
    for (int turn = 0; turn < TURNS; turn++)
        TRY(take_turn(tuner, form, trials));
    BlockChoice choice = {.form = *form};
    size_t winner = 0;
    for (size_t i = 1; i < trials->count; i++) {
        if (!trials->was_slow[i] && trials->gflops[i] > trials->gflops[winner])
            winner = i;
    }
    if (winner)
        snprintf(choice.block, sizeof choice.block, "%s",
                 trials->preferences[trials->products[winner]]);
    TRY(note_stored(
        tuner, block_choice_store(tuner->placement.device, (int)tuner->rates.threads, &choice)));
    const offload_block_timings timings = {.m = (int64_t)form->m,
                                           .n = (int64_t)form->n,
                                           .k = (int64_t)form->k,
                                           .transpose_a = form->transpose_a,
                                           .transpose_b = form->transpose_b,
                                           .precision = precision_names[form->precision],
                                           .block_count = trials->count,
                                           .blocks = trials->blocks,
                                           .gflops = trials->gflops,
                                           .chosen = trials->blocks[winner]};
    return job_run_send(tuner->run,
                        (offload_event){.kind = OFFLOAD_EVENT_BLOCKS, .block_timings = &timings});
}

static GemmForm cut_to_time(const Tuner *tuner, GemmForm form)
{
    const double room = (double)placement_room(&tuner->placement) / 2;
    while ((multiply_adds_of(&form) > LONGEST_PRODUCT_SECONDS * tuner->rates.gemm_rate ||
            work_of_product(&form).held_bytes > room) &&
           multiply_adds_of(&form) > 1)
        *gemm_longest_side(&form) /= 2;
    return form;
}

static Status try_forms(Tuner *tuner)
{
    GemmForm timed[MOST_JOB_FORMS + 1];
    for (size_t i = 0, count = 0; i <= tuner->forms.count; i++) {
        const bool is_square = i == tuner->forms.count;
        const GemmForm form = is_square ? tuner->square : cut_to_time(tuner, tuner->forms.items[i]);
        bool is_wanted = is_square || count < MOST_JOB_FORMS;
        for (size_t k = 0; k < count; k++)
            is_wanted &= gemm_forms_apart(&timed[k], &form) >= 0.5;
        if (!is_wanted)
            continue;
        timed[count++] = form;
        Trials trials = {0};
        const Status status = try_blocks(tuner, &form, &trials);
        probe_free_products(&trials.recorded);
        TRY(status);
    }
    return STATUS_OK;
}

static Status send_rates(Tuner *tuner, const Rates *rates)
{
    const bool own_memory = rates->memory_bytes > 0;
    const offload_rates figures = {.threads = (int)rates->threads,
                                   .setup_seconds = rates->setup_seconds,
                                   .compile_seconds = rates->compile_seconds,
                                   .launch_seconds = rates->launch_seconds,
                                   .queued_seconds = rates->queued_seconds,
                                   .read_rate = rates->read_rate,
                                   .save_rate = rates->save_rate,
                                   .upload_rate = own_memory ? rates->upload_rate : NAN,
                                   .download_rate = own_memory ? rates->download_rate : NAN,
                                   .memory_rate = rates->memory_rate,
                                   .generate_rate = rates->generate_rate,
                                   .float32_rate = rates->float32_rate,
                                   .float64_rate = rates->has_float64 ? rates->float64_rate : NAN,
                                   .gflops = 2 * rates->gemm_rate / 1e9};
    return job_run_send(tuner->run,
                        (offload_event){.kind = OFFLOAD_EVENT_RATES, .rates = &figures});
}

static Status open_timed(Tuner *tuner, const char *name, double *seconds)
{
    JobRun *run = tuner->run;
    device_handle_release(run->device);
    run->device = NULL;
    const double start = clock_seconds();
    offload_device *opened;
    TRY(device_handle_open(name, &run->options, NULL, NULL, &opened));
    run->device = opened;
    *seconds = clock_seconds() - start + (is_host_device(name) ? 0 : tuner->driver_seconds);
    return STATUS_OK;
}

static Status tune_device(Tuner *tuner, const char *name)
{
    JobRun *run = tuner->run;
    double setup_seconds;
    TRY(open_timed(tuner, name, &setup_seconds));
    if (run->device->info.simulated)
        return FAIL(STATUS_INVALID,
                    "%s has nothing to tune, since its cycles are the same on every machine; name "
                    "another device",
                    name);
    if (run->device->info.emulated) /* its engine is in the cache from now on */
        TRY(open_timed(tuner, name, &setup_seconds));
    Device *device = run->device->device;
    device->block_choices = NULL; /* earlier ones would bias the new */
    TRY(job_run_start(run));
    const ExecutorOptions *budgets = executor_budgets(run->device->executor);
    tuner->placement =
        (Placement){device, run->device->pool, .memory = budgets->memory,
                    .device_memory = budgets->device_memory, .executor = run->device->executor};
    TRY(measure_rates(tuner));
    tuner->rates.setup_seconds = setup_seconds;
    TRY(note_stored(tuner, rates_store(&tuner->rates)));
    TRY(send_rates(tuner, &tuner->rates));
    return try_forms(tuner);
}

static Status find_devices(Tuner *tuner, DeviceList *devices)
{
    const JobRun *run = tuner->run;
    const char *names = run->options.device ? run->options.device : run->settings.device;
    if (!names || !is_host_device(names)) {
        const double start = clock_seconds();
        TRY(device_list(devices));
        tuner->driver_seconds = clock_seconds() - start;
        devices->count = 0;
    }
    return devices_named(names, run->options.no_emulation, devices);
}

/* A device that fails does not keep the others from being measured. */
static Status tune_devices(Tuner *tuner, const DeviceList *devices)
{
    Error first = {.status = STATUS_OK};
    for (size_t i = 0; i < devices->count; i++) {
        if (!devices->items[i].available || devices->items[i].simulated)
            continue;
        const Status status = tune_device(tuner, devices->items[i].id);
        if (status == STATUS_STOPPED)
            return status;
        if (status != STATUS_OK && first.status == STATUS_OK) {
            first = *error_last();
            first.status = status;
        }
    }
    return fail_with(&first);
}

Status command_tune(JobRun *run)
{
    const offload_options *options = &run->options;
    if (options->resume || options->runs || options->has_warmup || options->report)
        return FAIL(STATUS_INVALID, "tune takes no --resume, --runs, --warmup or --report");
    Tuner tuner = {.run = run};
    DeviceList devices = {0};
    Status status = run->job ? find_forms(&tuner) : STATUS_OK;
    if (status == STATUS_OK)
        status = find_devices(&tuner, &devices);
    if (status == STATUS_OK)
        status = tune_devices(&tuner, &devices);
    device_handle_release(run->device);
    run->device = NULL;
    free(devices.items);
    free(tuner.forms.items);
    return status;
}
