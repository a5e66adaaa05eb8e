/* What the attributes of MATLAB 7.3 and NetCDF-4 say about a dataset's elements. */

#include "io/hdf5/server/server.h"

#include <math.h>
#include <stdio.h>

bool has_attribute(hid_t object, const char *name)
{
    return h5.H5Aexists(object, name) > 0;
}

static hssize_t count_values(hid_t attribute)
{
    SCOPED_ID space = h5.H5Aget_space(attribute);
    return h5.H5Sget_simple_extent_npoints(space);
}

AttributeText attribute_text(hid_t object, const char *name)
{
    AttributeText value = {""};
    if (!has_attribute(object, name))
        return value;
    SCOPED_ID attribute = h5.H5Aopen(object, name, H5P_DEFAULT);
    SCOPED_ID type = h5.H5Aget_type(attribute);
    if (h5.H5Tget_class(type) != H5T_STRING || count_values(attribute) != 1)
        return value;
    char *string = NULL;
    if (h5.H5Tis_variable_str(type) <= 0) {
        if (h5.H5Tget_size(type) < sizeof value.text)
            h5.H5Aread(attribute, type, value.text);
    } else if (h5.H5Aread(attribute, type, (void *)&string) >= 0 && string) {
        snprintf(value.text, sizeof value.text, "%s", string);
        h5.H5free_memory(string);
    }
    return value;
}

bool is_bare_dimension(hid_t object)
{
    return string_starts_with(attribute_text(object, "NAME").text,
                              "This is a netCDF dimension but not a netCDF variable");
}

/* False if it is not a class of numbers. */
static bool matlab_dtype(const char *class, DType *dtype)
{
    return dtype_from_name(strcmp(class, "double") == 0    ? "float64"
                           : strcmp(class, "single") == 0  ? "float32"
                           : strcmp(class, "logical") == 0 ? "bool"
                                                           : class,
                           dtype);
}

AttributeText unread_matlab_class(hid_t object)
{
    if (has_attribute(object, "MATLAB_sparse"))
        return (AttributeText){"sparse"};
    const AttributeText class = attribute_text(object, "MATLAB_class");
    DType dtype;
    const bool is_struct = strcmp(class.text, "struct") == 0 && h5.H5Iget_type(object) == H5I_GROUP;
    return is_struct || matlab_dtype(class.text, &dtype) ? (AttributeText){""} : class;
}

/* An empty array's dataset holds its shape. */
static Status read_empty_shape(Dataset *dataset)
{
    Shape *shape = &dataset->description.shape;
    const uint64_t rank = shape_size(shape);
    uint64_t dims[MAX_RANK];
    if (dataset->description.dtype != DTYPE_UINT64 || dataset->description.swapped ||
        rank > MAX_RANK ||
        h5.H5Dread(dataset->id, dataset->memory_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, dims) < 0)
        return refuse_corrupt(dataset->name.data);
    *shape = (Shape){.rank = (int)rank};
    for (uint64_t axis = 0; axis < rank; axis++)
        shape->dims[axis] = dims[rank - 1 - axis];
    return shape_is_within_limit(shape) && !shape_size(shape) ? STATUS_OK
                                                              : refuse_corrupt(dataset->name.data);
}

Status apply_matlab_conventions(Dataset *dataset)
{
    Description *description = &dataset->description;
    const htri_t is_empty = h5.H5Aexists(dataset->id, "MATLAB_empty");
    if (is_empty < 0)
        return refuse_corrupt(dataset->name.data);
    DType class = DTYPE_FLOAT64;
    matlab_dtype(attribute_text(dataset->id, "MATLAB_class").text, &class);
    if (is_empty)
        TRY(read_empty_shape(dataset));
    if (is_empty || (class == DTYPE_BOOL && description->dtype == DTYPE_UINT8))
        description->dtype = class;
    return STATUS_OK;
}

/* Appends an attribute's numbers, if it exists, to at most `most`. `is_wide` is set if they are
 * float64, and may be NULL. */
static Status read_numbers(const Dataset *dataset, const char *name, int most, double *values,
                           int *count, bool *is_wide)
{
    const htri_t exists = h5.H5Aexists(dataset->id, name);
    if (exists <= 0)
        return exists ? refuse_corrupt(dataset->name.data) : STATUS_OK;
    SCOPED_ID attribute = h5.H5Aopen(dataset->id, name, H5P_DEFAULT);
    SCOPED_ID type = h5.H5Aget_type(attribute);
    const hssize_t length = count_values(attribute);
    if (length < 0 || length > most - *count ||
        h5.H5Aread(attribute, *h5.H5T_IEEE_F64LE_g, values + *count) < 0)
        return FAIL(STATUS_INVALID,
                    "%s has an attribute %s that is not %s; correct it, or save the values with "
                    "numpy.save",
                    dataset->name.data, name, most == 1 ? "one number" : "a few numbers");
    *count += (int)length;
    if (is_wide)
        *is_wide |= h5.H5Tget_size(type) > sizeof(float);
    return STATUS_OK;
}

static bool is_netcdf(const Dataset *dataset, const char *path)
{
    const char *extension = strrchr(path, '.');
    return has_attribute(dataset->file, "_NCProperties") ||
           has_attribute(dataset->id, "_Netcdf4Dimid") ||
           has_attribute(dataset->id, "_Netcdf4Coordinates") ||
           (extension &&
            (equal_in_any_case(extension, ".nc") || equal_in_any_case(extension, ".nc4")));
}

static DType unsigned_dtype(DType dtype)
{
    return dtype == DTYPE_INT8    ? DTYPE_UINT8
           : dtype == DTYPE_INT16 ? DTYPE_UINT16
           : dtype == DTYPE_INT32 ? DTYPE_UINT32
           : dtype == DTYPE_INT64 ? DTYPE_UINT64
                                  : dtype;
}

static Status read_missing_values(Dataset *dataset, bool is_made_unsigned)
{
    const DType dtype = dataset->description.dtype;
    CfEncoding *encoding = &dataset->description.encoding;
    double values[MAX_MISSING_VALUES];
    int count = 0;
    TRY(read_numbers(dataset, "_FillValue", MAX_MISSING_VALUES, values, &count, NULL));
    TRY(read_numbers(dataset, "missing_value", MAX_MISSING_VALUES, values, &count, NULL));
    for (int i = 0; i < count; i++) {
        double value = dtype == DTYPE_FLOAT32 ? (float)values[i] : values[i];
        if (is_made_unsigned && value < 0)
            value += ldexp(1, 8 * (int)dtype_size(dtype));
        if (!isnan(value))
            encoding->missing[encoding->missing_count++] = value;
    }
    return STATUS_OK;
}

static Status tell_of_stored_numbers(Dataset *dataset, const char *attributes, const char *reason)
{
    text_printf(&dataset->notice, "%s is read as it is stored, without its %s, since %s",
                dataset->name.data, attributes, reason);
    return text_status(&dataset->notice);
}

Status apply_netcdf_conventions(Dataset *dataset, const char *path)
{
    Description *description = &dataset->description;
    if (!is_netcdf(dataset, path)) {
        /* Other formats have attributes of these names, with other formulas. */
        if (has_attribute(dataset->id, "scale_factor") || has_attribute(dataset->id, "add_offset"))
            return tell_of_stored_numbers(dataset, "scale_factor and add_offset",
                                          "the file is not NetCDF");
        return STATUS_OK;
    }
    const DType declared = description->dtype;
    if (equal_in_any_case(attribute_text(dataset->id, "_Unsigned").text, "true"))
        description->dtype = unsigned_dtype(declared);
    const DType stored = description->dtype;
    CfEncoding *encoding = &description->encoding;
    *encoding = (CfEncoding){.scale = 1, .offset = -0.0}; /* which changes no value */
    int scales = 0, offsets = 0;
    bool is_wide = stored != DTYPE_FLOAT32 && dtype_size(stored) > 2;
    TRY(read_numbers(dataset, "scale_factor", 1, &encoding->scale, &scales, &is_wide));
    TRY(read_numbers(dataset, "add_offset", 1, &encoding->offset, &offsets, &is_wide));
    if (dtype_is_complex(stored) || stored == DTYPE_FLOAT16 || stored == DTYPE_BOOL)
        return scales || offsets ? tell_of_stored_numbers(dataset, "scale_factor and add_offset",
                                                          "NetCDF has no such type")
                                 : STATUS_OK;
    TRY(read_missing_values(dataset, stored != declared));
    if (!scales && !offsets && encoding->missing_count && dtype_is_integer(stored) &&
        dtype_size(stored) == 8)
        return tell_of_stored_numbers(dataset, "_FillValue and missing_value",
                                      "floats would round its 64-bit integers");
    encoding->applies = scales || offsets || encoding->missing_count;
    encoding->dtype = is_wide ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    return STATUS_OK;
}
