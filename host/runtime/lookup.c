#include "runtime/lookup.h"

#include "core/target.h"
#include "core/trace.h"
#include "runtime/piece.h"

#include <string.h>

enum { TASK_CELLS = 8192, CELLS_AT_ONCE = 64 };
/* Each cell may take a read of its own, so a thread polls after so many tasks in a file. */
enum { TASKS_PER_POLL = 2 };
/* A key is the number of a page of the file, above that of a cell. */
enum { CELL_BITS = 22, PAGE_BITS = 12, DIGIT_BITS = 11 };
/* Reading this much that is not wanted costs as much as one more read. */
#define WIDEST_GAP (8 * KIB)

_Static_assert(LOOKUP_MOST_CELLS <= 1U << CELL_BITS, "a key holds a cell's number");

typedef struct {
    const View *table;
    const Cells *cells;
    uint64_t last_place;
    uint64_t first, count; /* the cells in hand, counted along the rows */
    const uint64_t *keys;  /* theirs, in the order of the file */
} Lookup;

static char *cell_at(const Cells *cells, uint64_t number)
{
    if (number < cells->columns)
        return cells->first + number * cells->size;
    return cells->first + number / cells->columns * cells->pitch +
           number % cells->columns * cells->size;
}

/* In bytes from the array's first element. */
static inline int64_t offset_for(const Lookup *lookup, const char *cell)
{
    uint64_t place = 0;
    if (lookup->cells->size == sizeof(uint32_t)) {
        uint32_t narrow;
        memcpy(&narrow, cell, sizeof narrow);
        place = narrow;
    } else {
        memcpy(&place, cell, sizeof place);
    }
    place = min_u64(place, lookup->last_place);
    const Extent *extent = &lookup->table->across;
    int64_t offset = lookup->table->offset;
    for (int axis = extent->rank - 1; axis > 0; axis--) {
        offset += (int64_t)(place % extent->dims[axis]) * extent->strides[axis];
        place /= extent->dims[axis];
    }
    return offset + (int64_t)place * extent_stride(extent);
}

static inline void copy_element(const View *table, char *cell, const char *element)
{
    switch (table->element_size) {
    case 1: memcpy(cell, element, 1); break;
    case 2: memcpy(cell, element, 2); break;
    case 4: memcpy(cell, element, 4); break;
    case 8: memcpy(cell, element, 8); break;
    default: memcpy(cell, element, 16);
    }
    if (!table->array->swapped)
        return;
    const size_t part_size = dtype_part_size(table->array->dtype);
    for (size_t part = 0; part < table->element_size; part += part_size)
        swap_bytes(cell + part, part_size);
}

/* A PoolTask. Elements are asked for some cells ahead, so that the waits for them overlap. */
static Status look_up_in_memory(void *context, uint64_t task, int thread)
{
    (void)thread;
    const Lookup lookup = *(const Lookup *)context;
    const Cells *cells = lookup.cells;
    const uint64_t end = min_u64((task + 1) * TASK_CELLS, lookup.count);
    for (uint64_t next = task * TASK_CELLS, count; next < end; next += count) {
        count = min_u64(min_u64(end - next, cells->columns - next % cells->columns), CELLS_AT_ONCE);
        char *run = cell_at(cells, next);
        const char *elements[CELLS_AT_ONCE];
        for (uint64_t i = 0; i < count; i++) {
            elements[i] = (const char *)lookup.table->array->data +
                          offset_for(&lookup, run + i * cells->size);
            __builtin_prefetch(elements[i]);
        }
        for (uint64_t i = 0; i < count; i++)
            copy_element(lookup.table, run + i * cells->size, elements[i]);
    }
    return STATUS_OK;
}

static char *cell_of_key(const Lookup *lookup, uint64_t index)
{
    return cell_at(lookup->cells, lookup->first + (lookup->keys[index] & ((1U << CELL_BITS) - 1)));
}

/* Where the keys from `first` on stop being worth one read, and the bytes that they span. */
static uint64_t find_window(const Lookup *lookup, uint64_t first, uint64_t end, int64_t span[2])
{
    const int64_t size = (int64_t)lookup->table->element_size;
    span[0] = offset_for(lookup, cell_of_key(lookup, first));
    span[1] = span[0] + size;
    for (uint64_t i = first + 1; i < end; i++) {
        const int64_t offset = offset_for(lookup, cell_of_key(lookup, i));
        const int64_t low = offset < span[0] ? offset : span[0];
        const int64_t high = offset + size > span[1] ? offset + size : span[1];
        if (high - low > (int64_t)COPY_PIECE_BYTES || offset > span[1] + (int64_t)WIDEST_GAP)
            return i;
        span[0] = low;
        span[1] = high;
    }
    return end;
}

/* A PoolTask. */
static Status look_up_in_file(void *context, uint64_t task, int thread)
{
    (void)thread;
    const Lookup *lookup = context;
    char window[COPY_PIECE_BYTES];
    const uint64_t end = min_u64((task + 1) * TASK_CELLS, lookup->count);
    for (uint64_t next = task * TASK_CELLS; next < end;) {
        int64_t span[2];
        const uint64_t stop = find_window(lookup, next, end, span);
        TRY(tensor_read(lookup->table->array, span[0], window, (uint64_t)(span[1] - span[0])));
        for (; next < stop; next++) {
            char *cell = cell_of_key(lookup, next);
            copy_element(lookup->table, cell, window + (offset_for(lookup, cell) - span[0]));
        }
    }
    return STATUS_OK;
}

/* A stable radix sort, in scratch for twice as many keys. */
static void sort_cells(Lookup *lookup, uint64_t *keys)
{
    enum { DIGITS = 1 << DIGIT_BITS };
    uint64_t *spare = keys + lookup->count, all_bits = 0;
    for (uint64_t i = 0; i < lookup->count; i++) {
        const int64_t offset = offset_for(lookup, cell_at(lookup->cells, lookup->first + i));
        all_bits |= keys[i] = (uint64_t)offset >> PAGE_BITS << CELL_BITS | i;
    }
    for (int shift = CELL_BITS; shift < 64 && all_bits >> shift; shift += DIGIT_BITS) {
        uint32_t starts[DIGITS + 1] = {0};
        for (uint64_t i = 0; i < lookup->count; i++)
            starts[(keys[i] >> shift) % DIGITS + 1]++;
        for (int digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (uint64_t i = 0; i < lookup->count; i++)
            spare[starts[(keys[i] >> shift) % DIGITS]++] = keys[i];
        uint64_t *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    lookup->keys = keys;
}

static Status run_tasks(Lookup *lookup, Pool *pool, PoolTask *task)
{
    return pool_run_if(lookup->count > TASK_CELLS, pool, divide_up(lookup->count, TASK_CELLS), task,
                       lookup);
}

/* Gives `visit` the sorted keys of all the cells, up to `most` at a time, and polls in between. */
static Status visit_in_order(Lookup *lookup, const LookupMeans *means, uint64_t most,
                             Status (*visit)(Lookup *some, void *context), void *context)
{
    for (const uint64_t end = lookup->count; lookup->first < end; lookup->first += lookup->count) {
        lookup->count = min_u64(end - lookup->first, means->scratch_bytes / LOOKUP_BYTES_PER_CELL);
        sort_cells(lookup, means->scratch);
        for (uint64_t done = 0; done < lookup->count; done += most) {
            Lookup some = *lookup;
            some.keys += done;
            some.count = min_u64(most, lookup->count - done);
            TRY(visit(&some, context));
            TRY(poll_caller(means->poll));
        }
    }
    return STATUS_OK;
}

static Status read_elements(Lookup *lookup, void *pool)
{
    return run_tasks(lookup, pool, look_up_in_file);
}

Status look_up_cells(const View *table, const Cells *cells, const LookupMeans *means)
{
    TRACE("look up");
    uint64_t length = 1;
    for (int axis = 0; axis < table->across.rank; axis++)
        length *= table->across.dims[axis];
    Lookup lookup = {table, cells, length - 1, .count = cells->rows * cells->columns};
    if (table->array->kind == STORAGE_HOST)
        return run_tasks(&lookup, means->pool, look_up_in_memory);
    const uint64_t tasks = (uint64_t)pool_threads(means->pool) * TASKS_PER_POLL;
    return visit_in_order(&lookup, means, tasks * TASK_CELLS, read_elements, means->pool);
}

/* Scatters */

typedef enum {
    PUT,
    OR_MASKS,
    ADD_INTEGERS,
    ADD_INT64,
    ADD_FLOATS,
    ADD_DOUBLES,
    ADD_WIDENED_FLOATS,
    ADD_WIDENED_INTEGERS
} Update;

static Update update_of(const Tensor *array, const Updates *updates)
{
    if (!updates->adds || array->dtype == DTYPE_BOOL)
        return updates->adds ? OR_MASKS : PUT;
    if (updates->dtype != array->dtype)
        return updates->dtype == DTYPE_FLOAT32 ? ADD_WIDENED_FLOATS : ADD_WIDENED_INTEGERS;
    if (dtype_is_integer(array->dtype))
        return array->dtype == DTYPE_INT64 ? ADD_INT64 : ADD_INTEGERS;
    return dtype_part_size(array->dtype) == sizeof(float) ? ADD_FLOATS : ADD_DOUBLES;
}

/* The element may lie anywhere. */
#define ADD_PARTS(Sum, Term)                                                                       \
    for (size_t part = 0; part < size / sizeof(Sum); part++) {                                     \
        Sum sum;                                                                                   \
        memcpy(&sum, element + part * sizeof sum, sizeof sum);                                     \
        sum += (Sum)((const Term *)value)[part];                                                   \
        memcpy(element + part * sizeof sum, &sum, sizeof sum);                                     \
    }

/* Returns whether it overflows. */
INLINED bool update_element(Update update, size_t size, char *element, const void *value)
{
    int64_t total = 0, term = 0;
    bool overflows = false;
    switch (update) {
    case PUT: memcpy(element, value, size); break;
    case OR_MASKS: *element = *element || *(const char *)value; break;
    case ADD_INTEGERS:
    case ADD_INT64:
        size = min_u64(size, sizeof total);
        memcpy(&total, element, size);
        memcpy(&term, value, size);
        overflows = __builtin_add_overflow(total, term, &total) && update == ADD_INT64;
        memcpy(element, &total, size);
        break;
    case ADD_FLOATS: ADD_PARTS(float, float) break;
    case ADD_DOUBLES: ADD_PARTS(double, double) break;
    case ADD_WIDENED_FLOATS: ADD_PARTS(double, float) break;
    case ADD_WIDENED_INTEGERS: ADD_PARTS(double, int64_t) break;
    }
    return overflows;
}

/* The places within the array are listed first, without a branch that a mask would mispredict, and
 * their elements asked for. */
INLINED bool update_all(const Tensor *array, const Updates *updates, Update update, size_t size)
{
    const uint64_t *places = (const uint64_t *)updates->places, length = shape_size(&array->shape);
    const size_t value_size = dtype_size(updates->dtype);
    const char *values = updates->values;
    char *elements = array->data;
    bool overflows = false;
    for (uint64_t first = 0; first < updates->count; first += CELLS_AT_ONCE) {
        const uint64_t end = min_u64(first + CELLS_AT_ONCE, updates->count);
        uint64_t within[CELLS_AT_ONCE], count = 0;
        for (uint64_t i = first; i < end; i++) {
            __builtin_prefetch(elements + min_u64(places[i], length) * size, 1);
            within[count] = i;
            count += places[i] < length;
        }
        for (const uint64_t *i = within; i < within + count; i++)
            overflows |= update_element(update, size, elements + places[*i] * size,
                                        values + *i * value_size);
    }
    return overflows;
}

/* Each size gets a loop of its own, and so do counts. */
static bool update_in_memory(const Tensor *array, const Updates *updates)
{
    const Update update = update_of(array, updates);
    if (update == ADD_INT64)
        return update_all(array, updates, ADD_INT64, sizeof(int64_t));
    switch (dtype_size(array->dtype)) {
    case 1: return update_all(array, updates, update, 1);
    case 2: return update_all(array, updates, update, 2);
    case 4: return update_all(array, updates, update, 4);
    case 8: return update_all(array, updates, update, 8);
    default: return update_all(array, updates, update, 16);
    }
}

static Status update_in_file(Lookup *lookup, void *context)
{
    Updates *updates = context;
    const Tensor *array = lookup->table->array;
    const Update update = update_of(array, updates);
    char window[COPY_PIECE_BYTES];
    for (uint64_t next = 0; next < lookup->count;) {
        int64_t span[2];
        const uint64_t stop = find_window(lookup, next, lookup->count, span);
        const uint64_t bytes = (uint64_t)(span[1] - span[0]);
        TRY(tensor_read(array, span[0], window, bytes));
        for (; next < stop; next++) {
            const uint64_t *place = (const uint64_t *)cell_of_key(lookup, next);
            const size_t number = (size_t)(place - (const uint64_t *)updates->places);
            if (*place <= lookup->last_place)
                updates->overflowed |=
                    update_element(update, lookup->table->element_size,
                                   window + (offset_for(lookup, (const char *)place) - span[0]),
                                   updates->values + number * dtype_size(updates->dtype));
        }
        TRY(tensor_write(array, (uint64_t)span[0], window, bytes));
    }
    return STATUS_OK;
}

Status apply_updates(const Tensor *array, Updates *updates, const LookupMeans *means)
{
    TRACE("scatter");
    if (array->kind == STORAGE_HOST) {
        updates->overflowed = update_in_memory(array, updates);
        return STATUS_OK;
    }
    const uint64_t length = shape_size(&array->shape);
    const size_t size = dtype_size(array->dtype);
    const View all = {array, size, .across = {1, {length}, {(int64_t)size}}};
    const Cells cells = {updates->places, 1, updates->count, .size = sizeof(int64_t)};
    Lookup lookup = {&all, &cells, length - 1, .count = updates->count};
    return visit_in_order(&lookup, means, TASK_CELLS, update_in_file, updates);
}
