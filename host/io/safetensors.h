/* safetensors files: the length of a JSON header, the header, and the tensors' bytes. */
#ifndef OFFLOAD_IO_SAFETENSORS_H
#define OFFLOAD_IO_SAFETENSORS_H

#include "io/array_file.h"

/* Empty when zeroed. It owns its text, which is UTF-8, and keeps its order. */
typedef struct {
    struct json_t *entries;
} Metadata;

Status metadata_add(Metadata *metadata, const char *key, const char *value);
Status metadata_add_text(Metadata *metadata, const char *key, const Text *value);
/* NULL if there is none. */
const char *metadata_get(const Metadata *metadata, const char *key);
/* Of all entries but one, whatever their order. */
uint64_t metadata_checksum(const Metadata *metadata, const char *left_out);
void metadata_free(Metadata *metadata);

typedef struct {
    const char *name, *dtype; /* "F32" */
    Shape shape;
    uint64_t offset, bytes; /* in the file */
} StoredTensor;

typedef struct {
    ArrayFile file;
    struct json_t *header;
    LIST(StoredTensor) tensors;
    Metadata metadata;
} Safetensors;

/* It borrows the path. Call safetensors_close whether or not this succeeds. */
Status safetensors_open(const char *path, Safetensors *file);
void safetensors_close(Safetensors *file);
/* NULL if there is none. */
const StoredTensor *safetensors_find(const Safetensors *file, const char *name);
/* Refuses all types but F16, BF16, F32 and F64, and a size that is not the shape's. */
Status safetensors_check_floats(const Safetensors *file, const StoredTensor *tensor);
/* Checks, and converts. */
Status safetensors_read_floats(const Safetensors *file, const StoredTensor *tensor, float *to);

typedef struct {
    char name[24]; /* which needs no escaping */
    Shape shape;
    const float *data;
} FloatTensor;

/* Fills an empty file. */
Status safetensors_write(const PendingFile *file, const Metadata *metadata,
                         const FloatTensor *tensors, size_t count);

#endif
