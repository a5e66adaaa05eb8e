/* Applies a network to the caller's arrays. */
#include "api/mlp.h"

#include "core/float_mode.h"

/* It is closed if this fails. `taken` is what the budgets have given already. */
static Status open_within(offload_mlp *mlp, MlpLayout layout, uint64_t taken)
{
    Inference *inference = &mlp->inferences[layout];
    Placement placement = mlp_placement(mlp, 1 + mlp->checkpointer.checkpoint.moment_count);
    uint64_t *budget =
        placement.device->borrows_host_memory ? &placement.memory : &placement.device_memory;
    *budget -= min_u64(taken, *budget);
    Status status = inference_open(inference, &placement, &mlp->task.model,
                                   layout == FOR_ONE_ROW ? 1 : UINT64_MAX);
    if (status == STATUS_OK)
        status = inference_load(inference);
    if (status != STATUS_OK)
        inference_close(inference);
    return status;
}

/* If the budgets cannot hold both layouts, the other gives way. */
static Status inference_for(offload_mlp *mlp, uint64_t rows, Inference **inference)
{
    const MlpLayout layout = rows == 1 ? FOR_ONE_ROW : FOR_MANY_ROWS;
    Inference *other = &mlp->inferences[rows == 1 ? FOR_MANY_ROWS : FOR_ONE_ROW];
    *inference = &mlp->inferences[layout];
    if ((*inference)->predictor)
        return STATUS_OK;
    TRY(mlp_require_scaling(mlp));
    if (other->predictor &&
        open_within(mlp, layout, predictor_bytes(other->predictor)) == STATUS_OK)
        return STATUS_OK;
    inference_close(other);
    return open_within(mlp, layout, 0);
}

static Status predict(offload_mlp *mlp, const void *x, offload_dtype dtype, int64_t count,
                      float *outputs)
{
    const Network *network = &mlp->task.model.network;
    Tensor inputs, results;
    TRY(mlp_wrap_array("x", x, dtype, count, network->widths[0], &inputs));
    TRY(mlp_wrap_array("outputs", outputs, OFFLOAD_FLOAT32, count, network_outputs(network),
                       &results));
    if (!count)
        return STATUS_OK;
    const Rows rows = rows_of(&inputs, false);
    Inference *inference;
    TRY(inference_for(mlp, rows.count, &inference));
    return inference_run(inference, &rows, inputs.path, mlp->task.poll, outputs);
}

offload_status offload_mlp_predict_typed(offload_mlp *mlp, const void *x, offload_dtype dtype,
                                         int64_t rows, float *outputs)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    Status status = device_handle_enter(mlp->device);
    if (status == STATUS_OK)
        status = device_handle_leave(mlp->device, predict(mlp, x, dtype, rows, outputs));
    return public_status(status);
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
    TRY(dataset_open(dataset, settings, DATA_TEST, model, &(Loading){0, mlp->device->pool, poll}));
    const Subset all = {dataset, model, NULL, dataset->x.rows.count};
    Inference *inference;
    TRY(inference_for(mlp, all.count, &inference));
    if (settings->precision == PRECISION_FP16)
        TRY(dataset_check_fp16(dataset, model, poll));
    const double start = clock_seconds();
    Score score;
    TRY(inference_score(inference, &all, true, poll, &score));
    *result =
        (offload_test){(int64_t)all.count, score.loss, score.accuracy, clock_seconds() - start};
    return STATUS_OK;
}

offload_status offload_mlp_test_typed(offload_mlp *mlp, const offload_typed_samples *samples,
                                      offload_test *result)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    REQUIRE(samples);
    REQUIRE(result);
    MlpSettings settings = mlp->settings; /* a training's listener may be calling */
    SampleArrays arrays;
    Dataset dataset = {0};
    Status status = mlp_wrap_samples(mlp, samples, DATA_TEST, &arrays, &settings.test);
    if (status == STATUS_OK)
        status = device_handle_enter(mlp->device);
    if (status == STATUS_OK)
        status = device_handle_leave(mlp->device, test(mlp, &settings, &dataset, result));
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
