/* Programs as fused OpenCL kernels, and matrix products. */
#ifndef OFFLOAD_BACKEND_GPU_GPU_H
#define OFFLOAD_BACKEND_GPU_GPU_H

#include "backend/backend.h"
#include "core/text.h"

/* Selectors: NULL for the first GPU, or emulation on PoCL if there is none; a GPU's number; "emu".
 */
extern const Backend gpu_backend;

/* The same kernels on any OpenCL device. The selector is its number among all of them. It only
 * lists and opens; its devices have the table above. */
extern const Backend opencl_backend;

/* The tiles and the source for a GPU that has room for the usual work-group. */
Status gpu_usual_tiles(TileLimits *tiles);
Status gpu_append_usual_source(Text *source, const ProgramSet *programs);

#endif
