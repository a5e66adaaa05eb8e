/* A prepared product whose matrices may be kept arrays in one run, and the caller's in the next.
 *
 * Kernels use a kept matrix where it lies in the heap. The others then pass in panels through the
 * heap's passage, since a launch reaches only one buffer. */
#ifndef OFFLOAD_GEMM_KEPT_H
#define OFFLOAD_GEMM_KEPT_H

#include "gemm/product.h"
#include "runtime/kept.h"

/* One matrix of a run: `kept`, or if that is NULL, `elements` as the problem describes them. */
typedef struct {
    KeptArray
        *kept; /* of the plane's shape, but for axes of length 1; only A and B may be 16-bit */
    void *elements;
    bool swapped;
} Argument;

/* Empty when zeroed. It may not be moved. */
typedef struct {
    Executor *executor;
    Pool *pool;
    Device *device;
    Problem problem; /* as the caller's own arrays lie */
    char block[BLOCK_NAME_SIZE];

    /* Prepared again whenever a run's matrices lie in another way than `planes`. */
    Product product;
    Plane planes[PART_COUNT];
    enum { ARRANGED_NOT, ARRANGED_PLAINLY, ARRANGED_OTHERWISE } arranged;
} KeptProduct;

/* Like product_prepare. Call product_free on its `product` whether or not it succeeds. */
Status kept_product_prepare(KeptProduct *self, Executor *executor, Device *device, Pool *pool,
                            const Problem *problem);
/* A matrix that the product does not touch is not looked at. A kept C is no other argument. */
Status kept_product_run(KeptProduct *self, const Argument arguments[PART_COUNT],
                        RunCounters *counters);

#endif
