/* A comparison as text: the devices, a table, the modelled boards apart, and the verdict. */
#include "show.h"

#include <stdlib.h>

enum { LABEL_WIDTH = 13 };

/* Lines that wait for the end of the table. */
typedef struct {
    FILE *stream;
    char *text;
    size_t bytes;
} HeldLines;

static struct {
    int64_t size; /* of the last row */
    bool has_emulated, has_simulated, has_ended;
    HeldLines modelled, simulated;
} table;

static ShortText time_cell(double microseconds)
{
    return microseconds > 0 ? seconds_text(microseconds / 1e6) : (ShortText){"-"};
}

static void print_device(const offload_device_info *device)
{
    if (device->available)
        printf("%-9s %s%s\n", device->id, device->name, device_mark(device));
    else
        printf("%-9s takes no part: %s\n", device->id, device->reason);
}

static void print_heading(const offload_size *size)
{
    printf("\n%-*s %-9s %5s %9s %9s %6s %8s %9s %9s %9s %8s\n", LABEL_WIDTH, "size", "device",
           "runs", "p50", "p99", "spread", strcmp(size->unit, "flop") == 0 ? "GFLOP/s" : "GB/s",
           "set-up", "transfer", "kernel", "error");
}

/* A long label gets a line of its own. */
static void print_label(const offload_size *size)
{
    const char *label = size->number == table.size ? "" : size->label;
    if (strlen(label) > LABEL_WIDTH) {
        puts(label);
        label = "";
    }
    printf("%-*s ", LABEL_WIDTH, label);
    table.size = size->number;
}

static void print_latency(const offload_latency *latency, const offload_device_info *device)
{
    if (!table.size)
        print_heading(latency->size);
    print_label(latency->size);
    const char *mark = device->simulated ? "+" : device->emulated ? "*" : "";
    const bool is_reference = strcmp(latency->reference, device->id) == 0;
    const double rate = latency->throughput / 1e9;
    const int decimals = rate >= 100 ? 0 : rate >= 1 ? 1 : 3;
    printf("%-9s %5" PRId64 " %9s %9s %6s %8.*f %9s %9s %9s %8s",
           short_text("%s%s", device->id, mark).text, latency->runs,
           time_cell(latency->p50_us).text, time_cell(latency->p99_us).text,
           isnan(latency->spread) ? "-" : short_text("%.0f%%", 100 * latency->spread).text,
           decimals, rate, time_cell(latency->setup_us).text, time_cell(latency->transfer_us).text,
           time_cell(latency->kernel_us).text,
           is_reference ? "-" : short_text("%.2g", latency->max_error).text);
    if (!latency->agrees)
        printf("  DISAGREES on %s", latency->worst_result);
    putchar('\n');
    table.has_emulated |= device->emulated && !device->simulated;
    table.has_simulated |= device->simulated;
}

static void keep_model(const offload_model *model, const offload_size *size)
{
    HeldLines *lines = model->simulated ? &table.simulated : &table.modelled;
    if (!lines->stream) {
        if (!(lines->stream = open_memstream(&lines->text, &lines->bytes)))
            return;
        fprintf(lines->stream, "\n%s for the %s, not measured:\n",
                model->simulated ? "Simulated" : "Modelled", model->board);
    }
    fprintf(lines->stream, "%-*s %9s, bound by %s; %" PRIu64 " kernel cycles\n", LABEL_WIDTH,
            size->label, time_cell(model->modelled_us).text, bound_name(model), model->cycles);
}

static void print_held(HeldLines *lines)
{
    if (lines->stream && fclose(lines->stream) == 0)
        fputs(lines->text, stdout);
    free(lines->text);
}

static void end_table(void)
{
    if (table.has_ended)
        return;
    table.has_ended = true;
    if (table.has_emulated)
        puts("* emulated: its results are checked, but its times say nothing of hardware");
    if (table.has_simulated)
        puts("+ simulated: its times are the RTL's cycles at the board's clock, with a modelled "
             "link");
    print_held(&table.modelled);
    print_held(&table.simulated);
    putchar('\n');
}

void show_compare_event(const offload_event *event)
{
    if (event->kind == OFFLOAD_EVENT_DEVICE) {
        print_device(event->device);
    } else if (event->latency) {
        print_latency(event->latency, event->device);
    } else if (event->model) {
        keep_model(event->model, event->size);
    } else if (event->crossover) {
        end_table();
        printf("%s overtakes %s from %s on.\n", event->crossover->device,
               event->crossover->overtaken, event->crossover->size->label);
    } else if (event->verdict) {
        end_table();
        print_wrapped(event->verdict->sentence, 0, 0);
    }
}
