/* Arrays that stay on a device between runs. Each has a copy in host memory, and in the device's
 * depot any number of images: one for each way of cutting it into padded rows that a pass has
 * needed, and for each precision that a product has. An image that finds no room pushes out the
 * least recently used, so nothing fails for lack of it.
 *
 * A launch reaches only one buffer, so the depot is one, on the first queue. It starts with room
 * for the chunks of the runs that use it. */
#ifndef OFFLOAD_RUNTIME_DEPOT_H
#define OFFLOAD_RUNTIME_DEPOT_H

#include "runtime/chunk.h"
#include "runtime/executor.h"

/* What stands for a converted image where the device borrows host memory. It is dense. */
typedef struct {
    char *data;
    uint64_t bytes;
    Precision precision;
    bool made;
} HostImage;

struct KeptArray {
    Executor *executor;
    Tensor host;     /* dense, in C order */
    bool host_stale; /* a run has written its only image that is not converted */
    HostImage converted;
};

typedef struct {
    KeptArray *kept;
    Layout layout; /* of its axes that are longer than 1; tiles are unset */
    uint64_t element_size, pitch, address, bytes;
    uint64_t last_use;
    /* To `precision`, for products. It is never read back, and is `blank` until it is made. */
    bool converted, blank;
    Precision precision;
} Image;

/* Empty when zeroed. */
typedef struct {
    Buffer *buffer;
    LIST(Image) images;     /* in order of address */
    uint64_t use;           /* counts calls; images of the present one are not pushed out */
    LIST(Tensor) arguments; /* of the run in hand */
    Module *rounders[PRECISION_COUNT];
    uint64_t host_image_bytes;
} Depot;

/* The host does the arithmetic on single numbers. */
bool kept_belongs_on_device(const KeptArray *kept);
/* Room for the array in that precision, or NULL. All of these take at most half of `memory`. */
HostImage *kept_host_image(KeptArray *kept, Precision precision);

/* `row_axes` are among the array's axes that are longer than 1. It has no place yet. */
Image image_make(KeptArray *kept, Axes row_axes);
/* For an array with at most two axes that are longer than 1, as a product's matrix with these rows.
 * They are padded_line_bytes apart. */
Image image_make_matrix(KeptArray *kept, uint64_t rows);
Image image_make_converted(KeptArray *kept, uint64_t rows, Precision precision);
/* The image as a run's argument. */
Tensor image_array(const Image *image);
Status image_upload(const Image *image, RunCounters *counters);
/* For an image whose layout is natural or transposed. */
Status image_download(const Image *image, RunCounters *counters);

typedef struct {
    Status (*load)(void *context, const Rectangle *piece, char *to, uint64_t pitch);
    void *context;
} ImageSource;

/* These make a blank image. The second does so on the device, and leaves it blank unless the array
 * is float32, lies there as the same matrix, and has no number that overflows the precision. */
Status image_fill(Image *image, ImageSource source, RunCounters *counters);
Status image_round(Image *image, RunCounters *counters);

Buffer *depot_buffer(const Executor *executor);
uint64_t depot_host_image_bytes(const Executor *executor);
uint64_t depot_chunk_bytes(const Executor *executor);
/* What the depot leaves of the device's budget. */
uint64_t depot_spare_bytes(const Executor *executor);

/* Finds `image` a place, which is 0 if there is none, and uploads it if it is `filled`. */
Status depot_add(Image *image, bool filled, RunCounters *counters);
/* The depot's image of the same array in the same form, or NULL. Valid until the depot changes. */
Image *depot_find(const Image *like);
/* Begins a call that will use images like these, of which those without an array are left out. */
void depot_claim(Executor *executor, const Image *images, size_t count);
/* These set the image's address, to 0 if the call has to use the host's copy. */
Status depot_place_input(Image *image, RunCounters *counters);
Status depot_place_output(Image *image, RunCounters *counters);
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
