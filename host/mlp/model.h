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
    /* It comes from an imported model's first steps, so its "means" may as well be minima. */
    bool is_folded;
} Scaling;

/* Free `means` alone. */
Status scaling_allocate(Scaling *scaling, uint64_t width);

typedef LIST(int64_t) Integers;

/* How a table's columns become inputs. It is empty where each column is one input, of numbers. */
typedef struct {
    Names categories;      /* for each input: that which sets it to 1, or "" for a number */
    Integers columns;      /* for each input: its column's place, which never falls */
    uint64_t column_count; /* without the labels, and with those that were left out */
} Encoding;

static inline bool encoding_is_category(const Encoding *encoding, uint64_t input)
{
    return encoding->categories.count && *encoding->categories.items[input];
}

static inline bool encoding_starts_column(const Encoding *encoding, uint64_t input)
{
    const int64_t *columns = encoding->columns.items;
    return !columns || !input || columns[input] != columns[input - 1];
}

/* Whether that is how many columns it takes, with or without those that it leaves out. */
bool encoding_has_columns(const Encoding *encoding, uint64_t count);
void encoding_free(Encoding *encoding);

typedef struct {
    Network network;
    float *parameters;
    Loss loss;
    bool classifier;   /* its outputs score classes */
    bool gives_vector; /* its one output has no axis in predictions, as in its source */
    Scaling scaling;
    Scaling targets; /* in float32; see model_scales_targets */
    /* Each may be empty. There is a column's name for each input. Classes are sorted, and are
     * numbers from 0 if they have neither names nor numbers of their own. */
    Names columns, label_columns, classes;
    Integers class_numbers;
    Encoding encoding;
    double *fills;   /* for each input, what stands for a missing value; or NULL */
    Missing missing; /* as the settings have it for predictions */
    bool is_trained; /* on classes that its source gave, or since by a library's caller */

    bool described;       /* it comes from a file that has offload's metadata */
    bool has_activations; /* its source gave them, and the final function */
    struct stat source;   /* with the sizes and times of any files of external data folded in */
    const char *notice;   /* static: what was assumed in reading it; or NULL */
} Model;

/* Whether the network works on standardized targets, so that its outputs must be scaled back. */
static inline bool model_scales_targets(const Model *model)
{
    return model->targets.means && !model->classifier;
}

static inline Missing model_missing(const Model *model)
{
    return !model->missing && model->fills ? MISSING_MEAN : model->missing;
}

/* Reads the job's weights or makes new ones, and refuses a job that contradicts them. The data
 * supplies what is still missing: names, and the means. What the host keeps of it is taken off the
 * budget `memory`. Call model_free whether or not this succeeds. */
Status model_create(const MlpSettings *settings, uint64_t *memory, Model *model);
void model_free(Model *model);
/* Allocates and initialises them, for the widths that it has. */
Status model_make_parameters(const MlpSettings *settings, uint64_t *memory, Model *model);
/* Makes a new model's parameters again, if its training data has changed its widths. */
Status model_take_widths(const MlpSettings *settings, uint64_t *memory, Model *model);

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
Status model_allocate_target_means(Model *model);
/* Of the inputs and of the targets. */
void model_free_means(Model *model);
void model_free_target_means(Model *model);

/* "[784, 256, 10]" */
void append_layers(Text *text, const Network *network);

#endif
