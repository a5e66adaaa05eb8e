#include "core/precision.h"

#include "common/narrow.h"

#include <math.h>
#include <string.h>

const char *const precision_names[PRECISION_COUNT + 1] = {"fp32", "fp16", "bf16", "fp64", NULL};
const char *const narrow_precision_names[PRECISION_FP64 + 1] = {"fp32", "fp16", "bf16", NULL};

void precision_narrow(Precision precision, void *to, const float *from, size_t count)
{
    uint16_t *halves = to;
    if (precision == PRECISION_FP32) {
        memcpy(to, from, count * sizeof *from);
    } else if (precision == PRECISION_FP16) {
        for (size_t i = 0; i < count; i++)
            halves[i] = (uint16_t)narrow_to_fp16(from[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            halves[i] = (uint16_t)narrow_to_bf16(from[i]);
    }
}

void precision_widen(Precision precision, float *to, const void *from, size_t count)
{
    const uint16_t *halves = from;
    if (precision == PRECISION_FP32) {
        memcpy(to, from, count * sizeof *to);
    } else if (precision == PRECISION_FP16) {
        for (size_t i = 0; i < count; i++)
            to[i] = widen_fp16(halves[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            to[i] = widen_bf16(halves[i]);
    }
}

size_t precision_find_overflow(Precision precision, const float *values, size_t count)
{
    static const float limits[] = {[PRECISION_FP32] = INFINITY,
                                   [PRECISION_FP16] = FP16_OVERFLOW,
                                   [PRECISION_BF16] = 0x1.ffp127F};
    const float limit = limits[precision];
    int found = 0;
    for (size_t i = 0; i < count; i++) /* with no exit, so that it is vectorised */
        found |= !(fabsf(values[i]) < limit);
    size_t at = found ? 0 : count;
    while (at < count && fabsf(values[at]) < limit)
        at++;
    return at;
}
