/* The primitives on the host, one value at a time: for constant folding and for arithmetic on
 * scalars alone. Values are bits, as in program.h. */
#ifndef OFFLOAD_PROGRAM_EVALUATE_H
#define OFFLOAD_PROGRAM_EVALUATE_H

#include "program/program.h"

/* Applies an op from OP_ADD to OP_SELECT_RARE; `from` is the type of a. A multiply-add rounds
 * twice. */
uint64_t evaluate_op(Op op, Type type, Type from, uint64_t a, uint64_t b, uint64_t c);

/* Runs a program that has no loads, indices or reductions. A store of a single part to operand k
 * sets outputs[k]. `values` is scratch space, an entry for each instruction. */
void evaluate_program(const Program *program, const uint64_t *parameters, uint64_t *values,
                      uint64_t *outputs);

#endif
