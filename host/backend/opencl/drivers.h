/* Keeps OpenCL drivers from harming the process, and its settings from harming their results. */
#ifndef OFFLOAD_BACKEND_OPENCL_DRIVERS_H
#define OFFLOAD_BACKEND_OPENCL_DRIVERS_H

#include "core/text.h"

/* Calls that start a driver or compile go between these two, one thread at a time.
 *
 * PoCL and the LLVM inside it install handlers for over 15 signals, one of which hides integer
 * division by zero in the whole process; the program's own are put back. Drivers also add options
 * from the environment to every build. Those can relax the arithmetic, and the cache would not know
 * of them, so the variables are hidden. */
void driver_guard_begin(void);
void driver_guard_end(void);

/* What PoCL needs from the environment.
 *
 * PoCL runs kernels from files in its cache folder, which it writes without locks or checksums:
 * processes that share a cold folder crash, a file cut short aborts every later run, and a folder
 * that cannot be written looks like no device. So each process gets a folder of its own, removed at
 * exit or by a later process, and compiled kernels last in this library's cache instead. */

/* Once, before PoCL starts. False if no folder could be made anywhere. */
bool pocl_before_start(void);
/* Gives POCL_CACHE_DIR and the threads' stack size back, and drops the folder unless PoCL has
 * `started`. */
void pocl_after_start(bool started);

/* Keeps an XRT that does not work away from the OpenCL loader.
 *
 * The loader starts every driver that is installed, and a misconfigured XRT aborts the process as
 * it starts. So where XRT is among the drivers, and only there, a child process tries it first. */

/* These two go around the loader's first call. */
void xrt_before_start(void);
void xrt_after_start(void);
/* XCL_EMULATION_MODE, such as "hw_emu"; NULL where XRT drives real cards. */
const char *xrt_emulation_mode(void);
/* Why XRT does not drive a card, and what to do. */
void xrt_explain_absence(bool has_platform, char *reason, size_t size);

/* That child is a new program, since a fork inherits the locks that other threads hold, and loading
 * a driver needs them. The build embeds it, from probe.c, so that there is no file to find. */
extern const char probe_program[];
extern const size_t probe_program_size;
/* Its first and last bytes. Its exit status is lost where SIGCHLD is ignored. */
enum { PROBE_BEGUN = 2, PROBE_SUCCEEDED = 6 };

#endif
