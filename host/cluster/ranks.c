/* Joining and leaving the other ranks, and forming teams with them. */
#include "cluster/internal.h"
#include "core/pool.h"
#include "core/trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define LONGEST_SLEEP 2e-3

/* The seconds that a leaving rank waits for the others. A launcher kills them all once one has gone
 * without them, so the clock starts only when rank 0, which keeps the results, leaves too. After a
 * failure rank 0 may itself be stuck. */
#define GRACE 10.0
#define GRACE_AFTER_FAILURE 2.0
#define GRACE_WITH_LEADER 15.0

/* Answers to a handshake, besides the length that a rank is about to gather. */
#define ANSWER_LEAVING UINT64_MAX
#define ANSWER_NO_MEMORY (UINT64_MAX - 1)

static _Atomic(Ranks *) joined;

static Status open_ranks(Ranks *ranks)
{
    TRY(transport_open(&ranks->router.transport));
    ranks->shares = calloc((size_t)ranks_place(ranks).count, sizeof(RankShare));
    ranks->answers = calloc((size_t)ranks_place(ranks).count, sizeof(uint64_t));
    return ranks->shares && ranks->answers ? STATUS_OK : FAIL_NO_MEMORY();
}

static void *run_router(void *argument)
{
    Ranks *ranks = argument;
    trace_enter((TraceThread){0}); /* it outlives any job's trace */
    const Status status = open_ranks(ranks);
    if (status != STATUS_OK)
        ranks->start_failure = *error_last();
    sem_post(&ranks->started);
    if (status == STATUS_OK) {
        router_run(&ranks->router);
        transport_close(&ranks->router.transport);
    }
    return NULL;
}

static void free_ranks(Ranks *ranks)
{
    sem_destroy(&ranks->started);
    free(ranks->shares);
    free(ranks->answers);
    free(ranks);
}

static Status start_thread(Ranks *ranks)
{
    sem_init(&ranks->started, 0, 0);
    if (!thread_start(&ranks->thread, run_router, ranks))
        return FAIL(STATUS_FAILED, "cannot start a thread for MPI");
    while (sem_wait(&ranks->started) != 0) {
    }
    if (ranks->start_failure.status == STATUS_OK)
        return STATUS_OK;
    pthread_join(ranks->thread, NULL);
    return fail_with(&ranks->start_failure);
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
    const Status status = start_thread(made);
    if (status != STATUS_OK) {
        atomic_store(&joined, NULL);
        free_ranks(made);
    } else if (made->router.transport.place.count == 1) {
        ranks_leave(made);
    } else {
        *ranks = made;
    }
    return status;
}

RankPlace ranks_place(const Ranks *ranks)
{
    return ranks ? ranks->router.transport.place : (RankPlace){.count = 1, .count_on_host = 1};
}

/* Calls `poll` under the transport's lock. If that fails, MPI keeps the buffers. */
static Status gather(Transport *transport, const void *own, int length, void *all, Poll poll)
{
    WireRequest request;
    pthread_mutex_lock(&transport->lock);
    Status status = transport_status(transport->wire->gather(own, length, all, &request));
    for (int rank = 0; rank < transport->place.count; rank++)
        notify_rank(transport, rank, LANE_COLLECTIVES);
    Backoff backoff = backoff_start(own_notifier(transport, LANE_COLLECTIVES));
    while (status == STATUS_OK) {
        bool done;
        status = transport_status(transport->wire->test(&request, &done, NULL));
        if (done)
            break;
        status = poll_caller(poll);
        pthread_mutex_unlock(&transport->lock);
        backoff_sleep(&backoff, false, LONGEST_SLEEP);
        pthread_mutex_lock(&transport->lock);
    }
    pthread_mutex_unlock(&transport->lock);
    return status;
}

/* Every step together starts with a handshake, so that none waits for a rank that is leaving.
 * `*other` is the first rank that answered differently, or -1. */
static Status handshake(Ranks *ranks, uint64_t answer, Poll poll, int *other)
{
    ranks->own_answer = answer;
    TRY(gather(&ranks->router.transport, &ranks->own_answer, sizeof answer, ranks->answers, poll));
    *other = -1;
    for (int rank = ranks_place(ranks).count - 1; rank >= 0; rank--)
        if (ranks->answers[rank] != answer)
            *other = rank;
    return STATUS_OK;
}

static Status agree(Ranks *ranks, uint64_t answer)
{
    int other;
    TRY(handshake(ranks, answer, (Poll){0}, &other));
    if (other < 0 || answer == ANSWER_NO_MEMORY)
        return STATUS_OK;
    if (ranks->answers[other] == ANSWER_LEAVING)
        return FAIL(STATUS_FAILED, "rank %d has left the job", other);
    if (ranks->answers[other] == ANSWER_NO_MEMORY)
        return FAIL(STATUS_FAILED, "rank %d is out of memory", other);
    return fail_unequal_sizes();
}

Status ranks_gather(Ranks *ranks, const void *own, int length, void *all)
{
    TRY(agree(ranks, (uint64_t)length));
    return gather(&ranks->router.transport, own, length, all, (Poll){0});
}

typedef struct {
    const Router *router;
    double deadline;
} Leaving;

static Status check_deadline(void *context)
{
    Leaving *leaving = context;
    const Router *router = leaving->router;
    const double after_leader = router->team_has_failed ? GRACE_AFTER_FAILURE : GRACE;
    const double before_leader = router->team_has_failed ? GRACE_WITH_LEADER : INFINITY;
    /* Rank 0 goes first, so that its exit status is the launcher's. */
    const double margin = router->transport.place.rank == 0 ? 0 : 2;
    const double now = clock_seconds();
    leaving->deadline = fmin(
        leaving->deadline, now + (router->leader_has_left ? after_leader + margin : before_leader));
    return now < leaving->deadline ? STATUS_OK : STATUS_STOPPED;
}

/* Once a rank has said that it is leaving, the others may stop listening to it. */
static bool all_is_sent(Ranks *ranks, Leaving *leaving)
{
    Transport *transport = &ranks->router.transport;
    for (Backoff backoff = backoff_start(own_notifier(transport, LANE_PACKETS));;) {
        pthread_mutex_lock(&transport->lock);
        const bool sent = !ranks->router.outgoing.first;
        const bool is_late = check_deadline(leaving) != STATUS_OK;
        pthread_mutex_unlock(&transport->lock);
        if (sent || is_late)
            return sent;
        backoff_sleep(&backoff, false, LONGEST_SLEEP);
    }
}

static bool all_leave(Ranks *ranks)
{
    Leaving leaving = {&ranks->router, INFINITY};
    router_announce_leaving(&ranks->router);
    if (!all_is_sent(ranks, &leaving))
        return false;
    for (int other = 0; other >= 0;)
        if (handshake(ranks, ANSWER_LEAVING, (Poll){check_deadline, &leaving}, &other) != STATUS_OK)
            return false;
    return true;
}

static bool router_ends(Ranks *ranks)
{
    router_close(&ranks->router);
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += (time_t)GRACE;
    return pthread_timedjoin_np(ranks->thread, NULL, &limit) == 0;
}

void ranks_leave(Ranks *ranks)
{
    if (!ranks)
        return;
    if (all_leave(ranks) && router_ends(ranks)) {
        atomic_store(&joined, NULL);
        free_ranks(ranks);
    } else {
        /* MPI is left running, with all that it uses, and the launcher ends the stuck rank. */
        pthread_detach(ranks->thread);
    }
}

static Status gather_shares(Ranks *ranks, const RankShare *own)
{
    if (ranks->router.local)
        return FAIL(STATUS_FAILED, "the ranks can form only one team at a time");
    TRY(ranks_gather(ranks, own, sizeof *own, ranks->shares));
    for (int rank = 0; rank < ranks_place(ranks).count; rank++)
        if (ranks->shares[rank].count > MOST_LOCAL_MEMBERS)
            return FAIL(STATUS_INVALID,
                        "rank %d has %d devices, and the limit is %d; start more ranks on its host",
                        rank, ranks->shares[rank].count, MOST_LOCAL_MEMBERS);
    return STATUS_OK;
}

static LocalTeam *create_local(Ranks *ranks, const RankShare *own)
{
    LocalTeam *local = calloc(1, sizeof *local + (size_t)own->count * sizeof(Team));
    if (!local)
        return NULL;
    local->only_share = *own;
    RankShare *shares = ranks ? ranks->shares : &local->only_share;
    local->shares = shares;
    local->router = ranks ? &ranks->router : NULL;
    local->rank = ranks_place(ranks).rank;
    local->rank_count = ranks_place(ranks).count;
    for (int rank = 0; rank < local->rank_count; rank++) {
        shares[rank].first = local->size;
        local->size += shares[rank].count;
    }
    local->first = shares[local->rank].first;
    local->count = own->count;
    pthread_mutex_init(&local->lock, NULL);
    for (int i = 0; i < local->count; i++) {
        local->members[i].local = local;
        local->members[i].member = local->first + i;
    }
    return local;
}

Team *team_local_member(Team *first, int index)
{
    return &first->local->members[index];
}

void team_disband(Team *first)
{
    if (!first)
        return;
    LocalTeam *local = first->local;
    local_fail(local, &(Error){.status = STATUS_STOPPED, .message = "the team has disbanded"});
    for (int i = 0; i < local->count; i++)
        runner_stop(&local->members[i]);
    if (local->router)
        router_detach(local->router);
    for (int i = 0; i < local->count; i++) {
        for (Channel channel = 0; channel < CHANNEL_COUNT; channel++) {
            Inbox *inbox = &local->members[i].inbox[channel];
            for (size_t unread = 0; unread < inbox->count; unread++)
                text_free(&inbox->items[unread].bytes);
            free(inbox->items);
        }
    }
    pthread_mutex_destroy(&local->lock);
    free(local);
}

Status team_form(Ranks *ranks, int count, Team **first)
{
    RankShare own = {.count = count};
    gethostname(own.host, sizeof own.host - 1);
    if (ranks)
        TRY(gather_shares(ranks, &own));
    LocalTeam *local = create_local(ranks, &own);
    Status status = STATUS_OK;
    if (ranks) {
        /* Nobody sends before every rank is ready to receive. */
        router_attach(&ranks->router, local);
        status = agree(ranks, local ? 0 : ANSWER_NO_MEMORY);
    }
    if (!local)
        return status == STATUS_OK ? FAIL_NO_MEMORY() : status;
    if (status == STATUS_OK)
        *first = local->members;
    else
        team_disband(local->members);
    return status;
}
