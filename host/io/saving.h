/* The formats that arrays are saved in. Each is a header and then the elements, up to the end of
 * the file, so whoever writes those need not know which it is. */
#ifndef OFFLOAD_IO_SAVING_H
#define OFFLOAD_IO_SAVING_H

#include "core/file.h"
#include "io/tensor.h"

typedef enum { SAVE_AS_NPY, SAVE_AS_HDF5, SAVE_FORMAT_COUNT } SaveFormat;

/* As job files spell them; a NULL follows the last. */
extern const char *const save_format_names[SAVE_FORMAT_COUNT + 1];

static inline const char *save_format_ending(SaveFormat format)
{
    return format == SAVE_AS_HDF5 ? ".h5" : ".npy";
}

/* The format that the ending of a file's name asks for. One that is not written is refused. */
Status save_format_of(const char *path, SaveFormat *format);

/* Like npy_begin. HDF5 calls the array `key`, and has no Fortran order. */
Status saving_begin(const PendingFile *file, SaveFormat format, const char *key, DType dtype,
                    const Shape *shape, bool fortran_order, Tensor *array);

/* Refuses to replace a file that may hold arrays other than `key`. */
Status saving_check(const char *path, SaveFormat format, const char *key);

#endif
