/* Touching a mapped file that has shrunk, or whose disk has failed, raises SIGBUS. */
#ifndef OFFLOAD_CLI_BUS_ERROR_H
#define OFFLOAD_CLI_BUS_ERROR_H

#include <stdbool.h>

/* From then on the lost pages read as zeros, so that the run can end in order. It must be stopped
 * at its next event once bus_error_happened says so. */
void bus_error_install(void);
bool bus_error_happened(void);
/* Reports it as an error that names the file, and returns the exit status. */
int bus_error_report(void);
/* For another thread of a rank that follows, which gets no events. Its reader waits for this, so
 * that nothing computed from the zeros is accepted. */
void bus_error_tell_leader(void);

#endif
