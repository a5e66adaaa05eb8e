/* NumPy's .npy files. Only headers pass through here; the executor moves the elements. */
#ifndef OFFLOAD_IO_NPY_H
#define OFFLOAD_IO_NPY_H

#include "core/file.h"
#include "io/tensor.h"

#define NPY_MAX_HEADER MIB
/* Enough of a header to tell its size; no whole header is shorter. */
#define NPY_PREAMBLE 12

/* Whether these bytes, however few, agree with the start of every .npy file. */
bool npy_could_start(const char *start, size_t available);
/* The size of the whole header, from a file's first NPY_PREAMBLE bytes or more. `path` names the
 * file in errors, which say what it is if it is not .npy, given 32. */
Status npy_header_size(const char *path, const char *start, size_t available, uint64_t *size);
/* Sets the array's dtype, shape, strides and byte order from a whole header. */
Status npy_parse_header(const char *path, const char *header, size_t size, Tensor *array);

/* Gives an empty file its header and full length, and describes the room for the elements. */
Status npy_begin(const PendingFile *file, DType dtype, const Shape *shape, bool fortran_order,
                 Tensor *array);

#endif
