/* Matrices that members have finished, while they wait for their turn to be reported. */
#ifndef OFFLOAD_ROUNDS_ARRIVALS_H
#define OFFLOAD_ROUNDS_ARRIVALS_H

#include "rounds/messages.h"

/* The consecutive matrices of one report. */
typedef struct {
    int member, parts;
    size_t count;
    MatrixRecord *records; /* these two borrow from the letter */
    const char *arrays;
    Text letter;
    uint64_t bytes; /* that all of this takes, roughly */
} Arrival;

/* Empty when zeroed. */
typedef struct {
    LIST(Arrival) waiting; /* the next in turn is the last */
    uint64_t bytes;
} Arrivals;

/* Takes over the bytes of a report that has matrices. `*arrival` lasts until the next call. */
Status arrivals_add(Arrivals *arrivals, Message *letter, Arrival **arrival);
/* The one that starts with this matrix of the round, which no other comes before; or NULL. */
const Arrival *arrivals_find_next(const Arrivals *arrivals, uint64_t matrix);
void arrivals_drop_next(Arrivals *arrivals);
void arrivals_free(Arrivals *arrivals);

#endif
