/* Readies a team for a rounds job. Whatever a member would refuse is found here, before the output
 * folder changes. */
#include "rounds/team.h"
#include "runtime/split.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

static bool has_forms_already(const Outline *outline, const TypedFormula *typed)
{
    const size_t inputs = typed->inputs->list.count;
    if (outline->forms.count < inputs)
        return false;
    for (size_t i = 0; i < inputs; i++) {
        const InputForm *last = &outline->forms.items[outline->forms.count - inputs + i];
        if (last->dtype != typed->types[i].dtype ||
            !shape_equal(&last->shape, &typed->types[i].shape))
            return false;
    }
    return true;
}

static Status add_forms(Outline *outline, const TypedFormula *typed)
{
    if (has_forms_already(outline, typed))
        return STATUS_OK;
    for (size_t i = 0; i < typed->inputs->list.count; i++)
        TRY(LIST_ADD(outline->forms, (InputForm){typed->types[i].dtype, typed->types[i].shape}));
    return STATUS_OK;
}

static uint64_t carried_bytes(const TypedFormula *typed)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < typed->values.count; i++) {
        const WantedValue *wanted = &typed->values.items[i];
        if (wanted->reported && wanted->value->shape.rank > 0)
            bytes += room_in_memory(wanted->value);
    }
    return typed->inputs->settings->has_output_folder ? 0 : bytes;
}

Status outline_add(Outline *outline, const AlikeMatrices *alike)
{
    const TypedFormula *typed = alike->typed;
    const size_t count = outline->stretches.count;
    if ((!count || outline->stretches.items[count - 1].first != alike->first.round) &&
        !LIST_PUSH(outline->stretches, (Stretch){.first = alike->first.round}))
        return FAIL_NO_MEMORY();
    Stretch *stretch = &outline->stretches.items[outline->stretches.count - 1];
    const uint64_t carried = carried_bytes(typed);
    stretch->work = fmax(stretch->work, work_of(typed_formula_cost(typed)) + (double)carried);
    stretch->useful_parts =
        max_u64(stretch->useful_parts, computation_useful_parts(typed->computation));
    stretch->stays_whole |= output_needs(typed).has_temporary_file;
    outline->carried_bytes = max_u64(outline->carried_bytes, carried);
    return add_forms(outline, typed);
}

void outline_free(Outline *outline)
{
    free(outline->stretches.items);
    free(outline->forms.items);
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
    if (team_member(worker->run->team) > 0)
        TRY(try_forms(&worker->rounds, forms, setup->form_count));
    const char *token = (const char *)(worker->fingerprints + worker->fingerprint_count);
    TRY(visit_folder(worker, token, on_another_machine));
    return team_send(worker->run->team, 0, CHANNEL_REPORTS, &info, sizeof info);
}

Status worker_follow(Worker *worker)
{
    TRY(broadcast_text(worker->run->team, &worker->setup, worker->poll));
    if (((const TeamSetup *)worker->setup.data)->dismisses)
        return STATUS_OK;
    TRY(apply_setup(worker));
    TRY(broadcast_ordering(worker, worker->poll));
    return worker_serve(worker);
}

static Status write_setup(Text *text, const Outline *outline, Rounds *rounds, const char *token)
{
    for (size_t i = 0; i < rounds->inputs.list.count; i++)
        TRY(LIST_ADD(rounds->fingerprints, matches_fingerprint(&rounds->inputs.list.items[i])));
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
        TRY(team_receive(rounds_team->team, member, CHANNEL_REPORTS, poll, &worker->message));
        memcpy(&rounds_team->infos[member], worker->message.bytes.data, sizeof(MemberInfo));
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

Status rounds_team_start(RoundsTeam *rounds_team, Rounds *rounds, OutputFolder *folder, Poll poll)
{
    rounds_team->infos = calloc((size_t)team_size(rounds_team->team), sizeof *rounds_team->infos);
    if (!rounds_team->infos)
        return FAIL_NO_MEMORY();
    SCOPED(pending_file_discard) PendingFile token = {0};
    if (rounds->saved_values.count) {
        TRY(output_folder_begin_file(folder, OUTPUT_RECORD, &token));
        TRY(pending_file_reveal(&token));
    }
    const char *name = rounds->saved_values.count ? strrchr(token.hidden_path, '/') + 1 : "";
    TRY(exchange_infos(rounds_team, rounds, name, poll));
    TRY(group_members(rounds_team));
    return broadcast_ordering(rounds_team->worker, poll);
}

Status rounds_team_dismiss(Team *team, Poll poll)
{
    SCOPED_TEXT text = {0};
    text_append_bytes(&text, &(TeamSetup){.dismisses = true}, sizeof(TeamSetup));
    TRY(text_status(&text));
    return broadcast_text(team, &text, poll);
}

void rounds_team_free(RoundsTeam *rounds_team)
{
    free(rounds_team->infos);
    free(rounds_team->groups.items);
}
