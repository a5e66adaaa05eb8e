#include "command.h"

#include <stdlib.h>
#include <unistd.h>

/* For rank 0 to say why there is no cluster, before this rank's exit has it killed. */
enum { SECONDS_FOR_LEADER = 2 };

static offload_cluster *cluster;

/* A mistake in the arguments, until it is known whose it is to report. */
static char held_message[2048];
static offload_error held = {.message = held_message};

static void hold_error(const offload_error *error)
{
    snprintf(held_message, sizeof held_message, "%s", error->message);
    held.status = error->status;
}

static void tell_leader(const offload_error *error)
{
    offload_cluster_fail(cluster, error);
}

bool launch_follows(void)
{
    return offload_cluster_rank(cluster) > 0;
}

void launch_start(void)
{
    if (launch_follows())
        console.divert = hold_error;
}

static void put_words(FILE *out, const char *label, const char *const *words, int count)
{
    for (int i = 0; i < count; i++)
        fprintf(out, "%s %s\n", label, words[i]);
}

/* What to compute and where it goes, but not what with. NULL if memory runs out. */
static char *describe_task(const Arguments *arguments)
{
    char *task = NULL;
    size_t length;
    FILE *out = open_memstream(&task, &length);
    if (!out)
        return NULL;
    const int implied = arguments->operand_count && strcmp(arguments->operands[0], "run") == 0;
    put_words(out, "operand", arguments->operands + implied, arguments->operand_count - implied);
    put_words(out, "--set", arguments->overrides, arguments->override_count);
    fprintf(out, "--out %s\n-o %s\n", arguments->output_folder ? arguments->output_folder : "",
            arguments->result_file ? arguments->result_file : "");
    fclose(out);
    return task;
}

int launch_join(const Arguments *arguments, int status)
{
    char *task = status == 0 ? describe_task(arguments) : NULL;
    const offload_status joined = offload_cluster_join(task, &cluster);
    free(task);
    if (joined != OFFLOAD_OK) {
        if (launch_follows())
            sleep(SECONDS_FOR_LEADER);
        return status ? status : console_check(joined);
    }
    console.divert = launch_follows() ? tell_leader : NULL;
    if (held.status != OFFLOAD_OK)
        console_error(&held);
    offload_options_set_cluster(arguments->options, cluster);
    stop_set_cluster(cluster);
    return status;
}

void launch_tell_of_idle_ranks(const char *command)
{
    if (offload_cluster_size(cluster) > 1)
        console_notice(
            short_text("%s is not shared among ranks, so rank 0 does it alone", command).text);
}

int launch_finish(int status)
{
    if (!cluster)
        return status;
    const offload_status late = offload_cluster_finish(cluster, &status);
    if (late != OFFLOAD_OK && late != OFFLOAD_STOPPED && status == 0) {
        status = console_check(late);
        console_flush();
    }
    stop_set_cluster(NULL);
    offload_cluster_free(cluster);
    cluster = NULL;
    return status;
}
