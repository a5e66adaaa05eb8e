/* Rounds on a team. Every member has a worker, which computes the matrices that the leader assigns
 * to it; the leader's own is in a thread. All run the same program, so structs cross as they are.
 *
 * The leader broadcasts a TeamSetup, each member answers with a MemberInfo, and the leader
 * broadcasts the members' ordering. From then on each Order gets one last Report, and others before
 * it if it is long. */
#ifndef OFFLOAD_ROUNDS_TEAM_H
#define OFFLOAD_ROUNDS_TEAM_H

#include "cluster/team.h"
#include "rounds/batch.h"
#include "rounds/history.h"
#include "rounds/result_log.h"
#include "rounds/rounds.h"
#include "runtime/executor.h"
#include "session/job_run.h"

/* An input's type and shape. */
typedef struct {
    DType dtype;
    Shape shape;
} InputForm;

/* Followed by `form_count` InputForms, one for each input of each typed formula in turn; by
 * `fingerprint_count` sorted uint64_t; and by the token's name, with a NUL. */
typedef struct {
    uint64_t form_count, fingerprint_count;
    BootId boot;
    bool dismisses; /* the leader works alone, and nothing more is said */
} TeamSetup;

typedef struct {
    KeptDevice device;
    BootId boot;
    uint64_t model;        /* equal where results are the same bits */
    uint64_t side_by_side; /* matrices that it takes to occupy the device */
} MemberInfo;

typedef struct {
    MatrixId first;
    uint32_t count; /* 0 dismisses the member */
    /* If there is more than one part, that many members, from this place of the ordering on, split
     * one matrix. */
    int first_place, part, parts;
} Order;

typedef enum {
    REPORT_PROGRESS,
    REPORT_NOTICE, /* followed by its text */
    REPORT_DONE,
    /* The member fails the team once it is dismissed, so that what is finished arrives first. */
    REPORT_FAILED,
} ReportKind;

/* The last two kinds are followed by `array_bytes` of array results, where there is no folder to
 * hold them, and by `count` matrix records. */
typedef struct {
    _Alignas(max_align_t) ReportKind kind;
    uint32_t count, parts;
    uint64_t array_bytes;
    double work; /* since the member's last report, in a Forecast's unit */
    double seconds, compiling_seconds;
    RunCounters counters;
    uint64_t earlier_bytes; /* that the member has sent since the set-up */
} Report;

/* The rounds from `first` on, up to the next stretch. */
typedef struct {
    uint64_t first;
    double work;           /* of their largest matrix */
    uint64_t useful_parts; /* likewise */
    bool stays_whole;      /* a result goes to a temporary file, which parts cannot share */
} Stretch;

/* What a team needs to know from the leader's check, so that nobody repeats it. Empty when zeroed.
 */
typedef struct {
    LIST(Stretch) stretches;
    LIST(InputForm) forms;  /* as in a TeamSetup */
    uint64_t carried_bytes; /* the most array results of one matrix that no folder holds */
} Outline;

Status outline_add(Outline *outline, const AlikeMatrices *alike);
void outline_free(Outline *outline);

typedef struct {
    const JobRun *run;       /* of which it uses only the team, the device and the output path */
    Poll poll;               /* from its own thread, as it works and waits */
    RoundsSettings settings; /* with a poll of its own */
    Rounds rounds;
    Text setup;
    const uint64_t *fingerprints; /* in the setup */
    size_t fingerprint_count;
    int *ordering; /* the members, with like devices together */

    Order order;
    Batch batch;
    RoundReport tally; /* of the order */
    Forecast forecast; /* only its work_done, since the last report */
    double reported_at;
    uint64_t bytes_in_setup;
    uint32_t finished; /* these three are for the order's last report */
    Journal records;
    Text arrays;
    Text outgoing;
    Message message;
} Worker;

Status worker_create(const JobRun *run, const RoundsSettings *settings, Poll poll, Worker **worker);
/* Takes NULL. */
void worker_free(Worker *worker);

/* For its executor's poll, with the worker as the context. */
Status worker_between_chunks(void *context, double done);
/* Carries out orders, until it is dismissed. */
Status worker_serve(Worker *worker);

/* The members, consecutive in the ordering, that have one model of device. */
typedef struct {
    int first_place, members;
    uint64_t model;
    int matrices; /* that it is to split, in the round in hand */
} DeviceGroup;

/* Set the first three members, and zero the rest. */
typedef struct {
    Team *team;
    const Outline *outline;
    Worker *worker; /* the leader's own, which also has the ordering */

    MemberInfo *infos;        /* of each member */
    LIST(DeviceGroup) groups; /* the leader's is the first, and the leader is first in it */
} RoundsTeam;

/* For the leader. `folder` may be NULL. */
Status rounds_team_start(RoundsTeam *rounds_team, Rounds *rounds, OutputFolder *folder, Poll poll);
/* Instead of that, where the leader works alone. */
Status rounds_team_dismiss(Team *team, Poll poll);
void rounds_team_free(RoundsTeam *rounds_team);

/* For every other member: all of its share in the job. */
Status worker_follow(Worker *worker);

/* Set the first three members, and zero the rest. */
typedef struct {
    RoundsTeam *rounds_team;
    ResultLog *result_log;
    int *in_hand; /* how many orders each member has */

    const Stretch *stretch;
    MatrixId next;
    uint64_t end, unassigned;
    uint64_t orders_out;
    Text name;
} Dispatch;

/* Gives out a round's first orders. With fewer matrices than members, those are all. */
Status dispatch_begin(Dispatch *dispatch, uint64_t round);
/* Gives a member, or TEAM_ANYONE every member, what it has room for. */
Status dispatch_top_up(Dispatch *dispatch, int member);
void dispatch_note_done(Dispatch *dispatch, int member);
Status dispatch_dismiss(Dispatch *dispatch, int member);

#endif
