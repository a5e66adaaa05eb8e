/* The different programs of a job, over all its rounds. */
#ifndef OFFLOAD_PROGRAM_PROGRAM_SET_H
#define OFFLOAD_PROGRAM_PROGRAM_SET_H

#include "core/status.h"
#include "program/program.h"

/* In order of first use. Empty when zeroed. */
typedef LIST(Program) ProgramSet;

bool program_set_has(const ProgramSet *set, const Program *program);
/* Adds a copy, unless the set has an equal one. */
Status program_set_add(ProgramSet *set, const Program *program);
/* Never 0, and the same in any order. */
uint64_t program_set_hash(const ProgramSet *set);
void program_set_free(ProgramSet *set);

#endif
