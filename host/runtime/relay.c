#include "runtime/relay.h"

#include "runtime/gather.h"

#include <stdlib.h>

static Status refuse_message(const Relay *relay)
{
    return FAIL(STATUS_FAILED,
                "part %d of a split matrix got a message of the wrong size (%zu bytes) from part "
                "%d; give every part the same job, version of offload and model of device",
                relay->split->part, relay->incoming.length, relay->peer);
}

static Status receive(Relay *relay, uint64_t most_bytes)
{
    relay->used = 0;
    TRY(relay->split->receive(relay->split->context, relay->peer, &relay->incoming));
    TRY(text_status(&relay->incoming));
    return relay->incoming.length <= most_bytes ? STATUS_OK : refuse_message(relay);
}

static Status send(const Relay *relay, const void *bytes, uint64_t length)
{
    return relay->split->send(relay->split->context, relay->peer, bytes, length);
}

Status relay_open(Relay *relay, int peer, bool sends)
{
    relay->peer = peer;
    relay->sends = sends;
    relay->used = 0;
    if (!sends)
        return receive(relay, RELAY_MESSAGE_BYTES);
    if (!relay->outgoing)
        relay->outgoing = malloc(RELAY_MESSAGE_BYTES);
    return relay->outgoing ? STATUS_OK : FAIL_NO_MEMORY();
}

/* After a full message. An empty one asks for the next. */
static Status next_message(Relay *relay)
{
    TRY(relay->sends ? send(relay, relay->outgoing, relay->used) : send(relay, "", 0));
    return receive(relay, relay->sends ? 0 : RELAY_MESSAGE_BYTES);
}

Status relay_carry(Relay *relay, const Tensor *array, uint64_t offset, uint64_t bytes)
{
    for (const uint64_t end = offset + bytes; offset < end;) {
        if (relay->used == RELAY_MESSAGE_BYTES)
            TRY(next_message(relay));
        const uint64_t piece = min_u64(end - offset, RELAY_MESSAGE_BYTES - relay->used);
        if (relay->sends)
            TRY(tensor_read(array, (int64_t)offset, relay->outgoing + relay->used, piece));
        else if (relay->used + piece > relay->incoming.length)
            return refuse_message(relay);
        else
            TRY(tensor_write(array, offset, relay->incoming.data + relay->used, piece));
        relay->used += piece;
        offset += piece;
    }
    return STATUS_OK;
}

Status relay_carry_memory(Relay *relay, void *data, uint64_t bytes)
{
    return relay_carry(relay, &(Tensor){.kind = STORAGE_HOST, .data = data}, 0, bytes);
}

Status relay_close(Relay *relay)
{
    if (relay->sends)
        return send(relay, relay->outgoing, relay->used);
    return relay->used == relay->incoming.length ? STATUS_OK : refuse_message(relay);
}

void relay_free(Relay *relay)
{
    free(relay->outgoing);
    text_free(&relay->incoming);
}
