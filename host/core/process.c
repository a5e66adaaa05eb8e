#include "core/process.h"

#include "core/lock.h"
#include "core/text.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void environment_hold(void)
{
    pthread_mutex_lock(&lock);
}

void environment_release(void)
{
    pthread_mutex_unlock(&lock);
}

const char *environment_get(const char *name)
{
    LOCKED(&lock);
    return getenv(name);
}

void environment_set(const char *name, const char *value)
{
    LOCKED(&lock);
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

static int spawn(pid_t *child, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, const char *const *arguments,
                 const char *folder)
{
    SCOPED_TEXT setting = {0};
    text_printf(&setting, "TMPDIR=%s", folder);
    SCOPED_MEMORY Strings entries = {0};
    bool listed = !setting.failed && LIST_PUSH(entries, setting.data);
    LOCKED(&lock);
    for (char **entry = environ; listed && entry && *entry; entry++)
        listed = string_starts_with(*entry, "TMPDIR=") || LIST_PUSH(entries, *entry);
    return listed && LIST_PUSH(entries, NULL)
               ? posix_spawn(child, arguments[0], actions, attributes, (char *const *)arguments,
                             (char *const *)entries.items)
               : ENOMEM;
}

int child_start(const char *const *arguments, const char *folder, int input, int output,
                pid_t group, pid_t *child)
{
    SCOPED(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    /* The given descriptor comes first, since it may have the number of a standard stream. */
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (output >= 0)
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (input < 0)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    SCOPED(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setpgroup(&attributes, group);
    posix_spawnattr_setsigmask(&attributes, &none);
    return spawn(child, &actions, &attributes, arguments, folder);
}

int child_wait(pid_t child)
{
    int exit_status = 0;
    while (waitpid(child, &exit_status, 0) < 0 && errno == EINTR)
        continue;
    return exit_status;
}

/* It changes only while a child has one thread. */
static unsigned forks;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

void fork_hold_off(void)
{
    pthread_mutex_lock(&gate);
}

void fork_allow(void)
{
    pthread_mutex_unlock(&gate);
}

static void start_child(void)
{
    forks++;
    /* A child does not have the thread that may have held it. */
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    fork_allow();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(fork_hold_off, fork_allow, start_child);
}

unsigned fork_count(void)
{
    return forks;
}
