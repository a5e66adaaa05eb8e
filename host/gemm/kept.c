#include "gemm/kept.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    KeptProduct *self;
    RunCounters *counters;
    KeptArray *kept[PART_COUNT];
    Plane planes[PART_COUNT]; /* in host memory */
    Tensor pinned[PART_COUNT];
} Call;

static Status prepare(KeptProduct *self, const Plane planes[PART_COUNT], bool plain)
{
    Problem problem = self->problem;
    memcpy(problem.planes, planes, sizeof problem.planes);
    memcpy(self->planes, planes, sizeof self->planes);
    ExecutorOptions options = *executor_budgets(self->executor);
    options.resident &= plain; /* a kept array changes at the same address */
    const Heap *heap = executor_heap(self->executor);
    options.memory = heap_scratch_room(heap, (Budgets){0}).host;
    if (problem_lies_on_device(&problem))
        options.device_memory = heap->passage.bytes;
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

static Plane plane_of_image(const Call *call, Part part)
{
    const Plane *host = &call->planes[part];
    const Tensor *pinned = &call->pinned[part];
    if (!call->kept[part] || pinned->data == host->array.data)
        return *host;
    Plane plane =
        plane_in_memory(plane_rows(host), plane_columns(host), host->precision, pinned->data);
    plane.array.kind = pinned->kind;
    if (!is_packed(call, part))
        plane.array.strides[0] = pinned->strides[0];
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

static Status pin_part(Call *call, Part part)
{
    const Plane *plane = &call->planes[part];
    const uint64_t rows = is_packed(call, part) ? 1 : plane_rows(plane);
    if (part == PART_C)
        return kept_pin_output(call->kept[part], rows, call->counters, &call->pinned[part]);
    Source source = source_of(call, part);
    const Conversion conversion = {plane->precision, {load_piece, &source}};
    const Status status =
        kept_pin_input(call->kept[part], rows, plane_needs_converting(plane) ? &conversion : NULL,
                       call->counters, &call->pinned[part]);
    loader_free(&source.loader);
    return status;
}

/* False if the passage is too small for the other matrices' panels. */
static bool arrange_on_device(const Call *call)
{
    Plane planes[PART_COUNT];
    for (Part part = 0; part < PART_COUNT; part++)
        planes[part] = plane_of_image(call, part);
    const Product *product = &call->self->product;
    return !executor_heap(call->self->executor)->passage.address &&
           arrange(call->self, planes) == STATUS_OK &&
           (product->panels.same_bits || !problem_lies_on_device(&product->problem));
}

/* C comes last, so that it keeps its values if an operand is refused. */
static Status arrange_kept(Call *call)
{
    for (Part part = 0; part < PART_COUNT; part++) {
        if (call->kept[part])
            TRY(pin_part(call, part));
    }
    const bool on_device = arrange_on_device(call);
    for (Part part = 0; !on_device && part < PART_COUNT; part++) {
        if (!call->kept[part])
            continue;
        if (part == PART_C)
            kept_forget(call->kept[part]);
        TRY(kept_fetch(call->kept[part], call->counters));
    }
    TRY(on_device ? STATUS_OK : arrange(call->self, call->planes));
    call->self->product.lent = executor_heap(call->self->executor)->main;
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
    Status status =
        plain ? arrange_plainly(self, arguments) : arrange_otherwise(self, arguments, counters);
    const ExecutorOptions *options = executor_budgets(self->executor);
    self->product.options.poll = options->poll;
    self->product.options.poll_context = options->poll_context;
    if (status == STATUS_OK)
        status = product_run(&self->product, counters);
    for (Part part = 0; part < PART_COUNT; part++)
        kept_unpin(arguments[part].kept);
    return status;
}
