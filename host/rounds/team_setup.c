#include "rounds/team_setup.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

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
    Team *team = worker->place.team;
    return team_broadcast(team, worker->ordering, (size_t)team_size(team) * sizeof(int), poll);
}

static Status check_matches(const Worker *worker)
{
    const Inputs *inputs = &worker->rounds.inputs;
    for (size_t i = 0; i < inputs->list.count; i++) {
        const Input *input = &inputs->list.items[i];
        const uint64_t fingerprint = matches_fingerprint(input);
        if (!bsearch(&fingerprint, worker->fingerprints, worker->fingerprint_count,
                     sizeof fingerprint, ascending_u64))
            return status_at(FAIL(STATUS_INVALID,
                                  "%s%s does not match the files that were checked; give every "
                                  "rank the same files",
                                  input->given.folder, input->given.pattern),
                             &input->given.place);
    }
    return STATUS_OK;
}

/* Whether the device and the budgets can take every typed. It opens no file. */
static Status try_forms(Rounds *rounds, const InputForm *forms, uint64_t count)
{
    MatrixInputs matrix = {.count = rounds->inputs.list.count};
    matrix.arrays = calloc(matrix.count + 1, sizeof *matrix.arrays);
    Status status = matrix.arrays ? STATUS_OK : FAIL_NO_MEMORY();
    for (uint64_t at = 0; status == STATUS_OK && at < count; at += matrix.count) {
        for (size_t i = 0; i < matrix.count; i++)
            matrix.arrays[i] = (Tensor){.dtype = forms[at + i].dtype, .shape = forms[at + i].shape};
        status = typed_formula_make(&rounds->typed, &matrix);
    }
    free(matrix.arrays);
    return status;
}

/* The token is a file that the leader has just made, or empty if nothing is saved. */
static Status visit_folder(Worker *worker, const char *token, bool on_another_machine)
{
    const char *path = worker->place.output_path;
    if (!*path)
        return STATUS_OK;
    TRY(output_folder_visit(path, on_another_machine, &worker->batch.folder));
    Text token_path = {0};
    text_printf(&token_path, "%s%s", output_folder_path(worker->batch.folder), token);
    const bool is_shared = !*token || access(text_string(&token_path), F_OK) == 0;
    text_free(&token_path);
    if (is_shared)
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

static Status apply_setup(Worker *worker)
{
    const Workplace *place = &worker->place;
    const TeamSetup *setup = (const TeamSetup *)worker->setup.data;
    const InputForm *forms = (const InputForm *)(setup + 1);
    worker->fingerprints = (const uint64_t *)(forms + setup->form_count);
    worker->fingerprint_count = setup->fingerprint_count;
    const Device *device = place->device;
    const MemberInfo info = {KEEP_DEVICE(&device->info), boot_id(), model_of(device),
                             device->queues_compute_apart ? (uint64_t)device->queue_count : 1};
    const bool on_another_machine =
        team_rank_of(place->team, team_member(place->team)) != 0 &&
        (!info.boot.text[0] || strcmp(info.boot.text, setup->boot.text) != 0);

    TRY(rounds_create(&worker->settings, place->executor, &worker->rounds));
    TRY(check_matches(worker));
    if (team_member(place->team) > 0)
        TRY(try_forms(&worker->rounds, forms, setup->form_count));
    const char *token = (const char *)(worker->fingerprints + worker->fingerprint_count);
    TRY(visit_folder(worker, token, on_another_machine));
    return team_send(place->team, 0, CHANNEL_REPORTS, &info, sizeof info);
}

Status worker_follow(Worker *worker)
{
    TRY(broadcast_text(worker->place.team, &worker->setup, worker->place.poll));
    if (((const TeamSetup *)worker->setup.data)->dismisses)
        return STATUS_OK;
    TRY(apply_setup(worker));
    TRY(broadcast_ordering(worker, worker->place.poll));
    return worker_serve(worker);
}

static Status write_setup(Text *text, const Outline *outline, Rounds *rounds, const char *token)
{
    for (size_t i = 0; i < rounds->inputs.list.count; i++) {
        if (!LIST_PUSH(rounds->fingerprints, matches_fingerprint(&rounds->inputs.list.items[i])))
            return FAIL_NO_MEMORY();
    }
    const TeamSetup setup = {outline->forms.count, rounds->fingerprints.count, boot_id(), false};
    text_append_bytes(text, &setup, sizeof setup);
    if (setup.form_count) { /* a job may have no inputs */
        qsort(rounds->fingerprints.items, setup.fingerprint_count, sizeof(uint64_t), ascending_u64);
        text_append_bytes(text, outline->forms.items, setup.form_count * sizeof(InputForm));
        text_append_bytes(text, rounds->fingerprints.items,
                          setup.fingerprint_count * sizeof(uint64_t));
    }
    text_append(text, token);
    return text_status(text);
}

static Status exchange_infos(RoundsTeam *rounds_team, Rounds *rounds, const char *token, Poll poll)
{
    Worker *worker = rounds_team->worker;
    TRY(write_setup(&worker->setup, rounds_team->outline, rounds, token));
    TRY(broadcast_text(rounds_team->team, &worker->setup, poll));
    TRY(apply_setup(worker));
    for (int member = 0; member < team_size(rounds_team->team); member++) {
        TRY(team_receive(rounds_team->team, member, CHANNEL_REPORTS, poll, &worker->letter));
        memcpy(&rounds_team->infos[member], worker->letter.bytes.data, sizeof(MemberInfo));
    }
    return STATUS_OK;
}

static Status group_members(RoundsTeam *rounds_team)
{
    const int size = team_size(rounds_team->team);
    for (int first = 0, placed = 0; first < size; first++) {
        DeviceGroup group = {.first_place = placed, .model = rounds_team->infos[first].model};
        bool is_new = true;
        for (size_t i = 0; i < rounds_team->groups.count; i++)
            is_new &= rounds_team->groups.items[i].model != group.model;
        for (int member = first; is_new && member < size; member++) {
            if (rounds_team->infos[member].model == group.model)
                rounds_team->worker->ordering[placed++] = member;
        }
        group.members = placed - group.first_place;
        if (is_new && !LIST_PUSH(rounds_team->groups, group))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

static Status place_token(OutputFolder *folder, PendingFile *token, const char **name)
{
    TRY(output_folder_begin_file(folder, OUTPUT_RECORD, token));
    TRY(pending_file_reveal(token));
    *name = strrchr(token->hidden_path, '/') + 1;
    return STATUS_OK;
}

Status rounds_team_start(RoundsTeam *rounds_team, Rounds *rounds, OutputFolder *folder, Poll poll)
{
    rounds_team->infos = calloc((size_t)team_size(rounds_team->team), sizeof *rounds_team->infos);
    if (!rounds_team->infos)
        return FAIL_NO_MEMORY();
    PendingFile token = {0};
    const char *name = "";
    Status status = rounds->saved_values.count ? place_token(folder, &token, &name) : STATUS_OK;
    if (status == STATUS_OK)
        status = exchange_infos(rounds_team, rounds, name, poll);
    pending_file_discard(&token);
    TRY(status);
    TRY(group_members(rounds_team));
    return broadcast_ordering(rounds_team->worker, poll);
}

Status rounds_team_dismiss(Team *team, Poll poll)
{
    Text text = {0};
    text_append_bytes(&text, &(TeamSetup){.dismisses = true}, sizeof(TeamSetup));
    Status status = text_status(&text);
    if (status == STATUS_OK)
        status = broadcast_text(team, &text, poll);
    text_free(&text);
    return status;
}

void rounds_team_free(RoundsTeam *rounds_team)
{
    free(rounds_team->infos);
    free(rounds_team->groups.items);
}
