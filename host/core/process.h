/* What all threads of the process share: the environment, which one may change as it starts OpenCL
 * while others read it, and forks, whose child has none of its parent's other threads. */
#ifndef OFFLOAD_CORE_PROCESS_H
#define OFFLOAD_CORE_PROCESS_H

#include <spawn.h>

/* Other threads' calls wait between these two, which are for a driver that sets variables itself.
 */
void environment_hold(void);
void environment_release(void);

/* As getenv. The C library keeps a value after it has been replaced. */
const char *environment_get(const char *name);
/* NULL removes it. */
void environment_set(const char *name, const char *value);

/* As posix_spawn, for the program that `arguments` start with. Its environment is this process's,
 * but for `setting`, which is NAME=VALUE. */
int environment_spawn(pid_t *child, const posix_spawn_file_actions_t *actions,
                      const posix_spawnattr_t *attributes, const char *const *arguments,
                      const char *setting);

/* The forks between the process that loaded the library and this one. State that was made at
 * another count was inherited. */
unsigned fork_count(void);

/* Other threads' forks wait between these calls, which do not nest. They are for brief work under a
 * lock of the C library's, which a child would find taken for ever. */
void fork_hold_off(void);
void fork_allow(void);

#endif
