/* An array that the library holds: an open file. */
#ifndef OFFLOAD_PYTHON_DATA_H
#define OFFLOAD_PYTHON_DATA_H

#include "native.h"

typedef struct {
    PyObject ob_base;
    offload_data *handle;
} Data;

#endif
