/* The format of HDF5 1.8: a superblock, an object header for each group on the dataset's path, one
 * for the dataset, and then the elements. That is little enough to need no libhdf5, which cannot
 * write to a file with no name, and the same array always gives the same bytes. */
#include "io/hdf5_output.h"

#include "io/decoder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define SIGNATURE "\x89HDF\r\n\x1a\n"
#define NO_ADDRESS UINT64_MAX

enum {
    SIGNATURE_SIZE = 8,
    SUPERBLOCK_SIZE = 48,
    OBJECT_PREFIX_SIZE = 8,
    MESSAGE_PREFIX_SIZE = 4,
    CHECKSUM_SIZE = 4,
    LONGEST_KEY = 1024,
    ALIGNMENT = 64, /* of the elements */
};

typedef enum {
    MESSAGE_DATASPACE = 1,
    MESSAGE_LINK_INFO = 2,
    MESSAGE_DATATYPE = 3,
    MESSAGE_FILL_VALUE = 5,
    MESSAGE_LINK = 6,
    MESSAGE_LAYOUT = 8,
    MESSAGE_GROUP_INFO = 10,
} MessageType;

static uint32_t rotated(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

/* Bob Jenkins's lookup3, of one byte or more. */
static uint32_t checksum(const char *bytes, size_t length)
{
    static const int mixing[] = {4, 6, 8, 16, 19, 4}, ending[] = {14, 11, 25, 16, 4, 14, 24};
    const uint32_t start = 0xDEADBEEF + (uint32_t)length;
    uint32_t state[3] = {start, start, start};
    for (size_t at = 0; at < length; at += sizeof state) {
        for (size_t i = 0; at && i < COUNT_OF(mixing); i++) {
            uint32_t *word = &state[i % 3], *before = &state[(i + 2) % 3];
            *word = (*word - *before) ^ rotated(*before, mixing[i]);
            *before += state[(i + 1) % 3];
        }
        uint32_t block[3] = {0};
        memcpy(block, bytes + at, min_u64(sizeof block, length - at));
        for (size_t i = 0; i < 3; i++)
            state[i] += block[i];
    }
    for (size_t i = 0; i < COUNT_OF(ending); i++) {
        const uint32_t before = state[(i + 1) % 3];
        state[(i + 2) % 3] = (state[(i + 2) % 3] ^ before) - rotated(before, ending[i]);
    }
    return state[2];
}

static void put(Text *header, uint64_t number, size_t size)
{
    text_append_bytes(header, &number, size);
}

static void put_at(Text *header, size_t place, uint64_t number, size_t size)
{
    if (!header->failed)
        memcpy(header->data + place, &number, size);
}

/* Objects and messages give their own sizes. Beginning one returns what ending it needs. */

static size_t begin_object(Text *header)
{
    const size_t start = header->length;
    text_append(header, "OHDR");
    put(header, 2, 1); /* version */
    put(header, 1, 1); /* its size has two bytes */
    put(header, 0, 2);
    return start;
}

static void end_object(Text *header, size_t start)
{
    put_at(header, start + 6, header->length - start - OBJECT_PREFIX_SIZE, 2);
    if (!header->failed)
        put(header, checksum(header->data + start, header->length - start), CHECKSUM_SIZE);
}

static size_t begin_message(Text *header, MessageType type)
{
    const size_t start = header->length;
    put(header, type, 1);
    put(header, 0, 2); /* size */
    put(header, 0, 1); /* flags */
    return start;
}

static void end_message(Text *header, size_t start)
{
    put_at(header, start + 1, header->length - start - MESSAGE_PREFIX_SIZE, 2);
}

/* Its only member is the next object. */
static void put_group(Text *header, const char *member, size_t length)
{
    enum { LENGTH_HAS_TWO_BYTES = 1, HAS_CHARACTER_SET = 16, UTF_8 = 1 };
    const size_t object = begin_object(header);
    size_t message = begin_message(header, MESSAGE_LINK_INFO);
    put(header, 0, 2);          /* version and flags */
    put(header, NO_ADDRESS, 8); /* neither a heap of links */
    put(header, NO_ADDRESS, 8); /* nor a tree */
    end_message(header, message);

    message = begin_message(header, MESSAGE_GROUP_INFO);
    put(header, 0, 2); /* version and flags */
    end_message(header, message);

    message = begin_message(header, MESSAGE_LINK);
    put(header, 1, 1); /* version */
    put(header, LENGTH_HAS_TWO_BYTES | HAS_CHARACTER_SET, 1);
    put(header, UTF_8, 1);
    put(header, length, 2);
    text_append_bytes(header, member, length);
    put(header, header->length + 8 + CHECKSUM_SIZE, 8);
    end_message(header, message);
    end_object(header, object);
}

/* Starts the header, with zeros for the superblock. */
static Status put_groups(Text *header, const char *path, const char *key)
{
    const size_t key_length = strlen(key);
    bool is_valid =
        key_length && key_length <= LONGEST_KEY && key[key_length - 1] != '/' && is_utf8(key);
    text_append_bytes(header, (const char[SUPERBLOCK_SIZE]){0}, SUPERBLOCK_SIZE);
    for (const char *name = key; is_valid && *name;) {
        name += strspn(name, "/");
        const size_t length = strcspn(name, "/");
        is_valid = strspn(name, ".") != length;
        put_group(header, name, length);
        name += length;
    }
    if (!is_valid)
        return FAIL(STATUS_INVALID,
                    "a dataset of %s cannot be called \"%.80s\"; give up to %d bytes of UTF-8, as "
                    "in %s:/entry/result",
                    path, key, LONGEST_KEY, path);
    return text_status(header);
}

typedef enum { CLASS_INTEGER = 0, CLASS_FLOAT = 1, CLASS_COMPOUND = 6, CLASS_ENUM = 8 } TypeClass;

static void begin_type(Text *header, TypeClass class, unsigned version, unsigned bits, size_t size)
{
    put(header, class | version << 4, 1);
    put(header, bits, 3);
    put(header, size, 4);
}

static void put_number_type(Text *header, DType dtype)
{
    enum { SIGNED = 8, IMPLIED_LEADING_ONE = 32 };
    const size_t size = dtype_size(dtype);
    const unsigned width = 8 * (unsigned)size;
    if (dtype_is_integer(dtype))
        begin_type(header, CLASS_INTEGER, 1, dtype_kind(dtype) == 'i' ? SIGNED : 0, size);
    else
        begin_type(header, CLASS_FLOAT, 1, IMPLIED_LEADING_ONE | (width - 1) << 8, size);
    put(header, 0, 2); /* the first bit */
    put(header, width, 2);
    if (dtype_is_integer(dtype))
        return;
    const unsigned exponent = size == 2 ? 5 : size == 4 ? 8 : 11, mantissa = width - 1 - exponent;
    put(header, mantissa, 1); /* the place and the width of each */
    put(header, exponent, 1);
    put(header, 0, 1);
    put(header, mantissa, 1);
    put(header, (1U << (exponent - 1)) - 1, 4); /* bias */
}

/* Booleans and complex numbers are as h5py has them. */
static void put_type(Text *header, DType dtype)
{
    if (dtype == DTYPE_BOOL) {
        begin_type(header, CLASS_ENUM, 3, 2, 1);
        put_number_type(header, DTYPE_INT8);
        text_append_bytes(header, "FALSE\0TRUE", sizeof "FALSE\0TRUE");
        put(header, false, 1);
        put(header, true, 1);
    } else if (dtype_is_complex(dtype)) {
        begin_type(header, CLASS_COMPOUND, 3, 2, dtype_size(dtype));
        for (size_t part = 0; part < 2; part++) {
            text_append_bytes(header, part ? "i" : "r", sizeof "r");
            put(header, part * dtype_part_size(dtype), 1);
            put_number_type(header, dtype_of_part(dtype));
        }
    } else {
        put_number_type(header, dtype);
    }
}

/* Also sets the array's offset. */
static void put_dataset(Text *header, Tensor *array)
{
    enum { ALLOCATED_LATE = 2, FILLED_IF_SET = 8, CONTIGUOUS = 1 };
    const size_t object = begin_object(header);
    size_t message = begin_message(header, MESSAGE_DATASPACE);
    put(header, 2, 1); /* version */
    put(header, (uint64_t)array->shape.rank, 1);
    put(header, 0, 1);                     /* flags */
    put(header, array->shape.rank > 0, 1); /* scalar or simple */
    for (int axis = 0; axis < array->shape.rank; axis++)
        put(header, array->shape.dims[axis], 8);
    end_message(header, message);

    message = begin_message(header, MESSAGE_DATATYPE);
    put_type(header, array->dtype);
    end_message(header, message);

    message = begin_message(header, MESSAGE_FILL_VALUE);
    put(header, 3, 1); /* version */
    put(header, ALLOCATED_LATE | FILLED_IF_SET, 1);
    end_message(header, message);

    message = begin_message(header, MESSAGE_LAYOUT);
    put(header, 3, 1); /* version */
    put(header, CONTIGUOUS, 1);
    array->offset = round_up(header->length + 8 + 8 + CHECKSUM_SIZE, ALIGNMENT);
    put(header, tensor_bytes(array) ? array->offset : NO_ADDRESS, 8);
    put(header, tensor_bytes(array), 8);
    end_message(header, message);
    end_object(header, object);
}

static void fill_in_superblock(Text *header, uint64_t file_size)
{
    memcpy(header->data, SIGNATURE, SIGNATURE_SIZE);
    put_at(header, 8, 2, 1);           /* version */
    put_at(header, 9, 8, 1);           /* bytes in an address */
    put_at(header, 10, 8, 1);          /* and in a length */
    put_at(header, 20, NO_ADDRESS, 8); /* no extension */
    put_at(header, 28, file_size, 8);
    put_at(header, 36, SUPERBLOCK_SIZE, 8); /* the root group */
    put_at(header, 44, checksum(header->data, 44), CHECKSUM_SIZE);
}

Status hdf5_output_begin(const PendingFile *file, const char *key, DType dtype, const Shape *shape,
                         Tensor *array)
{
    *array = (Tensor){
        .kind = STORAGE_FILE, .dtype = dtype, .shape = *shape, .fd = file->fd, .path = file->path};
    tensor_set_dense(array, false);
    SCOPED_TEXT header = {0};
    TRY(put_groups(&header, file->path, key));
    put_dataset(&header, array);
    TRY(text_status(&header));
    const uint64_t size = array->offset + tensor_bytes(array);
    fill_in_superblock(&header, size);
    TRY(file_write_at(file->fd, file->path, header.data, header.length, 0));
    if (ftruncate(file->fd, (off_t)size) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot write %s", file->path);
    return STATUS_OK;
}

static Status has_bytes(int fd, const char *path, uint64_t file_size, uint64_t offset,
                        const char *bytes, size_t length, bool *has)
{
    *has = offset + length <= file_size;
    char piece[512];
    for (size_t at = 0; *has && at < length; at += sizeof piece) {
        const size_t size = min_u64(sizeof piece, length - at);
        TRY(file_read_at(fd, path, piece, size, offset + at));
        *has = memcmp(piece, bytes + at, size) == 0;
    }
    return STATUS_OK;
}

/* Whether the object at `offset` has the messages of put_dataset and no others. */
static Status is_bare_dataset(int fd, const char *path, uint64_t file_size, uint64_t offset,
                              bool *is_bare)
{
    static const MessageType types[] = {MESSAGE_DATASPACE, MESSAGE_DATATYPE, MESSAGE_FILL_VALUE,
                                        MESSAGE_LAYOUT};
    uint8_t object[512] = {0};
    TRY(file_read_at(fd, path, object, min_u64(sizeof object, file_size - offset), offset));
    size_t at = OBJECT_PREFIX_SIZE, found = 0;
    while (found < COUNT_OF(types) && at + MESSAGE_PREFIX_SIZE <= sizeof object &&
           object[at] == types[found]) {
        at += MESSAGE_PREFIX_SIZE + little_endian(object + at + 1, 2);
        found++;
    }
    *is_bare = found == COUNT_OF(types) && at == OBJECT_PREFIX_SIZE + little_endian(object + 6, 2);
    return STATUS_OK;
}

/* Any new member or attribute changes its owner's header. So a file that has the very groups that
 * would be written, and a bare dataset, has nothing else. */
Status hdf5_output_check(const char *path, const char *key)
{
    SCOPED_TEXT header = {0};
    TRY(put_groups(&header, path, key));
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT)
        return STATUS_OK;
    struct stat facts;
    if (fd < 0 || fstat(fd, &facts) != 0)
        return FAIL_ERRNO(STATUS_INVALID, "cannot tell whether %s may be replaced", path);
    /* libhdf5 holds this lock while it writes, and what it has added may not be in the file yet. */
    if (flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FAIL(STATUS_INVALID,
                    "%s is open for writing, and saving would replace the whole file; close it, or "
                    "choose another name",
                    path);
    const uint64_t size = (uint64_t)facts.st_size;
    bool is_hdf5 = false, has_only_key;
    /* A block of the user's may come first, as in MATLAB's files. */
    for (uint64_t at = 0; !is_hdf5 && at < size; at = max_u64(2 * at, 512))
        TRY(has_bytes(fd, path, size, at, SIGNATURE, SIGNATURE_SIZE, &is_hdf5));
    TRY(has_bytes(fd, path, size, SUPERBLOCK_SIZE, header.data + SUPERBLOCK_SIZE,
                  header.length - SUPERBLOCK_SIZE, &has_only_key));
    if (has_only_key)
        TRY(is_bare_dataset(fd, path, size, header.length, &has_only_key));
    if (is_hdf5 && !has_only_key)
        return FAIL(STATUS_INVALID,
                    "%s may hold more than \"%s\", such as attributes or other datasets, and "
                    "saving would replace the whole file; choose another name, or remove that file",
                    path, key);
    return STATUS_OK;
}
