#include "measure/subject.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

Status subject_create(const SubjectKind *kind, size_t bytes, const Referee *referee,
                      Subject **subject)
{
    if (!(*subject = calloc(1, bytes)))
        return FAIL_NO_MEMORY();
    **subject = (Subject){.kind = kind, .referee = *referee};
    return STATUS_OK;
}

void subject_free(Subject *subject)
{
    if (!subject)
        return;
    subject->kind->free(subject);
    free(subject->sizes.items);
    free(subject);
}

Status subject_add_size(Subject *subject, Size size, const char *label)
{
    Text shape = {0};
    for (int axis = 0; axis < size.shape.rank; axis++)
        text_printf(&shape, "%s%" PRIu64, axis ? " x " : "", size.shape.dims[axis]);
    if (!label)
        label = shape.length ? shape.data : "one number";
    snprintf(size.label, sizeof size.label, "%s", label);
    text_free(&shape);
    return LIST_PUSH(subject->sizes, size) ? STATUS_OK : FAIL_NO_MEMORY();
}

Status station_check_block(const Station *station, const char *block, const Place *place)
{
    int index;
    return block ? status_at(blocks_find(&station->device->info.blocks, block, &index), place)
                 : STATUS_OK;
}
