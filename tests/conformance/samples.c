#include "conformance/samples.h"

#include "program/program.h"

#include <math.h>

/* Steele, Lea and Flood's SplitMix64. */
uint64_t random_bits(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

static double between_minus_one_and_one(uint64_t *state)
{
    return (double)(random_bits(state) >> 11) * 0x1p-52 - 1;
}

static uint64_t any_float(uint64_t *state, Type type)
{
    static const double special[] = {0,    -0.0,  1,      -1,       2.5,       1e-40,
                                     3e38, 1e308, 1e-310, INFINITY, -INFINITY, NAN};
    const uint64_t choice = random_bits(state) % (4 * COUNT_OF(special));
    if (choice < COUNT_OF(special))
        return bits_from_double(type, special[choice]);
    const int exponent = choice % 2 ? 0 : (int)(random_bits(state) % 100) - 36;
    return bits_from_double(type, ldexp(between_minus_one_and_one(state), exponent));
}

static uint64_t any_integer(uint64_t *state, Type type)
{
    const uint64_t lowest = fold_identity(FOLD_MAX, type);
    const uint64_t special[] = {0, 1, UINT64_MAX, lowest, lowest - 1, UINT32_MAX};
    const uint64_t choice = random_bits(state) % (4 * COUNT_OF(special));
    return choice < COUNT_OF(special) ? special[choice] : random_bits(state);
}

static uint64_t near_one(uint64_t *state, Type type, bool negative)
{
    if (type_is_float(type))
        return bits_from_double(type,
                                (negative ? -1 : 1) * exp(between_minus_one_and_one(state) / 256));
    const uint64_t magnitude = random_bits(state) >> (65 - 8 * type_size(type)) | 1;
    return negative ? -magnitude : magnitude;
}

uint64_t sample(uint64_t *state, Fill fill, Type type, uint64_t columns)
{
    static const double wild[] = {NAN, -NAN, INFINITY, -INFINITY};
    const uint64_t dice = random_bits(state);
    if (fill == FILL_SELDOM_WILD && type_is_float(type) && dice / 4 % (3 * columns) == 0)
        return bits_from_double(type, wild[dice % 4]);
    switch (fill) {
    case FILL_ANYTHING:
        return type_is_float(type) ? any_float(state, type) : any_integer(state, type);
    case FILL_TENTH: return bits_from_double(type, type_is_float(type) ? 0.1 : 1);
    case FILL_ROW_INDEX: return dice % GATHERED_ROWS;
    case FILL_POSITIVE: return near_one(state, type, false);
    case FILL_NEGATIVE: return near_one(state, type, true);
    default: return near_one(state, type, dice % 2);
    }
}
