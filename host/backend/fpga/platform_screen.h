/* Keeps from libconfig what it mishandles in a board's description. */
#ifndef OFFLOAD_BACKEND_FPGA_PLATFORM_SCREEN_H
#define OFFLOAD_BACKEND_FPGA_PLATFORM_SCREEN_H

#include "core/status.h"

/* libconfig 1.5 looks for an included file from the working folder, and ends the process at a
 * folder. It wraps integers over 32 bits, and leaks a string that stands where none may. The error
 * has the line. */
Status platform_screen(const char *text);

#endif
