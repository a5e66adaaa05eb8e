#include "unit/mailboxes.h"

#include <stdlib.h>

struct Message {
    Message *next;
    int from;
    bool unreadable;
    Text bytes;
};

void mailboxes_init(Mailboxes *all, int parts)
{
    *all = (Mailboxes){.boxes = calloc((size_t)parts, sizeof(Mailbox)), .parts = parts};
    if (!all->boxes)
        abort();
    pthread_mutex_init(&all->lock, NULL);
    for (int part = 0; part < parts; part++) {
        all->boxes[part] = (Mailbox){.all = all, .part = part};
        pthread_cond_init(&all->boxes[part].arrived, NULL);
    }
}

static void discard(Message **place)
{
    Message *message = *place;
    *place = message->next;
    text_free(&message->bytes);
    free(message);
}

void mailboxes_free(Mailboxes *all)
{
    for (Mailbox *box = all->boxes; box < all->boxes + all->parts; box++) {
        while (box->waiting)
            discard(&box->waiting);
        pthread_cond_destroy(&box->arrived);
    }
    pthread_mutex_destroy(&all->lock);
    free(all->boxes);
}

/* The first message from that part, or the end of the list. */
static Message **find(Mailbox *box, int from)
{
    Message **place = &box->waiting;
    while (*place && (*place)->from != from)
        place = &(*place)->next;
    return place;
}

static void deliver(Mailbox *from, Mailbox *to, const void *bytes, uint64_t length, Mishap mishap)
{
    Message *message = *find(to, -1) = calloc(1, sizeof *message);
    if (!message)
        abort();
    *message = (Message){.from = from->part, .unreadable = mishap == MISHAP_RECEIVE};
    text_append_bytes(&message->bytes, bytes, length - (mishap == MISHAP_SHORT && length));
    if (mishap == MISHAP_LONG || (mishap == MISHAP_SHORT && !length))
        text_append(&message->bytes, "?");
    from->bytes_sent += length;
    from->all->unread++;
    from->all->longest = max_u64(from->all->longest, length);
    pthread_cond_signal(&to->arrived);
}

static Status send_message(void *context, int to, const void *bytes, uint64_t length)
{
    Mailbox *box = context;
    Mailboxes *all = box->all;
    pthread_mutex_lock(&all->lock);
    const Mishap mishap = all->messages++ == all->spoilt ? all->mishap : MISHAP_NONE;
    if (mishap != MISHAP_SEND)
        deliver(box, &all->boxes[to], bytes, length, mishap);
    pthread_mutex_unlock(&all->lock);
    return mishap == MISHAP_SEND ? FAIL(STATUS_FAILED, "cannot send") : STATUS_OK;
}

static Status receive_message(void *context, int from, Text *bytes)
{
    Mailbox *box = context;
    pthread_mutex_lock(&box->all->lock);
    while (!*find(box, from) && !box->all->closed)
        pthread_cond_wait(&box->arrived, &box->all->lock);
    Message **place = find(box, from);
    const bool readable = *place && !(*place)->unreadable;
    if (readable) {
        text_clear(bytes);
        text_append_bytes(bytes, (*place)->bytes.data, (*place)->bytes.length);
        discard(place);
        box->bytes_received += bytes->length;
        box->messages_received++;
        box->all->unread--;
    }
    pthread_mutex_unlock(&box->all->lock);
    return readable ? STATUS_OK : FAIL(STATUS_FAILED, "cannot receive");
}

Split mailboxes_split(Mailboxes *all, int part)
{
    return (Split){part, all->parts, send_message, receive_message, &all->boxes[part]};
}

bool mailboxes_close(Mailboxes *all)
{
    pthread_mutex_lock(&all->lock);
    const bool first = !all->closed;
    all->closed = true;
    for (int part = 0; part < all->parts; part++)
        pthread_cond_signal(&all->boxes[part].arrived);
    pthread_mutex_unlock(&all->lock);
    return first;
}
