/* The mean, the least and the greatest of each result over the matrices of one round. */
#ifndef OFFLOAD_CLI_RESULT_RANGES_H
#define OFFLOAD_CLI_RESULT_RANGES_H

#include "offload.h"

enum { MOST_RANGES = 64, LONGEST_RESULT_NAME = 63 };

/* A copy of a single number. */
typedef struct {
    offload_dtype dtype;
    _Alignas(double) char element[16];
} Number;

typedef struct {
    char name[LONGEST_RESULT_NAME + 1];
    int64_t count; /* of the matrices for which it was a single number */
    bool is_complex;
    long double sum[2];
    Number least, greatest;
    double standard_error; /* NaN until the round ends */
    offload_array array;   /* its last form, without the name, if `count` is 0 */
} ResultRange;

/* Empty when zeroed. */
typedef struct {
    int64_t round, matrices;
    size_t count;
    bool is_cut; /* there are more results than these */
    ResultRange ranges[MOST_RANGES];
} ResultRanges;

/* A matrix of another round starts them again. */
void ranges_add(ResultRanges *ranges, const offload_result *result);
void ranges_end_round(ResultRanges *ranges, const offload_round *round);
/* Prints nothing if there are no results. */
void ranges_print(const ResultRanges *ranges, bool live);

#endif
