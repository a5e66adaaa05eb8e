/* The logic of an .xclbin of vitis.py, whose kernel is Verilog, or C that the host's compiler has
 * built. */
#include "gates.h"

#include "backend/fpga/bitstream.h"
#include "backend/fpga/platform.h"
#include "core/file.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* USER_METADATA, where vitis.py puts the compiled kernel, or else the Verilog's 64-bit DESIGN. */
#define KERNEL_SECTION 16

struct Logic {
    Xclbin xclbin;
    Gates *gates; /* or else: */
    void *library;
    int library_fd;
    void (*run)(void *, void *, void *);
};

static Status load_library(Logic *logic, XclbinSection library)
{
    char path[40];
    logic->library_fd = memfd_create("kernel", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", logic->library_fd);
    TRY(file_write_at(logic->library_fd, path, library.data, library.bytes, 0));
    logic->library = dlopen(path, RTLD_NOW);
    if (logic->library)
        *(void **)&logic->run = dlsym(logic->library, KERNEL_NAME);
    return logic->run ? STATUS_OK
                      : FAIL(STATUS_FAILED, "only sim/board/bin/v++ builds for this board");
}

static Status configure(cl_program program)
{
    if (!(program->logic = malloc(sizeof(Logic))))
        return FAIL_NO_MEMORY();
    *program->logic = (Logic){.library_fd = -1};
    Xclbin *xclbin = &program->logic->xclbin;
    TRY(xclbin_parse(program->file, program->file_bytes, xclbin));
    if (has_fault("busy"))
        return FAIL(STATUS_FAILED, "the device is busy");
    if (!shell_matches(program->context->device->shell, xclbin->shell))
        return FAIL(STATUS_FAILED, "it is for another shell");
    if (xclbin->units.count > MOST_UNITS || xclbin->banks.count > MOST_BANKS)
        return FAIL(STATUS_FAILED, "it has too many units or banks");
    program->bank_count = xclbin->banks.count;
    for (uint32_t bank = 0; bank < xclbin->banks.count; bank++)
        program->room[bank] = has_fault("full") ? MIB : xclbin_bank_bytes(xclbin, bank);
    const XclbinSection kernel = xclbin_section(xclbin, KERNEL_SECTION);
    uint64_t design;
    if (kernel.bytes != sizeof design)
        return load_library(program->logic, kernel);
    memcpy(&design, kernel.data, sizeof design);
    return gates_create(xclbin->shell, design, &program->logic->gates);
}

cl_int logic_load(cl_program program)
{
    if (configure(program) == STATUS_OK)
        return CL_SUCCESS;
    complain("cannot load the .xclbin: %s", error_last()->message);
    return CL_INVALID_PROGRAM;
}

void logic_free(Logic *logic)
{
    gates_free(logic->gates);
    if (logic->library)
        dlclose(logic->library);
    if (logic->library_fd >= 0)
        close(logic->library_fd);
    free(logic);
}

cl_int logic_find_unit(const Logic *logic, const char *name, uint32_t *unit)
{
    if (!xclbin_find_unit(&logic->xclbin, name, unit))
        return CL_INVALID_KERNEL_NAME;
    return xclbin_port_count(&logic->xclbin, *unit) == KERNEL_PORTS ? CL_SUCCESS
                                                                    : CL_INVALID_KERNEL_DEFINITION;
}

bool logic_connects(const Logic *logic, uint32_t unit, uint32_t port, uint32_t bank)
{
    return xclbin_connects(&logic->xclbin, unit, port, bank);
}

void logic_call(Logic *logic, uint32_t unit, const cl_mem ports[KERNEL_PORTS], CallReport *report)
{
    (void)report;
    if (logic->gates)
        gates_call(logic->gates, unit, ports);
    else
        logic->run(ports[0]->data, ports[1]->data, ports[2]->data);
}
