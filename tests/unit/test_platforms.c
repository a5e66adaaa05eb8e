/* Boards' descriptions: the built-in ones, mistakes in a user's, and what emulation takes from one.
 */
#include "backend/fpga/fpga.h"
#include "backend/fpga/platform.h"
#include "core/file.h"
#include "suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char small_board[] =
    "format = 1;\n"
    "board = \"Test card\";\n"
    "shell = \"test_shell_1\";\n"
    "pcie = { generation = 4; lanes = 8; };\n"
    "memory = { kind = \"HBM\"; banks = 5; bank_mib = 32; bank_mb_per_second = 900; };\n"
    "regions = ({ luts = 1000; dsps = 20; brams = 30; urams = 0; });\n"
    "clock_mhz = 250;\n"
    "units = ({ region = 0; first_bank = 0; banks = 2; },\n"
    "         { region = 0; first_bank = 2; banks = 3; });\n"
    "engine = { float64 = true; };\n"
    "gemm = { array_rows = 8; tile_rows = 32; tile_columns = 64; tile_depth = 96; };";

static bool error_says(const char *text)
{
    return strstr(error_last()->message, text) != NULL;
}

static Status parse_changed(const char *old, const char *new, Platform *platform)
{
    const char *place = strstr(small_board, old);
    char text[sizeof small_board + 64];
    snprintf(text, sizeof text, "%.*s%s%s", (int)(place - small_board), small_board, new,
             place + strlen(old));
    return platform_parse(text, "test.cfg", platform);
}

static void every_built_in_board_is_read(void)
{
    Platform platform;
    int count = 0;
    for (const DeviceFile *file = platform_files; file->name; file++, count++)
        CU_ASSERT_EQUAL(platform_parse(file->content, file->name, &platform), STATUS_OK);
    CU_ASSERT(count >= 5);
    static const struct {
        const char *name, *shell;
        uint64_t gib;
    } boards[] = {{"u50", "_u50_", 8},
                  {"U55C", "_u55c_", 16},
                  {"u200", "_u200_", 64},
                  {"u250", "_u250_", 64},
                  {"u280", "_u280_", 8}};
    for (size_t i = 0; i < COUNT_OF(boards); i++) {
        CU_ASSERT_EQUAL_FATAL(platform_load(boards[i].name, &platform), STATUS_OK);
        CU_ASSERT(strstr(platform.shell, boards[i].shell) && platform.float64);
        CU_ASSERT_EQUAL(platform.banks * (platform.bank_mib * MIB), boards[i].gib * GIB);
        CU_ASSERT(platform_buffer_bytes(&platform) < 4 * GIB);
    }
    CU_ASSERT(platform_load("u25", &platform) == STATUS_INVALID && error_says("u250, u280"));
    CU_ASSERT(platform_load("", &platform) == STATUS_INVALID && error_says("no platform"));
    CU_ASSERT_EQUAL(platform_load("./absent.cfg", &platform), STATUS_INVALID);
    CU_ASSERT_EQUAL(platform_load(".", &platform), STATUS_INVALID);
}

static void every_setting_arrives(void)
{
    Platform p;
    CU_ASSERT_EQUAL(parse_changed("96; };", "96; }; # with no newline", &p), STATUS_OK);
    CU_ASSERT_EQUAL_FATAL(parse_changed("format", "\357\273\277format", &p), STATUS_OK);
    CU_ASSERT(!strcmp(p.board, "Test card") && !strcmp(p.shell, "test_shell_1"));
    CU_ASSERT(!strcmp(p.name, "test") && !*p.part);
    CU_ASSERT(p.pcie_generation == 4 && p.pcie_lanes == 8 && p.clock_mhz == 250 && p.float64);
    CU_ASSERT(!strcmp(p.memory_kind, "HBM") && p.banks == 5 && p.bank_mb_per_second == 900);
    CU_ASSERT(p.region_count == 1 && p.regions[0].luts == 1000 && p.regions[0].dsps == 20 &&
              p.regions[0].brams == 30);
    CU_ASSERT(p.unit_count == 2 && p.units[1].first_bank == 2 && p.units[1].banks == 3);
    CU_ASSERT(p.gemm.array_rows == 8 && p.gemm.tile_rows == 32 && p.gemm.tile_columns == 64 &&
              p.gemm.tile_depth == 96);
}

static void mistakes_are_placed_and_explained(void)
{
    static const struct {
        const char *old, *new;
        int line;
        const char *setting, *message;
    } mistakes[] = {
        {"format = 1;", "format = 2; novelty = 1;", 1, "format", "only format 1"},
        {"format = 1;", "", 0, "", "`format` is missing"},
        {"test_shell_1", "a shell", 3, "shell", "letters, digits and"},
        {"\"test_shell_1\"", "7", 3, "shell", "quoted name"},
        {"pcie =", "part = \"a;b\"; pcie =", 4, "part", "letters, digits and"},
        {"{ generation = 4; lanes = 8; }", "3", 4, "pcie", "expected a group"},
        {"lanes = 8;", "", 4, "pcie", "`lanes` is missing"},
        {"HBM", "SRAM", 5, "memory.kind", "\"DDR\" or \"HBM\""},
        {"dsps", "dsp", 6, "regions[0].dsp", "did you mean \"dsps\""},
        {"({ luts = 1000; dsps = 20; brams = 30; urams = 0; })", "()", 6, "regions", "1 to 8"},
        {"250", "250.5", 7, "clock_mhz", "whole number"},
        {"250", "fast", 7, "clock_mhz", "whole number"},
        {"clock_mhz", "@include \"other.cfg\"\nclock_mhz", 7, "", "one file"},
        {"250", "4294967546", 7, "clock_mhz", "from 10 to 1000"},
        {"250", "0x1000000FA", 7, "clock_mhz", "from 10 to 1000"},
        {"= 250", "/* = */ \"250\"", 7, "", "expected = after clock_mhz"},
        {"region = 0", "region = 1", 8, "units[0].region", "from 0 to 0"},
        {"first_bank = 2", "first_bank = 1", 9, "units[1]", "shares a bank with units[0]"},
        {"banks = 3", "banks = 4", 9, "units[1].banks", "from 1 to 3"},
        {"true", "1", 10, "engine.float64", "true or false"},
        {"array_rows = 8", "array_rows = 7", 11, "gemm.array_rows", "8 to 19"},
        {"array_rows = 8", "array_rows = 20", 11, "gemm.array_rows", "8 to 19"},
        {"= 96", "= 100", 11, "gemm.tile_depth", "multiple of 32"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        Platform platform;
        const Error *error = error_last();
        const bool right =
            parse_changed(mistakes[i].old, mistakes[i].new, &platform) == STATUS_INVALID &&
            !strcmp(error->file, "test.cfg") && error->line == mistakes[i].line &&
            !strcmp(error->setting, mistakes[i].setting) && error_says(mistakes[i].message);
        if (!right)
            printf("\n%s: line %d, %s: %s\n", mistakes[i].new, error->line, error->setting,
                   error->message);
        CU_ASSERT(right);
    }
}

static Device *open_as(const char *platform)
{
    Device *device = NULL;
    CU_ASSERT_EQUAL_FATAL(fpga_backend.open("emu", &(DeviceOptions){.platform = platform}, &device),
                          STATUS_OK);
    return device;
}

static void emulation_is_the_stock_design(void)
{
    Device *device = open_as("u250");
    CU_ASSERT(device->queue_count == 6 && device->has_float64);
    CU_ASSERT(strstr(device->notice, "3 compute units") && strstr(device->info.name, "U250"));
    CU_ASSERT_STRING_EQUAL(device->info.blocks.names[3], "16x16");
    CU_ASSERT_STRING_EQUAL(device->info.blocks.names[4], "19x16");
    fpga_backend.close(device);
    device = open_as("u50");
    CU_ASSERT_EQUAL(device->max_buffer_bytes, 256 * MIB); /* a bank */
    fpga_backend.close(device);
    CU_ASSERT_EQUAL(fpga_backend.open("emu", &(DeviceOptions){.platform = "u1"}, &device),
                    STATUS_INVALID);
}

static void emulation_keeps_to_the_banks(void)
{
    char path[] = "/tmp/offload-board-XXXXXX";
    close(mkstemp(path));
    CU_ASSERT_EQUAL(file_replace(path, small_board, strlen(small_board), false), STATUS_OK);
    Device *device = open_as(path);
    unlink(path);
    /* A unit's two queues split its memory. */
    CU_ASSERT(device->has_float64 && device->max_buffer_bytes == 24 * MIB);
    CU_ASSERT_EQUAL(device->memory_bytes, 2 * 48 * MIB);
    CU_ASSERT_STRING_EQUAL(device->info.blocks.names[2], "8x16");
    Buffer *first = NULL, *second = NULL, *elsewhere = NULL;
    CU_ASSERT_EQUAL(fpga_backend.allocate(device, 0, BUFFER_DEVICE, 25 * MIB, &first),
                    STATUS_FAILED);
    CU_ASSERT_EQUAL(fpga_backend.allocate(device, 0, BUFFER_DEVICE, 24 * MIB, &first), STATUS_OK);
    CU_ASSERT_EQUAL(fpga_backend.allocate(device, 0, BUFFER_DEVICE, 17 * MIB, &second),
                    STATUS_FAILED);
    CU_ASSERT(error_says("compute unit 0") && error_says("--device-memory"));
    CU_ASSERT_EQUAL(fpga_backend.allocate(device, 1, BUFFER_DEVICE, 17 * MIB, &elsewhere),
                    STATUS_OK);
    fpga_backend.free(device, first);
    CU_ASSERT_EQUAL(fpga_backend.allocate(device, 0, BUFFER_DEVICE, 17 * MIB, &second), STATUS_OK);
    fpga_backend.free(device, second);
    fpga_backend.free(device, elsewhere);
    fpga_backend.close(device);
}

int main(void)
{
    unsetenv("OFFLOAD_FPGA_FLOAT64");
    return RUN_TESTS(TEST(every_built_in_board_is_read), TEST(every_setting_arrives),
                     TEST(mistakes_are_placed_and_explained), TEST(emulation_is_the_stock_design),
                     TEST(emulation_keeps_to_the_banks));
}
