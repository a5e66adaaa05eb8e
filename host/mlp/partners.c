#include "mlp/partners.h"

#include "core/machine.h"
#include "core/trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* What a follower tells the leader. All but the first two are hashes. */
typedef struct {
    Partners own;
    uint64_t sample_count, samples, network, device;
} Introduction;

/* The leader's answer, which its parameters and moments follow. */
typedef struct {
    Partners partners;
    uint64_t finished, updates, steps_at_scale;
    double loss_scale;
    EpochProgress progress;
} Welcome;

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
static Status hash_samples(const Problem *problem, uint64_t *hash)
{
    const Model *model = &problem->model;
    const uint64_t inputs = model->network.widths[0], outputs = network_outputs(&model->network);
    const uint64_t step = rows_per_piece(inputs + outputs), count = problem->train.count;
    float *piece = calloc(step * (inputs + outputs), sizeof *piece);
    Status status = piece ? STATUS_OK : FAIL_NO_MEMORY();
    for (uint64_t first = 0; status == STATUS_OK && first < count; first += step) {
        status = subset_read(&problem->train, first, min_u64(step, count - first), piece,
                             piece + step * inputs);
        *hash = XXH3_64bits_withSeed(piece, step * (inputs + outputs) * sizeof *piece, *hash);
        if (status == STATUS_OK)
            status = poll_caller(problem->poll);
    }
    free(piece);
    return status;
}

static Partners on_its_own(const Placement *placement)
{
    const uint64_t cores =
        min_u64((uint64_t)pool_threads(placement->pool), (uint64_t)machine_cores());
    return (Partners){.cores = placement->device->borrows_host_memory ? (int)cores : 0,
                      .emulated = placement->device->info.emulated};
}

/* Random samples come from the seed, and two maths libraries may round them differently. */
static Status introduce(const Problem *problem, Introduction *self)
{
    const Device *device = problem->placement.device;
    memset(self, 0, sizeof *self);
    self->own = on_its_own(&problem->placement);
    self->sample_count = problem->train.count;
    self->network = hash_network(&problem->model);
    self->device =
        hash_word(device->info.kind, hash_word(device->info.name, hash_word(device->driver, 0)));
    return problem->settings->train.random_rows ? STATUS_OK : hash_samples(problem, &self->samples);
}

static Status check_same_problem(const Problem *problem, int member, const Introduction *other,
                                 const Introduction *leader)
{
    const Team *team = problem->placement.team;
    const MlpSettings *settings = problem->settings;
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

static Status hear_followers(const Problem *problem, const Introduction *self, Partners *partners,
                             Letter *letter)
{
    Team *team = problem->placement.team;
    for (int member = 1; member < team_size(team); member++) {
        Introduction other;
        TRY(team_receive(team, member, CHANNEL_TRAINING, problem->poll, letter));
        if (letter->bytes.length != sizeof other)
            return FAIL(STATUS_FAILED, "rank %d runs another version of offload; install the same",
                        team_rank_of(team, member));
        memcpy(&other, letter->bytes.data, sizeof other);
        TRY(check_same_problem(problem, member, &other, self));
        partners->cores =
            partners->cores && other.own.cores ? partners->cores + other.own.cores : 0;
        partners->emulated |= other.own.emulated;
        partners->unlike |= other.device != self->device;
    }
    return STATUS_OK;
}

static Status share_state(const Problem *problem, Checkpoint *checkpoint, Partners *partners,
                          uint64_t *finished)
{
    Team *team = problem->placement.team;
    TrainingState *state = &checkpoint->state;
    Welcome welcome = {*partners,         *finished,
                       state->updates,    state->steps_at_scale,
                       state->loss_scale, checkpoint->progress};
    TRY(team_broadcast(team, &welcome, sizeof welcome, problem->poll));
    *partners = welcome.partners;
    *finished = welcome.finished;
    state->updates = welcome.updates;
    state->steps_at_scale = welcome.steps_at_scale;
    state->loss_scale = welcome.loss_scale;
    checkpoint->progress = welcome.progress;
    const uint64_t bytes = checkpoint->parameter_count * sizeof(float);
    TRY(team_broadcast(team, state->parameters, bytes, problem->poll));
    for (int i = 0; i < checkpoint->moment_count && state->updates; i++)
        TRY(team_broadcast(team, state->moments[i], bytes, problem->poll));
    return STATUS_OK;
}

Status partners_meet(Problem *problem, Checkpoint *checkpoint, Partners *partners,
                     uint64_t *finished)
{
    Team *team = problem->placement.team;
    *partners = on_its_own(&problem->placement);
    *finished = checkpoint->epochs.count;
    if (!team)
        return STATUS_OK;
    TRACE("meet the team");
    TRY(team_broadcast(team, &checkpoint->rounds_first, sizeof checkpoint->rounds_first,
                       problem->poll));
    if (checkpoint->rounds_first)
        TRY(problem_round_inputs_first(problem));
    Introduction self;
    TRY(introduce(problem, &self));
    Letter letter = {0};
    const Status status = team_member(team) > 0
                              ? team_send(team, 0, CHANNEL_TRAINING, &self, sizeof self)
                              : hear_followers(problem, &self, partners, &letter);
    text_free(&letter.bytes);
    TRY(status);
    return share_state(problem, checkpoint, partners, finished);
}

Status partners_await(Team *team, Poll poll)
{
    if (!team)
        return STATUS_OK;
    float nothing = 0;
    const Status started = team_start_sum(team, &nothing, 1);
    const Status finished = team_finish_sums(team, poll);
    return started == STATUS_OK ? finished : started;
}
