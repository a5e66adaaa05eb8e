#include "gemm/fitting.h"

/* A device's staging buffers gain little from more. */
#define AMPLE_STAGING (64 * MIB)

Status product_fit(Product *product, Device *device, Pool *pool, ExecutorOptions options,
                   Operands *operands, bool saves, bool *streamed)
{
    const uint64_t bytes = operands_bytes(operands);
    const uint64_t spare = device->borrows_host_memory && operands->problem.form.k
                               ? loader_scratch_bytes(options.memory)
                               : min_u64(options.memory / 2, AMPLE_STAGING);
    Problem problem = operands->problem;
    *streamed = bytes && bytes + spare > options.memory;
    if (!*streamed) {
        TRY(operands_make_room(operands, &problem));
        options.memory -= bytes;
    } else if (saves) {
        problem.planes[PART_C].array.kind = STORAGE_FILE;
        problem.discards_c = false;
    }
    return product_prepare(product, device, pool, &options, &problem);
}
