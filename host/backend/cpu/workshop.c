#include "backend/cpu/workshop.h"

#include "core/cache.h"
#include "core/environment.h"
#include "core/file.h"
#include "core/folder.h"
#include "core/trust.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* Reading ends only when this process does. The compiler is in the guard's process group. */
#define GUARD_SCRIPT                                                                               \
    "trap '' HUP TERM; read -r line; kill -s TERM 0; command -p rm -rf -- \"$TMPDIR\"; "           \
    "kill -s KILL 0"

/* In the process group `group`, or a new one for 0, so that Ctrl-C is for the caller to handle.
 * `input` may be -1. */
static int start(const Workshop *shop, const char *const *arguments, int input, pid_t group,
                 pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input < 0)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    else
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, input < 0 ? shop->log : "/dev/null",
                                     O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);

    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setpgroup(&attributes, group);
    posix_spawnattr_setsigmask(&attributes, &none);

    char setting[sizeof shop->folder + 8];
    snprintf(setting, sizeof setting, "TMPDIR=%s", shop->folder);
    const int error = environment_spawn(child, &actions, &attributes, arguments, setting);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* A program that ignores SIGCHLD gets no exit status, and so 0. */
static int await_exit(pid_t child)
{
    int exit_status = 0;
    while (waitpid(child, &exit_status, 0) < 0 && errno == EINTR)
        continue;
    return exit_status;
}

/* Compiling works without one too. */
static void start_guard(Workshop *shop)
{
    static const char *const arguments[] = {"/bin/sh", "-c", GUARD_SCRIPT, NULL};
    int ends[2];
    pid_t guard;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    if (start(shop, arguments, ends[0], 0, &guard) == 0) {
        shop->guard = guard;
        shop->pipe = ends[1];
    } else {
        close(ends[1]);
    }
    close(ends[0]);
}

Status workshop_open(Workshop *shop, const char *parent, const char *library_name)
{
    char resolved[PATH_MAX];
    TRY(trust_folder(parent, resolved));
    errno = ENAMETOOLONG;
    if (snprintf(shop->folder, sizeof shop->folder, "%s/" CACHE_TEMPORARY_PREFIX "XXXXXX",
                 resolved) >= (int)sizeof shop->folder ||
        !mkdtemp(shop->folder))
        return FAIL_ERRNO(STATUS_FAILED, "cannot compile in %s", parent);
    snprintf(shop->source, sizeof shop->source, "%s/kernel.c", shop->folder);
    snprintf(shop->library, sizeof shop->library, "%s/%s.so", shop->folder, library_name);
    snprintf(shop->log, sizeof shop->log, "%s/log", shop->folder);
    shop->guard = 0;
    start_guard(shop);
    return STATUS_OK;
}

Status workshop_run(const Workshop *shop, const char *const *arguments)
{
    pid_t child;
    errno = start(shop, arguments, -1, shop->guard, &child);
    if (errno)
        return FAIL_ERRNO(STATUS_FAILED, "cannot run %s", arguments[0]);
    if (await_exit(child) == 0 && access(shop->library, R_OK) == 0)
        return STATUS_OK;
    Text log = {0};
    file_read_all(shop->log, 64 * MIB, &log);
    const Status status = FAIL(STATUS_FAILED, "%s could not compile a kernel: %.300s", arguments[0],
                               log.length ? log.data : "it gave no reason");
    text_free(&log);
    return status;
}

void workshop_close(const Workshop *shop)
{
    folder_remove(shop->folder);
    if (shop->guard) {
        kill(shop->guard, SIGKILL);
        await_exit(shop->guard);
        close(shop->pipe);
    }
}
