/* What lies behind a formula's handle. */
#ifndef OFFLOAD_API_FORMULA_H
#define OFFLOAD_API_FORMULA_H

#include "api/handles.h"
#include "language/formula.h"

struct offload_formula {
    offload_device *device; /* with `computation`, NULL if it was only checked */
    Formula *parsed;
    Graph *graph;
    Computation *computation;

    size_t given_count, input_count;
    InputType *types; /* their names are owned */
    Tensor *inputs;
    bool *needs_data;

    size_t output_count;
    size_t *values;
    Tensor *outputs;
    offload_array *forms;
    bool any_order;

    /* The inputs and then the outputs of offload_formula_run_with. */
    Tensor *bound;

    int64_t one;
    offload_counters counters;
};

#endif
