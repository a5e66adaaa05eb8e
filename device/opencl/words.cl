/* A work-item's LANES elements as they lie in memory: 1, 2 or 4 vectors of 32-bit words. On a GPU
 * such a vector is one 16-byte access, and neighbouring work-items make neighbouring ones. */
#define MOST_VECTORS 4

/* `column` is a multiple of LANES. */
INLINE void read_words(vu32 *words, int count, global const uchar *row, uint column)
{
#pragma unroll
    for (int i = 0; i < count; i++)
        words[i] = ((global const vu32 *)row)[column / LANES * count + i];
}

INLINE void write_words(const vu32 *words, int count, global uchar *row, uint column)
{
#pragma unroll
    for (int i = 0; i < count; i++)
        ((global vu32 *)row)[column / LANES * count + i] = words[i];
}

/* Vector `index` of the 32-bit or 64-bit values in `words`. */
INLINE vu32 get_32(const vu32 *words, int index)
{
    return words[index];
}

INLINE vu64 get_64(const vu32 *words, int index)
{
    return (vu64)(PASTE(as_ulong, HALF_LANES)(words[2 * index]),
                  PASTE(as_ulong, HALF_LANES)(words[2 * index + 1]));
}

INLINE void put_32(vu32 *words, int index, vu32 values)
{
    words[index] = values;
}

INLINE void put_64(vu32 *words, int index, vu64 values)
{
    words[2 * index] = WIDE(as_uint)(values.lo);
    words[2 * index + 1] = WIDE(as_uint)(values.hi);
}

/* The body of a function that gives the parts of `table` at `index`. */
#define GATHER(Part, Lane)                                                                         \
    uint places[LANES];                                                                            \
    Lane found[LANES];                                                                             \
    WIDE(vstore)(WIDE(as_uint)(index), 0, places);                                                 \
    _Pragma("unroll") for (int lane = 0; lane < LANES; lane++) found[lane] =                       \
        ((global const Part *)table)[places[lane]];                                                \
    return WIDE(vload)(0, found)

/* Parts of 1 and 2 bytes. */
#define NARROW_ACCESS(bytes, Part)                                                                 \
    INLINE void read_narrow_##bytes(vu32 *words, global const uchar *row, uint column)             \
    {                                                                                              \
        *words = WIDE(convert_uint)(((global const WIDE(Part) *)row)[column / LANES]);             \
    }                                                                                              \
    INLINE vi32 broadcast_narrow_##bytes(global const uchar *row, int part)                        \
    {                                                                                              \
        return (vi32)((int)((global const Part *)row)[part]);                                      \
    }                                                                                              \
    INLINE vi32 gather_narrow_##bytes(global const uchar *table, vi32 index)                       \
    {                                                                                              \
        GATHER(Part, int);                                                                         \
    }                                                                                              \
    INLINE void store_narrow_##bytes(global uchar *row, uint column, vi32 values)                  \
    {                                                                                              \
        ((global WIDE(Part) *)row)[column / LANES] = WIDE(convert_##Part)(WIDE(as_uint)(values));  \
    }

NARROW_ACCESS(1, uchar)
NARROW_ACCESS(2, ushort)
