#include "runtime/scatter.h"

#include "core/trace.h"
#include "runtime/gather.h"

#include <string.h>

/* Less is written sooner than a thread starts. */
#define FEWEST_BYTES_IN_BACKGROUND (256 * KIB)
#define PIECE_BYTES (256 * KIB)

static Status scatter_transposed(const Tensor *array, const Rectangle *area, const char *rows,
                                 uint64_t pitch)
{
    char block[32 * KIB];
    const uint64_t size = dtype_size(array->dtype), column_bytes = area->rows * size;
    for (uint64_t column = 0, count; column < area->columns; column += count) {
        count = min_u64(sizeof block / column_bytes, area->columns - column);
        copy_plane(size, block, rows + column * size,
                   (Axis){area->rows, (int64_t)pitch, (int64_t)size},
                   (Axis){count, (int64_t)size, (int64_t)column_bytes});
        TRY(tensor_write(array, (area->column + column) * column_bytes, block,
                         count * column_bytes));
    }
    return STATUS_OK;
}

static bool is_transposed(const Tensor *array, const Layout *layout)
{
    return !row_axes_are_natural(layout->row_axes) && !tensor_run_axes(array);
}

Status scatter_rows(const Tensor *array, const Layout *layout, const Rectangle *area, char *rows,
                    uint64_t pitch)
{
    if (is_transposed(array, layout))
        return scatter_transposed(array, area, rows, pitch);
    const uint64_t size = dtype_size(array->dtype), row_bytes = area->columns * size;
    const uint64_t start = (area->row * layout->columns + area->column) * size;
    if (area->columns < layout->columns) {
        for (uint64_t row = 0; row < area->rows; row++)
            TRY(tensor_write(array, start + row * layout->columns * size, rows + row * pitch,
                             row_bytes));
        return STATUS_OK;
    }
    for (uint64_t row = 1; row < area->rows && pitch != row_bytes; row++)
        memmove(rows + row * row_bytes, rows + row * pitch, row_bytes);
    return tensor_write(array, start, rows, area->rows * row_bytes);
}

static Status write_parts(const Scatter *scatter)
{
    TRACE(scatter->parts.count ? "save" : NULL);
    for (size_t i = 0; i < scatter->parts.count; i++) {
        const OutputPart *part = &scatter->parts.items[i];
        TRY(scatter_rows(part->array, part->layout, &part->area, part->rows, part->pitch));
    }
    return STATUS_OK;
}

static void *write_in_background(void *argument)
{
    trace_name_thread("writer");
    Scatter *scatter = argument;
    if (write_parts(scatter) != STATUS_OK)
        scatter->error = *error_last();
    return NULL;
}

static uint64_t part_bytes(const OutputPart *part)
{
    return part->area.rows * part->pitch;
}

/* A PoolTask. A part is cut between rows, unless it has few or is transposed. */
static Status write_piece(void *context, uint64_t index, int thread)
{
    (void)thread;
    const Scatter *scatter = context;
    OutputPart part = scatter->parts.items[index / scatter->most_pieces];
    const uint64_t pieces = divide_up(part_bytes(&part), PIECE_BYTES);
    const bool by_rows = part.area.rows >= pieces && !is_transposed(part.array, part.layout);
    uint64_t *length = by_rows ? &part.area.rows : &part.area.columns;
    const uint64_t step = divide_up(*length, pieces), first = index % scatter->most_pieces * step;
    if (first >= *length)
        return STATUS_OK;
    *length = min_u64(step, *length - first);
    *(by_rows ? &part.area.row : &part.area.column) += first;
    part.rows += first * (by_rows ? part.pitch : dtype_size(part.array->dtype));
    return scatter_rows(part.array, part.layout, &part.area, part.rows, part.pitch);
}

static void start_on_pool(Scatter *scatter, Pool *pool, uint64_t largest_bytes)
{
    TRACE("save");
    scatter->pool = pool;
    scatter->most_pieces = divide_up(largest_bytes, PIECE_BYTES);
    scatter->job = (PoolJob){.task = write_piece,
                             .context = scatter,
                             .count = scatter->parts.count * scatter->most_pieces};
    pool_start(pool, &scatter->job);
}

Status scatter_start(Scatter *scatter, Pool *pool)
{
    uint64_t file_bytes = 0, largest_in_memory = 0;
    for (size_t i = 0; i < scatter->parts.count; i++) {
        const OutputPart *part = &scatter->parts.items[i];
        if (part->array->kind == STORAGE_FILE)
            file_bytes += part_bytes(part);
        else
            largest_in_memory = max_u64(largest_in_memory, part_bytes(part));
    }
    scatter->error.status = STATUS_OK;
    scatter->in_background = file_bytes >= FEWEST_BYTES_IN_BACKGROUND &&
                             thread_start(&scatter->thread, write_in_background, scatter);
    if (scatter->in_background)
        return STATUS_OK;
    if (largest_in_memory <= PIECE_BYTES)
        return write_parts(scatter);
    start_on_pool(scatter, pool, largest_in_memory);
    return STATUS_OK;
}

static Status finish_on_pool(Scatter *scatter)
{
    TRACE("save");
    const Status status = pool_finish(scatter->pool, &scatter->job);
    scatter->pool = NULL;
    scatter->parts.count = 0;
    return status;
}

Status scatter_finish(Scatter *scatter)
{
    if (scatter->pool)
        return finish_on_pool(scatter);
    const bool was_in_background = scatter->in_background;
    if (was_in_background) {
        TRACE("wait for writer");
        pthread_join(scatter->thread, NULL);
    }
    scatter->in_background = false;
    scatter->parts.count = 0;
    if (!was_in_background || scatter->error.status == STATUS_OK)
        return STATUS_OK;
    *error_last() = scatter->error;
    return scatter->error.status;
}
