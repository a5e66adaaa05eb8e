/* A new figure needs a line in one of the tables here, and its value in tunings/common.cfg. */
#include "backend/gpu/tuning.h"

#include <stddef.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_MEMBERS = 32 };

typedef struct Figure {
    const char *name; /* NULL ends a table */
    enum {
        KIND_NUMBER,
        KIND_POWER,
        KIND_PAIR,
        KIND_FLAG,
        KIND_TENSOR_CORES,
        KIND_GROUP,
        KIND_ELSEWHERE
    } kind;
    size_t offset; /* in the struct that its table describes */
    uint32_t least, most, step;
    const struct Figure *members;
} Figure;

/* Does not compile if the member has another type. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define PLACE(Struct, member, Type) _Generic(((Struct *)0)->member, Type : offsetof(Struct, member))

/* clang-format off */
#define MULTIPLE(name, Struct, member, least, most, step) \
    {name, KIND_NUMBER, PLACE(Struct, member, uint32_t), least, most, step, NULL}
#define NUMBER(name, Struct, member, least, most) MULTIPLE(name, Struct, member, least, most, 1)
/* A power of two, or 0 if that is the least. */
#define POWER(name, Struct, member, least, most) \
    {name, KIND_POWER, PLACE(Struct, member, uint32_t), least, most, 1, NULL}
#define PAIR(name, Struct, member, least, most) \
    {name, KIND_PAIR, PLACE(Struct, member, Sides), least, most, 1, NULL}
#define FLAG(name, Struct, member) {name, KIND_FLAG, PLACE(Struct, member, bool), 0, 0, 0, NULL}
#define GROUP(name, Struct, member, table) \
    {name, KIND_GROUP, offsetof(Struct, member), 0, 0, 0, table}
/* clang-format on */

static const Figure formula_figures[] = {
    POWER("lanes", KernelShape, lanes, 4, 16),
    POWER("group_size", KernelShape, group_size, 1, 1024),
    POWER("most_steps", KernelShape, most_steps, 1, 8),
    FLAG("rare_lanes_take_turns", KernelShape, rare_lanes_take_turns),
    NUMBER("fetched_bytes", KernelShape, fetched_bytes, 0, 1024),
    NUMBER("unrolled_instructions", KernelShape, unrolled_instructions, 0, 4096),
    {0},
};

static const Figure tile_figures[] = {
    MULTIPLE("rows", TileLimits, rows, TILE_STEP, 512, TILE_STEP),
    MULTIPLE("columns", TileLimits, columns, TILE_STEP, 8192, TILE_STEP),
    POWER("flat_columns", TileLimits, flat_columns, TILE_STEP, 1 << 20),
    POWER("streaming_flat_columns", TileLimits, streaming_flat_columns, 0, 1 << 20),
    NUMBER("fewest_flat_tiles", TileLimits, fewest_flat_tiles, 0, 1 << 20),
    POWER("tall_rows", TileLimits, tall_rows, 0, 4096),
    POWER("tall_columns", TileLimits, tall_columns, TILE_STEP, 8192),
    NUMBER("fewest_tall_tiles", TileLimits, fewest_tall_tiles, 0, 1 << 20),
    {0},
};

static const Figure shape_figures[] = {
    PAIR("block", ProductShape, block, 1, 32),
    PAIR("items", ProductShape, items, 1, 1024),
    PAIR("passes", ProductShape, passes, 1, 64),
    POWER("lanes", ProductShape, lanes, 4, 16),
    NUMBER("depth", ProductShape, depth, 0, 256), /* gpu_product_shape_fault has the rest */
    NUMBER("stages", ProductShape, stages, 2, 8),
    NUMBER("registers", ProductShape, registers, 0, 255),
    {0},
};

static const Figure product_figures[] = {
    NUMBER("multiply_adds_per_unit", ProductTuning, multiply_adds_per_unit, 4096, INT32_MAX),
    FLAG("specialised", ProductTuning, specialised),
    {.name = "tensor_cores",
     .kind = KIND_TENSOR_CORES,
     .offset = PLACE(ProductTuning, tensor_cores, uint32_t)},
    NUMBER("jobs", ProductTuning, jobs, 1, MOST_PRODUCT_JOBS),
    POWER("most_slices", ProductTuning, most_slices, 1, 256),
    NUMBER("sliced_slowdown", ProductTuning, sliced_slowdown, 0, 1 << 20),
    NUMBER("launch_cost", ProductTuning, launch_cost, 0, INT32_MAX),
    GROUP("block_4x4", ProductTuning, shapes[SHAPE_4X4], shape_figures),
    GROUP("block_8x8", ProductTuning, shapes[SHAPE_8X8], shape_figures),
    GROUP("tuned", ProductTuning, shapes[SHAPE_TUNED], shape_figures),
    GROUP("direct", ProductTuning, shapes[SHAPE_DIRECT], shape_figures),
    GROUP("tensor_small", ProductTuning, shapes[SHAPE_TENSOR_SMALL], shape_figures),
    GROUP("tensor", ProductTuning, shapes[SHAPE_TENSOR], shape_figures),
    {0},
};

static const Figure all_figures[] = {
    GROUP("formulas", GpuTuning, shape, formula_figures),
    GROUP("tiles", GpuTuning, tile_limits, tile_figures),
    FLAG("merges_on_device", GpuTuning, merges_on_device),
    GROUP("products", GpuTuning, products, product_figures),
    {.name = "base", .kind = KIND_ELSEWHERE},
    {0},
};

const char *tuning_shape_path(ShapeName name)
{
    static const char *const paths[SHAPE_COUNT] = {[SHAPE_4X4] = "products.block_4x4",
                                                   [SHAPE_8X8] = "products.block_8x8",
                                                   [SHAPE_TUNED] = "products.tuned",
                                                   [SHAPE_DIRECT] = "products.direct",
                                                   [SHAPE_TENSOR_SMALL] = "products.tensor_small",
                                                   [SHAPE_TENSOR] = "products.tensor"};
    return paths[name];
}

static Status read_power(Node node, const Figure *figure, uint32_t *value)
{
    if (node_read_multiple(node, figure->least, figure->most, 1, value) == STATUS_OK &&
        (*value & (*value - 1)) == 0)
        return STATUS_OK;
    return REFUSE(node, "this must be %sa power of two from %u to %u",
                  figure->least ? "" : "0, or ", figure->least ? figure->least : 1, figure->most);
}

static Status read_pair(Node node, const Figure *figure, Sides *sides)
{
    if (!config_setting_is_array(node) || config_setting_length(node) != 2)
        return REFUSE(node, "this must be two whole numbers: [rows, columns]");
    TRY(node_read_multiple(config_setting_get_elem(node, 0), figure->least, figure->most, 1,
                           &sides->rows));
    return node_read_multiple(config_setting_get_elem(node, 1), figure->least, figure->most, 1,
                              &sides->columns);
}

static Status read_tensor_cores(Node node, uint32_t *value)
{
    static const char *const names[] = {[TENSOR_CORES_OFF] = "off",
                                        [TENSOR_CORES_AUTO] = "auto",
                                        [TENSOR_CORES_PTX] = "ptx",
                                        [TENSOR_CORES_MODEL] = "model",
                                        NULL};
    const char *name = config_setting_get_string(node);
    const int index = name ? name_index(names, name) : -1;
    if (index < 0)
        return REFUSE(node, "this must be auto, off, ptx or model, in quotes");
    *value = (uint32_t)index;
    return STATUS_OK;
}

static Status read_group(Node group, const Figure *figures, char *values);

static Status read_figure(Node node, const Figure *figure, void *value)
{
    switch (figure->kind) {
    case KIND_NUMBER:
        return node_read_multiple(node, figure->least, figure->most, figure->step, value);
    case KIND_POWER: return read_power(node, figure, value);
    case KIND_PAIR: return read_pair(node, figure, value);
    case KIND_FLAG: return node_read_bool(node, value);
    case KIND_TENSOR_CORES: return read_tensor_cores(node, value);
    case KIND_GROUP: return read_group(node, figure->members, value);
    default: return STATUS_OK;
    }
}

static Status read_group(Node group, const Figure *figures, char *values)
{
    const char *names[MOST_MEMBERS + 1] = {0};
    for (int i = 0; i < MOST_MEMBERS && figures[i].name; i++)
        names[i] = figures[i].name;
    TRY(node_check_group(group, names));
    for (const Figure *figure = figures; figure->name; figure++) {
        Node node = config_setting_get_member(group, figure->name);
        if (node)
            TRY(read_figure(node, figure, values + figure->offset));
    }
    return STATUS_OK;
}

Status tuning_settings_read(Node root, GpuTuning *tuning)
{
    return read_group(root, all_figures, (char *)tuning);
}

static uint64_t hash_group(const Figure *figures, const char *values, uint64_t hash)
{
    static const size_t sizes[] = {[KIND_NUMBER] = sizeof(uint32_t),
                                   [KIND_POWER] = sizeof(uint32_t),
                                   [KIND_PAIR] = sizeof(Sides),
                                   [KIND_FLAG] = sizeof(bool),
                                   [KIND_TENSOR_CORES] = sizeof(uint32_t)};
    for (const Figure *figure = figures; figure->name; figure++) {
        if (figure->kind == KIND_GROUP)
            hash = hash_group(figure->members, values + figure->offset, hash);
        else if (figure->kind != KIND_ELSEWHERE)
            hash = XXH64(values + figure->offset, sizes[figure->kind], hash);
    }
    return hash;
}

uint64_t tuning_settings_hash(const GpuTuning *tuning)
{
    return hash_group(all_figures, (const char *)tuning, 0);
}
