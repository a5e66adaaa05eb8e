#include "cluster/team.h"

#include "cluster/post.h"

#define POLL_SECONDS 0.05
/* How long a failed member waits to hear from rank 0 which failure came first. */
#define VERDICT_SECONDS 2.0

int team_size(const Team *team)
{
    return team ? team->crew->size : 1;
}

int team_member(const Team *team)
{
    return team ? team->member : 0;
}

int team_rank_of(const Team *team, int member)
{
    int low = 0, high = team->crew->rank_count - 1;
    while (low < high) {
        const int middle = (low + high + 1) / 2;
        if (team->crew->seats[middle].first <= member)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

const char *team_host_of(const Team *team, int member)
{
    return team->crew->seats[team_rank_of(team, member)].host;
}

uint64_t team_bytes_sent(const Team *team)
{
    return atomic_load(&team->bytes_sent);
}

Status team_check(Team *team)
{
    if (!team || !atomic_load(&team->crew->failed))
        return STATUS_OK;
    *error_last() = team->crew->failure;
    return team->crew->failure.status;
}

static void await_verdict(Team *team)
{
    const double deadline = clock_seconds() + VERDICT_SECONDS;
    for (;;) {
        const unsigned seen = bell_count(&team->bell);
        const double left = deadline - clock_seconds();
        if (atomic_load(&team->crew->failed) || left <= 0)
            return;
        bell_wait(&team->bell, seen, left);
    }
}

void team_fail(Team *team)
{
    if (!team || atomic_load(&team->crew->failed))
        return;
    const Error failure = crew_place_failure(team->crew);
    if (team->crew->post) {
        post_report_failure(team->crew->post, &failure);
        await_verdict(team);
    }
    crew_fail(team->crew, &failure);
}

Status member_wait(Team *team, bool (*is_ready)(Team *, void *), void *context, Poll poll)
{
    double polled_at = clock_seconds();
    for (;;) {
        const unsigned seen = bell_count(&team->bell);
        TRY(team_check(team));
        pthread_mutex_lock(&team->crew->lock);
        const bool ready = is_ready(team, context);
        pthread_mutex_unlock(&team->crew->lock);
        if (ready)
            return STATUS_OK;
        const double left = polled_at + POLL_SECONDS - clock_seconds();
        if (left > 0) {
            bell_wait(&team->bell, seen, poll.call ? left : UNTIL_RUNG);
        } else {
            TRY(poll_caller(poll));
            polled_at = clock_seconds();
        }
    }
}
