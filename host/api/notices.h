/* Notices that a job of many parts would otherwise repeat. */
#ifndef OFFLOAD_API_NOTICES_H
#define OFFLOAD_API_NOTICES_H

#include "api/job_run.h"

/* `*is_new` tells whether it was not among them yet. */
Status notices_add(Notices *notices, const char *notice, bool *is_new);
Status notices_send_once(Notices *notices, JobRun *run, const char *notice);
void notices_free(Notices *notices);

#endif
