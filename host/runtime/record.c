#include "runtime/record.h"

#include "runtime/chunk.h"
#include "runtime/piece.h"

#include <stdlib.h>

/* Rows a multiple of this apart would crowd a few sets of the cache, or a few banks. */
#define CROWDING_STRIDE 1024
/* Beyond any memory, and small enough that sums of sizes do not wrap. */
#define TOO_MANY_BYTES ((uint64_t)1 << 60)
/* What a GPU's work-group takes in one go, and the groups that keep one of its units busy. */
enum { SPREAD_TILE_ELEMENTS = 1024, SPREAD_TILES_PER_UNIT = 32 };

static Heap *heap_of(const RecordedSchedule *recorded)
{
    return executor_heap(recorded->executor);
}

static const Temporary *array_at(const RecordedSchedule *recorded, size_t array)
{
    return &recorded->schedule.temporaries.items[array];
}

uint64_t recorded_pitch(const RecordedSchedule *recorded, size_t array)
{
    const Temporary *matrix = array_at(recorded, array);
    const uint64_t bytes = matrix->shape.dims[1] * dtype_size(matrix->dtype);
    if (matrix->kind == TEMPORARY_BOUND)
        return padded_line_bytes(matrix->shape.dims[1], dtype_size(matrix->dtype));
    const uint64_t padded = round_up(bytes, DEVICE_ALIGNMENT);
    if (matrix->kind == TEMPORARY_TABLE)
        return heap_is_on_host(heap_of(recorded)) ? round_up(bytes, 4) : padded;
    return padded % CROWDING_STRIDE ? padded : padded + DEVICE_ALIGNMENT;
}

static uint64_t end_of_array(const RecordedSchedule *recorded, size_t array, uint64_t start)
{
    const Temporary *matrix = array_at(recorded, array);
    const uint64_t pitch = recorded_pitch(recorded, array);
    const uint64_t rows = matrix->kind == TEMPORARY_BOUND ? 0 : matrix->shape.dims[0];
    const uint64_t bytes = rows > TOO_MANY_BYTES / pitch ? TOO_MANY_BYTES : rows * pitch;
    return min_u64(start + round_up(bytes, DEVICE_ALIGNMENT), TOO_MANY_BYTES);
}

static uint64_t bytes_before(const RecordedSchedule *recorded, size_t array)
{
    if (recorded->offsets)
        return recorded->offsets[array];
    uint64_t bytes = 0;
    for (size_t i = 0; i < array; i++)
        bytes = end_of_array(recorded, i, bytes);
    return bytes;
}

/* How far apart two of an array's elements lie, which are so far apart in C order. */
static uint64_t distance(const RecordedSchedule *recorded, size_t array, int64_t elements)
{
    const Temporary *matrix = array_at(recorded, array);
    const uint64_t columns = matrix->shape.dims[1];
    return (uint64_t)elements / columns * recorded_pitch(recorded, array) +
           (uint64_t)elements % columns * dtype_size(matrix->dtype);
}

uint64_t recorded_offset(const RecordedSchedule *recorded, ArrayView view)
{
    return bytes_before(recorded, view.array) + distance(recorded, view.array, view.map.offset);
}

uint64_t recorded_bytes(const RecordedSchedule *recorded)
{
    return bytes_before(recorded, recorded->schedule.temporaries.count);
}

/* Recording */

static Status bind_view(RecordedSchedule *recorded, ArrayView view, uint64_t *address,
                        uint64_t *stride)
{
    if (!view_height(view))
        return STATUS_OK;
    *address = distance(recorded, view.array, view.map.offset);
    *stride = distance(recorded, view.array, view.map.steps[0]);
    return command_list_bind_field(&recorded->commands, address, view.array);
}

static Status record_product(RecordedSchedule *recorded, const ScheduleStep *step)
{
    CommandList *commands = &recorded->commands;
    const ProductStep *product = &recorded->schedule.products.items[step->index];
    Gemm sizes = {.alpha = product->alpha, .beta = product->beta, .transient = product->transient};
    sizes.m = view_height(product->parts[PART_C]);
    sizes.n = product->form.n;
    sizes.k = product->form.k;
    TRY(command_list_add_product(commands, &product->form,
                                 &(Launch){.gemm = &sizes, .follows = step->label.follows},
                                 &recorded->plans[step->index]));
    Gemm *gemm = command_list_gemm(commands, commands->launches.count - 1);
    Matrix *const parts[PART_COUNT] = {&gemm->a, &gemm->b, &gemm->bias, &gemm->c};
    for (Part part = 0; part < PART_COUNT; part++)
        TRY(bind_view(recorded, product->parts[part], &parts[part]->address,
                      &parts[part]->row_stride));
    return bind_view(recorded, product->saved, &gemm->saved.address, &gemm->saved.row_stride);
}

/* Where the device allows it, tiles are lower, so that more of the device works on a launch. */
static uint64_t tile_height(const Device *device, const Program *program, const ProgramStep *step)
{
    bool spreads = device->batches_launches;
    for (uint32_t i = 0; i < program->operand_count; i++)
        spreads &= program->operands[i].role != ROLE_REDUCTION;
    const uint64_t across = divide_up(step->columns, STEP_TILE_COLUMNS);
    const uint64_t enough = SPREAD_TILES_PER_UNIT * max_u64(device->parallel_units, 1);
    uint64_t rows = STEP_TILE_ROWS;
    while (spreads && rows * min_u64(step->columns, STEP_TILE_COLUMNS) > SPREAD_TILE_ELEMENTS &&
           divide_up(step->rows, rows) * across < enough)
        rows /= 2;
    return rows;
}

static Operand in_tiles(Operand operand, const OperandType *type, uint64_t tile_rows,
                        uint64_t columns)
{
    const uint64_t pitch = operand.row_stride;
    if (type->role == ROLE_REDUCTION)
        return (Operand){operand.address, .across_stride = pitch,
                         .down_stride = type->scope == SCOPE_ROW
                                            ? tile_rows * type->part_size
                                            : divide_up(columns, STEP_TILE_COLUMNS) * pitch};
    operand.down_stride = type->row_index == NO_OPERAND ? tile_rows * pitch : 0;
    operand.across_stride = type->role == ROLE_BROADCAST ? 0 : STEP_TILE_COLUMNS * type->part_size;
    return operand;
}

static Status record_program(RecordedSchedule *recorded, const ScheduleStep *step,
                             const Module *module)
{
    CommandList *commands = &recorded->commands;
    const ProgramStep *own = &recorded->schedule.program_steps.items[step->index];
    const Program *program = &recorded->schedule.programs.items[own->program];
    const uint64_t tile_rows = tile_height(commands->device, program, own);
    Launch launch = {module, .program = (uint32_t)own->program, own->rows, own->columns};
    launch.follows = step->label.follows;
    launch.parameters = own->parameters;
    launch.row_limit = launch.tile_rows = (uint32_t)min_u64(own->rows, tile_rows);
    launch.column_limit = launch.tile_columns = (uint32_t)min_u64(own->columns, STEP_TILE_COLUMNS);
    TRY(command_list_add(commands, &launch, program->operand_count, program->parameter_count));
    Operand *operand = command_list_operands(commands, commands->launches.count - 1);
    for (uint32_t i = 0; i < program->operand_count; i++, operand++) {
        TRY(bind_view(recorded, own->operands[i], &operand->address, &operand->row_stride));
        *operand = in_tiles(*operand, &program->operands[i], tile_rows, own->columns);
    }
    return STATUS_OK;
}

Status recorded_renew(RecordedSchedule *recorded)
{
    const Schedule *schedule = &recorded->schedule;
    const Module *module = NULL;
    command_list_clear(&recorded->commands);
    if (schedule->programs.count)
        TRY(executor_compile(recorded->executor, schedule->programs.items, schedule->programs.count,
                             &module));
    for (size_t i = 0; i < schedule->steps.count; i++) {
        const ScheduleStep *step = &schedule->steps.items[i];
        TRY(step->kind == STEP_PRODUCT ? record_product(recorded, step)
                                       : record_program(recorded, step, module));
    }
    recorded_bind(recorded);
    return STATUS_OK;
}

/* Memory */

/* The host's products hold packed copies of constant operands, which must go with the block. */
static Status release_products(Block *block, RunCounters *counters)
{
    (void)counters;
    command_list_clear(&((RecordedSchedule *)block)->commands);
    return STATUS_OK;
}

static Status lay_out(RecordedSchedule *recorded)
{
    const size_t count = recorded->schedule.temporaries.count;
    Device *device = heap_of(recorded)->device;
    recorded->commands.device = recorded->queue.device = device;
    if (!recorded->plans)
        recorded->plans = calloc(recorded->schedule.products.count + 1, sizeof(GemmPlan));
    uint64_t *offsets = recorded->plans ? calloc(2 * count + 1, sizeof *offsets) : NULL;
    if (!offsets)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < count; i++)
        offsets[i + 1] = end_of_array(recorded, i, offsets[i]);
    recorded->offsets = offsets;
    recorded->table = offsets + count + 1;
    recorded->block = (Block){BLOCK_MAIN, .bytes = offsets[count],
                              .save = heap_is_on_host(heap_of(recorded)) ? release_products : NULL};
    return STATUS_OK;
}

static Status clear_piece(void *context, const Rectangle *piece, char *rows, uint64_t pitch)
{
    (void)context;
    memset(rows, 0, piece->rows * pitch);
    return STATUS_OK;
}

static Status settle_in_block(RecordedSchedule *recorded)
{
    BlockRows cleared = {recorded->block.address, DEVICE_ALIGNMENT, 0, DEVICE_ALIGNMENT, 1};
    for (size_t i = 0; i < recorded->schedule.temporaries.count; i++) {
        recorded->table[i] = recorded->block.address + recorded->offsets[i];
        if (array_at(recorded, i)->kind != TEMPORARY_TABLE)
            cleared.rows = recorded->offsets[i + 1] / DEVICE_ALIGNMENT;
    }
    if (heap_of(recorded)->main)
        TRY(heap_upload(heap_of(recorded), &cleared, (PieceVisitor){clear_piece, NULL},
                        &recorded->counters));
    return recorded_renew(recorded);
}

Status recorded_pin(RecordedSchedule *recorded, uint64_t room, const char *what)
{
    Heap *heap = heap_of(recorded);
    Block *block = &recorded->block;
    if (!recorded->offsets)
        TRY(lay_out(recorded));
    command_list_clear(&recorded->queue);
    if (block->bytes <= room)
        TRY(heap_pin(heap, block, &recorded->counters));
    if (!block->pins)
        return heap_refuse(heap, block->bytes, min_u64(room, heap_block_room(heap)), what,
                           "use smaller layers or a smaller batch");
    const Status status = block->is_new ? settle_in_block(recorded) : STATUS_OK;
    if (status != STATUS_OK)
        heap_free(heap, block);
    return status;
}

void recorded_free(RecordedSchedule *recorded)
{
    if (recorded->block.pins) { /* after a failure, work may still be queued */
        const Error kept = *error_last();
        heap_wait(heap_of(recorded), &recorded->counters);
        *error_last() = kept;
    }
    if (recorded->block.is_placed) {
        heap_free(heap_of(recorded), &recorded->block);
        heap_trim(heap_of(recorded));
    }
    command_list_free(&recorded->commands);
    command_list_free(&recorded->queue);
    schedule_free(&recorded->schedule);
    free(recorded->offsets);
    free(recorded->plans);
    *recorded = (RecordedSchedule){.executor = recorded->executor, .counters = recorded->counters};
}

/* Running */

Status recorded_queue(RecordedSchedule *recorded, size_t first, size_t end, uint64_t part,
                      uint64_t whole)
{
    CommandList *queue = &recorded->queue;
    const size_t before = queue->launches.count;
    const bool at_once = heap_is_on_host(heap_of(recorded));
    if (at_once && part >= whole)
        return command_list_queue(&recorded->commands, first, end, NULL, (Download){0},
                                  &recorded->counters);
    TRY(command_list_append(queue, &recorded->commands, first, end));
    for (size_t i = before; part < whole && i < queue->launches.count; i++) {
        Launch *launch = &queue->launches.items[i];
        uint64_t *rows = launch->gemm ? &command_list_gemm(queue, i)->m : &launch->rows;
        *rows = *rows / whole * part;
        launch->row_limit = launch->tile_rows = (uint32_t)min_u64(launch->tile_rows, launch->rows);
    }
    return at_once ? recorded_launch(recorded, (Download){0}) : STATUS_OK;
}

Status recorded_launch(RecordedSchedule *recorded, Download download)
{
    CommandList *queue = &recorded->queue;
    const Status status = heap_launch(heap_of(recorded), queue->launches.items,
                                      queue->launches.count, download, &recorded->counters);
    command_list_clear(queue);
    return status;
}

Status recorded_finish(RecordedSchedule *recorded, Download download)
{
    return heap_finish(heap_of(recorded), recorded_launch(recorded, download), &recorded->counters);
}

BlockRows recorded_rows(const RecordedSchedule *recorded, ArrayView view)
{
    return (BlockRows){recorded_address(recorded, view), recorded_pitch(recorded, view.array),
                       view_height(view), view_width(view),
                       dtype_size(array_at(recorded, view.array)->dtype)};
}

Status recorded_visit(RecordedSchedule *recorded, ArrayView view, PieceVisitor take)
{
    CommandList *queue = &recorded->queue;
    const BlockRows rows = recorded_rows(recorded, view);
    const Status status =
        heap_launch_and_download(heap_of(recorded), queue->launches.items, queue->launches.count,
                                 &rows, take, &recorded->counters);
    command_list_clear(queue);
    return status;
}

static char *start_of_piece(const Tensor *tensor, const Rectangle *piece)
{
    return (char *)tensor->data + (int64_t)piece->row * tensor->strides[0] +
           (int64_t)piece->column * tensor->strides[1];
}

static Status take_piece(void *context, const Rectangle *piece, char *rows, uint64_t pitch)
{
    const Tensor *to = context;
    const size_t size = dtype_size(to->dtype);
    const Axis down = {piece->rows, (int64_t)pitch, to->strides[0]};
    const Axis across = {piece->columns, (int64_t)size, to->strides[1]};
    const bool turned = down.to < across.to;
    copy_plane(size, start_of_piece(to, piece), rows, turned ? across : down,
               turned ? down : across);
    return STATUS_OK;
}

Status recorded_read(RecordedSchedule *recorded, ArrayView view, const Tensor *to)
{
    return recorded_visit(recorded, view, (PieceVisitor){take_piece, (void *)to});
}

typedef struct {
    const Tensor *from;
    DType dtype;
} Source;

static void narrow_row(Precision precision, uint16_t *to, const char *from, Axis along)
{
    float straight[512];
    for (uint64_t first = 0, length = along.length; first < length; first += along.length) {
        const float *floats = (const float *)(from + (int64_t)first * along.from);
        along.length = min_u64(length - first, COUNT_OF(straight));
        if (along.from != sizeof(float))
            copy_plane(sizeof(float), (char *)straight, (const char *)floats, (Axis){.length = 1},
                       along);
        precision_narrow(precision, to + first, along.from == sizeof(float) ? floats : straight,
                         along.length);
    }
}

static Status fill_piece(void *context, const Rectangle *piece, char *rows, uint64_t pitch)
{
    const Source *source = context;
    const Tensor *from = source->from;
    const char *start = start_of_piece(from, piece);
    const Axis across = {piece->columns, from->strides[1], (int64_t)dtype_size(from->dtype)};
    if (from->dtype == source->dtype)
        copy_plane(dtype_size(from->dtype), rows, start,
                   (Axis){piece->rows, from->strides[0], (int64_t)pitch}, across);
    for (uint64_t row = 0; from->dtype != source->dtype && row < piece->rows; row++)
        narrow_row(dtype_precision(source->dtype), (uint16_t *)(rows + row * pitch),
                   start + (int64_t)row * from->strides[0], across);
    return STATUS_OK;
}

Status recorded_write_ahead(RecordedSchedule *recorded, ArrayView view, const Tensor *from)
{
    const BlockRows rows = recorded_rows(recorded, view);
    Source source = {from, array_at(recorded, view.array)->dtype};
    return heap_start_upload(heap_of(recorded), &rows, (PieceVisitor){fill_piece, &source},
                             &recorded->counters);
}

Status recorded_write(RecordedSchedule *recorded, ArrayView view, const Tensor *from)
{
    return heap_finish(heap_of(recorded), recorded_write_ahead(recorded, view, from),
                       &recorded->counters);
}
