/* From a device's name to its back end. Only this and kinds.c name the back ends. */
#ifndef OFFLOAD_BACKEND_REGISTRY_H
#define OFFLOAD_BACKEND_REGISTRY_H

#include "backend/backend.h"
#include "core/text.h"

/* `name` is what --device takes: "auto", "cpu", "gpu:emu", "fpga:0", "opencl:1". */
Status device_open(const char *name, const DeviceOptions *options, Device **device);
void device_close(Device *device);

/* Copies the next name of a list such as "cpu,gpu". `*rest` starts as `list`, and ends as NULL. */
Status device_take_name(const char *list, const char **rest, char *name, size_t size);

/* Adds every device, available or not. */
Status device_list(DeviceList *devices);

/* A back end's kernels as source, which needs no device. */
typedef struct {
    Status (*tiles)(TileLimits *tiles); /* to plan the programs for */
    Status (*append)(Text *source, const ProgramSet *programs);
} SourceTarget;

/* `name` is what emit's --target takes. */
Status source_target_find(const char *name, const SourceTarget **target);

#endif
