/* Writes HDF5 files of one contiguous dataset. Only headers pass through here. */
#ifndef OFFLOAD_IO_HDF5_OUTPUT_H
#define OFFLOAD_IO_HDF5_OUTPUT_H

#include "core/file.h"
#include "io/tensor.h"

/* Like npy_begin, in C order. `key` is the dataset's path, and its groups are made too. */
Status hdf5_output_begin(const PendingFile *file, const char *key, DType dtype, const Shape *shape,
                         Tensor *array);

/* Refuses a key that cannot be written, and an HDF5 file at `path` that may hold anything else. */
Status hdf5_output_check(const char *path, const char *key);

#endif
