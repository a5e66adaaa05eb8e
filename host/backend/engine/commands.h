/* The host's side of hls/interface.h, wherever the engine runs: modules of bytecode, lists of
 * launches as commands, and the completion word. */
#ifndef OFFLOAD_BACKEND_ENGINE_COMMANDS_H
#define OFFLOAD_BACKEND_ENGINE_COMMANDS_H

#include "backend/engine/lowering.h"

#define ENGINE_TILE_LIMITS                                                                         \
    ((TileLimits){.rows = ENGINE_TILE_ROWS,                                                        \
                  .columns = ENGINE_TILE_COLUMNS,                                                  \
                  .flat_columns = ENGINE_FLAT_COLUMNS})

/* Backend.prepare and Backend.release. Code travels with each list of launches, so a module holds
 * nothing on the device and serves every compute unit. */
Status engine_prepare(Device *device, const Program *programs, size_t count, Module **module);
void engine_release(Device *device, Module *module);
/* Backend.prepare_gemm, for an array of these sizes. engine_release takes its module too. */
Status engine_prepare_gemm(const GemmSizes *sizes, const GemmForm *form, GemmPlan *plan,
                           Module **module);

/* Where a program's code lies among the commands. */
typedef struct {
    const Beat *code;
    uint32_t at;
} PlacedCode;

typedef struct {
    Recipe recipe;
    Bytecode bytecode;
} KnownRecipe;

/* Empty when zeroed. Its memory is kept from one list to the next. */
typedef struct {
    LIST(Beat) beats;
    LIST(PlacedCode) placed;
    LIST(KnownRecipe) known; /* each is compiled for the first launch that needs it */
    size_t records;          /* that have been written */
    uint64_t scratch_bytes;  /* that the engine needs to run them */
} Commands;

/* Replaces the commands by these launches. */
Status commands_encode(Commands *commands, const Launch *launches, size_t count, uint32_t sequence);

/* A range of the arena. It starts at a whole beat, and whole beats are copied. */
typedef struct {
    uint64_t offset, bytes;
    const void *data; /* of an input; zeros fill its last beat */
} ArenaCopy;

/* Inputs travel among the commands, and reach the arena before the first launch. After the last,
 * outputs go to the scratch memory: in order from COPIES_OUT_AT on, each from a whole beat. */
typedef struct {
    const ArenaCopy *in, *out;
    size_t in_count, out_count;
    const DeviceCopy *within; /* the arena, between the inputs and the first launch; or NULL */
} ArenaCopies;

#define COPIES_OUT_AT ENGINE_FIRST_SLOT_AT

Status commands_encode_with_copies(Commands *commands, const Launch *launches, size_t count,
                                   const ArenaCopies *copies, uint32_t sequence);
void commands_free(Commands *commands);

/* Fails, and says why, for any outcome but OUTCOME_DONE. */
Status outcome_check(uint32_t outcome, uint32_t launch, uint32_t position);
/* Fails unless the engine of this design wrote the word, on finishing these commands. */
Status completion_check(const Beat *completion, uint32_t sequence, uint64_t design);

/* The engine of device/hls as the host's compiler builds it. Its on-chip memories are too large for
 * a thread's stack. */
typedef struct NativeEngine NativeEngine;

/* Makes the engine if it is NULL; free() releases it. Fails if hls/check.h refuses the launch. */
Status native_engine_begin(NativeEngine **engine, const Beat *commands, uint32_t launch);
/* Runs a tile of the launch that was begun. */
void native_engine_run(NativeEngine *engine, Beat *arena, const Beat *commands, Beat *scratch,
                       uint64_t down, uint64_t across);

#endif
