/* offload_mlp's arguments, stopping and undoing. conformance/test_networks.py has its numbers. */
#include "offload.h"
#include "suite.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROWS = 53, INPUTS = 13, OUTPUTS = 4 };

static offload_device *device;
static float x[ROWS][INPUTS];
static int64_t labels[ROWS];
static const offload_samples samples = {ROWS, x[0], labels, NULL};

typedef struct {
    float of[ROWS][OUTPUTS];
} Outputs;

static bool refuses(offload_status status, const char *words)
{
    return status == OFFLOAD_INVALID && strstr(offload_last_error()->message, words);
}

static offload_status create_on(offload_device *on, const char *name, const char *value,
                                offload_mlp **mlp)
{
    const offload_mlp_setting settings[] = {
        {"layers", "[13, 21, 9, 4]"}, {"batch", "16"}, {"optimizer.rate", "0.01"}, {name, value}};
    return offload_mlp_create(on, settings, 4, mlp);
}

static offload_mlp *network(const char *name, const char *value)
{
    offload_mlp *mlp;
    CU_ASSERT_FATAL(create_on(device, name, value, &mlp) == OFFLOAD_OK);
    return mlp;
}

static offload_status train(offload_mlp *mlp, int64_t epochs)
{
    return offload_mlp_train(mlp, &samples, NULL, epochs, NULL, NULL);
}

static bool predict_alike(offload_mlp *one, offload_mlp *other)
{
    Outputs a, b;
    bool alike = offload_mlp_predict(one, x[0], ROWS, a.of[0]) == OFFLOAD_OK &&
                 offload_mlp_predict(other, x[0], ROWS, b.of[0]) == OFFLOAD_OK;
    for (int i = 0; i < ROWS * OUTPUTS; i++)
        alike = alike && a.of[i / OUTPUTS][i % OUTPUTS] == b.of[i / OUTPUTS][i % OUTPUTS];
    return alike;
}

static void wrong_settings_make_no_network(void)
{
    offload_mlp *mlp;
    CU_ASSERT(refuses(create_on(NULL, "seed", "2", &mlp), "device is NULL"));
    CU_ASSERT(refuses(create_on(device, "seed", "2", NULL), "mlp is NULL"));
    CU_ASSERT(refuses(create_on(device, "seed", NULL, &mlp), "value is NULL"));
    CU_ASSERT(refuses(create_on(device, "epochs", "2", &mlp), "pass it when you train"));
    CU_ASSERT(refuses(create_on(device, "test.x", "x.npy", &mlp), "pass it when you test"));
    CU_ASSERT(refuses(create_on(device, "optimizer.rate", "-1", &mlp), "0 or more"));
    CU_ASSERT_STRING_EQUAL(offload_last_error()->setting, "mlp.optimizer.rate");
    CU_ASSERT(refuses(offload_mlp_create(device, NULL, 1, &mlp), "NULL"));
    CU_ASSERT(refuses(offload_mlp_create(device, NULL, 0, &mlp), "no layers"));
    CU_ASSERT(refuses(offload_mlp_load(device, NULL, NULL, 0, &mlp), "path is NULL"));
    CU_ASSERT(refuses(offload_mlp_load(device, "[none", NULL, 0, &mlp), "[none"));
    CU_ASSERT_PTR_NULL(mlp);
    CU_ASSERT_PTR_NULL(offload_mlp_describe(NULL));
    offload_mlp_free(NULL);
}

static void typed_samples_are_standardized_before_they_are_rounded(void)
{
    static float steps[ROWS][INPUTS];
    static int64_t times[ROWS][INPUTS];
    for (int i = 0; i < ROWS * INPUTS; i++) {
        steps[i / INPUTS][i % INPUTS] = (float)(i * 7 % 60);
        times[i / INPUTS][i % INPUTS] = 1700000000123456789 + i * 7 % 60;
    }
    const offload_samples small = {ROWS, steps[0], labels, NULL};
    offload_typed_samples large = {.rows = ROWS, .x = times, .labels = labels};
    offload_mlp *plain = network("standardize", "true"), *typed = network("standardize", "true");
    CU_ASSERT(refuses(offload_mlp_train_typed(typed, &large, NULL, 1, NULL, NULL), "not set"));
    large.x_dtype = OFFLOAD_INT64;
    Outputs wanted, found;
    offload_test wanted_score, score;
    CU_ASSERT_FATAL(offload_mlp_train(plain, &small, NULL, 2, NULL, NULL) == OFFLOAD_OK &&
                    offload_mlp_train_typed(typed, &large, &large, 2, NULL, NULL) == OFFLOAD_OK &&
                    offload_mlp_test(plain, &small, &wanted_score) == OFFLOAD_OK &&
                    offload_mlp_test_typed(typed, &large, &score) == OFFLOAD_OK &&
                    offload_mlp_predict(plain, steps[0], ROWS, wanted.of[0]) == OFFLOAD_OK &&
                    offload_mlp_predict_typed(typed, times, OFFLOAD_INT64, ROWS, found.of[0]) ==
                        OFFLOAD_OK);
    CU_ASSERT_DOUBLE_EQUAL(score.loss, wanted_score.loss, 1e-5);
    for (int row = 0; row < ROWS; row++)
        CU_ASSERT_DOUBLE_EQUAL(found.of[row][0], wanted.of[row][0], 1e-4);
    CU_ASSERT(refuses(offload_mlp_predict_typed(typed, times, OFFLOAD_COMPLEX64, 1, found.of[0]),
                      "not a real type"));
    offload_mlp_free(plain);
    offload_mlp_free(typed);
}

static void wrong_samples_change_nothing(void)
{
    const int64_t negative[ROWS] = {[5] = -1};
    const struct {
        offload_samples samples;
        const char *words;
    } cases[] = {
        {{0}, "has no rows"},
        {{-1, x[0], labels, NULL}, "-1 rows"},
        {{INT64_MAX, x[0], labels, NULL}, "2^54"},
        {{ROWS, NULL, labels, NULL}, ".x is NULL"},
        {{1, (const void *)((const char *)x + 1), labels, NULL}, "not aligned"},
        {{ROWS, x[0], NULL, NULL}, "both NULL"},
        {{ROWS, x[0], labels, x[0]}, "both given"},
        {{ROWS, x[0], negative, NULL}, "row 5 (from 0): the label -1 is out of range"},
    };
    offload_mlp *mlp = network("seed", "1"), *untouched = network("seed", "1");
    offload_test score;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const offload_samples *wrong = &cases[i].samples;
        CU_ASSERT(refuses(offload_mlp_train(mlp, wrong, NULL, 1, NULL, NULL), cases[i].words));
        CU_ASSERT(refuses(offload_mlp_train(mlp, &samples, wrong, 1, NULL, NULL), cases[i].words));
        CU_ASSERT(refuses(offload_mlp_test(mlp, wrong, &score), cases[i].words));
    }
    CU_ASSERT(refuses(train(mlp, 0), "epochs is 0"));
    CU_ASSERT(refuses(train(mlp, INT64_MAX), "from 1 to"));
    CU_ASSERT(refuses(train(NULL, 1), "mlp is NULL"));
    CU_ASSERT(refuses(offload_mlp_test(mlp, &samples, NULL), "result is NULL"));
    float outputs[OUTPUTS];
    CU_ASSERT(refuses(offload_mlp_predict(mlp, x[0], 1, NULL), "outputs is NULL"));
    CU_ASSERT(
        refuses(offload_mlp_predict(mlp, (float[INPUTS]){[2] = NAN}, 1, outputs), "column 2"));
    CU_ASSERT_EQUAL(offload_mlp_predict(mlp, NULL, 0, NULL), OFFLOAD_OK);
    CU_ASSERT(train(mlp, 1) == OFFLOAD_OK && train(untouched, 1) == OFFLOAD_OK);
    CU_ASSERT(predict_alike(mlp, untouched));
    offload_mlp_free(mlp);
    offload_mlp_free(untouched);
}

static void holdout_refuses_test_data(void)
{
    offload_mlp *mlp = network("holdout", "0.2");
    CU_ASSERT(refuses(offload_mlp_train(mlp, &samples, &samples, 1, NULL, NULL), "holdout"));
    CU_ASSERT(train(mlp, 1) == OFFLOAD_OK && train(mlp, 1) == OFFLOAD_OK);
    offload_mlp_free(mlp);
}

static bool count_down(void *polls)
{
    return --*(int *)polls > 0;
}

static void a_stop_at_any_poll_leaves_whole_epochs(void)
{
    offload_mlp *whole = network("standardize", "true");
    CU_ASSERT(offload_mlp_train(whole, &samples, &samples, 2, NULL, NULL) == OFFLOAD_OK);
    int stops_with[3] = {0};
    for (int allowed = 1; !stops_with[2]; allowed++) {
        offload_mlp *mlp = network("standardize", "true");
        int polls = allowed;
        offload_device_set_poll(device, count_down, &polls);
        const offload_status status = offload_mlp_train(mlp, &samples, &samples, 2, NULL, NULL);
        offload_device_set_poll(device, NULL, NULL);
        const int64_t epochs = offload_mlp_describe(mlp)->epochs;
        CU_ASSERT_EQUAL_FATAL(status, epochs == 2 ? OFFLOAD_OK : OFFLOAD_STOPPED);
        stops_with[epochs]++;
        float outputs[OUTPUTS];
        CU_ASSERT(epochs || refuses(offload_mlp_predict(mlp, x[0], 1, outputs), "no means"));
        CU_ASSERT(epochs == 2 || train(mlp, 2 - epochs) == OFFLOAD_OK);
        CU_ASSERT(predict_alike(mlp, whole));
        offload_mlp_free(mlp);
    }
    CU_ASSERT(stops_with[0] && stops_with[1]);
    offload_mlp_free(whole);
}

static bool look_and_stop_after_two(const offload_event *event, void *mlp)
{
    offload_test score;
    CU_ASSERT_EQUAL(event->kind, OFFLOAD_EVENT_EPOCH);
    CU_ASSERT_EQUAL(offload_mlp_describe(mlp)->epochs, event->epoch->epoch);
    CU_ASSERT_EQUAL(offload_mlp_test(mlp, &samples, &score), OFFLOAD_OK);
    CU_ASSERT_DOUBLE_EQUAL(score.loss, event->epoch->test_loss, 1e-6);
    CU_ASSERT(refuses(train(mlp, 1), "being trained"));
    return event->epoch->epoch < 2;
}

static void a_listener_sees_each_epochs_weights_and_can_stop(void)
{
    offload_mlp *mlp = network("seed", "1"), *plain = network("seed", "1");
    CU_ASSERT_EQUAL(offload_mlp_train(mlp, &samples, &samples, 9, look_and_stop_after_two, mlp),
                    OFFLOAD_STOPPED);
    CU_ASSERT(train(plain, 2) == OFFLOAD_OK && predict_alike(mlp, plain));
    offload_mlp_free(mlp);
    offload_mlp_free(plain);
}

static void an_epoch_that_diverges_is_undone(void)
{
    float targets[ROWS * OUTPUTS];
    for (int i = 0; i < ROWS * OUTPUTS; i++)
        targets[i] = 3e38F;
    offload_mlp *mlp = network("loss", "mse"), *plain = network("loss", "mse");
    CU_ASSERT_EQUAL(train(mlp, 1), OFFLOAD_OK);
    const offload_samples huge = {ROWS, x[0], NULL, targets};
    CU_ASSERT_EQUAL(offload_mlp_train(mlp, &huge, NULL, 1, NULL, NULL), OFFLOAD_FAILED);
    CU_ASSERT_EQUAL(offload_mlp_describe(mlp)->class_count, OUTPUTS);
    CU_ASSERT(train(mlp, 1) == OFFLOAD_OK && train(plain, 2) == OFFLOAD_OK);
    CU_ASSERT(predict_alike(mlp, plain));
    offload_mlp_free(mlp);
    offload_mlp_free(plain);
}

static void a_saved_model_loads_and_a_failed_save_leaves_nothing(void)
{
    char folder[] = "/tmp/offload-mlp-XXXXXX", path[64];
    CU_ASSERT_FATAL(mkdtemp(folder) != NULL);
    snprintf(path, sizeof path, "%s/model", folder);
    offload_mlp *mlp = network("standardize", "true"), *loaded;
    CU_ASSERT(refuses(offload_mlp_save(mlp, path), "no means"));
    for (int i = 0; i < 2; i++)
        CU_ASSERT(train(mlp, 1) == OFFLOAD_OK && offload_mlp_save(mlp, path) == OFFLOAD_OK);
    CU_ASSERT_EQUAL(offload_mlp_load(device, path, NULL, 0, &loaded), OFFLOAD_OK);
    CU_ASSERT(predict_alike(mlp, loaded));
    CU_ASSERT(unlink(path) == 0 && mkdir(path, 0700) == 0);
    CU_ASSERT_EQUAL(offload_mlp_save(mlp, path), OFFLOAD_FAILED);
    CU_ASSERT(rmdir(path) == 0 && rmdir(folder) == 0);
    offload_mlp_free(mlp);
    offload_mlp_free(loaded);
}

static void kept_arrays_are_checked_and_predicted_with(void)
{
    offload_mlp *mlp = network("seed", "2");
    offload_array form = {.dtype = OFFLOAD_FLOAT32, .rank = 2, .shape = {ROWS, INPUTS}};
    offload_argument inputs = {0}, outputs = {0}, wide = {0};
    CU_ASSERT_FATAL(offload_data_keep(device, &form, x, &inputs.data) == OFFLOAD_OK);
    form.shape[1] = OUTPUTS;
    CU_ASSERT_FATAL(offload_data_keep(device, &form, NULL, &outputs.data) == OFFLOAD_OK);
    form.dtype = OFFLOAD_FLOAT64;
    CU_ASSERT_FATAL(offload_data_keep(device, &form, NULL, &wide.data) == OFFLOAD_OK);
    const offload_dtype any = OFFLOAD_FLOAT32;
    CU_ASSERT(refuses(offload_mlp_predict_with(mlp, NULL, any, ROWS, &outputs), "x is NULL"));
    CU_ASSERT(refuses(offload_mlp_predict_with(mlp, &inputs, any, 5, &outputs), "must be (5, 13)"));
    CU_ASSERT(refuses(offload_mlp_predict_with(mlp, &inputs, any, ROWS, &wide), "must be float32"));

    Outputs found, expected;
    CU_ASSERT_EQUAL(offload_mlp_predict_with(mlp, &inputs, any, ROWS, &outputs), OFFLOAD_OK);
    CU_ASSERT_EQUAL(offload_mlp_counters(mlp)->launches, 3);
    CU_ASSERT_EQUAL(offload_data_read(outputs.data, found.of), OFFLOAD_OK);
    CU_ASSERT_EQUAL(offload_mlp_predict(mlp, x[0], ROWS, expected.of[0]), OFFLOAD_OK);
    for (int row = 0; row < ROWS; row++)
        CU_ASSERT_EQUAL(found.of[row][3], expected.of[row][3]);
    offload_data_free(wide.data);
    offload_data_free(outputs.data);
    offload_data_free(inputs.data);
    offload_mlp_free(mlp);
}

/* The budget holds the weights on the host, and on the device only once. */
static void one_row_and_many_take_turns_in_a_small_budget(void)
{
    offload_options *options;
    offload_device *small = NULL;
    offload_mlp *mlp = NULL;
    CU_ASSERT_FATAL(offload_options_create(&options) == OFFLOAD_OK &&
                    offload_options_set(options, "memory", "11MiB") == OFFLOAD_OK &&
                    offload_device_open("cpu", options, &small) == OFFLOAD_OK &&
                    create_on(small, "layers", "[13, 1000, 1000, 4]", &mlp) == OFFLOAD_OK);
    for (int i = 0; i < 2; i++) {
        Outputs many, one;
        CU_ASSERT_EQUAL(offload_mlp_predict(mlp, x[0], ROWS, many.of[0]), OFFLOAD_OK);
        CU_ASSERT_EQUAL(offload_mlp_predict(mlp, x[7], 1, one.of[0]), OFFLOAD_OK);
        CU_ASSERT_DOUBLE_EQUAL(one.of[0][3], many.of[7][3], 1e-5);
    }
    CU_ASSERT(refuses(train(mlp, 1), "memory"));
    offload_mlp_free(mlp);
    offload_device_close(small);
    offload_options_free(options);
}

static void steps_are_checked_and_folded(void)
{
    const float weights[2][2] = {{1, 2}, {-3, 4}}, sample[] = {5, 1};
    const double means[] = {-1, -2}, two = 2;
    offload_mlp_step steps[] = {{"add", "means", means, OFFLOAD_FLOAT64, 1, 2},
                                {"dense", "fc", weights, OFFLOAD_FLOAT32, 2, 2},
                                {"divide", NULL, &two, OFFLOAD_FLOAT64, 1, 1},
                                {.operation = "leaky_relu(0.25)"}};
    offload_mlp_source source = {"net", steps, 4, .class_numbers = (int64_t[]){3, 8}, 2};
    offload_mlp *mlp;
    float outputs[2];
    CU_ASSERT_FATAL(offload_mlp_import(device, &source, NULL, 0, &mlp) == OFFLOAD_OK);
    CU_ASSERT_EQUAL(offload_mlp_predict(mlp, sample, 1, outputs), OFFLOAD_OK);
    CU_ASSERT(outputs[0] == 1 && outputs[1] == -2);
    CU_ASSERT_EQUAL(offload_mlp_describe(mlp)->layer_count, 1);
    CU_ASSERT_EQUAL(offload_mlp_describe(mlp)->class_numbers[1], 8);
    offload_mlp_free(mlp);
    source.class_count = 1;
    CU_ASSERT(refuses(offload_mlp_import(device, &source, NULL, 0, &mlp), "1 classes for 2"));
    steps[1].columns = 1;
    CU_ASSERT(refuses(offload_mlp_import(device, &source, NULL, 0, &mlp), "\"means\" is for 2"));
    steps[1].values = NULL;
    CU_ASSERT(refuses(offload_mlp_import(device, &source, NULL, 0, &mlp), "step 1 of net"));
    steps[0].operation = "swish";
    CU_ASSERT(refuses(offload_mlp_import(device, &source, NULL, 0, &mlp), "swish"));
}

static void classes_take_numbers_or_names_only_before_training(void)
{
    static const char *const names[] = {"a", "b", "c", "d"}, *const unsorted[] = {"b", "a", "c",
                                                                                  "d"};
    int64_t own[ROWS];
    for (int row = 0; row < ROWS; row++)
        own[row] = 10 * labels[row] - 5;
    const offload_samples numbered = {ROWS, x[0], own, NULL};
    offload_mlp *mlp = network("seed", "1"), *named = network("seed", "1");
    CU_ASSERT(refuses(offload_mlp_name_classes(named, names, 3), "3 classes"));
    CU_ASSERT(refuses(offload_mlp_name_classes(named, unsorted, 4), "class 1"));
    CU_ASSERT(offload_mlp_name_classes(named, names, 4) == OFFLOAD_OK);
    CU_ASSERT(refuses(offload_mlp_train(named, &numbered, NULL, 1, NULL, NULL), "out of range"));
    CU_ASSERT(train(named, 1) == OFFLOAD_OK);
    CU_ASSERT_STRING_EQUAL(offload_mlp_describe(named)->class_names[3], "d");

    CU_ASSERT(refuses(offload_mlp_train(mlp, &numbered, &samples, 1, NULL, NULL), "classes"));
    CU_ASSERT_PTR_NULL(offload_mlp_describe(mlp)->class_numbers);
    CU_ASSERT_FATAL(offload_mlp_train(mlp, &numbered, NULL, 1, NULL, NULL) == OFFLOAD_OK);
    CU_ASSERT_EQUAL(offload_mlp_describe(mlp)->class_numbers[3], 25);
    CU_ASSERT(predict_alike(mlp, named));
    CU_ASSERT(refuses(offload_mlp_name_classes(mlp, names, 4), "has been trained"));
    offload_data *data;
    CU_ASSERT(refuses(offload_mlp_learn_table(mlp, "t.csv", NULL, NULL, 0, &data), "trained"));
    CU_ASSERT(refuses(offload_mlp_learn_table(mlp, "t.csv", NULL, NULL, 1, &data), "NULL"));
    CU_ASSERT(refuses(offload_mlp_open_table(mlp, "none.csv", NULL, &data), "does not exist"));
    offload_mlp_free(mlp);
    offload_mlp_free(named);
}

int main(void)
{
    for (int row = 0; row < ROWS; row++) {
        labels[row] = row % OUTPUTS;
        for (int i = 0; i < INPUTS; i++)
            x[row][i] = sinf((float)(row * INPUTS + i));
    }
    if (offload_device_open("cpu", NULL, &device) != OFFLOAD_OK)
        return 1;
    const int status = RUN_TESTS(
        TEST(wrong_settings_make_no_network), TEST(wrong_samples_change_nothing),
        TEST(typed_samples_are_standardized_before_they_are_rounded),
        TEST(holdout_refuses_test_data), TEST(a_stop_at_any_poll_leaves_whole_epochs),
        TEST(a_listener_sees_each_epochs_weights_and_can_stop),
        TEST(an_epoch_that_diverges_is_undone),
        TEST(a_saved_model_loads_and_a_failed_save_leaves_nothing),
        TEST(kept_arrays_are_checked_and_predicted_with), TEST(steps_are_checked_and_folded),
        TEST(classes_take_numbers_or_names_only_before_training),
        TEST(one_row_and_many_take_turns_in_a_small_budget));
    offload_device_close(device);
    return status;
}
