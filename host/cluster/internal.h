/* The inside of the transport, of teams and of ranks. */
#ifndef OFFLOAD_CLUSTER_INTERNAL_H
#define OFFLOAD_CLUSTER_INTERNAL_H

#include "cluster/wire.h"
#include "core/lock.h"

#include <semaphore.h>

/* Transfers go in pieces of this size: small enough to be summed while in the cache. */
#define TRANSPORT_PIECE (256 * KIB)

typedef struct {
    Notifier lanes[LANE_COUNT];
    char own_cache_line[64 - LANE_COUNT * sizeof(Notifier)];
} LaneNotifiers;

/* This process's connection to the other ranks: transfers of any length, and waiting for them.
 *
 * MPI can only spin or be polled, so threads poll it and sleep in between. Ranks on one host notify
 * each other through shared memory, and need hardly poll at all. */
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

/* How long to sleep on a notifier that is sure to be used. */
#define UNTIL_NOTIFIED 3600.0

typedef LIST(Message) Inbox; /* in the order of arrival */

/* A sum or a broadcast. */
typedef struct {
    bool sums;
    char *bytes;
    uint64_t length;
} Collective;

/* The thread that takes a member through its collectives, in order. */
typedef struct {
    pthread_t thread;
    bool started, stopping;
    LIST(Collective) queue;
    size_t done;
    char *scratch; /* for addends from other ranks */
    Notifier notifier;
} Runner;

/* Bytes that a member lets another in its process read where they lie. */
typedef struct {
    enum { OFFER_NONE, OFFER_OPEN, OFFER_TAKEN } state;
    int to;
    const char *bytes;
    uint64_t length;
} Offer;

/* A rank's share of a team. */
typedef struct {
    int first, count; /* members */
    char host[72];
} RankShare;

/* On a rank among others. Two members' places and the team's generation make up a tag. */
enum { MOST_LOCAL_MEMBERS = 64 };

typedef struct LocalTeam LocalTeam;
typedef struct Router Router;

struct Team {
    LocalTeam *local;
    int member;
    Notifier notifier; /* for a message, a finished collective or a failure */
    Inbox inbox[CHANNEL_COUNT];
    Runner runner;
    Offer offer;
    atomic_uint_least64_t bytes_sent;
};

/* The members of a team that are in this process. */
struct LocalTeam {
    int size;                /* of the whole team */
    int first, count;        /* the members here */
    Router *router;          /* NULL if there are no other ranks */
    const RankShare *shares; /* by rank */
    int rank, rank_count;
    RankShare only_share;
    pthread_mutex_t lock; /* guards inboxes, runners' queues and offers */
    atomic_bool failed;
    Error failure; /* fixed once `failed` is set */
    Team members[];
};

/* NULL for a member on another rank. */
static inline Team *local_member(LocalTeam *local, int member)
{
    const int index = member - local->first;
    return index >= 0 && index < local->count ? &local->members[index] : NULL;
}

/* This thread's error, naming the rank unless that is the leader's. Takes NULL. */
Error local_place_failure(const LocalTeam *local);
/* Wakes every member here to the failure, unless there is one already. */
void local_fail(LocalTeam *local, const Error *failure);

/* Sleeps until `is_ready`, which is called under the local team's lock, or until the team or `poll`
 * fails. */
Status member_wait(Team *team, bool (*is_ready)(Team *, void *), void *context, Poll poll);

/* Takes over the message's bytes, also when it fails. */
Status inbox_add(Team *to, Channel channel, Message message);

void runner_stop(Team *team);

/* A packet is a message of any length that the receiving rank does not know is coming. A frame goes
 * first, and holds short contents itself. */

/* With the header, under the 4 KiB that MPIs send without a handshake. */
enum { INLINE_BYTES = 3584 };

typedef enum { PACKET_MESSAGE, PACKET_FAILURE, PACKET_LEAVING } PacketKind;

typedef struct {
    uint64_t length;
    PacketKind kind;
    unsigned generation;
    int from, to; /* members */
    Channel channel;
    int from_rank, tag; /* filled in by the router */
    int unused;
} Header;

typedef struct {
    Header header;
    char contents[INLINE_BYTES];
} Frame;

typedef struct Packet Packet;

typedef struct {
    Packet *first, *last;
} PacketQueue;

/* Carries messages and failures between ranks. It outlives teams, so that whatever was sent to one
 * that has ended is still received, and no sender is left waiting. The transport's lock guards it.
 */
struct Router {
    Transport transport;
    PacketQueue outgoing, incoming, unwanted;
    unsigned sent;
    bool listening; /* for `frame`, by `request` */
    WireRequest request;
    Frame frame;
    LocalTeam *local;     /* NULL between teams */
    unsigned generation;  /* counts the teams */
    bool team_has_failed; /* the latest team, which may have disbanded */
    bool leader_has_left, closing;
    atomic_int waiting; /* members that wait for messages */
};

/* Does its work until router_close. */
void router_run(Router *router);
void router_close(Router *router);

/* Starts a new generation. */
void router_attach(Router *router, LocalTeam *local);
void router_detach(Router *router);

Status router_send(Router *router, int rank, Header header, const void *bytes);
/* Rank 0 fails every rank with the first failure that it hears of, so all give the same one. */
void router_report_failure(Router *router, const Error *failure);
/* Adds to the members that wait, for whom the router polls more often. */
void router_count_waiting(Router *router, int change);

/* Rank 0 tells the others. */
void router_announce_leaving(Router *router);

/* One thread starts MPI, runs the router, and stops MPI. It blocks signals, and so do the threads
 * that MPI starts from it. */
struct Ranks {
    Router router;
    pthread_t thread;
    sem_t started;
    Error start_failure;
    /* By rank. They are made beforehand, so that no rank misses a handshake for lack of memory. */
    RankShare *shares;
    uint64_t *answers;
    uint64_t own_answer;
};

#endif
