/* Preloaded, it makes each float32 of a large upload to an OpenCL device a thousandth too large. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef int32_t Write(void *queue, void *buffer, uint32_t blocks, size_t offset, size_t bytes,
                      const void *from, uint32_t wait_count, const void *waits, void *event);
Write clEnqueueWriteBuffer;

int32_t clEnqueueWriteBuffer(void *queue, void *buffer, uint32_t blocks, size_t offset,
                             size_t bytes, const void *from, uint32_t wait_count, const void *waits,
                             void *event)
{
    Write *real = (Write *)dlsym(RTLD_NEXT, "clEnqueueWriteBuffer");
    float *copy = bytes >= 65536 ? malloc(bytes) : NULL;
    if (!copy)
        return real(queue, buffer, blocks, offset, bytes, from, wait_count, waits, event);
    memcpy(copy, from, bytes);
    for (size_t i = 0; i < bytes / sizeof *copy; i++)
        copy[i] *= 1.001F;
    const int32_t code = real(queue, buffer, 1, offset, bytes, copy, wait_count, waits, event);
    free(copy);
    return code;
}
