/* The cycle model's event as JSON. */
#ifndef OFFLOAD_EVENTS_MODEL_JSON_H
#define OFFLOAD_EVENTS_MODEL_JSON_H

#include "io/json.h"
#include "offload.h"

void json_model_fields(JsonWriter *json, const offload_event *event);

#endif
