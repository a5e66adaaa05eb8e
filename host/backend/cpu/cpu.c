#include "backend/cpu/cpu.h"

#include "backend/cpu/internal.h"
#include "core/process.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static DeviceInfo describe(const char *instructions)
{
    DeviceInfo info = {.id = "cpu", .kind = "cpu", .available = true};
    char processor[64];
    machine_processor_name(processor, sizeof processor);
    snprintf(info.name, sizeof info.name, "%s (%s)", processor, instructions);
    const Tier tier = tier_find();
    info.blocks = tier_block_names(&tier);
    return info;
}

#define WITHOUT_COMPILER "interpreted, for want of a compiler"

static Status list(DeviceList *devices)
{
    SCOPED(compiler_free) Compiler compiler;
    const bool compiles = compiler_find(&compiler) == STATUS_OK;
    const DeviceInfo info = describe(compiles ? simd_name(compiler.simd) : WITHOUT_COMPILER);
    return LIST_PUSH(*devices, info) ? STATUS_OK : FAIL_NO_MEMORY();
}

void cpu_close(Device *device)
{
    CpuDevice *cpu = (CpuDevice *)device;
    compiler_free(&cpu->compiler);
    multiplier_free(&cpu->multiplier);
    free(cpu->chains.items);
    free(cpu->scratch);
    free(cpu);
}

static Status open_without_compiler(const DeviceOptions *options, Device **device)
{
    const Error reason = *error_last();
    TRY(fallback_open(options, device));
    (*device)->info = describe(WITHOUT_COMPILER);
    snprintf(
        (*device)->notice, sizeof(*device)->notice,
        "the cpu falls back to its slower interpreter, since it has no working C compiler: %.500s. "
        "Install gcc or clang, or set CC, for full speed",
        reason.message);
    return STATUS_OK;
}

static Status check_simd_setting(void)
{
    static const char *const caps[] = {"", "baseline", "avx2", "avx512", "neon", NULL};
    const char *cap = environment_get("OFFLOAD_SIMD");
    if (!cap || name_index(caps, cap) >= 0)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "OFFLOAD_SIMD is \"%s\"; set it to baseline, avx2, avx512 or neon, or unset it",
                cap);
}

static Status open_device(const char *selector, const DeviceOptions *options, Device **device)
{
    if (selector)
        return FAIL(STATUS_INVALID, "there is no device `cpu:%s`; use `cpu`, with --threads",
                    selector);
    TRY(check_simd_setting());
    CpuDevice *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return FAIL_NO_MEMORY();
    if (compiler_find(&cpu->compiler) != STATUS_OK) {
        cpu_close(&cpu->base);
        return error_last()->no_memory ? STATUS_FAILED : open_without_compiler(options, device);
    }
    /* A flat tile of generated inputs fits the second-level cache, and a row of a tile's column
     * sums the first. */
    cpu->base = (Device){.backend = &cpu_backend,
                         .info = describe(simd_name(cpu->compiler.simd)),
                         .has_float64 = true,
                         .gathers = true,
                         .borrows_host_memory = true,
                         .queue_count = CPU_QUEUES,
                         .tile_limits = {.rows = 256,
                                         .columns = 1024,
                                         .flat_columns = 8192,
                                         .follows_last_axes = true,
                                         .streaming_columns = 4096,
                                         .streaming_flat_columns = 32768}};
    cpu->pool = options->pool;
    cpu->multiplier = multiplier_create(options->pool);
    device_check_cache(&cpu->base, CPU_CACHE);
    *device = &cpu->base;
    return STATUS_OK;
}

static void release(Device *device, Module *module)
{
    (void)device;
    if (module->is_product) {
        multiplier_release(module);
        return;
    }
    CpuModule *loaded = (CpuModule *)module;
    for (size_t i = 0; i < loaded->count; i++)
        free(loaded->kernels[i].operands);
    if (loaded->library)
        compiler_unload(loaded->library);
    free(loaded);
}

static Status find_kernel(void *library, const Program *program, size_t index, CpuKernel *kernel)
{
    char name[48];
    snprintf(name, sizeof name, CPU_KERNEL_NAME, index);
    void *symbol = dlsym(library, name);
    if (!symbol)
        return FAIL(STATUS_FAILED, "a compiled kernel lacks %s; clear the cache folder", name);
    memcpy(&kernel->run, &symbol, sizeof symbol);
    kernel->instruction_count = program->instruction_count;
    kernel->operand_count = program->operand_count;
    kernel->operands = calloc(program->operand_count + 1, sizeof *program->operands);
    if (!kernel->operands)
        return FAIL_NO_MEMORY();
    for (uint32_t k = 0; k < program->operand_count; k++) {
        kernel->operands[k] = program->operands[k];
        if (program->operands[k].role == ROLE_RANDOM)
            kernel->random_bytes += operand_element_size(&program->operands[k]);
        else if (operand_has_scope(&program->operands[k], SCOPE_COLUMN))
            kernel->column_bytes += program->operands[k].part_size;
    }
    return STATUS_OK;
}

static Status prepare(Device *device, const Program *programs, size_t count, Module **module)
{
    const Compiler *compiler = &((CpuDevice *)device)->compiler;
    CpuModule *loaded = calloc(1, sizeof *loaded + count * sizeof *loaded->kernels);
    if (!loaded)
        return FAIL_NO_MEMORY();
    loaded->count = count;
    SCOPED_TEXT source = {0};
    cpu_source_write(&source, programs, count, compiler->simd);
    Status status = compiler_load(compiler, &source, &loaded->library);
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        status = find_kernel(loaded->library, &programs[i], i, &loaded->kernels[i]);
    if (status == STATUS_OK)
        *module = (Module *)loaded;
    else
        release(device, (Module *)loaded);
    return status;
}

/* Products need no compiler. */
Status cpu_prepare_gemm(Device *device, const GemmForm *form, GemmPlan *plan, Module **module)
{
    return multiplier_prepare(&((CpuDevice *)device)->multiplier, form, plan, module);
}

Status cpu_wait(Device *device, int queue, DeviceTimes *times)
{
    DeviceTimes *own = &((CpuDevice *)device)->times[queue];
    if (times) {
        times->kernel_seconds += own->kernel_seconds;
        times->transfer_seconds += own->transfer_seconds;
        times->launches += own->launches;
    }
    *own = (DeviceTimes){0};
    return STATUS_OK;
}

const Backend cpu_backend = {.list = list,
                             .open = open_device,
                             .close = cpu_close,
                             .prepare = prepare,
                             .prepare_gemm = cpu_prepare_gemm,
                             .release = release,
                             .launch = cpu_launch,
                             .wait = cpu_wait};
