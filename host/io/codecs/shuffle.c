#include "io/codecs/codecs.h"

/* With a constant `size`, the compiler makes this vector interleaves. */
static inline __attribute__((always_inline)) void
interleave(const uint8_t *restrict from, uint8_t *restrict to, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t byte = 0; byte < size; byte++)
            to[i * size + byte] = from[byte * count + i];
    }
}

void unshuffle_bytes(const void *from, void *to, size_t bytes, size_t element_size)
{
    const size_t count = element_size > 1 ? bytes / element_size : 0;
    switch (element_size) {
    case 2: interleave(from, to, count, 2); break;
    case 4: interleave(from, to, count, 4); break;
    case 8: interleave(from, to, count, 8); break;
    case 16: interleave(from, to, count, 16); break;
    default: interleave(from, to, count, element_size);
    }
    const size_t done = count * element_size;
    if (done < bytes)
        memcpy((char *)to + done, (const char *)from + done, bytes - done);
}
