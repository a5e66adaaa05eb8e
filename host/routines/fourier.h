/* Discrete Fourier transforms along one axis, as nodes. */
#ifndef OFFLOAD_ROUTINES_FOURIER_H
#define OFFLOAD_ROUTINES_FOURIER_H

#include "graph/arrays.h"
#include "routines/fft/fft.h"

/* A transform of `length` > 0 points. x is first converted as NumPy does, and cut or padded with
 * zeros to the elements that this takes. For FFT_FROM_REAL it must not be complex. */
NodeId graph_fourier(Graph *graph, NodeId x, int axis, uint64_t length, FftVariant variant);

#endif
