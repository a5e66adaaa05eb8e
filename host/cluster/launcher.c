#include "cluster/ranks.h"

#include "core/process.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNKNOWN (-1)
/* From here on, Slurm's numbers stand for a batch script, an interactive shell and the like. */
#define FIRST_SPECIAL_STEP 0xfffffff0LL

typedef struct {
    const char *name, *rank_variable, *count_variable, *remedy;
} Launcher;

#define USE_OWN_LAUNCHER "Use the mpirun of the MPI that offload was built with"

enum { OPEN_MPI, PMI, SLURM, PMIX };

/* mpirun comes first: inside a Slurm job, its ranks inherit the variables of its daemons' step. */
static const Launcher launchers[] = {
    [OPEN_MPI] = {"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                  USE_OWN_LAUNCHER},
    [PMI] = {"a PMI launcher", "PMI_RANK", "PMI_SIZE", USE_OWN_LAUNCHER ", or srun --mpi=pmix"},
    [SLURM] = {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS",
               "Give srun --mpi=pmix (srun --mpi=list shows the choices), or use mpirun"},
    [PMIX] = {"a PMIx launcher", "PMIX_RANK", NULL, USE_OWN_LAUNCHER},
};

static long long number_in(const char *variable)
{
    const char *text = variable ? environment_get(variable) : NULL;
    if (!text)
        return UNKNOWN;
    char *end;
    const long long number = strtoll(text, &end, 10);
    return end != text && !*end && number >= 0 ? number : UNKNOWN;
}

/* Steps started from an `srun --pty` shell inherit its variable, but not its terminal. */
static bool is_in_slurm_shell(void)
{
    return number_in("SLURM_STEP_ID") >= FIRST_SPECIAL_STEP ||
           (environment_get("SLURM_PTY_PORT") && (isatty(STDIN_FILENO) || isatty(STDERR_FILENO)));
}

/* NULL unless one started this process among others, or may have. */
static const Launcher *find_launcher(void)
{
    const char *wanted = environment_get("OFFLOAD_MPI");
    if (wanted && strcmp(wanted, "0") == 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const Launcher *launcher = &launchers[i];
        const long long count = number_in(launcher->count_variable);
        if (number_in(launcher->rank_variable) == UNKNOWN ||
            (launcher->count_variable && count == UNKNOWN))
            continue;
        return count == 0 || count == 1 || (i == SLURM && is_in_slurm_shell()) ? NULL : launcher;
    }
    return NULL;
}

bool ranks_were_launched(int *rank)
{
    const Launcher *launcher = find_launcher();
    if (rank)
        *rank = launcher ? (int)number_in(launcher->rank_variable) : 0;
    return launcher != NULL;
}

Status launcher_check_count(int seen_by_mpi)
{
    const Launcher *launcher = find_launcher();
    if (!launcher || !launcher->count_variable || seen_by_mpi > 1)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "%s started %lld ranks, but MPI sees only one, so each would run the whole job. "
                "%s; " RUN_ALONE,
                launcher->name, number_in(launcher->count_variable), launcher->remedy);
}
