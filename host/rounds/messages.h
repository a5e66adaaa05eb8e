/* What the leader of a rounds job and its members say to each other. All run the same program, so
 * structs cross as they are.
 *
 * The leader broadcasts a setup, each member answers with a info, and the leader broadcasts
 * the ordering. From then on each order gets one last report, and others before it if it is long.
 */
#ifndef OFFLOAD_ROUNDS_MESSAGES_H
#define OFFLOAD_ROUNDS_MESSAGES_H

#include "cluster/team.h"
#include "rounds/history.h"
#include "runtime/executor.h"

/* An input's type and shape. */
typedef struct {
    DType dtype;
    Shape shape;
} InputForm;

/* Followed by `form_count` InputForms, one for each input of each typed in turn; by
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
    /* If there is more than one part, the members in that many ordering split one matrix. */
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
    uint64_t earlier_bytes; /* that the member has sent since the ordering */
} Report;

#endif
