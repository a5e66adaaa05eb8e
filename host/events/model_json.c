#include "events/model_json.h"

#include "events/json_parts.h"

void json_model_fields(JsonWriter *json, const offload_event *event)
{
    const offload_model *model = event->model;
    json_put_string(json_key(json, "platform"), model->platform);
    json_put_string(json_key(json, "board"), model->board);
    json_shape_member(json, model->rank, model->shape);
    if (event->size)
        json_put_integer(json_key(json, "size"), event->size->number);
    json_put_real(json_key(json, "modelled_us"), model->modelled_us);
    json_put_string(json_key(json, "bound"), model->bound);
    json_put_real(json_key(json, "launch_us"), model->launch_us);
    json_put_real(json_key(json, "pcie_us"), model->pcie_us);
    json_put_real(json_key(json, "memory_us"), model->memory_us);
    json_put_real(json_key(json, "compute_us"), model->compute_us);
    json_put_integer(json_key(json, "units"), model->units);
    json_put_integer(json_key(json, "cycles"), (int64_t)model->cycles);
    json_put_bool(json_key(json, "simulated"), model->simulated);
    if (model->inference)
        json_put_bool(json_key(json, "inference"), true);
    if (model->frames)
        json_put_integer(json_key(json, "frames"), (int64_t)model->frames);
}
