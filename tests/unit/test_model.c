/* The timeline against
 * schedules worked out by hand, and the resource estimate against each board. */
#include "backend/engine/commands.h"
#include "backend/fpga/platform.h"
#include "model/cycles.h"
#include "model/timeline.h"
#include "suite.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static Commands encoded;

static Design design_of(const char *board)
{
    Platform platform;
    CU_ASSERT_EQUAL_FATAL(platform_load(board, &platform), STATUS_OK);
    return platform_design(&platform);
}

static const Beat *encode_product(uint32_t array_rows, const GemmForm *form, const Gemm *gemm)
{
    GemmPlan plan;
    Module *module = NULL;
    CU_ASSERT_EQUAL_FATAL(
        engine_prepare_gemm(&(GemmSizes){array_rows, 256, 256, 128}, form, &plan, &module),
        STATUS_OK);
    CU_ASSERT_EQUAL_FATAL(
        commands_encode(&encoded, &(Launch){.module = module, .gemm = gemm}, 1, 1), STATUS_OK);
    engine_release(NULL, module);
    return encoded.beats.items;
}

/* Of a float32 product, with a whole matrix added to it. */
static const Beat *square_product(uint64_t side)
{
    const GemmForm form = {side, side, side, .bias = BIAS_ALONG_ROWS};
    const Gemm gemm = {side, side, side, .bias = {0, 4 * side}, .beta = 1};
    return encode_product(16, &form, &gemm);
}

static double kernel_seconds(const Design *design, const Beat *commands)
{
    return cycles_total(cycles_of_call(design, NULL, commands)) / (design->clock_mhz * 1e6);
}

static Modelled finish(Timeline *timeline)
{
    Modelled modelled = {0};
    CU_ASSERT(timeline_stop(timeline, &modelled));
    timeline_start(timeline);
    return modelled;
}

static bool takes(Modelled modelled, double seconds, Cause bound)
{
    return fabs(moment_seconds(&modelled.end) / seconds - 1) < 1e-4 &&
           moment_bound(&modelled.end) == bound;
}

static void queues_overlap_and_share_the_link_and_the_units(void)
{
    const Design design = design_of("u250");
    Timeline *timeline = timeline_create(&design, 4);
    Modelled modelled;
    timeline_copy(timeline, 0, TO_CARD, GIB);
    CU_ASSERT(!timeline_stop(timeline, &modelled) && !timeline_stop(NULL, &modelled));
    timeline_start(timeline);
    timeline_copy(timeline, 0, TO_CARD, 7500000000);
    timeline_copy(timeline, 1, TO_CARD, 7500000000);
    timeline_copy(timeline, 2, FROM_CARD, 7500000000);
    /* The second copy's shadow is hidden behind the first's. */
    CU_ASSERT(takes(finish(timeline), 0.75 + 2, CAUSE_PCIE));
    timeline_copy(timeline, 2, FROM_CARD, 7500000000);
    CU_ASSERT(takes(finish(timeline), 11.0 / 12.2 + 0.75, CAUSE_PCIE));

    const Beat empty = {{0}};
    timeline_copy(timeline, 0, TO_CARD, sizeof empty);
    timeline_call(timeline, 0, &empty);
    timeline_copy(timeline, 0, FROM_CARD, sizeof empty);
    modelled = finish(timeline);
    CU_ASSERT(fabs(moment_seconds(&modelled.end) - (13e-6 + 45e-6 + 13e-6)) < 1e-6);
    CU_ASSERT(moment_bound(&modelled.end) == CAUSE_LAUNCH && modelled.units_used == 1);

    const Beat *product = square_product(8192);
    const double one = kernel_seconds(&design, product);
    for (int queues = 3; queues <= 4; queues++) {
        for (int queue = 0; queue < queues; queue++)
            timeline_call(timeline, queue, product);
        modelled = finish(timeline);
        CU_ASSERT(takes(modelled, (queues - 2) * one, CAUSE_COMPUTE) && modelled.units_used == 3);
    }
    timeline_call(timeline, 0, product);
    timeline_wait(timeline, 0);
    timeline_copy(timeline, 1, TO_CARD, 7500000000);
    CU_ASSERT(takes(finish(timeline), one + 0.75 + 1, CAUSE_COMPUTE));
    free(timeline);
}

static void a_thin_product_takes_a_thin_block_and_waits_for_memory(void)
{
    const Design design = design_of("u250");
    const GemmForm column = {.m = 4096, .n = 1, .k = 4096}, ragged = {.m = 17, .n = 33, .k = 5};
    const Cycles cycles = cycles_of_call(
        &design, NULL, encode_product(16, &column, &(Gemm){.m = 4096, .n = 1, .k = 4096}));
    CU_ASSERT(cycles.memory > cycles.compute);
    GemmPlan plan;
    ProductForm product;
    CU_ASSERT_EQUAL(product_plan(&(GemmSizes){16, 256, 256, 128}, &column, &plan, &product),
                    STATUS_OK);
    CU_ASSERT_STRING_EQUAL(plan.block, "16x1");
    CU_ASSERT_EQUAL(gemm_padding(&column, &plan), 0);
    CU_ASSERT_EQUAL(product_plan(&(GemmSizes){8, 256, 256, 128}, &ragged, &plan, &product),
                    STATUS_OK);
    CU_ASSERT_EQUAL(plan.multiply_adds, 24 * 48 * 5);
}

static void the_stock_design_fits_each_board(void)
{
    for (const DeviceFile *file = platform_files; file->name; file++) {
        Platform platform;
        CU_ASSERT_EQUAL_FATAL(platform_parse(file->content, file->name, &platform), STATUS_OK);
        const Resources unit = resources_of_unit(platform.gemm.array_rows);
        CU_ASSERT(platform_fullest(&platform, unit).share <= FULLEST_REGION);
        CU_ASSERT(*platform.part);
        platform.units[1].region = platform.units[0].region;
        CU_ASSERT(platform_fullest(&platform, unit).share > 1);
    }
}

int main(void)
{
    const int result = RUN_TESTS(

        TEST(queues_overlap_and_share_the_link_and_the_units),
        TEST(a_thin_product_takes_a_thin_block_and_waits_for_memory),
        TEST(the_stock_design_fits_each_board));
    commands_free(&encoded);
    return result;
}
