#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_LINE = PATH_MAX + 128 };

static atomic_bool happened, reported;
static char lost_file[LONGEST_LINE];
static uintptr_t page_size;

/* This and the next two run in a signal handler, so they neither allocate nor touch a stream. */
static bool read_line(int fd, char line[LONGEST_LINE])
{
    size_t length = 0;
    for (char byte; read(fd, &byte, 1) == 1 && byte != '\n';) {
        if (length < LONGEST_LINE - 1)
            line[length++] = byte;
    }
    line[length] = '\0';
    return length > 0;
}

/* The path of the file that is mapped at `address`, inside `line`, or NULL; and where it ends. */
static const char *find_mapped_file(uintptr_t address, uintptr_t *end, char line[LONGEST_LINE])
{
    const int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    const char *path = NULL;
    while (!path && read_line(fd, line)) {
        char *dash;
        const uintptr_t first = strtoull(line, &dash, 16);
        *end = strtoull(dash + 1, NULL, 16);
        if (first <= address && address < *end)
            path = strchr(line, '/');
    }
    close(fd);
    return path;
}

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    (void)context;
    const int saved_errno = errno;
    const uintptr_t page = (uintptr_t)info->si_addr / page_size * page_size;
    char line[LONGEST_LINE];
    uintptr_t end;
    const char *path = info->si_code > 0 ? find_mapped_file(page, &end, line) : NULL;
    if (path && !atomic_exchange(&happened, true))
        memcpy(lost_file, path, strlen(path) + 1);
    /* With no file there, another thread may have replaced the pages a moment ago. */
    const bool mended = path ? mmap((void *)page, end - page, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED
                             : happened && info->si_code > 0;
    if (!mended) {
        signal(number, SIG_DFL);
        raise(number);
    }
    while (console.divert && !reported)
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    errno = saved_errno;
}

void bus_error_install(void)
{
    page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    const struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
}

bool bus_error_happened(void)
{
    return happened;
}

void bus_error_tell_leader(void)
{
    if (!console.divert || !happened || reported)
        return;
    bus_error_report();
    reported = true;
}

int bus_error_report(void)
{
    char message[LONGEST_LINE + 256];
    snprintf(message, sizeof message,
             "%s was cut short, or its disk failed, while it was being read; run the job again "
             "when nothing is writing to it",
             lost_file);
    return console_error(
        &(offload_error){.status = OFFLOAD_FAILED, .message = message, .file = lost_file});
}
