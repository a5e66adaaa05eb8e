#include "report/report.h"

#include "core/file.h"
#include "core/machine.h"
#include "report/sections.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>

static const FileKind kind = {"report", "<!DOCTYPE html>\n<!-- offload report"};

struct Report {
    pthread_mutex_t lock;
    PendingFile file;
    const char *title;
    time_t started;
    Digest digest;
};

Status report_open(const char *path, ReportSubject subject, Report **report)
{
    Report *made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    pthread_mutex_init(&made->lock, NULL);
    made->title = digest_keep(&made->digest, subject.title);
    made->digest.compares = subject.compares;
    made->digest.sweeps = subject.sweeps;
    made->started = time(NULL);
    const Status status = own_file_open(&made->file, path, &kind);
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
    pending_file_discard(&report->file);
    digest_free(&report->digest);
    pthread_mutex_destroy(&report->lock);
    free(report);
}

void report_add_setting(Report *report, const char *name, const char *value)
{
    if (value)
        digest_add_text(&report->digest, &report->digest.settings, name, value);
}

void report_take(Report *report, const offload_event *event)
{
    pthread_mutex_lock(&report->lock);
    if (!report->digest.failed)
        digest_take(&report->digest, event);
    pthread_mutex_unlock(&report->lock);
}

static void put_head(const Report *report, Text *page)
{
    text_printf(page,
                "%s, format 1 -->\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
                "<meta http-equiv=\"Content-Security-Policy\" "
                "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n",
                kind.signature);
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

static void put_verdict(const Digest *digest, Text *page)
{
    if (!digest->verdict)
        return;
    html_wrap(page, "<div class=\"banner\"><b>", digest->verdict, "</b>");
    for (size_t i = 0; i < digest->crossovers.count; i++)
        html_wrap(page, "<p>", digest->crossovers.items[i].text, "</p>");
    text_append(page, "</div>\n");
}

static bool has_nature(const Digest *digest, Nature nature)
{
    for (size_t i = 0; i < digest->sources.count; i++) {
        if (digest->sources.items[i].nature == nature)
            return true;
    }
    return false;
}

static void put_caveats(const Digest *digest, Text *page)
{
    if (digest->resumed)
        text_append(page, "<p class=\"note\">This run continued an earlier one. Its time in all, "
                          "and the times of rounds, cover only what was left to do.</p>\n");
    if (has_nature(digest, NATURE_EMULATED))
        text_append(page, "<p class=\"note\"><span class=\"tag emulated\">emulated</span> figures "
                          "are drawn with dashes. This machine's processor stood in for the "
                          "device, so their times say nothing about real hardware.</p>\n");
    if (has_nature(digest, NATURE_SIMULATED))
        text_append(
            page,
            "<p class=\"note\"><span class=\"tag simulated\">simulated</span> figures "
            "are drawn with dots. A size's time is the Verilog's cycles at a board's clock, with "
            "a modelled memory and link. The time in all, a frame's, an epoch's and a shared "
            "round's are the simulator's own.</p>\n");
    if (has_nature(digest, NATURE_MODELLED))
        text_append(page, "<p class=\"note\"><span class=\"tag modelled\">modelled</span> figures "
                          "are drawn with dots. They are a cycle model's estimates for a board, "
                          "not measurements.</p>\n");
}

/* They say what was left out or cut short, so they come before the figures. */
static void put_notices(const Digest *digest, Text *page)
{
    for (size_t i = 0; i < digest->notices.count; i++)
        html_wrap(page, "<p class=\"note\">Notice: ", digest->notices.items[i].text, "</p>\n");
    if (digest->notice_count > digest->notices.count)
        text_printf(page, "<p class=\"note\">Further notices, not shown: %" PRIu64 ".</p>\n",
                    digest->notice_count - digest->notices.count);
}

static void put_tiles(const Digest *digest, const offload_totals *totals, Text *page)
{
    const Nature nature = has_nature(digest, NATURE_EMULATED)    ? NATURE_EMULATED
                          : has_nature(digest, NATURE_SIMULATED) ? NATURE_SIMULATED
                                                                 : NATURE_HARDWARE;
    text_append(page, "<div class=\"tiles\">\n");
    put_training_tiles(digest, page);
    text_append(page, text_string(&digest->tiles));
    if (totals && totals->members > 1)
        html_tile(page, "devices sharing the work", totals->members, UNIT_COUNT, nature);
    if (digest->result_count > 1)
        html_tile(page, "matrices", (double)digest->result_count, UNIT_COUNT, NATURE_HARDWARE);
    if (digest->runs.count)
        html_tile(page, "runs", (double)digest->runs.count, UNIT_COUNT, NATURE_HARDWARE);
    if (totals && totals->live) {
        html_tile(page, "p50 of a frame", totals->p50_us * 1e-6, UNIT_SECONDS, nature);
        html_tile(page, "p99 of a frame", totals->p99_us * 1e-6, UNIT_SECONDS, nature);
    }
    if (totals) {
        html_tile(page, "in all", totals->seconds, UNIT_SECONDS,
                  has_nature(digest, NATURE_HARDWARE) ? NATURE_HARDWARE : nature);
        html_tile(page, "peak memory", (double)totals->peak_memory_bytes, UNIT_BYTES,
                  NATURE_HARDWARE);
    }
    text_append(page, "</div>\n");
}

static void put_machine(const Digest *digest, Text *page)
{
    char processor[64];
    machine_processor_name(processor, sizeof processor);
    struct utsname system = {0};
    uname(&system);
    html_open_section(page, "Machine and versions", NULL);
    html_wrap(page, "<dl><dt>Processor</dt><dd>", processor, "");
    text_printf(page, " (%s); cores available: %d</dd>\n<dt>Memory</dt><dd>",
                simd_name(machine_simd()), machine_cores());
    text_append_size(page, machine_memory());
    html_wrap(page, "</dd>\n<dt>System</dt><dd>", system.sysname, " ");
    html_wrap(page, "", system.release, ", ");
    html_wrap(page, "", system.machine, "</dd>\n");
    html_wrap(page, "<dt>offload</dt><dd>", offload_version(), "</dd>\n");
    for (size_t i = 0; i < digest->sources.count; i++) {
        const Source *source = &digest->sources.items[i];
        text_append(page, "<dt>");
        html_name(page, source->id, source->nature);
        html_wrap(page, "</dt><dd>", source->name, "");
        html_wrap(page, "<small>", source->driver, "</small></dd>\n");
    }
    for (size_t i = 0; i < digest->absent.count; i++) {
        html_wrap(page, "<dt>", digest->absent.items[i].name, "</dt><dd>Not available");
        html_wrap(page, "<small>", digest->absent.items[i].text, "</small></dd>\n");
    }
    text_append(page, "</dl>");
    html_close_section(page);
}

static void put_settings(const Digest *digest, Text *page)
{
    html_open_section(page, "The job", NULL);
    text_append(page, "<dl class=\"job\">");
    for (size_t i = 0; i < digest->settings.count; i++) {
        html_wrap(page, "<dt>", digest->settings.items[i].name, "</dt>");
        html_wrap(page, "<dd>", digest->settings.items[i].text, "</dd>\n");
    }
    text_append(page, "</dl>");
    html_close_section(page);
}

static Status write_page(Report *report, const Error *error, const offload_totals *totals,
                         Text *page)
{
    const Digest *digest = &report->digest;
    if (digest->failed || digest->tiles.failed || digest->result_rows.failed ||
        digest->layer_rows.failed)
        return FAIL(STATUS_FAILED, "out of memory for the report");
    put_head(report, page);
    if (error)
        put_failure(digest, error, page);
    put_verdict(digest, page);
    put_tiles(digest, totals, page);
    put_caveats(digest, page);
    put_notices(digest, page);
    put_timings(digest, page);
    put_results(digest, page);
    put_sweep(digest, page);
    put_training(digest, page);
    put_machine(digest, page);
    put_settings(digest, page);
    text_append(page, "</main></body></html>\n");
    TRY(text_status(page));
    TRY(file_write_at(report->file.fd, report->file.path, page->data, page->length, 0));
    return own_file_commit(&report->file, &kind);
}

Status report_keep_earlier(const char *path, Text *kept)
{
    return own_file_keep_earlier(path, &kind, kept);
}

Status report_finish(Report *report, const Error *error, const offload_totals *totals)
{
    Text page = {0};
    pthread_mutex_lock(&report->lock);
    const Status status = write_page(report, error, totals, &page);
    pending_file_discard(&report->file);
    pthread_mutex_unlock(&report->lock);
    text_free(&page);
    return status;
}
