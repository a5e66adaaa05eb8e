/* Starting a run in a folder: an earlier run's files are checked, then moved aside or continued. */
#include "io/output_folder_state.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREVIOUS "previous-"

/* The files of an earlier run. */
typedef struct {
    Text list;
    LIST(const char *) names; /* sorted; they point into the list */
    bool continued;
    bool list_is_whole;
    bool list_is_empty;     /* as when the machine went down before it reached the disk */
    uint64_t last_previous; /* the highest N of any previous-N */
    Text unlisted;          /* files of that run which its list has lost, each ended by a NUL */
} EarlierRun;

static Status read_earlier_run(OutputFolder *folder, EarlierRun *earlier)
{
    if (faccessat(folder->fd, LIST_NAME, F_OK, 0) != 0)
        return STATUS_OK;
    const char *path = folder_path_of(folder, LIST_NAME);
    TRY(file_read_all(path, 4 * GIB, &earlier->list));
    earlier->list_is_empty = !*text_string(&earlier->list);
    if (earlier->list_is_empty)
        return STATUS_OK;
    if (!string_starts_with(earlier->list.data, LIST_HEADING))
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
                              ? list_in_doubt && intent->could_have_written(intent->context, name)
                              : earlier->list_is_empty;
    if (!ours && replaced && unlisted) {
        text_append_bytes(&earlier->unlisted, name, strlen(name) + 1);
        ours = true;
    }
    if (!replaced && (!ours || earlier->continued))
        return STATUS_OK;
    const char *path = folder_path_of(folder, name);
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
    own_versions_append_lines(&folder->versions, &list);
    for (size_t i = 0; earlier->continued && i < earlier->names.count; i++) {
        const char *name = earlier->names.items[i];
        if (i == 0 || strcmp(name, earlier->names.items[i - 1]) != 0)
            text_printf(&list, "%s\n", name);
    }
    const bool stays = earlier->continued && earlier->list_is_whole && !earlier->unlisted.length &&
                       earlier->list.length <= 2 * list.length + 4 * KIB;
    folder->list_size = stays ? earlier->list.length : list.length;
    const char *path = folder_path_of(folder, LIST_NAME);
    TRY(text_status(&list));
    if (!stays)
        TRY(file_replace(path, list.data, list.length, false));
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
    TRY(file_read_all(folder_path_of(folder, OUTPUT_RECORD), 4 * GIB, &text));
    const bool has_its_form =
        fnmatch("{\"format\": 1, *}}\n", text_string(&text), 0) == 0 && !strchr(text.data, '\n')[1];
    return has_its_form ? output_folder_vouch_for(folder, OUTPUT_RECORD) : STATUS_OK;
}

static void earlier_run_free(EarlierRun *earlier)
{
    text_free(&earlier->list);
    text_free(&earlier->unlisted);
    free((void *)earlier->names.items);
}

static Status start(OutputFolder *folder, const OutputIntent *intent, bool continued)
{
    SCOPED(earlier_run_free) EarlierRun earlier = {.continued = continued};
    TRY(read_earlier_run(folder, &earlier));
    TRY(check_entries(folder, &earlier, intent));
    TRY(add_unlisted(&earlier));
    remove_partial_files(folder);
    TRY(continued ? recognise_record(folder) : move_aside(folder, &earlier));
    return start_list(folder, &earlier);
}

Status output_folder_start_afresh(OutputFolder *folder, const OutputIntent *intent)
{
    return start(folder, intent, false);
}

Status output_folder_continue(OutputFolder *folder, const OutputIntent *intent)
{
    return start(folder, intent, true);
}
