#include "io/stack.h"

#include "io/copy_array.h"
#include "io/file_parts.h"
#include "io/path_pattern.h"
#include "io/stack_members.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define SLAB_BYTES (256 * KIB)

static void close_stack(void *context)
{
    Stack *stack = context;
    stack_close_members(stack);
    free((void *)stack->spec.csv.columns.items);
    names_free(&stack->texts);
    names_free(&stack->names);
    free(stack->members);
    free(stack);
}

/* Points `text`, which may be NULL, at a copy that lasts as long as the stack. */
static Status keep_text(Stack *stack, const char **text)
{
    if (!*text)
        return STATUS_OK;
    TRY(names_add(&stack->texts, *text));
    *text = stack->texts.items[stack->texts.count - 1];
    return STATUS_OK;
}

static Status keep_spec(Stack *stack, const ArrayFileSpec *given)
{
    ArrayFileSpec *spec = &stack->spec;
    *spec = (ArrayFileSpec){.key = given->key,
                            .dtype = given->dtype,
                            .has_shape = given->has_shape,
                            .rank = given->rank,
                            .offset = given->offset,
                            .csv = given->csv,
                            .has_suffix = given->has_suffix};
    memcpy(spec->dims, given->dims, sizeof spec->dims);
    spec->csv.columns = (Strings){0};
    for (size_t i = 0; i < given->csv.columns.count; i++) {
        TRY(LIST_ADD(spec->csv.columns, given->csv.columns.items[i]));
        TRY(keep_text(stack, &spec->csv.columns.items[i]));
    }
    SCOPED_TEXT folder = {0};
    text_append_bytes(&folder, given->path, given->folder_length);
    TRY(text_status(&folder));
    stack->folder = text_string(&folder);
    stack->pattern = given->path + given->folder_length;
    const char **texts[] = {&stack->folder,      &stack->pattern,    &spec->key,
                            &spec->dtype,        &spec->csv.decimal, &spec->csv.encoding,
                            &spec->csv.separator};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        TRY(keep_text(stack, texts[i]));
    return STATUS_OK;
}

/* The first member decides how the stack is laid out. */
static Status take_form(Stack *stack, const Tensor *first)
{
    if (first->shape.rank == MAX_RANK)
        return FAIL(STATUS_INVALID,
                    "%s has %d dimensions, and a stack of such files would have one too many; "
                    "reshape them to fewer",
                    first->path, MAX_RANK);
    Tensor *form = &stack->form;
    *form = (Tensor){.dtype = first->dtype,
                     .shape = first->shape,
                     .swapped = first->swapped,
                     .path = stack->pattern};
    stack->has_chunks = tensor_is_cached(first);
    if (stack->has_chunks)
        stack->chunk = first->chunked->chunk;
    stack->is_fortran =
        stack->has_chunks ? first->chunked->fortran_order : tensor_is_fortran(first);
    tensor_set_dense(form, stack->is_fortran);
    return STATUS_OK;
}

static Status note_part(void *has_parts, const char *path)
{
    (void)path;
    *(bool *)has_parts = true;
    return STATUS_OK;
}

static Status describe_member(Stack *stack, size_t index, const ArrayFileSpec *given, Poll poll)
{
    ArrayFileSpec spec = stack->spec;
    spec.only_describes = true;
    spec.column_names = index ? NULL : given->column_names;
    spec.notice = given->notice && !given->notice->length ? given->notice : NULL;
    SCOPED_TEXT path = {0};
    SCOPED(array_file_close) ArrayFile file = {0};
    TRY(poll_caller(poll));
    TRY(stack_open_member(stack, index, &spec, poll, &path, &file));
    if (!index)
        TRY(take_form(stack, &file.array));
    stack->has_chunks &= stack_has_chunks_of(stack, &file.array);
    return visit_parts(&file.array, note_part, &stack->members[index].has_parts);
}

/* Whether two neighbours would swap if their numbers had signs and fractions, as 0.5 and 0.25
 * would. A hyphen is a sign only if some name lacks it there, as `next` may, which follows them. */
static bool may_be_out_of_order(const char *a, const char *b, const char *next)
{
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    if (a[same] == '+' && b[same] == '-')
        return isdigit((unsigned char)a[same + 1]) && isdigit((unsigned char)b[same + 1]);
    size_t start = same;
    while (start && isdigit((unsigned char)a[start - 1]))
        start--;
    const bool has_fraction =
        start > 1 && a[start - 1] == '.' && isdigit((unsigned char)a[start - 2]);
    if (has_fraction && isdigit((unsigned char)a[same]) && a[same] > b[same])
        return true;
    while (start && strchr(DIGITS ".", a[start - 1]))
        start--;
    return start && a[start - 1] == '-' && isdigit((unsigned char)a[start]) &&
           strncmp(a, next, start - 1) == 0 && isdigit((unsigned char)next[start - 1]);
}

static size_t count_digits(const char *name)
{
    size_t count = 0;
    for (; *name; name++)
        count += isdigit((unsigned char)*name) != 0;
    return count;
}

/* Of the first name that may be in the wrong place, or be no member, as an earlier result is. */
static Status tell_of_odd_name(const Stack *stack, const char *path, Text *notice)
{
    const Names *names = &stack->names;
    const char *gap = notice->length ? "; " : "", *unnumbered = NULL;
    size_t numbered = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (i && may_be_out_of_order(names->items[i - 1], names->items[i],
                                     names->items[min_u64(i + 1, names->count - 1)])) {
            text_printf(notice,
                        "%s%s: %s comes before %s, since natural order knows no signs or "
                        "fractions; if that is wrong, number the files",
                        gap, path, names->items[i - 1], names->items[i]);
            return text_status(notice);
        }
        if (count_digits(names->items[i]) > count_digits(stack->pattern))
            numbered++;
        else if (!unnumbered)
            unnumbered = names->items[i];
    }
    if (unnumbered && 2 * numbered > names->count)
        text_printf(notice,
                    "%s%s: %s is stacked too, though it has no number as most others have; if that "
                    "is wrong, move it away or narrow the pattern",
                    gap, path, unnumbered);
    return text_status(notice);
}

static Status describe_members(Stack *stack, const ArrayFileSpec *spec, Poll poll)
{
    TRY(keep_spec(stack, spec));
    TRY(find_files(stack->folder, stack->pattern, &stack->names));
    if (!stack->names.count)
        return FAIL(STATUS_INVALID, "no file matches %s; check its name and folder%s", spec->path,
                    strpbrk(stack->pattern, "?[") ? ". Only * is special in it" : "");
    TRY(ALLOCATE(stack->members, stack->names.count));
    for (size_t i = 0; i < stack->names.count; i++)
        TRY(describe_member(stack, i, spec, poll));
    return spec->notice ? tell_of_odd_name(stack, spec->path, spec->notice) : STATUS_OK;
}

/* Those that match now, so that a new one is noticed. */
static Status visit_members(const Stack *stack, FileVisitor *visit, void *context)
{
    SCOPED(names_free) Names names = {0};
    SCOPED_TEXT path = {0};
    TRY(find_files(stack->folder, stack->pattern, &names));
    const Names *known = &stack->names;
    for (size_t i = 0; i < max_u64(names.count, known->count); i++) {
        const bool is_gone = i < known->count &&
                             (i >= names.count || strcmp(names.items[i], known->items[i]) != 0) &&
                             !names_have(&names, known->items[i]);
        if (is_gone)
            return FAIL(STATUS_FAILED, "%s%s was removed" DURING_THE_RUN, stack->folder,
                        known->items[i]);
        if (i >= known->count || strcmp(names.items[i], known->items[i]) != 0)
            return FAIL(STATUS_FAILED,
                        "%s%s was added" DURING_THE_RUN
                        ", and save results where %s does not match",
                        stack->folder, names.items[i], stack->pattern);
        text_clear(&path);
        text_printf(&path, "%s%s", stack->folder, names.items[i]);
        TRY(text_status(&path));
        TRY(visit(context, path.data));
    }
    return STATUS_OK;
}

static Status visit_files(void *context, FileVisitor *visit, void *visit_context)
{
    const Stack *stack = context;
    TRY(visit_members(stack, visit, visit_context));
    ArrayFileSpec spec = stack->spec;
    spec.only_describes = true;
    for (size_t i = 0; i < stack->names.count; i++) {
        if (!stack->members[i].has_parts)
            continue;
        SCOPED_TEXT path = {0};
        SCOPED(array_file_close) ArrayFile file = {0};
        TRY(stack_open_member(stack, i, &spec, (Poll){0}, &path, &file));
        TRY(visit_parts(&file.array, visit, visit_context));
    }
    return STATUS_OK;
}

/* With a first axis of this length, and the others in the order of memory. */
static Shape stacked(uint64_t length, const Shape *member, bool is_fortran)
{
    Shape shape = {member->rank + 1, {length}};
    for (int axis = 0; axis < member->rank; axis++)
        shape.dims[is_fortran ? member->rank - axis : axis + 1] = member->dims[axis];
    return shape;
}

/* Members with no chunks of their own are read in such runs, so that a pass takes a few members at
 * a time, and does not open them all for each strip. */
static Shape slab_of(const Tensor *form, bool is_fortran)
{
    Shape slab = form->shape;
    uint64_t elements = SLAB_BYTES / dtype_size(form->dtype);
    for (int i = 0; i < slab.rank; i++) {
        uint64_t *length = &slab.dims[is_fortran ? i : slab.rank - 1 - i];
        const uint64_t whole = max_u64(*length, 1);
        *length = divide_up(whole, divide_up(whole, elements));
        elements = *length < whole ? 1 : elements / whole;
    }
    return slab;
}

Status stack_read(const ArrayFileSpec *spec, Poll poll, Tensor *array)
{
    static const ChunkReader by_chunks = {stack_read_chunk, NULL, visit_files, close_stack};
    static const ChunkReader by_slabs = {stack_read_slab, NULL, visit_files, close_stack};
    Stack *stack;
    TRY(ALLOCATE(stack, 1));
    *stack = (Stack){.mutex = PTHREAD_MUTEX_INITIALIZER, .copy_fd = -1};
    const Status status = describe_members(stack, spec, poll);
    if (status != STATUS_OK) {
        close_stack(stack);
        return status;
    }
    const Tensor *form = &stack->form;
    if (!stack->has_chunks)
        stack->chunk = slab_of(form, stack->is_fortran);
    const Shape chunk = stacked(1, &stack->chunk, stack->is_fortran);
    array->dtype = form->dtype;
    array->swapped = form->swapped;
    array->shape = stacked(stack->names.count, &form->shape, stack->is_fortran);
    TRY(chunked_open(array, false, &chunk, stack->has_chunks ? &by_chunks : &by_slabs, stack));
    array->shape = stacked(stack->names.count, &form->shape, false);
    memcpy(array->strides + 1, form->strides, (size_t)form->shape.rank * sizeof *form->strides);
    return STATUS_OK;
}
