/* The command's life: its arguments, the other ranks, and how it is stopped. */
#ifndef OFFLOAD_CLI_COMMAND_H
#define OFFLOAD_CLI_COMMAND_H

#include "console.h"

/* arguments.c. Options may come before or after the operands. */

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

/* launch.c. Under mpirun or srun, rank 0 speaks for all, and the others only compute. */

/* Before anything is printed. */
void launch_start(void);
/* Joins the other ranks, if there are any. `status` is that of parsing the arguments. */
int launch_join(const Arguments *arguments, int status);

bool launch_follows(void);
/* For a command that the other ranks take no part in. */
void launch_tell_of_idle_ranks(const char *command);

/* Once everything is printed, since a launcher kills all ranks when one exits with an error. Gives
 * every rank the leader's status. */
int launch_finish(int status);

/* stop.c. SIGHUP, SIGINT, SIGTERM and SIGUSR1 end a run within two seconds, wherever it is. So does
 * a failure of another device or rank. */

/* Call it first, on the main thread, so that every later thread leaves these signals alone. */
void stop_watch(char *const *argv);

/* The job to abandon if it does not stop by itself; NULL before that job is freed. */
void stop_set_job(offload_job *job);
/* The cluster to watch, and to pass a signal on to; NULL before it is freed. */
void stop_set_cluster(offload_cluster *cluster);
/* Takes the signal that another rank got as this one's, if that is what stopped the run. */
void stop_adopt(const offload_error *stopped);
/* The run has started. It decides what the user is told to do next. */
void stop_set_started(bool resumable);

/* The signal that has asked for a stop, or 0. */
int stop_signal(void);
/* Says that the run was stopped, and how to continue it. Returns the exit status. */
int stop_report(void);
/* The same when stdout is a pipe that its reader has closed. */
int stop_for_lost_reader(bool cut_short);

/* bus_error.c: touching a mapped file that has shrunk, or whose disk has failed, raises SIGBUS */

/* From then on the lost pages read as zeros, so that the run can end in order. It must be stopped
 * at its next event once bus_error_happened says so. */
void bus_error_install(void);
bool bus_error_happened(void);
/* Reports it as an error that names the file, and returns the exit status. */
int bus_error_report(void);
/* For another thread of a rank that follows, which gets no events. Its reader waits for this, so
 * that nothing computed from the zeros is accepted. */
void bus_error_tell_leader(void);

#endif
