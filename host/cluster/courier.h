/* The inside of Ranks. One thread, the courier, starts MPI, runs the post, and stops MPI. It blocks
 * signals, and so do the threads that MPI starts from it. */
#ifndef OFFLOAD_CLUSTER_COURIER_H
#define OFFLOAD_CLUSTER_COURIER_H

#include "cluster/post.h"
#include "cluster/ranks.h"

#include <semaphore.h>

struct Ranks {
    Uplink link;
    Post post;
    pthread_t courier;
    sem_t started;
    Error start_failure;
    /* By rank. They are made beforehand, so that no rank misses a meeting for lack of memory. */
    Seat *seats;
    uint64_t *answers;
    uint64_t own_answer;
};

/* Waits for every rank, and fails on all of them unless all `are_well`. */
Status ranks_agree(Ranks *ranks, bool are_well);

#endif
