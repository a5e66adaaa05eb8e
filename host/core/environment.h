/* The environment, which one thread may change as it starts OpenCL while others read it. */
#ifndef OFFLOAD_CORE_ENVIRONMENT_H
#define OFFLOAD_CORE_ENVIRONMENT_H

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

#endif
