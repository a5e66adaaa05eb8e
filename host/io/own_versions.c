#include "io/own_versions.h"

#include "io/contents.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t find(const OwnVersions *versions, const char *name)
{
    size_t index = 0;
    while (index < versions->count && strcmp(versions->files[index].name, name) != 0)
        index++;
    return index;
}

bool own_versions_has(const OwnVersions *versions, const char *name)
{
    return find(versions, name) < versions->count;
}

void own_versions_add(OwnVersions *versions, const char *name, uint64_t checksum)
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

void own_version_append_line(const char *name, uint64_t checksum, Text *list)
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

/* `own` may be NULL. */
static Status judge_contents(const OwnFile *own, int fd, const PendingFile *file, uint64_t checksum,
                             Standing *standing)
{
    uint64_t found = 0;
    if (own)
        TRY(file_checksum(fd, file->path, &found));
    bool is_own = own && (found == own->checksums[0] || found == own->checksums[1]);
    if (is_own && found == checksum) {
        *standing = STANDING_SAME;
        return STATUS_OK;
    }
    if (!is_own)
        TRY(file_is_remnant(fd, own ? -1 : file->fd, file->path, &is_own));
    *standing = is_own ? STANDING_NOTHING : STANDING_USERS;
    return STATUS_OK;
}

Status own_versions_judge(const OwnVersions *versions, const char *name, const PendingFile *file,
                          uint64_t checksum, Standing *standing)
{
    struct stat facts;
    *standing = STANDING_NOTHING;
    if (lstat(file->path, &facts) != 0)
        return errno == ENOENT ? STATUS_OK
                               : FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", file->path);
    *standing = STANDING_USERS;
    const int fd = S_ISREG(facts.st_mode) ? open(file->path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return STATUS_OK;
    const size_t index = find(versions, name);
    const Status status = judge_contents(index < versions->count ? &versions->files[index] : NULL,
                                         fd, file, checksum, standing);
    close(fd);
    return status;
}
