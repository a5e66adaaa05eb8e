/* Files of one shape and type as one array, along a new first axis. */
#ifndef OFFLOAD_IO_STACK_H
#define OFFLOAD_IO_STACK_H

#include "io/array_file.h"

/* Reads the header of each file that the spec's pattern matches. `array` has its path, and becomes
 * STORAGE_CHUNKED. Members in Fortran order keep that order inside it. */
Status stack_read(const ArrayFileSpec *spec, Poll poll, Tensor *array);

#endif
