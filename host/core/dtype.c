#include "core/dtype.h"

#include <string.h>

static const struct {
    const char *name;
    char kind;
    uint8_t size;
} dtypes[] = {
    [DTYPE_BOOL] = {"bool", 'b', 1},           [DTYPE_INT64] = {"int64", 'i', 8},
    [DTYPE_FLOAT32] = {"float32", 'f', 4},     [DTYPE_FLOAT64] = {"float64", 'f', 8},
    [DTYPE_COMPLEX64] = {"complex64", 'c', 8}, [DTYPE_COMPLEX128] = {"complex128", 'c', 16},
    [DTYPE_INT8] = {"int8", 'i', 1},           [DTYPE_INT16] = {"int16", 'i', 2},
    [DTYPE_INT32] = {"int32", 'i', 4},         [DTYPE_UINT8] = {"uint8", 'u', 1},
    [DTYPE_UINT16] = {"uint16", 'u', 2},       [DTYPE_UINT32] = {"uint32", 'u', 4},
    [DTYPE_UINT64] = {"uint64", 'u', 8},       [DTYPE_FLOAT16] = {"float16", 'f', 2},
    [DTYPE_BFLOAT16] = {"bfloat16", 'f', 2},
};

const char *dtype_name(DType dtype)
{
    return dtypes[dtype].name;
}

size_t dtype_size(DType dtype)
{
    return dtypes[dtype].size;
}

char dtype_kind(DType dtype)
{
    return dtypes[dtype].kind;
}

bool dtype_from_name(const char *name, DType *dtype)
{
    for (DType candidate = 0; candidate < DTYPE_COUNT; candidate++) {
        if (strcmp(name, dtypes[candidate].name) == 0) {
            *dtype = candidate;
            return true;
        }
    }
    return false;
}

bool dtype_from_kind(char kind, size_t size, DType *dtype)
{
    for (DType candidate = 0; candidate < DTYPE_COUNT; candidate++) {
        if (dtypes[candidate].kind == kind && dtypes[candidate].size == size) {
            *dtype = candidate;
            return true;
        }
    }
    return false;
}
