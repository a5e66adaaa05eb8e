#include "mlp/kept_steps.h"

#include "maths/toolkit.h"

/* x less the mean, in float64. Each half of a 64-bit integer fits that, so no digit is lost. */
static Value centred(Builder *b, NumberType type, Value x, Value mean)
{
    if (type.dtype != DTYPE_INT64 && type.dtype != DTYPE_UINT64)
        return ir_subtract(b, number_cast(b, number_of(x), type, DTYPE_FLOAT64).re, mean);
    const Op shift = type.dtype == DTYPE_INT64 ? OP_SHIFT_RIGHT_SIGNED : OP_SHIFT_RIGHT;
    const Value high = times(b, to_float(b, ir_binary(b, shift, x, ir_like(b, x, 32))), 0x1p32);
    return ir_add(b, ir_subtract(b, high, mean), to_float(b, keep_bits(b, x, UINT32_MAX)));
}

/* The arithmetic of rows_read_scaled. A quotient of float32 numbers may be rounded twice. */
void kept_add_scaling(KeptSteps *kept, ScheduleBuilder *builder, const Model *model,
                      ArrayView input)
{
    Builder *b = &builder->ir;
    const Scaling *scaling = &model->scaling;
    const InputType stored = {.dtype = kept->x_dtype};
    const NumberType type = input_computed_type(&stored);
    const uint64_t width = view_width(input);
    kept->x =
        schedule_add_matrix(builder, TEMPORARY_BOUND, stored.dtype, view_height(input), width, "x");
    const uint32_t operand = step_operand(builder, input_operand(&stored, ROLE_INPUT), kept->x);
    const Number x = input_decode(b, &stored, number_of(ir_load(b, operand, 0)), (Value[3]){0});
    Value given[KEPT_SCALING_ARRAYS], scaled;
    for (int i = 0; scaling->means && i < KEPT_SCALING_ARRAYS; i++) {
        static const char *const names[] = {"means", "remainders", "deviations"};
        kept->scaling[i] =
            schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_FLOAT64, 1, width, "%s", names[i]);
        given[i] = step_load(builder, TYPE_F64, view_repeated(kept->scaling[i]));
    }
    if (!scaling->means) {
        scaled =
            ir_multiply(b, number_cast(b, x, type, DTYPE_FLOAT32).re, ir_parameter(b, TYPE_F32, 0));
    } else if (scaling->rounds_first) {
        const Value whole = centred(b, type, x.re, ir_constant(b, TYPE_F64, 0));
        const Value difference = ir_subtract(b, ir_convert(b, TYPE_F32, whole),
                                             ir_convert(b, TYPE_F32, given[KEPT_MEANS]));
        scaled =
            ir_divide(b, ir_convert(b, TYPE_F64, difference),
                      ir_convert(b, TYPE_F64, ir_convert(b, TYPE_F32, given[KEPT_DEVIATIONS])));
    } else {
        scaled = ir_subtract(b, centred(b, type, x.re, given[KEPT_MEANS]), given[KEPT_REMAINDERS]);
        scaled = ir_divide(b, scaled, given[KEPT_DEVIATIONS]);
    }
    step_store(builder, input, ir_convert(b, TYPE_F32, scaled));
    kept->factor = scalar_bits(scaling->factor);
    schedule_add_program(builder, (StepLabel){"scale", 0, FOLLOWS_ALL}, input, &kept->factor);
}

/* The arithmetic of outputs_scale_back. */
static Value scaled_back(KeptSteps *kept, ScheduleBuilder *builder, const Model *model,
                         Value output)
{
    if (!model_scales_targets(model))
        return output;
    const uint64_t width = network_outputs(&model->network);
    kept->target_means =
        schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_FLOAT32, 1, width, "target means");
    kept->target_deviations =
        schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_FLOAT32, 1, width, "target deviations");
    const Value mean = step_load(builder, TYPE_F32, view_repeated(kept->target_means));
    const Value unit = step_load(builder, TYPE_F32, view_repeated(kept->target_deviations));
    return ir_add(&builder->ir, ir_multiply(&builder->ir, output, unit), mean);
}

void kept_add_ending(KeptSteps *kept, ScheduleBuilder *builder, const Model *model,
                     const ArrayView *values, size_t count)
{
    const ArrayView output = values[count - 1];
    kept->out = schedule_add_matrix(builder, TEMPORARY_BOUND, DTYPE_FLOAT32, view_height(output),
                                    view_width(output), "out");
    step_store(builder, kept->out,
               scaled_back(kept, builder, model, step_load(builder, TYPE_F32, output)));
    schedule_add_program(builder, (StepLabel){"copy", 0, FOLLOWS_ALL}, output, NULL);

    uint64_t tiles = 0;
    for (size_t i = 0; i < count; i++)
        tiles += view_tiles(values[i]);
    const ArrayView findings =
        schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_INT32, tiles, 1, "findings");
    kept->worst = schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_INT32, tiles, 1, "worst");
    for (size_t i = count; i--;) {
        tiles -= view_tiles(values[i]);
        add_overflow_search(builder, values[i], view_rows(findings, tiles, view_tiles(values[i])),
                            i == count - 1 ? FOLLOWS_ALL : FOLLOWS_NOTHING);
    }
    const Value found = step_load(builder, TYPE_I32, findings);
    step_store(builder, kept->worst,
               ir_max(&builder->ir, found, step_load(builder, TYPE_I32, kept->worst)));
    schedule_add_program(builder, (StepLabel){"keep the worst", 0, FOLLOWS_ALL}, findings, NULL);
}

static Status send_as_floats(RecordedSchedule *recorded, ArrayView view, const double *values)
{
    SCOPED_MEMORY float *floats = NULL;
    TRY(ALLOCATE(floats, view_width(view)));
    for (uint64_t i = 0; i < view_width(view); i++)
        floats[i] = (float)values[i];
    const Tensor host = floats_for(view, floats);
    return recorded_write(recorded, view, &host);
}

Status kept_send_scaling(const KeptSteps *kept, RecordedSchedule *recorded, const Model *model)
{
    const Scaling *scaling = &model->scaling;
    double *const arrays[] = {scaling->means, scaling->remainders, scaling->deviations};
    for (int i = 0; scaling->means && i < KEPT_SCALING_ARRAYS; i++) {
        const ArrayView view = kept->scaling[i];
        const Tensor host = tensor_in_memory(DTYPE_FLOAT64, &view.map.shape, arrays[i]);
        TRY(recorded_write(recorded, view, &host));
    }
    if (model_scales_targets(model)) {
        const Scaling *targets = &model->targets;
        TRY(send_as_floats(recorded, kept->target_means, targets->means));
        TRY(send_as_floats(recorded, kept->target_deviations, targets->deviations));
    }
    return STATUS_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static Status take_findings(void *finite, const Rectangle *piece, char *rows, uint64_t pitch)
{
    for (uint64_t row = 0; row < piece->rows; row++)
        *(bool *)finite &= *(const int32_t *)(rows + row * pitch) != FINDING_OVERFLOW;
    return STATUS_OK;
}

Status kept_read_findings(const KeptSteps *kept, RecordedSchedule *recorded, bool *finite)
{
    *finite = true;
    return recorded_visit(recorded, kept->worst, (PieceVisitor){take_findings, finite});
}
