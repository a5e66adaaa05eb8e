/* A job's work, and the devices that contend for it: what choose_device needs, kept up to date as
 * rounds go by. */
#ifndef OFFLOAD_MEASURE_CONTEST_H
#define OFFLOAD_MEASURE_CONTEST_H

#include "io/journal.h"
#include "measure/choice.h"
#include "measure/cost.h"

enum { CONTEST_CPU = 0, MOST_CANDIDATES = 17 };

/* Empty when zeroed. It may not be moved. */
typedef struct {
    LIST(Work) works; /* of one round, for each stretch */
    LIST(uint64_t) rounds;
    size_t next_stretch;

    KeptDevice devices[MOST_CANDIDATES];
    Candidate candidates[MOST_CANDIDATES];
    size_t count, current;
    int threads;
    double least_setup_seconds; /* of any device that may be here, seen or not */
    double cpu_seconds_left;    /* as predicted, before any correction */
} Contest;

/* Adds the job's rounds in order, before the contest begins. */
Status contest_add_rounds(Contest *contest, const Work *each, uint64_t rounds);
/* Enters the cpu, which is open. */
Status contest_begin(Contest *contest, const Device *cpu, int threads);
/* Enters this machine's other hardware, at its tuned rates or else the usual ones for its kind. It
 * may load the OpenCL drivers, but opens no device. */
Status contest_invite_hardware(Contest *contest);
void contest_free(Contest *contest);

/* Whether the cpu has so much left to do that other hardware could be worth opening. */
bool contest_is_worth_holding(const Contest *contest);
Predictions contest_outlook(const Contest *contest);
/* The candidate that is this device and may run the job, or else `count`. */
size_t contest_find(const Contest *contest, const KeptDevice *device);

/* Makes a candidate the current one, now that it is open and its driver is known. */
void contest_move(Contest *contest, size_t index, const Device *device);
/* `seconds` is what the whole round took on the current candidate, or 0 if that is not known. */
void contest_end_round(Contest *contest, double seconds);

#endif
