#include "backend/cpu/internal.h"
#include "core/cache.h"
#include "core/device_source.h"
#include "core/file.h"
#include "core/float_mode.h"
#include "core/folder.h"
#include "core/process.h"
#include "core/trace.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

    SCOPED_TEXT probe = {0};
    void *library;
    text_append(&probe, "int probe(void) { return 0; }\n");
    TRY(compiler_load(compiler, &probe, &library));
    compiler_unload(library);
    return STATUS_OK;
}

void compiler_free(Compiler *compiler)
{
    text_free(&compiler->command);
    text_free(&compiler->identity);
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

/* One compilation, in a temporary folder. */
typedef struct {
    const Compiler *compiler;
    const Text *source;
    CacheKey key;
    void **library;
    Text built; /* the library's bytes, if they can be read */
} Compilation;

/* gcc would otherwise copy the file's path into its assembly, without escaping it. */
static Status write_source(const char *path, const Text *source)
{
    SCOPED_TEXT text = {0};
    text_append(&text, "#line 1 \"kernel.c\"\n");
    text_append_bytes(&text, source->data, source->length);
    device_source_append(&text, "cpu/arithmetic_check.h");
    TRY(text_status(&text));
    return file_replace(path, text.data, text.length, false);
}

/* Gives 0 or an errno. */
static int start_compiler(const Text *command, const char *folder, const char *source,
                          const char *library, int output, pid_t group, pid_t *child)
{
    LIST(const char *) words = {0};
    bool listed = true;
    for (size_t at = 0; listed && at < command->length; at += strlen(command->data + at) + 1)
        listed = LIST_PUSH(words, command->data + at);
    listed = listed && LIST_PUSH(words, source) && LIST_PUSH(words, "-o") &&
             LIST_PUSH(words, library) && LIST_PUSH(words, NULL);
    const int error = listed ? child_start(words.items, folder, -1, output, group, child) : ENOMEM;
    free((void *)words.items);
    return error;
}

static Status compile(Compilation *work, const char *folder, pid_t group)
{
    const Text *command = &work->compiler->command;
    char source[PATH_MAX], library[PATH_MAX], log[PATH_MAX];
    snprintf(source, sizeof source, "%s/kernel.c", folder);
    snprintf(library, sizeof library, "%s/%s.so", folder, work->key.hex);
    snprintf(log, sizeof log, "%s/log", folder);
    TRY(write_source(source, work->source));
    pid_t child;
    SCOPED_FD output = open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (output < 0 ||
        (errno = start_compiler(command, folder, source, library, output, group, &child)))
        return FAIL_ERRNO(STATUS_FAILED, "cannot run %s", command->data);
    if (child_wait(child) != 0 || access(library, R_OK) != 0) {
        SCOPED_TEXT words = {0};
        file_read_all(log, 64 * MIB, &words);
        return FAIL(STATUS_FAILED, "%s could not compile a kernel: %.300s", command->data,
                    words.length ? words.data : "it gave no reason");
    }
    TRY(open_library(library, work->library));
    if (file_read_all(library, LARGEST_LIBRARY, &work->built) != STATUS_OK)
        text_free(&work->built);
    return STATUS_OK;
}

/* Neither the folder nor the compiler outlives this process, however that ends: a shell waits for
 * the pipe to close, and the compiler is in its process group. Compiling works without it too. */
static Status compile_under_guard(const char *folder, void *compilation)
{
    static const char script[] = "trap '' HUP TERM; read -r line; kill -s TERM 0; "
                                 "command -p rm -rf -- \"$TMPDIR\"; kill -s KILL 0";
    static const char *const shell[] = {"/bin/sh", "-c", script, NULL};
    int ends[2] = {-1, -1};
    pid_t guard;
    if (pipe2(ends, O_CLOEXEC) != 0 || child_start(shell, folder, ends[0], -1, 0, &guard) != 0)
        guard = 0;
    close_if_open(&ends[0]);
    const Status status = compile(compilation, folder, guard);
    folder_remove(folder);
    if (guard) {
        kill(guard, SIGKILL);
        child_wait(guard);
    }
    close_if_open(&ends[1]);
    return status;
}

static Status build(const Compiler *compiler, const Text *source, CacheKey key, void **library)
{
    Compilation work = {compiler, source, key, .library = library};
    TRY(folder_try_temporary(NULL, CPU_CACHE, CACHE_TEMPORARY_PREFIX, compile_under_guard, &work));
    SCOPED_TEXT built = work.built;
    int (*is_strict)(void);
    *(void **)&is_strict = dlsym(*library, "arithmetic_is_strict");
    if (!is_strict || !is_strict()) {
        compiler_unload(*library);
        *library = NULL;
        return FAIL(STATUS_FAILED,
                    "%s relaxes floating-point arithmetic, in spite of -fno-fast-math",
                    compiler->command.data);
    }
    if (built.length)
        cache_store(CPU_CACHE, key, built.data, built.length); /* failing only costs time later */
    return STATUS_OK;
}

Status compiler_load(const Compiler *compiler, const Text *source, void **library)
{
    TRACE("compile");
    TRY(text_status(source));
    SCOPED_TEXT recipe = {0}, path = {0}, content = {0};
    text_append_bytes(&recipe, compiler->identity.data, compiler->identity.length);
    text_append_bytes(&recipe, source->data, source->length);
    TRY(text_status(&recipe));
    const CacheKey key = cache_key(&recipe);
    if (cache_path(CPU_CACHE, key, &path) == STATUS_OK && cache_load_from(path.data, &content) &&
        open_library(path.data, library) == STATUS_OK)
        return STATUS_OK;
    return build(compiler, source, key, library);
}

void compiler_unload(void *library)
{
    fork_hold_off();
    dlclose(library);
    fork_allow();
}
