/* offload run JOB.cfg, and offload compare JOB.cfg */
#include "commands.h"

#include "console.h"
#include "show_job.h"

int open_job_operand(const Arguments *arguments, const char *command, offload_job **job)
{
    const int status = arguments_refuse_dashes(arguments, 0);
    if (status != 0)
        return status;
    if (arguments->operand_count == 0)
        return console_misuse("name a job file, as in offload %s examples/round.cfg; "
                              "offload --help lists the commands",
                              command);
    if (arguments->operand_count > 1)
        return console_misuse("%s takes one job file, but \"%s\" follows it; to change a setting, "
                              "use --set PATH=VALUE",
                              command, arguments->operands[1]);
    if (arguments->result_file)
        return console_misuse("-o belongs to eval; give a job's output folder with --out DIR");
    return offload_job_open(arguments->operands[0], job) ? console_library_error() : 0;
}

static int show_job_file(const char *command, const Arguments *arguments, Layout layout)
{
    offload_job *job = NULL;
    int status = open_job_operand(arguments, command, &job);
    if (status == 0)
        status = show_job(job, arguments, layout);
    offload_job_free(job);
    return status;
}

int command_run(const Arguments *arguments)
{
    return show_job_file("run", arguments, LAYOUT_TABLE);
}

int command_compare(const Arguments *arguments)
{
    return show_job_file("compare", arguments, LAYOUT_COMPARISON);
}
