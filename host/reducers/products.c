/* Products. Those of floats keep their exponents apart, so that they cannot overflow on the way. */
#include "graph/error_bound.h"
#include "maths/factor.h"
#include "reducers/reducers.h"
#include "schedule/lower.h"

/* A product of integers wraps around on the device, and is then 2^64 or more from the product of
 * floats. */
static NodeId add_product(Graph *graph, NodeId x, Reduction reduction)
{
    const DType dtype = sum_dtype(graph_node(graph, x)->dtype);
    Node node = reduction_node(graph, x, reduction, dtype);
    node.numpy_dtype = sum_numpy_dtype(graph_node(graph, x));
    const NodeId wrapped = graph_add(graph, node);
    if (dtype != DTYPE_INT64 || range_within(graph_node(graph, x)->range, (Range){-1, 1}))
        return wrapped;
    const NodeId estimate = graph_reduce(graph, graph_convert(graph, x, DTYPE_FLOAT32), reduction);
    const NodeId error =
        APPLY(graph, "subtract", estimate, graph_convert(graph, wrapped, DTYPE_FLOAT32));
    const NodeId overflows =
        APPLY(graph, "greater", APPLY(graph, "abs", error), graph_real(graph, 0x1p62));
    return APPLY(graph, " unless_overflowed", overflows, wrapped);
}

/* Relative errors add up. Every rounding counts in full, since factors that are equal, or near 1,
 * all round the same way. Logarithms and angles have more bits than the type. */
static NodeId bound_of_product(const Reducing *r)
{
    Graph *graph = r->graph;
    if (r->bound == NO_NODE && !r->tolerance)
        return NO_NODE;
    const DType dtype = r->node.dtype;
    const bool rounds_to_type =
        dtype == DTYPE_FLOAT64 ||
        (dtype == DTYPE_FLOAT32 && r->length <= factor_most_mantissas(TYPE_F32));
    const double each = !r->tolerance ? 0 : epsilon_of(dtype) * (rounds_to_type ? 0.5 : 0x1p-9);
    NodeId relative = graph_real(graph, r->tolerance + r->length * each);
    if (r->bound != NO_NODE) {
        const NodeId shares = APPLY(graph, "divide", r->bound, finite_size(graph, r->x));
        relative = bound_sum(
            graph, relative,
            bound_reduce(r, &reducer_sum, APPLY(graph, "fmax", shares, graph_real(graph, 0))));
    }
    const NodeId least = graph_real(graph, is_single_precision(dtype) ? FLT_MIN : DBL_MIN);
    return APPLY(graph, "multiply", APPLY(graph, "maximum", finite_size(graph, r->id), least),
                 APPLY(graph, "expm1", relative));
}

/* Only a short product rounds to float32, whose errors would add up in a long one. */
static void lower_product(PassDraft *draft, const Node *node, Merge *merge)
{
    StageDraft *stage = pass_draft_stage(draft, ORDER_MAIN);
    if (!holds_floats(draft->graph, node->arguments[0])) {
        merge_fold_node(stage, merge, node->arguments[0], NO_VALUE);
        return;
    }
    merge->form.family = FAMILY_PRODUCT;
    Number x = draft_lower(&stage->draft, node->arguments[0]);
    Builder *b = &stage->draft.b;
    const Layout *layout = &draft->pass->layout;
    const bool is_short = merge->form.elements <= factor_most_mantissas(TYPE_F32);
    const bool suits_float64 =
        x.im == NO_VALUE && draft->target->has_float64 &&
        layout_terms_in_tile(layout, merge->scope) <= factor_most_mantissas(TYPE_F64);
    if (suits_float64 && !is_short)
        x.re = ir_convert(b, TYPE_F64, x.re);
    const Factor factor = factor_of(b, x, is_short || suits_float64);
    merge->ports[PARTIAL_VALUE] = merge_fold(stage, merge, FOLD_PRODUCT, factor.scale);
    merge->ports[PARTIAL_EXPONENT] = merge_fold(stage, merge, FOLD_SUM, factor.exponent);
    if (factor.fraction != NO_VALUE) {
        merge->ports[PARTIAL_FRACTION] = merge_fold(stage, merge, FOLD_SUM, factor.fraction);
        merge->form.high_shift = FACTOR_EXPONENT_SHIFT;
    }
    if (factor.turns != NO_VALUE)
        merge->ports[PARTIAL_TURNS] = merge_fold(stage, merge, FOLD_SUM, factor.turns);
}

const Reducer reducer_product = {add_product, bound_of_product, lower_product, FOLD_PRODUCT,
                                 .operation = "multiply"};
