/* Matrix products on the pool's threads: the one blocking driver, for every instruction set. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_MULTIPLIER_H
#define OFFLOAD_BACKEND_CPU_GEMM_MULTIPLIER_H

#include "backend/backend.h"
#include "backend/cpu/gemm/blocking.h"

typedef struct {
    void *start;
    uint64_t bytes;
} Workspace;

typedef struct {
    Pool *pool;
    Tier tier;
    Workspace scratch, partials;
} Multiplier;

Multiplier multiplier_create(Pool *pool);
/* After its modules. */
void multiplier_free(Multiplier *multiplier);

/* Backend.prepare_gemm. */
Status multiplier_prepare(Multiplier *multiplier, const GemmForm *form, GemmPlan *plan,
                          Module **module);
void multiplier_release(Module *module);

/* A part of C that is finished and still in the thread's cache. */
typedef struct {
    uint64_t row, column, rows, columns;
    Matrix values; /* from the part's corner; elsewhere than in C if that is transient */
} FinishedPart;

typedef struct {
    void (*call)(void *context, const FinishedPart *part, int thread);
    void *context;
} Follower;

/* `base` is added to every address. `follower` may be NULL; otherwise it gets each element once. */
Status multiplier_run(Multiplier *multiplier, const Launch *launch, uint64_t base,
                      const Follower *follower);

#endif
