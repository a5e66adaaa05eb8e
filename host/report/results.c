/* What a rounds job computed: the first matrices' results, and each round's means. */
#include "report/digest.h"

#include "io/number_text.h"

static void put_number(Text *page, offload_dtype dtype, const void *data)
{
    const float *singles = data;
    const double *doubles = data;
    switch (dtype) {
    case OFFLOAD_BOOL: text_append(page, *(const char *)data ? "True" : "False"); break;
    case OFFLOAD_FLOAT32: text_printf(page, "%.7g", *singles); break;
    case OFFLOAD_FLOAT64: text_append(page, real_text(*doubles).text); break;
    case OFFLOAD_COMPLEX64: text_printf(page, "%.7g%+.7gj", singles[0], singles[1]); break;
    case OFFLOAD_COMPLEX128: text_printf(page, "%.15g%+.15gj", doubles[0], doubles[1]); break;
    default: text_append(page, integer_text(element_integer((DType)dtype, data)).text); break;
    }
}

static void put_value(Text *page, const offload_value *value)
{
    const offload_array *form = &value->form;
    text_append(page, "<td>");
    if (form->rank == 0)
        put_number(page, form->dtype, value->data);
    for (int i = 0; i < form->rank; i++)
        text_printf(page, "%s%" PRId64, i ? " \u00d7 " : "array of ", form->shape[i]);
    text_append(page, "</td>");
}

void take_result(Digest *digest, const offload_result *result)
{
    HtmlTable *table = &digest->results;
    if (digest->result_count++ >= MOST_RESULTS)
        return;
    html_next_row(table);
    html_cell(table, "Round", (double)result->round, UNIT_COUNT);
    html_cell(table, "Matrix", (double)result->matrix, UNIT_COUNT);
    for (size_t i = 0; i < result->file_count; i++)
        html_text_cell(table, result->files[i]->input, result->files[i]->name, ORIGIN_HARDWARE);
    for (size_t i = 0; i < result->value_count; i++)
        put_value(html_column(table, result->values[i]->form.name, false), result->values[i]);
}

void take_summaries(Digest *digest, const offload_round *round)
{
    RoundSummary summary = {.step = digest->rounds++, .round = round->round};
    for (size_t i = 0; i < MOST_SUMMARIES; i++) {
        const offload_summary *given = i < round->summary_count ? round->summaries[i] : NULL;
        summary.means[i] = given ? given->mean : NAN;
        summary.errors[i] = given ? given->standard_error : NAN;
        if (given && i == digest->summary_count)
            digest->summary_names[digest->summary_count++] = digest_keep(digest, given->name);
    }
    excerpt_add(digest, &digest->summaries, &summary, sizeof summary);
}

static void put_summary_chart(const Digest *digest, size_t index, Text *page)
{
    Chart chart = {.title = digest->summary_names[index],
                   .x = {"round", UNIT_COUNT, false},
                   .y = {"mean over the matrices", UNIT_NONE, false}};
    double low = INFINITY, high = 0;
    chart_add_series(&chart, NULL, 0, ORIGIN_HARDWARE);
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
    SCOPED(html_free_table) HtmlTable table = {0};
    FOR_EXCERPT (RoundSummary, summary, &digest->summaries) {
        html_next_row(&table);
        html_cell(&table, "Round", (double)summary->round, UNIT_COUNT);
        for (size_t i = 0; i < digest->summary_count; i++) {
            html_cell(&table, digest->summary_names[i], summary->means[i], UNIT_NONE);
            html_cell(&table, "\u00b1", summary->errors[i], UNIT_NONE);
        }
    }
    html_put_table(page, &table, "Each round's means, with their standard errors");
}

void put_results(const Digest *digest, Text *page)
{
    if (!digest->result_count)
        return;
    const bool folded = digest->result_count > MOST_RESULTS;
    html_section(page, "Results", NULL);
    text_append(page, "<div class=\"pair\">");
    for (size_t i = 0; digest->rounds > 1 && i < digest->summary_count; i++)
        put_summary_chart(digest, i, page);
    text_append(page, "</div>");
    put_excerpt_note(&digest->summaries, "round", page);
    if (digest->summary_count && digest->result_count > 1)
        put_summary_table(digest, page);
    SCOPED_TEXT summary = {0};
    text_printf(&summary, "The first %d of %" PRIu64 " matrices", MOST_RESULTS,
                digest->result_count);
    html_put_table(page, &digest->results, folded ? text_string(&summary) : NULL);
}
