/* What a job would take on each device: the state that a plan's workloads fill in. */
#ifndef OFFLOAD_SESSION_PLAN_H
#define OFFLOAD_SESSION_PLAN_H

#include "measure/cost.h"
#include "measure/footprint.h"
#include "session/job_run.h"

/* A stretch of alike rounds or epochs, or one phase of a job. Its figures are those of one repeat.
 */
typedef struct {
    const char *name; /* as in offload_plan_part */
    uint64_t first, repeats, matrices;
    Shape shape;
    Work work;
    Needs needs;
    double disk_bytes;   /* that all its repeats leave */
    double files, syncs; /* that it makes, and its waits for the disk */
    double host_seconds; /* that no device shortens, and the model leaves out */

    Cost cost;
    double slowness; /* of the real thing against `cost`; 0 unless it was sampled */
    double seconds;
    bool chosen;
} PlanPart;

typedef struct {
    DeviceInfo info;
    offload_device *handle; /* dry; NULL if it did not open */
    Rates rates;
    LIST(PlanPart) parts;
    GemmForms forms;
    bool compiles; /* the job needs kernels made for it */
    bool chosen;   /* for some of the job */
    Error refusal; /* its status is STATUS_OK if there is none */
} DevicePlan;

typedef struct {
    JobRun *run;
    LIST(DevicePlan) devices;
    double sample_seconds; /* that may go on timing the cpu; 0 for none */
    Text disk_folder;      /* the output folder, or the nearest above it that exists */
    bool chooses_per_part, is_live;
} Planner;

/* The devices that `names` lists between commas; or for NULL and "auto", all that are available.
 * Only their ids are certain until they are opened. */
Status devices_named(const char *names, bool no_emulation, DeviceList *devices);

/* Reads the job, which has no sweep, and plans it on each device. It fails if all of them refuse.
 * Set the first and third members, zero the rest, and call planner_free either way. */
Status planner_run(Planner *planner);
void planner_free(Planner *planner);

Status plan_rounds(Planner *planner);
Status plan_gemm(Planner *planner);
Status plan_mlp(Planner *planner);

/* Opens each device and calls `plan`, whose failure becomes that device's refusal. */
Status planner_try_devices(Planner *planner, Status (*plan)(void *context, DevicePlan *device),
                           void *context);
Status plan_add_part(DevicePlan *device, const PlanPart *part);
/* Whether work that the model gives so long should be timed on this device. */
bool planner_should_sample(const Planner *planner, const DevicePlan *device, double modelled);
/* Lets the listener stop the plan. It takes a Planner. */
Status planner_poll(void *planner);

/* Sends a plan event for each device, with `row` and `sweep` from `like`. */
Status planner_send(const Planner *planner, JobRun *run, offload_event like);

#endif
