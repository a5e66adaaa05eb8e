/* The JSON of a sweep's events. */
#ifndef OFFLOAD_EVENTS_SWEEP_JSON_H
#define OFFLOAD_EVENTS_SWEEP_JSON_H

#include "io/json.h"
#include "offload.h"

#include <math.h>

/* A count is written with no decimal point. */
static inline bool cell_is_whole(const offload_cell *cell)
{
    return fabs(cell->number) < 0x1p53 && cell->number == floor(cell->number);
}

/* The members "run" and "settings". */
void json_run_members(JsonWriter *json, const offload_row *row);
void json_row_fields(JsonWriter *json, const offload_event *event);
void json_sweep_fields(JsonWriter *json, const offload_event *event);

#endif
