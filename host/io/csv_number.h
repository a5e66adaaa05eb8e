/* What one cell of a table holds. Nothing here depends on the locale. */
#ifndef OFFLOAD_IO_CSV_NUMBER_H
#define OFFLOAD_IO_CSV_NUMBER_H

#include "core/base.h"

#define CSV_MAX_NUMBER 1100 /* characters: enough for any double, written out in full */

typedef enum { CELL_TEXT, CELL_MISSING, CELL_BOOL, CELL_REAL, CELL_COMPLEX } CellKind;

typedef struct {
    CellKind kind;
    double real, imaginary; /* correctly rounded; a missing cell is NaN + 0j */
    bool is_integer;        /* it is written as one */
    bool is_whole;          /* its value is whole, however written, and `magnitude` is exact */
    bool is_rounded;        /* it is written as an integer that `real` is not */
    uint64_t magnitude;
    char decimal;      /* the decimal mark that this reading takes, or 0 if either would do */
    bool may_be_group; /* the mark could as well separate thousands: 1,234 or 1.234 */
} CellValue;

/* `cell` has no blanks around it. With a `decimal` of 0, either mark is taken. */
void cell_value(const char *cell, char decimal, CellValue *value);

static inline bool cell_is_number(CellKind kind)
{
    return kind >= CELL_BOOL;
}

static inline CellKind cell_kind(const char *cell)
{
    CellValue value;
    cell_value(cell, 0, &value);
    return value.kind;
}

/* Whether the strings are equal but for the case of ASCII letters. */
bool equal_in_any_case(const char *a, const char *b);

#endif
