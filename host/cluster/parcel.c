#include "cluster/parcel.h"

#include <stdlib.h>
#include <string.h>

/* Long contents follow under a tag of their own. */
enum { HEAD_TAG = 0 };

struct Parcel {
    Parcel *next;
    Text contents;
    Transfer head_transfer, contents_transfer;
    Head head;
};

static bool is_enclosed(const Envelope *envelope)
{
    return envelope->length <= ENCLOSURE_BYTES;
}

static Parcel *add_parcel(ParcelQueue *queue, Envelope envelope, uint64_t contents_bytes)
{
    Parcel *parcel = calloc(1, sizeof *parcel);
    char *data = parcel ? malloc(contents_bytes + 1) : NULL;
    if (!data) {
        free(parcel);
        return NULL;
    }
    data[contents_bytes] = '\0';
    parcel->contents = (Text){data, contents_bytes, contents_bytes + 1, false};
    parcel->head.envelope = envelope;
    *(queue->last ? &queue->last->next : &queue->first) = parcel;
    return queue->last = parcel;
}

static void remove_parcel(ParcelQueue *queue, Parcel *before, Parcel *parcel)
{
    *(before ? &before->next : &queue->first) = parcel->next;
    if (queue->last == parcel)
        queue->last = before;
    text_free(&parcel->contents);
    free(parcel);
}

static Transfer transfer_of_contents(const Parcel *parcel, const Uplink *link, int rank, bool sends)
{
    return (Transfer){.lane = LANE_LETTERS,
                      .rank = rank,
                      .tag = parcel->head.envelope.tag,
                      .sends = sends,
                      .bytes = parcel->contents.data,
                      .length = parcel->contents.length,
                      .piece = link->piece};
}

static Status advance(Parcel *parcel, Uplink *link, bool *moved)
{
    TRY(transfer_advance(link, &parcel->head_transfer, moved));
    return transfer_advance(link, &parcel->contents_transfer, moved);
}

static bool is_done(const Parcel *parcel)
{
    return transfer_is_done(&parcel->head_transfer) && transfer_is_done(&parcel->contents_transfer);
}

static Status advance_and_drop(ParcelQueue *queue, Uplink *link, bool *moved)
{
    for (Parcel *before = NULL, *next, *parcel = queue->first; parcel; parcel = next) {
        next = parcel->next;
        TRY(advance(parcel, link, moved));
        if (is_done(parcel))
            remove_parcel(queue, before, parcel);
        else
            before = parcel;
    }
    return STATUS_OK;
}

Status parcels_send(Parcels *parcels, Uplink *link, int rank, Envelope envelope, const void *bytes)
{
    envelope.from_rank = link->place.rank;
    envelope.tag = 1 + (int)(parcels->sent++ % (WIRE_TAGS - 1));
    const uint64_t enclosed = is_enclosed(&envelope) ? envelope.length : 0;
    Parcel *before = parcels->outgoing.last;
    Parcel *parcel = add_parcel(&parcels->outgoing, envelope, envelope.length - enclosed);
    if (!parcel)
        return FAIL_NO_MEMORY();
    if (envelope.length > 0)
        memcpy(enclosed ? parcel->head.enclosure : parcel->contents.data, bytes, envelope.length);
    parcel->head_transfer = (Transfer){.lane = LANE_LETTERS,
                                       .rank = rank,
                                       .tag = HEAD_TAG,
                                       .sends = true,
                                       .bytes = (char *)&parcel->head,
                                       .length = sizeof envelope + enclosed,
                                       .piece = sizeof(Head)};
    parcel->contents_transfer = transfer_of_contents(parcel, link, rank, true);
    bool moved = false;
    const Status status = advance(parcel, link, &moved);
    if (is_done(parcel))
        remove_parcel(&parcels->outgoing, before, parcel);
    return status;
}

static Status accept_head(Parcels *parcels, const Uplink *link)
{
    const Envelope *envelope = &parcels->head.envelope;
    Parcel *parcel = add_parcel(&parcels->incoming, *envelope, envelope->length);
    if (!parcel)
        return FAIL(STATUS_FAILED, "out of memory for a message from rank %d", envelope->from_rank);
    if (is_enclosed(envelope))
        memcpy(parcel->contents.data, parcels->head.enclosure, envelope->length);
    else
        parcel->contents_transfer = transfer_of_contents(parcel, link, envelope->from_rank, false);
    return STATUS_OK;
}

static Status listen_for_head(Parcels *parcels, Uplink *link, bool *moved)
{
    const WireLabel label = {LANE_LETTERS, WIRE_ANYONE, HEAD_TAG, sizeof(Head)};
    if (!parcels->listening)
        TRY(uplink_status(link->wire->receive(label, &parcels->head, &parcels->request)));
    bool came;
    const WireProblem problem = link->wire->test(&parcels->request, &came, NULL);
    parcels->listening = !came;
    TRY(uplink_status(problem));
    *moved |= came;
    return came ? accept_head(parcels, link) : STATUS_OK;
}

Status parcels_advance(Parcels *parcels, Uplink *link, bool *moved)
{
    TRY(listen_for_head(parcels, link, moved));
    for (Parcel *parcel = parcels->incoming.first; parcel; parcel = parcel->next)
        TRY(advance(parcel, link, moved));
    TRY(advance_and_drop(&parcels->outgoing, link, moved));
    return advance_and_drop(&parcels->strays, link, moved);
}

static bool may_be_taken(const ParcelQueue *incoming, const Parcel *parcel)
{
    const Envelope *envelope = &parcel->head.envelope;
    if (!is_done(parcel))
        return false;
    if (envelope->kind == PARCEL_LETTER)
        for (const Parcel *earlier = incoming->first; earlier != parcel; earlier = earlier->next)
            if (earlier->head.envelope.from_rank == envelope->from_rank)
                return false;
    return true;
}

bool parcels_take(Parcels *parcels, Envelope *envelope, Text *contents)
{
    ParcelQueue *incoming = &parcels->incoming;
    for (Parcel *before = NULL, *parcel = incoming->first; parcel; parcel = parcel->next) {
        if (may_be_taken(incoming, parcel)) {
            *envelope = parcel->head.envelope;
            *contents = parcel->contents;
            parcel->contents = (Text){0};
            remove_parcel(incoming, before, parcel);
            return true;
        }
        before = parcel;
    }
    return false;
}

Status parcels_discard_strays(Parcels *parcels, Uplink *link, Lane lane)
{
    for (WireLabel label; link->wire->probe(lane, &label);) {
        const uint64_t length = (uint64_t)label.length;
        Parcel *stray = add_parcel(&parcels->strays, (Envelope){.tag = label.tag}, length);
        if (!stray)
            return FAIL_NO_MEMORY();
        stray->contents_transfer = transfer_of_contents(stray, link, label.rank, false);
        stray->contents_transfer.lane = lane;
        stray->contents_transfer.piece = length;
        bool moved = false;
        TRY(advance(stray, link, &moved));
    }
    return STATUS_OK;
}

void parcels_stop_listening(Parcels *parcels, Uplink *link)
{
    if (!parcels->listening)
        return;
    link->wire->cancel(&parcels->request);
    for (bool done = false; !done;)
        link->wire->test(&parcels->request, &done, NULL);
    parcels->listening = false;
}
