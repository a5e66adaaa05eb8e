#include "session/resume.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOT_SET "(not set)"
/* What follows the setting in the parts of a file, in this order. */
#define NAME_SUFFIX " name"
#define SIZE_SUFFIX " size"
#define TIME_SUFFIX " time"

FingerprintPart *fingerprint_add(Fingerprint *fingerprint, const char *prefix, const char *name)
{
    fingerprint->failed |= !LIST_PUSH(fingerprint->parts, (FingerprintPart){0});
    FingerprintPart *part = fingerprint->failed
                                ? &fingerprint->lost
                                : &fingerprint->parts.items[fingerprint->parts.count - 1];
    text_printf(&part->setting, "%s%s", prefix, name);
    return part;
}

void fingerprint_put(Fingerprint *fingerprint, const char *setting, const char *text)
{
    text_append(&fingerprint_add(fingerprint, "", setting)->text, text);
}

void fingerprint_put_file(Fingerprint *fingerprint, const char *setting, const char *name,
                          const struct stat *facts)
{
    text_append(&fingerprint_add(fingerprint, setting, NAME_SUFFIX)->text, name);
    text_printf(&fingerprint_add(fingerprint, setting, SIZE_SUFFIX)->text, "%" PRId64,
                (int64_t)facts->st_size);
    text_printf(&fingerprint_add(fingerprint, setting, TIME_SUFFIX)->text, "%" PRId64 ".%09ld",
                (int64_t)facts->st_mtim.tv_sec, facts->st_mtim.tv_nsec);
}

static int by_setting(const void *a, const void *b)
{
    return strcmp(text_string(&((const FingerprintPart *)a)->setting),
                  text_string(&((const FingerprintPart *)b)->setting));
}

void fingerprint_sort(Fingerprint *fingerprint)
{
    if (fingerprint->parts.count)
        qsort(fingerprint->parts.items, fingerprint->parts.count, sizeof(FingerprintPart),
              by_setting);
}

Status fingerprint_status(const Fingerprint *fingerprint)
{
    for (size_t i = 0; i < fingerprint->parts.count; i++) {
        TRY(text_status(&fingerprint->parts.items[i].setting));
        TRY(text_status(&fingerprint->parts.items[i].text));
    }
    return fingerprint->failed ? FAIL_NO_MEMORY() : STATUS_OK;
}

void fingerprint_free(Fingerprint *fingerprint)
{
    for (size_t i = 0; i < fingerprint->parts.count; i++) {
        text_free(&fingerprint->parts.items[i].setting);
        text_free(&fingerprint->parts.items[i].text);
    }
    free(fingerprint->parts.items);
    text_free(&fingerprint->lost.setting);
    text_free(&fingerprint->lost.text);
}

/* Long texts are shown from a little before their first difference. */
Status refuse_changed_setting(const char *setting, const char *before, const char *now)
{
    enum { SHOWN = 300, LEAD = 40 };
    size_t same = 0;
    while (before[same] && before[same] == now[same])
        same++;
    const size_t skipped = same > SHOWN - LEAD ? same - LEAD : 0;
    const char *dots = skipped ? "..." : "";
    error_set(STATUS_INVALID,
              "cannot resume, because %s has changed from `%s%.*s` to `%s%.*s`; change it "
              "back, " OR_START_AGAIN,
              setting, dots, SHOWN, before + skipped, dots, SHOWN, now + skipped);
    error_locate(NULL, 0, setting);
    return STATUS_INVALID;
}

Status refuse_changed_file(const char *name, uint64_t size_before, uint64_t size)
{
    if (size_before != size)
        return FAIL(STATUS_INVALID,
                    "cannot resume, because the input file %s has changed in size, from %" PRIu64
                    " to %" PRIu64 " bytes; put the earlier file back, " OR_START_AGAIN,
                    name, size_before, size);
    return FAIL(STATUS_INVALID,
                "cannot resume, because the modification time of the input file %s has changed; "
                "put the earlier file back (cp -p keeps times), " OR_START_AGAIN,
                name);
}

Status fingerprint_check(const Fingerprint *fingerprint, size_t part, const char *before)
{
    const FingerprintPart *own = &fingerprint->parts.items[part];
    const char *now = text_string(&own->text);
    if (before ? strncmp(before, now, strlen(before) + !own->may_grow) == 0 : own->is_newer)
        return STATUS_OK;
    char setting[sizeof error_last()->setting];
    const char *suffix = own->setting.data + strcspn(own->setting.data, " ");
    snprintf(setting, sizeof setting, "%.*s", (int)(suffix - own->setting.data), own->setting.data);
    if (before && strcmp(suffix, SIZE_SUFFIX) == 0)
        refuse_changed_file(text_string(&own[-1].text), strtoull(before, NULL, 10),
                            strtoull(now, NULL, 10));
    else if (before && strcmp(suffix, TIME_SUFFIX) == 0)
        refuse_changed_file(text_string(&own[-2].text), 0, 0);
    else
        refuse_changed_setting(setting, before ? before : NOT_SET, now);
    error_locate(NULL, 0, setting);
    return STATUS_INVALID;
}

void journal_put_fingerprint(Journal *journal, const Fingerprint *fingerprint)
{
    for (size_t i = 0; i < fingerprint->parts.count; i++) {
        journal_put_text(journal, text_string(&fingerprint->parts.items[i].setting));
        journal_put_text(journal, text_string(&fingerprint->parts.items[i].text));
    }
}

Status fingerprint_check_record(const Fingerprint *fingerprint, Record *record)
{
    const size_t count = fingerprint->parts.count;
    size_t next = 0;
    while (record->rest) {
        const char *setting = record_text(record), *before = record_text(record);
        size_t found = next;
        while (found < count && strcmp(setting, fingerprint->parts.items[found].setting.data) != 0)
            found++;
        if (found == count)
            return refuse_changed_setting(setting, before, NOT_SET);
        for (; next <= found; next++)
            TRY(fingerprint_check(fingerprint, next, next == found ? before : NULL));
    }
    for (; next < count; next++)
        TRY(fingerprint_check(fingerprint, next, NULL));
    return STATUS_OK;
}

static Status read_records(const JournalIntent *intent, JournalReader *reader, bool *continued)
{
    Record record;
    TRY(journal_read(reader, &record));
    if (!record.kind || reader->damaged) /* it does not say which job it is for */
        return STATUS_OK;
    if (strcmp(record.kind, intent->kind) != 0)
        return FAIL(STATUS_INVALID,
                    "cannot resume, because the run in the output folder is not a %s; choose "
                    "another folder, " OR_START_AGAIN,
                    intent->kind);
    TRY(fingerprint_check_record(intent->fingerprint, &record));
    *continued = true;
    for (;;) {
        TRY(journal_read(reader, &record));
        if (!record.kind)
            return STATUS_OK;
        TRY(intent->take(intent->context, &record));
    }
}

Status journal_begin_in_folder(OutputFolder *folder, bool resume, const JournalIntent *intent,
                               Journal *journal)
{
    const FolderPath path = output_folder_file(folder, OUTPUT_JOURNAL);
    const OutputIntent output = {intent->inputs, intent->writes, .context = intent->context};
    bool continued = false;
    if (resume && access(path.text, F_OK) == 0) {
        TRY(journal_open(journal, path.text));
        SCOPED(journal_reader_free) JournalReader reader = {.journal = journal};
        TRY(read_records(intent, &reader, &continued));
    }
    if (continued)
        return output_folder_start(folder, &output, true);
    journal_close(journal);
    TRY(output_folder_start(folder, &output, false));
    TRY(journal_open(journal, path.text));
    journal_begin(journal, intent->kind);
    journal_put_fingerprint(journal, intent->fingerprint);
    journal_end(journal);
    return journal_write(journal);
}
