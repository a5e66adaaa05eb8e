/* The contract of backend/gemm.h, which every back end keeps.
 * conformance/each_device.h has its command line. */
#include "backend/registry.h"
#include "conformance/each_device.h"
#include "conformance/products.h"
#include "conformance/samples.h"
#include "program/builder.h"
#include "suite.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t m, n, k;
} Size;

static Device *device;
static bool small;
static bool wide; /* every product is in float64 */
static uint64_t random_state;

/* A size for each way in which a back end is likely to run a product: blocked, narrow, small, and
 * thin. Zeros end the lists. */
static const Size all_kinds[] = {
    {131, 125, 35}, {35, 67, 150}, {67, 10, 45}, {13, 9, 21}, {1, 70, 290},
    {70, 1, 290},   {70, 2, 131},  {2, 67, 131}, {45, 70, 1}, {0}};
static const Size small_kinds[] = {{9, 18, 19}, {1, 21, 37}, {6, 1, 70}, {0}};

static const Size *kinds(void)
{
    return small ? small_kinds : all_kinds;
}

static uint64_t below(uint64_t limit)
{
    return random_bits(&random_state) % limit;
}

static int cases(int on_cpu, int emulated, int simulated)
{
    return small ? simulated : (device->borrows_host_memory ? on_cpu : emulated);
}

/* Everything but the size is drawn. z has a spread of about 2, where activations bend. */
static Product any_product(Size size)
{
    Product product = {.form = {.m = size.m, .n = size.n, .k = size.k}};
    GemmForm *form = &product.form;
    form->transpose_a = below(2);
    form->transpose_b = below(2);
    form->precision = below(2) ? PRECISION_FP32 : (Precision)(1 + below(2));
    form->output = below(2) ? PRECISION_FP32 : form->precision;
    form->bias = (BiasLayout)below(3);
    form->activation = below(2) ? ACTIVATION_NONE : (Activation)below(ACTIVATION_COUNT);
    form->negative_slope = -0.3F;
    form->epilogue = below(2) ? EPILOGUE_ACTIVATE : (Epilogue)below(3);
    form->constant_b = below(8) == 0;
    product.seed = below(1 << 20);
    product.alpha = below(3) ? -6 / sqrtf((float)size.k) : 1;
    product.beta = below(3) ? -0.75F : 1;
    product.repeated_bias = below(2);
    product.spaced = below(2);
    if (wide) {
        *form = (GemmForm){size.m,
                           size.n,
                           size.k,
                           form->transpose_a,
                           form->transpose_b,
                           PRECISION_FP64,
                           PRECISION_FP64,
                           .constant_b = form->constant_b};
        product.alpha = 1;
    }
    return product;
}

static Product plain_product(Size size, Values values)
{
    Product product = any_product(size);
    product.values = values;
    product.alpha = product.beta = 1;
    product.form.activation = ACTIVATION_NONE;
    product.form.epilogue = EPILOGUE_ACTIVATE;
    product.form.constant_b = false;
    return product;
}

/* NULL, for the back end's choice, as often as not. */
static const char *any_block(void)
{
    const Blocks *blocks = &device->info.blocks;
    return below(2) || wide ? NULL : blocks->names[below((uint64_t)blocks->count)];
}

static Portion all_of(const Product *product)
{
    return (Portion){.m = product->form.m, .n = product->form.n, .k = product->form.k};
}

static void prepare(Device *on, Product *product)
{
    const GemmForm *form = &product->form;
    const GemmPlan *plan = &product->plan;
    const Status status = on->backend->prepare_gemm(on, form, &product->plan, &product->module);
    if (status != STATUS_OK)
        printf("\n    %s\n", error_last()->message);
    CU_ASSERT_FATAL(status == STATUS_OK);
    CU_ASSERT(plan->multiply_adds >= (double)(form->m * form->n * form->k));
    CU_ASSERT(!strstr(on->notice, "tensor cores are not used"));
    CU_ASSERT(*plan->block && plan->depth_step > 0);
    CU_ASSERT(!form->block || strcmp(plan->block, form->block) == 0);
}

static Step *add_checked(Trial *trial, const Product *product, Portion portion)
{
    Step *step = product_add(trial, product, portion);
    product_expect(trial, product, &step->gemm);
    return step;
}

/* A failure ends the test, since what follows would mostly repeat it. */
static void run(Trial *trial, const Product *product)
{
    trial_start(trial);
    const bool passed = trial_passes(trial);
    if (!passed)
        product_describe(trial, product);
    CU_ASSERT_FATAL(passed);
}

static void finish(Trial *trial, const Product *product)
{
    trial_free(trial);
    trial->device->backend->release(trial->device, product->module);
}

static void check(Product product)
{
    prepare(device, &product);
    Trial trial = {.device = device};
    add_checked(&trial, &product, all_of(&product));
    run(&trial, &product);
    finish(&trial, &product);
}

static void lists_its_blocks_and_refuses_others(void)
{
    const Blocks *blocks = &device->info.blocks;
    int index;
    CU_ASSERT(blocks_find(blocks, "4x4", &index) == STATUS_OK);
    CU_ASSERT(blocks_find(blocks, "8x8", &index) == STATUS_OK);
    DeviceList listed = {0};
    CU_ASSERT(device_list(&listed) == STATUS_OK);
    int found = 0;
    for (const DeviceInfo *info = listed.items; info < listed.items + listed.count; info++) {
        if (strcmp(info->id, device->info.id) != 0)
            continue;
        found++;
        CU_ASSERT(info->blocks.count == blocks->count);
        for (int i = 0; i < blocks->count; i++)
            CU_ASSERT_STRING_EQUAL(info->blocks.names[i], blocks->names[i]);
    }
    CU_ASSERT(found == 1);
    free(listed.items);

    const GemmForm form = {.m = 8, .n = 8, .k = 8, .block = "3x1000"};
    GemmPlan plan;
    Module *module;
    CU_ASSERT(device->backend->prepare_gemm(device, &form, &plan, &module) == STATUS_INVALID);
    CU_ASSERT(strstr(error_last()->message, "3x1000") && strstr(error_last()->message, "8x8"));
}

static double padding_of(Size size, const char *block)
{
    Product product = {.form = {.m = size.m, .n = size.n, .k = size.k, .block = block}};
    prepare(device, &product);
    device->backend->release(device, product.module);
    return gemm_padding(&product.form, &product.plan);
}

static void plans_own_up_to_their_padding(void)
{
    const Size column = {1024, 1, 1024}, square = {1536, 1536, 1024};
    CU_ASSERT(padding_of(column, "4x4") >= 0.75);
    CU_ASSERT(padding_of(column, "8x8") >= 0.875);
    CU_ASSERT(padding_of(column, NULL) <= padding_of(column, "4x4"));
    CU_ASSERT(padding_of(square, "8x8") < 0.01);
    /* The U250's 19 rows divide no tile's height. */
    CU_ASSERT(padding_of(square, NULL) < (strcmp(device->info.kind, "fpga") == 0 ? 0.03 : 0.01));
    CU_ASSERT(padding_of((Size){1023, 1023, 1023}, NULL) < 0.05);
}

static void every_transpose_and_precision(void)
{
    for (const Size *size = kinds(); size->m; size++) {
        for (int i = 0; i < 4 * PRECISION_FP64; i++) {
            Product product = plain_product(*size, VALUES_SIGNED);
            product.form.transpose_a = i & 1;
            product.form.transpose_b = i & 2;
            product.form.precision = (Precision)(i / 4);
            product.form.output = below(2) ? PRECISION_FP32 : product.form.precision;
            check(product);
        }
    }
}

static void every_activation_in_every_epilogue(void)
{
    for (const Size *size = kinds(); size->m; size++) {
        for (int i = 0; i < 3 * ACTIVATION_COUNT; i++) {
            Product product = any_product(*size);
            product.form.epilogue = (Epilogue)(i % 3);
            product.form.activation = (Activation)(i / 3);
            if (!small || size == small_kinds)
                check(product);
        }
    }
}

static void every_block_on_both_sides_of_its_size(void)
{
    const Blocks *blocks = &device->info.blocks;
    for (int b = 0; b < blocks->count; b++) {
        char *rest;
        const uint64_t rows = strtoull(blocks->names[b], &rest, 10);
        const uint64_t columns = strtoull(rest + 1, NULL, 10);
        for (int i = 0; i < cases(45, 18, 2); i++) {
            const uint64_t times = i < 9 ? 1 : 1 + below(9);
            Size size = {max_u64(times * rows + i % 3, 2) - 1,
                         max_u64(times * columns + i / 3 % 3, 2) - 1, 1};
            size.k += below(small ? 20 : 70);
            Product product = any_product(size);
            product.form.block = blocks->names[b];
            check(product);
        }
    }
}

/* Either side of every likely vector, block, tile and panel, in each direction in turn. */
static void edges_in_each_direction(void)
{
    static const uint64_t edges[] = {2,  4,   6,   8,   12,  16,  24,   32,   48,  64,
                                     96, 128, 192, 256, 384, 512, 1024, 2048, 4096};
    for (size_t e = 0; e < (size_t)cases(COUNT_OF(edges), COUNT_OF(edges) - 3, 0); e++) {
        for (int i = 0; i < 9; i++) {
            uint64_t sides[3];
            for (int side = 0; side < 3; side++)
                sides[side] = side == i / 3 ? edges[e] + i % 3 - 1 : 1 + below(40);
            Product product = any_product((Size){sides[0], sides[1], sides[2]});
            product.form.block = any_block();
            check(product);
        }
    }
    check(any_product((Size){1, 1, 1}));
}

static uint64_t any_side(void)
{
    static const uint64_t limits[] = {2, 4, 9, 20, 40, 70, 150};
    return 1 + below(limits[below(COUNT_OF(limits) - (small ? 3 : 0))]);
}

static Size any_size(void)
{
    Size size = {.m = any_side()};
    size.n = any_side();
    size.k = any_side();
    return size;
}

static void random_forms(void)
{
    for (int i = 0; i < cases(900, 150, 10); i++) {
        Product product = any_product(any_size());
        product.form.block = small ? NULL : any_block();
        check(product);
    }
}

static void products_of_many_tiles(void)
{
    static const Size primes[] = {{257, 263, 131}, {389, 19, 521}, {31, 1031, 67}, {131, 509, 401}};
    for (int i = 0; i < cases(4, 3, 0); i++)
        check(any_product(primes[i % COUNT_OF(primes)]));
    Product product = any_product((Size){130, small ? 5 : 140, 35});
    product.form.block = wide ? NULL : "4x4";
    check(product);
}

/* The sums are exact, so results must be rounded to even, and overflow where fp16 ends. */
static void narrow_results_are_rounded_once(void)
{
    for (const Size *size = kinds(); size->m; size++) {
        for (Precision narrow = PRECISION_FP16; narrow < PRECISION_FP64; narrow++) {
            Product product = plain_product(*size, VALUES_WHOLE);
            product.form.precision = product.form.output = narrow;
            product.alpha = 257;
            check(product);
        }
    }
}

static void narrow_operands_are_summed_in_float32(void)
{
    static const Size sizes[] = {{1, 1, 4096}, {19, 33, 4096}};
    for (int i = 0; i < cases(4, 4, 1); i++) {
        Product product = plain_product(sizes[i / 2], VALUES_ONES);
        product.form.precision = product.form.output = i % 2 ? PRECISION_BF16 : PRECISION_FP16;
        product.form.bias = BIAS_NONE;
        check(product);
    }
}

static void nan_and_infinity_reach_their_own_results_only(void)
{
    for (const Size *size = kinds(); size->m; size++) {
        for (int i = 0; i < cases(12, 4, 1); i++) {
            Product product = any_product(*size);
            product.values = VALUES_WILD;
            product.form.block = small ? NULL : any_block();
            check(product);
        }
    }
}

static void smaller_launches_give_the_same_bits(void)
{
    for (const Size *size = kinds(); size->m; size++) {
        for (int i = 0; i < cases(6, 2, 1); i++) {
            Product product = any_product(*size);
            product.form.constant_b = false;
            prepare(device, &product);
            Trial trial = {.device = device};
            Portion part = all_of(&product);
            const Step *whole = add_checked(&trial, &product, part);
            part.m = i % 2 ? 1 : 1 + below(part.m);
            part.n = min_u64(part.n, round_up(1 + below(part.n), GEMM_COLUMN_STEP));
            const Step *corner = add_checked(&trial, &product, part);
            part.n = 1 + below(part.n);
            part.k = 1 + below(part.k);
            add_checked(&trial, &product, part);
            run(&trial, &product);
            CU_ASSERT(product_same_bits(&product, &trial, &whole->gemm, &trial, &corner->gemm));
            finish(&trial, &product);
        }
    }
}

/* A constant B serves launches with other rows of A; any other B is read anew each time. */
static void modules_are_used_again(void)
{
    for (const Size *size = kinds(); size->m; size++) {
        for (int constant = 0; constant < 2; constant++) {
            Product product = any_product(*size);
            product.form.constant_b = constant;
            prepare(device, &product);
            for (int list = 0; list < cases(3, 2, 1); list++) {
                Trial trial = {.device = device, .queue = list % device->queue_count};
                for (int i = 0; i < 2; i++) {
                    Portion part = all_of(&product);
                    part.m = i == list ? 1 + below(part.m) : part.m;
                    part.first_row = below(1000);
                    product.seed += !constant;
                    add_checked(&trial, &product, part);
                }
                run(&trial, &product);
                trial_free(&trial);
            }
            device->backend->release(device, product.module);
        }
    }
}

/* As a network's gradients are. A back end may run them together, more than fit at once. */
static void unlike_products_in_one_list_keep_their_bits(void)
{
    enum { MOST = 19 };
    const int count = cases(MOST, MOST, 3);
    Product products[MOST];
    const Step *steps[MOST];
    Trial together = {.device = device};
    for (int i = 0; i < count; i++) {
        products[i] = any_product(any_size());
        if (!wide || i % 4 == 1)
            products[i].form.precision = products[i].form.output =
                i < MOST - 3 ? PRECISION_FP32 : PRECISION_BF16;
        prepare(device, &products[i]);
        steps[i] = add_checked(&together, &products[i], all_of(&products[i]));
    }
    run(&together, products);
    for (int i = 0; i < count; i++) {
        Trial alone = {.device = device};
        const Step *step = add_checked(&alone, &products[i], all_of(&products[i]));
        run(&alone, &products[i]);
        CU_ASSERT(product_same_bits(&products[i], &together, &steps[i]->gemm, &alone, &step->gemm));
        finish(&alone, &products[i]);
    }
    trial_free(&together);
}

/* Returns the last of the launches that go through k in pieces. */
static const Step *add_pieces(Trial *trial, const Product *product, const Gemm *whole,
                              uint64_t depth)
{
    Portion piece = all_of(product);
    Step *last = NULL;
    do {
        piece.k = min_u64(depth, whole->k - piece.first_k);
        Step *step = product_add(trial, product, piece);
        piece.first_k += piece.k;
        step->gemm.pauses = piece.first_k < whole->k;
        if (last) {
            step->gemm.continues = true;
            step->gemm.c = last->gemm.c;
            step->launch.follows = FOLLOWS_ALL;
        }
        last = step;
    } while (last->gemm.pauses);
    Gemm together = *whole;
    together.c = last->gemm.c;
    together.saved = last->gemm.saved;
    product_expect(trial, product, &together);
    return last;
}

static void check_pieces(Size size, const char *block)
{
    Product product = any_product(size);
    product.form.output = precision_of_sums(product.form.precision);
    product.form.constant_b = false;
    product.form.block = block;
    prepare(device, &product);
    Trial trial = {.device = device};
    const Gemm *whole = &add_checked(&trial, &product, all_of(&product))->gemm;
    const Step *even =
        add_pieces(&trial, &product, whole, round_up(size.k / 3, product.plan.depth_step));
    add_pieces(&trial, &product, whole, size.k / 2 + 2);
    Gemm *paused =
        &product_add(&trial, &product, (Portion){.m = size.m, .n = size.n, .k = 5})->gemm;
    paused->pauses = true;
    paused->bias = (Matrix){0};
    product_expect(&trial, &product, paused);
    run(&trial, &product);
    CU_ASSERT(product_same_bits(&product, &trial, whole, &trial, &even->gemm));
    finish(&trial, &product);
}

static void depth_can_come_in_pieces(void)
{
    for (const Size *size = kinds(); size->m; size++) {
        const uint64_t depth = size->m * size->n > 2000 ? 600 : 2100;
        check_pieces((Size){size->m, size->n, small ? 50 : depth}, NULL);
    }
    for (int b = 0; !small && !wide && b < device->info.blocks.count; b++)
        check_pieces((Size){21, 37, 2100}, device->info.blocks.names[b]);
}

enum { UPDATE_GRADIENT, UPDATE_RATE, UPDATE_OLD, UPDATE_NEW };

/* new = old - rate * gradient, as an optimizer follows the product that gives a gradient. */
static Status prepare_update(Kernel *kernel, Module **module)
{
    static const Role roles[] = {ROLE_INPUT, ROLE_BROADCAST, ROLE_INPUT, ROLE_OUTPUT};
    Builder builder = {0}, *b = &builder;
    for (size_t k = 0; k < COUNT_OF(roles); k++) {
        ir_operand(b, (OperandType){.role = roles[k],
                                    .type = TYPE_F32,
                                    .part_size = 4,
                                    .parts = 1,
                                    .row_index = NO_OPERAND});
        kernel->fills[k] = FILL_NEAR_ONE;
    }
    const Value change = ir_multiply(b, ir_load(b, UPDATE_RATE, 0), ir_load(b, UPDATE_GRADIENT, 0));
    ir_store(b, UPDATE_NEW, ir_subtract(b, ir_load(b, UPDATE_OLD, 0), change), NO_VALUE);
    TRY(builder_finish(b, &kernel->program));
    return device->backend->prepare(device, &kernel->program, 1, module);
}

static void add_update(Trial *trial, const Kernel *update, const Gemm *gemm)
{
    Step *step = trial_add(trial, update,
                           (Coverage){.rows = gemm->m,
                                      .columns = gemm->n,
                                      .tile_rows = (uint32_t)min_u64(gemm->m, 64),
                                      .tile_columns = (uint32_t)min_u64(gemm->n, 64)});
    step->launch.follows = FOLLOWS_TILE;
    step->operands[UPDATE_NEW] = step->operands[UPDATE_OLD];
    Operand *gradient = &step->operands[UPDATE_GRADIENT];
    gradient->address = gemm->c.address;
    gradient->row_stride = gemm->c.row_stride;
    gradient->down_stride = step->launch.tile_rows * gemm->c.row_stride;
}

static void programs_follow_a_product_tile_by_tile(void)
{
    Kernel update = {.name = "update"};
    Module *module = NULL;
    CU_ASSERT_FATAL(prepare_update(&update, &module) == STATUS_OK);
    update.module = module;
    for (const Size *size = kinds(); size->m; size++) {
        Product product = plain_product(*size, VALUES_WHOLE);
        product.form.output = precision_of_sums(product.form.precision);
        prepare(device, &product);
        Trial trial = {.device = device};
        for (int i = 0; i < cases(4, 4, 2); i++) {
            const size_t approximations = trial.arena.approximations.count;
            Gemm *gemm = &add_checked(&trial, &product, all_of(&product))->gemm;
            gemm->transient = i % 2;
            if (gemm->transient)
                trial.arena.approximations.count = approximations;
            for (int follower = 0; follower <= i / 2; follower++)
                add_update(&trial, &update, gemm);
        }
        run(&trial, &product);
        finish(&trial, &product);
    }
    device->backend->release(device, module);
    program_free(&update.program);
}

/* As layers do, high in a buffer where the device has one. */
static void a_product_can_follow_all_before_it(void)
{
    const Size size = small ? (Size){5, 9, 9} : (Size){150, 37, 37};
    Product product = plain_product(size, VALUES_WHOLE);
    product.form.transpose_a = false;
    product.form.precision = product.form.output = precision_of_sums(product.form.precision);
    product.form.activation = ACTIVATION_RELU;
    prepare(device, &product);
    const bool fits = !device->borrows_host_memory && device->max_buffer_bytes > 5 * GIB;
    Trial trial = {.device = device, .origin = fits ? 4 * GIB - KIB : MIB};
    const Step *last = add_checked(&trial, &product, all_of(&product));
    for (int layer = 0; layer < 2; layer++) {
        Step *next = product_add(&trial, &product, all_of(&product));
        next->launch.follows = FOLLOWS_ALL;
        next->gemm.a = last->gemm.c;
        product_expect(&trial, &product, &next->gemm);
        last = next;
    }
    run(&trial, &product);
    CU_ASSERT(trial.times.kernel_seconds > 0);
    finish(&trial, &product);
}

static void threads_change_no_bit(void)
{
    static const int threads[] = {1, 2, 5};
    static const Size sizes[] = {{101, 131, 530}, {1, 523, 600}, {523, 1, 600}, {300, 2, 600},
                                 {32, 64, 1000},  {5, 7, 20000}, {500, 64, 32}};
    Pool *pools[COUNT_OF(threads)];
    Device *devices[COUNT_OF(threads)];
    for (size_t t = 0; t < COUNT_OF(threads); t++) {
        require_memory(pool_create(threads[t], &pools[t]) == STATUS_OK);
        CU_ASSERT_FATAL(device_open(device->info.id, &(DeviceOptions){.pool = pools[t]},
                                    &devices[t]) == STATUS_OK);
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        Product product = any_product(sizes[i]);
        product.form.output = precision_of_sums(product.form.precision);
        Trial trials[COUNT_OF(threads)] = {0};
        const Step *steps[COUNT_OF(threads)];
        for (size_t t = 0; t < COUNT_OF(threads); t++) {
            trials[t].device = devices[t];
            prepare(devices[t], &product);
            steps[t] = add_checked(&trials[t], &product, all_of(&product));
            run(&trials[t], &product);
            devices[t]->backend->release(devices[t], product.module);
            CU_ASSERT(
                product_same_bits(&product, trials, &steps[0]->gemm, &trials[t], &steps[t]->gemm));
        }
        for (size_t t = 0; t < COUNT_OF(threads); t++)
            trial_free(&trials[t]);
    }
    for (size_t t = 0; t < COUNT_OF(threads); t++) {
        device_close(devices[t]);
        pool_destroy(pools[t]);
    }
}

static void float64_keeps_the_same_contract(void)
{
    wide = true;
    for (const Size *size = kinds(); size->m; size++) {
        for (int i = 0; i < 4; i++) {
            Product product = any_product(*size);
            product.form.transpose_a = i & 1;
            product.form.transpose_b = i & 2;
            check(product);
        }
    }
    Product chained = any_product((Size){33, 37, 21}); /* the fpga's way for larger products */
    chained.form.transpose_b = false;
    check(chained);
    edges_in_each_direction();
    nan_and_infinity_reach_their_own_results_only();
    smaller_launches_give_the_same_bits();
    modules_are_used_again();
    unlike_products_in_one_list_keep_their_bits();
    depth_can_come_in_pieces();
    if (!small && device->borrows_host_memory) {
        random_forms();
        products_of_many_tiles();
        threads_change_no_bit();
    }
}

static void float64_needs_the_arithmetic_and_no_block(void)
{
    const GemmForm form = {
        8, 8, 8, .precision = PRECISION_FP64, .output = PRECISION_FP64, .block = "3x1000"};
    GemmPlan plan;
    Module *module;
    CU_ASSERT_FATAL(device_prepare_gemm(device, &form, &plan, &module) == STATUS_OK);
    device->backend->release(device, module);
    device->has_float64 = false;
    CU_ASSERT(device_prepare_gemm(device, &form, &plan, &module) == STATUS_INVALID);
    CU_ASSERT_PTR_NOT_NULL(strstr(error_last()->message, "convert its operands to float32"));
    device->has_float64 = true;
}

static bool device_conforms(const char *name, Pool *pool)
{
    if (device_open(name, &(DeviceOptions){.pool = pool}, &device) != STATUS_OK) {
        printf("%s\n", error_last()->message);
        return false;
    }
    random_state = 0;
    wide = false;
    const int failed = RUN_TESTS(
        TEST(lists_its_blocks_and_refuses_others), TEST(plans_own_up_to_their_padding),
        TEST(every_transpose_and_precision), TEST(every_activation_in_every_epilogue),
        TEST(every_block_on_both_sides_of_its_size), TEST(edges_in_each_direction),
        TEST(random_forms), TEST(products_of_many_tiles), TEST(narrow_results_are_rounded_once),
        TEST(narrow_operands_are_summed_in_float32),
        TEST(nan_and_infinity_reach_their_own_results_only),
        TEST(smaller_launches_give_the_same_bits), TEST(modules_are_used_again),
        TEST(unlike_products_in_one_list_keep_their_bits), TEST(depth_can_come_in_pieces),
        TEST(programs_follow_a_product_tile_by_tile), TEST(a_product_can_follow_all_before_it),
        TEST_IF(!small && device->borrows_host_memory, threads_change_no_bit),
        TEST_IF(device->has_float64, float64_needs_the_arithmetic_and_no_block),
        TEST_IF(device->has_float64, float64_keeps_the_same_contract));
    device_close(device);
    return !failed;
}

int main(int count, char **arguments)
{
    return check_each_device(count, arguments, &small, device_conforms);
}
