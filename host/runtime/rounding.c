/* Makes a 16-bit image from a float32 one, on the device. */
#include "runtime/image.h"
#include "runtime/run.h"

#include "maths/toolkit.h"

#include <stdlib.h>

enum { MOST_TILES = 4096 };
enum { MAGNITUDE_BITS = 0x7fffffff, INFINITY_BITS = 0x7f800000 };

/* A tile's largest finite magnitude, as it lies in the buffer. */
typedef struct {
    float value;
    char padding[DEVICE_ALIGNMENT - sizeof(float)];
} Peak;

static uint32_t add_operand(Builder *b, Role role, Type type, uint8_t part_size)
{
    return ir_operand(b, (OperandType){.role = role,
                                       .type = type,
                                       .part_size = part_size,
                                       .parts = 1,
                                       .fold = role == ROLE_REDUCTION ? FOLD_MAX : 0,
                                       .row_index = NO_OPERAND});
}

static Status compile(Device *device, Precision precision, Module **module)
{
    Builder builder = {0}, *b = &builder;
    const Value x = ir_load(b, add_operand(b, ROLE_INPUT, TYPE_F32, 4), 0);
    const Value narrow = (precision == PRECISION_FP16 ? real_to_float16 : real_to_bfloat16)(b, x);
    ir_store(b, add_operand(b, ROLE_OUTPUT, TYPE_I32, 2), narrow, NO_VALUE);
    const Value magnitude = keep_bits(b, as_integer(b, x), MAGNITUDE_BITS);
    const Value finite = ir_and(b, magnitude, is_below(b, magnitude, INFINITY_BITS));
    ir_reduce(b, add_operand(b, ROLE_REDUCTION, TYPE_I32, 4), finite, NO_VALUE);
    Program program;
    TRY(builder_finish(b, &program));
    const Status status = device->backend->prepare(device, &program, 1, module);
    program_free(&program);
    return status;
}

typedef struct {
    const Image *from, *to;
    RunCounters *counters;
    Peak *peaks;
    bool overflows;
} Rounding;

static Operand locate(const Image *image, uint64_t columns, const Rectangle *piece)
{
    const uint64_t size = dtype_size(image->form.tensor.dtype),
                   stride = padded_line_bytes(columns, size);
    return (Operand){.address = image->block.address + piece->row * stride + piece->column * size,
                     .row_stride = stride,
                     .down_stride = STEP_TILE_ROWS * stride,
                     .across_stride = STEP_TILE_COLUMNS * size};
}

/* The peaks go to the heap's passage. */
static Status round_piece(Rounding *rounding, const Rectangle *piece)
{
    const Image *to = rounding->to;
    Executor *executor = to->kept->executor;
    Heap *heap = &executor->heap;
    const uint64_t across = divide_up(piece->columns, STEP_TILE_COLUMNS);
    const uint64_t tiles = divide_up(piece->rows, STEP_TILE_ROWS) * across;
    const Operand operands[] = {locate(rounding->from, to->form.layout.columns, piece),
                                locate(to, to->form.layout.columns, piece),
                                {.address = heap->passage.address,
                                 .down_stride = across * sizeof(Peak),
                                 .across_stride = sizeof(Peak)}};
    Launch launch = {.module = executor->rounders[to->form.precision],
                     .rows = piece->rows,
                     .columns = piece->columns,
                     .operands = operands};
    launch.row_limit = launch.tile_rows = (uint32_t)min_u64(piece->rows, STEP_TILE_ROWS);
    launch.column_limit = launch.tile_columns =
        (uint32_t)min_u64(piece->columns, STEP_TILE_COLUMNS);

    const Download peaks = {heap->passage.address, rounding->peaks, tiles * sizeof(Peak)};
    TRY(heap_finish(heap, heap_launch(heap, &launch, 1, peaks, rounding->counters),
                    rounding->counters));
    for (uint64_t i = 0; i < tiles; i++)
        rounding->overflows |=
            precision_find_overflow(to->form.precision, &rounding->peaks[i].value, 1) == 0;
    return STATUS_OK;
}

static Status round_pieces(Rounding *rounding, uint64_t most_tiles)
{
    const Layout *whole = &rounding->to->form.layout;
    const uint64_t columns = min_u64(whole->columns, most_tiles * STEP_TILE_COLUMNS);
    const uint64_t rows = most_tiles / divide_up(columns, STEP_TILE_COLUMNS) * STEP_TILE_ROWS;
    for (uint64_t row = 0; row < whole->rows; row += rows) {
        for (uint64_t column = 0; column < whole->columns; column += columns)
            TRY(round_piece(rounding, &(Rectangle){row, column, min_u64(rows, whole->rows - row),
                                                   min_u64(columns, whole->columns - column)}));
    }
    return STATUS_OK;
}

Status image_round(const Image *from, const Image *to, RunCounters *counters, bool *overflows)
{
    Executor *executor = to->kept->executor;
    Module **module = &executor->rounders[to->form.precision];
    if (!*module)
        TRY(compile(executor->device, to->form.precision, module));
    const uint64_t most_tiles = min_u64(MOST_TILES, executor->heap.passage.bytes / sizeof(Peak));
    Rounding rounding = {from, to, counters, malloc(most_tiles * sizeof(Peak)), false};
    const Status status = rounding.peaks ? round_pieces(&rounding, most_tiles) : FAIL_NO_MEMORY();
    free(rounding.peaks);
    *overflows = rounding.overflows;
    return status;
}
