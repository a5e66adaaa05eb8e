#include "mlp/final.h"

#include "maths/toolkit.h"

#include <inttypes.h>

#define LEAST_LOG_PROBABILITY (-46.0)
/* Up to here, an exponential of each class for each element costs a GPU less than two launches. */
#define FEW_CLASSES 16

Status final_check(FinalFunction function, uint64_t classes)
{
    if (final_is_softmax(function) && classes > SOFTMAX_MAX_CLASSES)
        return FAIL(STATUS_INVALID, "a softmax takes up to %" PRIu64 " classes, not %" PRIu64,
                    SOFTMAX_MAX_CLASSES, classes);
    return STATUS_OK;
}

ArrayView final_add_partials(ScheduleBuilder *builder, const Final *final, const char *name)
{
    return schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_FLOAT32,
                               divide_up(view_width(final->logits), STEP_TILE_COLUMNS),
                               view_height(final->logits), "%s", name);
}

Final final_add_arrays(ScheduleBuilder *builder, const Device *device, FinalFunction function,
                       ArrayView logits)
{
    Final final = {function, .logits = logits};
    const bool few = device->batches_launches && view_width(logits) <= FEW_CLASSES;
    if (final_is_softmax(function) && !few) {
        final.maxima = final_add_partials(builder, &final, "maxima");
        final.sums = final_add_partials(builder, &final, "sums");
    }
    return final;
}

Value row_result(ScheduleBuilder *builder, Op join, ArrayView partials)
{
    Value result = NO_VALUE;
    for (uint64_t tile = 0; tile < view_height(partials); tile++) {
        const Value part =
            step_broadcast(builder, TYPE_F32, view_transposed(view_rows(partials, tile, 1)));
        result = tile ? ir_binary(&builder->ir, join, result, part) : part;
    }
    return result;
}

Value flushed_exp(Builder *b, Value x)
{
    return replace_where(b, is_below(b, x, LEAST_LOG_PROBABILITY), 0,
                         real_exp(b, at_least(b, x, LEAST_LOG_PROBABILITY)));
}

static Value below_maximum(ScheduleBuilder *builder, const Final *final)
{
    const Value logit = step_load(builder, TYPE_F32, final->logits);
    return ir_subtract(&builder->ir, logit, row_result(builder, OP_MAX, final->maxima));
}

Follows final_add_sums(ScheduleBuilder *builder, const Final *final, uint64_t rows)
{
    if (!view_height(final->maxima))
        return FOLLOWS_ALL;
    Builder *b = &builder->ir;
    const ArrayView logits = view_rows(final->logits, 0, rows);
    step_reduce(builder, FOLD_MAX, SCOPE_ROW, final->maxima, step_load(builder, TYPE_F32, logits));
    schedule_add_program(builder, (StepLabel){"softmax maxima", 0, FOLLOWS_ALL}, logits, NULL);

    const Follows follows = view_height(final->maxima) == 1 ? FOLLOWS_TILE : FOLLOWS_ALL;
    const Value shifted = below_maximum(builder, final);
    step_reduce(builder, FOLD_SUM, SCOPE_ROW, final->sums, flushed_exp(b, shifted));
    if (view_height(final->winners)) {
        const Value number = step_load(builder, TYPE_F32, view_repeated(final->classes));
        step_reduce(builder, FOLD_MIN, SCOPE_ROW, final->winners,
                    replace_where(b, is_below(b, shifted, 0), INFINITY, number));
    }
    schedule_add_program(builder, (StepLabel){"softmax sums", 0, follows}, logits, NULL);
    return follows;
}

/* Every element goes through its row by itself. */
static Softmax softmax_from_row(ScheduleBuilder *builder, ArrayView logits)
{
    Builder *b = &builder->ir;
    Value row[FEW_CLASSES], maximum = NO_VALUE;
    const uint64_t classes = view_width(logits);
    for (uint64_t i = 0; i < classes; i++) {
        row[i] = step_broadcast(builder, TYPE_F32, view_columns(logits, i, 1));
        maximum = i ? ir_binary(b, OP_MAX, maximum, row[i]) : row[i];
    }
    const Value logit = step_load(builder, TYPE_F32, logits);
    Softmax softmax = {ir_subtract(b, logit, maximum), NO_VALUE, NO_VALUE};
    for (uint64_t i = 0; i < classes; i++) {
        const Value shifted = ir_subtract(b, row[i], maximum);
        const Value term = flushed_exp(b, shifted);
        const Value candidate = choose(b, is_below(b, shifted, 0), INFINITY, (double)i);
        softmax.sum = i ? ir_add(b, softmax.sum, term) : term;
        softmax.winner = i ? ir_binary(b, OP_MIN, softmax.winner, candidate) : candidate;
    }
    return softmax;
}

Softmax final_softmax(ScheduleBuilder *builder, const Final *final)
{
    if (!view_height(final->maxima))
        return softmax_from_row(builder, final->logits);
    const Value shifted = below_maximum(builder, final);
    const Value sum = row_result(builder, OP_ADD, final->sums);
    return (Softmax){shifted, sum, row_result(builder, OP_MIN, final->winners)};
}

void final_add_outputs(ScheduleBuilder *builder, const Final *final, ArrayView outputs)
{
    Builder *b = &builder->ir;
    const Follows follows = final_add_sums(builder, final, view_height(outputs));
    Value argument, output;
    if (final->function == FINAL_SIGMOID) {
        argument = step_load(builder, TYPE_F32, final->logits);
        output = real_expit(b, argument);
    } else {
        const Softmax softmax = final_softmax(builder, final);
        argument = softmax.shifted;
        output = final->function == FINAL_SOFTMAX
                     ? ir_divide(b, real_exp(b, argument), softmax.sum)
                     : ir_subtract(b, argument, real_log(b, softmax.sum));
    }
    step_store(builder, outputs,
               ir_select(b, real_isfinite(b, argument), output, ir_like(b, output, NAN)));
    const StepLabel label = {final_names[final->function], 0, follows};
    schedule_add_program(builder, label, outputs, NULL);
}
