/* The command's two streams: data on stdout; notices and errors on stderr. */
#ifndef OFFLOAD_CLI_CONSOLE_H
#define OFFLOAD_CLI_CONSOLE_H

#include "offload.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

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
/* An offload_writer for stdout. */
bool console_write(const char *bytes, size_t length, void *context);
void console_json(const offload_event *event);
void console_notice(const char *notice);
/* Shows a notice or an error, and under --json any event. Progress is not shown. False if the event
 * is still to be printed. */
bool console_take_event(const offload_event *event);

/* These report the command's first error, as an event too under --json, and return its exit status.
 */
int console_error(const offload_error *error);
/* The library's last error, unless `status` is OFFLOAD_OK. */
int console_check(offload_status status);
int console_out_of_memory(void);
int console_misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Like an error, but any thread may call it, and it does not wait for a stdout that has failed. */
void console_stopped(int status, const char *message);

/* plain_stream.c: streams that cannot command a terminal, whatever users' text goes to them */

/* Replaces stdout and stderr by streams that spell each byte of a control character as in \x1b.
 * Newlines and tabs pass. False if memory runs out. */
bool plain_streams_install(void);

/* Whether those streams would change the text. */
bool has_control_character(const char *text);

/* Prints a name or a cell, which must stay on its line, so a newline is spelt out too. */
void print_on_one_line(const char *text);

/* progress.c: a bar on stderr if that is a terminal, and otherwise an occasional line */

/* Call it as often as you like, with stdout flushed. A short run shows nothing. */
void progress_show(const offload_progress *progress);
/* Takes the bar off the screen, before anything else is written there. */
void progress_erase(void);
/* The same, if stdout is a terminal too. */
void progress_erase_for_stdout(void);

/* values.c: numbers, arrays and shapes, written for people */

/* Text that is passed by value: printf("%s", seconds_text(1e-3).text). */
typedef struct {
    char text[256];
} ShortText;

/* What does not fit is cut off. */
ShortText short_text(const char *format, ...) __attribute__((format(printf, 1, 2)));
ShortText number_text(offload_dtype dtype, const void *element);
/* As Python prints it: "(3,)", "(2, 3)". */
ShortText tuple_text(int rank, const int64_t *shape);
ShortText bytes_text(double bytes);
ShortText seconds_text(double seconds);
/* In GB/s, with at least two significant digits. */
ShortText rate_text(uint64_t bytes, double seconds);
/* Its id, and its mark. */
ShortText device_text(const offload_device_info *device);
/* What follows a device's name or figures: " (emulated)", " (simulated)" or nothing. */
const char *device_mark(const offload_device_info *device);
/* The same after a figure from the host's clock, which is no simulated one. */
const char *wall_time_mark(const offload_device_info *device);
/* What bounds a modelled time. */
const char *bound_name(const offload_model *model);

/* The room that nearly every number of this type fits in. */
int number_width(offload_dtype dtype);
/* The real part of an element for `part` 0, and the imaginary for 1. */
long double number_part(offload_dtype dtype, const void *element, int part);
/* A NaN's sign means nothing, so it is not shown. */
double unsigned_nan(double value);

/* Right-aligns a single number in `width`. An array shows only the ends of its long axes. */
void print_value(const offload_value *value, int width);
void print_count(uint64_t count, int width);
/* Ends a line that has reached `column` with text whose lines all start at `indent`. */
void print_wrapped(const char *text, int column, int indent);

static inline int wider(int width, const char *text)
{
    return (int)strlen(text) > width ? (int)strlen(text) : width;
}

#endif
