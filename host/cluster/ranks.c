#include "cluster/courier.h"
#include "core/pool.h"
#include "core/trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LONGEST_REST 2e-3

/* The seconds that a leaving rank waits for the others. A launcher kills them all once one has gone
 * without them, so the clock starts only when rank 0, which keeps the results, leaves too. After a
 * failure rank 0 may itself be stuck. */
#define PATIENCE 10.0
#define PATIENCE_AFTER_FAILURE 2.0
#define PATIENCE_WITH_LEADER 15.0

/* Answers to a roll call, besides the length that a rank is about to gather. */
#define ANSWER_LEAVING UINT64_MAX
#define ANSWER_UNWELL (UINT64_MAX - 1)

static _Atomic(Ranks *) joined;

static Status open_ranks(Ranks *ranks)
{
    TRY(uplink_open(&ranks->link));
    ranks->post.link = &ranks->link;
    ranks->seats = calloc((size_t)ranks->link.place.count, sizeof(Seat));
    ranks->answers = calloc((size_t)ranks->link.place.count, sizeof(uint64_t));
    return ranks->seats && ranks->answers ? STATUS_OK : FAIL_NO_MEMORY();
}

static void *run_courier(void *argument)
{
    Ranks *ranks = argument;
    trace_enter((TraceThread){0}); /* it outlives any job's trace */
    const Status status = open_ranks(ranks);
    if (status != STATUS_OK)
        ranks->start_failure = *error_last();
    sem_post(&ranks->started);
    if (status == STATUS_OK) {
        post_run(&ranks->post);
        uplink_close(&ranks->link);
    }
    return NULL;
}

static void free_ranks(Ranks *ranks)
{
    sem_destroy(&ranks->started);
    free(ranks->seats);
    free(ranks->answers);
    free(ranks);
}

static Status start_courier(Ranks *ranks)
{
    sem_init(&ranks->started, 0, 0);
    if (!thread_start(&ranks->courier, run_courier, ranks))
        return FAIL(STATUS_FAILED, "cannot start a thread for MPI");
    while (sem_wait(&ranks->started) != 0) {
    }
    if (ranks->start_failure.status == STATUS_OK)
        return STATUS_OK;
    pthread_join(ranks->courier, NULL);
    *error_last() = ranks->start_failure;
    return ranks->start_failure.status;
}

Status ranks_join(Ranks **ranks)
{
    *ranks = NULL;
    if (!ranks_were_launched(NULL))
        return STATUS_OK;
    Ranks *none = NULL, *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    if (!atomic_compare_exchange_strong(&joined, &none, made)) {
        free(made);
        return FAIL(STATUS_INVALID, "the ranks are still at another job; run one at a time");
    }
    const Status status = start_courier(made);
    if (status != STATUS_OK) {
        atomic_store(&joined, NULL);
        free_ranks(made);
    } else if (made->link.place.count == 1) {
        ranks_leave(made);
    } else {
        *ranks = made;
    }
    return status;
}

RankPlace ranks_place(const Ranks *ranks)
{
    return ranks ? ranks->link.place : (RankPlace){.count = 1, .count_on_host = 1};
}

/* Calls `poll` under the link's lock. If that fails, MPI keeps the buffers. */
static Status gather_piece(Uplink *link, const void *own, uint64_t length, void *all,
                           uint64_t stride, Poll poll)
{
    WireRequest request;
    pthread_mutex_lock(&link->lock);
    Status status = uplink_status(link->wire->gather(own, (int)length, all, stride, &request));
    for (int rank = 0; rank < link->place.count; rank++)
        uplink_ring(link, rank, LANE_COLLECTIVES);
    Pacer pacer = pacer_start(uplink_bell(link, LANE_COLLECTIVES));
    while (status == STATUS_OK) {
        bool done;
        status = uplink_status(link->wire->test(&request, &done, NULL));
        if (done)
            break;
        status = poll_caller(poll);
        pthread_mutex_unlock(&link->lock);
        pacer_rest(&pacer, false, LONGEST_REST);
        pthread_mutex_lock(&link->lock);
    }
    pthread_mutex_unlock(&link->lock);
    return status;
}

/* Every meeting starts with a roll call, so that none waits for a rank that is leaving. `*other` is
 * the first rank that answered differently, or -1. */
static Status call_roll(Ranks *ranks, uint64_t answer, Poll poll, int *other)
{
    ranks->own_answer = answer;
    TRY(gather_piece(&ranks->link, &ranks->own_answer, sizeof answer, ranks->answers, sizeof answer,
                     poll));
    *other = -1;
    for (int rank = ranks->link.place.count - 1; rank >= 0; rank--)
        if (ranks->answers[rank] != answer)
            *other = rank;
    return STATUS_OK;
}

static Status meet(Ranks *ranks, uint64_t answer)
{
    int other;
    TRY(call_roll(ranks, answer, (Poll){0}, &other));
    if (other < 0 || answer == ANSWER_UNWELL)
        return STATUS_OK;
    if (ranks->answers[other] == ANSWER_LEAVING)
        return FAIL(STATUS_FAILED, "rank %d has left the job", other);
    if (ranks->answers[other] == ANSWER_UNWELL)
        return FAIL(STATUS_FAILED, "rank %d is out of memory", other);
    return fail_unequal_sizes();
}

Status ranks_agree(Ranks *ranks, bool are_well)
{
    TRY(meet(ranks, are_well ? 0 : ANSWER_UNWELL));
    return are_well ? STATUS_OK : FAIL_NO_MEMORY();
}

Status ranks_gather(Ranks *ranks, const void *own, uint64_t length, void *all)
{
    if (!ranks) {
        if (length > 0)
            memmove(all, own, length);
        return STATUS_OK;
    }
    TRY(meet(ranks, length));
    Uplink *link = &ranks->link;
    for (uint64_t done = 0; done < length; done += link->piece)
        TRY(gather_piece(link, (const char *)own + done, min_u64(link->piece, length - done),
                         (char *)all + done, length, (Poll){0}));
    return STATUS_OK;
}

typedef struct {
    const Post *post;
    double deadline;
} Patience;

static Status check_patience(void *context)
{
    Patience *patience = context;
    const Post *post = patience->post;
    const double after_leader = post->team_has_failed ? PATIENCE_AFTER_FAILURE : PATIENCE;
    const double before_leader = post->team_has_failed ? PATIENCE_WITH_LEADER : INFINITY;
    /* Rank 0 goes first, so that its exit status is the launcher's. */
    const double margin = post->link->place.rank == 0 ? 0 : 2;
    const double now = clock_seconds();
    patience->deadline = fmin(
        patience->deadline, now + (post->leader_has_left ? after_leader + margin : before_leader));
    return now < patience->deadline ? STATUS_OK : STATUS_STOPPED;
}

/* Once a rank has said that it is leaving, the others may stop listening to it. */
static bool all_is_sent(Ranks *ranks, Patience *patience)
{
    Uplink *link = &ranks->link;
    for (Pacer pacer = pacer_start(uplink_bell(link, LANE_LETTERS));;) {
        pthread_mutex_lock(&link->lock);
        const bool sent = !ranks->post.parcels.outgoing.first;
        const bool is_late = check_patience(patience) != STATUS_OK;
        pthread_mutex_unlock(&link->lock);
        if (sent || is_late)
            return sent;
        pacer_rest(&pacer, false, LONGEST_REST);
    }
}

static bool all_leave(Ranks *ranks)
{
    Patience patience = {&ranks->post, INFINITY};
    post_announce_leaving(&ranks->post);
    if (!all_is_sent(ranks, &patience))
        return false;
    for (int other = 0; other >= 0;)
        if (call_roll(ranks, ANSWER_LEAVING, (Poll){check_patience, &patience}, &other) !=
            STATUS_OK)
            return false;
    return true;
}

static bool courier_ends(Ranks *ranks)
{
    post_close(&ranks->post);
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += (time_t)PATIENCE;
    return pthread_timedjoin_np(ranks->courier, NULL, &limit) == 0;
}

void ranks_leave(Ranks *ranks)
{
    if (!ranks)
        return;
    if (all_leave(ranks) && courier_ends(ranks)) {
        atomic_store(&joined, NULL);
        free_ranks(ranks);
    } else {
        /* MPI is left running, with all that it uses, and the launcher ends the stuck rank. */
        pthread_detach(ranks->courier);
    }
}
