/* The steps from a program to bytecode. */
#ifndef OFFLOAD_PROGRAM_BYTECODE_PASSES_H
#define OFFLOAD_PROGRAM_BYTECODE_PASSES_H

#include "program/bytecode.h"

/* Rewrites a program to need fewer of the engine's instructions. No bit of any result changes: the
 * engine's multiply-adds round twice, and the NaN that it computes ignores its arguments' signs. */

/* Floats: a * b - c. Only a fused program has it. */
enum { OP_MULTIPLY_SUBTRACT = OP_COUNT, FUSED_OP_COUNT };

/* In a fused program, a float load of an integer ROLE_RANDOM operand gives a uniform value. */
static inline bool loads_uniform(const Program *fused, const Instruction *load)
{
    return load->type != fused->operands[load->immediate].type;
}

/* `fused` borrows the program's operands; free() releases its instructions. */
Status bytecode_fuse(const Program *program, Program *fused);

/* Where each value of a program lives in the engine.
 *
 * A value has one home for all its life, found by linear scan. Nothing moves between homes, so
 * skipping a rare block leaves every other value where the code after it expects. */

/* The first registers are no value's home: they carry spilled values through an instruction. */
#define TRANSIT_REGISTERS 3

typedef struct {
    /* Constants and parameters are part of the instructions that use them, and have no home. */
    enum { HOME_NONE, HOME_REGISTER, HOME_SLOT } kind;
    uint32_t number;
    Value owner;    /* whose home holds these bits: a bit cast is another name for its argument */
    Value last_use; /* of an owner */
    /* Of the first load of an operand: the loads of its parts, which all happen there. */
    Value parts[2];
    /* Of such a load: they are the same for each strip of a tile, and their homes are never lent.
     */
    bool stays;
} Home;

/* The load of a ROLE_SUMS operand, which comes before all other code; or NO_VALUE. */
Value bytecode_find_sums(const Program *program);

/* Fills in a home for each instruction. That of a reduction is its accumulator. */
Status bytecode_find_homes(const Program *program, Home *homes, uint32_t *slot_count);

#endif
