/* Which devices there are, and their back ends. Only this and kinds.c name the back ends. */
#ifndef OFFLOAD_BACKEND_REGISTRY_H
#define OFFLOAD_BACKEND_REGISTRY_H

#include "backend/backend.h"
#include "io/journal.h"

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

/* The real, usable devices besides the cpu. Asking the drivers means loading them all, which can
 * take longer than a job, so the answer is kept in the cache: for the day, and only while the
 * drivers, the devices' files and the environment that selects them stay the same. */

typedef LIST(KeptDevice) Hardware;

/* Fills an empty list. A device in it may have gone since it was seen. */
Status hardware_find(Hardware *hardware);
/* Replaces the kept answer by what is in this fresh list of all devices. */
void hardware_remember(const DeviceList *devices);
void hardware_forget(void);

/* A hash of the host, and of the variables with which a launcher hides its devices. */
uint64_t hardware_visibility(void);

#endif
