/* Scripts depend on these names: add fields, but never change one. */
#include "events/sweep_json.h"

#include "events/json_parts.h"
#include "job/setting.h"

void json_run_members(JsonWriter *json, const offload_row *row)
{
    json_put_integer(json_key(json, "run"), row->run);
    json_open(json_key(json, "settings"), '{');
    for (size_t i = 0; i < row->setting_count; i++)
        setting_write_json(row->settings[i]->parsed, json_key(json, row->settings[i]->path));
    json_close(json, '}');
}

static void write_row(JsonWriter *json, const offload_row *row)
{
    json_run_members(json, row);
    json_put_integer(json_key(json, "status"), row->status);
    if (row->reason)
        json_put_string(json_key(json, "reason"), row->reason);
    if (row->device)
        json_device_member(json, row->device);
    for (size_t i = 0; i < row->cell_count; i++) {
        const offload_cell *cell = row->cells[i];
        json_key(json, cell->name);
        if (cell->text)
            json_put_string(json, cell->text);
        else if (cell_is_whole(cell))
            json_put_integer(json, (int64_t)cell->number);
        else
            json_put_real(json, cell->number);
    }
    if (row->resumed)
        json_put_bool(json_key(json, "resumed"), true);
}

void json_row_fields(JsonWriter *json, const offload_event *event)
{
    write_row(json, event->row);
}

void json_sweep_fields(JsonWriter *json, const offload_event *event)
{
    const offload_sweep *sweep = event->sweep;
    if (sweep->fastest)
        json_put_integer(json_key(json, "fastest"), sweep->fastest);
    json_open(json_key(json, "rows"), '[');
    for (size_t i = 0; i < sweep->row_count; i++) {
        json_open(json, '{');
        write_row(json, sweep->rows[i]);
        json_close(json, '}');
    }
    json_close(json, ']');
}
