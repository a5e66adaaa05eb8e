/* One run of a sweep as a row of its table, and the row's stored forms. */
#ifndef OFFLOAD_EVENTS_SWEEP_ROW_H
#define OFFLOAD_EVENTS_SWEEP_ROW_H

#include "events/events.h"
#include "job/sweep.h"
#include "measure/ranking.h"

#define SWEEP_FILE "sweep.csv"
#define ROW_RECORD "row"
#define BEGUN_RECORD "begun"

/* Empty when zeroed. It owns what is in its lists. */
typedef struct {
    LIST(const offload_setting *) settings;
    Text label;          /* "mlp.batch = 32, device = cpu" */
    bool repeats_itself; /* as in its Workload */
    LIST(const offload_cell *) cells;
    bool is_over; /* it has succeeded or failed; the rest are set only then */
    Status status;
    Text reason;
    KeptDevice device; /* its id is empty if none was open */
    double speed;      /* the rate that decides which row is fastest; NaN if it has none */
    bool resumed;
    offload_row published;
    offload_device_info device_info; /* that it points to */
} SweepRow;

Status row_set_settings(SweepRow *row, const Combination *combination);
/* Copies the cell, unless it has neither a text nor a number. */
Status row_add(SweepRow *row, offload_cell cell);
/* Keeps only the settings. */
void row_forget_outcome(SweepRow *row);
void row_free(SweepRow *row);

/* It lasts while the row is unchanged. */
const offload_row *row_publish(SweepRow *row, size_t index);

/* The fields of a ROW_RECORD that follow the run's number, for a row that succeeded. */
void row_put_record(const SweepRow *row, Journal *journal);
/* The row is over unless the record is malformed. */
Status row_take_record(SweepRow *row, Record *record);

/* The rows that are over. */
Status rows_append_csv(const SweepRow *rows, size_t count, Text *csv);

/* Reduces the events of a run, and of its repetitions, to the cells of its row. Empty when zeroed.
 */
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
