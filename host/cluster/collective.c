/* Sums and broadcasts, as series of exchanges. They depend only on the number of members, and not
 * on where those run. */
#include "cluster/exchange.h"
#include "core/pool.h"
#include "core/trace.h"

#include <stdlib.h>

static Status give(Team *team, int partner, Stretch stretch)
{
    return exchange_run(team, (Exchange){.partner = partner, .given = stretch});
}

static Status take(Team *team, int partner, Stretch stretch, bool adds)
{
    return exchange_run(team, (Exchange){.partner = partner, .taken = stretch, .adds = adds});
}

/* The greatest power of two that is no more than `number`. */
static int power_within(int number)
{
    return 1 << (31 - __builtin_clz((unsigned)number));
}

/* Down a binomial tree. */
static Status broadcast(Team *team, Stretch whole)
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

/* Recursive halving and doubling (Rabenseifner) needs a power of two of seats. So the first members
 * sit in pairs, for which the first of each acts. */
typedef struct {
    int seats, pairs, own;
} Seating;

static int member_in_seat(const Seating *seating, int seat)
{
    return seat < seating->pairs ? 2 * seat : seat + seating->pairs;
}

/* Partners each sum one half, have the later rounds complete it, and then swap the halves. So each
 * sum is made once, by a binary tree, and the longest messages go between neighbours. */
static Status halve_and_double(Team *team, const Seating *seating, int distance, Stretch part)
{
    if (distance == seating->seats)
        return STATUS_OK;
    const uint64_t middle = part.length / sizeof(float) / 2 * sizeof(float);
    const Stretch halves[2] = {{part.bytes, middle}, {part.bytes + middle, part.length - middle}};
    const bool upper = (seating->own & distance) != 0;
    const Stretch own = halves[upper], other = halves[!upper];
    const int partner = member_in_seat(seating, seating->own ^ distance);
    TRY(exchange_run(team, (Exchange){partner, .given = other, .taken = own, .adds = true}));
    TRY(halve_and_double(team, seating, 2 * distance, own));
    return exchange_run(team, (Exchange){partner, .given = own, .taken = other});
}

static Status sum(Team *team, Stretch whole)
{
    const int member = team->member, seats = power_within(team_size(team));
    const int pairs = team_size(team) - seats;
    if (member >= 2 * pairs)
        return halve_and_double(team, &(Seating){seats, pairs, member - pairs}, 1, whole);
    if (member % 2) {
        TRY(give(team, member - 1, whole));
        return take(team, member - 1, whole, false);
    }
    TRY(take(team, member + 1, whole, true));
    TRY(halve_and_double(team, &(Seating){seats, pairs, member / 2}, 1, whole));
    return give(team, member + 1, whole);
}

static bool is_idle(Team *team, void *unused)
{
    (void)unused;
    return team->runner.queue.count == 0;
}

/* False once the runner is dismissed. */
static bool await_collective(Team *team, Collective *next)
{
    Runner *runner = &team->runner;
    for (;;) {
        const unsigned seen = bell_count(&runner->bell);
        pthread_mutex_lock(&team->crew->lock);
        const bool found = !is_idle(team, NULL), dismissed = runner->dismissed;
        if (found)
            *next = runner->queue.items[runner->done];
        pthread_mutex_unlock(&team->crew->lock);
        if (found || dismissed)
            return found;
        bell_wait(&runner->bell, seen, UNTIL_RUNG);
    }
}

static void *run_collectives(void *argument)
{
    Team *team = argument;
    Runner *runner = &team->runner;
    trace_name_thread("exchanger");
    for (Collective next; await_collective(team, &next);) {
        TRACE(next.sums ? "sum over the team" : "broadcast");
        if ((next.sums ? sum : broadcast)(team, (Stretch){next.bytes, next.length}) != STATUS_OK)
            team_fail(team);
        pthread_mutex_lock(&team->crew->lock);
        const bool was_last = ++runner->done == runner->queue.count;
        if (was_last)
            runner->done = runner->queue.count = 0;
        pthread_mutex_unlock(&team->crew->lock);
        if (was_last)
            bell_ring(&team->bell);
    }
    return NULL;
}

/* A failure here is the team's, since the others would wait for this member. */
static Status start(Team *team, Collective collective)
{
    if (team_size(team) == 1 || collective.length == 0 || team_check(team) != STATUS_OK)
        return team_check(team);
    Runner *runner = &team->runner;
    pthread_mutex_lock(&team->crew->lock);
    if (!runner->started)
        runner->started = thread_start(&runner->thread, run_collectives, team);
    const bool queued = runner->started && LIST_PUSH(runner->queue, collective);
    pthread_mutex_unlock(&team->crew->lock);
    bell_ring(&runner->bell);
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

/* After a failure, the runner soon lets go of the callers' buffers. */
static void await_release(Team *team)
{
    for (;;) {
        const unsigned seen = bell_count(&team->bell);
        pthread_mutex_lock(&team->crew->lock);
        const bool idle = is_idle(team, NULL);
        pthread_mutex_unlock(&team->crew->lock);
        if (idle)
            return;
        bell_wait(&team->bell, seen, UNTIL_RUNG);
    }
}

Status team_finish_sums(Team *team, Poll poll)
{
    if (!team || member_wait(team, is_idle, NULL, poll) == STATUS_OK)
        return team_check(team); /* a failure may be what has just made it idle */
    team_fail(team);
    await_release(team);
    return team_check(team);
}

Status team_broadcast(Team *team, void *bytes, uint64_t length, Poll poll)
{
    (void)start(team, (Collective){false, bytes, length});
    return team_finish_sums(team, poll);
}

void runner_dismiss(Team *team)
{
    Runner *runner = &team->runner;
    pthread_mutex_lock(&team->crew->lock);
    runner->dismissed = true;
    pthread_mutex_unlock(&team->crew->lock);
    bell_ring(&runner->bell);
    if (runner->started)
        pthread_join(runner->thread, NULL);
    free(runner->queue.items);
    free(runner->scratch);
}
