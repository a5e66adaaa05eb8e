/* An append-only file of records, each a line of text fields behind its own checksum. A torn or
 * damaged line costs that record and no other. What records mean is up to the workload;
 * docs/resume.md gives the format. */
#ifndef OFFLOAD_IO_JOURNAL_H
#define OFFLOAD_IO_JOURNAL_H

#include "core/shape.h"
#include "core/text.h"

/* Set `fd` to -1 and zero the rest. */
typedef struct {
    int fd;
    char *path;
    uint64_t size;
    Text unwritten;     /* whole records, then the one being built */
    size_t record_from; /* in `unwritten` */
} Journal;

/* Opens the file to read and append, and creates it if need be. */
Status journal_open(Journal *journal, const char *path);
void journal_close(Journal *journal);

/* Records are built in memory, and journal_write appends all that have been ended. */
void journal_begin(Journal *journal, const char *kind);
void journal_put_text(Journal *journal, const char *text);
void journal_put_number(Journal *journal, int64_t number);
void journal_put_real(Journal *journal, double value);
void journal_put_shape(Journal *journal, const Shape *shape);
void journal_put_bytes(Journal *journal, const void *bytes, size_t size);
void journal_end(Journal *journal);
/* What it has written outlives the process, and after journal_sync the machine. */
Status journal_write(Journal *journal);
Status journal_sync(Journal *journal);

/* The fields of a record that are still to be taken. Taking one that is absent or malformed gives
 * "" or 0, and sets `malformed`. Texts last until the reader's next use. */
typedef struct {
    const char *kind; /* NULL at the end of the journal */
    uint64_t offset;  /* of its line */
    char *rest;       /* NULL after the last field */
    bool malformed;
} Record;

/* Takes the first of the records at `*lines`, which come from a journal's `unwritten` and end in a
 * NUL, and moves on to the next. Its texts lie in those lines, which it changes. */
Record record_from_lines(char **lines);

const char *record_text(Record *record);
int64_t record_number(Record *record);
double record_real(Record *record);
Shape record_shape(Record *record);
void record_bytes(Record *record, void *bytes, size_t size);

/* Set `journal`, and zero the rest. */
typedef struct {
    const Journal *journal;
    uint64_t next;    /* the offset to read from; it may be set to any record's */
    uint64_t damaged; /* how many lines were skipped */
    char window[16 * KIB];
    uint64_t window_from, window_end;
    Text line;
} JournalReader;

/* Reads the next sound record. Refuses a journal of a later format. */
Status journal_read(JournalReader *reader, Record *record);
void journal_reader_free(JournalReader *reader);

/* A device's description that outlives it, and its four fields in a journal's record. */
typedef struct {
    char id[48], kind[8], name[160];
    bool emulated;
} KeptDevice;

KeptDevice kept_device(const char *id, const char *kind, const char *name, bool emulated);
/* From any description with these members. */
#define KEEP_DEVICE(info) kept_device((info)->id, (info)->kind, (info)->name, (info)->emulated)

void journal_put_device(Journal *journal, const KeptDevice *device);
KeptDevice record_device(Record *record);

#endif
