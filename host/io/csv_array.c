/* A table as an array, with the shape that numpy.loadtxt gives it. */
#include "io/csv.h"
#include "io/formats.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static uint16_t float16_bits(double value)
{
    const unsigned sign = signbit(value) ? 0x8000 : 0;
    const double size = fabs(value);
    if (!(size < 65520))
        return (uint16_t)(sign | (isnan(value) ? 0x7E00 : 0x7C00));
    /* A significand that rounds up to 2 carries into the exponent. */
    const int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    return (uint16_t)(sign | (unsigned)((exponent + 14) * 1024 + rint(ldexp(size, 10 - exponent))));
}

/* In two's complement. False if the value is not whole, or the type cannot hold it. */
static bool integer_bits(const CellValue *value, DType dtype, uint64_t *bits)
{
    if (!value->is_whole)
        return false;
    const uint64_t magnitude = value->magnitude;
    const bool negative = value->real < 0, is_signed = dtype_kind(dtype) == 'i';
    const uint64_t largest =
        dtype == DTYPE_BOOL ? 1 : UINT64_MAX >> (64 - 8 * dtype_size(dtype) + is_signed);
    *bits = negative ? -magnitude : magnitude;
    return negative ? is_signed && magnitude - 1 <= largest : magnitude <= largest;
}

static Status store_cell(const CsvReader *reader, size_t column, const CellValue *value,
                         DType dtype, void *element)
{
    if (value->kind == CELL_COMPLEX && !dtype_is_complex(dtype))
        return csv_refuse_cell(reader, column, "is complex; set dtype = \"complex128\"");
    const double parts[] = {value->real, value->imaginary};
    const size_t size = dtype_part_size(dtype);
    uint64_t bits;
    if (dtype == DTYPE_FLOAT16) {
        *(uint16_t *)element = float16_bits(value->real);
    } else if (dtype_kind(dtype) == 'f' || dtype_is_complex(dtype)) {
        for (int part = 0; part <= dtype_is_complex(dtype); part++) {
            if (size == sizeof(float))
                ((float *)element)[part] = (float)parts[part];
            else
                ((double *)element)[part] = parts[part];
        }
    } else if (integer_bits(value, dtype, &bits)) {
        memcpy(element, &bits, size);
    } else {
        return csv_refuse_cell(reader, column,
                               "is not a whole number that the dtype holds; correct it, or set "
                               "dtype = \"float64\"");
    }
    return STATUS_OK;
}

/* The first of bool, int64, uint64 and float64, from `dtype` on, that suits how a cell is written.
 */
static DType widen(DType dtype, const CellValue *value)
{
    const bool is_integer = value->is_integer && value->is_whole, negative = value->real < 0;
    if (dtype == DTYPE_BOOL && value->kind != CELL_BOOL)
        dtype = DTYPE_INT64;
    if (dtype == DTYPE_INT64 && !(is_integer && value->magnitude - negative <= INT64_MAX))
        dtype = DTYPE_UINT64;
    if (dtype == DTYPE_UINT64 && !(is_integer && !negative))
        dtype = DTYPE_FLOAT64;
    return dtype;
}

static Status refuse_rounding(const CsvReader *reader, size_t column, const CellValue *value,
                              DType dtype)
{
    char complaint[256];
    snprintf(complaint, sizeof complaint,
             "would be rounded, since %s; %sset dtype = \"%s\" to round it",
             value->is_whole ? "no integer type holds all the chosen cells"
                             : "it needs more than 64 bits",
             value->is_whole ? "read its column apart, with columns = [\"NAME\"], or " : "",
             dtype_name(dtype));
    return csv_refuse_cell(reader, column, complaint);
}

/* With `may_widen`, it stops at a cell that needs a wider type, and changes `dtype` to that. */
static Status read_rows(CsvReader *reader, const CsvColumns *chosen, bool may_widen, DType *dtype,
                        Spool *spool)
{
    const DType stored = *dtype;
    const size_t size = dtype_size(stored);
    const bool refuses_rounding =
        may_widen && (stored == DTYPE_FLOAT64 || stored == DTYPE_COMPLEX128);
    for (;;) {
        TRY(csv_next_row(reader));
        if (reader->cells.count == 0)
            return STATUS_OK;
        for (size_t i = 0; i < chosen->count; i++) {
            const size_t column = chosen->items[i];
            CellValue value;
            TRY(csv_number(reader, column, &value));
            if (may_widen && (*dtype = widen(stored, &value)) != stored)
                return STATUS_OK;
            if (refuses_rounding && value.is_rounded)
                return refuse_rounding(reader, column, &value, stored);
            void *element;
            TRY(spool_append(spool, size, &element));
            if (may_widen && stored == DTYPE_INT64) /* widen has checked its range */
                *(uint64_t *)element = value.real < 0 ? -value.magnitude : value.magnitude;
            else
                TRY(store_cell(reader, column, &value, stored, element));
        }
    }
}

static Status read_table(CsvReader *reader, const CsvColumns *chosen, const char *dtype,
                         Spool *spool, Tensor *array)
{
    array->dtype = DTYPE_BOOL;
    for (size_t i = 0; i < chosen->count; i++) {
        if (reader->layout.columns[chosen->items[i]].has_complex)
            array->dtype = DTYPE_COMPLEX128;
    }
    if (dtype)
        TRY(parse_file_dtype(dtype, array));
    array->swapped = false;
    for (;;) {
        const DType tried_dtype = array->dtype;
        TRY(read_rows(reader, chosen, !dtype, &array->dtype, spool));
        if (array->dtype == tried_dtype)
            break;
        spool_free(spool);
        TRY(csv_rewind(reader));
    }
    array->shape = (Shape){0};
    if (reader->rows != 1)
        array->shape.dims[array->shape.rank++] = reader->rows;
    if (chosen->count != 1)
        array->shape.dims[array->shape.rank++] = chosen->count;
    tensor_set_dense(array, false);
    return spool_hand_over(spool, array);
}

Status csv_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    SCOPED(csv_close) CsvReader reader;
    TRY(csv_open(source, &spec->csv, &reader));
    const CsvLayout *layout = &reader.layout;
    const Strings *given = &spec->csv.columns;
    SCOPED_MEMORY CsvColumns chosen = {0};
    TRY(csv_find_columns(&reader, given->items, given->count, false, &chosen));
    for (size_t i = layout->row_labels; !given->count && i < layout->width; i++)
        TRY(LIST_ADD(chosen, i));
    TRY(read_table(&reader, &chosen, spec->dtype, spool, array));
    for (size_t i = 0; spec->column_names && i < chosen.count; i++) {
        const char *name = layout->columns[chosen.items[i]].name;
        if (name)
            TRY(names_add(spec->column_names, name));
    }
    return STATUS_OK;
}
