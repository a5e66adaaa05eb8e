/* Cuts a rectangle of a view into pieces that threads can share. */
#ifndef OFFLOAD_RUNTIME_PIECE_H
#define OFFLOAD_RUNTIME_PIECE_H

#include "io/piece.h"
#include "runtime/view.h"

/* A piece that is converted passes through the stack. */
#define CONVERTED_PIECE_BYTES (32 * KIB)

typedef struct {
    Piece *items; /* as in a LIST */
    size_t count, capacity;
    uint64_t bytes; /* to copy, and to unpack */
    char *bounce;   /* or NULL. With one, each piece is read at once, and none is listed. */
} PieceList;

/* For rows that start `pitch` bytes apart. */
Status pieces_add(PieceList *pieces, const View *view, const Rectangle *rectangle, void *rows,
                  uint64_t pitch, uint64_t most_bytes);

/* Like piece_read, for one that `converts`. */
Status piece_convert(const Piece *piece, char *bounce);

/* Copies a rectangle now, on this thread. The view does not convert. */
Status view_read(const View *view, const Rectangle *rectangle, void *rows, uint64_t pitch);

/* Tells the cache of a chunked array that this area will be read so many times. It starts at the
 * view's first element, and has all of its rows or one, and all of its columns or one. */
Status view_expect(const View *view, const Rectangle *area, uint64_t times);

#endif
