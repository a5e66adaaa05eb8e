#include "session/chooser.h"

#include "backend/hardware.h"
#include "backend/kinds.h"

#include <stdio.h>
#include <string.h>

static Status begin(Chooser *chooser)
{
    const offload_device *cpu = chooser->run->device;
    if (chooser->contest.count)
        return STATUS_OK;
    return contest_begin(&chooser->contest, cpu->device, pool_threads(cpu->pool));
}

static Status invite_hardware(Chooser *chooser)
{
    if (chooser->has_invited)
        return STATUS_OK;
    chooser->has_invited = true;
    return contest_invite_hardware(&chooser->contest);
}

static Status explain(Chooser *chooser, size_t index)
{
    chooser->has_explained = true;
    Text notice = {0};
    text_printf(&notice, "%s runs on %s: %s", chooser->subject, chooser->contest.devices[index].id,
                text_string(&chooser->run->reason));
    const Status status = job_run_notify(chooser->run, text_string(&notice));
    text_free(&notice);
    return status;
}

static Status move(Chooser *chooser, size_t index)
{
    const Status status = job_run_use_device(chooser->run, chooser->contest.devices[index].id);
    if (status != STATUS_OK) {
        hardware_forget(); /* it may have gone */
        return status;
    }
    contest_move(&chooser->contest, index, chooser->run->device->device);
    return chooser->adopter.adopt(chooser->adopter.workload);
}

static Status give_up(Chooser *chooser, size_t index, Status failure)
{
    if (failure == STATUS_OK || failure == STATUS_STOPPED || index == CONTEST_CPU)
        return failure;
    chooser->contest.candidates[index].ruled_out = true;
    const char *message = error_last()->message;
    Text *reason = &chooser->run->reason;
    text_clear(reason);
    text_printf(reason, "%s cannot run it: %.*s", chooser->contest.devices[index].id,
                (int)strcspn(message, "\n"), message);
    TRY(explain(chooser, CONTEST_CPU));
    return move(chooser, CONTEST_CPU);
}

Status chooser_fall_back(Chooser *chooser, Status failure)
{
    return give_up(chooser, chooser->contest.current, failure);
}

/* Leaves `index` alone unless the device is still there. */
static Status find_earlier_choice(Chooser *chooser, const KeptDevice *device, size_t *index)
{
    if (!device || device->emulated)
        return STATUS_OK;
    if (is_host_device(device->kind)) {
        *index = CONTEST_CPU;
        return STATUS_OK;
    }
    TRY(invite_hardware(chooser));
    const size_t found = contest_find(&chooser->contest, device);
    if (found < chooser->contest.count)
        *index = found;
    return STATUS_OK;
}

/* Gives the run its reason. `contested` is set if another device was a real alternative. */
static Status decide(Chooser *chooser, const KeptDevice *begun_on, size_t *index, bool *contested)
{
    Text *reason = &chooser->run->reason;
    text_clear(reason);
    *index = MOST_CANDIDATES;
    TRY(find_earlier_choice(chooser, begun_on, index));
    if (*index != MOST_CANDIDATES) {
        text_append(reason, "an earlier run began it there");
        return STATUS_OK;
    }
    if (!chooser->has_invited && !contest_is_worth_holding(&chooser->contest)) {
        *index = CONTEST_CPU;
        text_append(reason, "the job is too short to repay opening another device");
        return STATUS_OK;
    }
    TRY(invite_hardware(chooser));
    const Predictions predictions = contest_outlook(&chooser->contest);
    const Choice choice = choose_device(&predictions);
    choice_append_reason(&predictions, &choice, reason);
    *index = choice.chosen;
    *contested = choice.rival != choice.chosen;
    return STATUS_OK;
}

Status chooser_place(Chooser *chooser, const char *subject, const KeptDevice *begun_on)
{
    if (!chooser->run->chooses)
        return STATUS_OK;
    snprintf(chooser->subject, sizeof chooser->subject, "%s", subject);
    TRY(begin(chooser));
    size_t index;
    bool contested = false;
    TRY(decide(chooser, begun_on, &index, &contested));
    const bool changes = index != chooser->contest.current;
    if (changes || (contested && !chooser->has_explained))
        TRY(explain(chooser, index));
    return changes ? give_up(chooser, index, move(chooser, index)) : STATUS_OK;
}

Status choose_device_once(JobRun *run, const char *subject, const Work *work,
                          const KeptDevice *begun_on, Adopter adopter)
{
    Chooser chooser = {.run = run, .adopter = adopter};
    Status status = contest_add_rounds(&chooser.contest, work, 1);
    if (status == STATUS_OK)
        status = chooser_place(&chooser, subject, begun_on);
    chooser_free(&chooser);
    return status;
}

Status chooser_end_round(Chooser *chooser, double seconds)
{
    if (!chooser->run->chooses)
        return STATUS_OK;
    TRY(begin(chooser));
    contest_end_round(&chooser->contest, seconds);
    return STATUS_OK;
}

void chooser_free(Chooser *chooser)
{
    contest_free(&chooser->contest);
}
