/* The figures that differ between devices, from the files of tunings/. The kernels do not differ.
 */
#ifndef OFFLOAD_BACKEND_GPU_TUNING_H
#define OFFLOAD_BACKEND_GPU_TUNING_H

#include "backend/gpu/product_tuning.h"
#include "backend/gpu/source.h"
#include "core/config_file.h"

typedef struct {
    KernelShape shape;
    TileLimits tile_limits;
    bool merges_on_device;
    ProductTuning products;
} GpuTuning;

/* `choice` is what OFFLOAD_GPU_TUNING may be: NULL or empty for the device's own tuning, a name, or
 * the path of a file of changes. Built-in figures shrink to the device's limits on work-groups and
 * local memory, and a file's are refused. */
Status gpu_load_tuning(const OpenclTarget *target, const char *choice, GpuTuning *tuning);
/* The same, with the variable's value. */
Status gpu_choose_tuning(const OpenclTarget *target, GpuTuning *tuning);
/* The same, for an NVIDIA GPU that need not be there. */
Status gpu_usual_tuning(GpuTuning *tuning);

/* Adds a tuning that is not the device's own to its `driver`, so that what is measured or computed
 * under one is never taken for another's. */
void gpu_note_tuning(const OpenclTarget *target, const GpuTuning *tuning, Device *device);

/* Replaces the figures that the file sets, and leaves its `base` to the caller. */
Status tuning_settings_read(Node root, GpuTuning *tuning);

/* The group that sets a shape: "products.tuned". */
const char *tuning_shape_path(ShapeName name);

uint64_t tuning_settings_hash(const GpuTuning *tuning);

#endif
