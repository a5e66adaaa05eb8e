/* A user's program: run_job DEVICE JOB.cfg prints the job's events as JSON Lines. */
#include <offload.h>
#include <stdio.h>

static bool write_text(const char *text, size_t length, void *stream)
{
    return fwrite(text, 1, length, stream) == length;
}

static bool print_event(const offload_event *event, void *stream)
{
    return offload_event_write_json(event, write_text, stream) == OFFLOAD_OK;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return OFFLOAD_INVALID;
    offload_options *options = NULL;
    offload_job *job = NULL;
    offload_status status = offload_options_create(&options);
    if (status == OFFLOAD_OK)
        status = offload_options_set(options, "device", argv[1]);
    if (status == OFFLOAD_OK)
        status = offload_job_open(argv[2], &job);
    if (status == OFFLOAD_OK)
        status = offload_job_run(job, options, print_event, stdout);
    if (status != OFFLOAD_OK)
        fprintf(stderr, "%s\n", offload_last_error()->message);
    offload_job_free(job);
    offload_options_free(options);
    return status;
}
