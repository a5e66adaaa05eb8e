#include "measure/record.h"

#include "core/cache.h"
#include "core/file.h"
#include "core/machine.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_RECORD (16 * KIB)
#define LAST_LINE "\nend\n"
enum { PROCESSOR_SIZE = 64 };

static char on_one_line(char letter)
{
    return (char)(letter == '\n' ? ' ' : letter);
}

bool record_texts_match(const char *stored, const char *original)
{
    for (; *stored && on_one_line(*stored) == on_one_line(*original); stored++)
        original++;
    return !*stored && !*original;
}

static void append_field(Text *text, const Field *field, const char *member)
{
    text_printf(text, "\n%s ", field->name);
    if (field->type == FIELD_TEXT) {
        for (; *member; member++)
            text_printf(text, "%c", on_one_line(*member));
    } else if (field->type == FIELD_FLAG) {
        text_printf(text, "%d", *(const bool *)member);
    } else {
        text_printf(text, "%.6g", *(const double *)member);
    }
}

Status record_store(const RecordForm *form, const Text *key, const void *record)
{
    char processor[PROCESSOR_SIZE];
    machine_processor_name(processor, sizeof processor);
    Text text = {0}, recipe = {0}, path = {0};
    text_printf(&recipe, "%s\n%s", processor, text_string(key));
    text_printf(&text, "offload %s %d\nprocessor %s", form->kind, form->version, processor);
    for (size_t i = 0; i < form->field_count; i++)
        append_field(&text, &form->fields[i], (const char *)record + form->fields[i].offset);
    text_append(&text, LAST_LINE);
    Status status = text_status(&text);
    if (status == STATUS_OK)
        status = cache_path(form->kind, cache_key(&recipe), &path);
    if (status == STATUS_OK)
        status = file_replace(path.data, text.data, text.length, true);
    text_free(&text);
    text_free(&recipe);
    text_free(&path);
    return status;
}

static void read_one(const char *folder, const char *name, RecordTexts *texts)
{
    Text path = {0}, text = {0};
    text_printf(&path, "%s/%s", folder, name);
    struct stat facts;
    const bool kept =
        stat(text_string(&path), &facts) == 0 && S_ISREG(facts.st_mode) &&
        file_read_all(path.data, LARGEST_RECORD, &text) == STATUS_OK && text.length &&
        LIST_PUSH(*texts, (RecordText){text.data, (double)facts.st_mtim.tv_sec +
                                                      1e-9 * (double)facts.st_mtim.tv_nsec});
    if (!kept)
        text_free(&text);
    text_free(&path);
}

static int latest_first(const void *a, const void *b)
{
    const double first = ((const RecordText *)a)->written_at;
    const double second = ((const RecordText *)b)->written_at;
    return (first < second) - (first > second);
}

void record_read_all(const RecordForm *form, RecordTexts *texts)
{
    Text folder = {0};
    DIR *listing = cache_folder(form->kind, &folder) == STATUS_OK ? opendir(folder.data) : NULL;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_name[0] != '.')
            read_one(folder.data, entry->d_name, texts);
    }
    if (listing)
        closedir(listing);
    text_free(&folder);
    if (texts->count)
        qsort(texts->items, texts->count, sizeof *texts->items, latest_first);
}

void record_texts_free(RecordTexts *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        free(texts->items[i].text);
    free(texts->items);
    *texts = (RecordTexts){0};
}

/* Where the value on the line with this name starts, or NULL. */
static const char *find_value(const char *text, const char *name)
{
    char start[48];
    const int length = snprintf(start, sizeof start, "\n%s ", name);
    const char *line = strstr(text, start);
    return line ? line + length : NULL;
}

static bool parse_field(const Field *field, const char *value, char *member)
{
    const size_t length = strcspn(value, "\n");
    if (field->type == FIELD_TEXT) {
        snprintf(member, field->size, "%.*s", (int)length, value);
        return length < field->size;
    }
    char *end;
    const double number = parse_double(value, &end);
    if (field->type == FIELD_FLAG)
        *(bool *)member = number != 0;
    else
        *(double *)member = number;
    return length && end == value + length && isfinite(number) &&
           number >= (field->type == FIELD_RATE ? 1 : 0);
}

static bool is_for_this_processor(const char *text)
{
    const char *named = find_value(text, "processor");
    if (!named)
        return true;
    char processor[PROCESSOR_SIZE];
    machine_processor_name(processor, sizeof processor);
    const size_t length = strlen(processor);
    return strncmp(named, processor, length) == 0 && named[length] == '\n';
}

bool record_parse(const RecordForm *form, const char *text, void *record)
{
    char first_line[64];
    const int length =
        snprintf(first_line, sizeof first_line, "offload %s %d\n", form->kind, form->version);
    if (strncmp(text, first_line, (size_t)length) != 0 || !strstr(text, LAST_LINE) ||
        !is_for_this_processor(text))
        return false;
    for (const Field *field = form->fields; field < form->fields + form->field_count; field++) {
        const char *value = find_value(text, field->name);
        if (!value || !parse_field(field, value, (char *)record + field->offset))
            return false;
    }
    return true;
}
