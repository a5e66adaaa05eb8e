#include "runtime/chunk.h"

Chunking chunking_make(const Layout *layout, uint64_t tiles)
{
    const uint64_t down = layout_tiles_down(layout), across = layout_tiles_across(layout);
    const uint64_t line = layout_line_tiles(layout);
    const uint64_t along = min_u64(tiles, line), lines = tiles / along;
    Chunking chunking = {.tiles_down = layout->walks_down ? along : min_u64(lines, down),
                         .tiles_across = layout->walks_down ? min_u64(lines, across) : along};
    chunking.chunks_down = divide_up(down, chunking.tiles_down);
    chunking.chunks_across = divide_up(across, chunking.tiles_across);
    return chunking;
}

static Chunk with_area(const Layout *layout, Chunk chunk)
{
    Rectangle *area = &chunk.area;
    area->row = chunk.first_down * layout->tile_rows;
    area->column = chunk.first_across * layout->tile_columns;
    area->rows = min_u64(layout->rows - area->row, chunk.tiles_down * layout->tile_rows);
    area->columns =
        min_u64(layout->columns - area->column, chunk.tiles_across * layout->tile_columns);
    return chunk;
}

/* The block is a chunk that the chunking cuts further. */
static Chunk chunk_in_block(const Layout *layout, const Chunk *block, const Chunking *chunking,
                            uint64_t index)
{
    const uint64_t line = layout->walks_down ? chunking->chunks_down : chunking->chunks_across;
    const uint64_t along = index % line, lines = index / line;
    const uint64_t down = (layout->walks_down ? along : lines) * chunking->tiles_down;
    const uint64_t across = (layout->walks_down ? lines : along) * chunking->tiles_across;
    return with_area(
        layout,
        (Chunk){.first_down = block->first_down + down,
                .first_across = block->first_across + across,
                .tiles_down = min_u64(chunking->tiles_down, block->tiles_down - down),
                .tiles_across = min_u64(chunking->tiles_across, block->tiles_across - across)});
}

Chunk chunk_at(const Layout *layout, const Chunking *chunking, uint64_t index)
{
    const Chunk whole = {.tiles_down = layout_tiles_down(layout),
                         .tiles_across = layout_tiles_across(layout)};
    return chunk_in_block(layout, &whole, chunking, index);
}

/* The first tile that has at least so many elements before it. */
static uint64_t tile_after(const Layout *layout, uint64_t elements)
{
    if (!elements)
        return 0;
    const bool down = layout->walks_down;
    const uint64_t length = down ? layout->rows : layout->columns;
    const uint64_t breadth = down ? layout->columns : layout->rows;
    const uint64_t tile_length = down ? layout->tile_rows : layout->tile_columns;
    const uint64_t tile_breadth = down ? layout->tile_columns : layout->tile_rows;
    const uint64_t line = (elements - 1) / (length * tile_breadth);
    const uint64_t line_breadth = min_u64(tile_breadth, breadth - line * tile_breadth);
    return line * layout_line_tiles(layout) +
           divide_up(elements - line * length * tile_breadth, tile_length * line_breadth);
}

static uint64_t first_tile(const Layout *layout, uint64_t part, uint64_t parts)
{
    const uint64_t elements = layout->rows * layout->columns;
    return tile_after(layout, elements / parts * part + min_u64(part, elements % parts));
}

TileRange tile_range_of_parts(const Layout *layout, int first, int end, int parts)
{
    return (TileRange){first_tile(layout, (uint64_t)first, (uint64_t)parts),
                       first_tile(layout, (uint64_t)end, (uint64_t)parts)};
}

Chunk tile_range_block(const Layout *layout, TileRange range, int index)
{
    if (range.first == range.end)
        return (Chunk){.tiles_down = 0};
    const uint64_t line = layout_line_tiles(layout);
    const uint64_t whole_first = min_u64(round_up(range.first, line), range.end);
    const uint64_t whole_end = max_u64(range.end / line * line, whole_first);
    const uint64_t cuts[TILE_RANGE_BLOCKS + 1] = {range.first, whole_first, whole_end, range.end};
    const uint64_t first = cuts[index], tiles = cuts[index + 1] - first;
    const uint64_t lines = divide_up(tiles, line), along = min_u64(tiles, line);
    const bool down = layout->walks_down;
    return with_area(layout, (Chunk){.first_down = down ? first % line : first / line,
                                     .first_across = down ? first / line : first % line,
                                     .tiles_down = down ? along : lines,
                                     .tiles_across = down ? lines : along});
}

static Chunking cut_block(const Chunk *block, const Chunking *chunking)
{
    return (Chunking){chunking->tiles_down, chunking->tiles_across,
                      divide_up(block->tiles_down, chunking->tiles_down),
                      divide_up(block->tiles_across, chunking->tiles_across)};
}

uint64_t tile_range_chunk_count(const Layout *layout, TileRange range, const Chunking *chunking)
{
    uint64_t count = 0;
    for (int i = 0; i < TILE_RANGE_BLOCKS; i++) {
        const Chunk block = tile_range_block(layout, range, i);
        const Chunking cut = cut_block(&block, chunking);
        count += chunk_count(&cut);
    }
    return count;
}

Chunk tile_range_chunk_at(const Layout *layout, TileRange range, const Chunking *chunking,
                          uint64_t index)
{
    for (int i = 0; i < TILE_RANGE_BLOCKS; i++) {
        const Chunk block = tile_range_block(layout, range, i);
        const Chunking cut = cut_block(&block, chunking);
        if (index < chunk_count(&cut))
            return chunk_in_block(layout, &block, &cut, index);
        index -= chunk_count(&cut);
    }
    return (Chunk){.tiles_down = 0};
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
    if (port->type.role == ROLE_TABLE) {
        const uint64_t length = shape_size(&port->map.shape);
        const uint64_t bytes = round_up(line_bytes(port, length, padded), DEVICE_ALIGNMENT);
        return (Footprint){{0, 0, 1, length}, bytes, .bytes = port->is_for_host ? 0 : bytes};
    }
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

/* Whether its last axis has so many elements, and a line of memory to itself. The stride of an axis
 * of length 1 tells nothing. */
static bool lies_in_rows(const Tensor *array, uint64_t columns, uint64_t line)
{
    const int last = array->shape.rank - 1;
    bool has_lines = last > 0 && array->shape.dims[last] == columns;
    for (int axis = 0; has_lines && axis < last; axis++)
        has_lines = array->shape.dims[axis] == 1 || array->strides[axis] % (int64_t)line == 0;
    return has_lines;
}

bool port_reaches_in_buffer(const Port *port, const Layout *of_pass, const Tensor *array)
{
    const Layout own = port_layout(port, of_pass), *layout = &own;
    View view;
    if (!view_init(&view, array, &port->map, operand_element_size(&port->type), layout) ||
        !view_is_plain(&view) || view.offset % DEVICE_ALIGNMENT)
        return false;
    const uint64_t pitch = (uint64_t)extent_stride(&view.down);
    const uint64_t line = padded_line_bytes(layout->columns, view.element_size);
    const bool takes_whole_rows = lies_in_rows(array, layout->columns, line) &&
                                  (uint64_t)view.offset % line == 0 && pitch % line == 0;
    /* A kernel writes a row's padding too, which in a part's rows may hold other elements. */
    if (view.is_part && port_is_written(port) && !takes_whole_rows &&
        line != layout->columns * view.element_size)
        return false;
    if (port->type.role == ROLE_BROADCAST)
        return pitch == 0 || pitch == view.element_size;
    return (!view.across.rank || extent_stride(&view.across)) &&
           (pitch == 0 || pitch == line || takes_whole_rows);
}
