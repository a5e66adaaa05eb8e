/* A product step's matrices, in the tensors that a run has for them. */
#ifndef OFFLOAD_RUNTIME_PRODUCT_PART_H
#define OFFLOAD_RUNTIME_PRODUCT_PART_H

#include "runtime/panels.h"

typedef struct {
    const Tensor *array;
    IndexMap bytes;
} BoundPart;

static inline uint64_t parts_of_element(const Tensor *array)
{
    return dtype_is_complex(array->dtype) ? 2 : 1;
}

/* Whether the tensor's elements are not yet in the form's precision. */
bool part_converts(const ProductStep *step, Part part, const Tensor *array);
/* False if no strides describe the part there. */
bool part_bind(const ProductStep *step, Part part, const Tensor *array, BoundPart *bound);
/* Whether kernels that address its memory can use it where it lies. */
bool part_is_in_reach(const ProductStep *step, Part part, const BoundPart *bound);
/* One product's matrix: its bytes from the tensor's first, and its view as kernels take it. */
int64_t part_offset(const IndexMap *bytes, uint64_t index);
View part_view(const ProductStep *step, Part part, const BoundPart *bound, uint64_t index);

#endif
