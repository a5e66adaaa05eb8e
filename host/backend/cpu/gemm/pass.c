#include "backend/cpu/gemm/blocking.h"

/* Rows of B that go to every panel before the next rows do, so that B is read in long runs. */
enum { COPIED_STEPS = 8 };
/* Aligned rows of B that span no more panels than this are as good as packed. */
enum { COMPACT_PANELS = 4 };
/* Keeps packed rows from falling on the same sets of the cache. */
enum { SKEW_BYTES = 64 };

static int64_t lesser(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static Stored stored_at(Stored matrix, int64_t row, int64_t column)
{
    matrix.data += row * matrix.row_bytes + column * (int64_t)precision_size(matrix.precision);
    return matrix;
}

static int64_t packed_row_bytes(const Blocking *blocking)
{
    return blocking->depth * blocking->size + SKEW_BYTES;
}

/* The dot kernels' columns take the place of a panel, or follow a narrow one. */
int64_t pass_b_bytes(const Blocking *blocking, int64_t columns)
{
    return (int64_t)round_up((uint64_t)columns, (uint64_t)blocking->panel_columns) *
           packed_row_bytes(blocking);
}

int64_t pass_a_bytes(const Blocking *blocking)
{
    return (GROUP_ROWS + TILE_MAX_ROWS) * packed_row_bytes(blocking) * (blocking->pairs ? 2 : 1);
}

static uint32_t pair_of(const float *first, const float *second)
{
    return scalar_bits(*first) >> 16 | (second ? scalar_bits(*second) & 0xffff0000U : 0);
}

/* Each two steps of a widened panel become one of bf16 pairs, in place. */
static void pair_steps(float *panel, int64_t width, int64_t depth)
{
    for (int64_t k = 0; k < depth; k += 2) {
        const float *from = panel + k * width;
        for (int64_t j = 0; j < width; j++)
            panel[k / 2 * width + j] =
                scalar_from_bits(pair_of(from + j, k + 1 < depth ? from + width + j : NULL));
    }
}

/* The rows of `from` have zeros after an odd depth. */
static void pair_columns(float *restrict to, const float *restrict from, int64_t row_floats,
                         int64_t rows, int64_t depth)
{
    for (int64_t row = 0; row < rows; row++, to += row_floats, from += row_floats) {
        for (int64_t k = 0; 2 * k < depth; k++)
            to[k] = scalar_from_bits(pair_of(from + 2 * k, from + 2 * k + 1));
    }
}

int64_t pass_columns_in_place(const GemmPass *pass)
{
    const Blocking *blocking = pass->blocking;
    const int64_t lanes = blocking->block.kernels->lanes;
    const uintptr_t misaligned = ((uintptr_t)pass->b.data | (uintptr_t)pass->b.row_bytes) &
                                 (uintptr_t)(lanes * blocking->size - 1);
    const bool compact =
        !misaligned &&
        pass->b.row_bytes <= COMPACT_PANELS * blocking->panel_columns * blocking->size + SKEW_BYTES;
    const bool packs = blocking->packs_b == PACKS_B_ALWAYS ||
                       (blocking->packs_b == PACKS_B_UNLESS_COMPACT && !compact);
    return packs ? 0 : pass->tile_columns & -lanes;
}

static int64_t panel_width(const GemmPass *pass, int64_t column)
{
    const Blocking *blocking = pass->blocking;
    const int64_t lanes = blocking->block.kernels->lanes;
    return blocking->pads ? blocking->panel_columns
                          : lesser(blocking->panel_columns,
                                   (pass->tile_columns - column + lanes - 1) & -lanes);
}

static char *packed_column(const GemmPass *pass, int64_t column)
{
    return pass->packed_b + column * packed_row_bytes(pass->blocking);
}

static void pack_panels(const GemmPass *pass)
{
    const Blocking *blocking = pass->blocking;
    const int64_t first = pass->columns_in_place, end = pass->tile_columns;
    const int64_t panel = blocking->panel_columns;
    const SupportKernels *packers = blocking->block.kernels->support;
    const int64_t steps = blocking->form.transpose_b ? pass->depth : COPIED_STEPS;
    if (blocking->pads && end % panel)
        memset(packed_column(pass, end - end % panel), 0,
               (size_t)(panel * pass->depth * blocking->size));
    for (int64_t k = 0; k < pass->depth && first < end; k += steps) {
        for (int64_t j = first; j < end; j += panel) {
            const int64_t width = panel_width(pass, j) * blocking->size,
                          columns = lesser(panel, end - j);
            const int64_t step = pass->first_step + k, column = pass->first_column + j;
            char *const to = packed_column(pass, j) + k * width;
            if (blocking->form.transpose_b)
                packers->transpose(to, width, stored_at(pass->b, column, step), columns,
                                   pass->depth);
            else
                packers->copy(to, width, stored_at(pass->b, step, column),
                              lesser(steps, pass->depth - k), columns);
        }
    }
    for (int64_t j = first; j < end && blocking->pairs; j += panel)
        pair_steps((float *)packed_column(pass, j), panel_width(pass, j), pass->depth);
}

static bool dots_read_b_in_place(const Blocking *blocking)
{
    const GemmForm *form = &blocking->form;
    return form->transpose_b && form->precision == precision_of_sums(form->precision) &&
           !form->constant_b;
}

void pass_pack_b(const GemmPass *pass)
{
    const Blocking *blocking = pass->blocking;
    pack_panels(pass);
    const int64_t columns = pass->columns - pass->tile_columns;
    if (!columns || dots_read_b_in_place(blocking))
        return;
    char *const to = packed_column(pass, pass->tile_columns);
    const int64_t column = pass->first_column + pass->tile_columns;
    if (blocking->form.transpose_b)
        blocking->support->copy(to, packed_row_bytes(blocking),
                                stored_at(pass->b, column, pass->first_step), columns, pass->depth);
    else
        blocking->support->transpose(to, packed_row_bytes(blocking),
                                     stored_at(pass->b, pass->first_step, column), pass->depth,
                                     columns);
}

/* Sets the tile's A to the group's first row. */
static void place_a(const GemmPass *pass, int64_t first_row, int64_t rows, Microtile *tile)
{
    const Blocking *blocking = pass->blocking;
    const bool transposed = blocking->form.transpose_a;
    const Stored a = transposed ? stored_at(pass->a, pass->first_step, first_row)
                                : stored_at(pass->a, first_row, pass->first_step);
    const int64_t spare_rows = blocking->pads ? (GROUP_ROWS - rows) % blocking->block.rows : 0;
    if (!blocking->packs_a && !spare_rows) {
        tile->a = a.data;
        tile->a_row = transposed ? blocking->size : a.row_bytes;
        tile->a_step = transposed ? a.row_bytes : blocking->size;
        return;
    }
    tile->a = pass->packed_a;
    tile->a_row = packed_row_bytes(blocking);
    tile->a_step = blocking->size;
    if (transposed)
        blocking->support->transpose(pass->packed_a, tile->a_row, a, pass->depth, rows);
    else
        blocking->support->copy(pass->packed_a, tile->a_row, a, rows, pass->depth);
    if (spare_rows)
        memset(pass->packed_a + rows * tile->a_row, 0, (size_t)(spare_rows * tile->a_row));
}

/* One block's rows, across the panels. They stay in the first-level cache while B streams past. */
static void multiply_panels(const GemmPass *pass, Microtile *tile, int kernel_rows, char *c)
{
    const Blocking *blocking = pass->blocking;
    const TileKernels *kernels = blocking->block.kernels;
    Microkernel *const *const by_vectors = kernels->tiles[kernel_rows - 1];
    const int64_t in_place = pass->columns_in_place, panel = blocking->panel_columns;
    const int64_t size = blocking->size;
    const char *const b =
        in_place ? stored_at(pass->b, pass->first_step, pass->first_column).data : pass->packed_b;
    const int64_t b_column = in_place ? size : packed_row_bytes(blocking);
    Microkernel *const whole = by_vectors[blocking->block.vectors - 1];
    tile->upcoming = tile->a + kernel_rows * tile->a_row;
    tile->b_stride = in_place ? pass->b.row_bytes : panel * size;
    tile->columns = (int)panel;
    int64_t j = 0;
    for (; j + panel <= (in_place ? in_place : pass->tile_columns); j += panel) {
        tile->b = b + j * b_column;
        tile->c = c + j * size;
        whole(tile);
        tile->upcoming += tile->a_row;
    }
    /* What is left takes narrower kernels, and a last part of a vector is always packed. */
    const int lane_bits = __builtin_ctz((unsigned)kernels->lanes);
    for (int64_t width; j < pass->tile_columns; j += width) {
        width = j < in_place ? in_place - j : panel_width(pass, j);
        tile->b = j < in_place ? b + j * size : packed_column(pass, j);
        tile->b_stride = j < in_place ? tile->b_stride : width * size;
        for (int64_t done = 0, vectors; done < width; done += vectors << lane_bits) {
            for (vectors = (width - done) >> lane_bits; !by_vectors[vectors - 1];)
                vectors--;
            tile->c = c + (j + done) * size;
            tile->columns = (int)lesser(vectors << lane_bits, pass->tile_columns - j - done);
            by_vectors[vectors - 1](tile);
            tile->b += (vectors << lane_bits) * size;
        }
    }
}

static void multiply_tiles(const GemmPass *pass, Microtile *tile, int rows, char *c)
{
    const Blocking *blocking = pass->blocking;
    const int block_rows = blocking->block.rows;
    if (blocking->pairs) {
        char *const pairs = pass->packed_a + pass_a_bytes(blocking) / 2;
        pair_columns((float *)pairs, (const float *)tile->a, tile->a_row / REAL_BYTES,
                     blocking->pads ? (int64_t)round_up(rows, block_rows) : rows, pass->depth);
        tile->a = pairs;
    }
    tile->depth = blocking->pairs ? (pass->depth + 1) / 2 : pass->depth;
    /* Unless they are padded, blocks share the rows evenly, so that none has too few sums. */
    for (int blocks = (rows + block_rows - 1) / block_rows; blocks; blocks--) {
        const int kernel_rows = blocking->pads || rows == blocks * block_rows
                                    ? block_rows
                                    : (rows + blocks - 1) / blocks;
        tile->rows = (int)lesser(kernel_rows, rows);
        multiply_panels(pass, tile, kernel_rows, c);
        tile->a += tile->rows * tile->a_row;
        c += tile->rows * tile->c_row;
        rows -= tile->rows;
    }
}

static void multiply_dots(const GemmPass *pass, Microtile *tile, int64_t rows, char *c)
{
    const Blocking *blocking = pass->blocking;
    const int64_t first = pass->tile_columns;
    const bool in_place = dots_read_b_in_place(blocking);
    const char *const a = tile->a;
    const char *const b =
        in_place ? stored_at(pass->b, pass->first_column + first, pass->first_step).data
                 : packed_column(pass, first);
    tile->b_stride = in_place ? pass->b.row_bytes : packed_row_bytes(blocking);
    tile->depth = pass->depth;
    for (int64_t row = 0; row < rows; row += DOT_MAX_SIDE) {
        const int height = (int)lesser(DOT_MAX_SIDE, rows - row);
        const int64_t widest = lesser(DOT_MAX_SIDE, blocking->support->dot_sums / height);
        tile->a = a + row * tile->a_row;
        for (int64_t j = first; j < pass->columns; j += widest) {
            tile->b = b + (j - first) * tile->b_stride;
            tile->c = c + row * tile->c_row + j * blocking->size;
            blocking->support->dots[height - 1][lesser(widest, pass->columns - j) - 1](tile);
        }
    }
    tile->a = a;
}

/* One Microtile is changed in place throughout: copying it would wait for the stores to C. */
void pass_multiply(const GemmPass *pass, int64_t first_row, int64_t rows, char *sums,
                   int64_t sums_row_bytes, bool adds)
{
    Microtile tile;
    tile.c_row = sums_row_bytes;
    tile.adds = adds;
    place_a(pass, first_row, rows, &tile);
    if (pass->tile_columns < pass->columns)
        multiply_dots(pass, &tile, rows, sums);
    if (pass->tile_columns)
        multiply_tiles(pass, &tile, (int)rows, sums);
}
