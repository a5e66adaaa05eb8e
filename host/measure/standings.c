#include "measure/standings.h"

static bool is_ranked(const Standings *standings, const Heat *heat, size_t racer)
{
    return heat->figures[racer].ran && !standings->racers[racer].emulated;
}

int standings_place(const Standings *standings, const Heat *heat, size_t racer)
{
    if (!is_ranked(standings, heat, racer))
        return 0;
    const double own = heat->figures[racer].p50;
    int place = 1;
    for (size_t i = 0; i < standings->count; i++) {
        const double p50 = heat->figures[i].p50;
        place += is_ranked(standings, heat, i) && (p50 < own || (p50 == own && i < racer));
    }
    return place;
}

const Heat *standings_crossover(const Standings *standings, size_t racer, size_t other)
{
    const Heat *heats = standings->heats.items, *behind = NULL, *ahead = NULL;
    for (size_t i = 0; i < standings->heats.count; i++) {
        const Heat *heat = &heats[i];
        if (is_ranked(standings, heat, racer) && is_ranked(standings, heat, other) &&
            heat->figures[racer].p50 * CLEAR_LEAD > heat->figures[other].p50 &&
            (!behind || heat->size.work > behind->size.work))
            behind = heat;
    }
    for (size_t i = 0; behind && i < standings->heats.count; i++) {
        const Heat *heat = &heats[i];
        if (is_ranked(standings, heat, racer) && is_ranked(standings, heat, other) &&
            heat->size.work > behind->size.work && (!ahead || heat->size.work < ahead->size.work))
            ahead = heat;
    }
    return ahead;
}
