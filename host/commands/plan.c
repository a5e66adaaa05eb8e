/* Plans a job, or each run of its sweep. */
#include "commands/commands.h"
#include "commands/probe.h"
#include "events/sweep_row.h"
#include "measure/choice.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SAMPLE_SECONDS 0.4
/* A sweep's runs share this much, unless that leaves each too little to say anything. */
#define SWEEP_SAMPLE_SECONDS 4.0
#define LEAST_SAMPLE_SECONDS 0.04

typedef struct {
    JobRun *run;
    LIST(DevicePlan) devices;
    double sample_seconds; /* that may go on timing the cpu; 0 for none */
    bool is_open;          /* the workload, which took `open_seconds` */
    double open_seconds;
} Planner;

static Status open_dry(const Planner *planner, DevicePlan *device)
{
    offload_options options = planner->run->options;
    options.dry = true;
    TRY(device_handle_open(device->info.id, &options, NULL, NULL, &device->handle));
    Device *opened = device->handle->device;
    device->info = opened->info;
    device->rates = rates_of_device(opened, pool_threads(device->handle->pool));
    device->sample_seconds = opened->dry ? 0 : planner->sample_seconds;
    opened->forms_seen = &device->forms;
    return STATUS_OK;
}

/* What only this device refuses is not a failure. */
static Status plan_device(Planner *planner, DevicePlan *device)
{
    JobRun *run = planner->run;
    TRY(job_run_progress(run, NULL));
    Status status = open_dry(planner, device);
    if (status != STATUS_OK && !names_all_devices(job_run_devices_named(run))) {
        if (!run->options.device)
            setting_locate(setting_member(run->job->root, "device"));
        return status;
    }
    if (status == STATUS_OK)
        status = job_run_check_block(run, device->handle);
    device->steps = run->options.steps ? &device->steps_text : NULL;
    if (status == STATUS_OK) {
        run->device = device->handle;
        if (!planner->is_open && run->workload->open) {
            const double start = clock_seconds();
            TRY(run->workload->open(run->state));
            planner->open_seconds = clock_seconds() - start;
            planner->is_open = true;
        }
        device->open_seconds = planner->open_seconds;
        status = run->workload->plan(run->state, device);
    }
    if (status == STATUS_OK || status == STATUS_STOPPED)
        return status;
    device->refusal = *error_last();
    device->refusal.status = status;
    device->parts.count = 0;
    return STATUS_OK;
}

/* Fails if all of them refuse. */
static Status plan_devices(Planner *planner)
{
    JobRun *run = planner->run;
    DeviceList list = {0};
    Status status = devices_named(job_run_devices_named(run), run->options.no_emulation, &list);
    for (size_t i = 0; i < list.count && status == STATUS_OK; i++) {
        if (list.items[i].available && !list.items[i].simulated)
            status = LIST_ADD(planner->devices, (DevicePlan){.info = list.items[i]});
    }
    free(list.items);
    for (size_t i = 0; i < planner->devices.count && status == STATUS_OK; i++) {
        status = plan_device(planner, &planner->devices.items[i]);
        run->device = NULL;
    }
    TRY(status);
    for (size_t i = 0; i < planner->devices.count; i++) {
        if (planner->devices.items[i].refusal.status == STATUS_OK)
            return STATUS_OK;
    }
    if (planner->devices.count)
        *error_last() = planner->devices.items[0].refusal;
    return error_last()->status == STATUS_INVALID ? STATUS_INVALID : STATUS_FAILED;
}

/* The output folder, or the nearest above it that exists. */
static Status find_disk_folder(const char *output, Text *folder)
{
    text_printf(folder, "%s%s/", output[0] == '/' ? "" : "./", output);
    TRY(text_status(folder));
    struct stat facts;
    while (folder->length > 1 && stat(folder->data, &facts) != 0) {
        if (errno == ENOTDIR)
            return FAIL(STATUS_INVALID,
                        "cannot make the output folder %s, since a file is in the "
                        "way; name another",
                        output);
        folder->data[--folder->length] = '\0';
        folder->length = (size_t)(strrchr(folder->data, '/') - folder->data) + 1;
        folder->data[folder->length] = '\0';
    }
    return STATUS_OK;
}

/* Every device leaves the same files. */
static Status look_at_disk(Planner *planner, DiskSpeed *disk)
{
    const DevicePlan *device = planner->devices.items;
    while (device->refusal.status != STATUS_OK)
        device++;
    double bytes = 0;
    for (size_t i = 0; i < device->parts.count; i++)
        bytes += device->parts.items[i].disk_bytes;
    SCOPED_TEXT nearest = {0};
    TRY(find_disk_folder(planner->run->output_path.data, &nearest));
    const char *folder = nearest.data;
    if (access(folder, W_OK | X_OK) != 0)
        return FAIL_ERRNO(STATUS_INVALID, "cannot write in %s, where the output would go", folder);
    if (!planner->run->options.resume)
        TRY(check_disk_space(folder, (uint64_t)fmin(bytes, 0x1p63)));
    return bytes > 0 && planner->sample_seconds > 0 ? probe_disk(folder, disk) : STATUS_OK;
}

static void predict(const DevicePlan *device, const DiskSpeed *disk, PlanPart *part)
{
    /* A sample's slowness is against the rates that it was taken with. */
    Rates rates = device->rates;
    rates.save_rate = part->slowness > 0 ? rates.save_rate : disk->write_rate;
    work_end_batch(&part->work);
    part->cost = cost_predict(&rates, &part->work);
    const double flushing = part->work.saved_bytes / disk->flush_rate +
                            part->files * disk->file_seconds + part->syncs * disk->sync_seconds;
    const double slowness = part->slowness > 0 ? part->slowness : 1;
    part->seconds = slowness * part->cost.seconds + part->host_seconds + flushing;
    part->cost.saving += flushing / slowness;
}

/* For each device, the seconds of each stretch; the whole job is one unless it is chosen per part.
 */
static void fill_predictions(const Planner *planner, size_t stretches, Candidate *candidates,
                             double *seconds, uint64_t *rounds)
{
    for (size_t i = 0; i < planner->devices.count; i++, seconds += stretches) {
        const DevicePlan *device = &planner->devices.items[i];
        const Rates *rates = &device->rates;
        candidates[i] = (Candidate){
            .id = device->info.id,
            .ruled_out = device->refusal.status != STATUS_OK || device->info.emulated,
            .setup_seconds =
                rates->memory_bytes > 0 ? rates->setup_seconds + rates->compile_seconds : 0,
            .seconds = seconds};
        for (size_t k = 0; k < device->parts.count; k++) {
            const PlanPart *part = &device->parts.items[k];
            if (planner->run->traits.places_each_part) {
                seconds[k] = part->seconds;
                rounds[k] = part->repeats;
            } else {
                seconds[0] += (double)part->repeats * part->seconds;
                rounds[0] = 1;
            }
        }
    }
}

static void follow_policy(Planner *planner, Predictions predictions, Candidate *candidates)
{
    while (predictions.current < predictions.candidate_count &&
           candidates[predictions.current].ruled_out)
        predictions.current++;
    for (; predictions.current < predictions.candidate_count &&
           predictions.next_stretch < predictions.stretch_count;
         predictions.next_stretch++) {
        predictions.current = choose_device(&predictions).chosen;
        candidates[predictions.current].setup_seconds = 0;
        DevicePlan *device = &planner->devices.items[predictions.current];
        device->chosen = true;
        for (size_t k = 0; k < device->parts.count; k++)
            device->parts.items[k].chosen |=
                !planner->run->traits.places_each_part || k == predictions.next_stretch;
    }
}

static Status choose(Planner *planner)
{
    const size_t count = planner->devices.count;
    size_t stretches = 1;
    for (size_t i = 0; i < count && planner->run->traits.places_each_part; i++)
        stretches = max_u64(stretches, planner->devices.items[i].parts.count);
    Candidate *candidates = calloc(count + 1, sizeof *candidates);
    double *seconds = calloc(count * stretches + 1, sizeof *seconds);
    uint64_t *rounds = calloc(stretches, sizeof *rounds);
    const bool has_room = candidates && seconds && rounds;
    if (has_room) {
        fill_predictions(planner, stretches, candidates, seconds, rounds);
        follow_policy(planner, (Predictions){candidates, count, 0, rounds, 0, stretches},
                      candidates);
    }
    free(candidates);
    free(seconds);
    free(rounds);
    return has_room ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status planner_run(Planner *planner)
{
    JobRun *run = planner->run;
    TRY(read_job(run));
    TRY(plan_devices(planner));
    const double usual = rates_usual(HOST_DEVICE, 1).save_rate;
    DiskSpeed disk = {.write_rate = usual, .flush_rate = usual};
    if (run->output_path.length)
        TRY(job_run_blame_folder(run, look_at_disk(planner, &disk)));
    for (size_t i = 0; i < planner->devices.count; i++) {
        const DevicePlan *device = &planner->devices.items[i];
        for (size_t k = 0; k < device->parts.count; k++)
            predict(device, &disk, &device->parts.items[k]);
    }
    return choose(planner);
}

static void planner_free(Planner *planner)
{
    job_run_close_workload(planner->run);
    for (size_t i = 0; i < planner->devices.count; i++) {
        DevicePlan *device = &planner->devices.items[i];
        device_handle_release(device->handle);
        free(device->parts.items);
        free(device->forms.items);
        text_free(&device->steps_text);
    }
    free(planner->devices.items);
}

Status find_job_products(JobRun *run, GemmForms *forms)
{
    char *const named = run->options.device;
    run->options.device = (char[]){HOST_DEVICE};
    SCOPED(planner_free) Planner planner = {.run = run};
    const Status status = planner_run(&planner);
    run->options.device = named;
    if (status == STATUS_OK) {
        *forms = planner.devices.items[0].forms;
        planner.devices.items[0].forms = (GemmForms){0};
    }
    return status;
}

/* A sweep may run the whole job several `times`. */
static offload_plan_part public_part(const PlanPart *part, double times)
{
    const double repeats = (double)part->repeats;
    const Work *work = &part->work;
    const bool is_hosts = part->host_seconds > part->seconds / 2;
    offload_plan_part made = {
        .name = part->name,
        .first = (int64_t)part->first,
        .count = (int64_t)part->repeats,
        .matrices = (int64_t)part->matrices,
        .figures = {.passes = work->passes,
                    .bytes =
                        repeats * (work->read_bytes + work->generated_bytes + work->saved_bytes),
                    .bytes_to_device = repeats * part->cost.bytes_to_device,
                    .bytes_from_device = repeats * part->cost.bytes_from_device,
                    .memory_bytes = (double)part->needs.host_bytes,
                    .device_memory_bytes = (double)part->needs.device_bytes,
                    .disk_bytes = part->disk_bytes,
                    .padding = part->needs.padding,
                    .predicted_seconds = times * repeats * part->seconds,
                    .bound = is_hosts ? "host" : cost_bound(&part->cost),
                    .chosen = part->chosen}};
    made.rank = public_shape(&part->shape, made.shape);
    return made;
}

/* The padding and the bound are those of the longest part that has them. */
static void add_up(offload_plan *plan)
{
    offload_plan_figures *total = &plan->figures;
    double longest = -1, longest_computing = -1;
    for (size_t i = 0; i < plan->part_count; i++) {
        const offload_plan_figures *part = &plan->parts[i]->figures;
        total->passes = part->passes > total->passes ? part->passes : total->passes;
        total->bytes += part->bytes;
        total->bytes_to_device += part->bytes_to_device;
        total->bytes_from_device += part->bytes_from_device;
        total->memory_bytes = fmax(total->memory_bytes, part->memory_bytes);
        total->device_memory_bytes = fmax(total->device_memory_bytes, part->device_memory_bytes);
        total->disk_bytes += part->disk_bytes;
        total->predicted_seconds += part->predicted_seconds;
        if (part->predicted_seconds > longest) {
            longest = part->predicted_seconds;
            total->bound = part->bound;
        }
        if (part->passes && part->predicted_seconds > longest_computing) {
            longest_computing = part->predicted_seconds;
            total->padding = part->padding;
        }
    }
    total->predicted_seconds += plan->setup_seconds;
}

static const char *basis_of(const DevicePlan *device)
{
    for (size_t i = 0; i < device->parts.count; i++) {
        if (device->parts.items[i].slowness > 0)
            return "sample";
    }
    return device->rates.measured ? "tuning" : "defaults";
}

/* The event has its `row` and `sweep` already. */
static Status send_plan(JobRun *run, const DevicePlan *device, offload_event event)
{
    const bool is_repeated = run->in_sweep && !run->workload->repeats_itself;
    const uint64_t times = is_repeated ? run->options.warmup + max_u64(run->options.runs, 1) : 1;
    LIST(const offload_plan_part *) parts = {0};
    if (!list_reserve((void *)&parts.items, &parts.capacity, device->parts.count, sizeof(void *)))
        return FAIL_NO_MEMORY();
    for (; parts.count < device->parts.count; parts.count++) {
        PlanPart *part = &device->parts.items[parts.count];
        part->published = public_part(part, (double)times);
        parts.items[parts.count] = &part->published;
    }
    offload_plan plan = {.figures.chosen = device->chosen,
                         .part_count = parts.count,
                         .parts = parts.items,
                         .setup_seconds = device->rates.setup_seconds,
                         .compile_seconds = device->compiles ? device->rates.compile_seconds : 0,
                         .basis = basis_of(device),
                         .refusal = device->refusal.status ? device->refusal.message : NULL};
    add_up(&plan);
    if (plan.refusal || run->traits.live)
        plan.figures.predicted_seconds = NAN;
    const char *blocks[MAX_BLOCKS];
    const offload_device_info info = public_device_info(&device->info, blocks);
    event.kind = OFFLOAD_EVENT_PLAN;
    event.device = &info;
    event.plan = &plan;
    const Status status = job_run_send(run, event);
    free((void *)parts.items);
    return status;
}

static Status send_steps(JobRun *run, const DevicePlan *device, offload_event event)
{
    if (!device->steps || device->refusal.status != STATUS_OK)
        return STATUS_OK;
    TRY(text_status(device->steps));
    SCOPED(names_free) Names lines = {0};
    for (char *rest = device->steps->data, *line; rest && (line = strtok_r(rest, "\n", &rest));)
        TRY(names_add(&lines, line));
    event.kind = OFFLOAD_EVENT_STEPS;
    event.device = &device->handle->info;
    event.steps = &(offload_steps){lines.count, (const char *const *)lines.items};
    return job_run_send(run, event);
}

static Status plan_and_send(JobRun *run, double sample_seconds, offload_event like)
{
    SCOPED(planner_free) Planner planner = {.run = run, .sample_seconds = sample_seconds};
    TRY(planner_run(&planner));
    if (run->traits.live)
        TRY(job_run_notify(run, "a live stream has no known end, so no total time is predicted"));
    for (size_t i = 0; i < planner.devices.count; i++)
        TRY(send_plan(run, &planner.devices.items[i], like));
    for (size_t i = 0; i < planner.devices.count; i++)
        TRY(send_steps(run, &planner.devices.items[i], like));
    return STATUS_OK;
}

static Status plan_combination(const JobRun *whole, const Sweep *sweep, size_t index)
{
    const double share = fmin(SAMPLE_SECONDS, SWEEP_SAMPLE_SECONDS / (double)sweep->runs.count);
    SCOPED(job_run_close)
    JobRun run = {whole->job, whole->options, whole->listener, .context = whole->context};
    SCOPED(row_free) SweepRow row = {0};
    TRY(job_run_take_combination(&run, &sweep->runs.items[index]));
    TRY(row_set_settings(&row, &sweep->runs.items[index]));
    const offload_sweep size = {.row_count = sweep->runs.count};
    return plan_and_send(&run, share >= LEAST_SAMPLE_SECONDS ? share : 0,
                         (offload_event){.row = row_publish(&row, index), .sweep = &size});
}

Status command_plan(JobRun *run)
{
    if (run->options.resume)
        TRY(job_run_notify(run, "the plan is for the whole job, with what is finished already"));
    if (!setting_member(run->job->root, "sweep"))
        return plan_and_send(run, SAMPLE_SECONDS, (offload_event){0});
    SCOPED(sweep_free) Sweep sweep = {0};
    TRY(read_sweep(run->job, sweep_pinned_by(&run->options), &sweep));
    /* As in a real sweep, a run that fails does not keep the others from their turn. */
    size_t failures = 0;
    for (size_t i = 0; i < sweep.runs.count; i++) {
        const Status status = plan_combination(run, &sweep, i);
        if (status == STATUS_STOPPED)
            return status;
        failures += status != STATUS_OK;
        if (status != STATUS_OK)
            TRY(NOTIFY(run, "run %zu would fail: %s", i + 1, error_last()->message));
    }
    return failures ? FAIL(STATUS_FAILED, "%zu of the sweep's %zu runs would fail", failures,
                           sweep.runs.count)
                    : STATUS_OK;
}
