/* A comparison's events as JSON. */
#ifndef OFFLOAD_EVENTS_COMPARE_JSON_H
#define OFFLOAD_EVENTS_COMPARE_JSON_H

#include "io/json.h"
#include "offload.h"

void json_latency_fields(JsonWriter *json, const offload_event *event);
void json_crossover_fields(JsonWriter *json, const offload_event *event);
void json_verdict_fields(JsonWriter *json, const offload_event *event);

#endif
