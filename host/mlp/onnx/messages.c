#include "mlp/onnx/messages.h"

#include "core/optional_library.h"

#include <stdlib.h>

#define PROTOBUF_SYMBOLS(X) X(protobuf_c_message_unpack)
static struct {
    PROTOBUF_SYMBOLS(SYMBOL_POINTER)
} protobuf;
static OptionalLibrary library =
    OPTIONAL_LIBRARY(OFFLOAD_PROTOBUF_LIBRARY, "libprotobuf-c-dev", protobuf, PROTOBUF_SYMBOLS);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define ONE(Message, member, number, kind, ...)                                                    \
    {                                                                                              \
        .name = #member, .id = (number), .label = PROTOBUF_C_LABEL_OPTIONAL,                       \
        .type = PROTOBUF_C_TYPE_##kind, .offset = offsetof(Message, member), __VA_ARGS__           \
    }
#define TEXT(Message, member, number) ONE(Message, member, number, STRING, .default_value = "")
#define MANY(Message, member, number, kind, ...)                                                   \
    {                                                                                              \
        .name = #member, .id = (number), .label = PROTOBUF_C_LABEL_REPEATED,                       \
        .type = PROTOBUF_C_TYPE_##kind, .quantifier_offset = offsetof(Message, member.count),      \
        .offset = offsetof(Message, member.items), __VA_ARGS__                                     \
    }
/* The fields ascend by number. The arguments give each run of consecutive numbers, as its first
 * number and that field's place. */
#define DESCRIBE(Message, message, ...)                                                            \
    static const ProtobufCIntRange message##_runs[] = {__VA_ARGS__,                                \
                                                       {0, COUNT_OF(message##_fields)}};           \
    static const ProtobufCMessageDescriptor message = {                                            \
        .magic = PROTOBUF_C__MESSAGE_DESCRIPTOR_MAGIC,                                             \
        .name = #Message,                                                                          \
        .sizeof_message = sizeof(Message),                                                         \
        .n_fields = COUNT_OF(message##_fields),                                                    \
        .fields = message##_fields,                                                                \
        .n_field_ranges = COUNT_OF(message##_runs) - 1,                                            \
        .field_ranges = message##_runs}
/* NOLINTEND(bugprone-macro-parentheses) */

typedef const ProtobufCFieldDescriptor Field;

static Field entry_fields[] = {TEXT(OnnxEntry, key, 1), TEXT(OnnxEntry, value, 2)};
DESCRIBE(OnnxEntry, entry, {1, 0});

static Field tensor_fields[] = {
    MANY(OnnxTensor, dims, 1, INT64),
    ONE(OnnxTensor, data_type, 2, INT32),
    MANY(OnnxTensor, float_data, 4, FLOAT),
    MANY(OnnxTensor, int32_data, 5, INT32),
    MANY(OnnxTensor, string_data, 6, STRING),
    MANY(OnnxTensor, int64_data, 7, INT64),
    TEXT(OnnxTensor, name, 8),
    ONE(OnnxTensor, raw_data, 9, BYTES),
    MANY(OnnxTensor, double_data, 10, DOUBLE),
    MANY(OnnxTensor, external_data, 13, MESSAGE, .descriptor = &entry),
    ONE(OnnxTensor, data_location, 14, INT32),
};
DESCRIBE(OnnxTensor, tensor, {1, 0}, {4, 2}, {13, 9});

static Field attribute_fields[] = {
    TEXT(OnnxAttribute, name, 1),
    ONE(OnnxAttribute, f, 2, FLOAT),
    ONE(OnnxAttribute, i, 3, INT64),
    TEXT(OnnxAttribute, s, 4),
    ONE(OnnxAttribute, t, 5, MESSAGE, .descriptor = &tensor),
    MANY(OnnxAttribute, floats, 7, FLOAT),
    MANY(OnnxAttribute, ints, 8, INT64),
    MANY(OnnxAttribute, strings, 9, STRING),
};
DESCRIBE(OnnxAttribute, attribute, {1, 0}, {7, 5});

static Field node_fields[] = {
    MANY(OnnxNode, input, 1, STRING),
    MANY(OnnxNode, output, 2, STRING),
    TEXT(OnnxNode, name, 3),
    TEXT(OnnxNode, op_type, 4),
    MANY(OnnxNode, attribute, 5, MESSAGE, .descriptor = &attribute),
    TEXT(OnnxNode, domain, 7),
};
DESCRIBE(OnnxNode, node, {1, 0}, {7, 5});

static Field dimension_fields[] = {ONE(OnnxDimension, dim_value, 1, INT64)};
DESCRIBE(OnnxDimension, dimension, {1, 0});

static Field shape_fields[] = {MANY(OnnxShape, dim, 1, MESSAGE, .descriptor = &dimension)};
DESCRIBE(OnnxShape, shape, {1, 0});

static Field tensor_type_fields[] = {
    ONE(OnnxTensorType, elem_type, 1, INT32),
    ONE(OnnxTensorType, shape, 2, MESSAGE, .descriptor = &shape),
};
DESCRIBE(OnnxTensorType, tensor_type, {1, 0});

static Field type_fields[] = {ONE(OnnxType, tensor_type, 1, MESSAGE, .descriptor = &tensor_type)};
DESCRIBE(OnnxType, type, {1, 0});

static Field value_info_fields[] = {
    TEXT(OnnxValueInfo, name, 1),
    ONE(OnnxValueInfo, type, 2, MESSAGE, .descriptor = &type),
};
DESCRIBE(OnnxValueInfo, value_info, {1, 0});

static Field graph_fields[] = {
    MANY(OnnxGraph, node, 1, MESSAGE, .descriptor = &node),
    MANY(OnnxGraph, initializer, 5, MESSAGE, .descriptor = &tensor),
    MANY(OnnxGraph, input, 11, MESSAGE, .descriptor = &value_info),
    MANY(OnnxGraph, output, 12, MESSAGE, .descriptor = &value_info),
};
DESCRIBE(OnnxGraph, graph, {1, 0}, {5, 1}, {11, 2});

static Field operator_set_fields[] = {
    TEXT(OnnxOperatorSet, domain, 1),
    ONE(OnnxOperatorSet, version, 2, INT64),
};
DESCRIBE(OnnxOperatorSet, operator_set, {1, 0});

static Field model_fields[] = {
    TEXT(OnnxModel, producer_name, 2),
    ONE(OnnxModel, graph, 7, MESSAGE, .descriptor = &graph),
    MANY(OnnxModel, opset_import, 8, MESSAGE, .descriptor = &operator_set),
};
DESCRIBE(OnnxModel, model, {2, 0}, {7, 1});

typedef struct Allocation {
    struct Allocation *earlier;
    max_align_t data[];
} Allocation;

typedef struct {
    OnnxMessages *messages;
    uint64_t limit;
    bool is_over_limit, has_no_memory;
} Unpacking;

static void *allocate(void *context, size_t size)
{
    Unpacking *unpacking = context;
    OnnxMessages *messages = unpacking->messages;
    messages->bytes += size + 2 * sizeof(Allocation); /* malloc has a header too */
    unpacking->is_over_limit |= messages->bytes > unpacking->limit;
    Allocation *made = unpacking->is_over_limit ? NULL : malloc(sizeof *made + size);
    if (!made) {
        unpacking->has_no_memory |= !unpacking->is_over_limit;
        return NULL;
    }
    made->earlier = messages->allocations;
    messages->allocations = made;
    return made->data;
}

/* Everything is freed at the end. So the limit also bounds the time that a file can take by
 * repeating a message, each of which is merged into a copy of those before. */
static void keep(void *context, void *pointer)
{
    (void)context;
    (void)pointer;
}

void onnx_messages_free(OnnxMessages *messages)
{
    while (messages->allocations) {
        Allocation *last = messages->allocations;
        messages->allocations = last->earlier;
        free(last);
    }
}

Status onnx_damaged(const char *path, const char *how)
{
    return FAIL(STATUS_INVALID, "%s is damaged (%s); copy or export it again", path, how);
}

static Status refuse_size(const char *path, uint64_t size, uint64_t budget)
{
    return FAIL(STATUS_INVALID,
                "unpacking %s takes over twice its %s, and the memory budget is %s; raise "
                "--memory, or save it with onnx.save(model, path, save_as_external_data=True)",
                path, size_text(size).text, size_text(budget).text);
}

Status onnx_unpack(const ArrayFile *file, uint64_t budget, OnnxMessages *messages)
{
    const char *path = file->array.path;
    const uint64_t size = (uint64_t)file->source.st_size;
    TRY(optional_library_load(&library, path));
    if (size > INT32_MAX)
        return onnx_damaged(path, "it is over the format's limit of 2 GiB");
    if (2 * size > budget)
        return refuse_size(path, size, budget);
    SCOPED_MEMORY uint8_t *bytes = NULL;
    TRY(ALLOCATE(bytes, size + 1));
    TRY(file_read_at(file->source_fd, path, bytes, size, 0));
    /* Numbers that are stored one by one take 16 times their size to unpack. */
    const uint64_t most_needed = 24 * size + 16 * MIB;
    Unpacking unpacking = {messages, .limit = min_u64(budget - size, most_needed)};
    ProtobufCAllocator allocator = {allocate, keep, &unpacking};
    messages->model =
        (const OnnxModel *)protobuf.protobuf_c_message_unpack(&model, &allocator, size, bytes);
    if (unpacking.has_no_memory)
        return FAIL_NO_MEMORY();
    if (unpacking.is_over_limit)
        return unpacking.limit < most_needed ? refuse_size(path, size, budget)
                                             : onnx_damaged(path, "it has far too many fields");
    if (!messages->model || !messages->model->graph)
        return onnx_damaged(path, "it is truncated, or is not ONNX");
    return STATUS_OK;
}
