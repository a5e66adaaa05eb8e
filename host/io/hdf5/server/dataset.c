/* Describes a dataset, and reads its chunks. */

#include "io/hdf5/server/server.h"

#include "io/chunked.h"

#include <inttypes.h>
#include <unistd.h>

/* Many chunks that are this small are read several at a time, since each costs an exchange. */
#define SMALL_CHUNK (16 * KIB)
#define MANY_CHUNKS 4096
#define GROUP_BYTES (128 * KIB)
/* libhdf5 takes 7 KiB for each chunk of a read. */
#define GROUP_CHUNKS 512
/* What is read at a time where nothing is chunked. */
#define SLAB_BYTES MIB
/* libhdf5 keeps each source of a virtual dataset open until that is closed. With more files than
 * this, a read takes few sources, and the dataset is reopened after this many reads. Each read and
 * each reopening goes through all the mappings. */
#define MANY_FILES 32

_Static_assert(sizeof(hsize_t) == sizeof(uint64_t), "shapes are copied");

typedef struct {
    hsize_t at[H5S_MAX_RANK];
} Sizes;

static Sizes sizes_of(const uint64_t dims[MAX_RANK])
{
    Sizes sizes = {0};
    memcpy(sizes.at, dims, MAX_RANK * sizeof *dims);
    return sizes;
}

Status shape_of(hid_t dataset, const char *name, Shape *shape)
{
    SCOPED_ID space = h5.H5Dget_space(dataset);
    Sizes dims = {0}, most = {0};
    const int rank = space < 0 ? -1 : h5.H5Sget_simple_extent_dims(space, dims.at, most.at);
    if (rank < 0)
        return refuse_corrupt(name);
    if (h5.H5Sget_simple_extent_type(space) == H5S_NULL)
        return FAIL(STATUS_INVALID, "%s has a null dataspace, and so no shape and no elements",
                    name);
    if (rank > MAX_RANK)
        return FAIL(STATUS_INVALID, "%s has %d dimensions, and the limit is %d", name, rank,
                    MAX_RANK);
    *shape = (Shape){.rank = rank};
    memcpy(shape->dims, dims.at, sizeof shape->dims);
    for (int axis = 0; axis < rank; axis++) {
        if (dims.at[axis] > most.at[axis])
            return FAIL(STATUS_INVALID,
                        "%s is corrupt: its shape %s is beyond its own maximum; copy or save it "
                        "again",
                        name, shape_text(shape).text);
    }
    if (!shape_is_within_limit(shape))
        return FAIL(STATUS_INVALID,
                    "%s claims the shape %s, which is beyond the limit of 2^54 elements", name,
                    shape_text(shape).text);
    return STATUS_OK;
}

static uint64_t bytes_of(const Description *description, const Shape *shape)
{
    return shape_size(shape) * dtype_size(description->dtype);
}

/* Multiplies the chunk's sizes, from the last axis on, until it has about `bytes`. */
static void grow_chunk(Description *description, uint64_t bytes)
{
    Shape *chunk = &description->chunk;
    for (int axis = chunk->rank - 1; axis >= 0; axis--) {
        const uint64_t factor = max_u64(bytes / bytes_of(description, chunk), 1);
        chunk->dims[axis] = min_u64(chunk->dims[axis] * factor, description->shape.dims[axis]);
    }
}

static void choose_raw_chunks(Description *description, hid_t creation)
{
    const int count = h5.H5Pget_nfilters(creation);
    unsigned options = 0; /* the only one leaves chunks at the edges unfiltered, and unmarked */
    if (count < 0 || count > MAX_FILTERS || h5.H5Pget_chunk_opts(creation, &options) < 0 || options)
        return;
    for (int i = 0; i < count; i++) {
        description->filters[i] = filter_at(creation, i);
        if (!filter_is_built_in(&description->filters[i]))
            return;
    }
    description->filter_count = count;
    description->has_raw_chunks = true;
}

/* A virtual dataset is read in the chunks of its sources, which usually have its last axes. */
static void choose_chunk(Dataset *dataset, hid_t creation, bool is_stored_so)
{
    Description *description = &dataset->description;
    const Shape *shape = &description->shape, *stored = &dataset->largest_chunk;
    Shape *chunk = &description->chunk;
    chunk->rank = shape->rank;
    for (int axis = 0; axis < shape->rank; axis++) {
        const int stored_axis = axis + stored->rank - shape->rank;
        chunk->dims[axis] =
            stored_axis < 0 ? 1 : min_u64(stored->dims[stored_axis], shape->dims[axis]);
    }
    const uint64_t few_sources = dataset->other_file_count > MANY_FILES
                                     ? bytes_of(description, shape) / (dataset->mappings + 1) * 8
                                     : UINT64_MAX;
    if (!stored->rank) {
        grow_chunk(description, min_u64(SLAB_BYTES, few_sources));
    } else if (bytes_of(description, chunk) < SMALL_CHUNK &&
               shape_size(shape) / shape_size(chunk) > MANY_CHUNKS) {
        const uint64_t group = min_u64(GROUP_BYTES, GROUP_CHUNKS * bytes_of(description, chunk));
        grow_chunk(description, min_u64(group, few_sources));
    } else if (is_stored_so && h5.H5Pget_layout(creation) == H5D_CHUNKED) {
        choose_raw_chunks(description, creation);
        if (description->has_raw_chunks)
            *chunk = *stored;
    }
}

static Status choose_layout(Dataset *dataset, bool is_stored_so)
{
    Description *description = &dataset->description;
    const char *name = dataset->name.data;
    const uint64_t bytes = bytes_of(description, &description->shape);
    description->is_in_place = bytes == 0;
    if (description->is_in_place)
        return STATUS_OK;
    if (!size_is_believable(bytes, dataset->file_bytes))
        return FAIL(STATUS_INVALID,
                    "%s claims the shape %s, which takes %s, but only %s is stored; it is corrupt, "
                    "or was never written",
                    name, shape_text(&description->shape).text, size_text(bytes).text,
                    size_text(dataset->file_bytes).text);

    SCOPED_ID creation = h5.H5Dget_create_plist(dataset->id);
    if (creation < 0)
        return refuse_corrupt(name);
    const haddr_t offset = h5.H5Dget_offset(dataset->id);
    const uint64_t stored = offset == HADDR_UNDEF ? 0 : h5.H5Dget_storage_size(dataset->id);
    if (!stored || !is_stored_so || dataset->other_files.length) {
        choose_chunk(dataset, creation, is_stored_so);
        return STATUS_OK;
    }
    const uint64_t size = (uint64_t)dataset->named_file.st_size;
    if (stored != bytes || offset > size || bytes > size - offset)
        return FAIL(STATUS_INVALID,
                    "%s is truncated or corrupt: %s %s takes %" PRIu64
                    " bytes, which is not what it holds; copy or save it again",
                    name, dtype_name(description->dtype), shape_text(&description->shape).text,
                    bytes);
    description->is_in_place = !description->encoding.applies;
    description->offset = offset;
    if (!description->is_in_place)
        choose_chunk(dataset, creation, is_stored_so);
    return STATUS_OK;
}

static Status try_to_open(Dataset *dataset, const char *path, const char *key)
{
    limit_work(0, 0);
    if (stat(path, &dataset->named_file) != 0)
        return FAIL_ERRNO(STATUS_INVALID, "cannot examine %s", path);
    dataset->file_bytes = (uint64_t)dataset->named_file.st_size;
    TRY(open_file(&dataset->is_swmr, path, &dataset->file));
    TRY(find_dataset(dataset, path, key));
    text_printf(&dataset->name, "%s:%s", path, dataset->key.data);
    TRY(text_status(&dataset->name));
    dataset->id = open_dataset(dataset->file, dataset->key.data);
    if (dataset->id < 0)
        return refuse_corrupt(dataset->name.data);

    bool is_stored_so;
    TRY(choose_type(dataset, &is_stored_so));
    TRY(survey_storage(dataset));
    TRY(shape_of(dataset->id, dataset->name.data, &dataset->description.shape));
    TRY(dataset->description.is_matlab ? apply_matlab_conventions(dataset)
                                       : apply_netcdf_conventions(dataset, path));
    return choose_layout(dataset, is_stored_so);
}

Status dataset_open(Dataset *dataset, const char *path, const char *key, bool is_matlab)
{
    *dataset = (Dataset){.description.is_matlab = is_matlab};
    const Status status = try_to_open(dataset, path, key);
    if (status == STATUS_OK || !dataset->is_swmr)
        return status;
    dataset_close(dataset);
    *dataset = (Dataset){.is_swmr = true, .description.is_matlab = is_matlab};
    return try_to_open(dataset, path, key);
}

void dataset_close(Dataset *dataset)
{
    hdf5_release(&dataset->memory_type);
    hdf5_release(&dataset->id);
    hdf5_release(&dataset->file);
    text_free(&dataset->key);
    text_free(&dataset->name);
    text_free(&dataset->notice);
    text_free(&dataset->other_files);
    text_free(&dataset->external_folder);
    *dataset = (Dataset){0};
}

/* The library fails alike for a chunk that was never written and for a corrupt index. dataset_read
 * tells them apart. */
Status dataset_raw_size(const Dataset *dataset, const uint64_t *origin, uint64_t *bytes)
{
    hsize_t stored = 0;
    if (dataset->description.has_raw_chunks &&
        h5.H5Dget_chunk_storage_size(dataset->id, sizes_of(origin).at, &stored) < 0)
        stored = 0;
    *bytes = stored;
    if (stored > filter_room(dataset->largest_chunk_bytes))
        return FAIL(STATUS_INVALID,
                    "%s is corrupt: a chunk of %s claims to be stored in %s; copy or save it again",
                    dataset->name.data, size_text(dataset->largest_chunk_bytes).text,
                    size_text(stored).text);
    return STATUS_OK;
}

Status dataset_read_raw(const Dataset *dataset, const uint64_t *origin, void *to, Reply *reply)
{
    size_t room = reply->bytes;
    if (h5.read_chunk(dataset->id, H5P_DEFAULT, sizes_of(origin).at, &reply->skipped_filters, to,
                      &room) < 0)
        return refuse_corrupt(dataset->name.data);
    return STATUS_OK;
}

/* libhdf5 takes a source that it cannot open for a missing one, and gives the fill value. */
static Status check_sources_opened(const Dataset *dataset)
{
    const int spare = dup(STDIN_FILENO);
    if (spare < 0)
        return FAIL(STATUS_FAILED,
                    "cannot open the sources of %s: too many open files; raise ulimit -n",
                    dataset->name.data);
    close(spare);
    return STATUS_OK;
}

Status dataset_read(Dataset *dataset, const uint64_t *origin, void *to)
{
    const Description *description = &dataset->description;
    if (dataset->other_file_count > MANY_FILES && ++dataset->reads % MANY_FILES == 0) {
        hdf5_release(&dataset->id);
        dataset->id = open_dataset(dataset->file, dataset->key.data);
    }
    const int rank = description->shape.rank;
    Sizes count = {0};
    for (int axis = 0; axis < rank; axis++)
        count.at[axis] =
            min_u64(description->chunk.dims[axis], description->shape.dims[axis] - origin[axis]);
    SCOPED_ID file = h5.H5Dget_space(dataset->id);
    SCOPED_ID memory = h5.H5Screate_simple(rank, sizes_of(description->chunk.dims).at, NULL);
    const Sizes start = sizes_of(origin), zeros = {0};
    if (rank &&
        (h5.H5Sselect_hyperslab(file, H5S_SELECT_SET, start.at, NULL, count.at, NULL) < 0 ||
         h5.H5Sselect_hyperslab(memory, H5S_SELECT_SET, zeros.at, NULL, count.at, NULL) < 0))
        return refuse_corrupt(dataset->name.data);
    memset(to, 0, bytes_of(description, &description->chunk)); /* a dataset may have no fill */
    if (dataset->external_folder.length && chdir(dataset->external_folder.data) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot enter %s", dataset->external_folder.data);
    expect_chunks_of(dataset->largest_chunk_bytes);
    if (h5.H5Dread(dataset->id, dataset->memory_type, memory, file, H5P_DEFAULT, to) < 0)
        return refuse_corrupt(dataset->name.data);
    return dataset->mappings ? check_sources_opened(dataset) : STATUS_OK;
}
