/* What the kernels share in which a work-group computes a tile of C. The host defines GROUP_SIZE, a
 * power of two, and CAPS_REGISTERS; LANES is 4. To specialise a kernel, it also defines
 * INPUT_FORMAT, and LAYOUT_FLAGS unless the kernel takes several jobs. */
#include "product_common.cl"

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
/* Of `count` things that the group's work-items take in turn, the most that one gets. */
#define TURNS(count) (((count) + GROUP_SIZE - 1) / GROUP_SIZE)
/* Rows of tiles that are gone through together, so that running groups share operands in cache. */
#define BAND 8U

/* NVIDIA's assembler ignores a limit on registers if the size of the group is given. */
#if CAPS_REGISTERS
#define GROUP_KERNEL kernel
#else
#define GROUP_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#endif

/* The remainder tells the compiler the range. */
INLINE uint own_item(void)
{
    return (uint)get_local_id(0) % GROUP_SIZE;
}

/* Replaces what the build has fixed with constants, which the compiler then folds. */
INLINE ProductJob specialise(ProductJob job)
{
#ifdef INPUT_FORMAT
    job.input_format = INPUT_FORMAT;
#endif
#ifdef LAYOUT_FLAGS
    job.flags = (job.flags & ~JOB_LAYOUT_FLAGS) | LAYOUT_FLAGS;
#endif
    return job;
}

typedef struct {
    uint row, column;
} Place;

/* For the kernels that are never given a transposed C. */
INLINE ProductJob upright(ProductJob job)
{
    job.c.column_step = job.saved.column_step = format_size(job.output_format);
    job.sums.column_step = sizeof(Real);
    return job;
}

/* The first element of a group's tile of `rows` × `columns`. */
INLINE Place find_tile(const ProductJob *job, uint group, uint rows, uint columns)
{
    const uint in_band = BAND * divide_up(job->n, columns);
    const uint top = group / in_band * BAND, rest = group % in_band;
    const uint height = min(divide_up(job->m, rows) - top, BAND);
    return (Place){(top + rest % height) * rows, rest / height * columns};
}

/* A or B, whose lines are the rows of A or the columns of B. */
typedef struct {
    global const uchar *start; /* of the tile's first line */
    ulong line_step, k_step;
    uint last_line; /* of the matrix, counted from the tile's first */
    bool along_k;
} Factor;

INLINE Factor find_factor(global const uchar *memory, View view, uint format, bool along_k,
                          uint first_line, uint lines)
{
    const ulong line_step = along_k ? view.row_step : format_size(format);
    return (Factor){memory + view.address + first_line * line_step, line_step,
                    along_k ? format_size(format) : view.column_step, lines - 1 - first_line,
                    along_k};
}

/* Where a vector of `width` elements is read. Lines past the matrix repeat its last vector: they
 * reach no result, and the main loop then needs no test for them. */
INLINE global const uchar *vector_address(Factor factor, uint line, uint k, uint width)
{
    const uint last = factor.along_k ? factor.last_line : factor.last_line / width * width;
    return factor.start + min(line, last) * factor.line_step + k * factor.k_step;
}

/* A vector in one load, which is not waited for until it is widened. */
#if FLOAT64
typedef Vector Bits;
#define load_bits load_aligned
#define widen(bits, format) (bits)
#define lane_mask convert_long4
#else
typedef uint4 Bits;
#define lane_mask

INLINE uint4 load_bits(global const uchar *from, uint format)
{
    return format == FORMAT_FP32 ? *(global const uint4 *)from
                                 : (uint4)(*(global const uint2 *)from, 0, 0);
}

INLINE Vector widen(uint4 bits, uint format)
{
    const uint2 pairs = bits.xy;
    if (format == FORMAT_FP16)
        return vload_half4(0, (const half *)&pairs);
    if (format == FORMAT_BF16)
        return as_float4(
            (uint4)(pairs.x << 16, pairs.x & ~0xffffU, pairs.y << 16, pairs.y & ~0xffffU));
    return as_float4(bits);
}
#endif

INLINE bool is_in_c(const ProductJob *job, Place place)
{
    return place.row < job->m && place.column < job->n;
}

INLINE void finish_at(global uchar *memory, global uchar *spare, const ProductJob *job, Place place,
                      Vector sums)
{
    if (is_in_c(job, place))
        finish(memory, spare, job, place.row, place.column, job->n - place.column, sums);
}
