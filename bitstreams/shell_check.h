/* Holds a board's description against what Vitis's platforminfo reports of its shell. */
#ifndef OFFLOAD_BITSTREAMS_SHELL_CHECK_H
#define OFFLOAD_BITSTREAMS_SHELL_CHECK_H

#include "backend/fpga/platform.h"

/* Replaces the platform's regions by the report's; a figure that it leaves out stays as described.
 * Refuses a description that puts a unit in a region which the shell lacks, or has far less of.
 * `found` is false, and nothing changes, if the report lists no regions. */
Status shell_check_regions(const char *report, Platform *platform, bool *found);

#endif
