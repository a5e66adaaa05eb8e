/* The filters of what libhdf5 reads by itself. It is given the built-in ones, so that they need no
 * plugins, and looks for the others' plugins. */

#include "io/hdf5/server/server.h"

static uint64_t chunk_bytes;

void expect_chunks_of(uint64_t bytes)
{
    chunk_bytes = bytes;
}

static size_t undo(int id, size_t count, const unsigned *values, size_t size, size_t *capacity,
                   void **buffer)
{
    Filter filter = {.id = id};
    for (size_t i = 0; i < min_u64(count, MAX_FILTER_VALUES); i++)
        filter.values[i] = values[i];
    const size_t room = filter_room(chunk_bytes);
    void *made = h5.H5allocate_memory(room, true);
    size_t length = 0;
    if (!made || !filter_is_built_in(&filter) ||
        filter_undo(&filter, "", *buffer, size, made, room, &length) != STATUS_OK) {
        h5.H5free_memory(made);
        return 0;
    }
    h5.H5free_memory(*buffer);
    *buffer = made;
    *capacity = room;
    return length;
}

/* libhdf5 does not tell a filter its number. */
#define UNDO(id)                                                                                   \
    static size_t undo_##id(unsigned flags, size_t count, const unsigned values[], size_t size,    \
                            size_t *capacity, void **buffer)                                       \
    {                                                                                              \
        return flags & H5Z_FLAG_REVERSE ? undo(id, count, values, size, capacity, buffer) : 0;     \
    }
UNDO(FILTER_LZF)
UNDO(FILTER_BLOSC)
UNDO(FILTER_LZ4)
UNDO(FILTER_BITSHUFFLE)
UNDO(FILTER_ZSTD)

static const struct {
    int id;
    const char *name;
    const char *package; /* of Debian's, with its plugin; or NULL */
    H5Z_func_t undo;     /* or NULL */
} known[] = {
    {FILTER_LZF, "LZF", NULL, undo_FILTER_LZF},
    {FILTER_BLOSC, "Blosc", "hdf5-filter-plugin-blosc-serial", undo_FILTER_BLOSC},
    {FILTER_LZ4, "LZ4", "hdf5-filter-plugin", undo_FILTER_LZ4},
    {FILTER_BITSHUFFLE, "bitshuffle", "bitshuffle", undo_FILTER_BITSHUFFLE},
    {FILTER_ZSTD, "Zstandard", NULL, undo_FILTER_ZSTD},
    {307, "bzip2", "hdf5-filter-plugin", NULL},
    {32013, "ZFP", "hdf5-filter-plugin-zfp-serial", NULL},
    {32017, "SZ", NULL, NULL},
    {32018, "FCIDECOMP", NULL, NULL},
    {32024, "SZ3", NULL, NULL},
    {32026, "Blosc2", NULL, NULL},
    {32028, "SPERR", NULL, NULL},
};

static Filter named_filter_at(hid_t creation, int index, char *name, size_t room)
{
    Filter filter = {0};
    size_t count = MAX_FILTER_VALUES;
    unsigned flags;
    filter.id = h5.H5Pget_filter2(creation, (unsigned)index, &flags, &count, filter.values, room,
                                  name, NULL);
    return filter;
}

Filter filter_at(hid_t creation, int index)
{
    return named_filter_at(creation, index, NULL, 0);
}

static Status require_filter(hid_t creation, int index, const char *dataset)
{
    char stored_name[64] = "";
    const Filter filter = named_filter_at(creation, index, stored_name, sizeof stored_name - 1);
    if (filter.id < 0)
        return refuse_corrupt(dataset);
    size_t i = 0;
    while (i < COUNT_OF(known) && known[i].id != filter.id)
        i++;
    const bool is_known = i < COUNT_OF(known);
    if (is_known && known[i].undo && filter_is_built_in(&filter))
        h5.H5Zregister(&(H5Z_class2_t){H5Z_CLASS_T_VERS, filter.id, .decoder_present = 1,
                                       .name = known[i].name, .filter = known[i].undo});
    if (h5.H5Zfilter_avail(filter.id) > 0)
        return STATUS_OK;

    error_set(STATUS_INVALID, "%s needs the HDF5 filter %d (%s), which is not installed; ", dataset,
              filter.id,
              is_known       ? known[i].name
              : *stored_name ? stored_name
                             : "unnamed");
    if (is_known && known[i].package)
        error_append("install the package %s, or ", known[i].package);
    if (is_known)
        error_append("run pip install hdf5plugin and export HDF5_PLUGIN_PATH=$(python3 -c 'import "
                     "hdf5plugin; print(hdf5plugin.PLUGIN_PATH)')");
    else
        error_append("set HDF5_PLUGIN_PATH to the folder of its plugin");
    return STATUS_INVALID;
}

Status require_filters(hid_t creation, const char *name)
{
    const int count = h5.H5Pget_nfilters(creation);
    for (int i = 0; i < count; i++)
        TRY(require_filter(creation, i, name));
    return STATUS_OK;
}
