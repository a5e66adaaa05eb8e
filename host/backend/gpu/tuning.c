#include "backend/gpu/tuning.h"

#include "config/setting.h"
#include "core/device_source.h"
#include "core/file.h"
#include "core/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

/* A new figure needs a line in one of the tables here, and its value in tunings/common.cfg. */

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

static Status read_power(const Setting *setting, const Figure *figure, uint32_t *value)
{
    if (setting_multiple(setting, figure->least, figure->most, 1, value) == STATUS_OK &&
        (*value & (*value - 1)) == 0)
        return STATUS_OK;
    return FAIL_AT_SETTING(setting, "this must be %sa power of two from %u to %u",
                           figure->least ? "" : "0, or ", figure->least ? figure->least : 1,
                           figure->most);
}

static Status read_pair(const Setting *setting, const Figure *figure, Sides *sides)
{
    if (setting->type != SETTING_LIST || setting->children.count != 2)
        return FAIL_AT_SETTING(setting, "this must be two whole numbers: [rows, columns]");
    TRY(setting_multiple(setting->children.items[0], figure->least, figure->most, 1, &sides->rows));
    return setting_multiple(setting->children.items[1], figure->least, figure->most, 1,
                            &sides->columns);
}

static Status read_tensor_cores(const Setting *setting, uint32_t *value)
{
    static const char *const names[] = {[TENSOR_CORES_OFF] = "off",
                                        [TENSOR_CORES_AUTO] = "auto",
                                        [TENSOR_CORES_PTX] = "ptx",
                                        [TENSOR_CORES_MODEL] = "model",
                                        NULL};
    const int index = setting->text ? name_index(names, setting->text) : -1;
    if (index < 0)
        return FAIL_AT_SETTING(setting, "this must be auto, off, ptx or model, in quotes");
    *value = (uint32_t)index;
    return STATUS_OK;
}

static Status read_group(const Setting *group, const Figure *figures, char *values);

static Status read_figure(const Setting *group, const Figure *figure, void *value)
{
    const Setting *setting = setting_member(group, figure->name);
    if (!setting)
        return STATUS_OK;
    switch (figure->kind) {
    case KIND_NUMBER:
        return setting_multiple(setting, figure->least, figure->most, figure->step, value);
    case KIND_POWER: return read_power(setting, figure, value);
    case KIND_PAIR: return read_pair(setting, figure, value);
    case KIND_FLAG: return read_bool(group, figure->name, value);
    case KIND_TENSOR_CORES: return read_tensor_cores(setting, value);
    case KIND_GROUP: return read_group(setting, figure->members, value);
    default: return STATUS_OK;
    }
}

/* Replaces the figures that the group sets, and leaves `base` to the caller. */
static Status read_group(const Setting *group, const Figure *figures, char *values)
{
    const char *names[MOST_MEMBERS + 1] = {0};
    for (int i = 0; i < MOST_MEMBERS && figures[i].name; i++)
        names[i] = figures[i].name;
    TRY(read_check_group(group, names));
    for (const Figure *figure = figures; figure->name; figure++)
        TRY(read_figure(group, figure, values + figure->offset));
    return STATUS_OK;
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

#define VARIABLE "OFFLOAD_GPU_TUNING"
#define EXAMPLE "tunings/common.cfg"
#define NAME_LIST "gpu, cpu, nvidia, amd or intel"
#define LONGEST_FILE MIB
#define MOST_BIN_BYTES (32 * KIB)
#define DRIVERS_LOCAL_BYTES KIB /* that a driver may add to a kernel's own */

enum { VENDOR_AMD = 0x1002, VENDOR_NVIDIA = 0x10de, VENDOR_INTEL = 0x8086 };
enum { MOST_ADDITIONS = 512 }; /* that a launch may pass a value through */

/* Generated from tunings/; ends with a NULL name. */
extern const DeviceFile tuning_files[];

typedef enum { BASE_GPU, BASE_CPU, BASE_NVIDIA, BASE_AMD, BASE_INTEL } Base;

static const char *const base_names[] = {"gpu", "cpu", "nvidia", "amd", "intel", NULL};

static Status apply_built_in(const char *stem, GpuTuning *tuning)
{
    char name[32];
    snprintf(name, sizeof name, "%s.cfg", stem);
    for (const DeviceFile *file = tuning_files; file->name; file++) {
        if (strcmp(file->name, name) != 0)
            continue;
        SCOPED_SETTING *root = NULL;
        TRY(parse_description(file->content, name, &root));
        return read_group(root, all_figures, (char *)tuning);
    }
    return FAIL(STATUS_FAILED, "tunings/%s is not embedded", name);
}

static Base own_base(const OpenclTarget *target)
{
    return (target->type & CL_DEVICE_TYPE_CPU) ? BASE_CPU : BASE_GPU;
}

static Base vendors_base(const OpenclTarget *target)
{
    /* Software is a simulator, or a processor that is asked to stand in for a GPU. */
    if (target->is_software || target->vendor == VENDOR_NVIDIA)
        return BASE_NVIDIA;
    if (target->vendor == VENDOR_AMD)
        return BASE_AMD;
    return target->vendor == VENDOR_INTEL ? BASE_INTEL : BASE_GPU;
}

static Status apply_base(const OpenclTarget *target, Base base, GpuTuning *tuning)
{
    *tuning = (GpuTuning){0};
    TRY(apply_built_in("common", tuning));
    const Base chosen = base == BASE_GPU ? vendors_base(target) : base;
    if (chosen != BASE_GPU)
        TRY(apply_built_in(base_names[chosen], tuning));
    if (base == BASE_GPU && target->is_software)
        return apply_built_in("software", tuning);
    if (base != BASE_CPU || target->float_lanes < 8)
        return STATUS_OK;
    return apply_built_in(target->float_lanes < 16 ? "cpu_8_lanes" : "cpu_16_lanes", tuning);
}

static bool group_fits(const OpenclTarget *target, KernelShape shape)
{
    return shape.group_size <= target->max_group_size &&
           gpu_local_bytes(shape) <= target->local_memory_bytes;
}

/* Histograms get the rest of the local memory. */
static void leave_room_for_bins(const OpenclTarget *target, KernelShape *shape)
{
    const uint64_t taken = gpu_local_bytes(*shape) + DRIVERS_LOCAL_BYTES;
    shape->bin_bytes =
        (uint32_t)min_u64(max_u64(target->local_memory_bytes, taken) - taken, MOST_BIN_BYTES);
}

/* The most rows that the items of a group can share, in a column sum of a tall tile. */
static uint64_t most_tall_rows(const GpuTuning *tuning)
{
    const uint64_t at_once = (uint64_t)tuning->shape.group_size * tuning->shape.lanes;
    return MOST_ADDITIONS * max_u64(at_once / tuning->tile_limits.tall_columns, 1);
}

/* A device with no room for a work-group is treated as a processor. */
static Status load_base(const OpenclTarget *target, Base base, GpuTuning *tuning)
{
    TRY(apply_base(target, base, tuning));
    while (tuning->shape.group_size > 1 && !group_fits(target, tuning->shape))
        tuning->shape.group_size /= 2;
    if (tuning->shape.group_size == 1 && base != BASE_CPU)
        TRY(apply_base(target, BASE_CPU, tuning));
    tuning->tile_limits.tall_rows =
        (uint32_t)min_u64(tuning->tile_limits.tall_rows, most_tall_rows(tuning));
    leave_room_for_bins(target, &tuning->shape);
    gpu_product_tuning_fit(target, &tuning->products);
    return STATUS_OK;
}

static Status refuse_size(const Setting *setting, const OpenclTarget *target, uint64_t items,
                          uint64_t bytes)
{
    return FAIL_AT_SETTING(setting,
                           "this asks for groups of %" PRIu64 " work-items with %" PRIu64
                           " bytes of local memory, and the device allows %" PRIu64 " and %" PRIu64
                           "; lower it",
                           items, bytes, target->max_group_size, target->local_memory_bytes);
}

static Status check_formulas(const Setting *root, const OpenclTarget *target,
                             const GpuTuning *tuning)
{
    const KernelShape shape = tuning->shape;
    const TileLimits *tiles = &tuning->tile_limits;
    const uint64_t at_once = (uint64_t)shape.group_size * shape.lanes;
    const Setting *formulas = setting_member(root, "formulas"),
                  *changed = setting_member(root, "tiles");
    if (shape.lanes == 8)
        return FAIL_AT_SETTING(setting_member(formulas, "lanes"), "this must be 4 or 16");
    if (formulas && !group_fits(target, shape))
        return refuse_size(formulas, target, shape.group_size, gpu_local_bytes(shape));
    const uint64_t widest =
        max_u64(tiles->columns, max_u64(tiles->flat_columns, tiles->streaming_flat_columns));
    if ((formulas || changed) && widest > MOST_ADDITIONS * at_once)
        return FAIL_AT_SETTING(changed ? changed : formulas,
                               "tiles of %" PRIu64
                               " columns would lose accuracy in sums; keep them within "
                               "%d * group_size * lanes, which is %" PRIu64,
                               widest, MOST_ADDITIONS, MOST_ADDITIONS * at_once);
    if ((formulas || changed) && tiles->tall_rows > most_tall_rows(tuning))
        return FAIL_AT_SETTING(
            changed ? changed : formulas,
            "tiles of %u rows would lose accuracy in sums; keep `tall_rows` within %" PRIu64,
            tiles->tall_rows, most_tall_rows(tuning));
    return STATUS_OK;
}

static Status check_products(const Setting *root, const OpenclTarget *target,
                             const ProductTuning *tuning)
{
    static const char *const names[SHAPE_COUNT] = {"block_4x4", "block_8x8",    "tuned",
                                                   "direct",    "tensor_small", "tensor"};
    for (ShapeName name = 0; name < SHAPE_COUNT; name++) {
        const ProductShape *shape = &tuning->shapes[name];
        const Setting *setting = setting_member(setting_member(root, "products"), names[name]);
        if (!setting)
            continue;
        const char *fault = gpu_product_shape_fault(shape, name);
        if (fault)
            return FAIL_AT_SETTING(setting, "%s", fault);
        const uint64_t bytes = gpu_product_shape_local_bytes(shape);
        if (product_shape_items(shape) > target->max_group_size ||
            (bytes > target->local_memory_bytes && !shape->stages))
            return refuse_size(setting, target, product_shape_items(shape), bytes);
    }
    return STATUS_OK;
}

static Status read_changes(const Setting *root, const OpenclTarget *target, GpuTuning *tuning)
{
    const Setting *named = setting_member(root, "base");
    const char *name = named ? named->text : base_names[own_base(target)];
    const int base = name ? name_index(base_names, name) : -1;
    if (base < 0)
        return FAIL_AT_SETTING(named, "this must be " NAME_LIST ", in quotes");
    TRY(load_base(target, (Base)base, tuning));
    TRY(read_group(root, all_figures, (char *)tuning));
    TRY(check_formulas(root, target, tuning));
    leave_room_for_bins(target, &tuning->shape);
    TRY(check_products(root, target, &tuning->products));
    gpu_product_tuning_fit(target, &tuning->products);
    return STATUS_OK;
}

static Status load_file(const OpenclTarget *target, const char *path, GpuTuning *tuning)
{
    SCOPED_TEXT text = {0};
    Status status = file_read_all(path, LONGEST_FILE, &text);
    if (status == STATUS_OK && strlen(text_string(&text)) != text.length)
        status = FAIL(STATUS_INVALID, "%s is not text; write settings as in " EXAMPLE, path);
    if (status != STATUS_OK) {
        error_add_context(VARIABLE);
        return status;
    }
    SCOPED_SETTING *root = NULL;
    TRY(parse_description(text_string(&text), path, &root));
    return read_changes(root, target, tuning);
}

Status gpu_load_tuning(const OpenclTarget *target, const char *choice, GpuTuning *tuning)
{
    if (!choice || !*choice)
        return load_base(target, own_base(target), tuning);
    if (strpbrk(choice, "/."))
        return load_file(target, choice, tuning);
    const int base = name_index(base_names, choice);
    if (base < 0)
        return FAIL(STATUS_INVALID,
                    VARIABLE " is \"%s\"; set it to " NAME_LIST
                             ", or to a path such as ./tuning.cfg, or unset it",
                    choice);
    return load_base(target, (Base)base, tuning);
}

Status gpu_choose_tuning(const OpenclTarget *target, GpuTuning *tuning)
{
    return gpu_load_tuning(target, environment_get(VARIABLE), tuning);
}

Status gpu_usual_tuning(GpuTuning *tuning)
{
    static const OpenclTarget usual = {.type = CL_DEVICE_TYPE_GPU,
                                       .vendor = VENDOR_NVIDIA,
                                       .max_group_size = 1024,
                                       .local_memory_bytes = 48 * KIB};
    return gpu_choose_tuning(&usual, tuning);
}

void gpu_note_tuning(const OpenclTarget *target, const GpuTuning *tuning, Device *device)
{
    const uint64_t hash = hash_group(all_figures, (const char *)tuning, 0);
    GpuTuning own;
    if (gpu_load_tuning(target, NULL, &own) == STATUS_OK &&
        hash_group(all_figures, (const char *)&own, 0) == hash)
        return;
    const size_t length = strlen(device->driver);
    snprintf(device->driver + length, sizeof device->driver - length, "; tuning %016" PRIx64, hash);
}
