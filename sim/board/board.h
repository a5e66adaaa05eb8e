/* A simulated Alveo card: an OpenCL driver that behaves as XRT does, and runs kernels on memory
 * that the host reaches only by copying. With rtl_logic.c it is the plugin of fpga:sim. With icd.c
 * and xclbin_logic.c it takes the place of XRT in tests, and loads an .xclbin of vitis.py.
 *
 * It has the calls that offload makes, with XRT's habits: a buffer gets its bank on becoming an
 * argument, copies reach that bank only once it is resident, an argument keeps its buffer, clFlush
 * waits, and a failed kernel is a success. What would corrupt memory under XRT ends the process
 * here, and what would leak is refused. docs/development.md lists its variables. */
#ifndef OFFLOAD_SIM_BOARD_BOARD_H
#define OFFLOAD_SIM_BOARD_BOARD_H

#include "backend/fpga/platform.h"
#include "backend/fpga/simulator.h"

#include <CL/cl_icd.h>
#include <pthread.h>

#define EXPORTED __attribute__((visibility("default")))

enum { MOST_UNITS = 16, MOST_BANKS = 256, KERNEL_PORTS = 3, NO_BANK = -1, FAULTS_BYTES = 256 };

/* Every OpenCL object starts with a pointer to this. */
extern cl_icd_dispatch dispatch;
/* Guards every count and state. */
extern pthread_mutex_t board_lock;
/* OFFLOAD_SIM_FAULT and OFFLOAD_SIM_TRACE, where the driver takes the place of XRT. */
extern char board_faults[FAULTS_BYTES];
extern bool board_traces;

/* What a program configures the card with. */
typedef struct Logic Logic;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): OpenCL's own names */
struct _cl_device_id {
    const cl_icd_dispatch *table;
    char address[32], shell[96];
    cl_program program; /* that is loaded, or NULL */
};

struct _cl_context {
    const cl_icd_dispatch *table;
    cl_device_id device;
    int users;
    struct _cl_device_id own_card; /* for a context that was given none */
};

struct _cl_program {
    const cl_icd_dispatch *table;
    cl_context context;
    int users;
    void *file;
    size_t file_bytes;
    Logic *logic;
    uint32_t bank_count;
    uint64_t room[MOST_BANKS];
    pthread_mutex_t running[MOST_UNITS]; /* a unit takes one call at a time */
};

struct _cl_mem {
    const cl_icd_dispatch *table;
    int users, commands; /* the queued ones, which do not keep it alive */
    cl_program program;
    int bank;
    size_t bytes;
    char *data;
    char *shadow; /* on the host, which copies reach instead; NULL once the buffer is resident */
};

struct _cl_kernel {
    const cl_icd_dispatch *table;
    cl_program program;
    uint32_t unit;
    cl_mem arguments[KERNEL_PORTS];
    int doublings; /* how often a buffer has been set that was another of its arguments */
};
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Each adds its calls to `dispatch`; the first, the others' too. */
void driver_add_calls(void);
void program_add_calls(void);
void memory_add_calls(void);
void queue_add_calls(void);

/* Whether OFFLOAD_SIM_FAULT names this fault. */
bool has_fault(const char *name);
/* A line on stderr, where XRT writes too. */
void complain(const char *format, ...) PRINTF_LIKE(1);
/* Returns NULL, for a call that creates an object and fails. */
void *refuse(cl_int *code, cl_int reason);
/* Returns the object. */
void *grant(cl_int *code, void *object);
/* For the calls that answer a question. */
cl_int answer(const void *value, size_t bytes, size_t room, void *to, size_t *needed);
/* Adds to a count under the lock, and gives the result. */
int count_by(int *count, int change);

/* `card` is NULL for a new one. NULL without memory. */
cl_context context_create(cl_device_id card);
cl_int program_release(cl_program program);
/* Places the buffer if it is new, and fails unless the port reaches its bank. */
cl_int memory_attach(cl_mem memory, cl_kernel kernel, cl_uint port);
/* Does nothing to one that is resident already. */
void memory_make_resident(cl_mem memory, bool with_contents);
cl_int memory_release(cl_mem memory);
const CallReport *event_report(cl_event call);

/* Sets the program's logic and banks from its file. Any logic that it sets is to be freed. */
cl_int logic_load(cl_program program);
void logic_free(Logic *logic);
/* `name` is "kernel:instance". */
cl_int logic_find_unit(const Logic *logic, const char *name, uint32_t *unit);
bool logic_connects(const Logic *logic, uint32_t unit, uint32_t port, uint32_t bank);
/* Different units may be called at once. `report` starts zeroed. */
void logic_call(Logic *logic, uint32_t unit, const cl_mem ports[KERNEL_PORTS], CallReport *report);

#endif
