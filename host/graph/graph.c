#include "graph/graph.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

NodeId graph_fail(Graph *graph, const char *format, ...)
{
    if (graph->status != STATUS_OK)
        return 0;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    graph->status = FAIL_AT(graph->source, graph->span, "%s", message);
    return 0;
}

NodeId graph_fail_no_memory(Graph *graph)
{
    graph->status = FAIL_NO_MEMORY();
    return 0;
}

Node node_new(NodeKind kind, DType dtype, bool weak, const Shape *shape)
{
    return (Node){.kind = kind,
                  .dtype = dtype,
                  .weak = weak || dtype == DTYPE_BOOL,
                  .numpy_dtype = dtype,
                  .range = kind_of(dtype) < KIND_REAL ? dtype_range(dtype) : (Range){0, 0},
                  .shape = *shape,
                  .origin = NO_NODE,
                  .arguments = {NO_NODE, NO_NODE, NO_NODE, NO_NODE}};
}

/* Tells 0.0 from -0.0, and finds NaN equal to itself. */
static bool same_bits(double a, double b)
{
    return bits_from_double(TYPE_F64, a) == bits_from_double(TYPE_F64, b);
}

static bool nodes_equal(const Node *a, const Node *b)
{
    const Reduction *x = &a->reduction, *y = &b->reduction;
    return a->kind == b->kind && a->dtype == b->dtype && a->weak == b->weak &&
           (kind_of(a->dtype) != KIND_INTEGER || a->numpy_dtype == b->numpy_dtype) &&
           memcmp(a->arguments, b->arguments, sizeof a->arguments) == 0 && a->input == b->input &&
           a->function == b->function && a->literal.integer == b->literal.integer &&
           (a->kind != NODE_LITERAL || a->range.low == b->range.low) &&
           same_bits(a->literal.re, b->literal.re) && same_bits(a->literal.im, b->literal.im) &&
           x->reducer == y->reducer && x->axes == y->axes && x->skips_nan == y->skips_nan &&
           same_bits(x->ddof, y->ddof) && shape_equal(&a->shape, &b->shape) &&
           index_map_equal(&a->map, &b->map) && a->options == b->options &&
           a->lines.routine == b->lines.routine && a->lines.axis == b->lines.axis &&
           a->lines.variant == b->lines.variant && a->way == b->way && a->adds == b->adds &&
           memcmp(a->transposes, b->transposes, sizeof a->transposes) == 0;
}

static NodeId *bucket_of(Graph *graph, const Node *node)
{
    uint64_t hash = node->input + bits_from_double(TYPE_F64, node->literal.re) % 65521;
    hash += (uint64_t)node->map.offset;
    for (int k = 0; k < NODE_ARGUMENTS; k++)
        hash = hash * 31 + (uint32_t)node->arguments[k];
    return &graph->buckets[hash % COUNT_OF(graph->buckets)];
}

static bool is_made_of_literals(const Graph *graph, const Node *node)
{
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        if (graph_node(graph, node->arguments[k])->kind != NODE_LITERAL)
            return false;
    }
    return node->kind == NODE_CAST || node->kind == NODE_FUNCTION;
}

/* Computes the node by lowering it: the builder folds constants. */
static Node fold_literals(Graph *graph, const Node *node)
{
    Builder b = {0};
    Number arguments[NODE_ARGUMENTS] = {0};
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++)
        arguments[k] = number_from_literal(&b, &graph_node(graph, node->arguments[k])->literal);
    Faults faults = NO_FAULTS;
    const Number value = node_lower(graph, node, &b, arguments, true, &faults);
    Node folded = node_new(NODE_LITERAL, node->dtype, node->weak, &node->shape);
    folded.numpy_dtype = node->numpy_dtype;
    if (b.failure)
        graph_fail_no_memory(graph);
    else
        folded.literal = number_to_literal(&b, value, node_type(node));
    for (Fault fault = 0; fault < FAULT_KINDS && !b.failure; fault++) {
        if (faults.masks[fault] != NO_VALUE && b.instructions.items[faults.masks[fault]].immediate)
            graph->status = node_report_fault(graph, node, fault);
    }
    builder_discard(&b);
    return folded;
}

/* A schedule puts views and stores between operations, which must not bring them over the limit. */
static bool adds_depth(const Graph *graph, const Node *node)
{
    return node->kind == NODE_VIEW ? graph_node(graph, node->arguments[0])->kind == NODE_VIEW
                                   : node->kind != NODE_STORED;
}

NodeId graph_add(Graph *graph, Node node)
{
    /* A node that is made from another keeps the place of that. */
    if (!node.call) {
        node.span = graph->span;
        node.call = graph->call;
    }
    if (graph->status == STATUS_OK && is_made_of_literals(graph, &node))
        return graph_add(graph, fold_literals(graph, &node));
    if (graph->status != STATUS_OK)
        return 0;
    if (node.kind == NODE_LITERAL && kind_of(node.dtype) == KIND_INTEGER)
        node.range = range_of(literal_integer(&node.literal));
    NodeId *bucket = bucket_of(graph, &node);
    for (NodeId id = *bucket; id != NO_NODE; id = graph_node(graph, id)->next_equal) {
        if (nodes_equal(graph_node(graph, id), &node))
            return id;
    }
    node.depth = 0;
    node.constant = node.kind == NODE_INPUT ? graph->inputs[node.input].kind == INPUT_CONSTANT
                                            : node_is_scalar(&node);
    for (int k = 0; k < NODE_ARGUMENTS && node.arguments[k] != NO_NODE; k++) {
        const int depth = graph_node(graph, node.arguments[k])->depth + adds_depth(graph, &node);
        node.depth = depth > node.depth ? depth : node.depth;
        node.constant &= graph_node(graph, node.arguments[k])->constant;
    }
    if (node.kind == NODE_REDUCTION && graph_node(graph, node.arguments[0])->dtype == DTYPE_BOOL)
        node.depth = 1; /* no recursion goes on through a count */
    if (node.depth > GRAPH_MAX_DEPTH || graph->nodes.count >= GRAPH_MAX_NODES)
        return graph_fail(graph,
                          "the formula is over the limit of %d operations, or of %d in one chain; "
                          "split it into two jobs, and save the arrays between them",
                          GRAPH_MAX_NODES, GRAPH_MAX_DEPTH);
    node.next_equal = *bucket;
    node.narrowed = node.lightened = node.floated = node.known = NO_NODE;
    if (!LIST_PUSH(graph->nodes, node))
        return graph_fail_no_memory(graph);
    *bucket = (NodeId)graph->nodes.count - 1;
    return *bucket;
}

NodeId graph_literal(Graph *graph, Literal literal)
{
    Node node = node_new(NODE_LITERAL, literal.dtype, true, &(Shape){0});
    node.literal = literal;
    return graph_add(graph, node);
}

NodeId graph_integer(Graph *graph, Int128 value)
{
    const DType dtype = !range_fits_64_bits(range_of(value)) ? DTYPE_FLOAT64
                        : value > INT64_MAX                  ? DTYPE_UINT64
                                                             : DTYPE_INT64;
    Node node = node_new(NODE_LITERAL, dtype, true, &(Shape){0});
    node.literal = (Literal){dtype, (int64_t)value, (double)value, 0};
    node.range = range_of(value);
    return graph_add(graph, node);
}

NodeId graph_real(Graph *graph, double value)
{
    return graph_literal(graph, (Literal){DTYPE_FLOAT64, .re = value});
}

NodeId graph_input(Graph *graph, size_t input)
{
    const InputType *type = &graph->inputs[input];
    const NumberType computed = input_computed_type(type);
    Node node = node_new(NODE_INPUT, computed.dtype, type->kind == INPUT_CONSTANT, &type->shape);
    node.range = computed.range;
    node.input = input;
    if (type->is_result) {
        node.weak |= type->weak;
        node.numpy_dtype = kind_of(node.dtype) == KIND_INTEGER ? type->numpy_dtype : node.dtype;
    }
    return graph_add(graph, node);
}

NodeId graph_view(Graph *graph, NodeId id, const IndexMap *map)
{
    const Node *source = graph_node(graph, id);
    IndexMap composed;
    if (source->kind == NODE_VIEW && index_map_compose(map, &source->map, &composed))
        return graph_view(graph, source->arguments[0], &composed);
    if (shape_equal(&map->shape, &source->shape) && index_map_is_dense(map))
        return id;
    Node node = node_new(NODE_VIEW, source->dtype, source->weak, &map->shape);
    node.numpy_dtype = source->numpy_dtype;
    node.range = source->range;
    node.arguments[0] = id;
    node.map = *map;
    return graph_add(graph, node);
}

Status graph_create(const SourceText *source, const InputType *inputs, size_t input_count,
                    Graph **graph)
{
    TRY(ALLOCATE(*graph, 1));
    Graph *created = *graph;
    created->source = source;
    created->checks = NO_NODE;
    created->input_count = input_count;
    TRY(ALLOCATE(created->inputs, input_count));
    for (size_t i = 0; i < input_count; i++)
        created->inputs[i] = inputs[i];
    memset(created->buckets, 0xff, sizeof created->buckets);
    graph_real(created, NAN); /* node 0, which stands in for every node after a failure */
    return created->status;
}

void graph_free(Graph *graph)
{
    if (!graph)
        return;
    free(graph->inputs);
    free(graph->nodes.items);
    free(graph->variables.items);
    free(graph->withheld.items);
    free(graph);
}

void graph_add_value(Graph *graph, const char *name, NodeId id)
{
    const Node *node = graph_node(graph, id);
    if (!LIST_PUSH(graph->variables, (Variable){{name, node->dtype, node->shape}, .node = id}))
        graph_fail_no_memory(graph);
}

size_t graph_value_count(const Graph *graph)
{
    return graph->variables.count;
}

const NamedValue *graph_value(const Graph *graph, size_t index)
{
    return &graph->variables.items[index].value;
}

bool graph_value_is_weak(const Graph *graph, size_t index)
{
    return graph_node(graph, graph->variables.items[index].node)->weak;
}

bool graph_value_is_read(const Graph *graph, size_t index)
{
    return graph->variables.items[index].is_read;
}

void graph_allow_fortran(Graph *graph, size_t index)
{
    graph->variables.items[index].may_be_fortran = true;
}

bool graph_set_chunk(Graph *graph, size_t input, const IndexMap *chunk)
{
    const bool differs = !index_map_equal(&graph->inputs[input].chunk, chunk);
    graph->inputs[input].chunk = *chunk;
    return differs;
}

Status graph_find_value(const Graph *graph, const char *name, size_t *index)
{
    Suggestion suggestion = {.typed = name};
    for (*index = 0; *index < graph->variables.count; ++*index) {
        if (strcmp(graph_value(graph, *index)->name, name) == 0)
            return STATUS_OK;
        suggestion_offer(&suggestion, graph_value(graph, *index)->name);
    }
    for (size_t i = 0; i < graph->withheld.count; i++) {
        if (strcmp(graph->withheld.items[i].name, name) == 0)
            return FAIL(STATUS_INVALID, "`%s` %s", name, graph->withheld.items[i].reason);
    }
    if (suggestion.best)
        return FAIL(STATUS_INVALID, "the formula assigns no `%s`; did you mean `%s`?", name,
                    suggestion.best);
    return FAIL(STATUS_INVALID, "the formula assigns no `%s`; add a line `%s = ...` to it", name,
                name);
}

/* Sizes and indices that come of inputs whose values are given as the formula is typed. */

static NodeId known_input(Graph *graph, const Node *node)
{
    InputType *input = &graph->inputs[node->input];
    const DType dtype = input->dtype;
    if (!input->value || (kind_of(dtype) > KIND_INTEGER && dtype != DTYPE_FLOAT64))
        return NO_NODE;
    input->is_fixed = true;
    memcpy(input->fixed_bytes, input->value, dtype_size(dtype));
    const NodeId value = dtype_is_integer(dtype)
                             ? graph_integer(graph, element_integer(dtype, input->value))
                             : graph_real(graph, element_part(dtype, input->value, 0));
    return node_is_python_integer(node) ? value : graph_cast(graph, value, dtype, node->weak);
}

NodeId graph_known_value(Graph *graph, NodeId id)
{
    const Node node = *graph_node(graph, id);
    if (node.kind == NODE_LITERAL || node.known != NO_NODE)
        return node.kind == NODE_LITERAL ? id : node.known;
    if (node.kind == NODE_INPUT)
        return known_input(graph, &node);
    if (node.kind != NODE_CAST && node.kind != NODE_FUNCTION)
        return NO_NODE;
    NodeId arguments[NODE_ARGUMENTS] = {0};
    for (int k = 0; k < NODE_ARGUMENTS && node.arguments[k] != NO_NODE; k++) {
        if ((arguments[k] = graph_known_value(graph, node.arguments[k])) == NO_NODE)
            return NO_NODE;
    }
    const NodeId known = node.function ? graph_apply(graph, node.function, arguments)
                                       : graph_cast(graph, arguments[0], node.dtype, node.weak);
    graph->nodes.items[id].known = known;
    return known;
}

bool graph_accepts_value(const Graph *graph, size_t input, const void *value)
{
    const InputType *type = &graph->inputs[input];
    return !type->is_fixed ||
           (value && memcmp(value, type->fixed_bytes, dtype_size(type->dtype)) == 0);
}
