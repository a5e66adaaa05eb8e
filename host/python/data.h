/* An array that the library holds: an open file, or one that is kept on a device. */
#ifndef OFFLOAD_PYTHON_DATA_H
#define OFFLOAD_PYTHON_DATA_H

#include "device.h"

typedef struct {
    PyObject ob_base;
    Device *device;
    offload_data *handle;
} Data;

#endif
