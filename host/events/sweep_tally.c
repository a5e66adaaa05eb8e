#include "events/sweep_row.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void tally_begin_repetition(Tally *tally)
{
    row_free(&tally->now.last);
    text_free(&tally->now.widths);
    memset(&tally->now, 0, sizeof tally->now);
    tally->now.last.speed = NAN;
}

void tally_free(Tally *tally)
{
    tally_begin_repetition(tally);
    free(tally->seconds.items);
    free(tally->rates.items);
}

static Status add_number(SweepRow *row, const char *name, double number)
{
    return row_add(row, (offload_cell){name, NULL, number});
}

static Status add_text(SweepRow *row, const char *name, const char *text)
{
    return row_add(row, (offload_cell){name, text, NAN});
}

/* The event's fields of these names become cells, where it has them. */
#define ADD_FIELDS(row, event, ...) add_fields(row, event, (const char *const[]){__VA_ARGS__, NULL})

static Status add_fields(SweepRow *row, const offload_event *event, const char *const *names)
{
    for (bool is_count; *names; names++)
        TRY(row_add(row, event_cell(event, *names, &is_count)));
    return STATUS_OK;
}

/* A gemm job repeats its product itself. */
static Status take_product(Tally *tally, const offload_event *event)
{
    const offload_product *product = event->product;
    SweepRow *last = &tally->now.last;
    tally->now.computed |= !product->resumed;
    if (product->device->simulated) {
        tally->now.simulated_product = true;
        tally->now.flop = 2 * (double)product->m * (double)product->n * (double)product->k;
        tally->now.padding = product->padding;
    } else {
        last->speed = product->gflops;
        TRY(ADD_FIELDS(last, event, "seconds", "spread", "gflops", "issued_gflops"));
    }
    TRY(ADD_FIELDS(last, event, "padding", "block"));
    return add_text(last, "multiplies_in", product->native ? product->precision : "fp32");
}

static Status add_summary(SweepRow *row, const char *name, const char *suffix, double value)
{
    SCOPED_TEXT heading = {0};
    text_printf(&heading, "%s_%s", name, suffix);
    TRY(text_status(&heading));
    return row_add(row, (offload_cell){heading.data, isnan(value) ? "nan" : NULL, value});
}

static Status take_round(Tally *tally, const offload_round *round,
                         const offload_device_info *device)
{
    tally->now.computed |= round->resumed_matrices < round->matrices;
    tally->now.partial |= round->resumed_matrices > 0;
    if (!device->simulated || round->share_count) /* otherwise its model event has the time */
        tally->now.seconds += round->seconds;
    tally->now.bytes += (double)round->input_bytes;
    row_forget_outcome(&tally->now.last);
    for (size_t i = 0; i < round->summary_count; i++) {
        const offload_summary *summary = round->summaries[i];
        TRY(add_summary(&tally->now.last, summary->name, "mean", summary->mean));
        if (round->matrices > 1)
            TRY(add_summary(&tally->now.last, summary->name, "stderr", summary->standard_error));
    }
    return STATUS_OK;
}

/* A simulated time takes the place of the simulator's own. */
static void take_model(Tally *tally, const offload_model *model)
{
    const double seconds = model->modelled_us / 1e6;
    if (!model->simulated || (model->inference && tally->now.epoch.epoch))
        return;
    if (tally->now.epoch.epoch) {
        tally->seconds.items[tally->seconds.count - 1] = seconds;
        tally->now.cycles = (double)model->cycles;
    } else {
        tally->now.seconds += seconds;
        tally->now.cycles += (double)model->cycles;
    }
}

/* The rates are scaled to the median epoch at the end. */
static Status take_epoch(Tally *tally, const offload_event *event)
{
    const offload_epoch *epoch = event->epoch;
    SweepRow *last = &tally->now.last;
    tally->now.computed |= !epoch->resumed;
    tally->now.skipped_steps += epoch->skipped_steps;
    tally->now.epoch = *epoch;
    row_forget_outcome(last);
    TRY(add_text(last, "block", epoch->block));
    TRY(add_text(last, "multiplies_in", epoch->native ? epoch->precision : "fp32"));
    TRY(ADD_FIELDS(last, event, "loss", "accuracy", "test_loss", "test_accuracy", "test_r2",
                   "test_rmse"));
    TRY(add_number(last, "skipped_steps", (double)tally->now.skipped_steps));
    if (epoch->resumed && event->device->simulated) /* only the simulator's own time was kept */
        return STATUS_OK;
    return LIST_PUSH(tally->seconds, epoch->seconds) ? STATUS_OK : FAIL_NO_MEMORY();
}

/* "100 -> 96 or 112". */
static void take_layer(Tally *tally, const offload_layer *layer)
{
    Text *text = &tally->now.widths;
    const int64_t below = layer->below.outputs, above = layer->above.outputs;
    if (!below && !above)
        return;
    text_printf(text, "%s%" PRId64 " -> %" PRId64, text->length ? "; " : "", layer->outputs,
                below ? below : above);
    if (below && above)
        text_printf(text, " or %" PRId64, above);
}

static Status take_inference(Tally *tally, const offload_event *event)
{
    const offload_test *test = event->test;
    if (tally->now.epoch.epoch) /* the row is about the training */
        return STATUS_OK;
    tally->now.computed = true;
    if (!event->device->simulated) /* otherwise its model event has the time */
        tally->now.seconds += test ? test->seconds : event->prediction->seconds;
    tally->now.rows += (double)(test ? test->rows : event->prediction->rows);
    return ADD_FIELDS(&tally->now.last, event, "test_loss", "test_accuracy", "test_r2",
                      "test_rmse");
}

Status tally_event(Tally *tally, const offload_event *event)
{
    switch (event->kind) {
    case OFFLOAD_EVENT_GEMM: return take_product(tally, event);
    case OFFLOAD_EVENT_ROUND: return take_round(tally, event->round, event->device);
    case OFFLOAD_EVENT_MODEL: take_model(tally, event->model); return STATUS_OK;
    case OFFLOAD_EVENT_EPOCH: return take_epoch(tally, event);
    case OFFLOAD_EVENT_LAYER: take_layer(tally, event->layer); return STATUS_OK;
    case OFFLOAD_EVENT_TEST:
    case OFFLOAD_EVENT_PREDICT: return take_inference(tally, event);
    default: return STATUS_OK;
    }
}

Status tally_end_repetition(Tally *tally, bool warmup)
{
    const double seconds = tally->now.seconds;
    if (warmup)
        tally->seconds.count = 0;
    if (warmup || !tally->now.computed || seconds <= 0)
        return STATUS_OK;
    const double work = tally->now.rows > 0 ? tally->now.rows : tally->now.bytes / 1e9;
    const bool kept = LIST_PUSH(tally->rates, work / seconds) &&
                      (tally->now.partial || LIST_PUSH(tally->seconds, seconds));
    return kept ? STATUS_OK : FAIL_NO_MEMORY();
}

Status tally_fill_row(Tally *tally, SweepRow *row)
{
    const double seconds = timings_median(&tally->seconds);
    TRY(add_number(row, "seconds", seconds));
    TRY(add_number(row, "spread", timings_spread(&tally->seconds)));
    row->speed = tally->now.last.speed;
    const offload_epoch *epoch = &tally->now.epoch;
    if (epoch->epoch) {
        const double scale = epoch->seconds / seconds;
        row->speed = epoch->mcps * scale;
        TRY(add_number(row, "mcps", row->speed));
        TRY(add_number(row, "gflops", epoch->gflops * scale));
        TRY(add_number(row, "issued_gflops", epoch->gflops * scale / (1 - epoch->padding)));
        TRY(add_number(row, "padding", epoch->padding));
    } else if (tally->now.simulated_product) {
        row->speed = tally->now.flop / seconds / 1e9;
        TRY(add_number(row, "gflops", row->speed));
        TRY(add_number(row, "issued_gflops", row->speed / (1 - tally->now.padding)));
    } else if (tally->rates.count) {
        row->speed = timings_median(&tally->rates);
        TRY(add_number(row, tally->now.rows > 0 ? "rows_per_second" : "gbps", row->speed));
    }
    if (tally->now.cycles > 0 && !tally->now.partial)
        TRY(add_number(row, "simulated_cycles", tally->now.cycles));
    for (size_t i = 0; i < tally->now.last.cells.count; i++)
        TRY(row_add(row, *tally->now.last.cells.items[i]));
    const Text *widths = &tally->now.widths;
    TRY(text_status(widths));
    return add_text(row, "better_widths", widths->length ? widths->data : NULL);
}
