#include "io/output_folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The descriptor appends, so that it never writes over what a user adds. */
static Status fill(GrowingFile *next, const GrowingFile *file, const PendingFile *pending,
                   const Text *rows)
{
    if (file->path)
        TRY(file_copy(file->fd, pending->fd, pending->path, &next->size));
    TRY(file_write_at(pending->fd, pending->path, rows->data, rows->length, next->size));
    next->size += rows->length;
    if (!(next->path = strdup(pending->path)))
        return FAIL_NO_MEMORY();
    next->fd = fcntl(pending->fd, F_DUPFD_CLOEXEC, 0);
    if (next->fd < 0 || fcntl(next->fd, F_SETFL, O_APPEND) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", next->path);
    return STATUS_OK;
}

/* Puts a file under the name that has the earlier rows and these. A failure changes nothing. */
static Status publish(GrowingFile *file, const Text *rows)
{
    SCOPED_FILE pending = {0};
    TRY(output_folder_begin_file(file->folder, file->name, &pending));
    GrowingFile next = {file->folder, file->name, .checked_at = file->checked_at};
    Status status = fill(&next, file, &pending, rows);
    if (status == STATUS_OK)
        status = output_folder_commit(file->folder, &pending, COMMIT_ONCE);
    GrowingFile unused = status == STATUS_OK ? *file : next;
    if (status == STATUS_OK)
        *file = next;
    growing_file_free(&unused);
    return status;
}

/* An editor saves by putting another file under the name, and later rows would then go nowhere. It
 * is asked once a second. */
static bool has_its_name(GrowingFile *file)
{
    struct stat named, own;
    file->checked_at = time(NULL);
    return file->path && stat(file->path, &named) == 0 && fstat(file->fd, &own) == 0 &&
           named.st_dev == own.st_dev && named.st_ino == own.st_ino;
}

/* Half a row could be read as another number. */
static void cut_torn_rows(const GrowingFile *file, uint64_t length)
{
    struct stat facts;
    if (fstat(file->fd, &facts) == 0 && (uint64_t)facts.st_size - file->size < length &&
        ftruncate(file->fd, (off_t)file->size) != 0)
        error_add_context("its last row is incomplete");
}

static Status append(GrowingFile *file, const Text *rows, bool check)
{
    TRY(text_status(rows));
    if ((check || !file->path) && !has_its_name(file))
        return publish(file, rows);
    const Status status = file_write_at(file->fd, file->path, rows->data, rows->length, file->size);
    if (status == STATUS_OK)
        file->size += rows->length;
    else
        cut_torn_rows(file, rows->length);
    return status;
}

Status growing_file_append(GrowingFile *file, Text *rows)
{
    const Status status = append(file, rows, time(NULL) != file->checked_at);
    text_clear(rows);
    return status;
}

Status growing_file_finish(GrowingFile *file, Text *rows)
{
    TRY(append(file, rows, true));
    if (!synced(fdatasync(file->fd)))
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", file->path);
    return STATUS_OK;
}

void growing_file_free(GrowingFile *file)
{
    if (file->path && file->fd >= 0)
        close(file->fd);
    free(file->path);
    file->path = NULL;
    file->fd = -1;
}
