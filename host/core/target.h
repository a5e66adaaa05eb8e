/* For kernels that are compiled once for each instruction set. */
#ifndef OFFLOAD_CORE_TARGET_H
#define OFFLOAD_CORE_TARGET_H

#include "core/machine.h"

#define CACHE_LINE 64

/* The code between BEGIN_TARGET and END_TARGET is compiled for the instructions named. UNROLL_FEW
 * is for a loop that is sometimes short and constant, and sometimes neither. */
#define PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define BEGIN_TARGET(names)                                                                        \
    PRAGMA(clang attribute push(__attribute__((target(names))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#define UNROLL PRAGMA(unroll)
#define UNROLL_FEW
#else
#define BEGIN_TARGET(names) PRAGMA(GCC push_options) PRAGMA(GCC target(names))
#define END_TARGET PRAGMA(GCC pop_options)
#define UNROLL PRAGMA(GCC unroll 16)
#define UNROLL_FEW PRAGMA(GCC unroll 3)
#endif

/* For a plain loop that gains from AVX2. A clone's resolver would run before ThreadSanitizer has
 * started. */
#if defined __x86_64__ && !defined __clang__ && !defined __SANITIZE_THREAD__
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDE_VECTORS
#endif

/* For loops that need AVX-512 too, or that machine_simd must choose among. DEFINE gets each
 * function's name and attribute. */
#if defined __x86_64__
#define FOR_EACH_SIMD(DEFINE, name)                                                                \
    DEFINE(name##_plain, )                                                                         \
    DEFINE(name##_avx2, __attribute__((target("avx2"))))                                           \
    DEFINE(name##_avx512, __attribute__((target("avx512f,avx512vl,avx512dq,avx512bw"))))
#define BEST_FOR_SIMD(name)                                                                        \
    (machine_simd() == SIMD_AVX512 ? name##_avx512                                                 \
     : machine_simd() == SIMD_AVX2 ? name##_avx2                                                   \
                                   : name##_plain)
#else
#define FOR_EACH_SIMD(DEFINE, name) DEFINE(name##_plain, )
#define BEST_FOR_SIMD(name) name##_plain
#endif

#define INLINED static inline __attribute__((always_inline))

INLINED void prefetch_run(const char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes + CACHE_LINE - 1; at += CACHE_LINE)
        __builtin_prefetch(start + min_u64(at, bytes - 1));
}

#endif
