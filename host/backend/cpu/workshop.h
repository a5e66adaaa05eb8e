/* A private folder for one compilation. Neither it nor the compiler outlives this process, however
 * that ends. */
#ifndef OFFLOAD_BACKEND_CPU_WORKSHOP_H
#define OFFLOAD_BACKEND_CPU_WORKSHOP_H

#include "core/status.h"

#include <sys/types.h>

typedef struct {
    char folder[4000], source[4096], library[4096], log[4096];
    pid_t guard; /* the process that cleans up if this one ends, or 0 */
    int pipe;    /* whose closing tells it so */
} Workshop;

/* Refuses a `parent` in which other users could interfere. */
Status workshop_open(Workshop *shop, const char *parent, const char *library_name);
/* Runs a compiler, which is to make `library`. An error quotes its output. */
Status workshop_run(const Workshop *shop, const char *const *arguments);
void workshop_close(const Workshop *shop);

#endif
