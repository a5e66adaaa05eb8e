/* A member of a team: computes the matrices, and the parts of them, that the leader orders. */
#include "core/trace.h"
#include "rounds/team.h"
#include "runtime/split.h"

#include <stdlib.h>
#include <string.h>

static int member_of(const Worker *worker, int part)
{
    return worker->ordering[worker->order.first_place + part];
}

static Status send_to_part(void *context, int to, const void *bytes, uint64_t length)
{
    const Worker *worker = context;
    return team_send(worker->run->team, member_of(worker, to), CHANNEL_PARTIALS, bytes, length);
}

static Status receive_from_part(void *context, int from, Text *bytes)
{
    const Worker *worker = context;
    Message message = {.bytes = *bytes};
    const Status status = team_receive(worker->run->team, member_of(worker, from), CHANNEL_PARTIALS,
                                       worker->poll, &message);
    *bytes = message.bytes;
    return status;
}

static Status compute_part(Worker *worker)
{
    Batch *batch = &worker->batch;
    const OpenMatrix *matrix = batch->matrices;
    const Binding binding = {matrix->inputs.arrays, matrix->outputs.arrays.items};
    const Split split = {.part = worker->order.part,
                         .parts = worker->order.parts,
                         .send = send_to_part,
                         .receive = receive_from_part,
                         .context = worker};
    return batch_judge_computing(batch,
                                 computation_run_part(worker->rounds.typed.computation, &binding,
                                                      &split, &batch->spent.counters));
}

static Status run_first_part(Worker *worker, Text *shared_files)
{
    Batch *batch = &worker->batch;
    MatrixOutputs *outputs = &batch->matrices[0].outputs;
    TRY(matrix_outputs_open(outputs, &worker->rounds.typed, batch->folder, batch->first));
    TRY(matrix_outputs_share(outputs, shared_files));
    for (int part = 1; worker->rounds.typed.files && part < worker->order.parts; part++)
        TRY(send_to_part(worker, part, shared_files->data, shared_files->length));
    TRY(compute_part(worker));
    for (int part = 1; part < worker->order.parts; part++) {
        TRY(receive_from_part(worker, part, &worker->message.bytes));
        TRY(matrix_inputs_take_over_crcs(&batch->matrices[0].inputs, worker->poll,
                                         &worker->message.bytes));
    }
    return batch_finish(batch);
}

static Status run_later_part(Worker *worker, Text *shared_files)
{
    OpenMatrix *matrix = worker->batch.matrices;
    if (worker->rounds.typed.files)
        TRY(receive_from_part(worker, 0, shared_files));
    TRY(matrix_outputs_join(&matrix->outputs, &worker->rounds.typed, shared_files));
    TRY(compute_part(worker));
    TRY(matrix_inputs_verify(&matrix->inputs));
    Text *account = &worker->message.bytes;
    TRY(matrix_inputs_hand_over_crcs(&matrix->inputs, worker->poll, account));
    matrix_inputs_close(&matrix->inputs);
    return send_to_part(worker, 0, text_string(account), account->length);
}

/* Puts the batch's finished matrices in the order's last report, and passes on `outcome`. */
static Status keep_finished(Worker *worker, Status outcome)
{
    static const char padding[sizeof(max_align_t)];
    Batch *batch = &worker->batch;
    for (size_t k = 0; k < batch->finished; k++) {
        const MatrixRecord *record = &batch->matrices[k].outputs.record;
        for (size_t i = 0; !batch->folder && i < record->values.count; i++) {
            const RecordedValue *recorded = &record->values.items[i];
            const uint64_t bytes = value_bytes(&recorded->value);
            if (recorded->reported && recorded->value.shape.rank > 0) {
                text_append_bytes(&worker->arrays, recorded->elements, bytes);
                text_append_bytes(&worker->arrays, padding,
                                  room_in_memory(&recorded->value) - bytes);
            }
        }
        matrix_record_put(record, &worker->records);
        worker->finished++;
    }
    batch_close(batch);
    return outcome;
}

/* The first part of a split matrix makes the files, and names them once every other has vouched for
 * what it read. */
static Status run_part(Worker *worker)
{
    if (worker->rounds.typed.lengths.count) /* the other parts have not measured them */
        typed_formula_clear(&worker->rounds.typed);
    TRY(batch_open_inputs(&worker->batch, worker->order.first, 1));
    SCOPED_TEXT shared_files = {0};
    return keep_finished(worker, worker->order.part ? run_later_part(worker, &shared_files)
                                                    : run_first_part(worker, &shared_files));
}

#define SECONDS_BETWEEN_REPORTS 0.25

/* `text` follows any arrays. A split matrix's work is counted by its first part. */
static Status send_report(Worker *worker, Report report, const char *text)
{
    report.work = worker->order.part ? 0 : worker->forecast.work_done;
    report.earlier_bytes = team_bytes_sent(worker->run->team) - worker->bytes_in_setup;
    worker->forecast.work_done = 0;
    worker->reported_at = clock_seconds();
    Text *outgoing = &worker->outgoing;
    text_clear(outgoing);
    text_append_bytes(outgoing, &report, sizeof report);
    text_append_bytes(outgoing, text_string(&worker->arrays), report.array_bytes);
    text_append(outgoing, text);
    TRY(text_status(outgoing));
    return team_send(worker->run->team, 0, CHANNEL_REPORTS, outgoing->data, outgoing->length);
}

static Status on_computing(void *context)
{
    Worker *worker = context;
    TRY(poll_caller(worker->poll));
    char *notice = worker->run->device->device->notice;
    if (notice[0]) {
        TRY(send_report(worker, (Report){.kind = REPORT_NOTICE}, notice));
        notice[0] = '\0';
    }
    if (worker->order.part || clock_seconds() - worker->reported_at < SECONDS_BETWEEN_REPORTS)
        return team_check(worker->run->team);
    return send_report(worker, (Report){.kind = REPORT_PROGRESS}, "");
}

static Status between_chunks(void *context, double done)
{
    Worker *worker = context;
    forecast_advance(&worker->forecast, done);
    return on_computing(worker);
}

bool worker_has_fingerprint(const Worker *worker, uint64_t fingerprint)
{
    return bsearch(&fingerprint, worker->fingerprints, worker->fingerprint_count,
                   sizeof fingerprint, ascending_u64);
}

static Status on_opened(void *worker, const MatrixInputs *matrix)
{
    const FileStamp *stamp = matrix->stamps.items;
    for (size_t i = 0; i < matrix->count; i++) {
        if (matrix->files[i] && !worker_has_fingerprint(worker, stamp_fingerprint(stamp++)))
            return status_at(FAIL(STATUS_FAILED,
                                  "%s has another size or modification time than the file that was "
                                  "checked; leave inputs alone until the run is over, and give "
                                  "every rank the same files (cp -p keeps times)",
                                  matrix->files[i]->path),
                             stamp[-1].place);
    }
    return STATUS_OK;
}

static Status while_unpacking(void *context)
{
    const Worker *worker = context;
    TRY(poll_caller(worker->poll));
    return team_check(worker->run->team);
}

Status worker_create(JobRun *run, const RoundsSettings *settings, Poll poll, Worker **worker)
{
    Worker *made = *worker = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    run->between_chunks = between_chunks;
    run->chunk_context = made;
    made->run = run;
    made->poll = poll;
    made->settings = *settings;
    made->settings.poll = (Poll){while_unpacking, made};
    made->records.fd = -1;
    made->batch.rounds = &made->rounds;
    made->batch.forecast = &made->forecast;
    made->batch.owner = (BatchOwner){on_computing, NULL, on_opened, made};
    made->settings.was_checked_elsewhere = team_rank_of(run->team, team_member(run->team)) > 0;
    made->ordering = calloc((size_t)team_size(run->team), sizeof *made->ordering);
    return made->ordering ? STATUS_OK : FAIL_NO_MEMORY();
}

void worker_free(Worker *worker)
{
    if (!worker)
        return;
    batch_free(&worker->batch);
    output_folder_close(worker->batch.folder);
    carrier_free(&worker->carrier);
    rounds_free(&worker->rounds);
    journal_close(&worker->records);
    text_free(&worker->setup);
    text_free(&worker->arrays);
    text_free(&worker->outgoing);
    text_free(&worker->message.bytes);
    free(worker->ordering);
    free(worker);
}

static Status report_on_order(Worker *worker, ReportKind kind)
{
    Text *records = &worker->records.unwritten;
    TRY(text_status(records));
    TRY(text_status(&worker->arrays));
    const Report report = {kind, worker->finished, (uint32_t)worker->order.parts,
                           worker->arrays.length, .spent = worker->batch.spent};
    const Status status = send_report(worker, report, text_string(records));
    text_clear(&worker->arrays);
    text_clear(records);
    worker->finished = 0;
    worker->batch.spent = (Spent){0};
    return status;
}

static Status take_order(Worker *worker, Poll poll)
{
    TRY(team_receive(worker->run->team, 0, CHANNEL_ORDERS, poll, &worker->message));
    memcpy(&worker->order, worker->message.bytes.data, sizeof worker->order);
    worker->reported_at = clock_seconds();
    return STATUS_OK;
}

/* A team that has failed delivers nothing more, so the leader hears of it first. */
static Status give_up(Worker *worker, Status failure)
{
    const Error error = *error_last();
    Status status = report_on_order(worker, REPORT_FAILED);
    while (status == STATUS_OK && worker->order.count)
        status = take_order(worker, (Poll){0});
    *error_last() = error;
    return failure;
}

static Status carry_out(Worker *worker)
{
    TRACE_FOR("order", "round", worker->order.first.round);
    if (worker->order.parts > 1)
        return run_part(worker);
    MatrixId next = worker->order.first;
    for (const uint64_t end = next.matrix + worker->order.count; next.matrix < end;
         next.matrix += worker->batch.count)
        TRY(keep_finished(worker, batch_run(&worker->batch, next, end - next.matrix)));
    return STATUS_OK;
}

Status worker_serve(Worker *worker)
{
    worker->bytes_in_setup = team_bytes_sent(worker->run->team);
    for (;;) {
        TRY(take_order(worker, worker->poll));
        if (!worker->order.count)
            return STATUS_OK;
        if (worker->order.kind != ORDER_COMPUTE) {
            TRY(worker->order.kind == ORDER_TAKE_STATES ? worker_take_states(worker)
                                                        : worker_send_states(worker));
            continue;
        }
        const Status status = carry_out(worker);
        if (status != STATUS_OK)
            return give_up(worker, status);
        TRY(report_on_order(worker, REPORT_DONE));
    }
}
