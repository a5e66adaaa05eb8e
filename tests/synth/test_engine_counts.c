/* The line of sim/model/resources.c and each board's array, against the synth targets' reports. */
#include "backend/fpga/platform.h"
#include "suite.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* A row is 3% of a unit's LUTs. */
#define TOLERANCE 0.01
#define ROW_TOLERANCE 0.03

typedef struct {
    Platform platform;
    Resources counted;
} Board;

static char **report_paths;
static int board_count;

static Board read_board(int number)
{
    const char *path = report_paths[number], *file = strrchr(path, '/') + 1;
    Board board;
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(file, "."), file);
    CU_ASSERT_EQUAL_FATAL(platform_load(name, &board.platform), STATUS_OK);
    json_t *report = json_load_file(path, 0, NULL);
    CU_ASSERT_PTR_NOT_NULL_FATAL(report);
    for (Resource kind = 0; kind < RESOURCE_COUNT; kind++)
        board.counted.of[kind] = json_number_value(json_object_get(report, resource_keys[kind]));
    json_decref(report);
    return board;
}

static bool agrees(double copied, double counted, double tolerance, Resource kind, const char *what)
{
    if (fabs(copied - counted) <= tolerance * fabs(counted))
        return true;
    printf(
        "\nYosys counts %.1f %s in %s, and sim/model/resources.c %.1f: correct it, and the docs\n",
        counted, resource_names[kind], what, copied);
    return false;
}

static void the_line_has_the_counts_of_yosys(void)
{
    CU_ASSERT_FATAL(board_count > 0);
    for (int i = 0; i < board_count; i++) {
        const Board board = read_board(i);
        const Resources copied = resources_of_unit(board.platform.gemm.array_rows);
        for (Resource kind = 0; kind < RESOURCE_COUNT; kind++)
            CU_ASSERT(
                agrees(copied.of[kind], board.counted.of[kind], TOLERANCE, kind, report_paths[i]));
    }
}

/* So it holds for the heights that no board has, too. */
static void the_line_has_the_slope_of_yosys(void)
{
    Board low = {.platform.gemm.array_rows = UINT32_MAX}, high = {0};
    for (int i = 0; i < board_count; i++) {
        const Board board = read_board(i);
        if (board.platform.gemm.array_rows > ENGINE_LANES) /* it has a second panel too */
            continue;
        if (board.platform.gemm.array_rows < low.platform.gemm.array_rows)
            low = board;
        if (board.platform.gemm.array_rows > high.platform.gemm.array_rows)
            high = board;
    }
    const uint32_t rows = high.platform.gemm.array_rows - low.platform.gemm.array_rows;
    CU_ASSERT_FATAL(rows > 0);
    for (Resource kind = 0; kind < RESOURCE_COUNT; kind++)
        CU_ASSERT(agrees(resources_of_unit(9).of[kind] - resources_of_unit(8).of[kind],
                         (high.counted.of[kind] - low.counted.of[kind]) / rows, ROW_TOLERANCE, kind,
                         "a row"));
}

static void no_board_has_room_for_another_row(void)
{
    for (int i = 0; i < board_count; i++) {
        Board board = read_board(i);
        const uint32_t rows = board.platform.gemm.array_rows;
        for (Resource kind = 0; kind < RESOURCE_COUNT; kind++)
            board.counted.of[kind] +=
                resources_of_unit(rows + 1).of[kind] - resources_of_unit(rows).of[kind];
        const bool is_full =
            platform_fullest(&board.platform, board.counted).share > FULLEST_REGION;
        if (!is_full)
            printf("\nplatforms/%s.cfg has room for %u rows\n", board.platform.name, rows + 1);
        CU_ASSERT(is_full);
    }
}

int main(int count, char **arguments)
{
    report_paths = arguments + 1;
    board_count = count - 1;
    return RUN_TESTS(TEST(the_line_has_the_counts_of_yosys), TEST(the_line_has_the_slope_of_yosys),
                     TEST(no_board_has_room_for_another_row));
}
