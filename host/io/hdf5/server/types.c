/* HDF5's types as dtypes, much as h5py sees them. */

#include "io/hdf5/server/server.h"

/* The class of complex numbers in HDF5 2, which older headers lack. */
enum { CLASS_COMPLEX = 11 };

typedef struct {
    DType dtype; /* the narrowest that holds every value */
    bool swapped;
    bool is_exact; /* the bytes are those of the dtype */
} Number;

static bool is_ordinary(hid_t type, Number *number)
{
    const H5T_order_t order = h5.H5Tget_order(type);
    const size_t size = dtype_size(number->dtype);
    number->swapped = order == H5T_ORDER_BE && size > 1;
    return (order == H5T_ORDER_LE || order == H5T_ORDER_BE) && h5.H5Tget_size(type) == size &&
           h5.H5Tget_precision(type) == 8 * size;
}

static bool as_integer(hid_t type, bool is_signed, Number *number)
{
    static const DType dtypes[][2] = {{DTYPE_UINT8, DTYPE_INT8},
                                      {DTYPE_UINT16, DTYPE_INT16},
                                      {DTYPE_UINT32, DTYPE_INT32},
                                      {DTYPE_UINT64, DTYPE_INT64}};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        number->dtype = dtypes[i][is_signed];
        number->is_exact = is_ordinary(type, number);
        if (h5.H5Tget_size(type) <= dtype_size(number->dtype))
            return h5.H5Tget_precision(type) <= 8 * h5.H5Tget_size(type);
    }
    return false;
}

static bool as_float(hid_t type, Number *number)
{
    static const struct {
        DType dtype;
        size_t exponent_bits, mantissa_bits;
    } formats[] = {{DTYPE_FLOAT16, 5, 10}, {DTYPE_FLOAT32, 8, 23}, {DTYPE_FLOAT64, 11, 52}};
    size_t sign, exponent, exponent_bits, mantissa, mantissa_bits;
    if (h5.H5Tget_fields(type, &sign, &exponent, &exponent_bits, &mantissa, &mantissa_bits) < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (exponent_bits > formats[i].exponent_bits || mantissa_bits > formats[i].mantissa_bits)
            continue;
        number->dtype = formats[i].dtype;
        number->is_exact = is_ordinary(type, number) && mantissa == 0 &&
                           mantissa_bits == formats[i].mantissa_bits && exponent == mantissa_bits &&
                           exponent_bits == formats[i].exponent_bits &&
                           sign == exponent + exponent_bits &&
                           h5.H5Tget_ebias(type) == ((size_t)1 << (exponent_bits - 1)) - 1;
        if (number->is_exact || number->dtype != DTYPE_FLOAT16)
            return true;
    }
    return false;
}

static bool as_real(hid_t type, Number *number)
{
    switch (h5.H5Tget_class(type)) {
    case H5T_INTEGER: return as_integer(type, h5.H5Tget_sign(type) == H5T_SGN_2, number);
    case H5T_BITFIELD: return as_integer(type, false, number) && number->is_exact;
    case H5T_FLOAT: return as_float(type, number);
    default: return false;
    }
}

static hid_t real_memory_type(DType dtype)
{
    if (!dtype_is_integer(dtype))
        return h5.H5Tcopy(dtype == DTYPE_FLOAT64 ? *h5.H5T_IEEE_F64LE_g : *h5.H5T_IEEE_F32LE_g);
    const hid_t type =
        h5.H5Tcopy(dtype_kind(dtype) == 'i' ? *h5.H5T_STD_I8LE_g : *h5.H5T_STD_U8LE_g);
    h5.H5Tset_precision(type, 8 * dtype_size(dtype));
    return type;
}

static bool has_member(hid_t type, const char *name, uint64_t expected)
{
    const int index = h5.H5Tget_member_index(type, name);
    uint64_t value = 0;
    return index >= 0 && h5.H5Tget_member_value(type, (unsigned)index, &value) >= 0 &&
           value == expected;
}

static bool as_enumeration(hid_t type, Number *number)
{
    SCOPED_ID base = h5.H5Tget_super(type);
    if (!as_real(base, number) || !number->is_exact ||
        h5.H5Tget_size(type) != dtype_size(number->dtype))
        return false;
    if (dtype_size(number->dtype) == 1 && h5.H5Tget_nmembers(type) == 2 &&
        has_member(type, "FALSE", 0) && has_member(type, "TRUE", 1))
        number->dtype = DTYPE_BOOL;
    return true;
}

/* 0 for a real part, 1 for an imaginary one, or else -1. */
static int part_named(const char *name)
{
    static const char *const names[][4] = {{"r", "re", "real", "real"},
                                           {"i", "im", "imag", "imaginary"}};
    for (int part = 0; name && part < 2; part++) {
        for (size_t i = 0; i < COUNT_OF(names[part]); i++) {
            if (equal_in_any_case(name, names[part][i]))
                return part;
        }
    }
    return -1;
}

/* Integer parts, which MATLAB has, become float64. */
static bool as_pair(hid_t type, char *const names[2], Number *number, hid_t *converted)
{
    const int first = part_named(names[0]);
    if (first < 0 || part_named(names[1]) != !first)
        return false;
    Number parts[2];
    bool is_wide = false;
    for (unsigned i = 0; i < 2; i++) {
        SCOPED_ID member = h5.H5Tget_member_type(type, i);
        if (!as_real(member, &parts[i]) || parts[i].dtype == DTYPE_INT64 ||
            parts[i].dtype == DTYPE_UINT64)
            return false;
        is_wide |= parts[i].dtype == DTYPE_FLOAT64 || dtype_is_integer(parts[i].dtype);
    }
    *number = (Number){is_wide ? DTYPE_COMPLEX128 : DTYPE_COMPLEX64, parts[0].swapped, true};
    const size_t size = dtype_part_size(number->dtype);
    SCOPED_ID part_type = real_memory_type(dtype_of_part(number->dtype));
    *converted = h5.H5Tcreate(H5T_COMPOUND, 2 * size);
    for (unsigned i = 0; i < 2; i++) {
        const size_t offset = (size_t)part_named(names[i]) * size;
        h5.H5Tinsert(*converted, names[i], offset, part_type);
        number->is_exact &= parts[i].is_exact && parts[i].dtype == dtype_of_part(number->dtype) &&
                            parts[i].swapped == number->swapped &&
                            h5.H5Tget_member_offset(type, i) == offset &&
                            h5.H5Tget_size(type) == 2 * size;
    }
    return true;
}

static bool as_compound(hid_t type, Number *number, hid_t *converted)
{
    if (h5.H5Tget_nmembers(type) != 2)
        return false;
    char *const names[] = {h5.H5Tget_member_name(type, 0), h5.H5Tget_member_name(type, 1)};
    const bool is_complex = as_pair(type, names, number, converted);
    h5.H5free_memory(names[0]);
    h5.H5free_memory(names[1]);
    return is_complex;
}

static bool as_complex(hid_t type, Number *number)
{
    SCOPED_ID base = h5.H5Tget_super(type);
    if (!as_float(base, number) || !number->is_exact || number->dtype == DTYPE_FLOAT16)
        return false;
    number->dtype = number->dtype == DTYPE_FLOAT32 ? DTYPE_COMPLEX64 : DTYPE_COMPLEX128;
    return true;
}

static Status refuse_type(hid_t type, const char *name)
{
    static const char *const classes[] = {[H5T_INTEGER] = "integers of over 64 bits",
                                          [H5T_FLOAT] = "floats wider than float64 (long double)",
                                          [H5T_TIME] = "times",
                                          [H5T_STRING] = "strings",
                                          [H5T_BITFIELD] = "bit fields of an unusual size",
                                          [H5T_OPAQUE] = "opaque bytes",
                                          [H5T_COMPOUND] = "compound records",
                                          [H5T_REFERENCE] = "references",
                                          [H5T_ENUM] = "an enumeration of an unusual size",
                                          [H5T_VLEN] = "variable-length sequences",
                                          [H5T_ARRAY] = "an array type in each element"};
    const H5T_class_t class = h5.H5Tget_class(type);
    error_set(STATUS_INVALID, "%s holds %s", name,
              (size_t) class < COUNT_OF(classes) ? classes[class] : "an unknown type");
    const int fields = class == H5T_COMPOUND ? h5.H5Tget_nmembers(type) : 0;
    for (int i = 0; i < fields && i < 8; i++) {
        char *field = h5.H5Tget_member_name(type, (unsigned)i);
        error_append("%s%.40s", i ? ", " : " with the fields ", field ? field : "");
        h5.H5free_memory(field);
    }
    error_append("; only booleans, integers, floats and complex numbers are read, so save %s as a "
                 "dataset of those",
                 fields ? "each field" : "the values");
    return STATUS_INVALID;
}

Status choose_type(Dataset *dataset, bool *is_stored_so)
{
    SCOPED_ID type = h5.H5Dget_type(dataset->id);
    if (type < 0)
        return refuse_corrupt(dataset->name.data);
    const int class = h5.H5Tget_class(type);
    SCOPED(hdf5_release) hid_t converted = 0;
    Number number;
    const bool is_read = class == H5T_COMPOUND    ? as_compound(type, &number, &converted)
                         : class == H5T_ENUM      ? as_enumeration(type, &number)
                         : class == CLASS_COMPLEX ? as_complex(type, &number)
                                                  : as_real(type, &number);
    if (!is_read)
        return refuse_type(type, dataset->name.data);
    dataset->memory_type = number.is_exact ? h5.H5Tcopy(type)
                           : converted     ? h5.H5Tcopy(converted)
                                           : real_memory_type(number.dtype);
    dataset->description.dtype = number.dtype;
    dataset->description.swapped = number.swapped && number.is_exact;
    *is_stored_so = number.is_exact;
    return STATUS_OK;
}
