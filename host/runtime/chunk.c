#include "runtime/chunk.h"

Chunking chunking_make(const Layout *layout, uint64_t tiles)
{
    const uint64_t down = layout_tiles_down(layout), across = layout_tiles_across(layout);
    const uint64_t line = layout->walks_down ? down : across;
    const uint64_t along = min_u64(tiles, line), lines = tiles / along;
    Chunking chunking = {.tiles_down = layout->walks_down ? along : min_u64(lines, down),
                         .tiles_across = layout->walks_down ? min_u64(lines, across) : along};
    chunking.chunks_down = divide_up(down, chunking.tiles_down);
    chunking.chunks_across = divide_up(across, chunking.tiles_across);
    return chunking;
}

Chunk chunk_at(const Layout *layout, const Chunking *chunking, uint64_t index)
{
    const uint64_t line = layout->walks_down ? chunking->chunks_down : chunking->chunks_across;
    const uint64_t along = index % line, lines = index / line;
    Chunk chunk = {.first_down = (layout->walks_down ? along : lines) * chunking->tiles_down,
                   .first_across = (layout->walks_down ? lines : along) * chunking->tiles_across};
    Rectangle *area = &chunk.area;
    area->row = chunk.first_down * layout->tile_rows;
    area->column = chunk.first_across * layout->tile_columns;
    area->rows = min_u64(layout->rows - area->row, chunking->tiles_down * layout->tile_rows);
    area->columns =
        min_u64(layout->columns - area->column, chunking->tiles_across * layout->tile_columns);
    chunk.tiles_down = divide_up(area->rows, layout->tile_rows);
    chunk.tiles_across = divide_up(area->columns, layout->tile_columns);
    return chunk;
}

void operand_set_strides(Operand *operand, const Port *port, const Layout *layout,
                         const Chunk *chunk, uint64_t row_stride)
{
    const bool moves_across = port->type.role != ROLE_BROADCAST && chunk->tiles_across > 1;
    operand->row_stride = row_stride;
    operand->down_stride = chunk->tiles_down > 1 ? row_stride * layout->tile_rows : 0;
    operand->across_stride =
        moves_across ? operand_element_size(&port->type) * layout->tile_columns : 0;
}

static uint64_t line_bytes(const Port *port, uint64_t elements, bool padded)
{
    const size_t size = operand_element_size(&port->type);
    return padded ? padded_line_bytes(elements, size) : elements * size;
}

/* A reduction's partial results lie so that those of neighbouring tiles continue one another. */
static Footprint partial_footprint(const Port *port, const Layout *layout, const Chunk *chunk,
                                   bool padded)
{
    const size_t size = port->type.part_size;
    Footprint footprint = {.pitch = 0};
    Operand *operand = &footprint.operand;
    if (port->type.scope == SCOPE_ROW) {
        operand->across_stride = line_bytes(port, chunk->area.rows, padded);
        operand->down_stride = chunk->tiles_down > 1 ? size * layout->tile_rows : 0;
        footprint.bytes = operand->across_stride * chunk->tiles_across;
    } else if (port->type.scope == SCOPE_COLUMN) {
        operand->down_stride = line_bytes(port, chunk->area.columns, padded);
        operand->across_stride = chunk->tiles_across > 1 ? size * layout->tile_columns : 0;
        footprint.bytes = operand->down_stride * chunk->tiles_down;
    } else {
        operand->across_stride = line_bytes(port, max_u64(port->type.bins, 1), padded);
        operand->down_stride = operand->across_stride * chunk->tiles_across;
        footprint.bytes = operand->down_stride * chunk->tiles_down;
    }
    footprint.bytes = round_up(footprint.bytes, DEVICE_ALIGNMENT);
    return footprint;
}

Footprint footprint_of(const Port *port, const Layout *layout, const Chunk *chunk, bool padded)
{
    if (port->type.role == ROLE_REDUCTION)
        return partial_footprint(port, layout, chunk, padded);
    Footprint footprint = {.area = chunk->area};
    Rectangle *area = &footprint.area;
    if (!port->changes_down) {
        area->row = 0;
        area->rows = 1;
    }
    if (port->type.role == ROLE_BROADCAST) {
        area->column = 0;
        area->columns = 1;
        footprint.pitch = operand_element_size(&port->type);
        footprint.bytes = line_bytes(port, area->rows, padded);
    } else {
        footprint.pitch = line_bytes(port, area->columns, padded);
        footprint.bytes = footprint.pitch * area->rows;
    }
    footprint.bytes = round_up(footprint.bytes, DEVICE_ALIGNMENT);
    operand_set_strides(&footprint.operand, port, layout, chunk,
                        port->changes_down ? footprint.pitch : 0);
    return footprint;
}

bool port_reaches_in_buffer(const Port *port, const Layout *layout, const Tensor *array)
{
    View view;
    if (!view_init(&view, array, &port->map, operand_element_size(&port->type), layout) ||
        !view_is_plain(&view) || view.offset % DEVICE_ALIGNMENT)
        return false;
    const uint64_t pitch = (uint64_t)extent_stride(&view.down);
    /* A kernel writes a row's padding too, which in a part's rows may hold other elements. */
    const uint64_t row_bytes = layout->columns * view.element_size;
    const bool has_whole_rows = array->shape.rank == 2 && array->shape.dims[1] == layout->columns &&
                                (uint64_t)array->strides[0] > row_bytes;
    if (view.is_part && port_is_written(port) && !has_whole_rows &&
        padded_line_bytes(layout->columns, view.element_size) != row_bytes)
        return false;
    if (port->type.role == ROLE_BROADCAST)
        return pitch == 0 || pitch == view.element_size;
    return (!view.across.rank || extent_stride(&view.across)) &&
           (pitch == 0 || pitch == padded_line_bytes(layout->columns, view.element_size));
}
