/* Writes programs as C functions over GCC's vector extensions. */
#ifndef OFFLOAD_BACKEND_CPU_SOURCE_H
#define OFFLOAD_BACKEND_CPU_SOURCE_H

#include "core/machine.h"
#include "core/text.h"
#include "program/program.h"

/* The printf format of the name of the TileKernel for the program at an index. */
#define CPU_KERNEL_NAME "program_%zu"

/* A kernel reads a random operand's words from memory, like any input. */
void cpu_source_write(Text *source, const Program *programs, size_t count, Simd simd);

#endif
