/* Latencies, rounds, products and modelled times, all as Timings: against size, as distributions,
 * as bars of where the time goes, and in a table. */
#include "report/digest.h"

#include <stdio.h>

#define MICRO 1e-6

/* Sorts the samples, of which there are some, and multiplies them by `unit`. */
static void timing_set_quantiles(Timing *timing, double *samples, size_t count, double unit)
{
    qsort(samples, count, sizeof *samples, ascending_double);
    timing->quantile_count = min_u64(count, QUANTILES);
    const size_t gaps = max_u64(timing->quantile_count - 1, 1);
    for (size_t i = 0; i < timing->quantile_count; i++)
        timing->quantiles[i] = (float)(samples[i * (count - 1) / gaps] * unit);
}

static void take_samples(Digest *digest, Timing *timing, const double *samples, double unit)
{
    const size_t count = samples ? (size_t)timing->runs : 0;
    double *copy = count ? malloc(count * sizeof *copy) : NULL;
    digest->failed |= count && !copy;
    if (copy)
        timing_set_quantiles(timing, memcpy(copy, samples, count * sizeof *copy), count, unit);
    free(copy);
}

static Timing unknown_timing(uint64_t step, size_t source)
{
    return (Timing){step,          source,       .runs = NAN,     .p99 = NAN,
                    .spread = NAN, .setup = NAN, .max_error = NAN};
}

static void set_shape(Timing *timing, int rank, const int64_t *shape)
{
    snprintf(timing->label, sizeof timing->label, "%s", rank ? "" : "one number");
    for (int i = 0; i < rank; i++) {
        const size_t used = strlen(timing->label);
        snprintf(timing->label + used, sizeof timing->label - used, "%s%" PRId64, i ? " x " : "",
                 shape[i]);
    }
}

static void set_size(Digest *digest, Timing *timing, const offload_size *size)
{
    digest->work_unit = strcmp(size->unit, "bytes") == 0 ? UNIT_BYTES : UNIT_FLOP;
    timing->step = (uint64_t)size->number - 1;
    timing->round = size->round;
    timing->work = size->work;
    snprintf(timing->label, sizeof timing->label, "%s", size->label);
}

static Timing of_latency(Digest *digest, size_t source, const offload_latency *latency)
{
    Timing timing = {.source = source,
                     .runs = (double)latency->runs,
                     .seconds = latency->p50_us * MICRO,
                     .p99 = latency->p99_us * MICRO,
                     .spread = latency->spread,
                     .setup = latency->setup_us * MICRO,
                     .transfer = latency->transfer_us * MICRO,
                     .kernel = latency->kernel_us * MICRO,
                     .max_error = latency->max_error,
                     .disagrees = !latency->agrees};
    set_size(digest, &timing, latency->size);
    take_samples(digest, &timing, latency->samples_us, MICRO);
    digest->disagreements += timing.disagrees;
    return timing;
}

static Timing of_round(Digest *digest, size_t source, const offload_round *round)
{
    Timing timing = unknown_timing(digest->timings.count ? digest->latest.step + 1 : 0, source);
    timing.round = round->round;
    timing.runs = (double)(round->matrices - round->resumed_matrices);
    timing.work = (double)round->input_bytes / timing.runs;
    timing.seconds = round->seconds / timing.runs;
    timing.transfer = round->counters->transfer_seconds / timing.runs;
    timing.kernel = round->counters->kernel_seconds / timing.runs;
    set_shape(&timing, round->rank, round->shape);
    digest->work_unit = UNIT_BYTES;
    digest->model_runs = timing.runs;
    return timing;
}

static Timing of_product(Digest *digest, const offload_product *product)
{
    Timing timing = unknown_timing(0, digest_device(digest, product->device));
    timing.runs = (double)product->runs;
    timing.work = 2 * (double)product->m * (double)product->n * (double)product->k;
    timing.seconds = product->seconds;
    timing.spread = product->spread;
    timing.transfer = product->counters->transfer_seconds;
    timing.kernel = product->counters->kernel_seconds;
    set_shape(&timing, 3, (int64_t[]){product->m, product->n, product->k});
    take_samples(digest, &timing, product->samples, 1);
    digest->work_unit = UNIT_FLOP;
    digest->model_runs = 1;
    return timing;
}

static Timing of_model(Digest *digest, const offload_model *model, const offload_size *size)
{
    const Timing *emulated = &digest->latest;
    const double each = size ? MICRO : MICRO / digest->model_runs;
    Timing timing = unknown_timing(emulated->step, model->simulated ? emulated->source
                                                                    : digest_board(digest, model));
    if (model->simulated)
        timing.runs = emulated->runs;
    timing.round = emulated->round;
    timing.work = emulated->work;
    memcpy(timing.label, emulated->label, sizeof timing.label);
    if (size)
        set_size(digest, &timing, size);
    timing.seconds = model->modelled_us * each;
    timing.transfer = model->pcie_us * each;
    timing.kernel = (model->memory_us + model->compute_us) * each;
    return timing;
}

/* A simulated device's latency event already has its model's time. */
static bool has_own_row(const Digest *digest, const offload_event *event)
{
    return event->model->simulated ? !event->size : event->size || digest->timings.count;
}

/* The simulator's own time for a round or a product is left out, and the model event's takes its
 * place. */
void take_timing(Digest *digest, const offload_event *event)
{
    Timing timing;
    if (event->latency)
        timing = of_latency(digest, digest_device(digest, event->device), event->latency);
    else if (event->round && event->round->matrices > event->round->resumed_matrices)
        timing = of_round(digest, digest_device(digest, event->device), event->round);
    else if (event->product)
        timing = of_product(digest, event->product);
    else if (event->model && has_own_row(digest, event))
        timing = of_model(digest, event->model, event->size);
    else
        return;
    if (!event->model)
        digest->latest = timing;
    if (event->round && event->device->simulated && !event->round->share_count)
        return;
    if (event->product && event->product->device->simulated)
        return;
    excerpt_add(digest, &digest->timings, &timing, sizeof timing);
}

/* How the steps' sizes run. */
typedef struct {
    const Timing *first, *smallest,
        *largest; /* the first of the smallest, the last of the largest */
    bool several; /* steps */
    bool repeats; /* two of them have one size */
} Sizes;

static Sizes find_sizes(const Digest *digest)
{
    const Timing *first = (const Timing *)digest->timings.items;
    Sizes sizes = {first, first, first, false, false};
    FOR_EXCERPT (Timing, timing, &digest->timings) {
        sizes.several |= timing->step != first->step;
        sizes.smallest = timing->work < sizes.smallest->work ? timing : sizes.smallest;
        sizes.largest = timing->work >= sizes.largest->work ? timing : sizes.largest;
        for (const Timing *before = first; before < timing; before++)
            sizes.repeats |= before->step != timing->step && before->work == timing->work;
    }
    return sizes;
}

static bool sizes_differ(const Sizes *sizes)
{
    return sizes->largest->work > sizes->smallest->work;
}

static void put_latency_chart(const Digest *digest, const Sizes *sizes, Text *page)
{
    const bool by_size = sizes_differ(sizes);
    const bool of_bytes = digest->work_unit == UNIT_BYTES;
    Chart chart = {.x = {of_bytes ? "input of one matrix" : "arithmetic", digest->work_unit, true},
                   .y = {digest->compares ? "latency" : "time for one matrix", UNIT_SECONDS, true},
                   .dots_only = by_size && sizes->repeats};
    if (!by_size)
        chart.x = (Scale){.title = "round", .unit = UNIT_COUNT};
    for (size_t i = 0; i < digest->sources.count; i++) {
        chart_add_series(&chart, digest->sources.items[i].id, i, digest->sources.items[i].origin);
        FOR_EXCERPT (Timing, timing, &digest->timings) {
            const double x = by_size ? timing->work : (double)timing->round;
            if (timing->source == i)
                chart_add_point(&chart, (Point){x, timing->seconds, timing->p99});
        }
    }
    html_section(page, by_size ? "Latency against size" : "Latency by round",
                 digest->compares
                     ? "From inputs in host memory to results in host memory, without set-up. "
                       "A point is the median, and its whisker reaches the 99th percentile."
                     : "Each round's time over its matrices: opening, reading, computing and "
                       "saving, but not compiling.");
    chart_draw(&chart, page);
    put_excerpt_note(&digest->timings, digest->compares ? "size" : "round", page);
}

/* Names the combinations of a sweep, and shapes that their work does not tell apart. */
static void put_latency_map(const Digest *digest, Text *page)
{
    HeatMap map = {"Median", "", "device", UNIT_SECONDS, true, {0}};
    FOR_EXCERPT (Timing, timing, &digest->timings) {
        const Source *source = &digest->sources.items[timing->source];
        page->failed |= !LIST_PUSH(map.cells, (HeatCell){timing->label, source->id, timing->seconds,
                                                         source->origin, false});
    }
    html_section(page, "Latency by device", "The stronger the colour, the shorter the time.");
    heat_map_draw(&map, page);
}

Chart distribution_chart(const char *title, const char *time_title)
{
    return (Chart){.title = title,
                   .x = {time_title, UNIT_SECONDS, true},
                   .y = {"share that took no longer", UNIT_SHARE, false},
                   .lines_only = true};
}

static void distribution_add(Chart *chart, const Digest *digest, const Timing *timing)
{
    const Source *source = &digest->sources.items[timing->source];
    const double count = (double)timing->quantile_count;
    chart_add_series(chart, source->id, timing->source, source->origin);
    for (size_t i = 0; i < timing->quantile_count; i++) {
        const double time = timing->quantiles[i], rank = (double)i;
        if (timing->quantile_count == QUANTILES) {
            chart_add_point(chart, (Point){time, rank / (count - 1), 0});
            continue;
        }
        chart_add_point(chart, (Point){time, rank / count, 0}); /* a step for each sample */
        chart_add_point(chart, (Point){time, (rank + 1) / count, 0});
    }
}

void distribution_add_samples(Chart *chart, const Digest *digest, size_t source, double *seconds,
                              size_t count)
{
    Timing timing = {.source = source};
    if (count)
        timing_set_quantiles(&timing, seconds, count, 1);
    distribution_add(chart, digest, &timing);
}

static void put_distribution_at(const Digest *digest, const Timing *size, Text *page)
{
    Chart chart = distribution_chart(size->label, "latency");
    FOR_EXCERPT (Timing, timing, &digest->timings) {
        if (timing->step == size->step && timing->quantile_count)
            distribution_add(&chart, digest, timing);
    }
    chart_draw(&chart, page);
}

/* Rounds of one size are samples of one time. */
static void put_distribution_of_rounds(const Digest *digest, const Timing *size, Text *page)
{
    Chart chart = distribution_chart(size->label, "a round's time for one matrix");
    for (size_t i = 0; i < digest->sources.count; i++) {
        SCOPED_MEMORY LIST(double) samples = {0};
        FOR_EXCERPT (Timing, timing, &digest->timings) {
            if (timing->source == i && digest->sources.items[i].origin != ORIGIN_MODELLED)
                page->failed |= !LIST_PUSH(samples, timing->seconds);
        }
        distribution_add_samples(&chart, digest, i, samples.items, samples.count);
    }
    chart_draw(&chart, page);
}

static void put_distributions(const Digest *digest, const Sizes *sizes, Text *page)
{
    const bool sampled = sizes->first->quantile_count > (digest->compares ? 0 : 1);
    if (!sampled && (!sizes->several || sizes_differ(sizes)))
        return;
    html_section(page, "Latency distribution",
                 "A steep curve is a steady time, and a long top is a slow tail.");
    text_append(page, "<div class=\"pair\">");
    if (sampled && sizes->smallest->step != sizes->largest->step)
        put_distribution_at(digest, sizes->smallest, page);
    (sampled ? put_distribution_at : put_distribution_of_rounds)(digest, sizes->largest, page);
    text_append(page, "</div>");
}

enum { SIZES_COMPARED = 3, SIZES_OF_A_RUN = 6, SIZES_OF_A_SWEEP = 12 };

static const char *const parts[] = {"kernel", "transfer", "other"};

/* Queues overlap, so the device's times may add up to more than the whole. */
static void put_bar(const Timing *timing, Origin origin, Text *page)
{
    const double busy = timing->kernel + timing->transfer, whole = fmax(timing->seconds, busy);
    const double times[] = {timing->kernel, timing->transfer, whole - busy};
    text_printf(page, "<div class=\"bar %s\">", origin_name(origin));
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const double percent = 100 * times[i] / whole;
        if (!(percent >= 0.05))
            continue;
        text_printf(page, "<span class=\"%s\" style=\"width:%.2f%%\" title=\"%s: ", parts[i],
                    percent, parts[i]);
        html_figure(page, "", times[i], UNIT_SECONDS, "\">");
        if (percent >= 12)
            text_printf(page, "%.0f%%", percent);
        text_append(page, "</span>");
    }
    text_append(page, "</div>");
}

static void put_line(const Digest *digest, const Timing *timing, Text *page)
{
    const Source *source = &digest->sources.items[timing->source];
    html_name(page, "<div>", source->id, source->origin, "</div>");
    put_bar(timing, source->origin, page);
    html_figure(page, "<div class=\"total\">", timing->seconds, UNIT_SECONDS, "");
    if (!isnan(timing->setup))
        html_figure(page, " <small>set-up ", timing->setup, UNIT_SECONDS, "</small>");
    text_append(page, "</div>\n");
}

/* Whether a step is among `shown` that are spread evenly from the first to the last. */
static bool is_chosen(size_t index, size_t steps, size_t shown)
{
    for (size_t i = 0; i < shown; i++) {
        if (index == i * (steps - 1) / (shown - 1))
            return true;
    }
    return false;
}

static void put_time_split(const Digest *digest, Text *page)
{
    const Timing *timings = (const Timing *)digest->timings.items;
    const size_t shown = digest->sweeps              ? SIZES_OF_A_SWEEP
                         : digest->sources.count > 1 ? SIZES_COMPARED
                                                     : SIZES_OF_A_RUN;
    size_t steps = 1;
    for (size_t i = 1; i < digest->timings.count; i++)
        steps += timings[i].step != timings[i - 1].step;
    html_section(page, "Where the time goes",
                 "Kernel and transfer are by the device's clock. Where they overlap, the bar "
                 "shows their shares of the sum.");
    text_append(page, "<ul class=\"legend\"><li><b class=\"kernel\"></b>kernel</li>"
                      "<li><b class=\"transfer\"></b>transfer</li>"
                      "<li><b class=\"other\"></b>launching and the host</li></ul>\n"
                      "<div class=\"split\">");
    for (size_t i = 0, index = 0; i < digest->timings.count; i++) {
        const bool begins = i == 0 || timings[i].step != timings[i - 1].step;
        index += begins;
        if (!is_chosen(index - 1, steps, shown))
            continue;
        if (begins)
            html_wrap(page, "<h3>", timings[i].label, "</h3>");
        put_line(digest, &timings[i], page);
    }
    text_append(page, "</div>");
    if (steps > shown)
        text_printf(page, "<p class=\"note\">These are %zu of the table's %zu %s.</p>\n", shown,
                    steps, digest->compares ? "sizes" : "rounds");
}

static void add_row(const Digest *digest, const Timing *timing, HtmlTable *table)
{
    const Source *source = &digest->sources.items[timing->source];
    const bool of_rounds = digest->rounds > 0, compares = digest->compares;
    html_next_row(table);
    if (of_rounds)
        html_cell(table, "Round", (double)timing->round, UNIT_COUNT);
    html_text_cell(table, of_rounds || compares ? "Size" : "m x n x k", timing->label,
                   ORIGIN_HARDWARE);
    html_text_cell(table, "Device", source->id, source->origin);
    html_cell(table, of_rounds ? "Matrices" : "Runs", timing->runs, UNIT_COUNT);
    html_cell(table,
              of_rounds  ? "Each"
              : compares ? "p50"
                         : "Median",
              timing->seconds, UNIT_SECONDS);
    if (compares)
        html_cell(table, "p99", timing->p99, UNIT_SECONDS);
    if (!of_rounds)
        html_cell(table, "Spread", timing->spread, UNIT_SHARE);
    html_cell(table, "Throughput", timing->work / timing->seconds,
              digest->work_unit == UNIT_BYTES ? UNIT_BYTE_RATE : UNIT_FLOP_RATE);
    html_cell(table, "Transfer", timing->transfer, UNIT_SECONDS);
    html_cell(table, "Kernel", timing->kernel, UNIT_SECONDS);
    if (!compares)
        return;
    html_cell(table, "Set-up", timing->setup, UNIT_SECONDS);
    Text *error = html_column(table, "Error", false);
    if (source->origin == ORIGIN_MODELLED)
        text_append(error, "<td>\u2013</td>");
    else
        text_printf(error,
                    timing->disagrees ? "<td class=\"bad\">%.2g: disagrees</td>" : "<td>%.2g</td>",
                    timing->max_error);
}

static void put_table(const Digest *digest, Text *page)
{
    SCOPED(html_free_table) HtmlTable table = {0};
    FOR_EXCERPT (Timing, timing, &digest->timings)
        add_row(digest, timing, &table);
    const bool folded = digest->timings.count > 20 && !digest->disagreements;
    html_section(page, "Times", NULL);
    html_put_table(page, &table, folded ? "Show the table" : NULL);
}

void put_timings(const Digest *digest, Text *page)
{
    if (!digest->timings.count)
        return;
    const Sizes sizes = find_sizes(digest);
    if (digest->compares ? sizes_differ(&sizes) : sizes.several)
        put_latency_chart(digest, &sizes, page);
    if (digest->compares && (digest->sweeps || sizes.repeats))
        put_latency_map(digest, page);
    put_distributions(digest, &sizes, page);
    put_time_split(digest, page);
    put_table(digest, page);
}
