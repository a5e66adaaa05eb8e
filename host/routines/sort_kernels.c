/* Sorts short lines on the cpu. The keys of several lines are laid side by side, and go through the
 * network together. */
#include "routines/keys.h"
#include "routines/scan_forms.h"

typedef struct Plan Plan;

struct Plan {
    DType dtype;
    size_t length;
    Network network;
    void (*sort)(const Plan *plan, const Lines *lines, Key (*keys)[ROUTINE_LANES]);
};

/* Batcher's odd-even merge sort. */
void network_make(Network *network, size_t length)
{
    network->count = 0;
    for (size_t run = 1; run < length; run *= 2) {
        for (size_t gap = run; gap; gap /= 2) {
            for (size_t i = gap % run; i + gap < length; i++) {
                if ((i - gap % run) / gap % 2 == 0 && i / (2 * run) == (i + gap) / (2 * run))
                    network->steps[network->count++] = (Exchange){(uint8_t)i, (uint8_t)(i + gap)};
            }
        }
    }
}

/* Unrolled, the loop would not become vector code. */
INLINED void exchange(Key *restrict first, Key *restrict second)
{
    PRAGMA(GCC unroll 2)
    for (size_t k = 0; k < ROUTINE_LANES; k++) {
        const Key a = first[k], b = second[k];
        first[k] = min_u64(a, b);
        second[k] = max_u64(a, b);
    }
}

INLINED void write_values(DType dtype, Key *keys, size_t count, char *to, size_t gap)
{
    const Key highest = highest_key(dtype), sign = sign_of(dtype);
    const bool is_float = dtype_kind(dtype) == 'f';
    const size_t size = dtype_size(dtype);
    for (size_t k = 0; k < ROUTINE_LANES; k++)
        keys[k] = key_to_bits(keys[k], highest, sign, is_float);
    for (size_t k = 0; k < count && size == 1; k++)
        *(uint8_t *)(to + k * gap) = (uint8_t)keys[k];
    for (size_t k = 0; k < count && size == 2; k++)
        *(uint16_t *)(to + k * gap) = (uint16_t)keys[k];
    for (size_t k = 0; k < count && size == 4; k++)
        *(uint32_t *)(to + k * gap) = (uint32_t)keys[k];
    for (size_t k = 0; k < count && size == 8; k++)
        *(uint64_t *)(to + k * gap) = keys[k];
}

INLINED void sort_lines(const Plan *plan, const Lines *lines, Key (*keys)[ROUTINE_LANES])
{
    memset(keys, 0, plan->length * sizeof *keys);
    for (size_t first = 0; first < lines->count; first += ROUTINE_LANES) {
        const size_t count = min_u64(ROUTINE_LANES, lines->count - first);
        const char *from = lines->from + first * lines->from_gap;
        char *to = lines->to + first * lines->to_gap;
        for (size_t k = 0; k < count; k++) {
            Key line[LONGEST_NETWORK];
            make_keys(plan->dtype, from + k * lines->from_gap, lines->from_step, plan->length,
                      line);
            for (size_t i = 0; i < plan->length; i++)
                keys[i][k] = line[i];
        }
        for (size_t i = 0; i < plan->network.count; i++)
            exchange(keys[plan->network.steps[i].first], keys[plan->network.steps[i].second]);
        for (size_t i = 0; i < plan->length; i++)
            write_values(plan->dtype, keys[i], count, to + i * lines->to_step, lines->to_gap);
    }
}

#define DEFINE_SORT(name, target)                                                                  \
    target static void name(const Plan *plan, const Lines *lines, Key(*keys)[ROUTINE_LANES])       \
    {                                                                                              \
        sort_lines(plan, lines, keys);                                                             \
    }

FOR_EACH_SIMD(DEFINE_SORT, sort)

Status sort_prepare(const LineForm *form, void **plan, uint64_t *scratch_bytes)
{
    Plan *made = NULL;
    TRY(ALLOCATE(made, 1));
    *plan = made;
    *made = (Plan){form->from, form->length, .sort = BEST_FOR_SIMD(sort)};
    network_make(&made->network, form->length);
    *scratch_bytes = form->length * ROUTINE_LANES * sizeof(Key);
    return STATUS_OK;
}

void sort_run(const void *plan, const Lines *lines, void *scratch)
{
    ((const Plan *)plan)->sort(plan, lines, scratch);
}
