/* Arrays that the library holds, and stopping a call. */
#include "public.h"
#include "suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <utime.h>

enum { ROWS = 256, COLUMNS = 1024, COUNT = ROWS * COLUMNS, BYTES = COUNT * sizeof(float) };

static const char *const devices[] = {"cpu", "gpu:emu", "fpga:emu"};
static const offload_array form = {
    .name = "x", .dtype = OFFLOAD_FLOAT32, .rank = 2, .shape = {ROWS, COLUMNS}};
static float x[COUNT], y[COUNT];

/* Whole numbers, whose sums are exact. Returns the sum. */
static float fill(int salt)
{
    float total = 0;
    for (int i = 0; i < COUNT; i++)
        total += x[i] = (float)((i + salt) % 7 + salt);
    return total;
}

static offload_data *keep(offload_device *device, const float *elements)
{
    offload_data *data;
    CU_ASSERT_EQUAL_FATAL(offload_data_keep(device, &form, elements, &data), OFFLOAD_OK);
    return data;
}

static offload_status run(offload_formula *formula, offload_data *input, offload_argument output)
{
    return offload_formula_run_with(formula, &(offload_argument){.data = input}, &output);
}

static float sum_of(offload_formula *sum, offload_data *input)
{
    float total = -1;
    CU_ASSERT_EQUAL(run(sum, input, (offload_argument){.elements = &total}), OFFLOAD_OK);
    return total;
}

static uint64_t sent(const offload_formula *formula)
{
    return offload_formula_counters(formula)->bytes_to_device;
}

static void check_chain(offload_device *device)
{
    offload_formula *sum = compile_for(device, "sum(x)", &form);
    offload_formula *twice = compile_for(device, "x + x", &form);
    float total = fill(0);
    offload_data *a = keep(device, x), *b = keep(device, NULL);
    offload_device_close(device);
    CU_ASSERT(sum_of(sum, a) == total && sent(sum) == 0);
    CU_ASSERT(sum_of(sum, b) == 0);
    for (int salt = 1; salt <= 2; salt++) {
        total = fill(salt);
        CU_ASSERT_EQUAL(offload_data_write(a, x), OFFLOAD_OK);
        CU_ASSERT_EQUAL(run(twice, a, (offload_argument){.data = b}), OFFLOAD_OK);
        CU_ASSERT(sent(twice) == 0 && offload_formula_counters(twice)->bytes_from_device == 0);
        CU_ASSERT(sum_of(sum, b) == 2 * total && sent(sum) == 0);
        CU_ASSERT(offload_formula_counters(sum)->bytes_from_device < BYTES / 100);
        CU_ASSERT_EQUAL(offload_data_read(b, y), OFFLOAD_OK);
        CU_ASSERT(y[0] == 2 * x[0] && y[COUNT - 1] == 2 * x[COUNT - 1]);
    }
    CU_ASSERT(refused(run(twice, a, (offload_argument){.data = a}), "second array"));
    offload_data_free(a);
    offload_formula_free(sum);
    offload_formula_free(twice);
    offload_data_free(b);
}

static void kept_arrays_pass_between_formulas_without_crossing(void)
{
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++)
        check_chain(open_device(devices[i], "resident", i == 1 ? "true" : "false"));
}

static void kept_arrays_beyond_the_budget_come_from_the_host(void)
{
    enum { ARRAYS = 12 };
    offload_device *device = open_device("fpga:emu", "device-memory", "8MiB");
    offload_formula *sum = compile_for(device, "sum(x)", &form);
    offload_formula *twice = compile_for(device, "x + x", &form);
    offload_data *kept[ARRAYS];
    float totals[ARRAYS];
    for (int i = 0; i < ARRAYS; i++) {
        totals[i] = 2 * fill(i);
        kept[i] = keep(device, NULL);
        CU_ASSERT_EQUAL(offload_formula_run_with(twice, &(offload_argument){.elements = x},
                                                 &(offload_argument){.data = kept[i]}),
                        OFFLOAD_OK);
    }
    uint64_t bytes = 0;
    for (int i = ARRAYS - 1; i >= 0; i--) {
        CU_ASSERT(sum_of(sum, kept[i]) == totals[i]);
        bytes += sent(sum);
    }
    CU_ASSERT_EQUAL(bytes, 8 * BYTES); /* four fit */
    for (int i = 0; i < ARRAYS; i++)
        offload_data_free(kept[i]);
    offload_formula_free(sum);
    offload_formula_free(twice);
    offload_device_close(device);
}

static void files_and_swapped_arrays_are_inputs(void)
{
    FILE *file = fopen("x.csv", "we");
    CU_ASSERT_FATAL(file && fputs("1,2\n3,4.5\n", file) >= 0 && fclose(file) == 0);
    offload_device *device = open_device("cpu", NULL, NULL);
    offload_data *data;
    CU_ASSERT(refused(offload_data_open(device, "y.npz:a", &data), "y.npz does not exist"));
    CU_ASSERT_EQUAL_FATAL(offload_data_open(device, "x.csv", &data), OFFLOAD_OK);
    offload_array table = *offload_data_form(data);
    table.name = "x";
    CU_ASSERT_FATAL(table.dtype == OFFLOAD_FLOAT64 && table.shape[0] == 2 && table.shape[1] == 2);
    offload_formula *sum = compile_for(device, "sum(x)", &table);
    double total = 0;
    CU_ASSERT(run(sum, data, (offload_argument){.elements = &total}) == OFFLOAD_OK &&
              total == 10.5);

    const unsigned char big_endian[4][8] = {{0x3F, 0xF0}, {0x40}, {0x40, 0x08}, {0x40, 0x10}};
    const offload_argument swapped = {.elements = big_endian, .swapped = true};
    CU_ASSERT_EQUAL(
        offload_formula_run_with(sum, &swapped, &(offload_argument){.elements = &total}),
        OFFLOAD_OK);
    CU_ASSERT(total == 10);
    CU_ASSERT(refused(run(sum, data, (offload_argument){.data = data}), "only be an input"));
    CU_ASSERT(refused(offload_data_read(data, y), "x.csv is a file"));
    CU_ASSERT(refused(offload_data_write(data, y), "x.csv is a file"));
    offload_data_free(data);
    offload_formula_free(sum);
    offload_device_close(device);
}

static void data_must_suit_its_formula(void)
{
    offload_device *device = open_device("cpu", NULL, NULL),
                   *other = open_device("cpu", NULL, NULL);
    offload_array shorter = form;
    shorter.shape[0] = 2;
    offload_formula *sum = compile_for(device, "sum(x)", &form);
    offload_formula *short_sum = compile_for(other, "sum(x)", &shorter);
    offload_data *data = keep(other, NULL);
    const offload_argument output = {.elements = y};
    CU_ASSERT(refused(run(sum, data, output), "another device"));
    CU_ASSERT(refused(run(short_sum, data, output), "compiled for float32 (2, 1024)"));
    CU_ASSERT(refused(run(sum, NULL, output), "the input x is NULL"));
    offload_device_close(other);
    offload_device_close(device);
    offload_formula_free(short_sum);
    offload_formula_free(sum);
    offload_data_free(data);
}

static void a_checked_formula_lists_its_values(void)
{
    offload_formula *named, *bare;
    CU_ASSERT_EQUAL_FATAL(offload_formula_check("y = x * 2; t = sum(y)", &form, 1, &named), 0);
    CU_ASSERT_EQUAL_FATAL(offload_formula_check("x * 2", &form, 1, &bare), 0);
    CU_ASSERT(!offload_formula_ends_in_expression(named) &&
              offload_formula_ends_in_expression(bare));
    CU_ASSERT_EQUAL_FATAL(offload_formula_output_count(named), 2);
    CU_ASSERT_STRING_EQUAL(offload_formula_output(named, 0)->name, "y");
    CU_ASSERT(offload_formula_output(named, 0)->shape[1] == COLUMNS);
    CU_ASSERT(
        refused(offload_formula_run(bare, (const void *[]){x}, (void *[]){y}), "only checked"));
    offload_formula_free(named);
    offload_formula_free(bare);
}

static void a_length_is_measured_from_the_data(void)
{
    offload_device *device = open_device("cpu", NULL, NULL);
    const offload_array x = {.name = "x", .dtype = OFFLOAD_INT64, .rank = 1, .shape = {3}};
    const int64_t first[] = {2, 0, 2}, second[] = {1, 0, 1};
    int64_t counts[3];
    offload_formula *formula;
    CU_ASSERT(refused(offload_formula_check("bincount(x)", &x, 1, &formula), "minlength"));
    CU_ASSERT_EQUAL_FATAL(offload_formula_compile_with(device, "bincount(x)", &x,
                                                       &(offload_argument){.elements = first}, 1,
                                                       NULL, 0, false, &formula),
                          0);
    CU_ASSERT(offload_formula_depends_on_data(formula));
    CU_ASSERT_EQUAL_FATAL(offload_formula_output(formula, 0)->shape[0], 3);
    CU_ASSERT_EQUAL(offload_formula_run(formula, (const void *[]){first}, (void *[]){counts}), 0);
    CU_ASSERT(counts[0] == 1 && counts[1] == 0 && counts[2] == 2);
    CU_ASSERT(refused(offload_formula_run(formula, (const void *[]){second}, (void *[]){counts}),
                      "another length"));
    offload_formula_free(formula);
    offload_device_close(device);
}

static void a_formula_runs_only_with_the_size_that_it_was_compiled_for(void)
{
    offload_device *device = open_device("cpu", NULL, NULL);
    const offload_array size = {.name = "n", .dtype = OFFLOAD_INT64, .constant = true};
    const int64_t four = 4, five = 5;
    int64_t total;
    offload_formula *formula;
    CU_ASSERT(refused(offload_formula_check("sum(arange(n))", &size, 1, &formula), "known before"));
    CU_ASSERT_EQUAL_FATAL(offload_formula_compile_for(device, "sum(arange(n))", &size,
                                                      (const void *[]){&four}, 1, NULL, 0, false,
                                                      &formula),
                          0);
    CU_ASSERT(offload_formula_accepts(formula, 0, &four) &&
              !offload_formula_accepts(formula, 0, &five));
    CU_ASSERT_EQUAL(offload_formula_run(formula, (const void *[]){&four}, (void *[]){&total}), 0);
    CU_ASSERT_EQUAL(total, 6);
    CU_ASSERT(refused(offload_formula_run(formula, (const void *[]){&five}, (void *[]){&total}),
                      "another value of n"));
    offload_formula_free(formula);
    offload_device_close(device);
}

static offload_status run_sum(offload_formula *sum)
{
    return offload_formula_run(sum, (const void *[]){x}, (void *[]){y});
}

static bool meddle_and_stop(void *sum)
{
    CU_ASSERT(refused(run_sum(sum), "middle of another call"));
    return false;
}

static void a_poll_stops_calls_and_spoils_nothing(void)
{
    const float total = fill(1), a[2] = {1, 2};
    for (size_t i = 0; i < sizeof devices / sizeof *devices; i++) {
        offload_device *device = open_device(devices[i], "memory", "512KiB");
        offload_formula *sum = compile_for(device, "sum(x)", &form);
        offload_device_set_poll(device, meddle_and_stop, sum);
        offload_gemm_form dot = offload_gemm_form_of(1, 1, 2);
        dot.precision =
            i ? OFFLOAD_FP32 : OFFLOAD_BF16; /* the cpu then has steps to stop between */
        offload_gemm *gemm;
        CU_ASSERT_EQUAL_FATAL(offload_gemm_prepare(device, &dot, &gemm), OFFLOAD_OK);
        CU_ASSERT(failed_with(run_sum(sum), OFFLOAD_STOPPED, "stopped"));
        CU_ASSERT(failed_with(offload_gemm_run(gemm, a, a, NULL, y), OFFLOAD_STOPPED, "stopped"));
        offload_device_close(device);
        CU_ASSERT(run_sum(sum) == OFFLOAD_OK && y[0] == total);
        offload_formula_free(sum);
        CU_ASSERT(offload_gemm_run(gemm, a, a, NULL, y) == OFFLOAD_OK && y[0] == 5);
        offload_gemm_free(gemm);
    }
}

static bool write_x(void *path)
{
    FILE *file = fopen(path, "r+e");
    CU_ASSERT(file && fwrite(x, 1, BYTES, file) == BYTES && fclose(file) == 0);
    return true;
}

static void a_file_may_change_between_runs_but_not_during_one(void)
{
    FILE *file = fopen("x.bin", "we");
    CU_ASSERT_FATAL(file && fclose(file) == 0);
    write_x("x.bin");
    offload_device *device = open_device("cpu", "memory", "512KiB");
    offload_formula *sum = compile_for(device, "sum(x)", &form);
    offload_data *data;
    CU_ASSERT_FATAL(offload_data_open_with(device, "x.bin",
                                           "{ dtype = \"float32\"; shape = [256, 1024]; }",
                                           &data) == OFFLOAD_OK);
    const float total = fill(2);
    write_x("x.bin");
    CU_ASSERT(sum_of(sum, data) == total);
    CU_ASSERT(utime("x.bin", &(struct utimbuf){1, 1}) == 0); /* the clock may not have ticked */
    offload_device_set_poll(device, write_x, "x.bin");
    CU_ASSERT(failed_with(run(sum, data, (offload_argument){.elements = y}), OFFLOAD_FAILED,
                          "x.bin was changed while it was read"));
    offload_device_set_poll(device, NULL, NULL);
    CU_ASSERT(remove("x.bin") == 0 && sum_of(sum, data) == total);
    offload_data_free(data);
    offload_formula_free(sum);
    offload_device_close(device);
}

static bool count_poll(void *count)
{
    ++*(int *)count;
    return true;
}

/* Each place may cost a read, so a chunk of them is too long to wait for. */
static void checks_may_wait_for_the_end_of_several_runs(void)
{
    FILE *file = fopen("parts.bin", "w");
    const float total = fill(0);
    CU_ASSERT_FATAL(file && fwrite(x, 1, BYTES, file) == BYTES && fclose(file) == 0);
    offload_device *device = open_device("cpu", NULL, NULL);
    offload_formula *sum = compile_for(device, "sum(x)", &form);
    offload_data *data;
    CU_ASSERT_EQUAL_FATAL(offload_data_open_with(NULL, "parts.bin",
                                                 "{ dtype = \"float32\"; shape = [256, 1024]; }",
                                                 &data),
                          OFFLOAD_OK);
    CU_ASSERT(refused(offload_data_end_reading(device, data), "begin_reading first"));
    for (int changes = 0; changes < 2; changes++) {
        CU_ASSERT_EQUAL(offload_data_begin_reading(data), OFFLOAD_OK);
        CU_ASSERT(sum_of(sum, data) == total);
        CU_ASSERT(!changes || utime("parts.bin", &(struct utimbuf){1, 1}) == 0);
        CU_ASSERT(sum_of(sum, data) == total);
        const offload_status status = offload_data_end_reading(device, data);
        CU_ASSERT(changes ? failed_with(status, OFFLOAD_FAILED, "while it was read")
                          : status == OFFLOAD_OK);
    }
    offload_data_free(data);
    offload_formula_free(sum);
    offload_device_close(device);
}

static void look_ups_in_a_file_poll_within_a_chunk(void)
{
    fill(0);
    FILE *file = fopen("table.bin", "we");
    CU_ASSERT_FATAL(file && fwrite(x, 1, BYTES, file) == BYTES && fclose(file) == 0);
    offload_options *options;
    offload_device *device = NULL;
    CU_ASSERT_FATAL(offload_options_create(&options) == OFFLOAD_OK &&
                    offload_options_set(options, "memory", "7MiB") == OFFLOAD_OK &&
                    offload_options_set(options, "threads", "1") == OFFLOAD_OK &&
                    offload_device_open("cpu", options, &device) == OFFLOAD_OK);
    offload_data *data;
    CU_ASSERT_FATAL(offload_data_open_with(device, "table.bin",
                                           "{ dtype = \"float32\"; shape = [256, 1024]; }",
                                           &data) == OFFLOAD_OK);
    offload_formula *look_up = compile_for(device, "x.ravel()[int32(x) * 9000]", &form);
    int polls = 0;
    offload_device_set_poll(device, count_poll, &polls);
    CU_ASSERT_EQUAL(run(look_up, data, (offload_argument){.elements = y}), OFFLOAD_OK);
    CU_ASSERT(polls >= 16 && y[3] == x[27000] && y[COUNT - 1] == x[(size_t)x[COUNT - 1] * 9000]);
    offload_data_free(data);
    offload_formula_free(look_up);
    offload_device_close(device);
    offload_options_free(options);
}

static void a_stack_outlives_its_settings_but_not_a_change(void)
{
    static const char *const names[] = {"half_2.bin", "half_10.bin"};
    const float total = fill(3);
    for (size_t i = 0; i < 2; i++) {
        FILE *file = fopen(names[i], "wb");
        CU_ASSERT_FATAL(file && fwrite(x + i * COUNT / 2, BYTES / 2, 1, file) && !fclose(file));
    }
    offload_device *device = open_device("cpu", "threads", "2");
    offload_data *stack;
    CU_ASSERT_EQUAL_FATAL(
        offload_data_open_with(device, "stack:half_*.bin", "{ dtype = \"float32\"; }", &stack),
        OFFLOAD_OK);
    offload_array halves = *offload_data_form(stack);
    halves.name = "x";
    CU_ASSERT(halves.rank == 2 && halves.shape[0] == 2 && halves.shape[1] == COUNT / 2);
    offload_formula *sum = compile_for(device, "sum(x)", &halves);
    CU_ASSERT(sum_of(sum, stack) == total && sum_of(sum, stack) == total);
    CU_ASSERT_EQUAL(utime(names[1], &(struct utimbuf){0}), 0);
    CU_ASSERT_EQUAL(run(sum, stack, (offload_argument){.elements = y}), OFFLOAD_FAILED);
    offload_data_free(stack);
    offload_formula_free(sum);
    offload_device_close(device);
}

int main(void)
{
    if (!enter_scratch_folder())
        return 1;
    const int status = RUN_TESTS(
        TEST(kept_arrays_pass_between_formulas_without_crossing),
        TEST(kept_arrays_beyond_the_budget_come_from_the_host),
        TEST(files_and_swapped_arrays_are_inputs), TEST(data_must_suit_its_formula),
        TEST(a_checked_formula_lists_its_values),
        TEST(a_formula_runs_only_with_the_size_that_it_was_compiled_for),
        TEST(a_length_is_measured_from_the_data), TEST(a_poll_stops_calls_and_spoils_nothing),
        TEST(a_file_may_change_between_runs_but_not_during_one),
        TEST(a_stack_outlives_its_settings_but_not_a_change),
        TEST(checks_may_wait_for_the_end_of_several_runs),
        TEST(look_ups_in_a_file_poll_within_a_chunk));
    leave_scratch_folder();
    return status;
}
