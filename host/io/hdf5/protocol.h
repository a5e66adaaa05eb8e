/* libhdf5 reads files in a child process, the server (server/), because it crashes, spins or
 * allocates without bound on some corrupt metadata. That also keeps its lock, its caches and its
 * plugins away from a caller that forks, or that has a libhdf5 of its own.
 *
 * A server's standard input is a socket of packets. The first passes it a file in memory. After
 * that, each Request gets a Reply, whose data is in that file. A request says all that is needed,
 * so any server can answer it. */
#ifndef OFFLOAD_IO_HDF5_PROTOCOL_H
#define OFFLOAD_IO_HDF5_PROTOCOL_H

#include "core/shape.h"
#include "io/hdf5/cf_encoding.h"
#include "io/hdf5/filters.h"

#include <limits.h>
#include <signal.h>

enum { MAX_FILTERS = 8, MAX_KEY = 1024 };

/* After larger data has been read, the file in memory is cut back to this. */
#define SHARED_BYTES_KEPT (16 * MIB)

/* What ends a server that has spent too long on one request. */
#define SPIN_SIGNAL SIGPROF

typedef struct {
    /* Of the elements that a server gives, and in HDF5's order of axes. */
    DType dtype;
    bool swapped;
    Shape shape, chunk;

    bool is_matlab; /* whose axes are the reverse */
    CfEncoding encoding;

    bool is_in_place; /* dense, at `offset` in the named file; there are then no chunks */
    uint64_t offset;

    bool has_raw_chunks; /* chunks come as they are stored, and these filters are to be undone */
    int filter_count;
    Filter filters[MAX_FILTERS];
} Description;

typedef struct {
    enum { REQUEST_DESCRIBE, REQUEST_CHUNK } kind;
    /* Each opening of a dataset has a new `serial`. A server drops what it remembers of files when
     * `latest_serial` changes, since they may have been rewritten. */
    uint64_t serial, latest_serial;
    bool is_matlab;
    Description expected;      /* for a chunk */
    uint64_t origin[MAX_RANK]; /* likewise */
    /* The libhdf5 to use, which is empty for the usual one, the working folder, the path and the
     * key, each with its NUL. The rest is not sent. */
    char names[3 * PATH_MAX + MAX_KEY];
} Request;

typedef struct {
    Status status;
    bool wants_newer_library; /* which may help after a failure */
    /* Of the data: a chunk; or the dataset's full key, and then the paths of the other files that
     * hold its elements, each with its NUL. */
    uint64_t bytes;
    bool is_raw;
    uint32_t skipped_filters; /* a bit for each */
    Description description;
    char message[sizeof(Error){0}.message]; /* the error, or else a notice for the user */
} Reply;

#endif
