/* The parts of a model's metadata that tell how data meets the network. */
#ifndef OFFLOAD_MLP_METADATA_H
#define OFFLOAD_MLP_METADATA_H

#include "io/safetensors.h"
#include "mlp/model.h"

/* The format's metadata holds only text, so a list, of `names` or else `numbers`, is JSON within
 * it. One that is absent is left out. */
Status metadata_add_list(Metadata *metadata, const char *key, char *const *names,
                         const double *numbers, size_t count);
/* Into `names`, if there is such a key, or else `numbers`. A `count` of 0 takes any number. */
Status metadata_read_list(const Safetensors *file, const char *key, uint64_t count, Names *names,
                          double *numbers);
Status metadata_refuse(const Safetensors *file, const char *key);

/* The targets' scaling, the classes' numbers, the encoding and the fills. */
Status model_describe_data(const Model *model, Metadata *metadata);
Status model_read_data(const Safetensors *file, Model *model);

#endif
