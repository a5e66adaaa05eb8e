/* Frames from a pipe whose writer takes its time. */
#include "suite.h"

#include "io/frame_reader.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <unistd.h>

static int ends[2];

static void ignore(int number)
{
    (void)number;
}

static FrameReader open_pipe(const Tensor *raw, int flags)
{
    CU_ASSERT_EQUAL(pipe2(ends, flags), 0);
    return (FrameReader){.fd = ends[0], .raw = raw};
}

static void put(const void *bytes, size_t length)
{
    CU_ASSERT_EQUAL(write(ends[1], bytes, length), (ssize_t)length);
}

static FrameOutcome next(FrameReader *reader)
{
    FrameOutcome outcome = FRAME_END;
    CU_ASSERT_EQUAL(frame_reader_next(reader, &outcome), STATUS_OK);
    return outcome;
}

static void expect_end(FrameReader *reader)
{
    close(ends[1]);
    CU_ASSERT_EQUAL(next(reader), FRAME_END);
    close(ends[0]);
    frame_reader_free(reader);
}

static void a_signal_at_any_byte_loses_nothing(void)
{
    static const char record[] = "\x93NUMPY\1\0\x36\0"
                                 "{'descr': '|u1', 'fortran_order':False, 'shape': (3,)}"
                                 "abc";
    for (int blocking = 0; blocking < 2; blocking++) {
        FrameReader reader = open_pipe(NULL, blocking ? 0 : O_NONBLOCK);
        for (size_t i = 0; i < sizeof record - 1; i++) {
            CU_ASSERT_EQUAL(next(&reader), FRAME_INTERRUPTED);
            put(record + i, 1);
        }
        CU_ASSERT_EQUAL_FATAL(next(&reader), FRAME_READY);
        CU_ASSERT_EQUAL(tensor_bytes(&reader.frame), 3);
        CU_ASSERT_EQUAL(memcmp(reader.frame.data, "abc", 3), 0);
        expect_end(&reader);
    }
}

static void one_read_takes_every_frame_that_has_arrived(void)
{
    const Tensor raw = tensor_in_memory(DTYPE_UINT8, &(Shape){1, {2}}, NULL);
    FrameReader reader = open_pipe(&raw, 0);
    put("aabbc", 5);
    CU_ASSERT_EQUAL_FATAL(next(&reader), FRAME_READY);
    const char *buffer = reader.buffer;
    int waiting = -1;
    ioctl(ends[0], FIONREAD, &waiting);
    CU_ASSERT_EQUAL(waiting, 0);
    CU_ASSERT_EQUAL_FATAL(next(&reader), FRAME_READY);
    CU_ASSERT_EQUAL(memcmp(reader.frame.data, "bb", 2), 0);
    put("d", 1);
    CU_ASSERT_EQUAL_FATAL(next(&reader), FRAME_READY);
    CU_ASSERT_EQUAL(memcmp(reader.frame.data, "cd", 2), 0);
    CU_ASSERT_PTR_EQUAL(reader.frame.data, buffer);
    expect_end(&reader);
}

static void a_large_frame_goes_through_a_file(void)
{
    enum { PIECES = 64, PIECE = 4096 };
    const Tensor raw = tensor_in_memory(DTYPE_UINT8, &(Shape){2, {PIECES, PIECE}}, NULL);
    FrameReader reader = open_pipe(&raw, 0);
    char piece[PIECE];
    for (int i = 0; i < PIECES; i++) {
        CU_ASSERT_EQUAL(next(&reader), FRAME_INTERRUPTED);
        put(memset(piece, i, PIECE), PIECE);
    }
    CU_ASSERT_EQUAL_FATAL(next(&reader), FRAME_READY);
    CU_ASSERT_EQUAL_FATAL(reader.frame.kind, STORAGE_FILE);
    CU_ASSERT(reader.capacity < tensor_bytes(&raw));
    for (int i = 0; i < PIECES; i++) {
        CU_ASSERT_EQUAL(pread(reader.frame.fd, piece, PIECE, (off_t)i * PIECE), PIECE);
        CU_ASSERT(piece[0] == i && piece[PIECE - 1] == i);
    }
    expect_end(&reader);
}

int main(void)
{
    /* Every wait is interrupted within a millisecond. */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    return RUN_TESTS(TEST(a_signal_at_any_byte_loses_nothing),
                     TEST(one_read_takes_every_frame_that_has_arrived),
                     TEST(a_large_frame_goes_through_a_file));
}
