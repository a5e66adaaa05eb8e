#include "session/workload.h"

#include "backend/registry.h"
#include "measure/choice.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { CPU = 0, MOST_CANDIDATES = 17 };

struct Chooser {
    JobRun *run;
    LIST(Work) works; /* of one round, for each stretch of alike ones */
    LIST(uint64_t) rounds;
    size_t next_stretch;

    KeptDevice devices[MOST_CANDIDATES];
    Candidate candidates[MOST_CANDIDATES];
    size_t count, current;
    int threads;
    RatesList tuned;
    double least_setup_seconds; /* of any device that may be here, seen or not */
    double cpu_seconds_left;    /* as predicted, before any correction */
    bool has_hardware, has_explained;
    char subject[32]; /* of notices */
};

Status chooser_create(JobRun *run)
{
    if (!(run->chooser = calloc(1, sizeof *run->chooser)))
        return FAIL_NO_MEMORY();
    run->chooser->run = run;
    return STATUS_OK;
}

void chooser_free(Chooser *chooser)
{
    if (!chooser)
        return;
    for (size_t i = 0; i < chooser->count; i++)
        free((void *)chooser->candidates[i].seconds);
    free(chooser->tuned.items);
    free(chooser->works.items);
    free(chooser->rounds.items);
    free(chooser);
}

static bool costs_the_same(const Work *a, const Work *b)
{
    return a->kernel_bytes == b->kernel_bytes && a->generated_bytes == b->generated_bytes &&
           a->unpacked_bytes == b->unpacked_bytes &&
           a->float32_primitives == b->float32_primitives &&
           a->float64_primitives == b->float64_primitives && a->launches == b->launches;
}

Status chooser_add_rounds(Chooser *chooser, const Work *each, uint64_t rounds)
{
    if (!chooser)
        return STATUS_OK;
    const size_t count = chooser->works.count;
    if (count && costs_the_same(&chooser->works.items[count - 1], each))
        chooser->rounds.items[count - 1] += rounds;
    else if (!LIST_PUSH(chooser->works, *each) || !LIST_PUSH(chooser->rounds, rounds))
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

static void predict(Chooser *chooser, size_t index, const Rates *rates)
{
    Candidate *candidate = &chooser->candidates[index];
    double *seconds = (double *)candidate->seconds;
    for (size_t i = chooser->next_stretch; i < chooser->works.count; i++) {
        seconds[i] = cost_predict(rates, &chooser->works.items[i]).seconds;
        candidate->ruled_out |= index != CPU && isinf(seconds[i]);
    }
}

static Status add_candidate(Chooser *chooser, const KeptDevice *device, const Rates *rates,
                            double setup)
{
    const double *seconds = calloc(chooser->works.count + 1, sizeof *seconds);
    if (!seconds)
        return FAIL_NO_MEMORY();
    const size_t index = chooser->count++;
    chooser->devices[index] = *device;
    chooser->candidates[index] =
        (Candidate){.id = chooser->devices[index].id, .setup_seconds = setup, .seconds = seconds};
    predict(chooser, index, rates);
    return STATUS_OK;
}

static double setup_seconds(const Rates *rates)
{
    return rates->setup_seconds + rates->compile_seconds;
}

/* Adds the cpu, which is open, the first time. */
static Status begin(Chooser *chooser)
{
    if (chooser->count)
        return STATUS_OK;
    const Device *cpu = chooser->run->device->device;
    const int threads = chooser->threads = pool_threads(chooser->run->device->pool);
    chooser->least_setup_seconds = usual_least_setup_seconds();
    rates_load_all(threads, &chooser->tuned);
    for (size_t i = 0; i < chooser->tuned.count; i++) {
        const Rates *tuned = &chooser->tuned.items[i];
        if (!tuned->emulated && !is_host_device(tuned->kind))
            chooser->least_setup_seconds = fmin(chooser->least_setup_seconds, setup_seconds(tuned));
    }
    const KeptDevice device = KEEP_DEVICE(&cpu->info);
    const Rates rates = rates_of_device(cpu, threads);
    TRY(add_candidate(chooser, &device, &rates, 0));
    for (size_t i = 0; i < chooser->works.count; i++)
        chooser->cpu_seconds_left +=
            (double)chooser->rounds.items[i] * chooser->candidates[CPU].seconds[i];
    return STATUS_OK;
}

/* Adds the machine's other hardware the first time, at its tuned rates or else the usual ones for
 * its kind. It may load the OpenCL drivers, but opens no device. */
static Status add_hardware(Chooser *chooser)
{
    if (chooser->has_hardware)
        return STATUS_OK;
    chooser->has_hardware = true;
    Hardware hardware = {0};
    Status status = hardware_find(&hardware);
    for (size_t i = 0;
         status == STATUS_OK && i < hardware.count && chooser->count < MOST_CANDIDATES; i++) {
        const Rates rates =
            rates_before_opening(&chooser->tuned, &hardware.items[i], chooser->threads);
        status = add_candidate(chooser, &hardware.items[i], &rates, setup_seconds(&rates));
    }
    free(hardware.items);
    return status;
}

/* Whether the cpu has so much left to do that other hardware could be worth opening. */
static bool is_worth_looking(const Chooser *chooser)
{
    const double seconds =
        chooser->cpu_seconds_left * correction_factor(&chooser->candidates[CPU].correction);
    return could_repay_a_device(seconds) && seconds > chooser->least_setup_seconds;
}

Status chooser_end_round(Chooser *chooser, double seconds)
{
    if (!chooser)
        return STATUS_OK;
    TRY(begin(chooser));
    const size_t stretch = chooser->next_stretch;
    Candidate *current = &chooser->candidates[chooser->current];
    if (seconds > 0)
        correction_add(&current->correction, current->seconds[stretch], seconds);
    chooser->cpu_seconds_left -= chooser->candidates[CPU].seconds[stretch];
    chooser->next_stretch += --chooser->rounds.items[stretch] == 0;
    return STATUS_OK;
}

static Status explain(Chooser *chooser, size_t index)
{
    chooser->has_explained = true;
    return NOTIFY(chooser->run, "%s runs on %s: %s", chooser->subject, chooser->devices[index].id,
                  text_string(&chooser->run->reason));
}

static Status move(Chooser *chooser, size_t index)
{
    const Status status =
        job_run_use_device(chooser->run, chooser->devices[index].id, chooser->run->options);
    if (status != STATUS_OK) {
        hardware_forget(); /* it may have gone */
        return status;
    }
    chooser->current = index;
    if (chooser->candidates[index].setup_seconds > 0) {
        chooser->candidates[index].setup_seconds = 0;
        const Rates rates = rates_of_device(chooser->run->device->device, chooser->threads);
        predict(chooser, index, &rates);
    }
    TRY(job_run_check_block(chooser->run, chooser->run->device));
    return chooser->run->workload->change_device(chooser->run->state);
}

static Status give_up(Chooser *chooser, size_t index, Status failure)
{
    if (failure == STATUS_OK || failure == STATUS_STOPPED || index == CPU)
        return failure;
    chooser->candidates[index].ruled_out = true;
    const char *message = error_last()->message;
    Text *reason = &chooser->run->reason;
    text_clear(reason);
    text_printf(reason, "%s cannot run it: %.*s", chooser->devices[index].id,
                (int)strcspn(message, "\n"), message);
    TRY(explain(chooser, CPU));
    return move(chooser, CPU);
}

Status chooser_fall_back(Chooser *chooser, Status failure)
{
    return chooser ? give_up(chooser, chooser->current, failure) : failure;
}

/* Leaves `*index` at MOST_CANDIDATES unless the device is still there. Ids can shift from one run
 * to the next, and opening may lengthen a name. */
static Status find_earlier_choice(Chooser *chooser, const KeptDevice *device, size_t *index)
{
    *index = device && is_host_device(device->kind) ? CPU : MOST_CANDIDATES;
    if (!device || device->emulated || *index == CPU)
        return STATUS_OK;
    TRY(add_hardware(chooser));
    for (size_t i = 0; i < chooser->count; i++) {
        const KeptDevice *here = &chooser->devices[i];
        if (!chooser->candidates[i].ruled_out && string_starts_with(device->name, here->name) &&
            (*index == MOST_CANDIDATES || strcmp(here->id, device->id) == 0))
            *index = i;
    }
    return STATUS_OK;
}

/* Gives the run its reason. `has_rival` is set if another device was a real alternative. */
static Status decide(Chooser *chooser, const KeptDevice *begun_on, size_t *index, bool *has_rival)
{
    Text *reason = &chooser->run->reason;
    text_clear(reason);
    TRY(find_earlier_choice(chooser, begun_on, index));
    if (*index != MOST_CANDIDATES) {
        text_append(reason, "an earlier run began it there");
        return STATUS_OK;
    }
    if (!chooser->has_hardware && !is_worth_looking(chooser)) {
        *index = CPU;
        text_append(reason, "the job is too short to repay opening another device");
        return STATUS_OK;
    }
    TRY(add_hardware(chooser));
    const Predictions predictions = {chooser->candidates,   chooser->count,
                                     chooser->current,      chooser->rounds.items,
                                     chooser->next_stretch, chooser->works.count};
    const Choice choice = choose_device(&predictions);
    choice_append_reason(&predictions, &choice, reason);
    *index = choice.chosen;
    *has_rival = choice.rival != choice.chosen;
    return STATUS_OK;
}

Status chooser_place(Chooser *chooser, const WorkLeft *next)
{
    if (!chooser || !next->name[0])
        return STATUS_OK;
    memcpy(chooser->subject, next->name, sizeof chooser->subject);
    if (!chooser->works.count)
        TRY(chooser_add_rounds(chooser, &next->work, 1));
    TRY(begin(chooser));
    size_t index;
    bool has_rival = false;
    TRY(decide(chooser, next->begun_on, &index, &has_rival));
    const bool changes = index != chooser->current;
    if (changes || (has_rival && !chooser->has_explained))
        TRY(explain(chooser, index));
    return changes ? give_up(chooser, index, move(chooser, index)) : STATUS_OK;
}
