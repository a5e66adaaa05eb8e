/* The typed graph: every value that a formula computes, with its dtype and shape. Equal nodes are
 * shared, promotions are explicit casts, and a node comes after its arguments.
 *
 * The functions that add nodes remember the first failure in the graph, with its error pointing at
 * `span`, and from then on return node 0; so calls can nest. */
#ifndef OFFLOAD_GRAPH_GRAPH_H
#define OFFLOAD_GRAPH_GRAPH_H

#include "backend/gemm.h"
#include "core/index_map.h"
#include "core/text.h"
#include "graph/number.h"
#include "graph/source.h"

/* The longest chain of operations, which bounds every recursion over the graph. */
#define GRAPH_MAX_DEPTH 1000
#define GRAPH_MAX_NODES 50000
#define GRAPH_MAX_BINS 65536

/* The table of elementwise functions, operators included: their names, types and lowering. */

typedef enum {
    GIVES_SAME,
    GIVES_REAL, /* the same, but real for complex arguments */
    GIVES_BOOL,
} Gives;

typedef struct {
    const char *name;
    int arity;
    /* Arguments are promoted to a common kind, and at least to `lowest`. */
    Kind lowest, highest;
    Gives gives;
    /* The first so many arguments are masks, and take no part in promotion. */
    int conditions;
    /* For what is above `highest`, or for masks where `refuses_masks`. */
    const char *advice;
    bool refuses_masks;
    bool widens_integers; /* to float64 even if they are narrow, unless beside a float32 */
    bool swaps;           /* its definitions take the two arguments in reverse */
    /* A definition for each kind of argument. Without `integer`, that for masks is used. Without a
     * complex one, the real one is applied to each part. With none, the value stays as it is. */
    const IntegerOperator *integer;
    RealUnary *mask, *real;
    RealBinary *mask2, *real2;
    ComplexUnary *cplx;
    ComplexBinary *cplx2;
    RealBinary *join; /* makes one mask of those of two parts */
} Function;

/* Whether it divides to a whole number or a remainder, or works on bits. */
static inline bool function_needs_every_digit(const Function *function)
{
    return function->highest == KIND_INTEGER || (function->integer && function->integer->divides);
}

/* NULL if there is none. Names that start with a space are internal. */
const Function *function_find(const char *name);
void function_offer_names(Suggestion *suggestion);

typedef int32_t NodeId;
#define NO_NODE ((NodeId)-1)
#define NODE_ARGUMENTS 4

typedef enum {
    NODE_LITERAL,
    NODE_INPUT,
    NODE_CAST,
    NODE_FUNCTION,
    NODE_VIEW, /* of any node, by `map` */
    NODE_REDUCTION,
    NODE_INDICES, /* 0, 1, 2 and so on, as int64 */
    /* An array that is put together. The first argument, of the shape of `map`, lies where that
     * points; the second, if any, is the NODE_PIECE before. Only the last piece is a value, and
     * the pieces cover it without overlapping. */
    NODE_PIECE,
    /* (..., m, k) by (..., k, n), with the same leading axes and the node's own real or complex
     * dtype; but see ProductOptions. */
    NODE_MATMUL,
    /* The elements of the second argument at the places that the first, of the node's shape, gives
     * in C order. */
    NODE_LOOKUP,
    NODE_SCATTER, /* of places, values and an array; see graph_scatter */
    NODE_ROUTINE, /* see routine.h. In a schedule's own graph it has only the first argument */
    NODE_STORED,  /* its argument, written to memory in C order */
} NodeKind;

/* A schedule chooses. The last two write the result to memory, in a stage of their own. */
typedef enum { LOOKUP_FUSED, LOOKUP_APART, LOOKUP_ON_HOST } LookupWay;

typedef struct Reducer Reducer;

/* The result is cast to the node's dtype. */
typedef struct {
    const Reducer *reducer;
    Axes axes; /* of the first argument */
    bool skips_nan;
    double ddof;
} Reduction;

typedef struct Routine Routine;

typedef struct {
    const Routine *routine;
    int axis;
    int64_t variant;
} LineWork;

/* For a float32 product that gives activation(alpha * A·B + beta * bias). The bias is a third
 * argument, if there is one, of the node's shape. Its arguments are inputs of any real dtype, or
 * views of them, and A and B are rounded to the precision as they are read. A float64 product may
 * have them for that alone. */
typedef struct {
    Precision precision;
    Activation activation;
    float alpha, beta;
    const char *block; /* as in GemmForm, like the next */
    bool constant_b;
    float negative_slope;
} ProductOptions;

typedef struct {
    NodeKind kind;
    DType dtype;
    /* Made only of constants, masks and counts, and so never widens an array. */
    bool weak;
    /* Of an integer. The sum of two uint8 is an int64 here, but meets other types as a uint8. */
    DType numpy_dtype;
    Range range; /* of an integer or a bool; see node_is_large_integer too */
    Shape shape;
    NodeId arguments[NODE_ARGUMENTS]; /* NO_NODE after the last */
    Literal literal;
    size_t input;
    const Function *function;
    Reduction reduction;
    LineWork lines;
    LookupWay way;
    bool adds; /* of a scatter */
    IndexMap map;
    bool transposes[2];            /* of a product in a schedule's own graph, as in GemmForm */
    const ProductOptions *options; /* of a product, or NULL; borrowed */

    /* Not part of what makes nodes equal. */
    int depth;
    bool constant; /* made only of literals and constant inputs */
    /* An integer made from a power of constants that may not fit 64 bits. It is computed as a float
     * wherever a float will do. */
    bool unbounded;
    /* Unbounded, and with an exponent of either sign. It is an integer only where it divides, is
     * divided, or gives its bits. */
    bool may_be_fraction;
    Span span;         /* the text that first needed it */
    const char *call;  /* the name of the function or operator there */
    NodeId origin;     /* in a schedule's own graph: the node that it was made from */
    NodeId next_equal; /* in its hash bucket */
    NodeId narrowed, lightened, floated; /* what casts.c has made of it, or NO_NODE */
    NodeId known;                        /* what graph_known_value has, or NO_NODE */
} Node;

typedef struct {
    NamedValue value;
    NodeId node;
    bool may_be_fortran;
    bool is_read;
} Variable;

/* A name that the formula assigns, but that cannot be a result. */
typedef struct {
    const char *name, *reason;
} Withheld;

struct Graph {
    const SourceText *source;
    InputType *inputs;
    size_t input_count;
    LIST(Node) nodes;
    LIST(Variable) variables;
    NodeId checks;    /* a single number that every run computes for its faults, or NO_NODE */
    Lengths *lengths; /* while it is typed; NULL if only a minlength can give them */
    NodeId measured;  /* the last number that has been measured for them */
    LIST(Withheld) withheld;
    NodeId buckets[4096];
    Span span;
    const char *call;
    Status status;
};

/* A graph with only node 0. Free it whether or not this succeeds. */
Status graph_create(const SourceText *source, const InputType *inputs, size_t input_count,
                    Graph **graph);

/* Valid until a node is added. */
static inline const Node *graph_node(const Graph *graph, NodeId id)
{
    return &graph->nodes.items[id];
}

/* What a view shows; any other node is itself. */
static inline NodeId graph_viewed(const Graph *graph, NodeId id)
{
    return graph_node(graph, id)->kind == NODE_VIEW ? graph_node(graph, id)->arguments[0] : id;
}

static inline bool holds_floats(const Graph *graph, NodeId id)
{
    return kind_of(graph_node(graph, id)->dtype) >= KIND_REAL;
}

static inline bool node_is_scalar(const Node *node)
{
    return node->shape.rank == 0;
}

static inline bool node_is_elementwise(const Node *node)
{
    return (node->kind == NODE_CAST || node->kind == NODE_FUNCTION) && !node_is_scalar(node);
}

/* Whether a pass computes each element where it needs it. */
static inline bool node_is_fused(const Node *node)
{
    return node_is_elementwise(node) || (node->kind == NODE_LOOKUP && node->way == LOOKUP_FUSED);
}

/* Whether it is computed from memory to memory, by a step of its own. */
static inline bool node_is_a_step(const Node *node)
{
    return node->kind == NODE_MATMUL || node->kind == NODE_ROUTINE;
}

static inline NumberType node_type(const Node *node)
{
    return (NumberType){node->dtype, node->range};
}

/* Whether it stands for one of Python's integers, which takes the type of the array that it meets.
 */
static inline bool node_is_python_integer(const Node *node)
{
    return node->weak && node->constant && kind_of(node->dtype) == KIND_INTEGER;
}

/* Whether it is a float64 literal that stands for an integer past 64 bits, which is its range. */
static inline bool node_is_large_integer(const Node *node)
{
    return node->kind == NODE_LITERAL && !range_fits_64_bits(node->range);
}

/* Lowers a cast or a function, given its arguments' numbers. */
Number node_lower(const Graph *graph, const Node *node, Builder *b, const Number *arguments,
                  bool has_float64, Faults *faults);
/* Sets the error for a node that has no value. Returns STATUS_INVALID. */
Status node_report_fault(const Graph *graph, const Node *node, Fault fault);

/* Fails the graph with an error at `span`, unless it has failed already. Returns node 0. */
NodeId graph_fail(Graph *graph, const char *format, ...) PRINTF_LIKE(2);
NodeId graph_fail_no_memory(Graph *graph);

/* A node to fill in and add. */
Node node_new(NodeKind kind, DType dtype, bool weak, const Shape *shape);
/* Returns an equal node if there is one. A cast or function of literals becomes a literal. */
NodeId graph_add(Graph *graph, Node node);

NodeId graph_literal(Graph *graph, Literal literal);
NodeId graph_integer(Graph *graph, Int128 value); /* a float64, past 64 bits */
NodeId graph_real(Graph *graph, double value);
NodeId graph_input(Graph *graph, size_t input);
/* `map` points into the node. A view of a view is one view wherever steps can describe it. */
NodeId graph_view(Graph *graph, NodeId id, const IndexMap *map);
/* Puts in axes of length 1; `inserted` numbers the axes of the result. */
NodeId graph_insert_axes(Graph *graph, NodeId id, Axes inserted);

/* Gives the node a name, as the last of the graph's values. */
void graph_add_value(Graph *graph, const char *name, NodeId id);

/* Applies a function by NumPy's rules of promotion and broadcasting. */
NodeId graph_apply(Graph *graph, const Function *function, const NodeId *arguments);
#define APPLY(graph, name, ...)                                                                    \
    graph_apply(graph, function_find(name), (const NodeId[NODE_ARGUMENTS]){__VA_ARGS__})

/* A node, not to be added, with the dtype, weakness and NumPy's dtype of one array of all these. */
Node graph_common_type(const Graph *graph, const NodeId *ids, int count);
/* The literal that a single number equals, or NO_NODE if that is not known until the formula runs.
 * The inputs that it comes of become fixed. */
NodeId graph_known_value(Graph *graph, NodeId id);

/* Single precision cannot be `weak`. */
NodeId graph_cast(Graph *graph, NodeId id, DType dtype, bool weak);
/* A promotion. A weak array that becomes single precision is computed in single precision
 * throughout, so that it needs no float64 on the device. */
NodeId graph_promote(Graph *graph, NodeId id, DType dtype);
/* Promotes to at least this kind, keeping the precision. */
NodeId graph_raise(Graph *graph, NodeId id, Kind kind);
/* A conversion that the formula asks for. Only int64 of what is weak stays weak. */
NodeId graph_convert(Graph *graph, NodeId id, DType dtype);

#endif
