/* Factors a length, fills the tables, and picks the kernel. */
#include "routines/fft/plan.h"

#include "core/machine.h"

#include <math.h>
#include <stdlib.h>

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

static bool is_halved(uint64_t n, FftKind kind)
{
    return (kind == FFT_FROM_REAL || kind == FFT_TO_REAL) && n % 2 == 0;
}

static bool has_small_factors(uint64_t n)
{
    for (uint64_t factor = 2; factor <= FFT_LARGEST_PRIME; factor++) {
        while (n % factor == 0)
            n /= factor;
    }
    return n == 1;
}

bool fft_fits(uint64_t n, FftKind kind)
{
    const uint64_t points = is_halved(n, kind) ? n / 2 : n;
    return (has_small_factors(points) ? points : 2 * fft_padded_length(points)) <= FFT_LONGEST;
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

/* Hands out the memory that follows a plan. */
typedef struct {
    char *next;
    DType dtype; /* complex */
} Tables;

static uint32_t *new_places(Tables *tables, size_t count)
{
    uint32_t *places = (uint32_t *)tables->next;
    tables->next += round_up(count * sizeof *places, sizeof(double));
    return places;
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
    uint32_t *places = new_places(tables, plan->padded);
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
    const FftVariant variant = {FFT_FORWARD, FFT_OVER_LENGTH};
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
    char *response = tables->next;
    plan->response = response;
    tables->next += weights.next - line;
    return transform_line(tables->dtype, plan->padded, line, response);
}

/* -i exp(-2 pi i k / n), or its conjugate, which join the even and the odd points' spectra. */
static void add_turns(FftPlan *plan, Tables *tables)
{
    const size_t period = 4 * plan->length;
    plan->turns = tables->next;
    for (size_t k = 0; k <= plan->points / 2; k++) {
        const size_t m = 4 * k + plan->length;
        append_root(tables, plan->kind == FFT_TO_REAL ? period - m : m, period);
    }
}

static void add_places(FftPlan *plan, Tables *tables, bool inverse)
{
    const size_t n = plan->points;
    uint32_t *places = new_places(tables, n + 1), *sources = new_places(tables, plan->to_reals);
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

Status fft_prepare(const LineForm *form, void **made, uint64_t *scratch_bytes)
{
    const FftVariant variant = fft_variant_of(form->variant);
    const size_t n = max_u64(form->length, form->result_length);
    const size_t part_size = dtype_part_size(form->from);
    const bool halves = is_halved(n, variant.kind);
    const size_t points = halves ? n / 2 : n;
    const size_t padded = has_small_factors(points) ? points : fft_padded_length(points);
    /* Twiddles, roots, the chirp, the response and turns; then the three tables of places. */
    const size_t bytes = (5 * padded + 1) * 2 * part_size + (4 * padded + 8) * sizeof(uint32_t);
    FftPlan *plan = *made = calloc(1, sizeof *plan + bytes);
    if (!plan)
        return FAIL_NO_MEMORY();
    *plan = (FftPlan){choose_kernel(part_size == sizeof(double)),
                      variant.kind,
                      .length = n,
                      .from_reals = form->length * dtype_size(form->from) / part_size,
                      .to_reals = form->result_length * dtype_size(form->to) / part_size,
                      .points = points,
                      .padded = padded,
                      .group_points = padded + 1,
                      .scale = fft_scale(variant, n)};
    Tables tables = {(char *)(plan + 1), dtype_of(KIND_COMPLEX, part_size == sizeof(float))};
    add_stages(plan, &tables);
    if (padded > points)
        TRY(add_chirp(plan, &tables));
    if (halves)
        add_turns(plan, &tables);
    if (halves && variant.kind == FFT_FROM_REAL)
        plan->scale /= 2;
    add_places(plan, &tables, fft_is_inverse(variant));

    const size_t group_bytes = plan->group_points * 2 * plan->kernel->vector_bytes;
    plan->groups =
        max_u64(min_u64(GROUPS_BYTES / (padded * 2 * plan->kernel->vector_bytes), MOST_GROUPS), 1);
    *scratch_bytes = (plan->groups + (plan->chirp != NULL)) * group_bytes;
    return STATUS_OK;
}

void fft_run(const void *plan, const Lines *lines, void *scratch)
{
    ((const FftPlan *)plan)->kernel->run(plan, lines, scratch);
}
