/* The names of shells. Vitis calls one xilinx_u250_gen3x16_xdma_4_1_202210_1, and a card that runs
 * it answers xilinx_u250_gen3x16_xdma_shell_4_1. */
#ifndef OFFLOAD_BACKEND_FPGA_SHELL_H
#define OFFLOAD_BACKEND_FPGA_SHELL_H

#include "backend/fpga/platform.h"

/* Whether a card that gives the name `running` takes what was built for this Vitis platform. */
bool shell_matches(const char *running, const char *built_for);

/* The built-in description for a shell of either kind of name. False if there is none. */
bool shell_find_platform(const char *name, Platform *platform);

/* Appends what to do to get a bitstream for a card that gives this name. */
void shell_append_advice(Text *text, const char *running, bool emulation);

#endif
