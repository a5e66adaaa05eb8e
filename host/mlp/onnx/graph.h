/* Follows an ONNX graph node by node. Each value is known by its shape and by what it stands for,
 * and the nodes that compute on the samples become the steps of a chain. */
#ifndef OFFLOAD_MLP_ONNX_GRAPH_H
#define OFFLOAD_MLP_ONNX_GRAPH_H

#include "mlp/chain.h"
#include "mlp/onnx/messages.h"

/* These stand in for sizes that the file leaves open, so that arithmetic on shapes needs no
 * symbols. They are primes that no real tensor has among its sizes. */
enum { ANY_BATCH = 536870909, ANY_WIDTH = 16777213 };

typedef enum {
    VALUE_CONSTANT,
    VALUE_SIZES,   /* a few integers that were computed from shapes */
    VALUE_SAMPLES, /* factor * x, where x is the chain's result at `position` */
    VALUE_ERF,     /* factor * erf(inner_factor * x) + offset, which is part of a GELU */
    VALUE_LABELS,  /* the class with the highest x, and whatever is made of that */
} ValueKind;

typedef struct {
    ValueKind kind;
    int32_t type;
    /* Elements lie in C order, each sample's side by side, however they are reshaped. */
    Shape shape;
    bool transposed; /* the value is the transpose of that matrix */
    bool is_rounded; /* it was cast to 16 bits, which is not followed */

    const OnnxTensor *tensor; /* of a constant; NULL if an attribute holds its `numbers` */
    Numbers numbers;
    int64_t sizes[MAX_RANK];
    size_t position; /* how many steps had been added */
    double factor, inner_factor, offset;
} NodeValue;

typedef struct {
    char *name;
    ArrayFile file;
} DataFileEntry;

typedef struct {
    const char *path;
    int64_t opset;
    bool takes_rows; /* the input has an axis that counts the samples */
    uint64_t batch;
    Chain chain;
    size_t position;
    const OnnxNode *node; /* that is being followed */
    LIST(NodeValue) values;
    struct json_t *places; /* of the values, by name */
    LIST(DataFileEntry) data_files;
} GraphWalk;

/* Gives the node's first output. `inputs` has room for all that the operator takes, with NULL for
 * those that are left out, and `result` starts as a copy of the first. */
typedef Status Operator(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result);

/* layers.c */
Operator follow_gemm, follow_matmul, follow_arithmetic, follow_negation, follow_batch_norm,
    follow_scaler, follow_activation, follow_erf, follow_softmax, follow_two_classes;
/* Makes the chain end in these samples. */
Status take_samples(GraphWalk *graph, const NodeValue *samples);

/* shapes.c */
Operator follow_identity, follow_dropout, follow_cast, follow_transpose, follow_reshape,
    follow_flatten, follow_squeeze, follow_unsqueeze, follow_shape, follow_gather, follow_slice,
    follow_concat;

/* constants.c */
Operator follow_constant;
Status constant_of_tensor(const GraphWalk *graph, const OnnxTensor *tensor, NodeValue *constant);
/* A list attribute's. */
NodeValue constant_of_attribute(const OnnxAttribute *attribute);
/* These refuse any other kind of value. */
Status constant_floats(GraphWalk *graph, const NodeValue *constant, Numbers *numbers);
Status constant_number(GraphWalk *graph, const NodeValue *constant, double *number);
Status constant_integers(GraphWalk *graph, const NodeValue *constant, size_t most,
                         int64_t *integers);

/* graph.c */
/* By the name and type of the current node. `why` continues the sentence, without the remedy. */
#define REFUSE_NODE(graph, why) (set_node_error(graph, why), STATUS_INVALID)
void set_node_error(const GraphWalk *graph, const char *why);
const char *node_name(const GraphWalk *graph);
bool node_is(const GraphWalk *graph, const char *type);
/* NULL if the node has none. */
const OnnxAttribute *node_attribute(const GraphWalk *graph, const char *name);
double node_real(const GraphWalk *graph, const char *name, double otherwise);
int64_t node_integer(const GraphWalk *graph, const char *name, int64_t otherwise);

static inline bool is_real_type(int32_t type)
{
    return type == ONNX_FLOAT || type == ONNX_DOUBLE || type == ONNX_FLOAT16 ||
           type == ONNX_BFLOAT16;
}

/* Of a value that comes from the samples. */
static inline uint64_t sample_width(const GraphWalk *graph, const NodeValue *samples)
{
    return shape_size(&samples->shape) / graph->batch;
}

/* The product of the sizes from this axis on. */
static inline uint64_t size_from(const Shape *shape, int axis)
{
    return shape_extent(shape, shape_all_axes(shape) >> axis << axis);
}

/* An axis that may count from the end; -1 if there is no such one among `count`. */
static inline int axis_among(int64_t axis, int count)
{
    return axis < -count || axis >= count ? -1 : (int)(axis < 0 ? axis + count : axis);
}

#endif
