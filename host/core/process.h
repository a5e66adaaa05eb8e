/* What all threads of the process share: the environment, which one may change as it starts OpenCL
 * while others read it, its child programs, and forks, whose child has none of its other threads.
 */
#ifndef OFFLOAD_CORE_PROCESS_H
#define OFFLOAD_CORE_PROCESS_H

#include <sys/types.h>

/* Other threads' calls wait between these two, which are for a driver that sets variables itself.
 */
void environment_hold(void);
void environment_release(void);

/* As getenv. The C library keeps a value after it has been replaced. */
const char *environment_get(const char *name);
/* NULL removes it. */
void environment_set(const char *name, const char *value);

/* Starts the program that `arguments` begin with, with `folder` as its TMPDIR, and gives 0 or an
 * errno. It reads `input` and writes `output`, of which one at least is -1, for /dev/null. It is in
 * the process group `group`, or a new one for 0, so that Ctrl-C is for the caller to handle. */
int child_start(const char *const *arguments, const char *folder, int input, int output,
                pid_t group, pid_t *child);
/* A program that ignores SIGCHLD gets no exit status, and so 0. */
int child_wait(pid_t child);

/* The forks between the process that loaded the library and this one. State that was made at
 * another count was inherited. */
unsigned fork_count(void);

/* Other threads' forks wait between these calls, which do not nest. They are for brief work under a
 * lock of the C library's, which a child would find taken for ever. */
void fork_hold_off(void);
void fork_allow(void);

#endif
