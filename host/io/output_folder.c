#include "io/output_folder.h"

#include "io/contents.h"
#include "io/own_versions.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The heading, then a name or a checksum on each line. They are listed before their file appears,
 * so a crash never leaves a file of offload's unlisted. */
#define LIST_NAME ".offload-files"
#define LIST_HEADING "offload files 1\n"

struct OutputFolder {
    char *path; /* with a final slash */
    int fd, list_fd;
    Text scratch;
    bool visited, syncs_each_file, has_synced;

    pthread_mutex_t list_lock; /* for these */
    uint64_t list_size, synced_list_size;
    Text line;
    OwnVersions versions;
    uint64_t kept_count;
    Text first_kept;
};

/* The files of an earlier run. */
typedef struct {
    Text list;
    LIST(const char *) names; /* sorted; they point into the list */
    bool continued;
    bool list_is_whole;
    bool list_is_empty; /* as when the machine went down before it reached the disk */
    Text unlisted;      /* files of that run which its list has lost, each ended by a NUL */
} EarlierRun;

/* Valid until the next use of the folder. It cannot fail, since `scratch` has room for any path. */
static const char *path_of(OutputFolder *folder, const char *name)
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
    if (folder->list_fd >= 0)
        close(folder->list_fd);
    if (folder->fd >= 0)
        close(folder->fd);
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

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static Status read_earlier_run(OutputFolder *folder, EarlierRun *earlier)
{
    if (faccessat(folder->fd, LIST_NAME, F_OK, 0) != 0)
        return STATUS_OK;
    const char *path = path_of(folder, LIST_NAME);
    TRY(file_read_all(path, 4 * GIB, &earlier->list));
    earlier->list_is_empty = !*text_string(&earlier->list);
    if (earlier->list_is_empty)
        return STATUS_OK;
    if (strncmp(earlier->list.data, LIST_HEADING, strlen(LIST_HEADING)) != 0)
        return FAIL(STATUS_INVALID,
                    "%s is damaged, or comes from a newer offload; choose another output folder",
                    path);
    char *name = earlier->list.data + strlen(LIST_HEADING);
    for (char *end; (end = strchr(name, '\n')); name = end + 1) {
        *end = '\0';
        const bool in_this_folder = name[0] && name[0] != '.' && !strchr(name, '/');
        if (in_this_folder && !LIST_PUSH(earlier->names, name))
            return FAIL_NO_MEMORY();
        if (earlier->continued)
            own_versions_take_line(&folder->versions, name);
    }
    earlier->list_is_whole = name == earlier->list.data + earlier->list.length;
    if (earlier->names.count)
        qsort((void *)earlier->names.items, earlier->names.count, sizeof(char *), compare_names);
    return STATUS_OK;
}

static Status check_entry(OutputFolder *folder, EarlierRun *earlier, const OutputIntent *intent,
                          const char *name)
{
    bool ours =
        earlier->names.count && bsearch((const void *)&name, (const void *)earlier->names.items,
                                        earlier->names.count, sizeof name, compare_names);
    const bool replaced = strcmp(name, OUTPUT_RECORD) == 0 || strcmp(name, OUTPUT_JOURNAL) == 0 ||
                          intent->writes(intent->context, name);
    const bool list_in_doubt = intent->machine_restarted || !earlier->names.count;
    const bool unlisted = earlier->continued
                              ? list_in_doubt && intent->could_have_written(intent->context, name)
                              : earlier->list_is_empty;
    if (!ours && replaced && unlisted) {
        text_append_bytes(&earlier->unlisted, name, strlen(name) + 1);
        ours = true;
    }
    if (!replaced && (!ours || earlier->continued))
        return STATUS_OK;
    const char *path = path_of(folder, name);
    if (file_set_has(intent->inputs, path))
        return FAIL(STATUS_INVALID,
                    "%s is an input, and the run would %s; choose another output folder", path,
                    replaced ? "save over it" : "move it aside with the earlier run");
    if (!ours)
        return FAIL(STATUS_INVALID,
                    "the run would replace %s, which offload did not write; move that file, or "
                    "choose another output folder",
                    path);
    return STATUS_OK;
}

static Status check_entries(OutputFolder *folder, EarlierRun *earlier, const OutputIntent *intent)
{
    DIR *entries = opendir(folder->path);
    if (!entries)
        return FAIL_ERRNO(STATUS_FAILED, "cannot read the output folder %s", folder->path);
    Status status = STATUS_OK;
    for (const struct dirent *entry; status == STATUS_OK && (entry = readdir(entries));)
        status = check_entry(folder, earlier, intent, entry->d_name);
    closedir(entries);
    return status;
}

/* Creates previous-N, numbered after the highest that is there. */
static Status make_previous(OutputFolder *folder, char *name, size_t size)
{
    static const char prefix[] = "previous-";
    DIR *entries = opendir(folder->path);
    if (!entries)
        return FAIL_ERRNO(STATUS_FAILED, "cannot read the output folder %s", folder->path);
    uint64_t highest = 0;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
            continue;
        char *end;
        const uint64_t number = strtoull(entry->d_name + strlen(prefix), &end, 10);
        if (!*end && number < UINT32_MAX)
            highest = max_u64(highest, number);
    }
    closedir(entries);
    snprintf(name, size, "%s%u", prefix, (unsigned)highest + 1);
    if (mkdirat(folder->fd, name, 0777) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot create the folder %s%s", folder->path, name);
    return STATUS_OK;
}

static Status move_file(OutputFolder *folder, const char *name, const char *previous)
{
    text_clear(&folder->scratch);
    text_printf(&folder->scratch, "%s/%s", previous, name);
    TRY(text_status(&folder->scratch));
    if (renameat(folder->fd, name, folder->fd, folder->scratch.data) != 0 && errno != ENOENT)
        return FAIL_ERRNO(STATUS_FAILED, "cannot move %s%s to %s", folder->path, name, previous);
    return STATUS_OK;
}

/* The list goes last, so that the next run finishes a move that was interrupted. */
static Status move_aside(OutputFolder *folder, const EarlierRun *earlier)
{
    char previous[32] = "";
    for (size_t i = 0; i < earlier->names.count; i++) {
        if (!previous[0] && faccessat(folder->fd, earlier->names.items[i], F_OK, 0) == 0)
            TRY(make_previous(folder, previous, sizeof previous));
        if (previous[0])
            TRY(move_file(folder, earlier->names.items[i], previous));
    }
    if (!previous[0])
        return STATUS_OK;
    TRY(move_file(folder, LIST_NAME, previous));
    /* A folder is synced as a file is. */
    const Text name = {.data = previous, .length = strlen(previous) + 1};
    return sync_files(folder->fd, folder->path, &name, false, (Poll){0});
}

/* A killed run leaves these on file systems that have no nameless files. */
static void remove_partial_files(const OutputFolder *folder)
{
    DIR *entries = opendir(folder->path);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (fnmatch(".offload-[0-9]*-[0-9]*-*.partial", entry->d_name, 0) == 0)
            unlinkat(folder->fd, entry->d_name, 0);
    }
    closedir(entries);
}

/* A continued list is written anew if it is torn or has lost names, or most of it is repeats. */
static Status start_list(OutputFolder *folder, const EarlierRun *earlier)
{
    Text list = {0};
    text_append(&list, LIST_HEADING OUTPUT_JOURNAL "\n");
    own_versions_append_lines(&folder->versions, &list);
    for (size_t i = 0; earlier->continued && i < earlier->names.count; i++) {
        const char *name = earlier->names.items[i];
        if (i == 0 || strcmp(name, earlier->names.items[i - 1]) != 0)
            text_printf(&list, "%s\n", name);
    }
    const bool stays = earlier->continued && earlier->list_is_whole && !earlier->unlisted.length &&
                       earlier->list.length <= 2 * list.length + 4 * KIB;
    folder->list_size = stays ? earlier->list.length : list.length;
    const char *path = path_of(folder, LIST_NAME);
    Status status = text_status(&list);
    if (status == STATUS_OK && !stays)
        status = file_replace(path, list.data, list.length, false);
    text_free(&list);
    TRY(status);
    folder->list_fd = open(path, O_WRONLY | O_CLOEXEC);
    return folder->list_fd < 0 ? FAIL_ERRNO(STATUS_FAILED, "cannot open %s", path) : STATUS_OK;
}

static Status add_unlisted(EarlierRun *earlier)
{
    const Text *unlisted = &earlier->unlisted;
    TRY(text_status(unlisted));
    for (size_t at = 0; at < unlisted->length; at += strlen(unlisted->data + at) + 1) {
        if (!LIST_PUSH(earlier->names, unlisted->data + at))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

bool output_folder_lacks_checksum(const OutputFolder *folder, const char *name)
{
    struct stat facts;
    return !own_versions_has(&folder->versions, name) &&
           fstatat(folder->fd, name, &facts, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(facts.st_mode) &&
           faccessat(folder->fd, name, R_OK, 0) == 0;
}

Status output_folder_vouch_for(OutputFolder *folder, const char *name)
{
    const char *path = path_of(folder, name);
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot open %s", path);
    uint64_t checksum;
    const Status status = file_checksum(fd, path, &checksum);
    close(fd);
    if (status == STATUS_OK)
        own_versions_add(&folder->versions, name, checksum);
    return status;
}

/* The record cannot be made again. But it is one line, and was listed after it was written, so an
 * edit shows in its form or its time. Copying the folder may date it a moment after the list. */
static Status recognise_record(OutputFolder *folder)
{
    enum { COPYING_SECONDS = 1 };
    struct stat record, list;
    if (!output_folder_lacks_checksum(folder, OUTPUT_RECORD) ||
        fstatat(folder->fd, OUTPUT_RECORD, &record, 0) != 0 ||
        fstatat(folder->fd, LIST_NAME, &list, 0) != 0 ||
        record.st_mtime > list.st_mtime + COPYING_SECONDS)
        return STATUS_OK;
    Text text = {0};
    const Status status = file_read_all(path_of(folder, OUTPUT_RECORD), 4 * GIB, &text);
    const bool has_its_form =
        fnmatch("{\"format\": 1, *}}\n", text_string(&text), 0) == 0 && !strchr(text.data, '\n')[1];
    text_free(&text);
    TRY(status);
    return has_its_form ? output_folder_vouch_for(folder, OUTPUT_RECORD) : STATUS_OK;
}

static Status take_over(OutputFolder *folder, EarlierRun *earlier, const OutputIntent *intent)
{
    TRY(read_earlier_run(folder, earlier));
    TRY(check_entries(folder, earlier, intent));
    TRY(add_unlisted(earlier));
    remove_partial_files(folder);
    TRY(earlier->continued ? recognise_record(folder) : move_aside(folder, earlier));
    return start_list(folder, earlier);
}

static Status start(OutputFolder *folder, const OutputIntent *intent, bool continued)
{
    EarlierRun earlier = {.continued = continued};
    const Status status = take_over(folder, &earlier, intent);
    text_free(&earlier.list);
    text_free(&earlier.unlisted);
    free((void *)earlier.names.items);
    return status;
}

Status output_folder_start_afresh(OutputFolder *folder, const OutputIntent *intent)
{
    return start(folder, intent, false);
}

Status output_folder_continue(OutputFolder *folder, const OutputIntent *intent)
{
    return start(folder, intent, true);
}

Status output_folder_begin_file(OutputFolder *folder, const char *name, PendingFile *file)
{
    const char *path = path_of(folder, name);
    TRY(text_status(&folder->scratch));
    return pending_file_open(file, path);
}

/* With the lock held. `checksum` may be NULL. */
static Status list_name(OutputFolder *folder, const char *path, const uint64_t *checksum)
{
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

static Status list_path(OutputFolder *folder, const char *path, const uint64_t *checksum)
{
    pthread_mutex_lock(&folder->list_lock);
    const Status status = list_name(folder, path, checksum);
    pthread_mutex_unlock(&folder->list_lock);
    return status;
}

Status output_folder_claim(OutputFolder *folder, const char *name)
{
    const char *path = path_of(folder, name);
    TRY(text_status(&folder->scratch));
    return list_path(folder, path, NULL);
}

static Status judge(OutputFolder *folder, const PendingFile *file, uint64_t checksum,
                    Standing *standing)
{
    pthread_mutex_lock(&folder->list_lock);
    const OwnVersions versions = folder->versions;
    pthread_mutex_unlock(&folder->list_lock);
    return own_versions_judge(&versions, file->path + strlen(folder->path), file, checksum,
                              standing);
}

static Status keep_users_file(OutputFolder *folder, const PendingFile *file)
{
    Text kept = {0};
    const Status status = file_keep(file->path, &kept);
    pthread_mutex_lock(&folder->list_lock);
    if (status == STATUS_OK && folder->kept_count++ == 0)
        text_printf(&folder->first_kept, "%s may hold changes of yours, so it is kept as %s",
                    file->path, kept.data);
    pthread_mutex_unlock(&folder->list_lock);
    text_free(&kept);
    return status;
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
    Text names = {0};
    text_append_bytes(&names, OUTPUT_JOURNAL, sizeof OUTPUT_JOURNAL);
    const Status status = output_folder_sync(folder, &names, poll);
    text_free(&names);
    return status;
}

Status output_folder_sync_everything(OutputFolder *folder)
{
    return sync_file_system(folder->fd, folder->path);
}
