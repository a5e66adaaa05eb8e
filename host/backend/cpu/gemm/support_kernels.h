/* Everything in a SupportKernels, for a file that has defined its instruction set's vectors. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_SUPPORT_KERNELS_H
#define OFFLOAD_BACKEND_CPU_GEMM_SUPPORT_KERNELS_H

#include "backend/cpu/gemm/dot_kernel.h"
#include "backend/cpu/gemm/pack_kernel.h"
#ifndef GEMM_DOUBLE
#include "backend/cpu/gemm/finish_kernel.h"
#endif

static void add_sums(void *restrict sums, const void *restrict more, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        ((Real *)sums)[i] += ((const Real *)more)[i];
}

#define SUPPORT_KERNELS(sums)                                                                      \
    {                                                                                              \
        .dot_sums = (sums), .copy = pack_copy, .transpose = pack_transpose, .add = add_sums,       \
        .finish = BY_REAL(finish, NULL), ALL_DOTS(LIST_DOTS)                                       \
    }

#endif
