#include "core/own_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static bool starts_with(const char *path, const char *signature)
{
    char start[128];
    const size_t length = strlen(signature);
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    const bool same =
        read(fd, start, sizeof start) >= (ssize_t)length && memcmp(start, signature, length) == 0;
    close(fd);
    return same;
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
    const Status status = check_place(file->path, kind, STATUS_FAILED);
    if (status == STATUS_OK)
        return pending_file_commit(file, true);
    pending_file_discard(file);
    return status;
}
