/* Opens a file of any format that offload reads (.npy, .npz, IDX, raw binary, CSV) as an Array. */
#ifndef OFFLOAD_IO_ARRAY_FILE_H
#define OFFLOAD_IO_ARRAY_FILE_H

#include "core/poll.h"
#include "io/array.h"

#include <sys/stat.h>

typedef enum { CSV_HEADER_AUTO, CSV_HEADER_PRESENT, CSV_HEADER_ABSENT } CsvHeader;

/* Zeroed, everything is told from the file. Errors call the fields by these names. */
typedef struct {
    const char *separator; /* one character, "tab", or " " or "space" for any run of blanks */
    const char *decimal;   /* "." or "," */
    CsvHeader header;
    uint64_t skip_rows; /* lines to drop at the top, blank lines and comments included */
    /* The columns to read, in order: names, or indices in decimal (from 0; -1 is the last). */
    const char *const *columns;
    size_t column_count;
} CsvOptions;

struct ByteSource;
struct Spool;

/* Turns a CSV file into an array in the caller's own way, as a reader of formats.h would. */
typedef struct {
    Status (*read)(void *context, const struct ByteSource *source, struct Spool *spool,
                   Array *array);
    void *context;
} TableReader;

/* What a job says about a file. All but `path` may be zero. The strings are borrowed. Settings that
 * do not suit the file's format are errors. */
typedef struct {
    const char *path;
    const char *key;   /* .npz */
    const char *dtype; /* raw binary and CSV: a NumPy name or code, "float32" or ">i2" */

    bool has_shape; /* raw binary, which is 1-D without one */
    int rank;
    int64_t dims[MAX_RANK]; /* one may be -1 */
    uint64_t offset;

    CsvOptions csv;
    TableReader table;
} ArrayFileSpec;

/* Closed when zeroed. It may be moved. */
typedef struct {
    /* ARRAY_FILE, maybe of a temporary file and at an offset of any alignment, or ARRAY_MEMORY. It
     * borrows the spec's path. */
    Array array;
    int source_fd;      /* the file that the spec names, whatever `array` reads */
    struct stat source; /* of source_fd, from before anything was read */
    bool is_open;
} ArrayFile;

/* The length of a path without the ":KEY" that may follow ".npz". `*key` is NULL if there is none.
 */
size_t array_path_split(const char *path, const char **key);

/* After a failure `file` is closed. */
Status array_file_open(const ArrayFileSpec *spec, Poll poll, ArrayFile *file);
/* Only opens the file, for a reader of another format. Close it whether or not this succeeds. */
Status array_file_open_bytes(const char *path, ArrayFile *file);
void array_file_close(ArrayFile *file);

/* Gives the dtype and shape that opening would, and unpacks and stores nothing. It reads only
 * headers, except that it must count a CSV file's rows. `source` may be NULL. */
Status array_file_describe(const ArrayFileSpec *spec, Poll poll, DType *dtype, Shape *shape,
                           struct stat *source);

#endif
