/* The forms that transforms are built from. They take complex arrays of the shape (outer, n,
 * inner), which have elements, transform them along the middle axis, and do not scale. */
#ifndef OFFLOAD_ROUTINES_FOURIER_PARTS_H
#define OFFLOAD_ROUTINES_FOURIER_PARTS_H

#include "routines/fourier.h"

typedef NodeId Transform(Graph *graph, NodeId x, bool inverse);

/* With no routine, for any n. */
Transform fourier_by_products;
/* For any n, by way of longer transforms whose length has only small factors. */
NodeId fourier_by_convolution(Graph *graph, NodeId x, bool inverse, Transform *transform);

/* The matrix of exp(-2 pi i j k / period), or its conjugate, in the precision of `like`. */
NodeId fourier_twiddles(Graph *graph, uint64_t rows, uint64_t columns, uint64_t period,
                        bool inverse, NodeId like);
/* The same values, which the schedule must write to memory in C order. */
NodeId fourier_stored(Graph *graph, NodeId x);
/* Cuts the axis to this length, or pads it with zeros. */
NodeId fourier_resized(Graph *graph, NodeId x, int axis, uint64_t length);

#define SHAPE(...) (&(Shape){sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t), {__VA_ARGS__}})
#define ORDER(...) (&(Integers){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

#endif
