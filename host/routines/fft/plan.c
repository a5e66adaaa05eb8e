/* Factors a length, fills the tables, and picks the kernel. */
#include "routines/fft/plan.h"

#include "core/machine.h"

#include <math.h>
#include <stdlib.h>

/* The complex points of a group's lines, and the bytes of a folded line. */
#define MOST_POINTS 8192
#define MOST_FOLDED_BYTES (512 * KIB)
/* A folded line's sides are at least this long. */
#define SHORTEST_SIDE 8
/* Columns are taken several groups at a time, so that memory is read in longer runs. */
#define MOST_GROUPS 4
#define GROUPS_BYTES (512 * KIB)

double fft_scale(FftVariant variant, uint64_t n)
{
    if (variant.scaling == FFT_UNSCALED)
        return 1;
    return 1 / (variant.scaling == FFT_OVER_ROOT ? sqrt((double)n) : (double)n);
}

uint64_t fft_padded_length(uint64_t n)
{
    static const uint64_t odd_parts[] = {1, 3, 5, 7, 9};
    uint64_t best = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(odd_parts); i++) {
        uint64_t length = odd_parts[i];
        while (length < 2 * n - 1)
            length *= 2;
        best = min_u64(best, length);
    }
    return best;
}

/* Of the complex transform. */
static uint64_t count_points(uint64_t n, FftVariant variant)
{
    return fft_is_real(variant) && n % 2 == 0 ? n / 2 : n;
}

static bool has_small_factors(uint64_t n)
{
    for (uint64_t factor = 2; factor <= FFT_LARGEST_PRIME; factor++) {
        while (n % factor == 0)
            n /= factor;
    }
    return n == 1;
}

static uint64_t stage_points(uint64_t points)
{
    return has_small_factors(points) ? points : fft_padded_length(points);
}

static bool fits_group(uint64_t points)
{
    return (has_small_factors(points) ? points : 2 * fft_padded_length(points)) <= MOST_POINTS;
}

uint64_t fft_short_side(uint64_t n)
{
    uint64_t best = 1;
    for (uint64_t side = 2; side <= MOST_POINTS && side * side <= n; side++)
        best = n % side == 0 && fits_group(side) ? side : best;
    return best;
}

bool fft_fits(uint64_t n, FftVariant variant, bool is_single)
{
    const uint64_t points = count_points(n, variant);
    if (!variant.folds)
        return fits_group(points);
    if ((fft_is_real(variant) && n % 2) ||
        points > MOST_FOLDED_BYTES / dtype_size(dtype_of(KIND_COMPLEX, is_single)))
        return false;
    const uint64_t side = fft_short_side(points);
    return side >= SHORTEST_SIDE && fits_group(points / side);
}

/* Eights, and fours for what they leave. Odd radices come last, where blocks are small. */
static size_t next_radix(size_t n)
{
    const int twos = __builtin_ctzll(n);
    if (twos)
        return twos == 1 ? 2 : twos == 2 || twos == 4 ? 4 : 8;
    size_t radix = 3;
    while (n % radix)
        radix += 2;
    return radix;
}

/* Hands out the memory of a plan. */
typedef struct {
    char *next;
    DType dtype; /* complex */
} Tables;

static void *reserve(Tables *tables, size_t bytes)
{
    void *start = tables->next;
    tables->next += round_up(bytes, sizeof(double));
    return start;
}

static void append(Tables *tables, double re, double im)
{
    const double parts[] = {re, im};
    const float single_parts[] = {(float)re, (float)im};
    const size_t size = dtype_size(tables->dtype);
    memcpy(tables->next, size == sizeof parts ? (const void *)parts : single_parts, size);
    tables->next += size;
}

/* exp(-2 pi i m / n). The angles are brought within a quarter turn in integers. */
static void append_root(Tables *tables, size_t m, size_t n)
{
    const int64_t quarter = (int64_t)n, angle = 4 * (int64_t)(m % n);
    const int64_t of_cosine = llabs(angle - 2 * quarter) - quarter;
    const int64_t of_sine =
        angle > 3 * quarter ? angle - 4 * quarter : quarter - llabs(angle - quarter);
    append(tables, sin(M_PI_2 * ((double)of_cosine / (double)n)),
           sin(M_PI_2 * ((double)-of_sine / (double)n)));
}

static void add_stages(FftPlan *plan, Tables *tables)
{
    for (size_t block = plan->padded; block > 1;) {
        FftStage *stage = &plan->stages[plan->stage_count++];
        const size_t radix = next_radix(block);
        *stage = (FftStage){radix, block / radix, .twiddles = tables->next};
        for (size_t j = 0; j < stage->span; j++) {
            for (size_t k = 1; k < radix; k++)
                append_root(tables, j * k, block);
        }
        stage->roots = tables->next;
        for (size_t k = 0; k < radix && radix % 2; k++)
            append_root(tables, k, radix);
        block = stage->span;
    }
    uint32_t *places = reserve(tables, plan->padded * sizeof *places);
    for (size_t k = 0; k < plan->padded; k++) {
        size_t digits = k;
        for (int i = 0; i < plan->stage_count; digits /= plan->stages[i++].radix)
            places[k] += (uint32_t)(digits % plan->stages[i].radix * plan->stages[i].span);
    }
    plan->stage_places = places;
}

/* Transforms one complex line. */
static Status transform_line(DType dtype, size_t n, const void *from, void *to)
{
    const FftVariant variant = {FFT_FORWARD, FFT_OVER_LENGTH, false};
    SCOPED_MEMORY void *plan = NULL;
    uint64_t bytes = 0;
    TRY(fft_prepare(&(LineForm){dtype, dtype, n, n, fft_variant_number(variant)}, &plan, &bytes));
    void *scratch = pages_allocate(bytes);
    if (!scratch)
        return FAIL_NO_MEMORY();
    const size_t size = dtype_size(dtype);
    fft_run(plan, &(Lines){from, to, 1, size, n * size, size, n * size}, scratch);
    pages_free(scratch, bytes);
    return STATUS_OK;
}

/* The response is the spectrum of the chirp's conjugate, continued to both sides. */
static Status add_chirp(FftPlan *plan, Tables *tables)
{
    const size_t n = plan->points, period = 2 * n;
    plan->chirp = tables->next;
    for (size_t j = 0; j < n; j++)
        append_root(tables, j * j, period);
    SCOPED_MEMORY char *line = NULL;
    TRY(ALLOCATE(line, plan->padded * dtype_size(tables->dtype)));
    Tables weights = {line, tables->dtype};
    for (size_t j = 0; j < plan->padded; j++) {
        const size_t lag = min_u64(j, plan->padded - j);
        if (lag < n)
            append_root(&weights, period - lag * lag % period, period);
        else
            append(&weights, 0, 0);
    }
    void *response = reserve(tables, (size_t)(weights.next - line));
    plan->response = response;
    return transform_line(tables->dtype, plan->padded, line, response);
}

/* -i exp(-2 pi i k / n), or its conjugate, which join the even and the odd points' spectra. */
static void add_turns(FftPlan *plan, Tables *tables)
{
    const size_t period = 4 * plan->length;
    plan->turns = tables->next;
    for (size_t k = 0; k <= (plan->first ? plan->points - 1 : plan->points / 2); k++) {
        const size_t m = 4 * k + plan->length;
        append_root(tables, plan->kind == FFT_TO_REAL ? period - m : m, period);
    }
}

static void add_places(FftPlan *plan, Tables *tables, bool inverse)
{
    const size_t n = plan->points;
    uint32_t *places = reserve(tables, (n + 1) * sizeof *places);
    uint32_t *sources = reserve(tables, plan->to_reals * sizeof *sources);
    for (size_t k = 0; k < n; k++) {
        const size_t frequency = inverse && k ? n - k : k;
        places[k] = plan->chirp ? (uint32_t)frequency : plan->stage_places[frequency];
    }
    places[n] = (uint32_t)n;
    const bool only_real_parts = plan->kind == FFT_TO_REAL && !plan->turns;
    for (size_t i = 0; i < plan->to_reals; i++)
        sources[i] = only_real_parts ? 2 * places[i] : 2 * places[i / 2] + (uint32_t)(i % 2);
    plan->places = places;
    plan->sources = sources;
}

static const FftKernel *choose_kernel(bool is_double)
{
#if defined __x86_64__
    if (machine_simd() == SIMD_AVX512)
        return is_double ? &fft_avx512_double : &fft_avx512;
    if (machine_simd() == SIMD_AVX2)
        return is_double ? &fft_avx2_double : &fft_avx2;
#endif
    return is_double ? &fft_plain_double : &fft_plain;
}

/* A plan's size, at most. The stages' twiddles are fewer than the points, and their roots are no
 * more; the chirp and the turns together are fewer than the padded points. */
static size_t bytes_for_groups(uint64_t points, DType dtype)
{
    const size_t padded = stage_points(points);
    return sizeof(FftPlan) + (4 * padded + 1) * dtype_size(dtype) +
           (4 * padded + 8) * sizeof(uint32_t);
}

static FftPlan *start_plan(Tables *tables, size_t n, FftVariant variant)
{
    const size_t half = 2 * (n / 2 + 1), points = count_points(n, variant);
    FftPlan *plan = reserve(tables, sizeof *plan);
    *plan = (FftPlan){choose_kernel(tables->dtype == DTYPE_COMPLEX128), variant.kind, .length = n,
                      .points = points, .scale = fft_scale(variant, n)};
    plan->from_reals = !fft_is_real(variant) ? 2 * n : variant.kind == FFT_TO_REAL ? half : n;
    plan->to_reals = !fft_is_real(variant) ? 2 * n : variant.kind == FFT_TO_REAL ? n : half;
    if (variant.kind == FFT_FROM_REAL && points < n)
        plan->scale /= 2;
    return plan;
}

/* Completes a plan for groups of lines, and raises `*scratch_bytes` to what that needs. */
static Status add_groups(FftPlan *plan, Tables *tables, size_t room, uint64_t *scratch_bytes)
{
    plan->padded = stage_points(plan->points);
    add_stages(plan, tables);
    if (plan->padded > plan->points)
        TRY(add_chirp(plan, tables));
    if (plan->points < plan->length)
        add_turns(plan, tables);
    add_places(plan, tables, plan->kind == FFT_INVERSE || plan->kind == FFT_TO_REAL);
    const size_t point_bytes = 2 * plan->kernel->vector_bytes;
    plan->group_points = plan->padded + 1;
    plan->groups = max_u64(min_u64(room / (plan->padded * point_bytes), MOST_GROUPS), 1);
    *scratch_bytes = max_u64(*scratch_bytes, (plan->groups + (plan->chirp != NULL)) *
                                                 plan->group_points * point_bytes);
    return STATUS_OK;
}

static size_t lanes_of(const FftKernel *kernel, DType dtype)
{
    return kernel->vector_bytes / dtype_part_size(dtype);
}

static Status add_folding(FftPlan *plan, Tables *tables, bool inverse, uint64_t *scratch_bytes)
{
    const size_t n = plan->points, rows = fft_short_side(n), columns = n / rows;
    const size_t lanes = lanes_of(plan->kernel, tables->dtype);
    const FftVariant variant = {inverse ? FFT_INVERSE : FFT_FORWARD, FFT_UNSCALED, false};
    FftPlan *first = start_plan(tables, rows, variant);
    FftPlan *second = start_plan(tables, columns, variant);
    TRY(add_groups(first, tables, GROUPS_BYTES / 4, scratch_bytes));
    TRY(add_groups(second, tables, GROUPS_BYTES / 4, scratch_bytes));
    second->scale = plan->scale;
    const size_t unit = inverse ? n - 1 : 1;
    first->lane_twiddles = tables->next;
    for (size_t k = 0; k < rows; k++) {
        for (size_t lane = 0; lane < lanes; lane++)
            append_root(tables, k * lane * unit, n);
    }
    first->group_twiddles = tables->next;
    for (size_t column = 0; column < columns; column += lanes) {
        for (size_t k = 0; k < rows; k++)
            append_root(tables, k * column * unit, n);
    }
    plan->first = first;
    plan->second = second;
    if (n < plan->length)
        add_turns(plan, tables);
    plan->line_bytes = round_up((n + 1) * dtype_size(tables->dtype), 128);
    *scratch_bytes += 2 * plan->line_bytes;
    return STATUS_OK;
}

static size_t bytes_for_folding(uint64_t points, bool is_real, DType dtype)
{
    const size_t rows = fft_short_side(points), columns = points / rows;
    const size_t lanes = lanes_of(choose_kernel(dtype == DTYPE_COMPLEX128), dtype);
    const size_t factors = rows * (lanes + divide_up(columns, lanes)) + (is_real ? points : 0);
    return sizeof(FftPlan) + factors * dtype_size(dtype) + bytes_for_groups(rows, dtype) +
           bytes_for_groups(columns, dtype);
}

Status fft_prepare(const LineForm *form, void **plan, uint64_t *scratch_bytes)
{
    const FftVariant variant = fft_variant_of(form->variant);
    const size_t n = max_u64(form->length, form->result_length), points = count_points(n, variant);
    const DType dtype = dtype_of(KIND_COMPLEX, is_single_precision(form->from));
    *plan = calloc(1, variant.folds ? bytes_for_folding(points, fft_is_real(variant), dtype)
                                    : bytes_for_groups(points, dtype));
    if (!*plan)
        return FAIL_NO_MEMORY();
    Tables tables = {*plan, dtype};
    FftPlan *whole = start_plan(&tables, n, variant);
    *scratch_bytes = 0;
    return variant.folds ? add_folding(whole, &tables, fft_is_inverse(variant), scratch_bytes)
                         : add_groups(whole, &tables, GROUPS_BYTES, scratch_bytes);
}

void fft_run(const void *plan, const Lines *lines, void *scratch)
{
    ((const FftPlan *)plan)->kernel->run(plan, lines, scratch);
}
