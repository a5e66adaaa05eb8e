/* Memory access and the epilogue, for all product kernels. The host defines SLOW_COMPILER,
 * LANES (4, 8 or 16) and FLOAT64. A float64 build has no other format, and no epilogue. */
#pragma OPENCL FP_CONTRACT OFF
#if FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#include "common/activation.h"
#include "common/narrow.h"
#include "product.h"

#define INLINE static inline __attribute__((always_inline))
/* A call would make a GPU spill its sums, but PoCL takes seconds to compile each inlined copy. */
#if SLOW_COMPILER
#define BULKY static __attribute__((noinline))
#else
#define BULKY INLINE
#endif
#define PASTE_EXPANDED(a, b) a##b
#define PASTE(a, b) PASTE_EXPANDED(a, b)
#define WIDE(name) PASTE(name, LANES)
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define BY_FOURS _Pragma("unroll 4")
#define EACH_LANE UNROLLED for (int lane = 0; lane < LANES; lane++)

#if FLOAT64
typedef double Real;
typedef WIDE(double) Vector;
#else
typedef float Real;
typedef WIDE(float) Vector;
#endif

typedef union {
    Vector vector;
    Real values[LANES];
    uint words[LANES]; /* these two are for results of 16 bits */
    WIDE(uint) all_words;
} Lanes;

/* Fused where that is fast. fma() would be emulated elsewhere, and mad() may lose accuracy. */
INLINE Vector multiply_add(Vector a, Vector b, Vector c)
{
#pragma OPENCL FP_CONTRACT ON
    return a * b + c;
}

INLINE uint divide_up(uint value, uint divisor)
{
    return (value + divisor - 1) / divisor;
}

INLINE bool is_real(uint format)
{
    return FLOAT64 || format == FORMAT_FP32;
}

INLINE uint format_size(uint format)
{
    return is_real(format) ? sizeof(Real) : 2;
}

INLINE ulong view_offset(View view, uint row, uint column)
{
    return view.address + row * view.row_step + column * view.column_step;
}

INLINE Real load_one(global const uchar *from, uint format)
{
    if (is_real(format))
        return *(global const Real *)from;
    if (format == FORMAT_FP16)
        return vload_half(0, (global const half *)from);
    return widen_bf16(*(global const ushort *)from);
}

INLINE Vector load_aligned(global const uchar *from, uint format)
{
#if !FLOAT64
    if (format == FORMAT_FP16)
        return WIDE(vloada_half)(0, (global const half *)from);
    if (format != FORMAT_FP32)
        return WIDE(as_float)(WIDE(convert_uint)(*(global const WIDE(ushort) *)from) << 16);
#endif
    return *(global const Vector *)from;
}

/* Zeros the lanes from `count` on: padding may hold NaN, or subnormals, which are slow. */
INLINE Vector first_lanes(Vector values, uint count)
{
    Lanes places;
    EACH_LANE places.values[lane] = lane;
    return places.vector < (Real)count ? values : (Vector)0;
}

INLINE bool is_vector(ulong offset, ulong step, uint format)
{
    return step == format_size(format) && (offset & (LANES * format_size(format) - 1)) == 0;
}

BULKY Vector gather(global const uchar *from, ulong step, uint format, uint count)
{
    Lanes loaded;
    if (is_real(format) && count >= LANES) {
        EACH_LANE loaded.values[lane] = *(global const Real *)(from + lane * step);
        return loaded.vector;
    }
    BY_FOURS for (uint lane = 0; lane < LANES; lane++) loaded.values[lane] =
        lane < count ? load_one(from + lane * step, format) : 0;
    return loaded.vector;
}

/* `count` numbers that are `step` bytes apart, then zeros. */
INLINE Vector load_spaced(global const uchar *memory, ulong offset, ulong step, uint format,
                          uint count)
{
    return is_vector(offset, step, format)
               ? first_lanes(load_aligned(memory + offset, format), count)
               : gather(memory + offset, step, format, count);
}

INLINE Vector load_row(global const uchar *memory, View view, uint format, uint row, uint column,
                       uint count)
{
    return load_spaced(memory, view_offset(view, row, column), view.column_step, format, count);
}

BULKY void store_row(global uchar *memory, View view, uint format, uint row, uint column,
                     uint count, Vector values)
{
    const ulong offset = view_offset(view, row, column);
    global uchar *to = memory + offset;
    Lanes stored = {values};
    if (!FLOAT64 && format == FORMAT_FP16) {
        EACH_LANE stored.words[lane] = narrow_to_fp16(stored.values[lane]);
    } else if (!is_real(format)) {
        EACH_LANE stored.words[lane] = narrow_to_bf16(stored.values[lane]);
    }
    if (count >= LANES && is_vector(offset, view.column_step, format)) {
        if (is_real(format))
            *(global Vector *)to = values;
        else
            *(global WIDE(ushort) *)to = WIDE(convert_ushort)(stored.all_words);
        return;
    }
    BY_FOURS for (uint lane = 0; lane < LANES; lane++, to += view.column_step)
    {
        if (lane < count && is_real(format))
            *(global Real *)to = stored.values[lane];
        else if (lane < count)
            *(global ushort *)to = stored.words[lane];
    }
}

/* The choice is made outside the loop over lanes, so that the loop can become vector code. */
#define MAP_CASE(function, activation)                                                             \
    case activation:                                                                               \
        EACH_LANE x.values[lane] = function(activation, negative_slope, x.values[lane]);           \
        break;
#define DEFINE_MAP(name, function)                                                                 \
    INLINE Vector name(uint activation, float negative_slope, Vector values)                       \
    {                                                                                              \
        Lanes x = {values};                                                                        \
        switch (activation) {                                                                      \
            MAP_CASE(function, ACTIVATION_NONE)                                                    \
            MAP_CASE(function, ACTIVATION_RELU)                                                    \
            MAP_CASE(function, ACTIVATION_TANH)                                                    \
            MAP_CASE(function, ACTIVATION_SIGMOID)                                                 \
            MAP_CASE(function, ACTIVATION_GELU)                                                    \
            MAP_CASE(function, ACTIVATION_LEAKY_RELU)                                              \
        }                                                                                          \
        return x.vector;                                                                           \
    }
DEFINE_MAP(activate, activation_value)
DEFINE_MAP(slopes, activation_slope)

/* Turns the sums of up to LANES columns into results. */
BULKY void finish(global uchar *memory, global uchar *spare, const ProductJob *job, uint row,
                  uint column, uint count, Vector z)
{
    const uint format = job->output_format;
    if (FLOAT64 || (job->flags & JOB_PAUSES)) {
        store_row(spare, job->sums, FORMAT_FP32, row, column, count, z);
        return;
    }
    z *= job->alpha;
    if (job->flags & JOB_HAS_BIAS)
        z += job->beta * load_row(memory, job->bias, FORMAT_FP32, row, column, count);
    if (job->flags & JOB_SAVES)
        store_row(memory, job->saved, format, row, column, count, z);
    if (job->flags & JOB_DIFFERENTIATES)
        z *= slopes(job->activation, job->negative_slope,
                    load_row(memory, job->saved, format, row, column, count));
    else
        z = activate(job->activation, job->negative_slope, z);
    store_row(memory, job->c, format, row, column, count, z);
}

/* Moves each of `count` vectors one place forward. A loop that takes the first each time needs only
 * one copy of its body, and no variable index, which would move the array out of registers. */
#define ADVANCE(vectors, count)                                                                    \
    UNROLLED for (int next = 1; next < (count); next++)(vectors)[next - 1] = (vectors)[next]
