#include "mlp/training.h"

#include "core/machine.h"
#include "core/trace.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

/* What a follower tells the leader. All but the first two are hashes. */
typedef struct {
    TeamTraits own;
    uint64_t sample_count, samples, network, device;
} MemberReport;

/* The leader's answer, which its parameters and moments follow. */
typedef struct {
    TeamTraits traits;
    uint64_t finished, updates, steps_at_scale;
    double loss_scale;
    EpochProgress progress;
} LeaderState;

static uint64_t hash_word(const char *word, uint64_t seed)
{
    return XXH3_64bits_withSeed(word, strlen(word), seed);
}

static uint64_t hash_network(const Model *model)
{
    const Network *network = &model->network;
    const uint64_t functions = XXH3_64bits_withSeed(
        network->activations, network->layer_count * sizeof *network->activations,
        hash_word(loss_names[model->loss], network->final));
    return XXH3_64bits_withSeed(network->widths,
                                (network->layer_count + 1) * sizeof *network->widths, functions);
}

/* As the network takes them, so that scaling and the numbering of classes count too. */
static Status hash_samples(const MlpTask *task, uint64_t *hash)
{
    const Model *model = &task->model;
    const uint64_t inputs = model->network.widths[0], outputs = network_outputs(&model->network);
    const uint64_t step = rows_per_piece(inputs + outputs), count = task->train.count;
    SCOPED_MEMORY float *piece = NULL;
    TRY(ALLOCATE(piece, step * (inputs + outputs)));
    for (uint64_t first = 0; first < count; first += step) {
        TRY(subset_read(&task->train, first, min_u64(step, count - first), piece,
                        piece + step * inputs));
        *hash = XXH3_64bits_withSeed(piece, step * (inputs + outputs) * sizeof *piece, *hash);
        TRY(poll_caller(task->poll));
    }
    return STATUS_OK;
}

static TeamTraits on_its_own(const Placement *placement)
{
    const uint64_t cores =
        min_u64((uint64_t)pool_threads(placement->pool), (uint64_t)machine_cores());
    return (TeamTraits){.cores = placement_is_on_host(placement) ? (int)cores : 0,
                        .emulated = placement->device->info.emulated};
}

/* Random samples come from the seed, and two maths libraries may round them differently. */
static Status describe_member(const MlpTask *task, MemberReport *self)
{
    const Device *device = task->placement.device;
    memset(self, 0, sizeof *self);
    self->own = on_its_own(&task->placement);
    self->sample_count = task->train.count;
    self->network = hash_network(&task->model);
    self->device =
        hash_word(device->info.kind, hash_word(device->info.name, hash_word(device->driver, 0)));
    return task->settings->train.random_rows ? STATUS_OK : hash_samples(task, &self->samples);
}

static Status check_same_task(const MlpTask *task, int member, const MemberReport *other,
                              const MemberReport *leader)
{
    const Team *team = task->placement.team;
    const MlpSettings *settings = task->settings;
    const bool same_network = other->network == leader->network;
    if (!same_network)
        error_set(STATUS_INVALID, "a different network in the weights' file");
    else if (other->sample_count != leader->sample_count)
        error_set(STATUS_INVALID, "different training data (%" PRIu64 " rows, not %" PRIu64 ")",
                  other->sample_count, leader->sample_count);
    else if (other->samples != leader->samples)
        error_set(STATUS_INVALID, "different training data (as many rows, with other values)");
    else
        return STATUS_OK;
    return status_at(FAIL(STATUS_INVALID,
                          "compared with rank 0, rank %d on %s sees %s; put the files on a shared "
                          "file system, or copy the same ones to every machine",
                          team_rank_of(team, member), team_host_of(team, member),
                          error_last()->message),
                     same_network ? &settings->train.place : &settings->weights.place);
}

static Status receive_reports(const MlpTask *task, const MemberReport *self, TeamTraits *traits)
{
    Team *team = task->placement.team;
    for (int member = 1; member < team_size(team); member++) {
        MemberReport other;
        Message message = {0};
        const Status status = team_receive(team, member, CHANNEL_TRAINING, task->poll, &message);
        SCOPED_TEXT bytes = message.bytes;
        TRY(status);
        if (bytes.length != sizeof other)
            return FAIL(STATUS_FAILED, "rank %d runs another version of offload; install the same",
                        team_rank_of(team, member));
        memcpy(&other, bytes.data, sizeof other);
        TRY(check_same_task(task, member, &other, self));
        traits->cores = traits->cores && other.own.cores ? traits->cores + other.own.cores : 0;
        traits->emulated |= other.own.emulated;
        traits->unlike |= other.device != self->device;
    }
    return STATUS_OK;
}

static Status share_state(const MlpTask *task, Checkpoint *checkpoint, TeamTraits *traits,
                          uint64_t *finished)
{
    Team *team = task->placement.team;
    TrainingState *state = &checkpoint->state;
    LeaderState leaders = {*traits,           *finished,
                           state->updates,    state->steps_at_scale,
                           state->loss_scale, checkpoint->progress};
    TRY(team_broadcast(team, &leaders, sizeof leaders, task->poll));
    *traits = leaders.traits;
    *finished = leaders.finished;
    state->updates = leaders.updates;
    state->steps_at_scale = leaders.steps_at_scale;
    state->loss_scale = leaders.loss_scale;
    checkpoint->progress = leaders.progress;
    const uint64_t bytes = checkpoint->parameter_count * sizeof(float);
    TRY(team_broadcast(team, state->parameters, bytes, task->poll));
    for (int i = 0; i < checkpoint->moment_count && state->updates; i++)
        TRY(team_broadcast(team, state->moments[i], bytes, task->poll));
    return STATUS_OK;
}

/* Every member calls it. It refuses a member whose network or samples are not the leader's, and
 * gives the followers the leader's state and progress, and in `finished` its count of epochs. */
static Status training_team_join(MlpTask *task, Checkpoint *checkpoint, TeamTraits *traits,
                                 uint64_t *finished)
{
    Team *team = task->placement.team;
    *traits = on_its_own(&task->placement);
    *finished = checkpoint->epochs.count;
    if (!team)
        return STATUS_OK;
    TRACE("meet the team");
    TRY(team_broadcast(team, &checkpoint->rounds_first, sizeof checkpoint->rounds_first,
                       task->poll));
    if (checkpoint->rounds_first)
        TRY(mlp_task_round_inputs_first(task));
    bool scales_targets = model_scales_targets(&task->model);
    TRY(team_broadcast(team, &scales_targets, sizeof scales_targets, task->poll));
    if (!scales_targets)
        mlp_task_leave_targets_unscaled(task);
    MemberReport self;
    TRY(describe_member(task, &self));
    TRY(team_member(team) > 0 ? team_send(team, 0, CHANNEL_TRAINING, &self, sizeof self)
                              : receive_reports(task, &self, traits));
    return share_state(task, checkpoint, traits, finished);
}

/* Returns once every member has called it, or with the team's failure. */
static Status training_team_wait(Team *team, Poll poll)
{
    if (!team)
        return STATUS_OK;
    float nothing = 0;
    const Status started = team_start_sum(team, &nothing, 1);
    const Status finished = team_finish_sums(team, poll);
    return started == STATUS_OK ? finished : started;
}

/* Of the budgets, for the test data's way through the network. */
enum { TESTER_SHARE = 4 };

/* The files grow with the epochs, so after this many they are written about once a second. */
enum { EPOCHS_KEPT_SINGLY = 200 };
#define KEEP_EVERY_SECONDS 1.0

static Status open_parts(Training *training)
{
    MlpTask *task = training->checkpointer->task;
    Placement placement = task->placement, tester = placement;
    const bool tests = task->test.dataset && team_member(placement.team) == 0;
    if (tests) {
        placement.memory -= tester.memory /= TESTER_SHARE;
        placement.device_memory -= tester.device_memory /= TESTER_SHARE;
    }
    TrainingSettings settings = task->settings->training;
    settings.loss = task->model.loss;
    settings.batch = training->batch = min_u64(settings.batch, task->train.count);
    TRY(trainer_create(&placement, &task->model.network, &settings, &task->train,
                       &training->trainer));
    if (!tests)
        return STATUS_OK;
    return inference_open(&training->tester, &tester, &task->model, task->test.count);
}

/* A refusal gives the share that it was offered, which is not the figure that the user typed. */
Status training_open(Training *training)
{
    const Status status = open_parts(training);
    if (status != STATUS_OK && strstr(error_last()->message, "-memory"))
        error_append(
            "\nOf the budgets, %sthe data and the host's copy of the state come out of --memory",
            training->checkpointer->task->test.dataset ? "testing gets a quarter, and " : "");
    return status;
}

void training_close(Training *training)
{
    trainer_destroy(training->trainer);
    training->trainer = NULL;
    inference_close(&training->tester);
}

double training_share_done(const Training *training)
{
    const Checkpoint *checkpoint = &training->checkpointer->checkpoint;
    const double steps =
        (double)divide_up(training->checkpointer->task->train.count, training->batch);
    const uint64_t epochs = training->checkpointer->task->settings->epochs;
    const double done =
        (double)checkpoint->epochs.count + (double)checkpoint->progress.steps / steps;
    return epochs ? done / (double)epochs : 1;
}

static EpochRecord record_of(const Training *training, const Score *score)
{
    const MlpTask *task = training->checkpointer->task;
    const Checkpoint *checkpoint = &training->checkpointer->checkpoint;
    const EpochProgress *progress = &checkpoint->progress;
    const Network *network = &task->model.network;
    const Device *device = task->placement.device;
    const Arithmetic arithmetic = trainer_arithmetic(training->trainer, network->layer_count);
    const double samples = (double)progress->samples;
    double weights = 0;
    for (size_t i = 0; i < network->layer_count; i++)
        weights += (double)(network->widths[i] * network->widths[i + 1]);
    const TeamTraits *traits = &training->traits;
    EpochRecord record = {
        .figures = {[FIGURE_LOSS] = progress->loss_sum / samples,
                    [FIGURE_ACCURACY] = loss_has_accuracy(task->model.loss, network)
                                            ? (double)progress->correct / samples
                                            : NAN,
                    [FIGURE_TEST_LOSS] = score->test.loss,
                    [FIGURE_TEST_ACCURACY] = score->test.accuracy,
                    [FIGURE_LOSS_SCALE] = checkpoint->state.loss_scale,
                    [FIGURE_SKIPPED_STEPS] = (double)progress->skipped_steps,
                    [FIGURE_SECONDS] = progress->seconds,
                    [FIGURE_MCPS] = weights * (double)task->train.count / progress->seconds / 1e6,
                    [FIGURE_GFLOPS] = 2 * arithmetic.useful / progress->seconds / 1e9,
                    [FIGURE_PADDING] = 1 - arithmetic.useful / arithmetic.issued,
                    [FIGURE_CORES] = traits->cores,
                    [FIGURE_GHZ] = traits->cores ? training->ghz : 0,
                    [FIGURE_NATIVE] = arithmetic.native,
                    [FIGURE_EMULATED] = traits->emulated},
        .regression = score->regression};
    snprintf(record.block, sizeof record.block, "%s", arithmetic.block);
    record.device = KEEP_DEVICE(&device->info);
    record.device.emulated = traits->emulated;
    return record;
}

static Status run_epoch(Training *training)
{
    TRACE_FOR("epoch", "epoch", training->checkpointer->checkpoint.epochs.count + 1);
    const MlpTask *task = training->checkpointer->task;
    Checkpoint *checkpoint = &training->checkpointer->checkpoint;
    Team *team = task->placement.team;
    /* A board's model knows nothing of the time between members. */
    Timeline *timeline = team ? NULL : task->placement.device->timeline;
    if (!checkpoint->progress.steps)
        timeline_start(timeline);
    RunCounters *counters = trainer_counters(training->trainer);
    *counters = (RunCounters){0};
    Status status = trainer_run_epoch(training->trainer, (uint32_t)checkpoint->epochs.count + 1,
                                      &checkpoint->progress, task->poll);
    Modelled modelled = {0};
    timeline_stop(timeline, &modelled);
    TRY(mlp_task_verify(task)); /* a changed file explains a failure best */
    if (status == STATUS_OK)
        status = training_team_wait(team, task->poll); /* for their files to be verified */
    if (status == STATUS_OK || status == STATUS_STOPPED)
        TRY(trainer_save(training->trainer, &checkpoint->state));
    TRY(status);
    Score score = {{.loss = NAN, .accuracy = NAN}, {NAN, NAN}};
    if (task->test.dataset) {
        TRY(predictor_load(training->tester.predictor));
        TRY(inference_score(&training->tester, &task->test, false, task->poll, &score));
    }
    EpochRecord record = record_of(training, &score);
    record.modelled = modelled;
    record.launches = counters->times.launches;
    TRY(LIST_ADD(checkpoint->epochs, record));
    checkpoint->progress = (EpochProgress){0};
    return STATUS_OK;
}

static Status say_what_is_kept(const Checkpointer *checkpointer)
{
    char when[48] = "the start";
    if (checkpointer->kept_epochs)
        snprintf(when, sizeof when, "epoch %zu", checkpointer->kept_epochs);
    if (checkpointer->folder)
        error_append("\nThe last good model, from %s, is kept in %s" MODEL_FILE, when,
                     output_folder_path(checkpointer->folder));
    return STATUS_FAILED;
}

static Status run_epochs(Training *training, EpochObserver observer)
{
    Checkpointer *checkpointer = training->checkpointer;
    const Epochs *epochs = &checkpointer->checkpoint.epochs;
    const uint64_t last = checkpointer->task->settings->epochs;
    size_t reported = epochs->count;
    for (double kept_at = clock_seconds(); epochs->count < last;) {
        Status status = run_epoch(training);
        if (status == STATUS_FAILED)
            return say_what_is_kept(checkpointer);
        if (status == STATUS_OK && checkpointer->folder && epochs->count > EPOCHS_KEPT_SINGLY &&
            epochs->count < last && clock_seconds() - kept_at < KEEP_EVERY_SECONDS)
            continue;
        if (status == STATUS_OK || status == STATUS_STOPPED)
            TRY(checkpointer_write(checkpointer));
        TRY(status);
        kept_at = clock_seconds();
        while (reported < epochs->count)
            TRY(observer.epoch(observer.context, ++reported));
    }
    return STATUS_OK;
}

/* `finished` is the count of epochs that the run has. */
static Status load_state(Training *training, uint64_t *finished)
{
    Checkpoint *checkpoint = &training->checkpointer->checkpoint;
    TRY(training_team_join(training->checkpointer->task, checkpoint, &training->traits, finished));
    if (training->traits.unlike)
        trainer_take_leaders_weights(training->trainer);
    return trainer_load(training->trainer, &checkpoint->state);
}

Status training_follow(Training *training)
{
    const MlpTask *task = training->checkpointer->task;
    EpochProgress *progress = &training->checkpointer->checkpoint.progress;
    uint64_t finished;
    TRY(load_state(training, &finished));
    for (; finished < task->settings->epochs; finished++) {
        const Status status =
            trainer_run_epoch(training->trainer, (uint32_t)finished + 1, progress, task->poll);
        TRY(mlp_task_verify(task));
        TRY(status);
        TRY(training_team_wait(task->placement.team, task->poll));
        *progress = (EpochProgress){0};
    }
    return STATUS_OK;
}

Status training_run(Training *training, EpochObserver observer)
{
    training->ghz = machine_ghz();
    Checkpoint *checkpoint = &training->checkpointer->checkpoint;
    const MlpTask *task = training->checkpointer->task;
    if (checkpoint->epochs.count < task->settings->epochs)
        checkpoint->device = KEEP_DEVICE(&task->placement.device->info);
    TRY(checkpointer_write(training->checkpointer));
    uint64_t finished;
    TRY(load_state(training, &finished));
    return run_epochs(training, observer);
}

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
                           .launches = (int64_t)record->launches,
                           .test_r2 = record->regression.r2,
                           .test_rmse = record->regression.rmse};
}
