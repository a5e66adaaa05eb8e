/* The JSON of plans and of tuning. */
#ifndef OFFLOAD_EVENTS_PLAN_JSON_H
#define OFFLOAD_EVENTS_PLAN_JSON_H

#include "io/json.h"
#include "offload.h"

void json_plan_fields(JsonWriter *json, const offload_event *event);
void json_rates_fields(JsonWriter *json, const offload_event *event);
void json_blocks_fields(JsonWriter *json, const offload_event *event);

#endif
