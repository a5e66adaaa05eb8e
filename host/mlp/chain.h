/* A trained network from elsewhere, as the steps that each sample goes through. Every importer
 * lists these, and they are folded into a model's layers here. */
#ifndef OFFLOAD_MLP_CHAIN_H
#define OFFLOAD_MLP_CHAIN_H

#include "mlp/model.h"

/* Real numbers in memory, at any alignment, or in a file. Nothing of it is owned. */
typedef struct {
    DType dtype;
    uint64_t count;
    size_t spacing;   /* bytes from one to the next: the type's size or, in memory, more */
    const void *data; /* NULL for a file */
    int fd;
    uint64_t offset;
    const char *path;
} Numbers;

Status numbers_read(const Numbers *numbers, uint64_t first, uint64_t count, double *to);

typedef enum {
    CHAIN_DENSE,     /* x @ values.T * constant */
    CHAIN_ADD,       /* x + values * constant */
    CHAIN_MULTIPLY,  /* x * values * constant; with no values, x * constant */
    CHAIN_DIVIDE,    /* x / values */
    CHAIN_NORMALIZE, /* x / sqrt(values + constant) */
    CHAIN_ACTIVATION,
    CHAIN_SOFTMAX,
    CHAIN_LOG_SOFTMAX,
    CHAIN_TWO_CLASSES, /* from one number, 1 - sigmoid(x) and sigmoid(x) */
} ChainOperation;

typedef struct {
    ChainOperation operation;
    const char *name; /* for errors; borrowed */
    Numbers values;
    double constant;
    /* A dense step's values are outputs × inputs, or else `transposed`. */
    uint64_t inputs, outputs;
    bool transposed;
    /* The others have one value, or one for each number of a sample. Or, if this is not 0, each
     * value serves so many numbers in a row, and after the last they start again. */
    uint64_t repeat;
    Activation activation; /* a leaky ReLU's slope is the `constant` */
} ChainStep;

/* Empty when zeroed. */
typedef struct Chain {
    LIST(ChainStep) steps;
    /* What the outputs stand for, if that is known. At most one of the two is not empty. */
    Names class_names;
    Integers class_numbers;
    bool is_regression;
    bool gives_vector; /* as in Model; it counts only where there is one output */
} Chain;

/* With running statistics. `scale` and `shift` may be empty. */
typedef struct {
    Numbers mean, variance, scale, shift;
    double epsilon;
    uint64_t repeat;
} BatchNorm;

Status chain_add(Chain *chain, ChainStep step);
Status chain_add_batch_norm(Chain *chain, const char *name, const BatchNorm *norm);
void chain_free(Chain *chain);

/* Fills a model as model_read does; settings->weights names it in errors. The arithmetic between
 * the layers is folded into them in float64, and that before the first into the model's scaling. A
 * step that no dense one can take, such as a second activation, gets a layer of its own. */
Status chain_build(const Chain *chain, const MlpSettings *settings, uint64_t *memory, Model *model);
/* Only the parameters and the scaling, for a model that has its widths. */
Status chain_fold(const Chain *chain, const MlpSettings *settings, uint64_t *memory, Model *model);

/* What the two share. A layer is made of the steps from `first` to before `end`. */
typedef struct {
    const ChainStep *first, *end;
    const ChainStep *dense; /* among them; NULL stands for an identity matrix at their end */
    uint64_t inputs, outputs;
    LayerActivation activation;
    bool is_paired; /* an output that is always 0 comes before these `outputs` */
} ChainLayer;

typedef struct {
    size_t count;
    ChainLayer items[NETWORK_MAX_LAYERS];
    FinalFunction final;
} ChainLayers;

/* Refuses steps that do not fit together. */
Status chain_find_layers(const Chain *chain, const char *path, ChainLayers *layers);

#endif
