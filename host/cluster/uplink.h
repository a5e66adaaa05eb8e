/* This process's link to the other ranks: transfers of any length, and waiting for them.
 *
 * MPI can only spin or be polled, so threads poll it and sleep in between. Ranks on one host ring
 * each other's bells, in shared memory, and need hardly poll at all. */
#ifndef OFFLOAD_CLUSTER_UPLINK_H
#define OFFLOAD_CLUSTER_UPLINK_H

#include "cluster/bell.h"
#include "cluster/wire.h"

#include <pthread.h>

/* Transfers go in pieces of this size: small enough to be summed while in the cache. */
#define UPLINK_PIECE (256 * KIB)

typedef struct {
    Bell lanes[LANE_COUNT];
    char own_cache_line[64 - LANE_COUNT * sizeof(Bell)];
} Door;

typedef struct {
    const Wire *wire;
    pthread_mutex_t lock; /* for every use of the wire */
    RankPlace place;
    uint64_t piece; /* UPLINK_PIECE, or a lesser multiple of 4 on every rank */
    Door **doors;   /* by rank; NULL for those that cannot be rung */
    bool all_ring;
    Door unshared_door;
} Uplink;

/* Fills a zeroed link, starting MPI. Close it on the same thread; after a failure there is no need.
 */
Status uplink_open(Uplink *link);
void uplink_close(Uplink *link);
/* STATUS_OK for NULL. */
Status uplink_status(WireProblem problem);

static inline Bell *uplink_bell(const Uplink *link, Lane lane)
{
    return &link->doors[link->place.rank]->lanes[lane];
}

void uplink_ring(const Uplink *link, int rank, Lane lane);

/* Paces a polling loop, which sleeps for longer the longer nothing has happened. */
typedef struct {
    Bell *bell;
    unsigned seen;
    double active_at;
} Pacer;

Pacer pacer_start(Bell *bell);
/* `moved` is whether the last poll achieved anything. */
void pacer_rest(Pacer *pacer, bool moved, double longest_seconds);

enum { TRANSFER_WINDOW = 8, TRANSFER_SCRATCH_PIECES = 2 };

/* Set the first group of fields, and zero the rest. One of no bytes is done. */
typedef struct {
    Lane lane;
    int rank, tag;
    bool sends;
    char *bytes;
    uint64_t length, piece;
    char *scratch; /* if set, floats arrive here, and are added to those in `bytes` */

    uint64_t started, finished; /* pieces */
    bool abandoned;
    WireRequest requests[TRANSFER_WINDOW];
} Transfer;

/* These two need the link's lock. */

/* Sets `*moved` if it gets anywhere. A failure abandons the transfer. */
Status transfer_advance(Uplink *link, Transfer *transfer, bool *moved);
/* Starts no more pieces. The bytes are still in use until the transfer is done. */
void transfer_abandon(Uplink *link, Transfer *transfer);

bool transfer_is_done(const Transfer *transfer);

void add_floats(void *sums, const void *addends, uint64_t bytes);
Status fail_unequal_sizes(void);

#endif
