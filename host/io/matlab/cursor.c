/* Reads a variable's bytes in order, whether or not they are compressed. */
#include "io/matlab/matlab.h"

Status matlab_damaged(const ByteSource *source, const char *how)
{
    return FAIL(STATUS_INVALID,
                "%s is a truncated or damaged MATLAB file (%s); copy or save it again",
                source->name, how);
}

void make_printable(char *name)
{
    for (int length; *name; name += length) {
        length = utf8_length(name);
        const unsigned char *bytes = (const unsigned char *)name;
        if (!length || bytes[0] < ' ' || bytes[0] == 0x7F ||
            (bytes[0] == 0xC2 && bytes[1] < 0xA0)) {
            *name = '?';
            length = 1;
        }
    }
}

static Status ends_early(const Cursor *cursor)
{
    return matlab_damaged(&cursor->stream.source, "a variable ends early");
}

void cursor_close(Cursor *cursor)
{
    byte_stream_close(&cursor->stream);
}

Status cursor_read(Cursor *cursor, void *to, size_t bytes)
{
    size_t got;
    TRY(byte_stream_read(&cursor->stream, to, bytes, &got));
    cursor->position += got;
    return got == bytes ? STATUS_OK : ends_early(cursor);
}

Status cursor_read_words(Cursor *cursor, uint32_t *words, size_t count)
{
    TRY(cursor_read(cursor, words, count * sizeof *words));
    for (size_t i = 0; cursor->swapped && i < count; i++)
        words[i] = __builtin_bswap32(words[i]);
    return STATUS_OK;
}

Status cursor_move_to(Cursor *cursor, uint64_t position)
{
    if (position < cursor->position)
        return matlab_damaged(&cursor->stream.source, "its parts overlap");
    if (cursor->stream.source.packing == PACKING_NONE) {
        cursor->stream.consumed = cursor->position = position;
        return position <= cursor->stream.source.size ? STATUS_OK : ends_early(cursor);
    }
    char passed[64 * KIB];
    while (cursor->position < position)
        TRY(cursor_read(cursor, passed, min_u64(position - cursor->position, sizeof passed)));
    return STATUS_OK;
}

Status cursor_spool(Cursor *cursor, uint64_t bytes, Spool *spool)
{
    for (size_t run; bytes; bytes -= run) {
        TRY(spool_make_room(spool));
        run = min_u64(bytes, SPOOL_BUFFER - spool->buffered);
        TRY(cursor_read(cursor, spool->buffer + spool->buffered, run));
        spool->buffered += run;
    }
    return STATUS_OK;
}

Status cursor_finish(Cursor *cursor)
{
    SCOPED(spool_free) Spool rest = {.counts_only = true};
    return spool_drain(&rest, &cursor->stream, UINT64_MAX);
}
