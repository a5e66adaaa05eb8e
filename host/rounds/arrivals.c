#include "rounds/arrivals.h"

#include <stdlib.h>

static void arrival_free(Arrival *arrival)
{
    for (size_t i = 0; arrival->records && i < arrival->count; i++)
        matrix_record_free(&arrival->records[i]);
    free(arrival->records);
    text_free(&arrival->letter);
}

static Status read_records(Arrival *arrival, char *lines)
{
    arrival->records = calloc(arrival->count, sizeof *arrival->records);
    if (!arrival->records)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < arrival->count; i++) {
        MatrixRecord *matrix = &arrival->records[i];
        Record record = record_from_lines(&lines);
        TRY(matrix_record_take(matrix, &record));
        if (record.malformed)
            return FAIL(STATUS_FAILED,
                        "a result cannot be read; run the same build of offload on every rank");
        arrival->bytes += sizeof *matrix + matrix->values.capacity * sizeof(RecordedValue) +
                          matrix->stamps.capacity * sizeof(FileStamp);
    }
    return STATUS_OK;
}

static uint64_t first_of(const Arrival *arrival)
{
    return arrival->records[0].id.matrix;
}

Status arrivals_add(Arrivals *arrivals, Message *letter, Arrival **arrival)
{
    const Report *report = (const Report *)letter->bytes.data;
    char *arrays = letter->bytes.data + sizeof *report;
    Arrival added = {.member = letter->from,
                     .parts = (int)report->parts,
                     .count = report->count,
                     .arrays = arrays,
                     .letter = letter->bytes,
                     .bytes = letter->bytes.capacity};
    letter->bytes = (Text){0};
    Status status = read_records(&added, arrays + report->array_bytes);
    if (status == STATUS_OK && !LIST_PUSH(arrivals->waiting, added))
        status = FAIL_NO_MEMORY();
    if (status != STATUS_OK) {
        arrival_free(&added);
        return status;
    }
    Arrival *place = &arrivals->waiting.items[arrivals->waiting.count - 1];
    for (; place > arrivals->waiting.items && first_of(place - 1) < first_of(&added); place--)
        *place = place[-1];
    *place = added;
    *arrival = place;
    arrivals->bytes += added.bytes;
    return STATUS_OK;
}

const Arrival *arrivals_find_next(const Arrivals *arrivals, uint64_t matrix)
{
    if (!arrivals->waiting.count)
        return NULL;
    const Arrival *next = &arrivals->waiting.items[arrivals->waiting.count - 1];
    return first_of(next) == matrix ? next : NULL;
}

void arrivals_drop_next(Arrivals *arrivals)
{
    Arrival *next = &arrivals->waiting.items[--arrivals->waiting.count];
    arrivals->bytes -= next->bytes;
    arrival_free(next);
}

void arrivals_free(Arrivals *arrivals)
{
    while (arrivals->waiting.count)
        arrivals_drop_next(arrivals);
    free(arrivals->waiting.items);
}
