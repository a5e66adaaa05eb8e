/* A kernel: moves groups of lines to the scratch, transforms them, and moves them back. The
 * including file defines what stages.h needs. */
#ifndef OFFLOAD_ROUTINES_FFT_KERNEL_H
#define OFFLOAD_ROUTINES_FFT_KERNEL_H

#include "routines/fft/stages.h"

enum { ROWS_AHEAD = 8 };

typedef Real UnalignedVector __attribute__((vector_size(sizeof(Vector)), aligned(1), may_alias));

/* SHUFFLE fills each lane i from lane `pick(i, size)` of a followed by b. */
#define PICK_2(pick, size, i) pick(i, size), pick((i) + 1, size)
#define PICK_4(pick, size, i) PICK_2(pick, size, i), PICK_2(pick, size, (i) + 2)
#define PICK_8(pick, size, i) PICK_4(pick, size, i), PICK_4(pick, size, (i) + 4)
#define PICK_16(pick, size, i) PICK_8(pick, size, i), PICK_8(pick, size, (i) + 8)
#define PICK_COUNT(lanes, pick, size) PICK_##lanes(pick, size, 0)
#define PICK(lanes, pick, size) PICK_COUNT(lanes, pick, size)
#ifdef __clang__
#define SHUFFLE(a, b, pick, size) __builtin_shufflevector(a, b, PICK(LANES, pick, size))
#else
typedef __typeof__(_Generic((Real)0, float : (int32_t)0, double : (int64_t)0)) Pick;
typedef Pick Picks __attribute__((vector_size(sizeof(Vector))));
#define SHUFFLE(a, b, pick, size) __builtin_shuffle(a, b, (Picks){PICK(LANES, pick, size)})
#endif

#define EVERY_OTHER(i, first) (2 * (i) + (first))
#define REVERSED(i, last) ((last) - (i))
#define ZIPPED(i, first) ((first) + (i) / 2 + (i) % 2 * LANES)
#define LOW_BLOCKS(i, size) ((i) & (size) ? LANES + (i) - (size) : (i))
#define HIGH_BLOCKS(i, size) ((i) & (size) ? LANES + (i) : (i) + (size))

/* Transposes each two by two square of blocks of that size. */
#define SWAP_BLOCKS(rows, size)                                                                    \
    UNROLL                                                                                         \
    for (int i = 0; i < LANES; i++) {                                                              \
        if (!(i & (size))) {                                                                       \
            const Vector a = (rows)[i], b = (rows)[i + (size)];                                    \
            (rows)[i] = SHUFFLE(a, b, LOW_BLOCKS, size);                                           \
            (rows)[i + (size)] = SHUFFLE(a, b, HIGH_BLOCKS, size);                                 \
        }                                                                                          \
    }

INLINED void transpose(Vector *rows)
{
    SWAP_BLOCKS(rows, 1)
#if LANES > 2
    SWAP_BLOCKS(rows, 2)
#endif
#if LANES > 4
    SWAP_BLOCKS(rows, 4)
#endif
#if LANES > 8
    SWAP_BLOCKS(rows, 8)
#endif
}

/* Lines whose elements lie side by side. A last square overlaps the one before. Lanes without a
 * line use the last line, and are stored before its own lane is. */

static void load_rows(const FftPlan *plan, const char *from, size_t gap, size_t count,
                      Vector *vectors)
{
    const size_t reals = plan->from_reals;
    const Real *lines[LANES];
    for (size_t i = 0; i < LANES; i++)
        lines[i] = (const Real *)(from + min_u64(i, count - 1) * gap);
    for (size_t j = 0; reals < LANES && j < reals; j++) {
        for (int i = 0; i < LANES; i++)
            vectors[j][i] = lines[i][j];
    }
    for (size_t next = 0; reals >= LANES && next < reals; next += LANES) {
        const size_t at = min_u64(next, reals - LANES);
        Vector square[LANES];
        UNROLL
        for (int i = 0; i < LANES; i++)
            square[i] = *(const UnalignedVector *)(lines[i] + at);
        transpose(square);
        UNROLL
        for (int j = 0; j < LANES; j++)
            vectors[at + j] = square[j];
    }
}

static void store_rows(const FftPlan *plan, char *to, size_t gap, size_t count,
                       const Vector *vectors)
{
    const size_t reals = plan->to_reals;
    const uint32_t *sources = plan->sources;
    const Real scale = (Real)plan->scale;
    Real *lines[LANES];
    for (size_t i = 0; i < LANES; i++)
        lines[i] = (Real *)(to + min_u64(i, count - 1) * gap);
    for (size_t j = 0; reals < LANES && j < reals; j++) {
        for (int i = LANES - 1; i >= 0; i--)
            lines[i][j] = vectors[sources[j]][i] * scale;
    }
    for (size_t next = 0; reals >= LANES && next < reals; next += LANES) {
        const size_t at = min_u64(next, reals - LANES);
        Vector square[LANES];
        UNROLL
        for (int j = 0; j < LANES; j++)
            square[j] = vectors[sources[at + j]] * scale;
        transpose(square);
        UNROLL
        for (int i = LANES - 1; i >= 0; i--)
            *(UnalignedVector *)(lines[i] + at) = square[i];
    }
}

static void transform_rows(const FftPlan *plan, const Lines *lines, Point *points)
{
    for (size_t first = 0; first < lines->count; first += LANES) {
        const size_t count = min_u64(lines->count - first, LANES);
        load_rows(plan, lines->from + first * lines->from_gap, lines->from_gap, count, &points->re);
        transform_group(plan, points, points + plan->group_points);
        store_rows(plan, lines->to + first * lines->to_gap, lines->to_gap, count, &points->re);
    }
}

/* Lines that lie side by side, whose elements have 1 or 2 parts. */

INLINED void load_element(const void *from, size_t parts, Vector *to)
{
    const UnalignedVector *run = from;
    const Vector a = run[0], b = run[parts - 1];
    to[0] = parts == 2 ? SHUFFLE(a, b, EVERY_OTHER, 0) : a;
    if (parts == 2)
        to[1] = SHUFFLE(a, b, EVERY_OTHER, 1);
}

INLINED void store_element(void *to, size_t parts, const Vector *from, Real scale)
{
    UnalignedVector *run = to;
    const Vector re = from[0] * scale, im = from[parts - 1] * scale;
    run[0] = parts == 2 ? SHUFFLE(re, im, ZIPPED, 0) : re;
    if (parts == 2)
        run[1] = SHUFFLE(re, im, ZIPPED, LANES / 2);
}

INLINED void load_columns(const FftPlan *plan, const char *from, size_t step, size_t count,
                          size_t parts, Vector *vectors)
{
    const size_t bytes = count * parts * sizeof(Real), whole = parts * sizeof(Vector);
    const size_t reals = plan->from_reals, pitch = 2 * plan->group_points;
    Vector rest[2] = {{0}, {0}};
    for (size_t j = 0; j < reals; j += parts, from += step) {
        if (j + ROWS_AHEAD * parts < reals)
            prefetch_run(from + ROWS_AHEAD * step, bytes);
        Vector *to = vectors + j;
        size_t at = 0;
        for (; at + whole <= bytes; at += whole, to += pitch)
            load_element(from + at, parts, to);
        if (at < bytes)
            load_element(memcpy(rest, from + at, bytes - at), parts, to);
    }
}

INLINED void store_columns(const FftPlan *plan, char *to, size_t step, size_t count, size_t parts,
                           const Vector *vectors)
{
    const size_t bytes = count * parts * sizeof(Real), whole = parts * sizeof(Vector);
    const size_t reals = plan->to_reals, pitch = 2 * plan->group_points;
    const uint32_t *sources = plan->sources;
    const Real scale = (Real)plan->scale;
    for (size_t j = 0; j < reals; j += parts, to += step) {
        if (j + ROWS_AHEAD * parts < reals)
            prefetch_run(to + ROWS_AHEAD * step, bytes);
        const Vector *from = vectors + sources[j];
        size_t at = 0;
        for (; at + whole <= bytes; at += whole, from += pitch)
            store_element(to + at, parts, from, scale);
        if (at < bytes) {
            Vector rest[2];
            store_element(rest, parts, from, scale);
            memcpy(to + at, rest, bytes - at);
        }
    }
}

/* Loads and transforms as many groups as there is room for, and gives the number of their lines. */
static size_t transform_groups(const FftPlan *plan, const char *from, size_t step, size_t lines,
                               Point *points)
{
    const size_t count = min_u64(lines, plan->groups * LANES);
    if (plan->kind == FFT_FROM_REAL)
        load_columns(plan, from, step, count, 1, &points->re);
    else
        load_columns(plan, from, step, count, 2, &points->re);
    for (size_t group = 0; group * LANES < count; group++)
        transform_group(plan, points + group * plan->group_points,
                        points + plan->groups * plan->group_points);
    return count;
}

static void transform_columns(const FftPlan *plan, const Lines *lines, Point *points)
{
    for (size_t first = 0, count; first < lines->count; first += count) {
        count = transform_groups(plan, lines->from + first * lines->from_gap, lines->from_step,
                                 lines->count - first, points);
        char *to = lines->to + first * lines->to_gap;
        if (plan->kind == FFT_TO_REAL)
            store_columns(plan, to, lines->to_step, count, 1, &points->re);
        else
            store_columns(plan, to, lines->to_step, count, 2, &points->re);
    }
}

/* Folded lines */

INLINED Point load_point(const Factor *from)
{
    Vector parts[2];
    load_element(from, 2, parts);
    return (Point){parts[0], parts[1]};
}

INLINED Point multiply_lanes(Point a, Point b)
{
    return (Point){multiply_add(a.re, b.re, -(a.im * b.im)), multiply_add(a.re, b.im, a.im * b.re)};
}

static void twiddle_group(const FftPlan *plan, size_t group, Point *points)
{
    const Factor *of_lanes = plan->lane_twiddles, *of_groups = plan->group_twiddles;
    for (size_t k = 1; k < plan->points; k++) {
        const Point twiddle =
            multiply(load_point(of_lanes + k * LANES), of_groups[group * plan->points + k]);
        points[plan->places[k]] = multiply_lanes(points[plan->places[k]], twiddle);
    }
}

/* `to` may be `from` or `turned`. */
static void transform_matrix(const FftPlan *plan, const Factor *from, Factor *turned, Factor *to,
                             Point *points)
{
    const FftPlan *first = plan->first;
    const size_t rows = first->points, columns = plan->second->points, size = sizeof(Factor);
    for (size_t column = 0; column < columns;) {
        const size_t end = column + transform_groups(first, (const char *)(from + column),
                                                     columns * size, columns - column, points);
        for (Point *group = points; column < end; column += LANES, group += first->group_points) {
            twiddle_group(first, column / LANES, group);
            store_rows(first, (char *)(turned + column * rows), rows * size,
                       min_u64(end - column, LANES), &group->re);
        }
    }
    const Lines lines = {(char *)turned, (char *)to, rows, rows * size, size, rows * size, size};
    transform_columns(plan->second, &lines, points);
}

/* join_halves, along one line. A last vector overlaps the one before. */
static void join_along(const FftPlan *plan, const Factor *from, Factor *to)
{
    const size_t n = plan->points;
    for (size_t next = 1; next < n; next += LANES) {
        const size_t k = min_u64(next, n - LANES);
        const Point low = load_point(from + k), last = load_point(from + n - k - (LANES - 1));
        const Point high = {SHUFFLE(last.re, last.re, REVERSED, LANES - 1),
                            -SHUFFLE(last.im, last.im, REVERSED, LANES - 1)};
        const Point turns = load_point((const Factor *)plan->turns + k);
        const Point sum = add(add(low, high), multiply_lanes(subtract(low, high), turns));
        store_element(to + k, 2, (const Vector[]){sum.re, sum.im}, 1);
    }
}

/* `from` and `to` may be the scratch's second line. */
static void transform_folded(const FftPlan *plan, const Factor *from, Factor *to, char *scratch)
{
    const size_t n = plan->points;
    Factor *spare = (Factor *)scratch;
    Point *points = (Point *)(scratch + 2 * plan->line_bytes);
    if (plan->kind == FFT_FROM_REAL) {
        transform_matrix(plan, from, spare, spare, points);
        join_along(plan, spare, to);
        to[0] = (Factor){2 * (spare[0].re + spare[0].im), 0};
        to[n] = (Factor){2 * (spare[0].re - spare[0].im), 0};
    } else if (plan->kind == FFT_TO_REAL) {
        join_along(plan, from, spare);
        spare[0] = (Factor){from[0].re + from[n].re, from[0].re - from[n].re};
        transform_matrix(plan, spare, to, to, points);
    } else {
        transform_matrix(plan, from, spare, to, points);
    }
}

static void copy_line(char *to, size_t to_step, const char *from, size_t from_step, size_t reals,
                      size_t size)
{
    for (size_t j = 0; j < reals * sizeof(Real) / size; j++) {
        if (size == sizeof(Real))
            memcpy(to + j * to_step, from + j * from_step, sizeof(Real));
        else
            memcpy(to + j * to_step, from + j * from_step, sizeof(Factor));
    }
}

static void transform_lines(const FftPlan *plan, const Lines *lines, void *scratch)
{
    const size_t from_size = plan->kind == FFT_FROM_REAL ? sizeof(Real) : sizeof(Factor);
    const size_t to_size = plan->kind == FFT_TO_REAL ? sizeof(Real) : sizeof(Factor);
    const bool in_rows = lines->from_step == from_size && lines->to_step == to_size;
    if (!plan->first) {
        (in_rows ? transform_rows : transform_columns)(plan, lines, scratch);
        return;
    }
    for (size_t i = 0; i < lines->count; i++) {
        const char *from = lines->from + i * lines->from_gap;
        char *to = lines->to + i * lines->to_gap, *copy = (char *)scratch + plan->line_bytes;
        if (in_rows) {
            transform_folded(plan, (const Factor *)from, (Factor *)to, scratch);
            continue;
        }
        copy_line(copy, from_size, from, lines->from_step, plan->from_reals, from_size);
        transform_folded(plan, (Factor *)copy, (Factor *)copy, scratch);
        copy_line(to, lines->to_step, copy, to_size, plan->to_reals, to_size);
    }
}

#endif
