#include "mlp/predictor.h"

#include "core/trace.h"
#include "mlp/final.h"
#include "mlp/kept_steps.h"
#include "mlp/watched_layers.h"

#include <stdlib.h>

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

    bool takes_kept;   /* the products then lie between the steps of `kept` */
    bool is_unchecked; /* those may have found an overflow */
    KeptSteps kept;

    WatchedLayers watched;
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

/* The schedule */

static void add_ending(Predictor *predictor, ScheduleBuilder *builder)
{
    ArrayView values[NETWORK_MAX_LAYERS + 1] = {predictor->input};
    size_t count = 1;
    for (size_t i = 0; i < predictor->watched.count; i++)
        values[count++] = predictor->layers[i].values;
    values[count++] = predictor->output;
    kept_add_ending(&predictor->kept, builder, predictor->model, values, count);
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
        kept_add_scaling(&predictor->kept, &builder, predictor->model, predictor->input);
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
    made->watched.count = count_watched_layers(&model->network, placement->precision);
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

static Status send_model(Predictor *predictor)
{
    RecordedSchedule *recorded = &predictor->recorded;
    const float *parameters = predictor->model->parameters;
    for (size_t i = 0; i < layer_count(predictor); i++) {
        const Layer *layer = &predictor->layers[i];
        if (i < predictor->watched.count)
            predictor->watched.bounds[i] = layer_bound(layer, parameters);
        Tensor weights = floats_for(layer->weights, parameters);
        tensor_set_dense(&weights, layer->turned);
        parameters += layer->inputs * layer->outputs;
        const Tensor biases = floats_for(layer->biases, parameters);
        parameters += layer->outputs;
        TRY(recorded_write(recorded, layer->weights, &weights));
        TRY(recorded_write(recorded, layer->biases, &biases));
    }
    if (predictor->takes_kept)
        TRY(kept_send_scaling(&predictor->kept, recorded, predictor->model));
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
    if (!predictor->takes_kept || predictor->kept.x_dtype != dtype || predictor->is_unchecked)
        recorded_free(&predictor->recorded);
    predictor->takes_kept = true;
    predictor->kept.x_dtype = dtype;
    predictor->is_unchecked = false;
    const Status status = pin_with_weights(predictor);
    if (status != STATUS_OK) {
        recorded_free(&predictor->recorded);
        predictor->takes_kept = false;
    }
    return status;
}

/* Running */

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
    return reveal_overflows(&predictor->watched, recorded, predictor->layers, &from, &to);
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
    recorded->table[predictor->kept.x.array] = (uintptr_t)inputs->data;
    recorded->table[predictor->kept.out.array] = (uintptr_t)outputs->data;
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
    TRY(kept_read_findings(&predictor->kept, recorded, finite));
    predictor->is_unchecked = !*finite;
    return STATUS_OK;
}
