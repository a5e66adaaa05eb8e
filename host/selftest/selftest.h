/* The self-test of a device. It computes through the public functions where they reach, and takes
 * its references from the host's maths library in double. */
#ifndef OFFLOAD_SELFTEST_SELFTEST_H
#define OFFLOAD_SELFTEST_SELFTEST_H

#include "api/handles.h"

typedef struct {
    offload_device *device;
    offload_listener *listener;
    void *context;
    Text text, json; /* the report so far, in both forms */
    const char *section;
    int passed, failed, skipped;
    LIST(void *) scratch;
    uint32_t draws;
} Selftest;

/* Each sends its findings. A wrong result is a finding; a status is for what ends the test. */
Status selftest_formulas(Selftest *test);
Status selftest_generator(Selftest *test);
Status selftest_products(Selftest *test);
Status selftest_memory(Selftest *test);
Status selftest_speed(Selftest *test);

/* The worst of a check's results. Zero it to start. */
typedef struct {
    double error, found, wanted;
    char where[96];
} Worst;

/* The error is the difference over `scale`. NaN and infinities must match, or it is infinite.
 * Returns whether this is the worst so far, for the caller to say where. */
bool worst_offer(Worst *worst, double found, double wanted, double scale);

/* It clears the scratch memory too. */
Status report_check(Selftest *test, const char *name, const Worst *worst, double limit);
Status report_skip(Selftest *test, const char *name, const char *reason);
Status report_figure(Selftest *test, const char *name, double value, const char *unit);

/* Memory that lasts until scratch_clear; NULL if there is none. It is filled with the bits of NaN,
 * so that a result which is never written is wrong. */
void *scratch_take(Selftest *test, size_t bytes);
void scratch_clear(Selftest *test);
/* Takes `count` float32 or float64 values, uniform in [low, high) and the same in every run. */
void *scratch_uniform(Selftest *test, offload_dtype dtype, size_t count, double low, double high);

double number_at(offload_dtype dtype, const void *array, size_t index);
void set_number(offload_dtype dtype, void *array, size_t index, double value);

#endif
