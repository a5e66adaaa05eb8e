#include "cluster/courier.h"

#include <stdlib.h>
#include <unistd.h>

#define POLL_SECONDS 0.05
/* How long a failed member waits to hear from rank 0 which failure came first. */
#define VERDICT_SECONDS 2.0

/* Numbers the members, and gives their total. */
static int number_seats(Seat *seats, int rank_count)
{
    int total = 0;
    for (int rank = 0; rank < rank_count; rank++) {
        seats[rank].first = total;
        total += seats[rank].count;
    }
    return total;
}

static Status gather_seats(Ranks *ranks, const Seat *own)
{
    if (ranks->post.crew)
        return FAIL(STATUS_FAILED, "the ranks can form only one team at a time");
    TRY(ranks_gather(ranks, own, sizeof *own, ranks->seats));
    for (int rank = 0; rank < ranks->link.place.count; rank++)
        if (ranks->seats[rank].count > CREW_LIMIT)
            return FAIL(STATUS_INVALID,
                        "rank %d has %d devices, and the limit is %d; start more ranks on its host",
                        rank, ranks->seats[rank].count, CREW_LIMIT);
    return STATUS_OK;
}

static Crew *create_crew(Ranks *ranks, const Seat *own)
{
    Crew *crew = calloc(1, sizeof *crew + (size_t)own->count * sizeof(Team));
    if (!crew)
        return NULL;
    crew->only_seat = *own;
    Seat *seats = ranks ? ranks->seats : &crew->only_seat;
    crew->seats = seats;
    crew->post = ranks ? &ranks->post : NULL;
    crew->rank = ranks_place(ranks).rank;
    crew->rank_count = ranks_place(ranks).count;
    crew->size = number_seats(seats, crew->rank_count);
    crew->first = seats[crew->rank].first;
    crew->count = own->count;
    pthread_mutex_init(&crew->lock, NULL);
    for (int i = 0; i < crew->count; i++) {
        crew->members[i].crew = crew;
        crew->members[i].member = crew->first + i;
    }
    return crew;
}

/* Takes NULL. */
static void destroy_crew(Crew *crew)
{
    if (!crew)
        return;
    crew_fail(crew, &(Error){.status = STATUS_STOPPED, .message = "the team has disbanded"});
    for (int i = 0; i < crew->count; i++)
        runner_dismiss(&crew->members[i]);
    if (crew->post)
        post_detach(crew->post);
    for (int i = 0; i < crew->count; i++)
        mail_discard(&crew->members[i]);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
}

Status team_form(Ranks *ranks, int count, Team **members)
{
    Seat own = {.count = count};
    gethostname(own.host, sizeof own.host - 1);
    if (ranks)
        TRY(gather_seats(ranks, &own));
    Crew *crew = create_crew(ranks, &own);
    if (ranks) {
        /* Nobody sends before every rank is ready to receive. */
        post_attach(&ranks->post, crew);
        const Status status = ranks_agree(ranks, crew != NULL);
        if (status != STATUS_OK) {
            destroy_crew(crew);
            return status;
        }
    }
    if (!crew)
        return FAIL_NO_MEMORY();
    for (int i = 0; i < count; i++)
        members[i] = &crew->members[i];
    return STATUS_OK;
}

void team_disband(Team **members, int count)
{
    if (count > 0 && members[0])
        destroy_crew(members[0]->crew);
    for (int i = 0; i < count; i++)
        members[i] = NULL;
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
    for (Lane lane = 0; crew->post && lane < LANE_COUNT; lane++)
        bell_ring(uplink_bell(crew->post->link, lane));
}

Error crew_place_failure(const Crew *crew)
{
    const Error original = *error_last();
    if (original.status == STATUS_OK)
        error_set(STATUS_FAILED, "a member of the team gave up");
    if (crew && crew->rank != 0 && original.status != STATUS_STOPPED)
        error_add_context("rank %d on %s", crew->rank, crew->seats[crew->rank].host);
    const Error placed = *error_last();
    *error_last() = original;
    return placed;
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
