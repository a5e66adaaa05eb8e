/* What devices there are, what they were measured at, and what a job would take on them. */
#include "show.h"

void show_devices(const offload_device_list *list)
{
    int width = (int)strlen("device");
    for (size_t i = 0; i < offload_device_list_count(list); i++)
        width = wider(width, offload_device_list_get(list, i)->id);
    printf("%-*s  %-11s  %s\n", width, "device", "state", "description");
    for (size_t i = 0; i < offload_device_list_count(list); i++) {
        const offload_device_info *device = offload_device_list_get(list, i);
        const char *state = device->simulated  ? "simulated"
                            : device->emulated ? "emulated"
                                               : "ready";
        printf("%-*s  %-11s  %s", width, device->id, device->available ? state : "unavailable",
               device->name);
        if (device->reason)
            printf("%s%s", *device->name ? ": " : "", device->reason);
        if (device->block_count)
            printf("\n%-*s  %-11s  blocks:", width, "", "");
        for (size_t block = 0; block < device->block_count; block++)
            printf(" %s", device->blocks[block]);
        putchar('\n');
    }
}

static void print_time(const char *name, double seconds, const char *label)
{
    printf("  %-28s%s%s\n", name, seconds_text(seconds).text, label);
}

static void print_speed(const char *name, double billions, const char *unit, const char *label)
{
    if (!isnan(billions))
        printf("  %-28s%.*f %s%s\n", name, billions < 10 ? 2 : billions < 100, billions, unit,
               label);
}

static void print_rates(const offload_rates *rates, const char *label)
{
    print_time("set-up", rates->setup_seconds, label);
    print_time("compiling a new formula", rates->compile_seconds, label);
    print_time("launch latency", rates->launch_seconds, label);
    print_time("each queued launch", rates->queued_seconds, label);
    print_speed("reading cached files", rates->read_rate / 1e9, "GB/s", label);
    print_speed("writing files to the cache", rates->save_rate / 1e9, "GB/s", label);
    print_speed("transfer to the device", rates->upload_rate / 1e9, "GB/s", label);
    print_speed("transfer from the device", rates->download_rate / 1e9, "GB/s", label);
    print_speed("memory bandwidth", rates->memory_rate / 1e9, "GB/s", label);
    print_speed("generating random inputs", rates->generate_rate / 1e9, "GB/s", label);
    print_speed("float32 primitives", rates->float32_rate / 1e9, "G/s", label);
    print_speed("float64 primitives", rates->float64_rate / 1e9, "G/s", label);
    print_speed("fp32 GEMM", rates->gflops, "GFLOP/s", label);
    printf("  GFLOP/s%s by block, for m x n x k:\n", label);
}

static void print_blocks(const offload_block_timings *timings)
{
    const ShortText form = short_text(
        "%" PRId64 " x %" PRId64 " x %" PRId64 " %s%s%s", timings->m, timings->n, timings->k,
        timings->precision, timings->transpose_a ? " A'" : "", timings->transpose_b ? " B'" : "");
    printf("    %-25s ", form.text);
    for (size_t i = 0; i < timings->block_count; i++)
        printf("%s%s: %.4g", i ? ", " : "", timings->blocks[i], timings->gflops[i]);
    printf("; auto %s %s\n", strcmp(timings->chosen, timings->blocks[0]) ? "now takes" : "keeps",
           timings->chosen);
}

void show_tune_event(const offload_event *event)
{
    static int devices;
    if (event->kind == OFFLOAD_EVENT_START && event->device)
        printf("%s%s: %s\n", devices++ ? "\n" : "", device_text(event->device).text,
               event->device->name);
    else if (event->rates)
        print_rates(event->rates, device_mark(event->device));
    else if (event->block_timings)
        print_blocks(event->block_timings);
}

static struct {
    int64_t run; /* of a sweep, whose heading was printed last */
    bool has_defaults, has_emulated, has_simulated, has_chosen, has_started;
    double sweep_seconds; /* on the chosen devices */
} view;

static ShortText size_cell(double bytes)
{
    return bytes > 0 ? bytes_text(bytes) : (ShortText){"-"};
}

static ShortText time_cell(double seconds)
{
    if (seconds >= 2 * 3600)
        return short_text("%.1f h", seconds / 3600);
    if (seconds >= 120)
        return short_text("%.1f min", seconds / 60);
    return isnan(seconds) ? (ShortText){"-"} : seconds_text(seconds);
}

#define ROW "%-21s %-18s %6s %10s %10s %10s %10s %10s %7s %9s  %s"

static void print_row(const char *label, const char *shape, const offload_plan_figures *figures)
{
    printf(ROW "%s\n", label, shape, figures->passes ? short_text("%d", figures->passes).text : "-",
           size_cell(figures->bytes).text,
           size_cell(figures->bytes_to_device + figures->bytes_from_device).text,
           size_cell(figures->memory_bytes).text, size_cell(figures->device_memory_bytes).text,
           size_cell(figures->disk_bytes).text,
           figures->passes ? short_text("%.1f%%", 100 * figures->padding).text : "-",
           time_cell(figures->predicted_seconds).text, figures->bound ? figures->bound : "-",
           figures->chosen ? " *" : "");
}

static void print_part(const offload_plan_part *part)
{
    const bool is_numbered = strcmp(part->name, "round") == 0 || strcmp(part->name, "epoch") == 0;
    ShortText label = short_text("  %s", part->name), shape = {""};
    if (is_numbered && part->count > 1)
        label = short_text("%ss %" PRId64 "-%" PRId64, label.text, part->first,
                           part->first + part->count - 1);
    else if (is_numbered)
        label = short_text("%s %" PRId64, label.text, part->first);
    else if (part->count > 1)
        label = short_text("%s, %" PRId64 " times", label.text, part->count);
    for (int axis = 0; axis < part->rank; axis++)
        shape = short_text("%s%s%" PRId64, shape.text, axis ? " x " : "", part->shape[axis]);
    print_row(label.text, shape.text, &part->figures);
}

static void print_settings(const offload_row *row)
{
    printf("run %" PRId64 ":", row->run);
    for (size_t i = 0; i < row->setting_count; i++)
        printf("%s %s = %s", i ? "," : "", row->settings[i]->path, row->settings[i]->text);
    putchar('\n');
}

/* Parts are shown for hardware, and for an emulated device that was asked for first. */
static void print_plan(const offload_event *event)
{
    const offload_plan *plan = event->plan;
    const offload_device_info *device = event->device;
    const bool shows_parts = !event->row && (!device->emulated || !view.has_started);
    if (!view.has_started)
        printf(ROW "\n", "", event->row ? "" : "shape", "passes", "data", "over bus", "memory",
               "on device", "disk", "padding", "time", "bound by");
    view.has_started = true;
    if (event->row && event->row->run != view.run)
        print_settings(event->row);
    view.run = event->row ? event->row->run : 0;
    const ShortText label = short_text("%s%s", event->row ? "  " : "", device_text(device).text);
    if (plan->refusal) {
        printf("%-21s would refuse the job: %s\n", label.text, plan->refusal);
        return;
    }
    print_row(label.text, "", &plan->figures);
    for (size_t i = 0; shows_parts && i < plan->part_count; i++)
        print_part(plan->parts[i]);
    view.has_chosen |= plan->figures.chosen;
    view.has_emulated |= device->emulated && !device->simulated;
    view.has_simulated |= device->simulated;
    view.has_defaults |= !device->emulated && strcmp(device->kind, "cpu") != 0 &&
                         strcmp(plan->basis, "defaults") == 0;
    view.sweep_seconds += plan->figures.chosen ? plan->figures.predicted_seconds : 0;
}

static void print_steps(const offload_device_info *device, const offload_steps *steps)
{
    printf("\nSteps on %s%s\n", device_text(device).text,
           steps->line_count ? "" : ": not known before it runs");
    for (size_t i = 0; i < steps->line_count; i++) {
        const char *colon = strrchr(steps->lines[i], ':');
        printf("%s%s\n", colon && !colon[1] ? "  " : "    ", steps->lines[i]);
    }
}

static void print_notes(void)
{
    putchar('\n');
    if (view.has_chosen)
        puts("* The device that would be chosen. Times are predictions, with kernels compiled.");
    if (view.run && view.sweep_seconds > 0)
        printf("The whole sweep takes about %s.\n", time_cell(view.sweep_seconds).text);
    if (view.has_emulated)
        puts("Emulated devices are never chosen, and their times say nothing about hardware.");
    if (view.has_simulated)
        puts("A simulated device is never chosen. Its time is how long the simulation would take.");
    if (view.has_defaults)
        puts("A device here has not been measured, so its times are rough; run offload tune.");
}

void show_plan_event(const offload_event *event)
{
    if (event->plan)
        print_plan(event);
    else if (event->steps)
        print_steps(event->device, event->steps);
    else if (event->totals)
        print_notes();
}
