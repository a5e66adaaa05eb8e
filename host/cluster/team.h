/* The members that share a job. Each has one device, and is a thread of this process or of another
 * rank. Member 0 leads: it alone reports, and owns the output folder.
 *
 * A Team is one member's view, which any of that member's threads may use. Once any member has
 * failed, every call that returns a status gives that first failure, so that nobody waits for ever.
 * Waiting sleeps, after a brief spin. */
#ifndef OFFLOAD_CLUSTER_TEAM_H
#define OFFLOAD_CLUSTER_TEAM_H

#include "core/text.h"

typedef struct Team Team;

/* These three take NULL, which is a team of one. */
int team_size(const Team *team);
int team_member(const Team *team);
Status team_check(Team *team);

/* Where a member runs. */
int team_rank_of(const Team *team, int member);
const char *team_host_of(const Team *team, int member);

/* Messages from one member to another on one channel arrive in order. */
typedef enum {
    CHANNEL_JOB,      /* calls to work and notices */
    CHANNEL_ORDERS,   /* matrices to compute */
    CHANNEL_REPORTS,  /* their results */
    CHANNEL_PARTIALS, /* between the parts of one matrix */
    CHANNEL_TRAINING,
    CHANNEL_COUNT
} Channel;

#define TEAM_ANYONE (-1)

/* Empty when zeroed. Receiving replaces its bytes; text_free frees them. */
typedef struct {
    int from;
    Text bytes;
} Message;

/* Copies the bytes, however many, and returns without waiting for the receiver, who may be the
 * sender. */
Status team_send(Team *team, int to, Channel channel, const void *bytes, uint64_t length);
/* Calls `poll` some twenty times a second while it waits. */
Status team_receive(Team *team, int from, Channel channel, Poll poll, Message *message);
bool team_has_message(Team *team, int from, Channel channel);
/* Takes a message that has already arrived, even if the team has failed since. */
bool team_take_arrived(Team *team, Channel channel, Message *message);

/* Every member calls these two in the same order, with the same sizes. */

/* Gives everyone the leader's bytes. */
Status team_broadcast(Team *team, void *bytes, uint64_t length, Poll poll);
/* Starts replacing the values by their sums over the team, which are the same bits for every member
 * and in every run of that many. The values are the team's until team_finish_sums returns, even
 * with a failure. */
Status team_start_sum(Team *team, float *values, uint64_t count);
Status team_finish_sums(Team *team, Poll poll);

/* Makes this thread's error, with where it happened, the team's, unless it has one. */
void team_fail(Team *team);

/* What this member has sent to others so far. */
uint64_t team_bytes_sent(const Team *team);

#endif
