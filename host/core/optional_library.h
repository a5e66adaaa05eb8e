/* A shared library that is loaded on first use, so that jobs without its files neither need it nor
 * wait for it. cmake/optional_libraries.cmake finds its header and its name.
 *
 *     #define ZSTD_SYMBOLS(X) X(ZSTD_decompress) X(ZSTD_isError)
 *     static struct { ZSTD_SYMBOLS(SYMBOL_POINTER) } zstd;
 *     static OptionalLibrary library =
 *         OPTIONAL_LIBRARY(OFFLOAD_ZSTD_LIBRARY, "libzstd-dev", zstd, ZSTD_SYMBOLS);
 */
#ifndef OFFLOAD_CORE_OPTIONAL_LIBRARY_H
#define OFFLOAD_CORE_OPTIONAL_LIBRARY_H

#include "core/status.h"

#include <stdatomic.h>
#include <stddef.h>

typedef struct {
    const char *file, *package;
    const char *const *symbols; /* ends with NULL */
    void *pointers;             /* one for each of them */
    atomic_bool is_loaded;
} OptionalLibrary;

/* A symbol is a function or a variable, or a macro that chooses a version of one. */
#define SYMBOL_POINTER(symbol) __typeof__(symbol) *(symbol);
#define SYMBOL_QUOTED(symbol) #symbol,
#define SYMBOL_NAME(symbol) SYMBOL_QUOTED(symbol)
#define OPTIONAL_LIBRARY(name, debian_package, table, SYMBOLS)                                     \
    {                                                                                              \
        .file = (name), .package = (debian_package),                                               \
        .symbols = (const char *const[]){SYMBOLS(SYMBOL_NAME) NULL}, .pointers = &(table)          \
    }

/* Fills its table, once for all threads. An error names the package, and starts with `path`, the
 * file that needs it. */
Status optional_library_load(OptionalLibrary *library, const char *path);

/* The error of a build that did not find the package. */
Status optional_library_absent(const char *package, const char *path);

#endif
