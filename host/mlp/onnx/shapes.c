/* The nodes that change no number, and the arithmetic on shapes that exporters write for them. */
#include "mlp/onnx/graph.h"

typedef struct {
    int count;
    int64_t items[MAX_RANK];
} FewIntegers;

/* From an input or, as in older operator sets, from the attribute. Empty if there is neither. */
static Status read_integers(GraphWalk *graph, const NodeValue *input, const char *attribute,
                            FewIntegers *integers)
{
    const OnnxAttribute *given = attribute ? node_attribute(graph, attribute) : NULL;
    *integers = (FewIntegers){0};
    if (!input && !given)
        return STATUS_OK;
    const NodeValue value = input ? *input : constant_of_attribute(given);
    TRY(constant_integers(graph, &value, MAX_RANK, integers->items));
    integers->count = (int)shape_size(&value.shape);
    return STATUS_OK;
}

static NodeValue sizes_of(const FewIntegers *integers)
{
    NodeValue sizes = {VALUE_SIZES, ONNX_INT64, .shape = {1, {(uint64_t)integers->count}}};
    memcpy(sizes.sizes, integers->items, sizeof sizes.sizes);
    return sizes;
}

Status follow_identity(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    (void)graph;
    *result = *inputs[0];
    return STATUS_OK;
}

Status follow_dropout(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    double is_training = 0;
    if (inputs[2])
        TRY(constant_number(graph, inputs[2], &is_training));
    if (is_training != 0)
        return REFUSE_NODE(graph, "is in training mode, where it drops numbers at random");
    return follow_identity(graph, inputs, result);
}

static bool is_narrow_type(int32_t type)
{
    return type == ONNX_FLOAT16 || type == ONNX_BFLOAT16;
}

/* A network that computes in 16 bits is followed in 32. Rounding alone is another function. */
Status follow_cast(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    const int32_t from = result->type;
    const int32_t to = inputs[1] ? inputs[1]->type : (int32_t)node_integer(graph, "to", 0);
    result->type = to;
    if (to == from || result->kind == VALUE_LABELS)
        return STATUS_OK;
    const bool is_integer =
        result->kind == VALUE_SIZES || (result->kind == VALUE_CONSTANT && !is_real_type(from));
    if (is_integer && (to == ONNX_INT64 || to == ONNX_INT32))
        return STATUS_OK;
    if (!is_real_type(to) || result->is_rounded)
        return REFUSE_NODE(graph, "rounds its numbers");
    result->is_rounded = is_narrow_type(to);
    return STATUS_OK;
}

Status follow_transpose(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    (void)inputs;
    const int rank = result->shape.rank;
    FewIntegers order;
    TRY(read_integers(graph, NULL, "perm", &order));
    bool keeps_order = order.count == rank;
    for (int axis = 0; axis < order.count; axis++)
        keeps_order &= order.items[axis] == axis;
    if (keeps_order || rank < 2)
        return STATUS_OK;
    if (rank > 2 || (order.count && (order.items[0] != 1 || order.items[1] != 0)))
        return REFUSE_NODE(graph, "reorders the numbers of a sample");
    result->transposed = !result->transposed;
    return STATUS_OK;
}

static Status take_shape(GraphWalk *graph, const Shape *shape, NodeValue *result)
{
    if (result->transposed)
        return REFUSE_NODE(graph, "reshapes a transposed matrix");
    if (!shape_is_within_limit(shape) || shape_size(shape) != shape_size(&result->shape))
        return REFUSE_NODE(graph, "has a shape that does not fit its input");
    result->shape = *shape;
    return STATUS_OK;
}

Status follow_reshape(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    FewIntegers sizes;
    TRY(read_integers(graph, inputs[1], NULL, &sizes));
    const bool copies_zeros = !node_integer(graph, "allowzero", 0);
    Shape shape = {.rank = sizes.count};
    int open = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = (uint64_t)sizes.items[axis];
        if (sizes.items[axis] == 0 && copies_zeros && axis < result->shape.rank)
            shape.dims[axis] = result->shape.dims[axis];
        if (sizes.items[axis] == -1 && open < 0)
            shape.dims[open = axis] = 1;
    }
    if (open >= 0 && shape_is_within_limit(&shape) && shape_size(&shape))
        shape.dims[open] = shape_size(&result->shape) / shape_size(&shape);
    return take_shape(graph, &shape, result);
}

Status follow_flatten(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    const Shape *given = &inputs[0]->shape;
    const int64_t wanted = node_integer(graph, "axis", 1);
    const int axis = wanted == given->rank ? given->rank : axis_among(wanted, given->rank);
    if (axis < 0)
        return REFUSE_NODE(graph, "has no such axis");
    const Shape shape = {2, {shape_extent(given, (1U << axis) - 1), size_from(given, axis)}};
    return take_shape(graph, &shape, result);
}

static Status read_axes(GraphWalk *graph, const FewIntegers *given, int rank, Axes *axes)
{
    *axes = 0;
    for (int i = 0; i < given->count; i++) {
        const int axis = axis_among(given->items[i], rank);
        if (axis < 0 || rank > MAX_RANK || *axes >> axis & 1)
            return REFUSE_NODE(graph, "has no such axis");
        *axes |= 1U << axis;
    }
    return STATUS_OK;
}

Status follow_squeeze(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    FewIntegers given;
    Axes axes;
    TRY(read_integers(graph, inputs[1], "axes", &given));
    TRY(read_axes(graph, &given, result->shape.rank, &axes));
    Shape shape = {0};
    for (int axis = 0; axis < result->shape.rank; axis++) {
        if (axes ? !(axes >> axis & 1) : result->shape.dims[axis] != 1)
            shape.dims[shape.rank++] = result->shape.dims[axis];
    }
    return take_shape(graph, &shape, result);
}

Status follow_unsqueeze(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    FewIntegers given;
    Axes axes;
    TRY(read_integers(graph, inputs[1], "axes", &given));
    Shape shape = {.rank = result->shape.rank + given.count};
    TRY(read_axes(graph, &given, shape.rank, &axes));
    for (int axis = 0, old = 0; axis < shape.rank; axis++)
        shape.dims[axis] = axes >> axis & 1 ? 1 : result->shape.dims[old++];
    return take_shape(graph, &shape, result);
}

static int clamp_place(int64_t place, int count)
{
    return place < -count ? 0 : place > count ? count : (int)(place < 0 ? place + count : place);
}

/* As Python's all[start:end]. */
static NodeValue slice_of(const FewIntegers *all, int64_t start, int64_t end)
{
    FewIntegers part = {0};
    for (int i = clamp_place(start, all->count); i < clamp_place(end, all->count); i++)
        part.items[part.count++] = all->items[i];
    return sizes_of(&part);
}

Status follow_shape(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    const NodeValue *value = inputs[0];
    FewIntegers sizes = {.count = value->shape.rank};
    for (int axis = 0; axis < sizes.count; axis++)
        sizes.items[axis] = (int64_t)value->shape.dims[value->transposed ? 1 - axis : axis];
    *result =
        slice_of(&sizes, node_integer(graph, "start", 0), node_integer(graph, "end", sizes.count));
    return STATUS_OK;
}

static Status read_vector(GraphWalk *graph, const NodeValue *value, FewIntegers *integers)
{
    if ((value->kind != VALUE_SIZES && value->kind != VALUE_CONSTANT) || value->shape.rank != 1 ||
        is_real_type(value->type))
        return REFUSE_NODE(graph, "picks or joins parts of its inputs");
    return read_integers(graph, value, NULL, integers);
}

Status follow_gather(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    FewIntegers all, picked;
    TRY(read_vector(graph, inputs[0], &all));
    TRY(read_integers(graph, inputs[1], NULL, &picked));
    for (int i = 0; i < picked.count; i++) {
        const int place = axis_among(picked.items[i], all.count);
        if (place < 0)
            return REFUSE_NODE(graph, "has no such axis");
        picked.items[i] = all.items[place];
    }
    *result = sizes_of(&picked);
    result->shape = inputs[1]->shape;
    return STATUS_OK;
}

Status follow_slice(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    FewIntegers all, starts, ends, steps;
    TRY(read_vector(graph, inputs[0], &all));
    TRY(read_integers(graph, inputs[1], "starts", &starts));
    TRY(read_integers(graph, inputs[2], "ends", &ends));
    TRY(read_integers(graph, inputs[4], NULL, &steps));
    if (starts.count != 1 || ends.count != 1 || (steps.count && steps.items[0] != 1))
        return REFUSE_NODE(graph, "is not a plain slice of a shape");
    *result = slice_of(&all, starts.items[0], ends.items[0]);
    return STATUS_OK;
}

Status follow_concat(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    if (inputs[0]->kind == VALUE_SAMPLES)
        return follow_two_classes(graph, inputs, result);
    FewIntegers joined = {0}, part;
    for (size_t i = 0; i < graph->node->input.count; i++) {
        if (!inputs[i])
            return REFUSE_NODE(graph, "lacks an input");
        TRY(read_vector(graph, inputs[i], &part));
        if (joined.count + part.count > MAX_RANK)
            return REFUSE_NODE(graph, "takes too many integers");
        memcpy(joined.items + joined.count, part.items, (size_t)part.count * sizeof *part.items);
        joined.count += part.count;
    }
    *result = sizes_of(&joined);
    return STATUS_OK;
}
