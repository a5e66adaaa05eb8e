#include "rounds/dealing.h"

#include <math.h>

/* An order of small matrices is a few milliseconds' work; more in a larger team, so that the leader
 * gets no more reports in a second. */
#define ORDER_WORK_PER_MEMBER (4.0 * MIB)
/* Beside a longer order, the wait for the next is nothing. */
#define LONG_ORDER_WORK (256.0 * MIB)
enum { MOST_MATRICES_IN_ORDER = 1024 };
/* With this many matrices for each member, little is lost by waiting for a few odd ones. */
enum { PLENTY_FOR_A_MEMBER = 8 };

/* A name is listed in the folder before its file appears. */
static Status claim_names(Dealing *dealing, MatrixId first, uint64_t count)
{
    const Rounds *rounds = dealing->ledger->rounds;
    for (size_t value = 0; value < rounds->saved_values.count; value++) {
        for (MatrixId id = first; id.matrix < first.matrix + count; id.matrix++) {
            text_clear(&dealing->name);
            append_saved_name(&dealing->name, rounds->saved_values.items[value], id);
            TRY(text_status(&dealing->name));
            TRY(output_folder_claim(dealing->ledger->folder, dealing->name.data));
        }
    }
    return STATUS_OK;
}

/* Takes up to `most` consecutive unfinished matrices, of which there is at least one. */
static Status take_matrices(Dealing *dealing, uint64_t most, Order *order)
{
    size_t index;
    uint64_t gap;
    while (!(gap = history_gap(&dealing->ledger->history, dealing->next, dealing->end, &index)))
        dealing->next.matrix++;
    *order = (Order){.first = dealing->next, .count = (uint32_t)min_u64(gap, most), .parts = 1};
    dealing->next.matrix += order->count;
    dealing->undealt -= order->count;
    return claim_names(dealing, order->first, order->count);
}

static Status send_order(Dealing *dealing, int member, const Order *order)
{
    dealing->in_hand[member]++;
    dealing->orders_out++;
    return team_send(dealing->roster->team, member, CHANNEL_ORDERS, order, sizeof *order);
}

/* Orders shrink towards the end of a round, so that the members finish together. */
static uint64_t order_size(const Dealing *dealing, int member, uint64_t members)
{
    const double work = fmin(ORDER_WORK_PER_MEMBER * (double)members, LONG_ORDER_WORK);
    uint64_t worthwhile =
        min_u64((uint64_t)(work / dealing->stretch->work), MOST_MATRICES_IN_ORDER);
    if (dealing->stretch->work < LONG_ORDER_WORK)
        worthwhile = max_u64(worthwhile, dealing->roster->greetings[member].side_by_side);
    return max_u64(min_u64(worthwhile, dealing->undealt / (2 * members)), 1);
}

/* A second order waits with the member, to hide the leader's delay; but the last few go to whoever
 * is free. */
static Status offer_order(Dealing *dealing, int member, int orders_wanted)
{
    const uint64_t members = (uint64_t)team_size(dealing->roster->team);
    const bool may_wait = dealing->undealt >= members && dealing->stretch->work < LONG_ORDER_WORK;
    if (!dealing->undealt || dealing->in_hand[member] >= (may_wait ? orders_wanted : 1))
        return STATUS_OK;
    Order order;
    TRY(take_matrices(dealing, order_size(dealing, member, members), &order));
    return send_order(dealing, member, &order);
}

Status dealing_top_up(Dealing *dealing, int member)
{
    const int first = member == TEAM_ANYONE ? 0 : member;
    const int end = member == TEAM_ANYONE ? team_size(dealing->roster->team) : member + 1;
    for (int orders = 1; orders <= 2; orders++) {
        for (int each = first; each < end; each++)
            TRY(offer_order(dealing, each, orders));
    }
    return STATUS_OK;
}

/* Each matrix goes to the bench where it gets the most members. A result file is the leader's. */
static void share_among_benches(Dealing *dealing, uint64_t matrices, int most_parts)
{
    Bench *benches = dealing->roster->benches.items;
    const size_t count =
        dealing->ledger->rounds->settings->result_file ? 1 : dealing->roster->benches.count;
    for (uint64_t i = 0; i < matrices; i++) {
        Bench *best = benches;
        for (Bench *bench = benches; bench < benches + count; bench++) {
            const int offered = best->members / (best->matrices + 1);
            if (offered < most_parts && bench->members / (bench->matrices + 1) > offered)
                best = bench;
        }
        best->matrices++;
    }
}

static Status split_on_bench(Dealing *dealing, Bench *bench, int most_parts)
{
    const int *seats = dealing->roster->worker->seats;
    for (int seat = bench->first_seat; bench->matrices; bench->matrices--) {
        const int free_seats = bench->first_seat + bench->members - seat;
        Order order;
        TRY(take_matrices(dealing, 1, &order));
        order.first_seat = seat;
        order.parts = (int)min_u64((uint64_t)(free_seats / bench->matrices), (uint64_t)most_parts);
        for (; order.part < order.parts; order.part++)
            TRY(send_order(dealing, seats[seat++], &order));
    }
    return STATUS_OK;
}

static Status split_matrices(Dealing *dealing, uint64_t matrices, int most_parts)
{
    share_among_benches(dealing, matrices, most_parts);
    for (size_t i = 0; i < dealing->roster->benches.count; i++)
        TRY(split_on_bench(dealing, &dealing->roster->benches.items[i], most_parts));
    return STATUS_OK;
}

/* Like members would all wait for the matrices that are left over when each has had as many. So
 * that number are split, and first, while everyone is free. */
static uint64_t count_to_split(const Dealing *dealing, uint64_t members)
{
    if (dealing->stretch->useful_parts < 2 || dealing->stretch->stays_whole)
        return 0;
    if (dealing->undealt < members)
        return dealing->undealt;
    const uint64_t left_over = dealing->undealt % members;
    const bool are_alike = dealing->roster->benches.count == 1;
    const bool are_few = dealing->undealt < PLENTY_FOR_A_MEMBER * members;
    return are_alike && are_few && 2 * left_over <= members ? left_over : 0;
}

Status dealing_begin(Dealing *dealing, uint64_t round)
{
    const Outline *outline = dealing->roster->outline;
    const Stretch *last = &outline->stretches.items[outline->stretches.count - 1];
    const Stretch *stretch = dealing->stretch ? dealing->stretch : outline->stretches.items;
    dealing->stretch = stretch += stretch < last && stretch[1].first == round;

    const Rounds *rounds = dealing->ledger->rounds;
    const uint64_t matrices = inputs_matrices_in_round(&rounds->inputs, round);
    dealing->next = (MatrixId){round, rounds->settings->first_matrix};
    dealing->end = dealing->next.matrix + matrices;
    dealing->undealt = matrices - history_count_in_round(&dealing->ledger->history, round);

    const uint64_t members = (uint64_t)team_size(dealing->roster->team);
    TRY(split_matrices(dealing, count_to_split(dealing, members),
                       (int)min_u64(stretch->useful_parts, members)));
    return dealing_top_up(dealing, TEAM_ANYONE);
}

void dealing_note_done(Dealing *dealing, int member)
{
    dealing->in_hand[member]--;
    dealing->orders_out--;
}

Status dealing_dismiss(Dealing *dealing, int member)
{
    return team_send(dealing->roster->team, member, CHANNEL_ORDERS, &(Order){0}, sizeof(Order));
}
