#include "io/file_format.h"

#include "io/decoder.h"
#include "io/path_pattern.h"

#include <string.h>
#include <strings.h>

static Status read_npy(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool,
                       Tensor *array)
{
    (void)spec;
    return npy_read(source, spool, array);
}

static Status read_npz(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool,
                       Tensor *array)
{
    return npz_read(source, spec->key, spool, array);
}

static Status read_idx(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool,
                       Tensor *array)
{
    (void)spec;
    return idx_read(source, spool, array);
}

static Status read_table(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool,
                         Tensor *array)
{
    return spec->table.read ? spec->table.read(spec->table.context, source, spool, array)
                            : csv_read(source, spec, spool, array);
}

#define HDF5_SIGNATURE "\x89HDF\r\n\x1a\n"

enum { NPY, NPZ, IDX, RAW, CSV, MATLAB, HDF5, TIFF, ZARR };

static const FileFormat formats[] = {
    [NPY] = {"a .npy file", read_npy, .marks = {".npy", {SIGNATURE("\x93NUMPY")}}},
    [NPZ] = {"a .npz file", read_npz, TAKES_KEY, .needs_seeking = true,
             .marks = {".npz", {SIGNATURE("PK\3\4"), SIGNATURE("PK\5\6")}}},
    [IDX] = {"an IDX file", read_idx},
    [RAW] = {"raw binary", raw_read, TAKES_DTYPE | TAKES_LAYOUT, .marks.extensions = ".bin .raw"},
    [CSV] = {"a CSV file", read_table, TAKES_DTYPE | TAKES_TABLE,
             .marks.extensions = ".csv .tsv .txt .dat"},
    [MATLAB] = {"a MATLAB file", matlab_read, TAKES_KEY, .needs_seeking = true,
                .marks = {".mat", {SIGNATURE("MATLAB 5.0 MAT")}}},
    [HDF5] = {"an HDF5 file", hdf5_read, TAKES_KEY, .needs_seeking = true, .may_have_parts = true,
              .marks = {".h5 .hdf5 .hdf .he5 .nxs .nx .nc .nc4 .cxi .emd",
                        {SIGNATURE("\x89HDF"), SIGNATURE("MATLAB 7.3 MAT")}}},
    [TIFF] = {"a TIFF file", tiff_read, .needs_seeking = true,
              .marks = {".tif .tiff",
                        {SIGNATURE("II*\0"), SIGNATURE("MM\0*"), SIGNATURE("II+\0"),
                         SIGNATURE("MM\0+")}}},
    [ZARR] = {"a Zarr store", zarr_read, TAKES_KEY, .may_have_parts = true,
              .marks.extensions = ".zarr"},
};

bool has_signature(const FileStart *start, const FormatMarks *marks)
{
    for (size_t i = 0; i < MOST_SIGNATURES && marks->signatures[i].bytes; i++) {
        const Signature *signature = &marks->signatures[i];
        if (start->length >= signature->offset + signature->length &&
            memcmp(start->bytes + signature->offset, signature->bytes, signature->length) == 0)
            return true;
    }
    return false;
}

static bool ends_with(const char *path, size_t length, const char *end, size_t end_length)
{
    return length >= end_length && strncasecmp(path + length - end_length, end, end_length) == 0;
}

bool has_extension(const char *path, size_t length, const char *extensions)
{
    const size_t unpacked = length - (ends_with(path, length, ".gz", 3) ? 3 : 0);
    for (const char *at = extensions; at && *at; at += strspn(at, " ")) {
        const size_t size = strcspn(at, " ");
        if (ends_with(path, length, at, size) || ends_with(path, unpacked, at, size))
            return true;
        at += size;
    }
    return false;
}

static bool is_named(const char *path, const char *extensions)
{
    return has_extension(path, strlen(path), extensions);
}

/* These two give NULL for none. */
static const FileFormat *format_by_name(const char *path, size_t length)
{
    while (length && path[length - 1] == '/')
        length--;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (has_extension(path, length, formats[i].marks.extensions))
            return &formats[i];
    }
    return NULL;
}

static const FileFormat *format_by_signature(const FileStart *start)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (has_signature(start, &formats[i].marks))
            return &formats[i];
    }
    return NULL;
}

/* Raw bytes can begin with anything, so the job's word counts for more than a short signature. */
static bool is_declared_raw(const ArrayFileSpec *spec)
{
    const bool named_raw = is_named(spec->path, formats[RAW].marks.extensions);
    return (spec->has_shape || spec->offset || (spec->dtype && named_raw)) &&
           !is_named(spec->path, ".csv .tsv .npz");
}

static Status read_start(const ByteSource *source, FileStart *start)
{
    SCOPED_STREAM stream = {.source = *source};
    return byte_stream_read(&stream, start->bytes, sizeof start->bytes, &start->length);
}

/* Text has no control characters, and a digit, a comma or a line end. */
static Status check_for_text(const ArrayFileSpec *spec, const FileStart *start, bool *is_text)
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

/* HDF5 may follow a user block of any content, whose size is a power of two from 512 on. */
static Status look_past_user_block(const ByteSource *source, const FileFormat **format)
{
    char bytes[sizeof HDF5_SIGNATURE - 1];
    for (uint64_t at = 512; !*format && at + sizeof bytes <= source->size; at *= 2) {
        TRY(file_read_at(source->fd, source->name, bytes, sizeof bytes, at));
        if (memcmp(bytes, HDF5_SIGNATURE, sizeof bytes) == 0)
            *format = &formats[HDF5];
    }
    return STATUS_OK;
}

/* Version 4 has no signature, but its first variable has a name after five words. */
static bool starts_as_matlab_4(const FileStart *start)
{
    enum { NAME_SIZE_AT = 16, NAME_AT = 20 };
    if (start->length <= NAME_AT)
        return false;
    const unsigned char *size = (const unsigned char *)start->bytes + NAME_SIZE_AT;
    const char *name = start->bytes + NAME_AT;
    return !size[1] && !size[2] && !size[0] != !size[3] && *name >= 'A' &&
           strnlen(name, start->length - NAME_AT) + 1 == (size_t)size[0] + size[3];
}

static Status tell_without_signature(const ArrayFileSpec *spec, const FileStart *start,
                                     const FileFormat **format)
{
    const char *path = spec->path;
    TRY(refuse_foreign_format(path, start, false));
    if (start->length == 0)
        return FAIL(STATUS_INVALID, "%s is empty; copy or save it again", path);
    bool is_text = is_named(path, ".csv .tsv .txt");
    if (!is_text)
        TRY(check_for_text(spec, start, &is_text));
    if (is_named(path, ".npy .npz"))
        *format = format_by_name(path, strlen(path)); /* whose reader says why not */
    else if (!is_text && is_named(path, ".mat") && (!spec->dtype || starts_as_matlab_4(start)))
        *format = &formats[MATLAB];
    else if (!spec->dtype && idx_starts(start->bytes, start->length))
        *format = &formats[IDX];
    else
        *format = &formats[is_text ? CSV : RAW];
    return STATUS_OK;
}

Status file_format_tell(const ArrayFileSpec *spec, bool is_folder, ByteSource *source,
                        const FileFormat **format)
{
    *format = &formats[ZARR];
    if (is_folder)
        return STATUS_OK;
    const bool declared_raw = is_declared_raw(spec);
    FileStart start;
    TRY(read_start(source, &start));
    if (has_signature(&start, &(FormatMarks){NULL, {SIGNATURE("\x1f\x8b\x08")}}) &&
        (!declared_raw || is_named(spec->path, ".gz"))) {
        source->packing = PACKING_GZIP;
        TRY(read_start(source, &start));
    }
    *format = format_by_signature(&start);
    if (declared_raw &&
        !has_signature(&start, &(FormatMarks){NULL, {SIGNATURE("version https://git-lfs")}})) {
        *format = &formats[*format == &formats[NPY] && !spec->offset ? NPY : RAW];
        return STATUS_OK;
    }
    if (source->packing == PACKING_NONE)
        TRY(look_past_user_block(source, format));
    if (!*format)
        TRY(tell_without_signature(spec, &start, format));
    if ((*format)->needs_seeking && source->packing == PACKING_GZIP)
        return FAIL(STATUS_INVALID, "%s is %s that was gzipped; unpack it with gunzip", spec->path,
                    (*format)->name);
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

static Status check_settings(const ArrayFileSpec *spec, const FileFormat *format)
{
    const char *unsuited = format->settings & TAKES_TABLE ? NULL : csv_setting_given(&spec->csv);
    if (!(format->settings & TAKES_KEY) && spec->key)
        unsuited = "key";
    if (!(format->settings & TAKES_LAYOUT) && (spec->has_shape || spec->offset))
        unsuited = spec->has_shape ? "shape" : "offset";
    if (!(format->settings & TAKES_DTYPE) && spec->dtype)
        return FAIL(STATUS_INVALID, "%s is %s, which takes no dtype; leave that out%s", spec->path,
                    format->name,
                    format == &formats[TIFF] ? ", or if it is raw binary set shape = [-1]" : "");
    if (unsuited)
        return FAIL(STATUS_INVALID, "%s is %s, which takes no %s; leave that out", spec->path,
                    format->name, unsuited);
    return STATUS_OK;
}

/* For a file with no signature that could not be read: its name or its start may tell what it is.
 * Otherwise the error stands. */
static Status explain_refusal(const ByteSource *source)
{
    const Error error = *error_last();
    const char *path = source->name;
    FileStart start;
    if (read_start(source, &start) != STATUS_OK || format_by_signature(&start))
        return fail_with(&error);
    TRY(refuse_foreign_format(path, &start, true));
    const FileFormat *named = format_by_name(path, strlen(path));
    if (named == &formats[HDF5] || named == &formats[TIFF] || named == &formats[ZARR])
        return FAIL(STATUS_INVALID, "%s is not %s, in spite of its name; copy or save it again",
                    path, named->name);
    return fail_with(&error);
}

Status file_format_read(const FileFormat *format, const ByteSource *source,
                        const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    ArrayFileSpec own = *spec;
    const char *key = spec->key;
    if (spec->has_suffix && format->settings & TAKES_KEY && !key) {
        own.key = spec->csv.columns.items[0];
        own.csv.columns = (Strings){0};
    } else if (spec->has_suffix && format == &formats[CSV] && !spec->csv.columns.count) {
        own.key = NULL;
        own.csv.columns = (Strings){&key, 1, 1};
    }
    Status status = check_settings(&own, format);
    if (status == STATUS_OK)
        status = format->read(source, &own, spool, array);
    const bool is_guess = format == &formats[RAW] || format == &formats[CSV] ||
                          format == &formats[NPY] || format == &formats[NPZ];
    return status == STATUS_INVALID && is_guess && !spec->dtype ? explain_refusal(source) : status;
}

Status array_path_suffix(const char *folder, const char *path, PathSuffix *suffix)
{
    *suffix = (PathSuffix){.length = strlen(path)};
    bool is_name = false;
    if (folder && strchr(path, ':'))
        TRY(path_pattern_exists(folder, path, suffix->length, &is_name));
    /* A known extension settles it before any other does. */
    for (int by_name = 1; by_name >= 0 && !is_name; by_name--) {
        for (const char *colon = path; (colon = strchr(colon, ':')); colon++) {
            const size_t length = (size_t)(colon - path);
            const FileFormat *named = format_by_name(path, length);
            bool ends_name = named && named->settings & (TAKES_KEY | TAKES_TABLE);
            if (!by_name && folder && length)
                TRY(path_pattern_exists(folder, path, length, &ends_name));
            if (ends_name) {
                *suffix = (PathSuffix){length, colon[1] ? colon + 1 : NULL, named == &formats[CSV]};
                return STATUS_OK;
            }
        }
    }
    return STATUS_OK;
}
