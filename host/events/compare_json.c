/* Scripts depend on these names: add fields, but never change one. */
#include "events/compare_json.h"

#include "events/json_parts.h"

static void write_size(JsonWriter *json, const offload_size *size)
{
    json_put_integer(json_key(json, "size"), size->number);
    json_put_string(json_key(json, "label"), size->label);
    if (size->round)
        json_put_integer(json_key(json, "round"), size->round);
    json_shape_member(json, size->rank, size->shape);
    json_put_real(json_key(json, "work"), size->work);
    json_put_string(json_key(json, "unit"), size->unit);
}

void json_latency_fields(JsonWriter *json, const offload_event *event)
{
    const offload_latency *latency = event->latency;
    json_device_member(json, event->device);
    write_size(json, latency->size);
    json_put_integer(json_key(json, "runs"), latency->runs);
    json_put_real(json_key(json, "p50_us"), latency->p50_us);
    json_put_real(json_key(json, "p99_us"), latency->p99_us);
    json_put_real(json_key(json, "spread"), latency->spread);
    json_put_real(json_key(json, "throughput"), latency->throughput);
    json_put_real(json_key(json, "setup_us"), latency->setup_us);
    json_put_real(json_key(json, "transfer_us"), latency->transfer_us);
    json_put_real(json_key(json, "kernel_us"), latency->kernel_us);
    json_put_integer(json_key(json, "bytes_to_device"), (int64_t)latency->bytes_to_device);
    json_put_integer(json_key(json, "bytes_from_device"), (int64_t)latency->bytes_from_device);
    json_put_bool(json_key(json, "resident"), latency->resident);
    json_put_real(json_key(json, "max_error"), latency->max_error);
    json_put_real(json_key(json, "tolerance"), latency->tolerance);
    json_put_bool(json_key(json, "agrees"), latency->agrees);
    json_put_string(json_key(json, "reference"), latency->reference);
    if (latency->worst_result)
        json_put_string(json_key(json, "worst_result"), latency->worst_result);
    if (latency->place)
        json_put_integer(json_key(json, "place"), latency->place);
}

void json_crossover_fields(JsonWriter *json, const offload_event *event)
{
    json_put_string(json_key(json, "faster"), event->crossover->device);
    json_put_string(json_key(json, "overtaken"), event->crossover->overtaken);
    write_size(json, event->crossover->size);
}

void json_verdict_fields(JsonWriter *json, const offload_event *event)
{
    const offload_verdict *verdict = event->verdict;
    json_put_string(json_key(json, "fastest"), verdict->fastest);
    json_put_string(json_key(json, "bottleneck"), verdict->bottleneck);
    json_put_bool(json_key(json, "agrees"), verdict->agrees);
    json_put_string(json_key(json, "sentence"), verdict->sentence);
}
