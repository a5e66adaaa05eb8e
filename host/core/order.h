/* Comparisons that give -1, 0 or 1. */
#ifndef OFFLOAD_CORE_ORDER_H
#define OFFLOAD_CORE_ORDER_H

#include <stdint.h>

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

#endif
