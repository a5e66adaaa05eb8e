/* The folder that a run writes to. A list in it names the files that offload wrote, so that a later
 * run can move those aside and leave all others alone. */
#ifndef OFFLOAD_IO_OUTPUT_FOLDER_H
#define OFFLOAD_IO_OUTPUT_FOLDER_H

#include "io/durable.h"
#include "io/input_file.h"

#include <limits.h>
#include <time.h>

/* The job, version and device of the run in the folder. */
#define OUTPUT_RECORD "offload-run.json"
/* What it has finished. */
#define OUTPUT_JOURNAL "offload-run.journal"

/* What a run will read and write, so that a clash is refused before any work. */
typedef struct {
    FileSet *inputs;
    bool (*writes)(const void *context, const char *name); /* besides the two above */
    /* For continuing: whether the earlier runs meant to write a file that this one writes. It is
     * asked only if the list is missing, or may have lost names when the machine went down.
     * NULL if they always did. */
    bool (*could_have_written)(const void *context, const char *name);
    bool machine_restarted;
    const void *context;
} OutputIntent;

typedef struct OutputFolder OutputFolder;

/* Creates the folder and keeps other runs out of it. Nothing in it changes yet. */
Status output_folder_open(const char *path, OutputFolder **folder);
/* Opens a folder that another has readied, only to begin and commit files. Its owner claims their
 * names first, and syncs them, unless this is `another_machine`, whose cache is out of its reach.
 */
Status output_folder_visit(const char *path, bool another_machine, OutputFolder **folder);
void output_folder_close(OutputFolder *folder);
/* It ends in a slash. */
const char *output_folder_path(const OutputFolder *folder);

/* Long enough that a path which is cut short is one that the system refuses. */
typedef struct {
    char text[2 * PATH_MAX];
} FolderPath;

FolderPath output_folder_file(const OutputFolder *folder, const char *name);

/* A run that is `continued` carries on with an earlier run's files; otherwise those move to
 * previous-N/. Refuses, with nothing moved, if the run would replace someone else's file, or move
 * or replace one of its inputs. */
Status output_folder_start(OutputFolder *folder, const OutputIntent *intent, bool continued);

/* Whether the list has no checksum to tell edits of this file by, as in a folder of version 0.1.0.
 * If the caller can tell in another way, it may vouch for the file as it stands. */
bool output_folder_lacks_checksum(const OutputFolder *folder, const char *name);
Status output_folder_vouch_for(OutputFolder *folder, const char *name);

typedef enum {
    COMMIT_PLAINLY,
    COMMIT_DURABLY, /* it is on the disk before it replaces an earlier one */
    COMMIT_ONCE,    /* it is made again only if it was lost: no checksum, and the caller syncs it */
} Commit;

Status output_folder_begin_file(OutputFolder *folder, const char *name, PendingFile *file);
/* Lists the file as offload's, with its checksum, then gives it its name. Whatever a user has
 * written under that name becomes kept-N-NAME. The file is closed either way. Any thread may call
 * it. */
Status output_folder_commit(OutputFolder *folder, PendingFile *pending, Commit how);
Status output_folder_write_file(OutputFolder *folder, const char *name, const Text *content);
/* Lists a name as offload's, for a visitor's file, or for a subfolder, which moves aside whole. */
Status output_folder_claim(OutputFolder *folder, const char *name);
/* Tells the user of the files that were kept, if there are any. */
void output_folder_describe_kept(const OutputFolder *folder, Text *notice);

/* Syncs the named files (see sync_files), every file that has a checksum, the list, the folder and
 * those above it. */
Status output_folder_sync(OutputFolder *folder, Text *names, Poll poll);
/* Syncs the journal too, unless the folder has gained nothing since its last sync. */
Status output_folder_finish(OutputFolder *folder, Poll poll);
/* Syncs the whole file system, for subfolders that are too many to sync singly. */
Status output_folder_sync_everything(OutputFolder *folder);

/* A table in the output folder that has each row as soon as it is added, so that neither a kill nor
 * a full disk can take it away. It appears with its first rows. Set the first two members, and zero
 * the rest. */
typedef struct {
    OutputFolder *folder;
    const char *name;
    bool is_open; /* once the file is there */
    FolderPath path;
    int fd;
    uint64_t size;
    time_t checked_at;
} GrowingFile;

/* Adds the rows whole or not at all, and empties `rows` either way. */
Status growing_file_append(GrowingFile *file, Text *rows);
/* Adds the last rows, if any, and syncs the file. Its name waits for the folder's next sync. */
Status growing_file_finish(GrowingFile *file, Text *rows);
void growing_file_free(GrowingFile *file);

#endif
