/* What the files of the TIFF reader share. */
#ifndef OFFLOAD_IO_TIFF_PAGES_H
#define OFFLOAD_IO_TIFF_PAGES_H

#include "core/optional_library.h"
#include "io/chunked.h"
#include "io/formats.h"

#include <tiffio.h>

#define TIFF_REMEDY "read it with tifffile.imread and save it with numpy.save"

/* directory.c */

typedef struct {
    int fd;
    const char *path;
    uint64_t size;
    unsigned char header[16];
    bool is_big, swapped;
    bool is_by_tifffile;
    uint64_t first_directory;
} TiffFile;

enum { MOST_KEPT_ENTRIES = 40, BIG_ENTRY_SIZE = 20 };

typedef struct {
    uint64_t offset, size;
} Stretch;

/* What libtiff does not tell of a page's directory, and what it is given of it. */
typedef struct {
    uint64_t offset, size, next;
    uint64_t number; /* in the file's chain, from 0 */
    bool is_minor;   /* a thumbnail, a reduced copy or a mask */
    bool has_children, has_fill_value;
    uint64_t predictor;
    uint64_t segments;       /* the strips or tiles that it lists */
    uint64_t stacked_planes; /* of a MetaMorph stack */
    Stretch software;
    Stretch descriptions[2]; /* tifffile writes its own after the user's */
    /* A directory of only the entries that say how the pixels are stored, with no successor. */
    unsigned char kept[2 * sizeof(uint64_t) + MOST_KEPT_ENTRIES * (size_t)BIG_ENTRY_SIZE];
    size_t kept_size;
} Directory;

Status tiff_file_begin(const ByteSource *source, TiffFile *file);
Status tiff_directory_read(const TiffFile *file, uint64_t offset, uint64_t number,
                           Directory *directory);
/* `text` becomes the first `most` bytes of one of its descriptions. */
Status tiff_description_read(const TiffFile *file, const Directory *directory, size_t which,
                             uint64_t most, Text *text);
Status tiff_damaged(const TiffFile *file, uint64_t page, const char *how);

static inline bool tiff_file_holds(const TiffFile *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset;
}

/* library.c */

#if TIFFLIB_VERSION >= 20221213 /* 4.5 */
#define HAS_LOCAL_HANDLERS 1
#define VERSION_SYMBOLS(X)                                                                         \
    X(TIFFClientOpenExt)                                                                           \
    X(TIFFOpenOptionsAlloc)                                                                        \
    X(TIFFOpenOptionsFree)                                                                         \
    X(TIFFOpenOptionsSetErrorHandlerExtR) X(TIFFOpenOptionsSetWarningHandlerExtR)
#else
#define VERSION_SYMBOLS(X)                                                                         \
    X(TIFFClientOpen)                                                                              \
    X(TIFFSetErrorHandler)                                                                         \
    X(TIFFSetErrorHandlerExt) X(TIFFSetWarningHandler) X(TIFFSetWarningHandlerExt)
#endif
/* clang-format off */
#define TIFF_SYMBOLS(X) \
    VERSION_SYMBOLS(X) X(TIFFClose) X(TIFFFindCODEC) X(TIFFGetField) X(TIFFGetFieldDefaulted) \
    X(TIFFGetStrileByteCountWithErr) X(TIFFGetStrileOffsetWithErr) X(TIFFIsCODECConfigured) \
    X(TIFFIsTiled) X(TIFFReadEncodedStrip) X(TIFFReadEncodedTile) X(TIFFReverseBits) \
    X(TIFFSetField) X(TIFFStripSize64) X(TIFFTileSize64)
/* clang-format on */

typedef struct {
    TIFF_SYMBOLS(SYMBOL_POINTER)
} Libtiff;

extern Libtiff libtiff;

/* How a page's pixels are stored. A segment is a strip or a tile, of one plane. */
typedef struct {
    DType dtype;
    uint32_t height, width;
    uint16_t planes, samples; /* of a plane's pixel; one of the two is 1 */
    uint16_t bits, compression, predictor;
    bool is_tiled, reverses_bits;
    uint32_t segment_height, segment_width;
} PageFormat;

/* Whether a sample has fewer bits than its element. */
static inline bool tiff_is_packed(const PageFormat *format)
{
    return format->bits != 8 * dtype_size(format->dtype);
}

/* One page, open in libtiff, for one thread at a time. It must not move. */
typedef struct Page {
    const TiffFile *file;
    Directory directory;
    PageFormat format;
    TIFF *tiff;
    uint64_t position;
    char complaint[160]; /* libtiff's first, since it was last emptied */
    struct Page *next;   /* for its owner */
} Page;

Status tiff_library_load(const char *path);
/* Takes a page with its `file` and `directory`. Close it whether or not this succeeds. */
Status tiff_library_open(Page *page);
void tiff_page_close(Page *page);
/* Call it before each call that reads the file. */
void tiff_library_enter(Page *page);
/* And this after it. It fails if the call did not succeed, or if libtiff complained. */
Status tiff_library_leave(Page *page, bool succeeded);

/* page.c */

/* As tiff_library_open, and fills in its format. */
Status tiff_page_open(Page *page);
Shape tiff_page_shape(const PageFormat *format);
/* Those of a segment. */
uint64_t tiff_row_bytes(const PageFormat *format);
uint64_t tiff_segment_rows(const PageFormat *format, uint64_t segment);
/* Checks that the file holds it. An absent tile has the size 0. */
Status tiff_segment_locate(Page *page, uint64_t segment, Stretch *stored);
/* Checks all its segments. `start` gets the place of the elements if they lie there as a dense
 * array, and otherwise 0. */
Status tiff_page_check(Page *page, uint64_t *start);

/* pixels.c */

/* A box of one plane, which may reach beyond the page. */
typedef struct {
    uint64_t plane, top, left, height, width;
} Region;

/* `to` gets it densely, in this machine's byte order. */
Status tiff_region_read(Page *page, const Region *region, char *to, ChunkScratch *scratch);

/* descriptions.c and ome.c */

typedef struct {
    uint64_t directory, number;
    uint64_t start; /* as tiff_page_check gives it */
} PagePlace;

typedef LIST(PagePlace) PagePlaces;

/* What a file says of its pages' axes. */
typedef struct {
    const char *author; /* of the description; NULL where there is none that applies */
    Shape shape;        /* its last axes are the page's, but for those of length 1 */
    uint64_t pages;
    bool may_be_unlisted; /* one directory may stand for all the pages, which lie side by side */
    const char *doubt;    /* or NULL; why a description does not apply */
} Series;

/* Reads the descriptions of the first page. It may reorder the `pages`. */
Status tiff_describe(const TiffFile *file, const Directory *first, const PageFormat *format,
                     PagePlaces *pages, Series *series);
/* Whether the directory says that it stands for further pages. */
Status tiff_hides_pages(const TiffFile *file, const Directory *directory, bool *hides);
Status ome_describe(const TiffFile *file, const char *xml, const PageFormat *format,
                    PagePlaces *pages, Series *series);
/* Makes the series' shape the `lengths` that are not 1, and then the page's. */
Status series_set_axes(const TiffFile *file, const uint64_t *lengths, size_t count,
                       const PageFormat *format, Series *series);

#endif
