/* The fields of an mlp job's events. */
#ifndef OFFLOAD_EVENTS_MLP_JSON_H
#define OFFLOAD_EVENTS_MLP_JSON_H

#include "io/json.h"
#include "offload.h"

void json_epoch_fields(JsonWriter *json, const offload_event *event);
void json_layer_fields(JsonWriter *json, const offload_event *event);
void json_test_fields(JsonWriter *json, const offload_event *event);
void json_predict_fields(JsonWriter *json, const offload_event *event);

#endif
