/* The library as a C program sees it: only through offload.h. */
#include "public.h"
#include "suite.h"

#include <math.h>
#include <string.h>

static offload_device *cpu;

static void a_formula_runs_on_the_callers_arrays(void)
{
    const float x[2][3] = {{1, 2, 3}, {4, 5, 6}};
    const offload_array inputs[] = {
        {"t", OFFLOAD_FLOAT32, 2, {3, 2}, (int64_t[]){4, 12}, false}, /* x, transposed */
        {.name = "gain", .dtype = OFFLOAD_FLOAT64, .constant = true}};
    offload_formula *formula;
    CU_ASSERT_EQUAL_FATAL(
        offload_formula_compile(cpu, "y = gain * t; top = max(y) + round_number\nsum(y, axis=1)",
                                inputs, 2, NULL, 0, &formula),
        OFFLOAD_OK);
    CU_ASSERT_EQUAL_FATAL(offload_formula_output_count(formula), 2);
    const offload_array *sums_form = offload_formula_output(formula, 1);
    CU_ASSERT_STRING_EQUAL(sums_form->name, "result");
    CU_ASSERT(sums_form->dtype == OFFLOAD_FLOAT32 && sums_form->rank == 1 &&
              sums_form->shape[0] == 3);
    CU_ASSERT_PTR_NULL(offload_formula_output(formula, 2));
    CU_ASSERT(!offload_formula_output_is_read(formula, 0) &&
              !offload_formula_output_is_read(formula, 2));
    float top = 0, sums[3] = {0};
    for (int run = 1; run <= 2; run++) {
        const double gain = run;
        CU_ASSERT_EQUAL(
            offload_formula_run(formula, (const void *[]){x, &gain}, (void *[]){&top, sums}),
            OFFLOAD_OK);
        CU_ASSERT(top == 6 * gain + 1 && sums[0] == 5 * gain && sums[2] == 9 * gain);
    }
    CU_ASSERT(offload_formula_counters(formula)->passes >= 1);
    CU_ASSERT(refused(
        offload_formula_run(formula, (const void *[]){x, NULL}, (void *[]){&top, sums}), "gain"));
    CU_ASSERT(refused(offload_formula_run(formula, NULL, (void *[]){&top, sums}), "inputs"));
    offload_formula_free(formula);
}

static void wrong_forms_are_refused(void)
{
    static const struct {
        offload_array form;
        const char *words;
    } cases[] = {
        {{.name = NULL}, "name"},
        {{.name = "x y"}, "name"},
        {{.name = "x", .dtype = OFFLOAD_FLOAT16 + 1}, "offload_dtype"},
        {{.name = "x", .rank = 9}, "rank"},
        {{.name = "x", .rank = 1, .shape = {-1}}, "negative"},
        {{.name = "x", .rank = 2, .shape = {INT64_MAX, 4}}, "2^54"},
        {{.name = "x", .dtype = OFFLOAD_FLOAT32, .constant = true}, "constant"},
    };
    offload_formula *formula;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CU_ASSERT(
            refused(offload_formula_compile(cpu, "sum(x)", &cases[i].form, 1, NULL, 0, &formula),
                    cases[i].words));
        CU_ASSERT_PTR_NULL(formula);
    }
    const offload_array x = {.name = "x", .dtype = OFFLOAD_FLOAT32, .rank = 1, .shape = {4}};
    const char *const names[] = {"total", "total", "totl"};
    CU_ASSERT(refused(
        offload_formula_compile(cpu, "x", (offload_array[]){x, x}, 2, NULL, 0, &formula), "twice"));
    CU_ASSERT(refused(offload_formula_compile(cpu, "total = sum(x)", &x, 1, names, 2, &formula),
                      "twice"));
    CU_ASSERT(refused(offload_formula_compile(cpu, "total = sum(x)", &x, 1, names + 2, 1, &formula),
                      "total"));
    CU_ASSERT(refused(offload_formula_compile(cpu, "y = x", &x, 1, NULL, 0, &formula), "nothing"));
    CU_ASSERT(refused(offload_formula_compile(NULL, "x", &x, 1, NULL, 0, &formula), "device"));
}

static void options_are_checked_as_they_are_set(void)
{
    offload_options *options;
    CU_ASSERT_EQUAL_FATAL(offload_options_create(&options), OFFLOAD_OK);
    CU_ASSERT_EQUAL(offload_options_set(options, "device-memory", "1.5 GB"), OFFLOAD_OK);
    CU_ASSERT(refused(offload_options_set(options, "treads", "2"), "\"threads\""));
    CU_ASSERT(refused(offload_options_set(options, "threads", "0"), "out of range"));
    CU_ASSERT(refused(offload_options_set(options, "resident", "yes"), "true or false"));
    CU_ASSERT(refused(offload_options_set(options, "timeout", NULL), "value"));
    offload_options_free(options);
}

typedef struct {
    char kinds[32]; /* a letter for each event */
    size_t count, stop_after;
    int64_t sum;
    double mean;
} Heard;

static bool listen(const offload_event *event, void *context)
{
    Heard *heard = context;
    if (event->kind > OFFLOAD_EVENT_ERROR)
        return true;
    heard->kinds[heard->count++] = "SrRDE"[event->kind];
    if (event->kind == OFFLOAD_EVENT_RESULT)
        heard->sum += *(const int64_t *)event->result->values[0]->data;
    if (event->kind == OFFLOAD_EVENT_ROUND)
        heard->mean = event->round->summaries[0]->mean;
    return heard->count != heard->stop_after;
}

static void a_job_reports_events_and_can_be_stopped(void)
{
    offload_job *job;
    CU_ASSERT_EQUAL_FATAL(
        offload_job_from_formula("step * round_number + matrix_number", NULL, &job), OFFLOAD_OK);
    CU_ASSERT_EQUAL(offload_job_add_input(job, "step", "10"), OFFLOAD_OK);
    CU_ASSERT_EQUAL(offload_job_set(job, "rounds.count", "2"), OFFLOAD_OK);
    CU_ASSERT_EQUAL(offload_job_set(job, "rounds.matrices", "2"), OFFLOAD_OK);

    Heard stopped = {.stop_after = 2}, whole = {0}, failed = {0};
    CU_ASSERT_EQUAL(offload_job_run(job, NULL, listen, &stopped), OFFLOAD_STOPPED);
    CU_ASSERT_STRING_EQUAL(stopped.kinds, "Sr");
    CU_ASSERT_EQUAL(offload_job_run(job, NULL, listen, &whole), OFFLOAD_OK);
    CU_ASSERT_STRING_EQUAL(whole.kinds, "SrrRrrRD");
    CU_ASSERT(whole.sum == 11 + 12 + 21 + 22 && whole.mean == 21.5);

    CU_ASSERT_EQUAL(offload_job_set(job, "rounds.cuont", "2"), OFFLOAD_OK);
    CU_ASSERT(refused(offload_job_run(job, NULL, listen, &failed), "\"count\""));
    CU_ASSERT_STRING_EQUAL(offload_last_error()->setting, "rounds.cuont");
    CU_ASSERT_STRING_EQUAL(failed.kinds, "E");
    offload_job_free(job);
}

enum { LINE_ROOM = 160 }; /* for one event, and not two */

static bool collect(const char *bytes, size_t length, void *line)
{
    if (strlen(line) + length >= LINE_ROOM)
        return false;
    strncat(line, bytes, length);
    return true;
}

static void events_become_json(void)
{
    const double parts[] = {0.1, -0.0, NAN, -INFINITY};
    const offload_value value = {
        .form = {.name = "z", .dtype = OFFLOAD_COMPLEX128, .rank = 2, .shape = {2, 1}},
        .data = parts};
    const offload_result result = {3, 4, 1, (const offload_value *[]){&value}};
    char line[LINE_ROOM] = "";
    offload_event event = {.kind = OFFLOAD_EVENT_RESULT, .result = &result};
    CU_ASSERT_EQUAL(offload_event_write_json(&event, collect, line), OFFLOAD_OK);
    CU_ASSERT_STRING_EQUAL(line, "{\"event\": \"result\", \"round\": 3, \"matrix\": 4, \"values\": "
                                 "{\"z\": [[{\"re\": 0.1, \"im\": -0.0}], "
                                 "[{\"re\": \"nan\", \"im\": \"-inf\"}]]}}\n");
    CU_ASSERT_EQUAL(offload_event_write_json(&event, collect, line), OFFLOAD_FAILED);

    line[0] = '\0';
    event = (offload_event){.kind = OFFLOAD_EVENT_NOTICE, .notice = "\"\\\x1b%s \u00E9\xff"};
    CU_ASSERT_EQUAL(offload_event_write_json(&event, collect, line), OFFLOAD_OK);
    CU_ASSERT_STRING_EQUAL(
        line, "{\"event\": \"notice\", \"message\": \"\\\"\\\\\\u001b%s \u00E9\\ufffd\"}\n");
    event.kind = OFFLOAD_EVENT_ROUND;
    CU_ASSERT(refused(offload_event_write_json(&event, collect, line), "lacks"));
}

static void null_arguments_are_refused(void)
{
    const offload_array x = {.name = "x"};
    offload_device *device;
    offload_formula *formula;
    offload_data *data;
    offload_gemm *gemm;
    offload_job *job;
    offload_stream *stream;
    float room;
#define CHECK(call) CU_ASSERT(refused(offload_##call, "is NULL"))
    CHECK(options_create(NULL));
    CHECK(options_set(NULL, "threads", "1"));
    CHECK(device_open(NULL, NULL, &device));
    CHECK(device_open("cpu", NULL, NULL));
    CHECK(device_list_create(NULL));
    CHECK(formula_compile(cpu, NULL, &x, 1, NULL, 0, &formula));
    CHECK(formula_compile(cpu, "x", NULL, 1, NULL, 0, &formula));
    CHECK(formula_compile(cpu, "x", &x, 1, (const char *[]){NULL}, 1, &formula));
    CHECK(formula_check(NULL, &x, 1, &formula));
    CHECK(formula_check("x", NULL, 1, &formula));
    CHECK(formula_check("x", &x, 1, NULL));
    CHECK(formula_run(NULL, NULL, NULL));
    CHECK(formula_run_with(NULL, NULL, NULL));
    CHECK(data_open(cpu, NULL, &data));
    CHECK(data_open(cpu, "x.npy", NULL));
    CHECK(data_keep(NULL, &x, NULL, &data));
    CHECK(data_keep(cpu, NULL, NULL, &data));
    CHECK(data_keep(cpu, &x, NULL, NULL));
    CHECK(data_write(NULL, &room));
    CHECK(data_read(NULL, &room));
    CHECK(gemm_prepare(cpu, NULL, &gemm));
    CHECK(gemm_run(NULL, &room, &room, NULL, &room));
    CHECK(event_write_json(NULL, collect, NULL));
    CHECK(job_open(NULL, &job));
    CHECK(job_from_formula(NULL, NULL, &job));
    CHECK(job_add_input(NULL, "x", "1"));
    CHECK(job_set(NULL, "device", "cpu"));
    CHECK(job_run(NULL, NULL, NULL, NULL));
    CHECK(job_compare(NULL, NULL, NULL, NULL));
    CHECK(job_plan(NULL, NULL, NULL, NULL));
    CHECK(job_emit(NULL, "opencl", collect, NULL));
    CHECK(stream_open(NULL, NULL, NULL, NULL, &stream));
    CHECK(stream_push(NULL, &x, &room));
    CU_ASSERT(!device && !formula && !data && !gemm && !job && !stream);
    CU_ASSERT(!offload_data_form(NULL) && !offload_formula_ends_in_expression(NULL) &&
              !offload_formula_counters(NULL) && !offload_device_describe(NULL) &&
              !offload_gemm_describe(NULL) && offload_stream_close(NULL) == OFFLOAD_OK);
    offload_device_set_poll(NULL, NULL, NULL);
    offload_data_free(NULL);
}

int main(void)
{
    if (!enter_scratch_folder() || offload_device_open("cpu", NULL, &cpu) != OFFLOAD_OK)
        return 1;
    const int status = RUN_TESTS(
        TEST(a_formula_runs_on_the_callers_arrays), TEST(wrong_forms_are_refused),
        TEST(options_are_checked_as_they_are_set), TEST(a_job_reports_events_and_can_be_stopped),
        TEST(events_become_json), TEST(null_arguments_are_refused));
    offload_device_close(cpu);
    leave_scratch_folder();
    return status;
}
