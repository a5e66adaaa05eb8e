#include "mlp/training_team.h"

#include "core/machine.h"
#include "core/trace.h"

#include <inttypes.h>
#include <stdlib.h>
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
    return XXH3_64bits_withSeed(network->widths,
                                (network->layer_count + 1) * sizeof *network->widths,
                                hash_word(loss_names[model->loss], network->activation));
}

/* As the network takes them, so that scaling and the numbering of classes count too. */
static Status hash_samples(const MlpTask *task, uint64_t *hash)
{
    const Model *model = &task->model;
    const uint64_t inputs = model->network.widths[0], outputs = network_outputs(&model->network);
    const uint64_t step = rows_per_piece(inputs + outputs), count = task->train.count;
    float *piece = calloc(step * (inputs + outputs), sizeof *piece);
    Status status = piece ? STATUS_OK : FAIL_NO_MEMORY();
    for (uint64_t first = 0; status == STATUS_OK && first < count; first += step) {
        status = subset_read(&task->train, first, min_u64(step, count - first), piece,
                             piece + step * inputs);
        *hash = XXH3_64bits_withSeed(piece, step * (inputs + outputs) * sizeof *piece, *hash);
        if (status == STATUS_OK)
            status = poll_caller(task->poll);
    }
    free(piece);
    return status;
}

static TeamTraits on_its_own(const Placement *placement)
{
    const uint64_t cores =
        min_u64((uint64_t)pool_threads(placement->pool), (uint64_t)machine_cores());
    return (TeamTraits){.cores = placement->device->borrows_host_memory ? (int)cores : 0,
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

static Status receive_reports(const MlpTask *task, const MemberReport *self, TeamTraits *traits,
                              Message *message)
{
    Team *team = task->placement.team;
    for (int member = 1; member < team_size(team); member++) {
        MemberReport other;
        TRY(team_receive(team, member, CHANNEL_TRAINING, task->poll, message));
        if (message->bytes.length != sizeof other)
            return FAIL(STATUS_FAILED, "rank %d runs another version of offload; install the same",
                        team_rank_of(team, member));
        memcpy(&other, message->bytes.data, sizeof other);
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

Status training_team_join(MlpTask *task, Checkpoint *checkpoint, TeamTraits *traits,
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
    MemberReport self;
    TRY(describe_member(task, &self));
    Message message = {0};
    const Status status = team_member(team) > 0
                              ? team_send(team, 0, CHANNEL_TRAINING, &self, sizeof self)
                              : receive_reports(task, &self, traits, &message);
    text_free(&message.bytes);
    TRY(status);
    return share_state(task, checkpoint, traits, finished);
}

Status training_team_wait(Team *team, Poll poll)
{
    if (!team)
        return STATUS_OK;
    float nothing = 0;
    const Status started = team_start_sum(team, &nothing, 1);
    const Status finished = team_finish_sums(team, poll);
    return started == STATUS_OK ? finished : started;
}
