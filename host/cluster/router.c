/* Sends and receives packets, and hands what they hold to the local team. */
#include "cluster/internal.h"

#include <stdlib.h>
#include <string.h>

/* Long contents follow under a tag of their own. */
enum { FRAME_TAG = 0 };

struct Packet {
    Packet *next;
    Text contents;
    Transfer frame_transfer, contents_transfer;
    Frame frame;
};

static bool fits_frame(const Header *header)
{
    return header->length <= INLINE_BYTES;
}

static Packet *add_packet(PacketQueue *queue, Header header, uint64_t contents_bytes)
{
    Packet *packet = calloc(1, sizeof *packet);
    char *data = packet ? malloc(contents_bytes + 1) : NULL;
    if (!data) {
        free(packet);
        return NULL;
    }
    data[contents_bytes] = '\0';
    packet->contents = (Text){data, contents_bytes, contents_bytes + 1, false};
    packet->frame.header = header;
    *(queue->last ? &queue->last->next : &queue->first) = packet;
    return queue->last = packet;
}

static void remove_packet(PacketQueue *queue, Packet *before, Packet *packet)
{
    *(before ? &before->next : &queue->first) = packet->next;
    if (queue->last == packet)
        queue->last = before;
    text_free(&packet->contents);
    free(packet);
}

static Transfer transfer_of_contents(const Packet *packet, const Transport *transport, int rank,
                                     bool sends)
{
    return (Transfer){.lane = LANE_PACKETS,
                      .rank = rank,
                      .tag = packet->frame.header.tag,
                      .sends = sends,
                      .bytes = packet->contents.data,
                      .length = packet->contents.length,
                      .piece = transport->piece};
}

static Status advance(Packet *packet, Transport *transport, bool *moved)
{
    TRY(transfer_advance(transport, &packet->frame_transfer, moved));
    return transfer_advance(transport, &packet->contents_transfer, moved);
}

static bool is_done(const Packet *packet)
{
    return transfer_is_done(&packet->frame_transfer) &&
           transfer_is_done(&packet->contents_transfer);
}

static Status advance_and_drop(PacketQueue *queue, Transport *transport, bool *moved)
{
    for (Packet *before = NULL, *next, *packet = queue->first; packet; packet = next) {
        next = packet->next;
        TRY(advance(packet, transport, moved));
        if (is_done(packet))
            remove_packet(queue, before, packet);
        else
            before = packet;
    }
    return STATUS_OK;
}

/* Copies the bytes. */
static Status send_packet(Router *router, int rank, Header header, const void *bytes)
{
    header.generation = router->generation;
    header.from_rank = router->transport.place.rank;
    header.tag = 1 + (int)(router->sent++ % (WIRE_TAGS - 1));
    const uint64_t in_frame = fits_frame(&header) ? header.length : 0;
    Packet *before = router->outgoing.last;
    Packet *packet = add_packet(&router->outgoing, header, header.length - in_frame);
    if (!packet)
        return FAIL_NO_MEMORY();
    if (header.length > 0)
        memcpy(in_frame ? packet->frame.contents : packet->contents.data, bytes, header.length);
    packet->frame_transfer = (Transfer){.lane = LANE_PACKETS,
                                        .rank = rank,
                                        .tag = FRAME_TAG,
                                        .sends = true,
                                        .bytes = (char *)&packet->frame,
                                        .length = sizeof header + in_frame,
                                        .piece = sizeof(Frame)};
    packet->contents_transfer = transfer_of_contents(packet, &router->transport, rank, true);
    bool moved = false;
    const Status status = advance(packet, &router->transport, &moved);
    if (is_done(packet))
        remove_packet(&router->outgoing, before, packet);
    /* Even a finished send may lie in MPI's buffers until it is polled. */
    notify(own_notifier(&router->transport, LANE_PACKETS));
    return status;
}

static Status accept_frame(Router *router)
{
    const Header *header = &router->frame.header;
    Packet *packet = add_packet(&router->incoming, *header, header->length);
    if (!packet)
        return FAIL(STATUS_FAILED, "out of memory for a message from rank %d", header->from_rank);
    if (fits_frame(header))
        memcpy(packet->contents.data, router->frame.contents, header->length);
    else
        packet->contents_transfer =
            transfer_of_contents(packet, &router->transport, header->from_rank, false);
    return STATUS_OK;
}

static Status listen_for_frame(Router *router, bool *moved)
{
    const WireLabel label = {LANE_PACKETS, WIRE_ANYONE, FRAME_TAG, sizeof(Frame)};
    if (!router->listening)
        TRY(transport_status(
            router->transport.wire->receive(label, &router->frame, &router->request)));
    bool came;
    const WireProblem problem = router->transport.wire->test(&router->request, &came, NULL);
    router->listening = !came;
    TRY(transport_status(problem));
    *moved |= came;
    return came ? accept_frame(router) : STATUS_OK;
}

/* Moves packets along, both ways, and sets `*moved` if any got anywhere. */
static Status packets_advance(Router *router, bool *moved)
{
    TRY(listen_for_frame(router, moved));
    for (Packet *packet = router->incoming.first; packet; packet = packet->next)
        TRY(advance(packet, &router->transport, moved));
    TRY(advance_and_drop(&router->outgoing, &router->transport, moved));
    return advance_and_drop(&router->unwanted, &router->transport, moved);
}

/* Each rank's messages are taken in the order of sending. */
static bool may_be_taken(const PacketQueue *incoming, const Packet *packet)
{
    const Header *header = &packet->frame.header;
    if (!is_done(packet))
        return false;
    if (header->kind == PACKET_MESSAGE)
        for (const Packet *earlier = incoming->first; earlier != packet; earlier = earlier->next)
            if (earlier->frame.header.from_rank == header->from_rank)
                return false;
    return true;
}

/* Starts receiving, only to drop it, what was sent for collectives that nobody will finish. */
static Status discard_unwanted(Router *router)
{
    for (WireLabel label; router->transport.wire->probe(LANE_COLLECTIVES, &label);) {
        const uint64_t length = (uint64_t)label.length;
        Packet *packet = add_packet(&router->unwanted, (Header){.tag = label.tag}, length);
        if (!packet)
            return FAIL_NO_MEMORY();
        packet->contents_transfer =
            transfer_of_contents(packet, &router->transport, label.rank, false);
        packet->contents_transfer.lane = LANE_COLLECTIVES;
        packet->contents_transfer.piece = length;
        bool moved = false;
        TRY(advance(packet, &router->transport, &moved));
    }
    return STATUS_OK;
}

static void packets_stop_listening(Router *router)
{
    if (!router->listening)
        return;
    router->transport.wire->cancel(&router->request);
    for (bool done = false; !done;)
        router->transport.wire->test(&router->request, &done, NULL);
    router->listening = false;
}

/* The router's longest sleeps, in seconds. */
#define SLEEP_WHEN_EXPECTING 400e-6
#define SLEEP_WHEN_LISTENING 5e-3
#define SLEEP_UNTIL_NOTIFIED 50e-3

_Static_assert(sizeof(Error) <= INLINE_BYTES, "a failure must need no second message");

/* A rank that misses such a notice gives up after a while. */
static void tell_others(Router *router, Header header, const void *bytes)
{
    for (int rank = 1; rank < router->transport.place.count; rank++)
        (void)send_packet(router, rank, header, bytes);
}

static const Header failure_header = {.kind = PACKET_FAILURE, .length = sizeof(Error)};

static void accept_failure(Router *router, const Error *failure)
{
    if (router->team_has_failed)
        return;
    router->team_has_failed = true;
    if (router->local)
        local_fail(router->local, failure);
    if (router->transport.place.rank == 0)
        tell_others(router, failure_header, failure);
}

static void report_failure(Router *router, const Error *failure)
{
    if (router->transport.place.rank == 0 ||
        send_packet(router, 0, failure_header, failure) != STATUS_OK)
        accept_failure(router, failure);
}

/* A failure of the router's own. It does not wait for rank 0, since a message may now be
 * incomplete. */
static void fail_here(Router *router)
{
    if (router->team_has_failed)
        return;
    const Error failure = local_place_failure(router->local);
    report_failure(router, &failure);
    accept_failure(router, &failure);
}

static Status open_packet(Router *router, Packet *packet)
{
    const Header *header = &packet->frame.header;
    const bool is_current = header->generation == router->generation;
    if (header->kind == PACKET_MESSAGE && is_current && router->local) {
        const Message message = {header->from, packet->contents};
        packet->contents = (Text){0};
        return inbox_add(local_member(router->local, header->to), header->channel, message);
    }
    if (header->kind == PACKET_FAILURE && is_current)
        accept_failure(router, (const Error *)packet->contents.data);
    router->leader_has_left |= header->kind == PACKET_LEAVING;
    return STATUS_OK;
}

static void do_round(Router *router, bool *moved)
{
    if (packets_advance(router, moved) != STATUS_OK)
        fail_here(router);
    for (Packet *before = NULL, *next, *packet = router->incoming.first; packet; packet = next) {
        next = packet->next;
        if (!may_be_taken(&router->incoming, packet)) {
            before = packet;
            continue;
        }
        if (open_packet(router, packet) != STATUS_OK)
            fail_here(router);
        remove_packet(&router->incoming, before, packet);
    }
    if (!router->local || atomic_load(&router->local->failed))
        (void)discard_unwanted(router);
}

static bool packets_are_under_way(const Router *router)
{
    return router->outgoing.first || router->incoming.first || router->unwanted.first;
}

static double longest_sleep(Router *router)
{
    if (packets_are_under_way(router))
        return SLEEP_WHEN_EXPECTING;
    if (router->transport.all_notify)
        return SLEEP_UNTIL_NOTIFIED;
    return atomic_load(&router->waiting) > 0 ? SLEEP_WHEN_EXPECTING : SLEEP_WHEN_LISTENING;
}

void router_run(Router *router)
{
    Transport *transport = &router->transport;
    Backoff backoff = backoff_start(own_notifier(transport, LANE_PACKETS));
    pthread_mutex_lock(&transport->lock);
    while (!router->closing || packets_are_under_way(router)) {
        bool moved = false;
        do_round(router, &moved);
        const double longest = longest_sleep(router);
        pthread_mutex_unlock(&transport->lock);
        backoff_sleep(&backoff, moved, longest);
        pthread_mutex_lock(&transport->lock);
    }
    packets_stop_listening(router);
    pthread_mutex_unlock(&transport->lock);
}

void router_close(Router *router)
{
    LOCKED(&router->transport.lock);
    router->closing = true;
    notify(own_notifier(&router->transport, LANE_PACKETS));
}

void router_attach(Router *router, LocalTeam *local)
{
    LOCKED(&router->transport.lock);
    (void)discard_unwanted(router);
    router->local = local;
    router->generation++;
    router->team_has_failed = false;
}

void router_detach(Router *router)
{
    LOCKED(&router->transport.lock);
    router->local = NULL;
}

Status router_send(Router *router, int rank, Header header, const void *bytes)
{
    LOCKED(&router->transport.lock);
    return send_packet(router, rank, header, bytes);
}

void router_report_failure(Router *router, const Error *failure)
{
    LOCKED(&router->transport.lock);
    report_failure(router, failure);
}

void router_count_waiting(Router *router, int change)
{
    if (atomic_fetch_add(&router->waiting, change) == 0 && !router->transport.all_notify)
        notify(own_notifier(&router->transport, LANE_PACKETS));
}

void router_announce_leaving(Router *router)
{
    LOCKED(&router->transport.lock);
    if (router->transport.place.rank == 0) {
        router->leader_has_left = true;
        tell_others(router, (Header){.kind = PACKET_LEAVING}, NULL);
    }
}
