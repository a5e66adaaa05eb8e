/* libdeflate computes the CRCs, at several times zlib's speed, and zlib joins them. */
#include "io/crc_check.h"

#include "core/file.h"
#include "core/lock.h"
#include "core/trace.h"

#include <libdeflate.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#define PIECE_BYTES (256 * KIB)
/* Reading that is more scattered than this is not followed, and is done again at the end. */
enum { MOST_STRETCHES = 4096, BYTES_PER_STRETCH = 1024, FEWEST_STRETCHES = 4 };

/* Of the member's bytes. It has no padding, since it goes into messages. */
typedef struct {
    uint64_t start, end, crc;
} Stretch;

struct CrcCheck {
    ByteSource member;
    pthread_mutex_t lock;
    bool overflowed; /* some bytes that were read are in no stretch */
    bool has_news;   /* since it was last handed over */
    size_t count, capacity;
    Stretch stretches[]; /* in order, with gaps between them; then the member's name */
};

Status crc_check_create(const ByteSource *member, CrcCheck **check)
{
    const size_t capacity =
        min_u64(member->size / BYTES_PER_STRETCH + FEWEST_STRETCHES, MOST_STRETCHES);
    const size_t name_size = strlen(member->name) + 1;
    CrcCheck *made = malloc(sizeof *made + capacity * sizeof(Stretch) + name_size);
    if (!made)
        return FAIL_NO_MEMORY();
    *made = (CrcCheck){*member, PTHREAD_MUTEX_INITIALIZER, .capacity = capacity};
    made->member.name = memcpy(made->stretches + capacity, member->name, name_size);
    *check = made;
    return STATUS_OK;
}

/* The index of the first stretch that ends after `place`. */
static size_t find_stretch(const CrcCheck *check, uint64_t place)
{
    size_t low = 0;
    for (size_t high = check->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (check->stretches[middle].end <= place)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The first bytes between these places that are in no stretch. If there are none, it is empty. */
static Stretch find_gap(CrcCheck *check, uint64_t start, uint64_t end)
{
    LOCKED(&check->lock);
    size_t at = find_stretch(check, start);
    if (at < check->count && check->stretches[at].start <= start)
        start = min_u64(check->stretches[at++].end, end);
    if (at < check->count)
        end = min_u64(check->stretches[at].start, end);
    return (Stretch){start, end, 0};
}

static Stretch join(Stretch first, Stretch second)
{
    return (Stretch){first.start, second.end,
                     crc32_combine(first.crc, second.crc, (z_off_t)(second.end - second.start))};
}

typedef enum { ADDED, OVERLAPS, NO_ROOM } Addition;

static Addition add(CrcCheck *check, Stretch stretch)
{
    LOCKED(&check->lock);
    Stretch *all = check->stretches;
    size_t first = find_stretch(check, stretch.start), next = first;
    if (next < check->count && all[next].start < stretch.end)
        return OVERLAPS;
    if (first > 0 && all[first - 1].end == stretch.start)
        stretch = join(all[--first], stretch);
    if (next < check->count && all[next].start == stretch.end)
        stretch = join(stretch, all[next++]);
    if (first == next && check->count == check->capacity) {
        check->overflowed = true;
        return NO_ROOM;
    }
    if (next != first + 1)
        memmove(all + first + 1, all + next, (check->count - next) * sizeof *all);
    check->count = check->count + 1 - (next - first);
    all[first] = stretch;
    check->has_news = true;
    return ADDED;
}

void crc_check_note(CrcCheck *check, uint64_t offset, const void *bytes, uint64_t length)
{
    if (!check)
        return;
    /* A gap overlaps a stretch only if another thread has added that meanwhile. */
    for (const uint64_t start = offset - check->member.offset;;) {
        Stretch gap = find_gap(check, start, start + length);
        if (gap.start == gap.end)
            return;
        gap.crc =
            libdeflate_crc32(0, (const char *)bytes + (gap.start - start), gap.end - gap.start);
        if (add(check, gap) == NO_ROOM)
            return;
    }
}

typedef struct {
    CrcCheck *check;
    uint64_t offset;
    const char *bytes;
    uint64_t length;
} Noting;

static Status note_piece(void *context, uint64_t index, int thread)
{
    (void)thread;
    const Noting *whole = context;
    const uint64_t done = index * PIECE_BYTES;
    crc_check_note(whole->check, whole->offset + done, whole->bytes + done,
                   min_u64(PIECE_BYTES, whole->length - done));
    return STATUS_OK;
}

void crc_check_note_on(Pool *pool, CrcCheck *check, uint64_t offset, const void *bytes,
                       uint64_t length)
{
    if (!check)
        return;
    TRACE("checksum");
    /* If this should fail, what it leaves out is read at the end. */
    (void)pool_run(pool, divide_up(length, PIECE_BYTES), note_piece,
                   &(Noting){check, offset, bytes, length});
}

/* Sets the stretch's CRC. */
static Status read_stretch(const CrcCheck *check, Poll poll, Stretch *stretch)
{
    const ByteSource *member = &check->member;
    char piece[64 * KIB];
    uint32_t crc = 0;
    for (uint64_t at = stretch->start; at < stretch->end; at += sizeof piece) {
        const size_t length = min_u64(sizeof piece, stretch->end - at);
        if (at > stretch->start)
            TRY(poll_caller(poll));
        TRY(file_read_at(member->fd, member->name, piece, length, member->offset + at));
        crc = libdeflate_crc32(crc, piece, length);
    }
    stretch->crc = crc;
    return STATUS_OK;
}

static Status damaged(const CrcCheck *check, Status status)
{
    return FAIL(status, "%s is damaged (its CRC does not match); copy or save it again",
                check->member.name);
}

Status crc_check_finish(CrcCheck *check, Status if_damaged, Poll poll)
{
    if (!check)
        return STATUS_OK;
    for (;;) {
        Stretch gap = find_gap(check, 0, check->member.size);
        if (gap.start == gap.end)
            return check->stretches->crc == check->member.crc ? STATUS_OK
                                                              : damaged(check, if_damaged);
        TRY(read_stretch(check, poll, &gap));
        add(check, gap); /* it touches a stretch, or is the first, so it needs no room */
    }
}

static uint64_t unread_bytes(const CrcCheck *check)
{
    uint64_t bytes = check->member.size;
    for (size_t i = 0; i < check->count; i++)
        bytes -= check->stretches[i].end - check->stretches[i].start;
    return bytes;
}

/* An account is a count, and that many stretches. */
Status crc_check_hand_over(CrcCheck *check, Poll poll, Text *account)
{
    const bool alone = !check || check->overflowed || unread_bytes(check) <= PIECE_BYTES;
    const uint64_t count = alone || !check->has_news ? 0 : check->count;
    if (alone)
        TRY(crc_check_finish(check, STATUS_FAILED, poll));
    text_append_bytes(account, &count, sizeof count);
    if (count) {
        text_append_bytes(account, check->stretches, count * sizeof(Stretch));
        check->has_news = false;
    }
    return text_status(account);
}

static Status take_bytes(const Text *account, size_t *at, void *to, size_t size)
{
    if (account->length - *at < size)
        return FAIL(STATUS_FAILED, "a rank runs another version of offload; install the same");
    memcpy(to, account->data + *at, size);
    *at += size;
    return STATUS_OK;
}

/* The other reader may have a copy of its own, so a stretch that cannot count is compared. */
static Status take_stretch(CrcCheck *check, Poll poll, Stretch stretch)
{
    if (stretch.end > check->member.size)
        return damaged(check, STATUS_FAILED);
    if (add(check, stretch) == ADDED)
        return STATUS_OK;
    Stretch own = stretch;
    TRY(read_stretch(check, poll, &own));
    return own.crc == stretch.crc ? STATUS_OK : damaged(check, STATUS_FAILED);
}

Status crc_check_take_over(CrcCheck *check, Poll poll, const Text *account, size_t *at)
{
    uint64_t count;
    TRY(take_bytes(account, at, &count, sizeof count));
    for (uint64_t i = 0; i < count; i++) {
        Stretch stretch;
        TRY(take_bytes(account, at, &stretch, sizeof stretch));
        if (check)
            TRY(take_stretch(check, poll, stretch));
    }
    return STATUS_OK;
}
