/* The axes that tifffile, ImageJ and MetaMorph give to a file's pages. */
#include "io/tiff/pages.h"

#include <stdlib.h>

static Status too_many_axes(const TiffFile *file)
{
    return FAIL(STATUS_INVALID, "%s has more than %d dimensions; save it reshaped to fewer",
                file->path, MAX_RANK);
}

static Status check_limit(const TiffFile *file, const Shape *shape)
{
    if (shape_is_within_limit(shape))
        return STATUS_OK;
    return tiff_damaged(file, 0, "its description claims over 2^54 elements");
}

Status series_set_axes(const TiffFile *file, const uint64_t *lengths, size_t count,
                       const PageFormat *format, Series *series)
{
    const Shape page = tiff_page_shape(format);
    Shape *shape = &series->shape;
    *shape = (Shape){0};
    for (size_t i = 0; i < count; i++) {
        if (lengths[i] == 0)
            return tiff_damaged(file, 0, "its description has an axis with no length");
        if (lengths[i] > 1 && shape->rank + page.rank == MAX_RANK)
            return too_many_axes(file);
        if (lengths[i] > 1)
            shape->dims[shape->rank++] = lengths[i];
    }
    for (int axis = 0; axis < page.rank; axis++)
        shape->dims[shape->rank++] = page.dims[axis];
    TRY(check_limit(file, shape));
    series->pages = shape_size(shape) / shape_size(&page);
    return STATUS_OK;
}

/* The opening bracket of tifffile's {"shape": [2, 3]}, or of its older shape=(2, 3).
 * NULL for other text. */
static const char *find_shape(const char *text)
{
    if (string_starts_with(text, "shape=("))
        return strchr(text, '(');
    const char *at = *text == '{' ? strstr(text, "\"shape\":") : NULL;
    if (!at)
        return NULL;
    at += strlen("\"shape\":");
    at += strspn(at, " \r\n\t");
    return *at == '[' ? at : NULL;
}

static bool ends_in_page(const Shape *shape, const PageFormat *format)
{
    const Shape page_shape = tiff_page_shape(format);
    const Shape all = shape_without_ones(shape), page = shape_without_ones(&page_shape);
    return shape_size(shape) && all.rank >= page.rank &&
           memcmp(all.dims + all.rank - page.rank, page.dims,
                  (size_t)page.rank * sizeof *page.dims) == 0;
}

static Status describe_shaped(const TiffFile *file, const char *at, const PageFormat *format,
                              Series *series)
{
    Shape shape = {0};
    for (char *end; *(at += strspn(at, ", \r\n\t")) >= '0' && *at <= '9'; at = end) {
        if (shape.rank == MAX_RANK)
            return too_many_axes(file);
        shape.dims[shape.rank++] = strtoull(at, &end, 10);
    }
    TRY(check_limit(file, &shape));
    const Shape page = tiff_page_shape(format);
    if ((*at == ']' || *at == ')') && ends_in_page(&shape, format))
        *series = (Series){"tifffile", shape, shape_size(&shape) / shape_size(&page), true, NULL};
    else /* as after another program has cropped the image, and kept its description */
        series->doubt = "its description's shape does not fit its pages";
    return STATUS_OK;
}

/* `key` is as in "\nslices=". */
static const char *imagej_value(const char *text, const char *key, const char *otherwise)
{
    const char *at = strstr(text, key);
    return at ? at + strlen(key) : otherwise;
}

static uint64_t imagej_count(const char *text, const char *key)
{
    return strtoull(imagej_value(text, key, "1"), NULL, 10);
}

static Status describe_imagej(const TiffFile *file, const char *text, const PageFormat *format,
                              Series *series)
{
    const uint64_t images = imagej_count(text, "\nimages=");
    const uint64_t slices = imagej_count(text, "\nslices=");
    const uint64_t frames = imagej_count(text, "\nframes=");
    uint64_t channels = imagej_count(text, "\nchannels=");
    if (channels == format->planes || (channels == format->samples && images == frames * slices))
        channels = 1; /* they are the page's own */

    char order[] = "czt"; /* from the fastest axis to the slowest */
    const char *given = imagej_value(text, "\norder=", order);
    const bool is_valid = strspn(given, "cztCZT") == 3;
    for (size_t i = 0; is_valid && i < 3; i++)
        order[i] = (char)lower_case(given[i]);
    uint64_t lengths[3];
    for (size_t i = 0; i < 3; i++)
        lengths[2 - i] = order[i] == 'c' ? channels : order[i] == 'z' ? slices : frames;
    TRY(series_set_axes(file, lengths, 3, format, series));
    if (series->pages == 1 && images != format->planes && images != format->samples)
        TRY(series_set_axes(file, &images, 1, format, series));
    series->author = series->pages > 1 ? "ImageJ" : NULL;
    series->may_be_unlisted = true;
    return STATUS_OK;
}

static bool is_ome(const Text *text)
{
    return strstr(text_string(text) + text->length - min_u64(text->length, 10), "OME>") != NULL;
}

Status tiff_describe(const TiffFile *file, const Directory *first, const PageFormat *format,
                     PagePlaces *pages, Series *series)
{
    SCOPED_TEXT one = {0};
    SCOPED_TEXT two = {0};
    TRY(tiff_description_read(file, first, 0, UINT64_MAX, &one));
    TRY(tiff_description_read(file, first, 1, UINT64_MAX, &two));
    const char *texts[] = {text_string(&one), text_string(&two)};
    *series = (Series){0};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *shape = find_shape(texts[i]);
        if (shape)
            return describe_shaped(file, shape + 1, format, series);
    }
    if (is_ome(&one))
        return ome_describe(file, texts[0], format, pages, series);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (string_starts_with(texts[i], "ImageJ=") || string_starts_with(texts[i], "SCIFIO="))
            return describe_imagej(file, texts[i], format, series);
    }
    if (first->stacked_planes <= 1)
        return STATUS_OK;
    *series = (Series){.author = "MetaMorph", .may_be_unlisted = true};
    return series_set_axes(file, &first->stacked_planes, 1, format, series);
}

Status tiff_hides_pages(const TiffFile *file, const Directory *directory, bool *hides)
{
    SCOPED_TEXT text = {0};
    *hides = directory->stacked_planes > 1;
    for (size_t i = 0; i < COUNT_OF(directory->descriptions); i++) {
        TRY(tiff_description_read(file, directory, i, 16 * KIB, &text));
        *hides |=
            find_shape(text_string(&text)) && strstr(text_string(&text), "\"truncated\": true");
    }
    return STATUS_OK;
}
