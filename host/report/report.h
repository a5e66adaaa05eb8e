/* One self-contained HTML page about a run, made from its events. */
#ifndef OFFLOAD_REPORT_REPORT_H
#define OFFLOAD_REPORT_REPORT_H

#include "core/file.h"
#include "core/text.h"
#include "offload.h"

typedef struct Report Report;
extern const FileKind report_file;

typedef struct {
    const char *title;
    bool compares, sweeps;
} ReportSubject;

/* Checks the path now; the file appears when the report is finished. */
Status report_open(const char *path, ReportSubject subject, Report **report);
/* Before the first event: a setting of the job, or an option. A NULL value adds nothing. */
void report_add_setting(Report *report, const char *name, const char *value);
void report_take(Report *report, const offload_event *event);
/* Writes the page. Any thread may call it, once. `error` is NULL for a run that succeeded, and
 * `totals` for one that has not come to an end. */
Status report_finish(Report *report, const Error *error, const offload_totals *totals);
/* Takes NULL. */
void report_free(Report *report);

#endif
