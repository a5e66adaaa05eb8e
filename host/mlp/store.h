/* Checked rows that can be read in any order: in memory if they fit, and otherwise on the disk. */
#ifndef OFFLOAD_MLP_STORE_H
#define OFFLOAD_MLP_STORE_H

#include "mlp/rows.h"

/* Empty when zeroed. */
typedef struct {
    Rows rows;
    uint64_t held_bytes; /* of memory */
    bool owns_file;
} Store;

/* What loading may use. */
typedef struct {
    uint64_t memory; /* what is held is taken off it */
    Pool *pool;
    Poll poll;
} Loading;

/* Refuses NaN, infinity and what is beyond float32's range. Rows that do not fit may stay where
 * they are, so the source must last. Unless they must be `exact`, they may be kept as float32. */
Status store_load(Store *store, const Rows *source, bool exact, Loading *loading);
/* Standard normal numbers. */
Status store_generate(Store *store, const PhiloxStream *stream, uint64_t count, uint64_t width,
                      Loading *loading);
void store_free(Store *store);

#endif
