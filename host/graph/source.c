#include "graph/source.h"

#include "core/text.h"

#include <string.h>

/* A long line is quoted only this far to either side of the place. */
#define QUOTE_REACH 70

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

void source_point_at(const SourceText *source, Span span)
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
    error_locate(source->origin.file, file_line(source, span.start), source->origin.setting);
}
