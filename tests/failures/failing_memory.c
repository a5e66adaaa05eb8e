/* Stand-ins for the calls that need memory or a thread. Jansson's allocations fail too. */
#include "failing.h"

#include <dirent.h>
#include <errno.h>
#include <glob.h>
#include <jansson.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <zlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define ALLOCATES(name, arguments, ...)                                                            \
    WRAP(void *, name, __VA_ARGS__)                                                                \
    {                                                                                              \
        return call_fails(#name) ? NULL : hold(__real_##name arguments);                           \
    }
#define MAY_FAIL(type, name, failure, arguments, ...)                                              \
    WRAP(type, name, __VA_ARGS__)                                                                  \
    {                                                                                              \
        return call_fails(#name) ? (failure) : __real_##name arguments;                            \
    }

ALLOCATES(malloc, (size), size_t size)
ALLOCATES(calloc, (count, size), size_t count, size_t size)
ALLOCATES(aligned_alloc, (alignment, size), size_t alignment, size_t size)
ALLOCATES(strdup, (text), const char *text)
ALLOCATES(strndup, (text, length), const char *text, size_t length)

MAY_FAIL(int, pthread_create, EAGAIN, (thread, attributes, run, argument), void *thread,
         const void *attributes, void *(*run)(void *), void *argument)
MAY_FAIL(FILE *, open_memstream, NULL, (text, length), char **text, size_t *length)
MAY_FAIL(FILE *, fopen64, NULL, (path, mode), const char *path, const char *mode)
MAY_FAIL(DIR *, opendir, NULL, (path), const char *path)
MAY_FAIL(char *, realpath, NULL, (path, resolved), const char *path, char *resolved)
MAY_FAIL(int, glob64, GLOB_NOSPACE, (pattern, flags, on_error, found), const char *pattern,
         int flags, void *on_error, void *found)
MAY_FAIL(int, inflateInit2_, Z_MEM_ERROR, (stream, bits, version, size), void *stream, int bits,
         const char *version, int size)

WRAP(void, free, void *block)
{
    give_back(block);
    __real_free(block);
}

WRAP(void *, realloc, void *block, size_t size)
{
    if (call_fails("realloc"))
        return NULL;
    give_back(block);
    return hold(__real_realloc(block, size));
}

WRAP(void *, reallocarray, void *block, size_t count, size_t size)
{
    if (call_fails("reallocarray"))
        return NULL;
    give_back(block);
    return hold(__real_reallocarray(block, count, size));
}

WRAP(int, posix_memalign, void **block, size_t alignment, size_t size)
{
    const int error =
        call_fails("posix_memalign") ? ENOMEM : __real_posix_memalign(block, alignment, size);
    if (!error)
        hold(*block);
    return error;
}

WRAP(int, asprintf, char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = call_fails("asprintf") ? -1 : vasprintf(text, format, arguments);
    va_end(arguments);
    if (length >= 0)
        hold(*text);
    return length;
}

WRAP(void *, mmap64, void *place, size_t bytes, int access, int flags, int fd, off64_t offset)
{
    void *mapping =
        call_fails("mmap") ? MAP_FAILED : __real_mmap64(place, bytes, access, flags, fd, offset);
    return mapping == MAP_FAILED || (flags & MAP_FIXED) ? mapping : hold(mapping);
}

WRAP(int, munmap, void *mapping, size_t bytes)
{
    give_back(mapping);
    return __real_munmap(mapping, bytes);
}

__attribute__((constructor)) static void redirect_jansson(void)
{
    json_set_alloc_funcs(__wrap_malloc, __wrap_free);
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */
