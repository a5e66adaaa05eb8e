/* What reaches the members of this process, from one another or from the post. */
#include "cluster/crew.h"

#include <stdlib.h>

void crew_fail(Crew *crew, const Error *failure)
{
    pthread_mutex_lock(&crew->lock);
    if (!atomic_load(&crew->failed)) {
        crew->failure = *failure;
        atomic_store(&crew->failed, true);
    }
    pthread_mutex_unlock(&crew->lock);
    for (int i = 0; i < crew->count; i++) {
        bell_ring(&crew->members[i].bell);
        bell_ring(&crew->members[i].runner.bell);
    }
    for (Lane lane = 0; crew->link && lane < LANE_COUNT; lane++)
        bell_ring(uplink_bell(crew->link, lane));
}

Error crew_place_failure(const Crew *crew)
{
    const Error original = *error_last();
    if (original.status == STATUS_OK)
        error_set(STATUS_FAILED, "a member of the team gave up");
    if (crew && crew->rank != 0 && original.status != STATUS_STOPPED)
        error_add_context("rank %d on %s", crew->rank, crew->seats[crew->rank].host);
    const Error placed = *error_last();
    *error_last() = original;
    return placed;
}

Status mail_deliver(Team *to, Channel channel, Letter letter)
{
    Delivered *delivered = letter.bytes.failed ? NULL : malloc(sizeof *delivered);
    if (!delivered) {
        text_free(&letter.bytes);
        return FAIL_NO_MEMORY();
    }
    *delivered = (Delivered){.letter = letter};
    Mailbox *box = &to->mail[channel];
    pthread_mutex_lock(&to->crew->lock);
    *(box->last ? &box->last->next : &box->first) = delivered;
    box->last = delivered;
    pthread_mutex_unlock(&to->crew->lock);
    bell_ring(&to->bell);
    return STATUS_OK;
}

void mail_discard(Team *team)
{
    for (int channel = 0; channel < CHANNEL_COUNT; channel++)
        for (Delivered *next, *each = team->mail[channel].first; each; each = next) {
            next = each->next;
            text_free(&each->letter.bytes);
            free(each);
        }
}
