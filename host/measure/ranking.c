#include "measure/ranking.h"

static bool is_ranked(const Ranking *ranking, const SizeResult *size_result, size_t device)
{
    return size_result->figures[device].ran && !ranking->devices[device].emulated;
}

int ranking_place(const Ranking *ranking, const SizeResult *size_result, size_t device)
{
    if (!is_ranked(ranking, size_result, device))
        return 0;
    const double own = size_result->figures[device].p50;
    int place = 1;
    for (size_t i = 0; i < ranking->count; i++) {
        const double p50 = size_result->figures[i].p50;
        place += is_ranked(ranking, size_result, i) && (p50 < own || (p50 == own && i < device));
    }
    return place;
}

const SizeResult *ranking_crossover(const Ranking *ranking, size_t device, size_t other)
{
    const SizeResult *sizes = ranking->sizes.items, *behind = NULL, *ahead = NULL;
    for (size_t i = 0; i < ranking->sizes.count; i++) {
        const SizeResult *size_result = &sizes[i];
        if (is_ranked(ranking, size_result, device) && is_ranked(ranking, size_result, other) &&
            size_result->figures[device].p50 * CLEAR_LEAD > size_result->figures[other].p50 &&
            (!behind || size_result->size.work > behind->size.work))
            behind = size_result;
    }
    for (size_t i = 0; behind && i < ranking->sizes.count; i++) {
        const SizeResult *size_result = &sizes[i];
        if (is_ranked(ranking, size_result, device) && is_ranked(ranking, size_result, other) &&
            size_result->size.work > behind->size.work &&
            (!ahead || size_result->size.work < ahead->size.work))
            ahead = size_result;
    }
    return ahead;
}
