/* For processors' small and thin products, and the edges of large ones: operands go straight from
 * global memory to registers. A group of one work-item computes a unit of C, which has up to
 * BLOCK_ROWS rows, and either LANES columns, or one column with the lanes along k. With lanes along
 * the columns, each sum has the order, and so the bits, of the serial kernel's. */
#include "product_common.cl"

#define EACH_ROW UNROLLED for (uint i = 0; i < BLOCK_ROWS; i++)

typedef struct {
    uint row, column, rows, columns;
} Unit;

INLINE Unit find_unit(const ProductJob *job)
{
    const uint number = get_group_id(0), width = job->flags & JOB_LANES_ALONG_K ? 1 : LANES;
    const uint across = divide_up(job->n, width);
    const uint row = number / across * BLOCK_ROWS, column = number % across * width;
    return (Unit){row, column, min(job->m - row, (uint)BLOCK_ROWS), min(job->n - column, width)};
}

INLINE void sum_along_columns(Vector *sums, global const uchar *memory, const ProductJob *job,
                              Unit unit)
{
    const uint format = job->input_format;
    ROLLED for (uint k = 0; k < job->k; k++)
    {
        const Vector b = load_spaced(memory, view_offset(job->b, unit.column, k), job->b.row_step,
                                     format, unit.columns);
        global const uchar *a = memory + view_offset(job->a, unit.row, k);
        EACH_ROW
        {
            if (i < unit.rows)
                sums[i] = multiply_add(load_one(a + i * job->a.row_step, format), b, sums[i]);
        }
    }
}

INLINE void sum_along_k(Vector *sums, global const uchar *memory, const ProductJob *job, Unit unit,
                        uint first_k, uint end)
{
    const uint format = job->input_format;
    ROLLED for (uint k = first_k; k < end; k += LANES)
    {
        const Vector b = load_row(memory, job->b, format, unit.column, k, end - k);
        global const uchar *a = memory + view_offset(job->a, unit.row, k);
        EACH_ROW
        {
            if (i < unit.rows)
                sums[i] = multiply_add(
                    first_lanes(load_aligned(a + i * job->a.row_step, format), end - k), b,
                    sums[i]);
        }
    }
}

#if FLOAT64
typedef double4 Quad;
#else
typedef float4 Quad;
#endif

INLINE Real add_lanes(Vector values)
{
#if LANES == 16
    const Quad four = (values.lo.lo + values.hi.lo) + (values.lo.hi + values.hi.hi);
#elif LANES == 8
    const Quad four = values.lo + values.hi;
#else
    const Quad four = values;
#endif
    return (four.x + four.z) + (four.y + four.w);
}

kernel __attribute__((reqd_work_group_size(1, 1, 1))) void
product_direct(global uchar *memory, global uchar *spare, const ProductJob job)
{
    const Unit unit = find_unit(&job);
    const bool along_k = job.flags & JOB_LANES_ALONG_K;

    /* Earlier sums are gathered, since a whole vector could reach into another unit's. */
    Vector totals[BLOCK_ROWS];
    EACH_ROW totals[i] = 0;
    ROLLED for (uint i = 0; (job.flags & JOB_CONTINUES) && i < BLOCK_ROWS; i++)
    {
        ADVANCE(totals, BLOCK_ROWS);
        if (i < unit.rows)
            totals[BLOCK_ROWS - 1] =
                gather(spare + view_offset(job.sums, unit.row + i, unit.column),
                       job.sums.column_step, FORMAT_FP32, unit.columns);
    }

    if (!along_k)
        sum_along_columns(totals, memory, &job, unit);
    for (uint first_k = 0; along_k && first_k < job.k; first_k += job.depth_step) {
        Vector sums[BLOCK_ROWS];
        EACH_ROW sums[i] = 0;
        sum_along_k(sums, memory, &job, unit, first_k, min(first_k + job.depth_step, job.k));
        EACH_ROW totals[i] += add_lanes(sums[i]);
    }

    ROLLED for (uint i = 0; i < unit.rows; i++)
    {
        finish(memory, spare, &job, unit.row + i, unit.column, unit.columns, totals[0]);
        ADVANCE(totals, BLOCK_ROWS);
    }
}
