/* Between vectors of type T and the words of words.cl, memory, and the table. */

/* Part `part` of elements that have `parts` of them. */
INLINE VECTOR NAME(part_)(const vu32 *words, int parts, int part)
{
    const VECTOR low = AS_VECTOR(PASTE(get_, BITS)(words, 0));
    if (parts == 1)
        return low;
    const VECTOR high = AS_VECTOR(PASTE(get_, BITS)(words, 1));
    return part == 0 ? (VECTOR)(low.even, high.even) : (VECTOR)(low.odd, high.odd);
}

INLINE VECTOR NAME(load_)(global const uchar *row, uint column)
{
    vu32 words[BITS / 32];
    read_words(words, BITS / 32, row, column);
    return NAME(part_)(words, 1, 0);
}

INLINE void NAME(store_)(global uchar *row, uint column, VECTOR values)
{
    vu32 words[BITS / 32];
    PASTE(put_, BITS)(words, 0, AS_UNSIGNED(values));
    write_words(words, BITS / 32, row, column);
}

INLINE void NAME(store_pairs_)(global uchar *row, uint column, VECTOR first, VECTOR second)
{
    VECTOR low = first, high = first;
    low.even = first.lo;
    low.odd = second.lo;
    high.even = first.hi;
    high.odd = second.hi;
    NAME(store_)(row, 2 * column, low);
    NAME(store_)(row, 2 * column + LANES, high);
}

INLINE VECTOR NAME(broadcast_)(global const uchar *row, int part)
{
    return (VECTOR)(((global const SCALAR *)row)[part]);
}

INLINE VECTOR NAME(gather_)(global const uchar *table, vi32 index)
{
    GATHER(SCALAR, SCALAR);
}

/* The index is held to `last`, because lanes of padding compute one too. */
INLINE VECTOR NAME(lookup_)(global const ulong *entries, uint last, vi32 index)
{
    uint places[LANES];
    UNSIGNED found[LANES];
    WIDE(vstore)(min(WIDE(as_uint)(index), (vu32)(last)), 0, places);
#pragma unroll
    for (int lane = 0; lane < LANES; lane++)
        found[lane] = (UNSIGNED)entries[places[lane]];
    return AS_VECTOR(WIDE(vload)(0, found));
}
