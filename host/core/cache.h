/* Compiled kernels kept between runs. A missing, damaged or unwritable cache only costs time. */
#ifndef OFFLOAD_CORE_CACHE_H
#define OFFLOAD_CORE_CACHE_H

#include "core/text.h"

/* Starts the name of a temporary folder among entries. Pruning removes one that is a day old. */
#define CACHE_TEMPORARY_PREFIX "offload-"

typedef struct {
    char hex[33];
} CacheKey;

/* `recipe` must hold everything that the entry depends on: source, options, compiler, device. */
CacheKey cache_key(const Text *recipe);
/* The same on every host; 0 for NULL. */
uint64_t string_hash(const char *string);

/* Appends the path of the folder for `kind`, creating it if need be. It lies under
 * OFFLOAD_CACHE_DIR, or else the XDG cache folder. Entries are executed, so a folder that another
 * user can write to or replace is STATUS_INVALID. The path has no links, and stays safe to use. */
Status cache_folder(const char *kind, Text *path);
/* Whether the folder is refused for that reason. If so, this thread's error has a notice of it. */
bool cache_is_exposed(const char *kind);
/* Appends the path that an entry has, or would have. */
Status cache_path(const char *kind, CacheKey key, Text *path);

/* Fills the empty `content` and returns true if the entry is there, private and intact. */
bool cache_load(const char *kind, CacheKey key, Text *content);
/* The same, given the result of cache_path. */
bool cache_load_from(const char *path, Text *content);
/* The file holds the content, then a checksum, so a shared object loads from it as it is.
 * Entries of the same kind may be removed to make room. */
Status cache_store(const char *kind, CacheKey key, const void *content, size_t bytes);

#endif
