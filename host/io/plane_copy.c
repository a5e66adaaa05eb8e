#include "io/piece.h"

#include "core/target.h"

#include <string.h>

/* Far-apart elements are taken this few at a time, before their cache lines are evicted. */
enum { FAR_BLOCK = 16 };

/* Inlined for each `move`, so that an element is one or two moves of that size, which may overlap.
 */
INLINED void copy_runs_of(size_t move, size_t size, char *to, const char *from, Axis outer,
                          Axis inner)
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

INLINED void copy_plane_of(size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    copy_runs_of(size, size, to, from, outer, inner);
}

typedef uint32_t Quad __attribute__((vector_size(16), aligned(1), may_alias));

/* Transposes a square of 16 bytes a side. */
INLINED void turn_square(size_t size, char *to, int64_t to_stride, const char *from,
                         int64_t from_stride)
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
INLINED void transpose_plane_of(size_t size, char *to, const char *from, Axis outer, Axis inner)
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
enum { STAGE_ROWS = 128, STAGE_ROW_BYTES = 256, STAGE_PITCH = STAGE_ROW_BYTES + 16 };

/* Reads and writes each crowded line at one go, by way of a block whose rows are not crowded. */
INLINED void transpose_block_of(size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    enum { ROWS_AHEAD = 4 };
    _Alignas(CACHE_LINE) char stage[STAGE_ROWS * STAGE_PITCH];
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

INLINED void copy_words_of(size_t size, char *to, const char *from, Axis outer, Axis inner)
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

/* Between packed groups, such as a pixel's colours, and a row for each member. Inlined for each
 * size and count, so that the loop becomes vector shuffles. */
INLINED void regroup_of(size_t size, size_t count, bool packs, char *restrict to,
                        const char *restrict from, int64_t pitch, size_t groups)
{
    for (size_t i = 0; i < groups; i++) {
        for (size_t k = 0; k < count; k++) {
            const int64_t packed = (int64_t)((i * count + k) * size);
            const int64_t apart = (int64_t)k * pitch + (int64_t)(i * size);
            memcpy(to + (packs ? packed : apart), from + (packs ? apart : packed), size);
        }
    }
}

INLINED void regroup_by_count(size_t size, bool packs, char *to, const char *from, Axis members,
                              size_t groups)
{
    const int64_t pitch = packs ? members.from : members.to;
    if (members.length == 2)
        regroup_of(size, 2, packs, to, from, pitch, groups);
    else if (members.length == 3)
        regroup_of(size, 3, packs, to, from, pitch, groups);
    else
        regroup_of(size, 4, packs, to, from, pitch, groups);
}

INLINED void regroup_by_size(size_t size, bool packs, char *to, const char *from, Axis members,
                             size_t groups)
{
    switch (size) {
    case 1: regroup_by_count(1, packs, to, from, members, groups); break;
    case 2: regroup_by_count(2, packs, to, from, members, groups); break;
    case 4: regroup_by_count(4, packs, to, from, members, groups); break;
    default: regroup_by_count(8, packs, to, from, members, groups);
    }
}

/* False unless the plane is such groups, of two to four members, on one side. */
WIDE_VECTORS static bool regroup(size_t size, char *to, const char *from, Axis members, Axis groups)
{
    const int64_t unit = (int64_t)size, group = unit * (int64_t)members.length;
    if (members.length < 2 || members.length > 4 || size > 8 || size & (size - 1))
        return false;
    if (members.from == unit && groups.from == group && groups.to == unit)
        regroup_by_size(size, false, to, from, members, groups.length);
    else if (members.to == unit && groups.to == group && groups.from == unit)
        regroup_by_size(size, true, to, from, members, groups.length);
    else
        return false;
    return true;
}

/* Inlined for each size and pair of steps, in elements, so that the loop becomes vector shuffles or
 * is unrolled. */
INLINED void copy_steps_of(size_t size, char *restrict to, size_t to_step,
                           const char *restrict from, size_t from_step, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_step * size, from + i * from_step * size, size);
}

INLINED void copy_alternate_of(size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    for (int64_t i = 0; i < (int64_t)outer.length; i++) {
        if (inner.to == (int64_t)size)
            copy_steps_of(size, to + i * outer.to, 1, from + i * outer.from, 2, inner.length);
        else
            copy_steps_of(size, to + i * outer.to, 2, from + i * outer.from, 1, inner.length);
    }
}

/* False unless long rows have every other element on one side, as x[::2] does. */
WIDE_VECTORS static bool copy_alternate(size_t size, char *to, const char *from, Axis outer,
                                        Axis inner)
{
    const int64_t unit = (int64_t)size;
    const bool alternates = (inner.from == 2 * unit && inner.to == unit) ||
                            (inner.from == unit && inner.to == 2 * unit);
    switch (alternates && inner.length >= FAR_BLOCK ? size : 0) {
    case 1: copy_alternate_of(1, to, from, outer, inner); return true;
    case 2: copy_alternate_of(2, to, from, outer, inner); return true;
    case 4: copy_alternate_of(4, to, from, outer, inner); return true;
    case 8: copy_alternate_of(8, to, from, outer, inner); return true;
    default: return false;
    }
}

void copy_plane(size_t size, char *to, const char *from, Axis outer, Axis inner)
{
    if (regroup(size, to, from, outer, inner) || regroup(size, to, from, inner, outer) ||
        copy_alternate(size, to, from, outer, inner))
        return;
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
