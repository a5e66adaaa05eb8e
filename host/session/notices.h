/* Notices that a job of many parts would otherwise repeat. */
#ifndef OFFLOAD_SESSION_NOTICES_H
#define OFFLOAD_SESSION_NOTICES_H

#include "core/base.h"
#include "core/status.h"

/* Those that have been sent. */
typedef LIST(char *) Notices;

/* `*is_new` tells whether it was not among them yet. */
Status notices_add(Notices *notices, const char *notice, bool *is_new);
void notices_free(Notices *notices);

#endif
