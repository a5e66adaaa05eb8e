#include "failing.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEEPEST = 48, OWN_FRAMES = 2, MOST_HELD = 1 << 15, MOST_DESCRIPTORS = 256 };

typedef struct {
    const char *name;
    uint64_t stack;
    uint32_t addresses[DEEPEST]; /* in the program's file, innermost first */
    int depth;
} Call;

extern const char __executable_start[], etext[]; /* NOLINT(bugprone-reserved-identifier) */

static _Thread_local Call latest;
static uint64_t chosen_stack;
static atomic_long calls_to_go;
static int log_fd = -1;

static pthread_mutex_t holding = PTHREAD_MUTEX_INITIALIZER;
static const void *things[MOST_HELD];
static Call makers[MOST_HELD];
static size_t held_count;

static void log_call(const char *verb, const Call *call)
{
    char line[128 + 9 * DEEPEST];
    int length = sprintf(line, "%s %s %" PRIx64, verb, call->name, call->stack);
    for (int i = 0; i < call->depth; i++)
        length += sprintf(line + length, " %" PRIx32, call->addresses[i]);
    dprintf(log_fd, "%s\n", line);
}

bool call_fails(const char *name)
{
    void *frames[DEEPEST];
    const int count = backtrace(frames, DEEPEST);
    latest = (Call){.name = name};
    for (int i = 0, seen = 0; i < count; i++) {
        const uintptr_t offset = (uintptr_t)frames[i] - (uintptr_t)__executable_start;
        if (offset >= (uintptr_t)(etext - __executable_start) || ++seen <= OWN_FRAMES)
            continue;
        latest.addresses[latest.depth++] = (uint32_t)offset - 1;
        latest.stack = (latest.stack ^ offset) * 0x100000001b3;
    }
    if (!chosen_stack)
        log_call("call", &latest);
    if (latest.stack != chosen_stack || --calls_to_go != 0)
        return false;
    log_call("failed", &latest);
    errno = ENOMEM;
    return true;
}

void *hold(void *thing)
{
    if (!thing)
        return NULL;
    pthread_mutex_lock(&holding);
    if (held_count == MOST_HELD)
        abort();
    things[held_count] = thing;
    makers[held_count++] = latest;
    pthread_mutex_unlock(&holding);
    return thing;
}

void give_back(const void *thing)
{
    pthread_mutex_lock(&holding);
    for (size_t i = held_count; thing && i-- > 0;) {
        if (things[i] == thing) {
            things[i] = things[--held_count];
            makers[i] = makers[held_count];
            break;
        }
    }
    pthread_mutex_unlock(&holding);
}

__attribute__((constructor)) static void start(void)
{
    const char *stack = getenv("FAIL_STACK"), *count = getenv("FAIL_COUNT");
    const char *log = getenv("FAIL_LOG");
    chosen_stack = stack ? strtoull(stack, NULL, 16) : 0;
    calls_to_go = count ? strtol(count, NULL, 10) : 0;
    if (log)
        log_fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
}

/* The priority puts it after the library's own destructors. */
__attribute__((destructor(101))) static void finish(void)
{
    pthread_mutex_lock(&holding);
    for (size_t i = 0; i < held_count; i++)
        log_call("held", &makers[i]);
    pthread_mutex_unlock(&holding);
    for (int fd = STDERR_FILENO + 1; fd < MOST_DESCRIPTORS; fd++) {
        char link[32], path[4096] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (fd != log_fd && readlink(link, path, sizeof path - 1) > 0)
            dprintf(log_fd, "open %s\n", path);
    }
}
