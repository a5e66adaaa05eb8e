/* Tells a file's format from its content, its name and what the job says about it. */
#ifndef OFFLOAD_IO_FILE_FORMAT_H
#define OFFLOAD_IO_FILE_FORMAT_H

#include "io/formats.h"

/* Bytes at a fixed place in a file. */
typedef struct {
    const char *bytes;
    size_t length, offset;
} Signature;

#define SIGNATURE_AT(offset, bytes)                                                                \
    {                                                                                              \
        (bytes), sizeof(bytes) - 1, (offset)                                                       \
    }
#define SIGNATURE(bytes) SIGNATURE_AT(0, bytes)
enum { MOST_SIGNATURES = 6 };

/* How a format is recognised. */
typedef struct {
    const char *extensions; /* separated by spaces; or NULL */
    Signature signatures[MOST_SIGNATURES];
} FormatMarks;

/* A file's first bytes, inflated if it is gzipped. */
typedef struct {
    char bytes[512];
    size_t length;
} FileStart;

bool has_signature(const FileStart *start, const FormatMarks *marks);
/* Of the path's first `length` bytes, in any case, and with or without a ".gz" after it. */
bool has_extension(const char *path, size_t length, const char *extensions);

/* The settings that a format takes. */
enum { TAKES_KEY = 1, TAKES_DTYPE = 2, TAKES_LAYOUT = 4, TAKES_TABLE = 8 };

typedef struct {
    const char *name; /* "a TIFF file" */
    Status (*read)(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool,
                   Tensor *array);
    unsigned settings;
    bool needs_seeking;  /* so it cannot be gzipped */
    bool may_have_parts; /* in other files; see ChunkReader.visit_files */
    FormatMarks marks;
} FileFormat;

/* Also sets the source's packing. A folder is a Zarr store. */
Status file_format_tell(const ArrayFileSpec *spec, bool is_folder, ByteSource *source,
                        const FileFormat **format);
/* Checks that the settings suit the format, and calls its reader. */
Status file_format_read(const FileFormat *format, const ByteSource *source,
                        const ArrayFileSpec *spec, Spool *spool, Tensor *array);

#define IN_PYTHON(array) "convert it in Python with numpy.save(\"x.npy\", " array ")"

/* Fails, with a remedy, for a format that offload knows and does not read. Short signatures and
 * extensions count only if the file `is_unreadable` otherwise. */
Status refuse_foreign_format(const char *path, const FileStart *start, bool is_unreadable);

#endif
