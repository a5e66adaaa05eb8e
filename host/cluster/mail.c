/* Sending letters, and taking them from a mailbox. */
#include "cluster/post.h"

#include <stdlib.h>

Status team_send(Team *team, int to, Channel channel, const void *bytes, uint64_t length)
{
    TRY(team_check(team));
    if (to < 0 || to >= team_size(team))
        return FAIL(STATUS_FAILED, "a team of %d has no member %d", team_size(team), to);
    if (to != team->member)
        atomic_fetch_add(&team->bytes_sent, length);
    Team *here = crew_member(team->crew, to);
    if (!here) {
        const Envelope envelope = {length, PARCEL_LETTER, .from = team->member, .to = to,
                                   .channel = channel};
        return post_send(team->crew->post, team_rank_of(team, to), envelope, bytes);
    }
    Letter letter = {.from = team->member};
    text_append_bytes(&letter.bytes, bytes, length);
    return mail_deliver(here, channel, letter);
}

/* The first letter from that sender, and the one that lies before it. */
static Delivered *find_letter(const Mailbox *box, int from, Delivered **before)
{
    *before = NULL;
    Delivered *each = box->first;
    for (; each && from != TEAM_ANYONE && each->letter.from != from; each = each->next)
        *before = each;
    return each;
}

bool team_has_letter(Team *team, int from, Channel channel)
{
    Delivered *before;
    pthread_mutex_lock(&team->crew->lock);
    const bool found = find_letter(&team->mail[channel], from, &before) != NULL;
    pthread_mutex_unlock(&team->crew->lock);
    return found;
}

typedef struct {
    int from;
    Channel channel;
    Letter *letter;
} Wanted;

static bool take_letter(Team *team, void *context)
{
    const Wanted *wanted = context;
    Mailbox *box = &team->mail[wanted->channel];
    Delivered *before, *found = find_letter(box, wanted->from, &before);
    if (!found)
        return false;
    *(before ? &before->next : &box->first) = found->next;
    if (box->last == found)
        box->last = before;
    text_free(&wanted->letter->bytes);
    *wanted->letter = found->letter;
    free(found);
    return true;
}

bool team_salvage(Team *team, Channel channel, Letter *letter)
{
    pthread_mutex_lock(&team->crew->lock);
    const bool found = take_letter(team, &(Wanted){TEAM_ANYONE, channel, letter});
    pthread_mutex_unlock(&team->crew->lock);
    return found;
}

Status team_receive(Team *team, int from, Channel channel, Poll poll, Letter *letter)
{
    Post *post = team->crew->post;
    if (post)
        post_count_waiting(post, 1);
    const Status status = member_wait(team, take_letter, &(Wanted){from, channel, letter}, poll);
    if (post)
        post_count_waiting(post, -1);
    return status;
}
