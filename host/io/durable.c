#include "io/durable.h"

#include "core/file.h"
#include "core/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* No signal ends a sync, so data goes out in pieces that even a slow disk takes in a moment. */
#define PIECE (8 * MIB)

/* Starts writing the file out, and waits for all but its last piece. */
static Status write_out(int fd, Poll poll)
{
    struct stat facts;
    if (fstat(fd, &facts) != 0)
        return STATUS_FAILED;
    for (off_t at = 0; at < facts.st_size; at += PIECE) {
        TRY(poll_caller(poll));
        bool sound = sync_file_range(fd, at, PIECE, SYNC_FILE_RANGE_WRITE) == 0;
        if (sound && at > 0)
            sound = sync_file_range(fd, at - (off_t)PIECE, PIECE, SYNC_FILE_RANGE_WAIT_BEFORE) == 0;
        /* A write error is reported once, so the sync that follows would not hear of it. */
        if (!sound && (errno == EIO || errno == ENOSPC || errno == EDQUOT))
            return STATUS_FAILED;
    }
    return STATUS_OK;
}

static Status sync_data(int fd, Poll poll)
{
    TRY(poll_caller(poll));
    return synced(fdatasync(fd)) ? STATUS_OK : STATUS_FAILED;
}

/* `step` leaves the cause of STATUS_FAILED in errno. */
static Status for_each_file(int folder_fd, const char *path, const Text *names,
                            Status (*step)(int fd, Poll poll), Poll poll)
{
    for (size_t at = 0; at < names->length; at += strlen(names->data + at) + 1) {
        SCOPED_FD fd = openat(folder_fd, names->data + at, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0 && errno == ENOENT)
            continue;
        const Status status = fd < 0 ? STATUS_FAILED : step(fd, poll);
        if (status == STATUS_FAILED)
            return FAIL_ERRNO(status, "cannot write %s%s", path, names->data + at);
        TRY(status);
    }
    return STATUS_OK;
}

static Status fail_in_folder(const char *path)
{
    return FAIL_ERRNO(STATUS_FAILED, "cannot write in the output folder %s", path);
}

Status sync_file_system(int folder_fd, const char *path)
{
    return synced(syncfs(folder_fd)) ? STATUS_OK : fail_in_folder(path);
}

Status sync_files(int folder_fd, const char *path, const Text *names, bool with_parents, Poll poll)
{
    TRACE("sync");
    TRY(text_status(names));
    size_t count = 0;
    for (size_t at = 0; at < names->length; at++)
        count += !names->data[at];
    TRY(for_each_file(folder_fd, path, names, write_out, poll));
    const bool singly = count <= MOST_FILES_SYNCED_SINGLY;
    if (singly)
        TRY(for_each_file(folder_fd, path, names, sync_data, poll));
    else
        TRY(sync_file_system(folder_fd, path));
    const bool sound = with_parents ? file_sync_folders(folder_fd) : synced(fsync(folder_fd));
    return sound ? STATUS_OK : fail_in_folder(path);
}

BootId boot_id(void)
{
    BootId id = {""};
    file_read_start("/proc/sys/kernel/random/boot_id", id.text, sizeof id.text);
    id.text[strcspn(id.text, "\n")] = '\0';
    return id;
}

static Status check_space(const char *folder, uint64_t bytes, const char *what, const char *remedy)
{
    struct statvfs disk;
    /* Some file systems give no size. */
    if (!bytes || statvfs(folder, &disk) != 0 || !disk.f_blocks || !disk.f_frsize ||
        divide_up(bytes, disk.f_frsize) <= disk.f_bavail)
        return STATUS_OK;
    return FAIL(
        STATUS_FAILED,
        "there is not enough disk space in %s: %s take %s, and it has %s free; make room, %s",
        folder, what, size_text(bytes).text,
        size_text((uint64_t)disk.f_bavail * disk.f_frsize).text, remedy);
}

Status check_disk_space(const char *folder, uint64_t bytes)
{
    return check_space(folder, bytes, "the arrays to save", "save less, or choose another folder");
}

Status check_temporary_space(uint64_t bytes)
{
    return check_space(temporary_folder(), bytes, "the values that outgrow --memory",
                       "raise --memory, or set TMPDIR to another folder");
}
