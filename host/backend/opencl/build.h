/* OpenCL programs from source, through the cache, and their kernels. */
#ifndef OFFLOAD_BACKEND_OPENCL_BUILD_H
#define OFFLOAD_BACKEND_OPENCL_BUILD_H

#include "backend/opencl/device.h"
#include "core/text.h"

/* Builds OpenCL C 1.2. To `options` it adds the language version and, where the device has them,
 * correctly rounded division and square root. An error quotes the compiler's log. */
Status opencl_build(const OpenclDevice *device, const Text *source, const char *options,
                    cl_program *program);

/* Loads a device's own binary, such as an .xclbin. */
Status opencl_load_binary(const OpenclDevice *device, const void *binary, size_t bytes,
                          const char *options, cl_program *program);

Status opencl_create_kernel(cl_program program, const char *name, cl_kernel *kernel);
/* For a source of one kernel, which then keeps the program. */
Status opencl_build_kernel(const OpenclDevice *device, const Text *source, const char *options,
                           const char *name, cl_kernel *kernel);

/* Takes a NULL kernel, and leaves one. */
static inline void opencl_release_kernel(cl_kernel *kernel)
{
    if (*kernel)
        clReleaseKernel(*kernel);
    *kernel = NULL;
}

typedef struct {
    uint64_t most_items; /* in a group */
    uint64_t local_bytes;
} KernelNeeds;

/* What the driver does not say sets no limit. */
KernelNeeds opencl_kernel_needs(const OpenclTarget *target, cl_kernel kernel);

static inline Status opencl_set_argument(cl_kernel kernel, cl_uint index, size_t size,
                                         const void *value)
{
    return opencl_check(clSetKernelArg(kernel, index, size, value), "setting a kernel's argument");
}

static inline Status opencl_set_buffer(cl_kernel kernel, cl_uint index, const Buffer *buffer)
{
    cl_mem memory = opencl_memory(buffer);
    return opencl_set_argument(kernel, index, sizeof(cl_mem), &memory);
}

#endif
