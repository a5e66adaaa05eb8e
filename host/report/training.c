/* Loss curves, and what the epochs took. */
#include "report/digest.h"

#define FIGURE(member) offsetof(offload_epoch, member)

void take_epoch(Digest *digest, const offload_event *event)
{
    const int64_t run = event->row ? event->row->run : 0;
    if (!digest->curve_count || digest->curves[digest->curve_count - 1].run != run) {
        if (digest->curve_count == MOST_CURVES)
            return;
        digest->curves[digest->curve_count++].run = run;
    }
    Epoch epoch = {(uint64_t)event->epoch->epoch - 1, digest_device(digest, event->device),
                   *event->epoch, NAN};
    epoch.figures.block = epoch.figures.precision = NULL;
    excerpt_add(digest, &digest->curves[digest->curve_count - 1].epochs, &epoch, sizeof epoch);
}

void take_modelled_epoch(Digest *digest, const offload_model *model)
{
    const Excerpt *epochs = &digest->curves[0].epochs;
    digest_board(digest, model);
    ((Epoch *)epochs->items)[epochs->count - 1].modelled_seconds = model->modelled_us * 1e-6;
}

void take_layer(Digest *digest, const offload_event *event)
{
    const offload_layer *layer = event->layer;
    const bool emulated = origin_of(event->device) == ORIGIN_EMULATED;
    HtmlTable *table = &digest->layers;
    html_next_row(table);
    html_cell(table, "Layer", (double)layer->layer, UNIT_COUNT);
    html_cell(table, "Inputs", (double)layer->inputs, UNIT_COUNT);
    html_cell(table, "Outputs", (double)layer->outputs, UNIT_COUNT);
    html_text_cell(table, "Block", layer->block, ORIGIN_HARDWARE);
    html_cell(table, "Padding", layer->padding, UNIT_SHARE);
    html_cell(table, emulated ? "Arithmetic (emulated)" : "Arithmetic", layer->gflops * 1e9,
              UNIT_FLOP_RATE);
}

static const Epoch *last_epoch(const Curve *curve)
{
    return (const Epoch *)curve->epochs.items + curve->epochs.count - 1;
}

static Origin origin_of_epoch(const Digest *digest, const Epoch *epoch)
{
    return digest->sources.items[epoch->source].origin;
}

/* `figure` is the offset of a double in offload_epoch. Positive values over a wide range make the
 * scale logarithmic. */
static void add_curve(Chart *chart, const Digest *digest, const Curve *curve, const char *name,
                      size_t figure)
{
    chart_add_series(chart, name, chart->series.count, origin_of_epoch(digest, last_epoch(curve)));
    double low = INFINITY, high = 0;
    FOR_EXCERPT (Epoch, epoch, &curve->epochs) {
        const double value = *(const double *)((const char *)&epoch->figures + figure);
        chart_add_point(chart, (Point){(double)epoch->figures.epoch, value, 0});
        low = fmin(low, value);
        high = fmax(high, value);
    }
    chart->y.logarithmic |= chart->y.unit == UNIT_NONE && low > 0 && high > 30 * low;
}

static Chart epoch_chart(const char *title, Unit unit)
{
    return (Chart){.x = {"epoch", UNIT_COUNT, false}, .y = {title, unit, false}};
}

static void put_curves(const Digest *digest, Chart chart, size_t training, size_t test, Text *page)
{
    const Curve *curve = digest->curves;
    add_curve(&chart, digest, curve, "training", training);
    if (last_epoch(curve)->figures.tested)
        add_curve(&chart, digest, curve, "test", test);
    chart_draw(&chart, page);
}

static void put_sweep_curves(Digest *digest, Text *page)
{
    Chart chart = epoch_chart("training loss", UNIT_NONE);
    for (size_t i = 0; i < digest->curve_count; i++) {
        const size_t run = (size_t)digest->curves[i].run;
        const Cells *settings =
            run <= digest->runs.count ? &digest->runs.items[run - 1].settings : &(Cells){0};
        SCOPED_TEXT name = {0};
        text_printf(&name, "run %zu", run);
        for (size_t k = 0; k < settings->count; k++)
            text_printf(&name, "%s%s", k ? ", " : ": ", settings->items[k].text);
        add_curve(&chart, digest, &digest->curves[i], digest_keep(digest, name.data), FIGURE(loss));
    }
    html_section(page, "Loss curves",
                 digest->runs.count > MOST_CURVES ? "Of the sweep's first runs." : NULL);
    chart_draw(&chart, page);
}

static void put_epoch_times(const Digest *digest, Text *page)
{
    Chart times = epoch_chart("time for an epoch", UNIT_SECONDS);
    Chart spread = distribution_chart(NULL, "time for an epoch");
    times.y.logarithmic = true;
    for (size_t i = 0; i < digest->sources.count; i++) {
        const Source *source = &digest->sources.items[i];
        SCOPED_MEMORY LIST(double) samples = {0};
        chart_add_series(&times, source->id, i, source->origin);
        FOR_EXCERPT (Epoch, epoch, &digest->curves[0].epochs) {
            const double number = (double)epoch->figures.epoch;
            if (source->origin == ORIGIN_MODELLED && !isnan(epoch->modelled_seconds))
                chart_add_point(&times, (Point){number, epoch->modelled_seconds, 0});
            if (epoch->source != i)
                continue;
            chart_add_point(&times, (Point){number, epoch->figures.seconds, 0});
            page->failed |= !LIST_PUSH(samples, epoch->figures.seconds);
        }
        distribution_add_samples(&spread, digest, i, samples.items, samples.count);
    }
    text_append(page, "<div class=\"pair\">");
    chart_draw(&times, page);
    chart_draw(&spread, page);
    text_append(page, "</div>");
}

static void put_epoch_table(const Digest *digest, Text *page)
{
    SCOPED(html_free_table) HtmlTable table = {0};
    FOR_EXCERPT (Epoch, epoch, &digest->curves[0].epochs) {
        const offload_epoch *figures = &epoch->figures;
        const Source *source = &digest->sources.items[epoch->source];
        html_next_row(&table);
        html_cell(&table, "Epoch", (double)figures->epoch, UNIT_COUNT);
        html_text_cell(&table, "Device", source->id, source->origin);
        html_cell(&table, "Loss", figures->loss, UNIT_NONE);
        html_cell(&table, "Accuracy", figures->accuracy, UNIT_SHARE);
        if (last_epoch(digest->curves)->figures.tested) {
            html_cell(&table, "Test loss", figures->test_loss, UNIT_NONE);
            html_cell(&table, "Test accuracy", figures->test_accuracy, UNIT_SHARE);
            html_cell(&table, "Test R²", figures->test_r2, UNIT_NONE);
            html_cell(&table, "Test RMSE", figures->test_rmse, UNIT_NONE);
        }
        html_cell(&table, "Time", figures->seconds, UNIT_SECONDS);
        html_cell(&table, "MCps", figures->mcps, UNIT_NONE);
        html_cell(&table, "Arithmetic", figures->gflops * 1e9, UNIT_FLOP_RATE);
    }
    html_put_table(page, &table, "Each epoch");
}

void put_training_tiles(const Digest *digest, Text *page)
{
    if (!digest->curve_count || digest->curves[0].run)
        return;
    const Epoch *epoch = last_epoch(digest->curves);
    const offload_epoch *last = &epoch->figures;
    const Origin origin = origin_of_epoch(digest, epoch);
    html_tile(page, "final loss", last->loss, UNIT_NONE, origin);
    html_tile(page, "test accuracy", last->tested ? last->test_accuracy : NAN, UNIT_SHARE, origin);
    html_tile(page, "test R²", last->tested ? last->test_r2 : NAN, UNIT_NONE, origin);
    html_tile(page, "in the last epoch", last->gflops * 1e9, UNIT_FLOP_RATE, origin);
}

void put_training(Digest *digest, Text *page)
{
    if (!digest->curve_count)
        return;
    if (digest->curves[0].run) {
        put_sweep_curves(digest, page);
        return;
    }
    html_section(page, "Loss curves",
                 "Training figures are means over an epoch's batches, each before its step.");
    text_append(page, "<div class=\"pair\">");
    put_curves(digest, epoch_chart("loss", UNIT_NONE), FIGURE(loss), FIGURE(test_loss), page);
    if (!isnan(last_epoch(digest->curves)->figures.accuracy))
        put_curves(digest, epoch_chart("accuracy", UNIT_SHARE), FIGURE(accuracy),
                   FIGURE(test_accuracy), page);
    text_append(page, "</div>");
    put_excerpt_note(&digest->curves[0].epochs, "epoch", page);

    html_section(page, "Speed", "Of training alone, without testing or saving.");
    put_epoch_times(digest, page);
    put_epoch_table(digest, page);
    if (digest->layers.row_count)
        html_put_table(page, &digest->layers, "Each layer");
}
