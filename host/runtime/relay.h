/* Bytes on their way from one part to another, in messages of a bounded size. Both ends make the
 * same calls. Each message after the first waits until the receiver asks for it, so none pile up.
 */
#ifndef OFFLOAD_RUNTIME_RELAY_H
#define OFFLOAD_RUNTIME_RELAY_H

#include "io/tensor.h"
#include "runtime/parts.h"

#define RELAY_MESSAGE_BYTES (256 * KIB)

/* Closed when zeroed but for `split`. It keeps its memory from one peer to the next. */
typedef struct {
    const Split *split;
    int peer;
    bool sends;
    char *outgoing;
    Text incoming;
    uint64_t used; /* of the message in hand */
} Relay;

Status relay_open(Relay *relay, int peer, bool sends);
/* Sends the bytes, or replaces them with the sender's. */
Status relay_carry(Relay *relay, const Tensor *array, uint64_t offset, uint64_t bytes);
Status relay_carry_memory(Relay *relay, void *data, uint64_t bytes);
/* At least one message crosses, so the receiver knows that the sender has come this far. */
Status relay_close(Relay *relay);
void relay_free(Relay *relay);

#endif
