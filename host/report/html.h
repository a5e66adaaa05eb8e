/* The pieces of a page: text that stays text, figures with their units, and tables. */
#ifndef OFFLOAD_REPORT_HTML_H
#define OFFLOAD_REPORT_HTML_H

#include "core/text.h"

typedef enum {
    UNIT_NONE,
    UNIT_COUNT,
    UNIT_SHARE, /* from 0 to 1, shown as a percentage */
    UNIT_SECONDS,
    UNIT_BYTES,
    UNIT_BYTE_RATE,
    UNIT_FLOP,
    UNIT_FLOP_RATE,
} Unit;

/* Where a figure comes from. Only the first is a measurement of hardware. */
typedef enum { ORIGIN_HARDWARE, ORIGIN_EMULATED, ORIGIN_SIMULATED, ORIGIN_MODELLED } Origin;

/* The word for it, which is also its class in the style sheet. */
const char *origin_name(Origin origin);

/* These put text between two pieces of markup. It is safe in an element or a quoted attribute, and
 * bytes that are not UTF-8 become U+FFFD. */
void html_wrap(Text *page, const char *before, const char *text, const char *after);
/* Three digits and a prefix: "12.3 µs". A number with no unit gets five. */
void html_figure(Text *page, const char *before, double value, Unit unit, const char *after);
/* A name, with a tag if it is not hardware. */
void html_name(Text *page, const char *before, const char *name, Origin origin, const char *after);
/* Markup that was written apart. If memory ran out for it, the page fails. */
void html_include(Text *page, const char *before, const Text *part, const char *after);

/* Ends the last section, and starts another. `explanation` is markup, and may be NULL. */
void html_section(Text *page, const char *title, const char *explanation);
/* A headline figure, for the row at the top. NaN gives none. */
void html_tile(Text *page, const char *label, double value, Unit unit, Origin origin);

/* Empty when zeroed. Each cell names its column, and the first row's give the headings. */
typedef struct {
    Text headings, rows;
    size_t row_count;
} HtmlTable;

/* Before each row. */
void html_next_row(HtmlTable *table);
/* NaN is shown as a dash, unless there is no unit. */
void html_cell(HtmlTable *table, const char *heading, double value, Unit unit);
void html_text_cell(HtmlTable *table, const char *heading, const char *text, Origin origin);
/* Where to write a cell's own markup. */
Text *html_column(HtmlTable *table, const char *heading, bool of_text);
/* With a `summary` it is folded away under that. */
void html_put_table(Text *page, const HtmlTable *table, const char *summary);
void html_free_table(HtmlTable *table);

/* chart.c: line charts in SVG, and heat maps. Places are percentages, so a chart fits any width
 * while its text keeps its size. */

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
