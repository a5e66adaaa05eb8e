/* Error bounds of casts and functions: what the arguments' errors become, and the rounding. */
#include "graph/error_bound.h"

#include <string.h>

typedef enum {
    PROBED,      /* the function is tried at the ends of each argument's range */
    WITH_POLE,   /* likewise, but anything goes if the last argument may be zero */
    WITH_JUMP,   /* likewise, but a jump is larger from close by than from the ends */
    WITH_PERIOD, /* with both, and a range may span the divisor */
    PASSED_ON,   /* errors do not grow */
    WAVE,        /* passed on if real, and otherwise probed */
    ADDED,       /* passed on, and with exact arguments every device rounds alike */
    MULTIPLIED,
    COMPARED,
    CHOSEN,
} Propagation;

typedef struct {
    const char *name;
    Propagation propagation;
    double real_ulps, complex_ulps; /* between two devices' roundings */
} Rule;

static const Rule *rule_of(const Function *function)
{
    /* clang-format off */
    static const Rule usual = {"", PROBED, 4, 8}, rules[] = {
        {"add", ADDED, 1, 1}, {"subtract", ADDED, 1, 1},
        {"multiply", MULTIPLIED, 1, 3}, {"square", MULTIPLIED, 1, 3}, {" abs_squared", MULTIPLIED, 1, 3},
        {"divide", WITH_POLE, 4, 8}, {"reciprocal", WITH_POLE, 4, 8}, {"floor_divide", WITH_POLE, 4, 0},
        {"remainder", WITH_PERIOD, 1, 0}, {"fmod", WITH_PERIOD, 0, 0},
        {"angle", WITH_JUMP, 4, 4}, {"arctan2", WITH_JUMP, 4, 0},
        {"sin", WAVE, 4, 8}, {"cos", WAVE, 4, 8},
        {"positive", PASSED_ON, 0, 0}, {"negative", PASSED_ON, 0, 0}, {"conj", PASSED_ON, 0, 0},
        {"abs", PASSED_ON, 0, 4}, {"fabs", PASSED_ON, 0, 0}, {"hypot", PASSED_ON, 4, 0},
        {"real", PASSED_ON, 0, 0}, {"imag", PASSED_ON, 0, 0}, {" make_complex", PASSED_ON, 0, 0},
        {" unless_overflowed", PASSED_ON, 0, 0},
        {"minimum", PROBED, 0, 0}, {"maximum", PROBED, 0, 0}, {"fmin", PROBED, 0, 0}, {"fmax", PROBED, 0, 0},
        {"floor", PROBED, 0, 0}, {"ceil", PROBED, 0, 0}, {"trunc", PROBED, 0, 0}, {"rint", PROBED, 0, 0},
        {"sign", PROBED, 0, 8}, {"copysign", PROBED, 0, 0},
        {"less", COMPARED, 0, 0}, {"less_equal", COMPARED, 0, 0}, {"equal", COMPARED, 0, 0},
        {"greater", COMPARED, 0, 0}, {"greater_equal", COMPARED, 0, 0}, {"not_equal", COMPARED, 0, 0},
        {"where", CHOSEN, 0, 0},
    };
    /* clang-format on */
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (strcmp(rules[i].name, function->name) == 0)
            return &rules[i];
    }
    return &usual;
}

static NodeId rounding_of(Graph *graph, NodeId id, double ulps)
{
    const double epsilon = holds_floats(graph, id) ? epsilon_of(graph_node(graph, id)->dtype) : 0;
    return bound_share(graph, id, ulps * epsilon);
}

/* `amount` where rounding decides whether `value` is zero, or on which side of it. */
static NodeId near_zero(Graph *graph, NodeId value, NodeId bound, double amount)
{
    const NodeId near = APPLY(graph, "less_equal", APPLY(graph, "abs", value), bound);
    return bound_where(graph, APPLY(graph, "logical_and", near, is_inexact(graph, bound)),
                       graph_real(graph, amount));
}

static NodeId distance(const Analysis *analysis, NodeId a, NodeId b)
{
    Graph *graph = analysis->graph;
    const NodeId apart = finite_size(graph, APPLY(graph, "subtract", a, b));
    if (!analysis->across_domains)
        return apart;
    const NodeId crosses =
        APPLY(graph, "logical_xor", APPLY(graph, "isfinite", a), APPLY(graph, "isfinite", b));
    return APPLY(graph, "where", crosses, graph_real(graph, INFINITY), apart);
}

/* How far the function moves as argument `k` does by `bound`, in each direction. A hundredth is
 * added, since the largest change may lie just within the range. */
static NodeId probe(const Analysis *analysis, const Function *function, const NodeId *given, int k,
                    NodeId bound)
{
    Graph *graph = analysis->graph;
    NodeId arguments[NODE_ARGUMENTS] = {0}, largest = graph_real(graph, 0);
    for (int i = 0; i < function->arity; i++)
        arguments[i] = in_double(graph, given[i]);
    const NodeId middle = arguments[k];
    const NodeId value = in_double(graph, graph_apply(graph, function, arguments));
    const int directions = dtype_is_complex(graph_node(graph, middle)->dtype) ? 4 : 2;
    for (int direction = 0; direction < directions; direction++) {
        const NodeId step =
            direction < 2 ? bound : APPLY(graph, " make_complex", graph_real(graph, 0), bound);
        arguments[k] = APPLY(graph, direction % 2 ? "subtract" : "add", middle, step);
        const NodeId moved = in_double(graph, graph_apply(graph, function, arguments));
        largest = APPLY(graph, "maximum", largest, distance(analysis, moved, value));
    }
    return APPLY(graph, "where", APPLY(graph, "isinf", bound), bound,
                 bound_scaled(graph, largest, 1.01));
}

/* A remainder may be anywhere below its divisor once the quotient is unsure by a half. */
static NodeId whole_period(const Analysis *analysis, NodeId a, NodeId b)
{
    Graph *graph = analysis->graph;
    const NodeId period = finite_size(graph, b);
    const NodeId quotient = APPLY(graph, "divide", finite_size(graph, a), period);
    const NodeId drift =
        APPLY(graph, "multiply", quotient, bound_or_zero(graph, analysis->bounds[b]));
    const NodeId range = bound_scaled(graph, bound_sum(graph, analysis->bounds[a], drift), 2);
    return bound_where(graph, APPLY(graph, "greater_equal", range, period), period);
}

static NodeId probed(const Analysis *analysis, const Node *node, Propagation propagation)
{
    Graph *graph = analysis->graph;
    const int last = node->function->arity - 1;
    NodeId total = NO_NODE;
    for (int k = 0; k <= last; k++) {
        const NodeId bound = analysis->bounds[node->arguments[k]];
        if (bound != NO_NODE)
            total =
                bound_sum(graph, total, probe(analysis, node->function, node->arguments, k, bound));
    }
    const NodeId divisor = node->arguments[last], of_divisor = analysis->bounds[divisor];
    if (propagation == WITH_JUMP || propagation == WITH_PERIOD)
        total = bound_scaled(graph, total, 2);
    if (propagation == WITH_PERIOD)
        total = bound_sum(graph, total, whole_period(analysis, node->arguments[0], divisor));
    if ((propagation == WITH_POLE || propagation == WITH_PERIOD) && of_divisor != NO_NODE)
        total = bound_sum(graph, total,
                          near_zero(graph, in_double(graph, divisor), of_divisor, INFINITY));
    return total;
}

static NodeId multiplied(const Analysis *analysis, NodeId a, NodeId b)
{
    Graph *graph = analysis->graph;
    const NodeId of_a = analysis->bounds[a], of_b = analysis->bounds[b];
    NodeId total = NO_NODE;
    if (of_a != NO_NODE)
        total = APPLY(graph, "multiply", of_a, bound_sum(graph, finite_size(graph, b), of_b));
    if (of_b != NO_NODE)
        total = bound_sum(graph, total, APPLY(graph, "multiply", of_b, finite_size(graph, a)));
    return total;
}

static NodeId chosen(const Analysis *analysis, const NodeId *arguments)
{
    Graph *graph = analysis->graph;
    const NodeId of_mask = analysis->bounds[arguments[0]];
    const NodeId of_a = bound_or_zero(graph, analysis->bounds[arguments[1]]);
    const NodeId of_b = bound_or_zero(graph, analysis->bounds[arguments[2]]);
    const NodeId settled = APPLY(graph, "where", arguments[0], of_a, of_b);
    if (of_mask == NO_NODE)
        return settled;
    const NodeId apart =
        distance(analysis, in_double(graph, arguments[1]), in_double(graph, arguments[2]));
    return APPLY(graph, "where", is_inexact(graph, of_mask),
                 bound_sum(graph, apart, bound_sum(graph, of_a, of_b)), settled);
}

/* `total` is the sum of the arguments' bounds. */
static NodeId propagate(const Analysis *analysis, const Node *node, const Rule *rule, NodeId total)
{
    Graph *graph = analysis->graph;
    const Function *function = node->function;
    const NodeId a = node->arguments[0], b = node->arguments[function->arity - 1];
    const DType given = graph_node(graph, a)->dtype;
    if (rule->propagation == CHOSEN)
        return chosen(analysis, node->arguments);
    if (node->dtype == DTYPE_BOOL && given == DTYPE_BOOL)
        return bound_where(graph, is_inexact(graph, total), graph_real(graph, 1));
    switch (rule->propagation) {
    case ADDED:
    case PASSED_ON: return total;
    case WAVE: return dtype_is_complex(given) ? probed(analysis, node, PROBED) : total;
    case MULTIPLIED: return multiplied(analysis, a, b);
    case COMPARED: /* complex numbers are ordered by their real parts first */
        return near_zero(graph,
                         APPLY(graph, "real",
                               APPLY(graph, "subtract", in_double(graph, a), in_double(graph, b))),
                         total, 1);
    default:
        if (function->highest < KIND_REAL) /* bits follow no order */
            return bound_where(graph, is_inexact(graph, total), graph_real(graph, INFINITY));
        return probed(analysis, node, rule->propagation);
    }
}

NodeId bound_of_function(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    const Node node = *graph_node(graph, id);
    const Rule *rule = rule_of(node.function);
    NodeId total = NO_NODE;
    for (int k = 0; k < node.function->arity; k++)
        total = bound_sum(graph, total, analysis->bounds[node.arguments[k]]);
    /* Single numbers are computed on the host, whatever the device. */
    if (total == NO_NODE && (rule->propagation == ADDED || node_is_scalar(&node)))
        return NO_NODE;
    const bool is_complex = dtype_is_complex(graph_node(graph, node.arguments[0])->dtype);
    const NodeId rounding =
        rounding_of(graph, id, is_complex ? rule->complex_ulps : rule->real_ulps);
    return total == NO_NODE ? rounding
                            : bound_sum(graph, propagate(analysis, &node, rule, total), rounding);
}

/* A conversion that is within its bound of one end of its type may come out at the other. A
 * variance goes through uint64, where that does no harm. */
static NodeId with_wrapping(Graph *graph, NodeId id, NodeId bound)
{
    const DType dtype = graph_node(graph, id)->dtype;
    if (dtype_size(dtype) == 8)
        return bound;
    const Range limits = dtype_range(dtype);
    const double whole_type = (double)(limits.high - limits.low);
    const Int128 ends[] = {limits.low - 1, limits.high + 1};
    NodeId total = bound;
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        const NodeId room =
            APPLY(graph, "subtract", in_double(graph, id), graph_real(graph, (double)ends[i]));
        total = bound_sum(graph, total, near_zero(graph, room, bound, whole_type));
    }
    return total;
}

NodeId bound_of_cast(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    const Node node = *graph_node(graph, id);
    const NodeId source = node.arguments[0], bound = analysis->bounds[source];
    if (bound == NO_NODE)
        return NO_NODE;
    if (node.dtype == DTYPE_BOOL)
        return near_zero(graph, in_double(graph, source), bound, 1);
    if (holds_floats(graph, source) && !holds_floats(graph, id)) {
        const NodeId real = APPLY(graph, "real", source);
        return with_wrapping(graph, id, probe(analysis, function_find("trunc"), &real, 0, bound));
    }
    if (!holds_floats(graph, id) && !range_fits(graph_node(graph, source)->range, node.dtype))
        return with_wrapping(graph, id, bound);
    const bool narrows =
        dtype_part_size(node.dtype) < dtype_part_size(graph_node(graph, source)->dtype);
    return bound_sum(graph, bound, rounding_of(graph, id, narrows));
}
