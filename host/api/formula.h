/* What lies behind a formula's handle. */
#ifndef OFFLOAD_API_FORMULA_H
#define OFFLOAD_API_FORMULA_H

#include "api/handles.h"

struct offload_formula {
    offload_device *device; /* or NULL */
    Formula *parsed;
    Graph *graph;
    Computation *computation; /* NULL if it was only checked */
    bool depends_on_data;
    bool reads_chunks; /* as the graph has its inputs now */
    bool is_stale;     /* the computation was made for other chunks than the graph has */

    size_t given_count, input_count;
    InputType *types; /* their names are owned */
    Tensor *inputs;
    bool *needs_data;

    size_t output_count;
    size_t *values;
    Tensor *outputs;
    offload_array *forms;

    /* The inputs and then the outputs of offload_formula_run_with. */
    Tensor *bound;

    int64_t one;
    offload_counters counters;
};

/* Sets an input among `bound`, which holds the form that the formula was compiled for. */
Status formula_bind_input(offload_formula *formula, size_t index, const offload_argument *given);

/* An input's elements if the host can read them as they lie; otherwise NULL. */
static inline const void *known_value(const Tensor *input)
{
    return input->kind == STORAGE_HOST && !input->swapped ? input->data : NULL;
}

#endif
