/* Line charts in SVG, and heat maps. Places are percentages, so a chart fits any width while its
 * text keeps its size. */
#ifndef OFFLOAD_REPORT_CHART_H
#define OFFLOAD_REPORT_CHART_H

#include "report/html.h"

enum { CHART_COLOURS = 8, MOST_TICKS = 10, MOST_LABELS = 100 };

/* An axis: the range that holds some values, and round numbers to mark on it. Set the first three
 * and zero the rest. */
typedef struct {
    const char *title;
    Unit unit;
    bool logarithmic;
    bool has_values;
    double low, high;
    double ticks[MOST_TICKS];
    int tick_count;
} Scale;

typedef struct {
    double x, y;
    double top; /* of a whisker from the point up; 0 for none */
} Point;

typedef struct {
    const char *name; /* NULL to leave it out of the legend */
    size_t colour;
    Origin origin;
    LIST(Point) points;
} Series;

/* Set the title and the scales' titles and units, and zero the rest. */
typedef struct {
    const char *title; /* or NULL */
    Scale x, y;
    bool lines_only, dots_only;
    LIST(Series) series;
    bool failed;
} Chart;

/* `name` must last until the chart is drawn. */
void chart_add_series(Chart *chart, const char *name, size_t colour, Origin origin);
/* To the last series, in any order. */
void chart_add_point(Chart *chart, Point point);
/* Frees it too. A value that a scale cannot show breaks its line, and a note counts them. */
void chart_draw(Chart *chart, Text *page);

/* Different strings, borrowed, in the order that they were first met. Empty when zeroed. */
typedef struct {
    const char *items[MOST_LABELS];
    size_t count;
    bool overflowed;
} Labels;

void labels_add(Labels *labels, const char *label);

typedef struct {
    const char *row, *column; /* labels, which come in the order that they are first met */
    double value;
    Origin origin;
    bool failed; /* which is why its value is NaN */
} HeatCell;

/* A table whose cells are coloured by their values. */
typedef struct {
    const char *title, *row_title, *column_title;
    Unit unit;
    bool lower_is_better;
    LIST(HeatCell) cells;
} HeatMap;

/* The stronger colour is the better value. What is not hardware is grey, on a scale of its own. It
 * draws the first hundred rows, and frees the cells. */
void heat_map_draw(HeatMap *map, Text *page);

#endif
