/* NetCDF's way from stored numbers to values, under the CF conventions. */
#ifndef OFFLOAD_IO_HDF5_CF_ENCODING_H
#define OFFLOAD_IO_HDF5_CF_ENCODING_H

#include "core/dtype.h"

enum { MAX_MISSING_VALUES = 8 };

typedef struct {
    bool applies;
    DType dtype; /* of the values: float32 or float64, and no narrower than what is stored */
    double scale, offset;
    double missing[MAX_MISSING_VALUES]; /* stored numbers that stand for NaN */
    int missing_count;
} CfEncoding;

/* Replaces integers, float32 or float64 by their values. The arithmetic is in the values' type, as
 * xarray's is. */
void cf_decode(const CfEncoding *encoding, DType stored, bool swapped, void *elements,
               size_t count);

#endif
