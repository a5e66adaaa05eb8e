/* Keeps OpenCL drivers from harming the process, and its settings from harming their results. */
#ifndef OFFLOAD_BACKEND_OPENCL_DRIVERS_H
#define OFFLOAD_BACKEND_OPENCL_DRIVERS_H

#include "core/text.h"

#include <signal.h>
#include <stdbool.h>

/* PoCL and the LLVM inside it install handlers for over 15 signals, one of which hides integer
 * division by zero in the whole process. Calls that may do so go between these two. */

enum { STANDARD_SIGNALS = 32 };

typedef struct {
    struct sigaction actions[STANDARD_SIGNALS];
    stack_t stack; /* the calling thread's alternate one, which LLVM replaces too */
} SignalHandlers;

/* One thread at a time is between them, or it could save what another's driver had installed. */
void signal_handlers_save(SignalHandlers *saved);
void signal_handlers_restore(const SignalHandlers *saved);

/* Drivers add options from the environment to every build. Those can relax the arithmetic, and the
 * cache would not know of them, so the variables are hidden while a driver starts or compiles. */

enum { OPTION_VARIABLES = 11 };

typedef struct {
    const char *values[OPTION_VARIABLES];
} OutsideOptions;

/* One thread at a time, as between signal_handlers_save and signal_handlers_restore. */
OutsideOptions outside_options_hide(void);
void outside_options_restore(const OutsideOptions *options);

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

typedef struct {
    bool broken;
    char complaint[160]; /* its last words, if broken */
    /* What the loader is shown meanwhile: a folder of the other drivers, for OCL_ICD_VENDORS. */
    Text folder;
    bool hidden;
    char *users_setting;
} XrtProbe;

/* These two go around the loader's first call. The first takes a zeroed probe. */
void xrt_before_start(XrtProbe *probe);
void xrt_after_start(XrtProbe *probe);

/* XCL_EMULATION_MODE, such as "hw_emu"; NULL where XRT drives real cards. */
const char *xrt_emulation_mode(void);

/* Why XRT does not drive a card, and what to do. */
void xrt_explain_absence(const XrtProbe *probe, bool has_platform, char *reason, size_t size);

/* Starts an OpenCL driver in another process, to learn whether that would end this one.
 *
 * That process is a new program, since a fork inherits the locks that other threads hold, and
 * loading a driver needs them. There is no helper to install: this code takes the process over from
 * a constructor, in the running program itself or, as a shared library, preloaded into a shell. */

/* True if the driver is seen to crash, hang or offer no platform; `words` gets what it printed.
 * With no process to be had, it gets the benefit of the doubt. */
bool probe_finds_broken(const char *library, Text *words);

#endif
