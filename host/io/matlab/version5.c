/* The variables of a Level 5 MAT-file, which MATLAB writes with -v6 and, compressed, with -v7.
 *
 * A file is a header and a row of elements, each a tag with its type and size, and then its bytes.
 * A variable is a matrix element, whose bytes are further elements. */
#include "io/matlab/matlab.h"

#include <stdlib.h>

enum { HEADER_SIZE = 128, TAG_SIZE = 8, WORD_SIZE = 4, MOST_EXPANSION = 1032, MOST_AXES = 64 };
enum { TYPE_MATRIX = 14, TYPE_COMPRESSED = 15, TYPE_UTF8 = 16 };
enum {
    CLASS_CELL = 1,
    CLASS_STRUCT,
    CLASS_OBJECT,
    CLASS_CHAR,
    CLASS_SPARSE,
    CLASS_DOUBLE,
    CLASS_UINT64 = 15,
    CLASS_FUNCTION,
    CLASS_OPAQUE,
    CLASS_OLD_OBJECT
};
enum { FLAG_LOGICAL = 0x200, FLAG_COMPLEX = 0x800 };
#define MOST_FIELD_NAME_BYTES (16 * MIB)

static Status damaged(const Cursor *cursor, const char *how)
{
    return matlab_damaged(&cursor->stream.source, how);
}

typedef struct {
    uint32_t type;
    uint64_t size;
    uint64_t next; /* the position after its bytes and their padding */
} Tag;

/* The element must lie before `end`. One of up to four bytes may have a tag of one word. */
static Status read_tag(Cursor *cursor, uint64_t end, Tag *tag)
{
    uint32_t first, size;
    TRY(cursor_read_words(cursor, &first, 1));
    const bool is_small = first >> 16;
    if (is_small)
        size = first >> 16;
    else
        TRY(cursor_read_words(cursor, &size, 1));
    *tag = (Tag){first & 0xFFFF, size,
                 cursor->position + (is_small ? WORD_SIZE : round_up(size, TAG_SIZE))};
    if ((is_small && size > WORD_SIZE) || cursor->position + size > end)
        return damaged(cursor, "a part claims more bytes than its variable has");
    return STATUS_OK;
}

/* Octave overstates by a word the size of a char matrix of three or four letters, and so that of
 * each matrix around it. This goes from tag to tag to the true end of the matrix that claims to
 * reach `end`. `before` is what the cursor's `overstated` was at the matrix's start. */
static Status pass_octave_matrix(Cursor *cursor, uint64_t end, uint64_t before)
{
    while (cursor->position + (cursor->overstated - before) < end) {
        Tag tag;
        TRY(read_tag(cursor, end, &tag));
        if (tag.type == TYPE_MATRIX) {
            cursor->matrix_end = cursor->position + tag.size;
            continue;
        }
        if (tag.type == TYPE_UTF8 && tag.next + WORD_SIZE == cursor->matrix_end)
            cursor->overstated += WORD_SIZE;
        TRY(cursor_move_to(cursor, tag.next));
    }
    return STATUS_OK;
}

/* Reads an element of at most `most` words. */
static Status read_words(Cursor *cursor, uint64_t end, uint32_t *words, size_t most, size_t *count)
{
    Tag tag;
    TRY(read_tag(cursor, end, &tag));
    *count = tag.size / WORD_SIZE;
    if (tag.size % WORD_SIZE || *count == 0 || *count > most)
        return damaged(cursor, "a variable's header is garbled");
    TRY(cursor_read_words(cursor, words, *count));
    return cursor_move_to(cursor, tag.next);
}

static Status read_shape(Cursor *cursor, Variable *variable)
{
    uint32_t dims[MOST_AXES] = {0};
    size_t rank;
    TRY(read_words(cursor, variable->end, dims, COUNT_OF(dims), &rank));
    variable->has_too_many_axes = rank > MAX_RANK;
    variable->shape.rank = (int)min_u64(rank, MAX_RANK);
    for (size_t axis = 0; axis < rank; axis++) {
        if (dims[axis] > INT32_MAX)
            return damaged(cursor, "a variable has a negative size");
        if (axis < MAX_RANK)
            variable->shape.dims[axis] = dims[axis];
        if (variable->kind == KIND_STRUCT && dims[axis] != 1)
            variable->kind = KIND_STRUCT_ARRAY;
    }
    return STATUS_OK;
}

static Status read_name(Cursor *cursor, Variable *variable)
{
    Tag tag;
    TRY(read_tag(cursor, variable->end, &tag));
    TRY(cursor_read(cursor, variable->name, min_u64(tag.size, LONGEST_NAME)));
    make_printable(variable->name);
    return cursor_move_to(cursor, tag.next);
}

static Status take_class(const Cursor *cursor, uint32_t flags, Variable *variable)
{
    static const DType dtypes[] = {DTYPE_FLOAT64, DTYPE_FLOAT32, DTYPE_INT8,  DTYPE_UINT8,
                                   DTYPE_INT16,   DTYPE_UINT16,  DTYPE_INT32, DTYPE_UINT32,
                                   DTYPE_INT64,   DTYPE_UINT64};
    const uint32_t class = flags & 0xFF;
    if (class < CLASS_CELL || class > CLASS_OLD_OBJECT)
        return damaged(cursor, "a variable has an unknown class");
    if (class < CLASS_DOUBLE || class > CLASS_UINT64) {
        variable->kind = class == CLASS_CELL     ? KIND_CELL
                         : class == CLASS_STRUCT ? KIND_STRUCT
                         : class == CLASS_CHAR   ? KIND_TEXT
                         : class == CLASS_SPARSE ? KIND_SPARSE
                                                 : KIND_OBJECT;
        return STATUS_OK;
    }
    variable->dtype = dtypes[class - CLASS_DOUBLE];
    if (flags & FLAG_COMPLEX)
        variable->dtype = variable->dtype == DTYPE_FLOAT32 ? DTYPE_COMPLEX64 : DTYPE_COMPLEX128;
    else if (flags & FLAG_LOGICAL)
        variable->dtype = DTYPE_BOOL;
    return STATUS_OK;
}

static Status read_header(Cursor *cursor, uint64_t end, Variable *variable)
{
    Tag tag;
    TRY(read_tag(cursor, end, &tag));
    if (tag.type != TYPE_MATRIX)
        return damaged(cursor, "a variable has an unknown type");
    cursor->matrix_end = cursor->position + tag.size;
    *variable = (Variable){.kind = KIND_NUMBERS, .end = cursor->matrix_end};
    if (tag.size == 0) { /* a field that was never set, with the shape that SciPy gives it */
        variable->dtype = DTYPE_FLOAT64;
        variable->shape = (Shape){2, {1, 0}};
        return STATUS_OK;
    }
    uint32_t flags[2] = {0};
    size_t count;
    TRY(read_words(cursor, variable->end, flags, COUNT_OF(flags), &count));
    TRY(take_class(cursor, flags[0], variable));
    if ((flags[0] & 0xFF) != CLASS_OPAQUE)
        TRY(read_shape(cursor, variable));
    return read_name(cursor, variable);
}

static Status open_variable(Cursor *cursor, uint64_t *offset, Variable *variable)
{
    ByteSource *source = &cursor->stream.source;
    uint32_t tag[2];
    TRY(cursor_move_to(cursor, *offset));
    TRY(cursor_read_words(cursor, tag, COUNT_OF(tag)));
    const bool is_compressed = tag[0] == TYPE_COMPRESSED;
    const uint64_t start = is_compressed ? cursor->position : *offset;
    const uint64_t end = cursor->matrix_end = cursor->position + tag[1];
    if (cursor->is_from_octave && !is_compressed)
        TRY(pass_octave_matrix(cursor, end, 0));
    *offset = end - cursor->overstated;
    if (*offset > source->size)
        return damaged(cursor, "a variable claims more bytes than the file has");
    source->offset += start;
    source->size = *offset - start;
    source->packing = is_compressed ? PACKING_ZLIB : PACKING_NONE;
    cursor->stream.consumed = cursor->position = 0;
    return read_header(cursor, (end - start) * (is_compressed ? MOST_EXPANSION : 1), variable);
}

/* Leaves the cursor at the part's first byte. */
static Status begin_part(Cursor *cursor, const Variable *variable, Tag *tag, DType *dtype)
{
    /* It has no bools, so they stand for no type. */
    static const DType dtypes[] = {
        [1] = DTYPE_INT8,   [2] = DTYPE_UINT8,  [3] = DTYPE_INT16,   [4] = DTYPE_UINT16,
        [5] = DTYPE_INT32,  [6] = DTYPE_UINT32, [7] = DTYPE_FLOAT32, [9] = DTYPE_FLOAT64,
        [12] = DTYPE_INT64, [13] = DTYPE_UINT64};
    TRY(read_tag(cursor, variable->end, tag));
    *dtype = tag->type < COUNT_OF(dtypes) ? dtypes[tag->type] : DTYPE_BOOL;
    if (*dtype == DTYPE_BOOL)
        return damaged(cursor, "an array's elements have an unknown type");
    if (tag->size != shape_size(&variable->shape) * dtype_size(*dtype))
        return damaged(cursor, "an array's shape does not match its bytes");
    return STATUS_OK;
}

static Status read_numbers(Cursor *cursor, const Variable *variable, Spool *spool, Tensor *array)
{
    const ByteSource *source = &cursor->stream.source;
    const bool is_compressed = source->packing != PACKING_NONE;
    const bool has_parts = cursor->position < variable->end || shape_size(&array->shape);
    StoredParts stored = {{{.dtype = array->dtype}}, cursor->swapped};
    Tag tag = {.next = cursor->position};
    for (int i = 0; has_parts && i <= dtype_is_complex(array->dtype); i++) {
        TRY(cursor_move_to(cursor, tag.next));
        TRY(begin_part(cursor, variable, &tag, &stored.parts[i].dtype));
        if (is_compressed && spool->counts_only) {
            tensor_set_dense(array, true);
            return STATUS_OK;
        }
        stored.parts[i].offset =
            is_compressed ? spool_size(spool) : source->offset + cursor->position;
        if (is_compressed)
            TRY(cursor_spool(cursor, tag.size, spool));
    }
    if (!is_compressed && cursor->position + tag.size > source->size)
        return damaged(cursor, "an array claims more bytes than its variable has");
    if (tag.next < variable->end) /* as when the mark of a complex array is lost */
        return damaged(cursor, "an array has more bytes than its shape takes");
    if (is_compressed)
        TRY(cursor_finish(cursor));
    return matlab_lay_out(&stored, is_compressed ? spool : NULL, array);
}

const MatlabVersion matlab_5 = {HEADER_SIZE, open_variable, read_numbers};

Status fields_begin(Cursor *cursor, const Variable *owner, Fields *fields)
{
    uint32_t name_size = 0;
    size_t count;
    Tag tag;
    TRY(read_words(cursor, owner->end, &name_size, 1, &count));
    TRY(read_tag(cursor, owner->end, &tag));
    if (tag.size > MOST_FIELD_NAME_BYTES)
        return FAIL(STATUS_INVALID,
                    "%s has a struct whose field names are over the limit of 16 MiB; save the "
                    "array by itself",
                    cursor->stream.source.name);
    if (tag.size && (!name_size || tag.size % name_size))
        return damaged(cursor, "a struct's field names are garbled");
    *fields = (Fields){.name_size = name_size,
                       .count = tag.size ? tag.size / name_size : 0,
                       .next = tag.next,
                       .end = owner->end};
    TRY(ALLOCATE(fields->names, tag.size));
    return cursor_read(cursor, fields->names, tag.size);
}

Status fields_next(Cursor *cursor, Fields *fields, Variable *field)
{
    if (cursor->is_from_octave && fields->done)
        TRY(pass_octave_matrix(cursor, fields->next, fields->overstated));
    else
        TRY(cursor_move_to(cursor, fields->next));
    fields->overstated = cursor->overstated;
    TRY(read_header(cursor, fields->end, field));
    fields->next = field->end;
    memset(field->name, 0, sizeof field->name);
    memcpy(field->name, fields->names + fields->done++ * fields->name_size,
           min_u64(fields->name_size, LONGEST_NAME));
    make_printable(field->name);
    return STATUS_OK;
}

void fields_free(Fields *fields)
{
    free(fields->names);
    fields->names = NULL;
}
