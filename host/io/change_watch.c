#include "io/array_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

/* Files are dated by a clock that may tick only this often. */
enum { LONGEST_TICK_NS = 10000000 };

typedef enum { WRITERS_NONE, WRITERS_SOME, WRITERS_UNKNOWN } Writers;

/* A read lease is refused while the file is open or mapped for writing, and to all but its owner.
 * A writer that opens it during the lease signals this process: with SIGURG, which is ignored. */
static Writers find_writers(int fd)
{
    if (fcntl(fd, F_SETSIG, SIGURG) != 0 || fcntl(fd, F_SETLEASE, F_RDLCK) != 0)
        return errno == EAGAIN ? WRITERS_SOME : WRITERS_UNKNOWN;
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return WRITERS_NONE;
}

static void await_later_time(const struct timespec *modified)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const double age_ns = ((double)now.tv_sec - (double)modified->tv_sec) * 1e9 +
                          (double)(now.tv_nsec - modified->tv_nsec);
    if (age_ns >= 0 && age_ns < LONGEST_TICK_NS)
        nanosleep(&(struct timespec){.tv_nsec = LONGEST_TICK_NS - (long)age_ns}, NULL);
}

/* Writing a page back protects it, so that the next write faults. sync_file_range costs nothing on
 * a clean file, but only fdatasync reaches through an overlay. Their errors are the writer's. */
static void protect_pages(int fd, Writers writers, const struct timespec *modified)
{
    await_later_time(modified);
    if (writers == WRITERS_SOME)
        fdatasync(fd);
    else
        sync_file_range(fd, 0, 0,
                        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                            SYNC_FILE_RANGE_WAIT_AFTER);
}

Status change_watch_begin(ChangeWatch *watch, int fd, const char *path, const struct stat *facts)
{
    struct statfs disk;
    *watch = (ChangeWatch){.in_memory = fstatfs(fd, &disk) == 0 && disk.f_type == TMPFS_MAGIC};
    const Writers writers = find_writers(fd);
    if (writers == WRITERS_NONE)
        return STATUS_OK;
    watch->has_checksum = watch->had_writer = watch->in_memory;
    if (watch->has_checksum)
        return file_checksum(fd, path, &watch->checksum);
    protect_pages(fd, writers, &facts->st_mtim);
    return STATUS_OK;
}

/* Most files are checked once, and are spared a second reading. One that stays in use gets its
 * checksum while it still has no writer, so that a program may then open it and only read. */
static Status check_without_checksum(ChangeWatch *watch, int fd, const char *path,
                                     const char **change)
{
    if (watch->was_checked)
        TRY(file_checksum(fd, path, &watch->checksum));
    if (find_writers(fd) == WRITERS_SOME)
        *change = "opened for writing";
    else
        watch->has_checksum = watch->was_checked;
    watch->was_checked = true;
    return STATUS_OK;
}

Status change_watch_check(ChangeWatch *watch, int fd, const char *path, const char **change)
{
    *change = NULL;
    if (!watch->in_memory)
        return STATUS_OK;
    if (!watch->has_checksum)
        return check_without_checksum(watch, fd, path, change);
    const bool has_writer = find_writers(fd) != WRITERS_NONE;
    uint64_t checksum = watch->checksum;
    if (has_writer || watch->had_writer)
        TRY(file_checksum(fd, path, &checksum));
    if (checksum != watch->checksum)
        *change = "changed";
    else
        watch->had_writer = has_writer;
    return STATUS_OK;
}
