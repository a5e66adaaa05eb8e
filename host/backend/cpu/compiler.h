/* Turns C source into loaded code with the system's compiler, through the cache. */
#ifndef OFFLOAD_BACKEND_CPU_COMPILER_H
#define OFFLOAD_BACKEND_CPU_COMPILER_H

#include "core/machine.h"
#include "core/text.h"

#define CPU_CACHE "cpu"

typedef struct {
    Simd simd;
    Text command;  /* the program's path and its arguments, each ended by a NUL */
    Text identity; /* changes when the compiler does */
} Compiler;

/* Looks for CC, or else cc, gcc or clang, and proves that what it builds can be loaded and keeps to
 * IEEE arithmetic. Free the compiler whether or not this succeeds. */
Status compiler_find(Compiler *compiler);
void compiler_free(Compiler *compiler);

/* Gives a handle for dlsym. */
Status compiler_load(const Compiler *compiler, const Text *source, void **library);
void compiler_unload(void *library);

#endif
