#include "core/dtype.h"

#include "core/text.h"

#include <stdlib.h>
#include <string.h>

const DTypeFacts dtype_facts[] = {
    [DTYPE_BOOL] = {"bool", 'b', 1, {"?", "bool_"}},
    [DTYPE_INT8] = {"int8", 'i', 1, {"b", "byte"}},
    [DTYPE_INT16] = {"int16", 'i', 2, {"h", "short"}},
    [DTYPE_INT32] = {"int32", 'i', 4, {"i", "intc"}},
    [DTYPE_INT64] = {"int64", 'i', 8, {"q", "int"}},
    [DTYPE_UINT8] = {"uint8", 'u', 1, {"B", "ubyte"}},
    [DTYPE_UINT16] = {"uint16", 'u', 2, {"H", "ushort"}},
    [DTYPE_UINT32] = {"uint32", 'u', 4, {"I", "uintc"}},
    [DTYPE_UINT64] = {"uint64", 'u', 8, {"Q", "uint"}},
    [DTYPE_FLOAT16] = {"float16", 'f', 2, {"e", "half"}},
    [DTYPE_FLOAT32] = {"float32", 'f', 4, {"f", "single"}},
    [DTYPE_FLOAT64] = {"float64", 'f', 8, {"d", "double", "float"}},
    [DTYPE_COMPLEX64] = {"complex64", 'c', 8, {"F", "csingle"}},
    [DTYPE_COMPLEX128] = {"complex128", 'c', 16, {"D", "cdouble", "complex"}},
    [DTYPE_BFLOAT16] = {"bfloat16", 'f', 2, {NULL}},
};

bool dtype_from_name(const char *name, DType *dtype)
{
    for (DType candidate = 0; candidate < DTYPE_COUNT; candidate++) {
        if (strcmp(name, dtype_name(candidate)) == 0) {
            *dtype = candidate;
            return true;
        }
    }
    return false;
}

static bool is_spelt(DType dtype, const char *text)
{
    const DTypeFacts *facts = &dtype_facts[dtype];
    const bool is_code = *text == facts->kind && !text[1 + strspn(text + 1, "0123456789")];
    return strcmp(text, facts->name) == 0 || name_index(facts->aliases, text) >= 0 ||
           (is_code && strtoul(text + 1, NULL, 10) == facts->size);
}

bool dtype_from_text(const char *text, DType *dtype, bool *swapped)
{
    const char *type = text + (text[0] && strchr("<>=|", text[0]));
    if (string_starts_with(type, "np.") || string_starts_with(type, "numpy."))
        type = strchr(type, '.') + 1;
    for (DType candidate = 0; candidate < DTYPE_COUNT; candidate++) {
        if (is_spelt(candidate, type)) {
            *dtype = candidate;
            *swapped = text[0] == '>' && dtype_size(candidate) > 1;
            return true;
        }
    }
    return false;
}

Int128 element_integer(DType dtype, const void *element)
{
    const size_t size = dtype_size(dtype);
    const Int128 bits = little_endian(element, size);
    const bool is_negative = dtype_kind(dtype) == 'i' && bits >> (8 * size - 1);
    return bits - ((Int128)is_negative << 8 * size);
}

double element_part(DType dtype, const void *element, int part)
{
    if (part == 1 && !dtype_is_complex(dtype))
        return 0;
    if (dtype == DTYPE_BOOL)
        return *(const uint8_t *)element != 0;
    if (dtype_is_integer(dtype))
        return (double)element_integer(dtype, element);
    return dtype_part_size(dtype) == sizeof(float) ? ((const float *)element)[part]
                                                   : ((const double *)element)[part];
}
