/* The commands. Each finds its own operands, without its name, in the arguments. */
#ifndef OFFLOAD_CLI_COMMANDS_H
#define OFFLOAD_CLI_COMMANDS_H

#include "arguments.h"

int command_run(const Arguments *arguments);
int command_eval(const Arguments *arguments);
int command_compare(const Arguments *arguments);
int command_plan(const Arguments *arguments);
int command_tune(const Arguments *arguments);
int command_devices(const Arguments *arguments);
int command_selftest(const Arguments *arguments);
int command_emit(const Arguments *arguments);

/* Opens the one job file that a command takes. */
int open_job_operand(const Arguments *arguments, const char *command, offload_job **job);

#endif
