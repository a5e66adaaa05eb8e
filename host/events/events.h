/* The events of offload.h as JSON and as cells of tables. Both follow from fields.c. */
#ifndef OFFLOAD_EVENTS_EVENTS_H
#define OFFLOAD_EVENTS_EVENTS_H

#include "io/journal.h"
#include "io/json.h"
#include "offload.h"

#include <math.h>

/* See offload_event_write_json. */
Status event_write_json(const offload_event *event, offload_writer *writer, void *context);
/* Writes the member "device", as events have it. */
void json_device_member(JsonWriter *json, const offload_device_info *device);

/* The field that has this name in the event's JSON: "device" gives its id, and a bool is text. If
 * it is absent, the cell has NaN and no text. */
offload_cell event_cell(const offload_event *event, const char *name, bool *is_count);

/* A count is written with no decimal point. */
static inline bool cell_is_whole(const offload_cell *cell)
{
    return fabs(cell->number) < 0x1p53 && cell->number == floor(cell->number);
}

/* It borrows from its argument. */
offload_device_info kept_device_info(const KeptDevice *device);

#endif
