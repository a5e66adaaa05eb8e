/* Records what each thread and device queue does, as a Chrome trace.
 *
 * A trace belongs to the thread that enters it and to the threads that this one starts, so jobs
 * that run side by side stay apart. While no trace is open, a span costs a test of one flag. */
#ifndef OFFLOAD_CORE_TRACE_H
#define OFFLOAD_CORE_TRACE_H

#include "core/file.h"

#include <pthread.h>
#include <stdatomic.h>

/* What work is being done for: "chunk", 3. Names and keys are literals that need no escaping. */
typedef struct {
    const char *key; /* NULL for nothing */
    uint64_t number;
} TraceSubject;

typedef struct {
    const char *name;
    double start, end; /* as clock_seconds gives them */
    TraceSubject subject;
    uint64_t bytes; /* 0 if it moves none */
} TraceSpan;

typedef struct Trace Trace;
extern const FileKind trace_file;

/* Work that starts after the file has reached `limit` bytes is left out. */
Status trace_open(const char *path, uint64_t limit, Trace **trace);
/* Completes the file and gives it its name; later spans are dropped. Any thread may call it, once.
 * `*covered_seconds` is how far the trace goes if it reached its limit, and otherwise 0. */
Status trace_finish(Trace *trace, double *covered_seconds);
/* Once the threads that entered it have left. Those started in it may live on, and the last of them
 * frees it. Takes NULL. */
void trace_free(Trace *trace);

/* A thread's place in a trace; zeroed, in none. */
typedef struct {
    Trace *trace;
    const char *role; /* names its track */
    size_t track;     /* from 1; 0 until it needs one */
    const char *doing;
    TraceSubject subject;
} TraceThread;

/* Moves the calling thread, and returns where it was. */
TraceThread trace_enter(TraceThread place);
/* pthread_create, for a thread that joins the caller's trace and takes over its subject. */
int trace_create_thread(pthread_t *thread, void *(*body)(void *), void *argument);
/* Before such a thread's first span: "writer". Threads of one role take turns on its tracks. */
void trace_name_thread(const char *role);

extern atomic_int traces_open;

/* The calling thread's place, or NULL if it is in no trace. */
const TraceThread *trace_find_thread(void);

static inline const TraceThread *trace_thread(void)
{
    const int open = atomic_load_explicit(&traces_open, memory_order_relaxed);
    return __builtin_expect(open, 0) ? trace_find_thread() : NULL;
}

typedef struct {
    const char *name; /* NULL if nothing is recorded */
    double start;
    const char *outer_name;
    TraceSubject outer_subject;
} TraceScope;

TraceScope trace_begin(const char *name, TraceSubject subject);
void trace_end(const TraceScope *scope);

static inline void trace_leave_scope(const TraceScope *scope)
{
    if (__builtin_expect(scope->name != NULL, 0))
        trace_end(scope);
}

/* A span from here to the end of the block, unless `name` is NULL. Those inside it, and the device
 * commands queued in it, have its subject. The arguments are evaluated only in a trace. */
#define TRACE_FOR(name, key, number)                                                               \
    __attribute__((cleanup(trace_leave_scope), unused)) const TraceScope trace_scope =             \
        trace_thread() ? trace_begin(name, (TraceSubject){key, number}) : (TraceScope)             \
    {                                                                                              \
        0                                                                                          \
    }
#define TRACE(name) TRACE_FOR(name, NULL, 0)

/* Adds a span to a queue's track in the calling thread's trace, after those that are there.
 * `mark` follows the device's id. */
void trace_queue_span(const char *device_id, const char *device_name, const char *mark, int queue,
                      TraceSpan span);

#endif
