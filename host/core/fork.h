/* Surviving a fork, whose child has none of its parent's other threads. */
#ifndef OFFLOAD_CORE_FORK_H
#define OFFLOAD_CORE_FORK_H

/* The forks between the process that loaded the library and this one. State that was made at
 * another count was inherited. */
unsigned fork_count(void);

/* Other threads' forks wait between these calls, which do not nest. They are for brief work under a
 * lock of the C library's, which a child would find taken for ever. */
void fork_hold_off(void);
void fork_allow(void);

#endif
