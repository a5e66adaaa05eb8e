/* Which part of a split matrix this is, and how it reaches the others. */
#ifndef OFFLOAD_RUNTIME_PARTS_H
#define OFFLOAD_RUNTIME_PARTS_H

#include "core/status.h"
#include "core/text.h"

/* Messages between two parts arrive in order, and sending does not wait for the receiver. */
typedef struct {
    int part, parts;
    Status (*send)(void *context, int to, const void *bytes, uint64_t length);
    Status (*receive)(void *context, int from, Text *bytes); /* replaces them */
    void *context;
} Split;

#endif
