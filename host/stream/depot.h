/* Arrays that stay on a device between runs. Each has a copy in host memory, and in the device's
 * depot any number of images: one for each way of cutting it into padded rows that a pass has
 * needed. An image that finds no room pushes out the least recently used, so nothing fails for lack
 * of it.
 *
 * A launch reaches only one buffer, so the depot is one, on the first queue. It starts with room
 * for the chunks of the runs that use it. */
#ifndef OFFLOAD_STREAM_DEPOT_H
#define OFFLOAD_STREAM_DEPOT_H

#include "stream/executor.h"
#include "stream/view.h"

struct KeptArray {
    Executor *executor;
    Array host;      /* dense, in C order */
    bool host_stale; /* a run has written its only image */
};

typedef struct {
    KeptArray *kept;
    Layout layout; /* of its axes that are longer than 1; tiles are unset */
    uint64_t pitch, address, bytes;
    uint64_t last_use;
} Image;

/* Empty when zeroed. */
typedef struct {
    Buffer *buffer;
    LIST(Image) images;    /* in order of address */
    uint64_t use;          /* counts calls; images of the present one are not pushed out */
    LIST(Array) arguments; /* of the run in hand */
} Depot;

/* `row_axes` are among the array's axes that are longer than 1. It has no place yet. */
Image image_make(KeptArray *kept, Axes row_axes);
/* The image as a run's argument. */
Array image_array(const Image *image);
Status image_upload(const Image *image, RunCounters *counters);
/* For an image whose layout is natural or transposed. */
Status image_download(const Image *image, RunCounters *counters);

uint64_t depot_chunk_bytes(const Executor *executor);
/* What the depot leaves of the device's budget. */
uint64_t depot_spare_bytes(const Executor *executor);

/* Finds `image` a place, which is 0 if there is none, and uploads it if it is `filled`. */
Status depot_add(Image *image, bool filled, RunCounters *counters);
/* Brings the host's copy up to date. */
Status depot_fetch(KeptArray *kept, RunCounters *counters);
/* For an array whose values no longer matter. */
void depot_forget(KeptArray *kept);
/* Fetches every array, and frees the buffer. */
Status depot_vacate(Executor *executor, RunCounters *counters);
/* Frees the buffer if no image is left. */
void depot_trim(Executor *executor);
void depot_free(Executor *executor);

#endif
