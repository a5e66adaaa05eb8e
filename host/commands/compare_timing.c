#include "commands/compare_timing.h"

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

static Pace pace_of(const Race *race)
{
    return (Pace){clock_seconds() - race->began_at, race->sizes_left, race->count};
}

Status race_between_chunks(void *context, double done)
{
    Race *race = context;
    Seat *seat = race->watched;
    if (seat && !race->done_by_then) {
        race->watched_since = clock_seconds();
        race->done_by_then = done;
    } else if (seat) {
        const double spent = clock_seconds() - race->watched_since;
        const Pace pace = pace_of(race);
        if (spent > PATIENCE_SECONDS && done < 0.75 &&
            spent > (done - race->done_by_then) * pace_seconds_left(&pace, &seat->used)) {
            seat->outcome.state = SEAT_TOO_SLOW;
            return FAIL(STATUS_STOPPED, "the sample would take too long");
        }
    }
    return poll_caller(race->poll);
}

static Status blame(const Seat *seat, Status status)
{
    const char *id = seat->station.device->info.id;
    if (status != STATUS_OK && status != STATUS_STOPPED && !strstr(error_last()->message, id))
        error_add_context("%s", id);
    return status;
}

static Status prepare(Race *race, Seat *seat)
{
    TRACE("set up");
    Outcome *outcome = &seat->outcome;
    TRY(poll_caller(race->poll));
    const double start = clock_seconds();
    const BenchmarkKind *kind = race->benchmark->kind;
    const Status status = kind->prepare(race->benchmark, &seat->station, &outcome->entry);
    outcome->setup = clock_seconds() - start + seat->opening_seconds;
    seat->opening_seconds = 0;
    if (status != STATUS_INVALID || race->named)
        return blame(seat, status);
    outcome->state = SEAT_REFUSED;
    text_clear(&seat->refusal);
    text_append(&seat->refusal, error_last()->message);
    return text_status(&seat->refusal);
}

static size_t count_seats(const Race *race, unsigned state)
{
    size_t count = 0;
    for (size_t i = 0; i < race->count; i++)
        count += race->seats[i].outcome.state == state;
    return count;
}

Status race_begin(Race *race, Benchmark *benchmark, size_t size)
{
    const Pace pace = pace_of(race);
    race->benchmark = benchmark;
    race->work = benchmark->sizes.items[size].work;
    const double bytes = strcmp(benchmark->sizes.items[size].unit, "bytes") == 0 ? race->work : 0;
    for (Seat *seat = race->seats; seat < race->seats + race->count; seat++) {
        const bool admitted = race->runs || (pace_admits(&pace, &seat->used, race->work) &&
                                             pace_admits_inputs(&pace, &seat->used, bytes));
        if (seat->station.device)
            seat->outcome = (Outcome){.state = admitted ? SEAT_TAKEN : SEAT_TOO_SLOW,
                                      .agreement.asked = race->tolerance};
    }
    if (!count_seats(race, SEAT_TAKEN))
        return STATUS_OK;
    TRY(benchmark->kind->load(benchmark, size));
    for (Seat *seat = race->seats; seat < race->seats + race->count; seat++) {
        if (seat->station.device && seat->outcome.state == SEAT_TAKEN)
            TRY(prepare(race, seat));
    }
    /* The last refusal is still the thread's error. */
    return count_seats(race, SEAT_TAKEN) || count_seats(race, SEAT_TOO_SLOW) ? STATUS_OK
                                                                             : STATUS_INVALID;
}

static bool is_simulated(const Seat *seat)
{
    return seat->station.device->info.simulated;
}

/* A simulator's own time is no figure of the device's, so the timeline's takes its place. */
static Status keep_sample(Seat *seat)
{
    Outcome *outcome = &seat->outcome;
    double seconds = outcome->latest_seconds;
    DeviceTimes times = outcome->counters.times;
    if (is_simulated(seat)) {
        const Moment *end = &outcome->modelled.end;
        seconds = moment_seconds(end);
        times = (DeviceTimes){.kernel_seconds =
                                  end->seconds[CAUSE_MEMORY] + end->seconds[CAUSE_COMPUTE],
                              .transfer_seconds = end->seconds[CAUSE_PCIE]};
    }
    const bool kept = LIST_PUSH(outcome->samples, seconds) &&
                      LIST_PUSH(outcome->transfers, times.transfer_seconds) &&
                      LIST_PUSH(outcome->kernels, times.kernel_seconds);
    return kept ? STATUS_OK : FAIL_NO_MEMORY();
}

static Status take_sample(Race *race, Seat *seat, bool timed)
{
    Outcome *outcome = &seat->outcome;
    Timeline *timeline = seat->station.device->timeline;
    TRY(poll_caller(race->poll));
    TRACE_FOR(timed ? "sample" : "warm-up", "device", (uint64_t)(seat - race->seats) + 1);
    outcome->counters = (RunCounters){0};
    timeline_start(timeline);
    const double start = clock_seconds();
    const Status status =
        race->benchmark->kind->sample(race->benchmark, outcome->entry, &outcome->counters);
    outcome->latest_seconds = clock_seconds() - start;
    timeline_stop(timeline, &outcome->modelled);
    seat->used.spent += outcome->latest_seconds;
    TRY(blame(seat, status));
    return timed ? keep_sample(seat) : STATUS_OK;
}

static bool skips_warmup(const Race *race, const Seat *seat)
{
    if (race->warmup)
        return *race->warmup == 0;
    if (executor_budgets(seat->station.executor)->resident)
        return false;
    return is_simulated(seat) ||
           (!race->runs && pace_predict(&seat->used, race->work) > LONG_SECONDS);
}

static Status run_first(Race *race, Seat *seat, bool is_reference)
{
    Outcome *outcome = &seat->outcome;
    TRY(race->benchmark->kind->spoil(race->benchmark));
    const bool timed = skips_warmup(race, seat);
    const bool dispensable = seat->used.last_seconds || !(race->named || is_reference);
    race->watched = seat->used.emulated && dispensable && !race->runs ? seat : NULL;
    race->done_by_then = 0;
    const Status status = take_sample(race, seat, timed);
    race->watched = NULL;
    if (outcome->state == SEAT_TOO_SLOW) { /* so that sizes as large are not begun */
        const Pace pace = pace_of(race);
        seat->used.last_seconds = fmax(2 * pace_seconds_left(&pace, &seat->used), 1);
        seat->used.last_work = race->work;
        return STATUS_OK;
    }
    TRY(status);
    outcome->first_seconds = timed ? 0 : outcome->latest_seconds;
    return blame(seat, race->benchmark->kind->judge(race->benchmark, outcome->entry, is_reference,
                                                    &outcome->agreement));
}

/* Ends the warm-up, and times one sample to learn how many there is time for. */
static Status settle(Race *race, Seat *seat)
{
    Outcome *outcome = &seat->outcome;
    for (uint64_t done = 1;
         race->warmup ? done < *race->warmup
                      : done < SHORT_WARMUPS && outcome->latest_seconds < SHORT_SECONDS;
         done++)
        TRY(take_sample(race, seat, false));
    if (!outcome->samples.count)
        TRY(take_sample(race, seat, true));
    seat->used.spent -= fmax(outcome->first_seconds - outcome->latest_seconds, 0); /* set-up */
    const Pace pace = pace_of(race);
    /* A simulator's samples are all alike. */
    const uint64_t paced =
        is_simulated(seat) ? 1 : pace_runs(&pace, &seat->used, outcome->latest_seconds);
    outcome->wanted = race->runs ? race->runs : paced;
    return STATUS_OK;
}

static Status take_turn(Race *race, Seat *seat, uint64_t turn)
{
    Outcome *outcome = &seat->outcome;
    const uint64_t target = divide_up(outcome->wanted * turn, TURNS);
    if (outcome->samples.count < target && !race->warmup && outcome->latest_seconds < SHORT_SECONDS)
        TRY(take_sample(race, seat, false));
    while (outcome->samples.count < target)
        TRY(take_sample(race, seat, true));
    seat->used.last_seconds = outcome->latest_seconds;
    seat->used.last_work = race->work;
    return STATUS_OK;
}

Status race_run(Race *race)
{
    Seat *const end = race->seats + race->count;
    bool has_reference = false;
    for (Seat *seat = race->seats; seat < end; seat++) {
        if (seat->outcome.state == SEAT_TAKEN)
            TRY(run_first(race, seat, !has_reference));
        if (seat->outcome.state == SEAT_TAKEN) {
            TRY(settle(race, seat));
            has_reference = true;
        }
    }
    for (uint64_t turn = 1; turn <= TURNS; turn++) {
        for (Seat *seat = race->seats; seat < end; seat++) {
            if (seat->outcome.state == SEAT_TAKEN)
                TRY(take_turn(race, seat, turn));
        }
    }
    return STATUS_OK;
}

void race_end(Race *race)
{
    for (Seat *seat = race->seats; seat < race->seats + race->count; seat++) {
        Outcome *outcome = &seat->outcome;
        if (outcome->entry)
            race->benchmark->kind->release(outcome->entry);
        free(outcome->samples.items);
        free(outcome->transfers.items);
        free(outcome->kernels.items);
        *outcome = (Outcome){0};
    }
}
