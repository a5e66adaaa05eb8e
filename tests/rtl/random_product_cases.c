/* Random products, with random programs as their epilogues, and in lists with other launches. */
#include "rtl/copies.h"
#include "rtl/products.h"
#include "rtl/random_program.h"
#include "rtl/spoiling.h"

static const Style epilogue = {.weights = {[DO_COMPUTE] = 16,
                                           [DO_LOOKUP] = 1,
                                           [DO_POSITION] = 2,
                                           [DO_TRANSFER] = 3,
                                           [DO_BLOCK] = 2,
                                           [DO_LOAD] = 5,
                                           [DO_STORE] = 3,
                                           [DO_REDUCE] = 4,
                                           [DO_BINS] = 1,
                                           [DO_LOAD_PER_TILE] = 4},
                               .longest = 8};

static void random_sums(Case *test, uint32_t variant)
{
    add_bare_product(test, any_product(test, variant % 8 ? 1500 : 12000));
}

static void random_epilogues(Case *test, uint32_t variant)
{
    add_product(test, any_product(test, variant % 4 ? 400 : 1500));
    write_epilogue(test, &epilogue);
}

/* Whether this operand of the latest launch is an input that no launch writes. */
static bool is_only_read(const Case *test, uint32_t operand, uint64_t older_bytes)
{
    const Tensor *array = operand_at(test, operand);
    for (uint32_t i = 0; i < latest_launch(test)->operands.count; i++) {
        if (is_written(operand_at(test, i)) &&
            operand_at(test, i)->place.address == array->place.address)
            return false;
    }
    return array->type.role != ROLE_RANDOM && array->place.address >= older_bytes;
}

/* Some inputs come with the commands, and some results leave with the completion word. */
static void add_copies(Case *test, uint64_t older_bytes)
{
    const CaseLaunch launch = *latest_launch(test);
    for (uint32_t i = 0; i < launch.operands.count; i++) {
        if (is_only_read(test, i, older_bytes) && one_in(test, 2))
            copy_in_first(test, i);
    }
    for (uint32_t i = 0; i < launch.operands.count; i++) {
        if (is_written(&launch.operands.items[i]) && one_in(test, 3))
            add_copy_out(test, launch.extent, launch.operands.items[i]);
    }
    if (one_in(test, 6))
        add_empty_copy(test, KIND_COPY_IN + below(test, 2));
}

/* Programs and products of one extent read each other's results. */
static void product_lists(Case *test, uint32_t variant)
{
    (void)variant;
    Multiplication product = any_product(test, 300);
    for (uint32_t i = 2 + below(test, 3); i > 0; i--) {
        const uint64_t older_bytes = test->arena.count;
        if (one_in(test, 3)) {
            write_program(test, &epilogue, product.extent);
        } else {
            add_product(test, product);
            write_epilogue(test, &epilogue);
        }
        if (one_in(test, 2))
            add_copies(test, older_bytes);
        if (one_in(test, 2))
            product = any_product(test, 300);
    }
}

/* The array may have run far ahead of the lanes when they stop. */
static void write_interrupted(Case *test, uint32_t variant)
{
    void (*const kinds[])(Case *, uint32_t) = {random_sums, random_epilogues, product_lists};
    kinds[variant % COUNT_OF(kinds)](test, 1);
}

static bool interrupted_products(Bench *bench, Case *test, uint32_t variant)
{
    return survives_any_error(bench, test, variant / 3 % 2);
}

const Family random_product_families[] = {
    FAMILY(random_sums, 64),
    FAMILY(random_epilogues, 48),
    FAMILY(product_lists, 20),
    FAILING(interrupted_products, 18, write_interrupted),
    {0},
};
