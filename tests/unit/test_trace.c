/* The recorder: traces that are open together, and one that reaches its limit. */
#include "core/file.h"
#include "core/pool.h"
#include "core/trace.h"
#include "suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SPANS = 2000 };

/* A job's stand-in: it records `name` SPANS times on its own thread, and once on another. */
typedef struct {
    const char *name;
    uint64_t limit;
    pthread_barrier_t *together; /* or NULL */
    Status status;
    double covered;
    Text text;
} Recorder;

static void *record_once(void *argument)
{
    TRACE(((const Recorder *)argument)->name);
    return NULL;
}

static void record_spans(Recorder *recorder)
{
    TRACE("outer");
    pthread_t thread;
    if (thread_start(&thread, record_once, recorder))
        pthread_join(thread, NULL);
    for (int i = 0; i < SPANS; i++)
        record_once(recorder);
}

static void *record(void *argument)
{
    Recorder *recorder = argument;
    char path[] = "/tmp/offload-trace-XXXXXX";
    close(mkstemp(path));
    Trace *trace = NULL;
    recorder->status = trace_open(path, recorder->limit, &trace);
    const TraceThread outside = trace_enter((TraceThread){.trace = trace});
    if (recorder->together)
        pthread_barrier_wait(recorder->together);
    record_spans(recorder);
    if (recorder->together)
        pthread_barrier_wait(recorder->together);
    trace_enter(outside);
    if (trace)
        recorder->status = trace_finish(trace, &recorder->covered);
    trace_free(trace);
    file_read_all(path, GIB, &recorder->text);
    unlink(path);
    return NULL;
}

static int count(const Recorder *recorder, const char *word)
{
    int found = 0;
    for (const char *at = text_string(&recorder->text); (at = strstr(at, word)); at++)
        found++;
    return found;
}

static void traces_stay_apart(void)
{
    pthread_barrier_t together;
    pthread_barrier_init(&together, NULL, 2);
    Recorder recorders[] = {{.name = "apples", .limit = GIB, .together = &together},
                            {.name = "pears", .limit = GIB, .together = &together}};
    pthread_t thread;
    CU_ASSERT_FATAL(thread_start(&thread, record, &recorders[0]));
    record(&recorders[1]);
    pthread_join(thread, NULL);
    for (int i = 0; i < 2; i++) {
        CU_ASSERT_EQUAL(recorders[i].status, STATUS_OK);
        CU_ASSERT_EQUAL(recorders[i].covered, 0);
        CU_ASSERT_EQUAL(count(&recorders[i], recorders[i].name), SPANS + 1);
        CU_ASSERT_EQUAL(count(&recorders[i], recorders[!i].name), 0);
        text_free(&recorders[i].text);
    }
    pthread_barrier_destroy(&together);
    CU_ASSERT_EQUAL(traces_open, 0);
}

static void a_full_trace_is_whole(void)
{
    Recorder recorder = {.name = "apples", .limit = 80 * KIB};
    record(&recorder);
    CU_ASSERT_EQUAL_FATAL(recorder.status, STATUS_OK);
    CU_ASSERT(recorder.covered > 0);
    CU_ASSERT(recorder.text.length >= 80 * KIB && recorder.text.length < 81 * KIB);
    CU_ASSERT_EQUAL(count(&recorder, "the trace is full"), 1);
    CU_ASSERT_EQUAL(count(&recorder, "outer"), 1);
    CU_ASSERT_STRING_EQUAL(recorder.text.data + recorder.text.length - 5, "}\n]}\n");
    text_free(&recorder.text);
}

int main(void)
{
    return RUN_TESTS(TEST(traces_stay_apart), TEST(a_full_trace_is_whole));
}
