#include "graph/source.h"

#include "core/text.h"

#include <stdlib.h>
#include <string.h>

/* A long line is quoted only this far to either side of the place. */
#define QUOTE_REACH 70
#define LONGEST_EXCERPT 200

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static int file_line(const SourceText *source, uint32_t offset)
{
    size_t line = 0;
    for (uint32_t i = 0; i < offset; i++)
        line += source->text[i] == '\n';
    const FormulaOrigin *origin = &source->origin;
    return origin->lines ? origin->lines[min_u64(line, origin->line_count - 1)] : (int)line + 1;
}

/* The part of the line around `at`, in whole characters and without its indentation. */
static Span quoted_part(const char *text, uint32_t at)
{
    Span part = {at, at};
    while (part.start && text[part.start - 1] != '\n' &&
           (at - part.start < QUOTE_REACH || continues_character(text[part.start])))
        part.start--;
    while (part.start < at && strchr(" \t", text[part.start]))
        part.start++;
    while (text[part.end] && !strchr("\r\n", text[part.end]) &&
           (part.end - at < QUOTE_REACH || continues_character(text[part.end])))
        part.end++;
    return part;
}

static void append_quote(const SourceText *source, Span span)
{
    const Span part = quoted_part(source->text, span.start);
    SCOPED_TEXT message = {0};
    text_printf(&message, "%s\n    ", error_last()->message);
    for (uint32_t i = part.start; i < part.end; i++)
        text_append_bytes(&message, (unsigned char)source->text[i] < ' ' ? " " : source->text + i,
                          1);
    text_append(&message, "\n    ");
    for (uint32_t i = part.start; i <= span.start || i < min_u64(span.end, part.end); i++) {
        if (i == span.start || !continues_character(source->text[i]))
            text_append(&message, i < span.start ? " " : "^");
    }
    if (!message.failed)
        error_set(error_last()->status, "%s", message.data);
}

static const SourcePlace *place_of(const SourceText *source, Span span)
{
    size_t count = source->places.count;
    while (count && source->places.items[count - 1].start > span.start)
        count--;
    return count ? &source->places.items[count - 1] : NULL;
}

void source_point_at(const SourceText *source, Span span)
{
    const SourcePlace *place = place_of(source, span);
    if (!place || !place->quote)
        append_quote(source, span);
    else if (*place->quote && !strstr(error_last()->message, place->quote))
        error_append("\n    %s", place->quote);
    if (place)
        error_locate(place->file, place->line, NULL);
    else
        error_locate(source->origin.file, file_line(source, span.start), source->origin.setting);
}

Excerpt source_excerpt(const SourceText *source, Span span)
{
    const SourcePlace *place = place_of(source, span);
    if (place && place->quote && *place->quote)
        return (Excerpt){(int)strnlen(place->quote, LONGEST_EXCERPT), place->quote, true};
    return (Excerpt){(int)min_u64(span.end - span.start, LONGEST_EXCERPT),
                     source->text + span.start, false};
}

Status source_add_place(SourceText *source, uint32_t start, const char *file, int line,
                        const char *quote)
{
    const SourcePlace place = {start, line, file ? strdup(file) : NULL,
                               quote ? strdup(quote) : NULL};
    if (!file == !place.file && !quote == !place.quote && LIST_PUSH(source->places, place))
        return STATUS_OK;
    free(place.file);
    free(place.quote);
    return FAIL_NO_MEMORY();
}

void source_drop_places(SourceText *source, size_t count)
{
    while (source->places.count > count) {
        const SourcePlace *place = &source->places.items[--source->places.count];
        free(place->file);
        free(place->quote);
    }
}

void source_clear(SourceText *source)
{
    source_drop_places(source, 0);
    free(source->places.items);
    free(source->text);
}
