#include "backend/gpu/tuning.h"

#include "backend/gpu/kernel_plan.h"
#include "core/device_source.h"
#include "core/file.h"
#include "core/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define VARIABLE "OFFLOAD_GPU_TUNING"
#define COMMON_FILE "common.cfg"
#define EXAMPLE "tunings/" COMMON_FILE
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

static Status read_built_in(Node root, void *tuning)
{
    return tuning_settings_read(root, tuning);
}

static Status apply_built_in(const char *name, GpuTuning *tuning)
{
    for (const DeviceFile *file = tuning_files; file->name; file++) {
        if (strcmp(file->name, name) == 0)
            return config_file_parse(file->content, name, EXAMPLE, read_built_in, tuning);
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
    TRY(apply_built_in(COMMON_FILE, tuning));
    switch (base == BASE_GPU ? vendors_base(target) : base) {
    case BASE_GPU: return STATUS_OK;
    case BASE_NVIDIA:
        TRY(apply_built_in("nvidia.cfg", tuning));
        return base == BASE_GPU && target->is_software ? apply_built_in("software.cfg", tuning)
                                                       : STATUS_OK;
    case BASE_AMD: return apply_built_in("amd.cfg", tuning);
    case BASE_INTEL: return apply_built_in("intel.cfg", tuning);
    case BASE_CPU: break;
    }
    TRY(apply_built_in("cpu.cfg", tuning));
    if (target->float_lanes < 8)
        return STATUS_OK;
    return apply_built_in(target->float_lanes < 16 ? "cpu_8_lanes.cfg" : "cpu_16_lanes.cfg",
                          tuning);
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

/* The setting at a dotted path, or NULL. */
static Node find(Node root, const char *path)
{
    return config_setting_lookup((config_setting_t *)root, path);
}

static Status refuse_size(Node node, const OpenclTarget *target, uint64_t items, uint64_t bytes)
{
    return REFUSE(node,
                  "this asks for groups of %" PRIu64 " work-items with %" PRIu64
                  " bytes of local memory, and the device allows %" PRIu64 " and %" PRIu64
                  "; lower it",
                  items, bytes, target->max_group_size, target->local_memory_bytes);
}

static Status check_formulas(Node root, const OpenclTarget *target, const GpuTuning *tuning)
{
    const KernelShape shape = tuning->shape;
    const TileLimits *tiles = &tuning->tile_limits;
    const uint64_t at_once = (uint64_t)shape.group_size * shape.lanes;
    Node formulas = find(root, "formulas"), changed = find(root, "tiles");
    if (shape.lanes == 8)
        return REFUSE(find(root, "formulas.lanes"), "this must be 4 or 16");
    if (formulas && !group_fits(target, shape))
        return refuse_size(formulas, target, shape.group_size, gpu_local_bytes(shape));
    const uint64_t widest =
        max_u64(tiles->columns, max_u64(tiles->flat_columns, tiles->streaming_flat_columns));
    if ((formulas || changed) && widest > MOST_ADDITIONS * at_once)
        return REFUSE(changed ? changed : formulas,
                      "tiles of %" PRIu64 " columns would lose accuracy in sums; keep them within "
                      "%d * group_size * lanes, which is %" PRIu64,
                      widest, MOST_ADDITIONS, MOST_ADDITIONS * at_once);
    if ((formulas || changed) && tiles->tall_rows > most_tall_rows(tuning))
        return REFUSE(
            changed ? changed : formulas,
            "tiles of %u rows would lose accuracy in sums; keep `tall_rows` within %" PRIu64,
            tiles->tall_rows, most_tall_rows(tuning));
    return STATUS_OK;
}

static Status check_products(Node root, const OpenclTarget *target, const ProductTuning *tuning)
{
    for (ShapeName name = 0; name < SHAPE_COUNT; name++) {
        const ProductShape *shape = &tuning->shapes[name];
        Node node = find(root, tuning_shape_path(name));
        if (!node)
            continue;
        const char *fault = gpu_product_shape_fault(shape, name);
        if (fault)
            return REFUSE(node, "%s", fault);
        const uint64_t bytes = gpu_product_shape_local_bytes(shape);
        if (product_shape_items(shape) > target->max_group_size ||
            (bytes > target->local_memory_bytes && !shape->stages))
            return refuse_size(node, target, product_shape_items(shape), bytes);
    }
    return STATUS_OK;
}

typedef struct {
    const OpenclTarget *target;
    GpuTuning *tuning;
} Loading;

static Status read_changes(Node root, void *context)
{
    const OpenclTarget *target = ((Loading *)context)->target;
    GpuTuning *tuning = ((Loading *)context)->tuning;
    Node named = find(root, "base");
    const char *name = named ? config_setting_get_string(named) : base_names[own_base(target)];
    const int base = name ? name_index(base_names, name) : -1;
    if (base < 0)
        return REFUSE(named, "this must be " NAME_LIST ", in quotes");
    TRY(load_base(target, (Base)base, tuning));
    TRY(tuning_settings_read(root, tuning));
    TRY(check_formulas(root, target, tuning));
    leave_room_for_bins(target, &tuning->shape);
    TRY(check_products(root, target, &tuning->products));
    gpu_product_tuning_fit(target, &tuning->products);
    return STATUS_OK;
}

static Status load_file(const OpenclTarget *target, const char *path, GpuTuning *tuning)
{
    Text text = {0};
    Status status = file_read_all(path, LONGEST_FILE, &text);
    if (status == STATUS_OK && strlen(text_string(&text)) != text.length)
        status = FAIL(STATUS_INVALID, "%s is not text; write settings as in " EXAMPLE, path);
    if (status == STATUS_OK)
        status = config_file_parse(text_string(&text), path, EXAMPLE, read_changes,
                                   &(Loading){target, tuning});
    else
        error_add_context(VARIABLE);
    text_free(&text);
    return status;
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
    const uint64_t hash = tuning_settings_hash(tuning);
    GpuTuning own;
    if (gpu_load_tuning(target, NULL, &own) == STATUS_OK && tuning_settings_hash(&own) == hash)
        return;
    const size_t length = strlen(device->driver);
    snprintf(device->driver + length, sizeof device->driver - length, "; tuning %016" PRIx64, hash);
}
