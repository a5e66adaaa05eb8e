/* The command under mpirun or srun: rank 0 speaks for all, and the others only compute. */
#ifndef OFFLOAD_CLI_LAUNCH_H
#define OFFLOAD_CLI_LAUNCH_H

#include "arguments.h"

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

#endif
