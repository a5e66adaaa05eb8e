/* Opens a file of any format that offload reads, or a stack of them, as a Tensor. */
#ifndef OFFLOAD_IO_ARRAY_FILE_H
#define OFFLOAD_IO_ARRAY_FILE_H

#include "core/file.h"
#include "io/byte_stream.h"
#include "io/tensor.h"

#include <sys/stat.h>

typedef enum { CSV_AUTO, CSV_YES, CSV_NO } CsvChoice;

/* What becomes of a row of bare separators. By default, one between rows of data is refused. */
typedef enum { EMPTY_ROWS_REFUSED, EMPTY_ROWS_SKIP, EMPTY_ROWS_NAN } EmptyRows;

#define CSV_SETTINGS                                                                               \
    "columns", "separator", "decimal", "header", "units", "row_names", "comments", "skip_rows",    \
        "empty_rows", "encoding"

/* The settings of a table. Zeroed, everything is told from the file. Errors call the fields by
 * these names. */
typedef struct {
    const char *separator; /* one character, "tab", or " " or "space" for any run of blanks */
    const char *decimal;   /* "." or "," */
    const char *encoding;  /* a name that iconv knows */
    CsvChoice header, units, row_names, comments;
    EmptyRows empty_rows;
    uint64_t skip_rows; /* lines to drop at the top, blank lines and comments included */
    /* The columns to read, in order: names, or indices in decimal (from 0; -1 is the last). */
    Strings columns;
} CsvOptions;

/* Notices writes to a file through another program's shared mapping. Linux sets the file's time
 * only when such a write faults, and a page that is dirty already takes no fault. */
typedef struct {
    bool in_memory;    /* on tmpfs, whose pages are never written back, and so never protected */
    bool has_checksum; /* in place of that, if it has had a writer or is read again and again */
    bool had_writer;   /* perhaps, when that was last asked */
    bool was_checked;
    uint64_t checksum;
} ChangeWatch;

/* Call it after taking the file's `facts`, and before reading. Any later write then changes the
 * file's time, or else change_watch_check finds it. `fd` is open for reading only. */
Status change_watch_begin(ChangeWatch *watch, int fd, const char *path, const struct stat *facts);
/* `change` gets what has been done to the file, or NULL. */
Status change_watch_check(ChangeWatch *watch, int fd, const char *path, const char **change);

/* A file's errors name settings as a job's group has them: header = true. This adds how to write
 * them where the file was not given in such a group. */
typedef struct {
    enum {
        SPELLING_IN_GROUP,
        SPELLING_NEW_GROUP, /* the job has only the file's name: x = "t.csv"; */
        SPELLING_OVERRIDE,  /* it came from the command line */
    } kind;
    const char *input; /* its name for a new group, and its setting's path for an override */
} Spelling;

struct Spool;

/* Turns a CSV file into an array in the caller's own way, as a reader of formats.h would. */
typedef struct {
    Status (*read)(void *context, const ByteSource *source, struct Spool *spool, Tensor *array);
    void *context;
} TableReader;

#define ARRAY_FILE_SETTINGS "key", "dtype", "shape", "offset", CSV_SETTINGS

/* What a job says about a file. All but `path` may be zero. The strings are borrowed. Settings that
 * do not suit the file's format are errors. */
typedef struct {
    const char *path;
    const char *key;   /* .npz, HDF5, MATLAB and Zarr */
    const char *dtype; /* raw binary and CSV: a NumPy name or code, "float32" or ">i2" */

    bool has_shape; /* raw binary, which is 1-D without one */
    int rank;
    int64_t dims[MAX_RANK]; /* one may be -1 */
    uint64_t offset;

    CsvOptions csv;
    /* The key, or the one column, followed a colon. The file's format decides which it is. */
    bool has_suffix;
    /* The path is a pattern, in which * is special after the first `folder_length` bytes. The other
     * settings are for each file that it matches. */
    bool is_stack;
    size_t folder_length;
    TableReader table;
    Names *column_names; /* or NULL; gets those of a table with a header */
    Text *notice;        /* or NULL; gets word of the lines that a table skips */
    Spelling spelling;
    ChangeWatch *watch; /* or NULL; is begun before anything is read */
    /* Opening then leaves the file closed, with its `source` and its array's dtype, shape and
     * strides. It unpacks and stores nothing, and reads only headers, except to count a table's
     * rows. */
    bool only_describes;
} ArrayFileSpec;

/* The punctuation of a fingerprint: what comes before a name, after it, and between sizes. */
typedef struct {
    const char *before, *after, *times;
} SpecStyle;

/* Appends the settings by which a resumed run knows a file. One that can only turn a refusal into
 * values is left out, so that it may be added on resuming. */
void array_file_spell(const ArrayFileSpec *spec, SpecStyle style, Text *text);

typedef struct {
    uint64_t count, bytes;
    uint64_t version; /* of their names, sizes and times */
} PartSums;

typedef struct {
    uint64_t identity;
    ChangeWatch watch;
} WatchedPart;

/* What is known of an input's other files; see file_parts.h. */
typedef struct {
    PartSums sums;
    size_t folder_length; /* of the start of the input's path that their names leave out */
    Text last_touched;    /* the path of the part whose inode changed last */
    LIST(uint64_t) identities;
    LIST(uint64_t) stamps;     /* of each one's name, size, time and inode; ascending */
    LIST(WatchedPart) watched; /* those whose times may not tell of a write */
} FileParts;

/* Closed when zeroed. It may be moved. */
typedef struct {
    /* STORAGE_FILE, maybe of a temporary file and at an offset of any alignment, STORAGE_HOST or
     * STORAGE_CHUNKED. It borrows the spec's path. */
    Tensor array;
    int source_fd;      /* the file that the spec names, whatever `array` reads; -1 for a stack */
    struct stat named;  /* of source_fd, from before anything was read */
    struct stat source; /* the same; with a watch, its size and time stand for the parts' too */
    FileParts parts;
    IndexMap chunk; /* tensor_chunk of `array`, which a file that is only described still has */
    bool is_open;
} ArrayFile;

/* What may follow a colon in a path: "aux.npz:KEY" or "table.csv:COLUMN". */
typedef struct {
    size_t length;    /* of the path without it */
    const char *text; /* NULL if there is none */
    bool is_column;   /* by the file's extension */
} PathSuffix;

/* A colon is part of the name if folder + path names a file. `path` may be a pattern. With
 * NULL for the folder, no files are looked at, and only a known extension ends a name. */
Status array_path_suffix(const char *folder, const char *path, PathSuffix *suffix);

/* After a failure `file` is closed. */
Status array_file_open(const ArrayFileSpec *spec, Poll poll, ArrayFile *file);
/* Gives only `source`, as opening would. It reads a header only if there may be parts. */
Status array_file_stamp(const ArrayFileSpec *spec, Poll poll, ArrayFile *file);
/* Only opens the file, for a reader of another format. Close it whether or not this succeeds. */
Status array_file_open_bytes(const char *path, ArrayFile *file);
void array_file_close(ArrayFile *file);

#endif
