/* A whole matrix product, C = activation(alpha * A·B + beta * bias), of any size. */
#ifndef OFFLOAD_GEMM_PROBLEM_H
#define OFFLOAD_GEMM_PROBLEM_H

#include "backend/gemm.h"
#include "gemm/plane.h"
#include "graph/values.h"

typedef struct {
    GemmForm form; /* its sizes may be 0, and its output is float32 */
    float alpha, beta;
    /* A and B as they are stored. The bias has 1 or m rows, and 1 or n columns. */
    Plane planes[PART_COUNT];
    bool discards_c; /* it is computed, and goes nowhere */
} Problem;

/* Some of a product's multiply-adds. */
typedef struct {
    uint64_t start[AXIS_COUNT], size[AXIS_COUNT];
} Box;

static inline bool problem_has(const Problem *problem, Part part)
{
    return part != PART_BIAS || problem->form.bias != BIAS_NONE;
}

/* Whether any element of the matrix is read or written. */
static inline bool problem_touches(const Problem *problem, Part part)
{
    const GemmForm *form = &problem->form;
    return form->m && form->n && problem_has(problem, part) && (part > PART_B || form->k);
}

/* Whether a matrix lies in a buffer of the device's first queue, which the panels then share. */
static inline bool problem_lies_on_device(const Problem *problem)
{
    for (Part part = 0; part < PART_COUNT; part++) {
        if (problem->planes[part].array.kind == STORAGE_DEVICE)
            return true;
    }
    return false;
}

/* The rectangle of a matrix that a box touches. */
static inline Rectangle problem_area(const Problem *problem, Part part, const Box *box)
{
    const int down = part == PART_B ? AXIS_K : AXIS_M, across = part == PART_A ? AXIS_K : AXIS_N;
    Rectangle area = {box->start[down], box->start[across], box->size[down], box->size[across]};
    if ((part == PART_A && problem->form.transpose_a) ||
        (part == PART_B && problem->form.transpose_b))
        return (Rectangle){area.column, area.row, area.columns, area.rows};
    if (part == PART_BIAS && plane_rows(&problem->planes[part]) == 1)
        area = (Rectangle){0, area.column, 1, area.columns};
    if (part == PART_BIAS && plane_columns(&problem->planes[part]) == 1)
        area = (Rectangle){area.row, 0, area.rows, 1};
    return area;
}

/* Sets the bias, unless beta is 0: as in BLAS, even a NaN in it then counts for nothing. */
static inline void problem_set_bias(Problem *problem, Plane bias)
{
    problem->planes[PART_BIAS] = bias;
    problem->form.bias = problem->beta == 0          ? BIAS_NONE
                         : plane_columns(&bias) == 1 ? BIAS_ACROSS_ROW
                                                     : BIAS_ALONG_ROWS;
}

#endif
