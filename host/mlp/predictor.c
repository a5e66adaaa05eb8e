#include "mlp/predictor.h"

#include "core/trace.h"
#include "maths/toolkit.h"
#include "mlp/final.h"

#include <stdlib.h>

/* No value that a layer gives exceeds its largest input times `gain`, plus `offset`. */
typedef struct {
    float gain, offset;
} Bound;

enum { MEANS, REMAINDERS, DEVIATIONS, SCALING_ARRAYS };

struct Predictor {
    RecordedSchedule recorded;
    Placement placement;
    const Model *model;
    uint64_t rows; /* at once */
    /* What its products are prepared for. That fixes the order of their sums, so no budget may
     * change it. */
    uint64_t usual_rows;
    bool is_loaded;
    ArrayView input, output; /* the second is the last layer's values, or their final function */
    size_t forward_end;      /* of the steps that lead to the output */

    /* For matrices on the device. The products then come after a step that scales `x`, and before
     * one that writes `out`, the searches for overflows, and one that adds their findings to
     * `worst`.
     */
    bool takes_kept, is_unchecked; /* the second if `worst` may hold an overflow */
    DType x_dtype;
    uint64_t factor; /* the first step's parameter */
    ArrayView x, scaling[SCALING_ARRAYS], target_means, target_deviations, out, worst;

    size_t watched;                   /* layers, from the first */
    Bound bounds[NETWORK_MAX_LAYERS]; /* of the watched layers */
    Layer layers[];
};

static size_t layer_count(const Predictor *predictor)
{
    return predictor->model->network.layer_count;
}

static ArrayView logits_of(const Predictor *predictor)
{
    return predictor->layers[layer_count(predictor) - 1].values;
}

static bool is_bounded(Activation activation)
{
    return activation == ACTIVATION_TANH || activation == ACTIVATION_SIGMOID;
}

/* A value that overflows fp16 usually reaches the outputs, but the next layer's activation can make
 * an infinite sum finite. This many layers, from the first, could hide one so. */
static size_t count_watched_layers(const Network *network, Precision precision)
{
    size_t count = 0;
    for (size_t i = 1; precision == PRECISION_FP16 && i < network->layer_count; i++) {
        const Activation next = network->activations[i].kind;
        const bool passes_it_on = next == ACTIVATION_NONE || next == ACTIVATION_LEAKY_RELU;
        const bool is_cut_off = is_bounded(network->activations[i - 1].kind);
        count = passes_it_on || is_cut_off ? count : i;
    }
    return count;
}

/* The schedule */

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
static void add_scaling(Predictor *predictor, ScheduleBuilder *builder)
{
    Builder *b = &builder->ir;
    const Scaling *scaling = &predictor->model->scaling;
    const InputType input = {.dtype = predictor->x_dtype};
    const NumberType type = input_computed_type(&input);
    const uint64_t width = view_width(predictor->input);
    predictor->x =
        schedule_add_matrix(builder, TEMPORARY_BOUND, input.dtype, predictor->rows, width, "x");
    const uint32_t operand = step_operand(builder, input_operand(&input, ROLE_INPUT), predictor->x);
    const Number x = input_decode(b, &input, number_of(ir_load(b, operand, 0)), (Value[3]){0});
    Value given[SCALING_ARRAYS], scaled;
    for (int i = 0; scaling->means && i < SCALING_ARRAYS; i++) {
        static const char *const names[] = {"means", "remainders", "deviations"};
        predictor->scaling[i] =
            schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_FLOAT64, 1, width, "%s", names[i]);
        given[i] = step_load(builder, TYPE_F64, view_repeated(predictor->scaling[i]));
    }
    if (!scaling->means) {
        scaled =
            ir_multiply(b, number_cast(b, x, type, DTYPE_FLOAT32).re, ir_parameter(b, TYPE_F32, 0));
    } else if (scaling->rounds_first) {
        const Value whole = centred(b, type, x.re, ir_constant(b, TYPE_F64, 0));
        const Value difference =
            ir_subtract(b, ir_convert(b, TYPE_F32, whole), ir_convert(b, TYPE_F32, given[MEANS]));
        scaled = ir_divide(b, ir_convert(b, TYPE_F64, difference),
                           ir_convert(b, TYPE_F64, ir_convert(b, TYPE_F32, given[DEVIATIONS])));
    } else {
        scaled = ir_subtract(b, centred(b, type, x.re, given[MEANS]), given[REMAINDERS]);
        scaled = ir_divide(b, scaled, given[DEVIATIONS]);
    }
    step_store(builder, predictor->input, ir_convert(b, TYPE_F32, scaled));
    predictor->factor = scalar_bits(scaling->factor);
    schedule_add_program(builder, (StepLabel){"scale", 0, FOLLOWS_ALL}, predictor->input,
                         &predictor->factor);
}

/* The input, the watched layers and the output in turn, up to `watched` + 1. */
static ArrayView searched_array(const Predictor *predictor, size_t index)
{
    if (index > predictor->watched)
        return predictor->output;
    return index ? predictor->layers[index - 1].values : predictor->input;
}

/* The arithmetic of outputs_scale_back. */
static Value scaled_back(Predictor *predictor, ScheduleBuilder *builder, Value output)
{
    if (!model_scales_targets(predictor->model))
        return output;
    const uint64_t width = view_width(predictor->output);
    predictor->target_means =
        schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_FLOAT32, 1, width, "target means");
    predictor->target_deviations =
        schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_FLOAT32, 1, width, "target deviations");
    const Value mean = step_load(builder, TYPE_F32, view_repeated(predictor->target_means));
    const Value unit = step_load(builder, TYPE_F32, view_repeated(predictor->target_deviations));
    return ir_add(&builder->ir, ir_multiply(&builder->ir, output, unit), mean);
}

static void add_ending(Predictor *predictor, ScheduleBuilder *builder)
{
    const ArrayView output = predictor->output;
    predictor->out = schedule_add_matrix(builder, TEMPORARY_BOUND, DTYPE_FLOAT32, predictor->rows,
                                         view_width(output), "out");
    step_store(builder, predictor->out,
               scaled_back(predictor, builder, step_load(builder, TYPE_F32, output)));
    schedule_add_program(builder, (StepLabel){"copy", 0, FOLLOWS_ALL}, output, NULL);

    uint64_t tiles = 0;
    for (size_t i = 0; i < predictor->watched + 2; i++)
        tiles += view_tiles(searched_array(predictor, i));
    const ArrayView findings =
        schedule_add_matrix(builder, TEMPORARY_STORED, DTYPE_INT32, tiles, 1, "findings");
    predictor->worst =
        schedule_add_matrix(builder, TEMPORARY_STATE, DTYPE_INT32, tiles, 1, "worst");
    for (size_t i = predictor->watched + 2; i--;) {
        const ArrayView values = searched_array(predictor, i);
        tiles -= view_tiles(values);
        add_overflow_search(builder, values, view_rows(findings, tiles, view_tiles(values)),
                            i > predictor->watched ? FOLLOWS_ALL : FOLLOWS_NOTHING);
    }
    const Value found = step_load(builder, TYPE_I32, findings);
    step_store(builder, predictor->worst,
               ir_max(&builder->ir, found, step_load(builder, TYPE_I32, predictor->worst)));
    schedule_add_program(builder, (StepLabel){"keep the worst", 0, FOLLOWS_ALL}, findings, NULL);
}

static Status build_for_rows(Predictor *predictor, uint64_t rows)
{
    const Network *network = &predictor->model->network;
    recorded_free(&predictor->recorded);
    ScheduleBuilder builder = {.schedule = &predictor->recorded.schedule};
    predictor->rows = rows;
    predictor->input = schedule_add_matrix(&builder, TEMPORARY_STORED,
                                           precision_dtype(predictor->placement.precision), rows,
                                           network->widths[0], "input");
    if (predictor->takes_kept)
        add_scaling(predictor, &builder);
    for (size_t i = 0; i < network->layer_count; i++) {
        Layer *layer = &predictor->layers[i];
        *layer = layer_add(&builder, &predictor->placement, network, i, rows, false);
        layer_add_forward(&builder, layer, i ? layer[-1].values : predictor->input,
                          predictor->usual_rows);
    }
    predictor->output = logits_of(predictor);
    if (network->final) {
        const Final final = final_add_arrays(&builder, predictor->placement.device, network->final,
                                             logits_of(predictor));
        predictor->output = schedule_add_matrix(&builder, TEMPORARY_STORED, DTYPE_FLOAT32, rows,
                                                network_outputs(network), "outputs");
        final_add_outputs(&builder, &final, predictor->output);
    }
    predictor->forward_end = builder.schedule->steps.count;
    if (predictor->takes_kept)
        add_ending(predictor, &builder);
    return builder.status;
}

/* It has no schedule if this fails. */
static Status build(Predictor *predictor)
{
    const uint64_t room = placement_room(&predictor->placement);
    Status status = build_for_rows(predictor, predictor->usual_rows);
    while (status == STATUS_OK && predictor->rows > 1 &&
           recorded_bytes(&predictor->recorded) > room)
        status = build_for_rows(predictor, predictor->rows / 2);
    if (status != STATUS_OK)
        recorded_free(&predictor->recorded);
    return status;
}

static Status place(Predictor *predictor)
{
    RecordedSchedule *recorded = &predictor->recorded;
    if (!recorded->schedule.steps.count)
        TRY(build(predictor));
    predictor->is_loaded &= recorded->block.is_placed;
    return recorded_pin(recorded, placement_budget(&predictor->placement), "the network's weights");
}

void predictor_unpin(Predictor *predictor)
{
    heap_unpin(&predictor->recorded.block);
}

Status predictor_create(const Placement *placement, const Model *model, uint64_t usual_rows,
                        Predictor **predictor)
{
    TRY(final_check(model->network.final, network_outputs(&model->network)));
    Predictor *made = calloc(1, sizeof *made + model->network.layer_count * sizeof(Layer));
    if (!made)
        return FAIL_NO_MEMORY();
    made->recorded.executor = placement->executor;
    made->placement = *placement;
    made->model = model;
    made->watched = count_watched_layers(&model->network, placement->precision);
    made->usual_rows = max_u64(usual_rows, 1);
    const Status status = place(made);
    predictor_unpin(made);
    if (status == STATUS_OK)
        *predictor = made;
    else
        predictor_destroy(made);
    return status;
}

void predictor_destroy(Predictor *predictor)
{
    if (predictor)
        recorded_free(&predictor->recorded);
    free(predictor);
}

uint64_t predictor_bytes(const Predictor *predictor)
{
    return predictor->recorded.block.bytes;
}

double predictor_padding(const Predictor *predictor)
{
    double useful = 0, issued = 0;
    for (size_t i = 0; i < layer_count(predictor); i++) {
        const Layer *layer = &predictor->layers[i];
        useful += (double)predictor->usual_rows * (double)layer->inputs * (double)layer->outputs;
        issued += predictor->recorded.plans[i].multiply_adds;
    }
    return issued > 0 ? 1 - useful / issued : 0;
}

double predictor_cycles(const Predictor *predictor, uint64_t rows)
{
    const CommandList *commands = &predictor->recorded.commands;
    return command_list_cycles(commands, 0, commands->launches.count) * (double)rows /
           (double)predictor->rows;
}

void predictor_describe(const Predictor *predictor, Text *lines)
{
    schedule_describe(&predictor->recorded.schedule, NULL, lines);
}

RunCounters *predictor_counters(Predictor *predictor)
{
    return &predictor->recorded.counters;
}

/* The weights */

static float largest_size(const float *values, uint64_t count)
{
    uint32_t largest = 0; /* sizes are in the order of their bits, which a vector can compare */
    for (uint64_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, values + i, sizeof bits);
        bits &= INT32_MAX;
        largest = bits > largest ? bits : largest;
    }
    float size;
    memcpy(&size, &largest, sizeof size);
    return size;
}

static Bound bound_of(const Layer *layer, const float *parameters)
{
    if (is_bounded(layer->activation.kind))
        return (Bound){0, 1};
    const float rounding = 1.01F;
    const float margin = rounding * fmaxf(1, fabsf(layer->activation.negative_slope));
    double gain = 0;
    for (uint64_t output = 0; output < layer->outputs; output++) {
        double sum = 0;
        for (uint64_t input = 0; input < layer->inputs; input++)
            sum += fabsf(*parameters++);
        gain = fmax(gain, sum);
    }
    return (Bound){margin * (float)gain, margin * largest_size(parameters, layer->outputs)};
}

static Status send_as_floats(Predictor *predictor, ArrayView view, const double *values)
{
    SCOPED_MEMORY float *floats = NULL;
    TRY(ALLOCATE(floats, view_width(view)));
    for (uint64_t i = 0; i < view_width(view); i++)
        floats[i] = (float)values[i];
    const Tensor host = floats_for(view, floats);
    return recorded_write(&predictor->recorded, view, &host);
}

static Status send_model(Predictor *predictor)
{
    RecordedSchedule *recorded = &predictor->recorded;
    const float *parameters = predictor->model->parameters;
    for (size_t i = 0; i < layer_count(predictor); i++) {
        const Layer *layer = &predictor->layers[i];
        if (i < predictor->watched)
            predictor->bounds[i] = bound_of(layer, parameters);
        Tensor weights = floats_for(layer->weights, parameters);
        tensor_set_dense(&weights, layer->turned);
        parameters += layer->inputs * layer->outputs;
        const Tensor biases = floats_for(layer->biases, parameters);
        parameters += layer->outputs;
        TRY(recorded_write(recorded, layer->weights, &weights));
        TRY(recorded_write(recorded, layer->biases, &biases));
    }
    const Scaling *scaling = &predictor->model->scaling;
    double *const arrays[] = {scaling->means, scaling->remainders, scaling->deviations};
    for (int i = 0; predictor->takes_kept && scaling->means && i < SCALING_ARRAYS; i++) {
        const ArrayView view = predictor->scaling[i];
        const Tensor host = tensor_in_memory(DTYPE_FLOAT64, &view.map.shape, arrays[i]);
        TRY(recorded_write(recorded, view, &host));
    }
    if (predictor->takes_kept && model_scales_targets(predictor->model)) {
        const Scaling *targets = &predictor->model->targets;
        TRY(send_as_floats(predictor, predictor->target_means, targets->means));
        TRY(send_as_floats(predictor, predictor->target_deviations, targets->deviations));
    }
    TRY(recorded->block.is_new ? STATUS_OK : recorded_renew(recorded));
    predictor->is_loaded = true;
    return STATUS_OK;
}

static Status pin_with_weights(Predictor *predictor)
{
    TRY(place(predictor));
    return predictor->is_loaded ? STATUS_OK : send_model(predictor);
}

Status predictor_load(Predictor *predictor)
{
    predictor->is_loaded = false;
    const Status status = pin_with_weights(predictor);
    predictor_unpin(predictor);
    return status;
}

Status predictor_pin(Predictor *predictor, DType dtype)
{
    /* After an overflow or a failure, the findings have to start from zeros again. */
    if (!predictor->takes_kept || predictor->x_dtype != dtype || predictor->is_unchecked)
        recorded_free(&predictor->recorded);
    predictor->takes_kept = true;
    predictor->x_dtype = dtype;
    predictor->is_unchecked = false;
    const Status status = pin_with_weights(predictor);
    if (status != STATUS_OK) {
        recorded_free(&predictor->recorded);
        predictor->takes_kept = false;
    }
    return status;
}

/* Running */

/* A PieceVisitor for rows of fp16. One that holds infinity or NaN gets NaN as its first output. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static Status mark_overflows(void *context, const Rectangle *piece, char *rows, uint64_t pitch)
{
    enum { EXPONENT = 0x7C00 };
    const Tensor *outputs = context;
    for (uint64_t row = 0; row < piece->rows; row++) {
        const uint16_t *halves = (const uint16_t *)(rows + row * pitch);
        int found = 0;
        for (uint64_t i = 0; i < piece->columns; i++)
            found |= (halves[i] & EXPONENT) == EXPONENT;
        if (found)
            ((float *)outputs->data)[(piece->row + row) * outputs->shape.dims[1]] = NAN;
    }
    return STATUS_OK;
}

/* Only layers whose bound allows an overflow are fetched and searched. */
static Status reveal_overflows(Predictor *predictor, const Tensor *inputs, Tensor *outputs)
{
    RecordedSchedule *recorded = &predictor->recorded;
    const size_t watched = predictor->watched;
    float bound = watched ? largest_size(inputs->data, shape_size(&inputs->shape)) : 0;
    for (size_t i = 0; i < watched; i++) {
        bound = bound * predictor->bounds[i].gain + predictor->bounds[i].offset;
        const ArrayView values = view_rows(predictor->layers[i].values, 0, inputs->shape.dims[0]);
        if (!(bound < FP16_OVERFLOW))
            TRY(recorded_visit(recorded, values, (PieceVisitor){mark_overflows, outputs}));
    }
    return STATUS_OK;
}

static Status run_rows(Predictor *predictor, const float *inputs, uint64_t rows, bool to_logits,
                       float *outputs)
{
    RecordedSchedule *recorded = &predictor->recorded;
    const ArrayView input = view_rows(predictor->input, 0, rows);
    const ArrayView output =
        view_rows(to_logits ? logits_of(predictor) : predictor->output, 0, rows);
    Tensor from = floats_for(input, inputs), to = floats_for(output, outputs);
    if (placement_is_on_host(&predictor->placement) &&
        predictor->placement.precision == PRECISION_FP32)
        command_list_gemm(&recorded->commands, 0)->a =
            (Matrix){(uintptr_t)inputs, (uint64_t)from.strides[0]};
    else
        TRY(recorded_write_ahead(recorded, input, &from));
    const size_t first = predictor->takes_kept;
    const size_t end = to_logits ? first + layer_count(predictor) : predictor->forward_end;
    TRY(recorded_queue(recorded, first, end, rows, predictor->rows));
    TRY(recorded_read(recorded, output, &to));
    return reveal_overflows(predictor, &from, &to);
}

static Status run(Predictor *predictor, const float *inputs, uint64_t rows, bool to_logits,
                  float *outputs)
{
    TRACE("predict");
    const Network *network = &predictor->model->network;
    Status status = pin_with_weights(predictor);
    for (uint64_t first = 0; status == STATUS_OK && first < rows; first += predictor->rows)
        status = run_rows(predictor, inputs + first * network->widths[0],
                          min_u64(predictor->rows, rows - first), to_logits,
                          outputs + first * network_outputs(network));
    predictor_unpin(predictor);
    return status;
}

Status predictor_run(Predictor *predictor, const float *inputs, uint64_t rows, float *outputs)
{
    return run(predictor, inputs, rows, false, outputs);
}

Status predictor_run_to_logits(Predictor *predictor, const float *inputs, uint64_t rows,
                               float *logits)
{
    return run(predictor, inputs, rows, true, logits);
}

static Status queue_rows(Predictor *predictor, const Tensor *inputs, const Tensor *outputs)
{
    RecordedSchedule *recorded = &predictor->recorded;
    const uint64_t rows = inputs->shape.dims[0];
    const size_t copy = predictor->forward_end, last = recorded->schedule.steps.count - 1;
    const bool scales = inputs->kind == STORAGE_DEVICE, copies = outputs->kind == STORAGE_DEVICE;
    recorded->table[predictor->x.array] = (uintptr_t)inputs->data;
    recorded->table[predictor->out.array] = (uintptr_t)outputs->data;
    recorded_bind(recorded);
    TRY(recorded_queue(recorded, !scales, copy + copies, rows, predictor->rows));
    TRY(recorded_queue(recorded, copy + 1, last, rows, predictor->rows));
    TRY(recorded_queue(recorded, last, last + 1, 1, 1));
    if (!scales)
        TRY(recorded_write_ahead(recorded, view_rows(predictor->input, 0, rows), inputs));
    if (!copies)
        return recorded_read(recorded, view_rows(predictor->output, 0, rows), outputs);
    return scales && !recorded_queue_is_long(recorded) ? STATUS_OK
                                                       : recorded_finish(recorded, (Download){0});
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static Status take_findings(void *finite, const Rectangle *piece, char *rows, uint64_t pitch)
{
    for (uint64_t row = 0; row < piece->rows; row++)
        *(bool *)finite &= *(const int32_t *)(rows + row * pitch) != FINDING_OVERFLOW;
    return STATUS_OK;
}

Status predictor_run_on_device(Predictor *predictor, const Tensor *inputs, const Tensor *outputs,
                               bool *finite)
{
    TRACE("predict");
    RecordedSchedule *recorded = &predictor->recorded;
    predictor->is_unchecked = true;
    for (uint64_t first = 0; first < inputs->shape.dims[0]; first += predictor->rows) {
        const Tensor from = tensor_rows(inputs, first, predictor->rows);
        const Tensor to = tensor_rows(outputs, first, predictor->rows);
        TRY(queue_rows(predictor, &from, &to));
    }
    if (!finite)
        return recorded_finish(recorded, (Download){0});
    *finite = true;
    TRY(recorded_visit(recorded, predictor->worst, (PieceVisitor){take_findings, finite}));
    predictor->is_unchecked = !*finite;
    return STATUS_OK;
}
