#include "rounds/muster.h"

#include "core/order.h"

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

static Status broadcast_seats(Worker *worker, Poll poll)
{
    Team *team = worker->place.team;
    return team_broadcast(team, worker->seats, (size_t)team_size(team) * sizeof(int), poll);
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

/* Whether the device and the budgets can take every recipe. It opens no file. */
static Status try_recipes(Rounds *rounds, const InputForm *forms, uint64_t count)
{
    MatrixInputs matrix = {.count = rounds->inputs.list.count};
    matrix.arrays = calloc(matrix.count + 1, sizeof *matrix.arrays);
    Status status = matrix.arrays ? STATUS_OK : FAIL_NO_MEMORY();
    for (uint64_t at = 0; status == STATUS_OK && at < count; at += matrix.count) {
        for (size_t i = 0; i < matrix.count; i++)
            matrix.arrays[i] = (Tensor){.dtype = forms[at + i].dtype, .shape = forms[at + i].shape};
        status = recipe_make(&rounds->recipe, &matrix);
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

static Status study_briefing(Worker *worker)
{
    const Workplace *place = &worker->place;
    const Briefing *briefing = (const Briefing *)worker->briefing.data;
    const InputForm *forms = (const InputForm *)(briefing + 1);
    worker->fingerprints = (const uint64_t *)(forms + briefing->form_count);
    worker->fingerprint_count = briefing->fingerprint_count;
    const Device *device = place->device;
    const Greeting greeting = {KEEP_DEVICE(&device->info), boot_id(), model_of(device),
                               device->queues_compute_apart ? (uint64_t)device->queue_count : 1};
    const bool on_another_machine =
        team_rank_of(place->team, team_member(place->team)) != 0 &&
        (!greeting.boot.text[0] || strcmp(greeting.boot.text, briefing->boot.text) != 0);

    TRY(rounds_create(&worker->settings, place->executor, &worker->rounds));
    TRY(check_matches(worker));
    if (team_member(place->team) > 0)
        TRY(try_recipes(&worker->rounds, forms, briefing->form_count));
    const char *token = (const char *)(worker->fingerprints + worker->fingerprint_count);
    TRY(visit_folder(worker, token, on_another_machine));
    return team_send(place->team, 0, CHANNEL_REPORTS, &greeting, sizeof greeting);
}

Status worker_follow(Worker *worker)
{
    TRY(broadcast_text(worker->place.team, &worker->briefing, worker->place.poll));
    if (((const Briefing *)worker->briefing.data)->dismisses)
        return STATUS_OK;
    TRY(study_briefing(worker));
    TRY(broadcast_seats(worker, worker->place.poll));
    return worker_serve(worker);
}

static Status write_briefing(Text *text, const Outline *outline, Rounds *rounds, const char *token)
{
    for (size_t i = 0; i < rounds->inputs.list.count; i++) {
        if (!LIST_PUSH(rounds->fingerprints, matches_fingerprint(&rounds->inputs.list.items[i])))
            return FAIL_NO_MEMORY();
    }
    const Briefing briefing = {outline->forms.count, rounds->fingerprints.count, boot_id(), false};
    text_append_bytes(text, &briefing, sizeof briefing);
    if (briefing.form_count) { /* a job may have no inputs */
        qsort(rounds->fingerprints.items, briefing.fingerprint_count, sizeof(uint64_t),
              ascending_u64);
        text_append_bytes(text, outline->forms.items, briefing.form_count * sizeof(InputForm));
        text_append_bytes(text, rounds->fingerprints.items,
                          briefing.fingerprint_count * sizeof(uint64_t));
    }
    text_append(text, token);
    return text_status(text);
}

static Status exchange_greetings(Roster *roster, Rounds *rounds, const char *token, Poll poll)
{
    Worker *worker = roster->worker;
    TRY(write_briefing(&worker->briefing, roster->outline, rounds, token));
    TRY(broadcast_text(roster->team, &worker->briefing, poll));
    TRY(study_briefing(worker));
    for (int member = 0; member < team_size(roster->team); member++) {
        TRY(team_receive(roster->team, member, CHANNEL_REPORTS, poll, &worker->letter));
        memcpy(&roster->greetings[member], worker->letter.bytes.data, sizeof(Greeting));
    }
    return STATUS_OK;
}

static Status seat_members(Roster *roster)
{
    const int size = team_size(roster->team);
    for (int first = 0, seated = 0; first < size; first++) {
        Bench bench = {.first_seat = seated, .model = roster->greetings[first].model};
        bool is_new = true;
        for (size_t i = 0; i < roster->benches.count; i++)
            is_new &= roster->benches.items[i].model != bench.model;
        for (int member = first; is_new && member < size; member++) {
            if (roster->greetings[member].model == bench.model)
                roster->worker->seats[seated++] = member;
        }
        bench.members = seated - bench.first_seat;
        if (is_new && !LIST_PUSH(roster->benches, bench))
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

Status roster_muster(Roster *roster, Rounds *rounds, OutputFolder *folder, Poll poll)
{
    roster->greetings = calloc((size_t)team_size(roster->team), sizeof *roster->greetings);
    if (!roster->greetings)
        return FAIL_NO_MEMORY();
    PendingFile token = {0};
    const char *name = "";
    Status status = rounds->saved_values.count ? place_token(folder, &token, &name) : STATUS_OK;
    if (status == STATUS_OK)
        status = exchange_greetings(roster, rounds, name, poll);
    pending_file_discard(&token);
    TRY(status);
    TRY(seat_members(roster));
    return broadcast_seats(roster->worker, poll);
}

Status roster_dismiss(Team *team, Poll poll)
{
    Text text = {0};
    text_append_bytes(&text, &(Briefing){.dismisses = true}, sizeof(Briefing));
    Status status = text_status(&text);
    if (status == STATUS_OK)
        status = broadcast_text(team, &text, poll);
    text_free(&text);
    return status;
}

void roster_free(Roster *roster)
{
    free(roster->greetings);
    free(roster->benches.items);
}
