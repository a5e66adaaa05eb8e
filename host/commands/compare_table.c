/* compare.csv. It is no part of a run, so the folder's list of files never names it, and no run
 * moves it aside. Scripts depend on the columns: add to them, but never change one. */
#include "commands/compare.h"

#include "events/events.h"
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

/* Fields of the latency event. */
static const char *const columns[] = {"size",        "label",     "work",       "unit",
                                      "device",      "emulated",  "runs",       "p50_us",
                                      "p99_us",      "spread",    "throughput", "setup_us",
                                      "transfer_us", "kernel_us", "max_error",  "agrees"};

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
    SCOPED_TEXT path = {0};
    return find_path(comparison, &path);
}

void comparison_add_row(Comparison *comparison, const offload_event *event)
{
    Text *csv = &comparison->csv;
    for (size_t i = 0, count = csv->length ? 0 : COUNT_OF(columns); i < count; i++)
        text_printf(csv, "%s%s", columns[i], i + 1 < count ? "," : "\n");
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        bool is_count;
        const offload_cell cell = event_cell(event, columns[i], &is_count);
        const NumberText number =
            is_count ? integer_text((int64_t)cell.number) : real_text(cell.number);
        (i ? csv_append_cell : text_append)(csv, cell.text ? cell.text : number.text);
    }
    text_append(csv, "\n");
}

Status comparison_write_table(const Comparison *comparison)
{
    const Text *csv = &comparison->csv;
    if (!comparison->run->folder || !csv->length)
        return STATUS_OK;
    TRY(text_status(csv));
    SCOPED_TEXT path = {0};
    SCOPED_TEXT kept = {0};
    TRY(find_path(comparison, &path));
    if (access(path.data, F_OK) == 0)
        TRY(file_keep(path.data, &kept));
    TRY(file_replace(path.data, csv->data, csv->length, true));
    if (!kept.length)
        return STATUS_OK;
    char notice[2 * PATH_MAX + 32];
    snprintf(notice, sizeof notice, "the earlier %s is kept as %s", path.data, kept.data);
    return job_run_notify(comparison->run, notice);
}
