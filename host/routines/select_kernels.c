/* Quantiles on the cpu, by radix selection. Values become unsigned keys in the same order. Each
 * round counts the keys of a window in equal buckets, and narrows the window to the bucket that has
 * the wanted rank, so no data can make it take more than a few rounds. A long line is read again
 * for each round, until the window's keys fit the scratch. */
#include "routines/keys.h"
#include "routines/scan_forms.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ROOM_BITS 15 /* of a line's keys, or its buckets */
#define MOST_BITS_IN_MEMORY 11
#define FEW_KEYS 8
#define KEYS_AT_ONCE 512
#define KEYS_SKIPPED_AT_ONCE 32

typedef struct Plan Plan;
typedef SweepOutcome Sweep(const Plan *plan, const Lines *lines, LinePart part, int repeats,
                           char *scratch);

struct Plan {
    DType from, to;
    uint64_t length, room;
    Quantile quantile;
    Sweep *sweep; /* for the processor in hand */
};

/* Of one line. Its keys or buckets follow it. */
typedef struct {
    /* What a sweep does with the keys in the window. If the two ranks are in different buckets, it
     * is left to find the keys on either side of the `border`. */
    enum { COUNTS, COLLECTS, SPLITS, FINISHED } task;
    Key low, span, border;
    int shift;
    uint64_t seen, missing;
    uint64_t ranks[2]; /* within the window; equal or neighbours */
    double fraction;
    Key found[2]; /* until it has finished, the least and the greatest in the window */
    Key items[];
} Search;

/* A quantile's q has neither of the top two bits of a float64. */

int64_t quantile_to_variant(Quantile quantile)
{
    return (int64_t)(bits_from_double(TYPE_F64, fabs(quantile.q)) | (Key)quantile.is_median << 62 |
                     (Key)quantile.skips_nan << 63);
}

Quantile quantile_from_variant(int64_t variant)
{
    const uint64_t bits = (uint64_t)variant;
    return (Quantile){bits_to_double(TYPE_F64, bits << 2 >> 2), bits >> 62 & 1, bits >> 63};
}

/* Rounds */

static int bits_of(uint64_t value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

static int shift_for(Key span, int bucket_bits)
{
    return bits_of(span) > bucket_bits ? bits_of(span) - bucket_bits : 0;
}

INLINED bool any_in_window(const Key *keys, Key low, Key span)
{
    Key any = 0;
    for (size_t i = 0; i < KEYS_SKIPPED_AT_ONCE; i++)
        any |= keys[i] - low <= span;
    return any;
}

/* Moves those in the window to the front, and gives their count. */
INLINED size_t keep_window(Key *keys, size_t count, Key low, Key span)
{
    size_t kept = 0;
    for (size_t first = 0; first < count; first += KEYS_SKIPPED_AT_ONCE) {
        const size_t end = min_u64(first + KEYS_SKIPPED_AT_ONCE, count);
        if (end < count && !any_in_window(keys + first, low, span))
            continue;
        for (size_t i = first; i < end; i++) {
            const Key key = keys[i];
            keys[kept] = key;
            kept += key - low <= span;
        }
    }
    return kept;
}

typedef struct {
    Key least, most;
} Extremes;

INLINED Extremes extremes_of(const Key *keys, size_t count)
{
    Key least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = min_u64(least, keys[i]);
        most = max_u64(most, keys[i]);
    }
    return (Extremes){least, most};
}

/* Adding to one bucket again and again is slow, so a run of sorted or equal keys goes in at once.
 */
INLINED void count_keys(Search *search, const Key *keys, size_t count, Extremes ends,
                        uint64_t *buckets)
{
    const Key low = search->low;
    const int shift = search->shift;
    search->found[0] = min_u64(search->found[0], ends.least);
    search->found[1] = max_u64(search->found[1], ends.most);
    if (count && (ends.least - low) >> shift == (ends.most - low) >> shift) {
        buckets[(ends.least - low) >> shift] += count;
        return;
    }
    for (size_t i = 0; i < count; i++)
        buckets[(keys[i] - low) >> shift]++;
}

/* Measured from the border, and wrapping around, the nearest keys are the extremes. */
INLINED void split_keys(Search *search, const Key *keys, size_t count)
{
    const Key border = search->border;
    Key below = search->found[0] - border, above = search->found[1] - border;
    for (size_t i = 0; i < count; i++) {
        below = max_u64(below, keys[i] - border);
        above = min_u64(above, keys[i] - border);
    }
    search->found[0] = below + border;
    search->found[1] = above + border;
}

/* After a count. Gives the number of keys in the new window. */
static uint64_t narrow_window(Search *search, const uint64_t *buckets)
{
    const Key least = search->found[0], most = search->found[1];
    Key bucket = (least - search->low) >> search->shift;
    uint64_t before = 0;
    while (before + buckets[bucket] <= search->ranks[0])
        before += buckets[bucket++];
    search->ranks[0] -= before;
    search->ranks[1] -= before;
    const Key start = search->low + (bucket << search->shift), width = (Key)1 << search->shift;
    search->low = max_u64(start, least);
    if (search->ranks[1] >= buckets[bucket]) {
        search->task = SPLITS;
        search->border = start + width;
        search->span = most - search->low;
        return 0;
    }
    search->span = start + min_u64(width - 1, most - start) - search->low;
    if (!search->span) {
        search->task = FINISHED;
        search->found[0] = search->found[1] = search->low;
    }
    return buckets[bucket];
}

/* Each key's rank is the number of those before it, which takes no branches. */
INLINED void select_among_few(Search *search, const Key *keys, size_t count)
{
    Key sorted[FEW_KEYS] = {0};
    for (size_t i = 0; i < count; i++) {
        size_t rank = 0;
        for (size_t k = 0; k < count; k++)
            rank += (keys[k] < keys[i]) | ((keys[k] == keys[i]) & (k < i));
        sorted[rank] = keys[i];
    }
    search->found[0] = sorted[search->ranks[0]];
    search->found[1] = sorted[search->ranks[1]];
}

INLINED void select_in_memory(Search *search)
{
    uint64_t buckets[1 << MOST_BITS_IN_MEMORY];
    Key *keys = search->items;
    size_t count = search->seen;
    while (count > FEW_KEYS && search->task == COLLECTS) {
        const Extremes ends = extremes_of(keys, count);
        const Key span = ends.most - ends.least;
        search->found[0] = search->found[1] = search->low = ends.least;
        if (!span)
            return;
        search->shift = shift_for(span, (int)min_u64(bits_of(count / 2), MOST_BITS_IN_MEMORY));
        memset(buckets, 0, ((span >> search->shift) + 1) * sizeof *buckets);
        count_keys(search, keys, count, ends, buckets);
        narrow_window(search, buckets);
        if (search->task == COLLECTS)
            count = keep_window(keys, count, search->low, search->span);
    }
    if (search->task == COLLECTS)
        select_among_few(search, keys, count);
    else if (search->task == SPLITS)
        split_keys(search, keys, count);
}

/* Sweeps */

static void start_counting(Search *search)
{
    search->task = COUNTS;
    search->shift = shift_for(search->span, ROOM_BITS);
    search->found[0] = UINT64_MAX;
    search->found[1] = 0;
    memset(search->items, 0, ((search->span >> search->shift) + 1) * sizeof(Key));
}

static void start_search(const Plan *plan, Search *search)
{
    *search = (Search){COLLECTS, .span = highest_key(plan->from)};
    if (plan->length > plan->room)
        start_counting(search);
}

INLINED void take_values(const Plan *plan, Search *search, const char *from, size_t step,
                         size_t count, bool is_first_sweep)
{
    Key own[KEYS_AT_ONCE];
    Key *keys = is_first_sweep && search->task == COLLECTS ? search->items + search->seen : own;
    const size_t missing = make_keys(plan->from, from, step, count, keys);
    if (is_first_sweep)
        search->missing += missing;
    else if (search->task != SPLITS)
        count = keep_window(keys, count, search->low, search->span);
    if (search->task == COUNTS) {
        count_keys(search, keys, count, extremes_of(keys, count), search->items);
    } else if (search->task == SPLITS) {
        split_keys(search, keys, count);
    } else {
        /* A file may change between two sweeps. */
        count = min_u64(count, plan->room - search->seen);
        if (keys == own)
            memcpy(search->items + search->seen, own, count * sizeof *own);
    }
    search->seen += count;
}

/* False if the result is NaN. */
static bool choose_ranks(const Plan *plan, Search *search)
{
    if (search->missing == plan->length || (search->missing && !plan->quantile.skips_nan))
        return false;
    const uint64_t last = plan->length - search->missing - 1;
    const double place = (double)last * plan->quantile.q;
    search->ranks[0] = min_u64((uint64_t)place, last);
    search->fraction = place - (double)search->ranks[0];
    search->ranks[1] = min_u64(search->ranks[0] + (search->fraction > 0), last);
    return true;
}

INLINED void finish_sweep(const Plan *plan, Search *search, bool is_first_sweep)
{
    if ((is_first_sweep && !choose_ranks(plan, search)) ||
        (search->task != SPLITS && search->seen <= search->ranks[1])) {
        search->task = FINISHED;
        search->fraction = NAN;
        return;
    }
    if (search->task == COLLECTS)
        select_in_memory(search);
    if (search->task != COUNTS || search->found[0] == search->found[1]) {
        search->task = FINISHED;
        return;
    }
    const uint64_t count = narrow_window(search, search->items);
    search->seen = 0;
    if (search->task == COUNTS && count > plan->room)
        start_counting(search);
    else if (search->task == COUNTS)
        search->task = COLLECTS;
}

/* Results, by the arithmetic of select_portable.c */

static double value_of(DType dtype, Key key)
{
    if (dtype_kind(dtype) == 'f')
        return bits_to_double(number_type(dtype),
                              key_to_bits(key, highest_key(dtype), sign_of(dtype), true));
    return dtype_kind(dtype) == 'i' ? (double)(int64_t)(key - sign_of(dtype)) : (double)key;
}

static double rounded(const Plan *plan, double x)
{
    return plan->to == DTYPE_FLOAT32 ? (float)x : x;
}

static double result_of(const Plan *plan, const Search *search)
{
    if (isnan(search->fraction))
        return NAN;
    const double a = rounded(plan, value_of(plan->from, search->found[0]));
    const double b = rounded(plan, value_of(plan->from, search->found[1]));
    const double t = rounded(plan, search->fraction), rest = rounded(plan, 1 - search->fraction);
    if (t == 0)
        return a;
    if (plan->quantile.is_median)
        return isinf(a + b) ? a / 2 + b / 2 : (a + b) / 2;
    const double gap = rounded(plan, b - a);
    if (!isfinite(gap))
        return rounded(plan, a * rest) + rounded(plan, b * t);
    return search->fraction < 0.5 ? a + rounded(plan, gap * t) : b - rounded(plan, gap * rest);
}

/* The routine */

static uint64_t search_bytes(const Plan *plan)
{
    return sizeof(Search) + plan->room * sizeof(Key);
}

INLINED SweepOutcome sweep_lines(const Plan *plan, const Lines *lines, LinePart part, int repeats,
                                 char *scratch)
{
    const bool is_last_part = part.first + part.length == plan->length;
    SweepOutcome outcome = SWEEP_DONE;
    for (size_t k = 0; k < lines->count; k++) {
        Search *search = (Search *)(scratch + k * search_bytes(plan));
        if (!repeats && !part.first)
            start_search(plan, search);
        for (size_t i = 0; i < part.length && search->task != FINISHED; i += KEYS_AT_ONCE)
            take_values(plan, search, lines->from + k * lines->from_gap + i * lines->from_step,
                        lines->from_step, min_u64(KEYS_AT_ONCE, part.length - i), !repeats);
        if (!is_last_part)
            continue;
        if (search->task != FINISHED)
            finish_sweep(plan, search, !repeats);
        char *to = lines->to + k * lines->to_gap;
        if (search->task != FINISHED)
            outcome = SWEEP_AGAIN;
        else if (plan->to == DTYPE_FLOAT32)
            *(float *)to = (float)result_of(plan, search);
        else
            *(double *)to = result_of(plan, search);
    }
    return outcome;
}

#define DEFINE_SWEEP(name, target)                                                                 \
    target static SweepOutcome name(const Plan *plan, const Lines *lines, LinePart part,           \
                                    int repeats, char *scratch)                                    \
    {                                                                                              \
        return sweep_lines(plan, lines, part, repeats, scratch);                                   \
    }

FOR_EACH_SIMD(DEFINE_SWEEP, sweep)

Status select_prepare(const LineForm *form, void **plan, uint64_t *scratch_bytes)
{
    Plan *made = NULL;
    TRY(ALLOCATE(made, 1));
    *made = (Plan){form->from,
                   form->to,
                   form->length,
                   min_u64(form->length, 1 << ROOM_BITS),
                   quantile_from_variant(form->variant),
                   BEST_FOR_SIMD(sweep)};
    *plan = made;
    *scratch_bytes = search_bytes(made);
    return STATUS_OK;
}

SweepOutcome select_sweep(const void *plan, const Lines *lines, LinePart part, int repeats,
                          void *scratch)
{
    return ((const Plan *)plan)->sweep(plan, lines, part, repeats, scratch);
}
