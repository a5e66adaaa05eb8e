/* The parts of the cpu back end. */
#ifndef OFFLOAD_BACKEND_CPU_INTERNAL_H
#define OFFLOAD_BACKEND_CPU_INTERNAL_H

#include "backend/cpu/gemm/multiplier.h"
#include "core/machine.h"
#include "core/text.h"
#include "cpu/tile.h"

/* Writes programs as C functions over GCC's vector extensions. */

/* The printf format of the name of the TileKernel for the program at an index. */
#define CPU_KERNEL_NAME "program_%zu"

/* A kernel reads a random operand's words from memory, like any input. */
void cpu_source_write(Text *source, const Program *programs, size_t count, Simd simd);

/* Turns C source into loaded code with the system's compiler, through the cache. */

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

/* Runs lists of compiled kernels and products on the pool's threads. */

typedef struct {
    TileKernel *run;
    OperandType *operands;
    uint32_t operand_count, instruction_count;
    uint64_t random_bytes; /* for each element */
    uint64_t column_bytes; /* of accumulators, for each column */
} CpuKernel;

/* What a Module is on the cpu. */
typedef struct {
    Module base;
    void *library;
    size_t count;
    CpuKernel kernels[];
} CpuModule;

/* One computes while what the other computed is saved. */
enum { CPU_QUEUES = 2 };

/* The first member of the fall-back's state too, which has no use for the members after `times`. */
typedef struct {
    Device base;
    Pool *pool;
    Multiplier multiplier;
    DeviceTimes times[CPU_QUEUES];
    Compiler compiler;
    LIST(struct Chain) chains;
    /* For each thread: a tile's operands, and then its random words and column accumulators. */
    char *scratch;
    uint64_t scratch_bytes;
} CpuDevice;

/* As in Backend. Work is done when `launch` returns, so waiting has only the time to report. */
Status cpu_prepare_gemm(Device *device, const GemmForm *form, GemmPlan *plan, Module **module);
Status cpu_launch(Device *device, int queue, Buffer *buffer, const Launch *launches, size_t count);
Status cpu_wait(Device *device, int queue, DeviceTimes *times);
void cpu_close(Device *device);

#endif
