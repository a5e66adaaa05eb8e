/* Frames pushed to a live job. */
#include "public.h"
#include "suite.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define RAW_JOB                                                                                    \
    "rounds = { formula = \"sum(x)\"; inputs = { x = { file = \"-\"; dtype = \"float32\"; "        \
    "shape = [4]; }; }; };"

static const float frame[4] = {1, 2, 3, 4};
static const offload_array three = {.dtype = OFFLOAD_FLOAT32, .rank = 1, .shape = {3}};

typedef struct {
    offload_stream *stream;
    int answers, errors, stop_at;
    int64_t matrix;
    float value;
    offload_totals totals;
    offload_status meddling;
} Heard;

static bool listen(const offload_event *event, void *context)
{
    Heard *heard = context;
    heard->errors += event->kind == OFFLOAD_EVENT_ERROR;
    if (event->kind == OFFLOAD_EVENT_DONE)
        heard->totals = *event->totals;
    if (event->kind == OFFLOAD_EVENT_RESULT) {
        heard->matrix = event->result->matrix;
        heard->value = *(const float *)event->result->values[0]->data;
        heard->meddling = offload_stream_push(heard->stream, NULL, frame);
    } else if (event->kind != OFFLOAD_EVENT_PREDICT) {
        return true;
    }
    return ++heard->answers != heard->stop_at;
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    CU_ASSERT_FATAL(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* The job and the options are freed at once. */
static offload_status open_stream(const char *text, const char *out, Heard *heard)
{
    offload_job *job;
    offload_options *options;
    write_file("job.cfg", text);
    CU_ASSERT_EQUAL_FATAL(offload_job_open("job.cfg", &job), OFFLOAD_OK);
    CU_ASSERT_EQUAL_FATAL(offload_options_create(&options), OFFLOAD_OK);
    CU_ASSERT(!out || offload_options_set(options, "out", out) == OFFLOAD_OK);
    const offload_status status = offload_stream_open(job, options, listen, heard, &heard->stream);
    offload_job_free(job);
    offload_options_free(options);
    return status;
}

static int count_lines(const char *path)
{
    int lines = 0;
    FILE *file = fopen(path, "re");
    for (int letter; file && (letter = fgetc(file)) != EOF;)
        lines += letter == '\n';
    return file && fclose(file) == 0 ? lines : -1;
}

static void each_frame_is_answered_and_recorded(void)
{
    Heard heard = {0};
    CU_ASSERT_EQUAL_FATAL(open_stream(RAW_JOB, "out", &heard), OFFLOAD_OK);
    for (int i = 1; i <= 100; i++) {
        const float values[4] = {(float)i, 1, 1, 1};
        CU_ASSERT_EQUAL(offload_stream_push(heard.stream, NULL, values), OFFLOAD_OK);
        CU_ASSERT(heard.matrix == i && heard.value == (float)i + 3);
        CU_ASSERT(refused(offload_stream_push(heard.stream, &three, values), "float32 (4,)"));
    }
    CU_ASSERT_EQUAL(heard.meddling, OFFLOAD_INVALID);
    CU_ASSERT_EQUAL(offload_stream_close(heard.stream), OFFLOAD_OK);
    CU_ASSERT(heard.totals.live && heard.totals.frames == 100 && heard.totals.p50_us > 0);
    CU_ASSERT_EQUAL(count_lines("out/results.csv"), 101);
}

static void frames_may_bring_their_forms(void)
{
    Heard heard = {0};
    CU_ASSERT_EQUAL_FATAL(
        open_stream("rounds = { formula = \"sum(sum(x, axis=0))\"; inputs = { x = \"-\"; }; };",
                    NULL, &heard),
        OFFLOAD_OK);
    offload_array form = three;
    CU_ASSERT(refused(offload_stream_push(heard.stream, NULL, frame), "push a form"));
    CU_ASSERT(offload_stream_push(heard.stream, &form, frame) == OFFLOAD_OK && heard.value == 6);
    form.shape[0] = 4;
    CU_ASSERT(offload_stream_push(heard.stream, &form, frame) == OFFLOAD_OK && heard.value == 10);
    form.strides = (int64_t[]){4};
    CU_ASSERT(refused(offload_stream_push(heard.stream, &form, frame), "C order"));
    CU_ASSERT_EQUAL(offload_stream_close(heard.stream), OFFLOAD_OK);
}

static void a_stream_that_has_ended_repeats_why(void)
{
    Heard heard = {.stop_at = 1};
    CU_ASSERT_EQUAL_FATAL(open_stream(RAW_JOB, NULL, &heard), OFFLOAD_OK);
    for (int i = 0; i < 2; i++)
        CU_ASSERT(
            failed_with(offload_stream_push(heard.stream, NULL, frame), OFFLOAD_STOPPED, "stop"));
    CU_ASSERT(offload_stream_close(heard.stream) == OFFLOAD_STOPPED && heard.answers == 1);
}

static void a_job_that_is_not_live_writes_nothing(void)
{
    static const char *const jobs[] = {"rounds = { formula = \"round_number\"; };",
                                       "gemm = { m = 2; n = 2; k = 2; };"};
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        Heard heard = {0};
        CU_ASSERT(refused(open_stream(jobs[i], "never", &heard), "no live input"));
        CU_ASSERT(!heard.stream && heard.errors == 1 && access("never", F_OK) != 0);
    }
}

static void a_network_answers_frames(void)
{
    Heard heard = {0};
    write_file("data.csv", "a,b,c,kind\n0,0,1,0\n1,1,0,1\n0,1,1,0\n1,0,0,1\n");
    CU_ASSERT_EQUAL_FATAL(open_stream("mlp = { layers = [3, 2]; epochs = 1; predict = \"-\"; "
                                      "train = { file = \"data.csv\"; label = \"kind\"; }; };",
                                      "network", &heard),
                          OFFLOAD_OK);
    CU_ASSERT(offload_stream_push(heard.stream, &three, frame) == OFFLOAD_OK && heard.answers == 1);
    const offload_array two = {.dtype = OFFLOAD_FLOAT32, .rank = 1, .shape = {2}};
    CU_ASSERT(refused(offload_stream_push(heard.stream, &two, frame), "frame 2: "));
    CU_ASSERT(refused(offload_stream_close(heard.stream), "takes 3 inputs"));
}

static void a_forked_child_cannot_push(void)
{
    Heard heard = {0};
    CU_ASSERT_EQUAL_FATAL(open_stream(RAW_JOB, NULL, &heard), OFFLOAD_OK);
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(
            !failed_with(offload_stream_push(heard.stream, NULL, frame), OFFLOAD_FAILED, "fork") ||
            !failed_with(offload_stream_close(heard.stream), OFFLOAD_FAILED, "fork"));
    }
    int status = -1;
    CU_ASSERT(waitpid(child, &status, 0) == child && status == 0);
    CU_ASSERT(offload_stream_push(heard.stream, NULL, frame) == OFFLOAD_OK && heard.value == 10);
    CU_ASSERT_EQUAL(offload_stream_close(heard.stream), OFFLOAD_OK);
}

int main(void)
{
    if (!enter_scratch_folder())
        return 1;
    const int status = RUN_TESTS(
        TEST(each_frame_is_answered_and_recorded), TEST(frames_may_bring_their_forms),
        TEST(a_stream_that_has_ended_repeats_why), TEST(a_job_that_is_not_live_writes_nothing),
        TEST(a_network_answers_frames), TEST(a_forked_child_cannot_push));
    leave_scratch_folder();
    return status;
}
