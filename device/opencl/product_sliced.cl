/* For a GPU's small and thin products, whose time is spent waiting for memory. A work-group
 * computes a tile of C, and is cut into slices that each cover the tile and share k.
 * Operands go straight to registers, with no barrier between loads. The job says how a group is
 * cut, so one NDRange takes up to JOBS products of any shapes.
 *
 * Slice s sums the s-th STEPS of k, and then those that follow the last slice's. After
 * every `depth_step` the slices' sums are added in a tree, and the first slice goes on from the
 * total. A work-item's block is LANES × LANES. */
#include "product_group.cl"

/* float64 has half as many at once, to fit the registers. */
#define STEPS (SLICE_DEPTH >> FLOAT64)
#define QUADS (STEPS / LANES)
#define EACH_ROW UNROLLED for (uint row = 0; row < LANES; row++)

/* Those that are not used start after the last group. */
typedef struct {
    ProductJob each[JOBS];
} Jobs;

INLINE ProductJob find_job(const Jobs *jobs, uint group)
{
#ifdef __AMDGCN__ /* where a variable index would move all the jobs to the stack */
    ProductJob job = jobs->each[0];
    UNROLLED for (uint i = 1; i < JOBS; i++)
    {
        if (jobs->each[i].first_group <= group)
            job = jobs->each[i];
    }
    return specialise(job);
#else
    uint number = 0;
    UNROLLED for (uint i = 1; i < JOBS; i++) number += jobs->each[i].first_group <= group;
    return specialise(jobs->each[number]);
#endif
}

/* A block's lines over STEPS of k, as they lie in memory: QUADS vectors of each line,
 * or one of each step. */
typedef struct {
    Lanes vectors[STEPS];
} Part;

/* Lines past the matrix repeat the last. So do steps from `rest` on, or they are padding. */
INLINE void load_part(Part *part, Factor factor, uint line, uint format, uint k, uint rest)
{
    global const uchar *from = vector_address(factor, line, k, LANES);
    UNROLLED for (uint i = 0; i < STEPS; i++)
    {
        const uint quad = factor.along_k ? i % QUADS : 0;
        if (i > 0 && !factor.along_k)
            from += i < rest ? factor.k_step : 0;
        else if (i > 0 && quad == 0)
            from += line + i / QUADS <= factor.last_line ? factor.line_step : 0;
        part->vectors[i].vector =
            widen(load_bits(from + quad * LANES * factor.k_step, format), format);
    }
}

/* Keeps the steps whose bits are set, and zeros the others. */
INLINE void keep_steps(Part *part, Factor factor, uint bits)
{
    UNROLLED for (uint i = 0; i < STEPS; i++)
    {
        const uint4 own = factor.along_k ? (uint4)(1, 2, 4, 8) << i % QUADS * LANES : (uint4)1 << i;
        part->vectors[i].vector =
            lane_mask((own & bits) != 0) ? part->vectors[i].vector : (Vector)0;
    }
}

INLINE Real element(const Part *part, Factor factor, uint line, uint step)
{
    return factor.along_k ? part->vectors[line * QUADS + step / LANES].values[step % LANES]
                          : part->vectors[step].values[line];
}

/* A work-item's share of its group's tile. */
typedef struct {
    Place tile, block; /* the block's place is within the tile */
    uint slice, slices;
} Share;

/* Adds the slice's steps from `first_k` to `end`. */
INLINE void sum_slice(Vector *sums, global const uchar *memory, const ProductJob *job, uint layout,
                      Share own, uint first_k, uint end)
{
    const uint format = job->input_format, top = own.tile.row + own.block.row;
    const Factor a =
        find_factor(memory, job->a, format, layout & JOB_A_ALONG_K, own.tile.row, job->m);
    const Factor b =
        find_factor(memory, job->b, format, layout & JOB_B_ALONG_K, own.tile.column, job->n);
    ROLLED for (uint k = first_k + own.slice * STEPS; k < end; k += own.slices * STEPS)
    {
        const uint rest = job->k - k;
        Part of_a, of_b;
        load_part(&of_a, a, own.block.row, format, k, rest);
        load_part(&of_b, b, own.block.column, format, k, rest);
        if (rest < STEPS) {
            keep_steps(&of_a, a, (1U << rest) - 1);
            keep_steps(&of_b, b, (1U << rest) - 1);
        }
        EACH_ROW
        {
            if (row > 0 && top + row >= job->m)
                continue;
            UNROLLED for (uint step = 0; step < STEPS; step++)
            {
                Lanes across;
                EACH_LANE across.values[lane] = element(&of_b, b, lane, step);
                sums[row] = multiply_add(element(&of_a, a, row, step), across.vector, sums[row]);
            }
        }
    }
}

/* Leaves the totals in the first slice's part of `parts`, which is `size` vectors long. */
INLINE void pool(local Vector *parts, uint size)
{
    /* Other work-items will overwrite the earlier sums. */
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    ROLLED for (uint rest = GROUP_SIZE * LANES / 2; rest >= size; rest /= 2)
    {
        ROLLED for (uint i = own_item(); i < rest; i += GROUP_SIZE) parts[i] += parts[i + rest];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

/* Each slice has its tile in `parts`, row after row. */
INLINE void sum_tile(local Vector *parts, Vector *sums, global const uchar *memory,
                     const ProductJob *job, uint layout, Share own)
{
    const uint across = job->items_across, size = job->items_down * across * LANES;
    local Vector *block =
        parts + own.slice * size + own.block.row * across + own.block.column / LANES;
    /* An empty sum has one turn too. Mesa 22 cannot compile this as a `do` loop. */
    ROLLED for (uint first_k = 0; first_k < max(job->k, 1U); first_k += job->depth_step)
    {
        const uint end = min(first_k + job->depth_step, job->k);
        sum_slice(sums, memory, job, layout, own, first_k, end);
        EACH_ROW block[row * across] = sums[row];
        pool(parts, size);
        EACH_ROW sums[row] = own.slice == 0 ? block[row * across] : (Vector)0;
    }
}

GROUP_KERNEL void product_sliced(global uchar *memory, global uchar *spare, const Jobs jobs)
{
    local Vector parts[GROUP_SIZE * LANES];
    const uint group = get_group_id(0);
    const ProductJob job = find_job(&jobs, group);

    const uint across = job.items_across, items = job.items_down * across;
    const uint across_bits = 31 - clz(across), item_bits = 31 - clz(items);
    const uint item = own_item() & (items - 1);
    const Share own = {
        .tile = find_tile(&job, group - job.first_group, job.items_down * LANES, across * LANES),
        .block = {(item >> across_bits) * LANES, (item & (across - 1)) * LANES},
        .slice = own_item() >> item_bits,
        .slices = GROUP_SIZE >> item_bits};

    Vector sums[LANES];
    EACH_ROW sums[row] = 0;
    ROLLED for (uint row = 0; (job.flags & JOB_CONTINUES) && own.slice == 0 && row < LANES; row++)
    {
        const Place place = {own.tile.row + own.block.row + row,
                             own.tile.column + own.block.column};
        ADVANCE(sums, LANES);
        if (is_in_c(&job, place))
            sums[LANES - 1] = gather(spare + view_offset(job.sums, place.row, place.column),
                                     job.sums.column_step, FORMAT_FP32, job.n - place.column);
    }

#ifdef INPUT_FORMAT /* a specialised build has a loop for each layout */
    UNROLLED for (uint layout = 0; layout <= JOB_LAYOUT_FLAGS; layout += JOB_A_ALONG_K)
    {
        if (layout == (job.flags & JOB_LAYOUT_FLAGS))
            sum_tile(parts, sums, memory, &job, layout, own);
    }
#else
    sum_tile(parts, sums, memory, &job, job.flags, own);
#endif

    /* Read again, so that the epilogue's settings take no registers until now. */
    const ProductJob ending = find_job(&jobs, group);
    ROLLED for (uint i = own_item(); i < items * LANES; i += GROUP_SIZE)
    {
        const Place place = {own.tile.row + (i >> across_bits),
                             own.tile.column + (i & (across - 1)) * LANES};
        finish_at(memory, spare, &ending, place, parts[i]);
    }
}
