/* Opens the arrays of one matrix. */
#include "rounds/inputs.h"

#include "io/crc_check.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

uint64_t stamp_fingerprint(const FileStamp *stamp)
{
    const uint64_t version[] = {stamp->size, (uint64_t)stamp->modified_ns};
    return XXH64(stamp->name, strlen(stamp->name), XXH64(version, sizeof version, 0));
}

/* Each round multiplies the smallest side, the last of them on a tie. */
static Status shape_in_round(const RoundsSettings *settings, uint64_t round, Shape *shape)
{
    *shape = settings->shape;
    if (settings->growth == 1 || shape->rank == 0 || shape_size(shape) == 0)
        return STATUS_OK;
    for (uint64_t reached = 2; reached <= round; reached++) {
        uint64_t *side = &shape->dims[0];
        for (int axis = 1; axis < shape->rank; axis++)
            side = shape->dims[axis] <= *side ? &shape->dims[axis] : side;
        if (__builtin_mul_overflow(*side, settings->growth, side) || !shape_is_within_limit(shape))
            return status_at(FAIL(STATUS_INVALID,
                                  "by round %" PRIu64 " a matrix would have more than 2^54 "
                                  "elements; lower count, growth or shape",
                                  reached),
                             &settings->count_place);
    }
    return STATUS_OK;
}

static Status refuse_extra_frame(const char *item, MatrixId id)
{
    return FAIL(STATUS_INVALID,
                "the stream has reached matrix %" PRIu64 ", and there is no %s for "
                "it; give one for each frame",
                id.matrix, item);
}

static Status spell_path(Text *path, const Inputs *inputs, size_t index, MatrixId id)
{
    const Input *input = &inputs->list.items[index];
    text_clear(path);
    text_append(path, input->given.folder);
    if (!input->matches.count)
        return path_pattern_expand(input->given.pattern, id, path);
    const char *name = inputs_matched_file(inputs, index, id);
    if (!name)
        return refuse_extra_frame("file", id);
    text_append(path, name);
    return text_status(path);
}

static Status gather_notice(const InputFile *file, Text *all)
{
    enum { ENOUGH_BYTES = 256 };
    static const char more[] = "more of these files have skipped lines";
    const char *own = all->length < ENOUGH_BYTES ? text_string(&file->notice) : more;
    if (file->notice.length && !strstr(text_string(all), file->notice.data) &&
        !strstr(text_string(all), more))
        text_printf(all, "%s%s", all->length ? "; " : "", own);
    return text_status(all);
}

static Status open_file(MatrixInputs *matrix, const Inputs *inputs, size_t index, MatrixId id,
                        FileAccess access)
{
    Input *input = &inputs->list.items[index];
    TRY(spell_path(&matrix->path, inputs, index, id));
    ArrayFileSpec spec = input->given.file;
    spec.path = text_string(&matrix->path);
    InputFile **file = &matrix->files[index];
    if (input->kept && input->kept->access >= access && !strcmp(input->kept->path, spec.path)) {
        *file = input_file_share(input->kept);
    } else {
        input_file_release(&input->kept);
        TRY(input_file_create(&spec, access, inputs->settings->poll, file));
        if (!input_has_file_per_matrix(&input->given))
            input->kept = input_file_share(*file);
        TRY(gather_notice(*file, &input->notice));
    }
    matrix->arrays[index] = (*file)->file.array;
    const FileStamp stamp = {.input = input->given.type.name,
                             .size = (uint64_t)(*file)->file.source.st_size,
                             .modified_ns = input_file_modified_ns(*file),
                             .place = &input->given.place,
                             .parts = &(*file)->file.parts};
    const char *name = spec.path + strlen(input->given.folder);
    text_append_bytes(&matrix->names, name, strlen(name) + 1);
    return LIST_PUSH(matrix->stamps, stamp) ? text_status(&matrix->names) : FAIL_NO_MEMORY();
}

static Status open_generated(const RoundsSettings *settings, const JobInput *input, MatrixId id,
                             Tensor *array)
{
    const uint32_t matrix = input->shared ? PHILOX_SHARED_MATRIX : (uint32_t)id.matrix;
    *array = (Tensor){
        .kind = STORAGE_RANDOM,
        .dtype = input->type.dtype,
        .shape = input->type.shape,
        .stream = philox_stream(settings->seed, input->type.name, (uint32_t)id.round, matrix)};
    return input->has_own_shape ? STATUS_OK : shape_in_round(settings, id.round, &array->shape);
}

static Status open_number(DType dtype, const void *number, Tensor *array)
{
    *array = tensor_in_memory(dtype, &(Shape){0}, (void *)number);
    return STATUS_OK;
}

static Status open_input(MatrixInputs *matrix, const Inputs *inputs, size_t index, MatrixId id,
                         FileAccess access)
{
    const JobInput *input = &inputs->list.items[index].given;
    Tensor *array = &matrix->arrays[index];
    switch (input->source) {
    case SOURCE_FILE: return open_file(matrix, inputs, index, id, access);
    case SOURCE_LIVE:
        *array = access == FILE_OPENED ? inputs->frames->frame : inputs->raw_frame;
        return STATUS_OK;
    case SOURCE_GENERATED: return open_generated(inputs->settings, input, id, array);
    case SOURCE_ROUND_NUMBER: return open_number(DTYPE_INT64, &matrix->round, array);
    case SOURCE_MATRIX_NUMBER: return open_number(DTYPE_INT64, &matrix->matrix, array);
    default: break;
    }
    const Constant *constant = inputs_constant(inputs, index, id);
    return constant ? open_number(constant->dtype, &constant->value, array)
                    : refuse_extra_frame("per_matrix value", id);
}

Status matrix_inputs_open(MatrixInputs *matrix, const Inputs *inputs, MatrixId id,
                          FileAccess access)
{
    if (!matrix->arrays)
        matrix->arrays = calloc(inputs->list.count + 1, sizeof *matrix->arrays);
    if (!matrix->files)
        matrix->files = calloc(inputs->list.count + 1, sizeof(InputFile *));
    if (!matrix->arrays || !matrix->files)
        return FAIL_NO_MEMORY();
    matrix->count = inputs->list.count;
    matrix_inputs_close(matrix);
    matrix->has_data = access == FILE_OPENED;
    matrix->follows_in_batch = false;
    matrix->round = (int64_t)id.round;
    matrix->matrix = (int64_t)id.matrix;
    matrix->stamps.count = 0;
    text_clear(&matrix->names);
    for (size_t i = 0; i < matrix->count; i++) {
        const Input *input = &inputs->list.items[i];
        if (matrix->held && matrix->held[i].is_held)
            matrix->arrays[i] = matrix->held[i].array;
        else if (input->read)
            TRY(status_at(open_input(matrix, inputs, i, id, access), &input->given.place));
    }
    const char *name = text_string(&matrix->names);
    for (size_t i = 0; i < matrix->stamps.count; i++, name += strlen(name) + 1)
        matrix->stamps.items[i].name = name;
    return STATUS_OK;
}

Status matrix_inputs_open_frame(MatrixInputs *matrix, const Inputs *inputs, MatrixId id,
                                FrameOutcome *outcome)
{
    TRY(frame_reader_next(inputs->frames, outcome));
    if (*outcome != FRAME_READY)
        return STATUS_OK;
    if (id.matrix > ROUNDS_MAX_NUMBER)
        return FAIL(STATUS_INVALID,
                    "matrices are numbered up to %" PRIu32 "; start another run for "
                    "the rest of the stream",
                    ROUNDS_MAX_NUMBER);
    return matrix_inputs_open(matrix, inputs, id, FILE_OPENED);
}

Status matrix_inputs_verify(const MatrixInputs *matrix)
{
    for (size_t i = 0; i < matrix->count; i++) {
        InputFile *file = matrix->files[i];
        /* Many files take long to verify, so those that the batch shares are verified once. */
        if (file && !(matrix->follows_in_batch && file->users > 1 && file->file.parts.sums.count))
            TRY(input_file_verify(file));
    }
    return STATUS_OK;
}

static CrcCheck *crc_check_of(const MatrixInputs *matrix, size_t index)
{
    return matrix->files[index] ? matrix->files[index]->file.array.crc_check : NULL;
}

Status matrix_inputs_check_crcs(const MatrixInputs *matrix, Poll poll)
{
    for (size_t i = 0; i < matrix->count; i++)
        TRY(crc_check_finish(crc_check_of(matrix, i), STATUS_FAILED, poll));
    return STATUS_OK;
}

Status matrix_inputs_hand_over_crcs(const MatrixInputs *matrix, Poll poll, Text *account)
{
    text_clear(account);
    for (size_t i = 0; i < matrix->count; i++)
        TRY(crc_check_hand_over(crc_check_of(matrix, i), poll, account));
    return STATUS_OK;
}

Status matrix_inputs_take_over_crcs(const MatrixInputs *matrix, Poll poll, const Text *account)
{
    for (size_t i = 0, at = 0; i < matrix->count; i++)
        TRY(crc_check_take_over(crc_check_of(matrix, i), poll, account, &at));
    return STATUS_OK;
}

void matrix_inputs_close(MatrixInputs *matrix)
{
    for (size_t i = 0; i < matrix->count; i++)
        input_file_release(&matrix->files[i]);
}

void matrix_inputs_free(MatrixInputs *matrix)
{
    matrix_inputs_close(matrix);
    text_free(&matrix->path);
    text_free(&matrix->names);
    free(matrix->stamps.items);
    free(matrix->arrays);
    free((void *)matrix->files);
}
