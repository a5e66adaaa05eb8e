/* --device auto: moves a run to the device that is predicted to be fastest, and says why. With any
 * other device, the run has no chooser and these do nothing. */
#ifndef OFFLOAD_SESSION_CHOOSER_H
#define OFFLOAD_SESSION_CHOOSER_H

#include "session/workload.h"

/* Gives the run its chooser. */
Status chooser_create(JobRun *run);
/* Takes NULL. */
void chooser_free(Chooser *chooser);
/* For a job of several pieces: adds them in order, before the first is placed. */
Status chooser_add_rounds(Chooser *chooser, const Work *each, uint64_t rounds);
/* Chooses for the next piece, and has the workload change its device if need be. */
Status chooser_place(Chooser *chooser, const WorkLeft *next);
/* After the chosen device failed to prepare, gives it up for the cpu. Returns `failure` where there
 * is nothing to fall back to. */
Status chooser_fall_back(Chooser *chooser, Status failure);
/* Follows each piece, placed or not. `seconds` is what all of it took, or 0 if that is unknown. */
Status chooser_end_round(Chooser *chooser, double seconds);

#endif
