/* Missing values, which stay NaN in a dataset: their rows are passed over, or they are filled in as
 * they are read. */
#ifndef OFFLOAD_MLP_MISSING_H
#define OFFLOAD_MLP_MISSING_H

#include "mlp/dataset.h"

/* The data's own setting, or else the job's, or else that of `train`. */
Missing missing_setting(const MlpSettings *settings, const DataSettings *data);

/* Lists the rows that can be used in the dataset's `complete`, unless all can, and tells how many
 * cannot, and how many cells are filled in. Rows to predict all stay. */
Status missing_find(Dataset *dataset, DataRole role, const Model *model, Poll poll);

/* Fails unless it has means to fill in missing inputs with. */
Status model_require_fills(const Model *model);
/* Replaces each NaN in scaled inputs by the model's mean; or by 0, if it has none. `stride` is in
 * bytes. */
void missing_fill(const Model *model, float *inputs, uint64_t rows, uint64_t stride);

/* Starts a further remark on a file. */
static inline void notice_begin(Text *notice, const char *path)
{
    text_printf(notice, "%s%s: ", notice->length ? "\n" : "", path);
}

#endif
