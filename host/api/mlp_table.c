/* Tables with text or missing cells as a network's inputs, and names for its classes. */
#include "api/mlp.h"

#include "io/decoder.h"
#include "mlp/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* `table` has its model, and says whether that takes the table's names and categories. */
static Status read_table(const offload_mlp *mlp, SampleTable table, Strings categories,
                         const char *path, const char *settings, offload_data *data)
{
    DataSettings own = {.categories = categories};
    table.data = table.train = &own;
    table.missing = model_missing(&mlp->task.model);
    table.notice = &data->notice;
    table.has_doubles = true;
    own.x.spec.table = (TableReader){sample_table_read, &table};
    const Status status = data_open_file(data, path, settings, mlp->task.poll, &own.x.spec);
    sample_table_free(&table);
    if (status == STATUS_OK && !table.was_table)
        return FAIL(STATUS_INVALID, "%s is not a table; open it as an array", path);
    return status;
}

offload_status offload_mlp_open_table(offload_mlp *mlp, const char *path, const char *settings,
                                      offload_data **data)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(data);
    REQUIRE(mlp);
    REQUIRE(path);
    offload_data *made = calloc(1, sizeof *made);
    const SampleTable table = {.model = &mlp->task.model};
    return data_hand_over(made ? read_table(mlp, table, (Strings){0}, path, settings, made)
                               : FAIL_NO_MEMORY(),
                          made, data);
}

static Status require_untrained(const offload_mlp *mlp, const char *what)
{
    if (!mlp->task.model.described && !mlp->task.model.is_trained && !mlp->is_training)
        return STATUS_OK;
    return FAIL(STATUS_INVALID, "the network has been trained, so its %s cannot change", what);
}

#define SWAP(Type, a, b)                                                                           \
    do {                                                                                           \
        Type swapped = a;                                                                          \
        (a) = b;                                                                                   \
        (b) = swapped;                                                                             \
    } while (0)

/* The network changes only once all has succeeded. */
static Status learn_table(offload_mlp *mlp, Strings categories, const char *path,
                          const char *settings, offload_data *data)
{
    Model *model = &mlp->task.model;
    TRY(require_untrained(mlp, "inputs"));
    if (mlp->settings.weights.spec.path)
        return FAIL(STATUS_INVALID, "the network's weights fix its inputs; use a new network");
    SCOPED(model_free) Model fresh = {.network = model->network};
    TRY(read_table(mlp, (SampleTable){.model = &fresh, .names_model = true}, categories, path,
                   settings, data));
    fresh.network.widths[0] = data->array.shape.dims[1];
    if (!fresh.network.widths[0] || fresh.network.widths[0] > NETWORK_MAX_WIDTH)
        return FAIL(STATUS_INVALID, "%s has no inputs, or more than a network takes", path);
    uint64_t memory = executor_budgets(mlp->device->executor)->memory;
    TRY(model_make_parameters(&mlp->settings, &memory, &fresh));
    mlp_take_changes(mlp); /* which closes all that has the old widths */
    checkpointer_free(&mlp->checkpointer);
    memset(&mlp->checkpointer, 0, sizeof mlp->checkpointer);
    model->network = fresh.network;
    SWAP(float *, model->parameters, fresh.parameters);
    SWAP(Names, model->columns, fresh.columns);
    SWAP(Encoding, model->encoding, fresh.encoding);
    mlp_take_changes(mlp);
    return STATUS_OK;
}

offload_status offload_mlp_learn_table(offload_mlp *mlp, const char *path, const char *settings,
                                       const char *const *categories, size_t category_count,
                                       offload_data **data)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(data);
    REQUIRE(mlp);
    REQUIRE(path);
    for (size_t i = 0; i < category_count; i++)
        REQUIRE(categories && categories[i]);
    const Strings named = {.items = (const char **)categories, .count = category_count};
    offload_data *made = calloc(1, sizeof *made);
    return data_hand_over(made ? learn_table(mlp, named, path, settings, made) : FAIL_NO_MEMORY(),
                          made, data);
}

static Status name_classes(offload_mlp *mlp, const char *const *names, size_t count)
{
    Model *model = &mlp->task.model;
    TRY(require_untrained(mlp, "classes"));
    if (model->class_numbers.count)
        return FAIL(STATUS_INVALID, "the network's classes have numbers, so they take no names");
    if (count < 2 || count != network_classes(&model->network))
        return FAIL(STATUS_INVALID,
                    "there are %zu classes, but the last layer has %" PRIu64
                    " outputs; give it one for each class, and at least 2",
                    count, network_outputs(&model->network));
    SCOPED(names_free) Names copies = {0};
    for (size_t i = 0; i < count; i++) {
        if (!names[i] || !is_utf8(names[i]) || (i && strcmp(names[i - 1], names[i]) >= 0))
            return FAIL(STATUS_INVALID,
                        "the name of class %zu is NULL, is not UTF-8, or does not follow the one "
                        "before in the order of their bytes",
                        i);
        TRY(names_add(&copies, names[i]));
    }
    SWAP(Names, model->classes, copies);
    mlp_take_changes(mlp);
    return STATUS_OK;
}

offload_status offload_mlp_name_classes(offload_mlp *mlp, const char *const *names, size_t count)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(mlp);
    REQUIRE(names);
    return public_status(name_classes(mlp, names, count));
}
