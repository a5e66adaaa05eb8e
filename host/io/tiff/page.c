/* Tells how a page is stored, and checks that the file holds it. */
#include "io/tiff/pages.h"

#include <inttypes.h>
#include <stdio.h>

static Status refuse(const Page *page, const char *what)
{
    return FAIL(STATUS_INVALID, "%s: page %" PRIu64 " has %s, which cannot be read; " TIFF_REMEDY,
                page->file->path, page->directory.number, what);
}

static Status damaged(const Page *page, const char *how)
{
    return tiff_damaged(page->file, page->directory.number, how);
}

static uint16_t short_field(const Page *page, uint32_t tag, uint16_t value)
{
    libtiff.TIFFGetField(page->tiff, tag, &value);
    return value;
}

static uint32_t long_field(const Page *page, uint32_t tag, uint32_t value)
{
    libtiff.TIFFGetField(page->tiff, tag, &value);
    return value;
}

static Status check_compression(const Page *page)
{
    static const struct {
        uint16_t code;
        const char *name;
    } others[] = {{22610, "JPEG XR"},   {33003, "JPEG 2000"}, {33004, "JPEG 2000"},
                  {33005, "JPEG 2000"}, {34712, "JPEG 2000"}, {34887, "LERC"},
                  {34933, "PNG"},       {34934, "JPEG XR"},   {48124, "Jetraw"},
                  {50002, "JPEG XL"},   {52546, "JPEG XL"},   {65000, "EER"},
                  {65001, "EER"},       {65002, "EER"}};
    const uint16_t code = page->format.compression;
    if (libtiff.TIFFIsCODECConfigured(code))
        return STATUS_OK;
    const TIFFCodec *codec = libtiff.TIFFFindCODEC(code);
    const char *name = codec ? codec->name : "an unknown method";
    for (size_t i = 0; i < COUNT_OF(others); i++)
        name = others[i].code == code ? others[i].name : name;
    return FAIL(STATUS_INVALID,
                "%s: page %" PRIu64
                " is compressed with %s (%u), which this libtiff lacks; " TIFF_REMEDY,
                page->file->path, page->directory.number, name, code);
}

static Status find_dtype(Page *page)
{
    static const char kinds[] = {[SAMPLEFORMAT_UINT] = 'u',
                                 [SAMPLEFORMAT_INT] = 'i',
                                 [SAMPLEFORMAT_IEEEFP] = 'f',
                                 [SAMPLEFORMAT_VOID] = 'u',
                                 [SAMPLEFORMAT_COMPLEXIEEEFP] = 'c'};
    const uint16_t code = short_field(page, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    const unsigned bits = page->format.bits;
    int kind = code < COUNT_OF(kinds) ? kinds[code] : 0;
    unsigned width = bits;
    if (kind == 'u' && bits > 0 && bits < 32 && bits != 24) { /* writers order 24 bits variously */
        kind = bits == 1 ? 'b' : 'u';
        width = bits <= 8 ? 8 : bits <= 16 ? 16 : 32;
    }
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        page->format.dtype = dtype;
        if (dtype_kind(dtype) == kind && 8 * dtype_size(dtype) == width)
            return STATUS_OK;
    }
    char what[64];
    snprintf(what, sizeof what, "%u-bit %s", bits,
             kind == 'f' || kind == 'c' ? "floats"
             : kind                     ? "integers"
                                        : "complex integers");
    return refuse(page, what);
}

static Status find_predictor(Page *page)
{
    PageFormat *format = &page->format;
    const uint64_t predictor = page->directory.predictor;
    format->predictor = PREDICTOR_NONE;
    if (predictor == PREDICTOR_NONE || format->compression == COMPRESSION_JPEG ||
        format->compression == COMPRESSION_OJPEG || format->compression == COMPRESSION_WEBP)
        return STATUS_OK;
    /* With these, tifffile applies a predictor, while libtiff records it and does not. */
    if (format->compression == COMPRESSION_NONE ||
        (!page->file->is_by_tifffile &&
         (format->compression == COMPRESSION_PACKBITS || format->compression == COMPRESSION_LERC)))
        return FAIL(STATUS_INVALID,
                    "%s: page %" PRIu64 " has a predictor that may not have been applied, as its "
                    "compression takes none; save it again without one",
                    page->file->path, page->directory.number);
    format->predictor = (uint16_t)predictor;
    if ((predictor == PREDICTOR_HORIZONTAL && !tiff_is_packed(format) &&
         !dtype_is_complex(format->dtype)) ||
        (predictor == PREDICTOR_FLOATINGPOINT && dtype_kind(format->dtype) == 'f'))
        return STATUS_OK;
    char what[80];
    snprintf(what, sizeof what, "predictor %" PRIu64 " on %u-bit samples", predictor, format->bits);
    return refuse(page, what);
}

/* libtiff turns a JPEG's luminance and chrominance into RGB. Those of other pages are read as they
 * are. */
static Status check_colours(const Page *page)
{
    if (short_field(page, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) != PHOTOMETRIC_YCBCR)
        return STATUS_OK;
    if (page->format.compression == COMPRESSION_JPEG && page->format.planes == 1) {
        libtiff.TIFFSetField(page->tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
        return STATUS_OK;
    }
    uint16_t across = 1, down = 1;
    libtiff.TIFFGetFieldDefaulted(page->tiff, TIFFTAG_YCBCRSUBSAMPLING, &across, &down);
    return across == 1 && down == 1 ? STATUS_OK : refuse(page, "subsampled colours");
}

Shape tiff_page_shape(const PageFormat *format)
{
    if (format->planes > 1)
        return (Shape){3, {format->planes, format->height, format->width}};
    return (Shape){format->samples > 1 ? 3 : 2, {format->height, format->width, format->samples}};
}

uint64_t tiff_row_bytes(const PageFormat *format)
{
    return divide_up((uint64_t)format->segment_width * format->samples * format->bits, 8);
}

uint64_t tiff_segment_rows(const PageFormat *format, uint64_t segment)
{
    const uint64_t height = format->segment_height;
    if (format->is_tiled)
        return height;
    return min_u64(height, format->height - segment % divide_up(format->height, height) * height);
}

static Status check_sizes(Page *page)
{
    const PageFormat *format = &page->format;
    const Shape shape = tiff_page_shape(format);
    const Shape segment = {3, {format->segment_height, format->segment_width, format->samples}};
    if (!shape_is_within_limit(&shape) || !shape_is_within_limit(&segment))
        return damaged(page, "it claims over 2^54 elements");
    if (!shape_size(&shape) || !shape_size(&segment))
        return damaged(page, "it has no pixels");
    if (page->directory.segments != format->planes *
                                        divide_up(format->height, format->segment_height) *
                                        divide_up(format->width, format->segment_width))
        return damaged(page, "its strips or tiles do not match its size");
    const uint64_t expected =
        format->is_tiled ? libtiff.TIFFTileSize64(page->tiff) : libtiff.TIFFStripSize64(page->tiff);
    if (expected != format->segment_height * tiff_row_bytes(format))
        return refuse(page, "an unusual layout of samples");
    return STATUS_OK;
}

static Status find_format(Page *page)
{
    PageFormat *format = &page->format;
    const uint16_t samples = short_field(page, TIFFTAG_SAMPLESPERPIXEL, 1);
    const bool is_planar =
        short_field(page, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
    *format =
        (PageFormat){.height = long_field(page, TIFFTAG_IMAGELENGTH, 0),
                     .width = long_field(page, TIFFTAG_IMAGEWIDTH, 0),
                     .planes = is_planar ? samples : 1,
                     .samples = is_planar ? 1 : samples,
                     .bits = short_field(page, TIFFTAG_BITSPERSAMPLE, 1),
                     .compression = short_field(page, TIFFTAG_COMPRESSION, COMPRESSION_NONE),
                     .is_tiled = libtiff.TIFFIsTiled(page->tiff),
                     .reverses_bits = short_field(page, TIFFTAG_FILLORDER, 0) == FILLORDER_LSB2MSB};
    const uint32_t strip_height =
        (uint32_t)min_u64(long_field(page, TIFFTAG_ROWSPERSTRIP, UINT32_MAX), format->height);
    format->segment_height =
        format->is_tiled ? long_field(page, TIFFTAG_TILELENGTH, 0) : strip_height;
    format->segment_width =
        format->is_tiled ? long_field(page, TIFFTAG_TILEWIDTH, 0) : format->width;
    if (long_field(page, TIFFTAG_IMAGEDEPTH, 1) != 1 || long_field(page, TIFFTAG_TILEDEPTH, 1) != 1)
        return refuse(page, "a depth of several images");
    TRY(check_compression(page));
    TRY(find_dtype(page));
    TRY(find_predictor(page));
    TRY(check_colours(page));
    return check_sizes(page);
}

Status tiff_page_open(Page *page)
{
    TRY(tiff_library_open(page));
    tiff_library_enter(page);
    const Status status = find_format(page);
    page->complaint[0] = '\0'; /* the status says it better */
    TRY(tiff_library_leave(page, true));
    return status;
}

/* Whether `stored` bytes can become so many. Where the method sets no bound, as for a blank JPEG or
 * an absent tile, large segments are held to that of Zstandard. */
static bool can_expand(uint16_t compression, uint64_t stored, uint64_t bytes)
{
    enum { MOST_PACKBITS = 64, MOST_DEFLATE = 1032, MOST_LZW = 4096, MOST_ZSTD = 65536 };
    switch (stored ? compression : 0) {
    case COMPRESSION_NONE: return bytes <= stored;
    case COMPRESSION_PACKBITS: return bytes / MOST_PACKBITS <= stored;
    case COMPRESSION_DEFLATE:
    case COMPRESSION_ADOBE_DEFLATE: return bytes / MOST_DEFLATE <= stored;
    case COMPRESSION_LZW: return bytes / MOST_LZW <= stored;
    default: return bytes <= 64 * MIB || bytes / MOST_ZSTD <= stored;
    }
}

Status tiff_segment_locate(Page *page, uint64_t segment, Stretch *stored)
{
    const PageFormat *format = &page->format;
    int no_offset = 0, no_size = 0;
    tiff_library_enter(page);
    stored->offset = libtiff.TIFFGetStrileOffsetWithErr(page->tiff, (uint32_t)segment, &no_offset);
    stored->size = libtiff.TIFFGetStrileByteCountWithErr(page->tiff, (uint32_t)segment, &no_size);
    TRY(tiff_library_leave(page, !no_offset && !no_size));
    const bool is_absent = format->is_tiled && !stored->offset && !stored->size;
    if (is_absent && page->directory.has_fill_value)
        return refuse(page, "absent tiles with a no-data value");
    if (!is_absent && (!stored->offset || !stored->size))
        return damaged(page, "some of its pixels were never written");
    const uint64_t bytes = tiff_segment_rows(format, segment) * tiff_row_bytes(format);
    if (!can_expand(format->compression, stored->size, bytes))
        return damaged(page, "it claims more pixels than it stores");
    if (format->compression == COMPRESSION_NONE && !is_absent)
        stored->size = bytes;
    if (!tiff_file_holds(page->file, stored->offset, stored->size))
        return damaged(page, "its pixels lie outside the file");
    return STATUS_OK;
}

Status tiff_page_check(Page *page, uint64_t *start)
{
    const PageFormat *format = &page->format;
    bool is_dense = format->compression == COMPRESSION_NONE && !format->is_tiled &&
                    !format->reverses_bits && !tiff_is_packed(format);
    uint64_t first = 0, end = 0;
    for (uint64_t segment = 0; segment < page->directory.segments; segment++) {
        Stretch stored;
        TRY(tiff_segment_locate(page, segment, &stored));
        first = segment ? first : stored.offset;
        is_dense &= !segment || stored.offset == end;
        end = stored.offset + stored.size;
    }
    *start = is_dense ? first : 0;
    return STATUS_OK;
}
