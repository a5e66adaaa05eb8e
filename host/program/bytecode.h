/* A program as instructions for the engine of device/hls. */
#ifndef OFFLOAD_PROGRAM_BYTECODE_H
#define OFFLOAD_PROGRAM_BYTECODE_H

#include "hls/interface.h"
#include "program/program.h"

/* The bound on a uniform input; see bytecode.c. */
typedef struct {
    Type type;
    uint32_t scale, offset, limit; /* numbers of parameters */
} Clamp;

typedef LIST(Clamp) Clamps;

/* It keeps no pointer to the program. */
typedef struct Bytecode {
    Beat *code; /* a beat for each instruction */
    OperandType *operands;
    uint32_t length, operand_count, parameter_count;
    uint32_t spill_slots;       /* that the scratch memory must have room for */
    uint64_t cost;              /* a rough time, counted in instructions */
    struct Bytecode *unclamped; /* the same without `clamps`, or NULL if there are none */
    Clamps clamps;
} Bytecode;

/* Takes any program, and fails only for want of memory. */
Status bytecode_compile(const Program *program, Bytecode *bytecode);
void bytecode_free(Bytecode *bytecode);
/* The faster of its two forms that is right for these parameters. */
const Bytecode *bytecode_for_launch(const Bytecode *bytecode, const uint64_t *parameters);

#endif
