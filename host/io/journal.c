#include "io/journal.h"

#include "core/file.h"
#include "io/number_text.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#define HEADING "offload-journal"
#define LONGEST_LINE (64 * MIB)
enum { FORMAT = 1, CHECKSUM_DIGITS = 16, FIELDS_FROM = CHECKSUM_DIGITS + 1 };

static const char hex_digits[] = "0123456789abcdef";

static void write_checksum(const char *fields, size_t length, char digits[CHECKSUM_DIGITS])
{
    uint64_t sum = XXH64(fields, length, 0);
    for (int i = CHECKSUM_DIGITS - 1; i >= 0; i--, sum >>= 4)
        digits[i] = hex_digits[sum & 15];
}

Status journal_open(Journal *journal, const char *path)
{
    journal->path = strdup(path);
    if (!journal->path)
        return FAIL_NO_MEMORY();
    journal->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct stat facts;
    if (journal->fd < 0 || fstat(journal->fd, &facts) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot open %s", path);
    journal->size = (uint64_t)facts.st_size;
    if (journal->size == 0) {
        journal_begin(journal, HEADING);
        journal_put_number(journal, FORMAT);
        journal_end(journal);
        return STATUS_OK;
    }
    char last;
    TRY(file_read_at(journal->fd, path, &last, 1, journal->size - 1));
    if (last != '\n') /* a torn line must not swallow the next */
        text_append(&journal->unwritten, "\n");
    return STATUS_OK;
}

void journal_close(Journal *journal)
{
    close_if_open(&journal->fd);
    free(journal->path);
    text_free(&journal->unwritten);
    *journal = (Journal){.fd = -1};
}

void journal_begin(Journal *journal, const char *kind)
{
    journal->record_from = journal->unwritten.length;
    text_append_bytes(&journal->unwritten, hex_digits, CHECKSUM_DIGITS); /* holds the place */
    journal_put_text(journal, kind);
}

void journal_put_text(Journal *journal, const char *text)
{
    Text *line = &journal->unwritten;
    text_append(line, "\t");
    for (;; text++) {
        const size_t plain = strcspn(text, "\t\n\\");
        text_append_bytes(line, text, plain);
        text += plain;
        if (!*text)
            return;
        text_append(line, *text == '\t' ? "\\t" : *text == '\n' ? "\\n" : "\\\\");
    }
}

void journal_put_number(Journal *journal, int64_t number)
{
    journal_put_text(journal, integer_text(number).text);
}

void journal_put_shape(Journal *journal, const Shape *shape)
{
    journal_put_number(journal, shape->rank);
    for (int axis = 0; axis < shape->rank; axis++)
        journal_put_number(journal, (int64_t)shape->dims[axis]);
}

void journal_put_bytes(Journal *journal, const void *bytes, size_t size)
{
    text_append(&journal->unwritten, "\t");
    for (const uint8_t *byte = bytes; size--; byte++)
        text_append_bytes(&journal->unwritten,
                          (char[]){hex_digits[*byte >> 4], hex_digits[*byte & 15]}, 2);
}

void journal_end(Journal *journal)
{
    Text *text = &journal->unwritten;
    if (text->failed)
        return;
    char *line = text->data + journal->record_from;
    write_checksum(line + FIELDS_FROM, text->length - journal->record_from - FIELDS_FROM, line);
    text_append(text, "\n");
}

/* After a failure the records stay in memory, and another try writes over the torn ones. */
Status journal_write(Journal *journal)
{
    Text *text = &journal->unwritten;
    TRY(text_status(text));
    TRY(file_write_at(journal->fd, journal->path, text->data, text->length, journal->size));
    journal->size += text->length;
    text_clear(text);
    return STATUS_OK;
}

Status journal_sync(Journal *journal)
{
    TRY(journal_write(journal));
    if (!synced(fdatasync(journal->fd)))
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", journal->path);
    return STATUS_OK;
}

const char *record_text(Record *record)
{
    char *const field = record->rest;
    if (!field) {
        record->malformed = true;
        return "";
    }
    char *from = field, *to = field;
    for (; *from && *from != '\t'; from++, to++) {
        const bool escaped = from[0] == '\\' && from[1];
        from += escaped;
        *to = escaped && *from == 't' ? '\t' : escaped && *from == 'n' ? '\n' : *from;
    }
    record->rest = *from ? from + 1 : NULL;
    *to = '\0';
    return field;
}

Record record_from_lines(char **lines)
{
    char *end = strchr(*lines, '\n');
    if (!end || end - *lines <= FIELDS_FROM)
        return (Record){.malformed = true};
    Record record = {.rest = *lines + FIELDS_FROM};
    *end = '\0';
    *lines = end + 1;
    record.kind = record_text(&record);
    return record;
}

int64_t record_number(Record *record)
{
    const char *field = record_text(record);
    char *end;
    const int64_t number = strtoll(field, &end, 10);
    record->malformed |= end == field || *end;
    return number;
}

Shape record_shape(Record *record)
{
    const int64_t rank = record_number(record);
    Shape shape = {.rank = rank >= 0 && rank <= MAX_RANK ? (int)rank : 0};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = (uint64_t)record_number(record);
    if (shape.rank == rank && shape_is_within_limit(&shape))
        return shape;
    record->malformed = true;
    return (Shape){0};
}

void record_bytes(Record *record, void *bytes, size_t size)
{
    const char *field = record_text(record);
    memset(bytes, 0, size);
    if (strlen(field) != 2 * size || strspn(field, hex_digits) != 2 * size) {
        record->malformed = true;
        return;
    }
    for (size_t i = 0; i < 2 * size; i++)
        ((uint8_t *)bytes)[i / 2] |= (strchr(hex_digits, field[i]) - hex_digits) << (i % 2 ? 0 : 4);
}

static Status fill_window(JournalReader *reader)
{
    const Journal *journal = reader->journal;
    if (reader->next >= reader->window_from && reader->next < reader->window_end)
        return STATUS_OK;
    const size_t size = min_u64(sizeof reader->window, journal->size - reader->next);
    reader->window_from = reader->window_end = reader->next;
    TRY(file_read_at(journal->fd, journal->path, reader->window, size, reader->next));
    reader->window_end += size;
    return STATUS_OK;
}

/* Keeps only the start of an endless line, which then fails its checksum. */
static Status read_line(JournalReader *reader)
{
    text_clear(&reader->line);
    for (const char *end = NULL; !end && reader->next < reader->journal->size;) {
        TRY(fill_window(reader));
        const char *from = reader->window + (reader->next - reader->window_from);
        end = memchr(from, '\n', reader->window_end - reader->next);
        const size_t length = end ? (size_t)(end - from) : reader->window_end - reader->next;
        if (reader->line.length < LONGEST_LINE)
            text_append_bytes(&reader->line, from, length);
        reader->next += length + (end != NULL);
    }
    return text_status(&reader->line);
}

static bool is_sound(const Text *line)
{
    if (line->length <= FIELDS_FROM)
        return false;
    char digits[CHECKSUM_DIGITS];
    write_checksum(line->data + FIELDS_FROM, line->length - FIELDS_FROM, digits);
    return memcmp(digits, line->data, sizeof digits) == 0;
}

Status journal_read(JournalReader *reader, Record *record)
{
    while (reader->next < reader->journal->size) {
        *record = (Record){.offset = reader->next};
        TRY(read_line(reader));
        if (!is_sound(&reader->line)) {
            reader->damaged++;
            continue;
        }
        record->rest = reader->line.data + FIELDS_FROM;
        record->kind = record_text(record);
        if (strcmp(record->kind, HEADING) != 0)
            return STATUS_OK;
        if (record_number(record) > FORMAT)
            return FAIL(STATUS_INVALID,
                        "%s comes from a newer offload; resume with that version, or leave out "
                        "--resume to start again",
                        reader->journal->path);
    }
    *record = (Record){0};
    return STATUS_OK;
}

void journal_reader_free(JournalReader *reader)
{
    text_free(&reader->line);
}

void journal_put_real(Journal *journal, double value)
{
    journal_put_text(journal, real_text(value).text);
}

double record_real(Record *record)
{
    const char *field = record_text(record);
    char *end;
    const double value = parse_double(field, &end);
    record->malformed |= end == field || *end;
    return value;
}

KeptDevice kept_device(const char *id, const char *kind, const char *name, bool emulated)
{
    KeptDevice kept = {.emulated = emulated};
    snprintf(kept.id, sizeof kept.id, "%s", id);
    snprintf(kept.kind, sizeof kept.kind, "%s", kind);
    snprintf(kept.name, sizeof kept.name, "%s", name);
    return kept;
}

void journal_put_device(Journal *journal, const KeptDevice *device)
{
    journal_put_text(journal, device->id);
    journal_put_text(journal, device->kind);
    journal_put_text(journal, device->name);
    journal_put_number(journal, device->emulated);
}

KeptDevice record_device(Record *record)
{
    const char *id = record_text(record), *kind = record_text(record), *name = record_text(record);
    return kept_device(id, kind, name, record_number(record));
}
