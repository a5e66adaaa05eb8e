#include "report/digest.h"

enum { LONGEST_STRING = 8000, MOST_ITEMS = 1000 };

void *digest_allocate(Digest *digest, size_t size)
{
    void *block = malloc(max_u64(size, 1));
    if (block && LIST_PUSH(digest->blocks, block))
        return block;
    free(block);
    digest->failed = true;
    return NULL;
}

const char *digest_keep(Digest *digest, const char *string)
{
    const size_t length = string ? strnlen(string, LONGEST_STRING) : 0;
    char *copy = length ? digest_allocate(digest, length + 1) : NULL;
    if (!copy)
        return "";
    *(char *)mempcpy(copy, string, length) = '\0';
    if (string[length])
        memset(copy + length - 3, '.', 3);
    return copy;
}

static size_t find_source(Digest *digest, Source source)
{
    size_t index = 0;
    while (index < digest->sources.count && strcmp(digest->sources.items[index].id, source.id) != 0)
        index++;
    if (index < digest->sources.count) {
        Source *known = &digest->sources.items[index];
        if (!*known->driver && source.driver && *source.driver) /* a listing has none */
            known->driver = digest_keep(digest, source.driver);
        return index;
    }
    source.id = digest_keep(digest, source.id);
    source.name = digest_keep(digest, source.name);
    source.driver = digest_keep(digest, source.driver);
    digest->failed |= !LIST_PUSH(digest->sources, source);
    return index;
}

Origin origin_of(const offload_device_info *device)
{
    if (device && device->simulated)
        return ORIGIN_SIMULATED;
    return device && device->emulated ? ORIGIN_EMULATED : ORIGIN_HARDWARE;
}

size_t digest_device(Digest *digest, const offload_device_info *device)
{
    if (!device)
        return find_source(digest, (Source){.id = "unknown"});
    return find_source(digest,
                       (Source){device->id, device->name, device->driver, origin_of(device)});
}

size_t digest_board(Digest *digest, const offload_model *model)
{
    return find_source(digest, (Source){model->platform, model->board, NULL, ORIGIN_MODELLED});
}

static bool stays(const Excerpt *excerpt, const void *item, uint64_t latest)
{
    const uint64_t step = *(const uint64_t *)item;
    return step == latest || step % ((uint64_t)1 << excerpt->halvings) == 0;
}

static void halve(Excerpt *excerpt, size_t size, uint64_t latest)
{
    excerpt->halvings++;
    size_t kept = 0;
    for (size_t i = 0; i < excerpt->count; i++) {
        if (stays(excerpt, excerpt->items + i * size, latest))
            memmove(excerpt->items + kept++ * size, excerpt->items + i * size, size);
    }
    excerpt->count = kept;
}

void excerpt_add(Digest *digest, Excerpt *excerpt, const void *item, size_t size)
{
    const uint64_t step = *(const uint64_t *)item;
    while (excerpt->count && !stays(excerpt, excerpt->items + (excerpt->count - 1) * size, step))
        excerpt->count--;
    if (excerpt->count >= MOST_ITEMS && excerpt->halvings < 63)
        halve(excerpt, size, step);
    digest->failed |= !list_reserve(&excerpt->items, &excerpt->capacity, excerpt->count + 1, size);
    if (!digest->failed)
        memcpy(excerpt->items + excerpt->count++ * size, item, size);
}

void put_excerpt_note(const Excerpt *excerpt, const char *what, Text *page)
{
    if (excerpt->halvings)
        text_printf(page, "<p class=\"note\">One %s in %" PRIu64 " is shown, and the last.</p>\n",
                    what, (uint64_t)1 << excerpt->halvings);
}

void digest_free(Digest *digest)
{
    for (size_t i = 0; i < digest->blocks.count; i++)
        free(digest->blocks.items[i]);
    for (size_t i = 0; i < digest->curve_count; i++)
        free(digest->curves[i].epochs.items);
    free((void *)digest->blocks.items);
    free(digest->sources.items);
    free(digest->timings.items);
    free(digest->summaries.items);
    free(digest->runs.items);
    Text *const texts[] = {&digest->tiles,   &digest->verdict,        &digest->crossovers,
                           &digest->notices, &digest->absent_devices, &digest->settings};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_free(texts[i]);
    html_free_table(&digest->results);
    html_free_table(&digest->layers);
}
