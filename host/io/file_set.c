#include "io/file_set.h"

#include "io/contents.h"

#include <stdlib.h>

static int compare(const void *first, const void *second)
{
    const KnownFile *a = first, *b = second;
    if (a->device != b->device)
        return a->device < b->device ? -1 : 1;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

Status file_set_add(FileSet *set, const struct stat *facts)
{
    const KnownFile file = {facts->st_dev, facts->st_ino, facts->st_size,
                            .modified = facts->st_mtim};
    set->sorted = false;
    return LIST_PUSH(set->files, file) ? STATUS_OK : FAIL_NO_MEMORY();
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
    *unchanged = known && known->size == facts->st_size &&
                 known->modified.tv_sec == facts->st_mtim.tv_sec &&
                 known->modified.tv_nsec == facts->st_mtim.tv_nsec;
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
