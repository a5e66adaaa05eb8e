/* Numbers as text that reads back exactly, under any locale and without allocating. */
#ifndef OFFLOAD_IO_NUMBER_TEXT_H
#define OFFLOAD_IO_NUMBER_TEXT_H

#include "core/dtype.h"

typedef struct {
    char text[40];
} NumberText;

/* "0.1", "4.0", "1e+300", "nan", "-inf". */
NumberText real_text(double value);
/* For a value of int64 or uint64. */
NumberText integer_text(Int128 value);

#endif
