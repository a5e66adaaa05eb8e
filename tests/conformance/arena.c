#include "conformance/arena.h"

#include "program/program.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GUARD_BYTES = 2 * DEVICE_ALIGNMENT };

void exit_without_memory(void)
{
    fputs("out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

static void *resized(void *memory, uint64_t bytes)
{
    void *larger = realloc(memory, bytes);
    require_memory(larger != NULL);
    return larger;
}

static void grow(Arena *arena, uint64_t size)
{
    if (size > arena->capacity) {
        arena->capacity = 2 * size;
        arena->initial = resized(arena->initial, arena->capacity);
        arena->expected = resized(arena->expected, arena->capacity);
        arena->unchecked = resized(arena->unchecked, arena->capacity);
    }
    for (uint64_t at = arena->size; at < size; at++)
        arena->initial[at] = at % 2 ? 0x7f : 0xff;
    memcpy(arena->expected + arena->size, arena->initial + arena->size, size - arena->size);
    memset(arena->unchecked + arena->size, 0, size - arena->size);
    arena->size = size;
}

uint64_t arena_reserve(Arena *arena, uint64_t bytes)
{
    const uint64_t start = arena->size + GUARD_BYTES;
    if (!arena->borrowed) {
        grow(arena, round_up(start + bytes, DEVICE_ALIGNMENT) + GUARD_BYTES);
        return start;
    }
    const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), fence = round_up(start + bytes, page);
    require_memory(LIST_PUSH(arena->fences, fence));
    grow(arena, fence + page);
    return fence - bytes;
}

void arena_free(Arena *arena)
{
    free(arena->initial);
    free(arena->expected);
    free(arena->unchecked);
    free(arena->approximations.items);
    free(arena->fences.items);
}

uint64_t arena_padded(const Arena *arena, uint64_t count, size_t element_size)
{
    if (arena->borrowed)
        return count * element_size;
    return round_up(round_up(count, DEVICE_LANES) * element_size, DEVICE_ALIGNMENT);
}

static uint64_t read_bits(const unsigned char *memory, size_t bytes)
{
    uint64_t bits = 0;
    memcpy(&bits, memory, bytes);
    return bits;
}

uint64_t arena_get(const Arena *arena, uint64_t address, size_t bytes)
{
    return read_bits(arena->expected + address, bytes);
}

void arena_set(Arena *arena, uint64_t address, size_t bytes, uint64_t bits)
{
    memcpy(arena->initial + address, &bits, bytes);
    arena_expect(arena, address, bytes, bits);
}

void arena_expect(Arena *arena, uint64_t address, size_t bytes, uint64_t bits)
{
    memcpy(arena->expected + address, &bits, bytes);
    memset(arena->unchecked + address, false, bytes);
}

static size_t stored_size(const Approximation *about)
{
    return about->type == TYPE_F32 ? precision_size(about->precision) : type_size(about->type);
}

void arena_expect_about(Arena *arena, Approximation approximation)
{
    require_memory(LIST_PUSH(arena->approximations, approximation));
    arena_allow_anything(arena, approximation.address, stored_size(&approximation));
}

void arena_allow_anything(Arena *arena, uint64_t address, uint64_t bytes)
{
    memset(arena->unchecked + address, true, bytes);
}

double number_of_bits(Precision precision, uint64_t bits)
{
    if (precision == PRECISION_FP64)
        return bits_to_double(TYPE_F64, bits);
    if (precision != PRECISION_FP16)
        return bits_to_double(TYPE_F32, precision == PRECISION_BF16 ? bits << 16 : bits);
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double sign = bits & 0x8000 ? -1 : 1;
    if (exponent == 31)
        return fraction ? NAN : sign * INFINITY;
    return sign * (exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24));
}

static bool is_close(long double got, long double wanted, long double tolerance)
{
    if (isnan(wanted))
        return isnan(got);
    return isinf(wanted) ? got == wanted : fabsl(got - wanted) <= tolerance;
}

bool arena_matches(const Arena *arena, const unsigned char *actual, uint64_t *wrong)
{
    for (uint64_t at = 0; at < arena->size; at++) {
        if (actual[at] == arena->expected[at] || arena->unchecked[at])
            continue;
        *wrong = at - at % 4;
        error_set(STATUS_FAILED, "the word is %08" PRIx64 ", not %08" PRIx64,
                  read_bits(actual + *wrong, 4), arena_get(arena, *wrong, 4));
        return false;
    }
    for (size_t i = 0; i < arena->approximations.count; i++) {
        const Approximation *about = &arena->approximations.items[i];
        const uint64_t bits = read_bits(actual + about->address, stored_size(about));
        const double got = about->type == TYPE_F32 ? number_of_bits(about->precision, bits)
                                                   : bits_to_double(about->type, bits);
        if (is_close(got, about->value, about->tolerance) ||
            is_close(got, about->alternative, about->tolerance))
            continue;
        *wrong = about->address;
        error_set(STATUS_FAILED, "the value is %.17g, not %.17Lg within %Lg", got, about->value,
                  about->tolerance);
        return false;
    }
    return true;
}
