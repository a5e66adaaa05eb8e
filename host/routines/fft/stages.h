/* The arithmetic of a transform, on a group of lines; see plan.h. The including file defines Real,
 * LANES, and multiply_add on vectors. */
#ifndef OFFLOAD_ROUTINES_FFT_STAGES_H
#define OFFLOAD_ROUTINES_FFT_STAGES_H

/* Blocks of up to so many bytes go through their remaining stages in the first-level cache. */
#define SMALL_BLOCK_BYTES (24 * KIB)

typedef Real Vector __attribute__((vector_size(LANES * sizeof(Real))));

typedef struct {
    Vector re, im;
} Point;

typedef struct {
    Real re, im;
} Factor;

INLINED Vector broadcast(Real x)
{
    return x - (Vector){0};
}

INLINED Point add(Point a, Point b)
{
    return (Point){a.re + b.re, a.im + b.im};
}

INLINED Point subtract(Point a, Point b)
{
    return (Point){a.re - b.re, a.im - b.im};
}

INLINED Point conjugate(Point a)
{
    return (Point){a.re, -a.im};
}

/* Times -i. */
INLINED Point turn(Point a)
{
    return (Point){a.im, -a.re};
}

INLINED Point multiply(Point a, Factor w)
{
    return (Point){multiply_add(a.re, broadcast(w.re), -(a.im * w.im)),
                   multiply_add(a.re, broadcast(w.im), a.im * w.re)};
}

INLINED Point add_multiple(Point sum, Point a, Real x)
{
    return (Point){multiply_add(a.re, broadcast(x), sum.re),
                   multiply_add(a.im, broadcast(x), sum.im)};
}

/* Where a butterfly's points lie, and what its results are multiplied by. */
typedef struct {
    Point *points;
    size_t span;
    const Factor *twiddles; /* or NULL */
} Butterfly;

INLINED Point get(Butterfly b, size_t j)
{
    return (Point){b.points[j * b.span].re, b.points[j * b.span].im};
}

INLINED void put(Butterfly b, size_t k, Point value)
{
    if (k && b.twiddles)
        value = multiply(value, b.twiddles[k - 1]);
    b.points[k * b.span].re = value.re;
    b.points[k * b.span].im = value.im;
}

/* The results k and k + distance. */
INLINED void put_two(Butterfly b, size_t k, size_t distance, Point x0, Point x1)
{
    put(b, k, add(x0, x1));
    put(b, k + distance, subtract(x0, x1));
}

/* A transform of four points, as the results k, k + step and so on. */
INLINED void put_four(Butterfly b, size_t k, size_t step, Point x0, Point x1, Point x2, Point x3)
{
    put_two(b, k, 2 * step, add(x0, x2), add(x1, x3));
    put_two(b, k + step, 2 * step, subtract(x0, x2), turn(subtract(x1, x3)));
}

/* Times exp(-pi i / 4). */
INLINED Point half_turn(Point a)
{
    return (Point){(a.re + a.im) * (Real)M_SQRT1_2, (a.im - a.re) * (Real)M_SQRT1_2};
}

INLINED void butterfly_of_eight(Butterfly b)
{
    const Point x0 = get(b, 0), x1 = get(b, 1), x2 = get(b, 2), x3 = get(b, 3);
    const Point x4 = get(b, 4), x5 = get(b, 5), x6 = get(b, 6), x7 = get(b, 7);
    put_four(b, 0, 2, add(x0, x4), add(x1, x5), add(x2, x6), add(x3, x7));
    put_four(b, 1, 2, subtract(x0, x4), half_turn(subtract(x1, x5)), turn(subtract(x2, x6)),
             turn(half_turn(subtract(x3, x7))));
}

/* Opposite points share their cosines and sines, and so do opposite results. */
INLINED void odd_butterfly(Butterfly b, size_t radix, const Factor *roots)
{
    Point sums[FFT_LARGEST_PRIME / 2], differences[FFT_LARGEST_PRIME / 2];
    const size_t half = radix / 2;
    const Point first = get(b, 0);
    Point total = first;
    UNROLL_FEW
    for (size_t j = 0; j < half; j++) {
        sums[j] = add(get(b, j + 1), get(b, radix - 1 - j));
        differences[j] = subtract(get(b, radix - 1 - j), get(b, j + 1));
        total = add(total, sums[j]);
    }
    put(b, 0, total);
    UNROLL_FEW
    for (size_t k = 1; k <= half; k++) {
        Point even = first, odd = {{0}, {0}};
        UNROLL_FEW
        for (size_t j = 0, m = k; j < half; j++, m = m + k < radix ? m + k : m + k - radix) {
            even = add_multiple(even, sums[j], roots[m].re);
            odd = add_multiple(odd, differences[j], roots[m].im);
        }
        put(b, k, add(even, turn(odd)));
        put(b, radix - k, subtract(even, turn(odd)));
    }
}

INLINED void butterfly(Butterfly b, size_t radix, const Factor *roots)
{
    if (radix % 2)
        odd_butterfly(b, radix, roots);
    else if (radix == 2)
        put_two(b, 0, 1, get(b, 0), get(b, 1));
    else if (radix == 4)
        put_four(b, 0, 1, get(b, 0), get(b, 1), get(b, 2), get(b, 3));
    else
        butterfly_of_eight(b);
}

INLINED void stage_of(size_t radix, const FftStage *stage, Point *points, size_t count)
{
    const size_t span = stage->span;
    const Factor *twiddles = stage->twiddles, *roots = stage->roots;
    for (Point *block = points; block < points + count; block += radix * span) {
        butterfly((Butterfly){block, span, NULL}, radix, roots);
        for (size_t j = 1; j < span; j++)
            butterfly((Butterfly){block + j, span, &twiddles[j * (radix - 1)]}, radix, roots);
    }
}

static void run_stage(const FftStage *stage, Point *points, size_t count)
{
    switch (stage->radix) {
    case 2: stage_of(2, stage, points, count); break;
    case 3: stage_of(3, stage, points, count); break;
    case 4: stage_of(4, stage, points, count); break;
    case 5: stage_of(5, stage, points, count); break;
    case 7: stage_of(7, stage, points, count); break;
    case 8: stage_of(8, stage, points, count); break;
    default: stage_of(stage->radix | 1, stage, points, count);
    }
}

/* A block's stages, from `first` on. */
static void run_stages(const FftPlan *plan, int first, Point *points, size_t count)
{
    for (int i = first; i < plan->stage_count; i++) {
        const size_t span = plan->stages[i].span;
        run_stage(&plan->stages[i], points, count);
        if (count * sizeof(Point) > SMALL_BLOCK_BYTES && span > 1) {
            for (size_t at = 0; at < count; at += span)
                run_stages(plan, i + 1, points + at, span);
            return;
        }
    }
}

/* Bluestein's algorithm. The second transform is a forward one too, and is read backwards. */
static void convolve(const FftPlan *plan, Point *points, Point *spare)
{
    const size_t n = plan->points, padded = plan->padded;
    const Factor *chirp = plan->chirp, *response = plan->response;
    const uint32_t *places = plan->stage_places;
    for (size_t j = 0; j < n; j++)
        spare[j] = multiply(points[j], chirp[j]);
    memset(spare + n, 0, (padded - n) * sizeof(Point));
    run_stages(plan, 0, spare, padded);
    for (size_t k = 0; k < padded; k++)
        points[k] = multiply(spare[places[k]], response[k]);
    run_stages(plan, 0, points, padded);
    for (size_t k = 0; k < n; k++)
        spare[k] = multiply(points[places[k ? padded - k : 0]], chirp[k]);
    memcpy(points, spare, n * sizeof(Point));
}

/* Between the spectrum of a real line, but for its ends, and that of its points taken in pairs. The
 * results are doubled. `places` is NULL for the natural order. */
INLINED void join_halves(const FftPlan *plan, Point *points, const uint32_t *places)
{
    const Factor *turns = plan->turns;
    for (size_t k = 1, other = plan->points - 1; k <= other; k++, other--) {
        Point *low = &points[places ? places[k] : k];
        Point *high = &points[places ? places[other] : other];
        const Point even = add(*low, conjugate(*high));
        const Point odd = multiply(subtract(*low, conjugate(*high)), turns[k]);
        *low = add(even, odd);
        *high = conjugate(subtract(even, odd));
    }
}

/* From what has been loaded to the points of the complex transform. */
static void make_points(const FftPlan *plan, Point *points)
{
    const size_t n = plan->points;
    if (plan->kind == FFT_FROM_REAL && !plan->turns) {
        for (size_t j = n; j-- > 0;)
            points[j] = (Point){j % 2 ? points[j / 2].im : points[j / 2].re, {0}};
    } else if (plan->kind == FFT_TO_REAL && !plan->turns) {
        points[0].im = (Vector){0};
        for (size_t k = 1; k <= n / 2; k++)
            points[n - k] = conjugate(points[k]);
    } else if (plan->kind == FFT_TO_REAL) {
        points[0] = (Point){points[0].re + points[n].re, points[0].re - points[n].re};
        join_halves(plan, points, NULL);
    }
}

static void transform_group(const FftPlan *plan, Point *points, Point *spare)
{
    make_points(plan, points);
    if (plan->chirp)
        convolve(plan, points, spare);
    else
        run_stages(plan, 0, points, plan->points);
    if (plan->kind == FFT_FROM_REAL && plan->turns) {
        const Point first = add(points[0], points[0]);
        points[0] = (Point){first.re + first.im, {0}};
        points[plan->points] = (Point){first.re - first.im, {0}};
        join_halves(plan, points, plan->places);
    } else if (plan->kind == FFT_FROM_REAL) {
        points[0].im = (Vector){0};
    }
}

#endif
