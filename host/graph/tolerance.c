#include "graph/tolerance.h"

#include "graph/error_bound.h"
#include "graph/lookups.h"
#include "graph/routine.h"

typedef struct {
    Graph *graph;
    const NodeId *bounds; /* by node, for all that the one in question depends on */
    bool across_domains;  /* see graph_add_tolerance */
} Analysis;

/* Casts and functions: what the arguments' errors become, and the rounding. Like those of other
 * nodes, their bounds may have a smaller shape than the node's, and NaN for 0. */

typedef enum {
    PROBED,      /* the function is tried at the ends of each argument's range */
    WITH_POLE,   /* likewise, but anything goes if the last argument may be zero */
    WITH_JUMP,   /* likewise, but a jump is larger from close by than from the ends */
    WITH_PERIOD, /* with both, and a range may span the divisor */
    PASSED_ON,   /* errors do not grow */
    WAVE,        /* passed on if real, and otherwise probed */
    ADDED,       /* passed on, and with exact arguments every device rounds alike */
    CANCELLING,  /* passed on, and it rounds like a number near 1 even if it is near 0 */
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
        {"logaddexp", CANCELLING, 4, 0}, {"logaddexp2", CANCELLING, 4, 0},
        {"positive", PASSED_ON, 0, 0}, {"negative", PASSED_ON, 0, 0}, {"conj", PASSED_ON, 0, 0},
        {"abs", PASSED_ON, 0, 4}, {"fabs", PASSED_ON, 0, 0}, {"hypot", PASSED_ON, 4, 0},
        {"real", PASSED_ON, 0, 0}, {"imag", PASSED_ON, 0, 0}, {" make_complex", PASSED_ON, 0, 0},
        {" unless_overflowed", PASSED_ON, 0, 0}, {" largest", PROBED, 0, 0},
        {"minimum", PROBED, 0, 0}, {"maximum", PROBED, 0, 0}, {"fmin", PROBED, 0, 0}, {"fmax", PROBED, 0, 0},
        {"floor", PROBED, 0, 0}, {"ceil", PROBED, 0, 0}, {"trunc", PROBED, 0, 0}, {"rint", PROBED, 0, 0},
        {"sign", WITH_JUMP, 0, 8}, {"copysign", PROBED, 0, 0}, {"heaviside", WITH_JUMP, 0, 0},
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

static NodeId is_inexact(Graph *graph, NodeId bound)
{
    return APPLY(graph, "greater", bound, graph_real(graph, 0));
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
    case CANCELLING:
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

static NodeId bound_of_function(const Analysis *analysis, NodeId id)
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
    NodeId rounding = rounding_of(graph, id, is_complex ? rule->complex_ulps : rule->real_ulps);
    if (rule->propagation == CANCELLING)
        rounding =
            bound_sum(graph, rounding, graph_real(graph, rule->real_ulps * epsilon_of(node.dtype)));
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

static NodeId bound_of_cast(const Analysis *analysis, NodeId id)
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

/* Other nodes */

static NodeId bound_of_view(const Analysis *analysis, NodeId id)
{
    const NodeId bound = analysis->bounds[graph_viewed(analysis->graph, id)];
    const IndexMap map = graph_node(analysis->graph, id)->map;
    return bound == NO_NODE ? NO_NODE : graph_view(analysis->graph, bound, &map);
}

/* The same pieces, of bounds. Those before the first that is inexact are zeros. */
static NodeId pieces_of_bounds(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    if (id == NO_NODE || analysis->bounds[id] != NO_NODE)
        return id == NO_NODE ? NO_NODE : analysis->bounds[id];
    const Node piece = *graph_node(graph, id);
    Node node = node_new(NODE_PIECE, DTYPE_FLOAT64, false, &piece.shape);
    node.map = piece.map;
    node.arguments[0] =
        graph_full(graph, &piece.map.shape,
                   bound_or_zero(graph, analysis->bounds[piece.arguments[0]]), DTYPE_FLOAT64);
    node.arguments[1] = pieces_of_bounds(analysis, piece.arguments[1]);
    return graph_add(graph, node);
}

static NodeId bound_of_piece(const Analysis *analysis, NodeId id)
{
    const NodeId *arguments = graph_node(analysis->graph, id)->arguments;
    const bool is_exact = analysis->bounds[arguments[0]] == NO_NODE &&
                          (arguments[1] == NO_NODE || analysis->bounds[arguments[1]] == NO_NODE);
    return is_exact ? NO_NODE : pieces_of_bounds(analysis, id);
}

/* Another place may hold anything. */
static NodeId bound_of_lookup(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    const NodeId places = graph_node(graph, id)->arguments[0];
    const NodeId of_table = analysis->bounds[graph_node(graph, id)->arguments[1]];
    const NodeId picked = of_table == NO_NODE ? NO_NODE : graph_look_up(graph, of_table, places);
    if (analysis->bounds[places] == NO_NODE)
        return picked;
    return APPLY(graph, "where", is_inexact(graph, analysis->bounds[places]),
                 graph_real(graph, INFINITY), bound_or_zero(graph, picked));
}

static double tolerance_of(DType dtype)
{
    return is_single_precision(dtype) ? SINGLE_TOLERANCE : DOUBLE_TOLERANCE;
}

/* The host scatters for every device, so only the arguments' errors count. */
static NodeId bound_of_scatter(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    const Node node = *graph_node(graph, id);
    const NodeId places = node.arguments[0], of_places = analysis->bounds[places];
    NodeId of_values = analysis->bounds[node.arguments[1]],
           of_array = analysis->bounds[node.arguments[2]];
    if (of_places == NO_NODE && of_values == NO_NODE && of_array == NO_NODE)
        return NO_NODE;
    if (node.adds && holds_floats(graph, id)) {
        const double tolerance = tolerance_of(node.dtype);
        of_values = bound_sum(graph, of_values, bound_share(graph, node.arguments[1], tolerance));
        of_array = bound_sum(graph, of_array, bound_share(graph, node.arguments[2], tolerance));
    }
    const NodeId bound = graph_scatter(
        graph, graph_full(graph, &node.shape, bound_or_zero(graph, of_array), DTYPE_FLOAT64),
        places, in_double(graph, bound_or_zero(graph, of_values)), node.adds);
    if (of_places == NO_NODE)
        return bound;
    const NodeId may_move = graph_reduce_truths(graph, is_inexact(graph, of_places), &reducer_sum,
                                                shape_all_axes(&graph_node(graph, places)->shape));
    return APPLY(graph, "where", may_move, graph_real(graph, INFINITY), bound);
}

/* Each term counts as in a sum. Terms are added one after another, so a deep product may drift. */
static NodeId bound_of_matmul(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    const Node node = *graph_node(graph, id);
    const NodeId a = node.arguments[0], b = node.arguments[1];
    const double depth = (double)graph_shape(graph, a).dims[node.shape.rank - 1];
    const double tolerance = fmax(tolerance_of(node.dtype), sqrt(depth) * epsilon_of(node.dtype));
    const NodeId of_a = bound_sum(graph, analysis->bounds[a], bound_share(graph, a, tolerance));
    const NodeId most_b = bound_sum(graph, analysis->bounds[b], finite_size(graph, b));
    NodeId bound = graph_matmul(graph, of_a, most_b);
    if (analysis->bounds[b] != NO_NODE)
        bound = bound_sum(graph, bound,
                          graph_matmul(graph, finite_size(graph, a), analysis->bounds[b]));
    return APPLY(graph, "where", APPLY(graph, "isnan", bound), graph_real(graph, INFINITY), bound);
}

static NodeId bound_of_reduction(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    const Node node = *graph_node(graph, id);
    const NodeId x = node.arguments[0], summed = node.arguments[node.reduction.reducer->terms];
    const double length = (double)shape_extent(&graph_node(graph, x)->shape, node.reduction.axes);
    const double tolerance = summed != NO_NODE && holds_floats(graph, summed)
                                 ? tolerance_of(graph_node(graph, summed)->dtype)
                                 : 0;
    const Reducing r = {graph, analysis->bounds,    id,     node,
                        x,     analysis->bounds[x], length, tolerance};
    const NodeId of_terms = node.reduction.reducer->error_bound(&r);
    return bound_sum(graph, of_terms, bound_of_mask(&r));
}

static NodeId bound_of_routine(const Analysis *analysis, NodeId id)
{
    const Node *node = graph_node(analysis->graph, id);
    const Routine *routine = node->lines.routine;
    return routine->error_bound
               ? routine->error_bound(analysis->graph, id, analysis->bounds[node->arguments[0]])
               : analysis->bounds[node->arguments[1]];
}

/* Later steps move an integer by its bound in float64, which must not round that away. */
static NodeId kept_in_double(Graph *graph, NodeId integer, NodeId bound)
{
    const NodeId spacing = bound_share(graph, integer, 2 * DBL_EPSILON);
    return bound_sum(graph, bound,
                     bound_where(graph, is_inexact(graph, bound), APPLY(graph, "floor", spacing)));
}

static NodeId bound_of(const Analysis *analysis, NodeId id)
{
    Graph *graph = analysis->graph;
    NodeId bound = NO_NODE;
    switch (graph_node(graph, id)->kind) {
    case NODE_LITERAL:
    case NODE_INDICES:
    case NODE_INPUT: break;
    case NODE_STORED: return analysis->bounds[graph_node(graph, id)->arguments[0]];
    case NODE_VIEW: return bound_of_view(analysis, id);
    case NODE_PIECE: return bound_of_piece(analysis, id);
    case NODE_MATMUL: bound = bound_of_matmul(analysis, id); break;
    case NODE_LOOKUP: bound = bound_of_lookup(analysis, id); break;
    case NODE_SCATTER: bound = bound_of_scatter(analysis, id); break;
    case NODE_ROUTINE: bound = bound_of_routine(analysis, id); break;
    case NODE_CAST: bound = bound_of_cast(analysis, id); break;
    case NODE_FUNCTION: bound = bound_of_function(analysis, id); break;
    case NODE_REDUCTION: bound = bound_of_reduction(analysis, id); break;
    }
    if (bound == NO_NODE)
        return NO_NODE;
    if (kind_of(graph_node(graph, id)->dtype) == KIND_INTEGER)
        bound = kept_in_double(graph, id, bound);
    const bool is_whole =
        shape_equal(&graph_node(graph, bound)->shape, &graph_node(graph, id)->shape);
    const NodeId zeros =
        is_whole ? graph_real(graph, 0) : bound_scaled(graph, finite_size(graph, id), 0);
    return in_double(graph, APPLY(graph, "fmax", bound, zeros));
}

/* Marks the nodes that `last` depends on. */
static void mark_needed(const Graph *graph, NodeId last, bool *needed)
{
    needed[last] = true;
    for (NodeId id = last; id >= 0; id--) {
        const Node *node = graph_node(graph, id);
        const bool has_own_bound = node->kind == NODE_ROUTINE && node->lines.routine->error_bound;
        const int count = !needed[id] ? 0 : has_own_bound ? 1 : NODE_ARGUMENTS;
        for (int k = 0; k < count && node->arguments[k] != NO_NODE; k++)
            needed[node->arguments[k]] = true;
    }
}

static Status analyse(Graph *graph, NodeId last, bool across_domains, NodeId *bound)
{
    SCOPED_MEMORY bool *needed = NULL;
    SCOPED_MEMORY NodeId *bounds = NULL;
    TRY(ALLOCATE(needed, (size_t)last + 1));
    TRY(ALLOCATE(bounds, (size_t)last + 1));
    mark_needed(graph, last, needed);
    const Analysis analysis = {graph, bounds, across_domains};
    for (NodeId id = 0; id <= last && graph->status == STATUS_OK; id++) {
        bounds[id] = NO_NODE;
        *bound = bounds[id] = needed[id] ? bound_of(&analysis, id) : NO_NODE;
    }
    return graph->status;
}

Status graph_add_tolerance(Graph *graph, size_t value, bool across_domains, Tolerance *tolerance)
{
    const Variable variable = graph->variables.items[value];
    const Node node = *graph_node(graph, graph_viewed(graph, variable.node));
    const Node *shown = graph_node(graph, variable.node);
    const bool is_whole = shown->kind != NODE_VIEW || index_map_is_whole(&shown->map, &node.shape);
    const bool is_index = is_whole && node.kind == NODE_REDUCTION && node.dtype == DTYPE_INT64 &&
                          node.reduction.reducer->gives_index;
    const NodeId judged = is_index ? node.arguments[0] : variable.node;
    NodeId bound = NO_NODE;
    TRY(analyse(graph, judged, across_domains, &bound));
    *tolerance = (Tolerance){TOLERANCE_EXACT, .axes = node.reduction.axes};
    if (bound == NO_NODE)
        return STATUS_OK;
    tolerance->kind = is_index ? TOLERANCE_SEARCHED : TOLERANCE_BOUNDED;
    tolerance->bounds = graph->variables.count;
    tolerance->searched = tolerance->bounds + 1;
    graph_add_value(graph, variable.value.name, bound);
    if (is_index)
        graph_add_value(graph, variable.value.name, judged);
    return graph->status;
}

Status graph_value_is_double(const Graph *graph, size_t value, bool *is_double)
{
    const NodeId last = graph->variables.items[value].node;
    SCOPED_MEMORY bool *needed = NULL;
    TRY(ALLOCATE(needed, (size_t)last + 1));
    mark_needed(graph, last, needed);
    bool has_single = false, has_double = false;
    for (NodeId id = 0; id <= last; id++) {
        const DType dtype = graph_node(graph, id)->dtype;
        has_single |= needed[id] && (dtype == DTYPE_FLOAT32 || dtype == DTYPE_COMPLEX64);
        has_double |= needed[id] && (dtype == DTYPE_FLOAT64 || dtype == DTYPE_COMPLEX128);
    }
    *is_double = has_double && !has_single;
    return STATUS_OK;
}
