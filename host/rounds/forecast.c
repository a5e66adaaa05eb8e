#include "rounds/rounds.h"

#include <math.h>

/* A matrix of any size takes about as long as this many more bytes would. */
#define WORK_PER_MATRIX (32.0 * KIB)
#define FADING_SECONDS 10.0
#define SHORTEST_MEASUREMENT_SECONDS 0.2

double work_of(MatrixCost cost)
{
    return WORK_PER_MATRIX + (double)cost.input_bytes + (double)cost.saved_bytes;
}

void forecast_add(Forecast *forecast, const AlikeMatrices *alike)
{
    const MatrixCost cost = alike->typed->cost;
    const double count = (double)alike->rounds * (double)alike->matrices;
    forecast->work += count * work_of(cost);
    forecast->saved_bytes += count * (double)cost.saved_bytes;
}

void forecast_skip(Forecast *forecast, MatrixCost cost)
{
    forecast->work_done += work_of(cost);
    forecast->saved_bytes_done += (double)cost.saved_bytes;
}

uint64_t forecast_bytes_to_save(const Forecast *forecast)
{
    const double bytes = fmax(forecast->saved_bytes - forecast->saved_bytes_done, 0);
    return bytes < 0x1p63 ? (uint64_t)bytes : INT64_MAX;
}

void forecast_begin_batch(Forecast *forecast, MatrixId first, size_t count, MatrixCost cost)
{
    forecast->current = first;
    forecast->batch_work = (double)count * work_of(cost);
    forecast->batch_share = 0;
    forecast->measured_at = clock_seconds();
}

void forecast_gain(Forecast *forecast, double work)
{
    const double now = clock_seconds(), seconds = now - forecast->measured_at;
    const double kept = exp(-seconds / FADING_SECONDS);
    forecast->recent_work = forecast->recent_work * kept + work;
    forecast->recent_seconds = forecast->recent_seconds * kept + seconds;
    forecast->work_done += work;
    forecast->measured_at = now;
}

void forecast_advance(Forecast *forecast, double batch_share)
{
    forecast_gain(forecast, (batch_share - forecast->batch_share) * forecast->batch_work);
    forecast->batch_share = batch_share;
}

double forecast_share_done(const Forecast *forecast)
{
    return forecast->work > 0 ? fmin(forecast->work_done / forecast->work, 1) : 0;
}

double forecast_seconds_left(const Forecast *forecast)
{
    if (forecast->recent_seconds < SHORTEST_MEASUREMENT_SECONDS || forecast->recent_work <= 0)
        return -1;
    return fmax(forecast->work - forecast->work_done, 0) * forecast->recent_seconds /
           forecast->recent_work;
}
