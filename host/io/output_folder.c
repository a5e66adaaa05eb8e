#include "io/output_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* The heading, then a name on each line. A name is listed before its file appears, so a crash never
 * leaves a file of offload's unlisted. */
#define LIST_NAME ".offload-files"
#define LIST_HEADING "offload files 1\n"

struct OutputFolder {
    char *path; /* with a final slash */
    int fd, list_fd;
    pthread_mutex_t list_lock;
    uint64_t list_size;
    Text scratch;
    bool visited, syncs_each_file;
};

/* The files of an earlier run. */
typedef struct {
    Text list;
    LIST(const char *) names; /* sorted; they point into the list */
    bool continued;
    Text unlisted; /* lines for files of that run which its list has lost */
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
    if (!*text_string(&earlier->list)) /* the machine went down before it reached the disk */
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
    }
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
    if (!ours && replaced && earlier->continued && list_in_doubt &&
        intent->could_have_written(intent->context, name)) {
        text_printf(&earlier->unlisted, "%s\n", name);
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
    return previous[0] ? move_file(folder, LIST_NAME, previous) : STATUS_OK;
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

/* A continued list is written anew, without its repeats or a torn last line. */
static Status start_list(OutputFolder *folder, const EarlierRun *earlier)
{
    Text list = {0};
    text_append(&list, LIST_HEADING OUTPUT_JOURNAL "\n");
    for (size_t i = 0; earlier->continued && i < earlier->names.count; i++) {
        const char *name = earlier->names.items[i];
        if (i == 0 || strcmp(name, earlier->names.items[i - 1]) != 0)
            text_printf(&list, "%s\n", name);
    }
    text_append(&list, text_string(&earlier->unlisted));
    list.failed |= earlier->unlisted.failed;
    folder->list_size = list.length;
    const char *path = path_of(folder, LIST_NAME);
    Status status = text_status(&list);
    if (status == STATUS_OK)
        status = file_replace(path, list.data, list.length, false);
    text_free(&list);
    TRY(status);
    folder->list_fd = open(path, O_WRONLY | O_CLOEXEC);
    return folder->list_fd < 0 ? FAIL_ERRNO(STATUS_FAILED, "cannot open %s", path) : STATUS_OK;
}

static Status take_over(OutputFolder *folder, EarlierRun *earlier, const OutputIntent *intent)
{
    TRY(read_earlier_run(folder, earlier));
    TRY(check_entries(folder, earlier, intent));
    TRY(text_status(&earlier->unlisted));
    remove_partial_files(folder);
    if (!earlier->continued)
        TRY(move_aside(folder, earlier));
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

static Status list_path(OutputFolder *folder, const char *path)
{
    char line[NAME_MAX + 2];
    const int length = snprintf(line, sizeof line, "%s\n", path + strlen(folder->path));
    if (length >= (int)sizeof line)
        return FAIL(STATUS_FAILED, "the name of %s is too long; shorten the value's", path);
    pthread_mutex_lock(&folder->list_lock);
    const Status status =
        file_write_at(folder->list_fd, path, line, (size_t)length, folder->list_size);
    folder->list_size += status == STATUS_OK ? (size_t)length : 0;
    pthread_mutex_unlock(&folder->list_lock);
    return status;
}

Status output_folder_claim(OutputFolder *folder, const char *name)
{
    const char *path = path_of(folder, name);
    TRY(text_status(&folder->scratch));
    return list_path(folder, path);
}

Status output_folder_end_file(OutputFolder *folder, PendingFile *file, Status outcome, bool durable)
{
    Status status =
        outcome == STATUS_OK && !folder->visited ? list_path(folder, file->path) : outcome;
    if (status == STATUS_OK)
        status = pending_file_commit(file, durable || folder->syncs_each_file);
    pending_file_discard(file);
    return status;
}

Status output_folder_commit_file(OutputFolder *folder, PendingFile *file)
{
    return output_folder_end_file(folder, file, STATUS_OK, false);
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
    text_append_bytes(names, LIST_NAME, sizeof LIST_NAME);
    return sync_files(folder->fd, folder->path, names, poll);
}
