/* NumPy's formats: a .npy file, a .npz archive, or a live stream of records. */
#include "fuzz.h"

#include "io/frame_reader.h"

#include <fcntl.h>
#include <unistd.h>

enum { READ_NPY, READ_GZIPPED_NPY, READ_NPZ, READ_NPZ_KEY, READ_RECORDS, READ_RAW_FRAMES, READERS };

/* The first line is a header. It gets the preamble of this version, with the right length. */
static void append_record(Text *file, size_t version, Bytes input)
{
    const Bytes header = take_until(&input, '\n');
    text_append(file, "\x93NUMPY");
    append_little_endian(file, version, 2);
    append_little_endian(file, header.size + 1, version == 1 ? 2 : 4);
    text_append_bytes(file, header.data, header.size);
    text_append(file, "\n");
    text_append_bytes(file, input.data, input.size);
}

static Status read_frames(Bytes stream, const Tensor *raw)
{
    /* So small a buffer sends the larger frames through a temporary file. */
    FrameReader reader = {.raw = raw, .largest_buffer = 256};
    reader.fd = open(scratch_write("stream", stream), O_RDONLY | O_CLOEXEC);
    REQUIRE(reader.fd >= 0);
    FrameOutcome outcome;
    Status status;
    while ((status = frame_reader_next(&reader, &outcome)) == STATUS_OK && outcome == FRAME_READY)
        check_array(&reader.frame);
    close(reader.fd);
    frame_reader_free(&reader);
    return status;
}

static Status read_as(size_t reader, Bytes file)
{
    const Tensor frame = tensor_in_memory(DTYPE_INT16, &(Shape){2, {2, 50}}, NULL);
    switch (reader) {
    case READ_NPZ: return read_array_file("x.npz", false, file, (ArrayFileSpec){0});
    case READ_NPZ_KEY: return read_array_file("x.npz", false, file, (ArrayFileSpec){.key = "a"});
    case READ_RECORDS: return read_frames(file, NULL);
    case READ_RAW_FRAMES: return read_frames(file, &frame);
    default: return read_array_file("x.npy", reader == READ_GZIPPED_NPY, file, (ArrayFileSpec){0});
    }
}

Status fuzz_npy(Bytes input)
{
    const size_t reader = take_choice(&input, READERS), version = take_choice(&input, 4);
    Text file = {0};
    if (version)
        append_record(&file, version, input);
    const Status status = read_as(reader, version ? text_bytes(&file) : input);
    text_free(&file);
    return status;
}
