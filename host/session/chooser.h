/* --device auto: moves a run to the device that is predicted to be fastest, and says why. With any
 * other device it does nothing. */
#ifndef OFFLOAD_SESSION_CHOOSER_H
#define OFFLOAD_SESSION_CHOOSER_H

#include "measure/contest.h"
#include "session/job_run.h"

/* Readies the workload on the run's device, which has changed. It may refuse the device. */
typedef struct {
    Status (*adopt)(void *workload);
    void *workload;
} Adopter;

/* For a job that is one piece of work, and is ready on the cpu. The rest is as in chooser_place. */
Status choose_device_once(JobRun *run, const char *subject, const Work *work,
                          const KeptDevice *begun_on, Adopter adopter);

/* Set the first two members, zero the rest, and add the job's work to the contest. */
typedef struct {
    JobRun *run;
    Adopter adopter;

    Contest contest;
    bool has_invited, has_explained;
    char subject[32]; /* of notices: "round 3", "the product" */
} Chooser;

/* Chooses for the contest's next round. `begun_on` is the device on which an earlier run began it,
 * or NULL. */
Status chooser_place(Chooser *chooser, const char *subject, const KeptDevice *begun_on);
/* After the chosen device failed to prepare, gives it up for the cpu. Returns `failure` where there
 * is nothing to fall back to. */
Status chooser_fall_back(Chooser *chooser, Status failure);
/* As contest_end_round; call it for rounds that needed no choice too. */
Status chooser_end_round(Chooser *chooser, double seconds);
void chooser_free(Chooser *chooser);

#endif
