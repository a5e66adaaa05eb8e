/* The policy of --device auto: arithmetic on predicted times, which touches no device. */
#ifndef OFFLOAD_MEASURE_CHOICE_H
#define OFFLOAD_MEASURE_CHOICE_H

#include "core/text.h"

/* What measured rounds say of a device's predictions. It says nothing when zeroed. */
typedef struct {
    double predicted, measured; /* fading sums of seconds */
} Correction;

void correction_add(Correction *correction, double predicted, double measured);
/* What to multiply a prediction by. Rounds too short to time well leave it near 1. */
double correction_factor(const Correction *correction);

typedef struct {
    const char *id;
    bool ruled_out;        /* it is emulated, or refuses the job */
    double setup_seconds;  /* opening and compiling; 0 once they are paid */
    const double *seconds; /* for one round of each stretch, transfers included */
    Correction correction;
} Candidate;

/* The work that is left, as stretches of rounds that are alike. A product or a training is one
 * round. */
typedef struct {
    const Candidate *candidates;
    size_t candidate_count;
    size_t current;         /* the candidate in use, which is not ruled out: at first, the cpu */
    const uint64_t *rounds; /* that are left in each stretch */
    size_t next_stretch, stretch_count; /* the next round is in the first of these */
} Predictions;

typedef struct {
    size_t chosen;
    size_t rival; /* the fastest of the others for this round; `chosen` if there is none */
    /* Where a set-up was weighed: that candidate, and what it would save on all that is left. */
    bool weighed;
    size_t newcomer;
    double saved_seconds;
} Choice;

/* Chooses for the next round. If predictions hold, following it round by round takes at most 10%
 * longer than the best single candidate, set-up included. Near ties go to the current one. */
Choice choose_device(const Predictions *predictions);
/* Appends why, as a clause that names the devices. */
void choice_append_reason(const Predictions *predictions, const Choice *choice, Text *reason);

/* Whether any device, however fast, could repay its set-up on so much of the cpu's time. */
bool could_repay_a_device(double cpu_seconds);

#endif
