/* The rounds workload: one formula over every matrix of every round. */
#ifndef OFFLOAD_ROUNDS_JOB_H
#define OFFLOAD_ROUNDS_JOB_H

#include "rounds/result_log.h"
#include "rounds/team.h"
#include "session/workload.h"

extern const Workload rounds_workload;

/* The settings borrow from the job. Call rounds_settings_free whether or not this succeeds. */
Status read_rounds(const Job *job, const Setting *group, RoundsSettings *settings);
void rounds_settings_free(RoundsSettings *settings);

struct RoundsJob {
    JobRun *run;
    RoundsSettings settings;

    /* Of a run. */
    Rounds rounds;
    Forecast forecast;
    ResultLog result_log;
    Text resume_notice;
    RoundsTeam team; /* has a worker if there is one to lead or to follow */
    double cycles;   /* all of the job's, where the device is simulated */

    /* The round in hand, as far as its matrices have been reported. */
    offload_round round;
    Shape shape;                  /* of its largest input */
    int passes;                   /* the most that a matrix took */
    const RunRecord *earlier_run; /* of the last that was resumed, if the journal still has it */

    /* For auto. */
    AlikeMatrices counting; /* the rounds that the check has come to, and the work of one */
    Work counted;
    bool fell_back; /* in this round */

    /* For events, and kept so that sending one does not allocate. */
    LIST(offload_value) values;
    Pointers pointers;
};

/* Call it before any long wait, and after computing. It takes a RoundsJob. */
Status rounds_poll(void *context);
/* Each round is a piece of its own for auto. */
Status rounds_describe_round(RoundsJob *job, uint64_t round, WorkLeft *left);
/* Counts a matrix in its round, and sends it. `result` says only who computed it. */
Status rounds_send_matrix(RoundsJob *job, const MatrixRecord *record, offload_result result);
/* Reports again the history's finished matrix `index`. */
Status rounds_repeat_matrix(RoundsJob *job, size_t index);
/* Sends the round in hand, and clears it and `spent`. */
Status rounds_end_round(RoundsJob *job, Spent *spent);

/* The three loops that compute a checked job. The first goes through the rounds in order, and
 * reports again what the history has. */
Status rounds_run(RoundsJob *job);
/* The same, where this thread only assigns, logs and reports. A failure ends the team. */
Status rounds_run_on_team(RoundsJob *job);
/* Answers each frame on stdin before it waits for the next, until the input ends. */
Status rounds_run_live(RoundsJob *job);

/* Readies the folder, the journal and the table. When resuming, the history then has what need not
 * be computed again, and the forecast counts it as done. A refusal (another job, a changed input, a
 * file in the way, no disk space) leaves the folder as it was. */
Status rounds_ready_folder(void *state);

Status rounds_plan(void *state, DevicePlan *device);
/* It reads the headers of input files, and nothing from stdin. */
Status rounds_programs(void *state, TileLimits tiles, ProgramSet *set);
extern const BenchmarkKind rounds_benchmark;

#endif
