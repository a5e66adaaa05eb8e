/* What the library needs of MPI. A plugin provides it, so that only launched runs load MPI, and a
 * cluster's own MPI can be used by rebuilding the plugin alone. */
#ifndef OFFLOAD_CLUSTER_WIRE_H
#define OFFLOAD_CLUSTER_WIRE_H

#include "cluster/ranks.h"

/* The plugin's one symbol, a Wire. Its number changes whenever this file does. */
#define WIRE_SYMBOL "offload_wire_2"

#define WIRE_ANYONE (-1)
enum { WIRE_TAGS = 32768 }; /* that every MPI has */

/* Messages on one lane never meet those on another. */
typedef enum { LANE_PACKETS, LANE_COLLECTIVES, LANE_COUNT } Lane;

typedef struct {
    uint64_t opaque;
} WireRequest;

typedef struct {
    Lane lane;
    int rank, tag; /* the other rank */
    int length;
} WireLabel;

/* NULL, or what went wrong, which is valid until the next call. */
typedef const char *WireProblem;

/* One call at a time. Only the first three wait for other ranks. */
typedef struct {
    WireProblem (*start)(RankPlace *place);
    /* Zeroed memory that the ranks on this host share, or NULL if MPI has none to give. If there is
     * some, `neighbours` gets those ranks. */
    void *(*share)(size_t bytes, int *neighbours);
    /* On the thread that started it. MPI stays up if the program had initialised it. */
    void (*stop)(void);

    WireProblem (*send)(WireLabel label, const void *bytes, WireRequest *request);
    WireProblem (*receive)(WireLabel label, void *bytes, WireRequest *request);
    /* Rank r's bytes arrive at all + r * length. */
    WireProblem (*gather)(const void *own, int length, void *all, WireRequest *request);
    /* A problem ends the request too. Of a receive, `*length` is what came; it may be NULL. */
    WireProblem (*test)(WireRequest *request, bool *done, int *length);
    /* For receives, which must still be tested until they are done. */
    void (*cancel)(WireRequest *request);
    /* Describes a message that no receive has been started for, if there is one. */
    bool (*probe)(Lane lane, WireLabel *label);
} Wire;

#endif
