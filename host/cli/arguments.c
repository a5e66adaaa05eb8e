#include "command.h"

#include <stdlib.h>

typedef enum {
    LIBRARY,    /* passed on under its own name, like the next two */
    COMPARISON, /* only compare takes it */
    OUTPUT_FOLDER,
    OVERRIDE,
    RESULT_FILE,
    TARGET,
    SUMMARY,
    JSON,
    QUIET,
    HELP,
    VERSION,
} Meaning;

typedef struct {
    const char *name;
    const char *value, *example; /* NULL if it takes none */
    Meaning meaning;
    const char *help; /* NULL if it shares the next option's */
} Option;

/* The one list of options. The help is printed from it, and the man page and the completion read
 * the help. */
static const Option options[] = {
    {"--device", "D", "cpu", LIBRARY,
     "auto (the default), cpu, gpu, fpga, or an id from offload devices; a list, such as "
     "gpu:0,gpu:1,cpu, shares the work or is compared; fpga:sim runs the FPGA's Verilog cycle by "
     "cycle, which is slow"},
    {"--no-emulation", NULL, NULL, LIBRARY,
     "with no GPU or board, fail instead of emulating or simulating one"},
    {"--platform", "NAME", "u250", LIBRARY,
     "the FPGA board's description: a name such as u250, or a path"},
    {"--bitstream", "FILE", "u250.xclbin", LIBRARY,
     "the .xclbin to load on the card, where it is not found by itself"},
    {"--threads", "N", "4", LIBRARY, "CPU threads; the default is every core this process may use"},
    {"--memory", "SIZE", "256MiB", LIBRARY,
     "budget for data buffers on the host: 64MiB, 4G, 1.5GB"},
    {"--device-memory", "SIZE", "256MiB", LIBRARY, "the same on the device"},
    {"--timeout", "SECONDS", "60", LIBRARY, "the longest wait for one launch"},
    {"--set", "PATH=VALUE", "rounds.count=28", OVERRIDE,
     "change one setting of the job; may be repeated"},
    {"--runs", "N", "10", LIBRARY, NULL},
    {"--warmup", "N", "2", LIBRARY,
     "timed and untimed repetitions, for compare, gemm jobs and sweeps"},
    {"--resident", NULL, NULL, COMPARISON, "compare with the inputs left on the device"},
    {"--tolerance", "X", "1e-4", COMPARISON,
     "the agreement that compare asks: 1e-5, or 1e-12 in float64"},
    {"--steps", NULL, NULL, LIBRARY,
     "have plan show the schedule: its passes, products and temporaries"},
    {"--out", "DIR", "results", OUTPUT_FOLDER,
     "write results, saved arrays and models to this folder"},
    {"--resume", NULL, NULL, LIBRARY, "continue the run that is in the output folder"},
    {"-o", "FILE.npy", "result.npy", RESULT_FILE, "save the result of eval; FILE.h5 for HDF5"},
    {"--target", "opencl", "opencl", TARGET, "the language that emit prints"},
    {"--report", "FILE", "report.html", LIBRARY,
     "write charts and tables of the run as one HTML page"},
    {"--trace", "FILE", "trace.json", LIBRARY,
     "record what each thread and device queue did, for Perfetto"},
    {"--summary", NULL, NULL, SUMMARY,
     "print a line for each round and a closing table, not a row for each matrix; "
     "--set print=matrices brings the rows back"},
    {"--json", NULL, NULL, JSON, "write JSON Lines to stdout"},
    {"--quiet", NULL, NULL, QUIET, "show no progress or notices"},
    {"-h", NULL, NULL, HELP, NULL},
    {"--help", NULL, NULL, HELP, "show this text"},
    {"--version", NULL, NULL, VERSION, "show the version"},
    {0},
};

void arguments_print_help(void)
{
    enum { HELP_COLUMN = 24 };
    int column = 0;
    for (const Option *option = options; option->name; option++) {
        column += printf("%s%s%s%s", column ? ", " : "  ", option->name, option->value ? " " : "",
                         option->value ? option->value : "");
        if (option->help) {
            print_wrapped(option->help, column, HELP_COLUMN);
            column = 0;
        }
    }
}

/* A long option may carry its value after an equals sign. */
static const Option *find_option(const char *word)
{
    const size_t length = strncmp(word, "--", 2) == 0 ? strcspn(word, "=") : strlen(word);
    for (const Option *option = options; option->name; option++) {
        if (strlen(option->name) == length && strncmp(word, option->name, length) == 0)
            return option;
    }
    return NULL;
}

/* Suggests the option that starts most alike. */
static int refuse_option(const char *word)
{
    const char *typed = word + strspn(word, "-"), *best = NULL;
    size_t most = 1;
    for (const Option *option = options; option->name; option++) {
        const char *name = option->name + strspn(option->name, "-");
        size_t alike = 0;
        while (name[alike] && name[alike] == (typed[alike] == '_' ? '-' : typed[alike]))
            alike++;
        if (alike > most) {
            most = alike;
            best = option->name;
        }
    }
    if (best)
        return console_misuse("unknown option %s; did you mean %s?", word, best);
    return console_misuse("unknown option %s; offload --help lists them", word);
}

int arguments_refuse_dashes(const Arguments *arguments, int first)
{
    for (int i = first; i < arguments->operand_count; i++) {
        if (arguments->operands[i][0] == '-')
            return refuse_option(arguments->operands[i]);
    }
    return 0;
}

static int apply(Arguments *arguments, const Option *option, const char *value)
{
    switch (option->meaning) {
    case OVERRIDE:
        if (!strchr(value, '='))
            return console_misuse("--set takes PATH=VALUE, as in --set %s", option->example);
        arguments->overrides[arguments->override_count++] = value;
        break;
    case SUMMARY: arguments->overrides[arguments->override_count++] = "print=summary"; break;
    case COMPARISON: arguments->compare_option = option->name; break;
    case OUTPUT_FOLDER: arguments->output_folder = value; break;
    case RESULT_FILE: arguments->result_file = value; break;
    case TARGET: arguments->target = value; break;
    case QUIET: console.quiet = true; break;
    case HELP: arguments->help = true; break;
    case VERSION: arguments->version = true; break;
    default: break;
    }
    if (option->meaning > OUTPUT_FOLDER)
        return 0;
    return console_check(offload_options_set(arguments->options, option->name + 2, value));
}

/* Moves `*word` on if the option's value is the next word. */
static int take_option(Arguments *arguments, const Option *option, char ***word)
{
    char *attached = strchr(**word, '=');
    if (!option->example)
        return attached ? console_misuse("%s takes no value", option->name)
                        : apply(arguments, option, "true");
    if (attached)
        return apply(arguments, option, attached + 1);
    char *next = (*word)[1];
    if (!next || strncmp(next, "--", 2) == 0)
        return console_misuse("%s needs a value, as in %s %s", option->name, option->name,
                              option->example);
    ++*word;
    return apply(arguments, option, next);
}

int arguments_parse(int argc, char **argv, Arguments *arguments)
{
    /* First, so that a mistake before it is reported as an event too. */
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        console.json |= strcmp(argv[i], "--json") == 0;

    *arguments = (Arguments){.operands = calloc((size_t)argc + 1, sizeof(char *)),
                             .overrides = calloc((size_t)argc + 1, sizeof(char *))};
    if (!arguments->operands || !arguments->overrides)
        return console_out_of_memory();
    int status = console_check(offload_options_create(&arguments->options));
    if (status == 0)
        status = console_check(offload_options_set(arguments->options, "map-files", "true"));
    bool options_ended = false;
    for (char **word = argv + (argc > 0); status == 0 && *word; word++) {
        const Option *option = options_ended ? NULL : find_option(*word);
        if (option)
            status = take_option(arguments, option, &word);
        else if (options_ended || strncmp(*word, "--", 2) != 0)
            arguments->operands[arguments->operand_count++] = *word;
        else if ((*word)[2])
            status = refuse_option(*word);
        else
            options_ended = true;
    }
    return status;
}

void arguments_free(Arguments *arguments)
{
    free(arguments->operands);
    free(arguments->overrides);
    offload_options_free(arguments->options);
}
