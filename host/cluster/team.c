/* A member's messages, and the failure that ends every wait. */
#include "cluster/internal.h"

void local_fail(LocalTeam *local, const Error *failure)
{
    pthread_mutex_lock(&local->lock);
    if (!atomic_load(&local->failed)) {
        local->failure = *failure;
        atomic_store(&local->failed, true);
    }
    pthread_mutex_unlock(&local->lock);
    for (int i = 0; i < local->count; i++) {
        notify(&local->members[i].notifier);
        notify(&local->members[i].runner.notifier);
    }
    for (Lane lane = 0; local->router && lane < LANE_COUNT; lane++)
        notify(own_notifier(&local->router->transport, lane));
}

Error local_place_failure(const LocalTeam *local)
{
    const Error original = *error_last();
    if (original.status == STATUS_OK)
        error_set(STATUS_FAILED, "a member of the team gave up");
    if (local && local->rank != 0 && original.status != STATUS_STOPPED)
        error_add_context("rank %d on %s", local->rank, local->shares[local->rank].host);
    const Error placed = *error_last();
    *error_last() = original;
    return placed;
}

Status inbox_add(Team *to, Channel channel, Message message)
{
    pthread_mutex_lock(&to->local->lock);
    const bool added = !message.bytes.failed && LIST_PUSH(to->inbox[channel], message);
    pthread_mutex_unlock(&to->local->lock);
    if (!added)
        text_free(&message.bytes);
    notify(&to->notifier);
    return added ? STATUS_OK : FAIL_NO_MEMORY();
}

#define POLL_SECONDS 0.05
/* How long a failed member waits to hear from rank 0 which failure came first. */
#define FIRST_FAILURE_SECONDS 2.0

int team_size(const Team *team)
{
    return team ? team->local->size : 1;
}

int team_member(const Team *team)
{
    return team ? team->member : 0;
}

int team_rank_of(const Team *team, int member)
{
    int low = 0, high = team->local->rank_count - 1;
    while (low < high) {
        const int middle = (low + high + 1) / 2;
        if (team->local->shares[middle].first <= member)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

const char *team_host_of(const Team *team, int member)
{
    return team->local->shares[team_rank_of(team, member)].host;
}

uint64_t team_bytes_sent(const Team *team)
{
    return atomic_load(&team->bytes_sent);
}

Status team_check(Team *team)
{
    if (!team || !atomic_load(&team->local->failed))
        return STATUS_OK;
    return fail_with(&team->local->failure);
}

static void await_first_failure(Team *team)
{
    const double deadline = clock_seconds() + FIRST_FAILURE_SECONDS;
    for (;;) {
        const unsigned seen = notifier_count(&team->notifier);
        const double left = deadline - clock_seconds();
        if (atomic_load(&team->local->failed) || left <= 0)
            return;
        notifier_wait(&team->notifier, seen, left);
    }
}

void team_fail(Team *team)
{
    if (!team || atomic_load(&team->local->failed))
        return;
    const Error failure = local_place_failure(team->local);
    if (team->local->router) {
        router_report_failure(team->local->router, &failure);
        await_first_failure(team);
    }
    local_fail(team->local, &failure);
}

Status member_wait(Team *team, bool (*is_ready)(Team *, void *), void *context, Poll poll)
{
    double polled_at = clock_seconds();
    for (;;) {
        const unsigned seen = notifier_count(&team->notifier);
        TRY(team_check(team));
        pthread_mutex_lock(&team->local->lock);
        const bool ready = is_ready(team, context);
        pthread_mutex_unlock(&team->local->lock);
        if (ready)
            return STATUS_OK;
        const double left = polled_at + POLL_SECONDS - clock_seconds();
        if (left > 0) {
            notifier_wait(&team->notifier, seen, poll.call ? left : UNTIL_NOTIFIED);
        } else {
            TRY(poll_caller(poll));
            polled_at = clock_seconds();
        }
    }
}

Status team_send(Team *team, int to, Channel channel, const void *bytes, uint64_t length)
{
    TRY(team_check(team));
    if (to < 0 || to >= team_size(team))
        return FAIL(STATUS_FAILED, "a team of %d has no member %d", team_size(team), to);
    if (to != team->member)
        atomic_fetch_add(&team->bytes_sent, length);
    Team *here = local_member(team->local, to);
    if (!here) {
        const Header header = {length, PACKET_MESSAGE, .from = team->member, .to = to,
                               .channel = channel};
        return router_send(team->local->router, team_rank_of(team, to), header, bytes);
    }
    Message message = {.from = team->member};
    text_append_bytes(&message.bytes, bytes, length);
    return inbox_add(here, channel, message);
}

/* The place of the first message from that sender, or else the count. */
static size_t find_message(const Inbox *inbox, int from)
{
    size_t at = 0;
    while (at < inbox->count && from != TEAM_ANYONE && inbox->items[at].from != from)
        at++;
    return at;
}

bool team_has_message(Team *team, int from, Channel channel)
{
    LOCKED(&team->local->lock);
    return find_message(&team->inbox[channel], from) < team->inbox[channel].count;
}

typedef struct {
    int from;
    Channel channel;
    Message *message;
} Wanted;

static bool take_message(Team *team, void *context)
{
    const Wanted *wanted = context;
    Inbox *inbox = &team->inbox[wanted->channel];
    const size_t at = find_message(inbox, wanted->from);
    if (at == inbox->count)
        return false;
    text_free(&wanted->message->bytes);
    *wanted->message = inbox->items[at];
    memmove(&inbox->items[at], &inbox->items[at + 1], (--inbox->count - at) * sizeof(Message));
    return true;
}

bool team_take_arrived(Team *team, Channel channel, Message *message)
{
    LOCKED(&team->local->lock);
    return take_message(team, &(Wanted){TEAM_ANYONE, channel, message});
}

Status team_receive(Team *team, int from, Channel channel, Poll poll, Message *message)
{
    Router *router = team->local->router;
    if (router)
        router_count_waiting(router, 1);
    const Status status = member_wait(team, take_message, &(Wanted){from, channel, message}, poll);
    if (router)
        router_count_waiting(router, -1);
    return status;
}
