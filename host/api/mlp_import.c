/* Makes a network of the caller's steps. */
#include "api/mlp.h"

#include "mlp/chain.h"

static const char *const operations[] = {[CHAIN_DENSE] = "dense",
                                         [CHAIN_ADD] = "add",
                                         [CHAIN_MULTIPLY] = "multiply",
                                         [CHAIN_DIVIDE] = "divide",
                                         NULL};

static Status take_values(const offload_mlp_step *given, ChainStep *step)
{
    const DType dtype = (DType)given->dtype;
    const Shape shape = {2, {(uint64_t)given->rows, (uint64_t)given->columns}};
    if (dtype != DTYPE_FLOAT16 && dtype != DTYPE_FLOAT32 && dtype != DTYPE_FLOAT64)
        return FAIL(STATUS_INVALID, "its dtype is not set, or is not a real floating-point type");
    if (!given->values || given->rows < 1 || given->columns < 1 || !shape_is_within_limit(&shape))
        return FAIL(STATUS_INVALID, "it has no values, or impossibly many");
    if (step->operation != CHAIN_DENSE && given->rows != 1)
        return FAIL(STATUS_INVALID, "its values must be one row");
    step->values = (Numbers){dtype, shape_size(&shape), dtype_size(dtype), .data = given->values};
    step->outputs = shape.dims[0];
    step->inputs = shape.dims[1];
    return STATUS_OK;
}

static Status take_step(const offload_mlp_step *given, Chain *chain)
{
    ChainStep step = {.name = given->name ? given->name : given->operation, .constant = 1};
    if (!given->operation)
        return FAIL(STATUS_INVALID, "its operation is NULL");
    const int operation = name_index(operations, given->operation);
    const int final = name_index(final_names, given->operation);
    if (operation >= 0) {
        step.operation = (ChainOperation)operation;
        TRY(take_values(given, &step));
    } else if (final_is_softmax((FinalFunction) final)) {
        step.operation = final == FINAL_SOFTMAX ? CHAIN_SOFTMAX : CHAIN_LOG_SOFTMAX;
    } else {
        step.operation = CHAIN_ACTIVATION;
        TRY(activation_parse(given->operation, &step.activation, &step.constant));
    }
    return chain_add(chain, step);
}

static Status take_source(const offload_mlp_source *source, const char *name, Chain *chain)
{
    if (source->step_count && !source->steps)
        return FAIL(STATUS_INVALID, "%s has steps, but their array is NULL", name);
    for (size_t i = 0; i < source->step_count; i++) {
        const Status status = take_step(&source->steps[i], chain);
        if (status == STATUS_INVALID)
            error_add_context("step %zu of %s", i, name);
        TRY(status);
    }
    for (size_t i = 0; i < source->class_count; i++) {
        if (source->class_numbers)
            TRY(LIST_ADD(chain->class_numbers, source->class_numbers[i]));
        else if (source->class_names && source->class_names[i])
            TRY(names_add(&chain->class_names, source->class_names[i]));
        else
            return FAIL(STATUS_INVALID, "class %zu of %s has no name and no number", i, name);
    }
    chain->gives_vector = source->gives_vector;
    return STATUS_OK;
}

offload_status offload_mlp_import(offload_device *device, const offload_mlp_source *source,
                                  const offload_mlp_setting *settings, size_t setting_count,
                                  offload_mlp **mlp)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(mlp);
    REQUIRE(device);
    REQUIRE(source);
    const char *name = source->name && *source->name ? source->name : "the model";
    SCOPED(chain_free) Chain chain = {0};
    Status status = take_source(source, name, &chain);
    if (status == STATUS_OK)
        status = mlp_create(device, name, &chain, settings, setting_count, mlp);
    return public_status(status);
}
