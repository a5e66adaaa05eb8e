/* A simulated Alveo card: an OpenCL driver that takes the place of XRT. It loads an .xclbin of
 * vitis.py, and runs the kernel in it on memory that the host reaches only by copying.
 *
 * It has the calls that offload makes, with XRT's habits: a buffer gets its bank on becoming an
 * argument, copies reach that bank only once it is resident, an argument keeps its buffer, clFlush
 * waits, and a failed kernel is a success. What would corrupt memory under XRT ends the process
 * here, and what would leak is refused. docs/lab.md lists its variables. */
#ifndef OFFLOAD_SIM_BOARD_BOARD_H
#define OFFLOAD_SIM_BOARD_BOARD_H

#include "backend/fpga/xclbin.h"

#include <CL/cl_icd.h>
#include <pthread.h>

enum { MOST_UNITS = 16, MOST_BANKS = 256, KERNEL_PORTS = 4, NO_BANK = -1 };

/* Every OpenCL object starts with a pointer to this. */
extern cl_icd_dispatch dispatch;
/* Guards every count and state. */
extern pthread_mutex_t board_lock;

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
};

struct _cl_program {
    const cl_icd_dispatch *table;
    cl_context context;
    int users;
    void *file, *library;
    int library_fd;
    Xclbin xclbin;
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
    void (*run)(void *, void *, void *, void *);
    cl_mem arguments[KERNEL_PORTS];
    int doublings; /* how often a buffer has been set that was another of its arguments */
};
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Each adds its calls to `dispatch`. */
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

cl_int program_release(cl_program program);
/* Places the buffer if it is new, and fails unless the port reaches its bank. */
cl_int memory_attach(cl_mem memory, cl_kernel kernel, cl_uint port);
/* Does nothing to one that is resident already. */
void memory_make_resident(cl_mem memory, bool with_contents);
cl_int memory_release(cl_mem memory);

#endif
