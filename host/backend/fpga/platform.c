#include "backend/fpga/platform.h"

#include "core/file.h"

#include <stdio.h>
#include <strings.h>

#define LONGEST_FILE MIB
/* Kept back from each unit's banks, for its commands and scratch memory. */
#define RESERVED_BYTES (16 * MIB)
/* XRT's buffers stay under 4 GiB. */
#define LARGEST_BUFFER (4 * GIB - 4 * KIB)
#define MOST_OVERSTATED 1.25
#define FLIP_FLOPS_PER_LUT 2

static Status load_built_in(const char *name, Platform *platform)
{
    SCOPED_TEXT choices = {0};
    for (const DeviceFile *file = platform_files; file->name; file++) {
        const size_t length = strlen(file->name) - strlen(".cfg");
        if (strlen(name) == length && strncasecmp(name, file->name, length) == 0)
            return platform_parse(file->content, file->name, platform);
        text_printf(&choices, "%.*s, ", (int)length, file->name);
    }
    return FAIL(STATUS_INVALID,
                "there is no platform \"%.40s\"; use %sor the path of a board's "
                "description, such as ./board.cfg",
                name, text_string(&choices));
}

Status platform_load(const char *name, Platform *platform)
{
    if (!strpbrk(name, "/."))
        return load_built_in(name, platform);
    SCOPED_TEXT text = {0};
    TRY(file_read_all(name, LONGEST_FILE, &text));
    return platform_parse(text_string(&text), name, platform);
}

uint64_t platform_unit_bytes(const Platform *platform, uint32_t unit)
{
    return platform->units[unit].banks * (platform->bank_mib * MIB) - RESERVED_BYTES;
}

uint64_t platform_buffer_bytes(const Platform *platform)
{
    uint64_t bytes = min_u64(platform->bank_mib * MIB, LARGEST_BUFFER);
    for (uint32_t unit = 0; unit < platform->unit_count; unit++)
        bytes = min_u64(bytes, platform_unit_bytes(platform, unit));
    return bytes;
}

Design platform_design(const Platform *platform)
{
    Design design = {
        .pcie_generation = platform->pcie_generation,
        .pcie_lanes = platform->pcie_lanes,
        .units = platform->unit_count,
        .clock_mhz = platform->clock_mhz,
        .bank_mb_per_second = platform->bank_mb_per_second,
    };
    snprintf(design.name, sizeof design.name, "%s", platform->name);
    snprintf(design.board, sizeof design.board, "%s", platform->board);
    return design;
}

Resources platform_region_resources(const Platform *platform, uint32_t region)
{
    const BoardRegion *room = &platform->regions[region];
    return (Resources){
        {room->luts, FLIP_FLOPS_PER_LUT * room->luts, room->dsps, room->brams, room->urams}};
}

Status platform_check_regions(const Platform *described, const Platform *real)
{
    for (uint32_t unit = 0; unit < described->unit_count; unit++) {
        const uint32_t region = described->units[unit].region;
        if (region >= real->region_count)
            return FAIL(STATUS_INVALID, "it has a compute unit in region %u, and there are only %u",
                        region, real->region_count);
        const Resources claimed = platform_region_resources(described, region);
        const Resources left = platform_region_resources(real, region);
        for (Resource kind = 0; kind < RESOURCE_COUNT; kind++) {
            if (claimed.of[kind] > MOST_OVERSTATED * left.of[kind])
                return FAIL(
                    STATUS_INVALID,
                    "it has a compute unit in region %u, where it counts on %.0f %s and the "
                    "shell leaves %.0f",
                    region, claimed.of[kind], resource_names[kind], left.of[kind]);
        }
    }
    return STATUS_OK;
}

static Fullness fullness_of(const Platform *platform, uint32_t region, Resources unit)
{
    const Resources all = platform_region_resources(platform, region);
    uint32_t units = 0;
    for (uint32_t i = 0; i < platform->unit_count; i++)
        units += platform->units[i].region == region;
    Fullness fullness = {.region = region};
    for (Resource kind = 0; units && kind < RESOURCE_COUNT; kind++) {
        const double share = units * unit.of[kind] / all.of[kind];
        if (share > fullness.share)
            fullness = (Fullness){share, region, kind};
    }
    return fullness;
}

Fullness platform_fullest(const Platform *platform, Resources unit)
{
    Fullness fullest = {0};
    for (uint32_t region = 0; region < platform->region_count; region++) {
        const Fullness fullness = fullness_of(platform, region, unit);
        if (fullness.share > fullest.share)
            fullest = fullness;
    }
    return fullest;
}

static void append_numbers(Text *text, Resources resources)
{
    for (Resource kind = 0; kind < RESOURCE_COUNT; kind++)
        text_printf(text, " %10.10g", resources.of[kind]);
}

void platform_append_fit(Text *text, const Platform *platform, Resources unit)
{
    text_printf(text, "A compute unit of the %s, with an array of %ux%d\n%-12s", platform->board,
                platform->gemm.array_rows, ENGINE_LANES, "");
    for (Resource kind = 0; kind < RESOURCE_COUNT; kind++)
        text_printf(text, " %10s", resource_names[kind]);
    text_printf(text, "\n%-12s", "unit");
    append_numbers(text, unit);
    text_append(text, "  device/rtl, as Yosys counts it");
    for (uint32_t region = 0; region < platform->region_count; region++) {
        const Fullness fullness = fullness_of(platform, region, unit);
        text_printf(text, "\nregion %-5u", region);
        append_numbers(text, platform_region_resources(platform, region));
        if (fullness.share > 0)
            text_printf(text, "  %.1f%% of its %s%s", 100 * fullness.share,
                        resource_names[fullness.resource],
                        fullness.share > FULLEST_REGION ? ", and may not route" : "");
    }
    text_append(text, "\n");
}

static bool is_release(const char *word, size_t length)
{
    return length == 6 && strspn(word, "0123456789") >= length;
}

/* Moves to the next word that both kinds of name have, and gives its length; 0 at the end. */
static size_t next_word(const char **name)
{
    for (;;) {
        *name += strspn(*name, "_");
        const size_t length = strcspn(*name, "_");
        if (strncmp(*name, "base_", length + 1) != 0 && strncmp(*name, "shell_", length + 1) != 0)
            return length;
        *name += length;
    }
}

bool shell_matches(const char *running, const char *built_for)
{
    for (;;) {
        const size_t length = next_word(&running), other = next_word(&built_for);
        if (length == 0)
            return other == 0 || is_release(built_for, other);
        if (length != other || strncmp(running, built_for, length) != 0)
            return false;
        running += length;
        built_for += length;
    }
}

/* By their first two words: xilinx_u250. */
static bool is_same_board(const char *a, const char *b)
{
    const char *model = strchr(a, '_');
    return model && strncmp(a, b, (size_t)(model - a) + strcspn(model + 1, "_") + 2) == 0;
}

bool shell_find_platform(const char *name, Platform *platform)
{
    for (const DeviceFile *file = platform_files; file->name; file++) {
        if (platform_parse(file->content, file->name, platform) == STATUS_OK &&
            shell_matches(name, platform->shell))
            return true;
    }
    return false;
}

void shell_append_advice(Text *text, const char *running, bool emulation)
{
    /* The card that XRT makes up where it finds no emconfig.json. */
    if (emulation && strstr(running, "pcie-hw-em")) {
        text_append(text, "set EMCONFIG_PATH to the folder of the emconfig.json that a hw_emu "
                          "build writes");
        return;
    }
    Platform platform;
    if (shell_find_platform(running, &platform)) {
        text_printf(text, "build one with `cmake --build build --target bitstream-%s`%s",
                    platform.name,
                    emulation ? ", configured with -DOFFLOAD_BITSTREAM_TARGET=hw_emu" : "");
        return;
    }
    for (const DeviceFile *file = platform_files; file->name; file++) {
        if (platform_parse(file->content, file->name, &platform) == STATUS_OK &&
            is_same_board(running, platform.shell)) {
            text_printf(text,
                        "load the shell of %s with `xbmgmt program`, or name this card's Vitis "
                        "platform in a copy of platforms/%s and build that",
                        platform.shell, file->name);
            return;
        }
    }
    text_append(text,
                "describe the board in a file of platforms/ and build it, as docs/fpga.md shows");
}
