#include "core/file.h"

#include "core/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

void close_if_open(const int *fd)
{
    const int earlier = errno;
    if (*fd >= 0)
        close(*fd);
    errno = earlier;
}

Status file_read_at(int fd, const char *path, void *data, uint64_t bytes, uint64_t offset)
{
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t count = pread(fd, (char *)data + done, bytes - done, (off_t)(offset + done));
        if (count == 0)
            return FAIL(STATUS_FAILED, "%s was cut short while it was being read", path);
        if (count < 0 && errno != EINTR)
            return FAIL_ERRNO(STATUS_FAILED, "cannot read %s", path);
        done += count < 0 ? 0 : (uint64_t)count;
    }
    return STATUS_OK;
}

Status file_write_at(int fd, const char *path, const void *data, uint64_t bytes, uint64_t offset)
{
    for (uint64_t done = 0; done < bytes;) {
        const ssize_t count =
            pwrite(fd, (const char *)data + done, bytes - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", path);
        done += count < 0 ? 0 : (uint64_t)count;
    }
    return STATUS_OK;
}

Status file_read_all(const char *path, uint64_t limit, Text *text)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(STATUS_INVALID, "cannot open %s", path);
    struct stat facts;
    const uint64_t size =
        fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode) ? (uint64_t)facts.st_size : 0;
    char block[16 * KIB];
    for (uint64_t total = 0;;) {
        const ssize_t count = read(fd, block, sizeof block);
        if (count == 0)
            return text_status(text);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return FAIL_ERRNO(STATUS_INVALID, "cannot read %s", path);
        total += (uint64_t)count;
        if (max_u64(total, size) > limit)
            return FAIL(STATUS_INVALID, "%s is over the limit of %" PRIu64 " bytes", path, limit);
        text_append_bytes(text, block, (size_t)count);
        TRY(text_status(text));
    }
}

bool file_read_start(const char *path, char *start, size_t size)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const ssize_t length = fd < 0 ? 0 : read(fd, start, size - 1);
    start[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* Keeps errno, which may say why the folder could not be made. */
static bool is_folder(const char *path)
{
    struct stat facts;
    const int earlier = errno;
    const bool found = stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
    errno = earlier;
    return found;
}

Status file_make_folders(const char *path, unsigned mode)
{
    if (is_folder(path))
        return STATUS_OK;
    SCOPED_TEXT prefix = {0};
    for (const char *at = path; *at; at++) {
        text_append_bytes(&prefix, at, 1);
        TRY(text_status(&prefix));
        if ((at[1] == '/' || !at[1]) && mkdir(prefix.data, mode) != 0 && !is_folder(prefix.data))
            return FAIL_ERRNO(STATUS_FAILED, "cannot create the folder %s", prefix.data);
    }
    return STATUS_OK;
}

static bool is_program(const char *path, struct stat *facts)
{
    return stat(path, facts) == 0 && S_ISREG(facts->st_mode) && access(path, X_OK) == 0;
}

bool file_find_program(const char *name, int length, Text *path, struct stat *facts)
{
    if (memchr(name, '/', (size_t)length)) {
        text_printf(path, "%.*s", length, name);
        return is_program(text_string(path), facts);
    }
    const char *folders = environment_get("PATH");
    for (folders = folders ? folders : "/usr/bin:/bin"; *folders; folders += strspn(folders, ":")) {
        const int folder_length = (int)strcspn(folders, ":");
        text_clear(path);
        text_printf(path, "%.*s/%.*s", folder_length, folders, length, name);
        if (folder_length && is_program(text_string(path), facts))
            return true;
        folders += folder_length;
    }
    return false;
}

const char *temporary_folder(void)
{
    const char *folder = environment_get("TMPDIR");
    if (folder && *folder)
        return folder;
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp"; /* /tmp is often held in memory */
}

Status file_open_temporary(const char *folder, int *fd)
{
    folder = folder && *folder ? folder : temporary_folder();
    SCOPED_TEXT path = {0};
    text_printf(&path, "%s/.offload-XXXXXX", folder);
    TRY(text_status(&path));
    if ((*fd = mkostemp(path.data, O_CLOEXEC)) < 0)
        return FAIL_ERRNO(STATUS_FAILED,
                          "cannot create a temporary file in %s (TMPDIR sets the folder)", folder);
    unlink(path.data);
    return STATUS_OK;
}

/* The length of the path's folder part, with its slash. */
static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* The clock tells apart equal process ids on hosts that share the folder. */
static bool choose_hidden_path(PendingFile *file)
{
    static atomic_uint serial;
    char *path;
    if (asprintf(&path, "%.*s.offload-%d-%u-%" PRIx64 ".partial", folder_length(file->path),
                 file->path, (int)getpid(), atomic_fetch_add(&serial, 1),
                 (uint64_t)(clock_seconds() * 1e9)) < 0)
        return false;
    file->hidden_path = path;
    return true;
}

static int open_folder_of(const char *path, int flags)
{
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
    return open(folder, flags | O_CLOEXEC, 0666);
}

Status pending_file_open(PendingFile *file, const char *path)
{
    *file = (PendingFile){.path = strdup(path)};
    if (!file->path)
        return FAIL_NO_MEMORY();
    /* A file with no name leaves no litter after a kill. Not every file system has them, and naming
     * one takes /proc. */
    file->fd = access("/proc/self/fd", X_OK) == 0 ? open_folder_of(path, O_TMPFILE | O_RDWR) : -1;
    if (file->fd < 0 && choose_hidden_path(file))
        file->fd = open(file->hidden_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file->fd >= 0)
        return STATUS_OK;
    const Status status = FAIL_ERRNO(STATUS_FAILED, "cannot create %s", path);
    pending_file_discard(file);
    return status;
}

static bool link_nameless(const PendingFile *file, const char *path)
{
    char source[32];
    snprintf(source, sizeof source, "/proc/self/fd/%d", file->fd);
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

Status pending_file_reveal(PendingFile *file)
{
    if (file->hidden_path || (choose_hidden_path(file) && link_nameless(file, file->hidden_path)))
        return STATUS_OK;
    return FAIL_ERRNO(STATUS_FAILED, "cannot create %s", file->path);
}

/* Not EROFS, with which ext4 answers once an error has made it give up writing. */
bool synced(int result)
{
    return result == 0 || errno == EINVAL || errno == ENOSYS || errno == ENOTSUP;
}

bool file_sync_folders(int folder_fd)
{
    struct stat below, above;
    bool sound = synced(fsync(folder_fd)) && fstat(folder_fd, &below) == 0;
    char path[PATH_MAX] = "";
    for (size_t length = 0; sound && length + 4 <= sizeof path; length += 3, below = above) {
        memcpy(path + length, "../", 4);
        SCOPED_FD fd = openat(folder_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0) /* one that cannot be read was not made for this file */
            return errno == EACCES;
        if (fstat(fd, &above) != 0 || above.st_dev != below.st_dev || above.st_ino == below.st_ino)
            break;
        sound = synced(fsync(fd));
    }
    return sound;
}

static bool sync_name(const char *path)
{
    SCOPED_FD fd = open_folder_of(path, O_RDONLY | O_DIRECTORY);
    return fd < 0 ? errno == EACCES : file_sync_folders(fd);
}

Status file_keep(const char *path, Text *kept)
{
    struct stat facts;
    const int folder = folder_length(path);
    unsigned number = 0;
    do {
        text_clear(kept);
        text_printf(kept, "%.*skept-%u-%s", folder, path, ++number, path + folder);
        TRY(text_status(kept));
    } while (lstat(kept->data, &facts) == 0);
    return rename(path, kept->data) == 0
               ? STATUS_OK
               : FAIL_ERRNO(STATUS_FAILED, "cannot keep %s as %s", path, kept->data);
}

/* Only rename can replace a file. A network file system may report a failed write as late as the
 * close, so that comes first. A link changes the file's own record, which fdatasync left out. */
static bool give_name_and_close(PendingFile *file, bool durable)
{
    const bool was_nameless = !file->hidden_path;
    const bool named = was_nameless && link_nameless(file, file->path);
    if (was_nameless && !named && (errno != EEXIST || pending_file_reveal(file) != STATUS_OK))
        return false;
    if (was_nameless && durable && !synced(fsync(file->fd)))
        return false;
    const int fd = file->fd;
    file->fd = -1;
    if (close(fd) != 0 || (!named && rename(file->hidden_path, file->path) != 0))
        return false;
    free(file->hidden_path);
    file->hidden_path = NULL;
    return true;
}

Status pending_file_commit(PendingFile *file, bool durable)
{
    const bool sound = (!durable || synced(fdatasync(file->fd))) &&
                       give_name_and_close(file, durable) && (!durable || sync_name(file->path));
    const Status status =
        sound ? STATUS_OK : FAIL_ERRNO(STATUS_FAILED, "cannot write %s", file->path);
    pending_file_discard(file);
    return status;
}

void pending_file_discard(PendingFile *file)
{
    if (!file->path)
        return;
    close_if_open(&file->fd);
    if (file->hidden_path)
        unlink(file->hidden_path);
    free(file->hidden_path);
    free(file->path);
    *file = (PendingFile){.fd = -1};
}

Status file_replace(const char *path, const void *data, uint64_t bytes, bool durable)
{
    PendingFile file;
    TRY(pending_file_open(&file, path));
    const Status status = file_write_at(file.fd, path, data, bytes, 0);
    if (status == STATUS_OK)
        return pending_file_commit(&file, durable);
    pending_file_discard(&file);
    return status;
}

static bool starts_with(const char *path, const char *signature)
{
    char start[128];
    return file_read_start(path, start, sizeof start) && string_starts_with(start, signature);
}

static Status check_place(const char *path, const FileKind *kind, Status refusal)
{
    struct stat facts;
    if (lstat(path, &facts) != 0)
        return errno == ENOENT ? STATUS_OK
                               : FAIL_ERRNO(refusal, "cannot write the %s to %s", kind->name, path);
    if (!S_ISREG(facts.st_mode))
        return FAIL(refusal, "cannot write the %s to %s, which is a %s; name a plain file",
                    kind->name, path,
                    S_ISDIR(facts.st_mode)   ? "folder"
                    : S_ISLNK(facts.st_mode) ? "link"
                                             : "device or a pipe");
    if (facts.st_size && !starts_with(path, kind->signature))
        return FAIL(refusal,
                    "the %s would replace %s, which is not an earlier %s; choose another name, or "
                    "remove that file",
                    kind->name, path, kind->name);
    return STATUS_OK;
}

Status own_file_open(PendingFile *file, const char *path, const FileKind *kind)
{
    TRY(check_place(path, kind, STATUS_INVALID));
    if (pending_file_open(file, path) != STATUS_OK)
        return FAIL_BLAMING_INPUT("%s; put the %s in a folder that exists and can be written",
                                  error_last()->message, kind->name);
    return STATUS_OK;
}

Status own_file_keep_earlier(const char *path, const FileKind *kind, Text *kept)
{
    struct stat facts;
    const bool is_earlier =
        lstat(path, &facts) == 0 && S_ISREG(facts.st_mode) && starts_with(path, kind->signature);
    return is_earlier ? file_keep(path, kept) : STATUS_OK;
}

Status own_file_commit(PendingFile *file, const FileKind *kind)
{
    TRY(check_place(file->path, kind, STATUS_FAILED));
    return pending_file_commit(file, true);
}

#define PIECE (32 * KIB)
#define PAGE (4 * KIB)

static Status find_size(int fd, const char *path, uint64_t *size)
{
    struct stat facts;
    if (fstat(fd, &facts) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", path);
    *size = (uint64_t)facts.st_size;
    return STATUS_OK;
}

Status file_checksum(int fd, const char *path, uint64_t *checksum)
{
    char piece[PIECE];
    uint64_t size = 0;
    TRY(find_size(fd, path, &size));
    *checksum = 0;
    for (uint64_t at = 0; at < size; at += PIECE) {
        const uint64_t bytes = min_u64(PIECE, size - at);
        TRY(file_read_at(fd, path, piece, bytes, at));
        *checksum = XXH64(piece, bytes, *checksum);
    }
    return STATUS_OK;
}

Status file_is_remnant(int part, int whole, const char *path, bool *is_remnant)
{
    static const char zeros[PAGE];
    char pages[2][PAGE];
    uint64_t size = 0, whole_size = 0;
    TRY(find_size(part, path, &size));
    if (whole >= 0)
        TRY(find_size(whole, path, &whole_size));
    *is_remnant = true;
    for (uint64_t at = 0; *is_remnant && at < size; at += PAGE) {
        const uint64_t bytes = min_u64(PAGE, size - at);
        TRY(file_read_at(part, path, pages[0], bytes, at));
        if (memcmp(pages[0], zeros, bytes) == 0)
            continue;
        *is_remnant = at + bytes <= whole_size;
        if (*is_remnant)
            TRY(file_read_at(whole, path, pages[1], bytes, at));
        *is_remnant = *is_remnant && memcmp(pages[0], pages[1], bytes) == 0;
    }
    return STATUS_OK;
}

Status file_copy(int from, int to, const char *path, uint64_t *size)
{
    char piece[PIECE];
    TRY(find_size(from, path, size));
    for (uint64_t at = 0; at < *size; at += PIECE) {
        const uint64_t bytes = min_u64(PIECE, *size - at);
        TRY(file_read_at(from, path, piece, bytes, at));
        TRY(file_write_at(to, path, piece, bytes, at));
    }
    return STATUS_OK;
}
