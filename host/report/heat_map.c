#include "report/heat_map.h"

#include "report/labels.h"
#include "report/scale.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_REACH 0.05

static Scale fit_scale(const HeatMap *map, bool of_hardware)
{
    Scale scale = {0};
    for (size_t i = 0; i < map->cells.count; i++) {
        const HeatCell *cell = &map->cells.items[i];
        if ((cell->nature == NATURE_HARDWARE) == of_hardware && scale_can_show(&scale, cell->value))
            scale_offer(&scale, cell->value);
    }
    /* Values that hardly differ get hardly different colours. */
    const double middle = (scale.low + scale.high) / 2, reach = LEAST_REACH * fabs(middle);
    scale_offer(&scale, middle - reach);
    scale_offer(&scale, middle + reach);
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
    text_printf(page, "<td class=\"%s\" style=\"--heat:%.2f\">", nature_name(cell->nature),
                fmax(map->lower_is_better ? 1 - place : place, 0));
    if (isnan(cell->value))
        html_text(page, cell->instead ? cell->instead : "\u2013");
    else
        html_figure(page, cell->value, map->unit);
    if (cell->nature != NATURE_HARDWARE)
        text_printf(page, "<small>%s</small>", nature_name(cell->nature));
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
    html_open_table(page, NULL);
    text_printf(page, "<th></th><th colspan=\"%zu\">", columns.count);
    html_wrap(page, "", map->column_title, "</th>");
    html_next_row(page);
    html_wrap(page, "<th class=\"text\">", map->row_title, "</th>");
    for (size_t i = 0; i < columns.count; i++)
        html_wrap(page, "<th>", columns.items[i], "</th>");
    for (size_t row = 0; row < rows.count; row++) {
        html_next_row(page);
        html_wrap(page, "<th class=\"text\">", rows.items[row], "</th>");
        for (size_t column = 0; column < columns.count; column++) {
            const HeatCell *cell = find_cell(map, rows.items[row], columns.items[column]);
            if (cell)
                draw_cell(map, cell, &scales[cell->nature != NATURE_HARDWARE], page);
            else
                text_append(page, "<td></td>");
        }
    }
    html_close_table(page, false);
    if (rows.overflowed || columns.overflowed)
        text_printf(page, "<p class=\"note\">Only the first %d rows and columns are drawn.</p>",
                    MOST_LABELS);
    text_append(page, "</figure>\n");
    free(map->cells.items);
}
