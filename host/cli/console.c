#include "console.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <unistd.h>

Console console;

/* The errno of the first write to stdout that failed. */
static atomic_int write_error;

void console_start(void)
{
    /* A closed stream's number would go to the next file opened, and its output into that file.
     * Opened for reading, the stand-in still makes writes fail. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            break;
    }
    if (!plain_streams_install())
        _exit(console_out_of_memory());
    /* Passing the limit on file size is then an error like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    /* A closed pipe is then a failed write, and the run ends in order. Blocking the signal, unlike
     * ignoring it, also holds against a handler that an OpenCL driver installs. */
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
}

bool console_is_writable(void)
{
    if (!write_error && ferror_unlocked(stdout))
        write_error = errno ? errno : EIO;
    return !write_error;
}

bool console_lost_its_reader(void)
{
    return write_error == EPIPE;
}

bool console_flush(void)
{
    if (console_is_writable())
        fflush(stdout);
    return console_is_writable();
}

int console_finish(int status)
{
    progress_erase();
    if (console_flush())
        return status;
    fprintf(stderr, "offload: error: cannot write to stdout: %s\n", strerror(write_error));
    return status == OFFLOAD_INVALID ? OFFLOAD_INVALID : OFFLOAD_FAILED;
}

bool console_write(const char *bytes, size_t length, void *context)
{
    (void)context;
    fwrite(bytes, 1, length, stdout);
    return console_is_writable();
}

void console_json(const offload_event *event)
{
    offload_event_write_json(event, console_write, NULL);
}

void console_notice(const char *notice)
{
    if (console.quiet)
        return;
    progress_erase();
    fflush(stdout);
    fprintf(stderr, "offload: %s\n", notice);
}

int console_error(const offload_error *error)
{
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    const int status = (int)error->status;
    if (console.divert)
        console.divert(error);
    if (console.divert || atomic_flag_test_and_set(&reported))
        return status;
    progress_erase();
    fflush(stdout);
    fputs("offload: error: ", stderr);
    if (error->file && error->line)
        fprintf(stderr, "%s:%d: ", error->file, error->line);
    else if (error->file && !strstr(error->message, error->file))
        fprintf(stderr, "%s: ", error->file);
    if (error->setting)
        fprintf(stderr, "%s: ", error->setting);
    fprintf(stderr, "%s\n", error->message);
    if (console.json)
        console_json(&(offload_event){.kind = OFFLOAD_EVENT_ERROR, .error = error});
    return status;
}

bool console_take_event(const offload_event *event)
{
    if (event->kind == OFFLOAD_EVENT_NOTICE)
        console_notice(event->notice);
    else if (event->kind == OFFLOAD_EVENT_ERROR)
        console_error(event->error);
    else if (console.json && event->kind != OFFLOAD_EVENT_PROGRESS)
        console_json(event);
    else
        return event->kind == OFFLOAD_EVENT_PROGRESS;
    return true;
}

int console_check(offload_status status)
{
    return status == OFFLOAD_OK ? 0 : console_error(offload_last_error());
}

int console_out_of_memory(void)
{
    return console_error(&(offload_error){.status = OFFLOAD_FAILED, .message = "out of memory"});
}

int console_misuse(const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return console_error(&(offload_error){.status = OFFLOAD_INVALID, .message = message});
}

void console_stopped(int status, const char *message)
{
    if (console.divert)
        return;
    progress_erase();
    fprintf(stderr, "offload: %s\n", message);
    const offload_error error = {.status = (offload_status)status, .message = message};
    if (console.json && console_is_writable())
        console_json(&(offload_event){.kind = OFFLOAD_EVENT_ERROR, .error = &error});
    console_flush();
}
