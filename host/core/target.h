/* For kernels that are compiled once for each instruction set. */
#ifndef OFFLOAD_CORE_TARGET_H
#define OFFLOAD_CORE_TARGET_H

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

/* For a plain loop that gains from AVX2. A clone's resolver would
 * run before ThreadSanitizer has started. */
#if defined __x86_64__ && !defined __clang__ && !defined __SANITIZE_THREAD__
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDE_VECTORS
#endif

#define INLINED static inline __attribute__((always_inline))

#endif
