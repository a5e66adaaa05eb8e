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
#include "session/job_run.h"

/* An input's type and shape. */
typedef struct {
    DType dtype;
    Shape shape;
} InputForm;

/* Followed by `form_count` InputForms, one for each input of each typed formula in turn; by
 * `fingerprint_count` sorted uint64_t; and by the token's name, with a NUL. If the leader works
 * alone, it broadcasts no bytes instead, and nothing more is said. */
typedef struct {
    uint64_t form_count, fingerprint_count;
    BootId boot;
} TeamSetup;

typedef struct {
    KeptDevice device;
    BootId boot;
    uint64_t model;        /* equal where results are the same bits */
    uint64_t side_by_side; /* matrices that it takes to occupy the device */
} MemberInfo;

/* The last two are for a job with `carry`, and get no Report. */
typedef enum { ORDER_COMPUTE, ORDER_TAKE_STATES, ORDER_SEND_STATES } OrderKind;

typedef struct {
    MatrixId first;
    uint16_t count; /* 0 dismisses the member */
    uint16_t kind;  /* an OrderKind */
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
    Spent spent;
    uint64_t earlier_bytes; /* that the member has sent since the set-up */
} Report;

/* The rounds from `first` on, up to the next stretch. */
typedef struct {
    uint64_t first;
    double work;           /* of their largest matrix */
    uint64_t useful_parts; /* likewise */
    bool stays_whole;      /* a result goes to a temporary file, which parts cannot share */
} Stretch;

typedef struct {
    const JobRun *run;       /* of which it uses only the team, the device and the output path */
    Poll poll;               /* from its own thread, as it works and waits */
    RoundsSettings settings; /* with a poll of its own */
    Rounds rounds;
    Carrier carrier; /* empty without `carry` */
    Text setup;
    const uint64_t *fingerprints; /* in the setup */
    size_t fingerprint_count;
    int *ordering; /* the members, with like devices together */

    Order order;
    Batch batch;
    Forecast forecast; /* only its work_done, since the last report */
    double reported_at;
    uint64_t bytes_in_setup;
    uint32_t finished; /* these three are for the order's last report */
    Journal records;
    Text arrays;
    Text outgoing;
    Message message;
} Worker;

/* It takes over the run's poll between chunks. */
Status worker_create(JobRun *run, const RoundsSettings *settings, Poll poll, Worker **worker);
/* Takes NULL. */
void worker_free(Worker *worker);

/* Whether the leader's check saw a file, or a list of matches, with this fingerprint. */
bool worker_has_fingerprint(const Worker *worker, uint64_t fingerprint);

/* Carries out orders, until it is dismissed. */
Status worker_serve(Worker *worker);

Status worker_take_states(Worker *worker);
Status worker_send_states(Worker *worker);

/* The members, consecutive in the ordering, that have one model of device. */
typedef struct {
    int first_place, members;
    int matrices; /* that it is to split, in the round in hand */
} DeviceGroup;

/* What the leader knows of one. */
typedef struct {
    MemberInfo info;
    RunRecord record;
    offload_device_info device;
    int orders_in_hand;
    offload_share share; /* in this round */
    uint64_t bytes_sent;
} TeamMember;

/* Empty when zeroed. A follower has only the worker. */
typedef struct {
    Worker *worker; /* this thread's, or the leader's own, which also has the ordering */

    /* From the leader's check, so that nobody repeats it. */
    LIST(Stretch) stretches;
    LIST(InputForm) forms; /* as in a TeamSetup */
    uint64_t sent_bytes;   /* the most array results of one matrix that no folder holds */

    bool saves_results; /* some array is saved in every round, whatever `save_every` says */

    int size;
    TeamMember *members;
    LIST(DeviceGroup) groups; /* the leader's is the first, and the leader is first in it */

    /* Of the round in hand. */
    const Stretch *stretch;
    MatrixId next;
    uint64_t end, unassigned, orders_out;
} RoundsTeam;

typedef struct RoundsJob RoundsJob;

Status rounds_team_note(RoundsTeam *team, const AlikeMatrices *alike);
/* These two take a RoundsJob. The first is the leader's set-up, and leaves no worker if the leader
 * is to work alone. The second is all of another member's share in the job. */
Status rounds_team_start(void *state);
Status rounds_follow(void *state);
void rounds_team_free(RoundsTeam *team);

/* With `carry`, a member computes the same matrix numbers in every round. */
MatrixRange team_own_matrices(uint64_t matrices, int member, int members);
/* Before the first round: gives each member what the checkpoint has of its own. */
Status team_hand_out_states(RoundsJob *job);
/* Between rounds: fills a checkpoint that has been begun. */
Status team_gather_states(RoundsJob *job, const PendingFile *file, RunCounters *counters);

/* Gives out a round's first orders. With fewer matrices than members, those are all. */
Status dispatch_begin(RoundsJob *job, uint64_t round);
/* Gives a member, or TEAM_ANYONE every member, what it has room for. */
Status dispatch_top_up(RoundsJob *job, int member);

#endif
