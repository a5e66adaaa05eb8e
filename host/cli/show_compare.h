/* A comparison as text: the devices, a table, the modelled boards apart, and the verdict. */
#ifndef OFFLOAD_CLI_SHOW_COMPARE_H
#define OFFLOAD_CLI_SHOW_COMPARE_H

#include "offload.h"

/* Takes any event of a comparison. */
void show_compare_event(const offload_event *event);

#endif
