#include "io/file_parts.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

Status visit_parts(const Tensor *array, FileVisitor *visit, void *context)
{
    const ChunkedArray *chunked = array->kind == STORAGE_CHUNKED ? array->chunked : NULL;
    return chunked && chunked->reader->visit_files
               ? chunked->reader->visit_files(chunked->context, visit, context)
               : STATUS_OK;
}

uint64_t file_identity(const struct stat *facts)
{
    const uint64_t identity[] = {facts->st_dev, facts->st_ino};
    return XXH64(identity, sizeof identity, 0);
}

static uint64_t nanoseconds(const struct timespec *time)
{
    return (uint64_t)time->tv_sec * 1000000000 + (uint64_t)time->tv_nsec;
}

uint64_t part_version(const char *name, const struct stat *facts)
{
    const uint64_t stamp[] = {(uint64_t)facts->st_size, nanoseconds(&facts->st_mtim)};
    return XXH64(name, strlen(name), XXH64(stamp, sizeof stamp, 0));
}

void source_add_parts(struct stat *source, uint64_t bytes, uint64_t version)
{
    source->st_size = (off_t)((uint64_t)source->st_size + bytes);
    source->st_mtim.tv_sec ^= (time_t)(version >> 32);
    source->st_mtim.tv_nsec ^= (long)(version & ((1 << 29) - 1));
}

typedef struct {
    ArrayFile *file;
    PartSums sums;
    bool is_first, watches;
    Poll poll;
    uint64_t touched_ns; /* the latest change to any of their inodes */
    size_t next_watch;
    const char *change; /* that has been done to `changed` */
    Text changed;
} Survey;

static void survey_free(Survey *survey)
{
    text_free(&survey->changed);
}

/* The same wherever the input's folder lies, and however that is spelt. */
static const char *name_of_part(const ArrayFile *file, const char *path)
{
    const size_t length = file->parts.folder_length;
    const char *slash = strrchr(path, '/');
    if (strncmp(path, file->array.path, length) == 0)
        return path + length + strspn(path + length, "/");
    return slash ? slash + 1 : path;
}

static void blame(Survey *survey, const char *path, const char *change)
{
    if (survey->change)
        return;
    survey->change = change;
    text_append(&survey->changed, path);
}

/* A part that cannot be opened is for its reader to report. */
static Status begin_watch(Survey *survey, const char *path, const struct stat *facts)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    WatchedPart part = {file_identity(facts), {0}};
    if (fd >= 0)
        TRY(change_watch_begin(&part.watch, fd, path, facts));
    return part.watch.in_memory ? LIST_ADD(survey->file->parts.watched, part) : STATUS_OK;
}

static Status check_watch(Survey *survey, const char *path, const struct stat *facts)
{
    const FileParts *parts = &survey->file->parts;
    if (survey->next_watch == parts->watched.count ||
        parts->watched.items[survey->next_watch].identity != file_identity(facts))
        return STATUS_OK;
    ChangeWatch *watch = &parts->watched.items[survey->next_watch++].watch;
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot open %s", path);
    const char *change;
    TRY(change_watch_check(watch, fd, path, &change));
    if (change)
        blame(survey, path, change);
    return STATUS_OK;
}

static Status add_part(Survey *survey, const char *path, const struct stat *facts, uint64_t stamp)
{
    FileParts *parts = &survey->file->parts;
    if (nanoseconds(&facts->st_ctim) >= survey->touched_ns) {
        survey->touched_ns = nanoseconds(&facts->st_ctim);
        text_clear(&parts->last_touched);
        text_append(&parts->last_touched, path);
        TRY(text_status(&parts->last_touched));
    }
    TRY(LIST_ADD(parts->identities, file_identity(facts)));
    TRY(LIST_ADD(parts->stamps, stamp));
    return survey->watches ? begin_watch(survey, path, facts) : STATUS_OK;
}

static Status take_part(void *context, const char *path)
{
    enum { PARTS_PER_POLL = 256 };
    Survey *survey = context;
    PartSums *sums = &survey->sums;
    struct stat facts;
    if (stat(path, &facts) != 0)
        return errno == ENOENT || errno == ENOTDIR
                   ? STATUS_OK
                   : FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", path);
    if (!S_ISREG(facts.st_mode))
        return STATUS_OK;
    const uint64_t version = part_version(name_of_part(survey->file, path), &facts);
    const uint64_t stamp = XXH64(&version, sizeof version, file_identity(&facts));
    sums->bytes += (uint64_t)facts.st_size;
    sums->version += version;
    if (++sums->count % PARTS_PER_POLL == 0)
        TRY(poll_caller(survey->poll));
    if (survey->is_first)
        return add_part(survey, path, &facts, stamp);
    const FileParts *parts = &survey->file->parts;
    if (!parts->stamps.count ||
        !bsearch(&stamp, parts->stamps.items, parts->stamps.count, sizeof stamp, ascending_u64))
        blame(survey, path, "changed");
    return check_watch(survey, path, &facts);
}

Status file_parts_survey(ArrayFile *file, const ArrayFileSpec *spec, Poll poll)
{
    file->parts.folder_length = spec->is_stack ? spec->folder_length : strlen(spec->path);
    SCOPED(survey_free)
    Survey survey = {file, .is_first = true, .watches = !spec->only_describes, .poll = poll};
    TRY(visit_parts(&file->array, take_part, &survey));
    file->parts.sums = survey.sums;
    if (survey.sums.count)
        qsort(file->parts.stamps.items, survey.sums.count, sizeof(uint64_t), ascending_u64);
    struct stat *source = &file->source;
    if (!S_ISREG(source->st_mode)) { /* a folder's size and time also follow unrelated files */
        source->st_size = 0;
        source->st_mtim = (struct timespec){0};
    }
    source_add_parts(source, survey.sums.bytes, survey.sums.version);
    return STATUS_OK;
}

Status file_parts_verify(ArrayFile *file)
{
    SCOPED(survey_free) Survey survey = {.file = file};
    const Status status = visit_parts(&file->array, take_part, &survey);
    if (status == STATUS_INVALID)
        error_add_context("%s was changed during the run", file->array.path);
    if (status != STATUS_OK)
        return error_last()->status = STATUS_FAILED;
    const uint64_t then = file->parts.sums.count, now = survey.sums.count;
    TRY(text_status(&survey.changed));
    if (survey.change)
        return FAIL(STATUS_FAILED, "%s was %s" DURING_THE_RUN, survey.changed.data,
                    now > then ? "added" : survey.change);
    if (now != then)
        return FAIL(STATUS_FAILED, "a file of %s was %s" DURING_THE_RUN, file->array.path,
                    now > then ? "added" : "removed");
    return STATUS_OK;
}
