#include "rounds/replay.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void unmap_arrays(Replay *replay)
{
    for (size_t i = 0; i < replay->mappings.count; i++)
        mapping_close(&replay->mappings.items[i]);
    replay->mappings.count = 0;
}

static Status map_array(Replay *replay, const RecordedValue *recorded, MatrixId id,
                        const OutputFolder *folder, const void **data)
{
    const NamedValue *value = &recorded->value;
    text_clear(&replay->path);
    text_append(&replay->path, output_folder_path(folder));
    append_saved_name(&replay->path, value->name, id);
    TRY(text_status(&replay->path));
    if (!LIST_PUSH(replay->mappings, (Mapping){0}))
        return FAIL_NO_MEMORY();
    Tensor array = {.dtype = value->dtype, .shape = value->shape, .path = replay->path.data};
    array.offset = recorded->file_size - tensor_bytes(&array);
    array.fd = open(array.path, O_RDONLY | O_CLOEXEC);
    if (array.fd < 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot open %s", array.path);
    const Status status =
        mapping_open(&replay->mappings.items[replay->mappings.count - 1], &array, data);
    close(array.fd);
    return status;
}

Status replay_describe(Replay *replay, const MatrixRecord *record, const Inputs *inputs,
                       const OutputFolder *folder, const char **carried)
{
    unmap_arrays(replay);
    replay->values.count = 0;
    for (size_t i = 0; i < record->values.count; i++) {
        const RecordedValue *recorded = &record->values.items[i];
        const bool is_array = recorded->value.shape.rank > 0;
        ReportedValue value = {&recorded->value, &recorded->number, is_array && folder};
        if (!recorded->reported || (is_array && !folder && !carried))
            continue;
        if (value.mapped) {
            TRY(map_array(replay, recorded, record->id, folder, &value.data));
        } else if (is_array) {
            value.data = *carried;
            *carried += room_in_memory(value.value);
        }
        if (!LIST_PUSH(replay->values, value))
            return FAIL_NO_MEMORY();
    }
    TRY(find_matched_files(inputs, record->id, &replay->files));
    replay->report = (MatrixReport){.id = record->id,
                                    .values = replay->values.items,
                                    .value_count = replay->values.count,
                                    .files = replay->files.items,
                                    .file_count = replay->files.count};
    return STATUS_OK;
}

Status replay_load(Replay *replay, const History *history, size_t index, const Inputs *inputs,
                   const OutputFolder *folder)
{
    TRY(history_load(&history->finished.items[index], &replay->reader, &replay->record));
    TRY(replay_describe(replay, &replay->record, inputs, folder, NULL));
    const RunRecord *run = history_run(history, replay->record.run);
    replay->report.resumed = true;
    replay->report.earlier_device = run ? &run->device : NULL;
    if (run && run->shared)
        replay->report.maker = (Maker){.device = &run->device, .rank = run->rank};
    return STATUS_OK;
}

void replay_free(Replay *replay)
{
    unmap_arrays(replay);
    journal_reader_free(&replay->reader);
    matrix_record_free(&replay->record);
    free(replay->values.items);
    free(replay->mappings.items);
    free(replay->files.items);
    text_free(&replay->path);
}
