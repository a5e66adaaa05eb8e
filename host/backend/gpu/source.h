/* The OpenCL C source of a list of programs. */
#ifndef OFFLOAD_BACKEND_GPU_SOURCE_H
#define OFFLOAD_BACKEND_GPU_SOURCE_H

#include "core/text.h"
#include "opencl/table.h"
#include "program/program.h"

/* The printf format of a kernel's name; its argument is the program's place in the list. */
#define GPU_KERNEL_NAME "program_%zu"

typedef struct {
    uint32_t lanes;      /* elements that a work-item handles at once: 4 or 16 */
    uint32_t group_size; /* a power of two */
    /* A work-item takes as many steps at once as keep it within these figures. */
    uint32_t most_steps, fetched_bytes, unrolled_instructions;
    bool rare_lanes_take_turns; /* see program/emit.h; only with 4 lanes */
    uint32_t bin_bytes;         /* of local memory, that a kernel's histograms may take */
} KernelShape;

static inline uint64_t gpu_record_words(uint32_t operand_count, uint32_t parameter_count)
{
    return RECORD_OPERANDS + (uint64_t)operand_count * OPERAND_WORDS + parameter_count;
}

/* Appends the prelude, and a kernel for each program. */
void gpu_append_source(Text *source, const Program *programs, size_t count, KernelShape shape);

/* What is decided about a program's kernel before its source is written. */

typedef enum {
    USE_NONE,
    USE_PLAIN,
    USE_FETCHED_FIRST, /* an input that is read for all steps before any is computed */
    USE_LOCAL_BINS,    /* a histogram whose bins the group shares */
} OperandUse;

typedef struct {
    uint32_t steps;           /* that a work-item takes at once; a power of two */
    uint32_t scratch_vectors; /* of 64-bit lanes: how much of tile.cl's Scratch it uses */
    bool folds_rows, folds_columns;
    uint8_t uses[PROGRAM_MAX_OPERANDS]; /* OperandUses */
} KernelPlan;

void gpu_plan_kernel(const Program *program, KernelShape shape, KernelPlan *plan);
/* The most local memory that a kernel takes, besides the bins of USE_LOCAL_BINS. */
uint64_t gpu_local_bytes(KernelShape shape);

/* How many vectors of 32-bit words hold a step's elements. */
static inline uint32_t gpu_word_vectors(const OperandType *operand)
{
    return (uint32_t)divide_up(operand_element_size(operand), 4);
}

#endif
