/* Directed cases of reductions. Float sums show in their last bits any change of order. */
#include "rtl/families.h"

enum { FOLDS = FOLD_MAX + 1, RING_SCOPES = SCOPE_BINS };

static Type take_type(uint32_t *variant)
{
    static const Type simplest_first[] = {TYPE_I32, TYPE_F32, TYPE_I64, TYPE_F64};
    return TAKE_FROM(variant, simplest_first);
}

static void fold_input(Case *test, Coverage extent, Type type, Fold fold, Scope scope,
                       Values values)
{
    add_launch(test, extent);
    load_new(test, type, values, 0);
    reduce(test, add_reduction(test, type, fold, scope, 0), 1, REGISTER(0));
}

static void fold(Case *test, uint32_t variant)
{
    const Scope scope = take(&variant, RING_SCOPES);
    const Fold kind = take(&variant, FOLDS);
    fold_input(test, SHAPE(5, 37), take_type(&variant), kind, scope, VALUES_NEAR_ONE);
}

/* Which NaN, and which zero, a minimum gives depends on the side that each argument takes. */
static void fold_edges(Case *test, uint32_t variant)
{
    const Scope scope = take(&variant, RING_SCOPES);
    const Fold kind = take(&variant, FOLDS);
    const Coverage extents[RING_SCOPES] = {TILED(2, 200, 2, 64), SHAPE(40, 19), SHAPE(6, 270)};
    fold_input(test, extents[scope], take_type(&variant), kind, scope, VALUES_EDGES);
}

static void sum_shapes(Case *test, uint32_t variant)
{
    const Coverage extents[] = {
        SHAPE(1, 1),    SHAPE(1, 16),  SHAPE(1, 17),          SHAPE(2, 16),
        SHAPE(3, 1),    SHAPE(4, 64),  SHAPE(17, 20),         SHAPE(9, 100),
        SHAPE(17, 128), SHAPE(9, 200), SHAPE(13, 512),        SHAPE(128, 16),
        SHAPE(256, 3),  SHAPE(65, 30), SHAPE(1, 2048),        SHAPE(1, 2049),
        SHAPE(1, 6200), SHAPE(33, 50), TILED(65, 66, 64, 64), TILED(1, 4400, 1, 2112),
    };
    const Scope scope = take(&variant, RING_SCOPES);
    const Coverage extent = TAKE_FROM(&variant, extents);
    fold_input(test, extent, variant ? TYPE_F64 : TYPE_F32, FOLD_SUM, scope, VALUES_NEAR_ONE);
}

/* Padding must not be counted, though a scalar fills it too. */
static void fold_scalar(Case *test, uint32_t variant)
{
    const Scope scope = take(&variant, RING_SCOPES);
    const Type type = take_type(&variant);
    add_launch(test, SHAPE(5, 261));
    add_parameters(test, 3, VALUES_NEAR_ONE, type);
    reduce(test, add_reduction(test, type, FOLD_SUM, scope, 0), 0,
           one_in(test, 2) ? PARAMETER(2) : LITERAL(any_value(test, VALUES_NEAR_ONE, type)));
}

static void limits(Case *test, uint32_t variant)
{
    static const Coverage extents[] = {
        {9, 100, 9, 100, 1, 100},
        {9, 100, 9, 100, 9, 1},
        {9, 100, 9, 100, 1, 1},
        {130, 140, 64, 64, 3, 17},
        {256, 512, 256, 512, 5, 257},
        {1, 70000, 1, 65536, 1, 2049},
        {3, 20, 256, 512, UINT32_MAX, UINT32_MAX},
    };
    const Scope scope = take(&variant, RING_SCOPES);
    fold_input(test, extents[variant], TYPE_F32, FOLD_SUM, scope, VALUES_NEAR_ONE);
}

static void all_scopes(Case *test, uint32_t variant)
{
    const Type type = take_type(&variant);
    add_launch(test, variant ? TILED(9, 400, 9, 320) : SHAPE(3, 20));
    load_new(test, type, VALUES_SELDOM_WILD, 0);
    for (uint32_t i = 0; i < 2 * RING_SCOPES; i++)
        reduce(test, add_reduction(test, type, i % FOLDS, i % RING_SCOPES, 0), 1 + i, REGISTER(0));
    store_new(test, type, REGISTER(0));
}

/* Register 1 gets bins from a little below 0 to beyond the last, with any high bits in a few. */
static void scatter(Case *test, uint32_t count)
{
    uint32_t reach = 4;
    while (reach < count + 2)
        reach *= 2;
    load_new(test, TYPE_I32, VALUES_ANY_BITS, 1);
    binary(test, ALU_AND, TYPE_I32, 1, REGISTER(1),
           LITERAL((reach - 1) | 1U << (13 + below(test, 19))));
    binary(test, ALU_SUBTRACT, TYPE_I32, 1, REGISTER(1), LITERAL(1));
}

static void bins(Case *test, uint32_t variant)
{
    static const uint32_t counts[] = {1, 16, 63, 64, 65, 300, ENGINE_MAX_BINS};
    const Type type = take_type(&variant);
    const uint32_t count = TAKE_FROM(&variant, counts);
    add_launch(test, variant ? SHAPE(5, 270) : SHAPE(3, 37));
    load_new(test, type, VALUES_NEAR_ONE, 0);
    scatter(test, count);
    reduce_into_bins(test, add_reduction(test, type, FOLD_SUM, SCOPE_BINS, count), REGISTER(0),
                     REGISTER(1));
}

/* Every addition waits for an earlier one. The last kind's bin is just out of range. */
static void one_bin(Case *test, uint32_t variant)
{
    static const struct {
        uint32_t bins, bin;
    } kinds[] = {{1, 0}, {65, 64}, {ENGINE_MAX_BINS, ENGINE_MAX_BINS - 1}, {63, 63}};
    const Type type = take_type(&variant);
    add_launch(test, SHAPE(1, variant ? 200 : 2100));
    load_new(test, type, VALUES_NEAR_ONE, 0);
    reduce_into_bins(test, add_reduction(test, type, FOLD_SUM, SCOPE_BINS, kinds[variant].bins),
                     REGISTER(0), LITERAL(kinds[variant].bin));
}

/* They share the engine's working copies, and each tile starts afresh. */
static void several_histograms(Case *test, uint32_t variant)
{
    const Type type = take_type(&variant);
    add_launch(test, variant ? TILED(5, 330, 5, 320) : TILED(1, 130, 1, 64));
    load_new(test, type, VALUES_EDGES, 0);
    scatter(test, 30);
    reduce_into_bins(test, add_reduction(test, type, FOLD_SUM, SCOPE_BINS, 30), REGISTER(0),
                     REGISTER(1));
    reduce(test, add_reduction(test, type, FOLD_MAX, SCOPE_ROW, 0), 2, REGISTER(0));
    reduce_into_bins(test, add_reduction(test, TYPE_I64, FOLD_SUM, SCOPE_BINS, 17), LITERAL(1),
                     REGISTER(1));
    reduce_into_bins(test, add_reduction(test, TYPE_I32, FOLD_SUM, SCOPE_BINS, 70), REGISTER(1),
                     REGISTER(1));
}

static void spilled_accumulators(Case *test, uint32_t variant)
{
    const Coverage extents[] = {SHAPE(2, 20), SHAPE(9, 260), SHAPE(140, 2), SHAPE(1, 2100)};
    const Type type = take_type(&variant);
    add_launch(test, extents[variant]);
    load_new(test, type, VALUES_NEAR_ONE, 0);
    for (uint32_t scope = 0; scope < RING_SCOPES; scope++) {
        transfer(test, STEP_FILL, type, 2, scope);
        reduce(test, add_reduction(test, type, FOLD_SUM, scope, 0), 2, REGISTER(0));
        transfer(test, STEP_SPILL, type, 2, scope);
    }
}

const Family reduction_families[] = {
    FAMILY(fold, TYPE_COUNT *FOLDS *RING_SCOPES),
    FAMILY(sum_shapes, RING_SCOPES * 20 * 2),
    FAMILY(fold_edges, TYPE_COUNT *FOLDS *RING_SCOPES),
    FAMILY(fold_scalar, TYPE_COUNT *RING_SCOPES),
    FAMILY(limits, RING_SCOPES * 7),
    FAMILY(all_scopes, TYPE_COUNT * 2),
    FAMILY(bins, TYPE_COUNT * 7 * 2),
    FAMILY(one_bin, TYPE_COUNT * 4),
    FAMILY(several_histograms, TYPE_COUNT * 2),
    FAMILY(spilled_accumulators, TYPE_COUNT * 4),
    {0},
};
