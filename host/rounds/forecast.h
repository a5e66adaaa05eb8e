/* How much work a job is, how much of it is done, and how long the rest will take. */
#ifndef OFFLOAD_ROUNDS_FORECAST_H
#define OFFLOAD_ROUNDS_FORECAST_H

#include "rounds/rounds.h"

/* Empty when zeroed. Work is in bytes moved; doubles, since a job may describe more than 2^64. */
typedef struct {
    double work, saved_bytes; /* of the whole job */
    double work_done, saved_bytes_done;

    MatrixId current; /* the first of the batch in hand */
    double batch_work, batch_share, measured_at;
    double recent_work, recent_seconds; /* fading sums, whose ratio is the present speed */
} Forecast;

double work_of(MatrixCost cost);

void forecast_add(Forecast *forecast, const AlikeMatrices *alike);
/* Counts a matrix that an earlier run finished. */
void forecast_skip(Forecast *forecast, MatrixCost cost);
uint64_t forecast_bytes_to_save(const Forecast *forecast);

/* Begin after compiling, which says nothing about the speed. A share of 1 ends the batch. */
void forecast_begin_batch(Forecast *forecast, MatrixId first, size_t count, MatrixCost cost);
void forecast_advance(Forecast *forecast, double batch_share);
/* Counts work that others have done since the last call. */
void forecast_gain(Forecast *forecast, double work);

/* From 0 to 1. */
double forecast_share_done(const Forecast *forecast);
/* Negative until there is a speed to go by. */
double forecast_seconds_left(const Forecast *forecast);

#endif
