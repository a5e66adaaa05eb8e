/* A member of a team, which computes the matrices that the leader deals it. The leader's own device
 * has one too, in a thread. */
#ifndef OFFLOAD_ROUNDS_WORKER_H
#define OFFLOAD_ROUNDS_WORKER_H

#include "rounds/batch.h"
#include "rounds/messages.h"

/* It borrows all of these. */
typedef struct {
    Team *team;
    const RoundsSettings *settings;
    Device *device;
    Executor *executor;
    const char *output_path; /* empty if there is no folder */
    Poll poll;               /* from its own thread, as it works and waits */
} Workplace;

typedef struct {
    Workplace place;
    RoundsSettings settings; /* with a poll of its own */
    Rounds rounds;
    Text setup;
    const uint64_t *fingerprints; /* in the setup */
    size_t fingerprint_count;
    int *ordering; /* the member in each */

    Order order;
    Batch batch;
    RoundReport tally; /* of the order */
    Forecast forecast; /* only its work_done, since the last report */
    double reported_at;
    uint64_t bytes_in_setup;
    uint32_t finished; /* these three are for the order's last report */
    Journal records;
    Text arrays;
    Text outgoing;
    Message letter;
} Worker;

Status worker_create(const Workplace *place, Worker **worker);
/* Takes NULL. */
void worker_free(Worker *worker);

/* For its executor's poll, with the worker as the context. */
Status worker_between_chunks(void *context, double done);
/* Carries out orders, until it is dismissed. */
Status worker_serve(Worker *worker);

/* Does its part of the order's matrix. Only the first part finishes it. */
Status worker_run_part(Worker *worker);

#endif
