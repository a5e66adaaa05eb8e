/* Pushes so many frames to a stream: pusher COUNT */
#include <offload.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    static const float frame[1024];
    const offload_array form = {.dtype = OFFLOAD_FLOAT32, .rank = 1, .shape = {1024}};
    offload_job *job;
    offload_stream *stream;
    if (count != 2 || offload_job_from_formula("sum(x)", NULL, &job) ||
        offload_job_add_input(job, "x", "-") || offload_stream_open(job, NULL, NULL, NULL, &stream))
        return 1;
    for (long left = strtol(arguments[1], NULL, 10); left > 0; left--)
        offload_stream_push(stream, &form, frame);
    offload_job_free(job);
    return (int)offload_stream_close(stream);
}
