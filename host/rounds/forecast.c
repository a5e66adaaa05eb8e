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

static double bytes_to_send(const AlikeMatrices *alike)
{
    const Inputs *inputs = alike->typed->inputs;
    const bool is_later = alike->first.round > inputs->settings->first_round;
    double bytes = 0;
    for (size_t i = 0; i < inputs->list.count; i++) {
        const Input *input = &inputs->list.items[i];
        const InputType *type = &alike->typed->types[i];
        const bool stays = input->is_carried || input_is_steady_file(inputs, i);
        if (input->read && type->kind == INPUT_ARRAY && !(stays && is_later))
            bytes += (double)shape_size(&type->shape) * (double)dtype_size(type->dtype);
    }
    return bytes;
}

double alike_share_that_saves(const AlikeMatrices *alike)
{
    const RoundsSettings *settings = alike->typed->inputs->settings;
    return (double)rounds_that_save(settings, alike->first.round, alike->rounds) /
           (double)alike->rounds;
}

static double bytes_to_fetch(const AlikeMatrices *alike)
{
    double bytes = 0;
    for (size_t i = 0; i < alike->typed->values.count; i++) {
        const WantedValue *wanted = &alike->typed->values.items[i];
        if (wanted->reported || wanted->saved != SAVED_NOWHERE)
            bytes += (wanted->reported ? 1 : alike_share_that_saves(alike)) *
                     (double)value_bytes(wanted->value);
    }
    return bytes;
}

Work alike_work(const AlikeMatrices *alike)
{
    const TypedFormula *typed = alike->typed;
    const MatrixCost cost = typed_formula_mean_cost(typed, alike->first.round, alike->rounds);
    Work work = work_of_computation(typed->computation, cost.saved_bytes);
    if (!rounds_carry(typed->inputs->settings))
        return work;
    work.waits *= (double)computation_batch_limit(typed->computation); /* no batch shares them */
    work.held_bytes *= (double)carry_matrices(typed->inputs);
    work.stored_bytes = bytes_to_send(alike);
    work.result_bytes = bytes_to_fetch(alike);
    return work;
}

double alike_cycles(const AlikeMatrices *alike)
{
    Computation *computation = alike->typed->computation;
    return rounds_carry(alike->typed->inputs->settings)
               ? (double)alike->matrices * computation_cycles(computation, 1)
               : computation_cycles(computation, alike->matrices);
}

void forecast_add(Forecast *forecast, const AlikeMatrices *alike)
{
    const MatrixCost cost =
        typed_formula_mean_cost(alike->typed, alike->first.round, alike->rounds);
    const double count = (double)alike->rounds * (double)alike->matrices;
    forecast->work += count * work_of(cost);
    forecast->saved_bytes += count * (double)cost.saved_bytes;
}

void forecast_skip(Forecast *forecast, uint64_t matrices, MatrixCost total)
{
    forecast->work_done += work_of(total) + ((double)matrices - 1) * WORK_PER_MATRIX;
    forecast->saved_bytes_done += (double)total.saved_bytes;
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
