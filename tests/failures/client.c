/* client DEVICE [formulas] uses the handles of the API, and prints its results. It tries a failed
 * call again, since a failure must leave the handles usable or say again that they are not. */
#include <offload.h>
#include <stdio.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        if ((call) != OFFLOAD_OK && (call) != OFFLOAD_OK)                                          \
            return false;                                                                          \
    } while (0)

enum { ROWS = 8, COLUMNS = 6, CLASSES = 3 };

static float x[ROWS * COLUMNS];

static struct {
    offload_options *options;
    offload_device *device;
    offload_data *data, *boxes, *operand, *result, *samples, *matrix;
    offload_graph *graph;
    offload_formula *formula, *rolling, *built;
    offload_gemm *gemm, *rounding;
    offload_mlp *mlp, *loaded;
} my;

static void print(const char *name, const float *values, int count)
{
    for (int i = 0; i < count; i++)
        printf("{\"event\": \"result\", \"values\": {\"%s\": %.9g}}\n", name, values[i]);
}

static bool read_box(void *context, const int64_t *first, const int64_t *count, void *elements)
{
    memcpy(elements, (float *)context + first[0], (size_t)count[0] * sizeof(float));
    return true;
}

static bool compute(void)
{
    const char *const name = "s";
    float sum;
    offload_array input = {.name = "x", .dtype = OFFLOAD_FLOAT32, .rank = 1, .shape = {ROWS}};
    TRY(offload_formula_compile(my.device, "s = sum(x * 1.25)", &input, 1, &name, 1, &my.formula));
    for (int run = 0; run < 2; run++) {
        TRY(offload_formula_run(my.formula, (const void *[]){x}, (void *[]){&sum}));
        print(name, &sum, 1);
    }
    TRY(offload_data_open(my.device, "../vector.npy", &my.data));
    const offload_argument from_file = {.data = my.data}, to_memory = {.elements = &sum};
    TRY(offload_formula_run_with(my.formula, &from_file, &to_memory));
    print(name, &sum, 1);
    TRY(offload_data_from_reader(&input, (int64_t[]){3}, read_box, x, &my.boxes));
    TRY(offload_formula_run_with(my.formula, &(offload_argument){.data = my.boxes}, &to_memory));
    print(name, &sum, 1);
    return true;
}

static bool build(void)
{
    const char *const name = "s";
    const offload_array input = {.name = "x", .dtype = OFFLOAD_FLOAT32, .rank = 1, .shape = {ROWS}};
    const offload_array gain = {.name = "gain", .dtype = OFFLOAD_FLOAT64, .constant = true};
    const offload_type *type;
    float sum;
    TRY(offload_graph_create(&my.graph));
    TRY(offload_graph_input(my.graph, &input, NULL));
    TRY(offload_graph_add(my.graph, "y = x", &(offload_place){"client.py", 1, "y = x"}));
    TRY(offload_graph_input(my.graph, &gain, NULL));
    TRY(offload_graph_add(my.graph, "y = y * gain; s = sum(y)", NULL));
    TRY(offload_graph_type(my.graph, name, &type));
    TRY(offload_graph_compile(my.graph, my.device, &name, 1, false, &my.built));
    TRY(offload_formula_run(my.built, (const void *[]){x, &(double){1.5}}, (void *[]){&sum}));
    print("built", &sum, 1);
    return true;
}

static bool multiply(void)
{
    float c[ROWS * ROWS];
    offload_gemm_form form = offload_gemm_form_of(ROWS, ROWS, COLUMNS);
    form.constant_b = true;
    TRY(offload_gemm_prepare(my.device, &form, &my.gemm));
    TRY(offload_gemm_run(my.gemm, x, x, NULL, c));
    print("c", c, ROWS * ROWS);
    return true;
}

static bool multiply_kept(void)
{
    enum { DEPTH = 16, SIDE = ROWS * COLUMNS / DEPTH };
    const offload_array wide = {.dtype = OFFLOAD_FLOAT32, .rank = 2, .shape = {SIDE, DEPTH}};
    const offload_array square = {.dtype = OFFLOAD_FLOAT32, .rank = 2, .shape = {SIDE, SIDE}};
    float c[SIDE * SIDE];
    offload_gemm_form form = offload_gemm_form_of(SIDE, SIDE, DEPTH);
    form.precision = OFFLOAD_BF16;
    TRY(offload_gemm_prepare(my.device, &form, &my.rounding));
    TRY(offload_data_keep(my.device, &wide, x, &my.operand));
    TRY(offload_data_keep(my.device, &square, NULL, &my.result));
    const offload_argument a = {.data = my.operand}, b = {.elements = x}, to = {.data = my.result};
    TRY(offload_gemm_run_with(my.rounding, &a, &b, NULL, &to));
    TRY(offload_data_read(my.result, c));
    print("kept", c, SIDE * SIDE);
    return true;
}

/* The joined rows are stored, and the device copies their transpose. */
static bool roll_kept(void)
{
    const offload_array form = {
        .name = "x", .dtype = OFFLOAD_FLOAT32, .rank = 2, .shape = {ROWS, COLUMNS}};
    float y[ROWS * COLUMNS];
    TRY(offload_formula_compile(my.device, "concatenate([x[1:], -x[:1]]).T + 1", &form, 1, NULL, 0,
                                &my.rolling));
    TRY(offload_data_keep(my.device, &form, x, &my.matrix));
    TRY(offload_formula_run_with(my.rolling, &(offload_argument){.data = my.matrix},
                                 &(offload_argument){.elements = y}));
    print("rolled", y, ROWS * COLUMNS);
    return true;
}

static bool learn(void)
{
    const offload_mlp_setting layers = {"layers", "[6, 5, 3]"};
    const int64_t labels[ROWS] = {0, 1, 2, 0, 1, 2, 0, 1};
    const offload_samples samples = {.rows = ROWS, .x = x, .labels = labels};
    float outputs[ROWS * CLASSES];
    offload_test score;
    TRY(offload_mlp_create(my.device, &layers, 1, &my.mlp));
    TRY(offload_mlp_train(my.mlp, &samples, &samples, 2 - offload_mlp_describe(my.mlp)->epochs,
                          NULL, NULL));
    TRY(offload_mlp_test(my.mlp, &samples, &score));
    TRY(offload_mlp_name_inputs(my.mlp, (const char *[]){"a", "b", "c", "d", "e", "f"}, COLUMNS));
    TRY(offload_mlp_save(my.mlp, "model.safetensors"));
    TRY(offload_mlp_load(my.device, "model.safetensors", NULL, 0, &my.loaded));
    TRY(offload_mlp_predict(my.loaded, x, ROWS, outputs));
    print("outputs", outputs, ROWS * CLASSES);
    const offload_array form = {.dtype = OFFLOAD_FLOAT32, .rank = 2, .shape = {ROWS, COLUMNS}};
    TRY(offload_data_keep(my.device, &form, x, &my.samples));
    TRY(offload_mlp_predict_with(my.loaded, &(offload_argument){.data = my.samples},
                                 OFFLOAD_FLOAT32, ROWS, &(offload_argument){.elements = outputs}));
    print("from kept", outputs, ROWS * CLASSES);
    return true;
}

static bool use(const char *device, bool formulas_only)
{
    TRY(offload_options_create(&my.options));
    TRY(offload_options_set(my.options, "threads", "2"));
    TRY(offload_device_open(device, my.options, &my.device));
    if (offload_device_notice(my.device))
        fprintf(stderr, "%s\n", offload_device_notice(my.device));
    return compute() &&
           (formulas_only || (build() && multiply() && multiply_kept() && roll_kept() && learn()));
}

int main(int argc, char **argv)
{
    for (int i = 0; i < ROWS * COLUMNS; i++)
        x[i] = (float)(i % 7 - 3);
    const bool done = use(argv[1], argc > 2);
    const offload_status status = done ? OFFLOAD_OK : offload_last_error()->status;
    if (!done)
        fprintf(stderr, "offload: error: %s\n", offload_last_error()->message);
    offload_mlp_free(my.loaded);
    offload_mlp_free(my.mlp);
    offload_gemm_free(my.rounding);
    offload_gemm_free(my.gemm);
    offload_formula_free(my.formula);
    offload_formula_free(my.rolling);
    offload_formula_free(my.built);
    offload_graph_free(my.graph);
    offload_data_free(my.matrix);
    offload_data_free(my.samples);
    offload_data_free(my.result);
    offload_data_free(my.operand);
    offload_data_free(my.boxes);
    offload_data_free(my.data);
    offload_device_close(my.device);
    offload_options_free(my.options);
    return (int)status;
}
