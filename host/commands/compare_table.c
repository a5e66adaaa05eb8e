/* compare.csv. It is no part of a run, so the folder's list of files never names it, and no run
 * moves it aside. Scripts depend on the columns: add to them, but never change one. */
#include "commands/compare.h"

#include "io/csv.h"
#include "io/number_text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TABLE_FILE "compare.csv"
/* These tell our file from another of that name. */
#define FIRST_COLUMNS "size,label,work,unit,device,emulated,"
#define HEADING                                                                                    \
    FIRST_COLUMNS "runs,p50_us,p99_us,spread,throughput,setup_us,transfer_us,kernel_us,"           \
                  "max_error,agrees\n"

static Status check_replaceable(const char *path)
{
    char start[sizeof FIRST_COLUMNS] = "";
    if (access(path, F_OK) != 0)
        return STATUS_OK;
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const bool ours =
        fd >= 0 && read(fd, start, sizeof start - 1) > 0 && strcmp(start, FIRST_COLUMNS) == 0;
    if (fd >= 0)
        close(fd);
    return ours ? STATUS_OK
                : FAIL(STATUS_INVALID,
                       "the comparison would replace %s, which offload did not write; move that "
                       "file, or choose another output folder",
                       path);
}

static Status find_path(const Comparison *comparison, Text *path)
{
    text_printf(path, "%s" TABLE_FILE, output_folder_path(comparison->run->folder));
    TRY(text_status(path));
    return check_replaceable(path->data);
}

Status comparison_open_table(Comparison *comparison)
{
    JobRun *run = comparison->run;
    if (!run->options.out)
        return STATUS_OK;
    TRY(output_folder_open(run->options.out, &run->folder));
    Text path = {0};
    const Status status = find_path(comparison, &path);
    text_free(&path);
    return status;
}

void comparison_add_row(Comparison *comparison, const offload_event *event)
{
    const offload_latency *latency = event->latency;
    Text *csv = &comparison->csv;
    if (!csv->length)
        text_append(csv, HEADING);
    text_append(csv, integer_text(latency->size->number).text);
    csv_append_cell(csv, latency->size->label);
    csv_append_cell(csv, real_text(latency->size->work).text);
    csv_append_cell(csv, latency->size->unit);
    csv_append_cell(csv, event->device->id);
    csv_append_cell(csv, event->device->emulated ? "true" : "false");
    csv_append_cell(csv, integer_text(latency->runs).text);
    const double figures[] = {latency->p50_us,     latency->p99_us,   latency->spread,
                              latency->throughput, latency->setup_us, latency->transfer_us,
                              latency->kernel_us,  latency->max_error};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        csv_append_cell(csv, real_text(figures[i]).text);
    text_append(csv, latency->agrees ? ",true\n" : ",false\n");
}

static Status tell_of_kept(JobRun *run, const char *path, const char *kept)
{
    char notice[2 * PATH_MAX + 32];
    snprintf(notice, sizeof notice, "the earlier %s is kept as %s", path, kept);
    return job_run_notify(run, notice);
}

Status comparison_write_table(const Comparison *comparison)
{
    const Text *csv = &comparison->csv;
    if (!comparison->run->folder || !csv->length)
        return STATUS_OK;
    TRY(text_status(csv));
    Text path = {0}, kept = {0};
    Status status = find_path(comparison, &path);
    if (status == STATUS_OK && access(path.data, F_OK) == 0)
        status = file_keep(path.data, &kept);
    if (status == STATUS_OK)
        status = file_replace(path.data, csv->data, csv->length, true);
    if (status == STATUS_OK && kept.length)
        status = tell_of_kept(comparison->run, path.data, kept.data);
    text_free(&kept);
    text_free(&path);
    return status;
}
