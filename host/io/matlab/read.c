/* Finds the array that a key names in a MATLAB file of version 4 or 5: a variable, or a field of a
 * struct, as in "s.field". */
#include "io/matlab/matlab.h"

enum { MOST_KEYS_LISTED = 30, LONGEST_KEY_LISTED = 48, DEEPEST_STRUCT = 32 };

typedef struct {
    const ByteSource *source;
    const MatlabVersion *version;
    bool swapped, is_from_octave;
} MatFile;

#define SCOPED_CURSOR(name, file)                                                                  \
    SCOPED(cursor_close)                                                                           \
    Cursor name = {.stream.source = *(file)->source,                                               \
                   .swapped = (file)->swapped,                                                     \
                   .is_from_octave = (file)->is_from_octave}

/* Version 5 starts with text, and version 4 with a small number. */
static Status tell_version(MatFile *file)
{
    const ByteSource *source = file->source;
    unsigned char header[128] = {0};
    TRY(file_read_at(source->fd, source->name, header, min_u64(source->size, sizeof header),
                     source->offset));
    if (memchr(header, 0, sizeof(uint32_t))) {
        file->version = &matlab_4;
        file->swapped = header[2] != 0;
        return STATUS_OK;
    }
    const unsigned char *version_and_order = header + sizeof header - 4;
    file->version = &matlab_5;
    file->is_from_octave = memmem(header, sizeof header, "Octave", strlen("Octave")) != NULL;
    file->swapped = memcmp(version_and_order, "\1\0MI", 4) == 0;
    if (!file->swapped && memcmp(version_and_order, "\0\1IM", 4) != 0)
        return matlab_damaged(source, "its header is garbled");
    return STATUS_OK;
}

static Status refuse_kind(const MatFile *file, const char *key, int length, VariableKind kind)
{
    static const struct {
        const char *what, *remedy;
    } kinds[] = {
        [KIND_STRUCT_ARRAY] = {"a struct array", "join a field in MATLAB, as with cat(3, s.field)"},
        [KIND_CELL] = {"a cell array", "join its cells in MATLAB with cell2mat or cat"},
        [KIND_TEXT] = {"a char array", "convert it in MATLAB with double or str2num"},
        [KIND_SPARSE] = {"a sparse matrix", "convert it in MATLAB with full"},
        [KIND_OBJECT] = {"an object, such as a table, a string or a function",
                         "take out its numbers in MATLAB, as with table2array"},
    };
    return FAIL(STATUS_INVALID, "%s:%.*s is %s; %s, and save that", file->source->name, length, key,
                kinds[kind].what, kinds[kind].remedy);
}

/* Listing the keys */

typedef struct {
    Text key; /* of the variable or field at hand */
    Text listed, first;
    uint64_t count;
    Text other; /* the first key of something that is not read */
    VariableKind other_kind;
} Keys;

static void keys_free(Keys *keys)
{
    text_free(&keys->key);
    text_free(&keys->listed);
    text_free(&keys->first);
    text_free(&keys->other);
}

static Status list_variable(Cursor *cursor, const Variable *variable, int depth, Keys *keys)
{
    text_printf(&keys->key, "%s%s", depth ? "." : "", variable->name);
    TRY(text_status(&keys->key));
    if (variable->kind == KIND_NUMBERS) {
        if (keys->count == 0)
            text_append(&keys->first, keys->key.data);
        if (keys->count++ < MOST_KEYS_LISTED)
            text_printf(&keys->listed, "%s%.*s", keys->count > 1 ? ", " : "", LONGEST_KEY_LISTED,
                        keys->key.data);
    } else if (variable->kind != KIND_STRUCT && !keys->other.length) {
        text_append(&keys->other, keys->key.data);
        keys->other_kind = variable->kind;
    }
    if (variable->kind != KIND_STRUCT)
        return STATUS_OK;
    if (depth == DEEPEST_STRUCT)
        return FAIL(STATUS_INVALID,
                    "%s has structs nested over %d deep, so its keys cannot be listed; name an "
                    "array as FILE.mat:KEY",
                    cursor->stream.source.name, DEEPEST_STRUCT);
    SCOPED(fields_free) Fields fields = {0};
    TRY(fields_begin(cursor, variable, &fields));
    for (const size_t length = keys->key.length; fields.done < fields.count;) {
        Variable field;
        TRY(fields_next(cursor, &fields, &field));
        keys->key.length = length;
        TRY(list_variable(cursor, &field, depth + 1, keys));
    }
    return STATUS_OK;
}

static Status list_keys(const MatFile *file, Keys *keys)
{
    for (uint64_t offset = file->version->first_offset; offset < file->source->size;) {
        SCOPED_CURSOR(cursor, file);
        Variable variable;
        TRY(file->version->open_variable(&cursor, &offset, &variable));
        text_clear(&keys->key);
        if (variable.name[0]) /* the one with none holds the insides of objects */
            TRY(list_variable(&cursor, &variable, 0, keys));
    }
    if (keys->count > MOST_KEYS_LISTED)
        text_printf(&keys->listed, " and %zu more", (size_t)keys->count - MOST_KEYS_LISTED);
    TRY(text_status(&keys->first));
    TRY(text_status(&keys->other));
    return text_status(&keys->listed);
}

static Status refuse_key(const MatFile *file, const char *key, bool is_struct)
{
    SCOPED(keys_free) Keys keys = {0};
    TRY(list_keys(file, &keys));
    const char *path = file->source->name, *lead = keys.count ? "its keys are " : "";
    const char *listed = keys.count ? keys.listed.data : "it holds no array of numbers";
    if (is_struct)
        return FAIL(STATUS_INVALID, "%s has a struct \"%s\", so name a field too; %s%s", path, key,
                    lead, listed);
    return FAIL(STATUS_INVALID, "%s has no array \"%s\"; %s%s", path, key, lead, listed);
}

/* Reading by key */

/* Whether the name is the key's first. */
static bool leads_key(const char *name, const char *key)
{
    const size_t length = strlen(name);
    return length && strncmp(name, key, length) == 0 && (!key[length] || key[length] == '.');
}

/* It goes through the whole file, so that one that is cut short is refused. As in SciPy, the last
 * of one name counts. `found` gets its offset, or the file's size. */
static Status find_variable(const MatFile *file, const char *key, uint64_t *found)
{
    *found = file->source->size;
    for (uint64_t offset = file->version->first_offset; offset < file->source->size;) {
        SCOPED_CURSOR(cursor, file);
        const uint64_t start = offset;
        Variable variable;
        TRY(file->version->open_variable(&cursor, &offset, &variable));
        *found = leads_key(variable.name, key) ? start : *found;
    }
    return STATUS_OK;
}

/* Replaces a struct by its field that leads the key, if it has one. */
static Status enter_field(Cursor *cursor, const char *key, Variable *variable, bool *has_field)
{
    SCOPED(fields_free) Fields fields = {0};
    TRY(fields_begin(cursor, variable, &fields));
    for (*has_field = false; !*has_field && fields.done < fields.count;) {
        TRY(fields_next(cursor, &fields, variable));
        *has_field = leads_key(variable->name, key);
    }
    return STATUS_OK;
}

static Status read_key(const MatFile *file, const char *key, Spool *spool, Tensor *array)
{
    uint64_t offset;
    TRY(find_variable(file, key, &offset));
    if (offset == file->source->size)
        return refuse_key(file, key, false);
    SCOPED_CURSOR(cursor, file);
    Variable variable;
    TRY(file->version->open_variable(&cursor, &offset, &variable));
    size_t used = strlen(variable.name);
    for (; key[used] && variable.kind == KIND_STRUCT; used += 1 + strlen(variable.name)) {
        bool has_field;
        TRY(enter_field(&cursor, key + used + 1, &variable, &has_field));
        if (!has_field)
            return refuse_key(file, key, false);
    }
    if (variable.kind == KIND_STRUCT || (variable.kind == KIND_NUMBERS && key[used]))
        return refuse_key(file, key, variable.kind == KIND_STRUCT);
    if (variable.kind != KIND_NUMBERS)
        return refuse_kind(file, key, (int)used, variable.kind);
    if (variable.has_too_many_axes)
        return FAIL(STATUS_INVALID, "%s:%s has more than %d dimensions; reshape it to fewer",
                    file->source->name, key, MAX_RANK);
    if (!shape_is_within_limit(&variable.shape))
        return matlab_damaged(file->source, "an array claims over 2^54 elements");
    array->dtype = variable.dtype;
    array->shape = variable.shape;
    return file->version->read_numbers(&cursor, &variable, spool, array);
}

Status matlab_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    MatFile file = {.source = source};
    TRY(tell_version(&file));
    if (spec->key)
        return read_key(&file, spec->key, spool, array);
    SCOPED(keys_free) Keys keys = {0};
    TRY(list_keys(&file, &keys));
    if (keys.count == 1)
        return read_key(&file, keys.first.data, spool, array);
    if (keys.count)
        return FAIL(STATUS_INVALID,
                    "%s holds %zu arrays (%s); pick one with key = \"KEY\", or as FILE.mat:KEY on "
                    "the command line",
                    source->name, (size_t)keys.count, keys.listed.data);
    if (keys.other.length)
        return refuse_kind(&file, keys.other.data, (int)keys.other.length, keys.other_kind);
    return FAIL(STATUS_INVALID, "%s holds no array; copy or save it again", source->name);
}
