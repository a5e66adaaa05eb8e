#include "io/frame_reader.h"

#include "io/npy.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SMALLEST_BUFFER (64 * KIB) /* what a pipe holds */
#define BUFFER_ALIGNMENT (4 * KIB)
#define SPOOL_NAME "the temporary file for a large frame"

static size_t available(const FrameReader *reader)
{
    return reader->end - reader->start;
}

/* Moves the unused bytes to the front, where `needed` of them must fit. */
static Status make_room(FrameReader *reader, size_t needed)
{
    const size_t kept = available(reader);
    if (needed > reader->capacity) {
        const uint64_t doubled = min_u64(2 * reader->capacity, reader->largest_buffer);
        const size_t capacity =
            round_up(max_u64(max_u64(needed, doubled), SMALLEST_BUFFER), BUFFER_ALIGNMENT);
        char *buffer = aligned_alloc(BUFFER_ALIGNMENT, capacity);
        if (!buffer)
            return FAIL(STATUS_FAILED, "out of memory for a frame; lower --memory");
        if (kept)
            memcpy(buffer, reader->buffer + reader->start, kept);
        free(reader->buffer);
        reader->buffer = buffer;
        reader->capacity = capacity;
    } else {
        memmove(reader->buffer, reader->buffer + reader->start, kept);
    }
    reader->start = 0;
    reader->end = kept;
    return STATUS_OK;
}

/* The outcome is FRAME_READY once `needed` bytes are available. */
static Status await(FrameReader *reader, size_t needed, FrameOutcome *outcome)
{
    *outcome = FRAME_READY;
    if (available(reader) < needed && (reader->start > 0 || needed > reader->capacity))
        TRY(make_room(reader, needed));
    while (available(reader) < needed && *outcome == FRAME_READY) {
        const ssize_t count =
            read(reader->fd, reader->buffer + reader->end, reader->capacity - reader->end);
        if (count > 0)
            reader->end += (size_t)count;
        else if (count == 0)
            *outcome = FRAME_END;
        else if (errno == EAGAIN && poll(&(struct pollfd){reader->fd, POLLIN, 0}, 1, -1) >= 0)
            continue; /* whoever started this process left the stream non-blocking */
        else if (errno == EINTR)
            *outcome = FRAME_INTERRUPTED;
        else
            return FAIL_ERRNO(STATUS_FAILED, "cannot read it");
    }
    return STATUS_OK;
}

static Status read_header(FrameReader *reader, FrameOutcome *outcome)
{
    TRY(await(reader, reader->raw ? 1 : NPY_PREAMBLE, outcome));
    if (*outcome == FRAME_INTERRUPTED || available(reader) == 0)
        return STATUS_OK;
    if (reader->raw) {
        reader->frame = *reader->raw;
        reader->has_header = true;
        return STATUS_OK;
    }
    if (!npy_could_start(reader->buffer + reader->start, available(reader)))
        return FAIL(STATUS_INVALID,
                    reader->finished ? "it is not a .npy record; write nothing else to the stream"
                                     : "it is not a .npy record; write each with numpy.save, or "
                                       "describe raw frames in a job file, as in { file = \"-\"; "
                                       "dtype = \"float32\"; shape = [1024]; }");
    uint64_t size = 0;
    if (*outcome == FRAME_READY) {
        TRY(npy_header_size("it", reader->buffer + reader->start, available(reader), &size));
        TRY(await(reader, size, outcome));
    }
    if (*outcome == FRAME_END)
        return FAIL(STATUS_INVALID, "it is cut short in its header; check the program that writes "
                                    "the stream");
    if (*outcome == FRAME_INTERRUPTED)
        return STATUS_OK;
    reader->frame = (Tensor){0};
    TRY(npy_parse_header("it", reader->buffer + reader->start, size, &reader->frame));
    reader->start += size;
    reader->has_header = true;
    return STATUS_OK;
}

static Status read_into_memory(FrameReader *reader, uint64_t bytes, FrameOutcome *outcome)
{
    TRY(await(reader, bytes, outcome));
    if (*outcome == FRAME_READY) {
        reader->frame.kind = STORAGE_HOST;
        reader->frame.data = reader->buffer + reader->start;
        reader->start += bytes;
    }
    return STATUS_OK;
}

static Status read_into_spool(FrameReader *reader, uint64_t bytes, FrameOutcome *outcome)
{
    if (!reader->has_spool)
        TRY(file_open_temporary(NULL, &reader->spool_fd));
    reader->has_spool = true;
    while (reader->spooled < bytes) {
        TRY(poll_caller(reader->poll));
        TRY(await(reader, 1, outcome));
        if (*outcome != FRAME_READY)
            return STATUS_OK;
        const size_t piece = min_u64(available(reader), bytes - reader->spooled);
        TRY(file_write_at(reader->spool_fd, SPOOL_NAME, reader->buffer + reader->start, piece,
                          reader->spooled));
        reader->start += piece;
        reader->spooled += piece;
    }
    reader->spooled = 0;
    reader->frame.kind = STORAGE_FILE;
    reader->frame.fd = reader->spool_fd;
    reader->frame.path = SPOOL_NAME;
    return STATUS_OK;
}

static Status read_frame(FrameReader *reader, FrameOutcome *outcome)
{
    if (reader->feed) {
        *outcome = reader->feed->next(reader->feed->context, reader->raw, &reader->frame);
        return STATUS_OK;
    }
    if (!reader->has_header)
        TRY(read_header(reader, outcome));
    if (!reader->has_header)
        return STATUS_OK;
    const uint64_t bytes = tensor_bytes(&reader->frame);
    TRY(bytes <= max_u64(reader->largest_buffer, SMALLEST_BUFFER)
            ? read_into_memory(reader, bytes, outcome)
            : read_into_spool(reader, bytes, outcome));
    if (*outcome == FRAME_END)
        return FAIL(STATUS_INVALID,
                    "it is cut short: %s %s takes %" PRIu64
                    " bytes, and the stream ended after %" PRIu64 "; check %s",
                    dtype_name(reader->frame.dtype), shape_text(&reader->frame.shape).text, bytes,
                    reader->spooled + available(reader),
                    reader->raw ? "dtype and shape, and the program that writes the stream"
                                : "the program that writes the stream");
    return STATUS_OK;
}

void frame_reader_blame(const FrameReader *reader, uint64_t number)
{
    error_add_context("%s %" PRIu64 "%s", reader->raw || reader->feed ? "frame" : "record", number,
                      reader->feed ? "" : " on stdin");
}

Status frame_reader_next(FrameReader *reader, FrameOutcome *outcome)
{
    const Status status = read_frame(reader, outcome);
    if (status != STATUS_OK && status != STATUS_STOPPED)
        frame_reader_blame(reader, reader->finished + 1);
    if (status == STATUS_OK && *outcome == FRAME_READY) {
        reader->has_header = false;
        reader->finished++;
    }
    return status;
}

void frame_reader_free(FrameReader *reader)
{
    free(reader->buffer);
    if (reader->has_spool)
        close(reader->spool_fd);
    *reader = (FrameReader){0};
}
