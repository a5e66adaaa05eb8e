/* Checks the CRC of a stored ZIP member from the bytes that are read of it anyway. They may come in
 * any order, more than once, and on any threads; what never comes is read at the end. */
#ifndef OFFLOAD_IO_CRC_CHECK_H
#define OFFLOAD_IO_CRC_CHECK_H

#include "core/pool.h"
#include "io/byte_stream.h"

/* The functions take NULL, for an array that has no CRC to check. */
typedef struct CrcCheck CrcCheck;

/* It borrows the member's file. The caller frees it. */
Status crc_check_create(const ByteSource *member, CrcCheck **check);

/* Takes in bytes that were read from `offset` in the file. The second shares that among threads. */
void crc_check_note(CrcCheck *check, uint64_t offset, const void *bytes, uint64_t length);
void crc_check_note_on(Pool *pool, CrcCheck *check, uint64_t offset, const void *bytes,
                       uint64_t length);

/* The rest are for one thread, while nothing is being read. Call this one before any result that
 * read the member counts. It is quick from then on. */
Status crc_check_finish(CrcCheck *check, Status if_damaged, Poll poll);

/* Where several readers have each read a part, all but one call the first in place of finishing.
 * That one calls the second on each one's account, from `*at` on, and then finishes. */
Status crc_check_hand_over(CrcCheck *check, Poll poll, Text *account);
Status crc_check_take_over(CrcCheck *check, Poll poll, const Text *account, size_t *at);

#endif
