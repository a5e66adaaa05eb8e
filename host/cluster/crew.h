/* The inside of a team: its members in this process, who are its crew. */
#ifndef OFFLOAD_CLUSTER_CREW_H
#define OFFLOAD_CLUSTER_CREW_H

#include "cluster/bell.h"
#include "cluster/team.h"
#include "cluster/uplink.h"

#include <pthread.h>

/* How long to sleep on a bell that is sure to be rung. */
#define UNTIL_RUNG 3600.0

typedef struct Delivered {
    struct Delivered *next;
    Letter letter;
} Delivered;

typedef struct {
    Delivered *first, *last;
} Mailbox;

/* A sum or a broadcast. */
typedef struct {
    bool sums;
    char *bytes;
    uint64_t length;
} Collective;

/* The thread that takes a member through its collectives, in order. */
typedef struct {
    pthread_t thread;
    bool started, dismissed;
    LIST(Collective) queue;
    size_t done;
    char *scratch; /* for addends from other ranks */
    Bell bell;
} Runner;

/* Bytes that a member lets another of its crew read where they lie. */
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
} Seat;

/* On a rank among others. Two members' places and the team's generation make up a tag. */
enum { CREW_LIMIT = 64 };

typedef struct Crew Crew;
typedef struct Post Post;

struct Team {
    Crew *crew;
    int member;
    Bell bell; /* for a letter, a finished collective or a failure */
    Mailbox mail[CHANNEL_COUNT];
    Runner runner;
    Offer offer;
    atomic_uint_least64_t bytes_sent;
};

struct Crew {
    int size;          /* of the whole team */
    int first, count;  /* the members here */
    Post *post;        /* NULL if there are no other ranks */
    Uplink *link;      /* likewise */
    const Seat *seats; /* by rank */
    int rank, rank_count;
    Seat only_seat;
    pthread_mutex_t lock; /* guards mailboxes, runners' queues and offers */
    atomic_bool failed;
    Error failure; /* fixed once `failed` is set */
    Team members[];
};

/* NULL for a member on another rank. */
static inline Team *crew_member(Crew *crew, int member)
{
    const int index = member - crew->first;
    return index >= 0 && index < crew->count ? &crew->members[index] : NULL;
}

/* This thread's error, naming the rank unless that is the leader's. Takes NULL. */
Error crew_place_failure(const Crew *crew);
/* Wakes every member here to the failure, unless there is one already. */
void crew_fail(Crew *crew, const Error *failure);

/* Sleeps until `is_ready`, which is called under the crew's lock, or until the team or `poll`
 * fails. */
Status member_wait(Team *team, bool (*is_ready)(Team *, void *), void *context, Poll poll);

/* Takes over the letter's bytes, also when it fails. */
Status mail_deliver(Team *to, Channel channel, Letter letter);
void mail_discard(Team *team);

void runner_dismiss(Team *team);

#endif
