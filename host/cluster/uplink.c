#include "cluster/uplink.h"

#include "cluster/launcher.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>

#define SHORTEST_REST 50e-6

Status uplink_status(WireProblem problem)
{
    return problem ? FAIL(STATUS_FAILED, "MPI failed: %s", problem) : STATUS_OK;
}

static Status load_and_start(Uplink *link)
{
    TRY(wire_load(&link->wire));
    const WireProblem problem = link->wire->start(&link->place);
    return problem ? FAIL(STATUS_FAILED, "cannot start MPI: %s; " RUN_ALONE, problem) : STATUS_OK;
}

/* MPI libraries install handlers as they load and start, but signals are the program's. */
static Status start_keeping_handlers(Uplink *link)
{
    static const int signals[] = {SIGABRT, SIGBUS, SIGFPE,  SIGHUP,
                                  SIGILL,  SIGINT, SIGSEGV, SIGTERM};
    struct sigaction handlers[COUNT_OF(signals)];
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], NULL, &handlers[i]);
    const Status status = load_and_start(link);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &handlers[i], NULL);
    return status;
}

static Status find_doors(Uplink *link)
{
    const size_t on_host = (size_t)link->place.count_on_host;
    link->doors = calloc((size_t)link->place.count, sizeof(Door *));
    int *neighbours = calloc(on_host, sizeof *neighbours);
    if (!link->doors || !neighbours) {
        free(link->doors);
        free(neighbours);
        return FAIL_NO_MEMORY();
    }
    link->doors[link->place.rank] = &link->unshared_door;
    Door *shared = link->wire->share(on_host * sizeof(Door), neighbours);
    for (size_t i = 0; shared && i < on_host; i++)
        link->doors[neighbours[i]] = &shared[i];
    link->all_ring = shared && link->place.count_on_host == link->place.count;
    free(neighbours);
    return STATUS_OK;
}

Status uplink_open(Uplink *link)
{
    link->piece = UPLINK_PIECE;
    pthread_mutex_init(&link->lock, NULL);
    TRY(start_keeping_handlers(link));
    if (launcher_check_count(link->place.count) != STATUS_OK) {
        link->wire->stop();
        return error_last()->status;
    }
    return find_doors(link);
}

void uplink_close(Uplink *link)
{
    link->wire->stop();
    free(link->doors);
    pthread_mutex_destroy(&link->lock);
}

void uplink_ring(const Uplink *link, int rank, Lane lane)
{
    if (link->doors[rank])
        bell_ring(&link->doors[rank]->lanes[lane]);
}

Pacer pacer_start(Bell *bell)
{
    return (Pacer){bell, bell_count(bell), clock_seconds()};
}

void pacer_rest(Pacer *pacer, bool moved, double longest_seconds)
{
    if (!moved) {
        const double quiet = clock_seconds() - pacer->active_at;
        bell_wait(pacer->bell, pacer->seen, fmin(fmax(quiet, SHORTEST_REST), longest_seconds));
    }
    if (moved || bell_count(pacer->bell) != pacer->seen)
        *pacer = pacer_start(pacer->bell);
}

void add_floats(void *sums, const void *addends, uint64_t bytes)
{
    float *restrict to = sums;
    const float *restrict from = addends;
    for (uint64_t i = 0; i < bytes / sizeof(float); i++)
        to[i] += from[i];
}

Status fail_unequal_sizes(void)
{
    return FAIL(STATUS_FAILED, "the members of a team disagree on the size of what they exchange; "
                               "give every rank the same job and the same files");
}

static uint64_t pieces_of(const Transfer *transfer)
{
    if (transfer->abandoned || transfer->length == 0)
        return transfer->started;
    return divide_up(transfer->length, transfer->piece);
}

bool transfer_is_done(const Transfer *transfer)
{
    return transfer->finished == pieces_of(transfer);
}

typedef struct {
    WireLabel label;
    char *home, *buffer; /* its place in the transfer, and where the wire has it */
    WireRequest *request;
} Piece;

static Piece piece_of(Transfer *transfer, uint64_t index)
{
    const uint64_t size = transfer->piece, offset = index * size;
    const int length = (int)min_u64(size, transfer->length - offset);
    char *home = transfer->bytes + offset;
    return (Piece){{transfer->lane, transfer->rank, transfer->tag, length},
                   home,
                   transfer->scratch ? transfer->scratch + index % TRANSFER_SCRATCH_PIECES * size
                                     : home,
                   &transfer->requests[index % TRANSFER_WINDOW]};
}

static Status start_pieces(Uplink *link, Transfer *transfer)
{
    const uint64_t window = transfer->scratch ? TRANSFER_SCRATCH_PIECES : TRANSFER_WINDOW;
    const uint64_t end = min_u64(pieces_of(transfer), transfer->finished + window);
    for (; transfer->started < end; transfer->started++) {
        const Piece piece = piece_of(transfer, transfer->started);
        TRY(uplink_status(transfer->sends
                              ? link->wire->send(piece.label, piece.buffer, piece.request)
                              : link->wire->receive(piece.label, piece.buffer, piece.request)));
    }
    return STATUS_OK;
}

static Status finish_pieces(Uplink *link, Transfer *transfer)
{
    const bool expects = !transfer->sends && !transfer->abandoned;
    while (transfer->finished < transfer->started) {
        const Piece piece = piece_of(transfer, transfer->finished);
        bool done;
        int length = 0;
        const WireProblem problem =
            link->wire->test(piece.request, &done, expects ? &length : NULL);
        if (!done)
            break;
        transfer->finished++;
        TRY(uplink_status(problem));
        if (expects && length != piece.label.length)
            return fail_unequal_sizes();
        if (expects && transfer->scratch)
            add_floats(piece.home, piece.buffer, (uint64_t)length);
    }
    return STATUS_OK;
}

Status transfer_advance(Uplink *link, Transfer *transfer, bool *moved)
{
    const uint64_t started = transfer->started, finished = transfer->finished;
    Status status = start_pieces(link, transfer);
    if (transfer->sends && transfer->started != started)
        uplink_ring(link, transfer->rank, transfer->lane);
    if (status == STATUS_OK)
        status = finish_pieces(link, transfer);
    if (status != STATUS_OK)
        transfer_abandon(link, transfer);
    if (transfer->started != started || transfer->finished != finished) {
        *moved = true;
        if (!transfer->sends)
            uplink_ring(link, transfer->rank, transfer->lane);
    }
    return status;
}

/* Sends cannot be taken back. They end because the other rank's post discards them. */
void transfer_abandon(Uplink *link, Transfer *transfer)
{
    if (!transfer->sends && !transfer->abandoned)
        for (uint64_t index = transfer->finished; index < transfer->started; index++)
            link->wire->cancel(piece_of(transfer, index).request);
    transfer->abandoned = true;
}
