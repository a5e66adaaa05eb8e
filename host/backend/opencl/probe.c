/* offload-probe LIBRARY: starts an OpenCL driver, to show whether that would end a process. */
#include "backend/opencl/drivers.h"

#include <CL/cl.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static bool start_driver(const char *library)
{
    void *driver = dlopen(library, RTLD_LAZY);
    if (!driver) {
        dprintf(STDERR_FILENO, "%s\n", dlerror());
        return false;
    }
    void *(*look_up)(const char *);
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = NULL;
    *(void **)&look_up = dlsym(driver, "clGetExtensionFunctionAddress");
    if (look_up)
        *(void **)&list = look_up("clIcdGetPlatformIDsKHR");
    cl_platform_id platform;
    cl_uint count = 0;
    return list && list(1, &platform, &count) == CL_SUCCESS && count > 0;
}

static bool say(char byte)
{
    return write(STDOUT_FILENO, &byte, 1) == 1;
}

int main(int count, char **arguments)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* a driver that hangs must not outlive the run */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    /* The driver's own exit handlers do not run. */
    _exit(count != 2 || !say(PROBE_BEGUN) || !start_driver(arguments[1]) || !say(PROBE_SUCCEEDED));
}
