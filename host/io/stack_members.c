#include "io/stack_members.h"

#include "core/lock.h"
#include "io/copy_array.h"
#include "io/crc_check.h"
#include "io/file_format.h"
#include "io/piece.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Among all stacks. Beyond that, each keeps only the member that it used last. */
enum { MOST_OPEN_MEMBERS = 32 };
static atomic_size_t open_members;

/* A member that would be read in shorter runs is copied. */
#define SHORTEST_RUN KIB

typedef struct OpenMember {
    struct OpenMember *next;
    size_t index, users;
    pthread_mutex_t opening;
    bool is_ready;
    Text path;
    ArrayFile file; /* closed if the member is in the copy */
} OpenMember;

static Status spell_path(const Stack *stack, size_t index, Text *path)
{
    text_clear(path);
    text_append(path, stack->folder);
    text_append(path, stack->names.items[index]);
    return text_status(path);
}

Status stack_open_member(const Stack *stack, size_t index, const ArrayFileSpec *spec, Poll poll,
                         Text *path, ArrayFile *file)
{
    TRY(spell_path(stack, index, path));
    ArrayFileSpec own = *spec;
    own.path = path->data;
    TRY(array_file_read(&own, poll, file));
    const Tensor *array = &file->array, *form = &stack->form;
    if (!form->path || (array->dtype == form->dtype && shape_equal(&array->shape, &form->shape)))
        return STATUS_OK;
    const bool is_table =
        array->dtype != form->dtype && has_extension(own.path, path->length, ".csv .tsv .txt .dat");
    return FAIL(STATUS_INVALID,
                "%s is %s %s, but %s%s is %s %s; the files of a stack need one type and shape, so "
                "%s",
                own.path, dtype_name(array->dtype), shape_text(&array->shape).text, stack->folder,
                stack->names.items[0], dtype_name(form->dtype), shape_text(&form->shape).text,
                is_table ? "set dtype = \"float64\"" : "move it away, or narrow the pattern");
}

/* How many bytes lie side by side both in a member and in the form: all, or a TIFF file's page. */
static uint64_t common_run(const Tensor *array, const Tensor *form)
{
    uint64_t run = tensor_bytes(form);
    for (int axis = 0; axis < form->shape.rank; axis++) {
        if (form->shape.dims[axis] > 1 && array->strides[axis] != form->strides[axis])
            run = min_u64(run, (uint64_t)form->strides[axis]);
    }
    return run;
}

/* `offset` counts as in the form. */
static Status read_runs(const Tensor *array, const Tensor *form, uint64_t offset, char *to,
                        uint64_t bytes)
{
    const uint64_t run = common_run(array, form);
    for (uint64_t at = offset, length; at < offset + bytes; at += length) {
        uint64_t place = at % dtype_size(form->dtype);
        for (int axis = 0; axis < form->shape.rank; axis++)
            place += at / (uint64_t)form->strides[axis] % form->shape.dims[axis] *
                     (uint64_t)array->strides[axis];
        length = min_u64(offset + bytes - at, run - at % run);
        TRY(tensor_read(array, (int64_t)place, to + (at - offset), length));
    }
    return STATUS_OK;
}

bool stack_has_chunks_of(const Stack *stack, const Tensor *member)
{
    return tensor_is_cached(member) && member->chunked->fortran_order == stack->is_fortran &&
           shape_equal(&member->chunked->chunk, &stack->chunk);
}

/* The member's place in the temporary file. */
static Status place_in_copy(Stack *stack, size_t index, Tensor *place)
{
    LOCKED(&stack->mutex);
    if (stack->copy_fd < 0)
        TRY(file_open_temporary(NULL, &stack->copy_fd));
    *place = stack->form;
    place->kind = STORAGE_FILE;
    place->fd = stack->copy_fd;
    place->path = "a temporary file";
    place->offset = index * tensor_bytes(place);
    return STATUS_OK;
}

static Status copy_member(Stack *stack, OpenMember *open)
{
    Tensor place;
    Status status = place_in_copy(stack, open->index, &place);
    if (status == STATUS_OK)
        status = copy_array_to_file(&open->file.array, &place);
    if (status == STATUS_FAILED && strstr(error_last()->message, "temporary"))
        error_append("; set TMPDIR to a folder with room for the unpacked input");
    TRY(status);
    array_file_close(&open->file);
    stack->members[open->index].place = MEMBER_IN_COPY;
    return STATUS_OK;
}

static Status open_unread(Stack *stack, OpenMember *open)
{
    TRY(stack_open_member(stack, open->index, &stack->spec, (Poll){0}, &open->path, &open->file));
    const Tensor *array = &open->file.array;
    if (stack->has_chunks)
        return stack_has_chunks_of(stack, array)
                   ? STATUS_OK
                   : FAIL(STATUS_FAILED, "%s changed while it was being read", array->path);
    TRY(crc_check_finish(array->crc_check, STATUS_FAILED, (Poll){0}));
    const uint64_t run = common_run(array, &stack->form), bytes = tensor_bytes(array);
    const bool is_in_place = array->kind == STORAGE_FILE && array->fd == open->file.source_fd;
    const bool reads_any_part =
        is_in_place || (array->kind == STORAGE_CHUNKED && !tensor_is_cached(array));
    if (!reads_any_part || array->swapped != stack->form.swapped ||
        run < min_u64(bytes, SHORTEST_RUN))
        return copy_member(stack, open);
    if (!is_in_place || run < bytes)
        return STATUS_OK;
    stack->members[open->index].offset = array->offset;
    stack->members[open->index].place = MEMBER_IN_PLACE;
    return STATUS_OK;
}

/* Its header is not read again. */
static Status open_in_place(const Stack *stack, OpenMember *open)
{
    TRY(spell_path(stack, open->index, &open->path));
    TRY(array_file_open_bytes(open->path.data, &open->file));
    Tensor *array = &open->file.array;
    *array = stack->form;
    array->kind = STORAGE_FILE;
    array->fd = open->file.source_fd;
    array->path = open->path.data;
    array->offset = stack->members[open->index].offset;
    return STATUS_OK;
}

static Status make_ready(Stack *stack, OpenMember *open)
{
    LOCKED(&open->opening);
    const Member *member = &stack->members[open->index];
    if (open->is_ready || member->place == MEMBER_IN_COPY)
        return STATUS_OK;
    array_file_close(&open->file); /* after another thread's failure */
    TRY(member->place == MEMBER_IN_PLACE ? open_in_place(stack, open) : open_unread(stack, open));
    open->is_ready = true;
    return STATUS_OK;
}

static Status hold_member(Stack *stack, size_t index, OpenMember **held)
{
    LOCKED(&stack->mutex);
    OpenMember **link = &stack->open;
    while (*link && (*link)->index != index)
        link = &(*link)->next;
    OpenMember *open = *link;
    if (open) {
        *link = open->next;
    } else {
        TRY(ALLOCATE(open, 1));
        *open = (OpenMember){.index = index, .opening = PTHREAD_MUTEX_INITIALIZER};
        open_members++;
    }
    open->next = stack->open;
    open->users++;
    *held = stack->open = open;
    return STATUS_OK;
}

/* Takes the idle member that was used least recently out of the list, if too many are open. */
static OpenMember *take_surplus(Stack *stack, OpenMember *released)
{
    LOCKED(&stack->mutex);
    released->users--;
    OpenMember **last = NULL;
    size_t idle = 0;
    for (OpenMember **link = &stack->open; *link; link = &(*link)->next) {
        idle += !(*link)->users;
        last = (*link)->users ? last : link;
    }
    if (idle < 2 || open_members <= MOST_OPEN_MEMBERS)
        return NULL;
    OpenMember *surplus = *last; /* NOLINT(clang-analyzer-core.NullDereference) */
    *last = surplus->next;
    return surplus;
}

/* Takes NULL. */
static void close_member(OpenMember *open)
{
    if (!open)
        return;
    array_file_close(&open->file);
    text_free(&open->path);
    free(open);
    open_members--;
}

static void swap_chunk(const Stack *stack, char *chunk)
{
    const DType dtype = stack->form.dtype;
    swap_parts(chunk, shape_size(&stack->chunk) << dtype_is_complex(dtype), dtype_part_size(dtype));
}

static uint64_t member_index(const Stack *stack, const uint64_t *origin, int axis)
{
    return origin[stack->is_fortran ? stack->form.shape.rank - axis : axis + 1];
}

Status stack_read_chunk(void *context, const uint64_t *origin, void *to, ChunkScratch *scratch)
{
    Stack *stack = context;
    const int rank = stack->form.shape.rank;
    uint64_t inside[MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++)
        inside[axis] = member_index(stack, origin, axis);
    OpenMember *open;
    TRY(hold_member(stack, origin[0], &open));
    Status status = make_ready(stack, open);
    const Tensor *array = &open->file.array;
    if (status == STATUS_OK)
        status = array->chunked->reader->read_chunk(array->chunked->context, inside, to, scratch);
    if (status == STATUS_OK && array->swapped != stack->form.swapped)
        swap_chunk(stack, to);
    close_member(take_surplus(stack, open));
    return status;
}

/* Reads nothing if the member turns out to be in the copy. */
static Status read_from_member(Stack *stack, size_t index, uint64_t offset, void *to,
                               uint64_t bytes)
{
    OpenMember *open;
    TRY(hold_member(stack, index, &open));
    Status status = make_ready(stack, open);
    if (status == STATUS_OK && open->file.is_open)
        status = read_runs(&open->file.array, &stack->form, offset, to, bytes);
    close_member(take_surplus(stack, open));
    return status;
}

Status stack_read_slab(void *context, const uint64_t *origin, void *to, ChunkScratch *scratch)
{
    (void)scratch;
    Stack *stack = context;
    const Tensor *form = &stack->form;
    uint64_t offset = 0, bytes = dtype_size(form->dtype);
    for (int axis = 0; axis < form->shape.rank; axis++) {
        const uint64_t first = member_index(stack, origin, axis);
        offset += first * (uint64_t)form->strides[axis];
        bytes *= min_u64(stack->chunk.dims[axis], form->shape.dims[axis] - first);
    }
    const Member *member = &stack->members[origin[0]];
    if (member->place != MEMBER_IN_COPY)
        TRY(read_from_member(stack, origin[0], offset, to, bytes));
    if (member->place != MEMBER_IN_COPY)
        return STATUS_OK;
    return file_read_at(stack->copy_fd, "a temporary file", to, bytes,
                        origin[0] * tensor_bytes(form) + offset);
}

void stack_close_members(Stack *stack)
{
    for (OpenMember *open; (open = stack->open);) {
        stack->open = open->next;
        close_member(open);
    }
    close_if_open(&stack->copy_fd);
}
