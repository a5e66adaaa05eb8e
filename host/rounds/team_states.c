/* Carried values in a team. Each member holds those of its own matrix numbers, and they cross to or
 * from the leader only as its part of a checkpoint. That goes through a temporary file on the
 * member's side, and the receiver asks for each piece, so neither holds more than one. */
#include "rounds/job.h"

#include <unistd.h>

#define PIECE_BYTES MIB
#define TEMPORARY_NAME "a checkpoint's temporary file (TMPDIR sets its folder)"

/* One side of a copy between two members' files. */
typedef struct {
    Team *team;
    int other;
    Channel outgoing, incoming; /* they differ, since the leader is a member too */
    Poll poll;
    int fd;
    const char *path;
    Message message;
} Link;

/* Comes before the pieces. */
typedef struct {
    uint64_t bytes;
    RunCounters counters; /* of fetching them from a device */
} Manifest;

static void link_free(Link *link)
{
    text_free(&link->message.bytes);
}

static Link link_to_leader(const Worker *worker, int fd)
{
    return (Link){worker->run->team, 0,  CHANNEL_PARTIALS,      CHANNEL_ORDERS,
                  worker->poll,      fd, .path = TEMPORARY_NAME};
}

static Link link_to_member(const RoundsJob *job, int member, int fd, const char *path)
{
    return (Link){job->run->team,     member, CHANNEL_ORDERS, CHANNEL_PARTIALS,
                  job->settings.poll, fd,     .path = path};
}

static Status link_send(const Link *link, const void *bytes, uint64_t length)
{
    return team_send(link->team, link->other, link->outgoing, bytes, length);
}

static Status link_receive(Link *link)
{
    return team_receive(link->team, link->other, link->incoming, link->poll, &link->message);
}

static Status send_pieces(Link *link, uint64_t offset, Manifest manifest)
{
    SCOPED_MEMORY char *piece = NULL;
    TRY(ALLOCATE(piece, min_u64(manifest.bytes, PIECE_BYTES)));
    TRY(link_send(link, &manifest, sizeof manifest));
    for (uint64_t done = 0; done < manifest.bytes; done += PIECE_BYTES) {
        const uint64_t bytes = min_u64(manifest.bytes - done, PIECE_BYTES);
        TRY(file_read_at(link->fd, link->path, piece, bytes, offset + done));
        TRY(link_receive(link));
        TRY(link_send(link, piece, bytes));
    }
    return STATUS_OK;
}

/* Moves `*offset` past them. */
static Status receive_pieces(Link *link, uint64_t *offset, Manifest *manifest)
{
    const Text *piece = &link->message.bytes;
    TRY(link_receive(link));
    memcpy(manifest, piece->data, sizeof *manifest);
    for (const uint64_t end = *offset + manifest->bytes; *offset < end; *offset += piece->length) {
        TRY(link_send(link, "", 1));
        TRY(link_receive(link));
        TRY(file_write_at(link->fd, link->path, piece->data, piece->length, *offset));
    }
    return STATUS_OK;
}

MatrixRange team_own_matrices(uint64_t matrices, int member, int members)
{
    return (MatrixRange){divide_up(matrices * (uint64_t)member, (uint64_t)members),
                         divide_up(matrices * ((uint64_t)member + 1), (uint64_t)members)};
}

static Status give_order(const Link *link, OrderKind kind)
{
    return link_send(link, &(Order){.count = 1, .kind = (uint16_t)kind}, sizeof(Order));
}

Status team_hand_out_states(RoundsJob *job)
{
    const StateFile *checkpoint = &job->checkpoint;
    for (int member = 0; member < job->team.size; member++) {
        const MatrixRange own = team_own_matrices(job->carrier.matrices, member, job->team.size);
        if (own.first == own.end)
            continue;
        SCOPED(link_free) Link link = link_to_member(job, member, checkpoint->fd, checkpoint->path);
        const uint64_t start = state_file_offset(checkpoint, own.first);
        TRY(give_order(&link, ORDER_TAKE_STATES));
        TRY(link_send(&link, job->carrier.rounds_done + own.first,
                      (own.end - own.first) * sizeof *job->carrier.rounds_done));
        TRY(send_pieces(&link, start,
                        (Manifest){.bytes = state_file_offset(checkpoint, own.end) - start}));
    }
    return STATUS_OK;
}

Status worker_take_states(Worker *worker)
{
    Carrier *carrier = &worker->carrier;
    SCOPED(state_file_close) StateFile part = {.fd = -1, .size = STATE_FILE_HEADING_BYTES};
    if (!(part.path = strdup(TEMPORARY_NAME)))
        return FAIL_NO_MEMORY();
    TRY(file_open_temporary(NULL, &part.fd));
    SCOPED(link_free) Link link = link_to_leader(worker, part.fd);
    TRY(link_receive(&link));
    memcpy(carrier->rounds_done + worker->settings.own_matrices.first, link.message.bytes.data,
           link.message.bytes.length);
    TRY(receive_pieces(&link, &part.size, &(Manifest){0}));
    TRY(carrier_open(carrier));
    return state_file_load(&part, carrier);
}

Status team_gather_states(RoundsJob *job, const PendingFile *file, RunCounters *counters)
{
    uint64_t offset = STATE_FILE_HEADING_BYTES;
    for (int member = 0; member < job->team.size; member++) {
        const Link link = link_to_member(job, member, file->fd, file->path);
        TRY(give_order(&link, ORDER_SEND_STATES));
    }
    for (int member = 0; member < job->team.size; member++) {
        SCOPED(link_free) Link link = link_to_member(job, member, file->fd, file->path);
        Manifest manifest;
        TRY(receive_pieces(&link, &offset, &manifest));
        counters->bytes_from_device += manifest.counters.bytes_from_device;
    }
    return STATUS_OK;
}

Status worker_send_states(Worker *worker)
{
    SCOPED(close_if_open) int fd = -1;
    TRY(file_open_temporary(NULL, &fd));
    SCOPED(link_free) Link link = link_to_leader(worker, fd);
    Manifest manifest = {0};
    TRY(state_file_append(&worker->carrier, fd, link.path, &manifest.bytes, &manifest.counters));
    return send_pieces(&link, 0, manifest);
}
