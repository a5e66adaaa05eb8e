/* The program that runs libhdf5 for the library; see ../protocol.h. It has one thread. */
#ifndef OFFLOAD_IO_HDF5_SERVER_SERVER_H
#define OFFLOAD_IO_HDF5_SERVER_SERVER_H

#include "core/text.h"
#include "io/hdf5/protocol.h"
#include "io/hdf5/server/library.h"

#include <sys/stat.h>

/* Closed when zeroed. */
typedef struct {
    uint64_t serial;
    bool is_swmr; /* its files are opened as those of a writer in SWMR mode must be */
    Description description;
    Text key, name; /* "/entry/data" and "run.h5:/entry/data" */
    Text notice;
    hid_t file, id;
    hid_t memory_type; /* that of the description */

    /* These take in the sources of a virtual dataset. */
    struct stat named_file;
    Text other_files;    /* each with its NUL */
    uint64_t file_bytes; /* of all of them */
    uint64_t other_file_count, mappings;
    Shape largest_chunk; /* as it is stored */
    uint64_t largest_chunk_bytes;

    Text external_folder; /* where its external storage is, if not in the working folder */
    uint64_t reads;
} Dataset;

/* main.c */

/* Limits the time and memory of the work that follows, which handles `bytes` of data and opens up
 * to `files`. */
void limit_work(uint64_t bytes, uint64_t files);

/* dataset.c */

/* `key` may be empty. After a failure the server is ended, so nothing needs to be closed. */
Status dataset_open(Dataset *dataset, const char *path, const char *key, bool is_matlab);
void dataset_close(Dataset *dataset);
/* The size of a raw chunk, or 0 if this one is to be read by dataset_read. */
Status dataset_raw_size(const Dataset *dataset, const uint64_t *origin, uint64_t *bytes);
Status dataset_read_raw(const Dataset *dataset, const uint64_t *origin, void *to, Reply *reply);
Status dataset_read(Dataset *dataset, const uint64_t *origin, void *to);
Status shape_of(hid_t dataset, const char *name, Shape *shape);

/* files.c */

/* Explains the failure of the library's last call. */
Status refuse_corrupt(const char *name);
/* Whether files that a writer has locked are read all the same. */
void ignore_locks(bool ignores);
/* A failure that sets `is_swmr` calls for opening all the dataset's files again. */
Status open_file(bool *is_swmr, const char *path, hid_t *file);
/* Negative after a failure. */
hid_t open_dataset(hid_t file, const char *key);
/* Checks that all the files and filters that the elements need are there, and notes them. */
Status survey_storage(Dataset *dataset);

/* plugins.c */

Filter filter_at(hid_t creation, int index);
/* Makes sure that libhdf5 can undo each of a dataset's filters. */
Status require_filters(hid_t creation, const char *name);
/* The most that a built-in filter makes when libhdf5 calls it. */
void expect_chunks_of(uint64_t bytes);

/* keys.c */

/* Sets the dataset's `key` to that of a dataset in its `file`, or lists those that there are. */
Status find_dataset(Dataset *dataset, const char *path, const char *key);

/* types.c */

/* Sets the dataset's `memory_type` and its description's dtype and byte order. `is_stored_so` is
 * false if libhdf5 has to convert the elements. */
Status choose_type(Dataset *dataset, bool *is_stored_so);

/* conventions.c */

typedef struct {
    char text[MAX_KEY];
} AttributeText;

/* Empty if there is none, or it is not one string. */
AttributeText attribute_text(hid_t object, const char *name);
bool has_attribute(hid_t object, const char *name);
/* A dataset that only stands for the length of one of NetCDF's dimensions. */
bool is_bare_dimension(hid_t object);
/* What a MATLAB variable is, if it is neither an array of numbers nor a struct; otherwise empty. */
AttributeText unread_matlab_class(hid_t object);
/* These amend the description. */
Status apply_matlab_conventions(Dataset *dataset);
Status apply_netcdf_conventions(Dataset *dataset, const char *path);

#endif
