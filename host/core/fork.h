/* Telling that this process is a forked child, which has none of its parent's other threads. */
#ifndef OFFLOAD_CORE_FORK_H
#define OFFLOAD_CORE_FORK_H

/* The forks between the process that loaded the library and this one. State that was made at
 * another count was inherited. */
unsigned fork_count(void);

#endif
