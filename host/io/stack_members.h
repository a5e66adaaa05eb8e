/* The members of a stack. Only a few are open at a time, and several threads may read at once. */
#ifndef OFFLOAD_IO_STACK_MEMBERS_H
#define OFFLOAD_IO_STACK_MEMBERS_H

#include "io/array_file.h"
#include "io/chunked.h"

#include <pthread.h>

/* Where a member's bytes are, which its first reading finds out. */
typedef enum { MEMBER_UNREAD, MEMBER_IN_PLACE, MEMBER_IN_COPY } MemberPlace;

typedef struct {
    _Atomic MemberPlace place;
    bool has_parts;  /* files of its own */
    uint64_t offset; /* of its elements, in place */
} Member;

typedef struct {
    ArrayFileSpec spec; /* for each member, without a path */
    Names texts;        /* which the spec borrows */
    const char *folder, *pattern;
    Names names; /* without the folder */
    Member *members;

    Tensor form;     /* a member as the stack has it: its type, shape, order and byte order */
    bool is_fortran; /* that order */
    bool has_chunks; /* every member has those below, in that order */
    Shape chunk;     /* or else a slab: as many whole rows of a member as make a good read */

    pthread_mutex_t mutex;
    struct OpenMember *open; /* a list, from the most recently used on */
    /* A temporary file of the whole array, or -1 so far. It gets the members that are compressed or
     * laid out otherwise, when they are first read. */
    int copy_fd;
} Stack;

/* Opens a member, which must be like the form if there is one. Close it whether or not this
 * succeeds; `path` must last until then. */
Status stack_open_member(const Stack *stack, size_t index, const ArrayFileSpec *spec, Poll poll,
                         Text *path, ArrayFile *file);
bool stack_has_chunks_of(const Stack *stack, const Tensor *member);

/* For a ChunkReader. The axes of `origin` are in the order of memory. */
Status stack_read_chunk(void *context, const uint64_t *origin, void *to, ChunkScratch *scratch);
Status stack_read_slab(void *context, const uint64_t *origin, void *to, ChunkScratch *scratch);
void stack_close_members(Stack *stack);

#endif
