/* A list of names, or of other short texts. */
#ifndef OFFLOAD_CORE_NAMES_H
#define OFFLOAD_CORE_NAMES_H

#include "core/text.h"

/* Empty when zeroed. It owns its text. */
typedef LIST(char *) Names;

Status names_add(Names *names, const char *name);
bool names_have(const Names *names, const char *name);
/* Adds it unless it is there. */
Status names_include(Names *names, const char *name);
void names_free(Names *names);

/* The first few, in quotes, for a message. */
typedef struct {
    char text[512];
} NamesText;

NamesText names_text(const Names *names);

#endif
