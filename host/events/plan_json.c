#include "events/plan_json.h"

#include "events/json_parts.h"
#include "events/sweep_json.h"

/* Whole, unless it is beyond an integer. */
static void put_bytes(JsonWriter *json, const char *key, double bytes)
{
    if (bytes < 0x1p63)
        json_put_integer(json_key(json, key), (int64_t)bytes);
    else
        json_put_real(json_key(json, key), bytes);
}

static void put_figures(JsonWriter *json, const offload_plan_figures *figures)
{
    json_put_integer(json_key(json, "passes"), figures->passes);
    put_bytes(json, "bytes", figures->bytes);
    put_bytes(json, "bytes_to_device", figures->bytes_to_device);
    put_bytes(json, "bytes_from_device", figures->bytes_from_device);
    put_bytes(json, "memory_bytes", figures->memory_bytes);
    put_bytes(json, "device_memory_bytes", figures->device_memory_bytes);
    put_bytes(json, "disk_bytes", figures->disk_bytes);
    json_put_real(json_key(json, "padding"), figures->padding);
    json_put_real(json_key(json, "predicted_seconds"), figures->predicted_seconds);
    json_put_string(json_key(json, "bound"), figures->bound);
    json_put_bool(json_key(json, "chosen"), figures->chosen);
}

static void put_part(JsonWriter *json, const offload_plan_part *part)
{
    json_open(json, '{');
    json_put_string(json_key(json, "name"), part->name);
    json_put_integer(json_key(json, "first"), part->first);
    json_put_integer(json_key(json, "count"), part->count);
    if (part->matrices)
        json_put_integer(json_key(json, "matrices"), part->matrices);
    json_shape_member(json, part->rank, part->shape);
    put_figures(json, &part->figures);
    json_close(json, '}');
}

void json_plan_fields(JsonWriter *json, const offload_event *event)
{
    const offload_plan *plan = event->plan;
    json_device_member(json, event->device);
    if (event->row)
        json_run_members(json, event->row);
    put_figures(json, &plan->figures);
    json_put_real(json_key(json, "setup_seconds"), plan->setup_seconds);
    json_put_real(json_key(json, "compile_seconds"), plan->compile_seconds);
    json_put_string(json_key(json, "basis"), plan->basis);
    json_put_string(json_key(json, "refusal"), plan->refusal);
    json_open(json_key(json, "parts"), '[');
    for (size_t i = 0; i < plan->part_count; i++)
        put_part(json, plan->parts[i]);
    json_close(json, ']');
}

void json_rates_fields(JsonWriter *json, const offload_event *event)
{
    const offload_rates *rates = event->rates;
    const struct {
        const char *key;
        double value;
    } figures[] = {
        {"setup_seconds", rates->setup_seconds},
        {"compile_seconds", rates->compile_seconds},
        {"launch_seconds", rates->launch_seconds},
        {"queued_seconds", rates->queued_seconds},
        {"read_rate", rates->read_rate},
        {"save_rate", rates->save_rate},
        {"upload_rate", rates->upload_rate},
        {"download_rate", rates->download_rate},
        {"memory_rate", rates->memory_rate},
        {"generate_rate", rates->generate_rate},
        {"float32_rate", rates->float32_rate},
        {"float64_rate", rates->float64_rate},
        {"gflops", rates->gflops},
    };
    json_device_member(json, event->device);
    json_put_integer(json_key(json, "threads"), rates->threads);
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        if (!isnan(figures[i].value))
            json_put_real(json_key(json, figures[i].key), figures[i].value);
    }
}

void json_blocks_fields(JsonWriter *json, const offload_event *event)
{
    const offload_block_timings *timings = event->block_timings;
    json_device_member(json, event->device);
    json_put_integer(json_key(json, "m"), timings->m);
    json_put_integer(json_key(json, "n"), timings->n);
    json_put_integer(json_key(json, "k"), timings->k);
    json_put_bool(json_key(json, "transpose_a"), timings->transpose_a);
    json_put_bool(json_key(json, "transpose_b"), timings->transpose_b);
    json_put_string(json_key(json, "precision"), timings->precision);
    json_open(json_key(json, "gflops"), '{');
    for (size_t i = 0; i < timings->block_count; i++)
        json_put_real(json_key(json, timings->blocks[i]), timings->gflops[i]);
    json_close(json, '}');
    json_put_string(json_key(json, "usual"), timings->blocks[0]);
    json_put_string(json_key(json, "block"), timings->chosen);
}
