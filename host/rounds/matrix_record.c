#include "rounds/matrix_record.h"

#include <stdlib.h>
#include <sys/mman.h>

static size_t number_size(const RecordedValue *recorded)
{
    return recorded->reported && recorded->value.shape.rank == 0 ? dtype_size(recorded->value.dtype)
                                                                 : 0;
}

void matrix_record_put(const MatrixRecord *matrix, Journal *journal)
{
    journal_begin(journal, MATRIX_RECORD);
    journal_put_number(journal, (int64_t)matrix->id.round);
    journal_put_number(journal, (int64_t)matrix->id.matrix);
    journal_put_number(journal, matrix->run);
    journal_put_number(journal, matrix->passes);
    journal_put_number(journal, (int64_t)matrix->input_bytes);
    journal_put_shape(journal, &matrix->shape);
    journal_put_number(journal, (int64_t)matrix->stamps.count);
    for (size_t i = 0; i < matrix->stamps.count; i++) {
        const FileStamp *stamp = &matrix->stamps.items[i];
        journal_put_text(journal, stamp->input);
        journal_put_text(journal, stamp->name);
        journal_put_number(journal, (int64_t)stamp->size);
        journal_put_number(journal, stamp->modified_ns);
    }
    journal_put_number(journal, (int64_t)matrix->values.count);
    for (size_t i = 0; i < matrix->values.count; i++) {
        const RecordedValue *recorded = &matrix->values.items[i];
        journal_put_text(journal, recorded->value.name);
        journal_put_text(journal, dtype_name(recorded->value.dtype));
        journal_put_shape(journal, &recorded->value.shape);
        journal_put_number(journal, recorded->reported);
        journal_put_number(journal, (int64_t)recorded->file_size);
        journal_put_bytes(journal, &recorded->number, number_size(recorded));
    }
    journal_end(journal);
}

MatrixId record_matrix_id(Record *record)
{
    const uint64_t round = (uint64_t)record_number(record);
    const MatrixId id = {round, (uint64_t)record_number(record)};
    record->malformed |= max_u64(id.round, id.matrix) > ROUNDS_MAX_NUMBER;
    return id;
}

static FileStamp take_stamp(Record *record)
{
    FileStamp stamp = {0};
    stamp.input = record_text(record);
    stamp.name = record_text(record);
    stamp.size = (uint64_t)record_number(record);
    stamp.modified_ns = record_number(record);
    return stamp;
}

static RecordedValue take_value(Record *record)
{
    RecordedValue recorded = {0};
    NamedValue *value = &recorded.value;
    value->name = record_text(record);
    record->malformed |= !formula_is_name(value->name) ||
                         !dtype_from_name(record_text(record), &value->dtype) ||
                         value->dtype == DTYPE_FLOAT16;
    value->shape = record_shape(record);
    recorded.reported = record_number(record);
    recorded.file_size = (uint64_t)record_number(record);
    record_bytes(record, &recorded.number, number_size(&recorded));
    return recorded;
}

Status matrix_record_take(MatrixRecord *matrix, Record *record)
{
    matrix->id = record_matrix_id(record);
    matrix->run = record_number(record);
    matrix->passes = (int)record_number(record);
    matrix->input_bytes = (uint64_t)record_number(record);
    matrix->shape = record_shape(record);
    matrix_record_clear(matrix);
    for (int64_t left = record_number(record); left > 0 && !record->malformed; left--)
        TRY(LIST_ADD(matrix->stamps, take_stamp(record)));
    for (int64_t left = record_number(record); left > 0 && !record->malformed; left--)
        TRY(LIST_ADD(matrix->values, take_value(record)));
    return STATUS_OK;
}

bool matrix_record_has_files(const MatrixRecord *matrix)
{
    for (size_t i = 0; i < matrix->values.count; i++) {
        const RecordedValue *recorded = &matrix->values.items[i];
        if (recorded->value.shape.rank > 0 && recorded->file_size <= value_bytes(&recorded->value))
            return false;
    }
    return true;
}

Status recorded_value_map(RecordedValue *recorded, int fd, const char *path, uint64_t offset)
{
    recorded->mapped_bytes = offset + value_bytes(&recorded->value);
    char *start = mmap(NULL, recorded->mapped_bytes, PROT_READ, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return FAIL_ERRNO(STATUS_FAILED, "cannot map %s", path);
    recorded->mapping = start;
    recorded->elements = start + offset;
    return STATUS_OK;
}

void matrix_record_clear(MatrixRecord *matrix)
{
    for (size_t i = 0; i < matrix->values.count; i++) {
        if (matrix->values.items[i].mapping)
            munmap(matrix->values.items[i].mapping, matrix->values.items[i].mapped_bytes);
    }
    matrix->stamps.count = matrix->values.count = 0;
}

void matrix_record_free(MatrixRecord *matrix)
{
    matrix_record_clear(matrix);
    free(matrix->stamps.items);
    free(matrix->values.items);
}
