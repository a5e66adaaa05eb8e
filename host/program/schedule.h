/* Puts a builder's instructions in the order that program.h promises. */
#ifndef OFFLOAD_PROGRAM_SCHEDULE_H
#define OFFLOAD_PROGRAM_SCHEDULE_H

#include "core/status.h"
#include "program/program.h"

/* Sets the program's instructions: those that its stores and reductions need, each just before its
 * first use so that few values are live at once, with rare work gathered into blocks. */
Status schedule_instructions(const Instruction *instructions, size_t count, Program *program);

#endif
