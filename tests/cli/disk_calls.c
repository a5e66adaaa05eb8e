/* A preloaded library that logs the calls which change or sync anything in the folder "disk".
 *
 * Each line of the file DISK_LOG is "change INODE", "sync INODE", "sync all", "close INODE" or
 * for a hidden file "open to-write" or "open to-read". A folder changes when it gains a name.
 * DISK_FAIL names a kind of line, and the call that would log the DISK_FAIL_COUNT'th of them fails
 * instead, or every one if there is no count. It sets errno to DISK_ERRNO, or else EIO. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

/* Whether the call must fail. */
static bool note(const char *kind, const char *subject)
{
    static atomic_long calls;
    const int earlier = errno;
    FILE *log = fopen(getenv("DISK_LOG"), "ae");
    fprintf(log, "%s %s\n", kind, subject);
    fclose(log);
    const char *failing = getenv("DISK_FAIL"), *count = getenv("DISK_FAIL_COUNT");
    const char *cause = getenv("DISK_ERRNO");
    const bool fails =
        failing && strcmp(failing, kind) == 0 && (!count || ++calls == strtol(count, NULL, 10));
    errno = !fails ? earlier : cause ? (int)strtol(cause, NULL, 10) : EIO;
    return fails;
}

static bool note_file(const char *kind, int fd)
{
    char link[32], path[PATH_MAX] = "", inode[32];
    struct stat facts;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "/disk") || fstat(fd, &facts))
        return false;
    snprintf(inode, sizeof inode, "%lu", (unsigned long)facts.st_ino);
    return note(kind, inode);
}

static int note_name(int result, int folder, const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    const int fd = result == 0 ? openat(folder, dirname(copy), O_PATH) : -1;
    if (fd >= 0) {
        note_file("change", fd);
        NEXT(close)(fd);
    }
    return result;
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    return note_file("change", fd) ? -1 : NEXT(pwrite64)(fd, buf, n, offset);
}

int fdatasync(int fildes)
{
    return note_file("sync", fildes) ? -1 : 0;
}

int fsync(int fd)
{
    return note_file("sync", fd) ? -1 : 0;
}

int syncfs(int fd)
{
    (void)fd;
    return note("sync", "all") ? -1 : 0;
}

int close(int fd)
{
    const bool fails = (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY && note_file("close", fd);
    return NEXT(close)(fd) != 0 || fails ? -1 : 0;
}

int open64(const char *file, int oflag, ...)
{
    va_list rest;
    va_start(rest, oflag);
    const bool creates = oflag & O_CREAT || (oflag & O_TMPFILE) == O_TMPFILE;
    const unsigned mode = creates ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    const bool is_new = oflag & O_CREAT && access(file, F_OK) != 0;
    const int fd = NEXT(open64)(file, oflag, mode);
    if (is_new && fd >= 0)
        note_name(0, AT_FDCWD, file);
    if (strstr(file, ".partial"))
        note("open", (oflag & O_ACCMODE) == O_WRONLY ? "to-write" : "to-read");
    return fd;
}

int mkdir(const char *path, mode_t mode)
{
    return note_name(NEXT(mkdir)(path, mode), AT_FDCWD, path);
}

int mkdirat(int fd, const char *path, mode_t mode)
{
    return note_name(NEXT(mkdirat)(fd, path, mode), fd, path);
}

int linkat(int fromfd, const char *from, int tofd, const char *to, int flags)
{
    return note_name(NEXT(linkat)(fromfd, from, tofd, to, flags), tofd, to);
}

int rename(const char *old, const char *new)
{
    return note_name(NEXT(rename)(old, new), AT_FDCWD, new);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
    return note_name(NEXT(renameat)(oldfd, old, newfd, new), newfd, new);
}
