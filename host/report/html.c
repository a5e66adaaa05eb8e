#include "report/html.h"

#include <math.h>
#include <string.h>

#define NO_BREAK "\u00a0"

const char *origin_name(Origin origin)
{
    static const char *const names[] = {"hardware", "emulated", "simulated", "modelled"};
    return names[origin];
}

void html_wrap(Text *page, const char *before, const char *text, const char *after)
{
    text_append(page, before);
    while (*text) {
        const int length = utf8_length(text);
        if (length == 0 || ((unsigned char)*text < ' ' && !strchr("\t\n\r", *text)))
            text_append(page, "\ufffd");
        else if (strchr("<>&\"'", *text))
            text_printf(page, "&#%d;", *text);
        else
            text_append_bytes(page, text, (size_t)length);
        text += length ? length : 1;
    }
    text_append(page, after);
}

static void put_with_prefix(Text *page, double value, const char *symbol, int lowest, int highest)
{
    static const char *const prefixes[] = {"n", "\u00b5", "m", "", "k", "M", "G", "T", "P"};
    /* What rounds to 1000 takes the next prefix. */
    const double thousands = value ? floor(log10(fabs(value) / 0.9995) / 3) : 0;
    const int power = (int)fmin(fmax(thousands, lowest), highest);
    const double scaled = value / pow(1000, power);
    text_printf(page, "%.*g" NO_BREAK "%s%s", fabs(scaled) < 999.5 ? 3 : 7,
                fabs(scaled) < 999.5 ? scaled : round(scaled), prefixes[power + 3], symbol);
}

void html_figure(Text *page, const char *before, double value, Unit unit, const char *after)
{
    static const char *const symbols[] = {[UNIT_BYTES] = "B",
                                          [UNIT_BYTE_RATE] = "B/s",
                                          [UNIT_FLOP] = "FLOP",
                                          [UNIT_FLOP_RATE] = "FLOP/s"};
    text_append(page, before);
    if (!isfinite(value))
        text_append(page, isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
    else if (unit == UNIT_NONE)
        text_printf(page, "%.5g", value);
    else if (unit == UNIT_COUNT)
        text_printf(page, "%.0f", value);
    else if (unit == UNIT_SHARE)
        text_printf(page, fabs(value) < 1 ? "%.3g%%" : "%.0f%%", 100 * value);
    else if (unit == UNIT_SECONDS)
        put_with_prefix(page, value, "s", -3, 0);
    else
        put_with_prefix(page, value, symbols[unit], 0, 5);
    text_append(page, after);
}

void html_name(Text *page, const char *before, const char *name, Origin origin, const char *after)
{
    html_wrap(page, before, name, "");
    if (origin != ORIGIN_HARDWARE)
        text_printf(page, " <span class=\"tag %s\">%s</span>", origin_name(origin),
                    origin_name(origin));
    text_append(page, after);
}

void html_include(Text *page, const char *before, const Text *part, const char *after)
{
    text_printf(page, "%s%s%s", before, text_string(part), after);
    page->failed |= part->failed;
}

void html_section(Text *page, const char *title, const char *explanation)
{
    if (strstr(text_string(page), "<section>"))
        text_append(page, "</section>\n");
    html_wrap(page, "<section><h2>", title, "</h2>\n");
    if (explanation)
        text_printf(page, "<p class=\"note\">%s</p>\n", explanation);
}

void html_tile(Text *page, const char *label, double value, Unit unit, Origin origin)
{
    if (isnan(value))
        return;
    html_figure(page, "<div><b>", value, unit, "</b>");
    html_name(page, "", label, origin, "</div>\n");
}

void html_next_row(HtmlTable *table)
{
    table->row_count++;
    text_append(&table->rows, "</tr>\n<tr>");
}

Text *html_column(HtmlTable *table, const char *heading, bool of_text)
{
    if (table->row_count == 1)
        html_wrap(&table->headings, of_text ? "<th class=\"text\">" : "<th>", heading, "</th>");
    return &table->rows;
}

void html_text_cell(HtmlTable *table, const char *heading, const char *text, Origin origin)
{
    html_name(html_column(table, heading, true), "<td class=\"text\">", text, origin, "</td>");
}

void html_cell(HtmlTable *table, const char *heading, double value, Unit unit)
{
    Text *row = html_column(table, heading, false);
    if (isnan(value) && unit != UNIT_NONE)
        text_append(row, "<td>\u2013</td>");
    else
        html_figure(row, "<td>", value, unit, "</td>");
}

void html_put_table(Text *page, const HtmlTable *table, const char *summary)
{
    if (summary)
        html_wrap(page, "<details><summary>", summary, "</summary>");
    html_include(page, "<div class=\"scroll\"><table>\n<tr>", &table->headings, "");
    html_include(page, "", &table->rows, "</tr></table></div>");
    text_append(page, summary ? "</details>\n" : "\n");
}

void html_free_table(HtmlTable *table)
{
    text_free(&table->headings);
    text_free(&table->rows);
}
