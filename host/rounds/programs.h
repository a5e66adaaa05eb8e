/* Plans a rounds job without a device, to learn which programs it would run. */
#ifndef OFFLOAD_ROUNDS_PROGRAMS_H
#define OFFLOAD_ROUNDS_PROGRAMS_H

#include "program/program.h"
#include "rounds/settings.h"

/* Checks the job for a device with float64 and these tiles, and adds every round's programs to the
 * set. It reads the headers of input files, and nothing from stdin. A job that needs no program is
 * refused. Free the set either way. */
Status rounds_programs(const RoundsSettings *settings, TileLimits tiles, ProgramSet *set);

#endif
