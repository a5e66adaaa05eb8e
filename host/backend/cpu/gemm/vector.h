/* Vectors of VECTOR_BYTES, for a file that has defined that and is compiled for them. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_VECTOR_H
#define OFFLOAD_BACKEND_CPU_GEMM_VECTOR_H

#include "backend/cpu/gemm/kernels.h"
#include "common/narrow.h"

#define LANES (VECTOR_BYTES / REAL_BYTES)

typedef Real Vector __attribute__((vector_size(VECTOR_BYTES)));
typedef Real UnalignedVector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef BY_REAL(uint32_t, uint64_t) Words __attribute__((vector_size(VECTOR_BYTES)));
/* A few lanes, each the sum of a whole vector. */
typedef Real Totals __attribute__((vector_size(16)));

INLINED Vector load(const void *at)
{
    return *(const UnalignedVector *)at;
}

INLINED void store(void *at, Vector value)
{
    *(UnalignedVector *)at = value;
}

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Words){__VA_ARGS__})
#endif
#define ZIP_2(first) (first), (first) + LANES
#define ZIP_4(first) ZIP_2(first), ZIP_2((first) + 1)
#define ZIP_8(first) ZIP_4(first), ZIP_4((first) + 2)
#define ZIP_16(first) ZIP_8(first), ZIP_8((first) + 4)
#if VECTOR_BYTES == 16
#define ZIP BY_REAL(ZIP_4, ZIP_2)
#elif VECTOR_BYTES == 32
#define ZIP BY_REAL(ZIP_8, ZIP_4)
#else
#define ZIP BY_REAL(ZIP_16, ZIP_8)
#endif

/* These interleave the first halves of two vectors, and the second halves. */
INLINED Vector zip_low(Vector a, Vector b)
{
    return SHUFFLE(a, b, ZIP(0));
}

INLINED Vector zip_high(Vector a, Vector b)
{
    return SHUFFLE(a, b, ZIP(LANES / 2));
}

#ifdef GEMM_DOUBLE
INLINED Totals sum_lanes(const Vector *sums)
{
    const Vector pairs = zip_low(sums[0], sums[1]) + zip_high(sums[0], sums[1]);
    Totals totals = {pairs[0], pairs[1]};
    UNROLL
    for (int i = 2; i < LANES; i += 2)
        totals += (Totals){pairs[i], pairs[i + 1]};
    return totals;
}
#else
/* narrow_to_bf16, on whole vectors. */
INLINED Words round_to_bf16(Vector value)
{
    const Words bits = (Words)value, top = bits >> 16;
    const Words is_nan = (Words)(value != value); /* NOLINT(misc-redundant-expression) */
    return (is_nan & (top | 0x40)) | (~is_nan & (bits + 0x7fff + (top & 1)) >> 16);
}
#endif

#if VECTOR_BYTES == 16
/* Plain C, which every processor has in some form. */
#define KEEP_IN_REGISTER(vector) (void)(vector)

INLINED Vector load_first(const void *start, int count)
{
    const Real *const at = start;
    Vector value = {at[0]};
    UNROLL
    for (int i = 1; i < LANES; i++)
        value[i] = i < count ? at[i] : 0;
    return value;
}

INLINED void store_first(void *at, Vector value, int count)
{
    UNROLL
    for (int i = 0; i < LANES; i++) {
        if (i < count)
            ((Real *)at)[i] = value[i];
    }
}

INLINED Vector broadcast(const void *at)
{
    const Real x = *(const Real *)at;
    return BY_REAL(((Vector){x, x, x, x}), ((Vector){x, x}));
}

#ifndef GEMM_DOUBLE
INLINED Totals sum_lanes(const Vector *sums)
{
    const Vector first = zip_low(sums[0], sums[2]) + zip_high(sums[0], sums[2]);
    const Vector second = zip_low(sums[1], sums[3]) + zip_high(sums[1], sums[3]);
    return zip_low(first, second) + zip_high(first, second);
}

INLINED Vector load_halves(const Precision precision, const char *at)
{
    uint16_t halves[LANES];
    Vector value = {0};
    memcpy(halves, at, sizeof halves);
    for (int i = 0; i < LANES; i++)
        value[i] = precision == PRECISION_FP16 ? widen_fp16(halves[i]) : widen_bf16(halves[i]);
    return value;
}

INLINED void store_halves(const Precision precision, char *at, Vector value)
{
    uint16_t halves[LANES];
    for (int i = 0; i < LANES; i++)
        halves[i] = (uint16_t)(precision == PRECISION_FP16 ? narrow_to_fp16(value[i])
                                                           : narrow_to_bf16(value[i]));
    memcpy(at, halves, sizeof halves);
}
#endif
#elif VECTOR_BYTES == 32
/* AVX2 with FMA. */
#define KEEP_IN_REGISTER(vector) __asm__("" : "+x"(vector))

/* Given the choice of forms, GCC moves the sums from register to register. */
INLINED Vector multiply_add(Vector a, Vector b, Vector c)
{
    __asm__(BY_REAL("vfmadd231ps", "vfmadd231pd") " %2, %1, %0" : "+x"(c) : "x"(a), "x"(b));
    return c;
}

INLINED Vector broadcast(const void *at)
{
    return BY_REAL(_mm256_set1_ps, _mm256_set1_pd)(*(const Real *)at);
}

INLINED Vector load_first(const void *at, int count)
{
    const __m256i words = _mm256_set1_epi32(count * (REAL_BYTES / 4));
    return (Vector)_mm256_maskload_ps(
        at, _mm256_cmpgt_epi32(words, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
}

/* Masked stores take AMD's processors dozens of cycles. */
INLINED void store_first(void *start, Vector value, int count)
{
    if (count >= LANES) {
        store(start, value);
        return;
    }
    float *const at = start;
    const int words = count * (REAL_BYTES / 4);
    __m128 rest = _mm256_castps256_ps128((__m256)value);
    if (words & 4) {
        _mm_storeu_ps(at, rest);
        rest = _mm256_extractf128_ps((__m256)value, 1);
    }
    if (words & 2) {
        memcpy(at + (words & 4), &rest, 2 * sizeof *at);
        rest = _mm_movehl_ps(rest, rest);
    }
    if (words & 1)
        at[words & 6] = rest[0];
}
#else
/* AVX-512. */
#define KEEP_IN_REGISTER(vector) __asm__("" : "+v"(vector))

INLINED Vector broadcast(const void *at)
{
    return BY_REAL(_mm512_set1_ps, _mm512_set1_pd)(*(const Real *)at);
}

INLINED __mmask16 first_words(int count)
{
    return (__mmask16)((1U << (count < LANES ? count : LANES) * REAL_BYTES / 4) - 1);
}

INLINED Vector load_first(const void *at, int count)
{
    return (Vector)_mm512_maskz_loadu_ps(first_words(count), at);
}

INLINED void store_first(void *at, Vector value, int count)
{
    _mm512_mask_storeu_ps(at, first_words(count), (__m512)value);
}

/* Given the choice of forms, GCC moves the sums from register to register. */
INLINED Vector fused_multiply_add(Vector a, Vector b, Vector c)
{
    __asm__(BY_REAL("vfmadd231ps", "vfmadd231pd") " %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
}
#endif

#endif
