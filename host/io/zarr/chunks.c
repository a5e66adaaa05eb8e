/* Finds the bytes of a chunk: a file of its own, a part of a shard, or nowhere. */
#include "core/file.h"
#include "io/zarr/zarr.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

enum { INDEX_ENTRY_SIZE = 16, SHARDS_REMEMBERED = 16381, LONGEST_KEY = 2 + MAX_RANK * 21 };

typedef struct {
    ZarrArray array;
    int root_fd;
    size_t root_length;
    /* A shard's index is checked once, and after that a chunk reads only its own entry. This has
     * a hash of the identity of each shard that has passed, at a place that its number decides. */
    atomic_uint_least64_t *checked_shards;
    char folder[];
} Store;

/* A file of the array. */
typedef struct {
    char path[PATH_MAX + LONGEST_KEY];
    int fd; /* -1 if it does not exist */
    struct stat facts;
    uint64_t number; /* in the grid of files */
} ChunkFile;

typedef struct {
    uint64_t offset, size;
} Extent;

static const char *metadata_name(const Store *store)
{
    return store->array.version == 2 ? ".zarray" : "zarr.json";
}

static void name_file(const Store *store, const uint64_t *origin, ChunkFile *file)
{
    const ZarrArray *array = &store->array;
    char *end = stpcpy(file->path, store->folder);
    end = stpcpy(end, array->keys_have_prefix ? "c" : array->shape.rank ? "" : "0");
    file->number = 0;
    for (int axis = 0; axis < array->shape.rank; axis++) {
        const uint64_t index = origin[axis] / array->file.dims[axis];
        if (axis || array->keys_have_prefix)
            *end++ = array->separator;
        end += snprintf(end, sizeof "18446744073709551615", "%" PRIu64, index);
        file->number =
            file->number * divide_up(array->shape.dims[axis], array->file.dims[axis]) + index;
    }
}

/* A file is absent only if no link on its path is broken, and the array is still there. */
static Status check_absence(const Store *store, const ChunkFile *file)
{
    char path[sizeof file->path];
    const char *relative = path + store->root_length;
    memcpy(path, file->path, strlen(file->path) + 1);
    char *key = path + strlen(store->folder);
    struct stat facts;
    while (fstatat(store->root_fd, relative, &facts, AT_SYMLINK_NOFOLLOW) != 0) {
        if (errno != ENOENT)
            return FAIL_ERRNO(STATUS_INVALID, "cannot open %s", file->path);
        char *slash = strrchr(key, '/');
        if (slash)
            *slash = '\0';
        else if (strcmp(key, metadata_name(store)) != 0)
            snprintf(key, LONGEST_KEY, "%s", metadata_name(store));
        else
            return FAIL(STATUS_FAILED, "%s was removed during the run; run it again", path);
    }
    if (S_ISLNK(facts.st_mode) && fstatat(store->root_fd, relative, &facts, 0) != 0)
        return FAIL(STATUS_INVALID,
                    "%s is a link to a file that does not exist; fetch or restore that file", path);
    return STATUS_OK;
}

static Status open_file(const Store *store, ChunkFile *file)
{
    /* Without O_NONBLOCK, a named pipe would wait for a writer. */
    file->fd =
        openat(store->root_fd, file->path + store->root_length, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0 && errno == ENOENT)
        return check_absence(store, file);
    if (file->fd < 0 && (errno == EMFILE || errno == ENFILE))
        return FAIL(STATUS_FAILED, "cannot open %s: too many open files; raise ulimit -n",
                    file->path);
    if (file->fd < 0 || fstat(file->fd, &file->facts) != 0)
        return FAIL_ERRNO(STATUS_INVALID, "cannot open %s", file->path);
    if (!S_ISREG(file->facts.st_mode))
        return FAIL(STATUS_INVALID, "%s is not an ordinary file; copy or save the store again",
                    file->path);
    return STATUS_OK;
}

static void close_file(const ChunkFile *file)
{
    close_if_open(&file->fd);
}

static Status bad_shard(const ChunkFile *file, const char *cause)
{
    return FAIL(STATUS_INVALID, "%s is truncated or corrupt: %s; copy or save it again", file->path,
                cause);
}

/* The checksum follows the index. */
static Status check_index(const Store *store, const ChunkFile *file, Extent index)
{
    const struct stat *facts = &file->facts;
    const uint64_t identity[] = {file->number, facts->st_ino, (uint64_t)facts->st_size,
                                 (uint64_t)facts->st_mtim.tv_sec, (uint64_t)facts->st_mtim.tv_nsec};
    const uint64_t hash = XXH3_64bits(identity, sizeof identity) | 1;
    atomic_uint_least64_t *known = &store->checked_shards[file->number % SHARDS_REMEMBERED];
    if (*known == hash)
        return STATUS_OK;
    uint32_t crc = 0, stored;
    char piece[16 * KIB];
    for (uint64_t done = 0; done < index.size; done += sizeof piece) {
        const uint64_t size = min_u64(sizeof piece, index.size - done);
        TRY(file_read_at(file->fd, file->path, piece, size, index.offset + done));
        crc = zarr_crc32c(crc, piece, size);
    }
    TRY(file_read_at(file->fd, file->path, &stored, sizeof stored, index.offset + index.size));
    if (stored != crc)
        return bad_shard(file, "the checksum of its index is wrong");
    *known = hash;
    return STATUS_OK;
}

static Status find_in_shard(const Store *store, const ChunkFile *file, const uint64_t *origin,
                            Extent *chunk, bool *is_stored)
{
    const ZarrArray *array = &store->array;
    const Sharding *sharding = &array->sharding;
    uint64_t place = 0, count = 1;
    for (int i = 0; i < array->shape.rank; i++) {
        const int axis = sharding->axes[i];
        const uint64_t across = array->file.dims[axis] / array->chunk.dims[axis];
        place = place * across + origin[axis] / array->chunk.dims[axis] % across;
        count *= across;
    }
    const uint64_t size = (uint64_t)file->facts.st_size;
    const uint64_t index_size =
        count * INDEX_ENTRY_SIZE + (sharding->index_has_checksum ? sizeof(uint32_t) : 0);
    if (size < index_size)
        return bad_shard(file, "it is shorter than a shard's index");
    const Extent index = {sharding->index_leads ? 0 : size - index_size, count * INDEX_ENTRY_SIZE};
    if (sharding->index_has_checksum)
        TRY(check_index(store, file, index));

    TRY(file_read_at(file->fd, file->path, chunk, INDEX_ENTRY_SIZE,
                     index.offset + place * INDEX_ENTRY_SIZE));
    if (sharding->index_is_swapped)
        *chunk = (Extent){__builtin_bswap64(chunk->offset), __builtin_bswap64(chunk->size)};
    *is_stored = chunk->offset != UINT64_MAX || chunk->size != UINT64_MAX;
    const uint64_t first = sharding->index_leads ? index_size : 0, end = first + size - index_size;
    if (*is_stored &&
        (chunk->offset < first || chunk->offset > end || chunk->size > end - chunk->offset))
        return bad_shard(file, "its index puts a chunk outside its data");
    return STATUS_OK;
}

static void fill(const ZarrArray *array, char *to, uint64_t bytes)
{
    uint64_t done = dtype_size(array->type.dtype);
    memcpy(to, array->fill, done);
    for (uint64_t more; (more = min_u64(min_u64(done, 16 * KIB), bytes - done)); done += more)
        memcpy(to + done, to, more);
}

static Status read_chunk(void *context, const uint64_t *origin, void *to, ChunkScratch *scratch)
{
    const Store *store = context;
    const ZarrArray *array = &store->array;
    const uint64_t bytes = shape_size(&array->chunk) * dtype_size(array->type.dtype);
    SCOPED(close_file) ChunkFile file;
    name_file(store, origin, &file);
    TRY(open_file(store, &file));
    bool is_stored = file.fd >= 0;
    Extent chunk = {0, is_stored ? (uint64_t)file.facts.st_size : 0};
    if (is_stored && array->is_sharded)
        TRY(find_in_shard(store, &file, origin, &chunk, &is_stored));
    if (!is_stored) {
        fill(array, to, bytes);
        return STATUS_OK;
    }
    if (chunk.size > array->most_stored_bytes)
        return FAIL(STATUS_INVALID,
                    "%s is corrupt: %" PRIu64 " bytes are too many for a chunk of %" PRIu64
                    "; copy or save it again",
                    file.path, chunk.size, bytes);
    if (!array->filter_count && chunk.size == bytes)
        return file_read_at(file.fd, file.path, to, bytes, chunk.offset);
    void *stored;
    TRY(chunk_scratch_reserve(scratch, 0, chunk.size, &stored));
    TRY(file_read_at(file.fd, file.path, stored, chunk.size, chunk.offset));
    return zarr_unfilter(array, file.path, chunk.size, to, scratch);
}

static bool could_be_key(const char *name)
{
    return name[0] != '.' && !name[strspn(name, "c0123456789.")];
}

/* The folders are listed, since the grid may be vast and nearly empty. `path` ends in a slash. */
static Status visit_folder(const char *path, int depth, FileVisitor *visit, void *context)
{
    SCOPED(names_free) Names names = {0};
    TRY(zarr_list_folder(path, could_be_key, &names));
    SCOPED_TEXT inner = {0};
    for (size_t i = 0; i < names.count; i++) {
        text_clear(&inner);
        text_printf(&inner, "%s%s%s", path, names.items[i], depth ? "/" : "");
        TRY(text_status(&inner));
        TRY(depth ? visit_folder(inner.data, depth - 1, visit, context)
                  : visit(context, inner.data));
    }
    return STATUS_OK;
}

static Status visit_files(void *context, FileVisitor *visit, void *visit_context)
{
    const Store *store = context;
    const ZarrArray *array = &store->array;
    SCOPED_TEXT metadata = {0};
    text_printf(&metadata, "%s%s", store->folder, metadata_name(store));
    TRY(text_status(&metadata));
    TRY(visit(visit_context, metadata.data));
    const int parts = array->shape.rank + array->keys_have_prefix;
    const int depth = array->separator == '/' && parts ? parts - 1 : 0;
    return visit_folder(store->folder, depth, visit, visit_context);
}

static Status add_size(void *context, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) == 0)
        *(uint64_t *)context += (uint64_t)facts.st_size;
    return STATUS_OK;
}

static Status check_claimed_size(Store *store)
{
    const Shape *shape = &store->array.shape;
    if (!shape_is_within_limit(shape))
        return STATUS_OK; /* chunked_open refuses it */
    const uint64_t bytes = shape_size(shape) * dtype_size(store->array.type.dtype);
    uint64_t stored = 0;
    if (!size_is_believable(bytes, 0))
        TRY(visit_files(store, add_size, &stored));
    if (size_is_believable(bytes, stored))
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "%s%s claims the shape %s, which takes %s, but only %s is stored; it is corrupt, "
                "or was never written",
                store->folder, metadata_name(store), shape_text(shape).text, size_text(bytes).text,
                size_text(stored).text);
}

static void close_store(void *context)
{
    Store *store = context;
    free((void *)store->checked_shards);
    free(store);
}

/* Early writers of Zarr 2 nested their chunks without saying so. */
static Status find_separator(Store *store)
{
    SCOPED(names_free) Names names = {0};
    SCOPED_TEXT first = {0};
    TRY(zarr_list_folder(store->folder, could_be_key, &names));
    text_printf(&first, "%s%s/", store->folder, names.count ? names.items[0] : "0");
    store->array.separator = access(text_string(&first), F_OK) == 0 ? '/' : '.';
    return text_status(&first);
}

Status zarr_open_chunks(const ZarrArray *array, int root_fd, const char *folder, size_t root_length,
                        Tensor *tensor)
{
    static const ChunkReader reader = {read_chunk, .visit_files = visit_files,
                                       .close = close_store};
    const size_t length = strlen(folder); /* under PATH_MAX, since its metadata has been read */
    Store *store = malloc(sizeof *store + length + 1);
    if (!store)
        return FAIL_NO_MEMORY();
    *store = (Store){*array, root_fd, root_length, NULL};
    memcpy(store->folder, folder, length + 1);
    Status status = array->separator ? STATUS_OK : find_separator(store);
    if (status == STATUS_OK)
        status = check_claimed_size(store);
    if (status == STATUS_OK && array->is_sharded)
        status = ALLOCATE(store->checked_shards, SHARDS_REMEMBERED);
    if (status != STATUS_OK) {
        close_store(store);
        return status;
    }
    tensor->dtype = array->type.dtype;
    tensor->swapped = array->type.swapped;
    tensor->shape = array->shape;
    return chunked_open(tensor, array->fortran_order, &array->chunk, &reader, store);
}
