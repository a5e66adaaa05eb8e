/* An even sample of a sequence of any length, in bounded memory. The latest step is always in it.
 */
#ifndef OFFLOAD_REPORT_EXCERPT_H
#define OFFLOAD_REPORT_EXCERPT_H

#include "core/base.h"

/* Empty when zeroed; free `items`. Items are of one type, whose first member is the uint64_t number
 * of its step, from 0. A step may have several. */
typedef struct {
    char *items;
    size_t count, capacity;
    int halvings; /* one step in 2 ** halvings is kept */
} Excerpt;

/* Steps never decrease. False if memory ran out. */
bool excerpt_add(Excerpt *excerpt, const void *item, size_t size);

/* A loop over the items, with `item` pointing to each. */
#define FOR_EXCERPT(Type, item, excerpt)                                                           \
    for (const __typeof__(Type) *(item) = (const void *)(excerpt)->items;                          \
         (item) && (const char *)(item) < (excerpt)->items + (excerpt)->count * sizeof(Type);      \
         (item)++)

#endif
