/* Chunks: the rectangles of whole tiles that a pass takes at a time, and where each port of one
 * lies in a buffer. */
#ifndef OFFLOAD_RUNTIME_CHUNK_H
#define OFFLOAD_RUNTIME_CHUNK_H

#include "backend/backend.h"
#include "runtime/view.h"
#include "schedule/schedule.h"

/* A chunk is some whole bands (or strips, walking down), or a part of one. Either way its tiles
 * follow one another in walking order. */
typedef struct {
    uint64_t tiles_down, tiles_across; /* in a full chunk */
    uint64_t chunks_down, chunks_across;
} Chunking;

typedef struct {
    Rectangle area;
    uint64_t first_down, first_across, tiles_down, tiles_across;
} Chunk;

/* With at most `tiles` tiles to a chunk. The layout has elements. */
Chunking chunking_make(const Layout *layout, uint64_t tiles);
Chunk chunk_at(const Layout *layout, const Chunking *chunking, uint64_t index);

static inline uint64_t chunk_count(const Chunking *chunking)
{
    return chunking->chunks_down * chunking->chunks_across;
}

/* Tiles that follow one another in walking order. A part of a split matrix has such a range. */
typedef struct {
    uint64_t first, end;
} TileRange;

/* The tiles in a line: a band, or a strip when walking down. */
static inline uint64_t layout_line_tiles(const Layout *layout)
{
    return layout->walks_down ? layout_tiles_down(layout) : layout_tiles_across(layout);
}

/* The tiles of the parts from `first` up to `end`. Each part has as many elements as any other, to
 * within two tiles, and may have none. */
TileRange tile_range_of_parts(const Layout *layout, int first, int end, int parts);

/* The rest of a line, whole lines, and the start of a line. Any may be empty. */
#define TILE_RANGE_BLOCKS 3
Chunk tile_range_block(const Layout *layout, TileRange range, int index);

/* The range in chunks that are no longer or wider than the chunking's. */
uint64_t tile_range_chunk_count(const Layout *layout, TileRange range, const Chunking *chunking);
Chunk tile_range_chunk_at(const Layout *layout, TileRange range, const Chunking *chunking,
                          uint64_t index);

/* What a row takes in a device's buffer. */
static inline uint64_t padded_line_bytes(uint64_t elements, size_t element_size)
{
    return round_up(round_up(elements, DEVICE_LANES) * element_size, DEVICE_ALIGNMENT);
}

/* A port's part of a chunk. */
typedef struct {
    Rectangle area;  /* of the port's view: one row, or column, along which it does not change */
    uint64_t pitch;  /* from one of those rows to the next, in the buffer */
    uint64_t bytes;  /* a multiple of DEVICE_ALIGNMENT */
    Operand operand; /* at address 0 */
} Footprint;

/* How a port sees its array: by the pass's layout, but a table as one row. */
static inline Layout port_layout(const Port *port, const Layout *layout)
{
    if (port->type.role != ROLE_TABLE)
        return *layout;
    return (Layout){port->map.shape, .rows = 1, .columns = shape_size(&port->map.shape)};
}

/* `padded` is for a device's buffer. */
Footprint footprint_of(const Port *port, const Layout *layout, const Chunk *chunk, bool padded);

/* Sets the strides from tile to tile, for rows that are `row_stride` apart. */
void operand_set_strides(Operand *operand, const Port *port, const Layout *layout,
                         const Chunk *chunk, uint64_t row_stride);

/* Whether an array in a device's buffer lies as the port's chunks would there. */
bool port_reaches_in_buffer(const Port *port, const Layout *of_pass, const Tensor *array);

static inline bool port_is_written(const Port *port)
{
    return port->type.role == ROLE_OUTPUT || port->type.role == ROLE_REDUCTION;
}

#endif
