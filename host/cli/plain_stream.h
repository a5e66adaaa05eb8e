/* Streams that cannot command a terminal, whatever names and cells of users' are printed to them.
 */
#ifndef OFFLOAD_CLI_PLAIN_STREAM_H
#define OFFLOAD_CLI_PLAIN_STREAM_H

#include <stdbool.h>
#include <stddef.h>

/* Replaces stdout and stderr by streams that spell each byte of a control character as in \x1b.
 * Newlines and tabs pass. False if memory runs out. */
bool plain_streams_install(void);

/* Whether those streams would change the text. */
bool has_control_character(const char *text);

/* Prints a name or a cell, which must stay on its line, so a newline is spelt out too. */
void print_on_one_line(const char *text);

#endif
