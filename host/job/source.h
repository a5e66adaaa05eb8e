/* A job file's text, whichever editor saved it. */
#ifndef OFFLOAD_JOB_SOURCE_H
#define OFFLOAD_JOB_SOURCE_H

#include "core/text.h"

/* Of a job with all that it includes. */
#define JOB_MAX_BYTES (4 * MIB)

/* Fills the empty `text` with UTF-8, in which every line ends in "\n", and there is no byte-order
 * mark and no NUL. */
Status source_read(const char *path, Text *text);

#endif
