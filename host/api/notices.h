/* Notices that a job of many parts would otherwise repeat. */
#ifndef OFFLOAD_API_NOTICES_H
#define OFFLOAD_API_NOTICES_H

#include "api/job_run.h"

/* Those that have been sent. */
typedef LIST(char *) Notices;

Status notices_send_once(Notices *notices, JobRun *run, const char *notice);
void notices_free(Notices *notices);

#endif
