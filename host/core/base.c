#include "core/base.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

bool list_reserve(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (needed <= *capacity)
        return true;
    const size_t grown = max_u64(max_u64(needed, 8), *capacity * 2);
    void *block;
    memcpy(&block, items, sizeof block);
    block = reallocarray(block, grown, item_size);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return true;
}

bool allocate_zeroed(void *pointer, size_t count, size_t item_size)
{
    void *block = calloc(max_u64(count, 1), item_size);
    memcpy(pointer, &block, sizeof block);
    return block != NULL;
}

void free_at_end(const void *pointer)
{
    void *block;
    memcpy(&block, pointer, sizeof block);
    free(block);
}

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void *pages_allocate(uint64_t bytes)
{
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    if (bytes >= HUGE_PAGE)
        madvise(pages, bytes, MADV_HUGEPAGE);
    return pages;
}

void pages_free(void *pages, uint64_t bytes)
{
    if (pages)
        munmap(pages, bytes);
}
