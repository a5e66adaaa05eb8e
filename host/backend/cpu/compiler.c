#include "backend/cpu/internal.h"

#include "core/cache.h"
#include "core/device_source.h"
#include "core/file.h"
#include "core/float_mode.h"
#include "core/folder.h"
#include "core/process.h"
#include "core/status.h"
#include "core/trace.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <sys/wait.h>
#include <unistd.h>

/* A private folder for one compilation. Neither it nor the compiler outlives this process, however
 * that ends. */

typedef struct {
    char folder[4000], source[4096], library[4096], log[4096];
    pid_t guard; /* the process that cleans up if this one ends, or 0 */
    int pipe;    /* whose closing tells it so */
} Workshop;

/* Reading ends only when this process does. The compiler is in the guard's process group. */
#define GUARD_SCRIPT                                                                               \
    "trap '' HUP TERM; read -r line; kill -s TERM 0; command -p rm -rf -- \"$TMPDIR\"; "           \
    "kill -s KILL 0"

/* In the process group `group`, or a new one for 0, so that Ctrl-C is for the caller to handle.
 * `input` may be -1. */
static int start(const Workshop *shop, const char *const *arguments, int input, pid_t group,
                 pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input < 0)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    else
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, input < 0 ? shop->log : "/dev/null",
                                     O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);

    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setpgroup(&attributes, group);
    posix_spawnattr_setsigmask(&attributes, &none);

    char setting[sizeof shop->folder + 8];
    snprintf(setting, sizeof setting, "TMPDIR=%s", shop->folder);
    const int error = environment_spawn(child, &actions, &attributes, arguments, setting);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* A program that ignores SIGCHLD gets no exit status, and so 0. */
static int await_exit(pid_t child)
{
    int exit_status = 0;
    while (waitpid(child, &exit_status, 0) < 0 && errno == EINTR)
        continue;
    return exit_status;
}

/* Compiling works without one too. */
static void start_guard(Workshop *shop)
{
    static const char *const arguments[] = {"/bin/sh", "-c", GUARD_SCRIPT, NULL};
    int ends[2];
    pid_t guard;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    if (start(shop, arguments, ends[0], 0, &guard) == 0) {
        shop->guard = guard;
        shop->pipe = ends[1];
    } else {
        close(ends[1]);
    }
    close(ends[0]);
}

/* Refuses a `parent` in which other users could interfere. */
static Status workshop_open(Workshop *shop, const char *parent, const char *library_name)
{
    char resolved[PATH_MAX];
    TRY(trust_folder(parent, resolved));
    errno = ENAMETOOLONG;
    if (snprintf(shop->folder, sizeof shop->folder, "%s/" CACHE_TEMPORARY_PREFIX "XXXXXX",
                 resolved) >= (int)sizeof shop->folder ||
        !mkdtemp(shop->folder))
        return FAIL_ERRNO(STATUS_FAILED, "cannot compile in %s", parent);
    snprintf(shop->source, sizeof shop->source, "%s/kernel.c", shop->folder);
    snprintf(shop->library, sizeof shop->library, "%s/%s.so", shop->folder, library_name);
    snprintf(shop->log, sizeof shop->log, "%s/log", shop->folder);
    shop->guard = 0;
    start_guard(shop);
    return STATUS_OK;
}

/* Runs a compiler, which is to make `library`. An error quotes its output. */
static Status workshop_run(const Workshop *shop, const char *const *arguments)
{
    pid_t child;
    errno = start(shop, arguments, -1, shop->guard, &child);
    if (errno)
        return FAIL_ERRNO(STATUS_FAILED, "cannot run %s", arguments[0]);
    if (await_exit(child) == 0 && access(shop->library, R_OK) == 0)
        return STATUS_OK;
    Text log = {0};
    file_read_all(shop->log, 64 * MIB, &log);
    const Status status = FAIL(STATUS_FAILED, "%s could not compile a kernel: %.300s", arguments[0],
                               log.length ? log.data : "it gave no reason");
    text_free(&log);
    return status;
}

static void workshop_close(const Workshop *shop)
{
    folder_remove(shop->folder);
    if (shop->guard) {
        kill(shop->guard, SIGKILL);
        await_exit(shop->guard);
        close(shop->pipe);
    }
}

#define LARGEST_LIBRARY (64 * MIB)

/* The source is in vectors already, and -O1 builds it in half the time of -O2. Naming instruction
 * sets, rather than -march=native, keeps a cache that unlike machines share safe. These follow CC's
 * own options, and so overrule them. */
#define COMMON_FLAGS                                                                               \
    "-O1 -std=gnu11 -fno-fast-math -ffp-contract=off -fno-math-errno -fno-strict-aliasing "        \
    "-fwrapv "                                                                                     \
    "-w -pipe -fPIC -shared -nostdlib -fno-stack-protector -fno-asynchronous-unwind-tables"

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

static Status run_compiler(const Compiler *compiler, const Workshop *shop)
{
    const Text *command = &compiler->command;
    LIST(const char *) words = {0};
    bool listed = true;
    for (size_t at = 0; listed && at < command->length; at += strlen(command->data + at) + 1)
        listed = LIST_PUSH(words, command->data + at);
    listed = listed && LIST_PUSH(words, shop->source) && LIST_PUSH(words, "-o") &&
             LIST_PUSH(words, shop->library) && LIST_PUSH(words, NULL);
    const Status status = listed ? workshop_run(shop, words.items) : FAIL_NO_MEMORY();
    free((void *)words.items);
    return status;
}

/* A child that was forked in the middle of dlopen or dlclose would hang in its own first one. */
static Status open_library(const char *path, void **library)
{
    DEFAULT_FLOAT_MODE; /* CC may have linked in a constructor that flushes subnormals */
    fork_hold_off();
    *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    fork_allow();
    return *library ? STATUS_OK
                    : FAIL(STATUS_FAILED, "cannot load a compiled kernel: %s", dlerror());
}

/* gcc would otherwise copy the file's path into its assembly, without escaping it. */
static Status write_source(const char *path, const Text *source)
{
    Text text = {0};
    text_append(&text, "#line 1 \"kernel.c\"\n");
    text_append_bytes(&text, source->data, source->length);
    device_source_append(&text, "cpu/arithmetic_check.h");
    Status status = text_status(&text);
    if (status == STATUS_OK)
        status = file_replace(path, text.data, text.length, false);
    text_free(&text);
    return status;
}

/* `built` gets the library's bytes, if they can be read. */
static Status build_in(const char *parent, const Compiler *compiler, const Text *source,
                       CacheKey key, void **library, Text *built)
{
    Workshop shop;
    TRY(workshop_open(&shop, parent, key.hex));
    Status status = write_source(shop.source, source);
    if (status == STATUS_OK)
        status = run_compiler(compiler, &shop);
    if (status == STATUS_OK)
        status = open_library(shop.library, library);
    if (status == STATUS_OK && file_read_all(shop.library, LARGEST_LIBRARY, built) != STATUS_OK)
        text_free(built);
    workshop_close(&shop);
    return status;
}

/* A folder may be full, over its quota or unable to run programs, which only trying shows. If none
 * serves, the error is that of /tmp, which is there on every system. */
static Status build_anywhere(const Compiler *compiler, const Text *source, CacheKey key,
                             void **library, Text *built)
{
    Text cache = {0};
    const char *const parents[] = {cache_folder(CPU_CACHE, &cache) == STATUS_OK ? cache.data : NULL,
                                   environment_get("TMPDIR"), "/tmp"};
    Status status = STATUS_FAILED;
    for (size_t i = 0; i < COUNT_OF(parents) && status != STATUS_OK; i++) {
        if (parents[i])
            status = build_in(parents[i], compiler, source, key, library, built);
    }
    text_free(&cache);
    if (status == STATUS_OK)
        return STATUS_OK;
    const Error error = *error_last();
    if (build_in("/dev/shm", compiler, source, key, library, built) == STATUS_OK)
        return STATUS_OK;
    *error_last() = error;
    return STATUS_FAILED;
}

static bool has_strict_arithmetic(void *library)
{
    int (*check)(void);
    *(void **)&check = dlsym(library, "arithmetic_is_strict");
    return check && check();
}

static Status build(const Compiler *compiler, const Text *source, CacheKey key, void **library)
{
    Text built = {0};
    TRY(build_anywhere(compiler, source, key, library, &built));
    const bool strict = has_strict_arithmetic(*library);
    if (strict && built.length)
        cache_store(CPU_CACHE, key, built.data, built.length); /* failing only costs time later */
    text_free(&built);
    if (strict)
        return STATUS_OK;
    compiler_unload(*library);
    *library = NULL;
    return FAIL(STATUS_FAILED, "%s relaxes floating-point arithmetic, in spite of -fno-fast-math",
                compiler->command.data);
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
