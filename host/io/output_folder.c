/* Opening the folder, and committing and syncing its files. */
#include "core/lock.h"
#include "io/output_folder_state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

static size_t find(const OwnVersions *versions, const char *name)
{
    size_t index = 0;
    while (index < versions->count && strcmp(versions->files[index].name, name) != 0)
        index++;
    return index;
}

static void own_versions_add(OwnVersions *versions, const char *name, uint64_t checksum)
{
    const size_t index = find(versions, name);
    if (index == COUNT_OF(versions->files) || strlen(name) >= sizeof versions->files->name)
        return;
    OwnFile *file = &versions->files[index];
    if (index == versions->count) {
        versions->count++;
        memcpy(file->name, name, strlen(name) + 1);
        file->checksums[0] = checksum;
    } else if (file->checksums[1] != checksum) {
        file->checksums[0] = file->checksums[1];
    }
    file->checksums[1] = checksum;
}

static void own_version_append_line(const char *name, uint64_t checksum, Text *list)
{
    text_printf(list, "%s/%016" PRIx64 "\n", name, checksum);
}

void own_versions_append_lines(const OwnVersions *versions, Text *list)
{
    for (const OwnFile *file = versions->files; file < versions->files + versions->count; file++) {
        own_version_append_line(file->name, file->checksums[0], list);
        own_version_append_line(file->name, file->checksums[1], list);
    }
}

void own_versions_take_line(OwnVersions *versions, char *line)
{
    char *slash = strchr(line, '/'), *end;
    if (!slash)
        return;
    *slash = '\0';
    const uint64_t checksum = strtoull(slash + 1, &end, 16);
    if (end > slash + 1 && !*end)
        own_versions_add(versions, line, checksum);
}

const char *folder_path_of(OutputFolder *folder, const char *name)
{
    text_clear(&folder->scratch);
    text_printf(&folder->scratch, "%s%s", folder->path, name);
    return text_string(&folder->scratch);
}

static Status create_and_open(OutputFolder *folder, const char *path)
{
    if (!list_reserve(&folder->scratch.data, &folder->scratch.capacity, (size_t)2 * PATH_MAX, 1))
        return FAIL_NO_MEMORY();
    TRY(file_make_folders(path, 0777));
    folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0 || access(path, W_OK) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot write in the output folder %s", path);
    return STATUS_OK;
}

static Status create_and_lock(OutputFolder *folder, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISDIR(facts.st_mode))
        return FAIL(STATUS_INVALID, "the output folder %s is a file; choose another name", path);
    if (create_and_open(folder, path) != STATUS_OK)
        return FAIL_BLAMING_INPUT("%s; choose an output folder that you can write to",
                                  error_last()->message);
    /* Some network file systems have no locks, which is no reason to refuse them. */
    if (flock(folder->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FAIL(STATUS_INVALID,
                    "another run is writing to %s; wait for it, or choose another output folder",
                    path);
    return STATUS_OK;
}

static Status allocate_folder(const char *path, OutputFolder **folder)
{
    OutputFolder *made = malloc(sizeof *made);
    char *spelt;
    if (!made || asprintf(&spelt, "%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/") < 0) {
        free(made);
        return FAIL_NO_MEMORY();
    }
    *made = (OutputFolder){
        .path = spelt, .fd = -1, .list_fd = -1, .list_lock = PTHREAD_MUTEX_INITIALIZER};
    *folder = made;
    return STATUS_OK;
}

Status output_folder_open(const char *path, OutputFolder **folder)
{
    OutputFolder *opened;
    TRY(allocate_folder(path, &opened));
    const Status status = create_and_lock(opened, path);
    if (status == STATUS_OK)
        *folder = opened;
    else
        output_folder_close(opened);
    return status;
}

Status output_folder_visit(const char *path, bool another_machine, OutputFolder **folder)
{
    TRY(allocate_folder(path, folder));
    (*folder)->visited = true;
    (*folder)->syncs_each_file = another_machine;
    return STATUS_OK;
}

void output_folder_close(OutputFolder *folder)
{
    if (!folder)
        return;
    close_if_open(&folder->list_fd);
    close_if_open(&folder->fd);
    text_free(&folder->scratch);
    text_free(&folder->line);
    text_free(&folder->first_kept);
    free(folder->path);
    free(folder);
}

const char *output_folder_path(const OutputFolder *folder)
{
    return folder->path;
}

bool output_folder_lacks_checksum(const OutputFolder *folder, const char *name)
{
    struct stat facts;
    return find(&folder->versions, name) == folder->versions.count &&
           fstatat(folder->fd, name, &facts, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(facts.st_mode) &&
           faccessat(folder->fd, name, R_OK, 0) == 0;
}

Status output_folder_vouch_for(OutputFolder *folder, const char *name)
{
    const char *path = folder_path_of(folder, name);
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot open %s", path);
    uint64_t checksum;
    TRY(file_checksum(fd, path, &checksum));
    own_versions_add(&folder->versions, name, checksum);
    return STATUS_OK;
}

Status output_folder_begin_file(OutputFolder *folder, const char *name, PendingFile *file)
{
    const char *path = folder_path_of(folder, name);
    TRY(text_status(&folder->scratch));
    return pending_file_open(file, path);
}

/* `checksum` may be NULL. */
static Status list_path(OutputFolder *folder, const char *path, const uint64_t *checksum)
{
    LOCKED(&folder->list_lock);
    const char *name = path + strlen(folder->path);
    if (strlen(name) > NAME_MAX)
        return FAIL(STATUS_FAILED, "the name of %s is too long; shorten the value's", path);
    Text *line = &folder->line;
    text_clear(line);
    text_printf(line, "%s\n", name);
    if (checksum)
        own_version_append_line(name, *checksum, line);
    TRY(text_status(line));
    TRY(file_write_at(folder->list_fd, path, line->data, line->length, folder->list_size));
    folder->list_size += line->length;
    if (checksum)
        own_versions_add(&folder->versions, name, *checksum);
    return STATUS_OK;
}

Status output_folder_claim(OutputFolder *folder, const char *name)
{
    const char *path = folder_path_of(folder, name);
    TRY(text_status(&folder->scratch));
    return list_path(folder, path, NULL);
}

/* What stands under the name that a file is to get. */
typedef enum {
    STANDING_NOTHING, /* that would be lost */
    STANDING_SAME,    /* an own version, with the new file's checksum */
    STANDING_USERS,   /* anything that offload cannot vouch for */
} Standing;

/* Copies what is known of the name's versions, if anything is. */
static bool look_up(OutputFolder *folder, const char *name, OwnFile *own)
{
    LOCKED(&folder->list_lock);
    const size_t index = find(&folder->versions, name);
    if (index < folder->versions.count)
        *own = folder->versions.files[index];
    return index < folder->versions.count;
}

/* Where no versions are known, it is the user's unless it is a remnant of `file`, and `checksum` is
 * not used. */
static Status judge(OutputFolder *folder, const PendingFile *file, uint64_t checksum,
                    Standing *standing)
{
    struct stat facts;
    *standing = STANDING_NOTHING;
    if (lstat(file->path, &facts) != 0)
        return errno == ENOENT ? STATUS_OK
                               : FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", file->path);
    *standing = STANDING_USERS;
    SCOPED_FD fd = S_ISREG(facts.st_mode) ? open(file->path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return STATUS_OK;
    OwnFile own;
    uint64_t found = 0;
    const bool is_known = look_up(folder, file->path + strlen(folder->path), &own);
    if (is_known)
        TRY(file_checksum(fd, file->path, &found));
    if (is_known && (found == own.checksums[0] || found == own.checksums[1])) {
        *standing = found == checksum ? STANDING_SAME : STANDING_NOTHING;
        return STATUS_OK;
    }
    bool is_remnant;
    TRY(file_is_remnant(fd, is_known ? -1 : file->fd, file->path, &is_remnant));
    *standing = is_remnant ? STANDING_NOTHING : STANDING_USERS;
    return STATUS_OK;
}

static Status keep_users_file(OutputFolder *folder, const PendingFile *file)
{
    SCOPED_TEXT kept = {0};
    TRY(file_keep(file->path, &kept));
    LOCKED(&folder->list_lock);
    if (folder->kept_count++ == 0)
        text_printf(&folder->first_kept, "%s may hold changes of yours, so it is kept as %s",
                    file->path, kept.data);
    return STATUS_OK;
}

void output_folder_describe_kept(const OutputFolder *folder, Text *notice)
{
    if (folder->kept_count)
        text_append(notice, text_string(&folder->first_kept));
    if (folder->kept_count > 1)
        text_printf(notice, "; other files kept in that way: %" PRIu64, folder->kept_count - 1);
}

/* Replacing a file can take a hundred times as long, and a resumed sweep has thousands that stay
 * the same. Leaving it alone would not do, since its last sync may have failed. */
static bool write_over(const PendingFile *file)
{
    uint64_t size;
    const int fd = open(file->path, O_WRONLY | O_CLOEXEC);
    const bool written = fd >= 0 && file_copy(file->fd, fd, file->path, &size) == STATUS_OK;
    return fd >= 0 && close(fd) == 0 && written;
}

/* Only the data waits for the disk. The name gets there with the folder's next sync. */
static Status commit(OutputFolder *folder, PendingFile *file, bool with_checksum, bool durable)
{
    uint64_t checksum = 0;
    if (with_checksum)
        TRY(file_checksum(file->fd, file->path, &checksum));
    if ((durable || folder->syncs_each_file) && !synced(fdatasync(file->fd)))
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", file->path);
    Standing standing;
    TRY(judge(folder, file, checksum, &standing));
    if (standing == STANDING_USERS)
        TRY(keep_users_file(folder, file));
    if (!folder->visited)
        TRY(list_path(folder, file->path, with_checksum ? &checksum : NULL));
    if (standing == STANDING_SAME && with_checksum && write_over(file))
        return STATUS_OK;
    return pending_file_commit(file, false);
}

Status output_folder_end_file(OutputFolder *folder, PendingFile *file, Status outcome, bool durable)
{
    const Status status = outcome == STATUS_OK ? commit(folder, file, true, durable) : outcome;
    pending_file_discard(file);
    return status;
}

Status output_folder_commit_file(OutputFolder *folder, PendingFile *file)
{
    return output_folder_end_file(folder, file, STATUS_OK, false);
}

Status output_folder_commit_once(OutputFolder *folder, PendingFile *file)
{
    const Status status = commit(folder, file, false, false);
    pending_file_discard(file);
    return status;
}

Status output_folder_write_file(OutputFolder *folder, const char *name, const Text *content)
{
    TRY(text_status(content));
    PendingFile file;
    TRY(output_folder_begin_file(folder, name, &file));
    const Status status = file_write_at(file.fd, file.path, content->data, content->length, 0);
    return output_folder_end_file(folder, &file, status, false);
}

Status output_folder_sync(OutputFolder *folder, Text *names, Poll poll)
{
    pthread_mutex_lock(&folder->list_lock);
    const uint64_t list_size = folder->list_size;
    for (size_t i = 0; i < folder->versions.count; i++) {
        const char *name = folder->versions.files[i].name;
        text_append_bytes(names, name, strlen(name) + 1);
    }
    pthread_mutex_unlock(&folder->list_lock);
    text_append_bytes(names, LIST_NAME, sizeof LIST_NAME);
    TRY(sync_files(folder->fd, folder->path, names, !folder->has_synced, poll));
    folder->has_synced = true;
    folder->synced_list_size = list_size;
    return STATUS_OK;
}

Status output_folder_finish(OutputFolder *folder, Poll poll)
{
    if (folder->list_size == folder->synced_list_size)
        return STATUS_OK;
    SCOPED_TEXT names = {0};
    text_append_bytes(&names, OUTPUT_JOURNAL, sizeof OUTPUT_JOURNAL);
    return output_folder_sync(folder, &names, poll);
}

Status output_folder_sync_everything(OutputFolder *folder)
{
    return sync_file_system(folder->fd, folder->path);
}
