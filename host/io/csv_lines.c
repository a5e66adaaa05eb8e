#include "io/csv.h"

#include <inttypes.h>
#include <string.h>

enum { BLOCK = 32 * 1024 };

/* Moves the unread text to the front, and appends a block. */
static Status refill(CsvLines *lines)
{
    Text *text = &lines->text;
    if (lines->next > 0) {
        text->length -= lines->next;
        memmove(text->data, text->data + lines->next, text->length + 1);
        lines->next = 0;
    }
    char block[sizeof lines->cut + BLOCK];
    size_t got;
    TRY(byte_stream_read(&lines->stream, mempcpy(block, lines->cut, lines->cut_length), BLOCK,
                         &got));
    Undecoded bytes = {block, lines->cut_length + got};
    if (!lines->started)
        TRY(decoder_open(lines->stream.source.name, lines->encoding, &bytes, &lines->decoder));
    lines->started = true;
    TRY(decoder_run(&lines->decoder, &bytes, got < BLOCK, text));
    lines->is_spoilt = bytes.left > (got < BLOCK ? 0 : sizeof lines->cut);
    lines->ended = got < BLOCK || lines->is_spoilt;
    lines->cut_length = lines->ended ? 0 : bytes.left;
    memcpy(lines->cut, bytes.next, lines->cut_length);
    return STATUS_OK;
}

/* How far a line has been searched, so that a refill does not start the search again. */
typedef struct {
    size_t length;
    bool heeds_quotes, in_quotes, just_closed;
    uint64_t inner_lines;
} Search;

/* A quote opens only at the start of a cell, and not in a comment. Stops at the line's end or at a
 * zero byte, which also ends the buffer. */
static void search_line_end(const char *line, Search *search)
{
    for (;; search->length++) {
        const size_t plain = strcspn(line + search->length, "\r\n\"#");
        search->length += plain;
        const char *at = line + search->length;
        const bool doubled = search->just_closed && plain == 0;
        const bool starts_cell = at == line || strchr(",;|\t ", at[-1]);
        if (*at == '\0') {
            search->just_closed = doubled;
            return;
        }
        search->just_closed = *at == '"' && search->in_quotes;
        if (*at == '"')
            search->in_quotes =
                !search->in_quotes && search->heeds_quotes && (starts_cell || doubled);
        else if (*at == '#')
            search->heeds_quotes &= search->in_quotes || !starts_cell;
        else if (search->in_quotes)
            search->inner_lines += *at == '\r' || at[-1] != '\r';
        else
            return;
    }
}

/* CR CR LF is what Python's csv module leaves in a Windows text file. */
static size_t line_end_length(const char *end)
{
    return !strncmp(end, "\r\r\n", 3) ? 3 : !strncmp(end, "\r\n", 2) ? 2 : *end != '\0';
}

static Status refuse_zero_byte(const CsvLines *lines, const CsvLine *line, size_t offset)
{
    return FAIL(STATUS_INVALID,
                "%s, line %" PRIu64 ": a zero byte, so this is not plain text; if it is UTF-16 "
                "with no byte-order mark, set encoding = \"UTF-16%s\"",
                lines->stream.source.name, line->number, offset % 2 ? "LE" : "BE");
}

Status csv_lines_next(CsvLines *lines, bool join_quoted, CsvLine *line)
{
    const char *name = lines->stream.source.name;
    const Text *text = &lines->text;
    Search search = {.heeds_quotes = join_quoted};
    *line = (CsvLine){.number = lines->lines_read + 1};
    if (!lines->started)
        TRY(refill(lines));
    for (;;) {
        search_line_end(text->data + lines->next, &search);
        const size_t end = lines->next + search.length;
        if (end < text->length && text->data[end] == '\0')
            return refuse_zero_byte(lines, line, end);
        if (end == text->length && lines->is_spoilt)
            return FAIL(STATUS_INVALID,
                        "%s, line %" PRIu64 ": this is not text in %s; correct the encoding, or "
                        "save the table again in UTF-8",
                        name, line->number, lines->decoder.encoding);
        if (end + 2 < text->length || lines->ended || search.length > CSV_MAX_LINE)
            break; /* with bytes to spare for the longest line end */
        TRY(refill(lines));
    }
    if (search.in_quotes)
        return FAIL(STATUS_INVALID,
                    "%s, line %" PRIu64 ": a quote is never closed; close or remove it", name,
                    line->number);
    if (search.length > CSV_MAX_LINE)
        return FAIL(STATUS_INVALID,
                    "%s, line %" PRIu64
                    ": the line is over the limit of 16 MiB; save the array with "
                    "numpy.save",
                    name, line->number);
    if (lines->next == text->length)
        return STATUS_OK;
    line->text = text->data + lines->next;
    char *end = line->text + search.length;
    lines->next += search.length + line_end_length(end);
    lines->lines_read += 1 + search.inner_lines;
    *end = '\0';
    return STATUS_OK;
}

void csv_lines_close(CsvLines *lines)
{
    byte_stream_close(&lines->stream);
    decoder_close(&lines->decoder);
    text_free(&lines->text);
}
