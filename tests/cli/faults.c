/* A preloaded library that makes something go wrong at an exact moment of a run.
 *
 * FAULT_POINT names a kind of call, and FAULT_COUNT which of them is hit, from 1. There the library
 * runs FAULT_COMMAND, sends FAULT_SIGNAL, hangs if FAULT_HANG is set, and fails this and all later
 * such calls with FAULT_ERRNO. FAULT_FREE_BYTES and FAULT_BOOT_FILE stand in for the machine's. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static long setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : 0;
}

/* Whether the call must fail. */
static bool reach(const char *point)
{
    static atomic_long calls;
    const char *wanted = getenv("FAULT_POINT"), *command = getenv("FAULT_COMMAND");
    if (!wanted || strcmp(wanted, point) != 0)
        return false;
    const long beyond = ++calls - setting("FAULT_COUNT");
    if (beyond == 0) {
        unsetenv("LD_PRELOAD");
        if (command && system(command) != 0)
            abort();
        if (setting("FAULT_SIGNAL"))
            kill(getpid(), (int)setting("FAULT_SIGNAL"));
        while (setting("FAULT_HANG"))
            pause();
    }
    errno = (int)setting("FAULT_ERRNO");
    return beyond >= 0 && errno;
}

static bool path_has(int fd, const char *part)
{
    char link[32], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, part);
}

/* Writes in the output folder go in two halves, so that a kill can tear them. */
ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    if (!path_has(fd, "/out/"))
        return NEXT(pwrite64)(fd, buf, n, offset);
    if ((n >= 4096 && reach("array")) || (path_has(fd, ".journal") && reach("journal")))
        return -1;
    const ssize_t half = NEXT(pwrite64)(fd, buf, n / 2, offset);
    if (half != (ssize_t)(n / 2) || reach("write"))
        return half;
    const ssize_t rest = NEXT(pwrite64)(fd, (const char *)buf + half, n - n / 2, offset + half);
    return rest < 0 ? rest : half + rest;
}

int fdatasync(int fildes)
{
    if (path_has(fildes, "/out/") && reach("any-sync"))
        return -1;
    return path_has(fildes, ".npy") && reach("sync") ? -1 : NEXT(fdatasync)(fildes);
}

/* The point "input" is where the elements of x3.npy are mapped or read. */
void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
    void *mapping = NEXT(mmap64)(addr, len, prot, flags, fd, offset);
    if (fd >= 0 && path_has(fd, "/x3.npy"))
        reach("input");
    return mapping;
}

ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
    if (nbytes > 4096 && path_has(fd, "/x3.npy"))
        reach("input");
    return NEXT(pread64)(fd, buf, nbytes, offset);
}

int statvfs64(const char *file, struct statvfs64 *buf)
{
    const int result = NEXT(statvfs64)(file, buf);
    if (result == 0 && setting("FAULT_FREE_BYTES"))
        buf->f_bavail = (uint64_t)setting("FAULT_FREE_BYTES") / buf->f_frsize;
    return result;
}

int open64(const char *file, int oflag, ...)
{
    va_list rest;
    va_start(rest, oflag);
    const bool creates = oflag & O_CREAT || (oflag & O_TMPFILE) == O_TMPFILE;
    const unsigned mode = creates ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    const char *boot_file = strstr(file, "/boot_id") ? getenv("FAULT_BOOT_FILE") : NULL;
    return NEXT(open64)(boot_file ? boot_file : file, oflag, mode);
}

int32_t clEnqueueNDRangeKernel(void *queue, void *kernel, uint32_t rank, const size_t *offset,
                               const size_t *global, const size_t *local, uint32_t wait_count,
                               const void *waits, void *event)
{
    enum { CL_OUT_OF_RESOURCES = -5 };
    if (reach("launch"))
        return CL_OUT_OF_RESOURCES;
    return NEXT(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, wait_count,
                                        waits, event);
}
