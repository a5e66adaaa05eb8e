/* The insides of kept arrays. */
#ifndef OFFLOAD_RUNTIME_IMAGE_H
#define OFFLOAD_RUNTIME_IMAGE_H

#include "runtime/kept.h"

/* How an array lies in padded rows. */
typedef struct {
    IndexMap map;  /* into the array, with the layout's shape; it takes each element once */
    Layout layout; /* its tiles are unset */
    uint64_t pitch;
    Tensor tensor;  /* the array, perhaps reshaped, as it would lie at address 0 */
    bool converted; /* to `precision`, for products. Such an image is never read back */
    Precision precision;
} ImageForm;

/* It has the array's values whenever its block is placed. */
typedef struct Image Image;
struct Image {
    Block block;
    KeptArray *kept;
    ImageForm form;
    Image *next;
};

struct KeptArray {
    Executor *executor;
    Tensor host;
    bool owns_host;
    bool host_is_stale;    /* a step has written an image */
    bool is_being_written; /* its one image is pinned for that */
    Image *images;
    unsigned passage_pins;
};

/* The form in which a view of an array is padded rows. False unless it has each element once, and
 * never steps backwards. */
bool image_form_of_view(const Tensor *array, const IndexMap *map, Axes row_axes, ImageForm *form);
/* In C order. */
ImageForm image_form_of_rows(const Tensor *array, uint64_t rows);

static inline uint64_t image_form_bytes(const ImageForm *form)
{
    return form->layout.rows * form->pitch;
}

static inline bool image_has_values(const Image *image)
{
    return image->block.is_placed && !image->form.converted;
}

typedef enum {
    FILL_NOT,       /* the step writes it, and the array's other images go */
    FILL_ON_DEVICE, /* only if nothing has to cross the bus */
    FILL_ANYHOW,
} Fill;

/* Pins the image of that form, with the heap's passage, until kept_unpin. Sets `*image` to NULL if
 * the array cannot lie on the device so. */
Status image_pin(KeptArray *kept, const ImageForm *form, Fill fill, RunCounters *counters,
                 Image **image);

/* Makes a 16-bit image from a float32 one with the same rows, unless a number overflows. */
Status image_round(const Image *from, const Image *to, RunCounters *counters, bool *overflows);

#endif
