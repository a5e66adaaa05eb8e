/* The parts that several events, and the output folder's record, have in common. */
#ifndef OFFLOAD_EVENTS_JSON_PARTS_H
#define OFFLOAD_EVENTS_JSON_PARTS_H

#include "events/events.h"

void json_device_fields(JsonWriter *json, const offload_device_info *device);
/* Writes the member "shape". */
void json_shape_member(JsonWriter *json, int rank, const int64_t *shape);
/* A number, or nested lists of them. */
void json_value(JsonWriter *json, const offload_value *value);

#endif
