#include "backend/cpu/compiler.h"

#include "backend/cpu/workshop.h"
#include "core/cache.h"
#include "core/device_source.h"
#include "core/environment.h"
#include "core/file.h"
#include "core/float_mode.h"
#include "core/fork.h"
#include "core/trace.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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
