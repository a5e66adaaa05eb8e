/* Random programs. They use few registers, so that neighbouring instructions depend on each other
 * in every way, and they read only what the specification defines. */
#ifndef OFFLOAD_TESTS_RTL_RANDOM_PROGRAM_H
#define OFFLOAD_TESTS_RTL_RANDOM_PROGRAM_H

#include "rtl/assembler.h"

typedef enum {
    DO_COMPUTE,
    DO_LOOKUP,
    DO_POSITION,
    DO_TRANSFER,
    DO_BLOCK, /* what follows may not be inside one */
    DO_LOAD,
    DO_STORE,
    DO_REDUCE,
    DO_BINS,
    DO_LOAD_PER_TILE,
    ACTIONS
} Action;

typedef struct {
    uint32_t weights[ACTIONS];
    uint32_t longest; /* in actions */
    uint32_t beats;   /* of a register, that all rows may take */
} Style;

/* Adds a launch, which may read the results of earlier ones that have its extent. */
void write_program(Case *test, const Style *style, Coverage extent);
/* Gives the latest launch, which is a product, its code. */
void write_epilogue(Case *test, const Style *style);

#endif
