#include "measure/contest.h"

#include "backend/hardware.h"
#include "measure/record.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool costs_the_same(const Work *a, const Work *b)
{
    return a->kernel_bytes == b->kernel_bytes && a->generated_bytes == b->generated_bytes &&
           a->float32_primitives == b->float32_primitives &&
           a->float64_primitives == b->float64_primitives && a->launches == b->launches;
}

Status contest_add_rounds(Contest *contest, const Work *each, uint64_t rounds)
{
    const size_t count = contest->works.count;
    if (count && costs_the_same(&contest->works.items[count - 1], each))
        contest->rounds.items[count - 1] += rounds;
    else if (!LIST_PUSH(contest->works, *each) || !LIST_PUSH(contest->rounds, rounds))
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

static void predict(Contest *contest, size_t index, const Rates *rates)
{
    Candidate *candidate = &contest->candidates[index];
    double *seconds = (double *)candidate->seconds;
    for (size_t i = contest->next_stretch; i < contest->works.count; i++) {
        seconds[i] = cost_predict(rates, &contest->works.items[i]).seconds;
        candidate->ruled_out |= index != CONTEST_CPU && isinf(seconds[i]);
    }
}

static Status enter(Contest *contest, const KeptDevice *device, const Rates *rates, double setup)
{
    const double *seconds = calloc(contest->works.count + 1, sizeof *seconds);
    if (!seconds)
        return FAIL_NO_MEMORY();
    const size_t index = contest->count++;
    contest->devices[index] = *device;
    contest->candidates[index] =
        (Candidate){.id = contest->devices[index].id, .setup_seconds = setup, .seconds = seconds};
    predict(contest, index, rates);
    return STATUS_OK;
}

static double setup_seconds(const Rates *rates)
{
    return rates->setup_seconds + rates->compile_seconds;
}

static double least_setup_seconds(int threads)
{
    double least = usual_least_setup_seconds();
    RatesList tuned = {0};
    rates_load_all(threads, &tuned);
    for (size_t i = 0; i < tuned.count; i++) {
        if (!tuned.items[i].emulated && !is_host_device(tuned.items[i].kind))
            least = fmin(least, setup_seconds(&tuned.items[i]));
    }
    free(tuned.items);
    return least;
}

Status contest_begin(Contest *contest, const Device *cpu, int threads)
{
    contest->threads = threads;
    contest->least_setup_seconds = least_setup_seconds(threads);
    const KeptDevice device = KEEP_DEVICE(&cpu->info);
    const Rates rates = rates_of_device(cpu, threads);
    TRY(enter(contest, &device, &rates, 0));
    for (size_t i = 0; i < contest->works.count; i++)
        contest->cpu_seconds_left +=
            (double)contest->rounds.items[i] * contest->candidates[CONTEST_CPU].seconds[i];
    return STATUS_OK;
}

static Rates rates_before_opening(const RatesList *tuned, const KeptDevice *device, int threads)
{
    for (const Rates *rates = tuned->items; rates != tuned->items + tuned->count; rates++) {
        if (strcmp(rates->id, device->id) == 0 && record_texts_match(rates->name, device->name))
            return *rates;
    }
    return rates_usual(device->kind, threads);
}

Status contest_invite_hardware(Contest *contest)
{
    Hardware hardware = {0};
    RatesList tuned = {0};
    Status status = hardware_find(&hardware);
    if (hardware.count)
        rates_load_all(contest->threads, &tuned);
    for (size_t i = 0;
         status == STATUS_OK && i < hardware.count && contest->count < MOST_CANDIDATES; i++) {
        const Rates rates = rates_before_opening(&tuned, &hardware.items[i], contest->threads);
        status = enter(contest, &hardware.items[i], &rates, setup_seconds(&rates));
    }
    free(hardware.items);
    free(tuned.items);
    return status;
}

void contest_free(Contest *contest)
{
    for (size_t i = 0; i < contest->count; i++)
        free((void *)contest->candidates[i].seconds);
    free(contest->works.items);
    free(contest->rounds.items);
}

bool contest_is_worth_holding(const Contest *contest)
{
    const double seconds =
        contest->cpu_seconds_left * correction_factor(&contest->candidates[CONTEST_CPU].correction);
    return could_repay_a_device(seconds) && seconds > contest->least_setup_seconds;
}

Predictions contest_outlook(const Contest *contest)
{
    return (Predictions){contest->candidates,   contest->count,        contest->current,
                         contest->rounds.items, contest->next_stretch, contest->works.count};
}

/* Ids can shift from one run to the next, and opening may lengthen a name. */
size_t contest_find(const Contest *contest, const KeptDevice *device)
{
    size_t found = contest->count;
    for (size_t i = 0; i < contest->count; i++) {
        const KeptDevice *here = &contest->devices[i];
        if (!contest->candidates[i].ruled_out &&
            strncmp(here->name, device->name, strlen(here->name)) == 0 &&
            (found == contest->count || strcmp(here->id, device->id) == 0))
            found = i;
    }
    return found;
}

void contest_move(Contest *contest, size_t index, const Device *device)
{
    contest->current = index;
    Candidate *candidate = &contest->candidates[index];
    if (candidate->setup_seconds <= 0)
        return;
    candidate->setup_seconds = 0;
    const Rates rates = rates_of_device(device, contest->threads);
    predict(contest, index, &rates);
}

void contest_end_round(Contest *contest, double seconds)
{
    const size_t stretch = contest->next_stretch;
    Candidate *current = &contest->candidates[contest->current];
    if (seconds > 0)
        correction_add(&current->correction, current->seconds[stretch], seconds);
    contest->cpu_seconds_left -= contest->candidates[CONTEST_CPU].seconds[stretch];
    contest->next_stretch += --contest->rounds.items[stretch] == 0;
}
