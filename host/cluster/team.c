#include "cluster/crew.h"

#include <stdlib.h>
#include <unistd.h>

#define POLL_SECONDS 0.05

Status team_form(Ranks *ranks, int count, Team **members)
{
    (void)ranks;
    Crew *crew = calloc(1, sizeof *crew + (size_t)count * sizeof(Team));
    if (!crew)
        return FAIL_NO_MEMORY();
    crew->size = crew->count = count;
    gethostname(crew->host, sizeof crew->host - 1);
    pthread_mutex_init(&crew->lock, NULL);
    for (int i = 0; i < count; i++) {
        members[i] = &crew->members[i];
        members[i]->crew = crew;
        members[i]->member = crew->first + i;
    }
    return STATUS_OK;
}

void team_disband(Team **members, int count)
{
    if (count == 0 || !members[0])
        return;
    Crew *crew = members[0]->crew;
    crew_fail(crew, &(Error){.status = STATUS_STOPPED, .message = "the team has disbanded"});
    for (int i = 0; i < count; i++)
        runner_dismiss(members[i]);
    for (int i = 0; i < count; i++) {
        mail_discard(members[i]);
        members[i] = NULL;
    }
    pthread_mutex_destroy(&crew->lock);
    free(crew);
}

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
    (void)team, (void)member;
    return 0;
}

const char *team_host_of(const Team *team, int member)
{
    (void)member;
    return team->crew->host;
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

void crew_fail(Crew *crew, const Error *failure)
{
    pthread_mutex_lock(&crew->lock);
    if (!atomic_load(&crew->failed)) {
        crew->failure = *failure;
        atomic_store(&crew->failed, true);
    }
    pthread_mutex_unlock(&crew->lock);
    for (int i = 0; i < crew->count; i++) {
        bell_ring(&crew->members[i].bell);
        bell_ring(&crew->members[i].runner.bell);
    }
}

void team_fail(Team *team)
{
    if (!team)
        return;
    Error failure = *error_last();
    if (failure.status == STATUS_OK)
        failure = (Error){.status = STATUS_FAILED, .message = "a member of the team gave up"};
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
