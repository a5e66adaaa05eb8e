#include "core/trace.h"

#include "core/file.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A trace's tracks, and its text in Chrome's Trace Event Format. The caller does the locking. */

/* Tracks of one group are shown together, as the threads of a process. */
typedef struct {
    char group[256], name[96];
    size_t group_number;
    bool taken;     /* by a thread */
    double free_at; /* the end of a queue's last span */
} Track;

typedef struct {
    PendingFile file;
    Text waiting; /* to be written */
    uint64_t written, limit;
    double origin, full_at; /* by clock_seconds; `full_at` is 0 while there is room */
    LIST(Track) tracks;
    Error error; /* the first; nothing is recorded after it */
} TraceFile;

#define WRITE_EVERY (64 * KIB)
#define GROUP_BASE 10000

static const FileKind kind = {"trace", "{\"otherData\":{\"producer\":\"offload\""};

/* Every later event starts with a comma, so this ends with a first one. */
static const char preamble[] = ",\"format\":1},\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
                               "{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":1,\"tid\":1,"
                               "\"args\":{\"sort_index\":0}}";

/* Fills a zeroed one. Free it whether or not this succeeds. */
static Status trace_file_open(TraceFile *file, const char *path, uint64_t limit)
{
    TRY(own_file_open(&file->file, path, &kind));
    file->limit = limit;
    file->origin = clock_seconds();
    text_printf(&file->waiting, "%s%s", kind.signature, preamble);
    return text_status(&file->waiting);
}

static void trace_file_free(TraceFile *file)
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

/* The track's number, from 1; it is made if it is new. 0 once the file takes no more. Viewers take
 * the track that has its group's number for a main thread, which only the first is. */
static size_t trace_file_track(TraceFile *file, const char *group, const char *name)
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
static void trace_file_add(TraceFile *file, size_t track, const TraceSpan *span)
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

Status trace_keep_earlier(const char *path, Text *kept)
{
    return own_file_keep_earlier(path, &kind, kept);
}

static Status trace_file_finish(TraceFile *file)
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

#define HOST "host"

struct Trace {
    pthread_mutex_t lock;
    TraceFile file;
    atomic_int holders; /* its owner, and the living threads that were started in it */
};

atomic_int traces_open;
static _Thread_local TraceThread self;

Status trace_open(const char *path, uint64_t limit, Trace **trace)
{
    Trace *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    pthread_mutex_init(&made->lock, NULL);
    atomic_init(&made->holders, 1);
    atomic_fetch_add(&traces_open, 1);
    const Status status = trace_file_open(&made->file, path, limit);
    if (status != STATUS_OK) {
        trace_free(made);
        return status;
    }
    trace_file_track(&made->file, HOST, "main");
    *trace = made;
    return STATUS_OK;
}

Status trace_finish(Trace *trace, double *covered_seconds)
{
    pthread_mutex_lock(&trace->lock);
    const Status status = trace_file_finish(&trace->file);
    *covered_seconds = fmax(trace->file.full_at - trace->file.origin, 0);
    pthread_mutex_unlock(&trace->lock);
    return status;
}

void trace_free(Trace *trace)
{
    if (!trace || atomic_fetch_sub(&trace->holders, 1) > 1)
        return;
    atomic_fetch_sub(&traces_open, 1);
    trace_file_free(&trace->file);
    pthread_mutex_destroy(&trace->lock);
    free(trace);
}

/* Threads */

TraceThread trace_enter(TraceThread place)
{
    const TraceThread left = self;
    self = place;
    return left;
}

const TraceThread *trace_find_thread(void)
{
    return self.trace ? &self : NULL;
}

void trace_name_thread(const char *role)
{
    self.role = role;
}

/* The first of the role's tracks that no living thread has. A thread with no role runs the job. */
static size_t take_track(TraceFile *file, const char *role)
{
    if (!role)
        return 1;
    for (int number = 1;; number++) {
        char name[sizeof file->tracks.items->name];
        snprintf(name, sizeof name, "%s %d", role, number);
        const size_t track = trace_file_track(file, HOST, name);
        if (track && file->tracks.items[track - 1].taken)
            continue;
        if (track)
            file->tracks.items[track - 1].taken = true;
        return track;
    }
}

typedef struct {
    TraceThread place;
    void *(*body)(void *);
    void *argument;
} Birth;

static void *live_in_trace(void *argument)
{
    const Birth birth = *(Birth *)argument;
    free(argument);
    self = birth.place;
    void *result = birth.body(birth.argument);
    Trace *trace = birth.place.trace;
    const size_t track = trace_enter((TraceThread){0}).track;
    pthread_mutex_lock(&trace->lock);
    if (track)
        trace->file.tracks.items[track - 1].taken = false;
    pthread_mutex_unlock(&trace->lock);
    trace_free(trace);
    return result;
}

int trace_create_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    if (!trace_thread())
        return pthread_create(thread, NULL, body, argument);
    Birth *birth = malloc(sizeof *birth);
    if (!birth)
        return ENOMEM;
    *birth = (Birth){
        {.trace = self.trace, .role = "background", .subject = self.subject}, body, argument};
    atomic_fetch_add(&self.trace->holders, 1);
    const int code = pthread_create(thread, NULL, live_in_trace, birth);
    if (code != 0) {
        atomic_fetch_sub(&self.trace->holders, 1);
        free(birth);
    }
    return code;
}

/* Spans */

TraceScope trace_begin(const char *name, TraceSubject subject)
{
    if (!name)
        return (TraceScope){0};
    if (!self.track) {
        pthread_mutex_lock(&self.trace->lock);
        self.track = take_track(&self.trace->file, self.role);
        pthread_mutex_unlock(&self.trace->lock);
    }
    const TraceScope scope = {name, clock_seconds(), self.doing, self.subject};
    self.doing = name;
    if (subject.key)
        self.subject = subject;
    return scope;
}

void trace_end(const TraceScope *scope)
{
    const int kept_errno = errno;
    const TraceSpan span = {scope->name, scope->start, clock_seconds(), self.subject, 0};
    self.doing = scope->outer_name;
    self.subject = scope->outer_subject;
    pthread_mutex_lock(&self.trace->lock);
    trace_file_add(&self.trace->file, self.track, &span);
    pthread_mutex_unlock(&self.trace->lock);
    errno = kept_errno;
}

/* A queue runs in order, so an overlap can only come from a correction of the device's clock. */
void trace_queue_span(const char *device_id, const char *device_name, const char *mark, int queue,
                      TraceSpan span)
{
    TraceFile *file = &self.trace->file;
    char group[sizeof file->tracks.items->group], name[sizeof file->tracks.items->name];
    snprintf(group, sizeof group, "%s%s: %s", device_id, mark, device_name);
    snprintf(name, sizeof name, "%s queue %d%s", device_id, queue + 1, mark);
    pthread_mutex_lock(&self.trace->lock);
    const size_t track = trace_file_track(file, group, name);
    if (track) {
        double *free_at = &file->tracks.items[track - 1].free_at;
        span.start = fmax(span.start, *free_at);
        span.end = *free_at = fmax(span.end, span.start);
        trace_file_add(file, track, &span);
    }
    pthread_mutex_unlock(&self.trace->lock);
}
