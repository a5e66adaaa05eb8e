/* Applies a network to the caller's arrays. */
#include "api/mlp.h"

/* On the host, the heap does not know of the parameters' copies, so the other layout may have to
 * give way here. */
static Status inference_for(offload_mlp *mlp, uint64_t rows, Inference **inference)
{
    Inference *own = *inference = &mlp->inferences[rows == 1 ? FOR_ONE_ROW : FOR_MANY_ROWS];
    Inference *other = &mlp->inferences[rows == 1 ? FOR_MANY_ROWS : FOR_ONE_ROW];
    if (own->predictor)
        return STATUS_OK;
    TRY(mlp_require_scaling(mlp));
    const Placement placement = mlp_placement(mlp, 1 + mlp->checkpointer.checkpoint.moment_count);
    const Status status =
        inference_open(own, &placement, &mlp->task.model, rows == 1 ? 1 : UINT64_MAX);
    if (status != STATUS_OK)
        inference_close(own);
    else if (other->predictor && placement_is_on_host(&placement) &&
             predictor_bytes(own->predictor) + predictor_bytes(other->predictor) > placement.memory)
        inference_close(other);
    return status;
}

static Status take_matrix(const offload_mlp *mlp, const char *name, const offload_argument *given,
                          offload_dtype dtype, int64_t rows, uint64_t width, Tensor *matrix)
{
    const offload_data *data = given->data;
    if (!data) {
        TRY(mlp_wrap_array(name, given->elements, dtype, rows, width, matrix));
        matrix->swapped = given->swapped;
        return STATUS_OK;
    }
    const Shape shape = {2, {(uint64_t)rows, width}}, *own = &data->array.shape;
    TRY(data_as_matrix(data, mlp->device, name, shape_has_rows(own, rows, width) ? own : &shape,
                       matrix));
    matrix->shape = shape;
    tensor_set_dense(matrix, false);
    return rows_refuse_complex(matrix, name);
}

static Status predict(offload_mlp *mlp, const offload_argument *x, offload_dtype dtype,
                      int64_t count, const offload_argument *outputs)
{
    const Network *network = &mlp->task.model.network;
    Tensor inputs, results;
    mlp->counters = (offload_counters){0};
    TRY(take_matrix(mlp, "x", x, dtype, count, network->widths[0], &inputs));
    TRY(take_matrix(mlp, "outputs", outputs, OFFLOAD_FLOAT32, count, network_outputs(network),
                    &results));
    if (results.dtype != DTYPE_FLOAT32 || results.swapped)
        return FAIL(STATUS_INVALID, "outputs must be float32, in this machine's byte order");
    if (x->data && x->data == outputs->data)
        return FAIL(STATUS_INVALID, "the outputs are also x; keep a second array for them");
    if (!count)
        return STATUS_OK;
    const Rows rows = rows_of(&inputs, false);
    Inference *inference;
    TRY(inference_for(mlp, rows.count, &inference));
    RunCounters *counters = predictor_counters(inference->predictor);
    *counters = (RunCounters){0};
    const Status status =
        x->data || outputs->data
            ? inference_run_kept(inference, &inputs, &results, mlp->task.poll)
            : inference_run(inference, &rows, inputs.path, mlp->task.poll, results.data);
    mlp->counters = public_counters(counters, 1);
    return status;
}

offload_status offload_mlp_predict_with(offload_mlp *mlp, const offload_argument *x,
                                        offload_dtype dtype, int64_t rows,
                                        const offload_argument *outputs)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    REQUIRE(x);
    REQUIRE(outputs);
    Status status = device_handle_enter(mlp->device);
    if (status == STATUS_OK)
        status = device_handle_leave(mlp->device, predict(mlp, x, dtype, rows, outputs));
    return public_status(status);
}

offload_status offload_mlp_predict_typed(offload_mlp *mlp, const void *x, offload_dtype dtype,
                                         int64_t rows, float *outputs)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    float *const written = outputs;
    return offload_mlp_predict_with(mlp, &(offload_argument){.elements = x}, dtype, rows,
                                    &(offload_argument){.elements = written});
}

const offload_counters *offload_mlp_counters(const offload_mlp *mlp)
{
    return mlp ? &mlp->counters : NULL;
}

offload_status offload_mlp_predict(offload_mlp *mlp, const float *x, int64_t rows, float *outputs)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    return offload_mlp_predict_typed(mlp, x, OFFLOAD_FLOAT32, rows, outputs);
}

static Status test(offload_mlp *mlp, const MlpSettings *settings, Dataset *dataset,
                   offload_test *result)
{
    Model *model = &mlp->task.model;
    const Poll poll = mlp->task.poll;
    TRY(dataset_open(dataset, settings, DATA_TEST, model,
                     &(Loading){.pool = mlp->device->pool, .poll = poll}));
    const Subset all = subset_of(dataset, model);
    Inference *inference;
    TRY(inference_for(mlp, all.count, &inference));
    if (settings->precision == PRECISION_FP16)
        TRY(dataset_check_fp16(dataset, model, poll));
    Score score;
    TRY(inference_score(inference, &all, true, poll, &score));
    *result = score.test;
    mlp->regression = score.regression;
    return STATUS_OK;
}

const offload_regression *offload_mlp_regression(const offload_mlp *mlp)
{
    return mlp ? &mlp->regression : NULL;
}

offload_status offload_mlp_test_typed(offload_mlp *mlp, const offload_typed_samples *samples,
                                      offload_test *result)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    REQUIRE(samples);
    REQUIRE(result);
    return offload_mlp_test_with(mlp, samples, NULL, result);
}

offload_status offload_mlp_test_with(offload_mlp *mlp, const offload_typed_samples *samples,
                                     offload_data *x, offload_test *result)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    REQUIRE(samples);
    REQUIRE(result);
    MlpSettings settings = mlp->settings; /* a training's listener may be calling */
    SampleArrays arrays;
    Dataset dataset = {0};
    Status status = mlp_wrap_samples(mlp, samples, x, DATA_TEST, &arrays, &settings.test);
    if (status == STATUS_OK)
        status = data_begin_reading(x);
    if (status == STATUS_OK)
        status = device_handle_enter(mlp->device);
    if (status == STATUS_OK)
        status = device_handle_leave(mlp->device, test(mlp, &settings, &dataset, result));
    if (status == STATUS_OK)
        status = data_end_reading(x, device_handle_poll(mlp->device));
    dataset_close(&dataset);
    return public_status(status);
}

offload_status offload_mlp_test(offload_mlp *mlp, const offload_samples *samples,
                                offload_test *result)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    REQUIRE(samples);
    REQUIRE(result);
    const offload_typed_samples typed = mlp_float_samples(samples);
    return offload_mlp_test_typed(mlp, &typed, result);
}
