/* Formulas: from text to a typed graph of array values. */
#ifndef OFFLOAD_FORMULA_FORMULA_H
#define OFFLOAD_FORMULA_FORMULA_H

#include "core/dtype.h"
#include "core/shape.h"
#include "core/status.h"
#include "formula/range.h"

#define FORMULA_MAX_LENGTH (64 * KIB)
#define FORMULA_MAX_NESTING 200
#define FORMULA_MAX_INPUTS 256

/* Where the text came from, for errors. Copied by formula_parse. */
typedef struct {
    const char *file, *setting; /* or NULL */
    const int *lines;           /* the file's line for each line of the text; NULL counts from 1 */
    size_t line_count;
} FormulaOrigin;

/* Parsed text. It has no types yet, so one Formula serves every round. */
typedef struct Formula Formula;

/* `origin` may be NULL. Errors here and below quote the line and point at the place. */
Status formula_parse(const char *text, const FormulaOrigin *origin, Formula **formula);
void formula_free(Formula *formula);
/* Whether the formula reads this name before assigning it. */
bool formula_reads(const Formula *formula, const char *name);
/* Whether the last statement is a bare expression, which is named "result". */
bool formula_ends_in_expression(const Formula *formula);
/* The name that the last statement assigns. */
const char *formula_last_name(const Formula *formula);
/* Whether a formula can spell this name. */
bool formula_is_name(const char *name);

typedef enum {
    INPUT_ARRAY,
    /* One number that never widens an array, like a Python scalar. Its dtype is bool, an
     * integer, float64 or complex128. round_number and matrix_number are inputs of this kind. */
    INPUT_CONSTANT,
    INPUT_UNIFORM, /* generated in [low, high): float32, float64, complex64 or complex128 */
    INPUT_NORMAL,
} InputKind;

/* All that planning needs to know of an input. Its values, exact strides and byte order come later.
 */
typedef struct {
    const char *name;
    InputKind kind;
    DType dtype;
    Shape shape;
    double distribution[2]; /* low and high, or mean and standard deviation */
    Axes run_axes;          /* see array_run_axes */
    bool lends_order;       /* outputs of its shape may be in Fortran order, if it is */
    /* The least and greatest value of an integer constant, where they are known. */
    bool has_bounds;
    Range bounds;
} InputType;

/* Widens the bounds of a constant to take in this value. */
void input_include_value(InputType *input, Int128 value);

/* The last value that the formula gives to a name. */
typedef struct {
    const char *name;
    DType dtype; /* any but float16 */
    Shape shape;
} NamedValue;

/* A formula typed for some inputs. It borrows the formula and the inputs' names. */
typedef struct Graph Graph;

Status graph_build(const Formula *formula, const InputType *inputs, size_t input_count,
                   Graph **graph);
void graph_free(Graph *graph);

/* Named values come in the order of their first assignment. */
size_t graph_value_count(const Graph *graph);
const NamedValue *graph_value(const Graph *graph, size_t index);
/* An unknown name is an error that suggests the nearest. */
Status graph_find_value(const Graph *graph, const char *name, size_t *index);

#endif
