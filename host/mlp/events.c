#include "mlp/events.h"

#include "backend/kinds.h"
#include "session/model_event.h"

offload_epoch public_epoch(const Checkpointer *checkpointer, size_t number, bool resumed)
{
    const MlpTask *task = checkpointer->task;
    const EpochRecord *record = &checkpointer->checkpoint.epochs.items[number - 1];
    const double *figures = record->figures;
    return (offload_epoch){.epoch = (int64_t)number,
                           .epochs = (int64_t)task->settings->epochs,
                           .samples = (int64_t)task->train.count,
                           .loss = figures[FIGURE_LOSS],
                           .accuracy = figures[FIGURE_ACCURACY],
                           .seconds = figures[FIGURE_SECONDS],
                           .mcps = figures[FIGURE_MCPS],
                           .gflops = figures[FIGURE_GFLOPS],
                           .cores = (int)figures[FIGURE_CORES],
                           .ghz = figures[FIGURE_GHZ],
                           .block = record->block,
                           .padding = figures[FIGURE_PADDING],
                           .precision = precision_names[task->settings->precision],
                           .native = figures[FIGURE_NATIVE] != 0,
                           .tested = task->test.dataset != NULL,
                           .test_loss = figures[FIGURE_TEST_LOSS],
                           .test_accuracy = figures[FIGURE_TEST_ACCURACY],
                           .scaled = mlp_scales_loss(task->settings),
                           .loss_scale = figures[FIGURE_LOSS_SCALE],
                           .skipped_steps = (int64_t)figures[FIGURE_SKIPPED_STEPS],
                           .resumed = resumed,
                           .launches = (int64_t)record->launches};
}

Status send_epoch(JobRun *run, const Checkpointer *checkpointer, size_t number, bool resumed)
{
    const EpochRecord *record = &checkpointer->checkpoint.epochs.items[number - 1];
    const offload_device_info device = {.id = record->device_id,
                                        .kind = record->device_kind,
                                        .name = record->device_name,
                                        .emulated = record->figures[FIGURE_EMULATED] != 0,
                                        .available = true,
                                        .simulated = is_simulator(record->device_id)};
    const offload_epoch epoch = public_epoch(checkpointer, number, resumed);
    TRY(job_run_send(
        run, (offload_event){.kind = OFFLOAD_EVENT_EPOCH, .device = &device, .epoch = &epoch}));
    const int64_t shape[] = {epoch.samples, (int64_t)checkpointer->task->model.network.widths[0]};
    return send_model(run, &record->modelled, (ModelSubject){2, .shape = shape});
}

static offload_width public_width(WidthSpeed speed)
{
    return (offload_width){(int64_t)speed.width, speed.gflops};
}

Status send_layer(JobRun *run, const Network *network, size_t layer, const Arithmetic *arithmetic,
                  const WidthAdvice *advice)
{
    const offload_layer report = {.layer = (int64_t)layer + 1,
                                  .inputs = (int64_t)network->widths[layer],
                                  .outputs = (int64_t)network->widths[layer + 1],
                                  .block = arithmetic->block,
                                  .padding = 1 - arithmetic->useful / arithmetic->issued,
                                  .gflops = advice->own.gflops,
                                  .below = public_width(advice->below),
                                  .above = public_width(advice->above)};
    return job_run_send(run, (offload_event){.kind = OFFLOAD_EVENT_LAYER, .layer = &report});
}

Status send_answer(JobRun *run, const Network *network, const Answer *answer)
{
    offload_value values = {.form = {.name = "values", .dtype = OFFLOAD_FLOAT32},
                            .data = answer->outputs};
    if (!answer->single)
        values.form.shape[values.form.rank++] = (int64_t)answer->rows;
    values.form.shape[values.form.rank++] = (int64_t)network_outputs(network);
    const offload_prediction prediction = {(int64_t)answer->rows, answer->seconds, &values,
                                           answer->labels};
    return job_run_send(run,
                        (offload_event){.kind = OFFLOAD_EVENT_PREDICT, .prediction = &prediction});
}
