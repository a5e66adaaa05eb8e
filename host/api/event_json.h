/* The parts of events that the output folder's record repeats. */
#ifndef OFFLOAD_API_EVENT_JSON_H
#define OFFLOAD_API_EVENT_JSON_H

#include "io/json.h"
#include "offload.h"

/* Writes the member "device". */
void json_device_member(JsonWriter *json, const offload_device_info *device);
/* Writes the member "shape". */
void json_shape_member(JsonWriter *json, int rank, const int64_t *shape);
/* A number, or nested lists of them. */
void json_value(JsonWriter *json, const offload_value *value);

#endif
