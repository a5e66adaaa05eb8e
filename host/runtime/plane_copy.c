#include "runtime/piece.h"

#include <string.h>

/* Far-apart elements are taken this few at a time, before their cache lines are evicted. */
enum { FAR_BLOCK = 16 };

/* Inlined for each `move`, so that an element is one or two moves of that size, which may overlap.
 */
static inline __attribute__((always_inline)) void
copy_runs_of(size_t move, size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    const uint64_t block = stride_magnitude(inner.from) > 64 + size ? FAR_BLOCK : 1024;
    for (uint64_t start = 0; start < inner.length; start += block) {
        const int64_t end = (int64_t)min_u64(start + block, inner.length);
        for (int64_t i = 0; i < (int64_t)outer.length; i++) {
            for (int64_t j = (int64_t)start; j < end; j++) {
                char *element = to + i * outer.to + j * inner.to;
                const char *source = from + i * outer.from + j * inner.from;
                memcpy(element, source, move);
                if (size != move)
                    memcpy(element + size - move, source + size - move, move);
            }
        }
    }
}

static inline __attribute__((always_inline)) void
copy_plane_of(size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    copy_runs_of(size, size, to, from, outer, inner);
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

/* Rows that are a multiple of this apart compete for a few sets of the caches. */
enum { CROWDING_STRIDE = 1024 };
enum { LINE = 64, STAGE_ROWS = 128, STAGE_ROW_BYTES = 256, STAGE_PITCH = STAGE_ROW_BYTES + 16 };

static void prefetch_run(const char *start, uint64_t bytes)
{
    for (uint64_t at = 0; at < bytes; at += LINE)
        __builtin_prefetch(start + at);
}

/* Reads and writes each crowded line at one go, by way of a block whose rows are not crowded. */
static inline __attribute__((always_inline)) void
transpose_block_of(size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    enum { ROWS_AHEAD = 4 };
    _Alignas(LINE) char stage[STAGE_ROWS * STAGE_PITCH];
    const uint64_t side = sizeof(Quad) / size;
    const Axis staged = {outer.length, outer.from, STAGE_PITCH};
    for (uint64_t j = 0; j < inner.length; j += side) {
        const Axis few = {min_u64(side, inner.length - j), inner.from, inner.to};
        const char *columns = from + (int64_t)j * inner.from;
        for (int64_t k = 0; k < (int64_t)few.length; k++)
            prefetch_run(columns + (k + 2 * (int64_t)side) * inner.from, outer.length * size);
        transpose_plane_of(size, stage + j * size, columns, staged, few);
    }
    for (int64_t i = 0; i < (int64_t)outer.length; i++) {
        prefetch_run(to + (i + ROWS_AHEAD) * outer.to, inner.length * size);
        memcpy(to + i * outer.to, stage + i * STAGE_PITCH, inner.length * size);
    }
}

static inline __attribute__((always_inline)) void
copy_words_of(size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    if (outer.from != (int64_t)size || inner.to != (int64_t)size) {
        copy_plane_of(size, to, from, outer, inner);
        return;
    }
    if (outer.to % CROWDING_STRIDE || outer.length < FAR_BLOCK || inner.length < FAR_BLOCK) {
        transpose_plane_of(size, to, from, outer, inner);
        return;
    }
    const uint64_t most_columns = STAGE_ROW_BYTES / size;
    for (uint64_t j = 0; j < inner.length; j += most_columns) {
        for (uint64_t i = 0; i < outer.length; i += STAGE_ROWS)
            transpose_block_of(
                size, to + (int64_t)i * outer.to + j * size,
                from + i * size + (int64_t)j * inner.from,
                (Axis){min_u64(STAGE_ROWS, outer.length - i), outer.from, outer.to},
                (Axis){min_u64(most_columns, inner.length - j), inner.from, inner.to});
    }
}

void copy_plane(size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    if (inner.from == (int64_t)size && inner.to == (int64_t)size) {
        for (int64_t i = 0; i < (int64_t)outer.length; i++)
            memcpy(to + i * outer.to, from + i * outer.from, inner.length * size);
        return;
    }
    switch (size) {
    case 1: copy_plane_of(1, to, from, outer, inner); break;
    case 2: copy_plane_of(2, to, from, outer, inner); break;
    case 4: copy_words_of(4, to, from, outer, inner); break;
    case 8: copy_words_of(8, to, from, outer, inner); break;
    case 16: copy_plane_of(16, to, from, outer, inner); break;
    case 3: copy_runs_of(2, size, to, from, outer, inner); break;
    case 5 ... 7: copy_runs_of(4, size, to, from, outer, inner); break;
    case 9 ... 15: copy_runs_of(8, size, to, from, outer, inner); break;
    case 17 ... 32: copy_runs_of(16, size, to, from, outer, inner); break;
    case 33 ... 64: copy_runs_of(32, size, to, from, outer, inner); break;
    default: copy_runs_of(LARGEST_PLANE_ELEMENT / 2, size, to, from, outer, inner);
    }
}
