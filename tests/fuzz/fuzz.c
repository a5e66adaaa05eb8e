#include "fuzz.h"

#include "core/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: broken contract: %s\nthe last error: %s\n", file, line, condition,
            error_last()->message);
    abort();
}

Status fuzz_run(FuzzTarget *target, Bytes input)
{
    error_last()->message[0] = '\0';
    const Status status = target(input);
    REQUIRE(status == STATUS_OK || (status == STATUS_INVALID && error_last()->message[0]));
    return status;
}

size_t take_choice(Bytes *input, size_t count)
{
    if (!input->size)
        return 0;
    input->size--;
    return (unsigned char)(*input->data++ - '0') % count;
}

Bytes take_until(Bytes *input, char separator)
{
    const char *found = memchr(input->data, separator, input->size);
    const Bytes taken = {input->data, found ? (size_t)(found - input->data) : input->size};
    const size_t used = taken.size + (found != NULL);
    *input = (Bytes){input->data + used, input->size - used};
    return taken;
}

char *bytes_to_string(Bytes bytes)
{
    char *string = strndup(bytes.data, bytes.size);
    REQUIRE(string);
    return string;
}

Bytes text_bytes(const Text *text)
{
    REQUIRE(!text->failed);
    return (Bytes){text_string(text), text->length};
}

void append_little_endian(Text *text, uint64_t value, int size)
{
    for (; size > 0; size--, value >>= 8)
        text_append_bytes(text, &(uint8_t){(uint8_t)value}, 1);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_scratch(void)
{
    nftw(scratch_folder(), remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
    static char folder[PATH_MAX / 2];
    if (folder[0])
        return folder;
    const char *parent = getenv("TMPDIR");
    snprintf(folder, sizeof folder - 1, "%s/offload-fuzz-XXXXXX", parent ? parent : "/tmp");
    /* What the readers spool goes there too. */
    REQUIRE(mkdtemp(folder) && setenv("TMPDIR", folder, 1) == 0 && atexit(remove_scratch) == 0);
    folder[strlen(folder)] = '/';
    return folder;
}

const char *scratch_write(const char *name, Bytes content)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", scratch_folder(), name);
    /* With O_TRUNC, ext4 would flush the file at each close. */
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    REQUIRE(fd >= 0 && file_write_at(fd, path, content.data, content.size, 0) == STATUS_OK);
    REQUIRE(ftruncate(fd, (off_t)content.size) == 0 && close(fd) == 0);
    return path;
}
