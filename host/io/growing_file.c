#include "io/output_folder.h"

#include <fcntl.h>
#include <unistd.h>

/* Puts a file under the name that has the earlier rows and these. A failure changes nothing. */
static Status publish(GrowingFile *file, const Text *rows)
{
    SCOPED_FILE pending = {0};
    TRY(output_folder_begin_file(file->folder, file->name, &pending));
    uint64_t size = 0;
    if (file->is_open)
        TRY(file_copy(file->fd, pending.fd, pending.path, &size));
    TRY(file_write_at(pending.fd, pending.path, rows->data, rows->length, size));
    /* The descriptor appends, so that it never writes over what a user adds. */
    const int fd = fcntl(pending.fd, F_DUPFD_CLOEXEC, 0);
    const Status status = fd < 0 || fcntl(fd, F_SETFL, O_APPEND) != 0
                              ? FAIL_ERRNO(STATUS_FAILED, "cannot write %s", pending.path)
                              : output_folder_commit(file->folder, &pending, COMMIT_ONCE);
    if (status != STATUS_OK) {
        close_if_open(&fd);
        return status;
    }

    growing_file_free(file);
    file->path = output_folder_file(file->folder, file->name);
    file->is_open = true;
    file->fd = fd;
    file->size = size + rows->length;
    return STATUS_OK;
}

/* An editor saves by putting another file under the name, and later rows would then go nowhere. It
 * is asked once a second. */
static bool has_its_name(GrowingFile *file)
{
    struct stat named, own;
    file->checked_at = time(NULL);
    return file->is_open && stat(file->path.text, &named) == 0 && fstat(file->fd, &own) == 0 &&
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
    if ((check || !file->is_open) && !has_its_name(file))
        return publish(file, rows);
    const Status status =
        file_write_at(file->fd, file->path.text, rows->data, rows->length, file->size);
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
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", file->path.text);
    return STATUS_OK;
}

void growing_file_free(GrowingFile *file)
{
    if (file->is_open)
        close(file->fd);
    file->is_open = false;
}
