#include "report/html.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Beyond these, the arithmetic on a range could overflow. */
#define LARGEST 1e300
#define SMALLEST 1e-300
/* A range is at least this share of its values, so that three digits tell its ticks apart. */
#define NARROWEST 0.06
#define STEPS 5.0
#define LEAST_REACH 0.05
/* More dots than this would hide their line. */
enum { MOST_DOTS = 40 };

/* Not NaN or infinity; nor, on a logarithmic scale, zero or less. */
static bool scale_can_show(const Scale *scale, double value)
{
    return fabs(value) < LARGEST && (!scale->logarithmic || value > SMALLEST);
}

static void scale_include(Scale *scale, double value)
{
    scale->low = scale->has_values ? fmin(scale->low, value) : value;
    scale->high = scale->has_values ? fmax(scale->high, value) : value;
    scale->has_values = true;
}

static void add_tick(Scale *scale, double value)
{
    if (value >= scale->low && value <= scale->high && scale->tick_count < MOST_TICKS &&
        scale_can_show(scale, value))
        scale->ticks[scale->tick_count++] = value;
}

/* The next of 1, 2, 5, 10, 20 and so on. */
static double round_step(double least)
{
    const double power = pow(10, floor(log10(least))), digits = least / power;
    return power * (digits <= 1 ? 1 : digits <= 2 ? 2 : digits <= 5 ? 5 : 10);
}

static void choose_even_ticks(Scale *scale)
{
    const bool counts = scale->unit == UNIT_COUNT;
    const double size = fmax(fabs(scale->low), fabs(scale->high));
    const double least = counts ? 0 : size > SMALLEST ? NARROWEST * size : 1;
    double low = scale->low, high = scale->high;
    if (high - low < least || high == low) {
        const double margin = counts ? 1 : (least - (high - low)) / 2;
        low -= margin;
        high = scale->unit == UNIT_SHARE && high <= 1 ? fmin(high + margin, 1) : high + margin;
    }
    const double step = round_step(fmax((high - low) / STEPS, counts));
    const double first = floor(low / step + 1e-9), last = ceil(high / step - 1e-9);
    scale->low = counts || !scale_can_show(scale, first * step) ? low : first * step;
    scale->high = counts ? high : last * step;
    for (int i = 0; first + i <= last; i++)
        add_tick(scale, (first + i) * step);
}

/* The ends stay near the values, so that a curve has the room. */
static void choose_decades(Scale *scale)
{
    const double margin = pow(10, 0.04 * (log10(scale->high) - log10(scale->low)));
    scale->low /= fmin(margin, 10);
    scale->high *= fmin(margin, 10);
    const double decades = log10(scale->high) - log10(scale->low);
    const int step = (int)ceil(decades / 7);
    for (int power = (int)floor(log10(scale->low)); pow(10, power) <= scale->high; power++) {
        static const double digits[] = {1, 2, 5};
        for (int i = 0; i < (decades < 2.2 ? 3 : 1) && power % step == 0; i++)
            add_tick(scale, digits[i] * pow(10, power));
    }
}

static void choose_ticks(Scale *scale)
{
    if (scale->logarithmic && scale->high > 5 * scale->low)
        choose_decades(scale);
    else
        choose_even_ticks(scale);
}

/* From 0 at the low end to 1 at the high end. */
static double scale_place(const Scale *scale, double value)
{
    if (!(scale->high > scale->low))
        return 0.5;
    if (scale->logarithmic)
        return (log(value) - log(scale->low)) / (log(scale->high) - log(scale->low));
    return (value - scale->low) / (scale->high - scale->low);
}

void chart_add_series(Chart *chart, const char *name, size_t colour, Origin origin)
{
    const Series series = {.name = name, .colour = colour % CHART_COLOURS, .origin = origin};
    chart->failed |= !LIST_PUSH(chart->series, series);
}

void chart_add_point(Chart *chart, Point point)
{
    if (!chart->failed)
        chart->failed = !LIST_PUSH(chart->series.items[chart->series.count - 1].points, point);
}

static bool can_show(const Chart *chart, const Point *point)
{
    return scale_can_show(&chart->x, point->x) && scale_can_show(&chart->y, point->y);
}

static bool has_whisker(const Chart *chart, const Point *point)
{
    return point->top && scale_can_show(&chart->y, point->top);
}

static int compare_points(const void *left, const void *right)
{
    const Point *a = left, *b = right;
    const int by_x = compare_double(a->x, b->x);
    return by_x ? by_x : compare_double(a->y, b->y);
}

/* Returns how many points cannot be shown. */
static size_t fit_scales(Chart *chart)
{
    size_t hidden = 0;
    for (size_t i = 0; i < chart->series.count; i++) {
        Series *series = &chart->series.items[i];
        if (series->points.count)
            qsort(series->points.items, series->points.count, sizeof(Point), compare_points);
        for (size_t k = 0; k < series->points.count; k++) {
            const Point *point = &series->points.items[k];
            if (!can_show(chart, point)) {
                hidden++;
                continue;
            }
            scale_include(&chart->x, point->x);
            scale_include(&chart->y, point->y);
            if (has_whisker(chart, point))
                scale_include(&chart->y, point->top);
        }
    }
    return hidden;
}

static double across(const Chart *chart, double x)
{
    return 100 * scale_place(&chart->x, x);
}

static double down(const Chart *chart, double y)
{
    return 100 - 100 * scale_place(&chart->y, y);
}

static void draw_line(Text *page, double x1, double y1, double x2, double y2)
{
    text_printf(page, "<line x1=\"%.2f%%\" y1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"%.2f%%\"/>", x1, y1, x2,
                y2);
}

/* A narrow chart shows only every other label along the bottom. */
static void draw_axes(const Chart *chart, Text *page)
{
    text_append(page, "<g class=\"grid\">");
    for (int i = 0; i < chart->y.tick_count; i++) {
        const double y = down(chart, chart->y.ticks[i]);
        draw_line(page, 0, y, 100, y);
        text_printf(page, "<text class=\"y\" y=\"%.2f%%\" dx=\"-8\" dy=\"4\">", y);
        html_figure(page, "", chart->y.ticks[i], chart->y.unit, "</text>");
    }
    for (int i = 0; i < chart->x.tick_count; i++) {
        const double x = across(chart, chart->x.ticks[i]);
        draw_line(page, x, 0, x, 100);
        text_printf(page, "<text class=\"x%s\" x=\"%.2f%%\" y=\"100%%\" dy=\"19\">",
                    i % 2 && chart->x.tick_count > 3 ? " minor" : "", x);
        html_figure(page, "", chart->x.ticks[i], chart->x.unit, "</text>");
    }
    text_append(page, "<rect width=\"100%\" height=\"100%\"/></g>\n");
}

static void draw_path(const Chart *chart, const Series *series, Text *page)
{
    text_append(page, "<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\"><path d=\"");
    bool joined = false;
    for (size_t i = 0; i < series->points.count; i++) {
        const Point *point = &series->points.items[i];
        const bool shown = can_show(chart, point);
        if (shown)
            text_printf(page, "%c%.2f %.2f", joined ? 'L' : 'M', across(chart, point->x),
                        down(chart, point->y));
        joined = shown;
    }
    text_append(page, "\"/></svg>");
}

static void draw_dot(const Chart *chart, const Point *point, Text *page)
{
    const double x = across(chart, point->x), y = down(chart, point->y);
    if (has_whisker(chart, point))
        draw_line(page, x, y, x, down(chart, point->top));
    text_printf(page, "<circle cx=\"%.2f%%\" cy=\"%.2f%%\" r=\"3\"><title>", x, y);
    html_figure(page, "", point->x, chart->x.unit, ": ");
    html_figure(page, "", point->y, chart->y.unit, "</title></circle>");
}

static void draw_series(const Chart *chart, const Series *series, Text *page)
{
    const Point *points = series->points.items;
    const size_t count = series->points.count;
    const bool dotted = chart->dots_only || (!chart->lines_only && count <= MOST_DOTS);
    text_printf(page, "<g class=\"series c%zu %s\">", series->colour, origin_name(series->origin));
    if (!chart->dots_only)
        draw_path(chart, series, page);
    for (size_t i = 0; i < count; i++) {
        const bool joined = (i > 0 && can_show(chart, &points[i - 1])) ||
                            (i + 1 < count && can_show(chart, &points[i + 1]));
        if (can_show(chart, &points[i]) && (dotted || !joined))
            draw_dot(chart, &points[i], page);
    }
    text_append(page, "</g>\n");
}

static void draw_legend(const Chart *chart, Text *page)
{
    text_append(page, "<ul class=\"legend\">");
    for (size_t i = 0; i < chart->series.count; i++) {
        const Series *series = &chart->series.items[i];
        if (!series->name || !series->points.count)
            continue;
        text_printf(page, "<li><i class=\"c%zu %s%s\"></i>", series->colour,
                    origin_name(series->origin), chart->dots_only ? " dot" : "");
        html_name(page, "", series->name, series->origin, "</li>");
    }
    text_append(page, "</ul>\n");
}

static void draw_axis_title(const Scale *scale, const char *side, Text *page)
{
    text_printf(page, "<div class=\"axis %s\">", side);
    html_wrap(page, "", scale->title, scale->logarithmic ? " (log scale)</div>" : "</div>");
}

static void draw_plot(Chart *chart, Text *page)
{
    choose_ticks(&chart->x);
    choose_ticks(&chart->y);
    draw_axis_title(&chart->y, "y", page);
    html_wrap(page, "<div class=\"plot\"><svg role=\"img\" aria-label=\"", chart->y.title,
              " against ");
    html_wrap(page, "", chart->x.title, "\">\n");
    draw_axes(chart, page);
    for (size_t i = chart->series.count; i-- > 0;)
        draw_series(chart, &chart->series.items[i], page);
    text_append(page, "</svg></div>");
    draw_axis_title(&chart->x, "x", page);
    draw_legend(chart, page);
}

void chart_draw(Chart *chart, Text *page)
{
    const size_t hidden = fit_scales(chart);
    text_append(page, "<figure>");
    if (chart->title)
        html_wrap(page, "<figcaption>", chart->title, "</figcaption>");
    if (chart->x.has_values)
        draw_plot(chart, page);
    if (hidden)
        text_printf(page, "<p class=\"note\">%zu %s not drawn, being %snot finite.</p>", hidden,
                    hidden == 1 ? "value is" : "values are",
                    chart->x.logarithmic || chart->y.logarithmic ? "zero or " : "");
    text_append(page, "</figure>\n");
    page->failed |= chart->failed;
    for (size_t i = 0; i < chart->series.count; i++)
        free(chart->series.items[i].points.items);
    free(chart->series.items);
}

void labels_add(Labels *labels, const char *label)
{
    for (size_t i = 0; i < labels->count; i++) {
        if (strcmp(labels->items[i], label) == 0)
            return;
    }
    if (labels->count < MOST_LABELS)
        labels->items[labels->count++] = label;
    else
        labels->overflowed = true;
}

static Scale fit_scale(const HeatMap *map, bool of_hardware)
{
    Scale scale = {0};
    for (size_t i = 0; i < map->cells.count; i++) {
        const HeatCell *cell = &map->cells.items[i];
        if ((cell->origin == ORIGIN_HARDWARE) == of_hardware && scale_can_show(&scale, cell->value))
            scale_include(&scale, cell->value);
    }
    /* Values that hardly differ get hardly different colours. */
    const double middle = (scale.low + scale.high) / 2, reach = LEAST_REACH * fabs(middle);
    scale_include(&scale, middle - reach);
    scale_include(&scale, middle + reach);
    scale.logarithmic = scale.low > 0 && scale.high > 10 * scale.low;
    return scale;
}

static const HeatCell *find_cell(const HeatMap *map, const char *row, const char *column)
{
    for (size_t i = 0; i < map->cells.count; i++) {
        const HeatCell *cell = &map->cells.items[i];
        if (strcmp(cell->column, column) == 0 && strcmp(cell->row, row) == 0)
            return cell;
    }
    return NULL;
}

static void draw_cell(const HeatMap *map, const HeatCell *cell, const Scale *scale, Text *page)
{
    const double place = scale_can_show(scale, cell->value) ? scale_place(scale, cell->value) : NAN;
    text_printf(page, "<td class=\"%s\" style=\"--heat:%.2f\">", origin_name(cell->origin),
                fmax(map->lower_is_better ? 1 - place : place, 0));
    if (isnan(cell->value))
        text_append(page, cell->failed ? "failed" : "\u2013");
    else
        html_figure(page, "", cell->value, map->unit, "");
    if (cell->origin != ORIGIN_HARDWARE)
        text_printf(page, "<small>%s</small>", origin_name(cell->origin));
    text_append(page, "</td>");
}

void heat_map_draw(HeatMap *map, Text *page)
{
    Labels rows = {0}, columns = {0};
    for (size_t i = 0; i < map->cells.count; i++) {
        labels_add(&rows, map->cells.items[i].row);
        labels_add(&columns, map->cells.items[i].column);
    }
    const Scale scales[] = {fit_scale(map, true), fit_scale(map, false)};
    html_wrap(page, "<figure class=\"heat\"><figcaption>", map->title, "</figcaption>");
    SCOPED(html_free_table) HtmlTable table = {0};
    text_printf(&table.headings, "<th></th><th colspan=\"%zu\">", columns.count);
    html_wrap(&table.headings, "", map->column_title, "</th>");
    html_next_row(&table);
    html_wrap(&table.rows, "<th class=\"text\">", map->row_title, "</th>");
    for (size_t i = 0; i < columns.count; i++)
        html_wrap(&table.rows, "<th>", columns.items[i], "</th>");
    for (size_t row = 0; row < rows.count; row++) {
        html_next_row(&table);
        html_wrap(&table.rows, "<th class=\"text\">", rows.items[row], "</th>");
        for (size_t column = 0; column < columns.count; column++) {
            const HeatCell *cell = find_cell(map, rows.items[row], columns.items[column]);
            if (cell)
                draw_cell(map, cell, &scales[cell->origin != ORIGIN_HARDWARE], &table.rows);
            else
                text_append(&table.rows, "<td></td>");
        }
    }
    html_put_table(page, &table, NULL);
    if (rows.overflowed || columns.overflowed)
        text_printf(page, "<p class=\"note\">Only the first %d rows and columns are drawn.</p>",
                    MOST_LABELS);
    text_append(page, "</figure>\n");
    free(map->cells.items);
}
