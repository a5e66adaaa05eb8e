/* A table whose cells are coloured by their values. */
#ifndef OFFLOAD_REPORT_HEAT_MAP_H
#define OFFLOAD_REPORT_HEAT_MAP_H

#include "report/html.h"

typedef struct {
    const char *row, *column; /* labels, which come in the order that they are first met */
    double value;
    Nature nature;
    const char *instead; /* a word to show where the value is NaN; or NULL */
} HeatCell;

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
