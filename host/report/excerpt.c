#include "report/excerpt.h"

#include <string.h>

enum { MOST_ITEMS = 1000 };

static uint64_t step_of(const void *item)
{
    uint64_t step;
    memcpy(&step, item, sizeof step);
    return step;
}

static bool stays(const Excerpt *excerpt, const void *item, uint64_t latest)
{
    return step_of(item) == latest || step_of(item) % ((uint64_t)1 << excerpt->halvings) == 0;
}

static void halve(Excerpt *excerpt, size_t size, uint64_t latest)
{
    excerpt->halvings++;
    size_t kept = 0;
    for (size_t i = 0; i < excerpt->count; i++) {
        if (stays(excerpt, excerpt->items + i * size, latest))
            memmove(excerpt->items + kept++ * size, excerpt->items + i * size, size);
    }
    excerpt->count = kept;
}

bool excerpt_add(Excerpt *excerpt, const void *item, size_t size)
{
    const uint64_t step = step_of(item);
    while (excerpt->count && !stays(excerpt, excerpt->items + (excerpt->count - 1) * size, step))
        excerpt->count--;
    if (excerpt->count >= MOST_ITEMS && excerpt->halvings < 63)
        halve(excerpt, size, step);
    if (!list_reserve(&excerpt->items, &excerpt->capacity, excerpt->count + 1, size))
        return false;
    memcpy(excerpt->items + excerpt->count++ * size, item, size);
    return true;
}
