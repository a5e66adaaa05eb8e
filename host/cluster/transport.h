/* This process's connection to the other ranks: transfers of any length, and waiting for them.
 *
 * MPI can only spin or be polled, so threads poll it and sleep in between. Ranks on one host notify
 * each other through shared memory, and need hardly poll at all. */
#ifndef OFFLOAD_CLUSTER_TRANSPORT_H
#define OFFLOAD_CLUSTER_TRANSPORT_H

#include "cluster/wire.h"
#include "core/lock.h"

/* Transfers go in pieces of this size: small enough to be summed while in the cache. */
#define TRANSPORT_PIECE (256 * KIB)

typedef struct {
    Notifier lanes[LANE_COUNT];
    char own_cache_line[64 - LANE_COUNT * sizeof(Notifier)];
} LaneNotifiers;

typedef struct {
    const Wire *wire;
    pthread_mutex_t lock; /* for every use of the wire */
    RankPlace place;
    uint64_t piece;            /* TRANSPORT_PIECE, or a lesser multiple of 4 on every rank */
    LaneNotifiers **notifiers; /* by rank; NULL for those that cannot be notified */
    bool all_notify;
    LaneNotifiers unshared;
} Transport;

/* Fills a zeroed transport, starting MPI. Close it on the same thread; after a failure there is no
 * need.
 */
Status transport_open(Transport *transport);
void transport_close(Transport *transport);
/* STATUS_OK for NULL. */
Status transport_status(WireProblem problem);

static inline Notifier *own_notifier(const Transport *transport, Lane lane)
{
    return &transport->notifiers[transport->place.rank]->lanes[lane];
}

void notify_rank(const Transport *transport, int rank, Lane lane);

/* Paces a polling loop, which sleeps for longer the longer nothing has happened. */
typedef struct {
    Notifier *notifier;
    unsigned seen;
    double active_at;
} Backoff;

Backoff backoff_start(Notifier *notifier);
/* `moved` is whether the last poll achieved anything. */
void backoff_sleep(Backoff *backoff, bool moved, double longest_seconds);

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

/* These two need the transport's lock. */

/* Sets `*moved` if it gets anywhere. A failure abandons the transfer. */
Status transfer_advance(Transport *transport, Transfer *transfer, bool *moved);
/* Starts no more pieces. The bytes are still in use until the transfer is done. */
void transfer_abandon(Transport *transport, Transfer *transfer);

bool transfer_is_done(const Transfer *transfer);

void add_floats(void *sums, const void *addends, uint64_t bytes);
Status fail_unequal_sizes(void);

#endif
