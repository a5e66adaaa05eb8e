/* Messages between the threads that play a split matrix's parts, counted, and spoilt on demand. */
#ifndef OFFLOAD_TESTS_UNIT_MAILBOXES_H
#define OFFLOAD_TESTS_UNIT_MAILBOXES_H

#include "runtime/split.h"

#include <pthread.h>

typedef enum { MISHAP_NONE, MISHAP_SEND, MISHAP_RECEIVE, MISHAP_SHORT, MISHAP_LONG } Mishap;

typedef struct Message Message;
typedef struct Mailboxes Mailboxes;

typedef struct {
    Mailboxes *all;
    int part;
    pthread_cond_t arrived;
    Message *waiting;
    uint64_t bytes_sent, bytes_received, messages_received;
} Mailbox;

struct Mailboxes {
    pthread_mutex_t lock;
    Mailbox *boxes;
    int parts;
    bool closed;
    Mishap mishap;
    uint64_t spoilt; /* the message that it happens to, in order of sending */
    uint64_t messages, unread, longest;
};

void mailboxes_init(Mailboxes *all, int parts);
void mailboxes_free(Mailboxes *all);
Split mailboxes_split(Mailboxes *all, int part);
/* Makes whoever waits for a message fail. True for the first caller. */
bool mailboxes_close(Mailboxes *all);

#endif
