/* Measures each device's rates and blocks, and keeps them in the cache. */

#include "backend/registry.h"
#include "commands/calibrate.h"
#include "commands/commands.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of a job's products, the heaviest are timed, cut down if one would take longer than this. */
enum { MOST_JOB_FORMS = 8 };
#define LONGEST_PRODUCT_SECONDS 0.05

typedef struct {
    JobRun *run;
    GemmForms forms;       /* the job's, the heaviest first */
    double driver_seconds; /* that the drivers took to start */
    bool told_of_cache;
} Tuner;

static double multiply_adds_of(const GemmForm *form)
{
    return (double)form->m * (double)form->n * (double)form->k;
}

static int heaviest_first(const void *a, const void *b)
{
    return (multiply_adds_of(a) < multiply_adds_of(b)) -
           (multiply_adds_of(a) > multiply_adds_of(b));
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

static Status send_trials(Tuner *tuner, const BlockTrials *result)
{
    const GemmForm *form = &result->choice.form;
    const char *blocks[MAX_BLOCKS + 1];
    double gflops[MAX_BLOCKS + 1];
    for (int i = 0; i < result->count; i++) {
        blocks[i] = result->trials[i].block;
        gflops[i] = 2 * multiply_adds_of(form) / result->trials[i].seconds / 1e9;
    }
    const offload_block_timings timings = {(int64_t)form->m,
                                           (int64_t)form->n,
                                           (int64_t)form->k,
                                           form->transpose_a,
                                           form->transpose_b,
                                           precision_names[form->precision],
                                           (size_t)result->count,
                                           blocks,
                                           gflops,
                                           blocks[result->winner]};
    return job_run_send(tuner->run,
                        (offload_event){.kind = OFFLOAD_EVENT_BLOCKS, .block_timings = &timings});
}

static GemmForm cut_to_time(GemmForm form, const Rates *rates, const Placement *placement)
{
    const double room = (double)placement_room(placement) / 2;
    while ((multiply_adds_of(&form) > LONGEST_PRODUCT_SECONDS * rates->gemm_rate ||
            work_of_product(&form).held_bytes > room) &&
           multiply_adds_of(&form) > 1)
        *gemm_longest_side(&form) /= 2;
    return form;
}

static bool was_tried(const BlockChoices *timed, const GemmForm *form)
{
    for (size_t i = 0; i < timed->count; i++) {
        if (gemm_forms_apart(&timed->items[i].form, form) < 0.5)
            return true;
    }
    return false;
}

static Status try_forms(Tuner *tuner, const Placement *placement, const Rates *rates,
                        const GemmForm *square, BlockChoices *timed)
{
    for (size_t i = 0; i <= tuner->forms.count && timed->count <= MOST_JOB_FORMS; i++) {
        const bool is_square = i == tuner->forms.count;
        const GemmForm form =
            is_square ? *square : cut_to_time(tuner->forms.items[i], rates, placement);
        if (was_tried(timed, &form) || (timed->count == MOST_JOB_FORMS && !is_square))
            continue;
        BlockTrials result;
        TRY(blocks_try(placement, &form, job_run_poll(tuner->run), &result));
        TRY(LIST_ADD(*timed, result.choice));
        TRY(note_stored(
            tuner, block_choice_store(placement->device, (int)rates->threads, &result.choice)));
        TRY(send_trials(tuner, &result));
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
    const Placement placement = {device, run->device->pool, .memory = budgets->memory,
                                 .device_memory = budgets->device_memory,
                                 .executor = run->device->executor};
    Rates rates;
    GemmForm square;
    TRY(calibrate(&placement, job_run_poll(tuner->run), &rates, &square));
    rates.setup_seconds = setup_seconds;
    TRY(note_stored(tuner, rates_store(&rates)));
    TRY(send_rates(tuner, &rates));
    BlockChoices timed = {0};
    const Status status = try_forms(tuner, &placement, &rates, &square, &timed);
    free(timed.items);
    return status;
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
        const Status status = tune_device(tuner, devices->items[i].id);
        if (status == STATUS_STOPPED)
            return status;
        if (status != STATUS_OK && first.status == STATUS_OK) {
            first = *error_last();
            first.status = status;
        }
    }
    *error_last() = first;
    return first.status;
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
