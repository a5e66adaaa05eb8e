/* Times a little of a rounds job on the cpu: its own kernel on its own inputs, cut down if they are
 * large. What would be saved goes to files with no name. */
#ifndef OFFLOAD_ROUNDS_SAMPLE_H
#define OFFLOAD_ROUNDS_SAMPLE_H

#include "measure/cost.h"
#include "rounds/rounds.h"

typedef struct {
    double slowness;     /* the time of computing, over what the model gives */
    double open_seconds; /* for each matrix's inputs */
    double once_seconds; /* what the first opening took beyond that */
} RoundsSample;

/* Takes about `seconds`, and cycles through `matrices` alike ones from `first` on. It leaves the
 * job's typed fitted to the sample. */
Status sample_rounds(Rounds *rounds, MatrixId first, uint64_t matrices, const Rates *rates,
                     double seconds, Poll poll, RoundsSample *sample);

#endif
