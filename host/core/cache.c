#include "core/cache.h"

#include "core/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define CACHE_FORMAT "v1"
#define LARGEST_ENTRY (256 * MIB)

CacheKey cache_key(const Text *recipe)
{
    const XXH128_hash_t hash = XXH3_128bits(text_string(recipe), recipe->length);
    CacheKey key;
    snprintf(key.hex, sizeof key.hex, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return key;
}

uint64_t string_hash(const char *string)
{
    return string ? XXH3_64bits(string, strlen(string)) : 0;
}

static Status append_root(Text *path)
{
    static const struct {
        const char *variable, *suffix;
    } roots[] = {
        {"OFFLOAD_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/offload"}, {"HOME", "/.cache/offload"}};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char *value = getenv(roots[i].variable);
        if (value && *value) {
            text_printf(path, "%s%s", value, roots[i].suffix);
            return STATUS_OK;
        }
    }
    return FAIL(STATUS_FAILED, "there is no cache folder; set OFFLOAD_CACHE_DIR or HOME");
}

Status cache_folder(const char *kind, Text *path)
{
    const size_t start = path->length;
    TRY(append_root(path));
    text_printf(path, "/%s-" CACHE_FORMAT, kind);
    TRY(text_status(path));
    const char *folder = path->data + start;
    TRY(file_make_folders(folder, 0700));
    struct stat facts;
    if (stat(folder, &facts) != 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot use the cache folder %s", folder);
    if (facts.st_uid != geteuid() || (facts.st_mode & (S_IWGRP | S_IWOTH)))
        return FAIL(STATUS_FAILED, "other users can write to the cache folder %s", folder);
    return STATUS_OK;
}

Status cache_path(const char *kind, CacheKey key, Text *path)
{
    TRY(cache_folder(kind, path));
    text_printf(path, "/%s", key.hex);
    return text_status(path);
}

static bool strip_checksum(Text *content)
{
    uint64_t stored;
    if (content->length < sizeof stored)
        return false;
    content->length -= sizeof stored;
    memcpy(&stored, content->data + content->length, sizeof stored);
    content->data[content->length] = '\0';
    return stored == XXH3_64bits(content->data, content->length);
}

bool cache_load(const char *kind, CacheKey key, Text *content)
{
    Text path = {0};
    const bool found = cache_path(kind, key, &path) == STATUS_OK &&
                       file_read_all(path.data, LARGEST_ENTRY, content) == STATUS_OK &&
                       strip_checksum(content);
    text_free(&path);
    if (!found)
        text_free(content);
    return found;
}

Status cache_store(const char *kind, CacheKey key, const void *content, size_t bytes)
{
    const uint64_t checksum = XXH3_64bits(content, bytes);
    Text path = {0}, entry = {0};
    text_append_bytes(&entry, content, bytes);
    text_append_bytes(&entry, &checksum, sizeof checksum);
    Status status = text_status(&entry);
    if (status == STATUS_OK)
        status = cache_path(kind, key, &path);
    if (status == STATUS_OK)
        status = file_replace(path.data, entry.data, entry.length, false);
    text_free(&path);
    text_free(&entry);
    return status;
}
