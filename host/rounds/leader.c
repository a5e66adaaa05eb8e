/* The leader of a team: takes the members' reports as they come, and passes them on in order. */

#include "core/trace.h"
#include "rounds/job.h"

#include <math.h>
#include <stdlib.h>

/* The consecutive matrices of one report. */
typedef struct {
    int member, parts;
    size_t count;
    MatrixRecord *records; /* these two borrow from the message */
    const char *arrays;
    Text message;
    uint64_t bytes; /* that all of this takes, roughly */
} Arrival;

/* Empty when zeroed. */
typedef struct {
    LIST(Arrival) waiting; /* the next in turn is the last */
    uint64_t bytes;
} Arrivals;

static void arrival_free(Arrival *arrival)
{
    for (size_t i = 0; arrival->records && i < arrival->count; i++)
        matrix_record_free(&arrival->records[i]);
    free(arrival->records);
    text_free(&arrival->message);
}

static Status read_records(Arrival *arrival, char *lines)
{
    arrival->records = calloc(arrival->count, sizeof *arrival->records);
    if (!arrival->records)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < arrival->count; i++) {
        MatrixRecord *matrix = &arrival->records[i];
        Record record = record_from_lines(&lines);
        TRY(matrix_record_take(matrix, &record));
        if (record.malformed)
            return FAIL(STATUS_FAILED,
                        "a result cannot be read; run the same build of offload on every rank");
        arrival->bytes += sizeof *matrix + matrix->values.capacity * sizeof(RecordedValue) +
                          matrix->stamps.capacity * sizeof(FileStamp);
    }
    return STATUS_OK;
}

static uint64_t first_of(const Arrival *arrival)
{
    return arrival->records[0].id.matrix;
}

/* Takes over the bytes of a report that has matrices. `*arrival` lasts until the next call. */
static Status arrivals_add(Arrivals *arrivals, Message *message, Arrival **arrival)
{
    const Report *report = (const Report *)message->bytes.data;
    char *arrays = message->bytes.data + sizeof *report;
    Arrival added = {.member = message->from,
                     .parts = (int)report->parts,
                     .count = report->count,
                     .arrays = arrays,
                     .message = message->bytes,
                     .bytes = message->bytes.capacity};
    message->bytes = (Text){0};
    Status status = read_records(&added, arrays + report->array_bytes);
    if (status == STATUS_OK && !LIST_PUSH(arrivals->waiting, added))
        status = FAIL_NO_MEMORY();
    if (status != STATUS_OK) {
        arrival_free(&added);
        return status;
    }
    Arrival *place = &arrivals->waiting.items[arrivals->waiting.count - 1];
    for (; place > arrivals->waiting.items && first_of(place - 1) < first_of(&added); place--)
        *place = place[-1];
    *place = added;
    *arrival = place;
    arrivals->bytes += added.bytes;
    return STATUS_OK;
}

/* The one that starts with this matrix of the round, which no other comes before; or NULL. */
static const Arrival *arrivals_find_next(const Arrivals *arrivals, uint64_t matrix)
{
    if (!arrivals->waiting.count)
        return NULL;
    const Arrival *next = &arrivals->waiting.items[arrivals->waiting.count - 1];
    return first_of(next) == matrix ? next : NULL;
}

static void arrivals_drop_next(Arrivals *arrivals)
{
    Arrival *next = &arrivals->waiting.items[--arrivals->waiting.count];
    arrivals->bytes -= next->bytes;
    arrival_free(next);
}

static void arrivals_free(Arrivals *arrivals)
{
    while (arrivals->waiting.count)
        arrivals_drop_next(arrivals);
    free(arrivals->waiting.items);
}

/* While results wait for a slow member's in more memory than this, no more are ordered. */
#define MOST_BYTES_WAITING (32 * MIB)

typedef struct {
    RunRecord record;
    offload_device_info device;
    offload_share share; /* in this round */
    uint64_t bytes_sent;
} Member;

typedef struct {
    Team *team;
    ResultLog *result_log;
    RoundsJob *job;
    Member *members;
    Dispatch dispatch;
    Arrivals arrivals;
    Replay replay;
    Message message;
    bool has_paused, has_failure;
    int failed; /* the member that has yet to be dismissed for it, or -1 */

    RoundReport report;
    offload_share *shares;
    uint64_t next; /* the matrix whose turn it is */
    double reporting_seconds, compiling_seconds;
} Leader;

static void count_order(Leader *leader, Member *member, const Report *report)
{
    offload_share *share = &member->share;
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

/* Leaves the leader's message empty. */
static Status keep_matrices(Leader *leader)
{
    Member *member = &leader->members[leader->message.from];
    Arrival *arrival;
    TRY(arrivals_add(&leader->arrivals, &leader->message, &arrival));
    return result_log_take_ahead(leader->result_log, &member->record, arrival->records,
                                 arrival->count);
}

static Status take_report(Leader *leader)
{
    Message *message = &leader->message;
    TRY(team_receive(leader->team, TEAM_ANYONE, CHANNEL_REPORTS, (Poll){rounds_poll, leader->job},
                     message));
    const Report *report = (const Report *)message->bytes.data;
    Member *member = &leader->members[message->from];
    if (message->from > 0) {
        const uint64_t sent = report->earlier_bytes + message->bytes.length;
        leader->report.bytes_exchanged += sent - member->bytes_sent;
        member->bytes_sent = sent;
    }
    forecast_gain(&leader->job->forecast, report->work);
    if (report->kind == REPORT_PROGRESS)
        return rounds_poll(leader->job);
    if (report->kind == REPORT_NOTICE)
        return job_run_notify(leader->job->run, (const char *)(report + 1));
    if (report->kind == REPORT_DONE) {
        count_order(leader, member, report);
        dispatch_note_done(&leader->dispatch, message->from);
        TRY(order_more(leader, message->from));
    } else if (!leader->has_failure) {
        leader->has_failure = true;
        leader->failed = message->from;
    }
    if (!report->count)
        return STATUS_OK;
    /* The caller's last word before results count: it may know of a fault in a mapped file. */
    TRY(rounds_poll(leader->job));
    return keep_matrices(leader);
}

/* Journals the reports that were still waiting when the run ended. This rank's own are dropped,
 * since a fault in a mapped file may be why it did; other ranks send nothing after such a fault. */
static void salvage_reports(Leader *leader)
{
    Message *message = &leader->message;
    if (!result_log_journals_matrices(leader->result_log) || leader->result_log->sync_failed)
        return;
    do {
        const bool is_wanted = message->bytes.length &&
                               ((const Report *)message->bytes.data)->count &&
                               team_rank_of(leader->team, message->from) != 0;
        if (is_wanted && keep_matrices(leader) != STATUS_OK)
            return;
    } while (team_take_arrived(leader->team, CHANNEL_REPORTS, message));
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
        TRY(rounds_send_matrix(leader->job, report));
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
            TRY(rounds_repeat_matrix(leader->job, &leader->replay, index, &leader->report));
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
        offload_share *share = &leader->members[i].share;
        if (share->matrices || share->parts)
            leader->shares[report->share_count++] = *share;
        report->seconds = fmax(report->seconds, share->seconds);
        *share = (offload_share){.device = share->device, .process_rank = share->process_rank};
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
    forecast_begin_batch(&leader->job->forecast, (MatrixId){round, leader->next}, 0,
                         (MatrixCost){0});
    TRY(dispatch_begin(&leader->dispatch, round));
    TRY(collect_round(leader));
    sum_up_round(leader, clock_seconds() - start);
    leader->report.bytes_exchanged += team_bytes_sent(leader->team) - sent_before;
    return rounds_end_round(leader->job, &leader->report);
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
    error_add_context("%s", worker->run->device->device->info.id);
    team_fail(worker->run->team);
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
        member->device = kept_device_info(&member->record.device);
        member->share = (offload_share){&member->device, .process_rank = member->record.rank};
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

Status rounds_run_on_team(RoundsJob *job)
{
    RoundsTeam *rounds_team = &job->team;
    ResultLog *result_log = &job->result_log;
    const size_t size = (size_t)team_size(rounds_team->team);
    Leader leader = {.team = rounds_team->team,
                     .result_log = result_log,
                     .job = job,
                     .members = calloc(size, sizeof(Member)),
                     .dispatch = {.rounds_team = rounds_team,
                                  .result_log = result_log,
                                  .in_hand = calloc(size, sizeof(int))},
                     .replay.reader.journal = &result_log->journal,
                     .failed = -1,
                     .shares = calloc(size, sizeof(offload_share))};
    const Status status = leader.members && leader.dispatch.in_hand && leader.shares
                              ? run_with_worker(&leader, rounds_team)
                              : FAIL_NO_MEMORY();
    free(leader.members);
    free(leader.dispatch.in_hand);
    free(leader.shares);
    text_free(&leader.dispatch.name);
    text_free(&leader.message.bytes);
    arrivals_free(&leader.arrivals);
    replay_free(&leader.replay);
    return status;
}
