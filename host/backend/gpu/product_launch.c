/* Turns matrix products into NDRanges. */
#include "backend/gpu/device.h"

#include <limits.h>
#include <math.h>

_Static_assert((int)FORMAT_FP16 == (int)PRECISION_FP16 && (int)FORMAT_BF16 == (int)PRECISION_BF16,
               "formats are passed as precisions");

enum { ARGUMENT_MEMORY, ARGUMENT_SPARE, ARGUMENT_JOB };

/* Keeps the kernels' indices within 32 bits. */
#define MOST_RESULTS_AT_ONCE ((uint64_t)1 << 26)
/* The direct and sliced kernels wait for memory, so they are given this much less work at once. */
#define DIRECT_COST 16

/* Jobs for one NDRange. Those of the sliced kernel wait here for one another, and go out together.
 */
typedef struct {
    Device *device;
    int queue;
    Buffer *buffer;
    cl_kernel kernel;
    uint32_t group_size, room, count;
    uint64_t groups, work;
    ProductJob jobs[MOST_PRODUCT_JOBS];
} ProductBatch;

typedef struct {
    ProductBatch *batch;
    const ProductModule *module;
    const Gemm *gemm;
} Call;

/* From that row and column on. */
static View view_of(Matrix matrix, uint64_t element_size, bool transposed, uint64_t row,
                    uint64_t column)
{
    const uint64_t down = transposed ? element_size : matrix.row_stride;
    const uint64_t across = transposed ? matrix.row_stride : element_size;
    return (View){matrix.address + row * down + column * across, down, across};
}

static void transpose(ProductJob *job)
{
    const ProductJob was = *job;
    job->a = was.b;
    job->b = was.a;
    job->m = was.n;
    job->n = was.m;
    job->flags = (was.flags & ~(unsigned)JOB_LAYOUT_FLAGS) |
                 (was.flags & JOB_B_ALONG_K ? JOB_A_ALONG_K : 0) |
                 (was.flags & JOB_A_ALONG_K ? JOB_B_ALONG_K : 0);
    View *const views[] = {&job->c, &job->bias, &job->saved, &job->sums};
    for (size_t i = 0; i < COUNT_OF(views); i++)
        *views[i] = (View){views[i]->address, views[i]->column_step, views[i]->row_step};
}

static ProductJob describe(const Call *call, const Region *piece, uint64_t first_k, uint64_t depth)
{
    const GemmForm *form = &call->module->form;
    const Gemm *gemm = call->gemm;
    const size_t input = precision_size(form->precision), output = precision_size(form->output);
    const size_t bias = form->bias == BIAS_ALONG_ROWS ? sizeof(float) : 0;
    const uint64_t top = piece->top, left = piece->left;
    const View c = view_of(gemm->c, output, false, top, left);
    return (ProductJob){
        .a = view_of(gemm->a, input, form->transpose_a, top, first_k),
        .b = view_of(gemm->b, input, !form->transpose_b, left, first_k),
        .c = c,
        .bias = view_of(gemm->bias, bias, false, top, left),
        .saved = view_of(gemm->saved, output, false, top, left),
        .sums = c,
        .m = (unsigned)piece->rows,
        .n = (unsigned)piece->columns,
        .k = (unsigned)depth,
        .input_format = form->precision,
        .output_format = form->output,
        .activation = form->activation,
        .flags = (gemm->continues || first_k > 0 ? JOB_CONTINUES : 0) |
                 (gemm->pauses || first_k + depth < gemm->k ? JOB_PAUSES : 0) |
                 (form->bias != BIAS_NONE ? JOB_HAS_BIAS : 0) |
                 (form->epilogue == EPILOGUE_ACTIVATE_AND_SAVE ? JOB_SAVES : 0) |
                 (form->epilogue == EPILOGUE_DIFFERENTIATE ? JOB_DIFFERENTIATES : 0) |
                 product_layout_flags(form) | (piece->method.trims_rows ? JOB_TRIMS_ROWS : 0) |
                 (piece->method.lanes_along_k ? JOB_LANES_ALONG_K : 0),
        .items_down = piece->method.items.rows,
        .items_across = piece->method.items.columns,
        .depth_step = piece->method.depth_step,
        .alpha = gemm->alpha,
        .beta = gemm->beta,
        .negative_slope = form->negative_slope};
}

static Status run_batch(ProductBatch *batch, Buffer *spare)
{
    const uint32_t count = batch->count;
    if (count == 0)
        return STATUS_OK;
    batch->count = 0;
    for (uint32_t i = count; i < batch->room; i++)
        batch->jobs[i] = (ProductJob){.first_group = UINT_MAX};
    TRY(opencl_set_buffer(batch->kernel, ARGUMENT_MEMORY, batch->buffer));
    TRY(opencl_set_buffer(batch->kernel, ARGUMENT_SPARE, spare));
    TRY(opencl_set_argument(batch->kernel, ARGUMENT_JOB, batch->room * sizeof(ProductJob),
                            batch->jobs));
    return opencl_run(batch->device, batch->queue, batch->kernel, batch->groups, batch->group_size);
}

/* Of each result, against the limit for one NDRange. */
static uint64_t cost_of(const Call *call, const Method *method)
{
    return min_u64(call->gemm->k, call->module->tuning.most_depth) *
           (method->shape == SHAPE_DIRECT ? DIRECT_COST : 1);
}

static Status add_job(const Call *call, ProductBatch *batch, const Region *piece, ProductJob job)
{
    const ProductTuning *tuning = &call->module->tuning;
    const Method *method = &piece->method;
    const ProductShape *shape = &tuning->shapes[method->shape];
    cl_kernel kernel = call->module->kernels[method->shape];
    const uint64_t work = piece->rows * piece->columns * cost_of(call, method);
    if (batch->kernel != kernel || batch->count == batch->room ||
        batch->work + work > tuning->most_multiply_adds)
        TRY(run_batch(batch, batch->buffer));
    if (batch->count == 0) {
        batch->kernel = kernel;
        batch->group_size = product_shape_items(shape);
        batch->room = product_shape_kind(shape) == KERNEL_SLICED ? tuning->jobs : 1;
        batch->groups = batch->work = 0;
    }
    if (method->transposed)
        transpose(&job);
    job.first_group = (unsigned)batch->groups;
    batch->jobs[batch->count++] = job;
    batch->groups += gpu_product_groups(tuning, method, piece->rows, piece->columns);
    batch->work += work;
    return STATUS_OK;
}

/* Goes through k, in as many NDRanges as that takes. Only a product that takes one may wait for
 * others. */
static Status run_piece(const Call *call, const Region *piece)
{
    const ProductTuning *tuning = &call->module->tuning;
    ProductBatch *shared = call->batch;
    const uint64_t k = call->gemm->k;
    if (k <= tuning->most_depth &&
        product_shape_kind(&tuning->shapes[piece->method.shape]) == KERNEL_SLICED)
        return add_job(call, shared, piece, describe(call, piece, 0, k));

    ProductBatch alone = {
        .device = shared->device, .queue = shared->queue, .buffer = shared->buffer};
    const bool needs_spare = k > tuning->most_depth && !gemm_outputs_sums(&call->module->form);
    const View in_spare = {0, round_up(piece->columns, DEVICE_LANES) * sizeof(float),
                           sizeof(float)};
    Buffer **spare = &((GpuDevice *)shared->device)->dispatchers[shared->queue].spare;
    if (needs_spare)
        TRY(opencl_reserve(shared->device, shared->queue, piece->rows * in_spare.row_step, spare));
    for (uint64_t first_k = 0; first_k < k; first_k += tuning->most_depth) {
        ProductJob job = describe(call, piece, first_k, min_u64(k - first_k, tuning->most_depth));
        if (needs_spare)
            job.sums = in_spare;
        TRY(add_job(call, &alone, piece, job));
        TRY(run_batch(&alone, needs_spare ? *spare : shared->buffer));
    }
    return STATUS_OK;
}

/* Cuts a region into rectangles of whole tiles, as nearly square as it allows. */
static Status run_region(const Call *call, const Region *region)
{
    const ProductTuning *tuning = &call->module->tuning;
    const Sides own = gpu_product_tile(tuning, &region->method);
    /* Pieces start on whole vectors. */
    const Sides tile = region->method.shape != SHAPE_DIRECT
                           ? own
                           : (Sides){(uint32_t)round_up(own.rows, DEVICE_LANES),
                                     (uint32_t)round_up(own.columns, DEVICE_LANES)};
    const uint64_t cost = cost_of(call, &region->method);
    const uint64_t area =
        min_u64(divide_up(tuning->most_multiply_adds, cost), MOST_RESULTS_AT_ONCE);
    const uint64_t widest = max_u64((uint64_t)sqrt((double)area), area / region->rows);
    const uint64_t columns = min_u64(region->columns, round_up(widest, tile.columns));
    const uint64_t rows = round_up(divide_up(area, columns), tile.rows);
    for (uint64_t top = 0; top < region->rows; top += rows) {
        for (uint64_t left = 0; left < region->columns; left += columns) {
            TRY(run_piece(call,
                          &(Region){region->top + top, region->left + left,
                                    min_u64(region->rows - top, rows),
                                    min_u64(region->columns - left, columns), region->method}));
        }
    }
    return STATUS_OK;
}

Status gpu_run_products(Device *device, int queue, Buffer *buffer, const StagedLaunch *staged,
                        size_t count)
{
    ProductBatch batch = {.device = device, .queue = queue, .buffer = buffer};
    for (size_t i = 0; i < count; i++) {
        const Call call = {&batch, (const ProductModule *)staged[i].launch->module,
                           staged[i].launch->gemm};
        Region regions[MOST_REGIONS];
        const int region_count = gpu_product_regions(&call.module->tuning, &call.module->route,
                                                     call.gemm->m, call.gemm->n, regions);
        for (int k = 0; k < region_count; k++)
            TRY(run_region(&call, &regions[k]));
    }
    return run_batch(&batch, buffer);
}
