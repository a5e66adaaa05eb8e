/* A task is a rectangle of C, for which one thread packs its own part of B and goes through all of
 * k. So threads never wait for one another inside a product. Where C is too small to share, a task
 * is some of the passes instead, whose sums are then added in the same order. */
#include "backend/cpu/gemm/multiplier.h"

#include <stdlib.h>

#define PAGE_BYTES 4096
#define LINE_BYTES 64
/* Fewer partial sums than this are added up by one thread. */
#define SHARED_ADDITIONS 16384

typedef struct {
    Module base;
    Blocking blocking;
    int64_t scratch_bytes, a_bytes, b_bytes; /* for a thread; the rest of its scratch is sums */
    Workspace constant_b;                    /* pass after pass, once it is packed */
    /* A thin product is as fast as A can be read. Run again, it starts from the end where it
     * stopped, which is the part of A that is still in the cache. */
    bool goes_up;
} Product;

typedef struct {
    const Product *product;
    Gemm gemm;
    Follower follower;
    char *scratch, *partials;
    int64_t row_parts, column_parts, pass_parts, passes, panels;
} Work;

typedef struct {
    int64_t first, count;
} Span;

static int64_t parts_of(int64_t length, int64_t part)
{
    return length <= part ? 1 : (int64_t)divide_up((uint64_t)length, (uint64_t)part);
}

/* One of `parts` nearly equal spans of `count` things. */
static Span share_of(int64_t count, int64_t parts, int64_t index)
{
    if (parts == 1)
        return (Span){0, count};
    const int64_t each = count / parts, more = count % parts;
    return (Span){index * each + (index < more ? index : more), each + (index < more)};
}

static int64_t whole_lines(int64_t bytes)
{
    return (bytes + LINE_BYTES - 1) & -LINE_BYTES;
}

static char *element_of(Matrix matrix, int64_t row, int64_t column, size_t size)
{
    return operand_host_memory(matrix.address + (uint64_t)row * matrix.row_stride +
                               (uint64_t)column * size);
}

static void set_pass(GemmPass *pass, const Work *work, int64_t index, Span columns, char *scratch)
{
    const Product *product = work->product;
    const Blocking *blocking = &product->blocking;
    const Gemm *gemm = &work->gemm;
    const Precision precision = blocking->form.precision;
    const int64_t first_step = index * blocking->depth, n = (int64_t)gemm->n;
    pass->blocking = blocking;
    pass->a =
        (Stored){operand_host_memory(gemm->a.address), (int64_t)gemm->a.row_stride, precision};
    pass->b =
        (Stored){operand_host_memory(gemm->b.address), (int64_t)gemm->b.row_stride, precision};
    pass->first_step = first_step;
    pass->depth = (int64_t)min_u64((uint64_t)blocking->depth, gemm->k - (uint64_t)first_step);
    pass->first_column = columns.first;
    pass->columns = columns.count;
    pass->tile_columns = blocking_tile_columns(blocking, columns.first, columns.count, n);
    pass->columns_in_place = pass_columns_in_place(pass);
    pass->packed_a = scratch;
    pass->packed_b = blocking->form.constant_b
                         ? (char *)product->constant_b.start + index * pass_b_bytes(blocking, n) +
                               pass_b_bytes(blocking, columns.first)
                         : scratch + product->a_bytes;
}

static bool is_plain(const GemmForm *form, const Gemm *gemm)
{
    return form->bias == BIAS_NONE && form->activation == ACTIVATION_NONE &&
           form->epilogue == EPILOGUE_ACTIVATE && gemm_outputs_sums(form) && gemm->alpha == 1;
}

static bool leaves_c_unwritten(const Work *work)
{
    return work->gemm.transient && work->follower.call &&
           gemm_outputs_sums(&work->product->blocking.form);
}

/* Makes results of the sums, which are either in C or the thread's to overwrite. */
static void finish_part(const Work *work, Span rows, Span columns, Matrix sums, int thread)
{
    const Blocking *blocking = &work->product->blocking;
    const GemmForm *form = &blocking->form;
    const Gemm *gemm = &work->gemm;
    const size_t size = precision_size(form->output);
    const Matrix c = {(uintptr_t)element_of(gemm->c, rows.first, columns.first, size),
                      gemm->c.row_stride};
    const Matrix values = leaves_c_unwritten(work) ? sums : c;
    if (!gemm->pauses && !is_plain(form, gemm)) {
        const int64_t bias_column = form->bias == BIAS_ALONG_ROWS ? columns.first : 0;
        blocking->support->finish(&(Finishing){
            .form = form,
            .rows = rows.count,
            .columns = columns.count,
            .sums = operand_host_memory(sums.address),
            .sums_row_bytes = (int64_t)sums.row_stride,
            .bias = form->bias == BIAS_NONE
                        ? NULL
                        : element_of(gemm->bias, rows.first, bias_column, sizeof(float)),
            .c = operand_host_memory(values.address),
            .saved = element_of(gemm->saved, rows.first, columns.first, size),
            .bias_row_bytes = (int64_t)gemm->bias.row_stride,
            .c_row_bytes = (int64_t)values.row_stride,
            .saved_row_bytes = (int64_t)gemm->saved.row_stride,
            .alpha = gemm->alpha,
            .beta = gemm->beta});
    } else if (values.address != sums.address) {
        for (int64_t row = 0; row < rows.count; row++)
            memcpy(element_of(values, row, 0, size), element_of(sums, row, 0, size),
                   (size_t)columns.count * size);
    }
    if (work->follower.call)
        work->follower.call(work->follower.context,
                            &(FinishedPart){(uint64_t)rows.first, (uint64_t)columns.first,
                                            (uint64_t)rows.count, (uint64_t)columns.count, values},
                            thread);
}

static Span columns_of(const Work *work, int64_t part)
{
    const int64_t panel = work->product->blocking.panel_columns;
    const Span panels = share_of(work->panels, work->column_parts, part);
    const int64_t first = panels.first * panel;
    return (Span){first, (int64_t)min_u64((uint64_t)(panels.count * panel), work->gemm.n - first)};
}

static Span group_at(Span rows, int64_t offset)
{
    return (Span){rows.first + offset, (int64_t)min_u64(GROUP_ROWS, rows.count - offset)};
}

static void multiply_group(const GemmPass *pass, Span group, Matrix sums, bool adds)
{
    pass_multiply(pass, group.first, group.count, operand_host_memory(sums.address),
                  (int64_t)sums.row_stride, adds);
}

static Status run_rectangle(void *context, uint64_t task, int thread)
{
    const Work *work = context;
    const Product *product = work->product;
    const GemmForm *form = &product->blocking.form;
    const int64_t across = work->column_parts, down = across == 1 ? task : task / across;
    const Span rows = share_of((int64_t)work->gemm.m, work->row_parts, down);
    const Span columns = columns_of(work, (int64_t)task - down * across);
    const int64_t size = product->blocking.size;
    char *const scratch = work->scratch + thread * product->scratch_bytes;
    const Matrix own = {(uintptr_t)(scratch + product->a_bytes + product->b_bytes),
                        (uint64_t)whole_lines(columns.count * size)};
    const bool in_c = gemm_outputs_sums(form) &&
                      (work->gemm.continues || work->passes > 1 || !leaves_c_unwritten(work));
    for (int64_t index = 0; index < work->passes; index++) {
        GemmPass pass;
        set_pass(&pass, work, index, columns, scratch);
        if (!form->constant_b)
            pass_pack_b(&pass);
        const int64_t last = (rows.count - 1) / GROUP_ROWS * GROUP_ROWS;
        for (int64_t walked = 0; walked <= last; walked += GROUP_ROWS) {
            const int64_t offset = product->goes_up ? last - walked : walked;
            const Span group = group_at(rows, offset);
            Matrix sums = in_c ? work->gemm.c : own;
            sums.address =
                (uintptr_t)(in_c ? element_of(sums, group.first, columns.first, size)
                                 : element_of(sums, work->passes > 1 ? offset : 0, 0, size));
            multiply_group(&pass, group, sums, index > 0 || work->gemm.continues);
            if (index + 1 == work->passes)
                finish_part(work, group, columns, sums, thread);
        }
    }
    return STATUS_OK;
}

static Matrix partial_sums(const Work *work, int64_t pass, int64_t row, int64_t column)
{
    const int64_t size = work->product->blocking.size;
    const int64_t width = whole_lines((int64_t)work->gemm.n * size);
    return (Matrix){
        (uintptr_t)(work->partials + (pass * (int64_t)work->gemm.m + row) * width + column * size),
        (uint64_t)width};
}

static Status run_passes(void *context, uint64_t task, int thread)
{
    const Work *work = context;
    const Span passes = share_of(work->passes, work->pass_parts, (int64_t)task);
    const Span rows = {0, (int64_t)work->gemm.m};
    for (int64_t index = passes.first; index < passes.first + passes.count; index++) {
        for (int64_t part = 0; part < work->column_parts; part++) {
            const Span columns = columns_of(work, part);
            GemmPass pass;
            set_pass(&pass, work, index, columns,
                     work->scratch + thread * work->product->scratch_bytes);
            if (!pass.blocking->form.constant_b)
                pass_pack_b(&pass);
            for (int64_t row = 0; row < rows.count; row += GROUP_ROWS)
                multiply_group(&pass, group_at(rows, row),
                               partial_sums(work, index, row, columns.first), false);
        }
    }
    return STATUS_OK;
}

static Status add_passes(void *context, uint64_t task, int thread)
{
    const Work *work = context;
    const Span rows = share_of((int64_t)work->gemm.m, work->row_parts, (int64_t)task);
    const Span columns = {0, (int64_t)work->gemm.n};
    const Matrix sums = partial_sums(work, 0, rows.first, 0);
    const size_t size = (size_t)work->product->blocking.size;
    void (*const add)(void *, const void *, int64_t) = work->product->blocking.support->add;
    for (int64_t row = 0; row < rows.count && work->gemm.continues; row++)
        add(element_of(sums, row, 0, size), element_of(work->gemm.c, rows.first + row, 0, size),
            columns.count);
    for (int64_t pass = 1; pass < work->passes; pass++)
        add(operand_host_memory(sums.address),
            operand_host_memory(partial_sums(work, pass, rows.first, 0).address),
            rows.count * (int64_t)(sums.row_stride / size));
    finish_part(work, rows, columns, sums, thread);
    return STATUS_OK;
}

static Status reserve(Workspace *space, uint64_t bytes)
{
    if (bytes <= space->bytes)
        return STATUS_OK;
    /* In one huge page, a block of B spreads evenly over the sets of the cache. */
    bytes = bytes > HUGE_PAGE / 8 ? round_up(bytes, HUGE_PAGE) : bytes;
    void *start = pages_allocate(bytes);
    if (!start)
        return FAIL_NO_MEMORY();
    pages_free(space->start, space->bytes);
    *space = (Workspace){start, bytes};
    return STATUS_OK;
}

static Status pack_constant_b(Product *product, const Work *work)
{
    const Span columns = {0, (int64_t)work->gemm.n};
    TRY(reserve(&product->constant_b,
                (uint64_t)(work->passes * pass_b_bytes(&product->blocking, columns.count))));
    for (int64_t index = 0; index < work->passes; index++) {
        GemmPass pass;
        set_pass(&pass, work, index, columns, NULL);
        pass_pack_b(&pass);
    }
    return STATUS_OK;
}

/* At least `fewest` parts, and a multiple of the threads' share, but no empty ones. */
static int64_t count_parts(int64_t fewest, int64_t threads, int64_t things)
{
    const int64_t parts = threads == 1 ? fewest : (int64_t)round_up(fewest, threads);
    return parts < things ? parts : things;
}

Status multiplier_run(Multiplier *multiplier, const Launch *launch, uint64_t base,
                      const Follower *follower)
{
    /* A module is constant to its users, but remembers a constant B and its direction. */
    Product *product = (Product *)launch->module;
    const Blocking *blocking = &product->blocking;
    const Split split = blocking->split;
    const int64_t m = (int64_t)launch->gemm->m, n = (int64_t)launch->gemm->n;
    Work work = {.product = product,
                 .gemm = *launch->gemm,
                 .follower = follower ? *follower : (Follower){0},
                 .scratch = multiplier->scratch.start,
                 .partials = multiplier->partials.start,
                 .passes = parts_of((int64_t)launch->gemm->k, blocking->depth),
                 .panels = parts_of(n, blocking->panel_columns)};
    Matrix *const matrices[] = {&work.gemm.a, &work.gemm.b, &work.gemm.c, &work.gemm.bias,
                                &work.gemm.saved};
    for (size_t i = 0; i < COUNT_OF(matrices); i++)
        matrices[i]->address += base;
    work.row_parts = count_parts(parts_of(m, blocking->most_rows), split.rows, m);
    work.column_parts =
        count_parts(parts_of(n, blocking->most_columns), split.columns, work.panels);
    product->goes_up = blocking->dots == DOTS_EVERYWHERE && !product->goes_up;
    if (blocking->form.constant_b && !product->constant_b.start)
        TRY(pack_constant_b(product, &work));
    if (split.passes == 1 || work.passes == 1)
        return pool_run_if(split.rows * split.columns > 1, multiplier->pool,
                           (uint64_t)(work.row_parts * work.column_parts), run_rectangle, &work);

    work.pass_parts = count_parts(1, split.passes, work.passes);
    work.row_parts = count_parts(1, m * n * work.passes > SHARED_ADDITIONS ? split.passes : 1, m);
    TRY(pool_run(multiplier->pool, (uint64_t)work.pass_parts, run_passes, &work));
    return pool_run(multiplier->pool, (uint64_t)work.row_parts, add_passes, &work);
}

static Status reserve_for(Multiplier *multiplier, Product *product)
{
    const Blocking *blocking = &product->blocking;
    const GemmForm *form = &blocking->form;
    const int64_t columns = (int64_t)min_u64(form->n, (uint64_t)blocking->most_columns);
    const int64_t sum_rows = blocking->most_rows == INT64_MAX ? GROUP_ROWS : blocking->most_rows;
    product->a_bytes = whole_lines(pass_a_bytes(blocking));
    product->b_bytes = form->constant_b ? 0 : whole_lines(pass_b_bytes(blocking, columns));
    /* The page between threads is for the prefetcher. */
    product->scratch_bytes =
        (int64_t)round_up(product->a_bytes + product->b_bytes +
                              sum_rows * whole_lines(columns * blocking->size) + PAGE_BYTES,
                          PAGE_BYTES);
    TRY(reserve(&multiplier->scratch,
                (uint64_t)product->scratch_bytes * (uint64_t)pool_threads(multiplier->pool)));
    if (blocking->split.passes == 1)
        return STATUS_OK;
    return reserve(&multiplier->partials,
                   divide_up(form->k, (uint64_t)blocking->depth) * form->m *
                       (uint64_t)whole_lines((int64_t)form->n * blocking->size));
}

Status multiplier_prepare(Multiplier *multiplier, const GemmForm *form, GemmPlan *plan,
                          Module **module)
{
    Product chosen = {.base.is_product = true};
    TRY(blocking_choose(&multiplier->tier, form, pool_threads(multiplier->pool), &chosen.blocking,
                        plan));
    TRY(reserve_for(multiplier, &chosen));
    Product *product = malloc(sizeof *product);
    if (!product)
        return FAIL_NO_MEMORY();
    *product = chosen;
    *module = (Module *)product;
    return STATUS_OK;
}

void multiplier_release(Module *module)
{
    Product *product = (Product *)module;
    pages_free(product->constant_b.start, product->constant_b.bytes);
    free(product);
}

Multiplier multiplier_create(Pool *pool)
{
    return (Multiplier){.pool = pool, .tier = tier_find()};
}

void multiplier_free(Multiplier *multiplier)
{
    pages_free(multiplier->scratch.start, multiplier->scratch.bytes);
    pages_free(multiplier->partials.start, multiplier->partials.bytes);
}
