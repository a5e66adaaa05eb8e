#include "cluster/exchange.h"

#include <string.h>

static void add_floats(Stretch sums, const void *addends)
{
    float *restrict to = (float *)sums.bytes;
    const float *restrict from = addends;
    for (uint64_t i = 0; i < sums.length / sizeof(float); i++)
        to[i] += from[i];
}

static Status fail_unequal(void)
{
    return FAIL(STATUS_FAILED, "the members of a team disagree on the size of what they exchange; "
                               "give every rank the same job and the same files");
}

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
        status = fail_unequal();
    else if (exchange->adds)
        add_floats(exchange->taken, offer->bytes);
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

Status exchange_run(Team *team, Exchange exchange)
{
    TRY(team_check(team));
    atomic_fetch_add(&team->bytes_sent, exchange.given.length);
    return exchange_in_crew(team, crew_member(team->crew, exchange.partner), &exchange);
}
