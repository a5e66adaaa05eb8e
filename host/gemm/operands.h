/* From a gemm job's settings to its task: opens the files, checks that the shapes agree, and finds
 * the precision. */
#ifndef OFFLOAD_GEMM_OPERANDS_H
#define OFFLOAD_GEMM_OPERANDS_H

#include "gemm/settings.h"
#include "io/input_file.h"

/* Empty when zeroed. It may not be moved. */
typedef struct {
    InputFile *files[PART_C]; /* or NULL */
    double bias_number;       /* rounded as the task takes it */
    float single_bias_number;
    GemmTask task; /* its C has no place yet */
    Shape shape;   /* of the product, which as in NumPy lacks the axis that a vector lacks */
} Operands;

/* Call operands_free whether or not it succeeds. */
Status operands_open(const GemmSettings *settings, Poll poll, Operands *operands);
void operands_free(Operands *operands);
/* Fails if a file has changed since it was opened, or its CRC does not match. */
Status operands_verify(const Operands *operands, Poll poll);

#endif
