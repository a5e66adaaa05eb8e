/* A value is computed anew in each context: each pass that uses it, and each view of it there. It
 * is stored where those repeats would cost more than writing and reading it. Only shapes decide, so
 * no budget changes a bit. */
#include "schedule/stores.h"

#include "schedule/lower.h"

#include <stdlib.h>

/* In instructions for each element, on a device that computes in the host's memory and on one whose
 * stored values may have to cross a bus. */
enum { HOST_STORE_COST = 48, DEVICE_STORE_COST = 256, LOAD_COST = 3 };
enum { GATHER_COST = 16 };
/* One more pass, in instructions. */
#define HOST_PASS_COST 0x1p17
#define DEVICE_PASS_COST 0x1p24
/* More than this is never repeated in a second context, so programs stay short however long the
 * formula is. */
#define MOST_REPEATED_COST 256
/* Nor are more loads than this made in all contexts, since a pass has a limited number of arrays.
 */
#define MOST_REPEATED_LOADS 256
#define MOST_CONTEXTS 8

/* Of an element, from the nearest values that are in memory. */
typedef struct {
    double instructions, loads;
} Cost;

typedef struct {
    int level; /* the passes that must run before it can be computed */
    int count; /* of its contexts, as far as they are told apart */
    uint64_t contexts[MOST_CONTEXTS];
    double visits;   /* by them; one that is not told apart counts each time */
    double elements; /* that they compute in all */
    Cost cost;
    int own_cost; /* of its operation alone, plus 1; 0 until it is needed */
    /* It is a number for each row that a tile can reduce and use at once, unless it is stored. */
    bool follows_rows;
    NodeId visitor;
} Reuse;

typedef struct {
    const Graph *graph;
    const ScheduleTarget *target;
    NodeUse *uses;
    Reuse *reuses;
} Chooser;

static double elements_of(const Node *node)
{
    return (double)shape_size(&node->shape);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return (hash ^ value) * 0x9E3779B97F4A7C15U + 1;
}

static void add_context(Chooser *chooser, NodeId id, uint64_t context, double elements)
{
    Reuse *reuse = &chooser->reuses[id];
    chooser->uses[id].needed = true;
    for (int i = 0; i < reuse->count; i++) {
        if (reuse->contexts[i] == context)
            return;
    }
    if (reuse->count < MOST_CONTEXTS)
        reuse->contexts[reuse->count++] = context;
    reuse->visits++;
    reuse->elements += elements;
}

/* The pass that computes all of a node as early as it can. */
static uint64_t own_context(const Chooser *chooser, NodeId id)
{
    const Node *node = graph_node(chooser->graph, id);
    return mix(mix(0, (uint64_t)chooser->reuses[id].level), shape_size(&node->shape));
}

static void add_own_context(Chooser *chooser, NodeId id)
{
    add_context(chooser, id, own_context(chooser, id), elements_of(graph_node(chooser->graph, id)));
}

static bool is_repeated(const Chooser *chooser, NodeId id)
{
    const Reuse *reuse = &chooser->reuses[id];
    return reuse->count > 1 || reuse->elements > elements_of(graph_node(chooser->graph, id));
}

/* A node that is repeated passes on one context, as if it were stored: if it is too cheap for that,
 * so are its arguments. */
static void pass_on_contexts(Chooser *chooser, NodeId id)
{
    const Node *node = graph_node(chooser->graph, id);
    const Reuse *reuse = &chooser->reuses[id];
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        const NodeId argument = node->arguments[k];
        if (node->kind == NODE_VIEW) {
            const bool only_reshapes =
                index_map_is_whole(&node->map, &graph_node(chooser->graph, argument)->shape);
            for (int i = 0; i < reuse->count; i++)
                add_context(chooser, argument,
                            only_reshapes ? reuse->contexts[i]
                                          : mix(reuse->contexts[i], (uint64_t)id),
                            reuse->elements / reuse->count);
        } else if (!node_is_fused(node) || (node->kind == NODE_LOOKUP && k)) {
            add_own_context(chooser, argument);
        } else if (is_repeated(chooser, id)) {
            add_context(chooser, argument, own_context(chooser, id), elements_of(node));
        } else {
            add_context(chooser, argument, reuse->contexts[0], reuse->elements);
        }
    }
}

/* By lowering it alone. */
static int operation_cost(const Chooser *chooser, const Node *node)
{
    Builder b = {0};
    Number arguments[NODE_ARGUMENTS] = {{0}};
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        const Node *argument = graph_node(chooser->graph, node->arguments[k]);
        const OperandType type = dtype_operand(argument->dtype, ROLE_INPUT);
        const uint32_t operand = ir_operand(&b, type);
        const Number parts = {ir_load(&b, operand, 0),
                              type.parts == 2 ? ir_load(&b, operand, 1) : NO_VALUE};
        arguments[k] = number_decode(&b, node_type(argument), parts);
    }
    const Number result = number_encode(
        &b, node_type(node),
        node_lower(chooser->graph, node, &b, arguments, chooser->target->has_float64, &NO_FAULTS));
    ir_store(&b, ir_operand(&b, dtype_operand(node->dtype, ROLE_OUTPUT)), result.re, result.im);
    Program program;
    if (builder_finish(&b, &program) != STATUS_OK)
        return -1;
    uint64_t cost = program_cost(&program);
    for (uint64_t i = 0; i < program.instruction_count; i++) {
        const Instruction *step = &program.instructions[i];
        cost -= step->op == OP_LOAD || step->op == OP_STORE;
        cost += step->op == OP_DIVIDE || step->op == OP_SQRT ? DIVIDE_COST : 0;
        i = step->op == OP_RARE_BLOCK ? step->immediate : i;
    }
    program_free(&program);
    return (int)cost;
}

static Status add_cost(Chooser *chooser, NodeId id, NodeId root, Cost *cost);

/* A repeated node's `cost`, and that of a node that is viewed. */
static Status find_cost(Chooser *chooser, NodeId id)
{
    Reuse *reuse = &chooser->reuses[id];
    Cost cost = {0};
    if (reuse->cost.instructions == 0) {
        TRY(add_cost(chooser, id, id, &cost));
        reuse->cost = cost;
    }
    return STATUS_OK;
}

/* Counts each node once, but what lies under a view once for each view. */
static Status add_cost(Chooser *chooser, NodeId id, NodeId root, Cost *cost)
{
    const Node *node = graph_node(chooser->graph, id);
    Reuse *reuse = &chooser->reuses[id];
    if (reuse->visitor == root || node_is_scalar(node) ||
        cost->instructions > 2 * MOST_REPEATED_COST)
        return STATUS_OK;
    reuse->visitor = root;
    if (node->kind == NODE_VIEW) {
        TRY(find_cost(chooser, node->arguments[0]));
        cost->instructions += chooser->reuses[node->arguments[0]].cost.instructions;
        cost->loads += chooser->reuses[node->arguments[0]].cost.loads;
    } else if (!node_is_fused(node) || chooser->uses[id].stored) {
        cost->instructions += LOAD_COST;
        cost->loads++;
    } else if (node->kind == NODE_LOOKUP) {
        cost->instructions += GATHER_COST;
        TRY(add_cost(chooser, node->arguments[0], root, cost));
    } else {
        if (!reuse->own_cost && !(reuse->own_cost = 1 + operation_cost(chooser, node)))
            return error_last()->status;
        cost->instructions += reuse->own_cost - 1;
        for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++)
            TRY(add_cost(chooser, node->arguments[k], root, cost));
    }
    return STATUS_OK;
}

static bool is_worth_storing(const Chooser *chooser, NodeId id)
{
    const Reuse *reuse = &chooser->reuses[id];
    const bool remote = chooser->target->has_own_memory;
    const double size = elements_of(graph_node(chooser->graph, id));
    const double cost = reuse->cost.instructions, loads = reuse->cost.loads;
    if (reuse->count > 1 &&
        (cost >= MOST_REPEATED_COST || (loads > 1 && loads * reuse->visits > MOST_REPEATED_LOADS)))
        return true;
    /* What the repeats cost, less the loads that would take their place. */
    const double waste = (cost - 2 * LOAD_COST) * (reuse->elements - size);
    return !reuse->follows_rows && cost > 2 * LOAD_COST &&
           waste >= size * (remote ? DEVICE_STORE_COST : HOST_STORE_COST) +
                        (remote ? DEVICE_PASS_COST : HOST_PASS_COST);
}

static void find_level(const Chooser *chooser, NodeId id)
{
    const Node *node = graph_node(chooser->graph, id);
    Reuse *reuse = &chooser->reuses[id];
    const bool ends_pass = node->kind == NODE_REDUCTION || node->kind == NODE_PIECE ||
                           node->kind == NODE_STORED || node->kind == NODE_SCATTER ||
                           node_is_a_step(node) ||
                           (node->kind == NODE_LOOKUP && !node_is_fused(node));
    reuse->visitor = NO_NODE;
    for (int k = 0; k < NODE_ARGUMENTS && node->arguments[k] != NO_NODE; k++) {
        const Reuse *argument = &chooser->reuses[node->arguments[k]];
        if (argument->level + ends_pass > reuse->level)
            reuse->level = argument->level + ends_pass;
        reuse->follows_rows |=
            !ends_pass && argument->follows_rows &&
            elements_of(graph_node(chooser->graph, node->arguments[k])) == elements_of(node);
    }
    Axes row_axes;
    reuse->follows_rows |= rows_fit_tile(chooser->graph, node, &chooser->target->tiles, &row_axes);
}

static Status choose(Chooser *chooser, const size_t *values, size_t value_count)
{
    const Graph *graph = chooser->graph;
    const NodeId count = (NodeId)graph->nodes.count;
    for (NodeId id = 0; id < count; id++)
        find_level(chooser, id);
    for (size_t i = 0; i < value_count; i++)
        add_own_context(chooser, graph->variables.items[values[i]].node);
    if (graph->checks != NO_NODE)
        add_own_context(chooser, graph->checks);
    for (NodeId id = count - 1; id >= 0; id--) {
        if (chooser->uses[id].needed)
            pass_on_contexts(chooser, id);
    }
    for (NodeId id = 0; id < count; id++) {
        if (!node_is_fused(graph_node(graph, id)) || !is_repeated(chooser, id))
            continue;
        TRY(find_cost(chooser, id));
        if ((chooser->uses[id].stored = is_worth_storing(chooser, id)))
            chooser->reuses[id].cost = (Cost){LOAD_COST, 1};
    }
    return STATUS_OK;
}

Status choose_stores(const Graph *graph, const size_t *values, size_t value_count,
                     const ScheduleTarget *target, NodeUse *uses)
{
    Chooser chooser = {graph, target, uses, calloc(graph->nodes.count, sizeof(Reuse))};
    const Status status = chooser.reuses ? choose(&chooser, values, value_count) : FAIL_NO_MEMORY();
    free(chooser.reuses);
    return status;
}
