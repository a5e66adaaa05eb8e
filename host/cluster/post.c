#include "cluster/post.h"

/* The courier's longest rests, in seconds. */
#define REST_WHEN_EXPECTING 400e-6
#define REST_WHEN_LISTENING 5e-3
#define REST_UNTIL_RUNG 50e-3

_Static_assert(sizeof(Error) <= ENCLOSURE_BYTES, "a failure must need no second message");

static Status send_parcel(Post *post, int rank, Envelope envelope, const void *bytes)
{
    envelope.generation = post->generation;
    const Status status = parcels_send(&post->parcels, post->link, rank, envelope, bytes);
    /* Even a finished send may lie in MPI's buffers until it is polled. */
    bell_ring(uplink_bell(post->link, LANE_LETTERS));
    return status;
}

/* A rank that misses such a notice gives up after a while. */
static void tell_others(Post *post, Envelope envelope, const void *bytes)
{
    for (int rank = 1; rank < post->link->place.count; rank++)
        (void)send_parcel(post, rank, envelope, bytes);
}

static const Envelope failure_envelope = {.kind = PARCEL_FAILURE, .length = sizeof(Error)};

static void accept_failure(Post *post, const Error *failure)
{
    if (post->team_has_failed)
        return;
    post->team_has_failed = true;
    if (post->crew)
        crew_fail(post->crew, failure);
    if (post->link->place.rank == 0)
        tell_others(post, failure_envelope, failure);
}

static void report_failure(Post *post, const Error *failure)
{
    if (post->link->place.rank == 0 || send_parcel(post, 0, failure_envelope, failure) != STATUS_OK)
        accept_failure(post, failure);
}

/* The courier's own. It does not wait for rank 0, since a letter may now be incomplete. */
static void fail_here(Post *post)
{
    if (post->team_has_failed)
        return;
    const Error failure = crew_place_failure(post->crew);
    report_failure(post, &failure);
    accept_failure(post, &failure);
}

static Status open_parcel(Post *post, const Envelope *envelope, Text *contents)
{
    const bool is_current = envelope->generation == post->generation;
    if (envelope->kind == PARCEL_LETTER && is_current && post->crew)
        return mail_deliver(crew_member(post->crew, envelope->to), envelope->channel,
                            (Letter){envelope->from, *contents});
    if (envelope->kind == PARCEL_FAILURE && is_current)
        accept_failure(post, (const Error *)contents->data);
    if (envelope->kind == PARCEL_LEAVING)
        post->leader_has_left = true;
    text_free(contents);
    return STATUS_OK;
}

static void do_round(Post *post, bool *moved)
{
    if (parcels_advance(&post->parcels, post->link, moved) != STATUS_OK)
        fail_here(post);
    Envelope envelope;
    for (Text contents; parcels_take(&post->parcels, &envelope, &contents);)
        if (open_parcel(post, &envelope, &contents) != STATUS_OK)
            fail_here(post);
    if (!post->crew || atomic_load(&post->crew->failed))
        (void)parcels_discard_strays(&post->parcels, post->link, LANE_COLLECTIVES);
}

static double longest_rest(Post *post)
{
    if (parcels_are_under_way(&post->parcels))
        return REST_WHEN_EXPECTING;
    if (post->link->all_ring)
        return REST_UNTIL_RUNG;
    return atomic_load(&post->waiting) > 0 ? REST_WHEN_EXPECTING : REST_WHEN_LISTENING;
}

void post_run(Post *post)
{
    Uplink *link = post->link;
    Pacer pacer = pacer_start(uplink_bell(link, LANE_LETTERS));
    pthread_mutex_lock(&link->lock);
    while (!post->closing || parcels_are_under_way(&post->parcels)) {
        bool moved = false;
        do_round(post, &moved);
        const double rest = longest_rest(post);
        pthread_mutex_unlock(&link->lock);
        pacer_rest(&pacer, moved, rest);
        pthread_mutex_lock(&link->lock);
    }
    parcels_stop_listening(&post->parcels, link);
    pthread_mutex_unlock(&link->lock);
}

void post_close(Post *post)
{
    pthread_mutex_lock(&post->link->lock);
    post->closing = true;
    bell_ring(uplink_bell(post->link, LANE_LETTERS));
    pthread_mutex_unlock(&post->link->lock);
}

void post_attach(Post *post, Crew *crew)
{
    pthread_mutex_lock(&post->link->lock);
    (void)parcels_discard_strays(&post->parcels, post->link, LANE_COLLECTIVES);
    post->crew = crew;
    post->generation++;
    post->team_has_failed = false;
    pthread_mutex_unlock(&post->link->lock);
}

void post_detach(Post *post)
{
    pthread_mutex_lock(&post->link->lock);
    post->crew = NULL;
    pthread_mutex_unlock(&post->link->lock);
}

Status post_send(Post *post, int rank, Envelope envelope, const void *bytes)
{
    pthread_mutex_lock(&post->link->lock);
    const Status status = send_parcel(post, rank, envelope, bytes);
    pthread_mutex_unlock(&post->link->lock);
    return status;
}

void post_report_failure(Post *post, const Error *failure)
{
    pthread_mutex_lock(&post->link->lock);
    report_failure(post, failure);
    pthread_mutex_unlock(&post->link->lock);
}

void post_count_waiting(Post *post, int change)
{
    if (atomic_fetch_add(&post->waiting, change) == 0 && !post->link->all_ring)
        bell_ring(uplink_bell(post->link, LANE_LETTERS));
}

void post_announce_leaving(Post *post)
{
    pthread_mutex_lock(&post->link->lock);
    if (post->link->place.rank == 0) {
        post->leader_has_left = true;
        tell_others(post, (Envelope){.kind = PARCEL_LEAVING}, NULL);
    }
    pthread_mutex_unlock(&post->link->lock);
}
