/* Reads a board's description. Every setting but `part` is required. */
#include "backend/fpga/platform.h"

#include "config/setting.h"

#include <stdio.h>

static Status find(const Setting *group, const char *name, const Setting **setting)
{
    *setting = setting_member(group, name);
    return *setting
               ? STATUS_OK
               : FAIL_AT_SETTING(group, "`%s` is missing; add it, as in platforms/u250.cfg", name);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static Status find_group(const Setting *parent, const char *name, const char *const *names,
                         const Setting **group)
{
    TRY(find(parent, name, group));
    return read_check_group(*group, names);
}

static Status find_list(const Setting *parent, const char *name, unsigned most,
                        const Setting **list, uint32_t *count)
{
    TRY(find(parent, name, list));
    size_t length = (*list)->type == SETTING_LIST ? (*list)->children.count : 0;
    for (size_t i = 0; i < length; i++) {
        if ((*list)->children.items[i]->type != SETTING_GROUP)
            length = 0;
    }
    if (length < 1 || length > most)
        return FAIL_AT_SETTING(*list, "this must be a list of 1 to %u groups: ( { ... }, { ... } )",
                               most);
    *count = (uint32_t)length;
    return STATUS_OK;
}

static Status read_multiple(const Setting *group, const char *name, uint32_t least, uint32_t most,
                            uint32_t step, uint32_t *value)
{
    const Setting *setting;
    TRY(find(group, name, &setting));
    return setting_multiple(setting, least, most, step, value);
}

static Status read_number(const Setting *group, const char *name, uint32_t least, uint32_t most,
                          uint32_t *value)
{
    return read_multiple(group, name, least, most, 1, value);
}

/* These names reach messages and the tools' command lines, so they are plain. */
static Status read_name(const Setting *group, const char *name, bool spaces, char *to, size_t size)
{
    static const char plain[] =
        " abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    const Setting *setting;
    TRY(find(group, name, &setting));
    const char *text = setting->type == SETTING_TEXT ? setting->text : NULL;
    if (!text || !*text || strlen(text) >= size || text[strspn(text, plain + !spaces)])
        return FAIL_AT_SETTING(setting,
                               "this must be a quoted name of 1 to %zu letters, digits%s and _-.",
                               size - 1, spaces ? ", spaces" : "");
    snprintf(to, size, "%s", text);
    return STATUS_OK;
}

static Status read_memory(const Setting *root, Platform *platform)
{
    const Setting *memory, *kind;
    TRY(find_group(root, "memory", NAMES("kind", "banks", "bank_mib", "bank_mb_per_second"),
                   &memory));
    TRY(find(memory, "kind", &kind));
    const char *text = kind->text;
    if (!text || (strcmp(text, "DDR") != 0 && strcmp(text, "HBM") != 0))
        return FAIL_AT_SETTING(kind, "this must be \"DDR\" or \"HBM\"");
    snprintf(platform->memory_kind, sizeof platform->memory_kind, "%s", text);
    TRY(read_number(memory, "banks", 1, 256, &platform->banks));
    TRY(read_number(memory, "bank_mib", 32, 1U << 20, &platform->bank_mib));
    return read_number(memory, "bank_mb_per_second", 1, 1000000, &platform->bank_mb_per_second);
}

static Status read_regions(const Setting *root, Platform *platform)
{
    enum { MOST = 100000000 };
    const Setting *list;
    TRY(find_list(root, "regions", PLATFORM_MAX_REGIONS, &list, &platform->region_count));
    for (uint32_t i = 0; i < platform->region_count; i++) {
        const Setting *setting = list->children.items[i];
        BoardRegion *region = &platform->regions[i];
        TRY(read_check_group(setting, NAMES("luts", "dsps", "brams", "urams")));
        TRY(read_number(setting, "luts", 1, MOST, &region->luts));
        TRY(read_number(setting, "dsps", 0, MOST, &region->dsps));
        TRY(read_number(setting, "brams", 0, MOST, &region->brams));
        TRY(read_number(setting, "urams", 0, MOST, &region->urams));
    }
    return STATUS_OK;
}

static Status read_units(const Setting *root, Platform *platform)
{
    const Setting *list;
    TRY(find_list(root, "units", PLATFORM_MAX_UNITS, &list, &platform->unit_count));
    for (uint32_t i = 0; i < platform->unit_count; i++) {
        const Setting *setting = list->children.items[i];
        UnitPlace *unit = &platform->units[i];
        TRY(read_check_group(setting, NAMES("region", "first_bank", "banks")));
        TRY(read_number(setting, "region", 0, platform->region_count - 1, &unit->region));
        TRY(read_number(setting, "first_bank", 0, platform->banks - 1, &unit->first_bank));
        TRY(read_number(setting, "banks", 1, platform->banks - unit->first_bank, &unit->banks));
        for (uint32_t k = 0; k < i; k++) {
            const UnitPlace *other = &platform->units[k];
            if (unit->first_bank < other->first_bank + other->banks &&
                other->first_bank < unit->first_bank + unit->banks)
                return FAIL_AT_SETTING(
                    setting, "this shares a bank with units[%u]; give each unit its own", k);
        }
    }
    return STATUS_OK;
}

static Status read_kernels(const Setting *root, Platform *platform)
{
    /* Larger tiles would not fit the stack of an emulating thread. */
    enum { STEP = GEMM_TILE_STEP, LONGEST = 256 };
    const Setting *engine, *float64, *gemm;
    TRY(find_group(root, "engine", NAMES("float64"), &engine));
    TRY(find(engine, "float64", &float64));
    TRY(read_bool(engine, "float64", &platform->float64));
    GemmSizes *sizes = &platform->gemm;
    TRY(find_group(root, "gemm", NAMES("array_rows", "tile_rows", "tile_columns", "tile_depth"),
                   &gemm));
    TRY(read_number(gemm, "array_rows", FEWEST_ARRAY_ROWS, GEMM_MAX_ARRAY_ROWS,
                    &sizes->array_rows));
    TRY(read_multiple(gemm, "tile_rows", STEP, LONGEST, STEP, &sizes->tile_rows));
    TRY(read_multiple(gemm, "tile_columns", STEP, LONGEST, STEP, &sizes->tile_columns));
    return read_multiple(gemm, "tile_depth", STEP, LONGEST, STEP, &sizes->tile_depth);
}

static Status read_settings(const Setting *root, Platform *platform)
{
    const Setting *format, *pcie;
    TRY(find(root, "format", &format));
    if (format->number.integer != PLATFORM_FORMAT)
        return FAIL_AT_SETTING(format,
                               "this offload reads only format %d; use a description of that "
                               "format, or a newer offload",
                               PLATFORM_FORMAT);
    TRY(read_check_group(root, NAMES("format", "board", "shell", "part", "pcie", "memory",
                                     "regions", "clock_mhz", "units", "engine", "gemm")));
    TRY(read_name(root, "board", true, platform->board, sizeof platform->board));
    TRY(read_name(root, "shell", false, platform->shell, sizeof platform->shell));
    if (setting_member(root, "part"))
        TRY(read_name(root, "part", false, platform->part, sizeof platform->part));
    TRY(find_group(root, "pcie", NAMES("generation", "lanes"), &pcie));
    TRY(read_number(pcie, "generation", 1, 7, &platform->pcie_generation));
    TRY(read_number(pcie, "lanes", 1, 16, &platform->pcie_lanes));
    TRY(read_memory(root, platform));
    TRY(read_regions(root, platform));
    TRY(read_number(root, "clock_mhz", 10, 1000, &platform->clock_mhz));
    TRY(read_units(root, platform));
    return read_kernels(root, platform);
}

Status platform_parse(const char *text, const char *file, Platform *platform)
{
    *platform = (Platform){0};
    const char *slash = strrchr(file, '/'), *name = slash ? slash + 1 : file;
    snprintf(platform->name, sizeof platform->name, "%.*s", (int)strcspn(name, "."), name);
    SCOPED_SETTING *root = NULL;
    TRY(parse_description(text, file, &root));
    return read_settings(root, platform);
}
