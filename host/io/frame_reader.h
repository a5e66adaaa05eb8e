/* Cuts a stream into arrays: .npy records, or raw frames of one type and shape. */
#ifndef OFFLOAD_IO_FRAME_READER_H
#define OFFLOAD_IO_FRAME_READER_H

#include "io/array_file.h"

typedef enum {
    FRAME_READY,
    FRAME_END,         /* the stream ended between two frames */
    FRAME_INTERRUPTED, /* by a signal; nothing is lost, and the same call carries on */
} FrameOutcome;

/* Gives frames that lie in memory. It is told the reader's `raw`, and keeps to it. */
typedef struct {
    FrameOutcome (*next)(void *context, const Tensor *raw, Tensor *frame);
    void *context;
} FrameFeed;

/* Set the first five members and zero the rest. */
typedef struct {
    const FrameFeed *feed; /* or NULL, to read `fd` */
    int fd;
    const Tensor *raw;       /* every frame's type and layout, or NULL for .npy records */
    uint64_t largest_buffer; /* a larger frame goes through a temporary file */
    Poll poll;               /* called while it does */

    char *buffer;
    size_t capacity, start, end; /* the bytes from `start` to `end` are read but not yet used */
    uint64_t finished;           /* frames */
    Tensor frame;
    bool has_header; /* `frame` describes the one that is arriving */
    uint64_t spooled;
    int spool_fd;
    bool has_spool;
} FrameReader;

/* Waits for the next frame and for nothing after it. It is in `frame` until the next call. Each
 * read takes all that has arrived and fits the buffer, which only a larger frame makes grow. */
Status frame_reader_next(FrameReader *reader, FrameOutcome *outcome);
/* Adds to the error which frame it concerns, from 1. */
void frame_reader_blame(const FrameReader *reader, uint64_t number);
/* Leaves `fd` open. */
void frame_reader_free(FrameReader *reader);

#endif
