/* What a team needs to know from the leader's check of a job, so that nobody repeats it. */
#ifndef OFFLOAD_ROUNDS_OUTLINE_H
#define OFFLOAD_ROUNDS_OUTLINE_H

#include "rounds/check.h"
#include "rounds/messages.h"

/* The rounds from `first` on, up to the next stretch. */
typedef struct {
    uint64_t first;
    double work;           /* of their largest matrix */
    uint64_t useful_parts; /* likewise */
    bool stays_whole;      /* a result goes to a temporary file, which parts cannot share */
} Stretch;

/* Empty when zeroed. */
typedef struct {
    LIST(Stretch) stretches;
    LIST(InputForm) forms;  /* as in a TeamSetup */
    uint64_t carried_bytes; /* the most array results of one matrix that no folder holds */
} Outline;

Status outline_add(Outline *outline, const AlikeMatrices *alike);
void outline_free(Outline *outline);

/* Stands for the files that an input's * matched. */
uint64_t matches_fingerprint(const Input *input);

#endif
