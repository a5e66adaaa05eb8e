#include "session/resume.h"

#include "io/number_text.h"

#include <string.h>
#include <unistd.h>

static Status compare_meaning(const JournalIntent *intent, Record *record)
{
    if (strcmp(record->kind, intent->kind) != 0)
        return FAIL(STATUS_INVALID,
                    "cannot resume, because the run in the output folder is not a %s; choose "
                    "another folder, " OR_START_AGAIN,
                    intent->kind);
    for (size_t i = 0; i < intent->count; i++) {
        record_text(record); /* the name is there for people */
        const char *before = record_text(record);
        if (strcmp(before, intent->values[i]) == 0)
            continue;
        error_set(STATUS_INVALID,
                  "cannot resume, because %s was %.400s, and is now %.400s; change it "
                  "back, " OR_START_AGAIN,
                  intent->names[i], before, intent->values[i]);
        error_locate(NULL, 0, intent->names[i]);
        return STATUS_INVALID;
    }
    return STATUS_OK;
}

static Status read_records(const JournalIntent *intent, JournalReader *reader, bool *continued)
{
    Record record;
    TRY(journal_read(reader, &record));
    if (!record.kind || reader->damaged) /* it does not say which job it is for */
        return STATUS_OK;
    TRY(compare_meaning(intent, &record));
    *continued = true;
    for (;;) {
        TRY(journal_read(reader, &record));
        if (!record.kind)
            return STATUS_OK;
        TRY(intent->take(intent->context, &record));
    }
}

static bool always(const void *context, const char *name)
{
    (void)context;
    (void)name;
    return true;
}

static Status begin(JobRun *run, const JournalIntent *intent, const char *path, Journal *journal)
{
    const OutputIntent output = {.inputs = intent->inputs,
                                 .writes = intent->writes,
                                 .could_have_written = always,
                                 .context = intent->context};
    bool continued = false;
    if (run->options.resume && access(path, F_OK) == 0) {
        TRY(journal_open(journal, path));
        JournalReader reader = {.journal = journal};
        const Status status = read_records(intent, &reader, &continued);
        journal_reader_free(&reader);
        TRY(status);
    }
    if (continued)
        return output_folder_continue(run->folder, &output);
    journal_close(journal);
    TRY(output_folder_start_afresh(run->folder, &output));
    TRY(journal_open(journal, path));
    journal_begin(journal, intent->kind);
    for (size_t i = 0; i < intent->count; i++) {
        journal_put_text(journal, intent->names[i]);
        journal_put_text(journal, intent->values[i]);
    }
    journal_end(journal);
    return journal_write(journal);
}

Status job_journal_begin(JobRun *run, const JournalIntent *intent, Journal *journal)
{
    Text path = {0};
    text_printf(&path, "%s" OUTPUT_JOURNAL, output_folder_path(run->folder));
    Status status = text_status(&path);
    if (status == STATUS_OK)
        status = begin(run, intent, path.data, journal);
    text_free(&path);
    return job_run_blame_folder(run, status);
}
