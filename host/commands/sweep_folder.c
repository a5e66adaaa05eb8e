#include "commands/sweep_folder.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RUN_PREFIX "run-"
#define SCRATCH ".offload-repetition"

typedef struct {
    SweepRow *rows;
    size_t count;
    Text settings;
} Resumption;

static bool sweep_writes(const void *context, const char *name)
{
    if (!string_starts_with(name, RUN_PREFIX))
        return strcmp(name, SWEEP_FILE) == 0;
    const char *digits = name + strlen(RUN_PREFIX);
    return *digits >= '1' && !digits[strspn(digits, "0123456789")] &&
           strtoull(digits, NULL, 10) <= ((const Resumption *)context)->count;
}

/* Each run's own journal guards the rest of the job; but to it, the device or the threads may
 * change. */
static Status check_settings(Resumption *resumption, uint64_t number, const char *before)
{
    text_clear(&resumption->settings);
    if (number <= resumption->count)
        row_append_settings(&resumption->rows[number - 1], &resumption->settings);
    TRY(text_status(&resumption->settings));
    const char *now = text_string(&resumption->settings);
    if (number <= resumption->count && strcmp(before, now) == 0)
        return STATUS_OK;
    error_set(STATUS_INVALID,
              "cannot resume, because run %" PRIu64 " had (%.400s), and now %s%.400s%s; a sweep "
              "may only gain runs at its end. Change it back, " OR_START_AGAIN,
              number, before, number <= resumption->count ? "has (" : "is gone", now,
              number <= resumption->count ? ")" : "");
    error_locate(NULL, 0, "sweep");
    return STATUS_INVALID;
}

static Status take_record(void *context, Record *record)
{
    Resumption *resumption = context;
    const bool has_outcome = strcmp(record->kind, ROW_RECORD) == 0;
    const int64_t number = record_number(record);
    const char *settings = record_text(record);
    if (record->malformed || number < 1 ||
        (!has_outcome && strcmp(record->kind, BEGUN_RECORD) != 0))
        return STATUS_OK;
    TRY(check_settings(resumption, (uint64_t)number, settings));
    return has_outcome ? row_take_record(&resumption->rows[number - 1], record) : STATUS_OK;
}

/* Any text in the job may name an input, which must not move aside with an earlier run's folder. */
static Status note_inputs(const Job *job, const Setting *setting, FileSet *inputs, Text *path)
{
    for (size_t i = 0; i < setting->children.count; i++)
        TRY(note_inputs(job, setting->children.items[i], inputs, path));
    SplitPath split;
    if (setting->type != SETTING_TEXT || setting_path(setting, job->folder, &split) != STATUS_OK)
        return STATUS_OK;
    text_clear(path);
    text_printf(path, "%s%s", split.folder, split.rest);
    TRY(text_status(path));
    struct stat facts;
    if (stat(path->data, &facts) == 0)
        TRY(file_set_add(inputs, &facts));
    char *slash = strrchr(path->data, '/');
    if (slash)
        slash[1] = '\0';
    return slash && stat(path->data, &facts) == 0 ? file_set_add(inputs, &facts) : STATUS_OK;
}

/* Every name is on the disk before its folder, so that no power cut leaves a run's folder unlisted.
 */
static Status claim_names(JobRun *run, size_t count)
{
    TRY(output_folder_claim(run->folder, SWEEP_FILE));
    for (size_t number = 1; number <= count; number++) {
        char name[32];
        snprintf(name, sizeof name, RUN_PREFIX "%zu", number);
        TRY(output_folder_claim(run->folder, name));
    }
    return job_run_sync_folder(run);
}

/* A table with no checksum is offload's if the journal's rows make it again. */
static Status recognise_table(JobRun *run, const SweepRow *rows, size_t count)
{
    if (!output_folder_lacks_checksum(run->folder, SWEEP_FILE))
        return STATUS_OK;
    SCOPED_TEXT path = {0};
    SCOPED_TEXT made = {0};
    SCOPED_TEXT found = {0};
    text_printf(&path, "%s" SWEEP_FILE, output_folder_path(run->folder));
    Status status = text_status(&path);
    if (status == STATUS_OK)
        status = rows_append_csv(rows, count, &made);
    if (status == STATUS_OK && file_read_all(path.data, made.length, &found) == STATUS_OK &&
        strcmp(text_string(&found), made.data) == 0)
        status = output_folder_vouch_for(run->folder, SWEEP_FILE);
    return status;
}

Status sweep_folder_write_table(JobRun *run, const SweepRow *rows, size_t count)
{
    SCOPED_TEXT csv = {0};
    TRY(rows_append_csv(rows, count, &csv));
    return output_folder_write_file(run->folder, SWEEP_FILE, &csv);
}

Status sweep_folder_begin(JobRun *run, SweepRow *rows, size_t count, Journal *journal)
{
    SCOPED(file_set_free) FileSet inputs = {0};
    Resumption resumption = {.rows = rows, .count = count};
    const JournalIntent intent = {.kind = "sweep",
                                  .fingerprint = &run->fingerprint,
                                  .take = take_record,
                                  .writes = sweep_writes,
                                  .context = &resumption,
                                  .inputs = &inputs};
    Status status = note_inputs(run->job, run->job->root, &inputs, &resumption.settings);
    if (status == STATUS_OK)
        status = job_run_blame_folder(
            run, journal_begin_in_folder(run->folder, run->options.resume, &intent, journal));
    text_free(&resumption.settings);
    TRY(status);
    TRY(recognise_table(run, rows, count));
    return claim_names(run, count);
}

static Status begin_record(Journal *journal, const char *kind, const SweepRow *row, size_t number)
{
    SCOPED_TEXT settings = {0};
    row_append_settings(row, &settings);
    const Status status = text_status(&settings);
    if (status == STATUS_OK) {
        journal_begin(journal, kind);
        journal_put_number(journal, (int64_t)number);
        journal_put_text(journal, text_string(&settings));
    }
    return status;
}

Status sweep_folder_begin_run(JobRun *run, Journal *journal, const SweepRow *row, size_t number,
                              Text *path)
{
    text_printf(path, "%s" RUN_PREFIX "%zu", output_folder_path(run->folder), number);
    TRY(text_status(path));
    TRY(begin_record(journal, BEGUN_RECORD, row, number));
    journal_end(journal);
    return journal_write(journal);
}

Status sweep_folder_end_run(Journal *journal, const SweepRow *row, size_t number)
{
    TRY(begin_record(journal, ROW_RECORD, row, number));
    row_put_record(row, journal);
    journal_end(journal);
    return journal_write(journal);
}

Status sweep_folder_scratch(const JobRun *run, Text *path)
{
    text_printf(path, "%s" SCRATCH, output_folder_path(run->folder));
    return text_status(path);
}

/* It is emptied before every repetition, so it never has a previous-N. */
void sweep_folder_remove_scratch(const JobRun *run)
{
    SCOPED_TEXT path = {0};
    struct stat facts;
    DIR *entries = sweep_folder_scratch(run, &path) == STATUS_OK && lstat(path.data, &facts) == 0 &&
                           S_ISDIR(facts.st_mode)
                       ? opendir(path.data)
                       : NULL;
    if (entries) {
        for (const struct dirent *entry; (entry = readdir(entries));)
            unlinkat(dirfd(entries), entry->d_name, 0);
        closedir(entries);
        rmdir(path.data);
    }
}
