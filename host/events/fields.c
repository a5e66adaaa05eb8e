/* Each event's fields, in the order of its JSON. Scripts depend on these names: add fields, but
 * never change one. tests/test_events.py holds the tables to offload.h and to the docs. */
#include "events/fields.h"

#include "config/setting.h"

enum { JSON_FORMAT = 1 };

/* What is no plain copy of a member */

static void write_settings(JsonWriter *json, const void *owner)
{
    const offload_row *row = owner;
    json_open(json, '{');
    for (size_t i = 0; i < row->setting_count; i++)
        setting_write_json(row->settings[i]->parsed, json_key(json, row->settings[i]->path));
    json_close(json, '}');
}

static void write_versions(JsonWriter *json, const void *owner)
{
    (void)owner;
    json_put_integer(json_key(json, "format"), JSON_FORMAT);
    json_put_string(json_key(json, "version"), offload_version());
}

static void write_values(JsonWriter *json, const void *owner)
{
    const offload_result *result = owner;
    json_open(json, '{');
    for (size_t i = 0; i < result->value_count; i++)
        json_put_value(json_key(json, result->values[i]->form.name), result->values[i]);
    json_close(json, '}');
}

static void write_files(JsonWriter *json, const void *owner)
{
    const offload_result *result = owner;
    json_open(json, '{');
    for (size_t i = 0; i < result->file_count; i++)
        json_put_string(json_key(json, result->files[i]->input), result->files[i]->name);
    json_close(json, '}');
}

static void write_summaries(JsonWriter *json, const void *owner)
{
    const offload_round *round = owner;
    json_open(json, '{');
    for (size_t i = 0; i < round->summary_count; i++) {
        const offload_summary *summary = round->summaries[i];
        json_open(json_key(json, summary->name), '{');
        json_put_real(json_key(json, "mean"), summary->mean);
        json_put_real(json_key(json, "stderr"), summary->standard_error);
        json_close(json, '}');
    }
    json_close(json, '}');
}

static void write_core_rates(JsonWriter *json, const void *owner)
{
    const offload_epoch *epoch = owner;
    const double core_ghz = epoch->cores * epoch->ghz;
    json_put_real(json_key(json, "mcps_per_core"), epoch->mcps / epoch->cores);
    json_put_real(json_key(json, "gflops_per_core"), epoch->gflops / epoch->cores);
    if (epoch->ghz > 0) {
        json_put_real(json_key(json, "mcps_per_core_ghz"), epoch->mcps / core_ghz);
        json_put_real(json_key(json, "gflops_per_core_ghz"), epoch->gflops / core_ghz);
    }
}

static void write_outputs(JsonWriter *json, const void *owner)
{
    const offload_prediction *prediction = owner;
    if (prediction->values)
        json_put_value(json_key(json, "values"), prediction->values);
}

static void write_cells(JsonWriter *json, const void *owner)
{
    const offload_row *row = owner;
    for (size_t i = 0; i < row->cell_count; i++) {
        const offload_cell *cell = row->cells[i];
        json_key(json, cell->name);
        if (cell->text)
            json_put_string(json, cell->text);
        else if (cell_is_whole(cell))
            json_put_integer(json, (int64_t)cell->number);
        else
            json_put_real(json, cell->number);
    }
}

static void write_block_speeds(JsonWriter *json, const void *owner)
{
    const offload_block_timings *block_timings = owner;
    json_open(json_key(json, "gflops"), '{');
    for (size_t i = 0; i < block_timings->block_count; i++)
        json_put_real(json_key(json, block_timings->blocks[i]), block_timings->gflops[i]);
    json_close(json, '}');
    json_put_string(json_key(json, "usual"), block_timings->blocks[0]);
}

/* clang-format off */

/* `s` is the name of a struct without "offload_", and `m` is its member. */
#define AT(type, s, m) \
    {type, offsetof(offload_##s, m), __builtin_types_compatible_p(offload_##s, offload_event)}
#define MEMBER(s, m) AT(_Generic(((offload_##s *)0)->m, bool: MEMBER_BOOL, int: MEMBER_INT, \
    offload_status: MEMBER_INT, int64_t: MEMBER_INT64, uint64_t: MEMBER_INT64, double: MEMBER_REAL, \
    const char *: MEMBER_TEXT, const offload_device_info *: MEMBER_POINTER), s, m)
#define OF(m) AT(MEMBER_POINTER, event, m)
#define TABLE(table, ...) static const Field table[] = {__VA_ARGS__, {0}}

/* The lines of a table. Any further arguments say when the field is present. */
#define NAMED(key, s, m, ...) {key, .member = MEMBER(s, m), __VA_ARGS__}
#define FIELD(s, m, ...) NAMED(#m, s, m, __VA_ARGS__)
#define BYTES(s, m) {#m, .member = AT(MEMBER_BYTES, s, m)}
#define SHAPE(s) {"shape", .member = AT(MEMBER_SHAPE, s, shape), MEMBER(s, rank)}
#define STRUCT(key, s, m, table, ...) {key, AT(MEMBER_STRUCT, s, m), .fields = table, __VA_ARGS__}
#define POINTER(key, s, m, table, ...) {key, AT(MEMBER_POINTER, s, m), .fields = table, __VA_ARGS__}
#define DEVICE(s, ...) POINTER("device", s, device, device_fields, __VA_ARGS__)
#define LIST_OF(s, m, count, table, ...) \
    {#m, AT(MEMBER_LIST, s, m), MEMBER(s, count), .fields = table, __VA_ARGS__}
#define WRITTEN(key, function, ...) {key, .write = function, __VA_ARGS__}

#define OPTIONAL .optional = true
#define WHEN(s, m) .when = MEMBER(s, m)
#define UNLESS(s, m) .unless = MEMBER(s, m)
#define SEVERAL(s, m) .several = MEMBER(s, m)

/* Devices, and the start and end of a run */

TABLE(device_fields,
    FIELD(device_info, id),
    FIELD(device_info, kind),
    FIELD(device_info, name),
    FIELD(device_info, emulated),
    FIELD(device_info, simulated, OPTIONAL));

TABLE(listing_fields,
    POINTER(NULL, event, device, device_fields),
    FIELD(device_info, available),
    FIELD(device_info, reason),
    LIST_OF(device_info, blocks, block_count, NULL));

TABLE(run_fields, FIELD(row, run), WRITTEN("settings", write_settings));

TABLE(start_fields,
    WRITTEN(NULL, write_versions),
    DEVICE(event),
    FIELD(event, reason, OPTIONAL),
    POINTER(NULL, event, row, run_fields, OPTIONAL));

TABLE(done_fields,
    FIELD(totals, seconds),
    FIELD(totals, peak_memory_bytes),
    FIELD(totals, members, SEVERAL(totals, members)),
    NAMED("ranks", totals, processes, SEVERAL(totals, members)),
    FIELD(totals, frames, WHEN(totals, live)),
    FIELD(totals, p50_us, WHEN(totals, live)),
    FIELD(totals, p99_us, WHEN(totals, live)));

TABLE(error_fields,
    FIELD(error, status),
    FIELD(error, message),
    FIELD(error, file, OPTIONAL),
    FIELD(error, line, OPTIONAL),
    FIELD(error, setting, OPTIONAL));

TABLE(notice_fields, NAMED("message", event, notice));

/* Rounds and products */

TABLE(result_fields,
    FIELD(result, round),
    FIELD(result, matrix),
    WRITTEN("values", write_values),
    WRITTEN("files", write_files, WHEN(result, file_count)),
    FIELD(result, resumed, OPTIONAL),
    DEVICE(result, OPTIONAL),
    POINTER("device", result, earlier_device, device_fields, OPTIONAL, UNLESS(result, device)),
    NAMED("rank", result, process_rank, WHEN(result, device)),
    FIELD(result, parts, SEVERAL(result, parts)));

TABLE(pass_fields, FIELD(counters, passes));
TABLE(launch_fields, FIELD(counters, launches));
TABLE(counter_fields,
    FIELD(counters, bytes_to_device),
    FIELD(counters, bytes_from_device),
    FIELD(counters, kernel_seconds),
    FIELD(counters, transfer_seconds));

TABLE(share_fields,
    DEVICE(share),
    NAMED("rank", share, process_rank),
    FIELD(share, matrices),
    FIELD(share, parts),
    FIELD(share, seconds));

TABLE(round_fields,
    FIELD(round, round),
    DEVICE(event),
    FIELD(event, reason, OPTIONAL),
    SHAPE(round),
    FIELD(round, matrices),
    FIELD(round, resumed_matrices, OPTIONAL),
    POINTER(NULL, round, counters, pass_fields),
    FIELD(round, seconds),
    FIELD(round, input_bytes),
    POINTER(NULL, round, counters, counter_fields),
    POINTER(NULL, round, counters, launch_fields),
    FIELD(round, bytes_exchanged, WHEN(round, share_count)),
    LIST_OF(round, shares, share_count, share_fields, WHEN(round, share_count)),
    WRITTEN("summary", write_summaries));

TABLE(product_fields,
    FIELD(product, m),
    FIELD(product, n),
    FIELD(product, k),
    DEVICE(product),
    FIELD(product, precision),
    FIELD(product, native),
    FIELD(product, block),
    FIELD(product, runs),
    FIELD(product, seconds),
    FIELD(product, spread),
    FIELD(product, gflops),
    FIELD(product, issued_gflops),
    FIELD(product, padding),
    FIELD(product, streamed),
    POINTER(NULL, product, counters, counter_fields),
    FIELD(product, resumed, OPTIONAL),
    POINTER(NULL, product, counters, launch_fields, UNLESS(product, resumed)));

TABLE(model_size_fields, NAMED("size", size, number));
TABLE(model_fields,
    FIELD(model, platform),
    FIELD(model, board),
    SHAPE(model),
    POINTER(NULL, event, size, model_size_fields, OPTIONAL),
    FIELD(model, modelled_us),
    FIELD(model, bound),
    FIELD(model, launch_us),
    FIELD(model, pcie_us),
    FIELD(model, memory_us),
    FIELD(model, compute_us),
    FIELD(model, units),
    FIELD(model, cycles),
    FIELD(model, simulated),
    FIELD(model, inference, OPTIONAL),
    FIELD(model, frames, OPTIONAL));

/* Networks */

TABLE(epoch_fields,
    FIELD(epoch, epoch),
    DEVICE(event),
    FIELD(epoch, samples),
    FIELD(epoch, loss),
    FIELD(epoch, accuracy, OPTIONAL),
    FIELD(epoch, seconds),
    FIELD(epoch, mcps),
    FIELD(epoch, gflops),
    WRITTEN(NULL, write_core_rates, WHEN(epoch, cores)),
    FIELD(epoch, block),
    FIELD(epoch, padding),
    FIELD(epoch, precision),
    FIELD(epoch, native),
    FIELD(epoch, test_loss, WHEN(epoch, tested)),
    FIELD(epoch, test_accuracy, OPTIONAL, WHEN(epoch, tested)),
    FIELD(epoch, test_r2, OPTIONAL, WHEN(epoch, tested)),
    FIELD(epoch, test_rmse, OPTIONAL, WHEN(epoch, tested)),
    FIELD(epoch, loss_scale, WHEN(epoch, scaled)),
    FIELD(epoch, skipped_steps, WHEN(epoch, scaled)),
    FIELD(epoch, resumed, OPTIONAL),
    FIELD(epoch, launches, UNLESS(epoch, resumed)));

TABLE(width_fields, FIELD(width, outputs), FIELD(width, gflops));
TABLE(layer_fields,
    FIELD(layer, layer),
    DEVICE(event),
    FIELD(layer, inputs),
    FIELD(layer, outputs),
    FIELD(layer, block),
    FIELD(layer, padding),
    FIELD(layer, gflops, OPTIONAL),
    STRUCT("below", layer, below, width_fields, WHEN(layer, below.outputs)),
    STRUCT("above", layer, above, width_fields, WHEN(layer, above.outputs)));

TABLE(test_fields,
    FIELD(test, rows),
    NAMED("test_loss", test, loss),
    NAMED("test_accuracy", test, accuracy, OPTIONAL),
    FIELD(event, test_r2, OPTIONAL),
    FIELD(event, test_rmse, OPTIONAL),
    FIELD(test, seconds));

TABLE(prediction_fields,
    FIELD(prediction, rows),
    FIELD(prediction, seconds),
    WRITTEN(NULL, write_outputs),
    LIST_OF(prediction, labels, rows, NULL, OPTIONAL));

/* Sweeps */

TABLE(row_fields,
    FIELD(row, run),
    WRITTEN("settings", write_settings),
    FIELD(row, status),
    FIELD(row, reason, OPTIONAL),
    DEVICE(row, OPTIONAL),
    WRITTEN(NULL, write_cells),
    FIELD(row, resumed, OPTIONAL));

TABLE(sweep_fields,
    FIELD(sweep, fastest, OPTIONAL),
    LIST_OF(sweep, rows, row_count, row_fields));

/* Comparisons, and the self-test */

TABLE(size_fields,
    NAMED("size", size, number),
    FIELD(size, label),
    FIELD(size, round, OPTIONAL),
    SHAPE(size),
    FIELD(size, work),
    FIELD(size, unit));

TABLE(latency_fields,
    DEVICE(event),
    POINTER(NULL, latency, size, size_fields),
    FIELD(latency, runs),
    FIELD(latency, p50_us),
    FIELD(latency, p99_us),
    FIELD(latency, spread),
    FIELD(latency, throughput),
    FIELD(latency, setup_us),
    FIELD(latency, transfer_us),
    FIELD(latency, kernel_us),
    FIELD(latency, bytes_to_device),
    FIELD(latency, bytes_from_device),
    FIELD(latency, resident),
    FIELD(latency, max_error),
    FIELD(latency, tolerance),
    FIELD(latency, agrees),
    FIELD(latency, reference),
    FIELD(latency, worst_result, OPTIONAL),
    FIELD(latency, place, OPTIONAL));

TABLE(crossover_fields,
    NAMED("faster", crossover, device),
    FIELD(crossover, overtaken),
    POINTER(NULL, crossover, size, size_fields));

TABLE(verdict_fields,
    FIELD(verdict, fastest),
    FIELD(verdict, bottleneck),
    FIELD(verdict, agrees),
    FIELD(verdict, sentence));

TABLE(emulation_fields,
    FIELD(device_info, emulated),
    FIELD(device_info, simulated, OPTIONAL));

TABLE(finding_fields,
    FIELD(finding, section),
    FIELD(finding, name),
    FIELD(finding, verdict, OPTIONAL),
    FIELD(finding, value, OPTIONAL),
    FIELD(finding, limit, OPTIONAL),
    FIELD(finding, unit, OPTIONAL),
    FIELD(finding, detail, OPTIONAL),
    POINTER(NULL, event, device, emulation_fields, OPTIONAL));

/* Plans and tuning */

TABLE(figure_fields,
    FIELD(plan_figures, passes),
    BYTES(plan_figures, bytes),
    BYTES(plan_figures, bytes_to_device),
    BYTES(plan_figures, bytes_from_device),
    BYTES(plan_figures, memory_bytes),
    BYTES(plan_figures, device_memory_bytes),
    BYTES(plan_figures, disk_bytes),
    FIELD(plan_figures, padding),
    FIELD(plan_figures, predicted_seconds),
    FIELD(plan_figures, bound),
    FIELD(plan_figures, chosen));

TABLE(part_fields,
    FIELD(plan_part, name),
    FIELD(plan_part, first),
    FIELD(plan_part, count),
    FIELD(plan_part, matrices, OPTIONAL),
    SHAPE(plan_part),
    STRUCT(NULL, plan_part, figures, figure_fields));

TABLE(plan_fields,
    DEVICE(event),
    POINTER(NULL, event, row, run_fields, OPTIONAL),
    STRUCT(NULL, plan, figures, figure_fields),
    FIELD(plan, setup_seconds),
    FIELD(plan, compile_seconds),
    FIELD(plan, basis),
    FIELD(plan, refusal),
    LIST_OF(plan, parts, part_count, part_fields));

TABLE(steps_fields,
    DEVICE(event),
    POINTER(NULL, event, row, run_fields, OPTIONAL),
    LIST_OF(steps, lines, line_count, NULL));

TABLE(rate_fields,
    DEVICE(event),
    FIELD(rates, threads),
    FIELD(rates, setup_seconds, OPTIONAL),
    FIELD(rates, compile_seconds, OPTIONAL),
    FIELD(rates, launch_seconds, OPTIONAL),
    FIELD(rates, queued_seconds, OPTIONAL),
    FIELD(rates, read_rate, OPTIONAL),
    FIELD(rates, save_rate, OPTIONAL),
    FIELD(rates, upload_rate, OPTIONAL),
    FIELD(rates, download_rate, OPTIONAL),
    FIELD(rates, memory_rate, OPTIONAL),
    FIELD(rates, generate_rate, OPTIONAL),
    FIELD(rates, float32_rate, OPTIONAL),
    FIELD(rates, float64_rate, OPTIONAL),
    FIELD(rates, gflops, OPTIONAL));

TABLE(block_fields,
    DEVICE(event),
    FIELD(block_timings, m),
    FIELD(block_timings, n),
    FIELD(block_timings, k),
    FIELD(block_timings, transpose_a),
    FIELD(block_timings, transpose_b),
    FIELD(block_timings, precision),
    WRITTEN(NULL, write_block_speeds),
    NAMED("block", block_timings, chosen));

static const EventTable tables[] = {
    [OFFLOAD_EVENT_START] = {"start", .fields = start_fields},
    [OFFLOAD_EVENT_RESULT] = {"result", result_fields, OF(result)},
    [OFFLOAD_EVENT_ROUND] = {"round", round_fields, OF(round)},
    [OFFLOAD_EVENT_DONE] = {"done", done_fields, OF(totals)},
    [OFFLOAD_EVENT_ERROR] = {"error", error_fields, OF(error)},
    [OFFLOAD_EVENT_NOTICE] = {"notice", notice_fields, OF(notice)},
    [OFFLOAD_EVENT_PROGRESS] = {"progress", .fields = (const Field[]){{0}}},
    [OFFLOAD_EVENT_DEVICE] = {"device", listing_fields, OF(device)},
    [OFFLOAD_EVENT_EPOCH] = {"epoch", epoch_fields, OF(epoch)},
    [OFFLOAD_EVENT_LAYER] = {"layer", layer_fields, OF(layer)},
    [OFFLOAD_EVENT_TEST] = {"test", test_fields, OF(test)},
    [OFFLOAD_EVENT_PREDICT] = {"predict", prediction_fields, OF(prediction)},
    [OFFLOAD_EVENT_GEMM] = {"gemm", product_fields, OF(product)},
    [OFFLOAD_EVENT_ROW] = {"row", row_fields, OF(row)},
    [OFFLOAD_EVENT_SWEEP] = {"sweep", sweep_fields, OF(sweep)},
    [OFFLOAD_EVENT_MODEL] = {"model", model_fields, OF(model)},
    [OFFLOAD_EVENT_SELFTEST] = {"selftest", finding_fields, OF(finding)},
    [OFFLOAD_EVENT_LATENCY] = {"latency", latency_fields, OF(latency)},
    [OFFLOAD_EVENT_CROSSOVER] = {"crossover", crossover_fields, OF(crossover)},
    [OFFLOAD_EVENT_VERDICT] = {"verdict", verdict_fields, OF(verdict)},
    [OFFLOAD_EVENT_PLAN] = {"plan", plan_fields, OF(plan)},
    [OFFLOAD_EVENT_RATES] = {"rates", rate_fields, OF(rates)},
    [OFFLOAD_EVENT_BLOCKS] = {"blocks", block_fields, OF(block_timings)},
    [OFFLOAD_EVENT_STEPS] = {"steps", steps_fields, OF(steps)},
};
/* clang-format on */

const EventTable *event_table(offload_event_kind kind)
{
    return (size_t)kind < COUNT_OF(tables) ? &tables[kind] : NULL;
}

void json_device_member(JsonWriter *json, const offload_device_info *device)
{
    json_put_object(json_key(json, "device"), device_fields, device);
}
