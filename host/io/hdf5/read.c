/* A dataset of an HDF5 file, as an array. A server (protocol.h) describes it and fetches its
 * chunks, and the common filters are undone here, by the thread that wants the chunk. */

#include "io/chunked.h"
#include "io/formats.h"
#include "io/hdf5/servers.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    Request request; /* for any chunk */
    size_t request_size;
    LIST(char) found; /* the data of the description */
    Text name;        /* "run.h5:/entry/data" */
} Reader;

static atomic_uint_fast64_t latest_serial;

/* One chunk on its way. */
typedef struct {
    const Description *description;
    const char *name;
    void *to;
    size_t bytes;
    ChunkScratch *scratch;
} Fetch;

/* A bit for each. */
static uint32_t filters_to_undo(const Description *description, const Reply *reply)
{
    return reply->is_raw ? ~reply->skipped_filters & ((1U << description->filter_count) - 1) : 0;
}

static Status check_length(const Fetch *fetch, size_t length)
{
    if (length != fetch->bytes)
        return FAIL(
            STATUS_INVALID,
            "%s is truncated or corrupt: it holds %zu bytes, not %zu; copy or save it again",
            fetch->name, length, fetch->bytes);
    return STATUS_OK;
}

static Status place_chunk(void *context, const Reply *reply, void **data)
{
    const Fetch *fetch = context;
    if (filters_to_undo(fetch->description, reply))
        return chunk_scratch_reserve(fetch->scratch, 0, reply->bytes, data);
    *data = fetch->to;
    return check_length(fetch, reply->bytes);
}

/* The last filter is undone first, from one buffer to the other. */
static Status undo_filters(const Fetch *fetch, uint32_t filters, size_t length)
{
    int holder = 0;
    for (int i = fetch->description->filter_count - 1; i >= 0; i--) {
        if (!(filters >> i & 1))
            continue;
        filters ^= 1U << i;
        void *to = fetch->to;
        const size_t room = filters ? filter_room(fetch->bytes) : fetch->bytes;
        if (filters)
            TRY(chunk_scratch_reserve(fetch->scratch, !holder, room, &to));
        TRY(filter_undo(&fetch->description->filters[i], fetch->name,
                        fetch->scratch->buffers[holder].items, length, to, room, &length));
        holder = !holder;
    }
    return check_length(fetch, length);
}

/* Between HDF5's order of axes and the array's. */
static Shape oriented(const Description *description, Shape shape)
{
    const Shape given = shape;
    for (int axis = 0; description->is_matlab && axis < shape.rank; axis++)
        shape.dims[axis] = given.dims[shape.rank - 1 - axis];
    return shape;
}

static Status read_chunk(void *context, const uint64_t *origin, void *to, ChunkScratch *scratch)
{
    const Reader *reader = context;
    const Description *description = &reader->request.expected;
    Shape place = {description->shape.rank, {0}};
    memcpy(place.dims, origin, (size_t)place.rank * sizeof *origin);
    char name[sizeof(Error){0}.message / 2];
    snprintf(name, sizeof name, "%.800s, chunk %s", reader->name.data, shape_text(&place).text);

    Request request;
    memcpy(&request, &reader->request, reader->request_size);
    request.latest_serial = latest_serial;
    memcpy(request.origin, oriented(description, place).dims, sizeof request.origin);
    const size_t count = shape_size(&description->chunk);
    Fetch fetch = {description, name, to, count * dtype_size(description->dtype), scratch};
    const Exchange exchange = {&request,
                               reader->request_size,
                               name,
                               .is_slow = !description->has_raw_chunks,
                               .place = place_chunk,
                               .context = &fetch};
    Reply reply;
    TRY(hdf5_exchange(&exchange, &reply));
    TRY(undo_filters(&fetch, filters_to_undo(description, &reply), reply.bytes));
    if (description->encoding.applies)
        cf_decode(&description->encoding, description->dtype, description->swapped, to, count);
    return STATUS_OK;
}

static Status visit_files(void *context, FileVisitor *visit, void *visit_context)
{
    const Reader *reader = context;
    const char *key = reader->found.items, *end = key + reader->found.count;
    for (const char *path = key + strlen(key) + 1; path < end; path += strlen(path) + 1)
        TRY(visit(visit_context, path));
    return STATUS_OK;
}

static void close_reader(void *context)
{
    Reader *reader = context;
    free(reader->found.items);
    text_free(&reader->name);
    free(reader);
}

static Status set_names(Reader *reader, const char *library, const char *path, const char *key)
{
    if (strlen(key) >= MAX_KEY || strlen(path) >= PATH_MAX)
        return FAIL(STATUS_INVALID, "the key of %s is beyond the limit of %d bytes", path,
                    MAX_KEY - 1);
    char *names = stpcpy(reader->request.names, library) + 1;
    if (!getcwd(names, PATH_MAX))
        memcpy(names, "/", sizeof "/");
    char *end = stpcpy(stpcpy(names + strlen(names) + 1, path) + 1, key) + 1;
    reader->request_size = (size_t)(end - (char *)&reader->request);
    return STATUS_OK;
}

static Status place_description(void *context, const Reply *reply, void **data)
{
    Reader *reader = context;
    free(reader->found.items); /* of another library */
    reader->found.items = NULL;
    reader->found.count = reply->bytes;
    TRY(ALLOCATE(reader->found.items, reply->bytes + 1));
    *data = reader->found.items;
    return STATUS_OK;
}

/* After this the reader's request is one for a chunk. */
static Status describe_with(const char *library, const ByteSource *source, const char *key,
                            Reader *reader, Reply *reply)
{
    Request *request = &reader->request;
    request->serial = request->latest_serial = ++latest_serial;
    TRY(set_names(reader, library, source->name, key));
    const Exchange exchange = {request,
                               reader->request_size,
                               source->name,
                               .poll = source->poll,
                               .place = place_description,
                               .context = reader};
    TRY(hdf5_exchange(&exchange, reply));
    TRY(set_names(reader, library, source->name, reader->found.items));
    request->kind = REQUEST_CHUNK;
    request->expected = reply->description;
    return STATUS_OK;
}

static Status describe_with_newer(const ByteSource *source, const char *key, Reader *reader,
                                  Reply *reply)
{
    char library[PATH_MAX];
    TRY(hdf5_find_newer_library(library));
    return describe_with(library, source, key, reader, reply);
}

/* A failure ends the servers, so a run of files that need the newer library goes to it first. */
static Status describe_with_either(const ByteSource *source, const char *key, Reader *reader,
                                   Reply *reply)
{
    static atomic_bool last_needed_newer;
    Status status =
        last_needed_newer ? describe_with_newer(source, key, reader, reply) : STATUS_INVALID;
    if (status == STATUS_OK || status == STATUS_STOPPED)
        return status;
    last_needed_newer = false;
    status = describe_with("", source, key, reader, reply);
    if (status != STATUS_INVALID || !reply->wants_newer_library)
        return status;
    const Error first = *error_last();
    status = describe_with_newer(source, key, reader, reply);
    last_needed_newer = status == STATUS_OK;
    const bool did_not_load = status == STATUS_FAILED && !error_last()->no_memory;
    return did_not_load ? fail_with(&first) : status;
}

static Status describe(const ByteSource *source, const char *key, Reader *reader)
{
    char start[sizeof "MATLAB 7.3" - 1] = "";
    TRY(file_read_at(source->fd, source->name, start, min_u64(sizeof start, source->size), 0));
    reader->request.kind = REQUEST_DESCRIBE;
    reader->request.is_matlab = memcmp(start, "MATLAB 7.3", sizeof start) == 0;
    Reply reply = {0};
    TRY(describe_with_either(source, key ? key : "", reader, &reply));
    text_printf(&reader->name, "%s:%s", source->name, reader->found.items);
    if (source->notice && *reply.message) {
        text_printf(source->notice, "%s%s", source->notice->length ? "; " : "", reply.message);
        TRY(text_status(source->notice));
    }
    return text_status(&reader->name);
}

Status hdf5_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    static const ChunkReader chunks = {
        .read_chunk = read_chunk, .visit_files = visit_files, .close = close_reader};
    (void)spool;
    Reader *reader;
    TRY(ALLOCATE(reader, 1));
    const Status status = describe(source, spec->key, reader);
    if (status != STATUS_OK) {
        close_reader(reader);
        return status;
    }
    const Description found = reader->request.expected;
    array->dtype = found.encoding.applies ? found.encoding.dtype : found.dtype;
    array->swapped = found.swapped && !found.encoding.applies;
    array->shape = oriented(&found, found.shape);
    if (found.is_in_place) {
        array->offset = found.offset;
        tensor_set_dense(array, found.is_matlab);
        close_reader(reader);
        return STATUS_OK;
    }
    const Shape chunk = oriented(&found, found.chunk);
    return chunked_open(array, found.is_matlab, &chunk, &chunks, reader);
}
