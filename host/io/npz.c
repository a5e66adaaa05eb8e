/* NumPy's .npz files: ZIP archives with a member KEY.npy for each array. */
#include "io/crc_check.h"
#include "io/file_format.h"

#include <stdlib.h>
#include <string.h>

/* The directory of a ZIP or ZIP64 archive. It is read here because loading libzip, and OpenSSL with
 * it, takes longer than a whole small job. */
#define ZIP_MAX_DIRECTORY (64 * MIB)

typedef struct {
    const char *name; /* in the directory, and not terminated */
    int name_length;
    unsigned flags, method;
    uint32_t crc;
    uint64_t packed_size, size, header_offset;
} ZipMember;

typedef struct {
    ByteSource file;
    unsigned char *directory;
    LIST(ZipMember) members;
} Zip;

/* The numbers are the sizes of the records in PKWARE's APPNOTE.TXT, and offsets into them. */

enum { END_SIZE = 22, LOCATOR_SIZE = 20, END64_SIZE = 56, ENTRY_SIZE = 46, LOCAL_SIZE = 30 };
enum { METHOD_STORED = 0, METHOD_DEFLATED = 8, FLAG_ENCRYPTED = 1, EXTRA_ZIP64 = 1 };

static Status damaged(const Zip *zip, const char *how)
{
    return FAIL(STATUS_INVALID, "%s is a truncated or damaged archive (%s); copy or save it again",
                zip->file.name, how);
}

static bool lies_inside(const Zip *zip, uint64_t offset, uint64_t size)
{
    return offset <= zip->file.size && size <= zip->file.size - offset;
}

static Status read_record(const Zip *zip, const char signature[4], uint64_t offset,
                          unsigned char *record, size_t size)
{
    if (!lies_inside(zip, offset, size))
        return damaged(zip, "a record lies past its end");
    TRY(file_read_at(zip->file.fd, zip->file.name, record, size, offset));
    return memcmp(record, signature, 4) == 0 ? STATUS_OK : damaged(zip, "a record is missing");
}

/* The end record is last in the file, but for a comment. */
static Status find_directory(const Zip *zip, uint64_t *offset, uint64_t *size)
{
    unsigned char tail[LOCATOR_SIZE + END_SIZE + UINT16_MAX];
    const size_t length = min_u64(zip->file.size, sizeof tail);
    TRY(file_read_at(zip->file.fd, zip->file.name, tail, length, zip->file.size - length));
    for (size_t stop = length; stop >= END_SIZE; stop--) {
        const unsigned char *end = tail + stop - END_SIZE;
        if (memcmp(end, "PK\5\6", 4) != 0 || little_endian(end + 20, 2) > length - stop)
            continue;
        *size = little_endian(end + 12, 4);
        *offset = little_endian(end + 16, 4);
        if (end - tail >= LOCATOR_SIZE && memcmp(end - LOCATOR_SIZE, "PK\6\7", 4) == 0) {
            unsigned char end64[END64_SIZE];
            TRY(read_record(zip, "PK\6\6", little_endian(end - LOCATOR_SIZE + 8, 8), end64,
                            sizeof end64));
            *size = little_endian(end64 + 40, 8);
            *offset = little_endian(end64 + 48, 8);
        }
        return STATUS_OK;
    }
    return damaged(zip, "it has no directory");
}

/* The ZIP64 field holds, in this order, just the values that did not fit their 32 bits. */
static void widen(ZipMember *member, const unsigned char *extra, size_t length)
{
    uint64_t *const values[] = {&member->size, &member->packed_size, &member->header_offset};
    for (size_t at = 0; at + 4 <= length;) {
        const size_t end = min_u64(at + 4 + little_endian(extra + at + 2, 2), length);
        const bool is_zip64 = little_endian(extra + at, 2) == EXTRA_ZIP64;
        at += 4;
        for (size_t i = 0; is_zip64 && i < COUNT_OF(values) && at + 8 <= end; i++) {
            if (*values[i] == UINT32_MAX) {
                *values[i] = little_endian(extra + at, 8);
                at += 8;
            }
        }
        at = end;
    }
}

static Status list_members(Zip *zip, size_t size)
{
    for (size_t at = 0; at < size;) {
        const unsigned char *entry = zip->directory + at;
        if (size - at < ENTRY_SIZE || memcmp(entry, "PK\1\2", 4) != 0)
            return damaged(zip, "its directory is garbled");
        ZipMember member = {.name = (const char *)entry + ENTRY_SIZE,
                            .flags = (unsigned)little_endian(entry + 8, 2),
                            .method = (unsigned)little_endian(entry + 10, 2),
                            .crc = (uint32_t)little_endian(entry + 16, 4),
                            .packed_size = little_endian(entry + 20, 4),
                            .size = little_endian(entry + 24, 4),
                            .name_length = (int)little_endian(entry + 28, 2),
                            .header_offset = little_endian(entry + 42, 4)};
        const size_t extra_length = little_endian(entry + 30, 2);
        at += ENTRY_SIZE + (size_t)member.name_length + extra_length + little_endian(entry + 32, 2);
        if (at > size)
            return damaged(zip, "its directory is garbled");
        widen(&member, entry + ENTRY_SIZE + member.name_length, extra_length);
        TRY(LIST_ADD(zip->members, member));
    }
    return STATUS_OK;
}

static Status zip_read_directory(Zip *zip)
{
    const ByteSource *file = &zip->file;
    uint64_t offset, size;
    TRY(find_directory(zip, &offset, &size));
    if (!lies_inside(zip, offset, size))
        return damaged(zip, "its directory lies past its end");
    if (size > ZIP_MAX_DIRECTORY)
        return FAIL(STATUS_INVALID,
                    "%s has a directory over the limit of 64 MiB; save fewer arrays in each file",
                    file->name);
    TRY(ALLOCATE(zip->directory, size));
    TRY(file_read_at(file->fd, file->name, zip->directory, size, offset));
    return list_members(zip, size);
}

static void zip_close(Zip *zip)
{
    free(zip->directory);
    free(zip->members.items);
}

/* Finds the member's bytes. `name` stands for it in errors. */
static Status zip_locate(const Zip *zip, const ZipMember *member, const char *name,
                         ByteSource *source)
{
    if (member->flags & FLAG_ENCRYPTED)
        return FAIL(STATUS_INVALID, "%s is encrypted; unpack it with unzip", name);
    if (member->method != METHOD_STORED && member->method != METHOD_DEFLATED)
        return FAIL(STATUS_INVALID,
                    "%s is compressed by ZIP method %u, not deflate; save it with numpy.savez or "
                    "numpy.savez_compressed",
                    name, member->method);
    unsigned char local[LOCAL_SIZE];
    TRY(read_record(zip, "PK\3\4", member->header_offset, local, sizeof local));
    *source = zip->file;
    source->name = name;
    source->offset = member->header_offset + LOCAL_SIZE + little_endian(local + 26, 2) +
                     little_endian(local + 28, 2);
    source->size = member->packed_size;
    source->packing = member->method == METHOD_DEFLATED ? PACKING_DEFLATE : PACKING_NONE;
    source->crc = member->crc;
    return lies_inside(zip, source->offset, source->size)
               ? STATUS_OK
               : damaged(zip, "a member lies past its end");
}

enum { MOST_KEYS_LISTED = 30, LONGEST_KEY_LISTED = 48 };

static bool name_starts_with(const ZipMember *member, const char *start)
{
    return (size_t)member->name_length >= strlen(start) &&
           memcmp(member->name, start, strlen(start)) == 0;
}

static bool name_ends_with(const ZipMember *member, const char *end)
{
    const size_t length = (size_t)member->name_length;
    return length >= strlen(end) &&
           memcmp(member->name + length - strlen(end), end, strlen(end)) == 0;
}

/* The length of the member's key, or -1 if it is no array. macOS adds a shadow for each file. */
static int key_length(const ZipMember *member)
{
    const bool is_array = name_ends_with(member, ".npy") && !name_starts_with(member, "__MACOSX/");
    return is_array ? member->name_length - (int)strlen(".npy") : -1;
}

/* As in NumPy, a key may keep its ".npy". */
static bool has_key(const ZipMember *member, const char *key)
{
    const int length = (int)strlen(key);
    return (length == key_length(member) || length == member->name_length) &&
           name_starts_with(member, key);
}

static Status refuse_key(const Zip *zip, const char *key)
{
    SCOPED_TEXT keys = {0};
    size_t count = 0;
    bool is_workbook = false, is_zarr = false, is_torch = false;
    for (size_t i = 0; i < zip->members.count; i++) {
        const ZipMember *member = &zip->members.items[i];
        const int length = key_length(member);
        is_workbook |= name_starts_with(member, "xl/") || name_starts_with(member, "content.xml");
        is_zarr |= name_ends_with(member, "zarr.json") || name_ends_with(member, ".zarray");
        is_torch |= name_ends_with(member, "/data.pkl");
        if (length >= 0 && count++ < MOST_KEYS_LISTED)
            text_printf(&keys, "%s%.*s", count > 1 ? ", " : "",
                        (int)min_u64((uint64_t)length, LONGEST_KEY_LISTED), member->name);
    }
    if (count > MOST_KEYS_LISTED)
        text_printf(&keys, " and %zu more", count - MOST_KEYS_LISTED);
    const char *path = zip->file.name;
    if (count == 0 && is_workbook)
        return FAIL(STATUS_INVALID, "%s is a spreadsheet; save the sheet as CSV", path);
    if (count == 0 && is_zarr)
        return FAIL(STATUS_INVALID,
                    "%s is a zipped Zarr store; unpack it with unzip -d store.zarr, and name the "
                    "folder",
                    path);
    if (count == 0 && is_torch)
        return FAIL(STATUS_INVALID,
                    "%s is a PyTorch file; %s, with [KEY] before .numpy if it holds a dict", path,
                    IN_PYTHON("torch.load(FILE, weights_only=True).numpy(force=True)"));
    if (count == 0)
        return FAIL(
            STATUS_INVALID,
            "%s is a ZIP archive with no .npy arrays; unpack it, or save it with numpy.savez",
            path);
    if (key)
        return FAIL(STATUS_INVALID, "%s has no array \"%s\"; its keys are %s", path, key,
                    text_string(&keys));
    return FAIL(STATUS_INVALID,
                "%s holds %zu arrays (%s); pick one with key = \"KEY\", or as FILE.npz:KEY on "
                "the command line",
                path, count, text_string(&keys));
}

Status npz_read(const ByteSource *source, const char *key, Spool *spool, Tensor *array)
{
    SCOPED(zip_close) Zip zip = {.file = *source};
    TRY(zip_read_directory(&zip));
    const ZipMember *found = NULL;
    for (size_t i = 0; i < zip.members.count; i++) {
        const ZipMember *member = &zip.members.items[i];
        if (key_length(member) < 0 || (key && !has_key(member, key)))
            continue;
        if (found && !key)
            return refuse_key(&zip, NULL);
        found = member; /* the last of one name, as in Python */
    }
    if (!found)
        return refuse_key(&zip, key);

    SCOPED_TEXT name = {0};
    text_printf(&name, "%s:%.*s", source->name, key_length(found), found->name);
    TRY(text_status(&name));
    ByteSource member;
    TRY(zip_locate(&zip, found, name.data, &member));
    TRY(npy_read(&member, spool, array));
    const bool is_read_later = member.packing == PACKING_NONE && !spool->counts_only;
    return is_read_later ? crc_check_create(&member, &array->crc_check) : STATUS_OK;
}
