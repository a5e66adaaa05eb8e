#include "selftest/selftest.h"

#include "core/float_mode.h"

#include <math.h>
#include <unistd.h>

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

Status report_event(Selftest *test, offload_event event)
{
    DEFAULT_FLOAT_MODE;
    event.device = offload_device_describe(test->device);
    offload_event_write_json(&event, text_write, &test->json);
    if (test->listener && !test->listener(&event, test->context))
        return FAIL(STATUS_STOPPED, "the test was stopped by its caller");
    return STATUS_OK;
}

Status report_finding(Selftest *test, offload_finding finding)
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

Status report_fact(Selftest *test, const char *name, const char *fact)
{
    return report_finding(
        test, (offload_finding){.name = name, .value = NAN, .limit = NAN, .detail = fact});
}

Status report_check(Selftest *test, const char *name, const Worst *worst, double limit)
{
    const bool passes = worst->error <= limit;
    ++*(passes ? &test->passed : &test->failed);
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

Status report_save(Selftest *test, const char *folder)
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
    return report_event(
        test, (offload_event){.kind = OFFLOAD_EVENT_NOTICE, .notice = text_string(&text_path)});
}
