/* The numbers of initializers and Constant nodes, which are looked at only if a node uses them. */
#include "mlp/onnx/graph.h"

#include <libgen.h>
#include <limits.h>
#include <stdlib.h>

enum { MOST_DATA_FILES = 4096 };

static Status refuse_tensor(const GraphWalk *graph, const OnnxTensor *tensor, const char *why)
{
    return FAIL(STATUS_INVALID, "in %s, the tensor \"%.80s\" %s", graph->path,
                *tensor->name || !graph->node ? tensor->name : node_name(graph), why);
}

Status constant_of_tensor(const GraphWalk *graph, const OnnxTensor *tensor, NodeValue *constant)
{
    *constant = (NodeValue){VALUE_CONSTANT, tensor->data_type, .tensor = tensor};
    Shape *shape = &constant->shape;
    shape->rank = (int)min_u64(tensor->dims.count, MAX_RANK);
    for (int axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = (uint64_t)tensor->dims.items[axis];
    if (tensor->dims.count > MAX_RANK || !shape_is_within_limit(shape))
        return refuse_tensor(graph, tensor, "has an impossible shape; export the model again");
    return STATUS_OK;
}

static NodeValue constant_in_memory(DType dtype, int rank, uint64_t count, const void *data)
{
    return (NodeValue){VALUE_CONSTANT,
                       dtype == DTYPE_INT64 ? ONNX_INT64 : ONNX_FLOAT,
                       {rank, {count}},
                       .numbers = {dtype, count, dtype_size(dtype), .data = data}};
}

NodeValue constant_of_attribute(const OnnxAttribute *attribute)
{
    return attribute->floats.count
               ? constant_in_memory(DTYPE_FLOAT32, 1, attribute->floats.count,
                                    attribute->floats.items)
               : constant_in_memory(DTYPE_INT64, 1, attribute->ints.count, attribute->ints.items);
}

Status follow_constant(GraphWalk *graph, const NodeValue *const *inputs, NodeValue *result)
{
    (void)inputs;
    const OnnxAttribute *given = node_attribute(graph, "value");
    if (given && given->t)
        return constant_of_tensor(graph, given->t, result);
    if ((given = node_attribute(graph, "value_float")))
        *result = constant_in_memory(DTYPE_FLOAT32, 0, 1, &given->f);
    else if ((given = node_attribute(graph, "value_int")))
        *result = constant_in_memory(DTYPE_INT64, 0, 1, &given->i);
    else if ((given = node_attribute(graph, "value_floats")) ||
             (given = node_attribute(graph, "value_ints")))
        *result = constant_of_attribute(given);
    return given ? STATUS_OK : REFUSE_NODE(graph, "holds no dense numbers");
}

static bool is_below(const char *file, const char *folder)
{
    const size_t length = strlen(folder);
    return string_starts_with(file, folder) && (length == 1 || file[length] == '/');
}

/* With links followed. A model that is itself a link, as in a cache of downloads, may also keep
 * its data beside the file that it leads to. One that does not exist is for opening to report. */
static bool is_beside_model(const char *model, const char *folder, const char *file)
{
    char real_file[PATH_MAX], real[PATH_MAX];
    if (!realpath(file, real_file))
        return errno == ENOENT;
    return (realpath(*folder ? folder : ".", real) && is_below(real_file, real)) ||
           (realpath(model, real) && is_below(real_file, dirname(real)));
}

static Status open_data_file(GraphWalk *graph, const OnnxTensor *tensor, const char *location,
                             const ArrayFile **file)
{
    const char *slash = strrchr(graph->path, '/');
    const int length = slash ? (int)(slash + 1 - graph->path) : 0;
    SCOPED_TEXT folder = {0}, path = {0};
    text_printf(&folder, "%.*s", length, graph->path);
    text_printf(&path, "%s%s", text_string(&folder), location);
    TRY(text_status(&folder));
    TRY(text_status(&path));
    for (size_t i = 0; i < graph->data_files.count; i++) {
        *file = &graph->data_files.items[i].file;
        if (strcmp(graph->data_files.items[i].name, path.data) == 0)
            return STATUS_OK;
    }
    errno = 0;
    if (location[0] == '/' || string_starts_with(location, "../") || strstr(location, "/../") ||
        !is_beside_model(graph->path, text_string(&folder), path.data))
        return errno == ENOMEM ? FAIL_NO_MEMORY()
                               : refuse_tensor(graph, tensor,
                                               "has its data outside the model's folder; save the "
                                               "model with its data beside it");
    if (graph->data_files.count == MOST_DATA_FILES)
        return onnx_damaged(graph->path, "its data is in too many files");
    TRY(LIST_ADD(graph->data_files, (DataFileEntry){.name = path.data}));
    path = (Text){0};
    DataFileEntry *entry = &graph->data_files.items[graph->data_files.count - 1];
    *file = &entry->file;
    const Status status = array_file_open_bytes(entry->name, &entry->file);
    if (status != STATUS_OK)
        error_add_context("%s keeps its weights in another file", graph->path);
    return status;
}

/* UINT64_MAX if it is no number. */
static uint64_t parse_size(const char *text)
{
    const size_t digits = strspn(text, "0123456789");
    return digits && !text[digits] ? strtoull(text, NULL, 10) : UINT64_MAX;
}

static Status find_external(GraphWalk *graph, const OnnxTensor *tensor, Numbers *numbers)
{
    const uint64_t bytes = numbers->count * numbers->spacing;
    const char *location = "";
    uint64_t length = bytes;
    for (size_t i = 0; i < tensor->external_data.count; i++) {
        const OnnxEntry *entry = tensor->external_data.items[i];
        if (strcmp(entry->key, "location") == 0)
            location = entry->value;
        else if (strcmp(entry->key, "offset") == 0)
            numbers->offset = parse_size(entry->value);
        else if (strcmp(entry->key, "length") == 0)
            length = parse_size(entry->value);
        else if (strcmp(entry->key, "checksum") != 0 && strcmp(entry->key, "basepath") != 0)
            length = UINT64_MAX; /* perhaps a damaged "offset" */
    }
    if (!*location || length != bytes)
        return refuse_tensor(graph, tensor,
                             "has no valid place for its data; copy or export the model again");
    const ArrayFile *file = NULL;
    TRY(open_data_file(graph, tensor, location, &file));
    numbers->fd = file->source_fd;
    numbers->path = file->array.path;
    const uint64_t size = (uint64_t)file->source.st_size;
    if (numbers->offset > size || bytes > size - numbers->offset)
        return onnx_damaged(numbers->path, "it is truncated, or belongs to another model");
    return STATUS_OK;
}

static Status find_numbers(GraphWalk *graph, const NodeValue *constant, Numbers *numbers)
{
    const OnnxTensor *tensor = constant->tensor;
    *numbers = constant->numbers;
    if (!tensor)
        return STATUS_OK;
    Numbers field = {DTYPE_INT32, tensor->int32_data.count, sizeof(int32_t),
                     .data = tensor->int32_data.items};
    switch (tensor->data_type) {
    case ONNX_FLOAT:
        field = (Numbers){DTYPE_FLOAT32, tensor->float_data.count, sizeof(float),
                          .data = tensor->float_data.items};
        break;
    case ONNX_DOUBLE:
        field = (Numbers){DTYPE_FLOAT64, tensor->double_data.count, sizeof(double),
                          .data = tensor->double_data.items};
        break;
    case ONNX_INT64:
        field = (Numbers){DTYPE_INT64, tensor->int64_data.count, sizeof(int64_t),
                          .data = tensor->int64_data.items};
        break;
    case ONNX_FLOAT16: field.dtype = DTYPE_FLOAT16; break;
    case ONNX_BFLOAT16: field.dtype = DTYPE_BFLOAT16; break;
    case ONNX_BOOL: field.dtype = DTYPE_BOOL; break;
    case ONNX_INT32: break;
    default: return REFUSE_NODE(graph, "takes quantised numbers, or none of a usual type");
    }
    *numbers =
        (Numbers){field.dtype, shape_size(&constant->shape), .spacing = dtype_size(field.dtype)};
    if (tensor->data_location == 1)
        return find_external(graph, tensor, numbers);
    const ProtobufCBinaryData *raw = &tensor->raw_data;
    if (raw->len ? raw->len != numbers->count * numbers->spacing : field.count != numbers->count)
        return refuse_tensor(
            graph, tensor, "has data that does not fit its shape; copy or export the model again");
    numbers->data = raw->data;
    if (!raw->len)
        *numbers = field;
    return STATUS_OK;
}

static Status require_constant(const GraphWalk *graph, const NodeValue *value)
{
    return value->kind == VALUE_CONSTANT
               ? STATUS_OK
               : REFUSE_NODE(graph, "takes a computed value where it needs a constant");
}

Status constant_floats(GraphWalk *graph, const NodeValue *constant, Numbers *numbers)
{
    TRY(require_constant(graph, constant));
    TRY(find_numbers(graph, constant, numbers));
    if (!is_real_type(constant->type))
        return REFUSE_NODE(graph, "computes on integers");
    return numbers->count ? STATUS_OK : REFUSE_NODE(graph, "takes an empty tensor");
}

Status constant_number(GraphWalk *graph, const NodeValue *constant, double *number)
{
    Numbers numbers;
    TRY(require_constant(graph, constant));
    TRY(find_numbers(graph, constant, &numbers));
    if (numbers.count != 1)
        return REFUSE_NODE(graph, "has several numbers where it can have only one");
    return numbers_read(&numbers, 0, 1, number);
}

Status constant_integers(GraphWalk *graph, const NodeValue *constant, size_t most,
                         int64_t *integers)
{
    const uint64_t count = shape_size(&constant->shape);
    if (count > most || constant->transposed)
        return REFUSE_NODE(graph, "takes too many integers");
    if (constant->kind == VALUE_SIZES) {
        memcpy(integers, constant->sizes, count * sizeof *integers);
        return STATUS_OK;
    }
    Numbers numbers;
    TRY(require_constant(graph, constant));
    TRY(find_numbers(graph, constant, &numbers));
    if (numbers.dtype != DTYPE_INT32 && numbers.dtype != DTYPE_INT64)
        return REFUSE_NODE(graph, "takes other numbers where it needs integers");
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t place = i * numbers.spacing;
        int64_t stored = 0;
        if (numbers.data)
            memcpy(&stored, (const char *)numbers.data + place, numbers.spacing);
        else
            TRY(file_read_at(numbers.fd, numbers.path, &stored, numbers.spacing,
                             numbers.offset + place));
        integers[i] = numbers.dtype == DTYPE_INT32 ? (int32_t)stored : stored;
    }
    return STATUS_OK;
}
