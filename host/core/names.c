#include "core/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

Status names_add(Names *names, const char *name)
{
    char *copy = strdup(name);
    if (copy && LIST_PUSH(*names, copy))
        return STATUS_OK;
    free(copy);
    return FAIL_NO_MEMORY();
}

bool names_have(const Names *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++) {
        if (strcmp(names->items[i], name) == 0)
            return true;
    }
    return false;
}

Status names_include(Names *names, const char *name)
{
    return names_have(names, name) ? STATUS_OK : names_add(names, name);
}

void names_free(Names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free((void *)names->items);
    *names = (Names){0};
}

NamesText names_text(const Names *names)
{
    enum { MOST_LISTED = 10 };
    NamesText list = {""};
    size_t used = 0;
    for (size_t i = 0; i < min_u64(names->count, MOST_LISTED); i++)
        used += (size_t)snprintf(list.text + used, sizeof list.text - used, "%s\"%.40s\"",
                                 i ? ", " : "", names->items[i]);
    if (names->count > MOST_LISTED)
        snprintf(list.text + used, sizeof list.text - used, ", ...");
    return list;
}
