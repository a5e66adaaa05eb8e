/* Arrays that stay on a device between calls. Each has a copy in host memory, and any number of
 * images in the heap: one for each way of cutting it into padded rows that a step has needed, and
 * for each precision that a product has. The heap may evict an image that is not pinned, so nothing
 * fails for lack of room: a step then uses the host's copy. */
#ifndef OFFLOAD_RUNTIME_KEPT_H
#define OFFLOAD_RUNTIME_KEPT_H

#include "runtime/executor.h"

typedef struct KeptArray KeptArray;

/* It holds zeros. Free it before its executor. */
Status kept_create(Executor *executor, DType dtype, const Shape *shape, KeptArray **kept);
/* Its host's copy is the caller's array, dense and in C order, which may lie in a file. Such an
 * array serves only in a Binding. */
Status kept_create_over(Executor *executor, const Tensor *host, KeptArray **kept);
void kept_free(KeptArray *kept);
/* What stands for it in a Binding: the host's copy, dense and in C order, with `kept` set. */
const Tensor *kept_array(const KeptArray *kept);
/* `from` has its dtype and shape. */
Status kept_write(KeptArray *kept, const Tensor *from);
/* Brings the host's copy up to date. */
Status kept_fetch(KeptArray *kept, RunCounters *counters);
/* Drops its images without fetching them, so that the host's copy is about to be written. */
void kept_forget(KeptArray *kept);

/* These two give an array that is not empty as a matrix with so many rows, which stays as it is
 * until kept_unpin. That is one of:
 *   STORAGE_DEVICE, in the main buffer, with rows padded_line_bytes apart. The heap's passage is
 *   then pinned too. A single row also serves as a packed column;
 *   STORAGE_HOST, dense. It is converted only if its dtype has changed.
 * `conversion` is NULL for the array's own dtype, or else a view of the host's copy as that matrix,
 * which `converts`. A converted matrix has the precision's dtype. */
Status kept_pin_input(KeptArray *kept, uint64_t rows, const View *conversion, RunCounters *counters,
                      Tensor *matrix);
/* The old values are lost, and the step writes all of the new. Pin it after the inputs. */
Status kept_pin_output(KeptArray *kept, uint64_t rows, RunCounters *counters, Tensor *matrix);
/* Ends all of its pins, whether or not they succeeded. Takes NULL. */
void kept_unpin(KeptArray *kept);

#endif
