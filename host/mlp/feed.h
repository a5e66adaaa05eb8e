/* Gets samples to the device. If they fit, they all go there once, and a step gathers its own. If
 * not, they go in windows of whole batches, and a thread reads the next window while this one is
 * used. */
#ifndef OFFLOAD_MLP_FEED_H
#define OFFLOAD_MLP_FEED_H

#include "mlp/dataset.h"
#include "mlp/network.h"
#include "runtime/record.h"

typedef struct {
    uint64_t first, count; /* places in the epoch's order */
    int half;              /* of the staging memory */
} FeedWindow;

/* Set the first three, and zero the rest. */
typedef struct {
    RecordedSchedule *recorded;
    const Placement *placement;
    const Subset *samples;
    ArrayView x, y;    /* what steps gather from */
    ArrayView indices; /* one row: the rows of those for the steps that are queued */
    uint64_t x_pitch, y_pitch, window_rows;
    bool resident, loaded;

    Block staging; /* two windows' x, then their y, where the device has memory of its own */
    uint64_t piece_rows;
    float *pieces; /* for each thread, some rows on their way to 16 bits */
    int32_t *host_indices;

    const uint64_t *order;
    uint64_t order_count;
    FeedWindow current, coming;
    bool reading; /* `coming`, on the thread */
    pthread_t thread;
    Error error; /* of the thread */
} Feed;

/* Adds the schedule's last arrays. `queued` is the most samples in the steps of one feed_stage. */
void feed_add_arrays(Feed *feed, ScheduleBuilder *builder, uint64_t inputs, uint64_t target_words,
                     uint64_t queued);
/* Gives the samples what room the other arrays leave. */
void feed_fit(Feed *feed, ScheduleBuilder *builder, uint64_t batch);
/* After the recorded is pinned. */
Status feed_allocate(Feed *feed);
void feed_free(Feed *feed);

/* `order` lists the `count` samples that the epoch takes, and is borrowed until feed_end. The first
 * time, this loads those that stay. */
Status feed_begin(Feed *feed, const uint64_t *order, uint64_t count, Poll poll);
/* While the device is idle: queues what is needed for the samples from place `first` of the order
 * on, which starts a batch. It lowers `count` to the end of a window. */
Status feed_stage(Feed *feed, uint64_t first, uint64_t *count);
void feed_end(Feed *feed);

#endif
