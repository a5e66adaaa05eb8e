#include "report/chart.h"

#include <math.h>
#include <stdlib.h>

/* More dots than this would hide their line. */
enum { MOST_DOTS = 40 };

void chart_add_series(Chart *chart, const char *name, size_t colour, Nature nature)
{
    const Series series = {.name = name, .colour = colour % CHART_COLOURS, .nature = nature};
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
            scale_offer(&chart->x, point->x);
            scale_offer(&chart->y, point->y);
            if (has_whisker(chart, point))
                scale_offer(&chart->y, point->top);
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
        html_figure(page, chart->y.ticks[i], chart->y.unit);
        text_append(page, "</text>");
    }
    for (int i = 0; i < chart->x.tick_count; i++) {
        const double x = across(chart, chart->x.ticks[i]);
        draw_line(page, x, 0, x, 100);
        text_printf(page, "<text class=\"x%s\" x=\"%.2f%%\" y=\"100%%\" dy=\"19\">",
                    i % 2 && chart->x.tick_count > 3 ? " minor" : "", x);
        html_figure(page, chart->x.ticks[i], chart->x.unit);
        text_append(page, "</text>");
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
    html_figure(page, point->x, chart->x.unit);
    text_append(page, ": ");
    html_figure(page, point->y, chart->y.unit);
    text_append(page, "</title></circle>");
}

static void draw_series(const Chart *chart, const Series *series, Text *page)
{
    const Point *points = series->points.items;
    const size_t count = series->points.count;
    const bool dotted = chart->dots_only || (!chart->lines_only && count <= MOST_DOTS);
    text_printf(page, "<g class=\"series c%zu %s\">", series->colour, nature_name(series->nature));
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
                    nature_name(series->nature), chart->dots_only ? " dot" : "");
        html_name(page, series->name, series->nature);
        text_append(page, "</li>");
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
    scale_settle(&chart->x);
    scale_settle(&chart->y);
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
