/* The command's two streams: data on stdout; notices and errors on stderr. */
#ifndef OFFLOAD_CLI_CONSOLE_H
#define OFFLOAD_CLI_CONSOLE_H

#include "offload.h"

typedef struct {
    bool json, quiet;
    /* On a rank that does not speak for itself: takes each error instead of the streams. */
    void (*_Atomic divert)(const offload_error *error);
} Console;

extern Console console;

void console_start(void);
/* Flushes stdout. Returns `status`, or 1 after an error message if any data could not be written.
 */
int console_finish(int status);

/* Whether stdout has taken everything so far. */
bool console_is_writable(void);
bool console_lost_its_reader(void);
bool console_flush(void);
void console_json(const offload_event *event);
void console_notice(const char *notice);
/* Shows a notice or an error, and under --json any event. False if it is still to be shown. */
bool console_take_event(const offload_event *event);

/* These report the command's first error, as an event too under --json, and return its exit status.
 */
int console_error(const offload_error *error);
int console_library_error(void);
int console_misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Like an error, but any thread may call it, and it does not wait for a stdout that has failed. */
void console_stopped(int status, const char *message);

#endif
