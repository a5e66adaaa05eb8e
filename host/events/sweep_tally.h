/* Reduces the events of a run, and of its repetitions, to the figures in its row. */
#ifndef OFFLOAD_EVENTS_SWEEP_TALLY_H
#define OFFLOAD_EVENTS_SWEEP_TALLY_H

#include "events/sweep_row.h"
#include "measure/timings.h"

/* Empty when zeroed. */
typedef struct {
    Timings seconds; /* of each epoch; otherwise of each repetition that skipped nothing */
    Timings rates;   /* of each repetition, where there are no epochs or product to give one */

    /* Of the repetition in hand. */
    struct {
        bool computed;               /* something that an earlier run had not */
        bool partial;                /* it skipped matrices */
        double seconds, bytes, rows; /* of its rounds, or its inference */
        double cycles;               /* of what its seconds are of, where that is simulated */
        bool simulated_product;      /* whose rates await its time, */
        double flop, padding;        /* and follow from these */
        int64_t skipped_steps;
        SweepRow last;       /* the cells of the last product, round, epoch or test */
        offload_epoch epoch; /* the last, without its text */
        Text widths;
    } now;
} Tally;

void tally_begin_repetition(Tally *tally);
Status tally_event(Tally *tally, const offload_event *event);
/* A warm-up's times do not count. */
Status tally_end_repetition(Tally *tally, bool warmup);
/* Adds the cells, and sets the speed. Figures other than times are the last repetition's. */
Status tally_fill_row(Tally *tally, SweepRow *row);
void tally_free(Tally *tally);

#endif
