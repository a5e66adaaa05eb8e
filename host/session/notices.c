#include "session/notices.h"

#include <stdlib.h>
#include <string.h>

Status notices_add(Notices *notices, const char *notice, bool *is_new)
{
    *is_new = false;
    for (size_t i = 0; i < notices->count; i++) {
        if (strcmp(notices->items[i], notice) == 0)
            return STATUS_OK;
    }
    char *copy = strdup(notice);
    if (!copy || !LIST_PUSH(*notices, copy)) {
        free(copy);
        return FAIL_NO_MEMORY();
    }
    *is_new = true;
    return STATUS_OK;
}

void notices_free(Notices *notices)
{
    for (size_t i = 0; i < notices->count; i++)
        free(notices->items[i]);
    free((void *)notices->items);
}
