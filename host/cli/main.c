/* The commands, and their help. */
#include "command.h"
#include "show.h"

#include <stdlib.h>
#include <unistd.h>

/* Gives the job NAME=VALUE. */
static int give_pair(offload_job *job, const char *pair,
                     offload_status (*give)(offload_job *job, const char *name, const char *value))
{
    char *name = strndup(pair, strcspn(pair, "="));
    const int status =
        name ? console_check(give(job, name, strchr(pair, '=') + 1)) : console_out_of_memory();
    free(name);
    return status;
}

/* The first half of a command checks its operands, and makes its job if it has one. */

static int open_job_file(const Arguments *arguments, const char *command, offload_job **job)
{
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
    return console_check(offload_job_open(arguments->operands[0], job));
}

static int open_optional_job(const Arguments *arguments, const char *command, offload_job **job)
{
    if (arguments->operand_count)
        return open_job_file(arguments, command, job);
    if (arguments->override_count || arguments->result_file)
        return console_misuse("%s takes no -o, and --set only with a job file", command);
    return 0;
}

static int open_no_job(const Arguments *arguments, const char *command, offload_job **job)
{
    (void)job;
    if (!arguments->operand_count && !arguments->override_count && !arguments->result_file)
        return 0;
    return console_misuse(
        "%s takes no job, --set or -o%s", command,
        strcmp(command, "selftest") == 0
            ? "; choose the device with --device, and a folder for the report with --out"
            : "");
}

static int open_job_to_emit(const Arguments *arguments, const char *command, offload_job **job)
{
    if (!arguments->target || arguments->operand_count != 1)
        return console_misuse("emit takes a target and one job file, as in offload emit --target "
                              "opencl examples/round.cfg");
    if (arguments->result_file || console.json)
        return console_misuse("emit prints source, and takes neither -o nor --json; send it to a "
                              "file with > kernel.cl");
    return open_job_file(arguments, command, job);
}

static int add_input(offload_job *job, const char *operand)
{
    const char *equals = strchr(operand, '=');
    if (!equals && access(operand, F_OK) == 0)
        return console_misuse("the input %s needs a name, as in x=%s; if the shell expanded a *, "
                              "put the whole formula in quotes",
                              operand, operand);
    if (!equals || equals == operand || !equals[1])
        return console_misuse("expected an input as NAME=FILE or NAME=NUMBER, not \"%s\"; put the "
                              "whole formula first, in quotes",
                              operand);
    return give_pair(job, operand, offload_job_add_input);
}

static int open_formula(const Arguments *arguments, const char *command, offload_job **job)
{
    if (arguments->operand_count == 0)
        return console_misuse("give a formula and its inputs, as in offload %s \"sum(a * b)\" "
                              "a=a.npy b=b.npy",
                              command);
    int status = console_check(
        offload_job_from_formula(arguments->operands[0], arguments->result_file, job));
    for (int i = 1; status == 0 && i < arguments->operand_count; i++)
        status = add_input(*job, arguments->operands[i]);
    return status;
}

/* The second half does the work. */

typedef struct {
    void (*print)(const offload_event *event);
} Printer;

static bool show_event(const offload_event *event, void *printer)
{
    if (!console_take_event(event))
        ((const Printer *)printer)->print(event);
    return console_flush() && (!stop_signal() || event->kind == OFFLOAD_EVENT_DONE);
}

static int run(const Arguments *arguments, offload_job *job)
{
    return show_job(job, arguments->options, LAYOUT_TABLE);
}

static int eval(const Arguments *arguments, offload_job *job)
{
    return show_job(job, arguments->options, LAYOUT_LINES);
}

static int compare(const Arguments *arguments, offload_job *job)
{
    return show_job(job, arguments->options, LAYOUT_COMPARISON);
}

static int plan(const Arguments *arguments, offload_job *job)
{
    return (int)offload_job_plan(job, arguments->options, show_event, &(Printer){show_plan_event});
}

static int tune(const Arguments *arguments, offload_job *job)
{
    stop_set_started(false);
    return (int)offload_tune(job, arguments->options, show_event, &(Printer){show_tune_event});
}

static int devices(const Arguments *arguments, offload_job *job)
{
    (void)arguments, (void)job;
    offload_device_list *list;
    const int status = console_check(offload_device_list_create(&list));
    if (status != 0)
        return status;
    for (size_t i = 0; console.json && i < offload_device_list_count(list); i++)
        console_json(&(offload_event){.kind = OFFLOAD_EVENT_DEVICE,
                                      .device = offload_device_list_get(list, i)});
    if (!console.json)
        show_devices(list);
    offload_device_list_free(list);
    return 0;
}

static void print_finding(const offload_event *event)
{
    if (event->finding)
        puts(event->finding->line);
}

static int selftest(const Arguments *arguments, offload_job *job)
{
    (void)job;
    stop_set_started(false);
    return (int)offload_selftest(arguments->options, show_event, &(Printer){print_finding});
}

static int emit(const Arguments *arguments, offload_job *job)
{
    const offload_status status = offload_job_emit(job, arguments->target, console_write, NULL);
    return console_is_writable() ? console_check(status) : 0; /* main reports a failed stdout */
}

typedef struct {
    const char *name, *operands;
    int (*open)(const Arguments *arguments, const char *command, offload_job **job);
    int (*work)(const Arguments *arguments, offload_job *job);
    const char *help;
} Command;

/* The first needs no name. */
static const Command commands[] = {
    {"run", "[OPTIONS] JOB.cfg", open_job_file, run, "run a job file: rounds, gemm or mlp"},
    {"eval", "[OPTIONS] FORMULA NAME=FILE...", open_formula, eval,
     "compute one formula on .npy, .npz or CSV files; NAME=2.0 gives a constant"},
    {"compare", "[OPTIONS] JOB.cfg", open_job_file, compare,
     "time the job on every device, and check that the results agree"},
    {"plan", "[OPTIONS] JOB.cfg", open_job_file, plan,
     "check a job, and predict its time, memory and disk on each device, without running it"},
    {"tune", "[OPTIONS] [JOB.cfg]", open_optional_job, tune,
     "measure the devices and their blocks, and remember them"},
    {"devices", "", open_no_job, devices, "list what is here, and why the rest is not"},
    {"selftest", "[OPTIONS]", open_no_job, selftest,
     "check and time a device, for a new board or GPU; --out DIR saves the report"},
    {"emit", "--target opencl JOB.cfg", open_job_to_emit, emit,
     "print the gpu's kernel for the job's formula"},
    {0},
};

static void print_help(void)
{
    enum { HELP_COLUMN = 47 };
    puts("Runs NumPy formulas, matrix products and neural networks on CPU SIMD, an OpenCL GPU\n"
         "or an FPGA.\n\nUsage:");
    for (const Command *command = commands; command->name; command++) {
        const int column = printf("  offload %s %s", command == commands ? "[run]" : command->name,
                                  command->operands);
        print_wrapped(command->help, column, HELP_COLUMN);
    }
    puts("\nOptions:");
    arguments_print_help();
    puts("\nExamples:\n"
         "  offload --device fpga examples/round.cfg\n"
         "  offload --device fpga:sim examples/round.cfg --set rounds.count=8\n"
         "  offload examples/round.cfg --set rounds.count=28 --out results\n"
         "  offload eval \"sum(abs(a * b) ** 2)\" a=a.npy b=b.npy\n"
         "  mpirun -n 4 --bind-to none offload examples/round.cfg\n"
         "\n"
         "Exit status: 0 done; 1 the run failed; 2 the command, job or input is wrong;\n"
         "3 compared devices disagree; 128+N stopped by signal N.");
}

static int run_command(const Command *command, const Arguments *arguments)
{
    if (command->work != run && command->work != eval) { /* only those are shared among ranks */
        if (launch_follows())
            return 0;
        launch_tell_of_idle_ranks(command->name);
    }
    offload_job *job = NULL;
    int status = arguments_refuse_dashes(arguments, command->work == eval);
    if (status == 0)
        status = command->open(arguments, command->name, &job);
    for (int i = 0; status == 0 && i < arguments->override_count; i++)
        status = give_pair(job, arguments->overrides[i], offload_job_set);
    if (status == 0)
        status = command->work(arguments, job);
    offload_job_free(job);
    /* The reasons to stop are a signal and a failed write, which main reports. */
    return status == OFFLOAD_STOPPED ? OFFLOAD_FAILED : status;
}

static int dispatch(Arguments arguments)
{
    const char *first = arguments.operand_count ? arguments.operands[0] : NULL;
    if (arguments.help || (first && strcmp(first, "help") == 0)) {
        if (!launch_follows())
            print_help();
        return 0;
    }
    if (arguments.version) {
        if (!launch_follows())
            printf("offload %s\n", offload_version());
        return 0;
    }
    if (arguments.target && !(first && strcmp(first, "emit") == 0))
        return console_misuse("--target belongs to emit; choose where a job runs with --device");
    if (arguments.compare_option && !(first && strcmp(first, "compare") == 0))
        return console_misuse("%s belongs to compare; leave it out", arguments.compare_option);
    ShortText names = {""};
    for (const Command *command = commands; first && command->name; command++) {
        if (strcmp(first, command->name) == 0) {
            arguments.operands++;
            arguments.operand_count--;
            return run_command(command, &arguments);
        }
        names = short_text("%s, %s", names.text, command->name);
    }
    if (first && first[0] != '-' && !strpbrk(first, "./") && access(first, F_OK) != 0)
        return console_misuse("\"%s\" is neither a job file nor a command (%s); see offload --help",
                              first, names.text + 2);
    return run_command(commands, &arguments);
}

int main(int argc, char **argv)
{
    console_start();
    launch_start();
    stop_watch(argv);
    Arguments arguments;
    int status = launch_join(&arguments, arguments_parse(argc, argv, &arguments));
    if (status == 0)
        status = dispatch(arguments);
    arguments_free(&arguments);
    /* A signal that came after the work was done only matters if it cut the output short. */
    const bool written = console_flush();
    if (stop_signal() && (status != 0 || !written))
        _exit(launch_finish(
            stop_report())); /* exit would wait for a blocked stdout, and for drivers */
    if (console_lost_its_reader() && status != OFFLOAD_INVALID) {
        progress_erase();
        return launch_finish(stop_for_lost_reader(status != 0));
    }
    return launch_finish(console_finish(status));
}
