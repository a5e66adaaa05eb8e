/* The members of a team that are in this process: the calling thread, and one more thread for each
 * further device. job_run_summon starts the leader's. */
#ifndef OFFLOAD_SESSION_MEMBERS_H
#define OFFLOAD_SESSION_MEMBERS_H

#include "session/job_run.h"

/* Once the leader's workload has returned, whether or not it summoned anyone: waits for the
 * followers, and gives the team's first failure. */
Status company_dismiss(JobRun *run, Status outcome);

/* On a rank that follows: does its part of whatever the leader shares, until the job is over. */
Status company_follow(JobRun *run);

#endif
