/* For processors: a group of one work-item computes a tile of C. It copies DEPTH of k at a time
 * into local memory, widened and in one layout whatever the transposes, and sums one block of the
 * tile after another in registers. Every element is one chain of multiply-adds in the order of k.
 * The host defines BLOCK_ROWS, BLOCK_COLUMNS    the register block; the columns are a multiple of
 * LANES; PASSES_DOWN, PASSES_ACROSS   the blocks of a tile; DEPTH                        a multiple
 * of 2 * LANES. */
#include "product_common.cl"

#define TILE_ROWS (PASSES_DOWN * BLOCK_ROWS)
#define TILE_COLUMNS (PASSES_ACROSS * BLOCK_COLUMNS)
#define BLOCK_WIDTH (BLOCK_COLUMNS / LANES)
#define BLOCK_VECTORS (BLOCK_ROWS * BLOCK_WIDTH)
/* The extra vector puts steps of k that are written together into different sets of the cache. */
#define A_PITCH (TILE_ROWS / LANES + 1)
#define B_PITCH (TILE_COLUMNS / LANES + 1)

/* The lines, which are rows of A or columns of B, that a group works on. */
typedef struct {
    uint first, count;
    uint padded; /* to whole passes and vectors */
} Span;

INLINE Span find_span(uint tile, uint total, uint pass_size, uint passes)
{
    const uint first = tile * passes * pass_size, count = min(total - first, passes * pass_size);
    const uint used = passes == 1 ? pass_size : divide_up(count, pass_size) * pass_size;
    return (Span){first, count, divide_up(used, LANES) * LANES};
}

INLINE void stage_along_lines(local Vector *panel, uint pitch, global const uchar *from,
                              ulong k_step, uint format, Span span, uint depth)
{
    const uint width = span.padded / LANES;
    for (uint i = 0; i < depth * width; i++) {
        const uint k = i / width, line = i % width * LANES;
        Vector values = 0;
        if (line < span.count)
            values =
                first_lanes(load_aligned(from + k * k_step + line * format_size(format), format),
                            span.count - line);
        panel[k * pitch + i % width] = values;
    }
}

/* Two vectors of a line at a time, so that the rows of the panel that are written stay in cache. */
INLINE void stage_along_k(local Vector *panel, uint pitch, global const uchar *from,
                          ulong line_step, uint format, Span span, uint depth)
{
    for (uint pair = 0; pair < depth; pair += 2 * LANES) {
        for (uint i = 0; i < 2 * span.padded; i++) {
            const uint line = i / 2, k = pair + i % 2 * LANES;
            Lanes loaded = {(Vector)0};
            if (line < span.count && k < depth)
                loaded.vector =
                    load_aligned(from + line * line_step + k * format_size(format), format);
            local Real *to = (local Real *)(panel + k * pitch) + line;
            EACH_LANE to[lane * pitch * LANES] = loaded.values[lane];
        }
    }
}

INLINE void stage(local Vector *panel, uint pitch, global const uchar *memory, View view,
                  uint format, Span span, uint first_k, uint depth)
{
    global const uchar *from = memory + view_offset(view, span.first, first_k);
    if (view.column_step == format_size(format))
        stage_along_k(panel, pitch, from, view.row_step, format, span, depth);
    else
        stage_along_lines(panel, pitch, from, view.column_step, format, span, depth);
}

INLINE void multiply_block(Vector *sums, local const Real *a, local const Vector *b, uint depth)
{
    Vector block[BLOCK_VECTORS];
    UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) block[i] = sums[i];
    BY_FOURS for (uint k = 0; k < depth; k++, a += A_PITCH * LANES, b += B_PITCH)
    {
        UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) block[i] =
            multiply_add(a[i / BLOCK_WIDTH], b[i % BLOCK_WIDTH], block[i]);
    }
    UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) sums[i] = block[i];
}

/* The same for a block's first rows. */
INLINE void multiply_rows(Vector *sums, local const Real *a, local const Vector *b, uint depth,
                          uint rows)
{
    Vector block[BLOCK_VECTORS];
    UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) block[i] = sums[i];
    ROLLED for (uint k = 0; k < depth; k++, a += A_PITCH * LANES, b += B_PITCH)
    {
        UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++)
        {
            if (i / BLOCK_WIDTH < rows)
                block[i] = multiply_add(a[i / BLOCK_WIDTH], b[i % BLOCK_WIDTH], block[i]);
        }
    }
    UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) sums[i] = block[i];
}

/* The vectors of a transposed C must be gathered. */
INLINE Vector earlier_sums(global const uchar *spare, View sums, uint row, uint column, uint count)
{
    global const uchar *from = spare + view_offset(sums, row, column);
    if (sums.column_step != sizeof(Real))
        return gather(from, sums.column_step, FORMAT_FP32, count);
    return *(global const Vector *)from;
}

/* Where vector i of a block lies in the tile. */
INLINE uint row_in_tile(uint down, uint i)
{
    return down * BLOCK_ROWS + i / BLOCK_WIDTH;
}

INLINE uint column_in_tile(uint across, uint i)
{
    return across * BLOCK_COLUMNS + i % BLOCK_WIDTH * LANES;
}

/* With one pass each way the indices are constants, and the sums stay in registers. */
#define EACH_PASS                                                                                  \
    for (uint across = 0;                                                                          \
         across < (PASSES_ACROSS == 1 ? 1 : divide_up(columns.count, BLOCK_COLUMNS)); across++)    \
        for (uint down = 0; down < (PASSES_DOWN == 1 ? 1 : divide_up(rows.count, BLOCK_ROWS));     \
             down++)

kernel __attribute__((reqd_work_group_size(1, 1, 1))) void
product_serial(global uchar *memory, global uchar *spare, const ProductJob job)
{
    local Vector a_panel[DEPTH * A_PITCH], b_panel[DEPTH * B_PITCH];
    const uint tile = get_group_id(0), tiles_across = divide_up(job.n, TILE_COLUMNS);
    const Span rows = find_span(tile / tiles_across, job.m, BLOCK_ROWS, PASSES_DOWN);
    const Span columns = find_span(tile % tiles_across, job.n, BLOCK_COLUMNS, PASSES_ACROSS);

    Vector sums[PASSES_ACROSS][PASSES_DOWN][BLOCK_VECTORS];
    EACH_PASS
    {
        UNROLLED for (uint i = 0; i < BLOCK_VECTORS; i++)
        {
            const uint row = row_in_tile(down, i), column = column_in_tile(across, i);
            Vector start = 0;
            if ((job.flags & JOB_CONTINUES) && row < rows.count && column < columns.count)
                start = earlier_sums(spare, job.sums, rows.first + row, columns.first + column,
                                     columns.count - column);
            sums[across][down][i] = start;
        }
    }

    for (uint first_k = 0; first_k < job.k; first_k += DEPTH) {
        const uint depth = min(job.k - first_k, (uint)DEPTH);
        stage(a_panel, A_PITCH, memory, job.a, job.input_format, rows, first_k, depth);
        stage(b_panel, B_PITCH, memory, job.b, job.input_format, columns, first_k, depth);
        EACH_PASS
        {
            const uint row = row_in_tile(down, 0);
            local const Real *a = (local const Real *)a_panel + row;
            local const Vector *b = b_panel + column_in_tile(across, 0) / LANES;
            if ((job.flags & JOB_TRIMS_ROWS) && row + BLOCK_ROWS > rows.count)
                multiply_rows(sums[across][down], a, b, depth, rows.count - row);
            else
                multiply_block(sums[across][down], a, b, depth);
        }
    }

    EACH_PASS
    {
        Vector *block = sums[across][down];
        ROLLED for (uint i = 0; i < BLOCK_VECTORS; i++)
        {
            const uint row = row_in_tile(down, i), column = column_in_tile(across, i);
            if (row < rows.count && column < columns.count)
                finish(memory, spare, &job, rows.first + row, columns.first + column,
                       columns.count - column, block[0]);
            ADVANCE(block, BLOCK_VECTORS);
        }
    }
}
