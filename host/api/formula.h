/* What lies behind a formula's handle. */
#ifndef OFFLOAD_API_FORMULA_H
#define OFFLOAD_API_FORMULA_H

#include "api/handles.h"

struct offload_formula {
    Formula *parsed;
    Graph *graph;
    Computation *computation; /* NULL if it was only checked */

    size_t given_count, input_count;
    InputType *types; /* their names are owned */
    Array *inputs;
    Array *bound; /* the inputs and then the outputs of offload_formula_run_with */
    bool *needs_data;

    size_t output_count;
    size_t *values;
    Array *outputs;
    offload_array *forms;

    int64_t one;
    offload_counters counters;
};

#endif
