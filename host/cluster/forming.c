/* Forming a team of all the ranks' members, and disbanding it. */
#include "cluster/courier.h"

#include <stdlib.h>
#include <unistd.h>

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
    crew->link = ranks ? &ranks->link : NULL;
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
