#include "session/plan.h"

#include "backend/kinds.h"
#include "backend/registry.h"
#include "commands/probe.h"
#include "measure/choice.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Shorter work is left to the model. */
#define LEAST_SAMPLED_SECONDS 0.02

static Status list_available(bool no_emulation, DeviceList *devices)
{
    TRY(device_list(devices));
    size_t kept = 0;
    for (size_t i = 0; i < devices->count; i++) {
        const DeviceInfo *info = &devices->items[i];
        const bool is_alias = !string_starts_with(info->id, info->kind);
        if (info->available && !is_alias && !info->simulated && !(no_emulation && info->emulated))
            devices->items[kept++] = *info;
    }
    devices->count = kept;
    return STATUS_OK;
}

Status devices_named(const char *names, bool no_emulation, DeviceList *devices)
{
    if (!names || strcmp(names, "auto") == 0)
        return list_available(no_emulation, devices);
    for (const char *name = names;; name++) {
        const int length = (int)strcspn(name, ",");
        DeviceInfo info = {.kind = ""};
        snprintf(info.id, sizeof info.id, "%.*s", length, name);
        if (!LIST_PUSH(*devices, info))
            return FAIL_NO_MEMORY();
        if (!*(name += length))
            return STATUS_OK;
    }
}

Status planner_poll(void *planner)
{
    return job_run_progress(((Planner *)planner)->run, NULL);
}

bool planner_should_sample(const Planner *planner, const DevicePlan *device, double modelled)
{
    return !device->handle->device->dry && planner->sample_seconds > 0 &&
           modelled >= LEAST_SAMPLED_SECONDS;
}

Status plan_add_part(DevicePlan *device, const PlanPart *part)
{
    return LIST_PUSH(device->parts, *part) ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status open_dry(const Planner *planner, DevicePlan *device)
{
    offload_options options = planner->run->options;
    options.dry = true;
    TRY(device_handle_open(device->info.id, &options, NULL, NULL, &device->handle));
    Device *opened = device->handle->device;
    device->info = opened->info;
    device->rates = rates_of_device(opened, pool_threads(device->handle->pool));
    opened->forms_seen = &device->forms;
    return STATUS_OK;
}

Status planner_try_devices(Planner *planner, Status (*plan)(void *context, DevicePlan *device),
                           void *context)
{
    const JobRun *run = planner->run;
    for (size_t i = 0; i < planner->devices.count; i++) {
        DevicePlan *device = &planner->devices.items[i];
        TRY(planner_poll(planner));
        Status status = open_dry(planner, device);
        if (status != STATUS_OK && !device->info.available) { /* it was asked for by name */
            if (!run->options.device)
                setting_locate(setting_member(run->job->root, "device"));
            return status;
        }
        if (status == STATUS_OK)
            status = plan(context, device);
        if (status == STATUS_STOPPED)
            return status;
        if (status != STATUS_OK) {
            device->refusal = *error_last();
            device->refusal.status = status;
            device->parts.count = 0;
        }
    }
    for (size_t i = 0; i < planner->devices.count; i++) {
        if (planner->devices.items[i].refusal.status == STATUS_OK)
            return STATUS_OK;
    }
    *error_last() = planner->devices.items[0].refusal;
    return error_last()->status;
}

static Status find_devices(Planner *planner)
{
    const JobRun *run = planner->run;
    DeviceList list = {0};
    Status status = devices_named(run->options.device ? run->options.device : run->settings.device,
                                  run->options.no_emulation, &list);
    for (size_t i = 0; i < list.count && status == STATUS_OK; i++) {
        if (!LIST_PUSH(planner->devices, (DevicePlan){.info = list.items[i]}))
            status = FAIL_NO_MEMORY();
    }
    free(list.items);
    return status;
}

static Status find_disk_folder(Planner *planner)
{
    Text *folder = &planner->disk_folder;
    const char *output = text_string(&planner->run->output_path);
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
    TRY(find_disk_folder(planner));
    const char *folder = planner->disk_folder.data;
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
            if (planner->chooses_per_part) {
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
                !planner->chooses_per_part || k == predictions.next_stretch;
    }
}

static Status choose(Planner *planner)
{
    const size_t count = planner->devices.count;
    size_t stretches = 1;
    for (size_t i = 0; i < count && planner->chooses_per_part; i++)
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

Status planner_run(Planner *planner)
{
    JobRun *run = planner->run;
    TRY(job_run_read(run));
    TRY(find_devices(planner));
    TRY(setting_member(run->job->root, "rounds") ? plan_rounds(planner)
        : setting_member(run->job->root, "gemm") ? plan_gemm(planner)
                                                 : plan_mlp(planner));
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

void planner_free(Planner *planner)
{
    for (size_t i = 0; i < planner->devices.count; i++) {
        DevicePlan *device = &planner->devices.items[i];
        offload_device_close(device->handle);
        free(device->parts.items);
        free(device->forms.items);
    }
    free(planner->devices.items);
    text_free(&planner->disk_folder);
}
