#include "unlocked.h"

#include <time.h>

#define POLL_SECONDS 0.1

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void unlocked_begin(Unlocked *unlocked)
{
    unlocked->thread = PyEval_SaveThread();
    unlocked->since = now();
}

double unlocked_end(Unlocked *unlocked)
{
    const double seconds = now() - unlocked->since;
    PyEval_RestoreThread(unlocked->thread);
    unlocked->thread = NULL;
    return seconds;
}

bool unlocked_poll(Unlocked *unlocked, bool urgent)
{
    if (!unlocked->thread || (!urgent && now() - unlocked->since < POLL_SECONDS))
        return true;
    unlocked_end(unlocked);
    const bool calm = !PyErr_Occurred() && PyErr_CheckSignals() == 0;
    unlocked_begin(unlocked);
    return calm;
}
