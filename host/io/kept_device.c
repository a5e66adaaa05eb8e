#include "io/kept_device.h"

#include <stdio.h>

KeptDevice kept_device(const char *id, const char *kind, const char *name, bool emulated)
{
    KeptDevice kept = {.emulated = emulated};
    snprintf(kept.id, sizeof kept.id, "%s", id);
    snprintf(kept.kind, sizeof kept.kind, "%s", kind);
    snprintf(kept.name, sizeof kept.name, "%s", name);
    return kept;
}

void journal_put_device(Journal *journal, const KeptDevice *device)
{
    journal_put_text(journal, device->id);
    journal_put_text(journal, device->kind);
    journal_put_text(journal, device->name);
    journal_put_number(journal, device->emulated);
}

KeptDevice record_device(Record *record)
{
    const char *id = record_text(record), *kind = record_text(record), *name = record_text(record);
    return kept_device(id, kind, name, record_number(record));
}
