/* What goes into a typed graph, and what comes out of it. */
#ifndef OFFLOAD_GRAPH_VALUES_H
#define OFFLOAD_GRAPH_VALUES_H

#include "core/dtype.h"
#include "core/index_map.h"
#include "core/shape.h"
#include "core/status.h"
#include "graph/range.h"

typedef enum {
    INPUT_ARRAY,
    /* One number that never widens an array, like a Python scalar. Its dtype is bool, an
     * integer, float64 or complex128. round_number and matrix_number are inputs of this kind. */
    INPUT_CONSTANT,
    INPUT_UNIFORM, /* generated in [low, high): float32, float64, complex64 or complex128 */
    INPUT_NORMAL,
} InputKind;

/* All that planning needs to know of an input. Its values and byte order come later. */
typedef struct {
    const char *name;
    InputKind kind;
    DType dtype;
    Shape shape;
    double distribution[2];  /* low and high, or mean and standard deviation */
    int64_t steps[MAX_RANK]; /* how it lies in memory; see tensor_steps */
    IndexMap chunk;          /* how it is stored; see tensor_chunk */
    /* The least and greatest value of an integer, where they are known. */
    bool has_bounds;
    Range bounds;
    /* It is a result of another formula, and has these as its Node did. */
    bool is_result, weak;
    DType numpy_dtype;
    /* A single number's value, or NULL. It is read only as the formula is typed, and only if a size
     * or the like depends on it. The graph's own copy of the type then holds it. */
    const void *value;
    bool is_fixed;
    unsigned char fixed_bytes[8];
} InputType;

/* Widens the bounds of a constant to take in this value. */
void input_include_value(InputType *input, Int128 value);

/* The matrices of a product. The first three are the arguments of its node. */
typedef enum { PART_A, PART_B, PART_BIAS, PART_C, PART_COUNT } Part;

/* The last value that the formula gives to a name. */
typedef struct {
    const char *name;
    DType dtype; /* any but float16 */
    Shape shape;
} NamedValue;

/* Where a formula's text came from, for errors. */
typedef struct {
    const char *file, *setting; /* or NULL */
    const int *lines;           /* the file's line for each line of the text; NULL counts from 1 */
    size_t line_count;
} FormulaOrigin;

/* A formula typed for some inputs. It borrows the formula and the inputs' names. */
typedef struct Graph Graph;

#define MOST_MEASURED_LENGTHS 64

/* The length of a bincount depends on its data, but shapes are settled before a run. So a graph is
 * typed for some length of each, and its runs fail if the data needs another. */
typedef struct {
    /* In the order of typing: the bins that each has been measured to need. The later ones are
     * measured too if there is a `measure`, and otherwise have their minlength, or a guess. */
    size_t count;
    uint64_t needed[MOST_MEASURED_LENGTHS];
    /* Computes one of the graph's values, which is a single int64. */
    Status (*measure)(void *context, const Graph *graph, size_t value, int64_t *number);
    void *context;
    bool may_guess;
    /* Typing sets these: how many it has come to, and whether it has had to guess. */
    size_t met;
    bool is_guessed;
} Lengths;

void graph_free(Graph *graph);

/* False if the graph was typed for another value of this input. NULL stands for any value. */
bool graph_accepts_value(const Graph *graph, size_t input, const void *value);

/* Named values come in the order of their first assignment. */
size_t graph_value_count(const Graph *graph);
const NamedValue *graph_value(const Graph *graph, size_t index);
/* Whether it is made only of constants, masks and counts, and so never widens an array. */
bool graph_value_is_weak(const Graph *graph, size_t index);
/* Whether a later statement reads the value. */
bool graph_value_is_read(const Graph *graph, size_t index);
/* Lets the value come in Fortran order, if most of the arrays that it is made from lie so. */
void graph_allow_fortran(Graph *graph, size_t index);
/* Changes an input's `chunk`, for the computations that are made next. False if it was that. */
bool graph_set_chunk(Graph *graph, size_t input, const IndexMap *chunk);
/* An unknown name is an error that suggests the nearest. */
Status graph_find_value(const Graph *graph, const char *name, size_t *index);

#endif
