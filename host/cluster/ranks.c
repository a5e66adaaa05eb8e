#include "cluster/ranks.h"

#include <string.h>

bool ranks_were_launched(int *rank)
{
    if (rank)
        *rank = 0;
    return false;
}

Status ranks_join(Ranks **ranks)
{
    *ranks = NULL;
    return STATUS_OK;
}

void ranks_leave(Ranks *ranks)
{
    (void)ranks;
}

RankPlace ranks_place(const Ranks *ranks)
{
    (void)ranks;
    return (RankPlace){.count = 1, .count_on_host = 1};
}

Status ranks_gather(Ranks *ranks, const void *own, uint64_t length, void *all)
{
    (void)ranks;
    memmove(all, own, length);
    return STATUS_OK;
}
