#include "mlp/optimizer.h"

#include "maths/toolkit.h"

/* A moment that only decays would end up subnormal, which takes some processors a hundred times
 * longer. So the first goes to zero from here, and the second sees no smaller gradient than this.
 */
#define LEAST_MOMENT 1e-30
#define LEAST_GRADIENT 1e-16
#define EXPONENT_BITS 0x7f800000

typedef enum {
    RATE,
    DECAY,
    KEPT_BY_DECAY,
    MOMENTUM,
    LOG_BETA1,
    LOG_BETA2,
    BETA2,
    ONE_LESS_BETA1,
    ONE_LESS_BETA2,
    EPSILON,
    HYPERPARAMETERS
} Hyperparameter;

_Static_assert((int)HYPERPARAMETERS == (int)OPTIMIZER_PARAMETERS, "one parameter each");

OptimizerKernels optimizer_lay_out(Arena *arena, const TrainingSettings *settings)
{
    const Optimizer *given = &settings->optimizer;
    OptimizerKernels optimizer = {.settings = *given,
                                  .scaled = settings->dynamic_scale || settings->fixed_scale != 1 ||
                                            arena->placement.precision == PRECISION_FP16,
                                  .dynamic = settings->dynamic_scale,
                                  .control = arena_add(arena, CONTROL_COUNT, 1, PRECISION_FP32)};
    const double values[HYPERPARAMETERS] = {[RATE] = given->rate,
                                            [DECAY] = given->weight_decay,
                                            [KEPT_BY_DECAY] = 1 - given->rate * given->weight_decay,
                                            [MOMENTUM] = given->momentum,
                                            [LOG_BETA1] = log(given->beta1),
                                            [LOG_BETA2] = log(given->beta2),
                                            [BETA2] = given->beta2,
                                            [ONE_LESS_BETA1] = 1 - given->beta1,
                                            [ONE_LESS_BETA2] = 1 - given->beta2,
                                            [EPSILON] = given->epsilon};
    for (int i = 0; i < HYPERPARAMETERS; i++)
        optimizer.parameters[i] = scalar_bits((float)values[i]);
    optimizer.step_size = arena_rows(&optimizer.control, CONTROL_STEP_SIZE, 1);
    optimizer.correction = arena_rows(&optimizer.control, CONTROL_SECOND_CORRECTION, 1);
    return optimizer;
}

void optimizer_lay_out_schedule(Arena *arena, OptimizerKernels *optimizer, uint64_t steps)
{
    optimizer->step_size = arena_add(arena, steps, 1, PRECISION_FP32);
    optimizer->correction = arena_add(arena, steps, 1, PRECISION_FP32);
    optimizer->step_size.rows = optimizer->correction.rows = 1;
    optimizer->counts = arena_add(arena, steps, 1, PRECISION_FP32);
}

static Value hyper(Builder *b, Hyperparameter which)
{
    return ir_parameter(b, TYPE_F32, which);
}

static Value get_control(ProgramWriter *writer, const OptimizerKernels *optimizer, ControlRow row,
                         Type type)
{
    return writer_broadcast(writer, type, script_scalar(writer->script, &optimizer->control, row));
}

static void set_control(ProgramWriter *writer, const OptimizerKernels *optimizer, ControlRow row,
                        Value value)
{
    const ArenaRows cell = arena_rows(&optimizer->control, row, 1);
    writer_store(writer, &cell, value);
}

void optimizer_add_overflow_search(ProgramWriter *writer, const ArenaRows *values,
                                   const ArenaRows *findings, bool follows_all)
{
    const Value bits = writer_load(writer, TYPE_I32, values);
    writer_reduce(writer, FOLD_MAX, SCOPE_TILE,
                  script_tile_results(writer->script, values, findings),
                  keep_bits(&writer->builder, bits, EXPONENT_BITS));
    writer_finish(writer, (Launch){.rows = values->rows,
                                   .columns = values->columns,
                                   .follows = follows_all ? FOLLOWS_ALL : FOLLOWS_NOTHING});
}

static void adjust_scale(ProgramWriter *writer, const OptimizerKernels *optimizer, Value scale,
                         Value skip)
{
    Builder *b = &writer->builder;
    const Value steps =
        plus(b, get_control(writer, optimizer, CONTROL_STEPS_AT_SCALE, TYPE_I32), 1);
    const Value grows = is_exactly(b, steps, LOSS_SCALE_GROWTH_STEPS);
    const Value larger =
        ir_select(b, grows, at_most(b, times(b, scale, 2), LOSS_SCALE_CEILING), scale);
    set_control(writer, optimizer, CONTROL_SCALE,
                ir_select(b, skip, at_least(b, times(b, scale, 0.5), LOSS_SCALE_FLOOR), larger));
    set_control(writer, optimizer, CONTROL_STEPS_AT_SCALE,
                replace_where(b, ir_or(b, skip, grows), 0, steps));
}

/* 1 - beta ** updates. */
static Value bias_correction(Builder *b, Hyperparameter log_beta, Value updates)
{
    return real_negative(b,
                         real_expm1(b, ir_multiply(b, hyper(b, log_beta), to_float(b, updates))));
}

static void store_corrections(ProgramWriter *writer, const OptimizerKernels *optimizer,
                              Value updates)
{
    Builder *b = &writer->builder;
    if (optimizer->settings.kind == OPTIMIZER_SGD)
        return;
    writer_store(writer, &optimizer->step_size,
                 ir_divide(b, hyper(b, RATE), bias_correction(b, LOG_BETA1, updates)));
    writer_store(writer, &optimizer->correction,
                 ir_divide(b, ir_constant(b, TYPE_F32, 1),
                           ir_sqrt(b, bias_correction(b, LOG_BETA2, updates))));
}

void optimizer_add_schedule(ProgramWriter *writer, const OptimizerKernels *optimizer,
                            uint64_t steps)
{
    Builder *b = &writer->builder;
    const Value before = ir_add(b, get_control(writer, optimizer, CONTROL_UPDATES, TYPE_I32),
                                ir_position(b, OP_ROW));
    const Value updates = at_most(b, plus(b, before, 1), CONTROL_MOST_UPDATES);
    store_corrections(writer, optimizer, updates);
    writer_store(writer, &optimizer->counts, updates);
    writer_finish(writer, (Launch){.rows = steps,
                                   .columns = 1,
                                   .follows = FOLLOWS_ALL,
                                   .parameters = optimizer->parameters});

    writer_reduce(writer, FOLD_MAX, SCOPE_TILE,
                  script_scalar(writer->script, &optimizer->control, CONTROL_UPDATES),
                  writer_load(writer, TYPE_I32, &optimizer->counts));
    writer_finish(writer, (Launch){.rows = steps, .columns = 1, .follows = FOLLOWS_ALL});
}

Operand *optimizer_add_control(ProgramWriter *writer, const OptimizerKernels *optimizer,
                               const ArenaRows *finding)
{
    Builder *b = &writer->builder;
    const Value before = get_control(writer, optimizer, CONTROL_UPDATES, TYPE_I32);
    const Value updates = at_most(b, plus(b, before, 1), CONTROL_MOST_UPDATES);
    store_corrections(writer, optimizer, updates);
    const Launch launch = {
        .rows = 1, .columns = 1, .follows = FOLLOWS_ALL, .parameters = optimizer->parameters};
    if (!finding) {
        set_control(writer, optimizer, CONTROL_UPDATES, updates);
        writer_finish(writer, launch);
        return NULL;
    }
    const Value skip = is_exactly(b, writer_load(writer, TYPE_I32, finding), EXPONENT_BITS);
    const Value scale = get_control(writer, optimizer, CONTROL_SCALE, TYPE_F32);
    set_control(writer, optimizer, CONTROL_UPDATES, ir_select(b, skip, before, updates));
    set_control(writer, optimizer, CONTROL_UNSCALE, ir_divide(b, ir_like(b, scale, 1), scale));
    set_control(writer, optimizer, CONTROL_SKIP, skip);
    if (optimizer->dynamic)
        adjust_scale(writer, optimizer, scale, skip);
    const size_t report = writer->operands.count;
    set_control(writer, optimizer, CONTROL_SKIP, skip);
    Operand *operands = writer_finish(writer, launch);
    return operands ? operands + report : NULL;
}

typedef struct {
    Value weight, moments[2];
} Kept;

static Value flushed(Builder *b, Value moment)
{
    return replace_where(b, is_below(b, real_abs(b, moment), LEAST_MOMENT), 0, moment);
}

static Kept sgd(Builder *b, const Optimizer *settings, Kept kept, Value gradient)
{
    if (settings->momentum != 0)
        kept.moments[0] = gradient =
            flushed(b, ir_multiply_add(b, hyper(b, MOMENTUM), kept.moments[0], gradient));
    kept.weight = ir_multiply_add(b, real_negative(b, hyper(b, RATE)), gradient, kept.weight);
    return kept;
}

static Kept adam(ProgramWriter *writer, const OptimizerKernels *optimizer, Kept kept,
                 Value gradient)
{
    Builder *b = &writer->builder;
    const Value step_size =
        writer_broadcast(writer, TYPE_F32, script_scalar(writer->script, &optimizer->step_size, 0));
    const Value correction = writer_broadcast(
        writer, TYPE_F32, script_scalar(writer->script, &optimizer->correction, 0));
    const Value first =
        flushed(b, ir_multiply_add(b, hyper(b, ONE_LESS_BETA1),
                                   ir_subtract(b, gradient, kept.moments[0]), kept.moments[0]));
    const Value square = squared(b, at_least(b, real_abs(b, gradient), LEAST_GRADIENT));
    const Value second = ir_multiply_add(b, hyper(b, ONE_LESS_BETA2), square,
                                         ir_multiply(b, hyper(b, BETA2), kept.moments[1]));
    const Value divisor = ir_multiply_add(b, ir_sqrt(b, second), correction, hyper(b, EPSILON));
    if (optimizer->settings.kind == OPTIMIZER_ADAMW)
        kept.weight = ir_multiply(b, kept.weight, hyper(b, KEPT_BY_DECAY));
    return (Kept){
        ir_multiply_add(b, real_negative(b, step_size), ir_divide(b, first, divisor), kept.weight),
        {first, second}};
}

void optimizer_add_update(ProgramWriter *writer, const OptimizerKernels *optimizer,
                          const Trainable *trainable, Launch launch)
{
    Builder *b = &writer->builder;
    const Optimizer *settings = &optimizer->settings;
    const int moments = optimizer_moments(settings);
    Value gradient = writer_load(writer, TYPE_F32, &trainable->gradient);
    Kept old = {writer_load(writer, TYPE_F32, &trainable->master), {NO_VALUE, NO_VALUE}};
    for (int i = 0; i < moments; i++)
        old.moments[i] = writer_load(writer, TYPE_F32, &trainable->moments[i]);
    if (optimizer->scaled)
        gradient =
            ir_multiply(b, gradient, get_control(writer, optimizer, CONTROL_UNSCALE, TYPE_F32));
    if (settings->weight_decay != 0 && settings->kind != OPTIMIZER_ADAMW)
        gradient = ir_multiply_add(b, hyper(b, DECAY), old.weight, gradient);

    Kept kept = settings->kind == OPTIMIZER_SGD ? sgd(b, settings, old, gradient)
                                                : adam(writer, optimizer, old, gradient);
    if (settings->weight_decay != 0)
        kept.weight = flushed(b, kept.weight);
    if (optimizer->scaled) {
        const Value skip = get_control(writer, optimizer, CONTROL_SKIP, TYPE_I32);
        kept.weight = ir_select(b, skip, old.weight, kept.weight);
        for (int i = 0; i < moments; i++)
            kept.moments[i] = ir_select(b, skip, old.moments[i], kept.moments[i]);
    }
    writer_store(writer, &trainable->master, kept.weight);
    for (int i = 0; i < moments; i++)
        writer_store(writer, &trainable->moments[i], kept.moments[i]);
    if (trainable->narrow.rows)
        writer_store(writer, &trainable->narrow, kept.weight);
    launch.rows = trainable->master.rows;
    launch.columns = trainable->master.columns;
    launch.parameters = optimizer->parameters;
    writer_finish(writer, launch);
}
