/* A trace's tracks, and its text in Chrome's Trace Event Format. The caller does the locking. */
#ifndef OFFLOAD_CORE_TRACE_FILE_H
#define OFFLOAD_CORE_TRACE_FILE_H

#include "core/file.h"
#include "core/trace_span.h"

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

/* Fills a zeroed one. Free it whether or not this succeeds. */
Status trace_file_open(TraceFile *file, const char *path, uint64_t limit);
/* Before a trace is finished at `path`: see own_file_keep_earlier. */
Status trace_file_keep_earlier(const char *path, Text *kept);
Status trace_file_finish(TraceFile *file);
void trace_file_free(TraceFile *file);

/* The track's number, from 1; it is made if it is new. 0 once the file takes no more. */
size_t trace_file_track(TraceFile *file, const char *group, const char *name);
void trace_file_add(TraceFile *file, size_t track, const TraceSpan *span);

#endif
