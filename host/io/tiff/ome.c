/* The axes of an OME-TIFF file, and the order of its planes, from the XML of its first image. */
#include "io/tiff/pages.h"

#include <math.h>
#include <stdlib.h>

#define BLANKS " \t\r\n"

/* The next tag from `at` on that has this name, with any prefix. Gives what follows the name, or
 * NULL if there is none before `end`. */
static const char *find_element(const char *at, const char *end, const char *name, bool closing)
{
    for (; (at = memchr(at, '<', (size_t)(end - at))); at++) {
        const char *word = at + 1 + (at[1] == '/');
        const size_t prefix = strcspn(word, BLANKS ":/<>");
        word += word[prefix] == ':' ? prefix + 1 : 0;
        const size_t length = strcspn(word, BLANKS "/<>");
        if ((at[1] == '/') == closing && length == strlen(name) && !memcmp(word, name, length))
            return word + length < end ? word + length : end;
    }
    return NULL;
}

/* The start of its value, which a quotation mark ends, or NULL. */
static const char *find_attribute(const char *at, const char *name)
{
    for (;;) {
        const char *word = at + strspn(at, BLANKS);
        const size_t length = strcspn(word, BLANKS "=/<>");
        const char *quote = word + length + strspn(word + length, BLANKS "=");
        if (*quote != '"' && *quote != '\'')
            return NULL;
        at = quote + 1 + strcspn(quote + 1, *quote == '"' ? "\"<" : "'<");
        if (*at++ != *quote)
            return NULL;
        if (length == strlen(name) && !memcmp(word, name, length))
            return quote + 1;
    }
}

static uint64_t count_of(const char *element, const char *name, uint64_t otherwise)
{
    const char *value = find_attribute(element, name);
    return value ? strtoull(value, NULL, 10) : otherwise;
}

typedef struct {
    const TiffFile *file;
    const char *xml, *end;
    const char *pixels, *pixels_end; /* of the first image */
    char letters[3];                 /* C, Z and T, from the slowest axis to the fastest */
    uint64_t lengths[3];
} Ome;

static Status damaged(const Ome *ome, const char *how)
{
    return tiff_damaged(ome->file, 0, how);
}

/* A plane names its file by a UUID, and the root has this file's. */
static bool spans_files(const Ome *ome)
{
    const char *root = find_element(ome->xml, ome->end, "OME", false);
    const char *own = root ? find_attribute(root, "UUID") : NULL;
    for (const char *at = ome->pixels; (at = find_element(at, ome->pixels_end, "UUID", false));) {
        const char *uuid = at + strcspn(at, "<>");
        uuid += strspn(uuid, ">" BLANKS);
        own = own ? own : uuid;
        if (strncmp(own, uuid, strcspn(uuid, "<" BLANKS)) != 0)
            return true;
    }
    return false;
}

static Status read_axes(Ome *ome, const PageFormat *format)
{
    const char *order = find_attribute(ome->pixels, "DimensionOrder");
    if (!order || !string_starts_with(order, "XY") || strspn(order + 2, "CZT") != 3 ||
        order[2] == order[3] || order[2] == order[4] || order[3] == order[4])
        return damaged(ome, "its OME-XML has no valid DimensionOrder");
    const char *channel = find_element(ome->pixels, ome->pixels_end, "Channel", false);
    const uint64_t samples = (uint64_t)format->planes * format->samples;
    const bool counts_samples = channel && count_of(channel, "SamplesPerPixel", 1) == samples;
    for (size_t i = 0; i < 3; i++) {
        char name[] = "Size?";
        name[4] = ome->letters[i] = order[4 - i];
        ome->lengths[i] = count_of(ome->pixels, name, 0);
        if (name[4] == 'C' && samples > 1 && (counts_samples || ome->lengths[i] == samples))
            ome->lengths[i] /= samples;
    }
    return STATUS_OK;
}

/* The length of a further axis, such as lifetime or angle, that is folded into C, Z or T. */
static uint64_t folded_length(const Ome *ome, char letter)
{
    char name[] = "ModuloAlong?";
    name[strlen(name) - 1] = letter;
    const char *element = find_element(ome->pixels_end, ome->end, name, false);
    if (!element || find_element(ome->pixels_end, ome->end, "Pixels", false))
        return 1;
    const char *start = find_attribute(element, "Start"), *stop = find_attribute(element, "End");
    const char *step = find_attribute(element, "Step");
    if (start && stop) {
        const double steps = round((parse_double(stop, NULL) - parse_double(start, NULL)) /
                                   (step ? parse_double(step, NULL) : 1));
        return steps >= 0 && steps < (double)MAX_ELEMENTS ? (uint64_t)steps + 1 : 1;
    }
    const char *end = find_element(element, ome->end, name, true);
    uint64_t labels = 0;
    while (end && (element = find_element(element, end, "Label", false)))
        labels++;
    return max_u64(labels, 1);
}

static int by_number(const void *a, const void *b)
{
    return compare_u64(((const PagePlace *)a)->number, ((const PagePlace *)b)->number);
}

/* Each TiffData element puts a run of pages at a place among the planes. With none, they are in
 * order. `planes` is as long as `pages`. */
static Status place_planes(const Ome *ome, const PagePlaces *pages, PagePlace *planes)
{
    SCOPED_MEMORY LIST(PagePlace) unused = {0};
    TRY(ALLOCATE(unused.items, pages->count));
    memcpy(unused.items, pages->items, pages->count * sizeof *planes);
    uint64_t placed = 0;
    const char *at = ome->pixels;
    while ((at = find_element(at, ome->pixels_end, "TiffData", false))) {
        const PagePlace wanted = {.number = count_of(at, "IFD", 0)};
        uint64_t count = count_of(at, "NumPlanes", find_attribute(at, "IFD") != NULL);
        count = count_of(at, "PlaneCount", count);
        count = count ? count : pages->count;
        uint64_t plane = 0;
        for (size_t i = 0; i < 3; i++) {
            char name[] = "First?";
            name[5] = ome->letters[i];
            const uint64_t index = count_of(at, name, 0);
            if (index >= ome->lengths[i])
                return damaged(ome, "its OME-XML puts a plane outside the image");
            plane = plane * ome->lengths[i] + index;
        }
        PagePlace *page = bsearch(&wanted, unused.items, pages->count, sizeof wanted, by_number);
        for (uint64_t i = 0; i < count; i++, plane++, page++, placed++) {
            if (!page || page == unused.items + pages->count || !page->directory ||
                plane == pages->count || planes[plane].directory)
                return damaged(ome, "its OME-XML does not give each plane one page");
            planes[plane] = *page;
            page->directory = 0;
        }
    }
    if (placed == 0)
        memcpy(planes, pages->items, pages->count * sizeof *planes);
    else if (placed < pages->count)
        return damaged(ome, "its OME-XML does not give each plane one page");
    return STATUS_OK;
}

Status ome_describe(const TiffFile *file, const char *xml, const PageFormat *format,
                    PagePlaces *pages, Series *series)
{
    Ome ome = {.file = file, .xml = xml, .end = xml + strlen(xml)};
    ome.pixels = find_element(xml, ome.end, "Pixels", false);
    if (!ome.pixels) /* another file has the metadata */
        return STATUS_OK;
    ome.pixels_end = find_element(ome.pixels, ome.end, "Pixels", true);
    ome.pixels_end = ome.pixels_end ? ome.pixels_end : ome.end;
    if (spans_files(&ome))
        series->doubt = "its OME-XML describes an image in several files";
    else if (count_of(ome.pixels, "SizeX", 0) != format->width ||
             count_of(ome.pixels, "SizeY", 0) != format->height)
        series->doubt = "its OME-XML does not fit its pages";
    if (series->doubt)
        return STATUS_OK;

    TRY(read_axes(&ome, format));
    uint64_t lengths[6];
    for (size_t i = 0; i < 3; i++) {
        const uint64_t folded = folded_length(&ome, ome.letters[i]);
        lengths[2 * i + 1] = ome.lengths[i] % folded ? 1 : folded;
        lengths[2 * i] = ome.lengths[i] / lengths[2 * i + 1];
    }
    TRY(series_set_axes(file, lengths, COUNT_OF(lengths), format, series));
    series->author = "OME";
    if (series->pages != pages->count)
        return STATUS_OK;
    SCOPED_MEMORY PagePlaces planes = {0};
    TRY(ALLOCATE(planes.items, pages->count));
    TRY(place_planes(&ome, pages, planes.items));
    memcpy(pages->items, planes.items, pages->count * sizeof *planes.items);
    return STATUS_OK;
}
