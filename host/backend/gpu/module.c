/* Programs built into kernels. */
#include "backend/gpu/device.h"

#include <stdio.h>
#include <stdlib.h>

/* A group's bins are private arrays, which a CPU device keeps on a thread's stack. */
#define MOST_BIN_BYTES (2 * MIB)

static Status check_program(const Device *device, const Program *program)
{
    if (!device->has_float64 && program_uses_type(program, TYPE_F64))
        return FAIL(STATUS_INVALID,
                    "%s (%s) has no float64; convert with float32(), or choose another device",
                    device->info.id, device->info.name);
    uint64_t bin_bytes = 0;
    for (uint32_t k = 0; k < program->operand_count; k++) {
        const OperandType *operand = &program->operands[k];
        if (operand->role == ROLE_REDUCTION && operand->scope == SCOPE_BINS)
            bin_bytes += 2 * type_size(operand->type) * operand->bins;
    }
    if (bin_bytes > MOST_BIN_BYTES)
        return FAIL(STATUS_INVALID,
                    "one pass of the formula has more histogram bins than %s can hold; split it "
                    "into two jobs",
                    device->info.id);
    return STATUS_OK;
}

static void release_kernels(GpuModule *module)
{
    for (size_t i = 0; i < module->count; i++)
        opencl_release_kernel(&module->kernels[i].handle);
}

static Status build_kernels(const OpenclDevice *device, KernelShape shape, const Program *programs,
                            GpuModule *module)
{
    SCOPED_TEXT source = {0};
    gpu_append_source(&source, programs, module->count, shape);
    cl_program program;
    TRY(opencl_build(device, &source, "", &program));
    module->group_size = shape.group_size;
    Status status = STATUS_OK;
    for (size_t i = 0; i < module->count && status == STATUS_OK; i++) {
        char name[32];
        snprintf(name, sizeof name, GPU_KERNEL_NAME, i);
        module->kernels[i] =
            (GpuKernel){NULL, programs[i].operand_count, programs[i].parameter_count};
        status = opencl_create_kernel(program, name, &module->kernels[i].handle);
    }
    clReleaseProgram(program); /* its kernels keep it */
    return status;
}

/* The largest group, up to the one they were built for, that all the kernels may fit. */
static uint64_t allowed_group_size(const OpenclTarget *target, const GpuModule *module)
{
    uint64_t allowed = module->group_size;
    for (size_t i = 0; i < module->count; i++) {
        const KernelNeeds needs = opencl_kernel_needs(target, module->kernels[i].handle);
        allowed = min_u64(allowed, needs.most_items);
        if (needs.local_bytes > target->local_memory_bytes)
            allowed = min_u64(allowed, module->group_size / 2);
    }
    return max_u64(allowed, 1);
}

/* Halves the group's size for as long as a built kernel cannot run with it. */
static Status build_to_fit(const OpenclDevice *device, KernelShape shape, const Program *programs,
                           GpuModule *module)
{
    for (;;) {
        TRY(build_kernels(device, shape, programs, module));
        const uint64_t allowed = allowed_group_size(device->target, module);
        if (allowed == shape.group_size)
            return STATUS_OK;
        release_kernels(module);
        while (shape.group_size > allowed)
            shape.group_size /= 2;
    }
}

Status gpu_prepare(Device *device, const Program *programs, size_t count, Module **module)
{
    const GpuDevice *gpu = (GpuDevice *)device;
    count = device->dry ? 0 : count;
    for (size_t i = 0; i < count; i++)
        TRY(check_program(device, &programs[i]));
    GpuModule *built = calloc(1, sizeof *built + count * sizeof *built->kernels);
    if (!built)
        return FAIL_NO_MEMORY();
    built->count = count;
    const Status status =
        count ? build_to_fit(&gpu->opencl, gpu->shape, programs, built) : STATUS_OK;
    if (status == STATUS_OK)
        *module = (Module *)built;
    else
        gpu_release(device, (Module *)built);
    return status;
}

void gpu_release(Device *device, Module *module)
{
    (void)device;
    if (module && !module->is_product)
        release_kernels((GpuModule *)module);
    free(module);
}
