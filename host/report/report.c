#include "report/report.h"

#include "core/file.h"
#include "core/lock.h"
#include "core/machine.h"
#include "report/digest.h"

#include <sys/utsname.h>
#include <time.h>

enum { MOST_NOTICES = 30, LONGEST_STRING = 8000, MOST_ITEMS = 1000 };

const FileKind report_file = {"report", "<!DOCTYPE html>\n<!-- offload report"};

struct Report {
    pthread_mutex_t lock;
    PendingFile file;
    const char *title;
    time_t started;
    Digest digest;
};

void *digest_allocate(Digest *digest, size_t size)
{
    void *block = malloc(max_u64(size, 1));
    if (block && LIST_PUSH(digest->blocks, block))
        return block;
    free(block);
    digest->failed = true;
    return NULL;
}

const char *digest_keep(Digest *digest, const char *string)
{
    const size_t length = string ? strnlen(string, LONGEST_STRING) : 0;
    char *copy = length ? digest_allocate(digest, length + 1) : NULL;
    if (!copy)
        return "";
    *(char *)mempcpy(copy, string, length) = '\0';
    if (string[length])
        memset(copy + length - 3, '.', 3);
    return copy;
}

static size_t find_source(Digest *digest, Source source)
{
    size_t index = 0;
    while (index < digest->sources.count && strcmp(digest->sources.items[index].id, source.id) != 0)
        index++;
    if (index < digest->sources.count) {
        Source *known = &digest->sources.items[index];
        if (!*known->driver && source.driver && *source.driver) /* a listing has none */
            known->driver = digest_keep(digest, source.driver);
        return index;
    }
    source.id = digest_keep(digest, source.id);
    source.name = digest_keep(digest, source.name);
    source.driver = digest_keep(digest, source.driver);
    digest->failed |= !LIST_PUSH(digest->sources, source);
    return index;
}

Origin origin_of(const offload_device_info *device)
{
    if (device && device->simulated)
        return ORIGIN_SIMULATED;
    return device && device->emulated ? ORIGIN_EMULATED : ORIGIN_HARDWARE;
}

size_t digest_device(Digest *digest, const offload_device_info *device)
{
    if (!device)
        return find_source(digest, (Source){.id = "unknown"});
    return find_source(digest,
                       (Source){device->id, device->name, device->driver, origin_of(device)});
}

size_t digest_board(Digest *digest, const offload_model *model)
{
    return find_source(digest, (Source){model->platform, model->board, NULL, ORIGIN_MODELLED});
}

static bool stays(const Excerpt *excerpt, const void *item, uint64_t latest)
{
    const uint64_t step = *(const uint64_t *)item;
    return step == latest || step % ((uint64_t)1 << excerpt->halvings) == 0;
}

static void halve(Excerpt *excerpt, size_t size, uint64_t latest)
{
    excerpt->halvings++;
    size_t kept = 0;
    for (size_t i = 0; i < excerpt->count; i++) {
        if (stays(excerpt, excerpt->items + i * size, latest))
            memmove(excerpt->items + kept++ * size, excerpt->items + i * size, size);
    }
    excerpt->count = kept;
}

void excerpt_add(Digest *digest, Excerpt *excerpt, const void *item, size_t size)
{
    const uint64_t step = *(const uint64_t *)item;
    while (excerpt->count && !stays(excerpt, excerpt->items + (excerpt->count - 1) * size, step))
        excerpt->count--;
    if (excerpt->count >= MOST_ITEMS && excerpt->halvings < 63)
        halve(excerpt, size, step);
    digest->failed |= !list_reserve(&excerpt->items, &excerpt->capacity, excerpt->count + 1, size);
    if (!digest->failed)
        memcpy(excerpt->items + excerpt->count++ * size, item, size);
}

void put_excerpt_note(const Excerpt *excerpt, const char *what, Text *page)
{
    if (excerpt->halvings)
        text_printf(page, "<p class=\"note\">One %s in %" PRIu64 " is shown, and the last.</p>\n",
                    what, (uint64_t)1 << excerpt->halvings);
}

Status report_open(const char *path, ReportSubject subject, Report **report)
{
    Report *made;
    TRY(ALLOCATE(made, 1));
    pthread_mutex_init(&made->lock, NULL);
    made->title = digest_keep(&made->digest, subject.title);
    made->digest.compares = subject.compares;
    made->digest.sweeps = subject.sweeps;
    made->started = time(NULL);
    const Status status = own_file_open(&made->file, path, &report_file);
    if (status == STATUS_OK)
        *report = made;
    else
        report_free(made);
    return status;
}

void report_free(Report *report)
{
    if (!report)
        return;
    Digest *digest = &report->digest;
    for (size_t i = 0; i < digest->blocks.count; i++)
        free(digest->blocks.items[i]);
    for (size_t i = 0; i < digest->curve_count; i++)
        free(digest->curves[i].epochs.items);
    free((void *)digest->blocks.items);
    free(digest->sources.items);
    free(digest->timings.items);
    free(digest->summaries.items);
    free(digest->runs.items);
    Text *const texts[] = {&digest->tiles,   &digest->verdict,        &digest->crossovers,
                           &digest->notices, &digest->absent_devices, &digest->settings};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_free(texts[i]);
    html_free_table(&digest->results);
    html_free_table(&digest->layers);
    pending_file_discard(&report->file);
    pthread_mutex_destroy(&report->lock);
    free(report);
}

void report_add_setting(Report *report, const char *name, const char *value)
{
    if (!value)
        return;
    html_wrap(&report->digest.settings, "<dt>", name, "</dt>");
    html_wrap(&report->digest.settings, "<dd>", digest_keep(&report->digest, value), "</dd>\n");
}

static void take_headlines(Digest *digest, const offload_event *event)
{
    Text *tiles = &digest->tiles;
    const Origin origin = origin_of(event->product ? event->product->device : event->device);
    if (event->product) {
        if (origin != ORIGIN_SIMULATED) { /* whose time is among the timings */
            html_tile(tiles, "useful arithmetic", event->product->gflops * 1e9, UNIT_FLOP_RATE,
                      origin);
            html_tile(tiles, "for a product", event->product->seconds, UNIT_SECONDS, origin);
        }
        html_tile(tiles, "spent on padding", event->product->padding, UNIT_SHARE, ORIGIN_HARDWARE);
    } else if (event->test) {
        html_tile(tiles, "test loss", event->test->loss, UNIT_NONE, origin);
        html_tile(tiles, "test accuracy", event->test->accuracy, UNIT_SHARE, origin);
    } else if (event->prediction && !event->prediction->values) {
        html_tile(tiles, "rows predicted", (double)event->prediction->rows, UNIT_COUNT, origin);
    }
}

/* Of a sweep's runs, only the rows and the epochs are kept. */
static void take_figures(Digest *digest, const offload_event *event)
{
    if (event->epoch)
        take_epoch(digest, event);
    if (event->sweep)
        digest->planned_runs = event->sweep->row_count;
    if (event->kind == OFFLOAD_EVENT_ROW)
        take_row(digest, event->row);
    if (event->row || (event->model && event->model->inference))
        return;
    take_headlines(digest, event);
    if (event->model && digest->curves[0].epochs.count)
        take_modelled_epoch(digest, event->model);
    else
        take_timing(digest, event);
    if (event->round)
        take_summaries(digest, event->round);
    if (event->result)
        take_result(digest, event->result);
    if (event->layer)
        take_layer(digest, event);
}

static bool is_resumed(const offload_event *event)
{
    return (event->result && event->result->resumed) ||
           (event->product && event->product->resumed) || (event->epoch && event->epoch->resumed) ||
           (event->kind == OFFLOAD_EVENT_ROW && event->row->resumed);
}

void report_take(Report *report, const offload_event *event)
{
    LOCKED(&report->lock);
    Digest *digest = &report->digest;
    if (digest->failed)
        return;
    digest->resumed |= is_resumed(event);
    if (event->kind == OFFLOAD_EVENT_DEVICE && !event->device->available) {
        html_wrap(&digest->absent_devices, "<dt>", event->device->id, "</dt><dd>Not available");
        html_wrap(&digest->absent_devices, "<small>", digest_keep(digest, event->device->reason),
                  "</small></dd>\n");
    } else if (event->device && !event->result) {
        digest_device(digest, event->device);
    }
    if (event->notice && digest->notice_count++ < MOST_NOTICES)
        html_wrap(&digest->notices,
                  "<p class=\"note\">Notice: ", digest_keep(digest, event->notice), "</p>\n");
    if (event->crossover) {
        html_wrap(&digest->crossovers, "<p>", event->crossover->device, " overtakes ");
        html_wrap(&digest->crossovers, "", event->crossover->overtaken, " at ");
        html_wrap(&digest->crossovers, "", event->crossover->size->label, ".</p>");
    }
    if (event->verdict) {
        html_wrap(&digest->verdict, "<div class=\"banner\"><b>", event->verdict->sentence, "</b>");
        html_include(&digest->verdict, "", &digest->crossovers, "</div>\n");
    }
    take_figures(digest, event);
}

static void put_head(const Report *report, Text *page)
{
    text_printf(page,
                "%s, format 1 -->\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
                "<meta http-equiv=\"Content-Security-Policy\" "
                "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
                report_file.signature);
    html_wrap(page, "<title>", report->title, " \u2013 offload</title>\n");
    text_printf(page, "<style>\n%s</style></head>\n<body><main>\n", report_style);
    struct tm date = {0};
    gmtime_r(&report->started, &date);
    text_printf(page, "<header><p class=\"note\">offload %s \u00b7 %d-%02d-%02d %02d:%02d UTC</p>",
                report->digest.compares ? "comparison" : "run", date.tm_year + 1900,
                date.tm_mon + 1, date.tm_mday, date.tm_hour, date.tm_min);
    html_wrap(page, "<h1>", report->title, "</h1></header>\n");
}

static void put_failure(const Digest *digest, const Error *error, Text *page)
{
    if (error->status == STATUS_STOPPED) {
        text_append(page, "<div class=\"banner warning\"><b>The run was stopped.</b> This page "
                          "shows what it had finished.</div>\n");
        return;
    }
    const bool disagreed = error->status == STATUS_DISAGREED;
    text_printf(page, "<div class=\"banner failure\"><b>%s</b>%s<pre>",
                disagreed ? "The devices disagree." : "The run failed.",
                !disagreed && digest->sources.count ? " This page shows what it had finished."
                                                    : "");
    if (error->setting[0])
        html_wrap(page, "", error->setting, ": ");
    html_wrap(page, "", error->message, "</pre></div>\n");
}

static bool has_origin(const Digest *digest, Origin origin)
{
    for (size_t i = 0; i < digest->sources.count; i++) {
        if (digest->sources.items[i].origin == origin)
            return true;
    }
    return false;
}

/* They say how to read the figures, and what was left out or cut short, so they come first. */
static void put_caveats(const Digest *digest, Text *page)
{
    if (digest->resumed)
        text_append(page, "<p class=\"note\">This run continued an earlier one. Its time in all, "
                          "and the times of rounds, cover only what was left to do.</p>\n");
    if (has_origin(digest, ORIGIN_EMULATED))
        text_append(page, "<p class=\"note\"><span class=\"tag emulated\">emulated</span> figures "
                          "are drawn with dashes. This machine's processor stood in for the "
                          "device, so their times say nothing about real hardware.</p>\n");
    if (has_origin(digest, ORIGIN_SIMULATED))
        text_append(
            page,
            "<p class=\"note\"><span class=\"tag simulated\">simulated</span> figures "
            "are drawn with dots. A size's time is the Verilog's cycles at a board's clock, with "
            "a modelled memory and link. The time in all, a frame's, an epoch's and a shared "
            "round's are the simulator's own.</p>\n");
    if (has_origin(digest, ORIGIN_MODELLED))
        text_append(page, "<p class=\"note\"><span class=\"tag modelled\">modelled</span> figures "
                          "are drawn with dots. They are a cycle model's estimates for a board, "
                          "not measurements.</p>\n");
    html_include(page, "", &digest->notices, "");
    if (digest->notice_count > MOST_NOTICES)
        text_printf(page, "<p class=\"note\">Further notices, not shown: %" PRIu64 ".</p>\n",
                    digest->notice_count - MOST_NOTICES);
}

static void put_tiles(const Digest *digest, const offload_totals *totals, Text *page)
{
    const Origin origin = has_origin(digest, ORIGIN_EMULATED)    ? ORIGIN_EMULATED
                          : has_origin(digest, ORIGIN_SIMULATED) ? ORIGIN_SIMULATED
                                                                 : ORIGIN_HARDWARE;
    text_append(page, "<div class=\"tiles\">\n");
    put_training_tiles(digest, page);
    html_include(page, "", &digest->tiles, "");
    if (totals && totals->members > 1)
        html_tile(page, "devices sharing the work", totals->members, UNIT_COUNT, origin);
    if (digest->result_count > 1)
        html_tile(page, "matrices", (double)digest->result_count, UNIT_COUNT, ORIGIN_HARDWARE);
    if (digest->runs.count)
        html_tile(page, "runs", (double)digest->runs.count, UNIT_COUNT, ORIGIN_HARDWARE);
    if (totals && totals->live) {
        html_tile(page, "p50 of a frame", totals->p50_us * 1e-6, UNIT_SECONDS, origin);
        html_tile(page, "p99 of a frame", totals->p99_us * 1e-6, UNIT_SECONDS, origin);
    }
    if (totals) {
        html_tile(page, "in all", totals->seconds, UNIT_SECONDS,
                  has_origin(digest, ORIGIN_HARDWARE) ? ORIGIN_HARDWARE : origin);
        html_tile(page, "peak memory", (double)totals->peak_memory_bytes, UNIT_BYTES,
                  ORIGIN_HARDWARE);
    }
    text_append(page, "</div>\n");
}

static void put_machine(const Digest *digest, Text *page)
{
    char processor[64];
    machine_processor_name(processor, sizeof processor);
    struct utsname system = {0};
    uname(&system);
    html_section(page, "Machine and versions", NULL);
    html_wrap(page, "<dl><dt>Processor</dt><dd>", processor, "");
    text_printf(page, " (%s); cores available: %d</dd>\n<dt>Memory</dt><dd>",
                simd_name(machine_simd()), machine_cores());
    text_append(page, size_text(machine_memory()).text);
    html_wrap(page, "</dd>\n<dt>System</dt><dd>", system.sysname, " ");
    html_wrap(page, "", system.release, ", ");
    html_wrap(page, "", system.machine, "</dd>\n");
    html_wrap(page, "<dt>offload</dt><dd>", offload_version(), "</dd>\n");
    for (size_t i = 0; i < digest->sources.count; i++) {
        const Source *source = &digest->sources.items[i];
        html_name(page, "<dt>", source->id, source->origin, "</dt>");
        html_wrap(page, "<dd>", source->name, "");
        html_wrap(page, "<small>", source->driver, "</small></dd>\n");
    }
    html_include(page, "", &digest->absent_devices, "</dl>");
}

static Status write_page(Report *report, const Error *error, const offload_totals *totals,
                         Text *page)
{
    Digest *digest = &report->digest;
    if (digest->failed) /* its parts may not agree */
        return FAIL(STATUS_FAILED, "out of memory for the report");
    put_head(report, page);
    if (error)
        put_failure(digest, error, page);
    html_include(page, "", &digest->verdict, "");
    put_tiles(digest, totals, page);
    put_caveats(digest, page);
    put_timings(digest, page);
    put_results(digest, page);
    put_sweep(digest, page);
    put_training(digest, page);
    put_machine(digest, page);
    html_section(page, "The job", NULL);
    html_include(page, "<dl class=\"job\">", &digest->settings, "</dl></section>\n");
    text_append(page, "</main></body></html>\n");
    page->failed |= digest->failed;
    TRY(text_status(page));
    TRY(file_write_at(report->file.fd, report->file.path, page->data, page->length, 0));
    return own_file_commit(&report->file, &report_file);
}

Status report_finish(Report *report, const Error *error, const offload_totals *totals)
{
    SCOPED_TEXT page = {0};
    LOCKED(&report->lock);
    const Status status = write_page(report, error, totals, &page);
    pending_file_discard(&report->file);
    return status;
}
