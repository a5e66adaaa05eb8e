/* Sums and broadcasts, as series of exchanges. They depend only on the number of members, and not
 * on where those run. */
#include "cluster/internal.h"
#include "core/pool.h"
#include "core/trace.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    char *bytes;
    uint64_t length;
} Range;

/* One step of a collective, in which two members give each other parts of their buffers. The
 * partner's is the mirror image. Either range may be empty, and they do not overlap. */
typedef struct {
    int partner;
    Range given, taken;
    bool adds; /* floats to those in `taken`, rather than replacing them */
} Exchange;

/* The longest sleeps, in seconds, while waiting for a partner who notifies, and for one who cannot.
 */
#define SLEEP_UNTIL_NOTIFIED 2e-3
#define SLEEP_BETWEEN_POLLS 200e-6

/* Sleeps, with the local team's lock let go, until the count is no longer `*seen`. */
static void await_change(Team *team, Notifier *notifier, unsigned *seen)
{
    pthread_mutex_unlock(&team->local->lock);
    notifier_wait(notifier, *seen, UNTIL_NOTIFIED);
    *seen = notifier_count(notifier);
    pthread_mutex_lock(&team->local->lock);
}

static void set_offer(Team *owner, Offer offer, Team *woken)
{
    pthread_mutex_lock(&owner->local->lock);
    owner->offer = offer;
    pthread_mutex_unlock(&owner->local->lock);
    notify(&woken->runner.notifier);
}

static Status take_offer(Team *team, Team *partner, const Exchange *exchange)
{
    Offer *offer = &partner->offer;
    unsigned seen = notifier_count(&team->runner.notifier);
    Status status;
    pthread_mutex_lock(&team->local->lock);
    while ((status = team_check(team)) == STATUS_OK &&
           !(offer->state == OFFER_OPEN && offer->to == team->member))
        await_change(team, &team->runner.notifier, &seen);
    if (status == STATUS_OK)
        offer->state = OFFER_TAKEN;
    pthread_mutex_unlock(&team->local->lock);
    TRY(status);

    if (offer->length != exchange->taken.length)
        status = fail_unequal_sizes();
    else if (exchange->adds)
        add_floats(exchange->taken.bytes, offer->bytes, offer->length);
    else
        memcpy(exchange->taken.bytes, offer->bytes, offer->length);
    if (status != STATUS_OK)
        team_fail(team);
    set_offer(partner, (Offer){0}, partner);
    return status;
}

/* Waits until the offer has been read; after a failure, only if the reading has begun. */
static Status close_offer(Team *team)
{
    unsigned seen = notifier_count(&team->runner.notifier);
    LOCKED(&team->local->lock);
    while (team->offer.state == OFFER_TAKEN ||
           (team->offer.state == OFFER_OPEN && team_check(team) == STATUS_OK))
        await_change(team, &team->runner.notifier, &seen);
    team->offer.state = OFFER_NONE;
    return team_check(team);
}

static Status exchange_locally(Team *team, Team *partner, const Exchange *exchange)
{
    const Range given = exchange->given;
    if (given.length > 0)
        set_offer(team, (Offer){OFFER_OPEN, partner->member, given.bytes, given.length}, partner);
    const Status took = exchange->taken.length ? take_offer(team, partner, exchange) : STATUS_OK;
    TRY(close_offer(team));
    return took;
}

static int local_index(const Team *team, int member)
{
    return member - team->local->shares[team_rank_of(team, member)].first;
}

static Transfer transfer_with(const Team *team, int partner, Range range, bool sends)
{
    const Router *router = team->local->router;
    const int generation =
        (int)(router->generation % (WIRE_TAGS / MOST_LOCAL_MEMBERS / MOST_LOCAL_MEMBERS));
    const int from = local_index(team, sends ? team->member : partner);
    const int to = local_index(team, sends ? partner : team->member);
    return (Transfer){.lane = LANE_COLLECTIVES,
                      .rank = team_rank_of(team, partner),
                      .tag = (generation * MOST_LOCAL_MEMBERS + from) * MOST_LOCAL_MEMBERS + to,
                      .sends = sends,
                      .bytes = range.bytes,
                      .length = range.length,
                      .piece = router->transport.piece};
}

static void advance(Team *team, Transfer *transfer, bool *moved)
{
    Transport *transport = &team->local->router->transport;
    pthread_mutex_lock(&transport->lock);
    if (atomic_load(&team->local->failed))
        transfer_abandon(transport, transfer);
    const Status status = transfer_advance(transport, transfer, moved);
    pthread_mutex_unlock(&transport->lock);
    if (status != STATUS_OK)
        team_fail(team);
}

static Status exchange_between_ranks(Team *team, const Exchange *exchange)
{
    const Transport *transport = &team->local->router->transport;
    Transfer out = transfer_with(team, exchange->partner, exchange->given, true);
    Transfer in = transfer_with(team, exchange->partner, exchange->taken, false);
    if (exchange->adds) {
        if (!team->runner.scratch)
            team->runner.scratch = malloc(TRANSFER_SCRATCH_PIECES * TRANSPORT_PIECE);
        if (!team->runner.scratch)
            return FAIL_NO_MEMORY();
        in.scratch = team->runner.scratch;
    }
    const double longest =
        transport->notifiers[in.rank] ? SLEEP_UNTIL_NOTIFIED : SLEEP_BETWEEN_POLLS;
    for (Backoff backoff = backoff_start(own_notifier(transport, LANE_COLLECTIVES));;) {
        bool moved = false;
        advance(team, &out, &moved);
        advance(team, &in, &moved);
        if (transfer_is_done(&out) && transfer_is_done(&in))
            return team_check(team);
        backoff_sleep(&backoff, moved, longest);
    }
}

/* For the member's runner. When it returns, even with a failure, nobody touches the ranges. */
static Status exchange_run(Team *team, Exchange exchange)
{
    TRY(team_check(team));
    atomic_fetch_add(&team->bytes_sent, exchange.given.length);
    Team *partner = local_member(team->local, exchange.partner);
    return partner ? exchange_locally(team, partner, &exchange)
                   : exchange_between_ranks(team, &exchange);
}

static Status give(Team *team, int partner, Range range)
{
    return exchange_run(team, (Exchange){.partner = partner, .given = range});
}

static Status take(Team *team, int partner, Range range, bool adds)
{
    return exchange_run(team, (Exchange){.partner = partner, .taken = range, .adds = adds});
}

/* The greatest power of two that is no more than `number`. */
static int power_within(int number)
{
    return 1 << (31 - __builtin_clz((unsigned)number));
}

/* Down a binomial tree. */
static Status broadcast(Team *team, Range whole)
{
    const int member = team->member, size = team_size(team);
    const int from_parent = member ? member & -member : 2 * power_within(size);
    if (member)
        TRY(take(team, member - from_parent, whole, false));
    for (int distance = from_parent / 2; distance > 0; distance /= 2)
        if (member + distance < size)
            TRY(give(team, member + distance, whole));
    return STATUS_OK;
}

/* Recursive halving and doubling (Rabenseifner) needs a power of two of places. So the first
 * members go in pairs, for which the first of each acts. */
typedef struct {
    int places, pairs, own;
} Pairing;

static int member_at(const Pairing *pairing, int place)
{
    return place < pairing->pairs ? 2 * place : place + pairing->pairs;
}

/* Partners each sum one half, have the later rounds complete it, and then swap the halves. So each
 * sum is made once, by a binary tree, and the longest messages go between neighbours. */
static Status halve_and_double(Team *team, const Pairing *pairing, int distance, Range part)
{
    if (distance == pairing->places)
        return STATUS_OK;
    const uint64_t middle = part.length / sizeof(float) / 2 * sizeof(float);
    const Range halves[2] = {{part.bytes, middle}, {part.bytes + middle, part.length - middle}};
    const bool upper = (pairing->own & distance) != 0;
    const Range own = halves[upper], other = halves[!upper];
    const int partner = member_at(pairing, pairing->own ^ distance);
    TRY(exchange_run(team, (Exchange){partner, .given = other, .taken = own, .adds = true}));
    TRY(halve_and_double(team, pairing, 2 * distance, own));
    return exchange_run(team, (Exchange){partner, .given = own, .taken = other});
}

static Status sum(Team *team, Range whole)
{
    const int member = team->member, places = power_within(team_size(team));
    const int pairs = team_size(team) - places;
    if (member >= 2 * pairs)
        return halve_and_double(team, &(Pairing){places, pairs, member - pairs}, 1, whole);
    if (member % 2) {
        TRY(give(team, member - 1, whole));
        return take(team, member - 1, whole, false);
    }
    TRY(take(team, member + 1, whole, true));
    TRY(halve_and_double(team, &(Pairing){places, pairs, member / 2}, 1, whole));
    return give(team, member + 1, whole);
}

static bool is_idle(Team *team, void *unused)
{
    (void)unused;
    return team->runner.queue.count == 0;
}

/* False once the runner is to stop. */
static bool await_collective(Team *team, Collective *next)
{
    Runner *runner = &team->runner;
    unsigned seen = notifier_count(&runner->notifier);
    LOCKED(&team->local->lock);
    while (!runner->queue.count && !runner->stopping)
        await_change(team, &runner->notifier, &seen);
    if (runner->queue.count)
        *next = runner->queue.items[runner->done];
    return runner->queue.count;
}

static void *run_collectives(void *argument)
{
    Team *team = argument;
    Runner *runner = &team->runner;
    trace_name_thread("exchanger");
    for (Collective next; await_collective(team, &next);) {
        TRACE(next.sums ? "sum over the team" : "broadcast");
        if ((next.sums ? sum : broadcast)(team, (Range){next.bytes, next.length}) != STATUS_OK)
            team_fail(team);
        pthread_mutex_lock(&team->local->lock);
        const bool was_last = ++runner->done == runner->queue.count;
        if (was_last)
            runner->done = runner->queue.count = 0;
        pthread_mutex_unlock(&team->local->lock);
        if (was_last)
            notify(&team->notifier);
    }
    return NULL;
}

/* A failure here is the team's, since the others would wait for this member. */
static Status start(Team *team, Collective collective)
{
    if (team_size(team) == 1 || collective.length == 0 || team_check(team) != STATUS_OK)
        return team_check(team);
    Runner *runner = &team->runner;
    pthread_mutex_lock(&team->local->lock);
    if (!runner->started)
        runner->started = thread_start(&runner->thread, run_collectives, team);
    const bool queued = runner->started && LIST_PUSH(runner->queue, collective);
    pthread_mutex_unlock(&team->local->lock);
    notify(&runner->notifier);
    if (!queued) {
        error_set(STATUS_FAILED, "out of memory, or of threads");
        team_fail(team);
    }
    return team_check(team);
}

Status team_start_sum(Team *team, float *values, uint64_t count)
{
    return start(team, (Collective){true, (char *)values, count * sizeof(float)});
}

Status team_finish_sums(Team *team, Poll poll)
{
    if (!team || member_wait(team, is_idle, NULL, poll) == STATUS_OK)
        return team_check(team); /* a failure may be what has just made it idle */
    team_fail(team);
    /* The runner soon lets go of the callers' buffers. */
    unsigned seen = notifier_count(&team->notifier);
    LOCKED(&team->local->lock);
    while (team->runner.queue.count)
        await_change(team, &team->notifier, &seen);
    return team_check(team);
}

Status team_broadcast(Team *team, void *bytes, uint64_t length, Poll poll)
{
    (void)start(team, (Collective){false, bytes, length});
    return team_finish_sums(team, poll);
}

void runner_stop(Team *team)
{
    Runner *runner = &team->runner;
    pthread_mutex_lock(&team->local->lock);
    runner->stopping = true;
    pthread_mutex_unlock(&team->local->lock);
    notify(&runner->notifier);
    if (runner->started)
        pthread_join(runner->thread, NULL);
    free(runner->queue.items);
    free(runner->scratch);
}
