/* Opens files, and checks those that a dataset's elements lie in. libhdf5 reads a missing source of
 * a virtual dataset as the fill value, and the end of a short external file as zeros. */

#include "io/hdf5/server/server.h"

#include "core/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

enum { MAX_NESTING = 8, MAX_MAPPINGS = 1000000 };

#define ORIGIN "${ORIGIN}"

typedef struct {
    char text[PATH_MAX];
} Path;

static bool ignores_locks;

void ignore_locks(bool ignores)
{
    ignores_locks = ignores;
}

Status refuse_corrupt(const char *name)
{
    const Hdf5Cause cause = hdf5_cause();
    unsigned major = 0, minor = 0, release = 0;
    h5.H5get_libversion(&major, &minor, &release);
    if (cause.is_newer_format)
        return FAIL(STATUS_INVALID,
                    "%s is corrupt, or in a newer format than libhdf5 %u.%u.%u reads (%s); "
                    "activate a Python environment with a newer h5py, or set OFFLOAD_LIBHDF5 to a "
                    "newer library, or write the file with libver=\"v110\"",
                    name, major, minor, release, cause.text);
    return FAIL(STATUS_INVALID, "%s is truncated or corrupt (%s); copy or save it again", name,
                cause.text);
}

/* What a writer has not flushed would read as the fill value, or as it was before. */
static Status check_for_writer(const char *path)
{
    const int fd = ignores_locks ? -1 : open(path, O_RDONLY | O_NONBLOCK);
    if (fd < 0)
        return STATUS_OK;
    const bool is_locked = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    if (is_locked)
        return FAIL(STATUS_INVALID,
                    "%s is still open for writing, so its data may not all be there; close it "
                    "first, or flush it and set HDF5_USE_FILE_LOCKING=FALSE, or in Python pass the "
                    "h5py dataset itself",
                    path);
    return STATUS_OK;
}

Status open_file(bool *is_swmr, const char *path, hid_t *file)
{
    TRY(check_for_writer(path));
    SCOPED_ID settings = h5.H5Pcreate(*h5.H5P_CLS_FILE_ACCESS_ID_g);
    H5AC_cache_config_t cache = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    h5.H5Pget_mdc_config(settings, &cache);
    cache.set_initial_size = true;
    cache.initial_size = cache.min_size = 256 * KIB;
    cache.max_size = 2 * MIB;
    h5.H5Pset_mdc_config(settings, &cache);
    h5.H5Pset_metadata_read_attempts(settings, 10); /* it sleeps twice as long after each */
    *file = h5.H5Fopen(path, *is_swmr ? HDF5_SWMR_READ : HDF5_READ_ONLY, settings);
    if (*file >= 0)
        return STATUS_OK;
    const Hdf5Cause cause = hdf5_cause();
    if (strstr(cause.text, "unable to open file:"))
        return FAIL_ERRNO(STATUS_INVALID, "cannot open %s", path);
    if (!strstr(cause.text, "open for"))
        return refuse_corrupt(path);
    *is_swmr = true;
    return FAIL(STATUS_INVALID,
                "%s is marked as open for writing; close it first, or if its writer has crashed, "
                "run h5clear -s on it",
                path);
}

hid_t open_dataset(hid_t file, const char *key)
{
    static hid_t settings; /* closing it would erase the cause of a failure */
    if (!settings) {
        settings = h5.H5Pcreate(*h5.H5P_CLS_DATASET_ACCESS_ID_g);
        h5.H5Pset_chunk_cache(settings, 1, 0, 1); /* the caller has its own */
    }
    return h5.H5Dopen2(file, key, settings);
}

/* With its last slash, or empty. */
static Path folder_of(Path path)
{
    char *slash = strrchr(path.text, '/');
    *(slash ? slash + 1 : path.text) = '\0';
    return path;
}

/* Whether `name` is an ordinary file under `prefix`, in which ORIGIN stands for the folder of the
 * file `holder`. */
static bool find_under(const char *prefix, size_t length, const Path *holder, const char *name,
                       Path *found)
{
    if (*name == '/')
        length = 0;
    const bool has_origin = length >= strlen(ORIGIN) && string_starts_with(prefix, ORIGIN);
    const size_t skipped = has_origin ? strlen(ORIGIN) : 0;
    const int written = snprintf(found->text, sizeof found->text, "%s%.*s%s%s",
                                 has_origin ? folder_of(*holder).text : "", (int)(length - skipped),
                                 prefix + skipped, length > skipped ? "/" : "", name);
    struct stat facts;
    return written < PATH_MAX && stat(found->text, &facts) == 0 && S_ISREG(facts.st_mode);
}

/* In libhdf5's order. */
static bool find_source(const Path *holder, const char *name, Path *found)
{
    if (strcmp(name, ".") == 0) {
        *found = *holder;
        return true;
    }
    if (*name == '/' && find_under("", 0, holder, name, found))
        return true;
    if (*name == '/')
        name = strrchr(name, '/') + 1;
    for (const char *prefix = environment_get("HDF5_VDS_PREFIX"); prefix && *prefix;) {
        const size_t length = strcspn(prefix, ":");
        if (find_under(prefix, length, holder, name, found))
            return true;
        prefix += length + (prefix[length] == ':');
    }
    Path real;
    return find_under(ORIGIN, strlen(ORIGIN), holder, name, found) ||
           find_under("", 0, holder, name, found) ||
           (realpath(holder->text, real.text) &&
            find_under(ORIGIN, strlen(ORIGIN), &real, name, found));
}

static Status note_file(Dataset *dataset, const char *path, uint64_t *size)
{
    struct stat facts;
    Path real;
    if (stat(path, &facts) != 0 || !realpath(path, real.text))
        return FAIL_ERRNO(STATUS_INVALID, "cannot examine %s", path);
    *size = (uint64_t)facts.st_size;
    Text *files = &dataset->other_files;
    const char *last = files->length ? memrchr(files->data, 0, files->length - 1) : NULL;
    if ((facts.st_dev == dataset->named_file.st_dev &&
         facts.st_ino == dataset->named_file.st_ino) ||
        strcmp(last ? last + 1 : text_string(files), real.text) == 0)
        return STATUS_OK;
    TRY(check_for_writer(path));
    dataset->file_bytes += *size;
    dataset->other_file_count++;
    text_append_bytes(files, real.text, strlen(real.text) + 1);
    return text_status(files);
}

/* The dataset that was asked for, or one of its sources. */
typedef struct {
    Dataset *whole;
    const char *name;
    int depth;
    hid_t id, creation;
    Path file;
    Shape shape;
    uint64_t element_size;
} Part;

/* libhdf5 looks in the working folder, so the server goes to the dataset's own, if they are there.
 * With a prefix instead, libhdf5 could not open the same dataset as a source. */
static Status survey_external_files(const Part *part, int count)
{
    const char *prefix = environment_get("HDF5_EXTFILE_PREFIX");
    prefix = prefix ? prefix : "";
    uint64_t left = shape_size(&part->shape) * part->element_size;
    for (int i = 0; i < count && left; i++) {
        Path name = {""}, found;
        int64_t offset = 0; /* off_t or HDoff_t */
        hsize_t length = 0;
        uint64_t size;
        if (h5.H5Pget_external(part->creation, (unsigned)i, sizeof name.text - 1, name.text,
                               (void *)&offset, &length) < 0)
            return refuse_corrupt(part->name);
        if (i == 0 && !*prefix && !part->depth &&
            find_under(ORIGIN, strlen(ORIGIN), &part->file, name.text, &found)) {
            prefix = ORIGIN;
            text_append(&part->whole->external_folder, folder_of(part->file).text);
            TRY(text_status(&part->whole->external_folder));
        }
        if (!find_under(prefix, strlen(prefix), &part->file, name.text, &found))
            return FAIL(STATUS_INVALID,
                        "%s keeps its elements in the file %s, which is missing; put it beside %s, "
                        "or set HDF5_EXTFILE_PREFIX to its folder",
                        part->name, name.text, part->file.text);
        TRY(note_file(part->whole, found.text, &size));
        length = min_u64(length, left);
        if ((uint64_t)offset > size || length > size - (uint64_t)offset)
            return FAIL(STATUS_INVALID,
                        "%s is truncated: %s keeps %" PRIu64 " bytes in it from byte %" PRId64
                        " on; copy or save it again",
                        found.text, part->name, (uint64_t)length, offset);
        left -= length;
    }
    return STATUS_OK;
}

/* libhdf5 writes no such chunks. Small ones do no harm, whoever wrote them. */
static bool is_beyond_maximum(const Part *part, const Shape *chunk)
{
    SCOPED_ID space = h5.H5Dget_space(part->id);
    hsize_t most[H5S_MAX_RANK] = {0};
    h5.H5Sget_simple_extent_dims(space, NULL, most);
    bool is_beyond = false;
    for (int axis = 0; axis < chunk->rank; axis++)
        is_beyond |= chunk->dims[axis] > most[axis];
    return is_beyond && shape_size(&part->shape) && shape_size(chunk) > MIB;
}

static Status survey_chunks(const Part *part)
{
    hsize_t dims[H5S_MAX_RANK] = {0};
    Shape chunk = {.rank = h5.H5Pget_chunk(part->creation, H5S_MAX_RANK, dims)};
    memcpy(chunk.dims, dims, sizeof chunk.dims);
    if (chunk.rank != part->shape.rank || !shape_is_within_limit(&chunk) || !shape_size(&chunk) ||
        shape_size(&chunk) > 16 * GIB / part->element_size || is_beyond_maximum(part, &chunk))
        return FAIL(STATUS_INVALID,
                    "%s is corrupt: its chunks do not suit its shape; copy or save it again",
                    part->name);
    const uint64_t bytes = shape_size(&chunk) * part->element_size;
    if (bytes > part->whole->largest_chunk_bytes) {
        part->whole->largest_chunk_bytes = bytes;
        part->whole->largest_chunk = chunk;
    }
    return require_filters(part->creation, part->name);
}

static Status survey(Part *part);

/* Whether a source has all that a mapping takes from it. An unlimited one takes what there is. */
static bool covers(const Shape *shape, hid_t taken, hid_t filled)
{
    const hssize_t wanted = h5.H5Sget_select_npoints(filled);
    hsize_t first[H5S_MAX_RANK] = {0}, last[H5S_MAX_RANK] = {0};
    if (h5.H5Sget_select_type(taken) == H5S_SEL_ALL)
        return wanted < 0 || (uint64_t)wanted == shape_size(shape);
    if (h5.H5Sget_select_bounds(taken, first, last) < 0)
        return true;
    bool is_inside = h5.H5Sget_simple_extent_ndims(taken) == shape->rank;
    for (int axis = 0; axis < shape->rank; axis++)
        is_inside &= last[axis] == H5S_UNLIMITED || last[axis] < shape->dims[axis];
    return is_inside;
}

static Status survey_source(const Part *part, const char *file_name, const char *key, hid_t taken,
                            hid_t filled)
{
    Dataset *whole = part->whole;
    if (part->depth == MAX_NESTING || ++whole->mappings > MAX_MAPPINGS)
        return FAIL(STATUS_INVALID,
                    "%s is a virtual dataset that is its own source, or has over a million "
                    "sources, or over %d levels of them",
                    whole->name.data, MAX_NESTING);
    limit_work(0, whole->mappings);
    Path path;
    if (!find_source(&part->file, file_name, &path))
        return FAIL(STATUS_INVALID,
                    "%s is a virtual dataset whose source file %s is missing; put it beside %s, or "
                    "set HDF5_VDS_PREFIX to its folder",
                    part->name, file_name, part->file.text);
    SCOPED_TEXT name = {0};
    text_printf(&name, "%s:%s (a source of %s)", path.text, key, whole->name.data);
    SCOPED(hdf5_release) hid_t file = 0;
    TRY(open_file(&whole->is_swmr, path.text, &file));
    if (h5.H5Lexists(file, key, H5P_DEFAULT) <= 0)
        return FAIL(STATUS_INVALID, "%s is a virtual dataset whose source %s:%s is missing",
                    part->name, path.text, key);
    SCOPED_ID id = open_dataset(file, key);
    if (id < 0)
        return refuse_corrupt(text_string(&name));
    Part source = {whole, text_string(&name), part->depth + 1, .id = id};
    TRY(survey(&source));
    if (!covers(&source.shape, taken, filled))
        return FAIL(STATUS_INVALID, "%s has the shape %s, which is not what is mapped from it",
                    source.name, shape_text(&source.shape).text);
    return STATUS_OK;
}

/* Replaces %b by the block's number, and %% by %. Tells whether there was a number. */
static bool expand_name(const char *pattern, uint64_t block, Text *name)
{
    bool is_numbered = false;
    text_clear(name);
    for (; *pattern; pattern++) {
        if (*pattern == '%' && pattern[1] && *++pattern == 'b') {
            text_printf(name, "%" PRIu64, block);
            is_numbered = true;
        } else {
            text_append_bytes(name, pattern, 1);
        }
    }
    return is_numbered;
}

/* Of an unlimited selection, those that start inside the shape. */
static uint64_t count_blocks(hid_t selection, const Shape *shape)
{
    hsize_t start[H5S_MAX_RANK], stride[H5S_MAX_RANK], count[H5S_MAX_RANK], block[H5S_MAX_RANK];
    if (h5.H5Sget_regular_hyperslab(selection, start, stride, count, block) < 0)
        return 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (count[axis] == H5S_UNLIMITED && stride[axis] && start[axis] < shape->dims[axis])
            return divide_up(shape->dims[axis] - start[axis], stride[axis]);
    }
    return 1;
}

static Status survey_mapping(const Part *part, size_t index)
{
    Path file_pattern = {""}, key_pattern = {""};
    SCOPED_ID filled = h5.H5Pget_virtual_vspace(part->creation, index);
    SCOPED_ID taken = h5.H5Pget_virtual_srcspace(part->creation, index);
    if (filled < 0 || taken < 0 ||
        h5.H5Pget_virtual_filename(part->creation, index, file_pattern.text, PATH_MAX - 1) < 0 ||
        h5.H5Pget_virtual_dsetname(part->creation, index, key_pattern.text, PATH_MAX - 1) < 0)
        return refuse_corrupt(part->name);
    SCOPED_TEXT file = {0};
    SCOPED_TEXT key = {0};
    for (uint64_t block = 0, blocks = 1; block < blocks; block++) {
        const bool numbers_files = expand_name(file_pattern.text, block, &file);
        if (expand_name(key_pattern.text, block, &key) || numbers_files)
            blocks = count_blocks(filled, &part->shape);
        TRY(survey_source(part, text_string(&file), text_string(&key), taken, filled));
    }
    return STATUS_OK;
}

static Status survey(Part *part)
{
    SCOPED_ID type = h5.H5Dget_type(part->id);
    SCOPED_ID creation = part->creation = h5.H5Dget_create_plist(part->id);
    if (creation < 0 || !(part->element_size = h5.H5Tget_size(type)) ||
        h5.H5Fget_name(part->id, part->file.text, sizeof part->file.text - 1) < 0)
        return refuse_corrupt(part->name);
    uint64_t size;
    TRY(note_file(part->whole, part->file.text, &size));
    const H5D_layout_t layout = h5.H5Pget_layout(creation);
    size_t mappings = 0;
    if (layout == H5D_VIRTUAL && h5.H5Pget_virtual_count(creation, &mappings) < 0)
        return refuse_corrupt(part->name);
    limit_work(0, part->whole->mappings + mappings);
    TRY(shape_of(part->id, part->name, &part->shape));
    for (size_t i = 0; i < mappings; i++)
        TRY(survey_mapping(part, i));
    if (layout == H5D_COMPACT &&
        h5.H5Dget_storage_size(part->id) != shape_size(&part->shape) * part->element_size)
        return refuse_corrupt(part->name);
    return layout == H5D_CHUNKED ? survey_chunks(part)
                                 : survey_external_files(part, h5.H5Pget_external_count(creation));
}

Status survey_storage(Dataset *dataset)
{
    return survey(&(Part){dataset, dataset->name.data, .id = dataset->id});
}
