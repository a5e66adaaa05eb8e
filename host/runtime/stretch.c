#include "runtime/stretch.h"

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

Stretch stretch_of_parts(const Layout *layout, int first, int end, int parts)
{
    return (Stretch){first_tile(layout, (uint64_t)first, (uint64_t)parts),
                     first_tile(layout, (uint64_t)end, (uint64_t)parts)};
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

Chunk stretch_block(const Layout *layout, Stretch stretch, int index)
{
    if (stretch.first == stretch.end)
        return (Chunk){.tiles_down = 0};
    const uint64_t line = layout_line_tiles(layout);
    const uint64_t whole_first = min_u64(round_up(stretch.first, line), stretch.end);
    const uint64_t whole_end = max_u64(stretch.end / line * line, whole_first);
    const uint64_t cuts[STRETCH_BLOCKS + 1] = {stretch.first, whole_first, whole_end, stretch.end};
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

uint64_t stretch_chunk_count(const Layout *layout, Stretch stretch, const Chunking *chunking)
{
    uint64_t count = 0;
    for (int i = 0; i < STRETCH_BLOCKS; i++) {
        const Chunk block = stretch_block(layout, stretch, i);
        const Chunking cut = cut_block(&block, chunking);
        count += chunk_count(&cut);
    }
    return count;
}

Chunk stretch_chunk_at(const Layout *layout, Stretch stretch, const Chunking *chunking,
                       uint64_t index)
{
    Chunk block = stretch_block(layout, stretch, 0);
    Chunking cut = cut_block(&block, chunking);
    for (int i = 1; i < STRETCH_BLOCKS && index >= chunk_count(&cut); i++) {
        index -= chunk_count(&cut);
        block = stretch_block(layout, stretch, i);
        cut = cut_block(&block, chunking);
    }
    Chunk chunk = chunk_at(layout, &cut, index); /* as if the block were in the corner */
    chunk.tiles_down = min_u64(cut.tiles_down, block.tiles_down - chunk.first_down);
    chunk.tiles_across = min_u64(cut.tiles_across, block.tiles_across - chunk.first_across);
    chunk.first_down += block.first_down;
    chunk.first_across += block.first_across;
    return with_area(layout, chunk);
}
