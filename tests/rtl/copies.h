/* Copies between the ports, in a case. */
#ifndef OFFLOAD_TESTS_RTL_COPIES_H
#define OFFLOAD_TESTS_RTL_COPIES_H

#include "rtl/case.h"

/* Moves the values of this input of the latest launch to the commands, from where a copy brings
 * them just before that launch. */
void copy_in_first(Case *test, uint32_t operand);
/* Each adds a launch. The first takes what a launch of this extent has written. */
void add_copy_out(Case *test, Coverage extent, Tensor written);
void add_empty_copy(Case *test, uint32_t kind);

/* The whole beats of the arena that a copy reads or writes. */
Stretch copied_stretch(const CaseLaunch *copy);

static inline bool launch_is_copy(const CaseLaunch *launch)
{
    return launch->kind == KIND_COPY_IN || launch->kind == KIND_COPY_OUT;
}

#endif
