/* What a rounds job computed. */
#include "report/sections.h"

#include <inttypes.h>
#include <math.h>

static void put_summary_chart(const Digest *digest, size_t index, Text *page)
{
    Chart chart = {.title = digest->summary_names.items[index].name,
                   .x = {"round", UNIT_COUNT, false},
                   .y = {"mean over the matrices", UNIT_NONE, false}};
    double low = INFINITY, high = 0;
    chart_add_series(&chart, NULL, 0, NATURE_HARDWARE);
    FOR_EXCERPT (RoundSummary, summary, &digest->summaries) {
        const double mean = summary->means[index];
        chart_add_point(&chart, (Point){(double)summary->round, mean, 0});
        low = fmin(low, mean);
        high = isfinite(mean) ? fmax(high, mean) : high;
    }
    chart.y.logarithmic = low > 0 && high > 100 * low;
    chart_draw(&chart, page);
}

static void put_summary_table(const Digest *digest, Text *page)
{
    const Fields *names = &digest->summary_names;
    html_open_table(page, "Each round's means, with their standard errors");
    html_headings(page, "Round");
    for (size_t i = 0; i < names->count; i++)
        html_wrap(page, "<th>", names->items[i].name, "</th><th>\u00b1</th>");
    FOR_EXCERPT (RoundSummary, summary, &digest->summaries) {
        html_next_row(page);
        html_cell(page, (double)summary->round, UNIT_COUNT);
        for (size_t i = 0; i < names->count; i++) {
            html_cell(page, summary->means[i], UNIT_NONE);
            html_cell(page, summary->errors[i], UNIT_NONE);
        }
    }
    html_close_table(page, true);
}

void put_results(const Digest *digest, Text *page)
{
    if (!digest->result_count)
        return;
    const bool folded = digest->result_count > MOST_RESULTS;
    html_open_section(page, "Results", NULL);
    text_append(page, "<div class=\"pair\">");
    for (size_t i = 0; digest->rounds > 1 && i < digest->summary_names.count; i++)
        put_summary_chart(digest, i, page);
    text_append(page, "</div>");
    put_excerpt_note(&digest->summaries, "round", page);
    if (digest->summary_names.count && digest->result_count > 1)
        put_summary_table(digest, page);
    Text summary = {0};
    text_printf(&summary, "The first %d of %" PRIu64 " matrices", MOST_RESULTS,
                digest->result_count);
    html_open_table(page, folded ? text_string(&summary) : NULL);
    text_free(&summary);
    text_append(page, text_string(&digest->result_rows));
    html_close_table(page, folded);
    html_close_section(page);
}
