/* A member's part of a split matrix. The first part makes the files, and names them once every
 * other has vouched for what it read. */
#include "rounds/worker.h"

#include "runtime/split.h"

static int member_of(const Worker *worker, int part)
{
    return worker->ordering[worker->order.first_place + part];
}

static Status send_to_part(void *context, int to, const void *bytes, uint64_t length)
{
    const Worker *worker = context;
    return team_send(worker->place.team, member_of(worker, to), CHANNEL_PARTIALS, bytes, length);
}

static Status receive_from_part(void *context, int from, Text *bytes)
{
    const Worker *worker = context;
    Message letter = {.bytes = *bytes};
    const Status status = team_receive(worker->place.team, member_of(worker, from),
                                       CHANNEL_PARTIALS, worker->place.poll, &letter);
    *bytes = letter.bytes;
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
                                                      &split, &worker->tally.counters));
}

static bool has_output_files(const Worker *worker)
{
    return output_needs(&worker->rounds.typed).files > 0;
}

static Status run_first_part(Worker *worker, Text *shared_files)
{
    Batch *batch = &worker->batch;
    MatrixOutputs *outputs = &batch->matrices[0].outputs;
    TRY(matrix_outputs_open(outputs, &worker->rounds.typed, batch->folder, batch->first));
    TRY(matrix_outputs_share(outputs, shared_files));
    for (int part = 1; has_output_files(worker) && part < worker->order.parts; part++)
        TRY(send_to_part(worker, part, shared_files->data, shared_files->length));
    TRY(compute_part(worker));
    for (int part = 1; part < worker->order.parts; part++) {
        TRY(receive_from_part(worker, part, &worker->letter.bytes));
        TRY(matrix_inputs_take_over_crcs(&batch->matrices[0].inputs, worker->place.poll,
                                         &worker->letter.bytes));
    }
    return batch_finish(batch);
}

static Status run_later_part(Worker *worker, Text *shared_files)
{
    OpenMatrix *matrix = worker->batch.matrices;
    if (has_output_files(worker))
        TRY(receive_from_part(worker, 0, shared_files));
    TRY(matrix_outputs_join(&matrix->outputs, &worker->rounds.typed, shared_files));
    TRY(compute_part(worker));
    TRY(matrix_inputs_verify(&matrix->inputs));
    Text *account = &worker->letter.bytes;
    TRY(matrix_inputs_hand_over_crcs(&matrix->inputs, worker->place.poll, account));
    matrix_inputs_close(&matrix->inputs);
    return send_to_part(worker, 0, text_string(account), account->length);
}

Status worker_run_part(Worker *worker)
{
    TRY(batch_open_inputs(&worker->batch, worker->order.first, 1));
    Text shared_files = {0};
    const Status status = worker->order.part ? run_later_part(worker, &shared_files)
                                             : run_first_part(worker, &shared_files);
    batch_close(&worker->batch);
    text_free(&shared_files);
    return status;
}
