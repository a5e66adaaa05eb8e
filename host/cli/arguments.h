/* The command line, taken apart. Options may come before or after the operands. */
#ifndef OFFLOAD_CLI_ARGUMENTS_H
#define OFFLOAD_CLI_ARGUMENTS_H

#include "offload.h"

/* The strings are argv's. */
typedef struct {
    const char **operands;
    int operand_count;
    const char **overrides; /* PATH=VALUE */
    int override_count;
    const char *output_folder, *result_file, *target;
    const char *compare_option; /* one that was given, of those that only compare takes */
    bool help, version;
    offload_options *options;
} Arguments;

/* Like every function of the command that returns an int, it returns an exit status, and has
 * reported the error. Call arguments_free either way. */
int arguments_parse(int argc, char **argv, Arguments *arguments);
void arguments_free(Arguments *arguments);
void arguments_print_help(void);

/* An unknown word with one dash is kept as an operand, since a formula may start with a minus sign.
 * This refuses such words among the operands from `first` on. */
int arguments_refuse_dashes(const Arguments *arguments, int first);

#endif
