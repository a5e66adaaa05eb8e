/* Which values a schedule writes to memory, rather than compute wherever they are used. */
#ifndef OFFLOAD_SCHEDULE_STORES_H
#define OFFLOAD_SCHEDULE_STORES_H

#include "schedule/schedule.h"

typedef struct {
    bool needed, stored;
} NodeUse;

/* Fills `uses`, which has an entry for each node. */
Status choose_stores(const Graph *graph, const size_t *values, size_t value_count,
                     const ScheduleTarget *target, NodeUse *uses);

#endif
