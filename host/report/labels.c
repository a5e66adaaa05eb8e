#include "report/labels.h"

#include <string.h>

void labels_add(Labels *labels, const char *label)
{
    for (size_t i = 0; i < labels->count; i++) {
        if (strcmp(labels->items[i], label) == 0)
            return;
    }
    if (labels->count < MOST_LABELS)
        labels->items[labels->count++] = label;
    else
        labels->overflowed = true;
}
