#include "backend/gpu/tuning.h"

#include "core/environment.h"

#include <string.h>

/* 16-byte accesses. A tile is a work-group, so tiles are small: 4 MiB of float32 is 256 flat ones.
 */
const GpuTuning tuning_for_gpus = {
    .shape = {.lanes = 4, .group_size = 256},
    .tile_limits = {.rows = 64,
                    .columns = 512,
                    .flat_columns = 4096,
                    .streaming_flat_columns = 32768,
                    .fewest_flat_tiles = 1024},
};

/* A core runs a group's items one after another, so one item with long vectors reads memory in
 * order. A flat tile gives each lane 512 additions, the most that Launch allows. */
static const GpuTuning for_cpus = {
    .shape = {.lanes = 16, .group_size = 1},
    .tile_limits = {.rows = 128, .columns = 1024, .flat_columns = 8192},
};

static bool group_fits(const OpenclTarget *target, KernelShape shape)
{
    return shape.group_size <= target->max_group_size &&
           (uint64_t)shape.group_size * shape.lanes * GPU_LOCAL_BYTES_PER_LANE <=
               target->local_memory_bytes;
}

Status gpu_choose_tuning(const OpenclTarget *target, GpuTuning *tuning)
{
    const char *forced = environment_get("OFFLOAD_GPU_TUNING");
    if (!forced || !*forced)
        *tuning = (target->type & CL_DEVICE_TYPE_CPU) ? for_cpus : tuning_for_gpus;
    else if (strcmp(forced, "gpu") == 0)
        *tuning = tuning_for_gpus;
    else if (strcmp(forced, "cpu") == 0)
        *tuning = for_cpus;
    else
        return FAIL(STATUS_INVALID,
                    "OFFLOAD_GPU_TUNING is \"%s\"; set it to gpu or cpu, or unset it", forced);
    while (tuning->shape.group_size > 1 && !group_fits(target, tuning->shape))
        tuning->shape.group_size /= 2;
    if (tuning->shape.group_size == 1)
        *tuning = for_cpus;
    gpu_product_tuning_choose(target, tuning->shape.group_size == 1, &tuning->products);
    return STATUS_OK;
}
