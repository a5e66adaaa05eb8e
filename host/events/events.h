/* The events of offload.h as JSON. */
#ifndef OFFLOAD_EVENTS_EVENTS_H
#define OFFLOAD_EVENTS_EVENTS_H

#include "io/journal.h"
#include "io/json.h"
#include "offload.h"

/* See offload_event_write_json. */
Status event_write_json(const offload_event *event, offload_writer *writer, void *context);
/* Writes the member "device", as events have it. */
void json_device_member(JsonWriter *json, const offload_device_info *device);

/* It borrows from its argument. */
offload_device_info kept_device_info(const KeptDevice *device);

#endif
