/* Finds the function that a call names, and matches its arguments as Python does. */
#include "language/call.h"

#include <string.h>

static const Builtin *const tables[] = {changing_builtins,  number_builtins,      array_builtins,
                                        reduction_builtins, transform_builtins,   scan_builtins,
                                        lookup_builtins,    elementwise_builtins, shape_builtins,
                                        statistic_builtins, histogram_builtins,   algebra_builtins,
                                        signal_builtins};

static bool dtype_from_spelling(const char *name, DType *dtype)
{
    static const struct {
        const char *name;
        DType dtype;
    } python[] = {{"float", DTYPE_FLOAT64},      {"double", DTYPE_FLOAT64},
                  {"complex", DTYPE_COMPLEX128}, {"int", DTYPE_INT64},
                  {"int_", DTYPE_INT64},         {"intp", DTYPE_INT64},
                  {"bool_", DTYPE_BOOL}};
    for (size_t i = 0; i < COUNT_OF(python); i++) {
        if (strcmp(name, python[i].name) == 0)
            name = dtype_name(python[i].dtype);
    }
    return dtype_from_name(name, dtype) && *dtype != DTYPE_FLOAT16;
}

static void fail_with_signature(const Call *call, const Expr *place, const char *problem)
{
    SCOPED_TEXT list = {0};
    for (int i = 0; call->builtin->parameters[i]; i++)
        text_printf(&list, "%s%s", i ? ", " : "", call->builtin->parameters[i]);
    FAIL_ON(call->graph, place, "%s; the form is %s(%s)", problem, call->expr->name,
            text_string(&list));
}

static bool takes_the_rest(const char *parameter)
{
    return parameter && *parameter == '*';
}

static int find_parameter(const Call *call, const char *name)
{
    const char *const *parameters = call->builtin->parameters;
    for (int i = 0; parameters[i]; i++) {
        if (strcmp(parameters[i], name) == 0 ||
            (takes_the_rest(parameters[i]) && strcmp(parameters[i] + 1, name) == 0))
            return i;
    }
    return -1;
}

/* Where an argument goes that any call, or any elementwise one, may have; otherwise NULL. */
static Term *general_argument(Call *call, const char *name)
{
    if (strcmp(name, "where") == 0 && call->builtin->is_elementwise)
        return &call->where;
    return strcmp(name, "out") == 0 && !call->builtin->changes_first ? &call->out : NULL;
}

static void match_arguments(Call *call)
{
    Resolver *resolver = call->resolver;
    const char *const *parameters = call->builtin->parameters;
    int position = 0;
    for (const Term *argument = expr_first_child(resolver, call->expr); argument;
         argument = term_next_sibling(resolver, argument)) {
        const bool named = argument->expr->kind == EXPR_KEYWORD;
        if (!named && position > 0 && takes_the_rest(parameters[position - 1]))
            continue;
        const int index = named ? find_parameter(call, argument->expr->name) : position;
        const char *name = named ? argument->expr->name : index < 0 ? NULL : parameters[index];
        const Term *value = named ? expr_first_child(resolver, argument->expr) : argument;
        Term *general = name ? general_argument(call, name) : NULL;
        if (general && !general->expr) {
            const bool is_wrapped = general == &call->out && value->node == NO_NODE &&
                                    value->sequence && value->sequence->count == 1;
            if (value->expr->kind != EXPR_NONE || general == &call->where)
                *general = is_wrapped ? value->sequence->items[0] : *value;
            position = named ? -1 : position + 1;
            continue;
        }
        const char *problem = general              ? "this argument is given twice"
                              : named && index < 0 ? "there is no such argument"
                              : index < 0 ? "an argument without a name follows a named one"
                              : !parameters[index]          ? "there are too many arguments"
                              : call->arguments[index].expr ? "this argument is given twice"
                                                            : NULL;
        if (problem) {
            fail_with_signature(call, argument->expr, problem);
            return;
        }
        call->arguments[index] =
            takes_the_rest(parameters[index])
                ? (Term){call->expr, NO_NODE,
                         .sequence = sequence_of_siblings(resolver, call->expr, value)}
                : *value;
        position = named ? -1 : position + 1;
    }
    if (strcmp(call->expr->name, "where") == 0 && call->arguments[0].expr &&
        !call->arguments[1].expr && !call->arguments[2].expr)
        FAIL_ON(call->graph, call->expr,
                "where of a mask alone is not supported; index with the mask itself, as in "
                "x[mask], or write where(condition, x, y)");
    for (int i = 0; i < call->builtin->required; i++) {
        if (!call_argument(call, parameters[i]))
            fail_with_signature(call, call->expr, "an argument is missing");
    }
}

bool call_gives_none(const Call *call, const char *parameter)
{
    const int index = find_parameter(call, parameter);
    const Expr *given = index < 0 ? NULL : call->arguments[index].expr;
    return given && given->kind == EXPR_NONE;
}

const Term *call_argument(const Call *call, const char *parameter)
{
    const int index = find_parameter(call, parameter);
    const Expr *given = index < 0 ? NULL : call->arguments[index].expr;
    return given && given->kind != EXPR_NONE ? &call->arguments[index] : NULL;
}

NodeId call_value(const Call *call, const char *parameter)
{
    const Term *argument = call_argument(call, parameter);
    return argument ? term_value(call->graph, argument) : NO_NODE;
}

NodeId call_value_or(const Call *call, const char *parameter, NodeId otherwise)
{
    return call_argument(call, parameter) ? call_value(call, parameter) : otherwise;
}

int call_arrays(const Call *call, const char *parameter, NodeId *arrays)
{
    const Sequence *given = term_items(call->resolver, call_argument(call, parameter));
    if (given && !given->count)
        graph_fail(call->graph, "give at least one array");
    for (int i = 0; given && i < given->count; i++)
        arrays[i] = term_value(call->graph, &given->items[i]);
    return given && call->graph->status == STATUS_OK ? given->count : 0;
}

double call_real(const Call *call, const char *parameter)
{
    const Term *term = call_argument(call, parameter);
    return term ? graph_node(call->graph, term_literal(call->graph, term, KIND_REAL))->literal.re
                : 0;
}

int64_t call_integer(const Call *call, const char *parameter, int64_t otherwise)
{
    const Term *argument = call_argument(call, parameter);
    return argument ? term_integer(call->graph, argument, false) : otherwise;
}

const Integers *call_integers(const Call *call, const char *parameter, Integers *room)
{
    const Term *term = call_argument(call, parameter);
    if (term && term->expr == call->expr && term->sequence->count == 1)
        term = &term->sequence->items[0];
    if (!term || term->expr->kind == EXPR_NONE)
        return NULL;
    *room = term_integers(call->graph, term);
    return room;
}

Integers call_required_integers(const Call *call, const char *parameter)
{
    Integers integers = {0};
    if (!call_integers(call, parameter, &integers))
        graph_fail(call->graph, "`%s` cannot be None", parameter);
    return integers;
}

bool call_leaves_on(const Call *call, const char *parameter)
{
    return !call_gives_none(call, parameter) && call_integer(call, parameter, 1);
}

DType call_dtype(const Call *call, DType otherwise)
{
    const Term *argument = call_argument(call, "dtype");
    if (!argument)
        return otherwise;
    Graph *graph = call->graph;
    const Expr *expr = argument->expr;
    if (expr->kind == EXPR_ATTRIBUTE && strcmp(expr->name, "dtype") == 0)
        return graph_node(graph, term_elements(graph, expr_first_child(call->resolver, expr)))
            ->dtype;
    DType dtype;
    if ((expr->kind == EXPR_NAME || expr->kind == EXPR_STRING) &&
        dtype_from_spelling(expr->name, &dtype))
        return dtype;
    FAIL_ON(
        graph, expr,
        "the type must be float32, float64, complex64, complex128, bool, or one of int8 to uint64");
    return DTYPE_FLOAT64;
}

DType call_float_dtype(const Call *call)
{
    const DType dtype = call_dtype(call, DTYPE_FLOAT64);
    if (kind_of(dtype) != KIND_REAL)
        call_refuse(call, "dtype", "give float32 or float64");
    return dtype;
}

int call_choice(const Call *call, const char *parameter, const char *const *choices)
{
    const Term *argument = call_argument(call, parameter);
    if (!argument)
        return 0;
    if (argument->expr->kind == EXPR_STRING && name_index(choices, argument->expr->name) >= 0)
        return name_index(choices, argument->expr->name);
    SCOPED_TEXT list = {0};
    for (int i = 0; choices[i]; i++)
        text_printf(&list, "%s\"%s\"", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    return FAIL_ON(call->graph, argument->expr, "`%s` must be %s", parameter, text_string(&list));
}

void call_refuse(const Call *call, const char *parameter, const char *advice)
{
    const Term *argument = call_argument(call, parameter);
    if (argument)
        FAIL_ON(call->graph, argument->expr, "`%s` is not supported here; %s", parameter, advice);
}

static Sequence *join_sequences(const Call *call, const Sequence *a, const Sequence *b)
{
    Sequence *both =
        sequence_new(call->resolver, call->expr, (uint64_t)a->count + (uint64_t)b->count);
    if (both)
        both->is_list = a->is_list;
    for (int i = 0; both && i < both->count; i++)
        both->items[i] = i < a->count ? a->items[i] : b->items[i - a->count];
    return both;
}

/* Without an array, Python's operators do no arithmetic on a list; + joins two. Gives whether that
 * settles the call. */
static bool operate_on_sequences(Call *call, int arity)
{
    const Term *a = &call->arguments[0], *b = &call->arguments[arity - 1];
    const Term *list = a->node == NO_NODE ? a : b, *other = list == a ? b : a;
    if (name_length(call->graph->source->text + call->expr->focus.start) || list->node != NO_NODE ||
        !list->sequence ||
        (other->node != NO_NODE && !node_is_scalar(graph_node(call->graph, other->node))))
        return false;
    if (other->sequence && strcmp(call->expr->name, "add") == 0)
        call->results = join_sequences(call, a->sequence, b->sequence);
    else
        FAIL_ON(call->graph, list->expr,
                "a list or a shape is not an array; write array(...), or pick an item, as in "
                "x.shape[0]");
    return true;
}

static NodeId resolve_function(Call *call)
{
    const Function *function = function_find(call->expr->name);
    if (operate_on_sequences(call, function->arity))
        return NO_NODE;
    NodeId arguments[NODE_ARGUMENTS] = {0};
    for (int k = 0; k < function->arity; k++)
        arguments[k] = term_value(call->graph, &call->arguments[k]);
    return graph_apply(call->graph, function, arguments);
}

/* Of a name such as add.outer; otherwise NULL. */
static const Function *function_of_outer(const char *name)
{
    char own[32];
    const size_t length = strcspn(name, ".");
    if (length >= sizeof own || strcmp(name + length, ".outer") != 0)
        return NULL;
    memcpy(own, name, length);
    own[length] = 0;
    const Function *function = function_find(own);
    return function && function->arity == 2 ? function : NULL;
}

static NodeId resolve_outer(Call *call)
{
    Graph *graph = call->graph;
    const NodeId a = call_value(call, "A"), b = call_value(call, "B");
    const Axes later = shape_all_axes(&graph_node(graph, b)->shape) << graph_shape(graph, a).rank;
    const NodeId arguments[NODE_ARGUMENTS] = {graph_insert_axes(graph, a, later), b};
    return graph_apply(graph, function_of_outer(call->expr->name), arguments);
}

static NodeId resolve_conversion(Call *call)
{
    DType dtype;
    dtype_from_spelling(call->expr->name, &dtype);
    const NodeId x = term_value_for(call->graph, &call->arguments[0], dtype);
    return graph_convert(call->graph, x, dtype);
}

/* A transform may leave out its module. */
static bool has_name(const Builtin *builtin, const char *name)
{
    return strcmp(name, builtin->name) == 0 || (string_starts_with(builtin->name, "fft.") &&
                                                strcmp(name, builtin->name + strlen("fft.")) == 0);
}

static const Builtin *find_builtin(const char *name)
{
    static const Builtin outer = {"", resolve_outer, 2, .parameters = {"A", "B"}};
    static const Builtin by_arity[] = {
        {"", resolve_conversion, 1, {"x"}, .is_elementwise = true},
        {"", resolve_function, 1, {"x", "out"}, .is_elementwise = true},
        {"", resolve_function, 2, {"x1", "x2", "out"}, .is_elementwise = true},
        {"", resolve_function, 3, {"condition", "x", "y"}, .is_elementwise = true}};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const Builtin *builtin = tables[i]; builtin->name; builtin++) {
            if (has_name(builtin, name))
                return builtin;
        }
    }
    if (function_of_outer(name))
        return &outer;
    const Function *function = function_find(name);
    if (function)
        return &by_arity[function->arity];
    DType dtype;
    return dtype_from_spelling(name, &dtype) ? &by_arity[0] : NULL;
}

Call call_as(const Call *call, const char *name)
{
    Call other = {call->resolver, call->graph, call->expr, .builtin = find_builtin(name)};
    other.arguments[0] = call->arguments[0];
    for (int i = 1; other.builtin->parameters[i]; i++) {
        const int own = find_parameter(call, other.builtin->parameters[i]);
        if (own >= 0)
            other.arguments[i] = call->arguments[own];
    }
    return other;
}

void call_set(Call *call, const char *parameter, NodeId x)
{
    Term *argument = &call->arguments[find_parameter(call, parameter)];
    const Expr *expr = argument->expr ? argument->expr : call->expr;
    *argument = (Term){x == NO_NODE ? NULL : expr, x, .selection = argument->selection};
}

NodeId call_run(Call *call, Call *other)
{
    const NodeId result = call->graph->status == STATUS_OK ? other->builtin->resolve(other) : 0;
    call->selection = other->selection;
    return result;
}

NodeId call_give_pair(Call *call, NodeId first, NodeId second)
{
    call->results = sequence_new(call->resolver, call->expr, 2);
    for (int i = 0; call->results && i < 2; i++)
        call->results->items[i].node = i ? second : first;
    return NO_NODE;
}

bool call_is_known(const char *name)
{
    return find_builtin(name) != NULL;
}

void call_offer_names(Suggestion *suggestion)
{
    function_offer_names(suggestion);
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const Builtin *builtin = tables[i]; builtin->name; builtin++) {
            if (builtin->name[0] != ' ')
                suggestion_offer(suggestion, builtin->name);
        }
    }
    for (DType dtype = DTYPE_FLOAT32; dtype <= DTYPE_COMPLEX128; dtype++)
        suggestion_offer(suggestion, dtype_name(dtype));
}

ExprId call_changed_argument(const Formula *formula, const Expr *call)
{
    const Builtin *builtin = call->kind == EXPR_CALL ? find_builtin(call->name) : NULL;
    const Expr *exprs = formula->exprs.items;
    if (!builtin || builtin->changes_first)
        return builtin ? call->first_child : NO_EXPR;
    const char *const *parameter = builtin->parameters;
    for (ExprId id = call->first_child; id != NO_EXPR; id = exprs[id].next_sibling) {
        const bool named = exprs[id].kind == EXPR_KEYWORD;
        const char *name = named ? exprs[id].name : *parameter;
        const ExprId value = named ? exprs[id].first_child : id;
        if (name && strcmp(name, "out") == 0)
            return exprs[value].kind == EXPR_NONE ? NO_EXPR : value;
        parameter += *parameter && !takes_the_rest(*parameter);
    }
    return NO_EXPR;
}

/* x += y is add(x, y, out=x), unless x is a single number. */
static void make_in_place(Call *call)
{
    const Term *x = &call->arguments[0];
    if (x->place.array)
        call->out = *x;
    else if (x->node == NO_NODE && x->sequence && x->sequence->is_list)
        FAIL_ON(call->graph, x->expr, "a list cannot be changed; write a = a + b");
}

Term call_resolve(Resolver *resolver, const Expr *expr)
{
    Graph *graph = resolver->graph;
    Call call = {resolver, graph, expr, .builtin = find_builtin(expr->name)};
    if (!call.builtin)
        return (Term){expr, .node = call_refuse_unknown(&call)};
    match_arguments(&call);
    if (expr->in_place)
        make_in_place(&call);
    if (call.builtin->is_elementwise)
        selection_enter_call(&call);
    out_enter_call(&call);
    Term term = {expr, .node = graph->status == STATUS_OK ? call.builtin->resolve(&call) : 0};
    term.sequence = call.results;
    term.selection = call.selection;
    if (graph->status != STATUS_OK)
        return (Term){expr, .node = 0};
    if (call.out.expr)
        return out_leave_call(&call, &term);
    place_of_call(&call, &term);
    return term;
}
