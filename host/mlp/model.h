/* A network with its parameters, and what is needed to apply it to data. docs/mlp.md describes its
 * file. */
#ifndef OFFLOAD_MLP_MODEL_H
#define OFFLOAD_MLP_MODEL_H

#include "core/file.h"
#include "mlp/settings.h"

enum { NEWEST_MODEL_FORMAT = 2 };

/* An input becomes x * factor or, if there are means, (x - mean - remainder) / deviation. */
typedef struct {
    float factor;
    /* A remainder is what a double cannot hold of the mean of 64-bit integers. */
    double *means, *remainders, *deviations;
    /* All of it is done in float32. Stored models and checkpoints that were trained so must go on
     * so, since their weights have never met the digits that it drops. */
    bool rounds_first;
} Scaling;

typedef struct {
    Network network;
    float *parameters;
    Loss loss;
    bool classifier; /* its outputs score classes */
    Scaling scaling;
    /* Each may be empty. Classes are sorted, and are numbers from 0 if they have no names. */
    Names columns, label_columns, classes;

    bool described;       /* it comes from a file that has offload's metadata */
    bool has_activations; /* its source gave them, and the final function */
    struct stat source;
} Model;

/* Reads the job's weights or makes new ones, and refuses a job that contradicts them. The data
 * supplies what is still missing: names, and the means. What the host keeps of it is taken off the
 * budget `memory`. Call model_free whether or not this succeeds. */
Status model_create(const MlpSettings *settings, uint64_t *memory, Model *model);
void model_free(Model *model);

/* Fills a model that is zeroed but for its factor of 1. */
Status model_read(const MlpSettings *settings, uint64_t *memory, Model *model);
/* The oldest format that holds all of it, so that an older release refuses only what it would
 * misread. */
int model_format(const Model *model);
/* Fills an empty file. */
Status model_write(const Model *model, uint64_t epochs, const PendingFile *file);

/* Charges the budget before any of them is touched. */
Status model_allocate_parameters(const MlpSettings *settings, uint64_t *memory, Model *model);
/* Refuses those of the tensor `name` that are not finite in this precision. */
Status weights_check_range(const char *path, const char *name, Precision precision,
                           const float *values, uint64_t count);
Status model_allocate_means(Model *model);
void model_free_means(Model *model);

/* "[784, 256, 10]" */
void append_layers(Text *text, const Network *network);

#endif
