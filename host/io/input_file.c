#include "io/input_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

Status input_file_create(const ArrayFileSpec *spec, FileAccess access, Poll poll, InputFile **file)
{
    const size_t path_size = strlen(spec->path) + 1;
    InputFile *created = calloc(1, sizeof *created + path_size);
    if (!created)
        return FAIL_NO_MEMORY();
    created->access = access;
    created->users = 1;
    memcpy(created->path, spec->path, path_size);
    ArrayFileSpec own = *spec;
    own.path = created->path;
    own.watch = &created->watch;
    own.notice = &created->notice;
    own.only_describes = access == FILE_DESCRIBED;
    Status status = STATUS_OK;
    if (access != FILE_STAMPED)
        status = array_file_open(&own, poll, &created->file);
    else if (stat(own.path, &created->file.source) != 0)
        status = FAIL_ERRNO(STATUS_INVALID, "cannot examine %s", own.path);
    if (status == STATUS_OK)
        *file = created;
    else
        input_file_release(&created);
    return status;
}

InputFile *input_file_share(InputFile *file)
{
    file->users++;
    return file;
}

void input_file_release(InputFile **file)
{
    if (*file && --(*file)->users == 0) {
        array_file_close(&(*file)->file);
        text_free(&(*file)->notice);
        free(*file);
    }
    *file = NULL;
}

static int64_t modified_ns(const struct stat *facts)
{
    /* Unsigned, since a file can be dated beyond what 64 bits of nanoseconds hold. */
    return (int64_t)((uint64_t)facts->st_mtim.tv_sec * 1000000000 +
                     (uint64_t)facts->st_mtim.tv_nsec);
}

int64_t input_file_modified_ns(const InputFile *file)
{
    return modified_ns(&file->file.source);
}

static const char *change_between(const struct stat *then, const struct stat *now)
{
    if (now->st_dev != then->st_dev || now->st_ino != then->st_ino)
        return "replaced";
    if (now->st_size < then->st_size)
        return "truncated";
    return now->st_size != then->st_size || modified_ns(now) != modified_ns(then) ? "changed"
                                                                                  : NULL;
}

Status input_file_verify(InputFile *file)
{
    struct stat now;
    const bool exists = stat(file->path, &now) == 0;
    if (!exists && errno != ENOENT)
        return FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", file->path);
    const char *change = exists ? change_between(&file->file.source, &now) : "removed";
    if (!change && file->access == FILE_OPENED)
        TRY(change_watch_check(&file->watch, file->file.source_fd, file->path, &change));
    if (change)
        return FAIL(STATUS_FAILED,
                    "%s was %s during the run; leave inputs alone until the run is over",
                    file->path, change);
    return STATUS_OK;
}

static int compare(const void *first, const void *second)
{
    const KnownFile *a = first, *b = second;
    return a->device != b->device ? compare_u64(a->device, b->device)
                                  : compare_u64(a->inode, b->inode);
}

Status file_set_add(FileSet *set, const struct stat *facts)
{
    const KnownFile file = {facts->st_dev, facts->st_ino, facts->st_size,
                            .modified_ns = modified_ns(facts)};
    set->sorted = false;
    return LIST_ADD(set->files, file);
}

Status file_set_add_input(FileSet *set, const InputFile *file)
{
    TRY(file_set_add(set, &file->file.source));
    KnownFile *known = &set->files.items[set->files.count - 1];
    known->has_checksum = file->watch.has_checksum;
    known->checksum = file->watch.checksum;
    return STATUS_OK;
}

static const KnownFile *find(FileSet *set, const struct stat *facts)
{
    if (!set->files.count)
        return NULL;
    if (!set->sorted)
        qsort(set->files.items, set->files.count, sizeof(KnownFile), compare);
    set->sorted = true;
    const KnownFile file = {.device = facts->st_dev, .inode = facts->st_ino};
    return bsearch(&file, set->files.items, set->files.count, sizeof file, compare);
}

bool file_set_has(FileSet *set, const char *path)
{
    struct stat facts;
    return set->files.count && stat(path, &facts) == 0 && find(set, &facts);
}

Status file_set_has_unchanged(FileSet *set, const InputFile *file, bool *unchanged)
{
    const struct stat *facts = &file->file.source;
    const KnownFile *known = find(set, facts);
    *unchanged = known && known->size == facts->st_size && known->modified_ns == modified_ns(facts);
    if (!*unchanged || !known->has_checksum)
        return STATUS_OK;
    uint64_t checksum = file->watch.checksum;
    if (!file->watch.has_checksum) /* its writer has gone since */
        TRY(file_checksum(file->file.source_fd, file->path, &checksum));
    *unchanged = checksum == known->checksum;
    return STATUS_OK;
}

void file_set_free(FileSet *set)
{
    free(set->files.items);
    *set = (FileSet){0};
}
