/* From a gemm job's settings to its problem: opens the files, and checks that the shapes agree. */
#ifndef OFFLOAD_GEMM_OPERANDS_H
#define OFFLOAD_GEMM_OPERANDS_H

#include "gemm/settings.h"
#include "io/input_file.h"

/* Empty when zeroed. It may not be moved. */
typedef struct {
    InputFile *files[PART_C]; /* or NULL */
    float bias_number;
    Problem problem; /* discards C, until the caller gives it a place */
    Shape shape;     /* of the product, which as in NumPy lacks the axis that a vector lacks */
    void *held[PART_COUNT];
    uint64_t held_bytes[PART_COUNT];
} Operands;

/* Call operands_free whether or not it succeeds. */
Status operands_open(const GemmSettings *settings, Poll poll, Operands *operands);
void operands_free(Operands *operands);

/* What holding all the matrices in memory takes. */
uint64_t operands_bytes(const Operands *operands);
/* Fills `in_memory` with the same problem on matrices in memory, which are still untouched. */
Status operands_make_room(Operands *operands, Problem *in_memory);
void operands_free_room(Operands *operands);
/* Reads or generates the operands into that room. */
Status operands_load(const Operands *operands, Loader *loader);
/* Fails if a file has changed since it was opened, or its CRC does not match. */
Status operands_verify(const Operands *operands, Poll poll);

#endif
