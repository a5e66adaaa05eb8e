#include "backend/opencl/drivers.h"

#include <CL/cl.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUEST_VARIABLE "OFFLOAD_PROBE_DRIVER"
#define PRELOAD_VARIABLE "LD_PRELOAD"
#define PROBE_SECONDS 20.0
/* The child's first and last bytes. Its exit status is lost where SIGCHLD is ignored. */
#define BEGUN '\2'
#define SUCCEEDED '\6'
/* LD_PRELOAD cannot name a path with a space or a colon, so the child gets the open file. */
#define LIBRARY_DESCRIPTOR 3

static enum { IN_UNKNOWN_FILE, IN_PROGRAM, IN_LIBRARY } home;
static char library_path[PATH_MAX];

static bool start_driver(const char *library)
{
    void *driver = dlopen(library, RTLD_LAZY);
    if (!driver) {
        dprintf(STDERR_FILENO, "%s\n", dlerror());
        return false;
    }
    void *(*look_up)(const char *);
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = NULL;
    *(void **)&look_up = dlsym(driver, "clGetExtensionFunctionAddress");
    if (look_up)
        *(void **)&list = look_up("clIcdGetPlatformIDsKHR");
    cl_platform_id platform;
    cl_uint count = 0;
    return list && list(1, &platform, &count) == CL_SUCCESS && count > 0;
}

static bool say(char byte)
{
    return write(STDOUT_FILENO, &byte, 1) == 1;
}

static _Noreturn void be_the_child(const char *request)
{
    char library[PATH_MAX];
    snprintf(library, sizeof library, "%s", request);
    /* Neither is for the programs that the driver runs. */
    unsetenv(REQUEST_VARIABLE);
    unsetenv(PRELOAD_VARIABLE);
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* a driver that hangs must not outlive the run */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    _exit(!say(BEGUN) || !start_driver(library) || !say(SUCCEEDED));
}

/* Before the program's own constructors, and before it can change its working folder. */
__attribute__((constructor(101))) static void on_load(void)
{
    const char *request = secure_getenv(REQUEST_VARIABLE);
    if (request)
        be_the_child(request);
    Dl_info symbol;
    struct link_map *file;
    if (!dladdr1(&home, &symbol, (void **)&file, RTLD_DL_LINKMAP))
        return;
    if (!*file->l_name)
        home = IN_PROGRAM;
    else if (realpath(file->l_name, library_path))
        home = IN_LIBRARY;
}

/* The child would ignore the request where it has more privileges than its user. */
static bool can_start_child(void)
{
    return home != IN_UNKNOWN_FILE && !getauxval(AT_SECURE);
}

static int spawn(char **environment, int output, pid_t *child)
{
    char *const program[] = {"/proc/self/exe", NULL}, *const shell[] = {"/bin/sh", "-c", ":", NULL};
    char *const *words = home == IN_PROGRAM ? program : shell;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (home == IN_LIBRARY)
        posix_spawn_file_actions_addopen(&actions, LIBRARY_DESCRIPTOR, library_path, O_RDONLY, 0);
    const int error = posix_spawn(child, words[0], &actions, NULL, words, environment);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool start_child(const char *library, int output, pid_t *child)
{
    const char *preloaded = getenv(PRELOAD_VARIABLE);
    Text request = {0}, preload = {0};
    text_printf(&request, REQUEST_VARIABLE "=%s", library);
    text_printf(&preload, PRELOAD_VARIABLE "=%s", preloaded ? preloaded : "");
    if (home == IN_LIBRARY)
        text_printf(&preload, " /proc/self/fd/%d", LIBRARY_DESCRIPTOR);
    LIST(char *) environment = {0};
    bool ok = !request.failed && !preload.failed && LIST_PUSH(environment, request.data) &&
              LIST_PUSH(environment, preload.data);
    for (char **entry = environ; ok && entry && *entry; entry++) {
        if (strncmp(*entry, PRELOAD_VARIABLE "=", sizeof PRELOAD_VARIABLE) != 0)
            ok = LIST_PUSH(environment, *entry);
    }
    ok = ok && LIST_PUSH(environment, NULL) && spawn(environment.items, output, child) == 0;
    free((void *)environment.items);
    text_free(&request);
    text_free(&preload);
    return ok;
}

/* Reads until the child succeeds or ends, or its time is up. What happens before it has begun is
 * not the driver's doing. */
static bool hears_failure(int input, Text *words)
{
    const double deadline = clock_seconds() + PROBE_SECONDS;
    bool begun = false;
    for (double left; (left = deadline - clock_seconds()) > 0;) {
        char piece[512];
        if (poll(&(struct pollfd){.fd = input, .events = POLLIN}, 1, (int)(1000 * left) + 1) <= 0)
            continue;
        const ssize_t length = read(input, piece, begun ? sizeof piece : 1);
        if (length <= 0)
            return begun;
        if (memchr(piece, SUCCEEDED, (size_t)length))
            return false;
        if (begun && words->length < MIB)
            text_append_bytes(words, piece, (size_t)length);
        begun |= *piece == BEGUN;
    }
    text_printf(words, "\nno answer within %g seconds", PROBE_SECONDS);
    return begun;
}

bool probe_finds_broken(const char *library, Text *words)
{
    int ends[2];
    if (!can_start_child() || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t child;
    const bool started = start_child(library, ends[1], &child);
    close(ends[1]);
    const bool broken = started && hears_failure(ends[0], words);
    close(ends[0]);
    if (started && waitpid(child, NULL, WNOHANG) == 0) {
        kill(child, SIGKILL);
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    return broken;
}
