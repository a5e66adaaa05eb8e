/* Resuming: whether the run in an output folder is of the same job, and the journal of a job that
 * is one record after another. */
#ifndef OFFLOAD_SESSION_RESUME_H
#define OFFLOAD_SESSION_RESUME_H

#include "io/journal.h"
#include "io/output_folder.h"
#include <sys/stat.h>

#define OR_START_AGAIN "or leave out --resume to start again"

typedef struct {
    Text setting;  /* "rounds.seed" */
    Text text;     /* one line */
    bool may_grow; /* a list: an earlier run agrees if its text is a prefix of this one */
    bool is_newer; /* than some stored runs, which agree if they lack it */
} FingerprintPart;

/* All that a job's results depend on, as texts that later runs compare with their own. They are
 * stored, so none may ever be spelt in another way. Empty when zeroed. Running out of memory is
 * remembered. */
typedef struct {
    LIST(FingerprintPart) parts;
    FingerprintPart lost; /* takes what is written after a failure */
    bool failed;
} Fingerprint;

/* Adds the setting PREFIX + NAME. The caller writes the text, before it adds another. */
FingerprintPart *fingerprint_add(Fingerprint *fingerprint, const char *prefix, const char *name);
void fingerprint_put(Fingerprint *fingerprint, const char *setting, const char *text);
/* Adds the name, the size and the modification time of a setting's file. */
void fingerprint_put_file(Fingerprint *fingerprint, const char *setting, const char *name,
                          const struct stat *facts);
void fingerprint_sort(Fingerprint *fingerprint);
Status fingerprint_status(const Fingerprint *fingerprint);
void fingerprint_free(Fingerprint *fingerprint);

/* Refuses to resume unless an earlier run's text for a part agrees. NULL is for none. */
Status fingerprint_check(const Fingerprint *fingerprint, size_t part, const char *before);
/* As the last fields of a record: each setting, and its text. */
void journal_put_fingerprint(Journal *journal, const Fingerprint *fingerprint);
Status fingerprint_check_record(const Fingerprint *fingerprint, Record *record);

Status refuse_changed_setting(const char *setting, const char *before, const char *now);
/* A file that has kept its size has changed its time. */
Status refuse_changed_file(const char *name, uint64_t size_before, uint64_t size);

typedef struct {
    const char *kind; /* of the journal's first record, which holds the fingerprint */
    const Fingerprint *fingerprint;
    /* When resuming, takes each later record. A failure refuses the run, with nothing changed. */
    Status (*take)(void *context, Record *record);
    bool (*writes)(const void *context, const char *name);
    void *context;
    FileSet *inputs;
} JournalIntent;

/* Readies an open output folder, afresh or to resume, and leaves `journal` open to append to. Close
 * it whether or not this succeeds. */
Status journal_begin_in_folder(OutputFolder *folder, bool resume, const JournalIntent *intent,
                               Journal *journal);

#endif
