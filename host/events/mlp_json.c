/* Scripts depend on these names: add fields, but never change one. */
#include "events/mlp_json.h"

#include "events/json_parts.h"

#include <math.h>

static void write_known(JsonWriter *json, const char *key, double value)
{
    if (!isnan(value))
        json_put_real(json_key(json, key), value);
}

void json_epoch_fields(JsonWriter *json, const offload_event *event)
{
    const offload_epoch *epoch = event->epoch;
    json_put_integer(json_key(json, "epoch"), epoch->epoch);
    json_device_member(json, event->device);
    json_put_integer(json_key(json, "samples"), epoch->samples);
    json_put_real(json_key(json, "loss"), epoch->loss);
    write_known(json, "accuracy", epoch->accuracy);
    json_put_real(json_key(json, "seconds"), epoch->seconds);
    json_put_real(json_key(json, "mcps"), epoch->mcps);
    json_put_real(json_key(json, "gflops"), epoch->gflops);
    if (epoch->cores) {
        json_put_real(json_key(json, "mcps_per_core"), epoch->mcps / epoch->cores);
        json_put_real(json_key(json, "gflops_per_core"), epoch->gflops / epoch->cores);
    }
    if (epoch->cores && epoch->ghz > 0) {
        const double core_ghz = epoch->cores * epoch->ghz;
        json_put_real(json_key(json, "mcps_per_core_ghz"), epoch->mcps / core_ghz);
        json_put_real(json_key(json, "gflops_per_core_ghz"), epoch->gflops / core_ghz);
    }
    json_put_string(json_key(json, "block"), epoch->block);
    json_put_real(json_key(json, "padding"), epoch->padding);
    json_put_string(json_key(json, "precision"), epoch->precision);
    json_put_bool(json_key(json, "native"), epoch->native);
    if (epoch->tested) {
        json_put_real(json_key(json, "test_loss"), epoch->test_loss);
        write_known(json, "test_accuracy", epoch->test_accuracy);
    }
    if (epoch->scaled) {
        json_put_real(json_key(json, "loss_scale"), epoch->loss_scale);
        json_put_integer(json_key(json, "skipped_steps"), epoch->skipped_steps);
    }
    if (epoch->resumed)
        json_put_bool(json_key(json, "resumed"), true);
    else
        json_put_integer(json_key(json, "launches"), epoch->launches);
}

static void write_width(JsonWriter *json, const char *key, const offload_width *width)
{
    if (!width->outputs)
        return;
    json_open(json_key(json, key), '{');
    json_put_integer(json_key(json, "outputs"), width->outputs);
    json_put_real(json_key(json, "gflops"), width->gflops);
    json_close(json, '}');
}

void json_layer_fields(JsonWriter *json, const offload_event *event)
{
    const offload_layer *layer = event->layer;
    json_put_integer(json_key(json, "layer"), layer->layer);
    json_device_member(json, event->device);
    json_put_integer(json_key(json, "inputs"), layer->inputs);
    json_put_integer(json_key(json, "outputs"), layer->outputs);
    json_put_string(json_key(json, "block"), layer->block);
    json_put_real(json_key(json, "padding"), layer->padding);
    write_known(json, "gflops", layer->gflops);
    write_width(json, "below", &layer->below);
    write_width(json, "above", &layer->above);
}

void json_test_fields(JsonWriter *json, const offload_event *event)
{
    json_put_integer(json_key(json, "rows"), event->test->rows);
    json_put_real(json_key(json, "test_loss"), event->test->loss);
    write_known(json, "test_accuracy", event->test->accuracy);
    json_put_real(json_key(json, "seconds"), event->test->seconds);
}

void json_predict_fields(JsonWriter *json, const offload_event *event)
{
    const offload_prediction *prediction = event->prediction;
    json_put_integer(json_key(json, "rows"), prediction->rows);
    json_put_real(json_key(json, "seconds"), prediction->seconds);
    if (prediction->values)
        json_value(json_key(json, "values"), prediction->values);
    if (!prediction->labels)
        return;
    json_open(json_key(json, "labels"), '[');
    for (int64_t row = 0; row < prediction->rows; row++)
        json_put_string(json, prediction->labels[row]);
    json_close(json, ']');
}
