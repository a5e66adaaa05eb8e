/* A line chart in SVG. Places are percentages, so it fits any width while its text keeps its size.
 */
#ifndef OFFLOAD_REPORT_CHART_H
#define OFFLOAD_REPORT_CHART_H

#include "report/scale.h"

enum { CHART_COLOURS = 8 };

typedef struct {
    double x, y;
    double top; /* of a whisker from the point up; 0 for none */
} Point;

typedef struct {
    const char *name; /* NULL to leave it out of the legend */
    size_t colour;
    Nature nature;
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
void chart_add_series(Chart *chart, const char *name, size_t colour, Nature nature);
/* To the last series, in any order. */
void chart_add_point(Chart *chart, Point point);
/* Frees it too. A value that a scale cannot show breaks its line, and a note counts them. */
void chart_draw(Chart *chart, Text *page);

#endif
