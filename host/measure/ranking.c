#include "measure/ranking.h"
#include <math.h>
#include <stdlib.h>

double timings_quantile(Timings *timings, double share)
{
    if (!timings->count)
        return NAN;
    qsort(timings->items, timings->count, sizeof *timings->items, ascending_double);
    const double place = share * (double)(timings->count - 1);
    const double below = timings->items[(size_t)place], above = timings->items[(size_t)ceil(place)];
    return below + (above - below) * (place - floor(place));
}

double timings_median(Timings *timings)
{
    return timings_quantile(timings, 0.5);
}

double timings_spread(Timings *timings)
{
    const double range = timings_quantile(timings, 0.75) - timings_quantile(timings, 0.25);
    return timings->count < 2 ? NAN : range / timings_median(timings);
}

static bool is_ranked(const Ranking *ranking, const SizeResult *timed, size_t device)
{
    return timed->figures[device].ran && !ranking->devices[device].emulated;
}

int ranking_place(const Ranking *ranking, const SizeResult *timed, size_t device)
{
    if (!is_ranked(ranking, timed, device))
        return 0;
    const double own = timed->figures[device].p50;
    int place = 1;
    for (size_t i = 0; i < ranking->count; i++) {
        const double p50 = timed->figures[i].p50;
        place += is_ranked(ranking, timed, i) && (p50 < own || (p50 == own && i < device));
    }
    return place;
}

const SizeResult *ranking_crossover(const Ranking *ranking, size_t device, size_t other)
{
    const SizeResult *sizes = ranking->sizes.items, *behind = NULL, *ahead = NULL;
    for (size_t i = 0; i < ranking->sizes.count; i++) {
        const SizeResult *timed = &sizes[i];
        if (is_ranked(ranking, timed, device) && is_ranked(ranking, timed, other) &&
            timed->figures[device].p50 * CLEAR_LEAD > timed->figures[other].p50 &&
            (!behind || timed->size.work > behind->size.work))
            behind = timed;
    }
    for (size_t i = 0; behind && i < ranking->sizes.count; i++) {
        const SizeResult *timed = &sizes[i];
        if (is_ranked(ranking, timed, device) && is_ranked(ranking, timed, other) &&
            timed->size.work > behind->size.work && (!ahead || timed->size.work < ahead->size.work))
            ahead = timed;
    }
    return ahead;
}

/* A sample under both is made of fixed costs, whichever clock they show up on. */
#define LAUNCH_SECONDS 500e-6
#define LAUNCH_BYTES (256 * KIB)
#define NOBODY MAX_COMPARED

typedef enum { BOUND_LAUNCH, BOUND_TRANSFER, BOUND_KERNEL, BOUND_HOST } Bound;

static Bound bound_of(const Figures *figures)
{
    const double rest = figures->p50 - figures->transfer - figures->kernel;
    if (figures->kernel >= fmax(figures->transfer, rest))
        return BOUND_KERNEL;
    if (figures->p50 < LAUNCH_SECONDS && figures->bytes < LAUNCH_BYTES)
        return BOUND_LAUNCH;
    return figures->transfer >= rest ? BOUND_TRANSFER : BOUND_HOST;
}

/* The fastest hardware on one side of the bus. */
static size_t best_of(const Ranking *ranking, const SizeResult *timed, bool host)
{
    size_t best = NOBODY;
    for (size_t i = 0; i < ranking->count; i++) {
        if (ranking_place(ranking, timed, i) && ranking->devices[i].is_host == host &&
            (best == NOBODY || timed->figures[i].p50 < timed->figures[best].p50))
            best = i;
    }
    return best;
}

/* The largest that has hardware on both sides of the bus, or else on one. */
static const SizeResult *deciding_size(const Ranking *ranking)
{
    const SizeResult *deciding = NULL;
    int most = 1;
    for (size_t i = 0; i < ranking->sizes.count; i++) {
        const SizeResult *timed = &ranking->sizes.items[i];
        const int sides =
            (best_of(ranking, timed, true) != NOBODY) + (best_of(ranking, timed, false) != NOBODY);
        if (sides > most ||
            (sides == most && (!deciding || timed->size.work >= deciding->size.work))) {
            deciding = timed;
            most = sides;
        }
    }
    return deciding;
}

static void append_cause(Text *text, const Figures *figures, Bound bound)
{
    const double rest = figures->p50 - figures->transfer - figures->kernel;
    const double seconds = bound == BOUND_KERNEL     ? figures->kernel
                           : bound == BOUND_TRANSFER ? figures->transfer
                           : bound == BOUND_HOST     ? rest
                                                     : figures->p50 - figures->kernel;
    static const char *const causes[] = {"the fixed cost of a launch", "transfers over the bus",
                                         "its kernel", "copying and merging on the host"};
    text_printf(text, "is bound by %s (%.0f%% of its time); ", causes[bound],
                100 * fmin(seconds / figures->p50, 1));
}

static const char *remedy(const Ranking *ranking, const SizeResult *timed, bool is_host,
                          Bound bound)
{
    if (bound == BOUND_LAUNCH)
        return "more work in each launch would help: larger matrices or batches";
    if (bound == BOUND_KERNEL && strcmp(timed->size.unit, "flop") == 0)
        return "only faster arithmetic would help: more cores, or a precision that the device "
               "multiplies natively";
    if (bound == BOUND_KERNEL)
        return is_host ? "more cores, faster memory or a lighter formula would help"
                       : "a lighter formula or a faster device would help";
    if (is_host)
        return "inputs in C order, and more memory, would help";
    return ranking->resident
               ? "smaller results would help, and room on the device for all the inputs"
               : "more arithmetic for each byte would help, or keeping the inputs on the device, "
                 "which --resident measures";
}

static void append_duel(Text *text, const Ranking *ranking, const SizeResult *timed, size_t host,
                        size_t away)
{
    const char *id = ranking->devices[away].id, *cpu = ranking->devices[host].id;
    const double gain = timed->figures[host].p50 / timed->figures[away].p50;
    if (fmax(gain, 1 / gain) < CLEAR_LEAD)
        text_printf(text, "offloading makes no difference: %s is level with %s, and ", id, cpu);
    else if (gain > 1)
        text_printf(text, "offloading pays: %s is %.1f times as fast as %s, and ", id, gain, cpu);
    else
        text_printf(text, "offloading does not pay: %s takes %.1f times as long as %s, and ", id,
                    1 / gain, cpu);
}

offload_verdict verdict_of(const Ranking *ranking, Text *text)
{
    if (ranking->disagree)
        text_append(text, "The results disagree, so settle that before trusting a time. ");
    const SizeResult *timed = deciding_size(ranking);
    if (!timed) {
        bool has_simulator = false;
        for (size_t i = 0; i < ranking->count; i++)
            has_simulator |= ranking->devices[i].simulated;
        text_append(text,
                    has_simulator
                        ? "No hardware ran, so no time was measured"
                        : "Only emulated devices ran, and their times say nothing of hardware");
        text_append(text, "; add cpu to --device for a measured figure.");
        return (offload_verdict){.sentence = text_string(text), .agrees = !ranking->disagree};
    }
    const size_t host = best_of(ranking, timed, true), away = best_of(ranking, timed, false);
    const size_t judged = away == NOBODY ? host : away;
    if (away == NOBODY)
        text_append(text, "No GPU or FPGA hardware ran, so this cannot show whether offloading "
                          "would pay. ");
    text_printf(text, "At %s, ", timed->size.label);
    if (host != NOBODY && away != NOBODY)
        append_duel(text, ranking, timed, host, away);
    else
        text_printf(text, "%s ", ranking->devices[judged].id);
    const Bound bound = bound_of(&timed->figures[judged]);
    append_cause(text, &timed->figures[judged], bound);
    text_printf(text, "%s.", remedy(ranking, timed, judged == host, bound));

    static const char *const names[] = {"launch", "transfer", "kernel", "host"};
    const size_t fastest = ranking_place(ranking, timed, judged) == 1 ? judged : host;
    return (offload_verdict){ranking->devices[fastest].id, names[bound], text_string(text),
                             !ranking->disagree};
}

#define WHOLE_SECONDS 55.0
#define EMULATOR_SECONDS 10.0
/* Shorter samples are mostly fixed costs, which do not grow with the work. */
#define SCALABLE_SECONDS 0.02
/* Bytes a second, which making or reading inputs seldom exceeds. */
#define LOADING_RATE 4e9

double pace_seconds_left(const Pace *pace, const TimeUsed *used)
{
    const double left = WHOLE_SECONDS - pace->elapsed;
    return used->emulated ? fmin(left, EMULATOR_SECONDS - used->spent) : left;
}

double pace_predict(const TimeUsed *used, double work)
{
    return used->last_seconds >= SCALABLE_SECONDS && used->last_work > 0
               ? used->last_seconds * work / used->last_work
               : 0;
}

bool pace_admits(const Pace *pace, const TimeUsed *used, double work)
{
    /* Making the inputs and judging the results take about as long as two samples on a cpu. */
    const double samples = used->emulated ? 1 : 3;
    return !used->last_seconds ||
           samples * pace_predict(used, work) < pace_seconds_left(pace, used);
}

bool pace_admits_inputs(const Pace *pace, const TimeUsed *used, double bytes)
{
    return !used->last_seconds || bytes / LOADING_RATE < WHOLE_SECONDS - pace->elapsed;
}

uint64_t pace_runs(const Pace *pace, const TimeUsed *used, double seconds)
{
    const double left = pace_seconds_left(pace, used), sizes = (double)pace->sizes_left;
    if (used->emulated) {
        const double runs = fmin(0.1, left / sizes / 2) / seconds;
        return (uint64_t)fmax(fmin(runs, 100), fmax(fmin(left / sizes / 3 / seconds, 5), 1));
    }
    const double share = left / sizes / (double)pace->devices / 2;
    const double runs = fmin(1, share) / seconds;
    return (uint64_t)fmax(fmin(runs, 1000), fmax(fmin(share / seconds, 20), 1));
}
