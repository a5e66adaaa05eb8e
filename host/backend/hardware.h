/* The real, usable devices besides the cpu. Asking the drivers means loading them all, which can
 * take longer than a job, so the answer is kept in the cache: for the day, and only while the
 * drivers, the devices' files and the environment that selects them stay the same. */
#ifndef OFFLOAD_BACKEND_HARDWARE_H
#define OFFLOAD_BACKEND_HARDWARE_H

#include "backend/backend.h"
#include "io/journal.h"

typedef LIST(KeptDevice) Hardware;

/* Fills an empty list. A device in it may have gone since it was seen. */
Status hardware_find(Hardware *hardware);
/* Replaces the kept answer by what is in this fresh list of all devices. */
void hardware_remember(const DeviceList *devices);
void hardware_forget(void);

/* A hash of the host, and of the variables with which a launcher hides its devices. */
uint64_t hardware_visibility(void);

#endif
