#include "rounds/state_file.h"

#include "core/trace.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define SIGNATURE "offload state "
#define HEADING SIGNATURE "1\n"
enum { FORMAT = 1 };

/* Comes before each value's elements. */
typedef struct {
    uint64_t matrix, rounds_done, name;
    char dtype[16];
    uint64_t is_weak, rank, dims[MAX_RANK];
} Entry;

_Static_assert(sizeof HEADING - 1 == STATE_FILE_HEADING_BYTES && sizeof(Entry) == 120,
               "this is a stored format");

static Tensor array_in_file(int fd, const char *path, uint64_t offset, const StateType *type)
{
    Tensor array = {STORAGE_FILE, type->dtype,      type->shape,
                    .fd = fd,     .offset = offset, .path = path};
    tensor_set_dense(&array, false);
    return array;
}

Status state_file_begin(OutputFolder *folder, PendingFile *file)
{
    TRY(output_folder_begin_file(folder, STATE_FILE, file));
    return file_write_at(file->fd, file->path, HEADING, STATE_FILE_HEADING_BYTES, 0);
}

static Entry entry_of(const Carrier *carrier, size_t name, uint64_t matrix)
{
    const StateType *type = &carrier_state(carrier, name, matrix)->type;
    Entry entry = {carrier->rounds->settings->first_matrix + matrix, carrier->rounds_done[matrix],
                   name, .is_weak = type->is_weak, .rank = (uint64_t)type->shape.rank};
    memcpy(entry.dtype, dtype_name(type->dtype), strlen(dtype_name(type->dtype)));
    memcpy(entry.dims, type->shape.dims, entry.rank * sizeof *entry.dims);
    return entry;
}

Status state_file_append(const Carrier *carrier, int fd, const char *path, uint64_t *offset,
                         RunCounters *counters)
{
    const size_t names = carrier->rounds->inputs.carried.count;
    for (uint64_t matrix = 0; matrix < carrier->matrices; matrix++) {
        for (size_t name = 0; carrier->rounds_done[matrix] && name < names; name++) {
            const Entry entry = entry_of(carrier, name, matrix);
            const State *state = carrier_state(carrier, name, matrix);
            const Tensor from = carrier_array(carrier, state);
            const Tensor to = array_in_file(fd, path, *offset + sizeof entry, &state->type);
            TRY(file_write_at(fd, path, &entry, sizeof entry, *offset));
            TRY(copy_dense(&from, &to, counters));
            *offset = to.offset + tensor_bytes(&to);
        }
    }
    return STATUS_OK;
}

static bool take_type(Entry *entry, StateType *type)
{
    if (entry->rank > MAX_RANK)
        return false;
    *type = (StateType){.is_weak = entry->is_weak && !entry->rank, .shape.rank = (int)entry->rank};
    memcpy(type->shape.dims, entry->dims, entry->rank * sizeof *entry->dims);
    entry->dtype[sizeof entry->dtype - 1] = '\0';
    return dtype_from_name(entry->dtype, &type->dtype) && shape_is_within_limit(&type->shape);
}

/* `matrix` counts from 0. */
typedef Status EntryVisitor(const StateFile *checkpoint, Carrier *carrier, uint64_t matrix,
                            const Entry *entry, const Tensor *array);

/* Passes over the matrix numbers that the job does not have. */
static Status visit_entries(const StateFile *checkpoint, Carrier *carrier, EntryVisitor *visit)
{
    const Inputs *inputs = &carrier->rounds->inputs;
    Entry entry = {0};
    bool is_sound = true;
    uint64_t offset = STATE_FILE_HEADING_BYTES, count = 0;
    for (; is_sound && offset + sizeof entry <= checkpoint->size; count++) {
        const uint64_t name = count % inputs->carried.count, matrix_before = entry.matrix;
        TRY(file_read_at(checkpoint->fd, checkpoint->path, &entry, sizeof entry, offset));
        StateType type;
        is_sound = take_type(&entry, &type) && entry.name == name &&
                   entry.rounds_done <= ROUNDS_MAX_NUMBER &&
                   (name ? entry.matrix == matrix_before : !count || entry.matrix > matrix_before);
        if (!is_sound)
            break;
        const Tensor array =
            array_in_file(checkpoint->fd, checkpoint->path, offset + sizeof entry, &type);
        offset = array.offset + tensor_bytes(&array);
        const uint64_t matrix = entry.matrix - inputs->settings->first_matrix;
        if (matrix < carrier->matrices && offset <= checkpoint->size)
            TRY(visit(checkpoint, carrier, matrix, &entry, &array));
    }
    if (is_sound && offset == checkpoint->size && count % inputs->carried.count == 0)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "cannot resume, because %s does not hold this job's carried values; remove it, to "
                "compute them again",
                checkpoint->path);
}

static Status note_rounds(const StateFile *checkpoint, Carrier *carrier, uint64_t matrix,
                          const Entry *entry, const Tensor *array)
{
    checkpoint->ends[matrix] = array->offset + tensor_bytes(array);
    carrier->rounds_done[matrix] = (uint32_t)entry->rounds_done;
    return STATUS_OK;
}

static Status load_state(const StateFile *checkpoint, Carrier *carrier, uint64_t matrix,
                         const Entry *entry, const Tensor *array)
{
    (void)checkpoint;
    if (!carrier->rounds_done[matrix])
        return STATUS_OK;
    return carrier_fill(carrier, carrier_state(carrier, entry->name, matrix), array,
                        entry->is_weak && !entry->rank);
}

static Status check_format(const char *path)
{
    char start[32];
    if (file_read_start(path, start, sizeof start) && string_starts_with(start, SIGNATURE) &&
        strtol(start + strlen(SIGNATURE), NULL, 10) > FORMAT)
        return FAIL(STATUS_INVALID,
                    "%s comes from a newer offload; resume with that version, " OR_START_AGAIN,
                    path);
    return STATUS_OK;
}

Status state_file_open(StateFile *checkpoint, const OutputFolder *folder, const History *history,
                       Carrier *carrier)
{
    if (!(checkpoint->path = strdup(output_folder_file(folder, STATE_FILE).text)))
        return FAIL_NO_MEMORY();
    struct stat facts;
    const bool exists = stat(checkpoint->path, &facts) == 0;
    if (!exists && errno != ENOENT)
        return FAIL_ERRNO(STATUS_FAILED, "cannot examine %s", checkpoint->path);
    checkpoint->is_doubtful = exists || history->checkpoints.count;
    if (!exists || !S_ISREG(facts.st_mode))
        return STATUS_OK;
    TRY(check_format(checkpoint->path));
    if ((checkpoint->fd = open(checkpoint->path, O_RDONLY | O_CLOEXEC)) < 0)
        return FAIL_ERRNO(STATUS_FAILED, "cannot open %s", checkpoint->path);
    uint64_t checksum;
    TRY(file_checksum(checkpoint->fd, checkpoint->path, &checksum));
    checkpoint->size = (uint64_t)facts.st_size;
    checkpoint->record = history_find_checkpoint(history, checksum);
    checkpoint->is_doubtful = !checkpoint->record.offset;
    if (!checkpoint->is_doubtful) {
        TRY(ALLOCATE(checkpoint->ends, carrier->matrices));
        return visit_entries(checkpoint, carrier, note_rounds);
    }
    close(checkpoint->fd);
    checkpoint->fd = -1;
    return STATUS_OK;
}

uint64_t state_file_offset(const StateFile *checkpoint, uint64_t matrix)
{
    while (checkpoint->ends && matrix > 0) {
        if (checkpoint->ends[--matrix])
            return checkpoint->ends[matrix];
    }
    return STATE_FILE_HEADING_BYTES;
}

Status state_file_load(const StateFile *checkpoint, Carrier *carrier)
{
    TRACE(checkpoint->fd >= 0 ? "load checkpoint" : NULL);
    return checkpoint->fd >= 0 ? visit_entries(checkpoint, carrier, load_state) : STATUS_OK;
}

void state_file_close(StateFile *checkpoint)
{
    close_if_open(&checkpoint->fd);
    free(checkpoint->path);
    free(checkpoint->ends);
    *checkpoint = (StateFile){.fd = -1};
}
