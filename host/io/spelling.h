/* A file's errors name settings as a job's group has them: header = true. This adds how to write
 * them where the file was not given in such a group. */
#ifndef OFFLOAD_IO_SPELLING_H
#define OFFLOAD_IO_SPELLING_H

typedef struct {
    enum {
        SPELLING_IN_GROUP,
        SPELLING_NEW_GROUP, /* the job has only the file's name: x = "t.csv"; */
        SPELLING_OVERRIDE,  /* it came from the command line */
    } kind;
    const char *input; /* its name for a new group, and its setting's path for an override */
} Spelling;

/* Extends this thread's error, if that has "NAME = VALUE" for any of `names`, which end with NULL.
 */
void spell_remedies(Spelling spelling, const char *const *names);

#endif
