/* Directed cases of copies between the ports. */
#include "rtl/copies.h"
#include "rtl/families.h"

/* A program lies between the copy in and the copy out, or just one of them. */
static void copy_lengths(Case *test, uint32_t variant)
{
    static const uint32_t lengths[] = {1, 2, 127, 128, 129, 256, 700};
    const Coverage extent = SHAPE(1, ENGINE_LANES * (uint64_t)TAKE_FROM(&variant, lengths));
    add_launch(test, extent);
    load_new(test, TYPE_I32, VALUES_ANY_BITS, 1);
    store_new(test, TYPE_I32, REGISTER(1));
    const Tensor written = *operand_at(test, 1);
    if (variant != 1)
        copy_in_first(test, 0);
    if (variant != 2)
        add_copy_out(test, extent, written);
}

/* With no program in the call. More strips than the lanes' queue and the reader's buffer hold. */
static void copy_there_and_back(Case *test, uint32_t variant)
{
    const Coverage extent = SHAPE(1, variant ? 3000 * ENGINE_LANES : 1);
    add_launch(test, extent);
    copy_in_first(test, add_input(test, ROLE_INPUT, layout_of(TYPE_I32), VALUES_ANY_BITS, DENSE));
    CaseLaunch *back = latest_launch(test);
    back->kind = KIND_COPY_OUT;
}

static void copy_nothing(Case *test, uint32_t variant)
{
    for (uint32_t i = 0; i <= variant; i++)
        add_empty_copy(test, one_in(test, 2) ? KIND_COPY_IN : KIND_COPY_OUT);
    if (variant % 2) {
        add_launch(test, SHAPE(2, 20));
        store_new(test, TYPE_I32, LITERAL(any_value(test, VALUES_ANY_BITS, TYPE_I32)));
    }
}

const Family copy_families[] = {
    FAMILY(copy_nothing, 8),
    FAMILY(copy_lengths, 7 * 3),
    FAMILY(copy_there_and_back, 2),
    {0},
};
