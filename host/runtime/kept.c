/* Kept arrays, and the runs that use them. */
#include "runtime/run.h"

#include "runtime/watch.h"

#include <stdlib.h>
#include <string.h>

/* Half of a smaller budget might be too little for a product's panels. */
#define LEAST_MEMORY_FOR_IMAGES (8 * MIB)

static uint64_t host_bytes(const KeptArray *kept)
{
    return max_u64(tensor_bytes(&kept->host), 1);
}

bool kept_belongs_on_device(const KeptArray *kept)
{
    return !kept->executor->device->borrows_host_memory && shape_size(&kept->host.shape) > 1;
}

Status kept_create(Executor *executor, DType dtype, const Shape *shape, KeptArray **kept)
{
    KeptArray *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    *made = (KeptArray){.executor = executor, .host = tensor_in_memory(dtype, shape, NULL)};
    made->host.data = pages_allocate(host_bytes(made));
    if (!made->host.data) {
        free(made);
        return FAIL(STATUS_FAILED, "out of memory for a kept array; stream it from a file instead");
    }
    *kept = made;
    return STATUS_OK;
}

static void free_host_image(KeptArray *kept)
{
    pages_free(kept->converted.data, kept->converted.bytes);
    kept->executor->depot.host_image_bytes -= kept->converted.bytes;
    kept->converted = (HostImage){0};
}

HostImage *kept_host_image(KeptArray *kept, Precision precision)
{
    if (kept->converted.data && kept->converted.precision == precision)
        return &kept->converted;
    free_host_image(kept);
    uint64_t *taken = &kept->executor->depot.host_image_bytes;
    const uint64_t memory = kept->executor->options.memory;
    const uint64_t bytes = shape_size(&kept->host.shape) * precision_size(precision);
    const bool fits = memory >= LEAST_MEMORY_FOR_IMAGES && *taken + bytes <= memory / 2;
    char *data = fits ? pages_allocate(bytes) : NULL;
    if (!data)
        return NULL;
    *taken += bytes;
    kept->converted = (HostImage){data, bytes, precision, false};
    return &kept->converted;
}

void kept_free(KeptArray *kept)
{
    if (!kept)
        return;
    depot_forget(kept);
    depot_trim(kept->executor);
    free_host_image(kept);
    pages_free(kept->host.data, host_bytes(kept));
    free(kept);
}

const Tensor *kept_array(const KeptArray *kept)
{
    return &kept->host;
}

static Status copy_to_host(const KeptArray *kept, const Tensor *from)
{
    Executor *executor = kept->executor;
    const Layout flat = {.shape = from->shape, .rows = 1, .columns = shape_size(&from->shape)};
    if (!flat.columns)
        return STATUS_OK;
    View view;
    view_init(&view, from, NULL, dtype_size(from->dtype), &flat);
    TRY(gather_add(&executor->gather, &view, &(Rectangle){0, 0, 1, flat.columns}, kept->host.data,
                   tensor_bytes(from)));
    return gather_run(&executor->gather, executor->pool);
}

/* The new values are laid out as the old ones were last used. */
Status kept_write(KeptArray *kept, const Tensor *from)
{
    Depot *depot = &kept->executor->depot;
    Image image = image_make(kept, 0);
    for (size_t i = 0; i < depot->images.count; i++) {
        const Image *old = &depot->images.items[i];
        if (old->kept == kept && !old->converted && old->last_use >= image.last_use)
            image = *old;
    }
    depot_forget(kept);
    TRY(copy_to_host(kept, from));
    depot->use++;
    return kept_belongs_on_device(kept) ? depot_add(&image, true, &(RunCounters){0}) : STATUS_OK;
}

Status kept_read(KeptArray *kept, void *to)
{
    TRY(depot_fetch(kept, &(RunCounters){0}));
    if (tensor_bytes(&kept->host))
        memcpy(to, kept->host.data, tensor_bytes(&kept->host));
    return STATUS_OK;
}

static bool port_uses(const Port *port, size_t array)
{
    return port->type.role != ROLE_REDUCTION && port->array == array;
}

static bool schedule_can_use(const Schedule *schedule, size_t array, const Image *image)
{
    const Tensor in_depot = image_array(image);
    for (size_t i = 0; i < schedule->passes.count; i++) {
        const Pass *pass = &schedule->passes.items[i];
        for (size_t k = 0; k < pass->merges.count; k++) {
            if (pass->merges.items[k].array == array) /* the host writes it */
                return false;
        }
        for (size_t k = 0; k < pass->ports.count; k++) {
            const Port *port = &pass->ports.items[k];
            if (port_uses(port, array) && !port_reaches_in_buffer(port, &pass->layout, &in_depot))
                return false;
        }
    }
    return true;
}

/* Among the port's axes that are longer than 1. */
static Axes port_row_axes(const Port *port, const Layout *layout)
{
    const int lead = layout->shape.rank - port->shape.rank;
    Axes row_axes = 0;
    for (int axis = 0, longer = 0; axis < port->shape.rank; axis++) {
        if (port->shape.dims[axis] != 1)
            row_axes |= (layout->row_axes >> (lead + axis) & 1) << longer++;
    }
    return row_axes;
}

/* The rows of the first pass that touches the array. False if none does. */
static bool find_row_axes(const Schedule *schedule, size_t array, Axes *row_axes)
{
    for (size_t i = 0; i < schedule->passes.count; i++) {
        const Pass *pass = &schedule->passes.items[i];
        for (size_t k = 0; k < pass->ports.count; k++) {
            if (port_uses(&pass->ports.items[k], array)) {
                *row_axes = port_row_axes(&pass->ports.items[k], &pass->layout);
                return true;
            }
        }
    }
    return false;
}

static Image *find_image(const Schedule *schedule, size_t array, const KeptArray *kept)
{
    const Depot *depot = &kept->executor->depot;
    for (size_t i = 0; i < depot->images.count; i++) {
        Image *image = &depot->images.items[i];
        if (image->kept == kept && !image->converted && schedule_can_use(schedule, array, image))
            return image;
    }
    return NULL;
}

/* Leaves the image's address 0 if the run has to use the host's copy. */
static Status choose_image(const Computation *computation, size_t array, KeptArray *kept,
                           RunCounters *counters, Image *image)
{
    const Schedule *schedule = &computation->schedule;
    Axes row_axes;
    if (!kept_belongs_on_device(kept) || !find_row_axes(schedule, array, &row_axes) ||
        computation->tile_bytes > depot_chunk_bytes(kept->executor))
        return STATUS_OK;
    const Image *found = find_image(schedule, array, kept);
    if (found) {
        *image = *found;
        return STATUS_OK;
    }
    *image = image_make(kept, 0);
    if (!schedule_can_use(schedule, array, image))
        *image = image_make(kept, row_axes);
    return schedule_can_use(schedule, array, image)
               ? depot_add(image, array < schedule->input_count, counters)
               : STATUS_OK;
}

/* Before any image is added, so that none pushes out one that the run needs. */
static void claim_images(const Schedule *schedule, KeptArray *const *kept)
{
    for (size_t i = 0; i < schedule->input_count + schedule->output_count; i++) {
        if (kept[i] && i >= schedule->input_count)
            depot_forget(kept[i]);
        Image *image = kept[i] ? find_image(schedule, i, kept[i]) : NULL;
        if (image)
            image->last_use = kept[i]->executor->depot.use;
    }
}

static Status place_arguments(const Computation *computation, const Binding *binding,
                              KeptArray *const *kept, RunCounters *counters, Tensor *arguments)
{
    const Schedule *schedule = &computation->schedule;
    for (size_t i = 0; i < schedule->input_count + schedule->output_count; i++) {
        Image image = {0};
        if (kept[i])
            TRY(choose_image(computation, i, kept[i], counters, &image));
        if (kept[i] && !image.address)
            TRY(depot_fetch(kept[i], counters));
        arguments[i] = image.address               ? image_array(&image)
                       : i < schedule->input_count ? binding->inputs[i]
                                                   : binding->outputs[i - schedule->input_count];
    }
    return STATUS_OK;
}

Status computation_run_kept(Computation *computation, const Binding *binding,
                            KeptArray *const *kept, RunCounters *counters)
{
    Executor *executor = computation->executor;
    Depot *depot = &executor->depot;
    const Schedule *schedule = &computation->schedule;
    const size_t count = schedule->input_count + schedule->output_count;
    if (!list_reserve(&depot->arguments.items, &depot->arguments.capacity, count, sizeof(Tensor)))
        return FAIL_NO_MEMORY();
    Tensor *arguments = depot->arguments.items;
    depot->use++;
    claim_images(schedule, kept);
    TRY(place_arguments(computation, binding, kept, counters, arguments));

    bool uses_depot = false;
    for (size_t i = 0; i < count; i++) {
        const bool in_depot = arguments[i].kind == STORAGE_DEVICE;
        if (in_depot && i >= schedule->input_count)
            kept[i]->host_stale = true;
        uses_depot |= in_depot;
    }
    /* A kept array changes at the same address, which `resident` does not expect. */
    ring_borrow(&executor->ring, uses_depot ? depot->buffer : NULL, depot_chunk_bytes(executor));
    const Status status = computation_run_once(
        computation, &(Binding){arguments, arguments + schedule->input_count}, 1, counters);
    ring_borrow(&executor->ring, NULL, 0);
    TRY(status);
    return rerun_overflowed(computation, &(Rerun){binding, counters, .kept = kept});
}
