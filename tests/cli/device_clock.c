/* Preloaded, it gives OpenCL devices a clock that started decades before the host's, as a GPU's
 * may. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

typedef int32_t Query(void *event, uint32_t name, size_t size, void *value, size_t *written);
Query clGetEventProfilingInfo;

int32_t clGetEventProfilingInfo(void *event, uint32_t name, size_t size, void *value,
                                size_t *written)
{
    Query *real = (Query *)dlsym(RTLD_NEXT, "clGetEventProfilingInfo");
    const int32_t code = real(event, name, size, value, written);
    if (code == 0)
        *(uint64_t *)value += UINT64_C(1700000000000000000);
    return code;
}
