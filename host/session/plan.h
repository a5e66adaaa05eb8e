/* What a job would take on one device, as its workload describes it. */
#ifndef OFFLOAD_SESSION_PLAN_H
#define OFFLOAD_SESSION_PLAN_H

#include "measure/cost.h"
#include "runtime/work.h"
#include "session/workload.h"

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

struct DevicePlan {
    /* For the workload to read. */
    DeviceInfo info;
    Rates rates;
    double open_seconds;   /* that its `open` took */
    double sample_seconds; /* that it may spend on timing real work; 0 for none */

    /* For it to fill in. */
    LIST(PlanPart) parts;
    Text *steps; /* NULL unless its schedule is asked for: whole lines, in which a heading ends in a
                    colon */
    bool compiles; /* the job needs kernels made for it */

    offload_device *handle; /* NULL if it did not open */
    GemmForms forms;
    Text steps_text;
    bool chosen;   /* for some of the job */
    Error refusal; /* its status is STATUS_OK if there is none */
};

static inline Status plan_add_part(DevicePlan *plan, const PlanPart *part)
{
    return LIST_ADD(plan->parts, *part);
}

/* Whether to time work that the model gives so long. Shorter work is left to the model. */
static inline bool plan_should_sample(const DevicePlan *plan, double modelled_seconds)
{
    return plan->sample_seconds > 0 && modelled_seconds >= 0.02;
}

#endif
