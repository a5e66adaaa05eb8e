/* Failure without exits: a function returns a Status, and the thread keeps the message. */
#ifndef OFFLOAD_CORE_STATUS_H
#define OFFLOAD_CORE_STATUS_H

#include <errno.h>
#include <stdbool.h>

/* The first four are the command's exit statuses. */
typedef enum {
    STATUS_OK = 0,
    STATUS_FAILED = 1,    /* the run failed: device, disk, memory */
    STATUS_INVALID = 2,   /* the command, job or input is wrong */
    STATUS_DISAGREED = 3, /* compared devices gave different results */
    STATUS_STOPPED = 4,   /* the caller asked to stop */
} Status;

typedef struct {
    Status status;
    char message[2048]; /* the cause and the remedy; may hold several lines */
    char file[1024];    /* empty where unknown, like `setting` */
    char setting[256];
    int line;       /* 0 where unknown */
    bool no_memory; /* the cause, which is never the fault of the input */
} Error;

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        const Status tried = (call);                                                               \
        if (tried != STATUS_OK)                                                                    \
            return tried;                                                                          \
    } while (0)

/* Replaces this thread's error, and evaluates to `status`. The arguments may point into the old
 * error. A macro, so that compilers and analysers see which status is returned. */
#define FAIL(status, ...) (error_set(status, __VA_ARGS__), (Status)(status))
#define FAIL_NO_MEMORY() (error_set_no_memory(), STATUS_FAILED)
/* Like FAIL, with ": " and the text of errno appended. ENOMEM always gives STATUS_FAILED. */
#define FAIL_ERRNO(status, ...)                                                                    \
    (error_set_errno(status, __VA_ARGS__), errno == ENOMEM ? STATUS_FAILED : (Status)(status))
/* Like FAIL with STATUS_INVALID, to blame the input for the last error. It leaves an error alone
 * whose cause is a lack of memory. */
#define FAIL_BLAMING_INPUT(...)                                                                    \
    (error_last()->no_memory ? STATUS_FAILED : FAIL(STATUS_INVALID, __VA_ARGS__))

void error_set(Status status, const char *format, ...) PRINTF_LIKE(2);
void error_set_errno(Status status, const char *format, ...) PRINTF_LIKE(2);
void error_set_no_memory(void);

/* Puts "context: " in front of the message, as an error travels up. */
void error_add_context(const char *format, ...) PRINTF_LIKE(1);

/* Adds to the end of the message. */
void error_append(const char *format, ...) PRINTF_LIKE(1);

/* Fills in the parts of the place that are still unknown. NULL and 0 leave a part alone. */
void error_locate(const char *file, int line, const char *setting);

/* This thread's error. */
Error *error_last(void);

/* Fails with an error that was kept, or that another thread had. */
static inline Status fail_with(const Error *error)
{
    *error_last() = *error;
    return error->status;
}

/* Where a setting was given, for errors. */
typedef struct {
    const char *file, *setting; /* or NULL */
    int line;
} Place;

/* Gives a failure this place, unless it has one. A setting from the command line has no file or
 * line, and must not borrow another's. */
static inline Status status_at(Status status, const Place *place)
{
    if (status != STATUS_OK && !error_last()->setting[0])
        error_locate(place->file, place->line, place->setting);
    return status;
}

/* Called between the steps of long work, to show progress or to stop it. Any status but STATUS_OK
 * ends the work, and is passed on. Zeroed, it does nothing. */
typedef struct {
    Status (*call)(void *context);
    void *context;
} Poll;

static inline Status poll_caller(Poll poll)
{
    return poll.call ? poll.call(poll.context) : STATUS_OK;
}

#endif
