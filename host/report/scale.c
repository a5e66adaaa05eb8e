#include "report/scale.h"

#include <math.h>

/* Beyond these, the arithmetic on a range could overflow. */
#define LARGEST 1e300
#define SMALLEST 1e-300
/* A range is at least this share of its values, so that three digits tell its ticks apart. */
#define NARROWEST 0.06
#define STEPS 5.0

bool scale_can_show(const Scale *scale, double value)
{
    return fabs(value) < LARGEST && (!scale->logarithmic || value > SMALLEST);
}

void scale_offer(Scale *scale, double value)
{
    scale->low = scale->has_values ? fmin(scale->low, value) : value;
    scale->high = scale->has_values ? fmax(scale->high, value) : value;
    scale->has_values = true;
}

static void add_tick(Scale *scale, double value)
{
    if (scale->tick_count < MOST_TICKS && scale_can_show(scale, value))
        scale->ticks[scale->tick_count++] = value;
}

/* The next of 1, 2, 5, 10, 20 and so on. */
static double round_step(double least)
{
    const double power = pow(10, floor(log10(least))), digits = least / power;
    return power * (digits <= 1 ? 1 : digits <= 2 ? 2 : digits <= 5 ? 5 : 10);
}

static void settle_evenly(Scale *scale)
{
    const bool counts = scale->unit == UNIT_COUNT;
    const double size = fmax(fabs(scale->low), fabs(scale->high));
    const double least = counts ? 0 : size > SMALLEST ? NARROWEST * size : 1;
    double low = scale->low, high = scale->high;
    if (high - low < least || high == low) {
        const double margin = counts ? 1 : (least - (high - low)) / 2;
        low -= margin;
        high = scale->unit == UNIT_SHARE && high <= 1 ? fmin(high + margin, 1) : high + margin;
    }
    const double step = round_step(fmax((high - low) / STEPS, counts));
    const double first = floor(low / step + 1e-9), last = ceil(high / step - 1e-9);
    scale->low = counts || !scale_can_show(scale, first * step) ? low : first * step;
    scale->high = counts ? high : last * step;
    for (int i = 0; first + i <= last; i++) {
        const double tick = (first + i) * step;
        if (tick >= scale->low && tick <= scale->high)
            add_tick(scale, tick);
    }
}

/* The ends stay near the values, so that a curve has the room. */
static void settle_in_decades(Scale *scale)
{
    const double margin = pow(10, 0.04 * (log10(scale->high) - log10(scale->low)));
    scale->low /= fmin(margin, 10);
    scale->high *= fmin(margin, 10);
    const double decades = log10(scale->high) - log10(scale->low);
    const int step = (int)ceil(decades / 7);
    for (int power = (int)floor(log10(scale->low)); pow(10, power) <= scale->high; power++) {
        static const double digits[] = {1, 2, 5};
        for (int i = 0; i < (decades < 2.2 ? 3 : 1) && power % step == 0; i++) {
            const double tick = digits[i] * pow(10, power);
            if (tick >= scale->low && tick <= scale->high)
                add_tick(scale, tick);
        }
    }
}

void scale_settle(Scale *scale)
{
    if (scale->logarithmic && scale->high > 5 * scale->low)
        settle_in_decades(scale);
    else
        settle_evenly(scale);
}

double scale_place(const Scale *scale, double value)
{
    if (!(scale->high > scale->low))
        return 0.5;
    if (scale->logarithmic)
        return (log(value) - log(scale->low)) / (log(scale->high) - log(scale->low));
    return (value - scale->low) / (scale->high - scale->low);
}
