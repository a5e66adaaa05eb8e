/* A TIFF file's pages as one array, with the axes that tifffile.imread gives it. */
#include "core/lock.h"
#include "io/tiff/pages.h"

#include <inttypes.h>
#include <stdlib.h>

/* Strips are read together up to about this size. */
#define CHUNK_BYTES (256 * KIB)

typedef struct {
    TiffFile file;
    PageFormat format; /* of the first page */
    PagePlaces pages;
    Shape shape;
    bool is_dense;          /* each page is */
    uint64_t height, width; /* of a chunk */
    pthread_mutex_t mutex;  /* for the next */
    Page *idle;             /* at most one for each thread that has read */
} Tiff;

static uint64_t page_bytes(const Tiff *tiff)
{
    const Shape shape = tiff_page_shape(&tiff->format);
    return shape_size(&shape) * dtype_size(tiff->format.dtype);
}

static bool has_same_form(const PageFormat *a, const PageFormat *b)
{
    return a->dtype == b->dtype && a->height == b->height && a->width == b->width &&
           a->planes == b->planes && a->samples == b->samples;
}

/* Reading */

static Status read_bytes(void *context, uint64_t offset, void *to, uint64_t bytes)
{
    const Tiff *tiff = context;
    const uint64_t size = page_bytes(tiff);
    for (uint64_t done = 0, run; done < bytes; done += run, offset += run) {
        run = min_u64(bytes - done, size - offset % size);
        TRY(file_read_at(tiff->file.fd, tiff->file.path, (char *)to + done, run,
                         tiff->pages.items[offset / size].start + offset % size));
    }
    return STATUS_OK;
}

/* One that has this directory open if there is one, or else any, or NULL. */
static Page *take_idle_page(Tiff *tiff, uint64_t directory)
{
    LOCKED(&tiff->mutex);
    Page **link = &tiff->idle;
    while (*link && (*link)->next && (*link)->directory.offset != directory)
        link = &(*link)->next;
    Page *page = *link;
    if (page)
        *link = page->next;
    return page;
}

static Status turn_to(Tiff *tiff, const PagePlace *place, Page *page)
{
    if (page->tiff && page->directory.offset == place->directory)
        return STATUS_OK;
    tiff_page_close(page);
    page->file = &tiff->file;
    TRY(tiff_directory_read(page->file, place->directory, place->number, &page->directory));
    TRY(tiff_page_open(page));
    if (!has_same_form(&page->format, &tiff->format))
        return FAIL(STATUS_FAILED, "%s changed while it was being read", tiff->file.path);
    return STATUS_OK;
}

static Status read_chunk(void *context, const uint64_t *origin, void *to, ChunkScratch *scratch)
{
    Tiff *tiff = context;
    const PageFormat *format = &tiff->format;
    uint64_t element = 0;
    for (int axis = 0; axis < tiff->shape.rank; axis++)
        element = element * tiff->shape.dims[axis] + origin[axis];
    const uint64_t pixel = element / format->samples, row = pixel / format->width;
    const uint64_t plane = row / format->height;
    const Region region = {plane % format->planes, row % format->height, pixel % format->width,
                           tiff->height, tiff->width};
    const PagePlace *place = &tiff->pages.items[plane / format->planes];

    Page *page = take_idle_page(tiff, place->directory);
    if (!page)
        TRY(ALLOCATE(page, 1));
    Status status = turn_to(tiff, place, page);
    if (status == STATUS_OK)
        status = tiff_region_read(page, &region, to, scratch);
    if (status != STATUS_OK)
        tiff_page_close(page);
    LOCKED(&tiff->mutex);
    page->next = tiff->idle;
    tiff->idle = page;
    return status;
}

static void close_tiff(void *context)
{
    Tiff *tiff = context;
    for (Page *page; (page = tiff->idle); free(page)) {
        tiff->idle = page->next;
        tiff_page_close(page);
    }
    pthread_mutex_destroy(&tiff->mutex);
    free(tiff->pages.items);
    free(tiff);
}

/* Listing the pages */

static Status refuse_other_form(const Tiff *tiff, const Page *page)
{
    const Shape first = tiff_page_shape(&tiff->format), other = tiff_page_shape(&page->format);
    return FAIL(STATUS_INVALID,
                "%s: page %" PRIu64 " is %s %s, but page %" PRIu64
                " is %s %s; read the pages that you want with tifffile.imread(FILE, key=PAGES) and "
                "save them with numpy.save",
                tiff->file.path, page->directory.number, dtype_name(page->format.dtype),
                shape_text(&other).text, tiff->pages.items[0].number,
                dtype_name(tiff->format.dtype), shape_text(&first).text);
}

static Status add_page(Tiff *tiff, const Directory *directory)
{
    bool hides_pages = false;
    if (tiff->pages.count || directory->next)
        TRY(tiff_hides_pages(&tiff->file, directory, &hides_pages));
    if (hides_pages)
        return FAIL(STATUS_INVALID,
                    "%s holds several arrays, one of them without its directories; read one with "
                    "tifffile.imread(FILE, series=N) and save it with numpy.save",
                    tiff->file.path);
    SCOPED(tiff_page_close) Page page = {.file = &tiff->file, .directory = *directory};
    TRY(tiff_page_open(&page));
    const PageFormat *format = &page.format;
    if (!tiff->pages.count)
        tiff->format = *format;
    if (!has_same_form(format, &tiff->format))
        return refuse_other_form(tiff, &page);
    PagePlace place = {.directory = directory->offset, .number = directory->number};
    TRY(tiff_page_check(&page, &place.start));
    tiff->is_dense &= place.start != 0;
    const bool has_loose_rows = format->compression == COMPRESSION_NONE && !format->is_tiled;
    tiff->height = max_u64(tiff->height, has_loose_rows ? 1 : format->segment_height);
    tiff->width = max_u64(tiff->width, format->segment_width);
    return LIST_ADD(tiff->pages, place);
}

static Status list_pages(Tiff *tiff, Poll poll, bool takes_minor)
{
    const TiffFile *file = &tiff->file;
    /* Directories and their lists of strips do not overlap, which bounds the work. A loop is found
     * sooner, on meeting the directory that was marked at the last power of two. */
    uint64_t unclaimed = file->size, marked = 0;
    Directory directory = {.next = file->first_directory};
    for (uint64_t number = 0; directory.next; number++) {
        TRY(poll_caller(poll));
        TRY(tiff_directory_read(file, directory.next, number, &directory));
        marked = number & (number + 1) ? marked : directory.offset;
        if (directory.next == marked)
            return tiff_damaged(file, number, "the directories form a loop");
        /* The first strip may be listed in the directory itself. */
        const uint64_t claimed = directory.size + min_u64(directory.segments, file->size) - 1;
        if (claimed > unclaimed)
            return tiff_damaged(file, number, "the directories claim more than the file holds");
        unclaimed -= claimed;
        if (directory.next && !file->is_big && file->size > UINT32_MAX)
            return FAIL(
                STATUS_INVALID,
                "%s is over 4 GiB but not BigTIFF, so its pages cannot be found; " TIFF_REMEDY,
                file->path);
        if (takes_minor && directory.has_children)
            return FAIL(STATUS_INVALID,
                        "%s has its image under a thumbnail; read it with tifffile.imread(FILE, "
                        "series=1) and save it with numpy.save",
                        file->path);
        if (takes_minor || !directory.is_minor)
            TRY(add_page(tiff, &directory));
    }
    return STATUS_OK;
}

/* Finding the shape */

/* For a description that has more pages than the file lists. */
static Status check_unlisted_pages(const Tiff *tiff, const Directory *first, Series *series)
{
    const uint64_t start = tiff->pages.items[0].start, bytes = series->pages * page_bytes(tiff);
    if (series->may_be_unlisted && tiff->pages.count == 1 && tiff->is_dense &&
        tiff_file_holds(&tiff->file, start, bytes) &&
        (first->offset < start || first->offset >= start + bytes))
        return STATUS_OK;
    /* tiffsplit and its kin give a page the description of its whole stack. They put its directory
     * last, where a cut would have removed it, while the descriptions' authors put it first. */
    if (tiff->pages.count == 1 && first->offset > sizeof tiff->file.header &&
        !first->stacked_planes) {
        series->doubt = "its description is that of a stack from which it was taken";
        return STATUS_OK;
    }
    return FAIL(STATUS_INVALID,
                "%s is truncated: its %s description gives the shape %s, which takes %" PRIu64
                " pages, and it lists %zu; copy or save it again",
                tiff->file.path, series->author, shape_text(&series->shape).text, series->pages,
                tiff->pages.count);
}

static Status find_shape(Tiff *tiff, Text *notice)
{
    const TiffFile *file = &tiff->file;
    const PagePlace place = tiff->pages.items[0];
    const uint64_t count = tiff->pages.count;
    Directory first;
    Series series;
    TRY(tiff_directory_read(file, place.directory, place.number, &first));
    TRY(tiff_describe(file, &first, &tiff->format, &tiff->pages, &series));
    if (series.author && series.pages > count)
        TRY(check_unlisted_pages(tiff, &first, &series));
    if (series.author && series.pages < count)
        series.doubt = "its description covers only some of its pages";
    if (!series.author || series.doubt)
        TRY(series_set_axes(file, &count, 1, &tiff->format, &series));
    tiff->shape = series.shape;
    if (!series.doubt || !notice)
        return STATUS_OK;
    text_printf(notice, "%s%s: %s, so its pages are read in order, as %s",
                notice->length ? "; " : "", file->path, series.doubt,
                shape_text(&tiff->shape).text);
    return text_status(notice);
}

/* Describing the array */

/* Leaves the array in its file, if the pages lie evenly spaced there. Matrices must be dense. */
static bool lay_in_file(const Tiff *tiff, Tensor *array)
{
    const PagePlace *pages = tiff->pages.items;
    const uint64_t size = page_bytes(tiff);
    const uint64_t step = tiff->pages.count > 1 ? pages[1].start - pages[0].start : size;
    if (step < size || step > tiff->file.size || step % dtype_size(array->dtype) ||
        (step > size && shape_without_ones(&array->shape).rank <= 2))
        return false;
    for (size_t i = 1; i < tiff->pages.count; i++) {
        if (pages[i].start - pages[i - 1].start != step)
            return false;
    }
    array->offset = pages[0].start;
    tensor_set_dense(array, false);
    for (int axis = 0; axis < array->shape.rank; axis++) {
        if ((uint64_t)array->strides[axis] >= size)
            array->strides[axis] = (int64_t)((uint64_t)array->strides[axis] / size * step);
    }
    return true;
}

/* A tile, or some strips. Axes of length 1 may come anywhere in the array's shape. */
static Shape choose_chunk(Tiff *tiff)
{
    const PageFormat *format = &tiff->format;
    tiff->width = min_u64(tiff->width, format->width);
    const uint64_t row_bytes = tiff->width * format->samples * dtype_size(format->dtype);
    if (tiff->width == format->width)
        tiff->height *= max_u64(CHUNK_BYTES / row_bytes / tiff->height, 1);
    tiff->height = min_u64(tiff->height, format->height);

    const uint64_t whole[] = {format->samples, format->width, format->height};
    const uint64_t part[] = {format->samples, tiff->width, tiff->height};
    Shape chunk = tiff->shape;
    size_t next = 0;
    for (int axis = chunk.rank - 1; axis >= 0; axis--) {
        while (next < COUNT_OF(whole) && whole[next] == 1)
            next++;
        chunk.dims[axis] = chunk.dims[axis] > 1 && next < COUNT_OF(whole) ? part[next++] : 1;
    }
    return chunk;
}

static Status survey(const ByteSource *source, Tiff *tiff)
{
    TRY(tiff_file_begin(source, &tiff->file));
    TRY(list_pages(tiff, source->poll, false));
    if (!tiff->pages.count) /* as in one level that was taken out of a pyramid */
        TRY(list_pages(tiff, source->poll, true));
    return find_shape(tiff, source->notice);
}

Status tiff_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    static const ChunkReader by_bytes = {.read_bytes = read_bytes, .close = close_tiff};
    static const ChunkReader by_chunks = {.read_chunk = read_chunk, .close = close_tiff};
    (void)spec, (void)spool;
    TRY(tiff_library_load(source->name));
    Tiff *tiff;
    TRY(ALLOCATE(tiff, 1));
    pthread_mutex_init(&tiff->mutex, NULL);
    tiff->is_dense = true;
    const Status status = survey(source, tiff);
    array->dtype = tiff->format.dtype;
    array->shape = tiff->shape;
    array->swapped = tiff->is_dense && tiff->file.swapped && dtype_size(array->dtype) > 1;
    if (status != STATUS_OK || (tiff->is_dense && lay_in_file(tiff, array))) {
        close_tiff(tiff);
        return status;
    }
    if (tiff->is_dense)
        return chunked_open(array, false, NULL, &by_bytes, tiff);
    const Shape chunk = choose_chunk(tiff);
    return chunked_open(array, false, &chunk, &by_chunks, tiff);
}
