/* The readers behind array_file.h, one for each format.
 *
 * `array` comes in as the STORAGE_FILE of the source's fd, and a reader gives it a type and a
 * layout. Elements that cannot be read in place go through the empty `spool`, which the caller
 * frees. */
#ifndef OFFLOAD_IO_FORMATS_H
#define OFFLOAD_IO_FORMATS_H

#include "io/array_file.h"
#include "io/spool.h"

/* A .npy file, which may be compressed or lie inside another file. */
Status npy_stream_read(const ByteSource *source, Spool *spool, Tensor *array);
Status npz_read(const ByteSource *source, const char *key, Spool *spool, Tensor *array);
bool idx_starts(const char *start, size_t length);
Status idx_read(const ByteSource *source, Spool *spool, Tensor *array);
Status raw_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array);
Status csv_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array);

/* Finds or unpacks the elements, which follow a header that has been read from the stream. */
Status read_elements(ByteStream *stream, uint64_t header_size, Spool *spool, Tensor *array);

/* Sets the array's dtype and byte order from a NumPy name or code. */
Status parse_file_dtype(const char *text, Tensor *array);

#endif
