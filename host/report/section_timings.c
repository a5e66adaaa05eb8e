#include "report/heat_map.h"
#include "report/sections.h"

#include <inttypes.h>
#include <stdlib.h>

/* How the steps' sizes run. */
typedef struct {
    const Timing *first, *smallest,
        *largest; /* the first of the smallest, the last of the largest */
    bool several; /* steps */
    bool repeats; /* two of them have one size */
} Sizes;

static Sizes survey(const Digest *digest)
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

void put_excerpt_note(const Excerpt *excerpt, const char *what, Text *page)
{
    if (excerpt->halvings)
        text_printf(page, "<p class=\"note\">One %s in %" PRIu64 " is shown, and the last.</p>\n",
                    what, (uint64_t)1 << excerpt->halvings);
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
        chart_add_series(&chart, digest->sources.items[i].id, i, digest->sources.items[i].nature);
        FOR_EXCERPT (Timing, timing, &digest->timings) {
            const double x = by_size ? timing->work : (double)timing->round;
            if (timing->source == i)
                chart_add_point(&chart, (Point){x, timing->seconds, timing->p99});
        }
    }
    html_open_section(page, by_size ? "Latency against size" : "Latency by round",
                      digest->compares
                          ? "From inputs in host memory to results in host memory, without set-up. "
                            "A point is the median, and its whisker reaches the 99th percentile."
                          : "Each round's time over its matrices: opening, reading, computing and "
                            "saving, but not compiling.");
    chart_draw(&chart, page);
    put_excerpt_note(&digest->timings, digest->compares ? "size" : "round", page);
    html_close_section(page);
}

/* Names the combinations of a sweep, and shapes that their work does not tell apart. */
static void put_latency_map(const Digest *digest, Text *page)
{
    HeatMap map = {"Median", "", "device", UNIT_SECONDS, true, {0}};
    FOR_EXCERPT (Timing, timing, &digest->timings) {
        const Source *source = &digest->sources.items[timing->source];
        page->failed |= !LIST_PUSH(map.cells, (HeatCell){timing->label, source->id, timing->seconds,
                                                         source->nature, NULL});
    }
    html_open_section(page, "Latency by device", "The stronger the colour, the shorter the time.");
    heat_map_draw(&map, page);
    html_close_section(page);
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
    chart_add_series(chart, source->id, timing->source, source->nature);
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
        LIST(double) samples = {0};
        FOR_EXCERPT (Timing, timing, &digest->timings) {
            if (timing->source == i && digest->sources.items[i].nature != NATURE_MODELLED)
                page->failed |= !LIST_PUSH(samples, timing->seconds);
        }
        distribution_add_samples(&chart, digest, i, samples.items, samples.count);
        free(samples.items);
    }
    chart_draw(&chart, page);
}

static void put_distributions(const Digest *digest, const Sizes *sizes, Text *page)
{
    const bool sampled = sizes->first->quantile_count > (digest->compares ? 0 : 1);
    if (!sampled && (!sizes->several || sizes_differ(sizes)))
        return;
    html_open_section(page, "Latency distribution",
                      "A steep curve is a steady time, and a long top is a slow tail.");
    text_append(page, "<div class=\"pair\">");
    if (sampled && sizes->smallest->step != sizes->largest->step)
        put_distribution_at(digest, sizes->smallest, page);
    (sampled ? put_distribution_at : put_distribution_of_rounds)(digest, sizes->largest, page);
    text_append(page, "</div>");
    html_close_section(page);
}

static void put_row(const Digest *digest, const Timing *timing, bool of_rounds, Text *page)
{
    const Source *source = &digest->sources.items[timing->source];
    html_next_row(page);
    if (of_rounds)
        html_cell(page, (double)timing->round, UNIT_COUNT);
    html_text_cell(page, timing->label);
    html_name_cell(page, source->id, source->nature);
    html_cell(page, timing->runs, UNIT_COUNT);
    html_cell(page, timing->seconds, UNIT_SECONDS);
    if (digest->compares)
        html_cell(page, timing->p99, UNIT_SECONDS);
    if (!of_rounds)
        html_cell(page, timing->spread, UNIT_SHARE);
    html_cell(page, timing->work / timing->seconds,
              digest->work_unit == UNIT_BYTES ? UNIT_BYTE_RATE : UNIT_FLOP_RATE);
    html_cell(page, timing->transfer, UNIT_SECONDS);
    html_cell(page, timing->kernel, UNIT_SECONDS);
    if (!digest->compares)
        return;
    html_cell(page, timing->setup, UNIT_SECONDS);
    if (source->nature == NATURE_MODELLED)
        text_append(page, "<td>\u2013</td>");
    else
        text_printf(page,
                    timing->disagrees ? "<td class=\"bad\">%.2g: disagrees</td>" : "<td>%.2g</td>",
                    timing->max_error);
}

static void put_table(const Digest *digest, Text *page)
{
    const bool of_rounds = digest->rounds > 0;
    const bool folded = digest->timings.count > 20 && !digest->disagreements;
    html_open_section(page, "Times", NULL);
    html_open_table(page, folded ? "Show the table" : NULL);
    html_headings(page, of_rounds          ? "Round|<Size|<Device|Matrices|Each"
                        : digest->compares ? "<Size|<Device|Runs|p50|p99|Spread"
                                           : "<m x n x k|<Device|Runs|Median|Spread");
    html_headings(page, "Throughput|Transfer|Kernel");
    html_headings(page, digest->compares ? "Set-up|Error" : "");
    FOR_EXCERPT (Timing, timing, &digest->timings)
        put_row(digest, timing, of_rounds, page);
    html_close_table(page, folded);
    html_close_section(page);
}

void put_timings(const Digest *digest, Text *page)
{
    if (!digest->timings.count)
        return;
    const Sizes sizes = survey(digest);
    if (digest->compares ? sizes_differ(&sizes) : sizes.several)
        put_latency_chart(digest, &sizes, page);
    if (digest->compares && (digest->sweeps || sizes.repeats))
        put_latency_map(digest, page);
    put_distributions(digest, &sizes, page);
    put_time_split(digest, page);
    put_table(digest, page);
}
