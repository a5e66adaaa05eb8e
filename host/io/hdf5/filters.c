#include "io/hdf5/filters.h"

#include <stdlib.h>

/* What is left of a filter's input. */
typedef struct {
    const char *name;
    const uint8_t *bytes;
    size_t size;
} Input;

static Status refuse(const Input *input, const char *filter)
{
    return FAIL(STATUS_INVALID,
                "%s is truncated or corrupt: its %s data cannot be unpacked; copy or save it again",
                input->name, filter);
}

/* NULL if there are too few. */
static const uint8_t *take(Input *input, size_t count)
{
    if (count > input->size)
        return NULL;
    input->bytes += count;
    input->size -= count;
    return input->bytes - count;
}

static bool take_big_endian(Input *input, size_t count, size_t *value)
{
    const uint8_t *bytes = take(input, count);
    *value = 0;
    for (size_t i = 0; bytes && i < count; i++)
        *value = *value << 8 | bytes[i];
    return bytes != NULL;
}

/* A sum modulo 65535 that is 0 only if all its terms are. */
static uint64_t fold(uint64_t sum)
{
    return sum ? (sum - 1) % 0xFFFF + 1 : 0;
}

static uint32_t fletcher32(const uint8_t *bytes, size_t size)
{
    uint64_t sum = 0, sum_of_sums = 0;
    for (size_t start = 0; start < size; start += MIB) {
        const size_t end = min_u64(start + MIB, size);
        for (size_t i = start; i < end; i += 2) {
            sum += (uint64_t)bytes[i] << 8 | (i + 1 < end ? bytes[i + 1] : 0);
            sum_of_sums += sum;
        }
        sum = fold(sum);
        sum_of_sums = fold(sum_of_sums);
    }
    return (uint32_t)(sum_of_sums << 16 | sum);
}

static Status undo_fletcher32(Input input, void *to, size_t room, size_t *length)
{
    if (input.size < 4 || input.size - 4 > room)
        return refuse(&input, "Fletcher-32");
    *length = input.size - 4;
    const uint32_t sum = fletcher32(input.bytes, *length);
    const uint32_t before_1_6_3 = (sum & 0x00FF00FF) << 8 | (sum >> 8 & 0x00FF00FF);
    const uint64_t stored = little_endian(input.bytes + *length, 4);
    if (stored != sum && stored != before_1_6_3)
        return FAIL(STATUS_INVALID,
                    "%s is corrupt: it fails its Fletcher-32 checksum; copy or save it again",
                    input.name);
    memcpy(to, input.bytes, *length);
    return STATUS_OK;
}

/* Copies `count` bytes from `distance` before `to`, which may be less than that. It may write all
 * the `room`. */
static void repeat(uint8_t *to, size_t distance, size_t count, size_t room)
{
    const uint8_t *from = to - distance;
    if (distance >= 8 && room - count >= 8) {
        for (size_t i = 0; i < count; i += 8)
            memcpy(to + i, from + i, 8);
    } else if (distance == 1) {
        memset(to, *from, count);
    } else {
        for (size_t i = 0; i < count; i++)
            to[i] = from[i];
    }
}

/* A control byte starts either up to 32 literal bytes, or a copy of earlier output. */
static Status undo_lzf(Input input, uint8_t *to, size_t room, size_t *length)
{
    size_t made = 0;
    for (size_t control; take_big_endian(&input, 1, &control);) {
        size_t count = control + 1, more = 0, distance = 0;
        if (control < 32) {
            const uint8_t *literal = take(&input, count);
            if (!literal || count > room - made)
                return refuse(&input, "LZF");
            if (input.size >= 32 && room - made >= 32)
                memcpy(to + made, literal, 32); /* a fixed size is faster */
            else
                memcpy(to + made, literal, count);
            made += count;
            continue;
        }
        if (!take_big_endian(&input, control >> 5 == 7, &more) ||
            !take_big_endian(&input, 1, &distance))
            return refuse(&input, "LZF");
        count = (control >> 5) + more + 2;
        distance += ((control & 31) << 8) + 1;
        if (distance > made || count > room - made)
            return refuse(&input, "LZF");
        repeat(to + made, distance, count, room - made);
        made += count;
    }
    *length = made;
    return STATUS_OK;
}

/* The header of the LZ4 and bitshuffle filters, and of each of their blocks. */
static bool take_sizes(Input *input, size_t room, size_t *total, size_t *block)
{
    return take_big_endian(input, 8, total) && take_big_endian(input, 4, block) && *total <= room;
}

static const uint8_t *take_block(Input *input, size_t *size)
{
    return take_big_endian(input, 4, size) ? take(input, *size) : NULL;
}

static Status undo_lz4(Input input, uint8_t *to, size_t room, size_t *length)
{
    size_t block, size;
    if (!take_sizes(&input, room, length, &block) || !block)
        return refuse(&input, "LZ4");
    for (size_t made = 0; made < *length; made += block) {
        block = min_u64(block, *length - made);
        const uint8_t *packed = take_block(&input, &size);
        if (!packed)
            return refuse(&input, "LZ4");
        if (size == block)
            memcpy(to + made, packed, size);
        else
            TRY(codec_unpack(&codec_lz4, input.name, packed, size, to + made, block, NULL));
    }
    return STATUS_OK;
}

typedef uint64_t Lanes __attribute__((vector_size(16)));

/* Transposes the 8 x 8 bits in each of up to 16 columns of eight rows of bytes. */
static inline void transpose_bits(uint8_t *first, size_t pitch, size_t columns)
{
    static const uint64_t masks[] = {0x5555555555555555, 0x3333333333333333, 0x0F0F0F0F0F0F0F0F};
    Lanes rows[8] = {0};
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        memcpy(&rows[i], first + i * pitch, columns);
#pragma GCC unroll 3
    for (size_t stage = 0; stage < 3; stage++) {
        const size_t step = (size_t)1 << stage;
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++) {
            if (i & step)
                continue;
            const Lanes differing = (rows[i] >> step ^ rows[i + step]) & masks[stage];
            rows[i + step] ^= differing;
            rows[i] ^= differing << step;
        }
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; i++)
        memcpy(first + i * pitch, &rows[i], columns);
}

/* `bits` has a row for each bit of `count` elements, a multiple of 8. It is overwritten, and
 * followed by as much room again. */
static void unshuffle_bits(uint8_t *bits, size_t count, size_t element_size, uint8_t *to)
{
    const size_t pitch = count / 8;
    uint8_t *bytes = bits + count * element_size;
    for (size_t plane = 0; plane < count * element_size; plane += count) {
        size_t column = 0;
        for (; column + sizeof(Lanes) <= pitch; column += sizeof(Lanes))
            transpose_bits(bits + plane + column, pitch, sizeof(Lanes));
        if (column < pitch)
            transpose_bits(bits + plane + column, pitch, pitch - column);
        unshuffle_bytes(bits + plane, bytes + plane, count, 8);
    }
    unshuffle_bytes(bytes, to, count * element_size, element_size);
}

enum { BITSHUFFLE_ELEMENT_SIZE = 2, BITSHUFFLE_BLOCK, BITSHUFFLE_CODEC };

/* NULL if it has none. */
static const Codec *codec_of(const Filter *filter)
{
    const unsigned inner = filter->values[BITSHUFFLE_CODEC];
    switch (filter->id) {
    case FILTER_DEFLATE: return &codec_zlib;
    case FILTER_BLOSC: return &codec_blosc;
    case FILTER_LZ4: return &codec_lz4;
    case FILTER_ZSTD: return &codec_zstd;
    case FILTER_BITSHUFFLE: return inner == 2 ? &codec_lz4 : inner == 3 ? &codec_zstd : NULL;
    default: return NULL;
    }
}

/* Elements after the last whole eight are stored as they are. */
static Status undo_bit_blocks(Input input, const Filter *filter, size_t block, uint8_t *work,
                              uint8_t *to, size_t length)
{
    const size_t element_size = filter->values[BITSHUFFLE_ELEMENT_SIZE];
    const size_t shuffled = length - length % (8 * element_size);
    const Codec *codec = codec_of(filter);
    for (size_t made = 0; made < shuffled; made += block) {
        block = min_u64(block, shuffled - made);
        size_t size = block;
        const uint8_t *packed = codec ? take_block(&input, &size) : take(&input, size);
        if (!packed)
            return refuse(&input, "bitshuffle");
        if (codec)
            TRY(codec_unpack(codec, input.name, packed, size, work, block, NULL));
        else
            memcpy(work, packed, size);
        unshuffle_bits(work, block / element_size, element_size, to + made);
    }
    const uint8_t *rest = take(&input, length - shuffled);
    if (!rest)
        return refuse(&input, "bitshuffle");
    memcpy(to + shuffled, rest, length - shuffled);
    return STATUS_OK;
}

static Status undo_bitshuffle(Input input, const Filter *filter, uint8_t *to, size_t room,
                              size_t *length)
{
    const size_t element_size = filter->values[BITSHUFFLE_ELEMENT_SIZE];
    size_t block = filter->values[BITSHUFFLE_BLOCK] * element_size;
    *length = input.size;
    if (codec_of(filter) ? !take_sizes(&input, room, length, &block) : *length > room)
        return refuse(&input, "bitshuffle");
    if (!block)
        block = max_u64(8 * KIB / element_size / 8 * 8, 128) * element_size;
    if (block % (8 * element_size))
        return refuse(&input, "bitshuffle");
    uint8_t *work = malloc(2 * min_u64(block, *length) + 1);
    if (!work)
        return FAIL_NO_MEMORY();
    const Status status = undo_bit_blocks(input, filter, block, work, to, *length);
    free(work);
    return status;
}

bool filter_is_built_in(const Filter *filter)
{
    const Codec *codec = codec_of(filter);
    switch (filter->id) {
    case FILTER_SHUFFLE: return filter->values[0] != 0;
    case FILTER_FLETCHER32:
    case FILTER_LZF: return true;
    case FILTER_BITSHUFFLE:
        if (!filter->values[BITSHUFFLE_ELEMENT_SIZE])
            return false;
        if (!filter->values[BITSHUFFLE_CODEC])
            return true;
        break;
    default: break;
    }
    return codec && codec_load(codec, "") == STATUS_OK;
}

Status filter_undo(const Filter *filter, const char *name, const void *from, size_t size, void *to,
                   size_t room, size_t *length)
{
    const Input input = {name, from, size};
    switch (filter->id) {
    case FILTER_SHUFFLE:
        if (size > room)
            return refuse(&input, "shuffled");
        unshuffle_bytes(from, to, size, filter->values[0]);
        *length = size;
        return STATUS_OK;
    case FILTER_FLETCHER32: return undo_fletcher32(input, to, room, length);
    case FILTER_LZF: return undo_lzf(input, to, room, length);
    case FILTER_LZ4: return undo_lz4(input, to, room, length);
    case FILTER_BITSHUFFLE: return undo_bitshuffle(input, filter, to, room, length);
    default: return codec_unpack(codec_of(filter), name, from, size, to, room, length);
    }
}
