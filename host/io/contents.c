#include "io/contents.h"

#include <string.h>
#include <xxhash.h>

#define PIECE (32 * KIB)
#define PAGE (4 * KIB)

static Status find_size(int fd, const char *path, uint64_t *size)
{
    struct stat facts;
    if (fstat(fd, &facts) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", path);
    *size = (uint64_t)facts.st_size;
    return STATUS_OK;
}

Status file_checksum(int fd, const char *path, uint64_t *checksum)
{
    char piece[PIECE];
    uint64_t size = 0;
    TRY(find_size(fd, path, &size));
    *checksum = 0;
    for (uint64_t at = 0; at < size; at += PIECE) {
        const uint64_t bytes = min_u64(PIECE, size - at);
        TRY(file_read_at(fd, path, piece, bytes, at));
        *checksum = XXH64(piece, bytes, *checksum);
    }
    return STATUS_OK;
}

Status file_is_remnant(int part, int whole, const char *path, bool *is_remnant)
{
    static const char zeros[PAGE];
    char pages[2][PAGE];
    uint64_t size = 0, whole_size = 0;
    TRY(find_size(part, path, &size));
    if (whole >= 0)
        TRY(find_size(whole, path, &whole_size));
    *is_remnant = true;
    for (uint64_t at = 0; *is_remnant && at < size; at += PAGE) {
        const uint64_t bytes = min_u64(PAGE, size - at);
        TRY(file_read_at(part, path, pages[0], bytes, at));
        if (memcmp(pages[0], zeros, bytes) == 0)
            continue;
        *is_remnant = at + bytes <= whole_size;
        if (*is_remnant)
            TRY(file_read_at(whole, path, pages[1], bytes, at));
        *is_remnant = *is_remnant && memcmp(pages[0], pages[1], bytes) == 0;
    }
    return STATUS_OK;
}

Status file_copy(int from, int to, const char *path, uint64_t *size)
{
    char piece[PIECE];
    TRY(find_size(from, path, size));
    for (uint64_t at = 0; at < *size; at += PIECE) {
        const uint64_t bytes = min_u64(PIECE, *size - at);
        TRY(file_read_at(from, path, piece, bytes, at));
        TRY(file_write_at(to, path, piece, bytes, at));
    }
    return STATUS_OK;
}
