/* Readies a team for a rounds job. Whatever a member would refuse is found here, before the output
 * folder changes. */
#include "rounds/job.h"
#include "runtime/split.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

/* With no folder, a member sends array results in a message, which is held in memory. */
#define MOST_SENT_BYTES (16 * MIB)

static bool has_forms_already(const RoundsTeam *team, const TypedFormula *typed)
{
    const size_t inputs = typed->inputs->list.count;
    if (team->forms.count < inputs)
        return false;
    for (size_t i = 0; i < inputs; i++) {
        const InputForm *last = &team->forms.items[team->forms.count - inputs + i];
        if (last->dtype != typed->types[i].dtype ||
            !shape_equal(&last->shape, &typed->types[i].shape))
            return false;
    }
    return true;
}

Status rounds_team_note(RoundsTeam *team, const AlikeMatrices *alike)
{
    const TypedFormula *typed = alike->typed;
    const size_t count = team->stretches.count;
    if (!count || team->stretches.items[count - 1].first != alike->first.round)
        TRY(LIST_ADD(team->stretches, (Stretch){.first = alike->first.round}));
    Stretch *stretch = &team->stretches.items[team->stretches.count - 1];
    stretch->work = fmax(stretch->work, work_of(typed->cost) + (double)typed->sent_bytes);
    stretch->useful_parts =
        max_u64(stretch->useful_parts, computation_useful_parts(typed->computation));
    stretch->stays_whole |=
        typed->has_temporary_file || typed->lengths.is_guessed || typed->lengths.count;
    team->sent_bytes = max_u64(team->sent_bytes, typed->sent_bytes);
    team->saves_results |= typed->cost.saved_bytes > typed->only_saved_bytes;
    if (rounds_carry(typed->inputs->settings) || has_forms_already(team, typed))
        return STATUS_OK;
    for (size_t i = 0; i < typed->inputs->list.count; i++)
        TRY(LIST_ADD(team->forms, (InputForm){typed->types[i].dtype, typed->types[i].shape}));
    return STATUS_OK;
}

/* Stands for the files that an input's * matched. */
static uint64_t matches_fingerprint(const Input *input)
{
    const char *name = input->given.type.name;
    uint64_t hash = XXH64(name, strlen(name), 0);
    for (size_t round = 0; round < input->matches.count; round++) {
        const Names *names = &input->matches.items[round];
        for (size_t i = 0; i < names->count; i++)
            hash = XXH64(names->items[i], strlen(names->items[i]), hash);
    }
    return hash;
}

/* Replaces a follower's text. */
static Status broadcast_text(Team *team, Text *text, Poll poll)
{
    uint64_t length = text->length;
    TRY(team_broadcast(team, &length, sizeof length, poll));
    if (!list_reserve((void *)&text->data, &text->capacity, length + 1, 1))
        return FAIL_NO_MEMORY();
    text->length = length;
    text->data[length] = '\0';
    return team_broadcast(team, text->data, length, poll);
}

static Status broadcast_ordering(Worker *worker, Poll poll)
{
    Team *team = worker->run->team;
    return team_broadcast(team, worker->ordering, (size_t)team_size(team) * sizeof(int), poll);
}

static Status check_matches(const Worker *worker)
{
    const Inputs *inputs = &worker->rounds.inputs;
    for (size_t i = 0; i < inputs->list.count; i++) {
        const Input *input = &inputs->list.items[i];
        if (!worker_has_fingerprint(worker, matches_fingerprint(input)))
            return status_at(FAIL(STATUS_INVALID,
                                  "%s%s does not match the files that were checked; give every "
                                  "rank the same files",
                                  input->given.folder, input->given.pattern),
                             &input->given.place);
    }
    return STATUS_OK;
}

/* Whether the device and the budgets can take every typed formula. It opens no file. */
static Status try_forms(Rounds *rounds, const InputForm *forms, uint64_t count)
{
    MatrixInputs matrix = {.count = rounds->inputs.list.count};
    matrix.arrays = calloc(matrix.count + 1, sizeof *matrix.arrays);
    Status status = matrix.arrays ? STATUS_OK : FAIL_NO_MEMORY();
    for (uint64_t at = 0; status == STATUS_OK && at < count; at += matrix.count) {
        for (size_t i = 0; i < matrix.count; i++)
            matrix.arrays[i] = (Tensor){.dtype = forms[at + i].dtype, .shape = forms[at + i].shape};
        status = typed_formula_make(&rounds->typed, &matrix);
        if (status == STATUS_INVALID && rounds->typed.lengths.is_guessed)
            status = STATUS_OK; /* only the data can tell */
    }
    free(matrix.arrays);
    return status;
}

/* The token is a file that the leader has just made, or empty if nothing is saved. */
static Status visit_folder(Worker *worker, const char *token, bool on_another_machine)
{
    const char *path = text_string(&worker->run->output_path);
    if (!*path)
        return STATUS_OK;
    TRY(output_folder_visit(path, on_another_machine, &worker->batch.folder));
    SCOPED_TEXT token_path = {0};
    text_printf(&token_path, "%s%s", output_folder_path(worker->batch.folder), token);
    if (!*token || access(text_string(&token_path), F_OK) == 0)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "the output folder %s is not the one that rank 0 sees, so arrays cannot be saved "
                "in it; choose a folder on a file system that every rank shares",
                path);
}

static uint64_t model_of(const Device *device)
{
    uint64_t hash = XXH64(&device->tile_limits, sizeof device->tile_limits, device->has_float64);
    const char *const texts[] = {device->info.kind, device->info.name, device->driver};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = XXH64(texts[i], strlen(texts[i]), hash);
    return hash;
}

static Status poll_in_check(void *worker, const AlikeMatrices *alike)
{
    (void)alike;
    return poll_caller(((Worker *)worker)->settings.poll);
}

/* Types follow from round to round, so each member goes through the whole check itself. */
static Status prepare_to_carry(Worker *worker, uint64_t matrices)
{
    Team *team = worker->run->team;
    worker->settings.own_matrices = team_own_matrices(matrices, team_member(team), team_size(team));
    rounds_free(&worker->rounds);
    TRY(rounds_check(&worker->settings, worker->run->device->executor, poll_in_check, worker,
                     &worker->rounds));
    worker->batch.carrier = &worker->carrier;
    return carrier_create(&worker->rounds, &worker->carrier);
}

static Status apply_setup(Worker *worker)
{
    const TeamSetup *setup = (const TeamSetup *)worker->setup.data;
    const InputForm *forms = (const InputForm *)(setup + 1);
    worker->fingerprints = (const uint64_t *)(forms + setup->form_count);
    worker->fingerprint_count = setup->fingerprint_count;
    const Device *device = worker->run->device->device;
    const MemberInfo info = {KEEP_DEVICE(&device->info), boot_id(), model_of(device),
                             device->queues_compute_apart ? (uint64_t)device->queue_count : 1};
    const bool on_another_machine =
        team_rank_of(worker->run->team, team_member(worker->run->team)) != 0 &&
        (!info.boot.text[0] || strcmp(info.boot.text, setup->boot.text) != 0);

    TRY(rounds_create(&worker->settings, worker->run->device->executor, &worker->rounds));
    TRY(check_matches(worker));
    if (rounds_carry(&worker->settings))
        TRY(prepare_to_carry(worker, carry_matrices(&worker->rounds.inputs)));
    else if (team_member(worker->run->team) > 0)
        TRY(try_forms(&worker->rounds, forms, setup->form_count));
    const char *token = (const char *)(worker->fingerprints + worker->fingerprint_count);
    TRY(visit_folder(worker, token, on_another_machine));
    return team_send(worker->run->team, 0, CHANNEL_REPORTS, &info, sizeof info);
}

Status rounds_follow(void *state)
{
    RoundsJob *job = state;
    TRY(worker_create(job->run, &job->settings, job->settings.poll, &job->team.worker));
    Worker *worker = job->team.worker;
    TRY(broadcast_text(worker->run->team, &worker->setup, worker->poll));
    if (!worker->setup.length)
        return STATUS_OK;
    TRY(apply_setup(worker));
    TRY(broadcast_ordering(worker, worker->poll));
    return worker_serve(worker);
}

static Status write_setup(Text *text, const RoundsTeam *team, Rounds *rounds, const char *token)
{
    for (size_t i = 0; i < rounds->inputs.list.count; i++)
        TRY(LIST_ADD(rounds->fingerprints, matches_fingerprint(&rounds->inputs.list.items[i])));
    const TeamSetup setup = {team->forms.count, rounds->fingerprints.count, boot_id()};
    text_append_bytes(text, &setup, sizeof setup);
    if (setup.form_count)
        text_append_bytes(text, team->forms.items, setup.form_count * sizeof(InputForm));
    if (setup.fingerprint_count) { /* a job may have no inputs */
        qsort(rounds->fingerprints.items, setup.fingerprint_count, sizeof(uint64_t), ascending_u64);
        text_append_bytes(text, rounds->fingerprints.items,
                          setup.fingerprint_count * sizeof(uint64_t));
    }
    text_append(text, token);
    return text_status(text);
}

static Status group_members(RoundsTeam *team)
{
    for (int first = 0, placed = 0; first < team->size; first++) {
        DeviceGroup group = {.first_place = placed};
        for (int member = 0; member < team->size; member++) {
            if (team->members[member].info.model != team->members[first].info.model)
                continue;
            if (member < first) /* its group has been made */
                break;
            team->worker->ordering[placed++] = member;
            group.members++;
        }
        if (group.members)
            TRY(LIST_ADD(team->groups, group));
    }
    return STATUS_OK;
}

static Status hear_member(RoundsJob *job, int index)
{
    Message *message = &job->team.worker->message;
    TRY(team_receive(job->run->team, index, CHANNEL_REPORTS, job->settings.poll, message));
    TeamMember *member = &job->team.members[index];
    memcpy(&member->info, message->bytes.data, sizeof member->info);
    member->record = (RunRecord){.boot = member->info.boot,
                                 .device = member->info.device,
                                 .shared = true,
                                 .rank = team_rank_of(job->run->team, index)};
    member->device = kept_device_info(&member->info.device);
    member->share = (offload_share){&member->device, .process_rank = member->record.rank};
    return STATUS_OK;
}

Status rounds_team_start(void *state)
{
    RoundsJob *job = state;
    RoundsTeam *team = &job->team;
    /* With `carry`, all of a round's results may have to wait for the first member's. */
    if (team->sent_bytes > MOST_SENT_BYTES / max_u64(job->carrier.matrices, 1)) {
        job->run->totals.members = job->run->totals.processes = 0;
        SCOPED_TEXT nothing = {0};
        return broadcast_text(job->run->team, &nothing, job->settings.poll);
    }
    TRY(worker_create(job->run, &job->settings, (Poll){0}, &team->worker));
    team->size = team_size(job->run->team);
    if (!(team->members = calloc((size_t)team->size, sizeof *team->members)))
        return FAIL_NO_MEMORY();
    SCOPED_FILE token = {0};
    const char *name = "";
    if (job->rounds.saved_values.count) {
        TRY(output_folder_begin_file(job->run->folder, OUTPUT_RECORD, &token));
        TRY(pending_file_reveal(&token));
        name = strrchr(token.hidden_path, '/') + 1;
    }
    TRY(write_setup(&team->worker->setup, team, &job->rounds, name));
    TRY(broadcast_text(job->run->team, &team->worker->setup, job->settings.poll));
    TRY(apply_setup(team->worker));
    for (int member = 0; member < team->size; member++)
        TRY(hear_member(job, member));
    TRY(group_members(team));
    return broadcast_ordering(team->worker, job->settings.poll);
}

void rounds_team_free(RoundsTeam *team)
{
    worker_free(team->worker);
    free(team->stretches.items);
    free(team->forms.items);
    free(team->members);
    free(team->groups.items);
}
