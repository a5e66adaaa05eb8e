/* Writes a program together with the places of its operands, so that the two cannot disagree. The
 * same program, written again for other tensors, is compiled once. */
#ifndef OFFLOAD_MLP_PROGRAM_WRITER_H
#define OFFLOAD_MLP_PROGRAM_WRITER_H

#include "mlp/script.h"
#include "program/builder.h"

/* The distinct programs of some scripts. Empty when zeroed. */
typedef struct {
    LIST(Program) programs;
    Module *module;
} Library;

/* Compiles the programs, and hands the scripts' launches the module. */
Status library_compile(Library *library, Script *const *scripts, size_t script_count);
void library_free(Library *library, Device *device);

/* Set the first two, and zero the rest. */
typedef struct {
    Script *script;
    Library *library;
    Builder builder;
    LIST(Operand) operands;
    bool reduces, failed;
} ProgramWriter;

/* Returns the operand's index. Its parts are as wide as `precision` says. */
uint32_t writer_operand(ProgramWriter *writer, OperandType type, Precision precision,
                        Operand place);

/* Floats are widened and narrowed on the way. */
Value writer_load(ProgramWriter *writer, Type type, const ArenaRows *tensor);
void writer_store(ProgramWriter *writer, const ArenaRows *tensor, Value value);
Value writer_broadcast(ProgramWriter *writer, Type type, Operand place);
/* Returns the operand's index. */
uint32_t writer_reduce(ProgramWriter *writer, Fold fold, Scope scope, Operand place, Value value);

/* Adds the launch, whose rectangle, `follows` and parameters the caller sets, and leaves the writer
 * ready for the next. Returns what script_add_program does. */
Operand *writer_finish(ProgramWriter *writer, Launch launch);

#endif
