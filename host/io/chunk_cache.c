#include "io/chunk_cache.h"

#include "core/file.h"
#include "core/lock.h"
#include "core/trace.h"
#include "io/expected_reads.h"

#include <search.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#define OWN_CAPACITY (32 * MIB)
#define OWN_THREADS 4
/* malloc would keep freed buffers of this size resident, in each thread's arena. */
#define FEWEST_MAPPED_BYTES (64 * KIB)
/* What tsearch and malloc add to an entry. */
#define BOOKKEEPING_BYTES 72
#define SPILL_NAME "the temporary file (in TMPDIR) for unpacked chunks that outgrow --memory"

/* One array in one cache. */
typedef struct CachedArray {
    ChunkCache *cache;
    const ChunkedArray *chunked;
    bool keeps_chunks;
    ExpectedReads expected;
    uint64_t next_ahead; /* no chunk from here on has been unpacked since the restart */
    uint64_t bytes_read;
    LIST(uint64_t) free_offsets; /* in the temporary file */
} CachedArray;

typedef struct Entry {
    CachedArray *owner;
    uint64_t number;
    char *data;      /* NULL if it is in the temporary file */
    uint64_t offset; /* there */
    uint64_t unread; /* bytes */
    unsigned restarts, readers;
    bool is_busy; /* a thread is filling or saving it */
    struct Entries *queue;
    TAILQ_ENTRY(Entry) link;
} Entry;

typedef TAILQ_HEAD(Entries, Entry) Entries;

typedef struct Scratch {
    ChunkScratch buffers;
    struct Scratch *next;
} Scratch;

struct ChunkCache {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t capacity, used, kept_bytes, largest_chunk;
    int threads, unpacking, reading;
    Poll poll;
    pthread_t poller;
    bool is_own;
    Status status; /* of the first failure, unless it is an array's own */
    Error *failure;
    unsigned restarts;
    LIST(CachedArray *) arrays;
    void *entries; /* for tsearch */
    /* Each from the least recently read. Those that are in use, or are kept, are in neither. */
    Entries finished, unfinished;
    Entries spilled;
    Scratch *idle_scratch;
    int spill_fd;
    uint64_t spill_size;
};

static uint64_t chunk_bytes(const CachedArray *array)
{
    return array->chunked->grid.chunk_bytes;
}

uint64_t chunk_cache_held_bytes(uint64_t chunk_bytes)
{
    const uint64_t unit = chunk_bytes >= FEWEST_MAPPED_BYTES ? (uint64_t)getpagesize() : 16;
    return round_up(chunk_bytes, unit) + sizeof(Entry) + BOOKKEEPING_BYTES;
}

/* Entries */

static int compare_entries(const void *first, const void *second)
{
    const Entry *a = first, *b = second;
    return a->owner != b->owner ? compare_u64((uintptr_t)a->owner, (uintptr_t)b->owner)
                                : compare_u64(a->number, b->number);
}

static Entry *find_entry(CachedArray *array, uint64_t number)
{
    Entry *const *found = (Entry *const *)tfind(&(Entry){.owner = array, .number = number},
                                                &array->cache->entries, compare_entries);
    return found ? *found : NULL;
}

/* NULL is no queue. */
static void move_entry(Entry *entry, Entries *queue)
{
    if (entry->queue)
        TAILQ_REMOVE(entry->queue, entry, link);
    if (queue)
        TAILQ_INSERT_TAIL(queue, entry, link);
    entry->queue = queue;
}

static void free_data(Entry *entry)
{
    const uint64_t bytes = chunk_bytes(entry->owner);
    if (bytes >= FEWEST_MAPPED_BYTES)
        pages_free(entry->data, bytes);
    else
        free(entry->data);
    entry->owner->cache->used -= entry->data ? chunk_cache_held_bytes(bytes) : 0;
    entry->data = NULL;
}

static void free_entry(void *entry)
{
    free_data(entry);
    free(entry);
}

static void drop_entry(Entry *entry)
{
    move_entry(entry, NULL);
    tdelete(entry, &entry->owner->cache->entries, compare_entries);
    free_entry(entry);
}

/* Clang's analyser does not see that an entry leaves its queue before it is freed. */
static Entry *oldest_in(const Entries *queue)
{
    return TAILQ_FIRST(queue); /* NOLINT(clang-analyzer-unix.Malloc) */
}

static uint64_t expected_bytes(const CachedArray *array, uint64_t number)
{
    return expected_reads_of(&array->expected, &array->chunked->grid, number);
}

/* Puts an entry that nobody uses where it belongs. */
static void shelve(Entry *entry)
{
    CachedArray *array = entry->owner;
    ChunkCache *cache = array->cache;
    if (entry->data) {
        Entries *queue = entry->unread ? &cache->unfinished : &cache->finished;
        move_entry(entry, array->keeps_chunks ? NULL : queue);
    } else if (entry->unread || !LIST_PUSH(array->free_offsets, entry->offset)) {
        move_entry(entry, &cache->spilled);
    } else {
        drop_entry(entry);
    }
}

/* Making room. The mutex is held, except while a chunk is written. */

static int most_unpacking(const ChunkCache *cache)
{
    const uint64_t fit = cache->capacity / chunk_cache_least_bytes(cache->largest_chunk);
    return (int)min_u64(max_u64(fit, 1), (uint64_t)cache->threads);
}

static bool has_room(const ChunkCache *cache, uint64_t bytes)
{
    const uint64_t scratch = chunk_cache_least_bytes(cache->largest_chunk) - cache->largest_chunk;
    return cache->used + bytes + (uint64_t)most_unpacking(cache) * scratch <= cache->capacity;
}

static Status spill(Entry *entry)
{
    CachedArray *array = entry->owner;
    ChunkCache *cache = array->cache;
    if (cache->spill_fd < 0)
        TRY(file_open_temporary(NULL, &cache->spill_fd));
    if (array->free_offsets.count) {
        entry->offset = array->free_offsets.items[--array->free_offsets.count];
    } else {
        entry->offset = cache->spill_size;
        cache->spill_size += chunk_bytes(array);
    }
    move_entry(entry, NULL);
    entry->is_busy = true;
    cache->reading++;
    pthread_mutex_unlock(&cache->mutex);
    const Status status =
        file_write_at(cache->spill_fd, SPILL_NAME, entry->data, chunk_bytes(array), entry->offset);
    pthread_mutex_lock(&cache->mutex);
    cache->reading--;
    entry->is_busy = false;
    pthread_cond_broadcast(&cache->changed);
    /* Its memory is left for the next chunk, in an entry that no number finds. */
    Entry *spare = status == STATUS_OK ? malloc(sizeof *spare) : NULL;
    if (spare) {
        *spare = (Entry){.owner = array, .number = UINT64_MAX, .data = entry->data};
        entry->data = NULL;
        move_entry(spare, &cache->finished);
    }
    shelve(entry);
    return status != STATUS_OK || spare ? status : FAIL_NO_MEMORY();
}

/* Frees finished chunks until another has room, or one can be used again. Then it is true. */
static bool find_room(CachedArray *array)
{
    ChunkCache *cache = array->cache;
    for (Entry *oldest; (oldest = oldest_in(&cache->finished)); drop_entry(oldest)) {
        if (chunk_bytes(oldest->owner) == chunk_bytes(array) || has_room(cache, chunk_bytes(array)))
            return true;
    }
    return has_room(cache, chunk_bytes(array));
}

/* Memory that has just held a chunk is in the processor's caches, and takes no page faults. */
static Status add_entry(CachedArray *array, uint64_t number, Entry **added)
{
    ChunkCache *cache = array->cache;
    const uint64_t bytes = chunk_bytes(array);
    Entry *entry = malloc(sizeof *entry), *oldest = oldest_in(&cache->finished);
    if (!entry)
        return FAIL_NO_MEMORY();
    *entry = (Entry){array, number, .restarts = cache->restarts - 1};
    if (oldest && chunk_bytes(oldest->owner) == bytes) {
        entry->data = oldest->data;
        oldest->data = NULL;
        drop_entry(oldest);
    } else if ((entry->data =
                    bytes >= FEWEST_MAPPED_BYTES ? pages_allocate(bytes) : malloc(bytes))) {
        cache->used += chunk_cache_held_bytes(bytes);
    }
    if (!entry->data || !tsearch(entry, &cache->entries, compare_entries)) {
        free_entry(entry);
        return FAIL_NO_MEMORY();
    }
    *added = entry;
    return STATUS_OK;
}

/* Unpacking */

static Status read_chunk(const CachedArray *array, Entry *entry, Scratch **scratch)
{
    const ChunkCache *cache = array->cache;
    const ChunkedArray *chunked = array->chunked;
    const Shape *shape = &chunked->shape;
    if (pthread_equal(pthread_self(), cache->poller))
        TRY(poll_caller(cache->poll));
    if (!*scratch)
        TRY(ALLOCATE(*scratch, 1));
    uint64_t origin[MAX_RANK] = {0}, rest = entry->number;
    for (int i = shape->rank - 1; i >= 0; i--) {
        const int axis = chunked->fortran_order ? shape->rank - 1 - i : i;
        const uint64_t count = divide_up(shape->dims[axis], chunked->chunk.dims[axis]);
        origin[axis] = rest % count * chunked->chunk.dims[axis];
        rest /= count;
    }
    TRACE_FOR("unpack", "chunk", entry->number + 1);
    return chunked->reader->read_chunk(chunked->context, origin, entry->data, &(*scratch)->buffers);
}

/* The mutex is held, except while the chunk is read. Afterwards the cache has it, unused. */
static Status unpack(CachedArray *array, uint64_t number)
{
    ChunkCache *cache = array->cache;
    Entry *entry = NULL;
    TRY(add_entry(array, number, &entry));
    Scratch *scratch = cache->idle_scratch;
    cache->idle_scratch = scratch ? scratch->next : NULL;
    array->next_ahead = max_u64(array->next_ahead, number + 1);
    entry->is_busy = true;
    cache->unpacking++;
    pthread_mutex_unlock(&cache->mutex);
    const Status status = read_chunk(array, entry, &scratch);
    const uint64_t unread = expected_bytes(array, number);
    pthread_mutex_lock(&cache->mutex);
    cache->unpacking--;
    if (scratch) {
        scratch->next = cache->idle_scratch;
        cache->idle_scratch = scratch;
    }
    entry->is_busy = false;
    entry->unread = unread;
    entry->restarts = cache->restarts;
    if (status == STATUS_OK)
        shelve(entry);
    else
        drop_entry(entry);
    pthread_cond_broadcast(&cache->changed);
    return status;
}

/* Whether a thread that would wait can unpack the next chunk instead: it will be read, and is near.
 */
static bool can_read_ahead(CachedArray *array, uint64_t awaited)
{
    const ChunkCache *cache = array->cache;
    const uint64_t number = array->next_ahead;
    if (cache->is_own || number >= array->chunked->grid.chunks ||
        number >= awaited + (uint64_t)most_unpacking(cache) ||
        cache->unpacking >= most_unpacking(cache) || find_entry(array, number))
        return false;
    const uint64_t expected = expected_bytes(array, number);
    return expected && expected != UNKNOWN_READS && find_room(array);
}

/* One read may need many chunks, so a failure or a stop on one thread ends the others' too. */
static Status note_failure(ChunkCache *cache, Status status)
{
    if (status != STATUS_OK && !cache->is_own && !cache->failure &&
        (cache->failure = malloc(sizeof *cache->failure))) {
        *cache->failure = *error_last();
        cache->status = status;
    }
    return status;
}

static Status take_entry(CachedArray *array, uint64_t number, Entry **taken)
{
    ChunkCache *cache = array->cache;
    LOCKED(&cache->mutex);
    Entry *entry = NULL;
    while (!(entry = find_entry(array, number)) || entry->is_busy) {
        if (cache->status != STATUS_OK) {
            *error_last() = *cache->failure;
            return cache->status;
        }
        const bool may_unpack = !entry && cache->unpacking < most_unpacking(cache);
        const bool is_stuck =
            TAILQ_EMPTY(&cache->unfinished) && !cache->unpacking && !cache->reading;
        if (may_unpack && (find_room(array) || is_stuck))
            TRY(note_failure(cache, unpack(array, number)));
        else if (may_unpack && !TAILQ_EMPTY(&cache->unfinished))
            TRY(note_failure(cache, spill(oldest_in(&cache->unfinished))));
        else if (entry && can_read_ahead(array, number))
            TRY(note_failure(cache, unpack(array, array->next_ahead)));
        else
            pthread_cond_wait(&cache->changed, &cache->mutex);
    }
    if (entry->restarts != cache->restarts)
        entry->unread = expected_bytes(array, number);
    entry->restarts = cache->restarts;
    move_entry(entry, NULL);
    entry->readers++;
    cache->reading++;
    *taken = entry;
    return STATUS_OK;
}

/* Of a cache that nobody is using. */
static void empty(ChunkCache *cache)
{
    while (!TAILQ_EMPTY(&cache->finished)) /* spare memory is only there */
        drop_entry(oldest_in(&cache->finished));
    tdestroy(cache->entries, free_entry);
    cache->entries = NULL;
    TAILQ_INIT(&cache->unfinished);
    TAILQ_INIT(&cache->spilled);
    for (Scratch *scratch; (scratch = cache->idle_scratch); free(scratch)) {
        cache->idle_scratch = scratch->next;
        chunk_scratch_free(&scratch->buffers);
    }
    for (size_t i = 0; i < cache->arrays.count; i++)
        cache->arrays.items[i]->free_offsets.count = cache->arrays.items[i]->bytes_read = 0;
    close_if_open(&cache->spill_fd);
    cache->spill_fd = -1;
    cache->spill_size = 0;
}

static void give_back(Entry *entry, uint64_t bytes)
{
    CachedArray *array = entry->owner;
    ChunkCache *cache = array->cache;
    LOCKED(&cache->mutex);
    entry->unread -= min_u64(entry->unread, bytes);
    array->bytes_read += bytes;
    cache->reading--;
    if (--entry->readers == 0)
        shelve(entry);
    if (cache->is_own && array->bytes_read >= chunk_grid_array_bytes(&array->chunked->grid) &&
        !cache->reading && !cache->unpacking)
        empty(cache);
    pthread_cond_broadcast(&cache->changed);
}

static Status read_from_chunks(CachedArray *array, Piece piece, char *bounce)
{
    const ChunkGrid *grid = &array->chunked->grid;
    for (Piece rest; chunk_grid_split(grid, &piece, &rest); piece = rest)
        TRY(read_from_chunks(array, piece, bounce));
    Entry *entry = NULL;
    TRY(take_entry(array, chunk_grid_enter(grid, &piece), &entry));
    const Tensor chunk = {entry->data ? STORAGE_HOST : STORAGE_FILE,
                          piece.array->dtype,
                          .swapped = piece.array->swapped,
                          .data = entry->data,
                          .fd = entry->data ? -1 : array->cache->spill_fd,
                          .offset = entry->offset,
                          .path = SPILL_NAME};
    piece.array = &chunk;
    const Status status = piece_read(&piece, bounce);
    give_back(entry, piece_bytes(&piece));
    return status;
}

Status chunk_cache_read(const Piece *piece, char *bounce)
{
    Piece placed = *piece;
    placed.offset += (int64_t)piece->array->offset;
    return read_from_chunks(piece->array->cached, placed, bounce);
}

/* The cache as a whole */

Status chunk_cache_create(uint64_t capacity, int threads, Poll poll, ChunkCache **cache)
{
    TRY(ALLOCATE(*cache, 1));
    ChunkCache *made = *cache;
    *made = (ChunkCache){.capacity = capacity,
                         .threads = threads,
                         .poll = poll,
                         .poller = pthread_self(),
                         .spill_fd = -1};
    pthread_mutex_init(&made->mutex, NULL);
    pthread_cond_init(&made->changed, NULL);
    TAILQ_INIT(&made->finished);
    TAILQ_INIT(&made->unfinished);
    TAILQ_INIT(&made->spilled);
    return STATUS_OK;
}

Status chunk_cache_create_own(Tensor *array, ChunkCache **cache)
{
    TRY(chunk_cache_create(OWN_CAPACITY, OWN_THREADS, (Poll){0}, cache));
    (*cache)->is_own = true;
    TRY(chunk_cache_adopt(*cache, array, false));
    array->cached->expected.whole_reads = 1;
    return STATUS_OK;
}

void chunk_cache_destroy(ChunkCache *cache)
{
    if (!cache)
        return;
    empty(cache);
    for (size_t i = 0; i < cache->arrays.count; i++) {
        expected_reads_clear(&cache->arrays.items[i]->expected);
        free(cache->arrays.items[i]->free_offsets.items);
        free(cache->arrays.items[i]);
    }
    free((void *)cache->arrays.items);
    free(cache->failure);
    free(cache);
}

Status chunk_cache_adopt(ChunkCache *cache, Tensor *array, bool is_read_again)
{
    for (size_t i = 0; i < cache->arrays.count; i++) {
        if (cache->arrays.items[i]->chunked == array->chunked) {
            array->cached = cache->arrays.items[i];
            return STATUS_OK;
        }
    }
    CachedArray *made = malloc(sizeof *made);
    if (!made || !LIST_PUSH(cache->arrays, made)) {
        free(made);
        return FAIL_NO_MEMORY();
    }
    const ChunkGrid *grid = &array->chunked->grid;
    const double bytes = (double)grid->chunks * (double)chunk_cache_held_bytes(grid->chunk_bytes);
    *made = (CachedArray){cache, .chunked = array->chunked};
    cache->largest_chunk = max_u64(cache->largest_chunk, grid->chunk_bytes);
    made->keeps_chunks =
        is_read_again && (double)cache->kept_bytes + bytes <= (double)cache->capacity / 2;
    cache->kept_bytes += made->keeps_chunks ? (uint64_t)bytes : 0;
    array->cached = made;
    return STATUS_OK;
}

void chunk_cache_restart(ChunkCache *cache)
{
    cache->restarts++;
    for (size_t i = 0; i < cache->arrays.count; i++) {
        CachedArray *array = cache->arrays.items[i];
        expected_reads_clear(&array->expected);
        array->next_ahead = array->free_offsets.count = 0;
    }
    while (!TAILQ_EMPTY(&cache->unfinished))
        move_entry(oldest_in(&cache->unfinished), &cache->finished);
    while (!TAILQ_EMPTY(&cache->spilled))
        drop_entry(oldest_in(&cache->spilled));
    cache->spill_size = 0;
}

Status chunk_cache_expect(const Piece *piece, uint64_t times)
{
    CachedArray *array = piece->array->cached;
    return expected_reads_add(&array->expected, &array->chunked->grid, piece, times);
}

void chunk_cache_expect_anything(const Tensor *array)
{
    array->cached->expected.is_random = true;
}
