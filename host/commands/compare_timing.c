#include "commands/compare.h"

#include "core/trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Devices take turns, so that a drifting clock or a busy neighbour meets them all alike. */
enum { TURNS = 5, SHORT_WARMUPS = 3 };
/* Samples under this feel the cold caches and sleeping threads that another's turn leaves. */
#define SHORT_SECONDS 0.005
/* Samples over this gain nothing from a warm-up, once the kernels have run at another size. */
#define LONG_SECONDS 1.0
/* Longer than a driver takes to compile a kernel on its first launch. */
#define PATIENCE_SECONDS 4.0

static Pace pace_of(const Comparison *comparison)
{
    return (Pace){clock_seconds() - comparison->began_at, comparison->sizes_left,
                  comparison->count};
}

Status comparison_between_chunks(void *context, double done)
{
    Comparison *comparison = context;
    ComparedDevice *compared = comparison->watched;
    if (compared && !comparison->done_by_then) {
        comparison->watched_since = clock_seconds();
        comparison->done_by_then = done;
    } else if (compared) {
        const double spent = clock_seconds() - comparison->watched_since;
        const Pace pace = pace_of(comparison);
        if (spent > PATIENCE_SECONDS && done < 0.75 &&
            spent > (done - comparison->done_by_then) * pace_seconds_left(&pace, &compared->used)) {
            compared->outcome.state = OUTCOME_TOO_SLOW;
            return FAIL(STATUS_STOPPED, "the sample would take too long");
        }
    }
    return poll_caller(comparison->poll);
}

static Status blame(const ComparedDevice *compared, Status status)
{
    const char *id = compared->info.id;
    if (status != STATUS_OK && status != STATUS_STOPPED && !strstr(error_last()->message, id))
        error_add_context("%s", id);
    return status;
}

static Status prepare(Comparison *comparison, ComparedDevice *compared)
{
    TRACE("set up");
    Outcome *outcome = &compared->outcome;
    TRY(poll_caller(comparison->poll));
    const double start = clock_seconds();
    if (!(outcome->entry = calloc(1, comparison->kind->entry_size)))
        return FAIL_NO_MEMORY();
    Status status = job_run_check_block(comparison->benchmark->run, compared->handle);
    if (status == STATUS_OK)
        status = comparison->kind->prepare(comparison->benchmark, compared->handle, outcome->entry);
    outcome->setup = clock_seconds() - start + compared->opening_seconds;
    compared->opening_seconds = 0;
    if (status != STATUS_INVALID || comparison->named)
        return blame(compared, status);
    outcome->state = OUTCOME_REFUSED;
    text_clear(&compared->refusal);
    text_append(&compared->refusal, error_last()->message);
    return text_status(&compared->refusal);
}

static size_t count_outcomes(const Comparison *comparison, unsigned state)
{
    size_t count = 0;
    for (size_t i = 0; i < comparison->count; i++)
        count += comparison->devices[i].outcome.state == state;
    return count;
}

Status comparison_begin_size(Comparison *comparison, size_t size)
{
    Benchmark *benchmark = comparison->benchmark;
    const offload_options *options = &comparison->run->options;
    const Pace pace = pace_of(comparison);
    comparison->work = benchmark->sizes.items[size].work;
    const double bytes =
        strcmp(benchmark->sizes.items[size].unit, "bytes") == 0 ? comparison->work : 0;
    for (ComparedDevice *compared = comparison->devices;
         compared < comparison->devices + comparison->count; compared++) {
        const bool admitted =
            options->runs || (pace_admits(&pace, &compared->used, comparison->work) &&
                              pace_admits_inputs(&pace, &compared->used, bytes));
        if (compared->handle)
            compared->outcome =
                (Outcome){.state = admitted ? OUTCOME_TIMED : OUTCOME_TOO_SLOW,
                          .agreement.asked = options->has_tolerance ? &options->tolerance : NULL};
    }
    if (!count_outcomes(comparison, OUTCOME_TIMED))
        return STATUS_OK;
    benchmark->store.room = benchmark->run->data_memory;
    TRY(comparison->kind->load(benchmark, size));
    for (ComparedDevice *compared = comparison->devices;
         compared < comparison->devices + comparison->count; compared++) {
        if (compared->handle && compared->outcome.state == OUTCOME_TIMED)
            TRY(prepare(comparison, compared));
    }
    /* The last refusal is still the thread's error. */
    return count_outcomes(comparison, OUTCOME_TIMED) || count_outcomes(comparison, OUTCOME_TOO_SLOW)
               ? STATUS_OK
               : STATUS_INVALID;
}

/* A simulator's own time is no figure of the device's, so the timeline's takes its place. */
static Status keep_sample(ComparedDevice *compared)
{
    Outcome *outcome = &compared->outcome;
    double seconds = outcome->latest_seconds;
    DeviceTimes times = outcome->counters.times;
    if (compared->info.simulated) {
        const Moment *end = &outcome->modelled.end;
        seconds = moment_seconds(end);
        times = (DeviceTimes){.kernel_seconds =
                                  end->seconds[CAUSE_MEMORY] + end->seconds[CAUSE_COMPUTE],
                              .transfer_seconds = end->seconds[CAUSE_PCIE]};
    }
    TRY(LIST_ADD(outcome->samples_us, 1e6 * seconds));
    TRY(LIST_ADD(outcome->transfers, times.transfer_seconds));
    TRY(LIST_ADD(outcome->kernels, times.kernel_seconds));
    return LIST_ADD(outcome->samples, seconds);
}

static Status take_sample(Comparison *comparison, ComparedDevice *compared, bool timed)
{
    Outcome *outcome = &compared->outcome;
    Timeline *timeline = compared->handle->device->timeline;
    TRY(poll_caller(comparison->poll));
    TRACE_FOR(timed ? "sample" : "warm-up", "device",
              (uint64_t)(compared - comparison->devices) + 1);
    outcome->counters = (RunCounters){0};
    timeline_start(timeline);
    const double start = clock_seconds();
    const Status status =
        comparison->kind->sample(comparison->benchmark, outcome->entry, &outcome->counters);
    outcome->latest_seconds = clock_seconds() - start;
    timeline_stop(timeline, &outcome->modelled);
    compared->used.spent += outcome->latest_seconds;
    TRY(blame(compared, status));
    return timed ? keep_sample(compared) : STATUS_OK;
}

static bool skips_warmup(const Comparison *comparison, const ComparedDevice *compared)
{
    if (comparison->run->options.has_warmup)
        return comparison->run->options.warmup == 0;
    if (executor_budgets(compared->handle->executor)->resident)
        return false;
    return compared->info.simulated ||
           (!comparison->run->options.runs &&
            pace_predict(&compared->used, comparison->work) > LONG_SECONDS);
}

static Status run_first(Comparison *comparison, ComparedDevice *compared, bool is_reference)
{
    Outcome *outcome = &compared->outcome;
    Benchmark *benchmark = comparison->benchmark;
    for (size_t i = 0; i < benchmark->results.count; i++)
        TRY(array_spoil(&benchmark->results.items[i], &benchmark->reference.items[i],
                        comparison->poll));
    const bool timed = skips_warmup(comparison, compared);
    const bool dispensable = compared->used.last_seconds || !(comparison->named || is_reference);
    comparison->watched =
        compared->used.emulated && dispensable && !comparison->run->options.runs ? compared : NULL;
    comparison->done_by_then = 0;
    const Status status = take_sample(comparison, compared, timed);
    comparison->watched = NULL;
    if (outcome->state == OUTCOME_TOO_SLOW) { /* so that sizes as large are not begun */
        const Pace pace = pace_of(comparison);
        compared->used.last_seconds = fmax(2 * pace_seconds_left(&pace, &compared->used), 1);
        compared->used.last_work = comparison->work;
        return STATUS_OK;
    }
    TRY(status);
    outcome->first_seconds = timed ? 0 : outcome->latest_seconds;
    TRY(blame(compared, comparison->kind->judge(benchmark, outcome->entry, is_reference,
                                                &outcome->agreement)));
    if (is_reference) {
        const TensorList spare = benchmark->reference;
        benchmark->reference = benchmark->results;
        benchmark->results = spare;
    }
    return STATUS_OK;
}

/* Ends the warm-up, and times one sample to learn how many there is time for. */
static Status warm_up(Comparison *comparison, ComparedDevice *compared)
{
    Outcome *outcome = &compared->outcome;
    for (uint64_t done = 1; comparison->run->options.has_warmup
                                ? done < comparison->run->options.warmup
                                : done < SHORT_WARMUPS && outcome->latest_seconds < SHORT_SECONDS;
         done++)
        TRY(take_sample(comparison, compared, false));
    if (!outcome->samples.count)
        TRY(take_sample(comparison, compared, true));
    compared->used.spent -= fmax(outcome->first_seconds - outcome->latest_seconds, 0); /* set-up */
    const Pace pace = pace_of(comparison);
    /* A simulator's samples are all alike. */
    const uint64_t paced =
        compared->info.simulated ? 1 : pace_runs(&pace, &compared->used, outcome->latest_seconds);
    outcome->wanted = comparison->run->options.runs ? comparison->run->options.runs : paced;
    return STATUS_OK;
}

static Status take_turn(Comparison *comparison, ComparedDevice *compared, uint64_t turn)
{
    Outcome *outcome = &compared->outcome;
    const uint64_t target = divide_up(outcome->wanted * turn, TURNS);
    if (outcome->samples.count < target && !comparison->run->options.has_warmup &&
        outcome->latest_seconds < SHORT_SECONDS)
        TRY(take_sample(comparison, compared, false));
    while (outcome->samples.count < target)
        TRY(take_sample(comparison, compared, true));
    compared->used.last_seconds = outcome->latest_seconds;
    compared->used.last_work = comparison->work;
    return STATUS_OK;
}

Status comparison_time_size(Comparison *comparison)
{
    ComparedDevice *const end = comparison->devices + comparison->count;
    bool has_reference = false;
    for (ComparedDevice *compared = comparison->devices; compared < end; compared++) {
        if (compared->outcome.state == OUTCOME_TIMED)
            TRY(run_first(comparison, compared, !has_reference));
        if (compared->outcome.state == OUTCOME_TIMED) {
            TRY(warm_up(comparison, compared));
            has_reference = true;
        }
    }
    for (uint64_t turn = 1; turn <= TURNS; turn++) {
        for (ComparedDevice *compared = comparison->devices; compared < end; compared++) {
            if (compared->outcome.state == OUTCOME_TIMED)
                TRY(take_turn(comparison, compared, turn));
        }
    }
    return STATUS_OK;
}

void comparison_end_size(Comparison *comparison)
{
    for (ComparedDevice *compared = comparison->devices;
         compared < comparison->devices + comparison->count; compared++) {
        Outcome *outcome = &compared->outcome;
        if (outcome->entry)
            comparison->kind->release(outcome->entry);
        free(outcome->entry);
        free(outcome->samples.items);
        free(outcome->samples_us.items);
        free(outcome->transfers.items);
        free(outcome->kernels.items);
        *outcome = (Outcome){0};
    }
    Benchmark *benchmark = comparison->benchmark;
    array_store_clear(&benchmark->store);
    benchmark->results.count = benchmark->reference.count = 0;
}
