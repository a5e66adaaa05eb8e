#include "cluster/internal.h"

#include "core/installation.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>

static const Plugin plugin = {
    .file = "offload-mpi.so",
    .symbol = WIRE_SYMBOL,
    .is_global = true, /* Open MPI's own plugins look for its symbols there */
    .subject = "MPI",
    .remedy = "Install the MPI that offload was built with, or load its module; " RUN_ALONE};

static Status load_and_start(Transport *transport)
{
    char path[PATH_MAX];
    const Status status = plugin_find(&plugin, path);
    if (status == STATUS_INVALID)
        return FAIL(
            status,
            "a launcher started several ranks, but this offload was built without MPI, or "
            "has lost its plugin: %s. Install MPI (libopenmpi-dev on Debian and Ubuntu) "
            "and build again with -DOFFLOAD_MPI=ON, or run without the launcher; " RUN_ALONE,
            error_last()->message);
    TRY(status);
    const void *table;
    TRY(plugin_load(&plugin, path, &table));
    transport->wire = table;
    const WireProblem problem = transport->wire->start(&transport->place);
    return problem ? FAIL(STATUS_FAILED, "cannot start MPI: %s; " RUN_ALONE, problem) : STATUS_OK;
}

#define SHORTEST_SLEEP 50e-6

Status transport_status(WireProblem problem)
{
    return problem ? FAIL(STATUS_FAILED, "MPI failed: %s", problem) : STATUS_OK;
}

/* MPI libraries install handlers as they load and start, but signals are the program's. */
static Status start_keeping_handlers(Transport *transport)
{
    static const int signals[] = {SIGABRT, SIGBUS, SIGFPE,  SIGHUP,
                                  SIGILL,  SIGINT, SIGSEGV, SIGTERM};
    struct sigaction handlers[COUNT_OF(signals)];
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], NULL, &handlers[i]);
    const Status status = load_and_start(transport);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &handlers[i], NULL);
    return status;
}

static Status share_notifiers(Transport *transport)
{
    const size_t on_host = (size_t)transport->place.count_on_host;
    transport->notifiers = calloc((size_t)transport->place.count, sizeof(LaneNotifiers *));
    int *neighbours = calloc(on_host, sizeof *neighbours);
    if (!transport->notifiers || !neighbours) {
        free(transport->notifiers);
        free(neighbours);
        return FAIL_NO_MEMORY();
    }
    transport->notifiers[transport->place.rank] = &transport->unshared;
    LaneNotifiers *shared = transport->wire->share(on_host * sizeof(LaneNotifiers), neighbours);
    for (size_t i = 0; shared && i < on_host; i++)
        transport->notifiers[neighbours[i]] = &shared[i];
    transport->all_notify = shared && transport->place.count_on_host == transport->place.count;
    free(neighbours);
    return STATUS_OK;
}

Status transport_open(Transport *transport)
{
    transport->piece = TRANSPORT_PIECE;
    pthread_mutex_init(&transport->lock, NULL);
    TRY(start_keeping_handlers(transport));
    if (launcher_check_count(transport->place.count) != STATUS_OK) {
        transport->wire->stop();
        return error_last()->status;
    }
    return share_notifiers(transport);
}

void transport_close(Transport *transport)
{
    transport->wire->stop();
    free(transport->notifiers);
    pthread_mutex_destroy(&transport->lock);
}

void notify_rank(const Transport *transport, int rank, Lane lane)
{
    if (transport->notifiers[rank])
        notify(&transport->notifiers[rank]->lanes[lane]);
}

Backoff backoff_start(Notifier *notifier)
{
    return (Backoff){notifier, notifier_count(notifier), clock_seconds()};
}

void backoff_sleep(Backoff *backoff, bool moved, double longest_seconds)
{
    if (!moved) {
        const double quiet = clock_seconds() - backoff->active_at;
        notifier_wait(backoff->notifier, backoff->seen,
                      fmin(fmax(quiet, SHORTEST_SLEEP), longest_seconds));
    }
    if (moved || notifier_count(backoff->notifier) != backoff->seen)
        *backoff = backoff_start(backoff->notifier);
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

static Status start_pieces(Transport *transport, Transfer *transfer)
{
    const uint64_t window = transfer->scratch ? TRANSFER_SCRATCH_PIECES : TRANSFER_WINDOW;
    const uint64_t end = min_u64(pieces_of(transfer), transfer->finished + window);
    for (; transfer->started < end; transfer->started++) {
        const Piece piece = piece_of(transfer, transfer->started);
        TRY(transport_status(
            transfer->sends ? transport->wire->send(piece.label, piece.buffer, piece.request)
                            : transport->wire->receive(piece.label, piece.buffer, piece.request)));
    }
    return STATUS_OK;
}

static Status finish_pieces(Transport *transport, Transfer *transfer)
{
    const bool expects = !transfer->sends && !transfer->abandoned;
    while (transfer->finished < transfer->started) {
        const Piece piece = piece_of(transfer, transfer->finished);
        bool done;
        int length = 0;
        const WireProblem problem =
            transport->wire->test(piece.request, &done, expects ? &length : NULL);
        if (!done)
            break;
        transfer->finished++;
        TRY(transport_status(problem));
        if (expects && length != piece.label.length)
            return fail_unequal_sizes();
        if (expects && transfer->scratch)
            add_floats(piece.home, piece.buffer, (uint64_t)length);
    }
    return STATUS_OK;
}

Status transfer_advance(Transport *transport, Transfer *transfer, bool *moved)
{
    const uint64_t started = transfer->started, finished = transfer->finished;
    Status status = start_pieces(transport, transfer);
    if (transfer->sends && transfer->started != started)
        notify_rank(transport, transfer->rank, transfer->lane);
    if (status == STATUS_OK)
        status = finish_pieces(transport, transfer);
    if (status != STATUS_OK)
        transfer_abandon(transport, transfer);
    if (transfer->started != started || transfer->finished != finished) {
        *moved = true;
        if (!transfer->sends)
            notify_rank(transport, transfer->rank, transfer->lane);
    }
    return status;
}

/* Sends cannot be taken back. They end because the other rank's router discards them. */
void transfer_abandon(Transport *transport, Transfer *transfer)
{
    if (!transfer->sends && !transfer->abandoned)
        for (uint64_t index = transfer->finished; index < transfer->started; index++)
            transport->wire->cancel(piece_of(transfer, index).request);
    transfer->abandoned = true;
}
