/* One comparison of a job on several devices. */
#ifndef OFFLOAD_COMMANDS_COMPARE_H
#define OFFLOAD_COMMANDS_COMPARE_H

#include "commands/compare_timing.h"
#include "session/job_run.h"

/* A device, under the index that it has in the race and in the ranking. */
typedef struct {
    DeviceInfo info; /* with the reason, if it takes no part */
    offload_device *handle;
} Entrant;

typedef struct {
    JobRun *run;
    Entrant entrants[MAX_COMPARED];
    offload_device *referee;
    uint64_t held_memory;    /* for one size's inputs and results */
    uint64_t shares;         /* a device has one of so many in the host's budget */
    offload_options budgets; /* that the devices were opened with */
    Race race;
    Ranking ranking;

    bool started;
    Notices notices;
    bool told_too_slow[MAX_COMPARED];
    Text csv, disagreement; /* the second describes the first that was found */
} Comparison;

/* compare_devices.c */

/* Those that the options name, or else every one that is here. */
Status comparison_choose_devices(Comparison *comparison, const char *names);
/* Keeps them open if they suit these options already. */
Status comparison_open_devices(Comparison *comparison, const offload_options *options);
void comparison_close_devices(Comparison *comparison);

/* compare_events.c */

/* Sends the start event and the devices, the first time. */
Status comparison_start(Comparison *comparison);
/* Once the race has begun. */
Status comparison_tell_of_long_simulation(Comparison *comparison, const Size *size);
/* Sends what the race found at a size, and adds it to the ranking and the table. */
Status comparison_report(Comparison *comparison, const Size *size);
/* Sends the crossovers and the verdict. STATUS_DISAGREED if any results did. */
Status comparison_conclude(Comparison *comparison);

/* compare_table.c */

/* Opens the folder that the option "out" names, and refuses a compare.csv that is not ours. */
Status comparison_open_table(Comparison *comparison);
void comparison_add_row(Comparison *comparison, const offload_event *event);
/* Does nothing without a folder, or without rows. No other file in the folder changes. */
Status comparison_write_table(const Comparison *comparison);

#endif
