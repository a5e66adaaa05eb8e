#include "rounds/programs.h"

#include "rounds/check.h"

/* A device that only keeps what it is asked to prepare. */
typedef struct {
    Device base;
    ProgramSet *set;
} Recorder;

static Status record(Device *device, const Program *programs, size_t count, Module **module)
{
    for (size_t i = 0; i < count; i++)
        TRY(program_set_add(((Recorder *)device)->set, &programs[i]));
    *module = (Module *)device;
    return STATUS_OK;
}

static void release_nothing(Device *device, Module *module)
{
    (void)device;
    (void)module;
}

static Status record_alike(void *context, const AlikeMatrices *matrices)
{
    (void)context;
    return computation_compile(matrices->typed->computation);
}

static Status check_and_record(const RoundsSettings *settings, Executor *executor)
{
    Rounds rounds;
    Status status = rounds_check(settings, executor, &(CheckObserver){record_alike, NULL}, &rounds);
    if (status == STATUS_OK && settings->live)
        status = rounds.typed.computation
                     ? computation_compile(rounds.typed.computation)
                     : FAIL(STATUS_INVALID,
                            "the kernel depends on the type and shape of the .npy records, which "
                            "are unknown until they arrive; name a file like them as the input");
    rounds_free(&rounds);
    return status;
}

Status rounds_programs(const RoundsSettings *settings, TileLimits tiles, ProgramSet *set)
{
    static const Backend backend = {.prepare = record, .release = release_nothing};
    Recorder recorder = {.base = {.backend = &backend,
                                  .info = {.id = "the kernel", .kind = ""},
                                  .has_float64 = true,
                                  .queue_count = 1,
                                  .tile_limits = tiles,
                                  .memory_bytes = 4 * GIB,
                                  .max_buffer_bytes = 4 * GIB},
                         .set = set};
    Pool *pool;
    TRY(pool_create(1, &pool));
    Executor *executor;
    Status status = executor_create(&recorder.base, pool, &(ExecutorOptions){0}, &executor);
    if (status == STATUS_OK)
        status = check_and_record(settings, executor);
    executor_destroy(executor);
    pool_destroy(pool);
    if (status == STATUS_OK && set->count == 0)
        status = FAIL(STATUS_INVALID, "the formula needs no kernel: it works only on single "
                                      "numbers or empty arrays, which the host does");
    return status_at(status, &settings->formula_place);
}
