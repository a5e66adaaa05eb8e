#include "rounds/leader.h"

#include "core/trace.h"
#include "rounds/arrivals.h"
#include "rounds/dispatch.h"
#include "rounds/run.h"

#include <math.h>
#include <stdlib.h>

/* While results wait for a slow member's in more memory than this, no more are ordered. */
#define MOST_BYTES_WAITING (32 * MIB)

typedef struct {
    RunRecord record;
    Share share; /* in this round */
    uint64_t bytes_sent;
} Member;

typedef struct {
    Team *team;
    ResultLog *result_log;
    Forecast *forecast;
    const RoundsObserver *observer;
    Member *members;
    Dispatch dispatch;
    Arrivals arrivals;
    Replay replay;
    Message letter;
    bool has_paused, has_failure;
    int failed; /* the member that has yet to be dismissed for it, or -1 */

    RoundReport report;
    Share *shares;
    uint64_t next; /* the matrix whose turn it is */
    double reporting_seconds, compiling_seconds;
} Leader;

static void count_order(Leader *leader, Member *member, const Report *report)
{
    Share *share = &member->share;
    share->matrices += report->parts == 1 ? report->count : 0;
    share->parts += report->parts > 1;
    share->seconds += report->seconds;
    leader->compiling_seconds = fmax(leader->compiling_seconds, report->compiling_seconds);
    RunCounters *sum = &leader->report.counters;
    sum->bytes_to_device += report->counters.bytes_to_device;
    sum->bytes_from_device += report->counters.bytes_from_device;
    sum->times.kernel_seconds += report->counters.times.kernel_seconds;
    sum->times.transfer_seconds += report->counters.times.transfer_seconds;
    sum->times.launches += report->counters.times.launches;
}

static Status order_more(Leader *leader, int member)
{
    if (leader->has_failure)
        return STATUS_OK;
    leader->has_paused |= leader->arrivals.bytes > MOST_BYTES_WAITING;
    return leader->has_paused ? STATUS_OK : dispatch_top_up(&leader->dispatch, member);
}

/* Leaves the leader's letter empty. */
static Status keep_matrices(Leader *leader)
{
    Member *member = &leader->members[leader->letter.from];
    Arrival *arrival;
    TRY(arrivals_add(&leader->arrivals, &leader->letter, &arrival));
    return result_log_take_ahead(leader->result_log, &member->record, arrival->records,
                                 arrival->count);
}

static Status take_report(Leader *leader)
{
    const RoundsObserver *observer = leader->observer;
    Message *letter = &leader->letter;
    TRY(team_receive(leader->team, TEAM_ANYONE, CHANNEL_REPORTS,
                     (Poll){observer->computing, observer->context}, letter));
    const Report *report = (const Report *)letter->bytes.data;
    Member *member = &leader->members[letter->from];
    if (letter->from > 0) {
        const uint64_t sent = report->earlier_bytes + letter->bytes.length;
        leader->report.bytes_exchanged += sent - member->bytes_sent;
        member->bytes_sent = sent;
    }
    forecast_gain(leader->forecast, report->work);
    if (report->kind == REPORT_PROGRESS)
        return observer->computing(observer->context);
    if (report->kind == REPORT_NOTICE)
        return observer->notice(observer->context, (const char *)(report + 1));
    if (report->kind == REPORT_DONE) {
        count_order(leader, member, report);
        dispatch_note_done(&leader->dispatch, letter->from);
        TRY(order_more(leader, letter->from));
    } else if (!leader->has_failure) {
        leader->has_failure = true;
        leader->failed = letter->from;
    }
    if (!report->count)
        return STATUS_OK;
    /* The caller's last word before results count: it may know of a fault in a mapped file. */
    TRY(observer->computing(observer->context));
    return keep_matrices(leader);
}

/* Journals the reports that were still waiting when the run ended. This rank's own are dropped,
 * since a fault in a mapped file may be why it did; other ranks send nothing after such a fault. */
static void salvage_reports(Leader *leader)
{
    Message *letter = &leader->letter;
    if (!result_log_journals_matrices(leader->result_log) || leader->result_log->sync_failed)
        return;
    do {
        const bool is_wanted = letter->bytes.length &&
                               ((const Report *)letter->bytes.data)->count &&
                               team_rank_of(leader->team, letter->from) != 0;
        if (is_wanted && keep_matrices(leader) != STATUS_OK)
            return;
    } while (team_take_arrived(leader->team, CHANNEL_REPORTS, letter));
}

static Status report_arrival(Leader *leader, const Arrival *arrival)
{
    ResultLog *result_log = leader->result_log;
    MatrixReport *report = &leader->replay.report;
    const RunRecord *maker = &leader->members[arrival->member].record;
    const char *arrays = arrival->arrays;
    for (size_t i = 0; i < arrival->count; i++) {
        const MatrixRecord *record = &arrival->records[i];
        TRY(replay_describe(&leader->replay, record, &result_log->rounds->inputs,
                            result_log->folder, &arrays));
        report->maker = (Maker){&maker->device, maker->rank, arrival->parts};
        TRY(result_log_add(result_log, report, NULL));
        round_report_note(&leader->report, &record->shape, record->passes);
        leader->report.input_bytes += record->input_bytes;
        TRY(leader->observer->matrix(leader->observer->context, report));
    }
    leader->next += arrival->count;
    arrivals_drop_next(&leader->arrivals);
    return STATUS_OK;
}

static Status report_in_turn(Leader *leader)
{
    const uint64_t end = leader->dispatch.end;
    while (leader->next < end) {
        const Arrival *arrival = arrivals_find_next(&leader->arrivals, leader->next);
        const MatrixId id = {leader->report.round, leader->next};
        size_t index;
        if (arrival) {
            TRY(report_arrival(leader, arrival));
        } else if (history_gap(&leader->result_log->history, id, end, &index) == 0) {
            TRY(rounds_repeat_matrix(leader->result_log, &leader->replay, index, leader->observer,
                                     &leader->report));
            leader->next++;
        } else {
            break;
        }
    }
    return STATUS_OK;
}

/* After a member's failure, this goes on until the member has made it the team's. */
static Status collect_round(Leader *leader)
{
    for (;;) {
        const double start = clock_seconds();
        TRY(report_in_turn(leader));
        leader->reporting_seconds += clock_seconds() - start;
        if (leader->has_paused && leader->arrivals.bytes <= MOST_BYTES_WAITING) {
            leader->has_paused = false;
            TRY(order_more(leader, TEAM_ANYONE));
        }
        if (leader->failed >= 0 && !team_has_message(leader->team, TEAM_ANYONE, CHANNEL_REPORTS)) {
            TRY(dispatch_dismiss(&leader->dispatch, leader->failed));
            leader->failed = -1;
        }
        if (!leader->dispatch.orders_out)
            return STATUS_OK;
        TRY(take_report(leader));
    }
}

/* Compiling and reporting are left out of a round's time, except where a member worked on. */
static void sum_up_round(Leader *leader, double elapsed)
{
    RoundReport *report = &leader->report;
    report->shares = leader->shares;
    for (int i = 0; i < team_size(leader->team); i++) {
        Share *share = &leader->members[i].share;
        if (share->matrices || share->parts)
            leader->shares[report->share_count++] = *share;
        report->seconds = fmax(report->seconds, share->seconds);
        *share = (Share){.device = share->device, .rank = share->rank};
    }
    if (report->share_count)
        report->seconds =
            fmax(report->seconds, elapsed - leader->compiling_seconds - leader->reporting_seconds);
    leader->compiling_seconds = leader->reporting_seconds = 0;
}

static Status run_round(Leader *leader, uint64_t round)
{
    TRACE_FOR("round", "round", round);
    const Rounds *rounds = leader->result_log->rounds;
    const double start = clock_seconds();
    const uint64_t sent_before = team_bytes_sent(leader->team);
    leader->report =
        (RoundReport){.round = round, .matrices = inputs_matrices_in_round(&rounds->inputs, round)};
    leader->next = rounds->settings->first_matrix;
    forecast_begin_batch(leader->forecast, (MatrixId){round, leader->next}, 0, (MatrixCost){0});
    TRY(dispatch_begin(&leader->dispatch, round));
    TRY(collect_round(leader));
    sum_up_round(leader, clock_seconds() - start);
    leader->report.bytes_exchanged += team_bytes_sent(leader->team) - sent_before;
    TRY(result_log_summarise(leader->result_log, &leader->report));
    return leader->observer->round(leader->observer->context, &leader->report);
}

static Status run_rounds_in_order(Leader *leader)
{
    const RoundsSettings *settings = leader->result_log->rounds->settings;
    for (uint64_t i = 0; i < settings->count; i++)
        TRY(run_round(leader, settings->first_round + i));
    for (int member = 0; member < team_size(leader->team); member++)
        TRY(dispatch_dismiss(&leader->dispatch, member));
    return STATUS_OK;
}

static void *serve(void *context)
{
    Worker *worker = context;
    trace_name_thread("member");
    if (worker_serve(worker) == STATUS_OK)
        return NULL;
    error_add_context("%s", worker->place.device->info.id);
    team_fail(worker->place.team);
    return NULL;
}

static Status run_with_worker(Leader *leader, const RoundsTeam *rounds_team)
{
    for (int i = 0; i < team_size(leader->team); i++) {
        Member *member = &leader->members[i];
        member->record = (RunRecord){.boot = rounds_team->infos[i].boot,
                                     .device = rounds_team->infos[i].device,
                                     .shared = true,
                                     .rank = team_rank_of(leader->team, i)};
        member->share = (Share){.device = &member->record.device, .rank = member->record.rank};
    }
    pthread_t thread;
    if (!thread_start(&thread, serve, rounds_team->worker))
        return FAIL(STATUS_FAILED, "cannot start a thread; raise the limit on processes");
    const Status status = run_rounds_in_order(leader);
    if (status != STATUS_OK) {
        const Error error = *error_last();
        team_fail(leader->team);
        salvage_reports(leader);
        *error_last() = error;
    }
    pthread_join(thread, NULL);
    return status;
}

Status rounds_run_on_team(RoundsTeam *rounds_team, ResultLog *result_log, Forecast *forecast,
                          const RoundsObserver *observer)
{
    const size_t size = (size_t)team_size(rounds_team->team);
    Leader leader = {.team = rounds_team->team,
                     .result_log = result_log,
                     .forecast = forecast,
                     .observer = observer,
                     .members = calloc(size, sizeof(Member)),
                     .dispatch = {.rounds_team = rounds_team,
                                  .result_log = result_log,
                                  .in_hand = calloc(size, sizeof(int))},
                     .replay.reader.journal = &result_log->journal,
                     .failed = -1,
                     .shares = calloc(size, sizeof(Share))};
    const Status status = leader.members && leader.dispatch.in_hand && leader.shares
                              ? run_with_worker(&leader, rounds_team)
                              : FAIL_NO_MEMORY();
    free(leader.members);
    free(leader.dispatch.in_hand);
    free(leader.shares);
    text_free(&leader.dispatch.name);
    text_free(&leader.letter.bytes);
    arrivals_free(&leader.arrivals);
    replay_free(&leader.replay);
    return status;
}
