/* Different strings, in the order that they were first met. */
#ifndef OFFLOAD_REPORT_LABELS_H
#define OFFLOAD_REPORT_LABELS_H

#include "core/base.h"

enum { MOST_LABELS = 100 };

/* Empty when zeroed. It borrows the strings. */
typedef struct {
    const char *items[MOST_LABELS];
    size_t count;
    bool overflowed;
} Labels;

void labels_add(Labels *labels, const char *label);

#endif
