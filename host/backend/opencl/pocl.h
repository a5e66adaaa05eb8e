/* What PoCL needs from the environment.
 *
 * PoCL runs kernels from files in its cache folder, which it writes without locks or checksums:
 * processes that share a cold folder crash, a file cut short aborts every later run, and a folder
 * that cannot be written looks like no device. So each process gets a folder of its own, removed at
 * exit or by a later process, and compiled kernels last in this library's cache instead. */
#ifndef OFFLOAD_BACKEND_OPENCL_POCL_H
#define OFFLOAD_BACKEND_OPENCL_POCL_H

#include <stdbool.h>

/* Once, before PoCL starts. False if no folder could be made anywhere. */
bool pocl_before_start(void);
/* Gives POCL_CACHE_DIR and the threads' stack size back, and drops the folder unless PoCL has
 * `started`. */
void pocl_after_start(bool started);

#endif
