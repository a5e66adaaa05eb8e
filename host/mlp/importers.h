/* The sources of a model other than plain safetensors files. Each fills it as model_read does. */
#ifndef OFFLOAD_MLP_IMPORTERS_H
#define OFFLOAD_MLP_IMPORTERS_H

#include "mlp/layer_order.h"
#include "mlp/model.h"

/* Takes the job's weights, unless they are for the reader of safetensors files, which it tells by
 * `is_taken`. Formats that cannot be read are refused by name. */
Status model_import(const MlpSettings *settings, uint64_t *memory, Model *model, bool *is_taken);

/* docs/mlp.md lists the nodes that it takes. */
Status onnx_read(const ArrayFile *file, const MlpSettings *settings, uint64_t *memory,
                 Model *model);

/* Whether it is one of the tensors of a batch norm, as PyTorch names them. */
bool is_batch_norm_tensor(const Safetensors *file, const StoredTensor *tensor);
/* Gives the parameters to a model that has the widths of these layers, with the file's batch norms
 * folded in. One whose place is in doubt is refused. */
Status fold_batch_norms(const Safetensors *file, const StoredLayer *layers,
                        const MlpSettings *settings, uint64_t *memory, Model *model);

#endif
