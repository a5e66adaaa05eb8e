#include "core/process.h"

#include "core/base.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock;

static void reset_lock(void)
{
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
}

/* A child does not have the thread that held it. */
__attribute__((constructor(102))) static void prepare_lock(void)
{
    reset_lock();
    pthread_atfork(NULL, NULL, reset_lock);
}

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
    environment_hold();
    const char *value = getenv(name);
    environment_release();
    return value;
}

void environment_set(const char *name, const char *value)
{
    environment_hold();
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
    environment_release();
}

int environment_spawn(pid_t *child, const posix_spawn_file_actions_t *actions,
                      const posix_spawnattr_t *attributes, const char *const *arguments,
                      const char *setting)
{
    const size_t name_length = strcspn(setting, "=") + 1;
    LIST(const char *) entries = {0};
    bool listed = LIST_PUSH(entries, setting);
    environment_hold();
    for (char **entry = environ; listed && entry && *entry; entry++)
        listed = strncmp(*entry, setting, name_length) == 0 || LIST_PUSH(entries, *entry);
    const int error = listed && LIST_PUSH(entries, NULL)
                          ? posix_spawn(child, arguments[0], actions, attributes,
                                        (char *const *)arguments, (char *const *)entries.items)
                          : ENOMEM;
    environment_release();
    free((void *)entries.items);
    return error;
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
