/* Answers a live stream of samples. Only a record with more rows than any before it makes the loop
 * allocate. */
#include "mlp/job.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Of the memory budget, for a record and again for its answer. */
enum { RECORD_SHARE = 4 };

typedef struct {
    JobRun *run;
    const MlpTask *task;
    Inference *inference;
    FrameReader reader;
    Latencies latencies; /* from a record's arrival until its answer is flushed */
    LIST(float) outputs;
    Strings labels;
    LIST(NumberText) numbers;
    GrowingFile table; /* predictions.csv, which has each answer before the listener */
    Text lines;
    uint64_t rows; /* that have been answered */
} Server;

static void append_heading(Server *server)
{
    const Model *model = &server->task->model;
    if (server->table.size)
        return;
    if (model->classifier) {
        append_label_heading(model, &server->lines);
        return;
    }
    text_append(&server->lines, "row");
    for (uint64_t i = 0; i < network_outputs(&model->network); i++)
        text_printf(&server->lines, ",output_%" PRIu64, i);
    text_append(&server->lines, "\n");
}

static void append_output_row(const float *outputs, uint64_t width, uint64_t row, Text *lines)
{
    text_append(lines, integer_text((int64_t)row).text);
    for (uint64_t i = 0; i < width; i++) {
        text_append(lines, ",");
        text_append(lines, real_text(outputs[i]).text);
    }
    text_append(lines, "\n");
}

static Status append_answer(Server *server, const float *outputs, uint64_t rows)
{
    if (!server->table.folder) {
        server->rows += rows;
        return STATUS_OK;
    }
    append_heading(server);
    const uint64_t width = network_outputs(&server->task->model.network);
    for (uint64_t i = 0; i < rows; i++, server->rows++, outputs += width) {
        if (server->task->model.classifier)
            append_label_row(&server->task->model, server->rows, outputs, &server->lines);
        else
            append_output_row(outputs, width, server->rows, &server->lines);
    }
    return growing_file_append(&server->table, &server->lines);
}

static Status make_room(Server *server, uint64_t rows)
{
    const uint64_t width = network_outputs(&server->task->model.network);
    const uint64_t row_bytes = width * sizeof(float) + sizeof(char *) + sizeof(NumberText);
    if (rows > max_u64(server->task->placement.memory / RECORD_SHARE / row_bytes, 1))
        return FAIL(STATUS_INVALID,
                    "the answer to its %" PRIu64 " rows is too large for the memory "
                    "budget; send fewer rows at a time, or raise --memory",
                    rows);
    const bool reserved =
        list_reserve(&server->outputs.items, &server->outputs.capacity, rows * width,
                     sizeof(float)) &&
        list_reserve((void *)&server->labels.items, &server->labels.capacity, rows,
                     sizeof(char *)) &&
        list_reserve(&server->numbers.items, &server->numbers.capacity, rows, sizeof(NumberText));
    return reserved ? STATUS_OK : FAIL_NO_MEMORY();
}

/* Gives the answer its rows, and its values their shape. */
static Status compute(Server *server, offload_prediction *answer, offload_value *values)
{
    const Model *model = &server->task->model;
    const uint64_t inputs = model->network.widths[0], outputs = network_outputs(&model->network);
    Rows rows;
    bool single;
    TRY(rows_to_predict(&server->reader.frame, inputs, "it", &rows, &single));
    TRY(make_room(server, max_u64(rows.count, 1)));
    TRY(inference_run(server->inference, &rows, "in it", server->task->poll,
                      server->outputs.items));
    for (uint64_t row = 0; model->classifier && row < rows.count; row++)
        server->labels.items[row] =
            class_label(model, server->outputs.items + row * outputs, &server->numbers.items[row]);
    *values = (offload_value){.form = {.name = "values", .dtype = OFFLOAD_FLOAT32},
                              .data = server->outputs.items};
    if (!single)
        values->form.shape[values->form.rank++] = (int64_t)rows.count;
    values->form.shape[values->form.rank++] = (int64_t)outputs;
    *answer = (offload_prediction){(int64_t)rows.count, 0, values,
                                   model->classifier ? server->labels.items : NULL};
    return STATUS_OK;
}

static Status answer_record(Server *server)
{
    const double start = clock_seconds();
    offload_prediction answer;
    offload_value values;
    const Status status = compute(server, &answer, &values);
    if (status != STATUS_OK && status != STATUS_STOPPED)
        frame_reader_blame(&server->reader, server->reader.finished);
    TRY(status);
    answer.seconds = rint((clock_seconds() - start) * 1e9) / 1e9; /* which prints fast */
    TRY(append_answer(server, values.data, (uint64_t)answer.rows));
    TRY(job_run_send(server->run,
                     (offload_event){.kind = OFFLOAD_EVENT_PREDICT, .prediction = &answer}));
    TRY(poll_caller(server->task->poll));
    latencies_add(&server->latencies, clock_seconds() - start);
    return STATUS_OK;
}

static Status answer_records(Server *server)
{
    /* One run beforehand, so that the first record does not wait for the weights to be packed. */
    Inference *inference = server->inference;
    const Poll poll = server->task->poll;
    memset(inference->inputs, 0, inference->model->network.widths[0] * sizeof(float));
    TRY(predictor_run(inference->predictor, inference->inputs, 1, inference->outputs));
    timeline_start(server->task->placement.device->timeline);
    TRY(poll_caller(poll));
    for (FrameOutcome outcome = FRAME_READY; outcome != FRAME_END;) {
        TRY(frame_reader_next(&server->reader, &outcome));
        if (outcome == FRAME_INTERRUPTED)
            TRY(poll_caller(poll));
        if (outcome == FRAME_READY)
            TRY(answer_record(server));
    }
    if (!server->table.folder)
        return STATUS_OK;
    append_heading(server);
    return growing_file_finish(&server->table, &server->lines);
}

Status mlp_serve(MlpJob *job, uint64_t *rows)
{
    const MlpSettings *settings = &job->settings;
    Server server = {job->run, &job->task, &job->inference,
                     .reader = {settings->feed, STDIN_FILENO,
                                settings->has_raw_frames ? &settings->raw_frame : NULL,
                                .largest_buffer = job->task.placement.memory / RECORD_SHARE,
                                .poll = job->task.poll},
                     .table = {job->run->folder, .name = PREDICTIONS_TABLE}};
    const Status status = answer_records(&server);
    job_run_take_latencies(job->run, &server.latencies);
    *rows = server.rows;
    frame_reader_free(&server.reader);
    growing_file_free(&server.table);
    text_free(&server.lines);
    free(server.outputs.items);
    free((void *)server.labels.items);
    free(server.numbers.items);
    return status;
}
