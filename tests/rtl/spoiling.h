/* What the cases of failures share: a list with every step in it, and ways to spoil its commands.
 */
#ifndef OFFLOAD_TESTS_RTL_SPOILING_H
#define OFFLOAD_TESTS_RTL_SPOILING_H

#include "rtl/families.h"

/* The instructions of write_every_step, and its operands. */
enum {
    AT_LOAD,
    AT_BROADCAST,
    AT_GATHER,
    AT_RANDOM,
    AT_UNIFORM,
    AT_ROW,
    AT_COLUMN,
    AT_LOOKUP,
    AT_SKIP,
    AT_INTEGERS,
    AT_FLOATS,
    AT_SPILL,
    AT_FILL,
    AT_TILE,
    AT_ROWS,
    AT_COLUMNS,
    AT_BINS,
    AT_STORE,
    LENGTH
};
enum { PAIRS, INDICES, GATHERED, STREAM, TOTAL, ROW_SUMS, COLUMN_SUMS, BINS, OUTPUT, OPERANDS };
enum { PARAMETERS = 16 };

/* Each adds a launch. */
void write_every_step(Case *test, Coverage extent);
void write_copy(Case *test, Coverage extent);
/* The launch to spoil is the last but one. What precedes it must run, and what follows must not. */
void write_list(Case *test, uint32_t variant);

/* Likewise, with a product whose code and operands are these. */
void write_product_list(Case *test, uint32_t variant);
enum { AT_SUMS, AT_BIAS, AT_BIASED, AT_RESULT };
enum { BIAS, RESULT, PRODUCT_OPERANDS };
/* Gives the latest launch that code. */
void write_biased(Case *test);

/* A beat of the commands: a number from 0 is that instruction of the spoiled launch. */
enum { HEADER = -1, RECORD = -2, FIRST_OF_PRODUCT = -3, FIRST_DESCRIPTOR = -3 - PRODUCT_BEATS };
#define OF_PRODUCT(beat) (FIRST_OF_PRODUCT - (beat))
#define DESCRIPTOR(operand) (FIRST_DESCRIPTOR - (operand))

typedef struct {
    int beat;
    uint32_t field, value;
} Change;

uint32_t *field_at(const Call *call, int beat, uint32_t field);
void print_change(Change change);

/* Whatever returns false has printed why. */
bool ended_with(const Call *call, uint32_t outcome);
/* Runs a good call with an error on one of its `bursts` reads or writes, counted from 1. */
bool reports_error(Bench *bench, Call *call, bool writes, uint64_t burst, uint64_t bursts);
/* An error stops the case anywhere. Nothing of that may linger when the same call is made again. */
bool survives_any_error(Bench *bench, Case *test, bool writes);
/* Whether the unit gets a good call right, after one that failed. */
bool recovers(Bench *bench, Case *failed);

/* Each of these spoils a call of the case, and also checks that the unit recovers. */
bool survives_each_error(Bench *bench, Case *test, bool writes);
/* The C engine is not asked. This frees the call. */
bool fails_with(Bench *bench, Case *test, Call *call, Change change, uint32_t outcome);
/* The first change says what both engines refuse. With `other_bit`, it flips one bit of the good
 * value that is at least its own value, which finds comparisons that look at too few bits. */
bool refuses(Bench *bench, Case *test, const Change *changes, size_t count, bool other_bit);
/* A row ends with its first change that is all zeros. */
enum { MOST_CHANGES = 4 };
bool refuses_row(Bench *bench, Case *test, const Change row[MOST_CHANGES]);

/* clang-format off */
#define FAILING(function, count, write) {#function, count, write, function}
/* clang-format on */

#endif
