#include "mlp/job.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_RANDOM_ROWS ((uint64_t)1 << 30)

const char *const missing_names[3] = {"drop", "mean", NULL};

static const char *const sample_settings[] = {
    "x", "y", "random", "file", "label", "missing", "categories", CSV_SETTINGS, NULL};

static Status read_missing(const Setting *group, Missing *missing)
{
    int index = (int)*missing - 1;
    TRY(read_choice(group, "missing", missing_names, &index));
    *missing = (Missing)(index + 1);
    return STATUS_OK;
}

/* Reads the members that say how a file is used, and leaves those that describe it. */
static Status take_usage(Setting *group, DataSettings *data, bool has_inputs)
{
    const Setting *categories = has_inputs ? setting_member(group, "categories") : NULL;
    const Setting *label = data->has_label_columns ? setting_member(group, "label") : NULL;
    const Setting *missing = setting_member(group, "missing");
    TRY(read_missing(group, &data->missing));
    if (categories)
        TRY(setting_texts(categories, &data->categories));
    size_t kept = 0;
    for (size_t i = 0; i < group->children.count; i++) {
        Setting *member = group->children.items[i];
        if (member != categories && member != label && member != missing)
            group->children.items[kept++] = member;
    }
    group->children.count = kept;
    return STATUS_OK;
}

/* `live` is the settings if the file may be "-", and otherwise NULL. */
static Status read_file(const Job *job, const Setting *setting, DataSettings *data, DataFile *file,
                        MlpSettings *live)
{
    file->place = place_of(job, setting);
    Setting rest = *setting;
    SCOPED_MEMORY Setting **members = NULL;
    if (setting_member(setting, "file")) {
        TRY(ALLOCATE(members, rest.children.count));
        memcpy((void *)members, (void *)rest.children.items,
               rest.children.count * sizeof(Setting *));
        rest.children.items = members;
        TRY(take_usage(&rest, data, file == &data->x));
    }
    JobInput input;
    TRY(read_file_input(job, &rest, &input, &file->spec));
    if (input.source == SOURCE_FILE)
        return STATUS_OK;
    if (input.source != SOURCE_LIVE)
        return FAIL_AT_SETTING(setting, "expected a file, as in %s = \"data.npy\";", setting->name);
    if (!live)
        return FAIL_AT_SETTING(setting, "only predict can be a live stream; name a file");
    live->live = true;
    live->has_raw_frames = input.has_own_shape;
    live->raw_frame = tensor_in_memory(input.type.dtype, &input.type.shape, NULL);
    live->raw_frame.swapped = input.swapped;
    return STATUS_OK;
}

static Status read_table(const Job *job, const Setting *setting, DataSettings *data)
{
    const Setting *label = setting_member(setting, "label");
    data->has_label_columns = true;
    data->label_place = place_of(job, label ? label : setting);
    if (label && !setting_count(label))
        return FAIL_AT_SETTING(label, "the list is empty; name the column of the targets");
    if (label)
        TRY(setting_texts(label, &data->label));
    return read_file(job, setting, data, &data->x, NULL);
}

static Status read_samples(const Job *job, const Setting *setting, DataSettings *data)
{
    if (!setting)
        return STATUS_OK;
    data->given = true;
    data->place = place_of(job, setting);
    if (setting->text)
        return read_table(job, setting, data);
    TRY(read_check_group(setting, sample_settings));
    const Setting *x = setting_member(setting, "x"), *y = setting_member(setting, "y");
    const Setting *random = setting_member(setting, "random");
    if (random && setting->children.count == 1)
        return read_whole(setting, "random", 1, MOST_RANDOM_ROWS, &data->random_rows);
    if (setting_member(setting, "file") && !x && !y && !random)
        return read_table(job, setting, data);
    if (!x || !y || setting->children.count != 2U + (setting_member(setting, "missing") != NULL))
        return FAIL_AT_SETTING(setting,
                               "expected one of { x = \"x.npy\"; y = \"y.npy\"; }, { file = "
                               "\"table.csv\"; label = \"NAME\"; } and { random = 10000; }");
    TRY(read_missing(setting, &data->missing));
    TRY(read_file(job, x, data, &data->x, NULL));
    return read_file(job, y, data, &data->y, NULL);
}

static Status read_mlp_data(const Job *job, const Setting *group, MlpSettings *settings)
{
    TRY(read_samples(job, setting_member(group, "train"), &settings->train));
    TRY(read_samples(job, setting_member(group, "test"), &settings->test));
    const Setting *predict = setting_member(group, "predict");
    if (predict) {
        settings->predict.given = true;
        settings->predict.place = place_of(job, predict);
        TRY(read_file(job, predict, &settings->predict, &settings->predict.x, settings));
    }
    const Setting *weights = setting_member(group, "weights");
    const Setting *order = setting_member(group, "order");
    if (order && !weights)
        return FAIL_AT_SETTING(order,
                               "there is no file whose layers this could name; add weights, or "
                               "leave it out");
    if (!weights)
        return STATUS_OK;
    if (order && (order->type != SETTING_LIST || !order->children.count))
        return FAIL_AT_SETTING(order,
                               "expected the names of the layers, from the inputs to the outputs, "
                               "such as [\"stem\", \"body\", \"top\"]");
    if (order)
        TRY(setting_texts(order, &settings->order));
    SplitPath path;
    settings->weights.place = place_of(job, weights);
    TRY(setting_path(weights, job->folder, &path));
    char *whole;
    if (asprintf(&whole, "%s%s", path.folder, path.rest) < 0)
        return FAIL_NO_MEMORY();
    settings->weights.spec.path = whole;
    return STATUS_OK;
}

void mlp_settings_free(MlpSettings *settings)
{
    DataSettings *all[] = {&settings->train, &settings->test, &settings->predict};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        file_spec_free(&all[i]->x.spec);
        file_spec_free(&all[i]->y.spec);
        free((void *)all[i]->label.items);
        free((void *)all[i]->categories.items);
    }
    file_spec_free(&settings->weights.spec);
    free((void *)settings->order.items);
}

static Given given(const Job *job, const Setting *group, const char *name)
{
    const Setting *setting = setting_member(group, name);
    return (Given){setting != NULL, place_of(job, setting ? setting : group)};
}

/* Names that other tools use, too unlike ours for a guess from the spelling. */
static Status refuse_foreign_names(const Setting *group)
{
    static const char *const names[][2] = {
        {"lr", "optimizer = { rate = ...; }"},
        {"learning_rate", "optimizer = { rate = ...; }"},
        {"betas", "optimizer = { beta1 = ...; beta2 = ...; }"},
        {"eps", "optimizer = { epsilon = ...; }"},
        {"batch_size", "batch = ..."},
        {"hidden", "layers = [INPUTS, HIDDEN, OUTPUTS]"},
        {"validation", "test = ... or holdout = 0.2"},
        {"model", "weights = ..."},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const Setting *setting = setting_member(group, names[i][0]);
        if (setting)
            return FAIL_AT_SETTING(setting, "unknown setting \"%s\"; write %s", names[i][0],
                                   names[i][1]);
    }
    return STATUS_OK;
}

static Status read_layers(const Setting *layers, Network *network)
{
    if (layers->type != SETTING_LIST || layers->children.count < 2)
        return FAIL_AT_SETTING(layers,
                               "expected a list of widths from the inputs to the outputs, such as "
                               "[784, 256, 10]");
    if (layers->children.count > NETWORK_MAX_LAYERS + 1)
        return FAIL_AT_SETTING(layers, "a network can have at most %d layers", NETWORK_MAX_LAYERS);
    network->layer_count = layers->children.count - 1;
    for (size_t i = 0; i < layers->children.count; i++) {
        const Setting *width = layers->children.items[i];
        if (!width->text || strcmp(width->text, "auto") != 0)
            TRY(setting_whole(width, 1, NETWORK_MAX_WIDTH, &network->widths[i]));
        else if (i > 0 && i < network->layer_count)
            return FAIL_AT_SETTING(layers,
                                   "only the first and the last width can be \"auto\"; give "
                                   "the hidden layers numbers");
    }
    return STATUS_OK;
}

typedef enum { POSITIVE, NOT_NEGATIVE, FRACTION } Interval;

static Status read_within(const Setting *group, const char *name, Interval range, double *value)
{
    static const char *const ranges[] = {"above 0", "0 or more", "at least 0 and below 1"};
    const Setting *setting = setting_member(group, name);
    TRY(read_real(group, name, value));
    if (!setting)
        return STATUS_OK;
    if (*value < 0 || (range == POSITIVE && *value == 0) ||
        (range == FRACTION && (float)*value >= 1))
        return FAIL_AT_SETTING(setting, "expected a number that is %s, not %s", ranges[range],
                               setting->text);
    if (*value > FLT_MAX || (*value != 0 && *value < FLT_MIN))
        return FAIL_AT_SETTING(setting, "%s is outside the range of float32; bring it nearer to 1",
                               setting->text);
    return STATUS_OK;
}

static Status read_optimizer_group(const Setting *group, Optimizer *optimizer)
{
    static const char *const names[] = {"name",  "rate",  "weight_decay", "momentum",
                                        "beta1", "beta2", "epsilon",      NULL};
    enum { MOMENTUM = 3 }; /* it is SGD's, and those after it are Adam's */
    TRY(refuse_foreign_names(group));
    TRY(read_check_group(group, names));
    const bool sgd = optimizer->kind == OPTIMIZER_SGD;
    for (int i = MOMENTUM; names[i]; i++) {
        const Setting *setting = setting_member(group, names[i]);
        if (setting && sgd != (i == MOMENTUM))
            return FAIL_AT_SETTING(setting, "%s has no %s; leave it out, or set name = \"%s\"",
                                   optimizer_names[optimizer->kind], names[i],
                                   sgd ? "adam" : "sgd");
    }
    TRY(read_within(group, "rate", NOT_NEGATIVE, &optimizer->rate));
    TRY(read_within(group, "weight_decay", NOT_NEGATIVE, &optimizer->weight_decay));
    TRY(read_within(group, "momentum", FRACTION, &optimizer->momentum));
    TRY(read_within(group, "beta1", FRACTION, &optimizer->beta1));
    TRY(read_within(group, "beta2", FRACTION, &optimizer->beta2));
    return read_within(group, "epsilon", POSITIVE, &optimizer->epsilon);
}

/* A group, or only a name. The defaults are PyTorch's. */
static Status read_optimizer(const Setting *mlp, Optimizer *optimizer)
{
    const Setting *setting = setting_member(mlp, "optimizer");
    const bool group = setting && !setting->text;
    int kind = OPTIMIZER_ADAM;
    TRY(read_choice(group ? setting : mlp, group ? "name" : "optimizer", optimizer_names, &kind));
    *optimizer = (Optimizer){.kind = (OptimizerKind)kind,
                             .rate = 1e-3,
                             .weight_decay = kind == OPTIMIZER_ADAMW ? 0.01 : 0,
                             .beta1 = 0.9,
                             .beta2 = 0.999,
                             .epsilon = 1e-8};
    return group ? read_optimizer_group(setting, optimizer) : STATUS_OK;
}

static Status read_loss_scale(const Setting *group, MlpSettings *settings)
{
    TrainingSettings *training = &settings->training;
    const Setting *scale = setting_member(group, "loss_scale");
    ParsedNumber number;
    training->fixed_scale = 1;
    training->dynamic_scale = scale ? scale->text && strcmp(scale->text, "dynamic") == 0
                                    : settings->precision == PRECISION_FP16;
    if (!scale || training->dynamic_scale)
        return STATUS_OK;
    if (!scale->text || !parse_number(scale->text, &number))
        return FAIL_AT_SETTING(scale,
                               "expected \"dynamic\", or a fixed number such as 1024; 1 is none");
    return read_within(group, "loss_scale", POSITIVE, &training->fixed_scale);
}

static Status read_activations(const Setting *setting, ActivationList *list)
{
    if (!setting)
        return activations_add(list, "relu");
    list->is_list = setting->type == SETTING_LIST;
    for (size_t i = 0; i < setting_count(setting); i++) {
        const char *text;
        TRY(setting_text(setting_item(setting, i), &text));
        TRY(activations_add(list, text));
    }
    return STATUS_OK;
}

static Status read_choices(const Setting *group, MlpSettings *settings)
{
    int loss = LOSS_CROSS_ENTROPY, precision = PRECISION_FP32;
    TRY(status_at(read_activations(setting_member(group, "activation"), &settings->activations),
                  &settings->activation_given.place));
    TRY(read_choice(group, "loss", loss_names, &loss));
    TRY(read_choice(group, "precision", narrow_precision_names, &precision));
    settings->training.loss = (Loss)loss;
    settings->precision = (Precision)precision;
    TRY(read_text(group, "block", &settings->block));
    if (settings->block && strcmp(settings->block, "auto") == 0)
        settings->block = NULL;
    return STATUS_OK;
}

static Status read_training(const Setting *group, MlpSettings *settings)
{
    TrainingSettings *training = &settings->training;
    TRY(read_optimizer(group, &training->optimizer));
    TRY(read_whole(group, "batch", 1, MAX_ELEMENTS, &training->batch));
    TRY(read_whole(group, "epochs", 0, MOST_EPOCHS, &settings->epochs));
    TRY(read_bool(group, "shuffle", &training->shuffle));
    TRY(read_whole(group, "seed", 0, INT64_MAX, &training->seed));
    TRY(read_loss_scale(group, settings));
    TRY(read_within(group, "input_scale", POSITIVE, &settings->input_scale));
    TRY(read_bool(group, "standardize", &settings->standardize));
    TRY(read_missing(group, &settings->missing));
    return read_within(group, "holdout", FRACTION, &settings->holdout);
}

static Status check_together(const Setting *group, bool has_data, const MlpSettings *settings)
{
    const bool weights = settings->weights.spec.path != NULL;
    if (has_data && !settings->train.given && !weights)
        return FAIL_AT_SETTING(
            group, "there is no model; add train = { x = \"x.npy\"; y = \"y.npy\"; }; to "
                   "train one, or weights = \"model.safetensors\"; to load one");
    if (!settings->layers_given.given && !weights)
        return FAIL_AT_SETTING(
            group, "the network has no layers; list their widths, from the inputs to the "
                   "outputs, as in layers = [784, 256, 10];");
    if (!weights && !network_has_widths(&settings->network) && !settings->train.x.spec.path)
        return FAIL_AT_SETTING(setting_member(group, "layers"),
                               "a width that is \"auto\" comes from the files in train, and there "
                               "are none; give a number");
    if (has_data && !settings->train.given && !settings->test.given && !settings->predict.given)
        return FAIL_AT_SETTING(
            group, "there is nothing to do with the weights; add train, test or predict");
    if (has_data && settings->holdout > 0 && (!settings->train.given || settings->test.given))
        return FAIL_AT_SETTING(setting_member(group, "holdout"), "%s",
                               settings->test.given
                                   ? "there is test data already; leave out test or holdout"
                                   : "there is no train data to hold out; leave it out");
    if (settings->standardize && settings->input_scale != 1)
        return FAIL_AT_SETTING(setting_member(group, "standardize"),
                               "standardizing undoes input_scale; leave out one of them");
    return STATUS_OK;
}

Status read_mlp(const Job *job, const Setting *group, bool has_data, MlpSettings *settings)
{
    static const char *const names[] = {
        "layers", "activation", "loss",    "optimizer",  "batch",       "epochs",      "shuffle",
        "seed",   "precision",  "block",   "loss_scale", "input_scale", "standardize", "train",
        "test",   "holdout",    "weights", "order",      "predict",     "missing",     NULL};
    *settings = (MlpSettings){.training = {.batch = 128, .shuffle = true, .seed = 1},
                              .epochs = 1,
                              .input_scale = 1,
                              .layers_given = given(job, group, "layers"),
                              .activation_given = given(job, group, "activation"),
                              .loss_given = given(job, group, "loss"),
                              .input_scale_given = given(job, group, "input_scale"),
                              .standardize_given = given(job, group, "standardize"),
                              .place = place_of(job, group),
                              .holdout_place = given(job, group, "holdout").place,
                              .block_place = given(job, group, "block").place,
                              .order_place = given(job, group, "order").place};
    TRY(refuse_foreign_names(group));
    TRY(read_check_group(group, names));
    if (settings->layers_given.given)
        TRY(read_layers(setting_member(group, "layers"), &settings->network));
    TRY(read_choices(group, settings));
    TRY(read_training(group, settings));
    TRY(read_mlp_data(job, group, settings));
    return check_together(group, has_data, settings);
}
