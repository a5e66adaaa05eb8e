#include "measure/choice.h"

#include <math.h>

/* Devices differ in their last bits, so a change has to be worth something: a round must get this
 * much faster, and a set-up must save this share of all that is left. Together they lose under 10%.
 */
#define ROUND_MARGIN 0.03
#define SETUP_MARGIN 0.05
/* No driver starts and opens a device in less. */
#define LEAST_SETUP_SECONDS 0.25
/* The model counts as a measurement of this length, so that a slow first launch is not believed. */
#define TRUSTED_SECONDS 0.05
#define FADING_SECONDS 10.0

void correction_add(Correction *correction, double predicted, double measured)
{
    const double kept = exp(-measured / FADING_SECONDS);
    correction->predicted = correction->predicted * kept + predicted;
    correction->measured = correction->measured * kept + measured;
}

double correction_factor(const Correction *correction)
{
    /* The model's weight lessens as the measured time grows, however little it predicted. */
    const double trusted = TRUSTED_SECONDS / pow(1 + correction->measured / TRUSTED_SECONDS, 2);
    return (correction->measured + trusted) / (correction->predicted + trusted);
}

bool could_repay_a_device(double cpu_seconds)
{
    return cpu_seconds > LEAST_SETUP_SECONDS;
}

static double round_seconds(const Predictions *predictions, size_t index, size_t stretch)
{
    const Candidate *candidate = &predictions->candidates[index];
    return candidate->ruled_out
               ? INFINITY
               : candidate->seconds[stretch] * correction_factor(&candidate->correction);
}

static double next_seconds(const Predictions *predictions, size_t index)
{
    return round_seconds(predictions, index, predictions->next_stretch);
}

static bool is_ready(const Predictions *predictions, size_t index)
{
    return index == predictions->current || predictions->candidates[index].setup_seconds <= 0;
}

/* Of those that are ready, and `also`. */
static size_t fastest_for(const Predictions *predictions, size_t stretch, size_t also)
{
    size_t best = also;
    for (size_t i = 0; i < predictions->candidate_count; i++) {
        if (is_ready(predictions, i) &&
            round_seconds(predictions, i, stretch) < round_seconds(predictions, best, stretch))
            best = i;
    }
    return best;
}

static double seconds_left(const Predictions *predictions, size_t also)
{
    double seconds = 0;
    for (size_t i = predictions->next_stretch; i < predictions->stretch_count; i++)
        seconds += (double)predictions->rounds[i] *
                   round_seconds(predictions, fastest_for(predictions, i, also), i);
    return seconds;
}

static size_t fastest_other(const Predictions *predictions, size_t chosen)
{
    size_t best = chosen;
    for (size_t i = 0; i < predictions->candidate_count; i++) {
        if (i != chosen && !predictions->candidates[i].ruled_out &&
            (best == chosen || next_seconds(predictions, i) < next_seconds(predictions, best)))
            best = i;
    }
    return best;
}

/* Finds the one set-up that shortens the rest most. Returns whether it does by enough. */
static bool weigh_setups(const Predictions *predictions, Choice *choice)
{
    const double without = seconds_left(predictions, predictions->current);
    double best_gain = -INFINITY;
    for (size_t i = 0; i < predictions->candidate_count; i++) {
        if (is_ready(predictions, i) || predictions->candidates[i].ruled_out)
            continue;
        const double saved = without - seconds_left(predictions, i);
        const double gain = saved - predictions->candidates[i].setup_seconds;
        if (gain > best_gain) {
            best_gain = gain;
            *choice = (Choice){.weighed = true, .newcomer = i, .saved_seconds = saved};
        }
    }
    return best_gain > SETUP_MARGIN * without;
}

Choice choose_device(const Predictions *predictions)
{
    const size_t next = predictions->next_stretch, current = predictions->current;
    Choice choice = {0};
    size_t best = fastest_for(predictions, next, current);
    /* A set-up waits for the first round that gains by it, by when more has been measured. */
    const bool faster_exists = next_seconds(predictions, fastest_other(predictions, best)) <
                               next_seconds(predictions, best);
    if (faster_exists && weigh_setups(predictions, &choice))
        best = fastest_for(predictions, next, choice.newcomer);
    const bool clear =
        next_seconds(predictions, best) < (1 - ROUND_MARGIN) * next_seconds(predictions, current);
    choice.chosen = clear ? best : current;
    choice.rival = fastest_other(predictions, choice.chosen);
    return choice;
}

static void append_seconds(Text *text, double seconds)
{
    if (seconds >= 0.9995)
        text_printf(text, "%.*f s", seconds < 10, seconds);
    else if (seconds >= 0.9995e-3)
        text_printf(text, "%.3g ms", seconds * 1e3);
    else
        text_printf(text, "%.3g us", seconds * 1e6);
}

void choice_append_reason(const Predictions *predictions, const Choice *choice, Text *reason)
{
    const Candidate *candidates = predictions->candidates;
    if (choice->rival == choice->chosen) {
        text_append(reason, "no other hardware here can run the job");
        return;
    }
    text_append(reason, "predicted ");
    append_seconds(reason, next_seconds(predictions, choice->chosen));
    text_printf(reason, " on %s, ", candidates[choice->chosen].id);
    append_seconds(reason, next_seconds(predictions, choice->rival));
    text_printf(reason, " on %s", candidates[choice->rival].id);
    if (!choice->weighed)
        return;
    text_printf(reason, "; %s takes ", candidates[choice->newcomer].id);
    append_seconds(reason, candidates[choice->newcomer].setup_seconds);
    text_printf(reason, " to set up, and %s ",
                choice->newcomer == choice->chosen ? "saves" : "would save");
    append_seconds(reason, choice->saved_seconds);
    text_append(reason, " in all");
}
