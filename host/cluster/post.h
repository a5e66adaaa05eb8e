/* Carries letters and failures between ranks. It outlives teams, so that whatever was sent to one
 * that has ended is still received, and no sender is left waiting. */
#ifndef OFFLOAD_CLUSTER_POST_H
#define OFFLOAD_CLUSTER_POST_H

#include "cluster/crew.h"
#include "cluster/parcel.h"

/* Zeroed but for the link, whose lock guards it. */
struct Post {
    Uplink *link;
    Parcels parcels;
    Crew *crew;           /* NULL between teams */
    unsigned generation;  /* counts the teams */
    bool team_has_failed; /* the latest team, which may have disbanded */
    bool leader_has_left, closing;
    atomic_int waiting; /* members that wait for letters */
};

/* The courier's work, until post_close. */
void post_run(Post *post);
void post_close(Post *post);

/* Starts a new generation. */
void post_attach(Post *post, Crew *crew);
void post_detach(Post *post);

Status post_send(Post *post, int rank, Envelope envelope, const void *bytes);
/* Rank 0 fails every crew with the first failure that it hears of, so all give the same one. */
void post_report_failure(Post *post, const Error *failure);
/* Adds to the members that wait, for whom the courier polls more often. */
void post_count_waiting(Post *post, int change);

/* Rank 0 tells the others. */
void post_announce_leaving(Post *post);

#endif
