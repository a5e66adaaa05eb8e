/* Float64 products as programs. Each launch adds a stretch of k to C. Its operands are the new C,
 * the old C, and then the factors. Its parameter is the step that the old C is added to: 0, or -1
 * for none. */
#include "backend/engine/recipe_parts.h"

enum {
    CHAIN_TERMS = 16, /* or else 4, or 1 */
    LONGEST_CHAIN = 4096,
    FEWEST_CHAINED_SUMS = 1024,
    SUMMED_DEPTH = ENGINE_TILE_ROWS,
    WIDE = sizeof(double),
};

static const OperandType wide_element = {.type = TYPE_F64, .part_size = WIDE, .parts = 1};

static RecipeKind method_of(const GemmForm *form)
{
    if (form->transpose_b)
        return form->transpose_a ? RECIPE_ASSEMBLED : RECIPE_ROW_SUMS;
    return form->k <= LONGEST_CHAIN && form->m * form->n >= FEWEST_CHAINED_SUMS
               ? RECIPE_CHAIN
               : RECIPE_COLUMN_SUMS;
}

static uint32_t depth_of(RecipeKind method)
{
    return method == RECIPE_ASSEMBLED ? ENGINE_LANES : SUMMED_DEPTH;
}

/* The old C where `step` equals the parameter, and 0 elsewhere. */
static Value old_sums(Builder *b, uint32_t operand, Value step)
{
    return ir_select(b, ir_equal(b, step, ir_parameter(b, TYPE_I32, 0)), ir_load(b, operand, 0),
                     ir_constant(b, TYPE_F64, 0));
}

static void write_chain(Builder *b, uint32_t terms)
{
    const uint32_t c = recipe_declare(b, wide_element, ROLE_OUTPUT, SCOPE_TILE);
    const uint32_t old = recipe_declare(b, wide_element, ROLE_INPUT, SCOPE_TILE);
    Value sum = old_sums(b, old, ir_bits(b, TYPE_I32, 0));
    for (uint32_t term = 0; term < terms; term++) {
        const Value of_a =
            ir_load(b, recipe_declare(b, wide_element, ROLE_BROADCAST, SCOPE_TILE), 0);
        const Value of_b = ir_load(b, recipe_declare(b, wide_element, ROLE_INPUT, SCOPE_COLUMN), 0);
        sum = ir_multiply_add(b, of_a, of_b, sum);
    }
    ir_store(b, c, sum, NO_VALUE);
}

static void write_sums(Builder *b, RecipeKind method)
{
    const bool down = method == RECIPE_COLUMN_SUMS;
    const uint32_t c =
        recipe_declare(b, wide_element, ROLE_REDUCTION, down ? SCOPE_COLUMN : SCOPE_ROW);
    const uint32_t old = down ? recipe_declare(b, wide_element, ROLE_INPUT, SCOPE_COLUMN)
                              : recipe_declare(b, wide_element, ROLE_BROADCAST, SCOPE_TILE);
    const Value of_b = ir_load(b, recipe_declare(b, wide_element, ROLE_INPUT, SCOPE_TILE), 0);
    const uint32_t lanes = down ? 1 : ENGINE_LANES;
    const Value of_a =
        method == RECIPE_ROW_SUMS
            ? ir_load(b, recipe_declare(b, wide_element, ROLE_INPUT, SCOPE_COLUMN), 0)
            : recipe_assemble(b, recipe_declare_lanes(b, wide_element, lanes), lanes, 0);
    const Value start = old_sums(b, old, ir_position(b, down ? OP_ROW : OP_COLUMN));
    ir_reduce(b, c, ir_multiply_add(b, of_a, of_b, start), NO_VALUE);
}

void float64_product_write(Builder *b, Recipe recipe)
{
    if (recipe.kind == RECIPE_CHAIN)
        write_chain(b, recipe.terms);
    else
        write_sums(b, recipe.kind);
}

GemmPlan float64_product_plan(const GemmForm *form)
{
    const RecipeKind method = method_of(form);
    const uint64_t n = round_up(form->n, form->transpose_b ? 1 : ENGINE_LANES);
    const uint64_t k = round_up(form->k, form->transpose_b ? ENGINE_LANES : 1);
    GemmPlan plan = {.multiply_adds = (double)form->m * (double)n * (double)k,
                     .native = true,
                     .depth_step = method == RECIPE_CHAIN ? 1 : depth_of(method)};
    block_name(plan.block, 1, ENGINE_LANES);
    return plan;
}

/* A launch in the making. Element (i, p) of A is at a + i * a_row + p * a_step. */
typedef struct {
    Launch launch;
    Operand operands[2 + 2 * CHAIN_TERMS];
    uint64_t a, a_row, a_step, b; /* the addresses are those of the stretch's first step */
    uint32_t depth;
} Stretch;

static void fill_chain(Stretch *s, const Gemm *gemm)
{
    Launch *launch = &s->launch;
    s->depth = s->depth >= CHAIN_TERMS ? CHAIN_TERMS : s->depth >= 4 ? 4 : 1;
    launch->rows = gemm->m;
    launch->columns = gemm->n;
    launch->tile_rows = ENGINE_TILE_ROWS;
    launch->tile_columns = ENGINE_TILE_COLUMNS / 2;
    const uint64_t across = (uint64_t)launch->tile_columns * WIDE, c_row = gemm->c.row_stride;
    s->operands[0] = s->operands[1] =
        operand_at(gemm->c.address, c_row, ENGINE_TILE_ROWS * c_row, across);
    for (uint64_t p = 0; p < s->depth; p++) {
        s->operands[2 + 2 * p] =
            operand_at(s->a + p * s->a_step, s->a_row, ENGINE_TILE_ROWS * s->a_row, 0);
        s->operands[3 + 2 * p] = operand_at(s->b + p * gemm->b.row_stride, 0, 0, across);
    }
}

/* The order of a column's sum depends on the tile's width, which cuts therefore must not change. */
static void fill_column_sums(Stretch *s, const Gemm *gemm)
{
    const uint64_t across = (uint64_t)GEMM_COLUMN_STEP * WIDE;
    s->launch.rows = gemm->m * s->depth;
    s->launch.columns = gemm->n;
    s->launch.tile_rows = s->depth;
    s->launch.tile_columns = GEMM_COLUMN_STEP;
    s->operands[0] = s->operands[1] = operand_at(gemm->c.address, 0, gemm->c.row_stride, across);
    s->operands[2] = operand_at(s->b, gemm->b.row_stride, 0, across);
    s->operands[3] = operand_at(s->a, s->a_step, s->a_row, 0);
}

static void fill_row_sums(Stretch *s, const Gemm *gemm, uint32_t lanes)
{
    const uint64_t b_row = gemm->b.row_stride;
    s->launch.rows = gemm->n;
    s->launch.columns = gemm->m * s->depth;
    s->launch.tile_rows = ENGINE_TILE_ROWS;
    s->launch.tile_columns = s->depth;
    s->operands[0] = s->operands[1] =
        operand_at(gemm->c.address, WIDE, (uint64_t)ENGINE_TILE_ROWS * WIDE, gemm->c.row_stride);
    s->operands[0].row_stride = 0;
    s->operands[2] = operand_at(s->b, b_row, ENGINE_TILE_ROWS * b_row, 0);
    for (uint64_t lane = 0; lane < lanes; lane++)
        s->operands[3 + lane] =
            operand_at(s->a + min_u64(lane, s->depth - 1) * s->a_step, 0, 0, s->a_row);
}

Status float64_product_lower(LaunchSink *sink, const GemmForm *form, const Gemm *gemm)
{
    static const uint64_t adds = 0, starts = UINT32_MAX;
    const RecipeKind method = method_of(form);
    Stretch s = {.a_row = form->transpose_a ? WIDE : gemm->a.row_stride,
                 .a_step = form->transpose_a ? gemm->a.row_stride : WIDE};
    for (uint64_t p = 0; p < gemm->k; p += s.depth) {
        s.launch = (Launch){.parameters = p || gemm->continues ? &adds : &starts};
        s.a = gemm->a.address + p * s.a_step;
        s.b = gemm->b.address + p * (form->transpose_b ? WIDE : gemm->b.row_stride);
        s.depth = (uint32_t)min_u64(gemm->k - p, depth_of(method));
        if (method == RECIPE_CHAIN)
            fill_chain(&s, gemm);
        else if (method == RECIPE_COLUMN_SUMS)
            fill_column_sums(&s, gemm);
        else
            fill_row_sums(&s, gemm, method == RECIPE_ASSEMBLED ? ENGINE_LANES : 1);
        const Recipe recipe = {(uint8_t)method,
                               .terms = method == RECIPE_CHAIN ? (uint8_t)s.depth : 0};
        TRY(launch_sink_add(sink, recipe, s.launch, s.operands));
    }
    return STATUS_OK;
}
