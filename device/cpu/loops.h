/* The loops and the memory accesses that backend/cpu/source.c builds kernels from. An access's
 * first argument is WHOLE, PART for the `count` elements that are left of a row, or CROSSED. */
#ifndef OFFLOAD_DEVICE_CPU_LOOPS_H
#define OFFLOAD_DEVICE_CPU_LOOPS_H

#include "tile.h"
#include "vectors.h"

#define SEGMENT (32 * STEP)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))

#define BEGIN_TILE(block_rows)                                                                     \
    DECLARE_VECTOR_TYPES                                                                           \
    enum { BLOCK = block_rows };                                                                   \
    const i64 rows = tile->rows, columns = tile->columns, whole_steps_end = columns & -STEP;       \
    const TileOperand *const operands = tile->operands;                                            \
    const u64 *const parameters = tile->parameters;
/* GCC at -O1 leaves the registers' upper halves in use, which stalls the caller's SSE code. */
#ifdef __AVX2__
#define END_TILE __builtin_ia32_vzeroupper();
#else
#define END_TILE
#endif
#define FOR_EACH_ROW for (i64 row = 0, column = 0; row < rows; row++, column = 0)
#define AT_START_OF_BLOCK if (row % BLOCK == 0)
#define IN_WHOLE_BLOCK if (row < (rows & -BLOCK))
/* A multiple of every BLOCK and of every LANES. */
#define ROW_GROUP 16
#define FOR_EACH_VECTOR_OF_ROWS                                                                    \
    for (i64 in_group = 0; row % ROW_GROUP == 0 && in_group < LESSER(ROW_GROUP, rows - row);       \
         in_group += LANES)
#define FOR_EACH_SEGMENT while (column < whole_steps_end)
#define FOR_EACH_STEP                                                                              \
    for (const i64 end = LESSER(column + SEGMENT, whole_steps_end); column < end; column += STEP)
#define FOR_EACH_TAIL_VECTOR                                                                       \
    for (i64 copy = 0, count; (count = LESSER(columns - column, LANES)) > 0;                       \
         column += LANES, copy++)

#define row_of(operand, row) (operands[operand].data + (row)*operands[operand].row_stride)

/* The processor's own prefetcher stops at the end of each page, and so at the end of a tile's row.
 * But a block of eight rows that are not short, or of long ones, is too far to look ahead: the
 * first-level cache would not hold it. */
#define LONG_ROW 2048
#define PREFETCH_BYTES 1024
#define prefetch_distance(operand)                                                                 \
    (BLOCK > 1 && rows > 1 && operands[operand].row_stride <= PREFETCH_BYTES                       \
         ? BLOCK * operands[operand].row_stride + PREFETCH_BYTES                                   \
     : BLOCK >= 8 || (BLOCK > 1 && columns >= LONG_ROW) ? PREFETCH_BYTES / 2                       \
     : rows > 1 && operands[operand].row_stride > PREFETCH_BYTES / BLOCK                           \
         ? BLOCK * operands[operand].row_stride                                                    \
         : PREFETCH_BYTES)
#define prefetch(at, bytes)                                                                        \
    __builtin_prefetch(at);                                                                        \
    if ((bytes) > 64)                                                                              \
    __builtin_prefetch(at + 64)

#define UNALIGNED(Vector, at) (*(unaligned_##Vector *)(at))
#define READ_WHOLE(Vector, at, bytes) UNALIGNED(Vector, at)
#define WRITE_WHOLE(Vector, at, bytes, value) UNALIGNED(Vector, at) = (value)
#define READ_PART READ_WORDS
#define WRITE_PART WRITE_WORDS
#define READ_NARROW_WHOLE READ_WHOLE
#define WRITE_NARROW_WHOLE WRITE_WHOLE
#define READ_NARROW_PART READ_BYTES
#define WRITE_NARROW_PART WRITE_BYTES

/* Of a row's last elements, one to a lane; and of the second vector, for pairs. */
#define BYTES_LEFT(Vector) (count * (i64)(sizeof(Vector) / LANES))
#define SECOND_BYTES_LEFT(Vector) (2 * BYTES_LEFT(Vector) - (i64)sizeof(Vector))

#define load(how, Vector, at) READ_##how(Vector, at, BYTES_LEFT(Vector))
#define store(how, Vector, at, value) WRITE_##how(Vector, at, BYTES_LEFT(Vector), value)

#define EVEN 0
#define ODD 1
#define TAKE_PART(lane, part) (2 * lane + (part))
#define INTERLEAVE(lane, half) (lane / 2 + (half) + lane % 2 * LANES)
#define SPLIT_PAIRS(how, Vector, at, part)                                                         \
    ({                                                                                             \
        const Vector first_ = READ_##how(Vector, at, 2 * BYTES_LEFT(Vector));                      \
        const Vector second_ = READ_##how(Vector, at + sizeof(Vector), SECOND_BYTES_LEFT(Vector)); \
        SHUFFLE(first_, second_, TAKE_PART, part);                                                 \
    })
#define load_pair(how, Vector, at, part) LOAD_PAIR_##how(Vector, at, part)
#define LOAD_PAIR_PART(Vector, at, part) SPLIT_PAIRS(PART, Vector, at, part)
#define TAKE_PART_OF_HALF(lane, part)                                                              \
    (lane / (LANES / 2) * (LANES / 2) + lane % (LANES / 2) * 2 % (LANES / 2) + (part) +            \
     (lane % (LANES / 2) * 4 >= LANES) * LANES)
/* For vectors of 32 bytes: the middle quarters of the lanes stay swapped until they are folded. */
#define LOAD_PAIR_CROSSED(Vector, at, part)                                                        \
    SHUFFLE(UNALIGNED(Vector, at), UNALIGNED(Vector, at + 32), TAKE_PART_OF_HALF, part)
#define CROSS(lane, quarter) (lane / (quarter) % 3 ? lane ^ 3 * (quarter) : lane)
#define uncross(a) SHUFFLE(a, a, CROSS, LANES / 4)
#if defined __AVX2__ && !defined __AVX512F__
/* Shuffling across a register's halves is slow, and loading into either half is not. */
#define TWO_HALVES(Vector, at)                                                                     \
    RESULT_OF((Vector){0},                                                                         \
              __asm__("vmovups %1, %x0; vinsertf128 $1, %2, %t0, %t0"                              \
                      : "=&x"(result_)                                                             \
                      : "m"(*(const char(*)[16])(at)), "m"(*(const char(*)[16])(at + 32))))
#define LOAD_PAIR_WHOLE(Vector, at, part)                                                          \
    (sizeof(Vector) < 32 ? SPLIT_PAIRS(WHOLE, Vector, at, part) : ({                               \
        const Vector low_ = TWO_HALVES(Vector, at), high_ = TWO_HALVES(Vector, at + 16);           \
        SHUFFLE(low_, high_, TAKE_PART_OF_HALF, part);                                             \
    }))
#else
#define LOAD_PAIR_WHOLE(Vector, at, part) SPLIT_PAIRS(WHOLE, Vector, at, part)
#endif
#define store_pair(how, Vector, at, a, b)                                                          \
    WRITE_##how(Vector, at, 2 * BYTES_LEFT(Vector), SHUFFLE(a, b, INTERLEAVE, 0));                 \
    WRITE_##how(Vector, at + sizeof(Vector), SECOND_BYTES_LEFT(Vector),                            \
                SHUFFLE(a, b, INTERLEAVE, LANES / 2))

#define LOAD_NARROW(how, Narrow, instruction, at)                                                  \
    ({                                                                                             \
        const Narrow narrow_ = READ_NARROW_##how(Narrow, at, BYTES_LEFT(Narrow));                  \
        WIDEN(instruction, narrow_);                                                               \
    })
#define load_u8(how, Vector, at) LOAD_NARROW(how, vu8, "vpmovzxbd", at)
#define load_u16(how, Vector, at) LOAD_NARROW(how, vu16, "vpmovzxwd", at)
#define store_u8(how, Vector, at, value)                                                           \
    WRITE_NARROW_##how(vu8, at, BYTES_LEFT(vu8), NARROW_TO_BYTES(value))
#define store_u16(how, Vector, at, value)                                                          \
    WRITE_NARROW_##how(vu16, at, BYTES_LEFT(vu16), CONVERT(vu16, value))

#define TABLE_ENTRY(lane, index) table_[index[lane]]
#define BITS_f32 vu32
#define BITS_i32 vu32
#define BITS_f64 vu64
#define BITS_i64 vu64
#define lookup(type, table, index)                                                                 \
    ({                                                                                             \
        const u64 *const table_ = (table);                                                         \
        (v##type)(BITS_##type){EACH(TABLE_ENTRY, index)};                                          \
    })

#define gather(type, Part, parts, table, index)                                                    \
    ({                                                                                             \
        const Part(*const table_)[parts] = (const void *)(table);                                  \
        (v##type)(BITS_##type){EACH(GATHERED_PART, index)};                                        \
    })
#define is_run(index) (!ANY(not_equal_i32(index, (vi32){IOTA} + index[0])))
#define GATHERED_PART(lane, index) *table_[(u32)index[lane]]

/* A broadcast operand's values for a vector of rows. The last row stands in for those after it. */
#define ROW_ENTRY(lane, part)                                                                      \
    ((const Bits_ *)row_of(operand_, LESSER(row + in_group + lane, rows - 1)))[part]
#define load_down(type, Bits, operand, part)                                                       \
    ({                                                                                             \
        typedef Bits Bits_;                                                                        \
        enum { operand_ = operand };                                                               \
        (v##type)(BITS_##type){EACH(ROW_ENTRY, part)};                                             \
    })

/* Reductions */

#define accumulate(fold, accumulator, value) accumulator = fold(accumulator, value)
#define reset(totals, identity)                                                                    \
    for (int i_ = 0; i_ < sizeof totals / sizeof **totals; i_++)                                   \
    totals[i_ / COPIES][i_ % COPIES] = identity

#define FIRST_LANES(Mask, type) ((Mask)((Mask){IOTA} < (type)count))
#define first_lanes_f32(a, others) select_f32(FIRST_LANES(vi32, i32), a, others)
#define first_lanes_i32(a, others) select_i32(FIRST_LANES(vi32, i32), a, others)
#define first_lanes_f64(a, others) select_f64(FIRST_LANES(vi64, i64), a, others)
#define first_lanes_i64(a, others) select_i64(FIRST_LANES(vi64, i64), a, others)

#define fill(Vector, at, value, elements)                                                          \
    for (i64 column = 0, count; (count = LESSER((elements)-column, LANES)) > 0; column += LANES) { \
        char *const at_ = at + column * (sizeof(Vector) / LANES);                                  \
        if (count == LANES)                                                                        \
            store(WHOLE, Vector, at_, value);                                                      \
        else                                                                                       \
            store(PART, Vector, at_, value);                                                       \
    }

/* Columns' accumulators are padded to 64 bytes, since a load waits long for a masked store. */
#define fold_into(how, Vector, at, fold, value)                                                    \
    {                                                                                              \
        const Vector before_ = UNALIGNED(Vector, at);                                              \
        UNALIGNED(Vector, at) = fold(before_, value);                                              \
    }

/* A bin of floats hands its sum on after every 256 additions, to keep the chain of roundings short.
 * What belongs to no bin goes to a spare one for its lane, since a branch would be mispredicted. */
#define begin_bins(type, k, count)                                                                 \
    enum { BINS##k = count };                                                                      \
    type bins##k[count + LANES] = {0};                                                             \
    u8 additions##k[count + LANES] = {0}
#define EMPTY_BIN(type, k, bin) (((type *)o##k##_0)[bin] += bins##k[bin], bins##k[bin] = 0)
#define add_to_bins(type, k, value, bin, elements)                                                 \
    {                                                                                              \
        const vi32 counts_ = (vi32)((vu32)(bin) < BINS##k);                                        \
        const vi32 places_ = select_i32(counts_, bin, ((vi32){IOTA} + BINS##k));                   \
        for (int lane_ = 0, end_ = ANY(counts_) ? (elements) : 0; lane_ < end_; lane_++) {         \
            const u32 bin_ = places_[lane_];                                                       \
            bins##k[bin_] += value[lane_];                                                         \
            if ((type)0.5 != 0 && ++additions##k[bin_] == 0 && bin_ < BINS##k)                     \
                EMPTY_BIN(type, k, bin_);                                                          \
        }                                                                                          \
    }
#define end_bins(type, k)                                                                          \
    for (int bin_ = 0; bin_ < BINS##k; bin_++)                                                     \
    EMPTY_BIN(type, k, bin_)

/* Halves the step's lanes until one is left, first across the vectors and then within one. */
#define OTHER_HALF(lane, half) ((lane ^ (half)) % LANES)
#define FOLD_HALVES(type, fold, half)                                                              \
    if (LANES > half) {                                                                            \
        const v##type other_ = SHUFFLE(folded_, folded_, OTHER_HALF, half);                        \
        folded_ = fold(folded_, other_);                                                           \
    }
#if COPIES == 1
#define FOLD_COPIES(fold, totals) totals[0]
#elif COPIES == 2
#define FOLD_COPIES(fold, totals) fold(totals[0], totals[1])
#else
#define FOLD_COPIES(fold, totals)                                                                  \
    (totals[0] = fold(totals[0], totals[2]), totals[1] = fold(totals[1], totals[3]),               \
     fold(totals[0], totals[1]))
#endif
#define fold_lanes(type, fold, totals)                                                             \
    ({                                                                                             \
        v##type folded_ = FOLD_COPIES(fold, totals);                                               \
        FOLD_HALVES(type, fold, 8)                                                                 \
        FOLD_HALVES(type, fold, 4)                                                                 \
        FOLD_HALVES(type, fold, 2)                                                                 \
        FOLD_HALVES(type, fold, 1)                                                                 \
        folded_[0];                                                                                \
    })

#endif
