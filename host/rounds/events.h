/* Turns the reports of a rounds job into events. */
#ifndef OFFLOAD_ROUNDS_EVENTS_H
#define OFFLOAD_ROUNDS_EVENTS_H

#include "rounds/report.h"
#include "session/job_run.h"

typedef struct {
    offload_share share;
    offload_device_info device;
} TranslatedShare;

/* Set `run`, and zero the rest. The lists are kept, so that sending an event does not allocate. */
typedef struct {
    JobRun *run;
    LIST(offload_value) values;
    LIST(const offload_value *) value_pointers;
    LIST(offload_matched_file) files;
    LIST(const offload_matched_file *) file_pointers;
    LIST(offload_summary) summaries;
    LIST(const offload_summary *) summary_pointers;
    LIST(TranslatedShare) shares;
    LIST(const offload_share *) share_pointers;
} Translator;

Status translator_send_matrix(Translator *to, const MatrixReport *report);
Status translator_send_round(Translator *to, const RoundReport *report);
void translator_free(Translator *to);

#endif
