#include "mlp/slice.h"

#include <string.h>

Slice slice_of(const Team *team, uint64_t batch)
{
    const uint64_t members = (uint64_t)team_size(team), member = (uint64_t)team_member(team);
    const uint64_t each = batch / members, longer = batch % members;
    return (Slice){member * each + min_u64(member, longer), each + (member < longer)};
}

void slices_keep_own(const Team *team, uint64_t batch, uint64_t *order, uint64_t count)
{
    uint64_t kept = 0;
    for (uint64_t first = 0; first < count; first += batch) {
        const Slice slice = slice_of(team, min_u64(batch, count - first));
        memmove(order + kept, order + first + slice.first, slice.count * sizeof *order);
        kept += slice.count;
    }
}
