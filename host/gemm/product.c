/* The lanes take turns. In one turn the host collects what a lane has finished, fills its staging
 * buffer and queues more work, while the other lanes' transfers and kernels run. */
#include "gemm/product.h"

#include "core/trace.h"

#include <stdlib.h>
#include <string.h>

/* What a lane's buffer has of one matrix. */
typedef struct {
    Rectangle area;
    uint64_t rows; /* of the area, so far */
    const void *data;
} Held;

struct Lane {
    Buffer *buffer, *staging; /* NULL on the cpu, */
    char *host;               /* where this is the buffer; otherwise the staging's memory */
    Held held[PART_C];
    uint64_t step, end_step;
    uint64_t launches, rows_fetched; /* of this step, so far */
    Rectangle arriving;              /* of C */
    uint64_t staged;                 /* bytes, in this turn */
    bool busy;
};

static Status poll_product(void *context)
{
    const Product *product = context;
    const GemmForm *form = &product->problem.form;
    if (!product->options.poll)
        return STATUS_OK;
    return product->options.poll(product->options.poll_context, product->done / (double)form->m /
                                                                    (double)form->n /
                                                                    (double)form->k);
}

/* An empty sum is a sum of one zero, and the epilogue still applies. */
static void multiply_zeros(Problem *problem)
{
    static const float zero;
    GemmForm *form = &problem->form;
    form->k = 1;
    form->transpose_a = form->transpose_b = false;
    problem->planes[PART_A] = plane_in_memory(form->m, 1, form->precision, (void *)&zero);
    problem->planes[PART_B] = plane_in_memory(1, form->n, form->precision, (void *)&zero);
    for (Part part = PART_A; part <= PART_B; part++)
        memset(problem->planes[part].array.strides, 0, 2 * sizeof(int64_t));
}

static Status prepare_module(Product *product)
{
    GemmForm form = product->problem.form;
    if (product->is_empty)
        form.m = form.n = form.k = 1;
    TRY(device_prepare_gemm(product->device, &form, &product->plan, &product->module));
    product->padding =
        product->is_empty || product->sums_nothing ? 0 : gemm_padding(&form, &product->plan);
    return STATUS_OK;
}

static Status prepare_panels(Product *product)
{
    const ExecutorOptions *options = &product->options;
    const uint64_t scratch = min_u64(product->loader.scratch_bytes, options->memory);
    const PanelLimits limits = {options->memory - scratch, options->device_memory,
                                options->poll != NULL};
    return panels_cut(&product->problem, &product->plan, product->device, limits, &product->panels);
}

/* Where a box's part of a matrix lies, for a lane that is at `step`. */
static Matrix locate(const Product *product, const Lane *lane, Part part, const Box *step,
                     const Box *box)
{
    const Problem *problem = &product->problem;
    const Panels *panels = &product->panels;
    if (!problem_has(problem, part))
        return (Matrix){0};
    const Plane *plane = &problem->planes[part];
    Rectangle area = problem_area(problem, part, box);
    Matrix matrix = {(uintptr_t)plane->array.data, (uint64_t)plane->array.strides[0]};
    if (!panels->in_place[part]) {
        const Rectangle panel = problem_area(problem, part, step);
        area.row -= panel.row;
        area.column -= panel.column;
        matrix = (Matrix){panels->offset[part] + (lane->buffer ? 0 : (uintptr_t)lane->host),
                          panels->pitch[part]};
    }
    matrix.address += area.row * matrix.row_stride + area.column * precision_size(plane->precision);
    if (part == PART_BIAS && plane_rows(plane) == 1)
        matrix.row_stride = 0;
    return matrix;
}

static bool ends_sum(const Product *product, const Box *box)
{
    return box->start[AXIS_K] + box->size[AXIS_K] == product->problem.form.k;
}

static Gemm describe(const Product *product, const Lane *lane, const Box *step, const Box *box)
{
    return (Gemm){.m = box->size[AXIS_M],
                  .n = box->size[AXIS_N],
                  .k = box->size[AXIS_K],
                  .a = locate(product, lane, PART_A, step, box),
                  .b = locate(product, lane, PART_B, step, box),
                  .c = locate(product, lane, PART_C, step, box),
                  .bias = locate(product, lane, PART_BIAS, step, box),
                  .alpha = product->problem.alpha,
                  .beta = product->problem.beta,
                  .continues = box->start[AXIS_K] > 0,
                  .pauses = !ends_sum(product, box)};
}

Status product_prepare(Product *product, Device *device, Pool *pool, const ExecutorOptions *options,
                       const Problem *problem)
{
    *product = (Product){.problem = *problem,
                         .device = device,
                         .options = *options,
                         .loader = {.pool = pool,
                                    .poll = {poll_product, product},
                                    .scratch_bytes = loader_scratch_bytes(options->memory)},
                         .borrows = problem_lies_on_device(problem),
                         .is_empty = !problem->form.m || !problem->form.n,
                         .sums_nothing = !problem->form.k};
    GemmForm *form = &product->problem.form;
    const Panels *panels = &product->panels;
    if (product->sums_nothing)
        multiply_zeros(&product->problem);
    TRY(prepare_module(product));
    if (product->is_empty)
        return STATUS_OK;
    TRY(prepare_panels(product));
    if (form->constant_b && (panels->count[AXIS_N] > 1 || panels->count[AXIS_K] > 1)) {
        form->constant_b = false; /* a launch has only some of it */
        device->backend->release(device, product->module);
        product->module = NULL;
        TRY(prepare_module(product));
        TRY(prepare_panels(product));
    }
    product->is_direct = !panels->buffer_bytes && panels->launch_rows == form->m &&
                         panels->launch_columns == form->n;
    if (product->is_direct) {
        const Box whole = {.size = {form->m, form->n, form->k}};
        product->direct = describe(product, &(Lane){0}, &whole, &whole);
        product->direct_launch = (Launch){.module = product->module, .gemm = &product->direct};
    }
    return STATUS_OK;
}

/* The first launch stands for all. */
double product_cycles(const Product *product)
{
    if (product->is_empty || !product->device->cycle_rate)
        return 0;
    const GemmForm *form = &product->problem.form;
    const Panels *panels = &product->panels;
    const Box step = panels_step(panels, form, 0);
    Box box = step;
    box.size[AXIS_M] = min_u64(box.size[AXIS_M], panels->launch_rows);
    box.size[AXIS_N] = min_u64(box.size[AXIS_N], panels->launch_columns);
    const Gemm gemm = describe(product, &(Lane){0}, &step, &box);
    const double launches = (double)form->m / (double)gemm.m * (double)form->n / (double)gemm.n *
                            (double)form->k / (double)gemm.k;
    const uint64_t units = min_u64((uint64_t)panels->lanes, product->device->units_at_once);
    const Launch launch = {.module = product->module, .gemm = &gemm};
    return device_foresee_cycles(product->device, &launch, 1) * launches / (double)units;
}

static void free_lanes(Product *product)
{
    Device *device = product->device;
    for (int i = 0; product->lanes && i < product->panels.lanes; i++) {
        const Lane *lane = &product->lanes[i];
        if (lane->buffer && !product->borrows)
            device->backend->free(device, lane->buffer);
        if (lane->staging)
            device->backend->free(device, lane->staging);
        else
            pages_free(lane->host, product->panels.buffer_bytes);
    }
    free(product->lanes);
    product->lanes = NULL;
}

void product_free(Product *product)
{
    free_lanes(product);
    if (product->module)
        product->device->backend->release(product->device, product->module);
    loader_free(&product->loader);
    *product = (Product){0};
}

static Status allocate_lanes(Product *product)
{
    Device *device = product->device;
    const Panels *panels = &product->panels;
    product->lanes = calloc((size_t)panels->lanes, sizeof *product->lanes);
    if (!product->lanes)
        return FAIL_NO_MEMORY();
    for (int queue = 0; queue < panels->lanes && panels->buffer_bytes; queue++) {
        Lane *lane = &product->lanes[queue];
        if (device->borrows_host_memory) {
            if (!(lane->host = pages_allocate(panels->buffer_bytes)))
                return FAIL(STATUS_FAILED, "out of memory for a buffer; lower --memory");
            continue;
        }
        TRY(device->backend->allocate(device, queue, BUFFER_STAGING, panels->staging_bytes,
                                      &lane->staging));
        lane->host = lane->staging->host;
        if (!product->borrows)
            TRY(device->backend->allocate(device, queue, BUFFER_DEVICE, panels->buffer_bytes,
                                          &lane->buffer));
    }
    return STATUS_OK;
}

/* The part of a run that one lane's turn needs. */
typedef struct {
    Product *product;
    Lane *lane;
    int queue;
    Box step;
    RunCounters *counters;
} Turn;

/* Brings in as much of a panel as the staging buffer has room for. */
static Status bring(const Turn *turn, Part part, bool *complete)
{
    Product *product = turn->product;
    const Panels *panels = &product->panels;
    const Plane *plane = &product->problem.planes[part];
    Lane *lane = turn->lane;
    Held *held = &lane->held[part];
    const Rectangle area = problem_area(&product->problem, part, &turn->step);
    if (memcmp(&held->area, &area, sizeof area) != 0 || held->data != plane->array.data)
        *held = (Held){area, 0, plane->array.data};

    const uint64_t pitch = panels->pitch[part], offset = panels->offset[part] + held->rows * pitch;
    Rectangle band = {area.row + held->rows, area.column, area.rows - held->rows, area.columns};
    if (lane->buffer)
        band.rows = min_u64(band.rows, (panels->staging_bytes - lane->staged) / pitch);
    char *to = lane->host + (lane->buffer ? lane->staged : offset);
    TRY(plane_load(&product->loader, plane, band, to, pitch));
    if (lane->buffer && band.rows) {
        const uint64_t bytes = round_up(band.rows * pitch, DEVICE_ALIGNMENT);
        TRY(product->device->backend->write(product->device, turn->queue, lane->buffer, offset, to,
                                            bytes));
        lane->staged += bytes;
        turn->counters->bytes_to_device += bytes;
    }
    held->rows += band.rows;
    *complete = held->rows == area.rows;
    return STATUS_OK;
}

/* Takes the step's next piece. False if none is left. */
static bool next_piece(const Turn *turn, Gemm *gemm, bool *complete)
{
    Product *product = turn->product;
    Lane *lane = turn->lane;
    const uint64_t rows = product->panels.launch_rows, columns = product->panels.launch_columns;
    Box box = turn->step;
    const uint64_t across = divide_up(box.size[AXIS_N], columns);
    const uint64_t count = divide_up(box.size[AXIS_M], rows) * across;
    *complete = lane->launches + 1 >= count;
    if (lane->launches == count)
        return false;
    const uint64_t row = lane->launches / across * rows, column = lane->launches % across * columns;
    box.start[AXIS_M] += row;
    box.start[AXIS_N] += column;
    box.size[AXIS_M] = min_u64(rows, box.size[AXIS_M] - row);
    box.size[AXIS_N] = min_u64(columns, box.size[AXIS_N] - column);
    *gemm = describe(product, lane, &turn->step, &box);
    lane->launches++;
    product->done += (double)gemm->m * (double)gemm->n * (double)gemm->k;
    return true;
}

/* Takes the next rows of C. The queue runs in order, so this turn's uploads have left the staging
 * buffer before they arrive. */
static Download next_rows(const Turn *turn, bool *complete)
{
    const Product *product = turn->product;
    const Panels *panels = &product->panels;
    Lane *lane = turn->lane;
    const Rectangle area = problem_area(&product->problem, PART_C, &turn->step);
    const uint64_t pitch = panels->pitch[PART_C], first = lane->rows_fetched;
    const uint64_t rows =
        lane->buffer ? min_u64(area.rows - first, panels->staging_bytes / pitch) : area.rows;
    lane->arriving = (Rectangle){area.row + first, area.column, rows, area.columns};
    lane->rows_fetched += rows;
    *complete = lane->rows_fetched == area.rows;
    if (!lane->buffer)
        return (Download){0};
    turn->counters->bytes_from_device += rows * pitch;
    return (Download){panels->offset[PART_C] + first * pitch, lane->host, rows * pitch};
}

/* Takes the lane's step as far as one turn can. */
static Status advance(const Turn *turn)
{
    TRACE_FOR("submit", "panel", turn->lane->step + 1);
    const Product *product = turn->product;
    const bool *in_place = product->panels.in_place;
    const bool last = ends_sum(product, &turn->step);
    Lane *lane = turn->lane;
    bool complete = true;
    lane->busy = true;
    lane->staged = 0;
    for (Part part = 0; complete && part < PART_C; part++) {
        if (problem_has(&product->problem, part) && !in_place[part] && (last || part != PART_BIAS))
            TRY(bring(turn, part, &complete));
    }
    Gemm gemm;
    const Launch launch = {.module = product->module, .gemm = &gemm};
    const bool launches = complete && next_piece(turn, &gemm, &complete);
    const Download rows =
        complete && last && !in_place[PART_C] ? next_rows(turn, &complete) : (Download){0};
    TRY(device_launch_and_read(product->device, turn->queue, lane->buffer, &launch, launches,
                               rows));
    if (complete) {
        lane->step++;
        lane->launches = lane->rows_fetched = 0;
    }
    return STATUS_OK;
}

static Status collect(const Product *product, int queue, RunCounters *counters)
{
    Lane *lane = &product->lanes[queue];
    const Rectangle area = lane->arriving;
    if (!lane->busy)
        return STATUS_OK;
    lane->busy = false;
    lane->arriving = (Rectangle){0};
    TRY(product->device->backend->wait(product->device, queue, &counters->times));
    if (!area.rows || product->problem.discards_c)
        return STATUS_OK;
    return plane_store(&product->problem.planes[PART_C], area,
                       lane->host + (lane->buffer ? 0 : product->panels.offset[PART_C]),
                       product->panels.pitch[PART_C]);
}

static void deal_steps(Product *product)
{
    const Panels *panels = &product->panels;
    const uint64_t tiles = panels_tiles(panels), lanes = (uint64_t)panels->lanes;
    uint64_t tile = 0;
    for (uint64_t i = 0; i < lanes; i++) {
        Lane *lane = &product->lanes[i];
        lane->step = tile * panels->count[AXIS_K];
        tile += tiles / lanes + (i < tiles % lanes);
        lane->end_step = tile * panels->count[AXIS_K];
        for (Part part = 0; !product->options.resident && part < PART_C; part++) {
            if (part != PART_B || !product->problem.form.constant_b)
                lane->held[part].rows = 0;
        }
    }
    product->done = 0;
}

static Status take_turns(Product *product, RunCounters *counters)
{
    if (!product->lanes)
        TRY(allocate_lanes(product));
    if (product->borrows) { /* others have used it since the last run */
        product->lanes->buffer = product->lent;
        memset(product->lanes->held, 0, sizeof product->lanes->held);
    }
    deal_steps(product);
    for (bool working = true; working;) {
        working = false;
        for (int queue = 0; queue < product->panels.lanes; queue++) {
            Lane *lane = &product->lanes[queue];
            TRY(collect(product, queue, counters));
            if (lane->step == lane->end_step)
                continue;
            TRY(poll_product(product));
            const Box step = panels_step(&product->panels, &product->problem.form, lane->step);
            TRY(advance(&(Turn){product, lane, queue, step, counters}));
            working = true;
        }
    }
    return STATUS_OK;
}

/* After a failure: the device must be done with the buffers before they go. */
static void abandon_lanes(Product *product)
{
    const Error error = *error_last();
    for (int queue = 0; product->lanes && queue < product->panels.lanes; queue++) {
        if (product->lanes[queue].busy)
            product->device->backend->wait(product->device, queue, &(DeviceTimes){0});
    }
    free_lanes(product);
    *error_last() = error;
}

static Status run_directly(Product *product, RunCounters *counters)
{
    Device *device = product->device;
    const Plane *planes = product->problem.planes;
    product->direct.a.address = (uintptr_t)planes[PART_A].array.data;
    product->direct.b.address = (uintptr_t)planes[PART_B].array.data;
    product->direct.bias.address = (uintptr_t)planes[PART_BIAS].array.data;
    product->direct.c.address = (uintptr_t)planes[PART_C].array.data;
    TRY(device->backend->launch(device, 0, product->lent, &product->direct_launch, 1));
    return device->backend->wait(device, 0, &counters->times);
}

Status product_run(Product *product, RunCounters *counters)
{
    if (product->is_direct)
        return run_directly(product, counters);
    if (product->is_empty)
        return STATUS_OK;
    const Status status = take_turns(product, counters);
    if (status != STATUS_OK)
        abandon_lanes(product);
    return status;
}
