/* Small helpers that every layer uses. */
#ifndef OFFLOAD_CORE_BASE_H
#define OFFLOAD_CORE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read and written as they lie");

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

/* Inlines what a hot function calls in its own file, even steps that have other callers. */
#define FLATTEN __attribute__((flatten))

/* Marks a variable whose address is given to `release` at the end of its block. Clang's analyser
 * does not see that call, so this is not for what the same file gets from malloc. */
#define SCOPED(release) __attribute__((cleanup(release)))

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t divide_up(uint64_t value, uint64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline uint64_t round_up(uint64_t value, uint64_t multiple)
{
    return divide_up(value, multiple) * multiple;
}

/* An unsigned number of up to eight bytes, at any alignment. */
static inline uint64_t little_endian(const void *bytes, size_t count)
{
    uint64_t value = 0;
    memcpy(&value, bytes, count);
    return value;
}

/* A growable array, empty when zeroed; free(list.items) releases it. */
#define LIST(Type)                                                                                 \
    struct {                                                                                       \
        __typeof__(Type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* Appends a value. Evaluates to false, with the list unchanged, when memory runs out. */
#define LIST_PUSH(list, ...)                                                                       \
    (list_reserve(&(list).items, &(list).capacity, (list).count + 1,                               \
                  sizeof(__typeof__(*(list).items))) &&                                            \
     ((list).items[(list).count] = (__VA_ARGS__), ++(list).count))

/* The same as a Status. */
#define LIST_ADD(list, ...) (LIST_PUSH(list, __VA_ARGS__) ? STATUS_OK : FAIL_NO_MEMORY())

/* `items` is the address of the array's pointer. */
bool list_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Points `pointer` at `count` zeroed items, which free releases. Evaluates to a Status. */
#define ALLOCATE(pointer, count)                                                                   \
    (allocate_zeroed(&(pointer), count, sizeof(__typeof__(*(pointer)))) ? STATUS_OK                \
                                                                        : FAIL_NO_MEMORY())

bool allocate_zeroed(void *pointer, size_t count, size_t item_size);
void free_at_end(const void *pointer);

/* For a LIST or a pointer that is freed at the end of its block. */
#define SCOPED_MEMORY SCOPED(free_at_end)

/* Borrowed text. */
typedef LIST(const char *) Strings;

/* Seconds on the monotonic clock. */
double clock_seconds(void);

/* Comparisons that give -1, 0 or 1. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline int compare_double(double a, double b)
{
    return (a > b) - (a < b);
}

/* The same, for qsort and bsearch. */
static inline int ascending_u64(const void *a, const void *b)
{
    return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

static inline int ascending_double(const void *a, const void *b)
{
    return compare_double(*(const double *)a, *(const double *)b);
}

static inline int ascending_string(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

#define HUGE_PAGE (2 * MIB)

/* A large buffer, straight from the kernel, in huge pages where they fit: first touching small ones
 * costs more than computing on them. Pages are resident only once touched. NULL without room. */
void *pages_allocate(uint64_t bytes);
/* Takes NULL. */
void pages_free(void *pages, uint64_t bytes);

#endif
