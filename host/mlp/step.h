/* Training steps as one schedule: gather a batch, go forwards and backwards, and update. What
 * changes from step to step is on the device, so steps are queued without a word from the host. */
#ifndef OFFLOAD_MLP_STEP_H
#define OFFLOAD_MLP_STEP_H

#include "mlp/dataset.h"
#include "mlp/feed.h"
#include "mlp/final.h"

/* The rows of the control array. The first three last from step to step. */
typedef enum {
    CONTROL_UPDATES, /* an integer, which stops at CONTROL_MOST_UPDATES */
    CONTROL_SCALE,
    CONTROL_STEPS_AT_SCALE, /* an integer */
    CONTROL_UNSCALE,
    CONTROL_SKIP, /* a mask */
    CONTROL_COUNT
} ControlRow;

/* By then no bias is left to correct. */
#define CONTROL_MOST_UPDATES (1 << 30)

enum { OPTIMIZER_PARAMETERS = 10 };
enum { LOSS_WEIGHT, LOSS_NEGATIVE_SLOPE, LOSS_PARAMETERS };

/* Weights or biases, with what is kept for each of them. All but `narrow` are float32. */
typedef struct {
    ArrayView master, gradient, moments[2];
    ArrayView narrow; /* the copy that products read; absent if they read the master */
} Trainable;

typedef struct {
    Layer dense;
    Trainable weights, biases;
} TrainedLayer;

/* Part of what a team sums: it is complete up to the offset `end` once the steps before `until`
 * have run. */
typedef struct {
    size_t until;
    uint64_t end;
} Bucket;

/* The training step for one size of batch. */
typedef struct {
    uint64_t batch, rows; /* the samples of the team, and of this member, who may have none */
    /* Its part of the schedule. The steps before `opened` serve `span` batches at once. */
    size_t first, opened, end;
    uint64_t span;
    LIST(Bucket) buckets; /* in a team, whose members all have the same ends; the updates follow */
    uint64_t loss_parameters[LOSS_PARAMETERS];
} Step;

typedef struct {
    RecordedSchedule recorded;
    ScheduleBuilder builder;
    Placement placement;
    TrainingSettings settings;
    Step whole, rest; /* the second has no batch if they come out even */
    Feed feed;

    size_t layer_count;
    TrainedLayer *layers;
    const Layer *last;
    /* The first batch of a span; the others follow it. A target is a class, or a row of floats. */
    ArrayView batch, targets;
    ArrayView ones;
    bool takes_classes, has_accuracy; /* as the loss does */
    Final final;                      /* a softmax wherever it takes classes */
    ArrayView error_sums;             /* for mse after a softmax */

    bool scales_loss;
    ArrayView control, findings; /* the second level after level */
    /* What Adam's updates read, and their count. Where there are counts, each has a row for every
     * batch of a span. */
    ArrayView step_sizes, corrections, counts;
    uint64_t optimizer_parameters[OPTIMIZER_PARAMETERS];

    /* For each of the steps between two waits, `report_rows` rows: the float32 sum of each tile's
     * losses, as many integer counts of right answers, and whether the step was skipped. */
    ArrayView reports;
    uint64_t report_tiles, report_rows, most_queued;

    /* A team sums one stretch of the block: the gradients in the order in which they are made, and
     * then `totals`. Unless the device borrows the host's memory, the host needs a mirror of it. */
    uint64_t summed_from;
    ArrayView totals;
    Block mirror;
    /* The members' optimizers may round differently, so each step starts from the leader's weights.
     */
    bool takes_leaders_weights;
} Steps;

/* Builds the schedule, pins its block and writes what is constant. Free it even if this fails. */
Status steps_create(Steps *steps, const Placement *placement, const Network *network,
                    const TrainingSettings *settings, const Subset *samples);
void steps_free(Steps *steps);

/* Queues the step as number `place` of those that the feed has staged. `left` counts it and the
 * like ones after it. */
Status steps_queue(Steps *steps, const Step *step, uint64_t place, uint64_t left);
/* Runs what is queued, and gives the rows of so many steps' reports. */
Status steps_read_reports(Steps *steps, uint64_t count, float *rows);

typedef struct {
    double loss; /* summed over samples and outputs */
    uint64_t correct;
    bool skipped;
} StepReport;

/* From its rows of the reports, of this member's samples. */
StepReport step_report(const Steps *steps, const Step *step, const float *rows);

static inline ArrayView control_row(const Steps *steps, ControlRow row)
{
    return view_rows(steps->control, row, 1);
}

/* loss.c: from the last layer's values and the targets to its deltas and the reports. */

void loss_add_arrays(Steps *steps, const Network *network);
Status loss_write_constants(Steps *steps);
void loss_add(Steps *steps, Step *step);

/* optimizer.c */

void optimizer_add_arrays(Steps *steps);
/* Makes room to count so many steps at once. */
void optimizer_count_ahead(Steps *steps, uint64_t span);
/* Counts the steps of a span, whose loss is not scaled. */
void optimizer_add_count(Steps *steps, uint64_t span);
/* Counts a step whose loss is scaled, unless the `finding` of all its gradients has it skipped. */
void optimizer_add_scale_control(Steps *steps, ArrayView finding);
void optimizer_add_update(Steps *steps, const Trainable *trainable, StepLabel label);

/* exchange.c: a step that a team shares. Each member runs it on its slice of the batch, and the
 * gradients are summed, a bucket at a time, while the backward pass goes on. */

enum { TOTAL_LOSS, TOTAL_CORRECT, TOTAL_COUNT };

/* A member's samples of a batch. The first members get one more than the others. */
typedef struct {
    uint64_t first, count;
} Slice;

Slice slice_of(const Team *team, uint64_t batch);
/* Leaves at the start of an epoch's order this member's slice of each batch. */
void slices_keep_own(const Team *team, uint64_t batch, uint64_t *order, uint64_t count);
/* Runs the step, whose samples the feed has staged, and reports on the whole batch. `rows` is room
 * for its reports. If the team fails or `poll` does, the state is still that of the step before. */
Status exchange_run_step(Steps *steps, const Step *step, Poll poll, float *rows,
                         StepReport *report);

#endif
