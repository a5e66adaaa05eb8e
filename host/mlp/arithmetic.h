/* What the arithmetic of one layer, or of all, is spent on in an epoch. */
#ifndef OFFLOAD_MLP_ARITHMETIC_H
#define OFFLOAD_MLP_ARITHMETIC_H

#include "backend/gemm.h"

typedef struct {
    char block[BLOCK_NAME_SIZE]; /* that does the most */
    double useful, issued;       /* multiply-adds, without and with padding */
    bool native;
} Arithmetic;

#endif
