/* Opens a page in libtiff, as if it were a file's only one, and collects libtiff's messages. */
#include "io/tiff/pages.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

Libtiff libtiff;
static OptionalLibrary library =
    OPTIONAL_LIBRARY(OFFLOAD_TIFF_LIBRARY, "libtiff-dev", libtiff, TIFF_SYMBOLS);

/* The page on which this thread is calling libtiff. */
static _Thread_local Page *entered;

/* Some decoders only warn where they make up pixels, so their warnings count as errors, but for
 * these. */
static bool is_harmless(const char *warning)
{
    static const char *const phrases[] = {"Old-style LZW", "old-style JPEG", "progressive mode",
                                          "JPEG strip size exceeds", "not terminated with EOI"};
    for (size_t i = 0; i < COUNT_OF(phrases); i++) {
        if (strstr(warning, phrases[i]))
            return true;
    }
    return false;
}

/* False if the message is for another of libtiff's users. */
__attribute__((format(printf, 2, 0))) static bool note(bool is_warning, const char *format,
                                                       va_list arguments)
{
    Page *page = entered;
    if (page && !page->complaint[0] && !(is_warning && (!page->tiff || is_harmless(format))))
        vsnprintf(page->complaint, sizeof page->complaint, format, arguments);
    return page != NULL;
}

void tiff_library_enter(Page *page)
{
    entered = page;
    page->complaint[0] = '\0';
    errno = 0;
}

Status tiff_library_leave(Page *page, bool succeeded)
{
    entered = NULL;
    if (succeeded && !page->complaint[0])
        return STATUS_OK;
    if (errno == ENOMEM)
        return FAIL_NO_MEMORY();
    if (errno == EIO)
        return FAIL_ERRNO(STATUS_FAILED, "cannot read %s", page->file->path);
    page->complaint[strcspn(page->complaint, "\n")] = '\0';
    return tiff_damaged(page->file, page->directory.number,
                        page->complaint[0] ? page->complaint : "libtiff cannot read it");
}

static bool is_within(uint64_t position, uint64_t start, uint64_t size)
{
    return position >= start && position - start < size;
}

static tmsize_t read_bytes(thandle_t handle, void *data, tmsize_t wanted)
{
    Page *page = handle;
    const TiffFile *file = page->file;
    const Directory *directory = &page->directory;
    const size_t word = file->is_big ? 8 : 4;
    uint64_t size = (uint64_t)wanted;
    if (!page->tiff && is_within(page->position, 0, 2 * word)) {
        unsigned char header[sizeof file->header];
        const uint64_t first = file->swapped
                                   ? __builtin_bswap64(directory->offset) >> (64 - 8 * word)
                                   : directory->offset;
        memcpy(header, file->header, word);
        memcpy(header + word, &first, word);
        size = min_u64(size, 2 * word - page->position);
        memcpy(data, header + page->position, size);
    } else if (!page->tiff && is_within(page->position, directory->offset, directory->kept_size)) {
        const uint64_t start = page->position - directory->offset;
        size = min_u64(size, directory->kept_size - start);
        memcpy(data, directory->kept + start, size);
    } else {
        size = min_u64(size, file->size - min_u64(page->position, file->size));
        if (file_read_at(file->fd, file->path, data, size, page->position) != STATUS_OK)
            return 0;
    }
    page->position += size;
    return (tmsize_t)size;
}

static toff_t seek(thandle_t handle, toff_t offset, int from)
{
    Page *page = handle;
    page->position = offset + (from == SEEK_CUR   ? page->position
                               : from == SEEK_END ? page->file->size
                                                  : 0);
    return page->position;
}

static toff_t size_of_file(thandle_t handle)
{
    return ((const Page *)handle)->file->size;
}

static int leave_open(thandle_t handle)
{
    (void)handle;
    return 0;
}

/* Not mapped; strips as they are stored; their places read only as they are needed. It never
 * writes, but needs a function for that. */
#define CLIENT(page)                                                                               \
    "TIFF", "rmcO", page, read_bytes, read_bytes, seek, leave_open, size_of_file, NULL, NULL

#ifdef HAS_LOCAL_HANDLERS

__attribute__((format(printf, 4, 0))) static int handle_message(TIFF *tiff, void *is_warning,
                                                                const char *module,
                                                                const char *format,
                                                                va_list arguments)
{
    (void)tiff, (void)module;
    note(is_warning != NULL, format, arguments);
    return 1; /* so that the process's handlers are not called */
}

static TIFF *open_quietly(Page *page)
{
    TIFFOpenOptions *options = libtiff.TIFFOpenOptionsAlloc();
    if (!options)
        return NULL;
    libtiff.TIFFOpenOptionsSetErrorHandlerExtR(options, handle_message, NULL);
    libtiff.TIFFOpenOptionsSetWarningHandlerExtR(options, handle_message, page);
    TIFF *tiff = libtiff.TIFFClientOpenExt(CLIENT(page), options);
    libtiff.TIFFOpenOptionsFree(options);
    return tiff;
}

#else

/* These versions have only the process's handlers. Ours pass on to the earlier ones whatever is not
 * about our pages. */
static struct {
    TIFFErrorHandler plain;
    TIFFErrorHandlerExt extended;
} earlier[2];
static bool has_handlers;

#define DEFINE_HANDLERS(name, is_warning)                                                          \
    __attribute__((format(printf, 2, 0))) static void name(const char *module, const char *format, \
                                                           va_list arguments)                      \
    {                                                                                              \
        if (!note(is_warning, format, arguments) && earlier[is_warning].plain)                     \
            earlier[is_warning].plain(module, format, arguments);                                  \
    }                                                                                              \
    static void name##_extended(thandle_t handle, const char *module, const char *format,          \
                                va_list arguments)                                                 \
    {                                                                                              \
        if (!entered && earlier[is_warning].extended)                                              \
            earlier[is_warning].extended(handle, module, format, arguments);                       \
    }

DEFINE_HANDLERS(handle_error, false)
DEFINE_HANDLERS(handle_warning, true)

static void install_handlers(void)
{
    earlier[false].plain = libtiff.TIFFSetErrorHandler(handle_error);
    earlier[false].extended = libtiff.TIFFSetErrorHandlerExt(handle_error_extended);
    earlier[true].plain = libtiff.TIFFSetWarningHandler(handle_warning);
    earlier[true].extended = libtiff.TIFFSetWarningHandlerExt(handle_warning_extended);
    has_handlers = true;
}

/* libtiff stays loaded if this library is unloaded. */
__attribute__((destructor)) static void remove_handlers(void)
{
    if (!has_handlers)
        return;
    libtiff.TIFFSetErrorHandler(earlier[false].plain);
    libtiff.TIFFSetErrorHandlerExt(earlier[false].extended);
    libtiff.TIFFSetWarningHandler(earlier[true].plain);
    libtiff.TIFFSetWarningHandlerExt(earlier[true].extended);
}

static TIFF *open_quietly(Page *page)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handlers);
    return libtiff.TIFFClientOpen(CLIENT(page));
}

#endif

Status tiff_library_load(const char *path)
{
    return optional_library_load(&library, path);
}

Status tiff_library_open(Page *page)
{
    tiff_library_enter(page);
    page->position = 0;
    page->tiff = open_quietly(page);
    return tiff_library_leave(page, page->tiff != NULL);
}

void tiff_page_close(Page *page)
{
    if (page->tiff)
        libtiff.TIFFClose(page->tiff);
    page->tiff = NULL;
}
