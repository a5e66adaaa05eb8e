/* Tells a file's format, and hands the file to that format's reader. */

#include "io/chunked.h"
#include "io/decoder.h"
#include "io/formats.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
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

typedef enum {
    FORMAT_NPY,
    FORMAT_NPZ,
    FORMAT_IDX,
    FORMAT_RAW,
    FORMAT_CSV,
    FORMAT_HDF5,
    FORMAT_MATLAB,
    FORMAT_TIFF,
    FORMAT_ZARR
} Format;

/* A file's first bytes, inflated if it is gzipped. */
typedef struct {
    char bytes[512];
    size_t length;
} Start;

static bool starts_with(const Start *start, const char *magic)
{
    return start->length >= strlen(magic) && memcmp(start->bytes, magic, strlen(magic)) == 0;
}

static bool ends_with(const char *path, size_t length, const char *end)
{
    return length >= strlen(end) && strncasecmp(path + length - strlen(end), end, strlen(end)) == 0;
}

/* In any case, and with or without a ".gz" after it. */
static bool has_extension(const char *path, const char *extension)
{
    const size_t length = strlen(path);
    return ends_with(path, length, extension) ||
           (ends_with(path, length, ".gz") && ends_with(path, length - 3, extension));
}

static bool is_named_as_table(const char *path)
{
    return has_extension(path, ".csv") || has_extension(path, ".tsv");
}

/* Raw bytes can begin with anything, so the job's word counts for more than a short signature. */
static bool is_declared_raw(const ArrayFileSpec *spec)
{
    const bool named_raw = has_extension(spec->path, ".bin") || has_extension(spec->path, ".raw");
    return (spec->has_shape || spec->offset || (spec->dtype && named_raw)) &&
           !is_named_as_table(spec->path) && !has_extension(spec->path, ".npz");
}

static Status read_start(const ByteSource *source, Start *start)
{
    SCOPED_STREAM stream = {.source = *source};
    return byte_stream_read(&stream, start->bytes, sizeof start->bytes, &start->length);
}

static Status refuse_foreign_format(const char *path, const Start *start)
{
    static const struct {
        const char *magic, *what;
    } formats[] = {
        {"version https://git-lfs", "a Git LFS pointer; fetch the real file with git lfs pull"},
        {"\x80\4\x95", "a Python pickle; save the array with numpy.save"},
        {"\x80\5\x95", "a Python pickle; save the array with numpy.save"},
        {"PAR1\x15", "a Parquet file; read it with pandas and save it with numpy.save"},
        {"\xD0\xCF\x11\xE0", "a spreadsheet; save the sheet as CSV"},
        {"BZh91AY", "compressed with bzip2; unpack it with bunzip2"},
        {"\3757zXZ", "compressed with xz; unpack it with unxz"},
        {"\x28\xB5\x2F\xFD", "compressed with Zstandard; unpack it with unzstd"},
        {"<!DOCTYPE", "a web page, as a failed download leaves; fetch the file again"},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (starts_with(start, formats[i].magic))
            return FAIL(STATUS_INVALID, "%s is %s", path, formats[i].what);
    }
    return STATUS_OK;
}

/* Text has no control characters, and a digit, a comma or a line end. */
static Status check_for_text(const ArrayFileSpec *spec, const Start *start, bool *is_text)
{
    enum { LONGEST_CHARACTER = 4 };
    Undecoded bytes = {start->bytes, start->length};
    SCOPED(decoder_close) Decoder decoder;
    TRY(decoder_open(spec->path, spec->csv.encoding, &bytes, &decoder));
    SCOPED_TEXT text = {0};
    TRY(decoder_run(&decoder, &bytes, false, &text));
    *is_text = bytes.left < LONGEST_CHARACTER && strpbrk(text_string(&text), "0123456789\r\n,");
    for (size_t i = 0; i < text.length; i++) {
        const unsigned char byte = (unsigned char)text.data[i];
        *is_text &= byte >= ' ' || (byte >= '\t' && byte <= '\r');
    }
    return STATUS_OK;
}

static bool tell_container(const Start *start, Format *format)
{
    static const struct {
        const char *magic;
        size_t length;
        Format format;
    } formats[] = {
        {"\x89HDF", 4, FORMAT_HDF5},
        {"MATLAB 7.3 MAT", 14, FORMAT_HDF5},
        {"MATLAB 5.0 MAT", 14, FORMAT_MATLAB},
        {"II*\0", 4, FORMAT_TIFF},
        {"MM\0*", 4, FORMAT_TIFF},
        {"II+\0", 4, FORMAT_TIFF},
        {"MM\0+", 4, FORMAT_TIFF},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        *format = formats[i].format;
        if (start->length >= formats[i].length &&
            memcmp(start->bytes, formats[i].magic, formats[i].length) == 0)
            return true;
    }
    return false;
}

/* Also sets the source's packing. */
static Status tell_format(const ArrayFileSpec *spec, ByteSource *source, Format *format)
{
    const char *path = spec->path;
    const bool declared_raw = is_declared_raw(spec);
    Start start;
    TRY(read_start(source, &start));
    if (starts_with(&start, "\x1f\x8b\x08") && (!declared_raw || has_extension(path, ".gz"))) {
        source->packing = PACKING_GZIP;
        TRY(read_start(source, &start));
    }
    const bool is_npy = starts_with(&start, "\x93NUMPY");
    const bool is_zip = starts_with(&start, "PK\3\4") || starts_with(&start, "PK\5\6");
    if (declared_raw && !starts_with(&start, "version https://git-lfs")) {
        *format = is_npy && !spec->offset ? FORMAT_NPY : FORMAT_RAW;
        return STATUS_OK;
    }
    TRY(refuse_foreign_format(path, &start));
    if (source->packing == PACKING_NONE && tell_container(&start, format))
        return STATUS_OK;
    if (start.length == 0)
        return FAIL(STATUS_INVALID, "%s is empty; copy or save it again", path);
    if (is_zip && source->packing == PACKING_GZIP)
        return FAIL(STATUS_INVALID, "%s is a gzipped archive; unpack it with gunzip", path);

    bool is_text = is_named_as_table(path) || has_extension(path, ".txt");
    if (!is_text && !is_npy && !is_zip)
        TRY(check_for_text(spec, &start, &is_text));
    if (is_npy || is_zip)
        *format = is_npy ? FORMAT_NPY : FORMAT_NPZ;
    else if (has_extension(path, ".npy") || has_extension(path, ".npz"))
        *format = has_extension(path, ".npy") ? FORMAT_NPY : FORMAT_NPZ; /* which says why not */
    else if (!spec->dtype && idx_starts(start.bytes, start.length))
        *format = FORMAT_IDX;
    else
        *format = is_text ? FORMAT_CSV : FORMAT_RAW;
    return STATUS_OK;
}

/* The name of one, or NULL. */
static const char *csv_setting_given(const CsvOptions *options)
{
    return options->columns.count ? "columns"
           : options->separator   ? "separator"
           : options->decimal     ? "decimal"
           : options->header      ? "header"
           : options->units       ? "units"
           : options->row_names   ? "row_names"
           : options->comments    ? "comments"
           : options->skip_rows   ? "skip_rows"
           : options->empty_rows  ? "empty_rows"
           : options->encoding    ? "encoding"
                                  : NULL;
}

static Status check_settings(const ArrayFileSpec *spec, Format format)
{
    static const char *const names[] = {
        [FORMAT_NPY] = "a .npy file",      [FORMAT_NPZ] = "a .npz file",
        [FORMAT_IDX] = "an IDX file",      [FORMAT_RAW] = "raw binary",
        [FORMAT_CSV] = "a CSV file",       [FORMAT_HDF5] = "an HDF5 file",
        [FORMAT_MATLAB] = "a MATLAB file", [FORMAT_TIFF] = "a TIFF file",
        [FORMAT_ZARR] = "a Zarr store"};
    const char *unsuited = format == FORMAT_CSV ? NULL : csv_setting_given(&spec->csv);
    if (format != FORMAT_NPZ && format != FORMAT_HDF5 && format != FORMAT_MATLAB &&
        format != FORMAT_ZARR && spec->key)
        unsuited = "key";
    if (format != FORMAT_RAW && (spec->has_shape || spec->offset))
        unsuited = spec->has_shape ? "shape" : "offset";
    if (format != FORMAT_RAW && format != FORMAT_CSV && spec->dtype)
        unsuited = "dtype";
    if (unsuited)
        return FAIL(STATUS_INVALID, "%s is %s, which takes no %s; leave that out", spec->path,
                    names[format], unsuited);
    return STATUS_OK;
}

PathSuffix array_path_suffix(const char *path)
{
    static const char *const containers[] = {".npz", ".h5",  ".hdf5", ".nxs",
                                             ".nc",  ".mat", ".zarr"};
    static const char *const tables[] = {".csv", ".tsv", ".txt", ".dat"};
    for (const char *colon = path; (colon = strchr(colon, ':')); colon++) {
        const size_t length = (size_t)(colon - path);
        const char *rest = colon[1] ? colon + 1 : NULL;
        for (size_t i = 0; i < COUNT_OF(containers); i++) {
            if (ends_with(path, length, containers[i]))
                return (PathSuffix){length, .key = rest};
        }
        const size_t unpacked = length - (ends_with(path, length, ".gz") ? strlen(".gz") : 0);
        for (size_t i = 0; i < COUNT_OF(tables); i++) {
            if (ends_with(path, unpacked, tables[i]))
                return (PathSuffix){length, .column = rest};
        }
    }
    return (PathSuffix){.length = strlen(path)};
}

static Status open_source(const char *path, bool may_be_folder, ArrayFile *file)
{
    /* Without O_NONBLOCK, a named pipe would wait for a writer. */
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT)
        return FAIL(STATUS_INVALID, "the file %s does not exist; check its name and folder", path);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        return FAIL(STATUS_FAILED, "cannot open %s: too many open files; raise ulimit -n", path);
    if (fd < 0)
        return FAIL_ERRNO(STATUS_INVALID, "cannot open %s", path);
    file->array = (Tensor){.kind = STORAGE_FILE, .fd = fd, .path = path};
    file->source_fd = fd;
    file->is_open = true;
    if (fstat(fd, &file->source) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", path);
    if (!S_ISREG(file->source.st_mode) && !(may_be_folder && S_ISDIR(file->source.st_mode)))
        return FAIL(STATUS_INVALID, "%s is %s; name an ordinary file", path,
                    S_ISDIR(file->source.st_mode) ? "a folder" : "a pipe or a device");
    return STATUS_OK;
}

Status array_file_open_bytes(const char *path, ArrayFile *file)
{
    return open_source(path, false, file);
}

static Status read_file(const ArrayFileSpec *spec, Poll poll, Spool *spool, ArrayFile *file)
{
    TRY(open_source(spec->path, true, file));
    const bool is_folder = S_ISDIR(file->source.st_mode);
    if (spec->watch && !is_folder)
        TRY(change_watch_begin(spec->watch, file->source_fd, spec->path, &file->source));
    ByteSource source = {.fd = file->source_fd,
                         .name = spec->path,
                         .size = (uint64_t)file->source.st_size,
                         .poll = poll,
                         .notice = spec->notice};
    Format format = FORMAT_ZARR;
    if (!is_folder)
        TRY(tell_format(spec, &source, &format));
    TRY(check_settings(spec, format));
    switch (format) {
    case FORMAT_NPY: return npy_read(&source, spool, &file->array);
    case FORMAT_NPZ: return npz_read(&source, spec->key, spool, &file->array);
    case FORMAT_IDX: return idx_read(&source, spool, &file->array);
    case FORMAT_RAW: return raw_read(&source, spec, spool, &file->array);
    case FORMAT_HDF5: return hdf5_read(&source, spec, spool, &file->array);
    case FORMAT_MATLAB: return matlab_read(&source, spec, spool, &file->array);
    case FORMAT_TIFF: return tiff_read(&source, spec, spool, &file->array);
    case FORMAT_ZARR: return zarr_read(&source, spec, spool, &file->array);
    default:
        return spec->table.read
                   ? spec->table.read(spec->table.context, &source, spool, &file->array)
                   : csv_read(&source, spec, spool, &file->array);
    }
}

Status array_file_open(const ArrayFileSpec *spec, Poll poll, ArrayFile *file)
{
    *file = (ArrayFile){0};
    SCOPED(spool_free) Spool spool = {.counts_only = spec->only_describes};
    const Status status = read_file(spec, poll, &spool, file);
    if (status == STATUS_INVALID)
        spell_remedies(spec->spelling);
    if (status != STATUS_OK || spec->only_describes)
        array_file_close(file);
    return status;
}

void array_file_close(ArrayFile *file)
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
    close(file->source_fd);
    file->array.crc_check = NULL;
    file->is_open = false;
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
