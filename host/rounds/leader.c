/* The leader of a team: takes the members' reports as they come, and passes them on in order. */

#include "core/trace.h"
#include "rounds/job.h"

#include <math.h>
#include <stdlib.h>

/* The consecutive matrices of one report. */
typedef struct {
    int member, parts;
    size_t count;
    MatrixRecord *records; /* they borrow from the message */
    Text message;
    uint64_t bytes; /* that all of this takes, roughly */
} Arrival;

/* While results wait for a slow member's in more memory than this, no more are ordered. */
#define MOST_BYTES_WAITING (32 * MIB)

typedef struct {
    RoundsJob *job;
    Team *team;
    Message message;
    LIST(Arrival) waiting; /* for their turn, in any order */
    uint64_t waiting_bytes;
    bool has_paused, has_failure;
    int failed; /* the member that has yet to be dismissed for it, or -1 */

    /* Of the round in hand. */
    LIST(const offload_share *) shares;
    MatrixId next; /* whose turn it is */
    Spent spent;
    double reporting_seconds;
} Leader;

static void arrival_free(Arrival *arrival)
{
    for (size_t i = 0; arrival->records && i < arrival->count; i++)
        matrix_record_free(&arrival->records[i]);
    free(arrival->records);
    text_free(&arrival->message);
}

/* With no folder, its array results lie one after another at `*arrays`, which moves past them. */
static Status read_record(MatrixRecord *matrix, char **lines, const char **arrays)
{
    Record record = record_from_lines(lines);
    TRY(matrix_record_take(matrix, &record));
    if (record.malformed)
        return FAIL(STATUS_FAILED,
                    "a result cannot be read; run the same build of offload on every rank");
    for (size_t i = 0; arrays && i < matrix->values.count; i++) {
        RecordedValue *recorded = &matrix->values.items[i];
        if (recorded->reported && recorded->value.shape.rank > 0) {
            recorded->elements = *arrays;
            *arrays += room_in_memory(&recorded->value);
        }
    }
    return STATUS_OK;
}

/* Journals the matrices of the leader's message, and takes over its bytes. */
static Status keep_matrices(Leader *leader)
{
    Message *message = &leader->message;
    const Report *report = (const Report *)message->bytes.data;
    const char *arrays = (const char *)(report + 1);
    char *lines = message->bytes.data + sizeof *report + report->array_bytes;
    TRY(LIST_ADD(leader->waiting, (Arrival){message->from, (int)report->parts, report->count,
                                            .message = message->bytes, message->bytes.capacity}));
    message->bytes = (Text){0};
    Arrival *arrival = &leader->waiting.items[leader->waiting.count - 1];
    if (!(arrival->records = calloc(arrival->count, sizeof *arrival->records)))
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < arrival->count; i++) {
        MatrixRecord *matrix = &arrival->records[i];
        TRY(read_record(matrix, &lines, leader->job->run->folder ? NULL : &arrays));
        arrival->bytes += sizeof *matrix + matrix->values.capacity * sizeof(RecordedValue) +
                          matrix->stamps.capacity * sizeof(FileStamp);
    }
    leader->waiting_bytes += arrival->bytes;
    return result_log_take_ahead(&leader->job->result_log,
                                 &leader->job->team.members[arrival->member].record,
                                 arrival->records, arrival->count);
}

static void count_order(Leader *leader, TeamMember *member, const Report *report)
{
    member->orders_in_hand--;
    leader->job->team.orders_out--;
    member->share.matrices += report->parts == 1 ? report->count : 0;
    member->share.parts += report->parts > 1;
    member->share.seconds += report->spent.seconds;
    Spent *all = &leader->spent;
    all->seconds = fmax(all->seconds, member->share.seconds);
    all->compiling_seconds = fmax(all->compiling_seconds, report->spent.compiling_seconds);
    const RunCounters *own = &report->spent.counters;
    all->counters.bytes_to_device += own->bytes_to_device;
    all->counters.bytes_from_device += own->bytes_from_device;
    all->counters.times.kernel_seconds += own->times.kernel_seconds;
    all->counters.times.transfer_seconds += own->times.transfer_seconds;
    all->counters.times.launches += own->times.launches;
}

static Status dismiss(Leader *leader, int member)
{
    return team_send(leader->team, member, CHANNEL_ORDERS, &(Order){0}, sizeof(Order));
}

static Status order_more(Leader *leader, int member)
{
    if (leader->has_failure)
        return STATUS_OK;
    leader->has_paused |= leader->waiting_bytes > MOST_BYTES_WAITING;
    return leader->has_paused ? STATUS_OK : dispatch_top_up(leader->job, member);
}

static Status take_report(Leader *leader)
{
    Message *message = &leader->message;
    TRY(team_receive(leader->team, TEAM_ANYONE, CHANNEL_REPORTS, (Poll){rounds_poll, leader->job},
                     message));
    const Report *report = (const Report *)message->bytes.data;
    TeamMember *member = &leader->job->team.members[message->from];
    if (message->from > 0) {
        const uint64_t sent = report->earlier_bytes + message->bytes.length;
        leader->job->round.bytes_exchanged += sent - member->bytes_sent;
        member->bytes_sent = sent;
    }
    forecast_gain(&leader->job->forecast, report->work);
    if (report->kind == REPORT_PROGRESS)
        return rounds_poll(leader->job);
    if (report->kind == REPORT_NOTICE)
        return job_run_notify(leader->job->run, (const char *)(report + 1));
    if (report->kind == REPORT_DONE) {
        count_order(leader, member, report);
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
    const ResultLog *result_log = &leader->job->result_log;
    if (!result_log_journals_matrices(result_log) || result_log->sync_failed)
        return;
    do {
        const bool is_wanted = message->bytes.length &&
                               ((const Report *)message->bytes.data)->count &&
                               team_rank_of(leader->team, message->from) != 0;
        if (is_wanted && keep_matrices(leader) != STATUS_OK)
            return;
    } while (team_take_arrived(leader->team, CHANNEL_REPORTS, message));
}

/* Reports a waiting arrival, and drops it. */
static Status report_arrival(Leader *leader, Arrival *arrival)
{
    RoundsJob *job = leader->job;
    const offload_share *maker = &job->team.members[arrival->member].share;
    for (size_t i = 0; i < arrival->count; i++) {
        MatrixRecord *record = &arrival->records[i];
        if (job->run->folder)
            TRY(matrix_record_map_saved(record, job->run->folder, job->settings.save_format));
        TRY(result_log_add(&job->result_log, record, false));
        TRY(rounds_send_matrix(job, record,
                               (offload_result){.device = maker->device,
                                                .process_rank = maker->process_rank,
                                                .parts = arrival->parts}));
        matrix_record_clear(record);
    }
    leader->next.matrix += arrival->count;
    leader->waiting_bytes -= arrival->bytes;
    arrival_free(arrival);
    *arrival = leader->waiting.items[--leader->waiting.count];
    return STATUS_OK;
}

static Status report_in_turn(Leader *leader)
{
    RoundsJob *job = leader->job;
    while (leader->next.matrix < job->team.end) {
        size_t index, at = 0;
        if (history_gap(&job->result_log.history, leader->next, job->team.end, &index) == 0) {
            TRY(rounds_repeat_matrix(job, index));
            leader->next.matrix++;
            continue;
        }
        Arrival *waiting = leader->waiting.items;
        while (at < leader->waiting.count && waiting[at].records->id.matrix != leader->next.matrix)
            at++;
        if (at == leader->waiting.count)
            break;
        TRY(report_arrival(leader, &waiting[at]));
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
        if (leader->has_paused && leader->waiting_bytes <= MOST_BYTES_WAITING) {
            leader->has_paused = false;
            TRY(order_more(leader, TEAM_ANYONE));
        }
        if (leader->failed >= 0 && !team_has_message(leader->team, TEAM_ANYONE, CHANNEL_REPORTS)) {
            TRY(dismiss(leader, leader->failed));
            leader->failed = -1;
        }
        if (!leader->job->team.orders_out)
            return STATUS_OK;
        TRY(take_report(leader));
    }
}

static Status run_round(Leader *leader, uint64_t round)
{
    TRACE_FOR("round", "round", round);
    RoundsJob *job = leader->job;
    const double start = clock_seconds();
    const uint64_t sent_before = team_bytes_sent(leader->team);
    leader->next = (MatrixId){round, job->settings.first_matrix};
    leader->reporting_seconds = 0;
    leader->shares.count = 0;
    for (int i = 0; i < job->team.size; i++) {
        offload_share *share = &job->team.members[i].share;
        *share = (offload_share){.device = share->device, .process_rank = share->process_rank};
    }
    forecast_begin_batch(&job->forecast, leader->next, 0, (MatrixCost){0});
    TRY(history_turn_to(&job->result_log.history, &job->result_log.journal, round));
    TRY(dispatch_begin(job, round));
    TRY(collect_round(leader));

    for (int i = 0; i < job->team.size; i++) {
        const offload_share *share = &job->team.members[i].share;
        if (share->matrices || share->parts)
            TRY(LIST_ADD(leader->shares, share));
    }
    /* Compiling and reporting are left out of a round's time, except where a member worked on. */
    Spent *spent = &leader->spent;
    const double left_out = spent->compiling_seconds + leader->reporting_seconds;
    if (leader->shares.count)
        spent->seconds = fmax(spent->seconds, clock_seconds() - start - left_out);
    job->is_past_checkpoint |= leader->shares.count > 0;
    if (rounds_carry(&job->settings))
        TRY(rounds_checkpoint_if_due(job, round, &spent->counters));
    job->round.shares = leader->shares.items;
    job->round.share_count = leader->shares.count;
    job->round.bytes_exchanged += team_bytes_sent(leader->team) - sent_before;
    return rounds_end_round(job, spent);
}

static Status run_rounds_in_order(Leader *leader)
{
    const RoundsSettings *settings = &leader->job->settings;
    if (rounds_carry(settings)) {
        TRY(team_hand_out_states(leader->job));
        rounds_close_checkpoint(leader->job);
    }
    for (uint64_t i = 0; i < settings->count; i++)
        TRY(run_round(leader, settings->first_round + i));
    for (int member = 0; member < team_size(leader->team); member++)
        TRY(dismiss(leader, member));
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

Status rounds_run_on_team(RoundsJob *job)
{
    for (int member = 0; member < job->team.size; member++) {
        if (job->team.members[member].device.simulated)
            TRY(job_run_notify(job->run, "each round waits for the matrices that " SIMULATOR_DEVICE
                                         " takes, and a large one can take hours; leave it out of "
                                         "--device for large inputs"));
    }
    job->run->lends_device = true;
    pthread_t thread;
    if (!thread_start(&thread, serve, job->team.worker))
        return FAIL(STATUS_FAILED, "cannot start a thread; raise the limit on processes");
    Leader leader = {job, job->run->team, .failed = -1};
    const Status status = run_rounds_in_order(&leader);
    if (status != STATUS_OK) {
        const Error error = *error_last();
        team_fail(leader.team);
        salvage_reports(&leader);
        *error_last() = error;
    }
    pthread_join(thread, NULL);
    for (size_t i = 0; i < leader.waiting.count; i++)
        arrival_free(&leader.waiting.items[i]);
    free(leader.waiting.items);
    free((void *)leader.shares.items);
    text_free(&leader.message.bytes);
    return status;
}
