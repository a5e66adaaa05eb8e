/* Which member gets which of a round's unfinished matrices, and when. */
#include "rounds/job.h"

#include <math.h>

/* An order of small matrices is a few milliseconds' work; more in a larger team, so that the leader
 * gets no more reports in a second. */
#define ORDER_WORK_PER_MEMBER (4.0 * MIB)
/* Beside a longer order, the wait for the next is nothing. */
#define LONG_ORDER_WORK (256.0 * MIB)
enum { MOST_MATRICES_IN_ORDER = 1024 };
/* With this many matrices for each member, little is lost by waiting for a few odd ones. */
enum { PLENTY_FOR_A_MEMBER = 8 };

/* Takes up to `most` consecutive unfinished matrices, of which there is at least one. */
static Status take_matrices(RoundsJob *job, uint64_t most, Order *order)
{
    RoundsTeam *team = &job->team;
    size_t index;
    uint64_t gap;
    while (!(gap = history_gap(&job->result_log.history, team->next, team->end, &index)))
        team->next.matrix++;
    *order = (Order){.first = team->next, .count = (uint16_t)min_u64(gap, most), .parts = 1};
    team->next.matrix += order->count;
    team->unassigned -= order->count;
    /* A name is listed in the folder before its file appears. */
    const Names *values = &job->rounds.saved_values;
    SCOPED_TEXT name = {0};
    const bool saves = team->saves_results || rounds_save_is_due(&job->settings, order->first);
    for (size_t i = 0; saves && i < values->count; i++) {
        for (MatrixId id = order->first; id.matrix < team->next.matrix; id.matrix++) {
            text_clear(&name);
            append_saved_name(&name, values->items[i], id, job->settings.save_format);
            TRY(text_status(&name));
            TRY(output_folder_claim(job->run->folder, name.data));
        }
    }
    return STATUS_OK;
}

static Status send_order(RoundsJob *job, int member, const Order *order)
{
    job->team.members[member].orders_in_hand++;
    job->team.orders_out++;
    return team_send(job->run->team, member, CHANNEL_ORDERS, order, sizeof *order);
}

/* Orders shrink towards the end of a round, so that the members finish together. */
static uint64_t order_size(const RoundsTeam *team, int member, uint64_t members)
{
    const double work = fmin(ORDER_WORK_PER_MEMBER * (double)members, LONG_ORDER_WORK);
    uint64_t worthwhile = min_u64((uint64_t)(work / team->stretch->work), MOST_MATRICES_IN_ORDER);
    if (team->stretch->work < LONG_ORDER_WORK)
        worthwhile = max_u64(worthwhile, team->members[member].info.side_by_side);
    return max_u64(min_u64(worthwhile, team->unassigned / (2 * members)), 1);
}

/* A second order waits with the member, to hide the leader's delay; but the last few go to whoever
 * is free. */
static Status offer_order(RoundsJob *job, int member, int orders_wanted)
{
    const RoundsTeam *team = &job->team;
    const uint64_t members = (uint64_t)team->size;
    const bool may_wait = team->unassigned >= members && team->stretch->work < LONG_ORDER_WORK;
    if (!team->unassigned || team->members[member].orders_in_hand >= (may_wait ? orders_wanted : 1))
        return STATUS_OK;
    Order order;
    TRY(take_matrices(job, order_size(team, member, members), &order));
    return send_order(job, member, &order);
}

Status dispatch_top_up(RoundsJob *job, int member)
{
    const int first = member == TEAM_ANYONE ? 0 : member;
    const int end = member == TEAM_ANYONE ? job->team.size : member + 1;
    for (int orders = 1; orders <= 2; orders++) {
        for (int each = first; each < end; each++)
            TRY(offer_order(job, each, orders));
    }
    return STATUS_OK;
}

/* Each matrix goes to the group where it gets the most members. A result file is the leader's. */
static void share_among_groups(RoundsJob *job, uint64_t matrices, int most_parts)
{
    DeviceGroup *groups = job->team.groups.items;
    const size_t count = job->settings.result_file ? 1 : job->team.groups.count;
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

static Status split_in_group(RoundsJob *job, DeviceGroup *group, int most_parts)
{
    const int *ordering = job->team.worker->ordering;
    for (int at = group->first_place; group->matrices; group->matrices--) {
        const int free_members = group->first_place + group->members - at;
        Order order;
        TRY(take_matrices(job, 1, &order));
        order.first_place = at;
        order.parts =
            (int)min_u64((uint64_t)(free_members / group->matrices), (uint64_t)most_parts);
        for (; order.part < order.parts; order.part++)
            TRY(send_order(job, ordering[at++], &order));
    }
    return STATUS_OK;
}

/* Like members would all wait for the matrices that are left over when each has had as many. So
 * that number are split, and first, while everyone is free. */
static uint64_t count_to_split(const RoundsTeam *team, uint64_t members)
{
    if (team->stretch->useful_parts < 2 || team->stretch->stays_whole)
        return 0;
    if (team->unassigned < members)
        return team->unassigned;
    const uint64_t left_over = team->unassigned % members;
    const bool are_alike = team->groups.count == 1;
    const bool are_few = team->unassigned < PLENTY_FOR_A_MEMBER * members;
    return are_alike && are_few && 2 * left_over <= members ? left_over : 0;
}

static Status order_own_matrices(RoundsJob *job, int member)
{
    RoundsTeam *team = &job->team;
    const MatrixRange own = team_own_matrices(job->carrier.matrices, member, team->size);
    const uint64_t end = job->settings.first_matrix + own.end;
    while (team->next.matrix < end) {
        size_t index;
        if (!history_gap(&job->result_log.history, team->next, team->end, &index)) {
            team->next.matrix++;
            continue;
        }
        Order order;
        TRY(take_matrices(job, min_u64(end - team->next.matrix, MOST_MATRICES_IN_ORDER), &order));
        TRY(send_order(job, member, &order));
    }
    return STATUS_OK;
}

Status dispatch_begin(RoundsJob *job, uint64_t round)
{
    RoundsTeam *team = &job->team;
    const Stretch *last = &team->stretches.items[team->stretches.count - 1];
    const Stretch *stretch = team->stretch ? team->stretch : team->stretches.items;
    team->stretch = stretch += stretch < last && stretch[1].first == round;

    const uint64_t matrices = inputs_matrices_in_round(&job->rounds.inputs, round);
    team->next = (MatrixId){round, job->settings.first_matrix};
    team->end = team->next.matrix + matrices;
    team->unassigned = matrices - history_count_in_round(&job->result_log.history, round);

    if (rounds_carry(&job->settings)) {
        for (int member = 0; member < team->size; member++)
            TRY(order_own_matrices(job, member));
        return STATUS_OK;
    }
    const int most_parts = (int)min_u64(stretch->useful_parts, (uint64_t)team->size);
    share_among_groups(job, count_to_split(team, (uint64_t)team->size), most_parts);
    for (size_t i = 0; i < team->groups.count; i++)
        TRY(split_in_group(job, &team->groups.items[i], most_parts));
    return dispatch_top_up(job, TEAM_ANYONE);
}
