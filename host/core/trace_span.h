/* One piece of work in a trace. */
#ifndef OFFLOAD_CORE_TRACE_SPAN_H
#define OFFLOAD_CORE_TRACE_SPAN_H

#include <stdint.h>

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

#endif
