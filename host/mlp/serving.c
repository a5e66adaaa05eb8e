#include "mlp/serving.h"

#include "io/frame_reader.h"
#include "mlp/answer_table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Of the memory budget, for a record and again for its answer. */
enum { RECORD_SHARE = 4 };

typedef struct {
    const MlpTask *task;
    Inference *inference;
    FrameReader reader;
    AnswerTable table;
    LIST(float) outputs;
    LIST(const char *) labels;
    LIST(NumberText) numbers;
} Server;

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

static Status compute(Server *server, Answer *answer)
{
    const Model *model = &server->task->model;
    const uint64_t inputs = model->network.widths[0], outputs = network_outputs(&model->network);
    Rows rows;
    TRY(rows_to_predict(&server->reader.frame, inputs, "it", &rows, &answer->single));
    TRY(make_room(server, max_u64(rows.count, 1)));
    TRY(inference_run(server->inference, &rows, "in it", server->task->poll,
                      server->outputs.items));
    for (uint64_t row = 0; model->classifier && row < rows.count; row++)
        server->labels.items[row] =
            class_label(model, best_class(server->outputs.items + row * outputs, outputs),
                        &server->numbers.items[row]);
    answer->rows = rows.count;
    answer->outputs = server->outputs.items;
    answer->labels = model->classifier ? server->labels.items : NULL;
    return STATUS_OK;
}

static Status answer_record(Server *server, AnswerObserver observer, Latencies *latencies)
{
    const double start = clock_seconds();
    Answer answer;
    const Status status = compute(server, &answer);
    if (status != STATUS_OK && status != STATUS_STOPPED)
        frame_reader_blame(&server->reader, server->reader.finished);
    TRY(status);
    answer.seconds = rint((clock_seconds() - start) * 1e9) / 1e9; /* which prints fast */
    TRY(answer_table_add(&server->table, answer.outputs, answer.rows));
    TRY(observer.answer(observer.context, &answer));
    TRY(poll_caller(server->task->poll));
    latencies_add(latencies, clock_seconds() - start);
    return STATUS_OK;
}

static Status answer_records(Server *server, AnswerObserver observer, Latencies *latencies)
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
            TRY(answer_record(server, observer, latencies));
    }
    return answer_table_finish(&server->table);
}

Status serve(const MlpTask *task, Inference *inference, OutputFolder *folder,
             AnswerObserver observer, Latencies *latencies)
{
    const MlpSettings *settings = task->settings;
    Server server = {
        .task = task, .inference = inference, .table = answer_table_create(&task->model, folder)};
    server.reader = (FrameReader){.feed = settings->feed,
                                  .fd = STDIN_FILENO,
                                  .raw = settings->has_raw_frames ? &settings->raw_frame : NULL,
                                  .largest_buffer = task->placement.memory / RECORD_SHARE,
                                  .poll = task->poll};
    const Status status = answer_records(&server, observer, latencies);
    frame_reader_free(&server.reader);
    answer_table_free(&server.table);
    free(server.outputs.items);
    free((void *)server.labels.items);
    free(server.numbers.items);
    return status;
}
