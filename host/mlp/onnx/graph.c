#include "mlp/onnx/graph.h"

#include "io/file_parts.h"
#include "mlp/importers.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

/* Of nodes, initializers and inputs together. The deepest network needs a tenth of it. */
enum { MOST_VALUES = 65536 };
enum { MOST_INPUTS = MAX_RANK, OLDEST_OPSET = 7 };

const char *node_name(const GraphWalk *graph)
{
    const OnnxNode *node = graph->node;
    return *node->name || !node->output.count ? node->name : node->output.items[0];
}

void set_node_error(const GraphWalk *graph, const char *why)
{
    error_set(STATUS_INVALID,
              "in %s, the node \"%.80s\" (%.40s) %s; export a chain of dense layers for inference, "
              "with no more than batch norms, dropout, ReLU, leaky ReLU, tanh, sigmoid, GELU and a "
              "final softmax",
              graph->path, node_name(graph), graph->node->op_type, why);
}

bool node_is(const GraphWalk *graph, const char *type)
{
    return strcmp(graph->node->op_type, type) == 0;
}

const OnnxAttribute *node_attribute(const GraphWalk *graph, const char *name)
{
    for (size_t i = 0; i < graph->node->attribute.count; i++) {
        if (strcmp(graph->node->attribute.items[i]->name, name) == 0)
            return graph->node->attribute.items[i];
    }
    return NULL;
}

/* onnx.helper stores alpha=2 as an integer. */
double node_real(const GraphWalk *graph, const char *name, double otherwise)
{
    const OnnxAttribute *given = node_attribute(graph, name);
    return given ? given->f + (double)given->i : otherwise;
}

int64_t node_integer(const GraphWalk *graph, const char *name, int64_t otherwise)
{
    const OnnxAttribute *given = node_attribute(graph, name);
    return given ? given->i : otherwise;
}

/* A classifier's labels are not computed, since the outputs tell them. Its classes are kept. */
static Status follow_choice(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    const Shape *shape = &inputs[0]->shape;
    const int axis = axis_among(node_integer(graph, "axis", 0), shape->rank);
    if (result->kind != VALUE_SAMPLES || (node_is(graph, "ArgMax") && axis < 0))
        return REFUSE_NODE(graph, "does not choose among the outputs");
    result->kind = VALUE_LABELS;
    if (node_is(graph, "ArgMax"))
        result->shape.dims[axis] = 1;
    return STATUS_OK;
}

static Status follow_classes(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    const NodeValue *classes = inputs[0];
    Chain *chain = &graph->chain;
    *result = *inputs[1];
    if (result->kind != VALUE_LABELS || !classes->tensor || chain->class_names.count ||
        chain->class_numbers.count)
        return REFUSE_NODE(graph, "picks or joins parts of its inputs");
    const OnnxTensor *tensor = classes->tensor;
    for (size_t i = 0; i < tensor->string_data.count; i++)
        TRY(names_add(&chain->class_names, tensor->string_data.items[i]));
    if (tensor->string_data.count)
        return STATUS_OK;
    const uint64_t count = shape_size(&classes->shape);
    if (count > MOST_VALUES)
        return REFUSE_NODE(graph, "takes too many integers");
    TRY(ALLOCATE(chain->class_numbers.items, count + 1));
    chain->class_numbers.count = count;
    return constant_integers(graph, classes, count, chain->class_numbers.items);
}

static Status follow_class_list(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    result->kind = VALUE_LABELS;
    return inputs[0]->kind == VALUE_CONSTANT ? STATUS_OK : REFUSE_NODE(graph, "is not supported");
}

#define ML "ai.onnx.ml"

static const struct {
    const char *domain, *type;
    Operator *follow;
    size_t needed, most; /* inputs */
} operators[] = {
    {"", "Gemm", follow_gemm, 2, 3},
    {"", "MatMul", follow_matmul, 2, 2},
    {"", "Add", follow_arithmetic, 2, 2},
    {"", "Sub", follow_arithmetic, 2, 2},
    {"", "Mul", follow_arithmetic, 2, 2},
    {"", "Div", follow_arithmetic, 2, 2},
    {"", "Neg", follow_negation, 1, 1},
    {"", "BatchNormalization", follow_batch_norm, 5, 5},
    {ML, "Scaler", follow_scaler, 1, 1},
    {"", "Relu", follow_activation, 1, 1},
    {"", "LeakyRelu", follow_activation, 1, 1},
    {"", "PRelu", follow_activation, 2, 2},
    {"", "Tanh", follow_activation, 1, 1},
    {"", "Sigmoid", follow_activation, 1, 1},
    {"", "Gelu", follow_activation, 1, 1},
    {"com.microsoft", "Gelu", follow_activation, 1, 1},
    {"", "Erf", follow_erf, 1, 1},
    {"", "Erfc", follow_erf, 1, 1}, /* TensorFlow's, which tf2onnx leaves in a GELU */
    {"", "Softmax", follow_softmax, 1, 1},
    {"", "LogSoftmax", follow_softmax, 1, 1},
    {"", "Constant", follow_constant, 0, 0},
    {"", "Identity", follow_identity, 1, 1},
    {"", "Dropout", follow_dropout, 1, 3},
    {"", "Cast", follow_cast, 1, 1},
    {"", "CastLike", follow_cast, 2, 2},
    {"", "Transpose", follow_transpose, 1, 1},
    {"", "Reshape", follow_reshape, 2, 2},
    {"", "Flatten", follow_flatten, 1, 1},
    {"", "Squeeze", follow_squeeze, 1, 2},
    {"", "Unsqueeze", follow_unsqueeze, 1, 2},
    {"", "Shape", follow_shape, 1, 1},
    {"", "Gather", follow_gather, 2, 2},
    {"", "Slice", follow_slice, 1, 5},
    {"", "Concat", follow_concat, 1, MOST_INPUTS},
    {"", "ArgMax", follow_choice, 1, 1},
    {ML, "Binarizer", follow_choice, 1, 1},
    {ML, "ArrayFeatureExtractor", follow_classes, 2, 2},
    {ML, "LabelEncoder", follow_class_list, 1, 1},
    {ML, "ZipMap", follow_identity, 1, 1},
};

static const char *plain_domain(const char *domain)
{
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

/* NULL if there is none. It lasts until the next is defined. */
static const NodeValue *find_value(const GraphWalk *graph, const char *name)
{
    const json_t *place = json_object_get(graph->places, name);
    return place ? &graph->values.items[json_integer_value(place)] : NULL;
}

static Status define_value(GraphWalk *graph, const char *name, const NodeValue *value)
{
    if (find_value(graph, name))
        return onnx_damaged(graph->path, "two of its values have one name");
    if (json_object_set_new_nocheck(graph->places, name,
                                    json_integer((json_int_t)graph->values.count)))
        return FAIL_NO_MEMORY();
    return LIST_ADD(graph->values, *value);
}

static Status find_operator(const GraphWalk *graph, size_t *place)
{
    for (*place = 0; *place < COUNT_OF(operators); ++*place) {
        if (node_is(graph, operators[*place].type) &&
            strcmp(operators[*place].domain, plain_domain(graph->node->domain)) == 0)
            return STATUS_OK;
    }
    const char *type = graph->node->op_type;
    return REFUSE_NODE(graph, strstr(type, "uantize") || strstr(type, "Integer") || *type == 'Q'
                                  ? "belongs to a quantised model"
                                  : "is not supported");
}

static Status follow_node(GraphWalk *graph)
{
    const OnnxNode *node = graph->node;
    size_t place;
    TRY(find_operator(graph, &place));
    if (node->input.count > operators[place].most || !node->output.count)
        return REFUSE_NODE(graph, "has too many inputs, or no output");
    const NodeValue *inputs[MOST_INPUTS] = {0};
    for (size_t i = 0; i < operators[place].most; i++) {
        const char *name = i < node->input.count ? node->input.items[i] : "";
        if (!*name && i >= operators[place].needed)
            continue;
        if (!(inputs[i] = find_value(graph, name)))
            return REFUSE_NODE(graph, "lacks an input, or takes a sparse one");
    }
    NodeValue result = inputs[0] ? *inputs[0] : (NodeValue){0};
    TRY(operators[place].follow(graph, inputs, &result));
    return define_value(graph, node->output.items[0], &result);
}

/* The first axis counts the samples, unless it is the only one and has a fixed size. */
static Status define_input(GraphWalk *graph, const OnnxValueInfo *input)
{
    const OnnxTensorType *type = input->type ? input->type->tensor_type : NULL;
    const size_t rank = type && type->shape ? type->shape->dim.count : 2;
    NodeValue samples = {VALUE_SAMPLES, type ? type->elem_type : 0, .factor = 1};
    Shape *shape = &samples.shape;
    bool is_known = type && rank > 0 && rank <= MAX_RANK;
    for (; is_known && (size_t)shape->rank < rank; shape->rank++) {
        const int64_t size = type->shape ? type->shape->dim.items[shape->rank]->dim_value : 0;
        shape->dims[shape->rank] = size > 0 ? (uint64_t)size : shape->rank ? ANY_WIDTH : ANY_BATCH;
        is_known = size > 0 || shape->rank == 0 || rank == 2;
    }
    graph->takes_rows = rank != 1 || shape->dims[0] == ANY_BATCH;
    graph->batch = graph->takes_rows ? shape->dims[0] : 1;
    if (!is_known || graph->batch > ANY_BATCH || !shape_is_within_limit(shape))
        return FAIL(STATUS_INVALID,
                    "in %s, the input \"%.80s\" is not a tensor of samples with a fixed size; "
                    "export the model with only its first axis left open",
                    graph->path, input->name);
    return define_value(graph, input->name, &samples);
}

static Status define_inputs(GraphWalk *graph, const OnnxGraph *stored)
{
    for (size_t i = 0; i < stored->initializer.count; i++) {
        NodeValue constant;
        TRY(constant_of_tensor(graph, stored->initializer.items[i], &constant));
        TRY(define_value(graph, constant.tensor->name, &constant));
    }
    for (size_t i = 0; i < stored->input.count; i++) {
        const OnnxValueInfo *input = stored->input.items[i];
        if (find_value(graph, input->name)) /* older files list their initializers here too */
            continue;
        if (graph->batch)
            return FAIL(STATUS_INVALID,
                        "%s has a second input, \"%.80s\"; export a model that takes one tensor, "
                        "together with its weights",
                        graph->path, input->name);
        TRY(define_input(graph, input));
    }
    return graph->batch ? STATUS_OK : onnx_damaged(graph->path, "it has no input");
}

/* Beside labels and lists of classes, all must be the end of the chain. */
static Status take_outputs(GraphWalk *graph, const OnnxGraph *stored)
{
    const NodeValue *end = NULL;
    for (size_t i = 0; i < stored->output.count; i++) {
        const char *name = stored->output.items[i]->name;
        const NodeValue *value = find_value(graph, name);
        if (value && (value->kind == VALUE_LABELS || value->kind == VALUE_CONSTANT))
            continue;
        if (!value || value->kind != VALUE_SAMPLES || value->position != graph->position ||
            value->transposed || (end && value->factor != end->factor))
            return FAIL(STATUS_INVALID,
                        "in %s, the output \"%.80s\" is not the last layer's result, with a row "
                        "for each sample; export the model with that output alone",
                        graph->path, name);
        end = value;
    }
    if (!end || !graph->node)
        return FAIL(STATUS_INVALID,
                    "%s gives no scores or probabilities; export the model with them as an output",
                    graph->path);
    graph->chain.gives_vector = end->shape.rank == 1 && graph->takes_rows;
    return take_samples(graph, end);
}

static Status check_versions(GraphWalk *graph, const OnnxModel *model)
{
    for (size_t i = 0; i < model->opset_import.count; i++) {
        if (!*plain_domain(model->opset_import.items[i]->domain))
            graph->opset = model->opset_import.items[i]->version;
    }
    if (graph->opset <= 0)
        return onnx_damaged(graph->path, "it is truncated before its operator set");
    if (graph->opset < OLDEST_OPSET)
        return FAIL(STATUS_INVALID,
                    "%s has the operator set %" PRId64 "; export it with %d or a later one",
                    graph->path, graph->opset, OLDEST_OPSET);
    return STATUS_OK;
}

static Status follow_graph(GraphWalk *graph, const OnnxModel *model)
{
    const OnnxGraph *stored = model->graph;
    if (stored->node.count + stored->initializer.count + stored->input.count > MOST_VALUES)
        return FAIL(STATUS_INVALID, "%s is too large: it has over %d nodes and tensors",
                    graph->path, MOST_VALUES);
    /* An operator such as Conv says more than what it makes of the inputs. */
    for (size_t i = 0, place; i < stored->node.count; i++) {
        graph->node = stored->node.items[i];
        TRY(find_operator(graph, &place));
    }
    graph->node = NULL;
    TRY(check_versions(graph, model));
    if (!(graph->places = json_object()))
        return FAIL_NO_MEMORY();
    TRY(define_inputs(graph, stored));
    for (size_t i = 0; i < stored->node.count; i++) {
        graph->node = stored->node.items[i];
        TRY(follow_node(graph));
    }
    /* Each of its classifiers has a label among its outputs. */
    graph->chain.is_regression =
        strcmp(model->producer_name, "skl2onnx") == 0 && stored->output.count == 1;
    return take_outputs(graph, stored);
}

static void walk_free(GraphWalk *graph)
{
    chain_free(&graph->chain);
    free(graph->values.items);
    json_decref(graph->places);
    for (size_t i = 0; i < graph->data_files.count; i++) {
        array_file_close(&graph->data_files.items[i].file);
        free(graph->data_files.items[i].name);
    }
    free(graph->data_files.items);
}

Status onnx_read(const ArrayFile *file, const MlpSettings *settings, uint64_t *memory, Model *model)
{
    SCOPED(onnx_messages_free) OnnxMessages messages = {0};
    TRY(onnx_unpack(file, *memory, &messages));
    SCOPED(walk_free) GraphWalk graph = {.path = file->array.path};
    TRY(follow_graph(&graph, messages.model));
    model->source = file->source;
    for (size_t i = 0; i < graph.data_files.count; i++) {
        const DataFileEntry *data = &graph.data_files.items[i];
        source_add_parts(&model->source, (uint64_t)data->file.source.st_size,
                         part_version(basename(data->name), &data->file.source));
    }
    *memory -= messages.bytes;
    const Status status = chain_build(&graph.chain, settings, memory, model);
    *memory += messages.bytes;
    return status;
}
