#include "core/trace_file.h"

#include "core/own_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WRITE_EVERY (64 * KIB)
#define GROUP_BASE 10000

static const FileKind kind = {"trace", "{\"otherData\":{\"producer\":\"offload\""};

/* Every later event starts with a comma, so this ends with a first one. */
static const char preamble[] = ",\"format\":1},\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
                               "{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":1,\"tid\":1,"
                               "\"args\":{\"sort_index\":0}}";

Status trace_file_open(TraceFile *file, const char *path, uint64_t limit)
{
    TRY(own_file_open(&file->file, path, &kind));
    file->limit = limit;
    file->origin = clock_seconds();
    text_printf(&file->waiting, "%s%s", kind.signature, preamble);
    return text_status(&file->waiting);
}

void trace_file_free(TraceFile *file)
{
    pending_file_discard(&file->file);
    text_free(&file->waiting);
    free(file->tracks.items);
}

static bool is_recording(const TraceFile *file)
{
    return file->file.path && file->error.status == STATUS_OK;
}

/* The thread may be on its way up with an error of its own. */
static void write_waiting(TraceFile *file)
{
    const Error kept = *error_last();
    if (text_status(&file->waiting) != STATUS_OK ||
        file_write_at(file->file.fd, file->file.path, file->waiting.data, file->waiting.length,
                      file->written) != STATUS_OK)
        file->error = *error_last();
    *error_last() = kept;
    file->written += file->waiting.length;
    text_clear(&file->waiting);
}

/* A driver names its device, so what JSON would have to escape is replaced. */
static void add_name(TraceFile *file, const char *what, size_t track, const char *name)
{
    text_printf(&file->waiting,
                ",\n{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%zu,\"tid\":%zu,\"args\":{\"name\":\"",
                what, file->tracks.items[track - 1].group_number, track);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        const bool plain = *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\';
        text_append_bytes(&file->waiting, plain ? (const void *)at : "?", 1);
    }
    text_append(&file->waiting, "\"}}");
}

/* Viewers take the track that has its group's number for a main thread, which only the first is. */
size_t trace_file_track(TraceFile *file, const char *group, const char *name)
{
    if (!is_recording(file))
        return 0;
    const size_t number = file->tracks.count + 1;
    const size_t new_group = number == 1 ? 1 : GROUP_BASE + number;
    size_t group_number = new_group;
    for (size_t i = 0; i < file->tracks.count; i++) {
        const Track *known = &file->tracks.items[i];
        if (strcmp(known->group, group) != 0)
            continue;
        if (strcmp(known->name, name) == 0)
            return i + 1;
        group_number = known->group_number;
    }
    Track track = {.group_number = group_number};
    snprintf(track.group, sizeof track.group, "%s", group);
    snprintf(track.name, sizeof track.name, "%s", name);
    if (!LIST_PUSH(file->tracks, track)) {
        file->error = (Error){.status = STATUS_FAILED, .message = "out of memory for the trace"};
        return 0;
    }
    if (group_number == new_group)
        add_name(file, "process_name", number, group);
    add_name(file, "thread_name", number, name);
    return number;
}

static uint64_t nanoseconds(const TraceFile *file, double moment)
{
    return (uint64_t)(fmax(moment - file->origin, 0) * 1e9);
}

/* A span that is its own subject is named by it: "round 3". */
static void add_span(TraceFile *file, size_t track, const TraceSpan *span)
{
    Text *text = &file->waiting;
    const TraceSubject *subject = &span->subject;
    const uint64_t start = nanoseconds(file, span->start);
    const uint64_t length = max_u64(nanoseconds(file, span->end), start) - start;
    text_printf(text,
                ",\n{\"ph\":\"X\",\"pid\":%zu,\"tid\":%zu,\"ts\":%" PRIu64 ".%03u,\"dur\":%" PRIu64
                ".%03u,\"name\":\"%s",
                file->tracks.items[track - 1].group_number, track, start / 1000,
                (unsigned)(start % 1000), length / 1000, (unsigned)(length % 1000), span->name);
    if (subject->key && strcmp(subject->key, span->name) == 0)
        text_printf(text, " %" PRIu64, subject->number);
    text_append(text, "\",\"args\":{");
    if (subject->key)
        text_printf(text, "\"%s\":%" PRIu64, subject->key, subject->number);
    if (span->bytes)
        text_printf(text, "%s\"bytes\":%" PRIu64, subject->key ? "," : "", span->bytes);
    text_append(text, "}}");
}

/* Spans that were under way when the file filled are still added, so that none lacks its parents.
 */
void trace_file_add(TraceFile *file, size_t track, const TraceSpan *span)
{
    if (!track || !is_recording(file) || (file->full_at && span->start > file->full_at))
        return;
    add_span(file, track, span);
    if (!file->full_at && file->written + file->waiting.length >= file->limit) {
        file->full_at = clock_seconds();
        text_printf(&file->waiting,
                    ",\n{\"ph\":\"i\",\"s\":\"g\",\"pid\":1,\"tid\":1,\"ts\":%" PRIu64
                    ",\"name\":\"the trace is full\"}",
                    nanoseconds(file, file->full_at) / 1000);
    }
    if (file->waiting.length >= WRITE_EVERY)
        write_waiting(file);
}

Status trace_file_keep_earlier(const char *path, Text *kept)
{
    return own_file_keep_earlier(path, &kind, kept);
}

Status trace_file_finish(TraceFile *file)
{
    text_append(&file->waiting, "\n]}\n");
    if (is_recording(file))
        write_waiting(file);
    if (file->error.status == STATUS_OK)
        return own_file_commit(&file->file, &kind);
    pending_file_discard(&file->file);
    *error_last() = file->error;
    return file->error.status;
}
