/* Runs a job, and shows its rounds and products. Other events go to files of their own. */
#include "command.h"
#include "show.h"

#include <limits.h>

/* From this share on, comparing issued speeds would mislead. */
#define LARGE_PADDING 0.2

static struct {
    Layout layout;
    bool has_heading;      /* in this round */
    uint64_t columns;      /* under the last heading */
    uintptr_t in_use;      /* tells the last event's device from others; 0 before the start */
    ShortText used;        /* the ids of the devices that computed rounds, each after ", " */
    const char *team_mark; /* of the last event's device that had one; or NULL */
    bool live, summarises, has_matrices;
    char output[PATH_MAX]; /* the output folder, or empty */
} display;

static int column_width(const offload_array *form)
{
    return wider(number_width(form->dtype), form->name);
}

static void print_heading(const offload_result *result)
{
    printf("\nround  matrix");
    for (size_t i = 0; i < result->value_count; i++) {
        const offload_array *form = &result->values[i]->form;
        if (form->rank == 0)
            printf("  %*s", column_width(form), form->name);
    }
    for (size_t i = 0; i < result->file_count; i++)
        printf("  %s_file", result->files[i]->input);
    putchar('\n');
}

static void print_line(const char *indent, const offload_value *value)
{
    printf("%s%s = ", indent, value->form.name);
    print_value(value, 0);
    putchar('\n');
}

/* A hash of which columns there are, and their types. Files of other shapes or types change it. */
static uint64_t columns_of(const offload_result *result)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < result->value_count; i++) {
        const offload_array *form = &result->values[i]->form;
        for (const char *letter = form->name; form->rank == 0 && *letter; letter++)
            hash = hash * 1000003 + (uint64_t)*letter * 16 + form->dtype;
    }
    return hash;
}

/* For a team with this member. */
static const char *team_mark(const offload_device_info *device)
{
    return device->simulated ? " (with simulation)" : device->emulated ? " (with emulation)" : "";
}

static void note_device_used(const offload_device_info *device)
{
    const ShortText name = device_text(device);
    if (!strstr(short_text("%s,", display.used.text).text, short_text(" %s,", name.text).text))
        display.used = short_text("%s, %s", display.used.text, name.text);
}

static void print_row(const offload_result *result)
{
    if (result->value_count == 0)
        return;
    const uint64_t columns = columns_of(result);
    if (!display.has_heading || columns != display.columns)
        print_heading(result);
    display.has_heading = true;
    display.columns = columns;
    print_count((uint64_t)result->round, 5);
    fputs("  ", stdout);
    print_count((uint64_t)result->matrix, 6);
    for (size_t i = 0; i < result->value_count; i++) {
        if (result->values[i]->form.rank == 0) {
            fputs("  ", stdout);
            print_value(result->values[i], column_width(&result->values[i]->form));
        }
    }
    for (size_t i = 0; i < result->file_count; i++) {
        fputs("  ", stdout);
        print_on_one_line(result->files[i]->name);
    }
    puts(result->resumed ? "  (resumed)" : "");
    for (size_t i = 0; i < result->value_count; i++) {
        if (result->values[i]->form.rank > 0)
            print_line("       ", result->values[i]);
    }
}

static void print_speed(const offload_round *round, const offload_device_info *device)
{
    printf(", %s in %s", bytes_text((double)round->input_bytes).text,
           seconds_text(round->seconds).text);
    if (device->simulated && round->share_count <= 1)
        fputs(" of wall time", stdout);
    else
        printf(", %s GB/s", rate_text(round->input_bytes, round->seconds).text);
    if (round->share_count > 1)
        printf(" on %zu devices%s", round->share_count, team_mark(device));
    else
        printf(" on %s", device_text(device).text);
}

static void print_shares(const offload_round *round)
{
    enum { MOST_SHOWN = 8 };
    const bool has_ranks = round->shares[round->share_count - 1]->process_rank > 0;
    fputs("  Shared:", stdout);
    for (size_t i = 0; i < round->share_count && i < MOST_SHOWN; i++) {
        const offload_share *share = round->shares[i];
        fputs(i ? ", " : " ", stdout);
        if (share->matrices)
            printf("%" PRId64, share->matrices);
        if (share->parts)
            fputs(share->matrices ? " and a part" : "a part", stdout);
        printf(" on %s", device_text(share->device).text);
        if (has_ranks)
            printf(" of rank %d", share->process_rank);
    }
    if (round->share_count > MOST_SHOWN)
        printf(", and the rest on %zu more", round->share_count - MOST_SHOWN);
    putchar('\n');
}

static void print_round(const offload_round *round, const offload_device_info *device)
{
    printf("Round %" PRId64 ": %" PRId64 " %s of %s", round->round, round->matrices,
           round->matrices == 1 ? "matrix" : "matrices",
           tuple_text(round->rank, round->shape).text);
    if (round->resumed_matrices)
        printf(", %" PRId64 " resumed", round->resumed_matrices);
    if (round->resumed_matrices < round->matrices)
        print_speed(round, device);
    putchar('\n');
    display.has_heading = false;
    if (round->share_count > 1)
        print_shares(round);
    for (size_t i = 0; round->matrices > 1 && i < round->summary_count; i++) {
        const offload_summary *summary = round->summaries[i];
        printf("  %s: mean %.7g, standard error %.3g\n", summary->name, summary->mean,
               summary->standard_error);
    }
}

static void print_product_time(const offload_product *product)
{
    printf("  time      %s", seconds_text(product->seconds).text);
    if (product->runs > 1)
        printf(", the median of %" PRId64 " runs, with a spread of %.1f%%", product->runs,
               100 * product->spread);
    puts(product->streamed ? "; streamed, so reading and saving are included" : "");
    const offload_counters *counters = product->counters;
    if (counters->bytes_to_device)
        printf("  kernels   %s\n  transfers %s, %s to the device and %s back\n",
               seconds_text(counters->kernel_seconds).text,
               seconds_text(counters->transfer_seconds).text,
               bytes_text((double)counters->bytes_to_device).text,
               bytes_text((double)counters->bytes_from_device).text);
}

static void print_product(const offload_product *product)
{
    const char *label = wall_time_mark(product->device);
    printf("\nProduct of (%" PRId64 ", %" PRId64 ") and (%" PRId64 ", %" PRId64 ") in %s on %s%s\n",
           product->m, product->k, product->k, product->n, product->precision,
           device_text(product->device).text, product->resumed ? " (resumed)" : "");
    print_product_time(product);
    printf("  useful    %.4g GFLOP/s%s\n", product->gflops, label);
    printf("  issued    %.4g GFLOP/s%s, with block %s and %.1f%% padding\n", product->issued_gflops,
           label, product->block, 100 * product->padding);
    if (product->padding >= LARGE_PADDING)
        printf("%.0f%% of the arithmetic only fills out %s blocks at the edges. Compare blocks by "
               "their issued\nspeed, and ways to get this product by their useful speed.\n",
               100 * product->padding, product->block);
    if (!product->native && strcmp(product->precision, "fp32") != 0)
        printf("This device only stores %s: it multiplies in fp32.\n", product->precision);
}

/* `origin` is its first word. */
static ShortText model_text(const offload_model *model, const char *origin)
{
    const uint64_t frames = model->frames ? model->frames : 1;
    return short_text("%s, not measured: %s%s on %d compute unit%s of the %s, bound by %s; %" PRIu64
                      " kernel cycles%s",
                      origin, model->frames ? "a frame takes " : "",
                      seconds_text(model->modelled_us / 1e6 / (double)frames).text, model->units,
                      model->units == 1 ? "" : "s", model->board, bound_name(model),
                      (model->cycles + frames / 2) / frames,
                      model->simulated ? " in the RTL, with a modelled link" : "");
}

static void print_how_to_keep(void)
{
    if (*display.output)
        printf("The results are in the folder %s%s.\n", display.output,
               display.has_matrices ? ", where results.csv has a row for each matrix" : "");
    else if (display.has_matrices)
        puts("To keep every matrix's results, add --out DIR. To print them, add --set "
             "print=matrices.");
    else
        puts("To keep the results, add --out DIR.");
}

static void print_done(const offload_totals *totals, const offload_device_info *device)
{
    printf("\nDone in %s", seconds_text(totals->seconds).text);
    if (totals->members > 1)
        printf(" on %d devices%s", totals->members, display.team_mark ? display.team_mark : "");
    else
        printf(" on %s", *display.used.text ? display.used.text + 2 : device_text(device).text);
    if (totals->processes > 1)
        printf(" of %d ranks", totals->processes);
    printf(", with at most %s of memory%s.\n", bytes_text((double)totals->peak_memory_bytes).text,
           totals->processes > 1 ? " on rank 0" : "");
    if (totals->frames)
        printf("Frames: %" PRIu64 ", answered in %.1f us at p50 and %.1f us at p99%s.\n",
               totals->frames, totals->p50_us, totals->p99_us, wall_time_mark(device));
    if (display.summarises)
        print_how_to_keep();
}

/* A summary leaves out what a long name has in brackets, such as the processor under PoCL. */
static void print_device(const offload_device_info *device)
{
    const int lead = printf("Device %s: ", device_text(device).text);
    const char *details = strstr(device->name, " (");
    int length = (int)strlen(device->name);
    if (display.summarises && details && lead + length > SUMMARY_WIDTH)
        length = (int)(details - device->name);
    printf("%.*s\n", length, device->name);
}

static void show_in_table(const offload_event *event)
{
    const offload_device_info *device = event->device;
    if (device->emulated)
        display.team_mark = team_mark(device);
    if (event->kind == OFFLOAD_EVENT_ROUND &&
        event->round->resumed_matrices < event->round->matrices)
        note_device_used(device);
    display.has_matrices |= display.summarises && event->result;
    if (display.has_matrices && (event->result || event->round || event->model))
        summary_take(event);
    else if (event->start)
        print_device(device);
    else if (event->result)
        print_row(event->result);
    else if (event->round)
        print_round(event->round, device);
    else if (event->model)
        printf("  %s\n",
               model_text(event->model, event->model->simulated ? "Simulated" : "Modelled").text);
    else if (event->product)
        print_product(event->product);
    else if (event->totals)
        print_done(event->totals, device);
    else
        show_mlp_event(event);
}

/* Nothing but results goes to stdout. */
static void show_in_lines(const offload_event *event)
{
    const offload_model *model = event->model;
    if (model && (model->simulated || model->frames))
        console_notice(model_text(model, model->simulated ? "simulated" : "modelled").text);
    if (event->kind != OFFLOAD_EVENT_RESULT)
        return;
    for (size_t i = 0; i < event->result->file_count; i++) {
        printf("%s_file = ", event->result->files[i]->input);
        print_on_one_line(event->result->files[i]->name);
        putchar('\n');
    }
    for (size_t i = 0; i < event->result->value_count; i++)
        print_line("", event->result->values[i]);
}

static void print_event(const offload_event *event)
{
    if (display.layout == LAYOUT_COMPARISON)
        show_compare_event(event);
    else if (event->sweep || !event->device) /* a sweep's text ends in its table */
        show_sweep_event(event);
    else if (display.layout == LAYOUT_TABLE || display.summarises)
        show_in_table(event);
    else
        show_in_lines(event);
}

static void note_start(const offload_start *start)
{
    stop_set_started(start->resumable);
    display.summarises = start->summary;
    display.live = start->live;
    snprintf(display.output, sizeof display.output, "%s", start->output ? start->output : "");
}

static bool show_event(const offload_event *event, void *context)
{
    (void)context;
    if (event->start)
        note_start(event->start);
    /* After each device is open, since an OpenCL driver may install a handler of its own. */
    if (event->start ||
        (display.in_use && event->device && (uintptr_t)event->device->id != display.in_use)) {
        bus_error_install();
        display.in_use = event->device ? (uintptr_t)event->device->id : 0;
    }
    if (bus_error_happened() && event->kind != OFFLOAD_EVENT_ERROR)
        return false;
    const bool is_silent =
        event->kind == OFFLOAD_EVENT_PROGRESS ||
        (event->kind == OFFLOAD_EVENT_RESULT && display.summarises && !console.json);
    if (!is_silent)
        progress_erase_for_stdout();
    if (event->kind == OFFLOAD_EVENT_DONE || event->kind == OFFLOAD_EVENT_ERROR)
        summary_close(display.live);
    else if (event->kind != OFFLOAD_EVENT_MODEL)
        summary_flush();

    if (!console_take_event(event))
        print_event(event);
    /* Nothing waits in the buffer while the device works, or a frame is awaited. */
    if (event->kind == OFFLOAD_EVENT_PROGRESS && console_flush() && event->progress &&
        !console.quiet)
        progress_show(event->progress);
    return console_is_writable() && (!stop_signal() || event->kind == OFFLOAD_EVENT_DONE);
}

int show_job(offload_job *job, const offload_options *options, Layout layout)
{
    display.layout = layout;
    /* Before there are other members, whose drivers put back the handler that they find. */
    bus_error_install();
    stop_set_job(job);
    const offload_status status = layout == LAYOUT_COMPARISON
                                      ? offload_job_compare(job, options, show_event, NULL)
                                      : offload_job_run(job, options, show_event, NULL);
    stop_set_job(NULL);
    if (status != OFFLOAD_STOPPED)
        return (int)status;
    if (bus_error_happened())
        return bus_error_report();
    progress_erase_for_stdout();
    summary_close(display.live); /* a live stream often ends this way */
    stop_adopt(offload_last_error());
    return OFFLOAD_STOPPED;
}
