#include "selftest/selftest.h"

#include "core/machine.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

void *scratch_take(Selftest *test, size_t bytes)
{
    void *memory = malloc(bytes + 1);
    if (memory && LIST_PUSH(test->scratch, memory))
        return memset(memory, 0xff, bytes);
    free(memory);
    return NULL;
}

void scratch_clear(Selftest *test)
{
    while (test->scratch.count)
        free(test->scratch.items[--test->scratch.count]);
}

void *scratch_uniform(Selftest *test, offload_dtype dtype, size_t count, double low, double high)
{
    void *array = scratch_take(test, count * offload_dtype_size(dtype));
    const PhiloxStream stream = philox_stream(1, "selftest", 0, test->draws++);
    uint32_t words[1024];
    for (size_t i = 0; array && i < count; i++) {
        if (i % COUNT_OF(words) == 0)
            philox_fill(&stream, i, COUNT_OF(words), words);
        set_number(dtype, array, i, low + (high - low) * 0x1p-32 * words[i % COUNT_OF(words)]);
    }
    return array;
}

double number_at(offload_dtype dtype, const void *array, size_t index)
{
    return element_part((DType)dtype, (const char *)array + index * offload_dtype_size(dtype), 0);
}

void set_number(offload_dtype dtype, void *array, size_t index, double value)
{
    if (dtype == OFFLOAD_FLOAT32)
        ((float *)array)[index] = (float)value;
    else
        ((double *)array)[index] = value;
}

bool worst_offer(Worst *worst, double found, double wanted, double scale)
{
    if (found == wanted || (isnan(found) && isnan(wanted)))
        return false;
    const double difference = fabs(found - wanted) / scale;
    const double error = isnan(difference) ? INFINITY : difference;
    if (error <= worst->error)
        return false;
    *worst = (Worst){.error = error, .found = found, .wanted = wanted};
    return true;
}

static Status report_event(Selftest *test, offload_event event)
{
    DEFAULT_FLOAT_MODE;
    event.device = offload_device_describe(test->device);
    offload_event_write_json(&event, text_write, &test->json);
    if (test->listener && !test->listener(&event, test->context))
        return FAIL(STATUS_STOPPED, "the test was stopped by its caller");
    return STATUS_OK;
}

/* Takes NULL. */
static Status report_notice(Selftest *test, const char *notice)
{
    const offload_event event = {.kind = OFFLOAD_EVENT_NOTICE, .notice = notice};
    return notice ? report_event(test, event) : STATUS_OK;
}

static Status report_finding(Selftest *test, offload_finding finding)
{
    SCOPED_TEXT line = {0};
    finding.section = test->section;
    text_printf(&line, "%-11s  %-40s", finding.section, finding.name);
    if (finding.verdict)
        text_printf(&line, "  %s", strcmp(finding.verdict, "fail") ? finding.verdict : "FAIL");
    if (finding.unit)
        text_printf(&line, "  %.4g %s%s", finding.value, finding.unit,
                    device_label(&test->device->device->info));
    else if (!isnan(finding.limit))
        text_printf(&line, "  error %.2g, at most %.2g", finding.value, finding.limit);
    if (finding.detail)
        text_printf(&line, "%s%s", isnan(finding.limit) ? "  " : ": ", finding.detail);
    finding.line = text_string(&line);
    text_printf(&test->text, "%s\n", finding.line);
    TRY(text_status(&line));
    return report_event(test, (offload_event){.kind = OFFLOAD_EVENT_SELFTEST, .finding = &finding});
}

static Status report_fact(Selftest *test, const char *name, const char *fact)
{
    return report_finding(
        test, (offload_finding){.name = name, .value = NAN, .limit = NAN, .detail = fact});
}

Status report_check(Selftest *test, const char *name, const Worst *worst, double limit)
{
    const bool passes = worst->error <= limit;
    ++*(passes ? &test->passed : &test->failed);
    scratch_clear(test);
    SCOPED_TEXT detail = {0};
    text_printf(&detail, "%s gave %.17g in place of %.17g", worst->where, worst->found,
                worst->wanted);
    return report_finding(test, (offload_finding){.name = name,
                                                  .verdict = passes ? "pass" : "fail",
                                                  .value = worst->error,
                                                  .limit = limit,
                                                  .detail = passes ? NULL : text_string(&detail)});
}

Status report_skip(Selftest *test, const char *name, const char *reason)
{
    test->skipped++;
    return report_finding(
        test, (offload_finding){
                  .name = name, .verdict = "skip", .value = NAN, .limit = NAN, .detail = reason});
}

Status report_figure(Selftest *test, const char *name, double value, const char *unit)
{
    return report_finding(
        test, (offload_finding){.name = name, .value = value, .limit = NAN, .unit = unit});
}

/* Writes the report beside any earlier ones, and says where. */
static Status report_save(Selftest *test, const char *folder)
{
    SCOPED_TEXT text_path = {0}, json_path = {0};
    unsigned number = 0;
    do {
        text_clear(&text_path);
        text_clear(&json_path);
        text_printf(&text_path, "%s/selftest-%u.txt", folder, ++number);
        text_printf(&json_path, "%s/selftest-%u.jsonl", folder, number);
        TRY(text_status(&text_path));
        TRY(text_status(&json_path));
    } while (access(text_path.data, F_OK) == 0 || access(json_path.data, F_OK) == 0);
    TRY(text_status(&test->text));
    TRY(text_status(&test->json));
    TRY(file_replace(text_path.data, test->text.data, test->text.length, true));
    TRY(file_replace(json_path.data, test->json.data, test->json.length, true));
    text_printf(&text_path, " and %s hold the report", json_path.data);
    return report_notice(test, text_string(&text_path));
}

static Status describe_host(Selftest *test)
{
    char fact[512], processor[160];
    TRY(report_fact(test, "offload", offload_version()));
    TRY(report_fact(test, "built by compiler", __VERSION__));
    struct utsname system;
    if (uname(&system) == 0) {
        snprintf(fact, sizeof fact, "%s %s %s", system.sysname, system.release, system.machine);
        TRY(report_fact(test, "operating system", fact));
    }
    machine_processor_name(processor, sizeof processor);
    snprintf(fact, sizeof fact, "%s, %s, %d cores", processor, simd_name(machine_simd()),
             machine_cores());
    return report_fact(test, "processor", fact);
}

static Status describe_device(Selftest *test)
{
    Device *device = test->device->device;
    TRY(report_event(test,
                     (offload_event){.kind = OFFLOAD_EVENT_START, .start = &(offload_start){0}}));
    TRY(report_notice(test, offload_device_notice(test->device)));
    *device->notice = '\0';
    TRY(describe_host(test));
    char fact[512];
    snprintf(fact, sizeof fact, "%s%s: %s", device->info.id, device_label(&device->info),
             device->info.name);
    TRY(report_fact(test, "device", fact));
    if (*device->driver)
        TRY(report_fact(test, "driver", device->driver));
    return report_fact(test, "float64", device->has_float64 ? "yes" : "no");
}

static Status run_parts(Selftest *test, const offload_options *options)
{
    static const struct {
        const char *section;
        Status (*run)(Selftest *test);
    } parts[] = {
        {"system", describe_device},        {"conformance", selftest_memory},
        {"conformance", selftest_formulas}, {"conformance", selftest_generator},
        {"conformance", selftest_products}, {"speed", selftest_speed},
    };
    const Status opened = device_handle_open(options->device ? options->device : "auto", options,
                                             NULL, NULL, &test->device);
    if (opened == STATUS_FAILED) { /* a device that does not open is worth a report too */
        const Error error = *error_last();
        TRY(describe_host(test));
        return fail_with(&error);
    }
    TRY(opened);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        test->section = parts[i].section;
        TRY(parts[i].run(test));
    }
    return report_notice(test, offload_device_notice(test->device));
}

/* `broken` is the error that ended the test early, or NULL. */
static Status conclude(Selftest *test, const char *folder, const Error *broken)
{
    char counts[96];
    test->section = "summary";
    snprintf(counts, sizeof counts, "%d passed, %d failed, %d skipped%s", test->passed,
             test->failed, test->skipped, broken ? ", and the rest did not run" : "");
    if (broken)
        TRY(report_fact(test, "error", broken->message));
    TRY(report_finding(test, (offload_finding){.name = "checks",
                                               .verdict = broken || test->failed ? "fail" : "pass",
                                               .value = NAN,
                                               .limit = NAN,
                                               .detail = counts}));
    if (folder)
        TRY(report_save(test, folder));
    if (broken)
        return fail_with(broken);
    if (test->failed)
        return FAIL(STATUS_FAILED,
                    "%s failed %d of its checks; do not rely on its results, and send the report "
                    "to offload's maintainers",
                    test->device->info.id, test->failed);
    return STATUS_OK;
}

static Status run_test(Selftest *test, const offload_options *options)
{
    const double start = clock_seconds();
    if (options->resume || options->runs || options->has_warmup)
        return FAIL(STATUS_INVALID, "selftest takes no --resume, --runs or --warmup");
    if (options->trace || options->report)
        return FAIL(STATUS_INVALID, "selftest takes no --trace or --report; --out DIR saves its "
                                    "findings");
    if (options->out &&
        (file_make_folders(options->out, 0777) != STATUS_OK || access(options->out, W_OK | X_OK)))
        return FAIL(STATUS_INVALID, "cannot write to the folder %s; name another with --out",
                    options->out);
    const Status status = run_parts(test, options);
    if (status != STATUS_OK && status != STATUS_FAILED)
        return status;
    const Error error = *error_last();
    TRY(conclude(test, options->out, status == STATUS_OK ? NULL : &error));
    const offload_totals totals = {.seconds = clock_seconds() - start,
                                   .peak_memory_bytes = machine_peak_memory()};
    return report_event(test, (offload_event){.kind = OFFLOAD_EVENT_DONE, .totals = &totals});
}

offload_status offload_selftest(const offload_options *options, offload_listener *listener,
                                void *context)
{
    DEFAULT_FLOAT_MODE;
    offload_options own = options ? *options : (offload_options){0};
    own.resident = false;
    Selftest test = {.listener = listener, .context = context, .section = "system"};
    const Status status = run_test(&test, &own);
    const Error error = *error_last();
    const offload_error described = public_error(&error);
    if (status != STATUS_OK && status != STATUS_STOPPED)
        report_event(&test, (offload_event){.kind = OFFLOAD_EVENT_ERROR, .error = &described});
    offload_device_close(test.device);
    scratch_clear(&test);
    free((void *)test.scratch.items);
    text_free(&test.text);
    text_free(&test.json);
    *error_last() = error;
    return public_status(status);
}
