/* Small structs kept in the cache as text, a line for each member:
 *
 *     offload rates 1
 *     processor AMD EPYC 7763
 *     id gpu:0
 *     upload_rate 2.5e+10
 *     end
 *
 * A record counts only on the processor that it names, since machines may share a home folder. One
 * that names none counts everywhere. Lines with unknown names are passed over. */
#ifndef OFFLOAD_MEASURE_RECORD_H
#define OFFLOAD_MEASURE_RECORD_H

#include "core/text.h"

typedef enum {
    FIELD_TEXT,
    FIELD_FLAG,   /* a bool, as 0 or 1 */
    FIELD_AMOUNT, /* a finite double, 0 or more */
    FIELD_RATE,   /* a finite double, 1 or more */
} FieldType;

typedef struct {
    const char *name;
    size_t offset;
    FieldType type;
    size_t size;
} Field;

#define RECORD_FIELD(Struct, type, member)                                                         \
    {                                                                                              \
#member, offsetof(Struct, member), type, sizeof((Struct *)0)->member                       \
    }

typedef struct {
    const char *kind; /* names the cache folder too */
    int version;
    const Field *fields;
    size_t field_count;
} RecordForm;

/* Replaces the record that has this key on this processor. */
Status record_store(const RecordForm *form, const Text *key, const void *record);

typedef struct {
    char *text;
    double written_at;
} RecordText;
typedef LIST(RecordText) RecordTexts;

/* Adds the files of the form's folder, the latest first. What cannot be read is left out. */
void record_read_all(const RecordForm *form, RecordTexts *texts);
void record_texts_free(RecordTexts *texts);
/* False unless the text is whole, of this version and processor, and has every field in range. */
bool record_parse(const RecordForm *form, const char *text, void *record);

/* Whether `stored` is what `original` becomes in a record, which keeps a text on one line. */
bool record_texts_match(const char *stored, const char *original);

#endif
