#include "mlp/step.h"

#include "maths/toolkit.h"

/* A moment that only decays would end up subnormal, which takes some processors a hundred times
 * longer. So the first goes to zero from here, and the second sees no smaller gradient than this.
 */
#define LEAST_MOMENT 1e-30
#define LEAST_GRADIENT 1e-16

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

void optimizer_add_arrays(Steps *steps)
{
    const Optimizer *given = &steps->settings.optimizer;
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
        steps->optimizer_parameters[i] = scalar_bits((float)values[i]);
    ScheduleBuilder *builder = &steps->builder;
    steps->control =
        schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_FLOAT32, CONTROL_COUNT, 1, "control");
    steps->step_sizes =
        schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_FLOAT32, 1, 1, "step_sizes");
    steps->corrections =
        schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_FLOAT32, 1, 1, "corrections");
    steps->counts = schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_INT32, 0, 1, "counts");
}

void optimizer_count_ahead(Steps *steps, uint64_t span)
{
    schedule_resize_matrix(&steps->builder, steps->step_sizes, span);
    schedule_resize_matrix(&steps->builder, steps->corrections, span);
    schedule_resize_matrix(&steps->builder, steps->counts, span);
    steps->counts = view_rows(steps->counts, 0, span);
}

static Value hyper(Builder *b, Hyperparameter which)
{
    return ir_parameter(b, TYPE_F32, which);
}

static Value get_control(Steps *steps, ControlRow row, Type type)
{
    return step_broadcast(&steps->builder, type, view_repeated(control_row(steps, row)));
}

static void set_control(Steps *steps, ControlRow row, Value value)
{
    step_store(&steps->builder, control_row(steps, row), value);
}

static void adjust_scale(Steps *steps, Value scale, Value skip)
{
    Builder *b = &steps->builder.ir;
    const Value taken = plus(b, get_control(steps, CONTROL_STEPS_AT_SCALE, TYPE_I32), 1);
    const Value grows = is_exactly(b, taken, LOSS_SCALE_GROWTH_STEPS);
    const Value larger =
        ir_select(b, grows, at_most(b, times(b, scale, 2), LOSS_SCALE_CEILING), scale);
    set_control(steps, CONTROL_SCALE,
                ir_select(b, skip, at_least(b, times(b, scale, 0.5), LOSS_SCALE_FLOOR), larger));
    set_control(steps, CONTROL_STEPS_AT_SCALE, replace_where(b, ir_or(b, skip, grows), 0, taken));
}

/* 1 - beta ** updates. */
static Value bias_correction(Builder *b, Hyperparameter log_beta, Value updates)
{
    return real_negative(b,
                         real_expm1(b, ir_multiply(b, hyper(b, log_beta), to_float(b, updates))));
}

/* Gives the count after one more update, and stores the corrections that go with that. */
static Value count_update(Steps *steps, Value before)
{
    Builder *b = &steps->builder.ir;
    const Value updates = at_most(b, plus(b, before, 1), CONTROL_MOST_UPDATES);
    if (steps->settings.optimizer.kind == OPTIMIZER_SGD)
        return updates;
    step_store(&steps->builder, steps->step_sizes,
               ir_divide(b, hyper(b, RATE), bias_correction(b, LOG_BETA1, updates)));
    step_store(&steps->builder, steps->corrections,
               ir_divide(b, ir_constant(b, TYPE_F32, 1),
                         ir_sqrt(b, bias_correction(b, LOG_BETA2, updates))));
    return updates;
}

void optimizer_add_count(Steps *steps, uint64_t span)
{
    ScheduleBuilder *builder = &steps->builder;
    const bool ahead = view_height(steps->counts) > 0;
    const ArrayView total = control_row(steps, CONTROL_UPDATES);
    const ArrayView counts = ahead ? view_rows(steps->counts, 0, span) : total;
    const StepLabel label = {"count", 0, FOLLOWS_ALL};
    Value before = get_control(steps, CONTROL_UPDATES, TYPE_I32);
    if (ahead)
        before = ir_add(&builder->ir, before, ir_position(&builder->ir, OP_ROW));
    step_store(builder, counts, count_update(steps, before));
    schedule_add_program(builder, label, counts, steps->optimizer_parameters);
    if (!ahead)
        return;
    step_reduce(builder, FOLD_MAX, SCOPE_TILE, total, step_load(builder, TYPE_I32, counts));
    schedule_add_program(builder, label, counts, NULL);
}

void optimizer_add_scale_control(Steps *steps, ArrayView finding)
{
    ScheduleBuilder *builder = &steps->builder;
    Builder *b = &builder->ir;
    const Value before = get_control(steps, CONTROL_UPDATES, TYPE_I32);
    const Value updates = count_update(steps, before);
    const Value skip = is_exactly(b, step_load(builder, TYPE_I32, finding), FINDING_OVERFLOW);
    const Value scale = get_control(steps, CONTROL_SCALE, TYPE_F32);
    set_control(steps, CONTROL_UPDATES, ir_select(b, skip, before, updates));
    set_control(steps, CONTROL_UNSCALE, ir_divide(b, ir_like(b, scale, 1), scale));
    set_control(steps, CONTROL_SKIP, skip);
    if (steps->settings.dynamic_scale)
        adjust_scale(steps, scale, skip);
    step_store(builder, view_rows(steps->reports, 2 * steps->report_tiles, 1), skip);
    schedule_add_program(builder, (StepLabel){"control the scale", 0, FOLLOWS_ALL}, finding,
                         steps->optimizer_parameters);
}

typedef struct {
    Value weight, moments[2];
} WeightState;

static Value flushed(Builder *b, Value moment)
{
    return replace_where(b, is_below(b, real_abs(b, moment), LEAST_MOMENT), 0, moment);
}

static WeightState sgd(Builder *b, const Optimizer *settings, WeightState state, Value gradient)
{
    if (settings->momentum != 0)
        state.moments[0] = gradient =
            flushed(b, ir_multiply_add(b, hyper(b, MOMENTUM), state.moments[0], gradient));
    state.weight = ir_multiply_add(b, real_negative(b, hyper(b, RATE)), gradient, state.weight);
    return state;
}

static WeightState adam(Steps *steps, WeightState state, Value gradient)
{
    Builder *b = &steps->builder.ir;
    const Value step_size =
        step_broadcast(&steps->builder, TYPE_F32, view_repeated(steps->step_sizes));
    const Value correction =
        step_broadcast(&steps->builder, TYPE_F32, view_repeated(steps->corrections));
    const Value first =
        flushed(b, ir_multiply_add(b, hyper(b, ONE_LESS_BETA1),
                                   ir_subtract(b, gradient, state.moments[0]), state.moments[0]));
    const Value square = squared(b, at_least(b, real_abs(b, gradient), LEAST_GRADIENT));
    const Value second = ir_multiply_add(b, hyper(b, ONE_LESS_BETA2), square,
                                         ir_multiply(b, hyper(b, BETA2), state.moments[1]));
    const Value divisor = ir_multiply_add(b, ir_sqrt(b, second), correction, hyper(b, EPSILON));
    if (steps->settings.optimizer.kind == OPTIMIZER_ADAMW)
        state.weight = ir_multiply(b, state.weight, hyper(b, KEPT_BY_DECAY));
    return (WeightState){
        ir_multiply_add(b, real_negative(b, step_size), ir_divide(b, first, divisor), state.weight),
        {first, second}};
}

void optimizer_add_update(Steps *steps, const Trainable *trainable, StepLabel label)
{
    Builder *b = &steps->builder.ir;
    const Optimizer *settings = &steps->settings.optimizer;
    const int moments = optimizer_moments(settings);
    Value gradient = step_load(&steps->builder, TYPE_F32, trainable->gradient);
    WeightState old = {step_load(&steps->builder, TYPE_F32, trainable->master),
                       {NO_VALUE, NO_VALUE}};
    for (int i = 0; i < moments; i++)
        old.moments[i] = step_load(&steps->builder, TYPE_F32, trainable->moments[i]);
    if (steps->scales_loss)
        gradient = ir_multiply(b, gradient, get_control(steps, CONTROL_UNSCALE, TYPE_F32));
    if (settings->weight_decay != 0 && settings->kind != OPTIMIZER_ADAMW)
        gradient = ir_multiply_add(b, hyper(b, DECAY), old.weight, gradient);

    WeightState state = settings->kind == OPTIMIZER_SGD ? sgd(b, settings, old, gradient)
                                                        : adam(steps, old, gradient);
    if (settings->weight_decay != 0)
        state.weight = flushed(b, state.weight);
    if (steps->scales_loss) {
        const Value skip = get_control(steps, CONTROL_SKIP, TYPE_I32);
        state.weight = ir_select(b, skip, old.weight, state.weight);
        for (int i = 0; i < moments; i++)
            state.moments[i] = ir_select(b, skip, old.moments[i], state.moments[i]);
    }
    step_store(&steps->builder, trainable->master, state.weight);
    for (int i = 0; i < moments; i++)
        step_store(&steps->builder, trainable->moments[i], state.moments[i]);
    if (view_height(trainable->narrow))
        step_store(&steps->builder, trainable->narrow, state.weight);
    schedule_add_program(&steps->builder, label, trainable->master, steps->optimizer_parameters);
}
