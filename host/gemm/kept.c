#include "gemm/kept.h"

#include "runtime/depot.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    KeptProduct *self;
    RunCounters *counters;
    KeptArray *kept[PART_COUNT];
    Plane planes[PART_COUNT]; /* in host memory */
    Image images[PART_COUNT]; /* of kept matrices; the address is 0 where there is no place */
} Call;

static Status prepare(KeptProduct *self, const Plane planes[PART_COUNT], bool plain)
{
    Problem problem = self->problem;
    memcpy(problem.planes, planes, sizeof problem.planes);
    memcpy(self->planes, planes, sizeof self->planes);
    ExecutorOptions options = *executor_budgets(self->executor);
    options.resident &= plain; /* a kept array changes at the same address */
    options.memory -= depot_host_image_bytes(self->executor);
    if (problem_lies_on_device(&problem))
        options.device_memory = depot_chunk_bytes(self->executor);
    self->arranged = ARRANGED_NOT;
    product_free(&self->product);
    TRY(product_prepare(&self->product, self->device, self->pool, &options, &problem));
    self->arranged = plain ? ARRANGED_PLAINLY : ARRANGED_OTHERWISE;
    return STATUS_OK;
}

Status kept_product_prepare(KeptProduct *self, Executor *executor, Device *device, Pool *pool,
                            const Problem *problem)
{
    *self =
        (KeptProduct){.executor = executor, .pool = pool, .device = device, .problem = *problem};
    TRY(prepare(self, problem->planes, true));
    if (problem->form.block) { /* which is one of the device's, and so fits */
        snprintf(self->block, sizeof self->block, "%s", problem->form.block);
        self->problem.form.block = self->block;
    }
    return STATUS_OK;
}

static bool lie_alike(const Tensor *a, const Tensor *b)
{
    return a->kind == b->kind && a->dtype == b->dtype && a->swapped == b->swapped &&
           a->strides[0] == b->strides[0];
}

static Status arrange(KeptProduct *self, const Plane planes[PART_COUNT])
{
    bool alike = self->arranged == ARRANGED_OTHERWISE;
    for (Part part = 0; part < PART_COUNT; part++)
        alike &= lie_alike(&planes[part].array, &self->planes[part].array);
    if (!alike)
        TRY(prepare(self, planes, false));
    for (Part part = 0; part < PART_COUNT; part++) {
        if (problem_touches(&self->problem, part))
            self->product.problem.planes[part].array.data = planes[part].array.data;
    }
    return STATUS_OK;
}

/* The host's copy of a kept array, in the place of `given`. */
static Plane plane_of_kept(const Plane *given, const KeptArray *kept)
{
    const Tensor *host = kept_array(kept);
    Plane plane = {tensor_in_memory(host->dtype, &given->array.shape, host->data), given->precision,
                   host->dtype == DTYPE_UINT16};
    plane.array.path = given->array.path;
    return plane;
}

/* Such a bias has no padding between its rows. */
static bool is_packed(const Call *call, Part part)
{
    return part == PART_BIAS && call->self->problem.form.bias == BIAS_ACROSS_ROW;
}

static Image image_for(const Call *call, Part part)
{
    const Plane *plane = &call->planes[part];
    if (is_packed(call, part))
        return image_make(call->kept[part], 0);
    if (plane_needs_converting(plane))
        return image_make_converted(call->kept[part], plane_rows(plane), plane->precision);
    return image_make_matrix(call->kept[part], plane_rows(plane));
}

static Plane plane_of_image(const Call *call, Part part)
{
    const Plane *host = &call->planes[part];
    Plane plane = plane_in_memory(plane_rows(host), plane_columns(host), host->precision,
                                  operand_host_memory(call->images[part].address));
    plane.array.kind = STORAGE_DEVICE;
    if (!is_packed(call, part))
        plane.array.strides[0] =
            (int64_t)padded_line_bytes(plane_columns(host), precision_size(host->precision));
    return plane;
}

typedef struct {
    Loader loader;
    const Plane *plane;
} Source;

static Source source_of(const Call *call, Part part)
{
    const uint64_t memory = executor_budgets(call->self->executor)->memory;
    return (Source){{.pool = call->self->pool, .scratch_bytes = loader_scratch_bytes(memory)},
                    &call->planes[part]};
}

static Status load_piece(void *context, const Rectangle *piece, char *to, uint64_t pitch)
{
    Source *source = context;
    return plane_load(&source->loader, source->plane, *piece, to, pitch);
}

/* The host converts what the device cannot, and names a number that overflows. */
static Status convert(const Call *call, Part part, Image *image)
{
    TRY(image_round(image, call->counters));
    if (!image->blank)
        return STATUS_OK;
    TRY(depot_fetch(image->kept, call->counters));
    Source source = source_of(call, part);
    const Status status = image_fill(image, (ImageSource){load_piece, &source}, call->counters);
    loader_free(&source.loader);
    return status;
}

/* Without room for an image, the run converts the operand in panels. */
static Status use_host_image(Call *call, Part part)
{
    Plane *plane = &call->planes[part];
    HostImage *image = kept_host_image(call->kept[part], plane->precision);
    if (!image)
        return STATUS_OK;
    const Rectangle whole = {0, 0, plane_rows(plane), plane_columns(plane)};
    if (!image->made) {
        Source source = source_of(call, part);
        const Status status = load_piece(&source, &whole, image->data, image->bytes / whole.rows);
        loader_free(&source.loader);
        TRY(status);
        image->made = true;
    }
    *plane = plane_in_memory(whole.rows, whole.columns, plane->precision, image->data);
    return STATUS_OK;
}

static Status convert_operands(const Call *call)
{
    for (Part part = PART_A; part <= PART_B; part++) {
        Image *image = call->images[part].address ? depot_find(&call->images[part]) : NULL;
        if (image && image->blank)
            TRY(convert(call, part, image));
    }
    return STATUS_OK;
}

/* C comes last, so that it keeps its values if an operand is refused. */
static Status place_images(Call *call)
{
    for (Part part = 0; part < PART_COUNT; part++) {
        if (call->kept[part])
            call->images[part] = image_for(call, part);
    }
    depot_claim(call->self->executor, call->images, PART_COUNT);
    for (Part part = 0; part < PART_C; part++) {
        if (call->kept[part])
            TRY(depot_place_input(&call->images[part], call->counters));
    }
    TRY(convert_operands(call));
    if (call->kept[PART_C])
        TRY(depot_place_output(&call->images[PART_C], call->counters));
    return convert_operands(call); /* in case the depot has grown */
}

/* False if the room for chunks is too small for the other matrices' panels. */
static bool arrange_on_device(const Call *call)
{
    Plane planes[PART_COUNT];
    for (Part part = 0; part < PART_COUNT; part++)
        planes[part] = call->images[part].address ? plane_of_image(call, part) : call->planes[part];
    const Product *product = &call->self->product;
    return arrange(call->self, planes) == STATUS_OK &&
           (product->panels.same_bits || !problem_lies_on_device(&product->problem));
}

static Status arrange_kept(Call *call)
{
    TRY(place_images(call));
    const bool on_device = arrange_on_device(call);
    for (Part part = 0; part < PART_COUNT; part++) {
        if (!call->kept[part] || (on_device && call->images[part].address))
            continue;
        if (part == PART_C)
            depot_forget(call->kept[part]);
        TRY(depot_fetch(call->kept[part], call->counters));
    }
    TRY(on_device ? STATUS_OK : arrange(call->self, call->planes));
    call->self->product.lent = depot_buffer(call->self->executor);
    return STATUS_OK;
}

static Status arrange_otherwise(KeptProduct *self, const Argument arguments[PART_COUNT],
                                RunCounters *counters)
{
    Call call = {.self = self, .counters = counters};
    for (Part part = 0; part < PART_COUNT; part++) {
        Plane *plane = &call.planes[part];
        *plane = self->problem.planes[part];
        if (!problem_touches(&self->problem, part))
            continue;
        plane->array.data = arguments[part].elements;
        plane->array.swapped = arguments[part].swapped;
        if (!(call.kept[part] = arguments[part].kept))
            continue;
        *plane = plane_of_kept(plane, call.kept[part]);
        if (self->device->borrows_host_memory && plane_needs_converting(plane))
            TRY(use_host_image(&call, part));
    }
    return arrange_kept(&call);
}

static Status arrange_plainly(KeptProduct *self, const Argument arguments[PART_COUNT])
{
    if (self->arranged != ARRANGED_PLAINLY)
        TRY(prepare(self, self->problem.planes, true));
    for (Part part = 0; part < PART_COUNT; part++) {
        if (problem_touches(&self->problem, part))
            self->product.problem.planes[part].array.data = arguments[part].elements;
    }
    return STATUS_OK;
}

Status kept_product_run(KeptProduct *self, const Argument arguments[PART_COUNT],
                        RunCounters *counters)
{
    bool plain = true;
    for (Part part = 0; part < PART_COUNT; part++)
        plain &= !arguments[part].kept && !arguments[part].swapped;
    TRY(plain ? arrange_plainly(self, arguments) : arrange_otherwise(self, arguments, counters));
    const ExecutorOptions *options = executor_budgets(self->executor);
    self->product.options.poll = options->poll;
    self->product.options.poll_context = options->poll_context;
    return product_run(&self->product, counters);
}
