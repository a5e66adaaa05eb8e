/* Formulas that are built a statement at a time, through offload.h alone. */
#include "public.h"
#include "suite.h"

#include <stdio.h>
#include <string.h>

static offload_device *cpu;

static const offload_array bytes = {.name = "a", .dtype = OFFLOAD_UINT8, .rank = 1, .shape = {3}};

static offload_graph *graph_of(const offload_array *form, const offload_traits *traits)
{
    offload_graph *graph;
    CU_ASSERT_EQUAL_FATAL(offload_graph_create(&graph), OFFLOAD_OK);
    CU_ASSERT_EQUAL_FATAL(offload_graph_input(graph, form, traits), OFFLOAD_OK);
    return graph;
}

static void add(offload_graph *graph, const char *statements)
{
    CU_ASSERT_EQUAL_FATAL(offload_graph_add(graph, statements, NULL), OFFLOAD_OK);
}

static offload_type type_of(offload_graph *graph, const char *name)
{
    const offload_type *type;
    CU_ASSERT_EQUAL_FATAL(offload_graph_type(graph, name, &type), OFFLOAD_OK);
    return *type;
}

/* Frees the graph before the run. */
static offload_status compute(offload_graph *graph, const char *name, const void *const *inputs,
                              void *output)
{
    offload_formula *formula;
    CU_ASSERT_EQUAL_FATAL(offload_graph_compile(graph, cpu, &name, 1, false, &formula), OFFLOAD_OK);
    offload_graph_free(graph);
    const offload_status status = offload_formula_run(formula, inputs, &output);
    offload_formula_free(formula);
    return status;
}

static bool error_is_at(const char *file, int line)
{
    const offload_error *error = offload_last_error();
    return error->file && strcmp(error->file, file) == 0 && error->line == line;
}

static void statements_are_typed_as_they_come(void)
{
    offload_graph *graph = graph_of(&bytes, NULL);
    add(graph, "twice = a + a; count = sum(a > 1); grids = meshgrid(a, a)");
    const offload_type twice = type_of(graph, "twice"), count = type_of(graph, "count");
    CU_ASSERT(twice.form.dtype == OFFLOAD_INT64 && twice.form.rank == 1 && !twice.traits.weak);
    CU_ASSERT(twice.traits.numpy_dtype == OFFLOAD_UINT8 && twice.traits.bounded &&
              twice.traits.low == 0 && twice.traits.high == 510);
    CU_ASSERT(count.traits.weak && !count.form.constant && count.form.rank == 0);
    CU_ASSERT(type_of(graph, "grids").is_tuple && type_of(graph, "grids").items == 2);
    add(graph, "chosen = grids[0][:, a > 1]");
    const offload_type chosen = type_of(graph, "chosen");
    CU_ASSERT(chosen.is_selection && chosen.form.shape[0] == 3 && chosen.form.shape[1] == -1);

    const offload_array gain = {.name = "gain", .dtype = OFFLOAD_FLOAT64, .constant = true};
    CU_ASSERT_EQUAL(offload_graph_input(graph, &gain, NULL), OFFLOAD_OK);
    add(graph, "half = gain / 2\ntotal = sum(twice * grids[0]) * half + count");
    CU_ASSERT(type_of(graph, "half").form.constant);
    double total = 0;
    CU_ASSERT_EQUAL(
        compute(graph, "total", (const void *[]){(uint8_t[]){1, 2, 200}, &(double){3}}, &total),
        OFFLOAD_OK);
    CU_ASSERT(total == 3 * (2 + 8 + 80000) * 1.5 + 2);
}

static void a_failed_statement_names_its_place_and_changes_nothing(void)
{
    static const char *const wrong[][2] = {
        {"b = a * 3; c = a + ones(4)", "(4,)"},
        {"b = (a", "never closed"},
        {"b = cso(a)", "cos"},
        {"b * 2", "must assign"},
        {"# nothing", "must assign"},
    };
    offload_graph *graph = graph_of(&bytes, NULL);
    add(graph, "b = a * 2");
    for (int i = 0; i < (int)(sizeof wrong / sizeof *wrong); i++) {
        const offload_place place = {"mine.py", 10 + i, NULL};
        CU_ASSERT(refused(offload_graph_add(graph, wrong[i][0], &place), wrong[i][1]));
        CU_ASSERT(error_is_at("mine.py", 10 + i));
        CU_ASSERT_EQUAL(type_of(graph, "b").traits.high, 510);
    }
    add(graph, "total = sum(b)");
    int64_t total = 0;
    CU_ASSERT_EQUAL(compute(graph, "total", (const void *[]){(uint8_t[]){1, 2, 3}}, &total),
                    OFFLOAD_OK);
    CU_ASSERT_EQUAL(total, 12);
}

static void an_error_in_a_run_quotes_the_callers_line(void)
{
    const offload_array form = {.name = "n", .dtype = OFFLOAD_INT64, .rank = 1, .shape = {1}};
    offload_graph *graph = graph_of(&form, NULL);
    const offload_place places[] = {{"first.py", 3, "size = n >> 1"},
                                    {"second.py", 7, "area = size * size"},
                                    {"first.py", 4, "return area >> 1"}};
    const char *const statements[] = {"v0 = n >> 1", "v1 = v0 * v0", "v2 = v1 >> 1"};
    for (int i = 0; i < 3; i++)
        CU_ASSERT_EQUAL(offload_graph_add(graph, statements[i], &places[i]), OFFLOAD_OK);
    int64_t area;
    CU_ASSERT(refused(compute(graph, "v2", (const void *[]){&(int64_t){INT64_MAX}}, &area),
                      "area = size * size"));
    CU_ASSERT(error_is_at("second.py", 7) && !strstr(offload_last_error()->message, "v0"));
}

static void an_input_with_traits_goes_on_from_a_result(void)
{
    offload_graph *first = graph_of(&bytes, NULL);
    add(first, "wide = a + a; weights = where(a > 1, 0.5, 2.0)");
    const char *const names[] = {"wide", "weights"};
    const void *const elements[] = {(int64_t[]){2, 4, 400}, (double[]){2, 0.5, 0.5}};
    const float expected[] = {812, 6};
    for (int i = 0; i < 2; i++) {
        offload_type type = type_of(first, names[i]);
        type.form.name = "x";
        offload_graph *second = graph_of(&type.form, &type.traits);
        add(second, "total = sum(x * full(3, 2, float32))");
        CU_ASSERT_EQUAL_FATAL(type_of(second, "total").form.dtype, OFFLOAD_FLOAT32);
        float total = 0;
        CU_ASSERT_EQUAL(compute(second, "total", &elements[i], &total), OFFLOAD_OK);
        CU_ASSERT(total == expected[i]);
    }
    offload_graph_free(first);
}

static void statements_may_be_longer_in_all_than_a_formula(void)
{
    enum { COUNT = 20000 };
    offload_graph *graph = graph_of(&bytes, NULL);
    add(graph, "name0 = a");
    for (int i = 1; i <= COUNT; i++) {
        char text[64];
        snprintf(text, sizeof text, "name%d = name%d[::-1]", i, i - 1);
        add(graph, text);
    }
    uint8_t reversed[3] = {0};
    CU_ASSERT_EQUAL(compute(graph, "name19999", (const void *[]){(uint8_t[]){1, 2, 3}}, reversed),
                    OFFLOAD_OK);
    CU_ASSERT(reversed[0] == 3 && reversed[2] == 1);
}

static void wrong_arguments_are_refused(void)
{
    offload_graph *graph = graph_of(&bytes, NULL);
    offload_formula *formula;
    const offload_type *type;
    const char *name = "b";
    CU_ASSERT(refused(offload_graph_compile(graph, cpu, &name, 1, false, &formula), "statement"));
    add(graph, "b = a * pi");
    offload_array form = bytes;
    for (const char *const *taken = (const char *[]){"a", "b", "pi", NULL}; *taken; taken++) {
        form.name = *taken;
        CU_ASSERT(refused(offload_graph_input(graph, &form, NULL), "in use"));
    }
    form.name = "c";
    const offload_traits too_wide = {.numpy_dtype = OFFLOAD_UINT8, .bounded = true, .high = 256};
    CU_ASSERT(refused(offload_graph_input(graph, &form, &too_wide), "bounds"));
    CU_ASSERT(refused(offload_graph_input(graph, &form, &(offload_traits){0}), "numpy_dtype"));
    form.dtype = OFFLOAD_FLOAT32;
    CU_ASSERT(refused(offload_graph_input(graph, &form, &(offload_traits){.weak = true}), "weak"));
    CU_ASSERT(refused(offload_graph_type(graph, "c", &type), "`c`"));
    CU_ASSERT(refused(offload_graph_create(NULL), "NULL"));
    CU_ASSERT(refused(offload_graph_input(graph, NULL, NULL), "NULL"));
    CU_ASSERT(refused(offload_graph_add(graph, NULL, NULL), "NULL"));
    CU_ASSERT(refused(offload_graph_type(NULL, "b", &type), "NULL"));
    CU_ASSERT(refused(offload_graph_compile(graph, NULL, &name, 1, false, &formula), "NULL"));
    CU_ASSERT(!type && !formula);
    offload_graph_free(graph);
    offload_graph_free(NULL);
}

int main(void)
{
    if (offload_device_open("cpu", NULL, &cpu) != OFFLOAD_OK)
        return 1;
    const int status = RUN_TESTS(TEST(statements_are_typed_as_they_come),
                                 TEST(a_failed_statement_names_its_place_and_changes_nothing),
                                 TEST(an_error_in_a_run_quotes_the_callers_line),
                                 TEST(an_input_with_traits_goes_on_from_a_result),
                                 TEST(statements_may_be_longer_in_all_than_a_formula),
                                 TEST(wrong_arguments_are_refused));
    offload_device_close(cpu);
    return status;
}
