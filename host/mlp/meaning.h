/* All that a training run's results depend on, in a form that two runs can compare. It leaves out
 * epochs, predict, and the folders of the files. */
#ifndef OFFLOAD_MLP_MEANING_H
#define OFFLOAD_MLP_MEANING_H

#include "io/safetensors.h"
#include "mlp/task.h"

/* Adds a line of text under the path of each setting, such as "mlp.batch". */
Status mlp_meaning_create(const MlpTask *task, Metadata *meaning);
/* Names the first setting that differs. `earlier` may have other keys too. */
Status mlp_meaning_compare(const Metadata *earlier, const Metadata *now);

#define MLP_START_AGAIN "or leave out --resume to start again"

#endif
