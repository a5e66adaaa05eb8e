/* From a planner's figures to the public ones. */
#include "session/plan.h"

#include <math.h>
#include <stdlib.h>

static offload_plan_part public_part(const PlanPart *part)
{
    const double repeats = (double)part->repeats;
    const Work *work = &part->work;
    const bool is_hosts = part->host_seconds > part->seconds / 2;
    offload_plan_part made = {
        .name = part->name,
        .first = (int64_t)part->first,
        .count = (int64_t)part->repeats,
        .matrices = (int64_t)part->matrices,
        .rank = part->shape.rank,
        .figures = {.passes = work->passes,
                    .bytes =
                        repeats * (work->read_bytes + work->generated_bytes + work->saved_bytes),
                    .bytes_to_device = repeats * part->cost.bytes_to_device,
                    .bytes_from_device = repeats * part->cost.bytes_from_device,
                    .memory_bytes = (double)part->needs.host_bytes,
                    .device_memory_bytes = (double)part->needs.device_bytes,
                    .disk_bytes = part->disk_bytes,
                    .padding = part->needs.padding,
                    .predicted_seconds = repeats * part->seconds,
                    .bound = is_hosts ? "host" : cost_bound(&part->cost),
                    .chosen = part->chosen}};
    for (int axis = 0; axis < part->shape.rank; axis++)
        made.shape[axis] = (int64_t)part->shape.dims[axis];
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

static offload_plan public_plan(const Planner *planner, const DevicePlan *device,
                                const offload_plan_part *const *parts)
{
    offload_plan plan = {.figures.chosen = device->chosen,
                         .part_count = device->parts.count,
                         .parts = parts,
                         .setup_seconds = device->rates.setup_seconds,
                         .compile_seconds = device->compiles ? device->rates.compile_seconds : 0,
                         .basis = basis_of(device)};
    add_up(&plan);
    if (device->refusal.status != STATUS_OK)
        plan.refusal = device->refusal.message;
    if (plan.refusal || planner->is_live)
        plan.figures.predicted_seconds = NAN;
    return plan;
}

static Status send_device(const Planner *planner, const DevicePlan *device, JobRun *run,
                          offload_event event)
{
    const size_t count = device->parts.count;
    offload_plan_part *parts = calloc(count + 1, sizeof *parts);
    const offload_plan_part **places =
        (const offload_plan_part **)calloc(count + 1, sizeof(offload_plan_part *));
    Status status = parts && places ? STATUS_OK : FAIL_NO_MEMORY();
    if (status == STATUS_OK) {
        for (size_t i = 0; i < count; i++) {
            parts[i] = public_part(&device->parts.items[i]);
            places[i] = &parts[i];
        }
        const char *blocks[MAX_BLOCKS];
        const offload_device_info info = public_device_info(&device->info, blocks);
        const offload_plan plan = public_plan(planner, device, places);
        event.kind = OFFLOAD_EVENT_PLAN;
        event.device = &info;
        event.plan = &plan;
        status = job_run_send(run, event);
    }
    free(parts);
    free((void *)places);
    return status;
}

Status planner_send(const Planner *planner, JobRun *run, offload_event like)
{
    for (size_t i = 0; i < planner->devices.count; i++)
        TRY(send_device(planner, &planner->devices.items[i], run, like));
    return STATUS_OK;
}
