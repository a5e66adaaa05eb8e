/* Events as JSON Lines. Scripts depend on these names: add fields, but never change one. */
#include "backend/kinds.h"
#include "events/compare_json.h"
#include "events/events.h"
#include "events/json_parts.h"
#include "events/mlp_json.h"
#include "events/model_json.h"
#include "events/plan_json.h"
#include "events/sweep_json.h"
#include "io/number_text.h"

#include <math.h>
#include <string.h>

enum { JSON_FORMAT = 1 };

static void write_choice(JsonWriter *json, const offload_event *event)
{
    json_device_member(json, event->device);
    if (event->reason)
        json_put_string(json_key(json, "reason"), event->reason);
}

static void write_start(JsonWriter *json, const offload_event *event)
{
    json_put_integer(json_key(json, "format"), JSON_FORMAT);
    json_put_string(json_key(json, "version"), offload_version());
    write_choice(json, event);
    if (event->row)
        json_run_members(json, event->row);
}

static void write_result(JsonWriter *json, const offload_event *event)
{
    const offload_result *result = event->result;
    json_put_integer(json_key(json, "round"), result->round);
    json_put_integer(json_key(json, "matrix"), result->matrix);
    json_open(json_key(json, "values"), '{');
    for (size_t i = 0; i < result->value_count; i++)
        json_value(json_key(json, result->values[i]->form.name), result->values[i]);
    json_close(json, '}');
    if (result->file_count) {
        json_open(json_key(json, "files"), '{');
        for (size_t i = 0; i < result->file_count; i++)
            json_put_string(json_key(json, result->files[i]->input), result->files[i]->name);
        json_close(json, '}');
    }
    if (result->resumed)
        json_put_bool(json_key(json, "resumed"), true);
    if (result->device || result->earlier_device)
        json_device_member(json, result->device ? result->device : result->earlier_device);
    if (result->device)
        json_put_integer(json_key(json, "rank"), result->process_rank);
    if (result->parts > 1)
        json_put_integer(json_key(json, "parts"), result->parts);
}

static void write_counters(JsonWriter *json, const offload_counters *counters)
{
    json_put_integer(json_key(json, "bytes_to_device"), (int64_t)counters->bytes_to_device);
    json_put_integer(json_key(json, "bytes_from_device"), (int64_t)counters->bytes_from_device);
    json_put_real(json_key(json, "kernel_seconds"), counters->kernel_seconds);
    json_put_real(json_key(json, "transfer_seconds"), counters->transfer_seconds);
}

static void write_shares(JsonWriter *json, const offload_round *round)
{
    json_put_integer(json_key(json, "bytes_exchanged"), (int64_t)round->bytes_exchanged);
    json_open(json_key(json, "shares"), '[');
    for (size_t i = 0; i < round->share_count; i++) {
        const offload_share *share = round->shares[i];
        json_open(json, '{');
        json_device_member(json, share->device);
        json_put_integer(json_key(json, "rank"), share->process_rank);
        json_put_integer(json_key(json, "matrices"), share->matrices);
        json_put_integer(json_key(json, "parts"), share->parts);
        json_put_real(json_key(json, "seconds"), share->seconds);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_round(JsonWriter *json, const offload_event *event)
{
    const offload_round *round = event->round;
    const offload_counters *counters = round->counters;
    json_put_integer(json_key(json, "round"), round->round);
    write_choice(json, event);
    json_shape_member(json, round->rank, round->shape);
    json_put_integer(json_key(json, "matrices"), round->matrices);
    if (round->resumed_matrices)
        json_put_integer(json_key(json, "resumed_matrices"), round->resumed_matrices);
    json_put_integer(json_key(json, "passes"), counters->passes);
    json_put_real(json_key(json, "seconds"), round->seconds);
    json_put_integer(json_key(json, "input_bytes"), (int64_t)round->input_bytes);
    write_counters(json, counters);
    json_put_integer(json_key(json, "launches"), (int64_t)counters->launches);
    if (round->share_count)
        write_shares(json, round);
    json_open(json_key(json, "summary"), '{');
    for (size_t i = 0; i < round->summary_count; i++) {
        const offload_summary *summary = round->summaries[i];
        json_open(json_key(json, summary->name), '{');
        json_put_real(json_key(json, "mean"), summary->mean);
        json_put_real(json_key(json, "stderr"), summary->standard_error);
        json_close(json, '}');
    }
    json_close(json, '}');
}

static void write_product(JsonWriter *json, const offload_event *event)
{
    const offload_product *product = event->product;
    json_put_integer(json_key(json, "m"), product->m);
    json_put_integer(json_key(json, "n"), product->n);
    json_put_integer(json_key(json, "k"), product->k);
    json_device_member(json, product->device);
    json_put_string(json_key(json, "precision"), product->precision);
    json_put_bool(json_key(json, "native"), product->native);
    json_put_string(json_key(json, "block"), product->block);
    json_put_integer(json_key(json, "runs"), product->runs);
    json_put_real(json_key(json, "seconds"), product->seconds);
    json_put_real(json_key(json, "spread"), product->spread);
    json_put_real(json_key(json, "gflops"), product->gflops);
    json_put_real(json_key(json, "issued_gflops"), product->issued_gflops);
    json_put_real(json_key(json, "padding"), product->padding);
    json_put_bool(json_key(json, "streamed"), product->streamed);
    write_counters(json, product->counters);
    if (product->resumed)
        json_put_bool(json_key(json, "resumed"), true);
    else
        json_put_integer(json_key(json, "launches"), (int64_t)product->counters->launches);
}

static void write_done(JsonWriter *json, const offload_event *event)
{
    json_put_real(json_key(json, "seconds"), event->totals->seconds);
    json_put_integer(json_key(json, "peak_memory_bytes"),
                     (int64_t)event->totals->peak_memory_bytes);
    if (event->totals->members > 1) {
        json_put_integer(json_key(json, "members"), event->totals->members);
        json_put_integer(json_key(json, "ranks"), event->totals->processes);
    }
    if (!event->totals->live)
        return;
    json_put_integer(json_key(json, "frames"), (int64_t)event->totals->frames);
    json_put_real(json_key(json, "p50_us"), event->totals->p50_us);
    json_put_real(json_key(json, "p99_us"), event->totals->p99_us);
}

static void write_error(JsonWriter *json, const offload_event *event)
{
    const offload_error *error = event->error;
    json_put_integer(json_key(json, "status"), error->status);
    json_put_string(json_key(json, "message"), error->message);
    if (error->file)
        json_put_string(json_key(json, "file"), error->file);
    if (error->line)
        json_put_integer(json_key(json, "line"), error->line);
    if (error->setting)
        json_put_string(json_key(json, "setting"), error->setting);
}

static void write_notice(JsonWriter *json, const offload_event *event)
{
    json_put_string(json_key(json, "message"), event->notice);
}

static void write_device(JsonWriter *json, const offload_event *event)
{
    json_device_fields(json, event->device);
    json_put_bool(json_key(json, "available"), event->device->available);
    json_put_string(json_key(json, "reason"), event->device->reason);
    json_open(json_key(json, "blocks"), '[');
    for (size_t i = 0; i < event->device->block_count; i++)
        json_put_string(json, event->device->blocks[i]);
    json_close(json, ']');
}

static void write_finding(JsonWriter *json, const offload_event *event)
{
    const offload_finding *finding = event->finding;
    json_put_string(json_key(json, "section"), finding->section);
    json_put_string(json_key(json, "name"), finding->name);
    if (finding->verdict)
        json_put_string(json_key(json, "verdict"), finding->verdict);
    if (!isnan(finding->value))
        json_put_real(json_key(json, "value"), finding->value);
    if (!isnan(finding->limit))
        json_put_real(json_key(json, "limit"), finding->limit);
    if (finding->unit)
        json_put_string(json_key(json, "unit"), finding->unit);
    if (finding->detail)
        json_put_string(json_key(json, "detail"), finding->detail);
    if (event->device)
        json_put_bool(json_key(json, "emulated"), event->device->emulated);
    if (event->device && event->device->simulated)
        json_put_bool(json_key(json, "simulated"), true);
}

static const struct {
    const char *name;
    void (*write_fields)(JsonWriter *json, const offload_event *event);
} kinds[] = {
    [OFFLOAD_EVENT_START] = {"start", write_start},
    [OFFLOAD_EVENT_RESULT] = {"result", write_result},
    [OFFLOAD_EVENT_ROUND] = {"round", write_round},
    [OFFLOAD_EVENT_DONE] = {"done", write_done},
    [OFFLOAD_EVENT_ERROR] = {"error", write_error},
    [OFFLOAD_EVENT_NOTICE] = {"notice", write_notice},
    [OFFLOAD_EVENT_PROGRESS] = {"progress", NULL},
    [OFFLOAD_EVENT_DEVICE] = {"device", write_device},
    [OFFLOAD_EVENT_EPOCH] = {"epoch", json_epoch_fields},
    [OFFLOAD_EVENT_LAYER] = {"layer", json_layer_fields},
    [OFFLOAD_EVENT_TEST] = {"test", json_test_fields},
    [OFFLOAD_EVENT_PREDICT] = {"predict", json_predict_fields},
    [OFFLOAD_EVENT_GEMM] = {"gemm", write_product},
    [OFFLOAD_EVENT_MODEL] = {"model", json_model_fields},
    [OFFLOAD_EVENT_ROW] = {"row", json_row_fields},
    [OFFLOAD_EVENT_SWEEP] = {"sweep", json_sweep_fields},
    [OFFLOAD_EVENT_SELFTEST] = {"selftest", write_finding},
    [OFFLOAD_EVENT_LATENCY] = {"latency", json_latency_fields},
    [OFFLOAD_EVENT_CROSSOVER] = {"crossover", json_crossover_fields},
    [OFFLOAD_EVENT_VERDICT] = {"verdict", json_verdict_fields},
    [OFFLOAD_EVENT_PLAN] = {"plan", json_plan_fields},
    [OFFLOAD_EVENT_RATES] = {"rates", json_rates_fields},
    [OFFLOAD_EVENT_BLOCKS] = {"blocks", json_blocks_fields},
};

static bool is_complete(const offload_event *event)
{
    switch (event->kind) {
    case OFFLOAD_EVENT_START:
    case OFFLOAD_EVENT_DEVICE: return event->device;
    case OFFLOAD_EVENT_RESULT: return event->result;
    case OFFLOAD_EVENT_ROUND: return event->round && event->device;
    case OFFLOAD_EVENT_DONE: return event->totals;
    case OFFLOAD_EVENT_ERROR: return event->error;
    case OFFLOAD_EVENT_NOTICE: return event->notice;
    case OFFLOAD_EVENT_EPOCH: return event->epoch && event->device;
    case OFFLOAD_EVENT_LAYER: return event->layer && event->device;
    case OFFLOAD_EVENT_TEST: return event->test;
    case OFFLOAD_EVENT_PREDICT: return event->prediction;
    case OFFLOAD_EVENT_GEMM: return event->product;
    case OFFLOAD_EVENT_MODEL: return event->model;
    case OFFLOAD_EVENT_ROW: return event->row;
    case OFFLOAD_EVENT_SWEEP: return event->sweep && event->sweep->rows;
    case OFFLOAD_EVENT_SELFTEST: return event->finding;
    case OFFLOAD_EVENT_LATENCY: return event->latency && event->device;
    case OFFLOAD_EVENT_CROSSOVER: return event->crossover;
    case OFFLOAD_EVENT_VERDICT: return event->verdict;
    case OFFLOAD_EVENT_PLAN: return event->plan && event->device;
    case OFFLOAD_EVENT_RATES: return event->rates && event->device;
    case OFFLOAD_EVENT_BLOCKS: return event->block_timings && event->device;
    case OFFLOAD_EVENT_PROGRESS: return true;
    }
    return false;
}

Status event_write_json(const offload_event *event, offload_writer *writer, void *context)
{
    if (!is_complete(event))
        return FAIL(STATUS_INVALID,
                    "the event is of no known kind, or lacks the member for its kind");
    JsonWriter json;
    memset(&json, 0, offsetof(JsonWriter, buffer)); /* clearing that too would slow a stream */
    json.sink = writer;
    json.context = context;
    json_open(&json, '{');
    json_put_string(json_key(&json, "event"), kinds[event->kind].name);
    if (kinds[event->kind].write_fields)
        kinds[event->kind].write_fields(&json, event);
    json_close(&json, '}');
    return json_finish(&json) ? STATUS_OK : FAIL(STATUS_FAILED, "the writer refused the event");
}

offload_device_info kept_device_info(const KeptDevice *device)
{
    return (offload_device_info){.id = device->id,
                                 .kind = device->kind,
                                 .name = device->name,
                                 .emulated = device->emulated,
                                 .available = true,
                                 .simulated = is_simulator(device->id)};
}
