/* The gpu back end's products as devices that are not here would get them.
 *
 *     test_gpu_gemm [--small DEVICE]
 *
 * checks each one's plans. Given a device, best a simulator, it runs their kernels there too. */
#include "backend/gpu/device.h"
#include "backend/gpu/product.h"
#include "backend/gpu/tuning.h"
#include "backend/registry.h"
#include "conformance/products.h"
#include "suite.h"

#include <stdio.h>

typedef struct {
    const char *name;
    uint32_t vendor, compute_units, items, local_kib;
    uint32_t lanes; /* of a processor; 0 for a GPU */
    bool simulated; /* the rest are like these, or like the runs of test_gemm */
} StandIn;

static const StandIn targets[] = {
    {"NVIDIA", 0x10de, 132, 1024, 48, 0, true},
    {"AMD", 0x1002, 60, 256, 64, 0, true},
    {"Intel", 0x8086, 96, 256, 64, 0, true},
    {"another GPU", 0x13b5, 4, 384, 32, 0, false},
    {"a cramped GPU", 0x10de, 1, 12, 1, 0, true},
    {"AVX-512", 0, 2, 1, 32, 16, false},
    {"AVX2", 0, 8, 4096, 32, 8, true},
    {"a cramped processor", 0, 1, 1, 1, 4, true},
};

static const char *device_name;

static OpenclTarget facts_of(const StandIn *target)
{
    return (OpenclTarget){.type = target->lanes ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_GPU,
                          .vendor = target->vendor,
                          .cuda_capability = target == targets ? 90 : 0,
                          .compute_units = target->compute_units,
                          .float_lanes = target->lanes,
                          .max_group_size = target->items,
                          .local_memory_bytes = target->local_kib * KIB};
}

static ProductTuning tuning_of(const StandIn *target)
{
    GpuTuning tuning = {0};
    const OpenclTarget facts = facts_of(target);
    CU_ASSERT_FATAL(gpu_load_tuning(&facts, NULL, &tuning) == STATUS_OK);
    return tuning.products;
}

static void shapes_fit_their_devices(void)
{
    for (const StandIn *target = targets; target < targets + COUNT_OF(targets); target++) {
        const OpenclTarget facts = facts_of(target);
        const ProductTuning narrow = tuning_of(target);
        const ProductTuning tunings[] = {narrow, gpu_product_tuning_for_float64(&facts, narrow)};
        for (int each = 0; each < 2 * (SHAPE_DIRECT + 1); each++) {
            const int i = each / 2;
            const ProductShape *shape = &tunings[each % 2].shapes[i];
            CU_ASSERT(product_shape_items(shape) <= target->items);
            CU_ASSERT(gpu_product_shape_local_bytes(shape) <= target->local_kib * KIB);
            CU_ASSERT(i == SHAPE_DIRECT || product_shape_tile(shape).rows % shape->lanes == 0);
            CU_ASSERT(shape->block.columns % shape->lanes == 0 &&
                      shape->depth % (2 * shape->lanes) == 0);
        }
    }
}

/* A GPU pads edges, which costs it less than another launch, but not thin products. */
static void awkward_shapes_are_hardly_padded(void)
{
    static const uint64_t sides[][2] = {{1024, 1},  {1024, 2},    {1, 1024},    {2, 1024},
                                        {129, 129}, {1023, 1023}, {1025, 1025}, {4097, 129}};
    for (size_t t = 0; t < COUNT_OF(targets); t++) {
        const ProductTuning tuning = tuning_of(&targets[t]);
        for (size_t i = 0; i < 4 * COUNT_OF(sides); i++) {
            const GemmForm form = {.m = sides[i / 4][0],
                                   .n = sides[i / 4][1],
                                   .k = 1023,
                                   .transpose_a = i & 1,
                                   .transpose_b = i & 2};
            const Route route = gpu_product_route(&tuning, &form, NO_BLOCK);
            const GemmPlan plan = gpu_product_plan(&tuning, &route, &form);
            const double padding = gemm_padding(&form, &plan);
            const double most = targets[t].lanes || min_u64(form.m, form.n) <= 2 ? 0.04 : 0.35;
            if (padding >= most)
                printf("\n    %s, case %zu: %g\n", targets[t].name, i, padding);
            CU_ASSERT(padding >= 0 && padding < most);
            CU_ASSERT(tuning.most_depth % plan.depth_step == 0);
            CU_ASSERT(plan.depth_step <= 512); /* so that small budgets keep the bits */
        }
    }
}

/* A GPU's work-items pad together, but a processor's can leave out single rows. */
static void processors_hardly_pad_any_short_side(void)
{
    for (const StandIn *target = targets; target < targets + COUNT_OF(targets); target++) {
        const ProductTuning tuning = tuning_of(target);
        for (uint64_t i = 0; target->lanes && i < 200; i++) {
            const uint64_t side = 1 + i / 2;
            const GemmForm form = {.m = i % 2 ? side : 1024, .n = i % 2 ? 1024 : side, .k = 1024};
            const Route route = gpu_product_route(&tuning, &form, NO_BLOCK);
            const GemmPlan plan = gpu_product_plan(&tuning, &route, &form);
            CU_ASSERT(gemm_padding(&form, &plan) < 0.06);
        }
    }
}

static ShapeName shape_on_h100(uint64_t m, uint64_t n, uint64_t k, Precision precision)
{
    const ProductTuning tuning = tuning_of(targets);
    const GemmForm form = {.m = m, .n = n, .k = k, .precision = precision};
    const Route route = gpu_product_route(&tuning, &form, NO_BLOCK);
    CU_ASSERT(gpu_product_groups(&tuning, &route.method, m, n) >= 32);
    return route.method.shape;
}

static void a_large_gpu_spreads_every_size_over_its_units(void)
{
    CU_ASSERT(shape_on_h100(4096, 4096, 4096, PRECISION_FP32) == SHAPE_TUNED);
    CU_ASSERT(shape_on_h100(4096, 4096, 4096, PRECISION_BF16) == SHAPE_TENSOR);
    CU_ASSERT(shape_on_h100(1024, 1024, 1000, PRECISION_FP32) == SHAPE_8X8);
    CU_ASSERT(shape_on_h100(1024, 1024, 1000, PRECISION_FP16) == SHAPE_TENSOR_SMALL);
    CU_ASSERT(shape_on_h100(256, 256, 256, PRECISION_FP32) == SHAPE_DIRECT);
    CU_ASSERT(shape_on_h100(32, 64, 1000, PRECISION_FP32) == SHAPE_DIRECT);
    CU_ASSERT(shape_on_h100(1024, 2, 1024, PRECISION_BF16) == SHAPE_DIRECT);
}

static void check(Device *device, GemmForm form)
{
    const bool wide = form.precision == PRECISION_FP64;
    form.bias = wide ? BIAS_NONE : BIAS_ALONG_ROWS;
    form.epilogue = wide ? EPILOGUE_ACTIVATE : EPILOGUE_ACTIVATE_AND_SAVE;
    form.output = form.precision;
    Product product = {.form = form, .alpha = wide ? 1 : 0.5F, .beta = 2};
    CU_ASSERT_FATAL(device->backend->prepare_gemm(device, &form, &product.plan, &product.module) ==
                    STATUS_OK);
    Trial trial = {.device = device};
    const Step *step =
        product_add(&trial, &product, (Portion){.m = form.m, .n = form.n, .k = form.k});
    product_expect(&trial, &product, &step->gemm);
    trial_start(&trial);
    const bool passed = trial_passes(&trial);
    if (!passed)
        product_describe(&trial, &product);
    CU_ASSERT(passed);
    CU_ASSERT(!strstr(device->notice, "tensor"));
    trial_free(&trial);
    device->backend->release(device, product.module);
}

/* With so little allowed at once that every product is cut up, as a large one is for a watchdog. */
static void run_as(const StandIn *target)
{
    Device *device;
    CU_ASSERT_FATAL(device_open(device_name, &(DeviceOptions){0}, &device) == STATUS_OK);
    ProductTuning *tuning = &((GpuDevice *)device)->products.tuning;
    *tuning = tuning_of(target);
    tuning->compute_units = 1;
    tuning->most_multiply_adds = 4096;
    tuning->most_depth = 16;
    tuning->tensor_cores = TENSOR_CORES_OFF;
    tuning->launch_cost = 0;
    device->info.blocks = (Blocks){0};
    gpu_product_tuning_blocks(tuning, &device->info.blocks);
    const Blocks *blocks = &device->info.blocks;
    const char *tuned = blocks->names[blocks->count - 1];
    const Sides pass = product_shape_pass(&tuning->shapes[SHAPE_TUNED]);
    check(device,
          (GemmForm){
              .m = pass.rows + 1, .n = pass.columns + 1, .k = 19, .precision = PRECISION_BF16});
    check(device,
          (GemmForm){
              .m = 67, .n = 9, .k = 5, .transpose_a = true, .transpose_b = true, .block = tuned});
    check(device, (GemmForm){.m = 19, .n = 2, .k = 300, .precision = PRECISION_FP16});
    for (int i = 0; i < 4; i++)
        check(device,
              (GemmForm){.m = 2, .n = 37, .k = 21, .transpose_a = i & 1, .transpose_b = i & 2});
    const OpenclTarget facts = facts_of(target);
    ((GpuDevice *)device)->float64_products.tuning =
        gpu_product_tuning_for_float64(&facts, *tuning);
    check(device, (GemmForm){pass.rows + 1, pass.columns + 1, 19, .precision = PRECISION_FP64});
    check(device, (GemmForm){2, 37, 21, .transpose_b = true, .precision = PRECISION_FP64});
    if (target == targets) { /* in a shape that a simulator gets through */
        tuning->tensor_cores = TENSOR_CORES_MODEL;
        tuning->sliced_slowdown = 1000;
        tuning->most_depth = 32;
        for (int name = SHAPE_TENSOR_SMALL; name <= SHAPE_TENSOR; name++)
            tuning->shapes[name] = (ProductShape){{2, 4}, {8, 8}, {1, 1}, 4, 16, .stages = 2};
        check(device, (GemmForm){.m = 17, .n = 9, .k = 41, .precision = PRECISION_FP16});
        check(device, (GemmForm){.m = 9,
                                 .n = 33,
                                 .k = 19,
                                 .transpose_a = true,
                                 .transpose_b = true,
                                 .precision = PRECISION_BF16});
    }
    if (target->lanes) /* transposed, with a trimmed block */
        check(device, (GemmForm){.m = 2 * pass.columns + 1, .n = 9, .k = 19});
    device_close(device);
}

static void every_shape_of_kernel_is_right_in_short_launches(void)
{
    for (size_t t = 0; t < COUNT_OF(targets); t++) {
        if (targets[t].simulated)
            run_as(&targets[t]);
    }
}

int main(int count, char **arguments)
{
    device_name = count > 1 ? arguments[count - 1] : NULL;
    return RUN_TESTS(TEST(shapes_fit_their_devices), TEST(awkward_shapes_are_hardly_padded),
                     TEST(processors_hardly_pad_any_short_side),
                     TEST(a_large_gpu_spreads_every_size_over_its_units),
                     TEST_IF(device_name, every_shape_of_kernel_is_right_in_short_launches));
}
