/* The main function of a suite that every back end takes:
 *
 *     PROGRAM [--small] [DEVICE]...
 *
 * The default devices are cpu, gpu:emu and fpga:emu. --small is for simulators such as Oclgrind. */
#ifndef OFFLOAD_TESTS_CONFORMANCE_EACH_DEVICE_H
#define OFFLOAD_TESTS_CONFORMANCE_EACH_DEVICE_H

#include "core/pool.h"

/* Sets `small` first. Returns main's exit status. */
int check_each_device(int count, char **arguments, bool *small,
                      bool (*conforms)(const char *device, Pool *pool));

#endif
