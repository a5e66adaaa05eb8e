/* Messages of any length that the receiver does not know are coming. An envelope goes first, and
 * holds short contents itself. Everything here needs the link's lock. */
#ifndef OFFLOAD_CLUSTER_PARCEL_H
#define OFFLOAD_CLUSTER_PARCEL_H

#include "cluster/team.h"
#include "cluster/uplink.h"

/* With the envelope, under the 4 KiB that MPIs send without a handshake. */
enum { ENCLOSURE_BYTES = 3584 };

typedef enum { PARCEL_LETTER, PARCEL_FAILURE, PARCEL_LEAVING } ParcelKind;

typedef struct {
    uint64_t length;
    ParcelKind kind;
    unsigned generation;
    int from, to; /* members */
    Channel channel;
    int from_rank, tag; /* filled in by parcels_send */
    int unused;
} Envelope;

typedef struct {
    Envelope envelope;
    char enclosure[ENCLOSURE_BYTES];
} Head;

typedef struct Parcel Parcel;

typedef struct {
    Parcel *first, *last;
} ParcelQueue;

/* Ready when zeroed. */
typedef struct {
    ParcelQueue outgoing, incoming, strays;
    unsigned sent;
    bool listening;
    WireRequest request;
    Head head;
} Parcels;

/* Copies the bytes. */
Status parcels_send(Parcels *parcels, Uplink *link, int rank, Envelope envelope, const void *bytes);
/* Moves parcels along, both ways, and sets `*moved` if any got anywhere. */
Status parcels_advance(Parcels *parcels, Uplink *link, bool *moved);
/* Takes one that has arrived, if any. Each rank's letters come in the order of sending. */
bool parcels_take(Parcels *parcels, Envelope *envelope, Text *contents);
/* Starts receiving, only to drop them, the messages on a lane that nobody has asked for. */
Status parcels_discard_strays(Parcels *parcels, Uplink *link, Lane lane);

static inline bool parcels_are_under_way(const Parcels *parcels)
{
    return parcels->outgoing.first || parcels->incoming.first || parcels->strays.first;
}

void parcels_stop_listening(Parcels *parcels, Uplink *link);

#endif
