#include "backend/cpu/compiler.h"

#include "core/cache.h"
#include "core/environment.h"
#include "core/file.h"
#include "core/fork.h"
#include "core/trace.h"
#include "core/trust.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LARGEST_LIBRARY (64 * MIB)
enum { MOST_ARGUMENTS = 64 };

/* The source is in vectors already, and -O1 builds it in half the time of -O2. Naming instruction
 * sets, rather than -march=native, keeps a cache that unlike machines share safe. */
#define COMMON_FLAGS                                                                               \
    "-O1 -std=gnu11 -ffp-contract=off -fno-math-errno -fno-strict-aliasing -fwrapv -w -pipe "      \
    "-fPIC "                                                                                       \
    "-shared -nostdlib -fno-stack-protector -fno-asynchronous-unwind-tables"

static const char *const simd_flags[] = {
    [SIMD_BASELINE] = "",
    [SIMD_AVX2] = "-mavx2 -mfma -mtune=haswell",
    [SIMD_AVX512] = "-mavx2 -mfma -mavx512f -mavx512dq -mavx512bw -mavx512vl -mtune=skylake-avx512",
    [SIMD_NEON] = "",
};

static void append_words(Text *command, const char *words)
{
    for (words += strspn(words, " \t"); *words; words += strspn(words, " \t")) {
        const size_t length = strcspn(words, " \t");
        text_append_bytes(command, words, length);
        text_append_bytes(command, "", 1);
        words += length;
    }
}

static bool try_command(Compiler *compiler, const char *command)
{
    struct stat facts;
    command += strspn(command, " \t");
    const int length = (int)strcspn(command, " \t");
    text_clear(&compiler->command);
    if (!file_find_program(command, length, &compiler->command, &facts))
        return false;
    text_append_bytes(&compiler->command, "", 1);
    append_words(&compiler->command, command + length);
    append_words(&compiler->command, COMMON_FLAGS);
    append_words(&compiler->command, simd_flags[compiler->simd]);
    text_printf(&compiler->identity, "%s %lld %lld\n", simd_name(compiler->simd),
                (long long)facts.st_size, (long long)facts.st_mtime);
    text_append_bytes(&compiler->identity, compiler->command.data, compiler->command.length);
    return true;
}

Status compiler_find(Compiler *compiler)
{
    *compiler = (Compiler){.simd = machine_simd()};
    const char *chosen = environment_get("CC");
    if (chosen && *chosen) {
        if (!try_command(compiler, chosen))
            return FAIL(STATUS_FAILED, "CC names `%s`, which is not a program", chosen);
    } else if (!try_command(compiler, "cc") && !try_command(compiler, "gcc") &&
               !try_command(compiler, "clang")) {
        return FAIL(STATUS_FAILED, "there is no cc, gcc or clang on PATH");
    }
    TRY(text_status(&compiler->command));
    TRY(text_status(&compiler->identity));

    Text probe = {0};
    void *library;
    text_append(&probe, "int probe(void) { return 0; }\n");
    const Status status = compiler_load(compiler, &probe, &library);
    text_free(&probe);
    if (status == STATUS_OK)
        compiler_unload(library);
    return status;
}

void compiler_free(Compiler *compiler)
{
    text_free(&compiler->command);
    text_free(&compiler->identity);
}

/* A private folder, and the files of one compilation in it. */
typedef struct {
    char folder[4000], source[4096], library[4096], log[4096];
} Workshop;

static bool make_folder_in(const char *parent, Workshop *shop)
{
    char resolved[PATH_MAX];
    return parent && trust_folder(parent, resolved) == STATUS_OK &&
           snprintf(shop->folder, sizeof shop->folder, "%s/offload-XXXXXX", resolved) <
               (int)sizeof shop->folder &&
           mkdtemp(shop->folder);
}

/* In the cache if possible, since /tmp may forbid executing. */
static Status open_workshop(Workshop *shop, CacheKey key)
{
    Text cache = {0};
    const bool made =
        (cache_folder(CPU_CACHE, &cache) == STATUS_OK && make_folder_in(cache.data, shop)) ||
        make_folder_in(environment_get("TMPDIR"), shop) || make_folder_in("/tmp", shop);
    text_free(&cache);
    if (!made)
        return FAIL(STATUS_FAILED, "there is no folder to compile in, since the cache, TMPDIR and "
                                   "/tmp are unwritable or open to other users");
    snprintf(shop->source, sizeof shop->source, "%s/kernel.c", shop->folder);
    snprintf(shop->library, sizeof shop->library, "%s/%s.so", shop->folder, key.hex);
    snprintf(shop->log, sizeof shop->log, "%s/log", shop->folder);
    return STATUS_OK;
}

static void close_workshop(const Workshop *shop)
{
    unlink(shop->source);
    unlink(shop->library);
    unlink(shop->log);
    rmdir(shop->folder);
}

/* The compiler gets a process group of its own, so that Ctrl-C is for the caller to handle. */
static int start_compiler(const Compiler *compiler, const Workshop *shop, pid_t *child)
{
    const char *arguments[MOST_ARGUMENTS + 4] = {compiler->command.data};
    size_t count = 0;
    for (size_t at = 0; at < compiler->command.length && count < MOST_ARGUMENTS;
         at += strlen(compiler->command.data + at) + 1)
        arguments[count++] = compiler->command.data + at;
    arguments[count++] = shop->source;
    arguments[count++] = "-o";
    arguments[count] = shop->library;

    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, shop->log, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int error = environment_spawn(child, &actions, &attributes, arguments);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static Status run_compiler(const Compiler *compiler, const Workshop *shop)
{
    pid_t child;
    errno = start_compiler(compiler, shop, &child);
    if (errno)
        return FAIL_ERRNO(STATUS_FAILED, "cannot run %s", compiler->command.data);
    /* A program that ignores SIGCHLD gets no exit status; the library's presence tells then. */
    int exit_status = 0;
    while (waitpid(child, &exit_status, 0) < 0 && errno == EINTR)
        continue;
    if (exit_status == 0 && access(shop->library, R_OK) == 0)
        return STATUS_OK;
    Text log = {0};
    file_read_all(shop->log, LARGEST_LIBRARY, &log);
    const Status status = FAIL(STATUS_FAILED, "%s could not compile a kernel: %.300s",
                               compiler->command.data, log.length ? log.data : "it gave no reason");
    text_free(&log);
    return status;
}

/* A child that was forked in the middle of dlopen or dlclose would hang in its own first one. */
static Status open_library(const char *path, void **library)
{
    fork_hold_off();
    *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    fork_allow();
    return *library ? STATUS_OK
                    : FAIL(STATUS_FAILED, "cannot load a compiled kernel: %s", dlerror());
}

static Status build(const Compiler *compiler, const Text *source, CacheKey key, void **library)
{
    Workshop shop;
    TRY(open_workshop(&shop, key));
    Status status = file_replace(shop.source, source->data, source->length, false);
    if (status == STATUS_OK)
        status = run_compiler(compiler, &shop);
    if (status == STATUS_OK)
        status = open_library(shop.library, library);
    Text built = {0};
    if (status == STATUS_OK && file_read_all(shop.library, LARGEST_LIBRARY, &built) == STATUS_OK)
        cache_store(CPU_CACHE, key, built.data, built.length); /* failing only costs time later */
    text_free(&built);
    close_workshop(&shop);
    return status;
}

static bool load_cached(CacheKey key, void **library)
{
    Text content = {0}, path = {0};
    const bool loaded = cache_path(CPU_CACHE, key, &path) == STATUS_OK &&
                        cache_load_from(path.data, &content) &&
                        open_library(path.data, library) == STATUS_OK;
    text_free(&content);
    text_free(&path);
    return loaded;
}

Status compiler_load(const Compiler *compiler, const Text *source, void **library)
{
    TRACE("compile");
    TRY(text_status(source));
    Text recipe = {0};
    text_append_bytes(&recipe, compiler->identity.data, compiler->identity.length);
    text_append_bytes(&recipe, source->data, source->length);
    const Status status = text_status(&recipe);
    const CacheKey key = cache_key(&recipe);
    text_free(&recipe);
    TRY(status);
    return load_cached(key, library) ? STATUS_OK : build(compiler, source, key, library);
}

void compiler_unload(void *library)
{
    fork_hold_off();
    dlclose(library);
    fork_allow();
}
