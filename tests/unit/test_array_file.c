/* What the command cannot show of the file readers: rounding, polling, descriptors, text cells. */
#include "core/file.h"
#include "core/philox.h"
#include "io/array_file.h"
#include "io/csv.h"
#include "suite.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char path[64];

/* Makes `path` name a file of `count` copies of the text. The caller closes it. */
static int make_file(const char *text, uint64_t count)
{
    Text content = {0};
    for (uint64_t i = 0; i < count; i++)
        text_append(&content, text);
    int fd = -1;
    CU_ASSERT_EQUAL(file_open_temporary(NULL, &fd), STATUS_OK);
    CU_ASSERT_EQUAL(file_write_at(fd, "test", content.data, content.length, 0), STATUS_OK);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    text_free(&content);
    return fd;
}

static bool reads_as_strtod(const char *cell)
{
    CellValue value;
    cell_value(cell, 0, &value);
    return value.kind == CELL_REAL && value.real == strtod(cell, NULL);
}

static void numbers_are_rounded_correctly(void)
{
    const PhiloxStream stream = philox_stream(1, "cells", 1, 1);
    int wrong = 0;
    for (uint64_t i = 0; i < 100000; i++) {
        uint32_t words[4];
        philox_fill(&stream, 4 * i, 4, words);
        const uint64_t digits = (uint64_t)words[0] << 32 | words[1];
        char cell[64];
        snprintf(cell, sizeof cell, "%" PRIu64 "e%d", digits >> words[2] % 64,
                 (int)(words[3] % 70) - 35);
        wrong += !reads_as_strtod(cell);
        /* Halfway between two doubles, and to either side of that. */
        snprintf(cell, sizeof cell, "%" PRIu64 ".%d", digits >> 11 | (uint64_t)1 << 52,
                 499 + (int)(i % 3));
        wrong += !reads_as_strtod(cell);
    }
    CU_ASSERT_EQUAL(wrong, 0);
    const char *const extremes[] = {"4.9e-324",
                                    "1e999",
                                    "1e-99999999999999999999",
                                    "5.",
                                    ".5",
                                    "18446744073709551616",
                                    "0.1000000000000000055511151231257827"};
    for (size_t i = 0; i < COUNT_OF(extremes); i++)
        CU_ASSERT(reads_as_strtod(extremes[i]));
}

static bool reads_as(const char *table, const char *setting, DType dtype, const void *expected,
                     size_t size)
{
    const int fd = make_file(table, 1);
    ArrayFile file;
    const ArrayFileSpec spec = {.path = path, .dtype = setting};
    const bool same = array_file_open(&spec, (Poll){0}, &file) == STATUS_OK &&
                      file.array.dtype == dtype && tensor_bytes(&file.array) == size &&
                      memcmp(file.array.data, expected, size) == 0;
    array_file_close(&file);
    close(fd);
    return same;
}

#define READS_AS(table, setting, dtype, Type, ...)                                                 \
    CU_ASSERT(reads_as(table, setting, dtype, (Type[]){__VA_ARGS__}, sizeof((Type[]){__VA_ARGS__})))

static void integers_keep_all_their_bits(void)
{
    READS_AS("t\n1700000000123456789\n1700000000123456790\n", NULL, DTYPE_INT64, int64_t,
             1700000000123456789, 1700000000123456790);
    READS_AS("-9223372036854775808 9007199254740993\n", NULL, DTYPE_INT64, int64_t, INT64_MIN,
             9007199254740993);
    READS_AS("1 18446744073709551615\n", NULL, DTYPE_UINT64, uint64_t, 1, UINT64_MAX);
    READS_AS("9007199254740993.000000 -1.700000000123456789e18 1200e-2 0.0e99\n", "int64",
             DTYPE_INT64, int64_t, 9007199254740993, -1700000000123456789, 12, 0);
    READS_AS("18446744073709551615.0\n", "uint64", DTYPE_UINT64, uint64_t, UINT64_MAX);
}

static void a_type_follows_how_the_cells_are_written(void)
{
    READS_AS("True FALSE\n", NULL, DTYPE_BOOL, bool, true, false);
    READS_AS("True 2\n", NULL, DTYPE_INT64, int64_t, 1, 2);
    READS_AS("1 2.0\n", NULL, DTYPE_FLOAT64, double, 1, 2);
    READS_AS("9223372036854775808 -1 36893488147419103232\n", NULL, DTYPE_FLOAT64, double, 0x1p63,
             -1, 0x1p65);
    READS_AS("9007199254740993 0.5\n", "float64", DTYPE_FLOAT64, double, 0x1p53, 0.5);
}

static Status stop_at_zero(void *countdown)
{
    return --*(int *)countdown == 0 ? FAIL(STATUS_STOPPED, "stopped") : STATUS_OK;
}

static void a_poll_stops_the_work_and_leaves_nothing_open(void)
{
    const int fd = make_file("1,2,3,4\n", 100000);
    const ArrayFileSpec spec = {.path = path};
    ArrayFile file;
    CU_ASSERT_EQUAL_FATAL(array_file_open(&spec, (Poll){0}, &file), STATUS_OK);
    const int source_fd = file.source_fd, temporary_fd = file.array.fd;
    CU_ASSERT(file.array.kind == STORAGE_FILE && temporary_fd != source_fd);
    CU_ASSERT_EQUAL(file.source.st_size, 800000);
    array_file_close(&file);

    int countdown = 20;
    CU_ASSERT_EQUAL(array_file_open(&spec, (Poll){stop_at_zero, &countdown}, &file),
                    STATUS_STOPPED);
    CU_ASSERT_EQUAL(countdown, 0);
    CU_ASSERT(fcntl(source_fd, F_GETFD) < 0 && fcntl(temporary_fd, F_GETFD) < 0);
    close(fd);
}

static void a_reader_gives_names_and_labels(void)
{
    const char table[] = "size;\"Esp\xE8"
                         "ce\"\n1,5;\"a \"\"b\"\"\nc\"\n\n2;d\n";
    const ByteSource source = {.fd = make_file(table, 1), .name = "t", .size = strlen(table)};
    CsvReader reader;
    CellValue value = {0};
    CU_ASSERT_EQUAL_FATAL(csv_open(&source, &(CsvOptions){.encoding = "latin1"}, &reader),
                          STATUS_OK);
    SCOPED_MEMORY CsvColumns found = {0};
    CU_ASSERT_EQUAL_FATAL(
        csv_find_columns(&reader, (const char *[]){"Esp\xC3\xA8\x63\x65"}, 1, false, &found),
        STATUS_OK);
    const size_t label = found.items[0];
    CU_ASSERT(label == 1 && reader.layout.columns[1].is_text && !reader.layout.columns[0].is_text);
    CU_ASSERT_EQUAL_FATAL(csv_next_row(&reader), STATUS_OK);
    CU_ASSERT_STRING_EQUAL(reader.cells.items[label], "a \"b\"\nc");
    CU_ASSERT(csv_number(&reader, 0, &value) == STATUS_OK && value.real == 1.5);
    CU_ASSERT(csv_next_row(&reader) == STATUS_OK && reader.line == 5);
    CU_ASSERT(csv_next_row(&reader) == STATUS_OK && reader.cells.count == 0);
    csv_close(&reader);
    close(source.fd);
}

int main(void)
{
    return RUN_TESTS(TEST(numbers_are_rounded_correctly), TEST(integers_keep_all_their_bits),
                     TEST(a_type_follows_how_the_cells_are_written),
                     TEST(a_poll_stops_the_work_and_leaves_nothing_open),
                     TEST(a_reader_gives_names_and_labels));
}
