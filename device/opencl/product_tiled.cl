/* A work-group computes a tile of C. Two panels in local memory take turns: the next is
 * loaded into registers while this one is multiplied, so there is one barrier a panel, and no wait
 * for memory. Panels are widened, and have one layout whatever the transposes.
 *
 * Every element is one chain of multiply-adds in the order of k. The host defines
 *   BLOCK_ROWS, BLOCK_COLUMNS   the sums that a work-item holds: multiples of LANES;
 *   ITEMS_DOWN, ITEMS_ACROSS    the work-group: powers of two;
 *   DEPTH                       the part of k in a panel: a multiple of 2 * LANES. */
#include "product_group.cl"

#define TILE_ROWS (ITEMS_DOWN * BLOCK_ROWS)
#define TILE_COLUMNS (ITEMS_ACROSS * BLOCK_COLUMNS)
#define BLOCK_HEIGHT (BLOCK_ROWS / LANES)
#define BLOCK_WIDTH (BLOCK_COLUMNS / LANES)
#define BLOCK_VECTORS (BLOCK_ROWS * BLOCK_WIDTH)
/* The extra vector puts steps of k that are written together into different banks. */
#define PITCH(lines) ((lines) / LANES + 1)
#define PANEL_OF_A (DEPTH * PITCH(TILE_ROWS))
#define PANEL (PANEL_OF_A + DEPTH * PITCH(TILE_COLUMNS))
#define LOADS(lines) TURNS((lines)*DEPTH / LANES)
/* Neighbouring work-items that read one line along k. Two read a whole sector. */
#define RUN 2

/* A vector on its way from global to local memory. */
typedef struct {
    global const uchar *from;
    Bits bits;
} Load;

typedef struct {
    uint line, k;
} Spot;

/* Where a work-item's i-th vector lies in a panel. Its k is DEPTH or more if it has none. */
INLINE Spot find_spot(bool along_k, uint lines, uint i)
{
    const uint number = own_item() + i * GROUP_SIZE;
    if (along_k)
        return (Spot){number / RUN % lines, (number % RUN + number / (RUN * lines) * RUN) * LANES};
    return (Spot){number % (lines / LANES) * LANES, number / (lines / LANES)};
}

INLINE void aim(Load *loads, Factor factor, uint lines)
{
    UNROLLED for (uint i = 0; i < LOADS(lines); i++)
    {
        const Spot spot = find_spot(factor.along_k, lines, i);
        loads[i] = (Load){vector_address(factor, spot.line, spot.k, LANES), (Bits)0};
    }
}

/* Starts to load a panel, of which `depth` steps exist. */
INLINE void fetch(Load *loads, Factor factor, uint lines, uint format, uint depth)
{
    UNROLLED for (uint i = 0; i < LOADS(lines); i++)
    {
        if (find_spot(factor.along_k, lines, i).k < min(depth, (uint)DEPTH))
            loads[i].bits = load_bits(loads[i].from, format);
        loads[i].from += DEPTH * factor.k_step;
    }
}

INLINE void stage(local Vector *panel, const Load *loads, Factor factor, uint lines, uint format)
{
    UNROLLED for (uint i = 0; i < LOADS(lines); i++)
    {
        const Spot spot = find_spot(factor.along_k, lines, i);
        const Lanes loaded = {widen(loads[i].bits, format)};
        local Real *to = (local Real *)(panel + spot.k * PITCH(lines)) + spot.line;
        if (spot.k < DEPTH && factor.along_k) {
            EACH_LANE to[lane * PITCH(lines) * LANES] = loaded.values[lane];
        } else if (spot.k < DEPTH) {
            *(local Vector *)to = loaded.vector;
        }
    }
}

/* Where the work-item is in its group. Each four neighbours are two down and two across, and 32 are
 * four by eight, which lets them share their reads of a panel. */
INLINE Place find_item(void)
{
    const uint item = own_item();
    const uint pair = LESSER(ITEMS_DOWN, 2), wide = LESSER(ITEMS_ACROSS, 8);
    return (Place){item % pair + item / (pair * wide) % (ITEMS_DOWN / pair) * pair,
                   item / pair % wide + item / (ITEMS_DOWN * wide) * wide};
}

/* Where vector i of a block lies. A block is spread over the tile in squares of LANES, so that
 * neighbouring work-items read neighbouring banks. */
INLINE Place place_of(Place tile, Place item, uint i)
{
    const uint row = i / BLOCK_WIDTH;
    return (Place){tile.row + (row / LANES * ITEMS_DOWN + item.row) * LANES + row % LANES,
                   tile.column + (i % BLOCK_WIDTH * ITEMS_ACROSS + item.column) * LANES};
}

/* What a block needs of one step of k. This and the sums are plain numbers: NVIDIA's compiler keeps
 * a union that lives through a loop as packed integers, and runs out of registers. */
typedef struct {
    Real a[BLOCK_ROWS], b[BLOCK_COLUMNS];
} Step;

INLINE void spread(Real *to, Vector values)
{
    to[0] = values.x;
    to[1] = values.y;
    to[2] = values.z;
    to[3] = values.w;
}

INLINE void read_step(Step *step, local const Vector *panel, Place item, uint k)
{
    local const Vector *a = panel + k * PITCH(TILE_ROWS) + item.row;
    local const Vector *b = panel + PANEL_OF_A + k * PITCH(TILE_COLUMNS) + item.column;
    UNROLLED for (uint i = 0; i < BLOCK_HEIGHT; i++) spread(step->a + i * LANES, a[i * ITEMS_DOWN]);
    UNROLLED for (uint i = 0; i < BLOCK_WIDTH; i++)
        spread(step->b + i * LANES, b[i * ITEMS_ACROSS]);
}

/* Every other row goes backwards. Each multiply-add then shares an operand with the one before,
 * which spares the banks of the register file. Mesa unrolls only short loops, so there are two. */
INLINE void multiply(Real *sums, const Step *step)
{
#pragma OPENCL FP_CONTRACT ON
    UNROLLED for (uint row = 0; row < BLOCK_ROWS; row++)
    {
        UNROLLED for (uint place = 0; place < BLOCK_COLUMNS; place++)
        {
            const uint column = row % 2 ? BLOCK_COLUMNS - 1 - place : place;
            sums[row * BLOCK_COLUMNS + column] += step->a[row] * step->b[column];
        }
    }
}

INLINE void start_sums(Real *sums, global const uchar *spare, const ProductJob *job, Place tile,
                       Place item)
{
    UNROLLED for (uint i = 0; i < BLOCK_ROWS * BLOCK_COLUMNS; i++) sums[i] = 0;
    if (!(job->flags & JOB_CONTINUES))
        return;
    UNROLLED for (uint i = 0; i < BLOCK_VECTORS; i++)
    {
        const Place place = place_of(tile, item, i);
        if (is_in_c(job, place))
            spread(
                sums + i * LANES,
                *(global const Vector *)(spare + view_offset(job->sums, place.row, place.column)));
    }
}

/* The operands, and their next panel. */
typedef struct {
    Factor a, b;
    Load of_a[LOADS(TILE_ROWS)], of_b[LOADS(TILE_COLUMNS)];
    uint format;
} Source;

INLINE void fetch_both(Source *source, uint depth)
{
    fetch(source->of_a, source->a, TILE_ROWS, source->format, depth);
    fetch(source->of_b, source->b, TILE_COLUMNS, source->format, depth);
}

/* Fills a panel, and starts to load the one after. `rest` steps of k are left, with this panel's.
 */
INLINE void turn(local Vector *panel, Source *source, uint rest)
{
    stage(panel, source->of_a, source->a, TILE_ROWS, source->format);
    stage(panel + PANEL_OF_A, source->of_b, source->b, TILE_COLUMNS, source->format);
    fetch_both(source, max(rest, (uint)DEPTH) - DEPTH);
    barrier(CLK_LOCAL_MEM_FENCE);
}

GROUP_KERNEL void product_tiled(global uchar *memory, global uchar *spare, const ProductJob given)
{
    local Vector panels[2 * PANEL];
    const ProductJob job = upright(specialise(given));
    const Place tile = find_tile(&job, get_group_id(0), TILE_ROWS, TILE_COLUMNS);
    const Place item = find_item();
    Source source;
    source.format = job.input_format;
    source.a =
        find_factor(memory, job.a, source.format, job.flags & JOB_A_ALONG_K, tile.row, job.m);
    source.b =
        find_factor(memory, job.b, source.format, job.flags & JOB_B_ALONG_K, tile.column, job.n);
    aim(source.of_a, source.a, TILE_ROWS);
    aim(source.of_b, source.b, TILE_COLUMNS);
    uint rest = job.k, side = 0;
    fetch_both(&source, rest);

    Real sums[BLOCK_ROWS * BLOCK_COLUMNS];
    start_sums(sums, spare, &job, tile, item);

    /* Each step is read while the one before is multiplied, even across panels. */
    Step steps[2];
    turn(panels, &source, rest);
    read_step(&steps[0], panels, item, 0);
    ROLLED while (rest > DEPTH)
    {
        rest -= DEPTH;
        UNROLLED for (uint k = 1; k < DEPTH; k++)
        {
            read_step(&steps[k % 2], panels + side, item, k);
            multiply(sums, &steps[1 - k % 2]);
        }
        side = PANEL - side;
        turn(panels + side, &source, rest);
        read_step(&steps[0], panels + side, item, 0);
        multiply(sums, &steps[1]);
    }
    /* The last panel stops where k does, so nothing is padded that way. */
    ROLLED for (uint k = 0; k < rest; k++)
    {
        read_step(&steps[0], panels + side, item, k);
        multiply(sums, &steps[0]);
    }

    ROLLED for (uint i = 0; i < BLOCK_VECTORS; i++)
    {
        finish_at(memory, spare, &job, place_of(tile, item, i),
                  (Vector)(sums[0], sums[1], sums[2], sums[3]));
        /* As in ADVANCE. */
        UNROLLED for (uint next = LANES; next < BLOCK_ROWS * BLOCK_COLUMNS; next++)
            sums[next - LANES] = sums[next];
    }
}
