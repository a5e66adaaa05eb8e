/* What one NDRange of a matrix product is told; the host includes this file too. Everything but the
 * shape of a kernel is here, so one build can serve all forms; product_group.cl says how a build is
 * specialised for fewer. */
#ifndef OFFLOAD_DEVICE_OPENCL_PRODUCT_H
#define OFFLOAD_DEVICE_OPENCL_PRODUCT_H

#ifdef __OPENCL_VERSION__
typedef ulong ViewBytes;
#else
#include <stdint.h>
typedef uint64_t ViewBytes;
#endif

/* Element (i, j) lies at address + i * row_step + j * column_step. */
typedef struct {
    ViewBytes address, row_step, column_step;
} View;

/* In the order of Precision. */
enum { FORMAT_FP32, FORMAT_FP16, FORMAT_BF16 };

enum {
    JOB_CONTINUES = 1, /* from `sums` */
    JOB_PAUSES = 2,    /* into `sums` */
    JOB_HAS_BIAS = 4,
    JOB_SAVES = 8,
    JOB_DIFFERENTIATES = 16,
    JOB_LANES_ALONG_K = 32, /* in the direct kernel; the rows of `a` are then side by side */
    JOB_TRIMS_ROWS = 64,    /* in the serial kernel: it does not pad the last block */
    JOB_A_ALONG_K = 128,    /* the elements of a row of `a` are side by side */
    JOB_B_ALONG_K = 256,
    JOB_LAYOUT_FLAGS = JOB_A_ALONG_K | JOB_B_ALONG_K,
};

/* The steps of k that a work-item of the sliced kernel loads at once. */
enum { SLICE_DEPTH = 8 };

/* `a` is m × k and `b` is n × k, so that swapping them transposes the product. */
typedef struct {
    View a, b, c, bias, saved;
    View sums; /* in the kernel's second buffer */
    unsigned m, n, k;
    unsigned input_format, output_format, activation, flags;
    /* The direct and sliced kernels pool their partial sums after every `depth_step` of k. */
    unsigned depth_step;
    /* In the sliced kernel: the powers of two of work-items that cover a tile, and the first of the
     * NDRange's groups that work on this job. */
    unsigned items_down, items_across, first_group;
    /* Nothing may pad the end, which Mesa 22 leaves out of an argument's size. */
    float alpha, beta, negative_slope;
} ProductJob;

#endif
