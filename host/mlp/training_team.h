/* What the members of a team settle before they train together. */
#ifndef OFFLOAD_MLP_TRAINING_TEAM_H
#define OFFLOAD_MLP_TRAINING_TEAM_H

#include "mlp/checkpoint.h"

/* Of the whole team, or of a run on its own. */
typedef struct {
    int cores;     /* 0 unless every device is a cpu */
    bool emulated; /* any device is */
    bool unlike;   /* the devices differ in model, driver or instructions */
} TeamTraits;

/* Every member calls it. It refuses a member whose network or samples are not the leader's, and
 * gives the followers the leader's state and progress, and in `finished` its count of epochs. */
Status training_team_join(MlpTask *task, Checkpoint *checkpoint, TeamTraits *traits,
                          uint64_t *finished);
/* Returns once every member has called it, or with the team's failure. */
Status training_team_wait(Team *team, Poll poll);

#endif
