/* Turns a page's strips or tiles into elements.
 *
 * libtiff decompresses them, except for deflate, where it passes damaged data that inflates to too
 * many bytes without looking at the checksum. Predictors are therefore undone here. */
#include "io/codecs/codecs.h"
#include "io/tiff/pages.h"

#include <inttypes.h>
#include <stdio.h>

static Status read_stored(const Page *page, Stretch stored, char *to)
{
    TRY(file_read_at(page->file->fd, page->file->path, to, stored.size, stored.offset));
    if (page->format.reverses_bits)
        libtiff.TIFFReverseBits((uint8_t *)to, (tmsize_t)stored.size);
    return STATUS_OK;
}

/* Some writers pad the last strip to the height of the others. */
static Status inflate_segment(const Page *page, Stretch stored, char *to, uint64_t bytes,
                              uint64_t room, ChunkScratch *scratch)
{
    void *packed;
    char name[sizeof error_last()->file];
    size_t length;
    TRY(chunk_scratch_reserve(scratch, 0, stored.size, &packed));
    TRY(read_stored(page, stored, packed));
    snprintf(name, sizeof name, "%s, page %" PRIu64, page->file->path, page->directory.number);
    TRY(codec_unpack(&codec_zlib, name, packed, stored.size, to, room, &length));
    return length >= bytes ? STATUS_OK
                           : tiff_damaged(page->file, page->directory.number,
                                          "it claims more pixels than it stores");
}

static Status decode_in_libtiff(Page *page, uint64_t segment, char *to, uint64_t bytes)
{
    memset(to, 0, bytes); /* some decoders leave what a damaged segment lacks */
    tiff_library_enter(page);
    const tmsize_t got =
        (page->format.is_tiled ? libtiff.TIFFReadEncodedTile : libtiff.TIFFReadEncodedStrip)(
            page->tiff, (uint32_t)segment, to, (tmsize_t)bytes);
    return tiff_library_leave(page, got == (tmsize_t)bytes);
}

static inline __attribute__((always_inline)) void add_up_of(size_t size, char *row, uint64_t count,
                                                            uint64_t samples)
{
    for (uint64_t sample = 0; sample < samples; sample++) {
        uint64_t sum = 0;
        for (uint64_t i = sample; i < count; i += samples) {
            sum += little_endian(row + i * size, size);
            memcpy(row + i * size, &sum, size);
        }
    }
}

/* Each integer was stored as its difference from the same sample of the pixel before. */
static void add_up(size_t size, char *row, uint64_t count, uint64_t samples)
{
    switch (size) {
    case 1: add_up_of(1, row, count, samples); break;
    case 2: add_up_of(2, row, count, samples); break;
    case 4: add_up_of(4, row, count, samples); break;
    default: add_up_of(8, row, count, samples);
    }
}

static Status undo_predictor(const PageFormat *format, char *row, uint64_t rows,
                             ChunkScratch *scratch)
{
    const uint64_t size = dtype_size(format->dtype), bytes = tiff_row_bytes(format);
    void *shuffled = NULL;
    if (format->predictor == PREDICTOR_FLOATINGPOINT)
        TRY(chunk_scratch_reserve(scratch, 0, bytes, &shuffled));
    for (; rows--; row += bytes) {
        if (!shuffled) {
            add_up(size, row, bytes / size, format->samples);
            continue;
        }
        /* A row of floats has all their highest bytes first, as differences. */
        add_up(1, memcpy(shuffled, row, bytes), bytes, format->samples);
        unshuffle_bytes(shuffled, row, bytes, size);
        swap_parts(row, bytes / size, size);
    }
    return STATUS_OK;
}

/* The rows of a segment that are wanted. */
typedef struct {
    uint64_t segment, first_row, rows;
} Band;

/* Fills the start of `to`, which has `room` for the whole segment if that is compressed, and for
 * just the band otherwise. `*band_start` gets the band's place in it. */
static Status decode(Page *page, Band band, char *to, uint64_t room, ChunkScratch *scratch,
                     char **band_start)
{
    const PageFormat *format = &page->format;
    const uint64_t row_bytes = tiff_row_bytes(format), skipped = band.first_row * row_bytes;
    const uint64_t whole = tiff_segment_rows(format, band.segment) * row_bytes;
    const uint64_t bytes = band.rows * row_bytes;
    Stretch stored;
    TRY(tiff_segment_locate(page, band.segment, &stored));
    *band_start = format->compression == COMPRESSION_NONE ? to : to + skipped;
    if (!stored.size) {
        memset(*band_start, 0, bytes);
        return STATUS_OK;
    }
    bool has_swapped = false;
    if (format->compression == COMPRESSION_NONE) {
        TRY(read_stored(page, (Stretch){stored.offset + skipped, bytes}, to));
    } else if (format->compression == COMPRESSION_ADOBE_DEFLATE ||
               format->compression == COMPRESSION_DEFLATE) {
        TRY(inflate_segment(page, stored, to, whole, room, scratch));
    } else {
        TRY(decode_in_libtiff(page, band.segment, to, whole));
        has_swapped = page->file->swapped;
    }
    const bool needs_swap = page->file->swapped && format->predictor != PREDICTOR_FLOATINGPOINT;
    const size_t part = dtype_part_size(format->dtype);
    if (has_swapped != needs_swap && !tiff_is_packed(format))
        swap_parts(*band_start, bytes / part, part);
    if (format->predictor == PREDICTOR_NONE)
        return STATUS_OK;
    return undo_predictor(format, *band_start, band.rows, scratch);
}

/* Packed samples have their highest bit first, in either byte order. */
static void unpack(const PageFormat *format, const char *row, uint64_t first, uint64_t count,
                   char *to)
{
    const unsigned bits = format->bits;
    const size_t size = dtype_size(format->dtype);
    const unsigned char *next = (const unsigned char *)row + first * bits / 8;
    uint64_t held = *next++;
    unsigned held_bits = 8 - (unsigned)(first * bits % 8);
    for (uint64_t i = 0; i < count; i++) {
        for (; held_bits < bits; held_bits += 8)
            held = held << 8 | *next++;
        held_bits -= bits;
        const uint32_t value = (uint32_t)(held >> held_bits) & ((1U << bits) - 1);
        if (size == 1)
            memcpy(to + i, &value, 1);
        else if (size == 2)
            memcpy(to + 2 * i, &value, 2);
        else
            memcpy(to + 4 * i, &value, 4);
    }
}

/* Reads the part of the region that lies in one segment, whose place in the grid is given. */
static Status read_overlap(Page *page, const Region *region, uint64_t down, uint64_t across,
                           char *to, ChunkScratch *scratch)
{
    const PageFormat *format = &page->format;
    const uint64_t height = format->segment_height, width = format->segment_width;
    const uint64_t top = max_u64(region->top, down * height);
    const uint64_t left = max_u64(region->left, across * width);
    const uint64_t bottom =
        min_u64(min_u64(region->top + region->height, (down + 1) * height), format->height);
    const uint64_t right = min_u64(region->left + region->width, (across + 1) * width);
    const uint64_t grid_row = region->plane * divide_up(format->height, height) + down;
    const Band band = {grid_row * divide_up(format->width, width) + across, top - down * height,
                       bottom - top};
    const uint64_t pixel = format->samples * dtype_size(format->dtype);
    const uint64_t pitch = region->width * pixel, row_bytes = tiff_row_bytes(format);
    const bool is_compressed = format->compression != COMPRESSION_NONE;
    const uint64_t room = (is_compressed ? height : band.rows) * row_bytes;
    to += (top - region->top) * pitch + (left - region->left) * pixel;

    char *from;
    void *buffer;
    if (!tiff_is_packed(format) && region->left == across * width && region->width == width &&
        (!is_compressed || (!band.first_row && top + height <= region->top + region->height)))
        return decode(page, band, to, room, scratch, &from);
    TRY(chunk_scratch_reserve(scratch, 1, room, &buffer));
    TRY(decode(page, band, buffer, room, scratch, &from));
    const uint64_t first = left - across * width, count = right - left;
    for (uint64_t row = 0; row < band.rows; row++, from += row_bytes, to += pitch) {
        if (tiff_is_packed(format))
            unpack(format, from, first * format->samples, count * format->samples, to);
        else
            memcpy(to, from + first * pixel, count * pixel);
    }
    return STATUS_OK;
}

Status tiff_region_read(Page *page, const Region *region, char *to, ChunkScratch *scratch)
{
    const PageFormat *format = &page->format;
    const uint64_t height = format->segment_height, width = format->segment_width;
    const uint64_t bottom = min_u64(region->top + region->height, format->height);
    const uint64_t right = min_u64(region->left + region->width, format->width);
    for (uint64_t down = region->top / height; down * height < bottom; down++) {
        for (uint64_t across = region->left / width; across * width < right; across++)
            TRY(read_overlap(page, region, down, across, to, scratch));
    }
    return STATUS_OK;
}
