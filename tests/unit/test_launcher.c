/* Telling from the environment whether a launcher started this process among others. */
#include "cluster/ranks.h"
#include "suite.h"

#include <stdlib.h>
#include <string.h>

enum { ALONE = -1 };

#define SBATCH "SLURM_JOB_ID=9 SLURM_NTASKS=4 SLURM_PROCID=0 "
#define SRUN SBATCH "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=3 "

/* Takes "NAME=VALUE NAME=VALUE". */
static void set_environment(const char *settings)
{
    clearenv();
    char name[64], value[64];
    for (int used; sscanf(settings, " %63[^=]=%63s%n", name, value, &used) == 2; settings += used)
        setenv(name, value, 1);
}

static void test_detection(void)
{
    static const struct {
        const char *settings;
        int rank;
    } cases[] = {
        {"", ALONE},
        {"OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_RANK=2", 2},
        {"OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_RANK=2 OFFLOAD_MPI=0", ALONE},
        {"OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_RANK=0 PMIX_RANK=0", ALONE},
        {"OMPI_COMM_WORLD_SIZE=many OMPI_COMM_WORLD_RANK=2", ALONE},
        {"PMI_SIZE=2 PMI_RANK=1", 1},
        {"PMIX_RANK=5", 5},
        {SBATCH, ALONE},
        {SRUN, 3},
        {SRUN "SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0", ALONE},
        {SRUN "SLURM_STEP_ID=4294967290", ALONE},
        {SRUN "OMPI_COMM_WORLD_SIZE=8 OMPI_COMM_WORLD_RANK=6", 6},
        {SRUN "OMPI_COMM_WORLD_SIZE=1 OMPI_COMM_WORLD_RANK=0", ALONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_environment(cases[i].settings);
        int rank;
        const int found = ranks_were_launched(&rank) ? rank : ALONE;
        if (found != cases[i].rank)
            fprintf(stderr, "%s: rank %d\n", cases[i].settings, found);
        CU_ASSERT_EQUAL(found, cases[i].rank);
    }
}

static void test_an_mpi_that_sees_one_rank_is_refused(void)
{
    set_environment(SRUN);
    CU_ASSERT_EQUAL(launcher_check_count(4), STATUS_OK);
    CU_ASSERT_EQUAL(launcher_check_count(1), STATUS_INVALID);
    CU_ASSERT(strstr(error_last()->message, "srun started 4 ranks, but MPI sees only one") != NULL);
    CU_ASSERT(strstr(error_last()->message, "--mpi=pmix") != NULL);
}

/* There is none beside this program. */
static void test_a_missing_plugin_matters_only_under_a_launcher(void)
{
    Ranks *ranks;
    set_environment(SBATCH);
    CU_ASSERT(ranks_join(&ranks) == STATUS_OK && !ranks);
    set_environment(SRUN);
    CU_ASSERT(ranks_join(&ranks) == STATUS_INVALID && !ranks);
    CU_ASSERT(strstr(error_last()->message, "built without MPI") != NULL);
}

int main(void)
{
    return RUN_TESTS(TEST(test_detection), TEST(test_an_mpi_that_sees_one_rank_is_refused),
                     TEST(test_a_missing_plugin_matters_only_under_a_launcher));
}
