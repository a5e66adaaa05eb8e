/* The variables of a Level 4 MAT-file, which some instruments still write. Each is five words, a
 * name, its real parts and its imaginary parts. */
#include "io/matlab/matlab.h"

/* The first word's decimal digits are the byte order, 0, the type and the kind. */
enum { CODE, ROWS, COLUMNS, IS_COMPLEX, NAME_SIZE, WORDS };
enum { BIG_ENDIAN_CODE = 1000 };

static const DType dtypes[] = {DTYPE_FLOAT64, DTYPE_FLOAT32, DTYPE_INT32,
                               DTYPE_INT16,   DTYPE_UINT16,  DTYPE_UINT8};
static const VariableKind kinds[] = {KIND_NUMBERS, KIND_TEXT, KIND_SPARSE};

static Status open_variable(Cursor *cursor, uint64_t *offset, Variable *variable)
{
    const ByteSource *source = &cursor->stream.source;
    uint32_t words[WORDS];
    TRY(cursor_move_to(cursor, *offset));
    TRY(cursor_read_words(cursor, words, WORDS));
    const uint32_t code = words[CODE] - (cursor->swapped ? BIG_ENDIAN_CODE : 0);
    if (code / 10 >= COUNT_OF(dtypes) || code % 10 >= COUNT_OF(kinds) || words[IS_COMPLEX] > 1 ||
        words[NAME_SIZE] == 0 || words[NAME_SIZE] > LONGEST_NAME)
        return *offset ? matlab_damaged(source, "a variable's header is garbled")
                       : FAIL(STATUS_INVALID,
                              "%s is not a MATLAB file, or its header is damaged; copy it again, "
                              "or save it with -v7",
                              source->name);
    const DType part = dtypes[code / 10];
    *variable = (Variable){.kind = kinds[code % 10],
                           .dtype = !words[IS_COMPLEX]      ? part
                                    : part == DTYPE_FLOAT32 ? DTYPE_COMPLEX64
                                                            : DTYPE_COMPLEX128,
                           .part_dtype = part,
                           .shape = {2, {words[ROWS], words[COLUMNS]}}};
    TRY(cursor_read(cursor, variable->name, words[NAME_SIZE]));
    make_printable(variable->name);
    /* A sparse array has its imaginary parts in a column. */
    const uint64_t size = dtype_size(part) << (words[IS_COMPLEX] && variable->kind != KIND_SPARSE);
    const uint64_t count = (uint64_t)words[ROWS] * words[COLUMNS];
    if (count > (source->size - cursor->position) / size)
        return matlab_damaged(source, "a variable claims more bytes than the file has");
    *offset = variable->end = cursor->position + count * size;
    return STATUS_OK;
}

static Status read_numbers(Cursor *cursor, const Variable *variable, Spool *spool, Tensor *array)
{
    (void)spool;
    const DType part = variable->part_dtype;
    const uint64_t start = cursor->stream.source.offset + cursor->position;
    const StoredParts stored = {
        {{part, start}, {part, start + shape_size(&array->shape) * dtype_size(part)}},
        cursor->swapped};
    return matlab_lay_out(&stored, NULL, array);
}

const MatlabVersion matlab_4 = {0, open_variable, read_numbers};
