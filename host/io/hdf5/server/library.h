/* libhdf5, loaded on first use. Only calls that are the same from version 1.10.3 to 2 are used, so
 * that another version can stand in for the one that the build found. */
#ifndef OFFLOAD_IO_HDF5_LIBRARY_H
#define OFFLOAD_IO_HDF5_LIBRARY_H

#include "core/base.h"
#include "core/optional_library.h"

#include <hdf5.h>

/* clang-format off */
#define HDF5_SYMBOLS(X)                                                                            \
    X(H5open) X(H5get_libversion) X(H5free_memory) X(H5allocate_memory)                            \
    X(H5Aexists) X(H5Aget_space) X(H5Aget_type) X(H5Aopen) X(H5Aread)                              \
    X(H5Dget_chunk_storage_size) X(H5Dget_create_plist) X(H5Dget_offset) X(H5Dget_space)           \
    X(H5Dget_storage_size) X(H5Dget_type) X(H5Dopen2) X(H5Dread)                                   \
    X(H5Eset_auto2) X(H5Ewalk2) X(H5Fget_name) X(H5Fopen) X(H5Idec_ref) X(H5Iget_type)             \
    X(H5Lexists) X(H5Lget_val) X(H5Oopen)                                                          \
    X(H5Pcreate) X(H5Pget_chunk) X(H5Pget_chunk_opts) X(H5Pget_external) X(H5Pget_external_count)  \
    X(H5Pget_filter2) X(H5Pget_layout) X(H5Pget_mdc_config) X(H5Pget_nfilters)                     \
    X(H5Pget_virtual_count) X(H5Pget_virtual_dsetname) X(H5Pget_virtual_filename)                  \
    X(H5Pget_virtual_srcspace) X(H5Pget_virtual_vspace) X(H5Pset_chunk_cache)                      \
    X(H5Pset_mdc_config) X(H5Pset_metadata_read_attempts)                   \
    X(H5Screate_simple) X(H5Sget_regular_hyperslab) X(H5Sget_select_bounds)                        \
    X(H5Sget_select_npoints) X(H5Sget_select_type) X(H5Sget_simple_extent_dims)                    \
    X(H5Sget_simple_extent_ndims) X(H5Sget_simple_extent_npoints) X(H5Sget_simple_extent_type)     \
    X(H5Sselect_hyperslab)                                              \
    X(H5Tcopy) X(H5Tcreate) X(H5Tget_class) X(H5Tget_ebias) X(H5Tget_fields)                       \
    X(H5Tget_member_index) X(H5Tget_member_name) X(H5Tget_member_offset) X(H5Tget_member_type)     \
    X(H5Tget_member_value) X(H5Tget_nmembers) X(H5Tget_order) X(H5Tget_precision) X(H5Tget_sign)   \
    X(H5Tget_size) X(H5Tget_super) X(H5Tinsert) X(H5Tis_variable_str) X(H5Tset_precision)          \
    X(H5Zfilter_avail) X(H5Zregister)                                               \
    X(H5P_CLS_DATASET_ACCESS_ID_g) X(H5P_CLS_FILE_ACCESS_ID_g)                                     \
    X(H5T_IEEE_F32LE_g) X(H5T_IEEE_F64LE_g) X(H5T_STD_I8LE_g) X(H5T_STD_U8LE_g)
/* clang-format on */

/* The header's own macros for these call the library, which is not linked. */
enum { HDF5_READ_ONLY = 0, HDF5_SWMR_READ = 0x40 };

/* In every version, a link's facts start with its type. */
typedef herr_t LinkVisitor(hid_t group, const char *name, const H5L_type_t *type, void *context);

typedef struct {
    HDF5_SYMBOLS(SYMBOL_POINTER)
    /* H5Lvisit and H5Dread_chunk, whose names depend on the version. */
    herr_t (*visit_links)(hid_t group, H5_index_t index, H5_iter_order_t order, LinkVisitor *visit,
                          void *context);
    herr_t (*read_chunk)(hid_t dataset, hid_t transfer, const hsize_t *origin, uint32_t *mask,
                         void *to, size_t *room);
} Hdf5;

extern Hdf5 h5;

/* Fills `h5` from OFFLOAD_LIBHDF5, or else from `file` unless that is empty, or else from the
 * library that the build found. `path` is the file that needs it. */
Status hdf5_load(const char *file, const char *path);

typedef struct {
    char text[256];
    bool is_newer_format; /* or corrupt in a way that looks so */
} Hdf5Cause;

/* The library's words for why its last call failed. Ask before any other call. */
Hdf5Cause hdf5_cause(void);
/* Whether any cause so far was a newer format. */
bool hdf5_met_newer_format(void);

/* Takes an identifier of any kind, or one that is not positive. */
void hdf5_release(const hid_t *id);
#define SCOPED_ID SCOPED(hdf5_release) const hid_t

#endif
