#include "stream/plane_copy.h"

#include <string.h>

/* Far-apart elements are taken this few at a time, before their cache lines are evicted. */
enum { FAR_BLOCK = 16 };

/* Inlined for each size, so that the copies become single moves. */
static inline __attribute__((always_inline)) void
copy_plane_of(size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    const uint64_t block = stride_magnitude(inner.from) > 64 ? FAR_BLOCK : 1024;
    for (uint64_t start = 0; start < inner.length; start += block) {
        const int64_t end = (int64_t)min_u64(start + block, inner.length);
        for (int64_t i = 0; i < (int64_t)outer.length; i++) {
            for (int64_t j = (int64_t)start; j < end; j++)
                memcpy(to + i * outer.to + j * inner.to, from + i * outer.from + j * inner.from,
                       size);
        }
    }
}

typedef uint32_t Quad __attribute__((vector_size(16), aligned(1), may_alias));

/* Transposes a square of 16 bytes a side. */
static inline __attribute__((always_inline)) void
turn_square(size_t size, char *to, int64_t to_stride, const char *from, int64_t from_stride)
{
    const Quad a = *(const Quad *)from, b = *(const Quad *)(from + from_stride);
    if (size == 8) {
        *(Quad *)to = (Quad){a[0], a[1], b[0], b[1]};
        *(Quad *)(to + to_stride) = (Quad){a[2], a[3], b[2], b[3]};
        return;
    }
    const Quad c = *(const Quad *)(from + 2 * from_stride),
               d = *(const Quad *)(from + 3 * from_stride);
    for (int i = 0; i < 4; i++)
        *(Quad *)(to + i * to_stride) = (Quad){a[i], b[i], c[i], d[i]};
}

/* Fewer, wider stores keep more cache misses in flight. */
static inline __attribute__((always_inline)) void
transpose_plane_of(size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    const int64_t side = (int64_t)(sizeof(Quad) / size);
    const int64_t rows = (int64_t)outer.length / side * side,
                  columns = (int64_t)inner.length / side * side;
    for (int64_t start = 0; start < columns; start += FAR_BLOCK) {
        const int64_t end = start + FAR_BLOCK < columns ? start + FAR_BLOCK : columns;
        for (int64_t i = 0; i < rows; i += side) {
            for (int64_t j = start; j < end; j += side)
                turn_square(size, to + i * outer.to + j * inner.to, outer.to,
                            from + i * outer.from + j * inner.from, inner.from);
        }
    }
    Axis last_rows = outer, last_columns = inner;
    last_rows.length -= (uint64_t)rows;
    last_columns.length -= (uint64_t)columns;
    outer.length = (uint64_t)rows;
    copy_plane_of(size, to + columns * inner.to, from + columns * inner.from, outer, last_columns);
    copy_plane_of(size, to + rows * outer.to, from + rows * outer.from, last_rows, inner);
}

void copy_plane(size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    if (inner.from == (int64_t)size && inner.to == (int64_t)size) {
        for (int64_t i = 0; i < (int64_t)outer.length; i++)
            memcpy(to + i * outer.to, from + i * outer.from, inner.length * size);
        return;
    }
    const bool transposes = outer.from == (int64_t)size && inner.to == (int64_t)size;
    switch (size) {
    case 1: copy_plane_of(1, to, from, outer, inner); break;
    case 2: copy_plane_of(2, to, from, outer, inner); break;
    case 4:
        if (transposes)
            transpose_plane_of(4, to, from, outer, inner);
        else
            copy_plane_of(4, to, from, outer, inner);
        break;
    case 8:
        if (transposes)
            transpose_plane_of(8, to, from, outer, inner);
        else
            copy_plane_of(8, to, from, outer, inner);
        break;
    default: copy_plane_of(16, to, from, outer, inner);
    }
}
