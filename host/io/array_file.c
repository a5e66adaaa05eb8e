/* Opens a file for its format's reader, and spells its settings. */

#include "io/chunked.h"
#include "io/file_format.h"
#include "io/file_parts.h"
#include "io/stack.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORD "abcdefghijklmnopqrstuvwxyz_0123456789"

typedef struct {
    const char *name, *value;
    int value_length;
} Remedy;

/* Finds the next one at or after `from`. */
static bool find_remedy(const char *from, Remedy *remedy)
{
    static const char *const names[] = {ARRAY_FILE_SETTINGS, NULL};
    for (; (from = strchr(from, ' ')); from++) {
        const size_t length = strspn(from + 1, WORD);
        if (strncmp(from + 1 + length, " = ", 3) != 0)
            continue;
        const char *value = from + 1 + length + 3;
        const char *last = *value == '"'   ? strchr(value + 1, '"')
                           : *value == '[' ? strchr(value, ']')
                                           : value + strspn(value, WORD) - 1;
        for (const char *const *name = names; last && *name; name++) {
            *remedy = (Remedy){*name, value, (int)(last + 1 - value)};
            if (strlen(*name) == length && strncmp(*name, from + 1, length) == 0)
                return true;
        }
    }
    return false;
}

/* Extends this thread's error, if that has "NAME = VALUE" for any setting of a file. */
static void spell_remedies(Spelling spelling)
{
    Error *error = error_last();
    SCOPED_TEXT added = {0};
    Remedy remedy = {.value = error->message};
    while (spelling.kind != SPELLING_IN_GROUP && find_remedy(remedy.value, &remedy)) {
        text_append(&added, added.length ? ", " : " (written here as ");
        if (spelling.kind == SPELLING_NEW_GROUP) {
            text_printf(&added, "%s = { file = ...; %s = %.*s; }", spelling.input, remedy.name,
                        remedy.value_length, remedy.value);
            break;
        }
        const int quoted = *remedy.value == '"';
        const char *shell_quote = *remedy.value == '[' ? "'" : "";
        text_printf(&added, "--set %s%s.%s=%.*s%s", shell_quote, spelling.input, remedy.name,
                    remedy.value_length - 2 * quoted, remedy.value + quoted, shell_quote);
    }
    if (added.length && !added.failed &&
        strlen(error->message) + added.length + 1 < sizeof error->message)
        error_append("%s)", added.data);
}

static Status open_source(const char *path, bool may_be_folder, ArrayFile *file)
{
    /* Without O_NONBLOCK, a named pipe would wait for a writer. */
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT && strstr(path, "://"))
        return FAIL(
            STATUS_INVALID,
            "%s is a URL; copy the data to a local disk first, as with curl -O or rclone copy",
            path);
    if (fd < 0 && errno == ENOENT) {
        error_set(STATUS_INVALID, "the file %s does not exist; check its name and folder", path);
        zarr_explain_missing(path);
        return STATUS_INVALID;
    }
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        return FAIL(STATUS_FAILED, "cannot open %s: too many open files; raise ulimit -n", path);
    if (fd < 0)
        return FAIL_ERRNO(STATUS_INVALID, "cannot open %s", path);
    file->array = (Tensor){.kind = STORAGE_FILE, .fd = fd, .path = path};
    file->source_fd = fd;
    file->is_open = true;
    if (fstat(fd, &file->source) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", path);
    file->named = file->source;
    if (!S_ISREG(file->source.st_mode) && !(may_be_folder && S_ISDIR(file->source.st_mode)))
        return FAIL(STATUS_INVALID, "%s is %s; name an ordinary file", path,
                    S_ISDIR(file->source.st_mode) ? "a folder" : "a pipe or a device");
    return STATUS_OK;
}

Status array_file_open_bytes(const char *path, ArrayFile *file)
{
    return open_source(path, false, file);
}

static Status open_and_tell(const ArrayFileSpec *spec, Poll poll, ArrayFile *file,
                            ByteSource *source, const FileFormat **format)
{
    TRY(open_source(spec->path, true, file));
    const bool is_folder = S_ISDIR(file->source.st_mode);
    if (spec->watch && !is_folder)
        TRY(change_watch_begin(spec->watch, file->source_fd, spec->path, &file->source));
    *source = (ByteSource){.fd = file->source_fd,
                           .name = spec->path,
                           .size = (uint64_t)file->source.st_size,
                           .poll = poll,
                           .notice = spec->notice};
    return file_format_tell(spec, is_folder, source, format);
}

Status array_file_read(const ArrayFileSpec *spec, Poll poll, ArrayFile *file)
{
    if (spec->is_stack) {
        file->array = (Tensor){.kind = STORAGE_FILE, .fd = -1, .path = spec->path};
        file->source_fd = -1;
        file->is_open = true;
        return stack_read(spec, poll, &file->array);
    }
    ByteSource source;
    const FileFormat *format;
    TRY(open_and_tell(spec, poll, file, &source, &format));
    SCOPED(spool_free) Spool spool = {.counts_only = spec->only_describes};
    return file_format_read(format, &source, spec, &spool, &file->array);
}

static void close_array(ArrayFile *file)
{
    if (!file->is_open)
        return;
    if (file->array.kind == STORAGE_HOST)
        free(file->array.data);
    else if (file->array.fd != file->source_fd)
        close(file->array.fd);
    chunked_close(file->array.chunked);
    file->array.chunked = NULL;
    file->array.cached = NULL;
    free(file->array.crc_check);
    close_if_open(&file->source_fd);
    file->array.crc_check = NULL;
    file->is_open = false;
}

Status array_file_open(const ArrayFileSpec *spec, Poll poll, ArrayFile *file)
{
    *file = (ArrayFile){0};
    Status status = array_file_read(spec, poll, file);
    file->chunk = tensor_chunk(&file->array);
    if (status == STATUS_OK && spec->watch)
        status = file_parts_survey(file, spec, poll);
    if (status == STATUS_INVALID)
        spell_remedies(spec->spelling);
    if (status != STATUS_OK)
        array_file_close(file);
    else if (spec->only_describes)
        close_array(file);
    return status;
}

/* A file that cannot be read is for a later opening to report. */
static Status may_have_parts(const ArrayFileSpec *spec, bool *may)
{
    SCOPED(array_file_close) ArrayFile file = {0};
    ByteSource source;
    const FileFormat *format;
    const Status status = open_and_tell(spec, (Poll){0}, &file, &source, &format);
    *may = status == STATUS_OK && format->may_have_parts;
    return status == STATUS_INVALID ? STATUS_OK : status;
}

Status array_file_stamp(const ArrayFileSpec *spec, Poll poll, ArrayFile *file)
{
    *file = (ArrayFile){0};
    ArrayFileSpec own = *spec;
    own.watch = NULL;
    bool needs_header = spec->is_stack;
    if (!needs_header && stat(spec->path, &file->source) != 0)
        return FAIL_ERRNO(STATUS_INVALID, "cannot examine %s", spec->path);
    file->named = file->source;
    if (!needs_header)
        TRY(may_have_parts(&own, &needs_header));
    own.watch = &(ChangeWatch){0};
    own.only_describes = true;
    return needs_header ? array_file_open(&own, poll, file) : STATUS_OK;
}

void array_file_close(ArrayFile *file)
{
    close_array(file);
    text_free(&file->parts.last_touched);
    free(file->parts.identities.items);
    free(file->parts.stamps.items);
    free(file->parts.watched.items);
    file->parts = (FileParts){0};
}

static void spell(Text *text, SpecStyle style, const char *name, const char *value)
{
    if (value)
        text_printf(text, "%s%s%s\"%s\"", style.before, name, style.after, value);
}

void array_file_spell(const ArrayFileSpec *spec, SpecStyle style, Text *text)
{
    static const char *const choices[] = {[CSV_YES] = "true", [CSV_NO] = "false"};
    const CsvOptions *csv = &spec->csv;
    spell(text, style, "stack", spec->is_stack ? "true" : NULL);
    spell(text, style, "key", spec->key);
    spell(text, style, "dtype", spec->dtype);
    if (spec->has_shape)
        text_printf(text, "%sshape%s", style.before, style.after);
    for (int axis = 0; axis < spec->rank; axis++)
        text_printf(text, "%s%" PRId64, axis ? style.times : "", spec->dims[axis]);
    if (spec->offset)
        text_printf(text, "%soffset%s%" PRIu64, style.before, style.after, spec->offset);
    spell(text, style, "separator", csv->separator);
    spell(text, style, "decimal", csv->decimal);
    spell(text, style, "header", choices[csv->header]);
    spell(text, style, "row_names", choices[csv->row_names]);
    spell(text, style, "units", csv->units == CSV_NO ? "false" : NULL);
    spell(text, style, "comments", csv->comments == CSV_NO ? "false" : NULL);
    spell(text, style, "empty_rows", csv->empty_rows == EMPTY_ROWS_NAN ? "nan" : NULL);
    if (csv->skip_rows)
        text_printf(text, "%sskip_rows%s%" PRIu64, style.before, style.after, csv->skip_rows);
    for (size_t i = 0; i < csv->columns.count; i++)
        spell(text, style, "column", csv->columns.items[i]);
}
