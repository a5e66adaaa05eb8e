#include "mlp/rows.h"

#include "io/chunk_cache.h"
#include "runtime/piece.h"

#include <math.h>
#include <stdatomic.h>
#include <unistd.h>

enum { PIECES_BETWEEN_POLLS = 64, MOST_THREADS = 8, MOST_KEPT_CACHE = 256 * MIB };

typedef struct {
    Store *store;
    const Rows *source; /* or NULL, for the stream */
    const PhiloxStream *stream;
    enum { IN_PLACE, IN_OWN_TYPE, AS_FLOATS } keeping;
    Missing missing;
    atomic_bool *found_missing;

    /* Each thread takes one stretch of the rows from `first` to `end`. */
    uint64_t first, end, stretch;
    float *pieces;
    uint64_t piece_size;
} Filling;

/* Box and Muller's method. Rows are generated in even numbers, so `first` is even. */
static void fill_normal(const PhiloxStream *stream, uint64_t first, uint64_t count, float *to)
{
    enum { WORDS = 512 };
    uint32_t words[WORDS];
    for (uint64_t done = 0; done < count; done += WORDS) {
        philox_fill(stream, first + done, WORDS, words);
        for (uint64_t i = 0; i < WORDS && done + i < count; i += 2) {
            const float radius = sqrtf(-2 * logf((float)((words[i] >> 8) + 1) * 0x1p-24F));
            const float angle = (float)(words[i + 1] >> 8) * 0x1p-23F * (float)M_PI;
            to[done + i] = radius * cosf(angle);
            if (done + i + 1 < count)
                to[done + i + 1] = radius * sinf(angle);
        }
    }
}

static uint64_t piece_rows(uint64_t width)
{
    return round_up(rows_per_piece(width), 2);
}

static Status fill_piece(const Filling *filling, uint64_t first, uint64_t count, float *piece)
{
    const Rows *kept = &filling->store->rows, *source = filling->source;
    const uint64_t width = kept->width, row_bytes = width * sizeof *piece;
    if (filling->keeping == IN_OWN_TYPE) {
        const uint64_t pitch = (uint64_t)kept->array.strides[0];
        const bool in_memory = kept->array.kind == STORAGE_HOST;
        TRY(rows_copy(source, first, count,
                      in_memory ? tensor_rows(&kept->array, first, count).data : piece));
        if (!in_memory)
            TRY(tensor_write(&kept->array, first * pitch, piece, count * pitch));
    }
    if (!source) {
        fill_normal(filling->stream, first * width, count * width, piece);
    } else if (filling->keeping == AS_FLOATS || dtype_kind(source->array.dtype) == 'f') {
        TRY(rows_read(filling->keeping == IN_OWN_TYPE ? kept : source, first, count, 1, piece,
                      row_bytes));
        if (!all_finite(piece, count * width)) {
            TRY(rows_check_finite(source->array.path, piece, first, count, width,
                                  filling->missing));
            *filling->found_missing = true;
        }
    }
    if (filling->keeping == AS_FLOATS)
        TRY(tensor_write(&kept->array, first * row_bytes, piece, count * row_bytes));
    return STATUS_OK;
}

static Status fill_stretch(void *context, uint64_t index, int thread)
{
    (void)thread;
    const Filling *filling = context;
    const uint64_t step = piece_rows(filling->store->rows.width);
    const uint64_t start = filling->first + index * filling->stretch;
    const uint64_t end = min_u64(start + filling->stretch, filling->end);
    for (uint64_t row = start; row < end; row += step)
        TRY(fill_piece(filling, row, min_u64(step, end - row),
                       filling->pieces + index * filling->piece_size));
    return STATUS_OK;
}

static Status fill(Filling filling, const Loading *loading)
{
    const Rows *rows = &filling.store->rows;
    const uint64_t threads = min_u64(min_u64((uint64_t)pool_threads(loading->pool), MOST_THREADS),
                                     divide_up(rows->count, piece_rows(rows->width)));
    const size_t floats = divide_up(dtype_size(rows->array.dtype), sizeof(float));
    filling.piece_size = piece_rows(rows->width) * rows->width * floats;
    SCOPED_MEMORY float *pieces = NULL;
    TRY(ALLOCATE(pieces, threads * filling.piece_size));
    filling.pieces = pieces;
    filling.stretch = piece_rows(rows->width) * divide_up(PIECES_BETWEEN_POLLS, 2 * threads);
    for (; filling.first < rows->count; filling.first = filling.end) {
        TRY(poll_caller(loading->poll));
        filling.end = min_u64(filling.first + threads * filling.stretch, rows->count);
        const uint64_t stretches = divide_up(filling.end - filling.first, filling.stretch);
        const Status status = pool_run(loading->pool, stretches, fill_stretch, &filling);
        /* The first bad value in the file is reported, whichever thread was faster. */
        if (status == STATUS_INVALID)
            TRY(pool_run_if(false, loading->pool, stretches, fill_stretch, &filling));
        TRY(status);
    }
    return STATUS_OK;
}

static bool fits(uint64_t count, uint64_t width, DType dtype, const Loading *loading)
{
    return count * width * dtype_size(dtype) <= loading->memory;
}

static Status make_room(Store *store, uint64_t count, uint64_t width, DType dtype, Loading *loading)
{
    Tensor array = tensor_in_memory(dtype, &(Shape){2, {count, width}}, NULL);
    if (fits(count, width, dtype, loading)) {
        array.data = pages_allocate(tensor_bytes(&array));
        if (!array.data)
            return FAIL(STATUS_FAILED, "out of memory for the data; lower --memory");
        store->held_bytes = tensor_bytes(&array);
        loading->memory -= store->held_bytes;
    } else {
        array.kind = STORAGE_FILE;
        array.path = "the temporary file for data that is larger than --memory";
        TRY(file_open_temporary(NULL, &array.fd));
        store->owns_file = true;
    }
    store->rows = rows_of(&array, false);
    return STATUS_OK;
}

/* Each chunk is then unpacked once, and dropped when all of it has been read. */
static Status expect_one_pass(ChunkCache *cache, const Tensor *array)
{
    chunk_cache_restart(cache);
    const Piece whole = {array, .element_size = 1, .rank = 1,
                         .axes = {{tensor_bytes(array), 1, 1}}};
    return chunk_cache_expect(&whole, 1);
}

/* Rows that stay in their chunks keep the cache, and with it part of the budget. */
static Status fill_from_chunks(Filling filling, const Loading *loading)
{
    Store *store = filling.store;
    const bool stays = filling.keeping == IN_PLACE;
    const uint64_t capacity =
        stays ? min_u64(loading->chunk_memory / 2, MOST_KEPT_CACHE) : loading->chunk_memory;
    Rows source = *filling.source;
    Tensor *array = stays ? &store->rows.array : &source.array;
    filling.source = stays ? &store->rows : &source;
    TRY(chunk_cache_create(capacity, pool_threads(loading->pool), loading->poll, &store->cache));
    TRY(chunk_cache_adopt(store->cache, array, false));
    TRY(expect_one_pass(store->cache, array));
    TRY(fill(filling, loading));
    if (stays) {
        store->held_bytes = capacity;
        return expect_one_pass(store->cache, array);
    }
    chunk_cache_destroy(store->cache);
    store->cache = NULL;
    return STATUS_OK;
}

Status store_load(Store *store, const Rows *source, bool exact, Missing missing, Loading *loading)
{
    const Tensor *array = &source->array;
    const size_t size = dtype_size(array->dtype);
    const bool would_round = size >= sizeof(float) && array->dtype != DTYPE_FLOAT32;
    const bool own_type = (exact && would_round) || (source->contiguous && size <= sizeof(float));
    const DType dtype = own_type ? array->dtype : DTYPE_FLOAT32;
    atomic_bool found_missing = false;
    Filling filling = {store, source, .keeping = own_type ? IN_OWN_TYPE : AS_FLOATS,
                       .missing = missing, .found_missing = &found_missing};
    /* One row of a chunked array costs a whole chunk. */
    const bool can_stay =
        source->contiguous && (array->kind != STORAGE_CHUNKED || loading->is_read_once);
    if (can_stay && !fits(source->count, source->width, dtype, loading)) {
        filling.keeping = IN_PLACE;
        store->rows = *source;
    } else {
        TRY(make_room(store, source->count, source->width, dtype, loading));
        store->rows.origins = source->origins;
    }
    TRY((tensor_is_cached(array) && loading->chunk_memory ? fill_from_chunks : fill)(filling,
                                                                                     loading));
    store->rows.has_missing = found_missing;
    return STATUS_OK;
}

Status store_generate(Store *store, const PhiloxStream *stream, uint64_t count, uint64_t width,
                      Loading *loading)
{
    TRY(make_room(store, count, width, DTYPE_FLOAT32, loading));
    return fill((Filling){store, .stream = stream, .keeping = AS_FLOATS}, loading);
}

void store_free(Store *store)
{
    chunk_cache_destroy(store->cache);
    if (store->held_bytes && store->rows.array.kind == STORAGE_HOST)
        pages_free(store->rows.array.data, store->held_bytes);
    if (store->owns_file)
        close(store->rows.array.fd);
    *store = (Store){0};
}
