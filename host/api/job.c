/* Jobs, and streams that push frames to a live one. */
#include "api/handles.h"
#include "commands/commands.h"
#include "core/process.h"

#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>

struct offload_job {
    Job job;
    Cancellation cancellation;
};

static offload_job *allocate_job(void)
{
    offload_job *job = malloc(sizeof *job);
    if (job)
        *job = (offload_job){.cancellation.lock = PTHREAD_MUTEX_INITIALIZER};
    return job;
}

static offload_status hand_over(Status status, offload_job *made, offload_job **job)
{
    if (status == STATUS_OK)
        *job = made;
    else
        offload_job_free(made);
    return public_status(status);
}

offload_status offload_job_open(const char *path, offload_job **job)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(job);
    REQUIRE(path);
    offload_job *made = allocate_job();
    return hand_over(made ? job_open(path, &made->job) : FAIL_NO_MEMORY(), made, job);
}

offload_status offload_job_from_formula(const char *text, const char *result_file,
                                        offload_job **job)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(job);
    REQUIRE(text);
    if (result_file && !*result_file)
        return public_status(FAIL(STATUS_INVALID, "the name of the file to save to is empty"));
    offload_job *made = allocate_job();
    return hand_over(made ? job_from_formula(text, result_file, &made->job) : FAIL_NO_MEMORY(),
                     made, job);
}

void offload_job_free(offload_job *job)
{
    if (job)
        job_free(&job->job);
    free(job);
}

offload_status offload_job_add_input(offload_job *job, const char *name, const char *value)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    REQUIRE(name);
    REQUIRE(value);
    return public_status(job_add_input(&job->job, name, value));
}

offload_status offload_job_set(offload_job *job, const char *path, const char *value)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    REQUIRE(path);
    REQUIRE(value);
    return public_status(parse_override(job->job.root, path, value));
}

static offload_status perform(Command *command, const offload_job *job,
                              const offload_options *options, offload_listener *listener,
                              void *context)
{
    Cancellation *cancellation = job ? (Cancellation *)&job->cancellation : NULL;
    return public_status(
        command_perform(command, job ? &job->job : NULL, cancellation, options, listener, context));
}

offload_status offload_job_run(const offload_job *job, const offload_options *options,
                               offload_listener *listener, void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    return perform(command_run, job, options, listener, context);
}

offload_status offload_job_compare(const offload_job *job, const offload_options *options,
                                   offload_listener *listener, void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    return perform(command_compare, job, options, listener, context);
}

void offload_job_abandon(offload_job *job)
{
    if (job)
        command_abandon(&job->cancellation);
}

offload_status offload_job_plan(const offload_job *job, const offload_options *options,
                                offload_listener *listener, void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    return perform(command_plan, job, options, listener, context);
}

offload_status offload_tune(const offload_job *job, const offload_options *options,
                            offload_listener *listener, void *context)
{
    DEFAULT_FLOAT_MODE;
    return perform(command_tune, job, options, listener, context);
}

offload_status offload_job_emit(const offload_job *job, const char *target, offload_writer *writer,
                                void *context)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(job);
    REQUIRE(target);
    REQUIRE(writer);
    SCOPED_TEXT source = {0};
    Status status = command_emit(&job->job, target, &source);
    if (status == STATUS_OK && !writer(source.data, source.length, context))
        status = FAIL(STATUS_FAILED, "the writer refused the source");
    return public_status(status);
}

/* A stream's job runs on a thread of its own, as it would on stdin, and that thread and the
 * caller's take turns: only one of them is ever at work. */

/* A small frame is answered sooner than a sleeping thread wakes. */
#define SPIN_SECONDS 200e-6

struct offload_stream {
    offload_job job;
    offload_options options;
    offload_listener *listener;
    void *context;

    pthread_t thread;
    unsigned forks_at_start;
    sem_t jobs_turn, callers_turn;
    bool caller_waits;

    FrameFeed feed;
    const Tensor *raw; /* the form that the job gives its frames, or NULL */
    Tensor frame;
    bool closing, ended;
    Error outcome; /* once it has ended */
};

static void await_turn(sem_t *turn)
{
    for (const double deadline = clock_seconds() + SPIN_SECONDS; clock_seconds() < deadline;) {
        if (sem_trywait(turn) == 0)
            return;
        sched_yield();
    }
    while (sem_wait(turn) != 0)
        continue; /* a signal's handler has run */
}

static FrameOutcome take_frame(void *context, const Tensor *raw, Tensor *frame)
{
    offload_stream *stream = context;
    stream->raw = raw;
    sem_post(&stream->callers_turn);
    await_turn(&stream->jobs_turn);
    *frame = stream->frame;
    return stream->closing ? FRAME_END : FRAME_READY;
}

static void *run_stream(void *context)
{
    offload_stream *stream = context;
    await_turn(&stream->jobs_turn);
    if (offload_job_run(&stream->job, &stream->options, stream->listener, stream->context))
        stream->outcome = *error_last();
    stream->ended = true;
    sem_post(&stream->callers_turn);
    return NULL;
}

/* Lets the job work until it wants a frame, or ends. One that has failed keeps giving its error. */
static Status give_turn(offload_stream *stream)
{
    if (!stream->ended) {
        stream->caller_waits = true;
        sem_post(&stream->jobs_turn);
        await_turn(&stream->callers_turn);
        stream->caller_waits = false;
        if (stream->ended)
            pthread_join(stream->thread, NULL);
    }
    return stream->outcome.status == STATUS_OK ? STATUS_OK : fail_with(&stream->outcome);
}

static Status start(offload_stream *stream, const offload_job *job, const offload_options *options)
{
    TRY(job_copy(&job->job, &stream->job.job));
    if (options)
        TRY(options_copy(options, &stream->options));
    stream->feed = (FrameFeed){take_frame, stream};
    stream->options.feed = &stream->feed;
    stream->options.cluster = NULL;
    if (!thread_start(&stream->thread, run_stream, stream))
        return FAIL(STATUS_FAILED, "cannot start a thread for the stream; raise ulimit -u");
    return give_turn(stream);
}

static void free_stream(offload_stream *stream)
{
    sem_destroy(&stream->jobs_turn);
    sem_destroy(&stream->callers_turn);
    options_clear(&stream->options);
    job_free(&stream->job.job);
    free(stream);
}

offload_status offload_stream_open(const offload_job *job, const offload_options *options,
                                   offload_listener *listener, void *context,
                                   offload_stream **stream)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE_PLACE(stream);
    REQUIRE(job);
    offload_stream *made = malloc(sizeof *made);
    if (!made)
        return public_status(FAIL_NO_MEMORY());
    *made = (offload_stream){.job.cancellation.lock = PTHREAD_MUTEX_INITIALIZER,
                             .listener = listener,
                             .context = context,
                             .forks_at_start = fork_count()};
    sem_init(&made->jobs_turn, 0, 0);
    sem_init(&made->callers_turn, 0, 0);
    const Status status = start(made, job, options);
    if (status == STATUS_OK)
        *stream = made;
    else
        free_stream(made);
    return public_status(status);
}

static Status check_caller(const offload_stream *stream)
{
    if (stream->forks_at_start != fork_count())
        return FAIL(STATUS_FAILED, "the stream stayed with the parent at a fork; open another");
    if (stream->caller_waits)
        return FAIL(STATUS_INVALID, "a stream's listener cannot push to it or close it");
    return STATUS_OK;
}

static Status describe_frame(const Tensor *raw, const offload_array *form, Tensor *frame)
{
    if (!form && !raw)
        return FAIL(STATUS_INVALID, "the job gives its frames no dtype and shape; push a form");
    if (form && form->strides)
        return FAIL(STATUS_INVALID, "a frame is in C order; copy it so, and leave out its strides");
    if (form)
        TRY(tensor_of_form(form, frame));
    if (form && raw && (frame->dtype != raw->dtype || !shape_equal(&frame->shape, &raw->shape)))
        return FAIL(STATUS_INVALID,
                    "the frame is %s %s, but the job takes %s %s; push one of those",
                    dtype_name(frame->dtype), shape_text(&frame->shape).text,
                    dtype_name(raw->dtype), shape_text(&raw->shape).text);
    if (raw)
        *frame = *raw;
    frame->kind = STORAGE_HOST;
    return STATUS_OK;
}

static Status push(offload_stream *stream, const offload_array *form, const void *elements)
{
    TRY(check_caller(stream));
    if (!stream->ended)
        TRY(describe_frame(stream->raw, form, &stream->frame));
    stream->frame.data = (void *)elements;
    return give_turn(stream);
}

offload_status offload_stream_push(offload_stream *stream, const offload_array *form,
                                   const void *elements)
{
    DEFAULT_FLOAT_MODE;
    REQUIRE(stream);
    REQUIRE(elements);
    return public_status(push(stream, form, elements));
}

offload_status offload_stream_close(offload_stream *stream)
{
    DEFAULT_FLOAT_MODE;
    if (!stream)
        return OFFLOAD_OK;
    Status status = check_caller(stream);
    if (status == STATUS_OK) {
        stream->closing = true;
        status = give_turn(stream);
        free_stream(stream);
    }
    return public_status(status);
}
