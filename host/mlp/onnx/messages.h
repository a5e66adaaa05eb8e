/* The fields of an ONNX file that a chain of dense layers needs, as protobuf-c unpacks them. No
 * message here contains itself, so subgraphs stay unread however deeply they nest. A text that is
 * absent is empty, and a message NULL. */
#ifndef OFFLOAD_MLP_ONNX_MESSAGES_H
#define OFFLOAD_MLP_ONNX_MESSAGES_H

#include "io/array_file.h"

#include <protobuf-c/protobuf-c.h>

#define REPEATED(Type)                                                                             \
    struct {                                                                                       \
        size_t count;                                                                              \
        __typeof__(Type) *items;                                                                   \
    }

typedef struct {
    ProtobufCMessage base;
    const char *key, *value;
} OnnxEntry;

/* Values of `data_type` and `elem_type`. */
enum {
    ONNX_FLOAT = 1,
    ONNX_INT32 = 6,
    ONNX_INT64 = 7,
    ONNX_STRING = 8,
    ONNX_BOOL = 9,
    ONNX_FLOAT16 = 10,
    ONNX_DOUBLE = 11,
    ONNX_BFLOAT16 = 16,
};

typedef struct {
    ProtobufCMessage base;
    REPEATED(int64_t) dims;
    int32_t data_type;
    REPEATED(float) float_data;
    REPEATED(int32_t) int32_data; /* also the bits of 16-bit floats, and bools */
    REPEATED(const char *) string_data;
    REPEATED(int64_t) int64_data;
    const char *name;
    ProtobufCBinaryData raw_data;
    REPEATED(double) double_data;
    REPEATED(OnnxEntry *) external_data;
    int32_t data_location; /* 1 for another file */
} OnnxTensor;

typedef struct {
    ProtobufCMessage base;
    const char *name;
    float f;
    int64_t i;
    const char *s;
    OnnxTensor *t;
    REPEATED(float) floats;
    REPEATED(int64_t) ints;
    REPEATED(const char *) strings;
} OnnxAttribute;

typedef struct {
    ProtobufCMessage base;
    REPEATED(const char *) input, output;
    const char *name, *op_type;
    REPEATED(OnnxAttribute *) attribute;
    const char *domain;
} OnnxNode;

typedef struct {
    ProtobufCMessage base;
    int64_t dim_value; /* not positive if it is symbolic or unknown */
} OnnxDimension;

typedef struct {
    ProtobufCMessage base;
    REPEATED(OnnxDimension *) dim;
} OnnxShape;

typedef struct {
    ProtobufCMessage base;
    int32_t elem_type;
    OnnxShape *shape;
} OnnxTensorType;

typedef struct {
    ProtobufCMessage base;
    OnnxTensorType *tensor_type;
} OnnxType;

typedef struct {
    ProtobufCMessage base;
    const char *name;
    OnnxType *type;
} OnnxValueInfo;

typedef struct {
    ProtobufCMessage base;
    REPEATED(OnnxNode *) node;
    REPEATED(OnnxTensor *) initializer;
    REPEATED(OnnxValueInfo *) input, output;
} OnnxGraph;

typedef struct {
    ProtobufCMessage base;
    const char *domain;
    int64_t version;
} OnnxOperatorSet;

typedef struct {
    ProtobufCMessage base;
    const char *producer_name;
    OnnxGraph *graph;
    REPEATED(OnnxOperatorSet *) opset_import;
} OnnxModel;

/* Empty when zeroed. */
typedef struct {
    const OnnxModel *model;
    uint64_t bytes; /* of memory that it holds */
    struct Allocation *allocations;
} OnnxMessages;

/* Takes at most `budget` bytes. Call onnx_messages_free whether or not this succeeds. */
Status onnx_unpack(const ArrayFile *file, uint64_t budget, OnnxMessages *messages);
void onnx_messages_free(OnnxMessages *messages);

Status onnx_damaged(const char *path, const char *how);

#endif
