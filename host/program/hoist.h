/* A back end whose lanes are columns may compute what a row shares once, with its lanes as rows. */
#ifndef OFFLOAD_PROGRAM_HOIST_H
#define OFFLOAD_PROGRAM_HOIST_H

#include "program/program.h"

/* Both parts have the program's operands, and then one for each value that `per_row` stores and
 * `rest` loads as a broadcast. The first loads only broadcasts, and none through a `row_index`.
 * They have no instructions where too little would be saved. Free both whether or not this
 * succeeds. */
Status program_hoist_rows(const Program *program, Program *per_row, Program *rest);

#endif
