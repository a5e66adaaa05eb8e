#include "backend/engine/commands.h"
#include "hls/sequencer.h"

#include <stdlib.h>

struct NativeEngine {
    _Alignas(ENGINE_BEAT_BYTES) Engine state;
};

Status native_engine_begin(NativeEngine **engine, const Beat *commands, uint32_t launch)
{
    if (!*engine) {
        if (!(*engine = aligned_alloc(ENGINE_BEAT_BYTES, sizeof **engine)))
            return FAIL_NO_MEMORY();
        memset(*engine, 0, sizeof **engine);
    }
    uint32_t position = 0;
    const uint32_t outcome = begin_launch(&(*engine)->state, commands, launch, &position);
    return outcome_check(outcome, launch, position);
}

void native_engine_run(NativeEngine *engine, Beat *arena, const Beat *commands, Beat *scratch,
                       uint64_t down, uint64_t across)
{
    run_tile(&engine->state, arena, commands, scratch, down, across);
}
