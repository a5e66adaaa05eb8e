#include "cluster/exchange.h"

#include "cluster/post.h"

#include <stdlib.h>
#include <string.h>

/* The longest rests, in seconds, while waiting for a partner who rings, and for one who cannot. */
#define REST_UNTIL_RUNG 2e-3
#define REST_BETWEEN_POLLS 200e-6

/* Sleeps, with the crew's lock let go, until the runner is called. */
static void await_change(Team *team, unsigned *seen)
{
    pthread_mutex_unlock(&team->crew->lock);
    bell_wait(&team->runner.bell, *seen, UNTIL_RUNG);
    *seen = bell_count(&team->runner.bell);
    pthread_mutex_lock(&team->crew->lock);
}

static void set_offer(Team *owner, Offer offer, Team *woken)
{
    pthread_mutex_lock(&owner->crew->lock);
    owner->offer = offer;
    pthread_mutex_unlock(&owner->crew->lock);
    bell_ring(&woken->runner.bell);
}

static Status take_offer(Team *team, Team *partner, const Exchange *exchange)
{
    Offer *offer = &partner->offer;
    unsigned seen = bell_count(&team->runner.bell);
    Status status;
    pthread_mutex_lock(&team->crew->lock);
    while ((status = team_check(team)) == STATUS_OK &&
           !(offer->state == OFFER_OPEN && offer->to == team->member))
        await_change(team, &seen);
    if (status == STATUS_OK)
        offer->state = OFFER_TAKEN;
    pthread_mutex_unlock(&team->crew->lock);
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
    unsigned seen = bell_count(&team->runner.bell);
    pthread_mutex_lock(&team->crew->lock);
    while (team->offer.state == OFFER_TAKEN ||
           (team->offer.state == OFFER_OPEN && team_check(team) == STATUS_OK))
        await_change(team, &seen);
    team->offer.state = OFFER_NONE;
    pthread_mutex_unlock(&team->crew->lock);
    return team_check(team);
}

static Status exchange_in_crew(Team *team, Team *partner, const Exchange *exchange)
{
    const Stretch given = exchange->given;
    if (given.length > 0)
        set_offer(team, (Offer){OFFER_OPEN, partner->member, given.bytes, given.length}, partner);
    const Status took = exchange->taken.length ? take_offer(team, partner, exchange) : STATUS_OK;
    TRY(close_offer(team));
    return took;
}

static int place_in_crew(const Team *team, int member)
{
    return member - team->crew->seats[team_rank_of(team, member)].first;
}

static Transfer transfer_with(const Team *team, int partner, Stretch stretch, bool sends)
{
    const Post *post = team->crew->post;
    const int generation = (int)(post->generation % (WIRE_TAGS / CREW_LIMIT / CREW_LIMIT));
    const int from = place_in_crew(team, sends ? team->member : partner);
    const int to = place_in_crew(team, sends ? partner : team->member);
    return (Transfer){.lane = LANE_COLLECTIVES,
                      .rank = team_rank_of(team, partner),
                      .tag = (generation * CREW_LIMIT + from) * CREW_LIMIT + to,
                      .sends = sends,
                      .bytes = stretch.bytes,
                      .length = stretch.length,
                      .piece = post->link->piece};
}

static void advance(Team *team, Transfer *transfer, bool *moved)
{
    Uplink *link = team->crew->post->link;
    pthread_mutex_lock(&link->lock);
    if (atomic_load(&team->crew->failed))
        transfer_abandon(link, transfer);
    const Status status = transfer_advance(link, transfer, moved);
    pthread_mutex_unlock(&link->lock);
    if (status != STATUS_OK)
        team_fail(team);
}

static Status exchange_between_ranks(Team *team, const Exchange *exchange)
{
    const Uplink *link = team->crew->post->link;
    Transfer out = transfer_with(team, exchange->partner, exchange->given, true);
    Transfer in = transfer_with(team, exchange->partner, exchange->taken, false);
    if (exchange->adds) {
        if (!team->runner.scratch)
            team->runner.scratch = malloc(TRANSFER_SCRATCH_PIECES * UPLINK_PIECE);
        if (!team->runner.scratch)
            return FAIL_NO_MEMORY();
        in.scratch = team->runner.scratch;
    }
    const double rest = link->doors[in.rank] ? REST_UNTIL_RUNG : REST_BETWEEN_POLLS;
    for (Pacer pacer = pacer_start(uplink_bell(link, LANE_COLLECTIVES));;) {
        bool moved = false;
        advance(team, &out, &moved);
        advance(team, &in, &moved);
        if (transfer_is_done(&out) && transfer_is_done(&in))
            return team_check(team);
        pacer_rest(&pacer, moved, rest);
    }
}

Status exchange_run(Team *team, Exchange exchange)
{
    TRY(team_check(team));
    atomic_fetch_add(&team->bytes_sent, exchange.given.length);
    Team *partner = crew_member(team->crew, exchange.partner);
    return partner ? exchange_in_crew(team, partner, &exchange)
                   : exchange_between_ranks(team, &exchange);
}
