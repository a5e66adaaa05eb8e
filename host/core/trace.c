#include "core/trace.h"

#include "core/lock.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Tracks of one group are shown together, as the threads of a process. */
typedef struct {
    char group[256], name[96];
    size_t group_number;
    bool taken;     /* by a thread */
    double free_at; /* the end of a queue's last span */
} Track;

struct Trace {
    atomic_int holders;   /* its owner, and the living threads that were started in it */
    pthread_mutex_t lock; /* for the rest */
    PendingFile file;
    Text waiting; /* to be written */
    uint64_t written, limit;
    double origin, full_at; /* by clock_seconds; `full_at` is 0 while there is room */
    LIST(Track) tracks;
    Error error; /* the first; nothing is recorded after it */
};

#define WRITE_EVERY (64 * KIB)
#define GROUP_BASE 10000
#define HOST "host"

const FileKind trace_file = {"trace", "{\"otherData\":{\"producer\":\"offload\""};

/* Every later event starts with a comma, so this ends with a first one. */
static const char preamble[] = ",\"format\":1},\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
                               "{\"ph\":\"M\",\"name\":\"process_sort_index\",\"pid\":1,\"tid\":1,"
                               "\"args\":{\"sort_index\":0}}";

static bool is_recording(const Trace *trace)
{
    return trace->file.path && trace->error.status == STATUS_OK;
}

/* The thread may be on its way up with an error of its own. */
static void write_waiting(Trace *trace)
{
    const Error kept = *error_last();
    if (text_status(&trace->waiting) != STATUS_OK ||
        file_write_at(trace->file.fd, trace->file.path, trace->waiting.data, trace->waiting.length,
                      trace->written) != STATUS_OK)
        trace->error = *error_last();
    *error_last() = kept;
    trace->written += trace->waiting.length;
    text_clear(&trace->waiting);
}

/* A driver names its device, so what JSON would have to escape is replaced. */
static void add_name(Trace *trace, const char *what, size_t track, const char *name)
{
    text_printf(&trace->waiting,
                ",\n{\"ph\":\"M\",\"name\":\"%s\",\"pid\":%zu,\"tid\":%zu,\"args\":{\"name\":\"",
                what, trace->tracks.items[track - 1].group_number, track);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        const bool plain = *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\';
        text_append_bytes(&trace->waiting, plain ? (const void *)at : "?", 1);
    }
    text_append(&trace->waiting, "\"}}");
}

/* The track's number, from 1; it is made if it is new. 0 once the file takes no more. Viewers take
 * the track that has its group's number for a main thread, which only the first is. */
static size_t find_track(Trace *trace, const char *group, const char *name)
{
    if (!is_recording(trace))
        return 0;
    const size_t number = trace->tracks.count + 1;
    const size_t new_group = number == 1 ? 1 : GROUP_BASE + number;
    size_t group_number = new_group;
    for (size_t i = 0; i < trace->tracks.count; i++) {
        const Track *known = &trace->tracks.items[i];
        if (strcmp(known->group, group) != 0)
            continue;
        if (strcmp(known->name, name) == 0)
            return i + 1;
        group_number = known->group_number;
    }
    Track track = {.group_number = group_number};
    snprintf(track.group, sizeof track.group, "%s", group);
    snprintf(track.name, sizeof track.name, "%s", name);
    if (!LIST_PUSH(trace->tracks, track)) {
        trace->error = (Error){.status = STATUS_FAILED, .message = "out of memory for the trace"};
        return 0;
    }
    if (group_number == new_group)
        add_name(trace, "process_name", number, group);
    add_name(trace, "thread_name", number, name);
    return number;
}

static uint64_t nanoseconds(const Trace *trace, double moment)
{
    return (uint64_t)(fmax(moment - trace->origin, 0) * 1e9);
}

/* A span that is its own subject is named by it: "round 3". */
static void add_span(Trace *trace, size_t track, const TraceSpan *span)
{
    Text *text = &trace->waiting;
    const TraceSubject *subject = &span->subject;
    const uint64_t start = nanoseconds(trace, span->start);
    const uint64_t length = max_u64(nanoseconds(trace, span->end), start) - start;
    text_printf(text,
                ",\n{\"ph\":\"X\",\"pid\":%zu,\"tid\":%zu,\"ts\":%" PRIu64 ".%03u,\"dur\":%" PRIu64
                ".%03u,\"name\":\"%s",
                trace->tracks.items[track - 1].group_number, track, start / 1000,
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
static void record_span(Trace *trace, size_t track, const TraceSpan *span)
{
    if (!track || !is_recording(trace) || (trace->full_at && span->start > trace->full_at))
        return;
    add_span(trace, track, span);
    if (!trace->full_at && trace->written + trace->waiting.length >= trace->limit) {
        trace->full_at = clock_seconds();
        text_printf(&trace->waiting,
                    ",\n{\"ph\":\"i\",\"s\":\"g\",\"pid\":1,\"tid\":1,\"ts\":%" PRIu64
                    ",\"name\":\"the trace is full\"}",
                    nanoseconds(trace, trace->full_at) / 1000);
    }
    if (trace->waiting.length >= WRITE_EVERY)
        write_waiting(trace);
}

atomic_int traces_open;
static _Thread_local TraceThread self;

Status trace_open(const char *path, uint64_t limit, Trace **trace)
{
    Trace *made = malloc(sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    *made = (Trace){1, PTHREAD_MUTEX_INITIALIZER, .limit = limit, .origin = clock_seconds()};
    atomic_fetch_add(&traces_open, 1);
    text_printf(&made->waiting, "%s%s", trace_file.signature, preamble);
    if (own_file_open(&made->file, path, &trace_file) != STATUS_OK ||
        text_status(&made->waiting) != STATUS_OK) {
        trace_free(made);
        return error_last()->status;
    }
    find_track(made, HOST, "main");
    *trace = made;
    return STATUS_OK;
}

Status trace_finish(Trace *trace, double *covered_seconds)
{
    LOCKED(&trace->lock);
    *covered_seconds = fmax(trace->full_at - trace->origin, 0);
    text_append(&trace->waiting, "\n]}\n");
    if (is_recording(trace))
        write_waiting(trace);
    SCOPED_FILE file = trace->file;
    trace->file = (PendingFile){0};
    return trace->error.status == STATUS_OK ? own_file_commit(&file, &trace_file)
                                            : fail_with(&trace->error);
}

void trace_free(Trace *trace)
{
    if (!trace || atomic_fetch_sub(&trace->holders, 1) > 1)
        return;
    atomic_fetch_sub(&traces_open, 1);
    pending_file_discard(&trace->file);
    text_free(&trace->waiting);
    free(trace->tracks.items);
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
static size_t take_track(Trace *trace, const char *role)
{
    if (!role)
        return 1;
    for (int number = 1;; number++) {
        char name[sizeof trace->tracks.items->name];
        snprintf(name, sizeof name, "%s %d", role, number);
        const size_t track = find_track(trace, HOST, name);
        if (track && trace->tracks.items[track - 1].taken)
            continue;
        if (track)
            trace->tracks.items[track - 1].taken = true;
        return track;
    }
}

typedef struct {
    TraceThread place;
    void *(*body)(void *);
    void *argument;
} ThreadStart;

static void *run_in_trace(void *argument)
{
    const ThreadStart start = *(ThreadStart *)argument;
    free(argument);
    self = start.place;
    void *result = start.body(start.argument);
    Trace *trace = start.place.trace;
    const size_t track = trace_enter((TraceThread){0}).track;
    pthread_mutex_lock(&trace->lock);
    if (track)
        trace->tracks.items[track - 1].taken = false;
    pthread_mutex_unlock(&trace->lock);
    trace_free(trace);
    return result;
}

int trace_create_thread(pthread_t *thread, void *(*body)(void *), void *argument)
{
    if (!trace_thread())
        return pthread_create(thread, NULL, body, argument);
    ThreadStart *start = malloc(sizeof *start);
    if (!start)
        return ENOMEM;
    *start = (ThreadStart){
        {.trace = self.trace, .role = "background", .subject = self.subject}, body, argument};
    atomic_fetch_add(&self.trace->holders, 1);
    const int code = pthread_create(thread, NULL, run_in_trace, start);
    if (code != 0) {
        atomic_fetch_sub(&self.trace->holders, 1);
        free(start);
    }
    return code;
}

/* Spans */

TraceScope trace_begin(const char *name, TraceSubject subject)
{
    if (!name)
        return (TraceScope){0};
    if (!self.track) {
        LOCKED(&self.trace->lock);
        self.track = take_track(self.trace, self.role);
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
    LOCKED(&self.trace->lock);
    record_span(self.trace, self.track, &span);
    errno = kept_errno;
}

/* A queue runs in order, so an overlap can only come from a correction of the device's clock. */
void trace_queue_span(const char *device_id, const char *device_name, const char *mark, int queue,
                      TraceSpan span)
{
    Trace *trace = self.trace;
    char group[sizeof trace->tracks.items->group], name[sizeof trace->tracks.items->name];
    snprintf(group, sizeof group, "%s%s: %s", device_id, mark, device_name);
    snprintf(name, sizeof name, "%s queue %d%s", device_id, queue + 1, mark);
    LOCKED(&self.trace->lock);
    const size_t track = find_track(trace, group, name);
    if (track) {
        double *free_at = &trace->tracks.items[track - 1].free_at;
        span.start = fmax(span.start, *free_at);
        span.end = *free_at = fmax(span.end, span.start);
        record_span(trace, track, &span);
    }
}
