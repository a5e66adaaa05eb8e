/* .npy headers that NumPy itself no longer writes, damaged ones, and the ones written here. */
#include "suite.h"

#include "io/array_file.h"
#include "io/npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char path[] = "/tmp/offload-npy-XXXXXX";

/* A file whose data starts at `offset`, with `bytes` of it. */
static Text npy_file(int version, const char *dict, size_t offset, size_t bytes)
{
    const size_t preamble = version == 1 ? 10 : 12, length = offset - preamble;
    const char numbers[] = {(char)version,        0, (char)length, (char)(length >> 8),
                            (char)(length >> 16), 0};
    Text file = {0};
    text_append(&file, "\x93NUMPY");
    text_append_bytes(&file, numbers, preamble - file.length);
    text_printf(&file, "%-*s\n%*s", (int)length - 1, dict, (int)bytes, "");
    return file;
}

static Status describe(Tensor *array)
{
    ArrayFile file;
    TRY(array_file_open(&(ArrayFileSpec){.path = path}, (Poll){0}, &file));
    *array = file.array;
    array_file_close(&file);
    return STATUS_OK;
}

static Status open_bytes(const char *bytes, size_t length, Tensor *array)
{
    TRY(file_replace(path, bytes, length, false));
    return describe(array);
}

static Status open_dict(int version, const char *dict, size_t offset, size_t bytes, Tensor *array)
{
    Text file = npy_file(version, dict, offset, bytes);
    const Status status = open_bytes(file.data, file.length, array);
    text_free(&file);
    return status;
}

static void every_version_and_offset_is_read(void)
{
    static const size_t offsets[] = {80, 83, 128, 4096, 70000};
    for (int version = 1; version <= 3; version++) {
        for (size_t i = 0; i < COUNT_OF(offsets) - (version == 1); i++) {
            Tensor array = {0};
            CU_ASSERT_EQUAL(open_dict(version,
                                      "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }",
                                      offsets[i], 24, &array),
                            STATUS_OK);
            CU_ASSERT_EQUAL(array.offset, offsets[i]);
            CU_ASSERT(array.dtype == DTYPE_FLOAT32 && array.strides[0] == 12 &&
                      array.strides[1] == 4);
        }
    }
}

static void other_writers_spellings_are_read(void)
{
    Tensor array = {0};
    CU_ASSERT_EQUAL(
        open_dict(1, "{\"shape\":(2L,3L),u'fortran_order':True,'descr':u'>c16'}", 128, 96, &array),
        STATUS_OK);
    CU_ASSERT(array.dtype == DTYPE_COMPLEX128 && array.swapped);
    CU_ASSERT(array.shape.rank == 2 && array.strides[0] == 16 && array.strides[1] == 32);
    CU_ASSERT_EQUAL(
        open_dict(1, "{'descr': '>u1', 'fortran_order': False, 'shape': ()}", 128, 1, &array),
        STATUS_OK);
    CU_ASSERT(array.dtype == DTYPE_UINT8 && !array.swapped && array.shape.rank == 0);
}

static void wrong_headers_are_refused_by_name(void)
{
    static const char *const cases[][3] = {
        {"'|O'", "(1,)", "object array"},
        {"[('x', '<f4')]", "(1,)", "structured"},
        {"'|V2'", "(1,)", "untyped"},
        {"'<U3'", "(1,)", "text"},
        {"'<M8[ns]'", "(1,)", "dates"},
        {"'<f16'", "(1,)", "<f16"},
        {"'<'", "(1,)", "dtype <"},
        {"'<f4'", "(17,)", "truncated"},
        {"'<f4'", "(-1,)", "damaged"},
        {"'<f4'", "(1 2)", "damaged"},
        {"'<f4'", "(1,1,1,1,1,1,1,1,1)", "more than 8"},
        {"'<f4'", "(4294967296, 4294967296)", "too large"},
        {"'<f4'", "(18446744073709551617,)", "too large"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char dict[128];
        snprintf(dict, sizeof dict, "{'descr': %s, 'fortran_order': False, 'shape': %s}",
                 cases[i][0], cases[i][1]);
        Tensor array;
        CU_ASSERT_EQUAL(open_dict(1, dict, 128, 64, &array), STATUS_INVALID);
        CU_ASSERT_PTR_NOT_NULL(strstr(error_last()->message, cases[i][2]));
        CU_ASSERT_PTR_NOT_NULL(strstr(error_last()->message, path));
    }
}

static void a_file_cut_anywhere_is_refused(void)
{
    Text file = npy_file(2, "{'descr': '<f4', 'fortran_order': False, 'shape': (2,)}", 80, 8);
    Tensor array;
    for (size_t length = 0; length <= file.length; length++) {
        CU_ASSERT_EQUAL(open_bytes(file.data, length, &array),
                        length < file.length ? STATUS_INVALID : STATUS_OK);
    }
    text_free(&file);
}

static void written_headers_read_back(void)
{
    const Shape shapes[] = {{0}, {1, {5}}, {8, {0, 1 << 20, 1 << 20, 1000, 1, 1, 1, 1}}};
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        for (size_t i = 0; i < COUNT_OF(shapes); i++) {
            PendingFile file;
            Tensor written = {0}, found = {0};
            CU_ASSERT_EQUAL_FATAL(pending_file_open(&file, path), STATUS_OK);
            CU_ASSERT_EQUAL(npy_begin(&file, dtype, &shapes[i], false, &written), STATUS_OK);
            CU_ASSERT_EQUAL(pending_file_commit(&file, false), STATUS_OK);
            CU_ASSERT_EQUAL_FATAL(describe(&found), STATUS_OK);
            CU_ASSERT(found.dtype == dtype && shape_equal(&found.shape, &shapes[i]));
            CU_ASSERT(found.offset == written.offset && found.offset % 64 == 0);
        }
    }
}

int main(void)
{
    const int fd = mkstemp(path);
    if (fd < 0)
        return 1;
    close(fd);
    const int status =
        RUN_TESTS(TEST(every_version_and_offset_is_read), TEST(other_writers_spellings_are_read),
                  TEST(wrong_headers_are_refused_by_name), TEST(a_file_cut_anywhere_is_refused),
                  TEST(written_headers_read_back));
    unlink(path);
    return status;
}
