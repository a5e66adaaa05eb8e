#include "backend/opencl/device.h"

#include "backend/opencl/drivers.h"
#include "core/cache.h"
#include "core/file.h"
#include "core/float_mode.h"
#include "core/trace.h"

#include <stdlib.h>

/* For options that reach a driver in some way that drivers.h does not know. */
#define STRICT_ARITHMETIC                                                                          \
    "#if defined __FAST_RELAXED_MATH__ || __FINITE_MATH_ONLY__\n"                                  \
    "#error results would be wrong: remove the driver setting that relaxes floating point\n"       \
    "#endif\n#line 1\n"

static Status build_failure(const OpenclDevice *device, cl_program program, cl_int code)
{
    size_t size = 0;
    clGetProgramBuildInfo(program, device->target->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        clGetProgramBuildInfo(program, device->target->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    error_set(STATUS_FAILED, "the OpenCL driver of %s could not build a kernel: %s (%d)\n%.1500s",
              device->target->name, opencl_error_name(code), code, log ? log : "");
    free(log);
    return STATUS_FAILED;
}

/* Takes `created`, and releases it on failure. */
static Status finish_program(const OpenclDevice *device, cl_program created, const char *options,
                             cl_program *program)
{
    const cl_int code = clBuildProgram(created, 1, &device->target->id, options, NULL, NULL);
    if (code == CL_SUCCESS) {
        *program = created;
        return STATUS_OK;
    }
    const Status status = build_failure(device, created, code);
    clReleaseProgram(created);
    return status;
}

Status opencl_load_binary(const OpenclDevice *device, const void *binary, size_t bytes,
                          const char *options, cl_program *program)
{
    const unsigned char *content = binary;
    cl_int code;
    cl_program created = clCreateProgramWithBinary(device->context, 1, &device->target->id, &bytes,
                                                   &content, NULL, &code);
    TRY(opencl_check(code, "loading a binary"));
    return finish_program(device, created, options, program);
}

/* Asking for the binary is also what makes PoCL generate machine code. */
static void store_cached(CacheKey key, cl_program program)
{
    size_t bytes = 0;
    if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL) || !bytes)
        return;
    unsigned char *binary = malloc(bytes);
    if (binary && !clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL))
        cache_store(OPENCL_CACHE, key, binary, bytes);
    free(binary);
}

/* PoCL links each kernel with the system's linker, and aborts the process if there is none. */
static Status check_linker(const OpenclTarget *target)
{
    SCOPED_TEXT path = {0};
    struct stat facts;
    if (target->is_pocl && (target->type & CL_DEVICE_TYPE_CPU) &&
        !file_find_program("ld", 2, &path, &facts))
        return FAIL(STATUS_FAILED,
                    "PoCL needs the linker `ld`, which is not on PATH; install binutils");
    return STATUS_OK;
}

static Status build_through_cache(const OpenclDevice *device, const Text *source,
                                  const char *options, cl_program *program)
{
    const OpenclTarget *target = device->target;
    const char *code[] = {STRICT_ARITHMETIC, text_string(source)};
    SCOPED_TEXT recipe = {0}, binary = {0};
    text_printf(&recipe, "%s\n%s\n%s\n%s\n%s\n%s\n", target->platform_name,
                target->platform_version, target->name, target->version, target->driver_version,
                options);
    text_printf(&recipe, "%s%s", code[0], code[1]);
    TRY(text_status(&recipe));
    const CacheKey key = cache_key(&recipe);
    if (cache_load(OPENCL_CACHE, key, &binary) &&
        opencl_load_binary(device, binary.data, binary.length, options, program) == STATUS_OK)
        return STATUS_OK;

    TRY(check_linker(target));
    cl_int result;
    cl_program created =
        clCreateProgramWithSource(device->context, COUNT_OF(code), code, NULL, &result);
    TRY(opencl_check(result, "loading kernel source"));
    TRY(finish_program(device, created, options, program));
    store_cached(key, *program);
    return STATUS_OK;
}

Status opencl_build(const OpenclDevice *device, const Text *source, const char *options,
                    cl_program *program)
{
    DEFAULT_FLOAT_MODE;
    TRACE("compile");
    TRY(text_status(source));
    /* Without -w, some compilers count their warnings on the program's stderr. */
    SCOPED_TEXT all = {0};
    text_append(&all, "-cl-std=CL1.2 -w");
    if (device->target->rounds_divide_and_sqrt)
        text_append(&all, " -cl-fp32-correctly-rounded-divide-sqrt");
    /* Oclgrind 21.10 makes 255 of a vector comparison's true where the optimiser has turned it
     * into 1. */
    if (strcmp(device->target->platform_name, "Oclgrind") == 0)
        text_append(&all, " -DHIDE_MASKS");
    /* Mesa 22 folds `* 0` and `+ 0`, which make NaN of sin(inf) and keep the sign of sin(-0). */
    if (strcmp(device->target->platform_name, "rusticl") == 0)
        text_append(&all, " -DHIDE_ZEROS");
    if (options && *options)
        text_printf(&all, " %s", options);
    TRY(text_status(&all));
    driver_guard_begin(); /* which also keeps PoCL from writing the same files twice at once */
    const Status status = build_through_cache(device, source, all.data, program);
    driver_guard_end();
    return status;
}

Status opencl_create_kernel(cl_program program, const char *name, cl_kernel *kernel)
{
    cl_int code;
    *kernel = clCreateKernel(program, name, &code);
    const Status status = opencl_check(code, "creating a kernel");
    if (status != STATUS_OK)
        error_add_context("%s", name);
    return status;
}

Status opencl_build_kernel(const OpenclDevice *device, const Text *source, const char *options,
                           const char *name, cl_kernel *kernel)
{
    cl_program program = NULL;
    TRY(opencl_build(device, source, options, &program));
    const Status status = opencl_create_kernel(program, name, kernel);
    clReleaseProgram(program);
    return status;
}

KernelNeeds opencl_kernel_needs(const OpenclTarget *target, cl_kernel kernel)
{
    size_t items = SIZE_MAX;
    cl_ulong local_bytes = 0;
    clGetKernelWorkGroupInfo(kernel, target->id, CL_KERNEL_WORK_GROUP_SIZE, sizeof items, &items,
                             NULL);
    clGetKernelWorkGroupInfo(kernel, target->id, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes,
                             &local_bytes, NULL);
    return (KernelNeeds){items, local_bytes};
}
