/* The nodes that compute on the samples. */
#include "mlp/onnx/graph.h"

#include <math.h>

static const char joins_branches[] = "joins two branches, as a residual connection or a gate does";

static Status add_step(GraphWalk *graph, ChainStep step)
{
    step.name = node_name(graph);
    graph->position++;
    return chain_add(&graph->chain, step);
}

static Status require_latest(const GraphWalk *graph, const NodeValue *value)
{
    return value->position == graph->position
               ? STATUS_OK
               : REFUSE_NODE(graph, "starts a second branch from an earlier value");
}

Status take_samples(GraphWalk *graph, const NodeValue *samples)
{
    if (samples->kind != VALUE_SAMPLES)
        return REFUSE_NODE(graph, samples->kind == VALUE_ERF
                                      ? "takes an Erf that is not part of a GELU"
                                      : "computes on something other than the samples");
    TRY(require_latest(graph, samples));
    if (samples->factor == 1)
        return STATUS_OK;
    return add_step(graph, (ChainStep){CHAIN_MULTIPLY, .constant = samples->factor});
}

/* Makes it stand for the chain as it is now. */
static Status give_samples(const GraphWalk *graph, NodeValue *result)
{
    *result = (NodeValue){
        VALUE_SAMPLES, result->type, result->shape, result->transposed, .position = graph->position,
        .factor = 1};
    return STATUS_OK;
}

/* The first constant that has a width tells that of an input that has none. */
static void settle_width(NodeValue *samples, uint64_t width)
{
    Shape *shape = &samples->shape;
    if (shape->rank == 2 && shape->dims[1] == ANY_WIDTH && width <= NETWORK_MAX_WIDTH)
        shape->dims[1] = width;
}

/* Adds a step whose constant is broadcast against the samples. Its axes that are not of length 1
 * must be neighbours, and lie within one sample. */
static Status add_broadcast(GraphWalk *graph, ChainStep step, const NodeValue *constant,
                            NodeValue *samples)
{
    TRY(constant_floats(graph, constant, &step.values));
    Shape own = constant->shape, *shape = &samples->shape, both;
    const bool is_turned = constant->transposed != samples->transposed;
    if (is_turned && own.rank > 0)
        own = (Shape){2, {own.dims[own.rank - 1], own.rank > 1 ? own.dims[0] : 1}};
    if (step.values.count > 1)
        settle_width(samples, step.values.count);
    bool fits = shape_broadcast(&own, shape, &both) && shape_is_within_limit(&both) &&
                shape_size(&both) == shape_size(shape);
    if (constant->transposed || samples->transposed)
        fits &= constant->shape.rank <= 2 && shape->rank <= 2 && shape_without_ones(&own).rank < 2;
    int first = 0, end = own.rank;
    while (first < end && own.dims[first] == 1)
        first++;
    while (end > first && own.dims[end - 1] == 1)
        end--;
    if (fits && step.values.count > 1) {
        const int lead = both.rank - own.rank;
        const uint64_t span = size_from(&both, lead + first);
        step.repeat = size_from(&both, lead + end);
        fits = span == step.values.count * step.repeat && sample_width(graph, samples) % span == 0;
    }
    if (!fits)
        return REFUSE_NODE(graph, "has a constant whose shape does not fit one sample");
    *shape = both;
    return add_step(graph, step);
}

/* `turns` are whether the node transposes each operand. */
static Status add_product(GraphWalk *graph, const NodeValue *const *inputs, const bool turns[2],
                          double factor, NodeValue *result)
{
    const int side = inputs[0]->kind == VALUE_CONSTANT; /* of the samples */
    const NodeValue *weights = inputs[!side];
    if (weights->kind == VALUE_SAMPLES)
        return REFUSE_NODE(graph, "multiplies two branches, as attention does");
    *result = *inputs[side];
    TRY(take_samples(graph, result));
    ChainStep step = {CHAIN_DENSE, .constant = factor};
    TRY(constant_floats(graph, weights, &step.values));
    const Shape *stored = &weights->shape;
    Shape *shape = &result->shape;
    if (stored->rank < 1 || stored->rank > 2 || shape->rank < 1 || (side && shape->rank > 2))
        return REFUSE_NODE(graph, "is not a product of the samples and one matrix");
    const bool is_vector = stored->rank == 1;
    step.transposed = is_vector || (weights->transposed != turns[!side]) == side;
    step.inputs = stored->dims[!step.transposed];
    step.outputs = step.values.count / step.inputs;
    settle_width(result, step.inputs);
    const bool sums_samples = shape->rank > 1 && (result->transposed != turns[side]) != side;
    if (sums_samples || shape->dims[shape->rank - 1] != sample_width(graph, result))
        return REFUSE_NODE(graph, "does not take each sample whole, as one row of the input");
    if (shape->dims[shape->rank - 1] != step.inputs || step.outputs > NETWORK_MAX_WIDTH)
        return REFUSE_NODE(graph, "has weights that do not fit its input, or too many");
    shape->dims[shape->rank - 1] = step.outputs;
    shape->rank -= is_vector;
    result->transposed = side && !is_vector && shape->rank == 2;
    return add_step(graph, step);
}

Status follow_matmul(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    TRY(add_product(graph, inputs, (bool[]){false, false}, 1, result));
    return give_samples(graph, result);
}

Status follow_gemm(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    const bool turns[] = {node_integer(graph, "transA", 0), node_integer(graph, "transB", 0)};
    if (inputs[0]->shape.rank != 2 || inputs[1]->shape.rank != 2)
        return REFUSE_NODE(graph, "takes something other than two matrices");
    TRY(add_product(graph, inputs, turns, node_real(graph, "alpha", 1), result));
    const ChainStep bias = {CHAIN_ADD, .constant = node_real(graph, "beta", 1)};
    if (inputs[2] && inputs[2]->kind == VALUE_SAMPLES)
        return REFUSE_NODE(graph, joins_branches);
    if (inputs[2] && bias.constant != 0)
        TRY(add_broadcast(graph, bias, inputs[2], result));
    return give_samples(graph, result);
}

/* Exporters spell GELU as x * (1 + erf(x / sqrt(2))) / 2, with its factors in any order. */
static Status follow_gelu_product(GraphWalk *graph, const NodeValue *samples, const NodeValue *bell,
                                  NodeValue *result)
{
    TRY(require_latest(graph, samples));
    TRY(require_latest(graph, bell));
    double stretch = bell->inner_factor * sqrt(2) * bell->factor / bell->offset;
    if (fabs(bell->factor) != fabs(bell->offset) || !isnormal(stretch) ||
        !shape_equal(&samples->shape, &bell->shape) || samples->transposed != bell->transposed)
        return REFUSE_NODE(graph, "takes an Erf that is not part of a GELU");
    if (fabs(stretch - 1) < 1e-6) /* the root is rounded */
        stretch = 1;
    else
        TRY(add_step(graph, (ChainStep){CHAIN_MULTIPLY, .constant = stretch}));
    TRY(add_step(graph, (ChainStep){CHAIN_ACTIVATION, .activation = ACTIVATION_GELU}));
    TRY(give_samples(graph, result));
    result->factor = 2 * bell->offset * samples->factor / stretch;
    return STATUS_OK;
}

Status follow_erf(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    if (result->kind != VALUE_SAMPLES)
        return REFUSE_NODE(graph, "is not part of a GELU");
    result->kind = VALUE_ERF;
    result->inner_factor = inputs[0]->factor;
    result->factor = node_is(graph, "Erfc") ? -1 : 1;
    result->offset = node_is(graph, "Erfc");
    return STATUS_OK;
}

static bool is_from_samples(const NodeValue *value)
{
    return value->kind == VALUE_SAMPLES || value->kind == VALUE_ERF;
}

/* A factor waits in the value, since it may belong to a GELU. */
static Status scale_value(const GraphWalk *graph, double factor, NodeValue *result)
{
    if (!is_from_samples(result))
        return REFUSE_NODE(graph, "computes on something other than the samples");
    result->factor *= factor;
    result->offset *= factor;
    result->is_rounded = false;
    return STATUS_OK;
}

Status follow_negation(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    (void)inputs;
    return scale_value(graph, -1, result);
}

Status follow_arithmetic(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    const bool multiplies = node_is(graph, "Mul"), divides = node_is(graph, "Div");
    const bool subtracts = node_is(graph, "Sub");
    if (is_from_samples(inputs[0]) && is_from_samples(inputs[1])) {
        const int bell = inputs[1]->kind == VALUE_ERF;
        if (!multiplies || inputs[0]->kind == inputs[1]->kind)
            return REFUSE_NODE(graph, joins_branches);
        return follow_gelu_product(graph, inputs[!bell], inputs[bell], result);
    }
    const int side = is_from_samples(inputs[1]);
    const NodeValue *constant = inputs[!side];
    *result = *inputs[side];
    if (divides && side)
        return REFUSE_NODE(graph, "divides by the samples");
    TRY(scale_value(graph, subtracts && side ? -1 : 1, result));
    const ChainStep step = {multiplies ? CHAIN_MULTIPLY
                            : divides  ? CHAIN_DIVIDE
                                       : CHAIN_ADD,
                            .constant = subtracts && !side ? -1 : 1};
    const bool is_number = shape_size(&constant->shape) == 1 && is_real_type(constant->type) &&
                           constant->shape.rank <= result->shape.rank;
    if (!is_number || (step.operation == CHAIN_ADD && result->kind == VALUE_SAMPLES)) {
        TRY(take_samples(graph, result));
        TRY(add_broadcast(graph, step, constant, result));
        return give_samples(graph, result);
    }
    double number;
    TRY(constant_number(graph, constant, &number));
    if (step.operation != CHAIN_ADD)
        return scale_value(graph, divides ? 1 / number : number, result);
    result->offset += step.constant * number;
    return STATUS_OK;
}

Status follow_batch_norm(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    const OnnxNode *node = graph->node;
    if (node_integer(graph, "training_mode", 0) ||
        (node->output.count > 1 && *node->output.items[1]))
        return REFUSE_NODE(graph,
                           "is in training mode, where it takes each batch's own statistics");
    TRY(take_samples(graph, result));
    BatchNorm norm = {.epsilon = node_real(graph, "epsilon", 1e-5F)};
    Numbers *parts[] = {&norm.scale, &norm.shift, &norm.mean, &norm.variance};
    settle_width(result, shape_size(&inputs[1]->shape));
    const Shape *shape = &result->shape;
    const uint64_t channels = shape->rank > 1 ? shape->dims[1] : 1;
    norm.repeat = size_from(shape, 2);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        TRY(constant_floats(graph, inputs[i + 1], parts[i]));
        if (parts[i]->count != channels || result->transposed ||
            sample_width(graph, result) % (channels * norm.repeat))
            return REFUSE_NODE(graph, "has a constant whose shape does not fit one sample");
    }
    TRY(chain_add_batch_norm(&graph->chain, node_name(graph), &norm));
    graph->position += COUNT_OF(parts);
    return give_samples(graph, result);
}

Status follow_scaler(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    const OnnxAttribute *offset = node_attribute(graph, "offset");
    const OnnxAttribute *scale = node_attribute(graph, "scale");
    TRY(take_samples(graph, inputs[0]));
    if (!offset || !scale || result->shape.rank > 2)
        return REFUSE_NODE(graph, "lacks an offset or a scale for the columns of a matrix");
    const NodeValue offsets = constant_of_attribute(offset), scales = constant_of_attribute(scale);
    TRY(add_broadcast(graph, (ChainStep){CHAIN_ADD, .constant = -1}, &offsets, result));
    TRY(add_broadcast(graph, (ChainStep){CHAIN_MULTIPLY, .constant = 1}, &scales, result));
    result->type = ONNX_FLOAT;
    return give_samples(graph, result);
}

Status follow_activation(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    const ChainStep step = {CHAIN_ACTIVATION, .constant = node_real(graph, "alpha", 0.01F),
                            .activation = node_is(graph, "Relu")      ? ACTIVATION_RELU
                                          : node_is(graph, "Tanh")    ? ACTIVATION_TANH
                                          : node_is(graph, "Sigmoid") ? ACTIVATION_SIGMOID
                                          : node_is(graph, "Gelu")    ? ACTIVATION_GELU
                                                                      : ACTIVATION_LEAKY_RELU};
    const OnnxAttribute *approximate = node_attribute(graph, "approximate");
    if (approximate && strcmp(approximate->s, "none") != 0)
        return REFUSE_NODE(graph, "is the tanh approximation, and only the exact GELU is computed");
    TRY(take_samples(graph, inputs[0]));
    TRY(add_step(graph, step));
    if (inputs[1]) { /* PRelu's slope */
        ChainStep *added = &graph->chain.steps.items[graph->chain.steps.count - 1];
        TRY(constant_number(graph, inputs[1], &added->constant));
    }
    return give_samples(graph, result);
}

Status follow_softmax(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    /* Before operator set 13, it took all the axes from its own on. */
    const bool is_old = graph->opset < 13;
    const Shape *shape = &result->shape;
    const int axis = axis_among(node_integer(graph, "axis", is_old ? 1 : -1), shape->rank);
    TRY(take_samples(graph, inputs[0]));
    const uint64_t width = sample_width(graph, result);
    if (axis < 0 || result->transposed || size_from(shape, axis) != width ||
        (!is_old && shape->dims[axis] != width))
        return REFUSE_NODE(graph, "is not along the outputs of each sample");
    const bool takes_log = node_is(graph, "LogSoftmax");
    TRY(add_step(graph, (ChainStep){.operation = takes_log ? CHAIN_LOG_SOFTMAX : CHAIN_SOFTMAX}));
    return give_samples(graph, result);
}

/* A binary classifier of scikit-learn's ends in Concat(1 - p, p), where p is a sigmoid. */
Status follow_two_classes(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    const NodeValue *rest = inputs[0], *p = inputs[1];
    const Shape column = {2, {graph->batch, 1}};
    bool is_pair = graph->node->input.count == 2 && p && p->kind == VALUE_SAMPLES &&
                   axis_among(node_integer(graph, "axis", 0), 2) == 1 &&
                   rest->position == graph->position && p->position + 2 == rest->position &&
                   graph->chain.steps.count >= 3;
    for (int i = 0; is_pair && i < 2; i++)
        is_pair = shape_equal(&inputs[i]->shape, &column) && !inputs[i]->transposed &&
                  inputs[i]->factor == 1;
    ChainStep *last = is_pair ? &graph->chain.steps.items[graph->chain.steps.count - 3] : NULL;
    double added = 0;
    if (last && last[2].operation == CHAIN_ADD)
        TRY(numbers_read(&last[2].values, 0, 1, &added));
    if (!last || last[0].activation != ACTIVATION_SIGMOID || last[1].operation != CHAIN_MULTIPLY ||
        last[1].values.count || last[1].constant != -1 || added * last[2].constant != 1)
        return REFUSE_NODE(graph, joins_branches);
    graph->chain.steps.count -= 3;
    result->shape.dims[1] = 2;
    TRY(add_step(graph, (ChainStep){.operation = CHAIN_TWO_CLASSES}));
    return give_samples(graph, result);
}
