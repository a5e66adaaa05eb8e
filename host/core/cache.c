#include "core/cache.h"

#include "core/file.h"
#include "core/folder.h"
#include "core/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

/* Keeps a folder of the cache within 256 MiB, by removing the entries that were used longest ago.
 *
 * Each first digit of a key has a sixteenth of that, so a new entry is weighed against only a
 * sixteenth of the rest. Use is told by the file system's access times, which costs a cached job
 * nothing. No lock is needed: a removed entry stays loaded, and one that is missed is rebuilt. */

#define SHARE_BYTES (256 * MIB / 16)
#define BLOCK_BYTES (4 * KIB)
enum { ABANDONED_SECONDS = 24 * 3600 };

typedef struct {
    CacheKey key;
    time_t used_at;
    uint64_t bytes;
} Entry;

static int latest_first(const void *a, const void *b)
{
    const time_t first = ((const Entry *)a)->used_at, second = ((const Entry *)b)->used_at;
    return (first < second) - (first > second);
}

static bool is_key(const char *name)
{
    const size_t digits = strspn(name, "0123456789abcdef");
    return digits == sizeof(CacheKey) - 1 && !name[digits];
}

/* A pending file's hidden name has a dot in front. */
static void remove_if_abandoned(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat facts;
    if (string_starts_with(name + (*name == '.'), CACHE_TEMPORARY_PREFIX) &&
        snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path &&
        lstat(path, &facts) == 0 && time(NULL) - facts.st_mtime > ABANDONED_SECONDS)
        folder_remove(path);
}

/* Makes room for an entry of `bytes`, and removes what killed processes have left. */
static void cache_prune(const char *folder, CacheKey key, uint64_t bytes)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return;
    SCOPED_MEMORY LIST(Entry) entries = {0};
    for (const struct dirent *found; (found = readdir(listing));) {
        const char *name = found->d_name;
        struct stat facts;
        remove_if_abandoned(folder, name);
        if (*name != *key.hex || !is_key(name) || strcmp(name, key.hex) == 0 ||
            fstatat(dirfd(listing), name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        Entry entry = {.used_at = facts.st_atime > facts.st_mtime ? facts.st_atime : facts.st_mtime,
                       .bytes = round_up((uint64_t)facts.st_size, BLOCK_BYTES)};
        memcpy(entry.key.hex, name, sizeof entry.key.hex);
        if (!LIST_PUSH(entries, entry))
            break;
    }
    if (entries.count)
        qsort(entries.items, entries.count, sizeof *entries.items, latest_first);
    uint64_t total = round_up(bytes, BLOCK_BYTES);
    for (size_t i = 0; i < entries.count; i++) {
        total += entries.items[i].bytes;
        if (total > SHARE_BYTES)
            unlinkat(dirfd(listing), entries.items[i].key.hex, 0);
    }
    closedir(listing);
}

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
        const char *value = environment_get(roots[i].variable);
        if (value && *value) {
            text_printf(path, "%s%s", value, roots[i].suffix);
            return STATUS_OK;
        }
    }
    return FAIL(STATUS_FAILED, "there is no cache folder; set OFFLOAD_CACHE_DIR or HOME");
}

Status cache_folder(const char *kind, Text *path)
{
    SCOPED_TEXT folder = {0};
    TRY(append_root(&folder));
    text_printf(&folder, "/%s-" CACHE_FORMAT, kind);
    TRY(text_status(&folder));
    TRY(file_make_folders(folder.data, 0700));
    char resolved[PATH_MAX];
    struct stat facts;
    TRY(trust_folder(folder.data, resolved));
    if (lstat(resolved, &facts) != 0 || !trust_is_private(&facts))
        return FAIL(STATUS_INVALID, "other users can write to %s", resolved);
    text_append(path, resolved);
    return text_status(path);
}

bool cache_is_exposed(const char *kind)
{
    SCOPED_TEXT folder = {0};
    const bool exposed = cache_folder(kind, &folder) == STATUS_INVALID;
    if (exposed)
        error_set(STATUS_INVALID,
                  "kernels are compiled on every run, since %.300s. Correct that, or set "
                  "OFFLOAD_CACHE_DIR to a folder that only you can write to",
                  error_last()->message);
    return exposed;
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

bool cache_load_from(const char *path, Text *content)
{
    struct stat facts;
    const bool found =
        lstat(path, &facts) == 0 && S_ISREG(facts.st_mode) && trust_is_private(&facts) &&
        file_read_all(path, LARGEST_ENTRY, content) == STATUS_OK && strip_checksum(content);
    if (!found)
        text_free(content);
    return found;
}

bool cache_load(const char *kind, CacheKey key, Text *content)
{
    SCOPED_TEXT path = {0};
    return cache_path(kind, key, &path) == STATUS_OK && cache_load_from(path.data, content);
}

Status cache_store(const char *kind, CacheKey key, const void *content, size_t bytes)
{
    const uint64_t checksum = XXH3_64bits(content, bytes);
    SCOPED_TEXT path = {0};
    TRY(cache_folder(kind, &path));
    cache_prune(path.data, key, bytes + sizeof checksum);
    text_printf(&path, "/%s", key.hex);
    TRY(text_status(&path));
    SCOPED_FILE file = {0};
    TRY(pending_file_open(&file, path.data));
    fchmod(file.fd, 0600); /* whatever the umask */
    TRY(file_write_at(file.fd, file.path, content, bytes, 0));
    TRY(file_write_at(file.fd, file.path, &checksum, sizeof checksum, bytes));
    return pending_file_commit(&file, false);
}
