#include "io/input_file.h"

#include "io/file_parts.h"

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
    const Status status =
        (access == FILE_STAMPED ? array_file_stamp : array_file_open)(&own, poll, &created->file);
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
    if (S_ISDIR(now->st_mode)) /* a store, whose parts tell */
        return NULL;
    if (now->st_size < then->st_size)
        return "truncated";
    return now->st_size != then->st_size || modified_ns(now) != modified_ns(then) ? "changed"
                                                                                  : NULL;
}

static Status verify_named_file(InputFile *file)
{
    struct stat now;
    const bool exists = stat(file->path, &now) == 0;
    if (!exists && errno != ENOENT)
        return FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", file->path);
    const char *change = exists ? change_between(&file->file.named, &now) : "removed";
    if (!change && file->access == FILE_OPENED)
        TRY(change_watch_check(&file->watch, file->file.source_fd, file->path, &change));
    return change ? FAIL(STATUS_FAILED, "%s was %s" DURING_THE_RUN, file->path, change) : STATUS_OK;
}

Status input_file_verify(InputFile *file)
{
    if (file->file.source_fd >= 0) /* a stack has only parts */
        TRY(verify_named_file(file));
    return file->access == FILE_OPENED ? file_parts_verify(&file->file) : STATUS_OK;
}

static int compare_files(const void *first, const void *second)
{
    const KnownFile *a = first, *b = second;
    return a->device != b->device ? compare_u64(a->device, b->device)
                                  : compare_u64(a->inode, b->inode);
}

/* Two keys of one file may have different parts, and so different sizes and times. */
static int compare_versions(const void *first, const void *second)
{
    const KnownFile *a = first, *b = second;
    const int order = compare_files(a, b);
    return order                ? order
           : a->size != b->size ? compare_u64((uint64_t)a->size, (uint64_t)b->size)
                                : compare_u64((uint64_t)a->modified_ns, (uint64_t)b->modified_ns);
}

static KnownFile known_file(const struct stat *facts)
{
    return (KnownFile){facts->st_dev, facts->st_ino, facts->st_size,
                       .modified_ns = modified_ns(facts)};
}

Status file_set_add(FileSet *set, const struct stat *facts)
{
    set->sorted = false;
    return LIST_ADD(set->files, known_file(facts));
}

Status file_set_add_input(FileSet *set, InputFile *file)
{
    TRY(file_set_add(set, &file->file.source));
    KnownFile *known = &set->files.items[set->files.count - 1];
    known->has_checksum = file->watch.has_checksum;
    known->checksum = file->watch.checksum;
    const FileParts *parts = &file->file.parts;
    /* An input that all matrices share comes once for each of them. */
    if (file->parts_are_in == set)
        return STATUS_OK;
    for (size_t i = 0; i < parts->identities.count; i++)
        TRY(LIST_ADD(set->parts, parts->identities.items[i]));
    file->parts_are_in = set;
    return STATUS_OK;
}

static const KnownFile *find(FileSet *set, const struct stat *facts,
                             int (*compare)(const void *, const void *))
{
    if (!set->files.count)
        return NULL;
    if (!set->sorted)
        qsort(set->files.items, set->files.count, sizeof(KnownFile), compare_versions);
    if (!set->sorted && set->parts.count)
        qsort(set->parts.items, set->parts.count, sizeof(uint64_t), ascending_u64);
    set->sorted = true;
    const KnownFile file = known_file(facts);
    return bsearch(&file, set->files.items, set->files.count, sizeof file, compare);
}

bool file_set_has(FileSet *set, const char *path)
{
    struct stat facts;
    if (!set->files.count || stat(path, &facts) != 0)
        return false;
    const uint64_t identity = file_identity(&facts);
    return find(set, &facts, compare_files) ||
           (set->parts.count &&
            bsearch(&identity, set->parts.items, set->parts.count, sizeof identity, ascending_u64));
}

Status file_set_has_unchanged(FileSet *set, const InputFile *file, bool *unchanged)
{
    const KnownFile *known = find(set, &file->file.source, compare_versions);
    *unchanged = known != NULL;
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
    free(set->parts.items);
    *set = (FileSet){0};
}
