/* A device's description that outlives it, and its four fields in a journal's record. */
#ifndef OFFLOAD_IO_KEPT_DEVICE_H
#define OFFLOAD_IO_KEPT_DEVICE_H

#include "io/journal.h"

typedef struct {
    char id[48], kind[8], name[160];
    bool emulated;
} KeptDevice;

KeptDevice kept_device(const char *id, const char *kind, const char *name, bool emulated);
/* From any description with these members. */
#define KEEP_DEVICE(info) kept_device((info)->id, (info)->kind, (info)->name, (info)->emulated)

void journal_put_device(Journal *journal, const KeptDevice *device);
KeptDevice record_device(Record *record);

#endif
