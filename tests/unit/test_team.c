/* Teams of threads when run alone, and of ranks too under mpirun. */
#include "cluster/internal.h"
#include "suite.h"
#include "teams.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static Ranks *ranks;
static const Poll no_poll;

static uint32_t noise(int member, uint64_t index)
{
    const uint64_t mixed = (index * 64 + (uint64_t)member + 1) * 0x9E3779B97F4A7C15U;
    return (uint32_t)(((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9U) >> 32);
}

static char *make_bytes(int member, uint64_t length)
{
    char *bytes = malloc(length + 1);
    for (uint64_t i = 0; i < length; i++)
        bytes[i] = (char)noise(member, i + length);
    return bytes;
}

static bool are_bytes_of(int member, const char *bytes, uint64_t length)
{
    uint64_t i = 0;
    while (i < length && bytes[i] == (char)noise(member, i + length))
        i++;
    return i == length;
}

/* Long ones come before short ones, which must not overtake them. */
static const uint64_t lengths[] = {40001, 0, INLINE_BYTES + 1, INLINE_BYTES, 1};

static void send_messages_to_all(Team *team)
{
    const int member = team_member(team), size = team_size(team);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        char *bytes = make_bytes(member, lengths[i]);
        for (int to = 0; to < size; to++)
            EXPECT(team_send(team, to, CHANNEL_ORDERS, bytes, lengths[i]) == STATUS_OK);
        free(bytes);
    }
    EXPECT(team_bytes_sent(team) == (uint64_t)(size - 1) * (40003 + 2 * INLINE_BYTES));
    for (int to = 0; to < size; to++)
        EXPECT(team_send(team, to, CHANNEL_REPORTS, &member, sizeof member) == STATUS_OK);

    Message message = {0};
    for (int i = 0; i < size; i++) {
        EXPECT(team_receive(team, TEAM_ANYONE, CHANNEL_REPORTS, no_poll, &message) == STATUS_OK);
        EXPECT(memcmp(text_string(&message.bytes), &message.from, sizeof member) == 0);
    }
    for (int from = size - 1; from >= 0; from--) {
        EXPECT(team_has_message(team, from, CHANNEL_ORDERS));
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            EXPECT(team_receive(team, from, CHANNEL_ORDERS, no_poll, &message) == STATUS_OK);
            EXPECT(message.from == from && message.bytes.length == lengths[i]);
            EXPECT(are_bytes_of(from, message.bytes.data, message.bytes.length));
        }
        EXPECT(!team_has_message(team, from, CHANNEL_ORDERS));
    }
    text_free(&message.bytes);
}

static void broadcast_each_length(Team *team)
{
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        char *bytes = make_bytes(team_member(team), lengths[i]);
        EXPECT(team_broadcast(team, bytes, lengths[i], no_poll) == STATUS_OK);
        EXPECT(are_bytes_of(0, bytes, lengths[i]));
        free(bytes);
    }
}

static float addend(int member, uint64_t index)
{
    return (float)noise(member, index) / 1e9F - 2;
}

/* The promised order, wherever the members run: the first in pairs, then a binary tree. */
static float sum_in_order(int size, uint64_t index)
{
    float sums[16] = {0};
    int shares = 1;
    while (2 * shares <= size)
        shares *= 2;
    for (int member = 0, pairs = size - shares; member < size; member++)
        sums[member < 2 * pairs ? member / 2 : member - pairs] += addend(member, index);
    for (; shares > 1; shares /= 2)
        for (int i = 0; i < shares; i += 2)
            sums[i / 2] = sums[i] + sums[i + 1];
    return sums[0];
}

static void sum_several_arrays(Team *team)
{
    static const uint64_t counts[] = {150001, 1, 0, 3, 1000};
    const int size = team_size(team);
    float *arrays[COUNT_OF(counts)];
    for (size_t a = 0; a < COUNT_OF(counts); a++) {
        arrays[a] = malloc(counts[a] * sizeof(float) + 1);
        for (uint64_t i = 0; i < counts[a]; i++)
            arrays[a][i] = addend(team_member(team), i);
        EXPECT(team_start_sum(team, arrays[a], counts[a]) == STATUS_OK);
    }
    EXPECT(team_finish_sums(team, no_poll) == STATUS_OK);
    for (size_t a = 0; a < COUNT_OF(counts); a++) {
        for (uint64_t i = 0; i < counts[a]; i++) {
            double exact = 0;
            for (int member = 0; member < size; member++)
                exact += addend(member, i);
            EXPECT(fabs(arrays[a][i] - exact) < 4e-6 && arrays[a][i] == sum_in_order(size, i));
        }
        free(arrays[a]);
    }
    if ((size & (size - 1)) == 0)
        EXPECT(fabs((double)team_bytes_sent(team) - 2.0 * (size - 1) / size * 4 * 151005) < 100);
}

/* The leader does not finish its sum until it hears that the last member has finished. */
static void sum_in_the_background(Team *team)
{
    float value = 1;
    Message message = {0};
    EXPECT(team_start_sum(team, &value, 1) == STATUS_OK);
    if (team_member(team) == 0)
        EXPECT(team_receive(team, TEAM_ANYONE, CHANNEL_JOB, no_poll, &message) == STATUS_OK);
    EXPECT(team_finish_sums(team, no_poll) == STATUS_OK && value == (float)team_size(team));
    if (team_member(team) == team_size(team) - 1)
        EXPECT(team_send(team, 0, CHANNEL_JOB, NULL, 0) == STATUS_OK);
    text_free(&message.bytes);
}

static void test_messages_sums_and_broadcasts(void)
{
    play_in_all_teams(ranks, send_messages_to_all);
    play_in_all_teams(ranks, broadcast_each_length);
    play_in_all_teams(ranks, sum_several_arrays);
    play_in_all_teams(ranks, sum_in_the_background);
}

static void set_piece(uint64_t bytes)
{
    if (!ranks)
        return;
    pthread_mutex_lock(&ranks->router.transport.lock);
    ranks->router.transport.piece = bytes;
    pthread_mutex_unlock(&ranks->router.transport.lock);
}

static Status gather(const void *own, int length, void *all)
{
    if (ranks)
        return ranks_gather(ranks, own, length, all);
    memcpy(all, own, (size_t)length);
    return STATUS_OK;
}

static void test_messages_in_many_pieces(void)
{
    enum { LENGTH = 5003 };
    const RankPlace place = ranks_place(ranks);
    set_piece(2000);
    char *own = make_bytes(place.rank, LENGTH), *all = calloc((size_t)place.count, LENGTH);
    CU_ASSERT_EQUAL(gather(own, LENGTH, all), STATUS_OK);
    for (int rank = 0; rank < place.count; rank++)
        CU_ASSERT(are_bytes_of(rank, all + (size_t)rank * LENGTH, LENGTH));
    free(own);
    free(all);
    play(ranks, 2, send_messages_to_all);
    play(ranks, 1, broadcast_each_length);
    play(ranks, 1, sum_several_arrays);
    set_piece(TRANSPORT_PIECE);
}

static void check_shares(Team *team)
{
    char host[64] = {0};
    gethostname(host, sizeof host - 1);
    int member = 0;
    for (int rank = 0; rank < ranks_place(ranks).count; rank++)
        for (int i = 0; i <= rank; i++, member++)
            EXPECT(team_rank_of(team, member) == rank && !strcmp(team_host_of(team, member), host));
    EXPECT(team_size(team) == member);
    EXPECT(team_rank_of(team, team_member(team)) == ranks_place(ranks).rank);
}

static void test_members_are_numbered_by_rank(void)
{
    const RankPlace place = ranks_place(ranks);
    CU_ASSERT(place.count_on_host == place.count);
    play(ranks, place.rank + 1, check_shares);
}

/* The last member fails while the others wait in every way, with long messages under way. */
static void fail_among_waiters(Team *team)
{
    enum { COUNT = 1 << 20 };
    const int member = team_member(team), last = team_size(team) - 1;
    float *values = calloc(COUNT, sizeof *values);
    Message message = {0};
    (void)team_send(team, last - member, CHANNEL_ORDERS, values, COUNT);
    if (member == last) {
        usleep(3000);
        error_set(STATUS_INVALID, "no such file");
        error_locate("job.cfg", 7, NULL);
        team_fail(team);
        EXPECT(team_check(team) == STATUS_INVALID);
    } else if (member % 3 == 2) {
        EXPECT(team_receive(team, last, CHANNEL_JOB, no_poll, &message) == STATUS_INVALID);
    } else {
        (void)team_start_sum(team, values, COUNT);
        EXPECT(team_broadcast(team, &message.from, sizeof(int), no_poll) == STATUS_INVALID);
    }
    free(values);
    char expected[200] = "no such file";
    if (ranks)
        snprintf(expected, sizeof expected, "rank %d on %s: no such file", team_rank_of(team, last),
                 team_host_of(team, last));
    EXPECT(strcmp(error_last()->message, expected) == 0 && error_last()->line == 7);
    EXPECT(team_send(team, 0, CHANNEL_JOB, "", 1) == STATUS_INVALID);
}

static void test_a_new_team_works_after_a_failure(void)
{
    play_in_all_teams(ranks, fail_among_waiters);
    play(ranks, 2, send_messages_to_all);
    play(ranks, 1 + !ranks, fail_among_waiters);
    play(ranks, 1 + !ranks, sum_several_arrays);
}

static char messages[2][100];

static void fail_together(Team *team)
{
    error_set(STATUS_FAILED, "member %d", team_member(team));
    team_fail(team);
    EXPECT(team_check(team) == STATUS_FAILED && strstr(error_last()->message, "member "));
    snprintf(messages[team_member(team) % 2], sizeof *messages, "%.99s", error_last()->message);
}

static void test_simultaneous_failures_give_one_message(void)
{
    const size_t count = (size_t)ranks_place(ranks).count;
    char(*all)[sizeof *messages] = calloc(count, sizeof messages);
    for (int round = 0; round < 10; round++) {
        play(ranks, 2, fail_together);
        CU_ASSERT_EQUAL(gather(messages, sizeof messages, all), STATUS_OK);
        for (size_t i = 1; i < 2 * count; i++)
            CU_ASSERT_STRING_EQUAL(all[i], all[0]);
    }
    free(all);
}

static Status stop(void *unused)
{
    (void)unused;
    return FAIL(STATUS_STOPPED, "stopped");
}

/* That ends a wait for a message, but the whole team if it leaves a sum half made. */
static void stop_while_waiting(Team *team)
{
    const Poll poll = {stop, NULL};
    Message message = {0};
    float value = 0;
    if (team_member(team) == 0) {
        EXPECT(team_receive(team, TEAM_ANYONE, CHANNEL_JOB, poll, &message) == STATUS_STOPPED);
        EXPECT(team_start_sum(team, &value, 1) == STATUS_OK);
        EXPECT(team_finish_sums(team, poll) == STATUS_STOPPED);
    }
    EXPECT(team_receive(team, 0, CHANNEL_JOB, no_poll, &message) == STATUS_STOPPED);
}

static void sum_unequal_counts(Team *team)
{
    float values[64] = {0};
    (void)team_start_sum(team, values, team_member(team) == 0 ? 32 : 64);
    EXPECT(team_finish_sums(team, no_poll) == STATUS_FAILED);
}

static atomic_bool local_is_locked;

/* The failure comes after the leader has looked for one, and before it finds its runner idle. */
static void fail_as_the_sums_end(Team *team)
{
    LocalTeam *local = team->local;
    if (team_member(team) == 0) {
        while (!local_is_locked)
            usleep(100);
        EXPECT(team_finish_sums(team, no_poll) == STATUS_FAILED);
        return;
    }
    pthread_mutex_lock(&local->lock);
    local_is_locked = true;
    usleep(20000);
    local->failure = (Error){.status = STATUS_FAILED};
    local->failed = true;
    pthread_mutex_unlock(&local->lock);
}

static void test_stopping_and_misuse(void)
{
    play(NULL, 2, fail_as_the_sums_end);
    play(ranks, 2, stop_while_waiting);
    play(ranks, 2, sum_unequal_counts);
    play(ranks, 1 + !ranks, sum_unequal_counts);
}

static void test_only_our_thread_takes_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    kill(getpid(), SIGTERM);
    usleep(20000); /* any thread that took it would end the process */
    CU_ASSERT_EQUAL(sigtimedwait(&signals, NULL, &(struct timespec){0}), SIGTERM);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

static void send_what_nobody_reads(Team *team)
{
    char *bytes = calloc(8, MIB);
    const int next = (team_member(team) + 1) % team_size(team);
    EXPECT(team_send(team, next, CHANNEL_JOB, bytes, 8 * MIB) == STATUS_OK);
    free(bytes);
}

/* mpirun fails the test if a rank gives up, and so ends without finalising. */
static void test_nobody_waits_for_a_rank_that_has_left(void)
{
    play(ranks, 1, send_what_nobody_reads);
    if (ranks && ranks_place(ranks).rank != 1) {
        Team *team;
        CU_ASSERT_EQUAL(team_form(ranks, 1, &team), STATUS_FAILED);
        CU_ASSERT_STRING_EQUAL(error_last()->message, "rank 1 has left the job");
    }
    ranks_leave(ranks);
}

/* The argument is the number of ranks that the launcher was asked for. */
int main(int count, char **arguments)
{
    const long wanted = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
    if (ranks_join(&ranks) != STATUS_OK || ranks_place(ranks).count != wanted) {
        fprintf(stderr, "cannot join %ld ranks: %s\n", wanted, error_last()->message);
        return 1;
    }
    return RUN_TESTS(
        TEST(test_messages_sums_and_broadcasts), TEST(test_messages_in_many_pieces),
        TEST(test_members_are_numbered_by_rank), TEST(test_a_new_team_works_after_a_failure),
        TEST(test_simultaneous_failures_give_one_message), TEST(test_stopping_and_misuse),
        TEST(test_only_our_thread_takes_signals), TEST(test_nobody_waits_for_a_rank_that_has_left));
}
