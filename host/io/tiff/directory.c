/* Follows a file's chain of directories. libtiff takes a chain that is cut short for one that ends,
 * limits its length, takes quadratic time over it before version 4.5, and drops a second
 * description. So it is shown one page at a time. */
#include "io/tiff/pages.h"

#include <inttypes.h>

enum { MOST_ENTRIES = 4096, ENTRIES_AT_ONCE = 64, MOST_VALUES = 65536 };
enum { TAG_METAMORPH_PLANES = 33629, TAG_GDAL_NO_DATA = 42113, TAG_LERC_PARAMETERS = 50674 };
#define LONGEST_DESCRIPTION (256 * MIB)

/* Of an offset, and of an entry's count and value. */
static size_t word_size(const TiffFile *file)
{
    return file->is_big ? 8 : 4;
}

static uint64_t number_at(const TiffFile *file, const unsigned char *bytes, size_t size)
{
    const uint64_t value = little_endian(bytes, size);
    return file->swapped ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

Status tiff_damaged(const TiffFile *file, uint64_t page, const char *how)
{
    return FAIL(STATUS_INVALID,
                "%s is truncated or damaged at page %" PRIu64 " (%s); copy or save it again",
                file->path, page, how);
}

Status tiff_file_begin(const ByteSource *source, TiffFile *file)
{
    *file = (TiffFile){.fd = source->fd, .path = source->name, .size = source->size};
    if (file->size < sizeof file->header)
        return tiff_damaged(file, 0, "it has only a header");
    TRY(file_read_at(file->fd, file->path, file->header, sizeof file->header, 0));
    file->swapped = file->header[0] == 'M';
    file->is_big = number_at(file, file->header + 2, 2) == TIFF_VERSION_BIG;
    file->first_directory = number_at(file, file->header + word_size(file), word_size(file));
    if (!file->first_directory)
        return tiff_damaged(file, 0, "it has no directory");
    Directory first;
    TRY(tiff_directory_read(file, file->first_directory, 0, &first));
    char software[sizeof "tifffile"] = "";
    if (first.software.size && tiff_file_holds(file, first.software.offset, sizeof software - 1))
        TRY(file_read_at(file->fd, file->path, software, sizeof software - 1,
                         first.software.offset));
    file->is_by_tifffile = strcmp(software, "tifffile") == 0;
    return STATUS_OK;
}

typedef struct {
    uint64_t tag, count;
    uint64_t value; /* if it is one integer */
    Stretch text;   /* if it is bytes */
} Entry;

static Entry parse_entry(const TiffFile *file, const unsigned char *bytes, uint64_t offset)
{
    const size_t word = word_size(file), value_at = 4 + word;
    const uint64_t type = number_at(file, bytes + 2, 2);
    const size_t size = type == TIFF_BYTE || type == TIFF_SBYTE     ? 1
                        : type == TIFF_SHORT || type == TIFF_SSHORT ? 2
                        : type == TIFF_LONG || type == TIFF_SLONG   ? 4
                                                                    : word;
    const uint64_t count = number_at(file, bytes + 4, word);
    const uint64_t start =
        count <= word ? offset + value_at : number_at(file, bytes + value_at, word);
    return (Entry){number_at(file, bytes, 2), count, number_at(file, bytes + value_at, size),
                   (Stretch){start, count}};
}

/* Notes what the entry says. The result is whether libtiff needs it. */
static bool note_entry(const Entry *entry, Directory *directory)
{
    switch (entry->tag) {
    case TIFFTAG_SUBFILETYPE:
        directory->is_minor |= (entry->value & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
        return false;
    case TIFFTAG_OSUBFILETYPE:
        directory->is_minor |= entry->value == OFILETYPE_REDUCEDIMAGE;
        return false;
    case TIFFTAG_IMAGEDESCRIPTION:
        directory->descriptions[directory->descriptions[0].size > 0] = entry->text;
        return false;
    case TIFFTAG_SOFTWARE: directory->software = entry->text; return false;
    case TIFFTAG_PREDICTOR: directory->predictor = entry->value; return false;
    case TIFFTAG_SUBIFD: directory->has_children = true; return false;
    case TAG_GDAL_NO_DATA: directory->has_fill_value = true; return false;
    case TAG_METAMORPH_PLANES: directory->stacked_planes = entry->count; return false;
    case TIFFTAG_STRIPOFFSETS:
    case TIFFTAG_TILEOFFSETS: directory->segments = entry->count; return true;
    case TIFFTAG_STRIPBYTECOUNTS:
    case TIFFTAG_TILEBYTECOUNTS: return true;
    case TIFFTAG_PHOTOMETRIC: return entry->value != PHOTOMETRIC_PALETTE; /* indices are read */
    case TIFFTAG_JPEGTABLES:
    case TIFFTAG_EXTRASAMPLES: return entry->count <= MOST_VALUES;
    case TIFFTAG_IMAGEWIDTH:
    case TIFFTAG_IMAGELENGTH:
    case TIFFTAG_IMAGEDEPTH:
    case TIFFTAG_BITSPERSAMPLE:
    case TIFFTAG_COMPRESSION:
    case TIFFTAG_FILLORDER:
    case TIFFTAG_SAMPLESPERPIXEL:
    case TIFFTAG_ROWSPERSTRIP:
    case TIFFTAG_PLANARCONFIG:
    case TIFFTAG_GROUP3OPTIONS:
    case TIFFTAG_GROUP4OPTIONS:
    case TIFFTAG_TILEWIDTH:
    case TIFFTAG_TILELENGTH:
    case TIFFTAG_TILEDEPTH:
    case TIFFTAG_SAMPLEFORMAT:
    case TIFFTAG_DATATYPE:
    case TIFFTAG_YCBCRSUBSAMPLING:
    case TAG_LERC_PARAMETERS: return true;
    default: return entry->tag >= TIFFTAG_JPEGPROC && entry->tag <= TIFFTAG_JPEGACTABLES;
    }
}

Status tiff_directory_read(const TiffFile *file, uint64_t offset, uint64_t number,
                           Directory *directory)
{
    const size_t word = word_size(file), count_size = file->is_big ? 8 : 2;
    const size_t entry_size = 4 + 2 * word;
    unsigned char bytes[ENTRIES_AT_ONCE * (size_t)BIG_ENTRY_SIZE + sizeof(uint64_t)];
    *directory = (Directory){.offset = offset, .number = number, .predictor = PREDICTOR_NONE};
    if (offset < 2 * word || !tiff_file_holds(file, offset, count_size))
        return tiff_damaged(file, number, "its directory lies outside the file");
    TRY(file_read_at(file->fd, file->path, bytes, count_size, offset));
    const uint64_t count = number_at(file, bytes, count_size);
    if (count == 0 || count > MOST_ENTRIES)
        return tiff_damaged(file, number, "its directory is garbled");
    directory->size = count_size + count * entry_size + word;
    if (!tiff_file_holds(file, offset, directory->size))
        return tiff_damaged(file, number, "its directory lies outside the file");

    size_t kept = 0;
    for (uint64_t first = 0; first < count; first += ENTRIES_AT_ONCE) {
        const uint64_t start = offset + count_size + first * entry_size;
        const size_t size = min_u64(count - first, ENTRIES_AT_ONCE) * entry_size;
        TRY(file_read_at(file->fd, file->path, bytes, size + word, start));
        directory->next = number_at(file, bytes + size, word);
        for (size_t at = 0; at < size; at += entry_size) {
            const Entry entry = parse_entry(file, bytes + at, start + at);
            if (!note_entry(&entry, directory))
                continue;
            if (kept == MOST_KEPT_ENTRIES)
                return tiff_damaged(file, number, "its directory is garbled");
            memcpy(directory->kept + count_size + kept++ * entry_size, bytes + at, entry_size);
        }
    }
    directory->kept[file->swapped ? count_size - 1 : 0] = (unsigned char)kept;
    directory->kept_size = count_size + kept * entry_size + word;
    return STATUS_OK;
}

Status tiff_description_read(const TiffFile *file, const Directory *directory, size_t which,
                             uint64_t most, Text *text)
{
    const Stretch place = directory->descriptions[which];
    text_clear(text);
    if (!place.size)
        return STATUS_OK;
    if (!tiff_file_holds(file, place.offset, place.size))
        return tiff_damaged(file, directory->number, "its description lies outside the file");
    const uint64_t size = min_u64(place.size, most);
    if (size > LONGEST_DESCRIPTION)
        return FAIL(STATUS_INVALID,
                    "%s has a description over the limit of 256 MiB; save it without that",
                    file->path);
    if (!list_reserve(&text->data, &text->capacity, size + 1, 1))
        return FAIL_NO_MEMORY();
    TRY(file_read_at(file->fd, file->path, text->data, size, place.offset));
    text->data[size] = '\0';
    text->length = strlen(text->data);
    return STATUS_OK;
}
