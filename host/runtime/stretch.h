/* Stretches: tiles that follow one another in walking order. A part of a split matrix has one in
 * each pass. */
#ifndef OFFLOAD_RUNTIME_STRETCH_H
#define OFFLOAD_RUNTIME_STRETCH_H

#include "runtime/chunk.h"

typedef struct {
    uint64_t first, end;
} Stretch;

/* The tiles in a line: a band, or a strip when walking down. */
static inline uint64_t layout_line_tiles(const Layout *layout)
{
    return layout->walks_down ? layout_tiles_down(layout) : layout_tiles_across(layout);
}

/* The tiles of the parts from `first` up to `end`. Each part has as many elements as any other, to
 * within two tiles, and may have none. */
Stretch stretch_of_parts(const Layout *layout, int first, int end, int parts);

/* The rest of a line, whole lines, and the start of a line. Any may be empty. */
#define STRETCH_BLOCKS 3
Chunk stretch_block(const Layout *layout, Stretch stretch, int index);

/* The stretch in chunks that are no longer or wider than the chunking's. */
uint64_t stretch_chunk_count(const Layout *layout, Stretch stretch, const Chunking *chunking);
Chunk stretch_chunk_at(const Layout *layout, Stretch stretch, const Chunking *chunking,
                       uint64_t index);

#endif
