#include "stream/scatter.h"

#include "core/pool.h"
#include "core/trace.h"
#include "stream/gather.h"

#include <string.h>

/* Less is written sooner than a thread starts. */
#define FEWEST_BYTES_IN_BACKGROUND (256 * KIB)

static Status scatter_transposed(const Array *array, const Rectangle *area, const char *rows,
                                 uint64_t pitch)
{
    char block[32 * KIB];
    const uint64_t size = dtype_size(array->dtype), column_bytes = area->rows * size;
    for (uint64_t column = 0, count; column < area->columns; column += count) {
        count = min_u64(sizeof block / column_bytes, area->columns - column);
        copy_plane(size, block, rows + column * size,
                   (Axis){area->rows, (int64_t)pitch, (int64_t)size},
                   (Axis){count, (int64_t)size, (int64_t)column_bytes});
        TRY(array_write(array, (area->column + column) * column_bytes, block,
                        count * column_bytes));
    }
    return STATUS_OK;
}

Status scatter_rows(const Array *array, const Layout *layout, const Rectangle *area, char *rows,
                    uint64_t pitch)
{
    if (!row_axes_are_natural(layout->row_axes) && !array_run_axes(array))
        return scatter_transposed(array, area, rows, pitch);
    const uint64_t size = dtype_size(array->dtype), row_bytes = area->columns * size;
    const uint64_t start = (area->row * layout->columns + area->column) * size;
    if (area->columns < layout->columns) {
        for (uint64_t row = 0; row < area->rows; row++)
            TRY(array_write(array, start + row * layout->columns * size, rows + row * pitch,
                            row_bytes));
        return STATUS_OK;
    }
    for (uint64_t row = 1; row < area->rows && pitch != row_bytes; row++)
        memmove(rows + row * row_bytes, rows + row * pitch, row_bytes);
    return array_write(array, start, rows, area->rows * row_bytes);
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

Status scatter_start(Scatter *scatter)
{
    uint64_t file_bytes = 0;
    for (size_t i = 0; i < scatter->parts.count; i++) {
        const OutputPart *part = &scatter->parts.items[i];
        file_bytes += part->array->kind == ARRAY_FILE ? part->area.rows * part->pitch : 0;
    }
    scatter->error.status = STATUS_OK;
    scatter->in_background = file_bytes >= FEWEST_BYTES_IN_BACKGROUND &&
                             thread_start(&scatter->thread, write_in_background, scatter);
    return scatter->in_background ? STATUS_OK : write_parts(scatter);
}

Status scatter_finish(Scatter *scatter)
{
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
