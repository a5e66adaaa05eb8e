#include "io/output_folder.h"

#include "core/lock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The heading, then on each line a name, or NAME/CHECKSUM. They are listed before their file
 * appears, so a crash never leaves a file of offload's unlisted. */
#define LIST_NAME ".offload-files"
#define LIST_HEADING "offload files 1\n"
#define CHECKSUM_LINE "%s/%016" PRIx64 "\n"

/* Checksums of a file that runs write again and again, by which one that is still as offload left
 * it is told from one that a user has written. */
typedef struct {
    char name[32];
    /* The latest comes last. The one before is in the folder until that has replaced it. */
    uint64_t checksums[2];
} OwnFile;

struct OutputFolder {
    int fd, list_fd;
    bool visited, syncs_each_file, has_synced;
    pthread_mutex_t list_lock; /* for what follows */
    uint64_t list_size, synced_list_size;
    OwnFile own[16]; /* a run has only a few; any more would only be kept needlessly */
    size_t own_count;
    uint64_t kept_count;
    Text first_kept;
    char path[]; /* with a final slash */
};

/* `own_count` if there is none. */
static size_t find_own(const OutputFolder *folder, const char *name)
{
    size_t index = 0;
    while (index < folder->own_count && strcmp(folder->own[index].name, name) != 0)
        index++;
    return index;
}

static void add_checksum(OutputFolder *folder, const char *name, uint64_t checksum)
{
    const size_t index = find_own(folder, name);
    if (index == COUNT_OF(folder->own) || strlen(name) >= sizeof folder->own->name)
        return;
    OwnFile *file = &folder->own[index];
    if (index == folder->own_count) {
        folder->own_count++;
        memcpy(file->name, name, strlen(name) + 1);
        file->checksums[0] = checksum;
    } else if (file->checksums[1] != checksum) {
        file->checksums[0] = file->checksums[1];
    }
    file->checksums[1] = checksum;
}

FolderPath output_folder_file(const OutputFolder *folder, const char *name)
{
    FolderPath path;
    snprintf(path.text, sizeof path.text, "%s%s", folder->path, name);
    return path;
}

static Status create_and_open(OutputFolder *folder, const char *path)
{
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

Status output_folder_visit(const char *path, bool another_machine, OutputFolder **folder)
{
    const size_t length = strlen(path);
    OutputFolder *made = malloc(sizeof *made + length + sizeof "/");
    if (!made)
        return FAIL_NO_MEMORY();
    *made = (OutputFolder){-1, -1, .visited = true, .syncs_each_file = another_machine,
                           .list_lock = PTHREAD_MUTEX_INITIALIZER};
    snprintf(made->path, length + sizeof "/", "%s%s", path, path[length - 1] == '/' ? "" : "/");
    *folder = made;
    return STATUS_OK;
}

Status output_folder_open(const char *path, OutputFolder **folder)
{
    OutputFolder *opened;
    TRY(output_folder_visit(path, false, &opened));
    opened->visited = false;
    const Status status = create_and_lock(opened, path);
    if (status == STATUS_OK)
        *folder = opened;
    else
        output_folder_close(opened);
    return status;
}

void output_folder_close(OutputFolder *folder)
{
    if (!folder)
        return;
    close_if_open(&folder->list_fd);
    close_if_open(&folder->fd);
    text_free(&folder->first_kept);
    free(folder);
}

const char *output_folder_path(const OutputFolder *folder)
{
    return folder->path;
}

bool output_folder_lacks_checksum(const OutputFolder *folder, const char *name)
{
    struct stat facts;
    return find_own(folder, name) == folder->own_count &&
           fstatat(folder->fd, name, &facts, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(facts.st_mode) &&
           faccessat(folder->fd, name, R_OK, 0) == 0;
}

Status output_folder_vouch_for(OutputFolder *folder, const char *name)
{
    const FolderPath path = output_folder_file(folder, name);
    SCOPED_FD fd = open(path.text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot open %s", path.text);
    uint64_t checksum;
    TRY(file_checksum(fd, path.text, &checksum));
    add_checksum(folder, name, checksum);
    return STATUS_OK;
}

Status output_folder_begin_file(OutputFolder *folder, const char *name, PendingFile *file)
{
    return pending_file_open(file, output_folder_file(folder, name).text);
}

/* `checksum` may be NULL. */
static Status list_path(OutputFolder *folder, const char *path, const uint64_t *checksum)
{
    LOCKED(&folder->list_lock);
    const char *name = path + strlen(folder->path);
    if (strlen(name) > NAME_MAX)
        return FAIL(STATUS_FAILED, "the name of %s is too long; shorten the value's", path);
    char lines[2 * NAME_MAX + 32];
    size_t length = (size_t)snprintf(lines, sizeof lines, "%s\n", name);
    if (checksum)
        length +=
            (size_t)snprintf(lines + length, sizeof lines - length, CHECKSUM_LINE, name, *checksum);
    TRY(file_write_at(folder->list_fd, path, lines, length, folder->list_size));
    folder->list_size += length;
    if (checksum)
        add_checksum(folder, name, *checksum);
    return STATUS_OK;
}

Status output_folder_claim(OutputFolder *folder, const char *name)
{
    return list_path(folder, output_folder_file(folder, name).text, NULL);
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
    const size_t index = find_own(folder, name);
    if (index < folder->own_count)
        *own = folder->own[index];
    return index < folder->own_count;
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
Status output_folder_commit(OutputFolder *folder, PendingFile *pending, Commit how)
{
    SCOPED_FILE file = *pending;
    *pending = (PendingFile){.fd = -1};
    const bool with_checksum = how != COMMIT_ONCE;
    uint64_t checksum = 0;
    if (with_checksum)
        TRY(file_checksum(file.fd, file.path, &checksum));
    if ((how == COMMIT_DURABLY || folder->syncs_each_file) && !synced(fdatasync(file.fd)))
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", file.path);
    Standing standing;
    TRY(judge(folder, &file, checksum, &standing));
    if (standing == STANDING_USERS)
        TRY(keep_users_file(folder, &file));
    if (!folder->visited)
        TRY(list_path(folder, file.path, with_checksum ? &checksum : NULL));
    if (standing == STANDING_SAME && with_checksum && write_over(&file))
        return STATUS_OK;
    return pending_file_commit(&file, false);
}

Status output_folder_write_file(OutputFolder *folder, const char *name, const Text *content)
{
    TRY(text_status(content));
    SCOPED_FILE file = {0};
    TRY(output_folder_begin_file(folder, name, &file));
    TRY(file_write_at(file.fd, file.path, content->data, content->length, 0));
    return output_folder_commit(folder, &file, COMMIT_PLAINLY);
}

Status output_folder_sync(OutputFolder *folder, Text *names, Poll poll)
{
    pthread_mutex_lock(&folder->list_lock);
    const uint64_t list_size = folder->list_size;
    for (size_t i = 0; i < folder->own_count; i++) {
        const char *name = folder->own[i].name;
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

/* Starting a run: an earlier run's files are checked, then moved aside or continued. */

#define PREVIOUS "previous-"

/* The files of an earlier run. */
typedef struct {
    Text list;
    Strings names; /* sorted; they point into the list */
    bool continued;
    bool list_is_whole;
    bool list_is_empty;     /* as when the machine went down before it reached the disk */
    uint64_t last_previous; /* the highest N of any previous-N */
    Names unlisted;         /* files of that run which its list has lost */
} EarlierRun;

/* Cuts the line up, and ignores it unless it has one. */
static void take_checksum(OutputFolder *folder, char *line)
{
    char *slash = strchr(line, '/'), *end;
    if (!slash)
        return;
    *slash = '\0';
    const uint64_t checksum = strtoull(slash + 1, &end, 16);
    if (end > slash + 1 && !*end)
        add_checksum(folder, line, checksum);
}

static Status read_earlier_run(OutputFolder *folder, EarlierRun *earlier)
{
    if (faccessat(folder->fd, LIST_NAME, F_OK, 0) != 0)
        return STATUS_OK;
    const FolderPath path = output_folder_file(folder, LIST_NAME);
    TRY(file_read_all(path.text, 4 * GIB, &earlier->list));
    earlier->list_is_empty = !*text_string(&earlier->list);
    if (earlier->list_is_empty)
        return STATUS_OK;
    if (!string_starts_with(earlier->list.data, LIST_HEADING))
        return FAIL(STATUS_INVALID,
                    "%s is damaged, or comes from a newer offload; choose another output folder",
                    path.text);
    char *name = earlier->list.data + strlen(LIST_HEADING);
    for (char *end; (end = strchr(name, '\n')); name = end + 1) {
        *end = '\0';
        const bool in_this_folder = name[0] && name[0] != '.' && !strchr(name, '/');
        if (in_this_folder && !LIST_PUSH(earlier->names, name))
            return FAIL_NO_MEMORY();
        if (earlier->continued)
            take_checksum(folder, name);
    }
    earlier->list_is_whole = name == earlier->list.data + earlier->list.length;
    if (earlier->names.count)
        qsort((void *)earlier->names.items, earlier->names.count, sizeof(char *), ascending_string);
    return STATUS_OK;
}

static Status check_entry(OutputFolder *folder, EarlierRun *earlier, const OutputIntent *intent,
                          const char *name)
{
    bool ours =
        earlier->names.count && bsearch((const void *)&name, (const void *)earlier->names.items,
                                        earlier->names.count, sizeof name, ascending_string);
    const bool replaced = strcmp(name, OUTPUT_RECORD) == 0 || strcmp(name, OUTPUT_JOURNAL) == 0 ||
                          intent->writes(intent->context, name);
    const bool list_in_doubt = intent->machine_restarted || !earlier->names.count;
    const bool unlisted = earlier->continued
                              ? list_in_doubt && (!intent->could_have_written ||
                                                  intent->could_have_written(intent->context, name))
                              : earlier->list_is_empty;
    if (!ours && replaced && unlisted) {
        TRY(names_add(&earlier->unlisted, name));
        ours = true;
    }
    if (!replaced && (!ours || earlier->continued))
        return STATUS_OK;
    const FolderPath path = output_folder_file(folder, name);
    if (file_set_has(intent->inputs, path.text))
        return FAIL(STATUS_INVALID,
                    "%s is an input, and the run would %s; choose another output folder", path.text,
                    replaced ? "save over it" : "move it aside with the earlier run");
    if (!ours)
        return FAIL(STATUS_INVALID,
                    "the run would replace %s, which offload did not write; move that file, or "
                    "choose another output folder",
                    path.text);
    return STATUS_OK;
}

/* The N of previous-N, or 0. */
static uint64_t previous_number(const char *name)
{
    if (!string_starts_with(name, PREVIOUS))
        return 0;
    char *end;
    const uint64_t number = strtoull(name + strlen(PREVIOUS), &end, 10);
    return !*end && number < UINT32_MAX ? number : 0;
}

static Status check_entries(OutputFolder *folder, EarlierRun *earlier, const OutputIntent *intent)
{
    DIR *entries = opendir(folder->path);
    if (!entries)
        return FAIL_ERRNO(STATUS_FAILED, "cannot read the output folder %s", folder->path);
    Status status = STATUS_OK;
    for (const struct dirent *entry; status == STATUS_OK && (entry = readdir(entries));) {
        status = check_entry(folder, earlier, intent, entry->d_name);
        earlier->last_previous = max_u64(earlier->last_previous, previous_number(entry->d_name));
    }
    closedir(entries);
    return status;
}

static Status move_file(OutputFolder *folder, const char *name, const char *previous)
{
    char moved[PATH_MAX];
    snprintf(moved, sizeof moved, "%s/%s", previous, name);
    if (renameat(folder->fd, name, folder->fd, moved) != 0 && errno != ENOENT)
        return FAIL_ERRNO(STATUS_FAILED, "cannot move %s%s to %s", folder->path, name, previous);
    return STATUS_OK;
}

/* The list goes last, so that the next run finishes a move that was interrupted. */
static Status move_aside(OutputFolder *folder, const EarlierRun *earlier)
{
    size_t first = 0;
    while (first < earlier->names.count &&
           faccessat(folder->fd, earlier->names.items[first], F_OK, 0) != 0)
        first++;
    if (first == earlier->names.count)
        return STATUS_OK;
    char previous[32];
    snprintf(previous, sizeof previous, PREVIOUS "%u", (unsigned)earlier->last_previous + 1);
    if (mkdirat(folder->fd, previous, 0777) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot create the folder %s%s", folder->path, previous);
    for (size_t i = first; i < earlier->names.count; i++)
        TRY(move_file(folder, earlier->names.items[i], previous));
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
    SCOPED_TEXT list = {0};
    text_append(&list, LIST_HEADING OUTPUT_JOURNAL "\n");
    for (const OwnFile *own = folder->own; own < folder->own + folder->own_count; own++)
        text_printf(&list, CHECKSUM_LINE CHECKSUM_LINE, own->name, own->checksums[0], own->name,
                    own->checksums[1]);
    for (size_t i = 0; earlier->continued && i < earlier->names.count; i++) {
        const char *name = earlier->names.items[i];
        if (i == 0 || strcmp(name, earlier->names.items[i - 1]) != 0)
            text_printf(&list, "%s\n", name);
    }
    const bool stays = earlier->continued && earlier->list_is_whole && !earlier->unlisted.count &&
                       earlier->list.length <= 2 * list.length + 4 * KIB;
    folder->list_size = stays ? earlier->list.length : list.length;
    const FolderPath path = output_folder_file(folder, LIST_NAME);
    TRY(text_status(&list));
    if (!stays)
        TRY(file_replace(path.text, list.data, list.length, false));
    folder->list_fd = open(path.text, O_WRONLY | O_CLOEXEC);
    return folder->list_fd < 0 ? FAIL_ERRNO(STATUS_FAILED, "cannot open %s", path.text) : STATUS_OK;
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
    SCOPED_TEXT text = {0};
    TRY(file_read_all(output_folder_file(folder, OUTPUT_RECORD).text, 4 * GIB, &text));
    const bool has_its_form =
        fnmatch("{\"format\": 1, *}}\n", text_string(&text), 0) == 0 && !strchr(text.data, '\n')[1];
    return has_its_form ? output_folder_vouch_for(folder, OUTPUT_RECORD) : STATUS_OK;
}

static void earlier_run_free(EarlierRun *earlier)
{
    text_free(&earlier->list);
    names_free(&earlier->unlisted);
    free((void *)earlier->names.items);
}

Status output_folder_start(OutputFolder *folder, const OutputIntent *intent, bool continued)
{
    SCOPED(earlier_run_free) EarlierRun earlier = {.continued = continued};
    TRY(read_earlier_run(folder, &earlier));
    TRY(check_entries(folder, &earlier, intent));
    for (size_t i = 0; i < earlier.unlisted.count; i++)
        TRY(LIST_ADD(earlier.names, earlier.unlisted.items[i]));
    remove_partial_files(folder);
    TRY(continued ? recognise_record(folder) : move_aside(folder, &earlier));
    return start_list(folder, &earlier);
}
