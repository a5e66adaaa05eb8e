/* Which member gets which of a round's unfinished matrices, and when. */
#include "rounds/team.h"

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
static Status claim_names(Dispatch *dispatch, MatrixId first, uint64_t count)
{
    const Rounds *rounds = dispatch->result_log->rounds;
    for (size_t value = 0; value < rounds->saved_values.count; value++) {
        for (MatrixId id = first; id.matrix < first.matrix + count; id.matrix++) {
            text_clear(&dispatch->name);
            append_saved_name(&dispatch->name, rounds->saved_values.items[value], id);
            TRY(text_status(&dispatch->name));
            TRY(output_folder_claim(dispatch->result_log->folder, dispatch->name.data));
        }
    }
    return STATUS_OK;
}

/* Takes up to `most` consecutive unfinished matrices, of which there is at least one. */
static Status take_matrices(Dispatch *dispatch, uint64_t most, Order *order)
{
    size_t index;
    uint64_t gap;
    while (
        !(gap = history_gap(&dispatch->result_log->history, dispatch->next, dispatch->end, &index)))
        dispatch->next.matrix++;
    *order = (Order){.first = dispatch->next, .count = (uint32_t)min_u64(gap, most), .parts = 1};
    dispatch->next.matrix += order->count;
    dispatch->unassigned -= order->count;
    return claim_names(dispatch, order->first, order->count);
}

static Status send_order(Dispatch *dispatch, int member, const Order *order)
{
    dispatch->in_hand[member]++;
    dispatch->orders_out++;
    return team_send(dispatch->rounds_team->team, member, CHANNEL_ORDERS, order, sizeof *order);
}

/* Orders shrink towards the end of a round, so that the members finish together. */
static uint64_t order_size(const Dispatch *dispatch, int member, uint64_t members)
{
    const double work = fmin(ORDER_WORK_PER_MEMBER * (double)members, LONG_ORDER_WORK);
    uint64_t worthwhile =
        min_u64((uint64_t)(work / dispatch->stretch->work), MOST_MATRICES_IN_ORDER);
    if (dispatch->stretch->work < LONG_ORDER_WORK)
        worthwhile = max_u64(worthwhile, dispatch->rounds_team->infos[member].side_by_side);
    return max_u64(min_u64(worthwhile, dispatch->unassigned / (2 * members)), 1);
}

/* A second order waits with the member, to hide the leader's delay; but the last few go to whoever
 * is free. */
static Status offer_order(Dispatch *dispatch, int member, int orders_wanted)
{
    const uint64_t members = (uint64_t)team_size(dispatch->rounds_team->team);
    const bool may_wait =
        dispatch->unassigned >= members && dispatch->stretch->work < LONG_ORDER_WORK;
    if (!dispatch->unassigned || dispatch->in_hand[member] >= (may_wait ? orders_wanted : 1))
        return STATUS_OK;
    Order order;
    TRY(take_matrices(dispatch, order_size(dispatch, member, members), &order));
    return send_order(dispatch, member, &order);
}

Status dispatch_top_up(Dispatch *dispatch, int member)
{
    const int first = member == TEAM_ANYONE ? 0 : member;
    const int end = member == TEAM_ANYONE ? team_size(dispatch->rounds_team->team) : member + 1;
    for (int orders = 1; orders <= 2; orders++) {
        for (int each = first; each < end; each++)
            TRY(offer_order(dispatch, each, orders));
    }
    return STATUS_OK;
}

/* Each matrix goes to the group where it gets the most members. A result file is the leader's. */
static void share_among_groups(Dispatch *dispatch, uint64_t matrices, int most_parts)
{
    DeviceGroup *groups = dispatch->rounds_team->groups.items;
    const size_t count = dispatch->result_log->rounds->settings->result_file
                             ? 1
                             : dispatch->rounds_team->groups.count;
    for (uint64_t i = 0; i < matrices; i++) {
        DeviceGroup *best = groups;
        for (DeviceGroup *group = groups; group < groups + count; group++) {
            const int offered = best->members / (best->matrices + 1);
            if (offered < most_parts && group->members / (group->matrices + 1) > offered)
                best = group;
        }
        best->matrices++;
    }
}

static Status split_in_group(Dispatch *dispatch, DeviceGroup *group, int most_parts)
{
    const int *ordering = dispatch->rounds_team->worker->ordering;
    for (int at = group->first_place; group->matrices; group->matrices--) {
        const int free_members = group->first_place + group->members - at;
        Order order;
        TRY(take_matrices(dispatch, 1, &order));
        order.first_place = at;
        order.parts =
            (int)min_u64((uint64_t)(free_members / group->matrices), (uint64_t)most_parts);
        for (; order.part < order.parts; order.part++)
            TRY(send_order(dispatch, ordering[at++], &order));
    }
    return STATUS_OK;
}

static Status split_matrices(Dispatch *dispatch, uint64_t matrices, int most_parts)
{
    share_among_groups(dispatch, matrices, most_parts);
    for (size_t i = 0; i < dispatch->rounds_team->groups.count; i++)
        TRY(split_in_group(dispatch, &dispatch->rounds_team->groups.items[i], most_parts));
    return STATUS_OK;
}

/* Like members would all wait for the matrices that are left over when each has had as many. So
 * that number are split, and first, while everyone is free. */
static uint64_t count_to_split(const Dispatch *dispatch, uint64_t members)
{
    if (dispatch->stretch->useful_parts < 2 || dispatch->stretch->stays_whole)
        return 0;
    if (dispatch->unassigned < members)
        return dispatch->unassigned;
    const uint64_t left_over = dispatch->unassigned % members;
    const bool are_alike = dispatch->rounds_team->groups.count == 1;
    const bool are_few = dispatch->unassigned < PLENTY_FOR_A_MEMBER * members;
    return are_alike && are_few && 2 * left_over <= members ? left_over : 0;
}

Status dispatch_begin(Dispatch *dispatch, uint64_t round)
{
    const Outline *outline = dispatch->rounds_team->outline;
    const Stretch *last = &outline->stretches.items[outline->stretches.count - 1];
    const Stretch *stretch = dispatch->stretch ? dispatch->stretch : outline->stretches.items;
    dispatch->stretch = stretch += stretch < last && stretch[1].first == round;

    const Rounds *rounds = dispatch->result_log->rounds;
    const uint64_t matrices = inputs_matrices_in_round(&rounds->inputs, round);
    dispatch->next = (MatrixId){round, rounds->settings->first_matrix};
    dispatch->end = dispatch->next.matrix + matrices;
    dispatch->unassigned = matrices - history_count_in_round(&dispatch->result_log->history, round);

    const uint64_t members = (uint64_t)team_size(dispatch->rounds_team->team);
    TRY(split_matrices(dispatch, count_to_split(dispatch, members),
                       (int)min_u64(stretch->useful_parts, members)));
    return dispatch_top_up(dispatch, TEAM_ANYONE);
}

void dispatch_note_done(Dispatch *dispatch, int member)
{
    dispatch->in_hand[member]--;
    dispatch->orders_out--;
}

Status dispatch_dismiss(Dispatch *dispatch, int member)
{
    return team_send(dispatch->rounds_team->team, member, CHANNEL_ORDERS, &(Order){0},
                     sizeof(Order));
}
