#include "events/sweep_row.h"

#include "io/csv.h"
#include "io/number_text.h"

#include <stdlib.h>
#include <string.h>

/* As in a job file, without the quotes. */
static void append_value(const Setting *value, Text *text)
{
    if (value->text) {
        text_append(text, value->text);
        return;
    }
    const bool group = value->type == SETTING_GROUP;
    text_append(text, group ? "{" : "[");
    for (size_t i = 0; i < value->children.count; i++) {
        const Setting *child = value->children.items[i];
        text_printf(text, "%s%s%s",
                    !i      ? ""
                    : group ? "; "
                            : ", ",
                    group ? child->name : "", group ? " = " : "");
        append_value(child, text);
    }
    text_append(text, group ? "}" : "]");
}

/* Room for a struct of `size` bytes, with a copy of each text behind it. */
static void *allocate_with(size_t size, const char **first, const char **second)
{
    const size_t first_size = strlen(*first) + 1, second_size = *second ? strlen(*second) + 1 : 0;
    char *room = malloc(size + first_size + second_size);
    if (room)
        *first = memcpy(room + size, *first, first_size);
    if (room && *second)
        *second = memcpy(room + size + first_size, *second, second_size);
    return room;
}

Status row_set_settings(SweepRow *row, const Combination *combination)
{
    for (size_t i = 0; i < combination->count; i++) {
        const Setting *value = combination->items[i];
        SCOPED_TEXT text = {0};
        append_value(value, &text);
        TRY(text_status(&text));
        offload_setting setting = {swept_path(value), text_string(&text), value};
        text_printf(&row->label, "%s%s = %s", i ? ", " : "", setting.path, setting.text);
        TRY(text_status(&row->label));
        offload_setting *copy = allocate_with(sizeof setting, &setting.path, &setting.text);
        if (!copy || !LIST_PUSH(row->settings, memcpy(copy, &setting, sizeof setting))) {
            free(copy);
            return FAIL_NO_MEMORY();
        }
    }
    return STATUS_OK;
}

Status row_add(SweepRow *row, offload_cell cell)
{
    if (!cell.text && isnan(cell.number))
        return STATUS_OK;
    offload_cell *copy = allocate_with(sizeof cell, &cell.name, &cell.text);
    if (copy && LIST_PUSH(row->cells, memcpy(copy, &cell, sizeof cell)))
        return STATUS_OK;
    free(copy);
    return FAIL_NO_MEMORY();
}

void row_forget_outcome(SweepRow *row)
{
    for (size_t i = 0; i < row->cells.count; i++)
        free((void *)row->cells.items[i]);
    text_free(&row->reason);
    row->cells.count = 0;
    row->status = STATUS_OK;
    row->speed = NAN;
    row->device = (KeptDevice){0};
    row->is_over = row->resumed = false;
}

void row_free(SweepRow *row)
{
    row_forget_outcome(row);
    for (size_t i = 0; i < row->settings.count; i++)
        free((void *)row->settings.items[i]);
    free((void *)row->settings.items);
    text_free(&row->label);
    free((void *)row->cells.items);
}

const offload_row *row_publish(SweepRow *row, size_t index)
{
    row->device_info = kept_device_info(&row->device);
    row->published =
        (offload_row){.run = (int64_t)index + 1,
                      .setting_count = row->settings.count,
                      .settings = row->settings.items,
                      .status = (offload_status)row->status,
                      .reason = row->reason.data,
                      .device = row->is_over && row->device.id[0] ? &row->device_info : NULL,
                      .cell_count = row->cells.count,
                      .cells = row->cells.items,
                      .resumed = row->resumed};
    return &row->published;
}

void row_put_record(const SweepRow *row, Journal *journal)
{
    journal_put_device(journal, &row->device);
    journal_put_real(journal, row->speed);
    for (size_t i = 0; i < row->cells.count; i++) {
        const offload_cell *cell = row->cells.items[i];
        journal_put_text(journal, cell->name);
        journal_put_number(journal, cell->text != NULL);
        journal_put_text(journal, cell->text ? cell->text : real_text(cell->number).text);
    }
}

Status row_take_record(SweepRow *row, Record *record)
{
    row_forget_outcome(row);
    row->device = record_device(record);
    row->speed = record_real(record);
    while (record->rest) {
        offload_cell cell = {record_text(record), NULL, NAN};
        if (record_number(record))
            cell.text = record_text(record);
        else
            cell.number = record_real(record);
        TRY(row_add(row, cell));
    }
    row->is_over = !record->malformed;
    return STATUS_OK;
}

/* A swept device is the same column as the device that ran. */
static Status find_headings(const SweepRow *rows, size_t count, Names *settings, Names *cells)
{
    for (const SweepRow *row = rows; row < rows + count; row++) {
        for (size_t i = 0; i < row->settings.count; i++) {
            if (strcmp(row->settings.items[i]->path, "device") != 0)
                TRY(names_include(settings, row->settings.items[i]->path));
        }
        for (size_t i = 0; row->is_over && i < row->cells.count; i++)
            TRY(names_include(cells, row->cells.items[i]->name));
    }
    return STATUS_OK;
}

static const char *setting_of(const SweepRow *row, const char *path)
{
    for (size_t i = 0; i < row->settings.count; i++) {
        if (strcmp(row->settings.items[i]->path, path) == 0)
            return row->settings.items[i]->text;
    }
    return "";
}

static void append_cell(const SweepRow *row, const char *name, Text *csv)
{
    for (size_t i = 0; i < row->cells.count; i++) {
        const offload_cell *cell = row->cells.items[i];
        if (strcmp(cell->name, name) != 0)
            continue;
        const NumberText number =
            cell_is_whole(cell) ? integer_text((int64_t)cell->number) : real_text(cell->number);
        csv_append_cell(csv, cell->text ? cell->text : number.text);
        return;
    }
    text_append(csv, ",");
}

static void append_row(const SweepRow *row, const Names *settings, const Names *cells, Text *csv)
{
    for (size_t i = 0; i < settings->count; i++)
        csv_append_cell(csv, setting_of(row, settings->items[i]));
    csv_append_cell(csv, row->device.id[0] ? row->device.id : setting_of(row, "device"));
    csv_append_cell(csv, !row->device.id[0] ? "" : row->device.emulated ? "true" : "false");
    for (size_t i = 0; i < cells->count; i++)
        append_cell(row, cells->items[i], csv);
    csv_append_cell(csv, row->status == STATUS_OK ? "done" : "failed");
    csv_append_cell(csv, text_string(&row->reason));
    text_append(csv, "\n");
}

Status rows_append_csv(const SweepRow *rows, size_t count, Text *csv)
{
    SCOPED(names_free) Names settings = {0};
    SCOPED(names_free) Names cells = {0};
    TRY(find_headings(rows, count, &settings, &cells));
    text_append(csv, "run");
    for (size_t i = 0; i < settings.count; i++)
        csv_append_cell(csv, settings.items[i]);
    text_append(csv, ",device,emulated");
    for (size_t i = 0; i < cells.count; i++)
        csv_append_cell(csv, cells.items[i]);
    text_append(csv, ",status,reason\n");
    for (size_t i = 0; i < count; i++) {
        if (!rows[i].is_over)
            continue;
        text_printf(csv, "%zu", i + 1);
        append_row(&rows[i], &settings, &cells, csv);
    }
    return text_status(csv);
}
