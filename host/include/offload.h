/* liboffload: NumPy formulas and matrix products on CPU SIMD, an OpenCL GPU or an FPGA.
 *
 * The library never exits, prints or installs a signal handler. A function that can fail returns a
 * status, and offload_last_error gives the message. Use a handle, and those made from it, on one
 * thread at a time; separate devices, jobs and streams are independent. Functions that free take
 * NULL. After a fork the cpu works, and OpenCL fails if the parent had started it. Structs that the
 * library hands out may gain members at their end. */
#ifndef OFFLOAD_H
#define OFFLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OFFLOAD_API __attribute__((visibility("default")))

OFFLOAD_API const char *offload_version(void);

/* Errors */

typedef enum offload_status {
    OFFLOAD_OK = 0,
    OFFLOAD_FAILED = 1,    /* the run failed: device, disk, memory */
    OFFLOAD_INVALID = 2,   /* an argument, the job or an input is wrong */
    OFFLOAD_DISAGREED = 3, /* a comparison ran, and the devices' results differ */
    OFFLOAD_STOPPED = 4    /* the caller asked to stop */
} offload_status;

typedef struct offload_error {
    offload_status status;
    const char *message;        /* the cause and the remedy */
    const char *file, *setting; /* NULL where unknown */
    int line;                   /* 0 where unknown */
} offload_error;

/* The calling thread's last failure. Valid until its next call into the library. */
OFFLOAD_API const offload_error *offload_last_error(void);

/* Options. Wherever they are taken, NULL gives the defaults. */

typedef struct offload_options offload_options;

OFFLOAD_API offload_status offload_options_create(offload_options **options);
OFFLOAD_API void offload_options_free(offload_options *options);
/* Names and values are those of the command line, without the dashes: ("threads", "2"). A switch
 * takes "true" or "false". docs/library.md lists them. */
OFFLOAD_API offload_status offload_options_set(offload_options *options, const char *name,
                                               const char *value);

/* Devices */

typedef struct offload_device offload_device;

typedef struct offload_device_info {
    const char *id;   /* "cpu", "gpu:0", "fpga:emu" */
    const char *kind; /* "cpu", "gpu" or "fpga" */
    const char *name;
    bool emulated, available;
    const char *reason; /* why it is not available; NULL if it is */
    /* The register blocks that a matrix product may name: "4x4". */
    size_t block_count;
    const char *const *blocks;
    const char *driver; /* of an open device: its versions, or empty; otherwise NULL */
    bool simulated;     /* cycle by cycle, as "fpga:sim" is; it is then `emulated` too */
} offload_device_info;

/* `name` is "auto" (here the cpu, since no work is known), "cpu", "gpu", "fpga", or a device's id.
 */
OFFLOAD_API offload_status offload_device_open(const char *name, const offload_options *options,
                                               offload_device **device);
/* Handles made from it go on working, without its poll, until they are freed. */
OFFLOAD_API void offload_device_close(offload_device *device);
OFFLOAD_API const offload_device_info *offload_device_describe(const offload_device *device);
/* What a user should be told about the device (it is emulated; it has no compiler), or NULL. */
OFFLOAD_API const char *offload_device_notice(const offload_device *device);
/* Its budget of host memory in bytes: the option "memory", or the default. */
OFFLOAD_API uint64_t offload_device_memory_budget(const offload_device *device);

/* Runs on the calling thread. Returning false ends the call with OFFLOAD_STOPPED: its outputs are
 * undefined, and its handles still work. */
typedef bool offload_poll(void *context);
/* Has `poll` called between the chunks of the device's formulas, products and files; NULL for none.
 * Set it before preparing a product, which on the cpu is otherwise one chunk. */
OFFLOAD_API void offload_device_set_poll(offload_device *device, offload_poll *poll, void *context);

typedef struct offload_device_list offload_device_list;

/* Every device, and an unavailable one for each kind that is missing, to say why. */
OFFLOAD_API offload_status offload_device_list_create(offload_device_list **list);
OFFLOAD_API void offload_device_list_free(offload_device_list *list);
OFFLOAD_API size_t offload_device_list_count(const offload_device_list *list);
/* NULL past the last. */
OFFLOAD_API const offload_device_info *offload_device_list_get(const offload_device_list *list,
                                                               size_t index);

/* Formulas on the caller's arrays */

#define OFFLOAD_MAX_RANK 8

/* Results have any type but float16. */
typedef enum offload_dtype {
    OFFLOAD_BOOL,
    OFFLOAD_INT64,
    OFFLOAD_FLOAT32,
    OFFLOAD_FLOAT64,
    OFFLOAD_COMPLEX64,
    OFFLOAD_COMPLEX128,
    OFFLOAD_INT8,
    OFFLOAD_INT16,
    OFFLOAD_INT32,
    OFFLOAD_UINT8,
    OFFLOAD_UINT16,
    OFFLOAD_UINT32,
    OFFLOAD_UINT64,
    OFFLOAD_FLOAT16
} offload_dtype;

/* NumPy's name for the type and its size in bytes; NULL and 0 for no type. */
OFFLOAD_API const char *offload_dtype_name(offload_dtype dtype);
OFFLOAD_API size_t offload_dtype_size(offload_dtype dtype);

/* An array's name and form. Its elements are passed apart, so that one description serves many. */
typedef struct offload_array {
    const char *name;
    offload_dtype dtype;
    int rank;
    int64_t shape[OFFLOAD_MAX_RANK];
    const int64_t *strides; /* in bytes; NULL for C order */
    /* A single bool, integer, float64 or complex128 that never widens an array, like a Python
     * number. A narrow integer type only tells its bounds, which can make a formula faster. */
    bool constant;
} offload_array;

typedef struct offload_formula offload_formula;

/* Compiles `text` for inputs of these forms, which are copied. `outputs` names the values to
 * compute; if it is NULL, they are a bare last expression and every named value that is a single
 * number. Compiling the same text for other sizes reuses the kernels. */
OFFLOAD_API offload_status offload_formula_compile(offload_device *device, const char *text,
                                                   const offload_array *inputs, size_t input_count,
                                                   const char *const *outputs, size_t output_count,
                                                   offload_formula **formula);
/* The same, but a matrix that is computed from inputs in Fortran order may come in that order too,
 * which saves transposing. Its form then has strides, and it cannot be written to a kept array. */
OFFLOAD_API offload_status offload_formula_compile_any_order(
    offload_device *device, const char *text, const offload_array *inputs, size_t input_count,
    const char *const *outputs, size_t output_count, offload_formula **formula);
/* Only checks `text`. The formula cannot be run, and its outputs are all of its named values. */
OFFLOAD_API offload_status offload_formula_check(const char *text, const offload_array *inputs,
                                                 size_t input_count, offload_formula **formula);
/* For a formula in which an input is a size or an index, as n is in x[:n]. `values`, if not NULL,
 * has for each input a pointer to its one element, or NULL. Otherwise it is like the three above;
 * with no device, it only checks. */
OFFLOAD_API offload_status offload_formula_compile_for(
    offload_device *device, const char *text, const offload_array *inputs,
    const void *const *values, size_t input_count, const char *const *outputs, size_t output_count,
    bool any_order, offload_formula **formula);
/* False if the formula was compiled for another value of this input, and so cannot run with this
 * one. NULL stands for any value. */
OFFLOAD_API bool offload_formula_accepts(const offload_formula *formula, size_t input,
                                         const void *value);
OFFLOAD_API void offload_formula_free(offload_formula *formula);

/* Whether the last statement is a bare expression, whose value is named "result". */
OFFLOAD_API bool offload_formula_ends_in_expression(const offload_formula *formula);
OFFLOAD_API size_t offload_formula_output_count(const offload_formula *formula);
/* NULL past the last. */
OFFLOAD_API const offload_array *offload_formula_output(const offload_formula *formula,
                                                        size_t index);
/* Whether a later statement reads the output's last value, which is then a step on the way. */
OFFLOAD_API bool offload_formula_output_is_read(const offload_formula *formula, size_t index);

/* Takes each input's first element and room for each output, in C order unless its form has
 * strides. Outputs must not overlap inputs, except as below. The CPU works on the arrays where they
 * are. */
OFFLOAD_API offload_status offload_formula_run(offload_formula *formula, const void *const *inputs,
                                               void *const *outputs);

/* Whether a run may be given the same elements of the caller's as this output and this input. That
 * is so for elementwise formulas on the CPU. */
OFFLOAD_API bool offload_formula_may_overwrite(const offload_formula *formula, size_t output,
                                               size_t input);

/* What a formula's last run took. Kernel and transfer times come from the device's clock. */
typedef struct offload_counters {
    int passes;
    uint64_t bytes_to_device, bytes_from_device;
    double kernel_seconds, transfer_seconds;
    uint64_t launches; /* of kernels; 0 for a resumed product */
} offload_counters;

OFFLOAD_API const offload_counters *offload_formula_counters(const offload_formula *formula);

/* Formulas that a program builds a statement at a time, as a tracer does */

/* A call that fails leaves the graph as it was. */
typedef struct offload_graph offload_graph;

/* What a value's dtype does not tell about how it meets other values. */
typedef struct offload_traits {
    bool weak; /* made only of constants, masks and counts, and so never widens an array */
    /* The sum of two uint8 is an int64, but meets other types as a uint8. Read only of integers. */
    offload_dtype numpy_dtype;
    bool bounded; /* it is an integer, and lies from `low` to `high` */
    int64_t low, high;
} offload_traits;

typedef struct offload_type {
    offload_array form; /* with no name */
    offload_traits traits;
    bool is_selection; /* as x[mask] is: one length is unknown, and given as -1. It is no output */
    bool is_tuple;     /* or a list; then only `items` is set */
    size_t items;
} offload_type;

/* Where a statement came from. All its errors name this, also when it is compiled and run. */
typedef struct offload_place {
    const char *file;
    int line;
    const char *quote; /* what errors show instead of the statement; NULL to show that */
} offload_place;

OFFLOAD_API offload_status offload_graph_create(offload_graph **graph);
OFFLOAD_API void offload_graph_free(offload_graph *graph);
/* Adds the next input. `traits` is NULL, except to go on from a result of another formula as if the
 * two were one. The elements must then lie within its bounds, which no run checks. */
OFFLOAD_API offload_status offload_graph_input(offload_graph *graph, const offload_array *form,
                                               const offload_traits *traits);
/* Adds one or more assignments, and checks them at once. `place` is copied, and may be NULL. */
OFFLOAD_API offload_status offload_graph_add(offload_graph *graph, const char *statements,
                                             const offload_place *place);
/* The type of an assigned name, which is valid until the next call on the graph. */
OFFLOAD_API offload_status offload_graph_type(offload_graph *graph, const char *name,
                                              const offload_type **type);
/* Like offload_formula_compile, or its any_order form. The graph may then grow, or be freed. */
OFFLOAD_API offload_status offload_graph_compile(const offload_graph *graph, offload_device *device,
                                                 const char *const *outputs, size_t output_count,
                                                 bool any_order, offload_formula **formula);

/* Arrays that the library holds */

typedef struct offload_data offload_data;

/* Opens a file, "FILE:KEY" or "stack:PATTERN", which runs read a chunk at a time. Text and
 * gzipped files are unpacked now. `device` only lends its poll, and may be NULL. */
OFFLOAD_API offload_status offload_data_open(offload_device *device, const char *path,
                                             offload_data **data);
/* The same, with an input's settings as a job file has them: "{ header = false; }", or NULL. */
OFFLOAD_API offload_status offload_data_open_with(offload_device *device, const char *path,
                                                  const char *settings, offload_data **data);
/* Copies an array to the device, where it stays as the input or the output of its formulas and
 * products; NULL gives zeros. Beyond the option "device-memory", they are sent from the host. */
OFFLOAD_API offload_status offload_data_keep(offload_device *device, const offload_array *form,
                                             const void *elements, offload_data **data);
/* A run checks that its files are undamaged and did not change meanwhile, which may take as long as
 * reading them. Runs between these two calls leave that to the second, whose status then decides
 * whether their results count. `device` only lends its poll, and may be NULL. */
OFFLOAD_API offload_status offload_data_begin_reading(offload_data *data);
OFFLOAD_API offload_status offload_data_end_reading(offload_device *device, offload_data *data);
/* Writes the elements of a box, which starts at the index `first` and has the shape `count`: side
 * by side, in C order and in this machine's byte order. Any of the library's threads may call it,
 * several at once, but only during a call that was given the data. It must not use that call's
 * device. Returning false fails the call. */
typedef bool offload_box_reader(void *context, const int64_t *first, const int64_t *count,
                                void *elements);
/* An input that the caller reads, for use wherever an open file is taken. Its boxes are the cells
 * of a grid of the shape `chunk`, cut off at the array's edges. The form has no strides, and its
 * name, or NULL, is for errors. The form and the chunk are copied. */
OFFLOAD_API offload_status offload_data_from_reader(const offload_array *form, const int64_t *chunk,
                                                    offload_box_reader *read, void *context,
                                                    offload_data **data);
/* Replace and fetch all the elements of a kept array, in C order. */
OFFLOAD_API offload_status offload_data_write(offload_data *data, const void *elements);
OFFLOAD_API offload_status offload_data_read(offload_data *data, void *elements);
OFFLOAD_API void offload_data_free(offload_data *data);
/* Its dtype and shape. Copy it and give it a name, to compile a formula for it. */
OFFLOAD_API const offload_array *offload_data_form(const offload_data *data);
/* NULL unless it is a file in Fortran order. Put them in the copy of its form: the formula is then
 * laid out for that order, which is faster, and needed where it reshapes the array. */
OFFLOAD_API const int64_t *offload_data_strides(const offload_data *data);
/* The size on this axis of the chunks that are read whole: 1 if any part can be read by itself, and
 * 0 if there is no such axis. */
OFFLOAD_API int64_t offload_data_chunk_size(const offload_data *data, int axis);
/* The name of a table's column. NULL past the last, and where there is no header. */
OFFLOAD_API const char *offload_data_column(const offload_data *data, size_t index);
/* For your user: the lines of a table that were skipped, such as a title or units. Or NULL. */
OFFLOAD_API const char *offload_data_notice(const offload_data *data);

/* An input or an output of a run: `data`, or if that is NULL, the caller's `elements`. */
typedef struct offload_argument {
    offload_data *data;
    const void *elements;
    bool swapped; /* an input's elements are in the other byte order */
} offload_argument;

/* Like offload_formula_run. Data has the dtype and shape that the formula was compiled for. */
OFFLOAD_API offload_status offload_formula_run_with(offload_formula *formula,
                                                    const offload_argument *inputs,
                                                    const offload_argument *outputs);

/* For a formula whose shapes depend on its data, as that of bincount(x) does. These are like
 * offload_formula_compile_for and offload_formula_check, but first compute such lengths from the
 * arguments, on the device. */
OFFLOAD_API offload_status offload_formula_compile_with(
    offload_device *device, const char *text, const offload_array *inputs,
    const offload_argument *arguments, size_t input_count, const char *const *outputs,
    size_t output_count, bool any_order, offload_formula **formula);
OFFLOAD_API offload_status offload_formula_check_with(offload_device *device, const char *text,
                                                      const offload_array *inputs,
                                                      const offload_argument *arguments,
                                                      size_t input_count,
                                                      offload_formula **formula);
/* If so, a run fails with OFFLOAD_INVALID on data that needs other lengths. Compile it again with
 * that data. */
OFFLOAD_API bool offload_formula_depends_on_data(const offload_formula *formula);

/* Matrix products on the caller's arrays: C = activation(alpha * A·B + beta * bias) */

/* Of A and B. With the first three, the sums, the bias and C are float32; with the others, all have
 * that type. A complex number is its real part and then its imaginary part. */
typedef enum offload_precision {
    OFFLOAD_FP32,
    OFFLOAD_FP16,
    OFFLOAD_BF16,
    OFFLOAD_FP64, /* from here on, only for products */
    OFFLOAD_COMPLEX_FP32,
    OFFLOAD_COMPLEX_FP64
} offload_precision;

typedef enum offload_activation {
    OFFLOAD_ACTIVATION_NONE,
    OFFLOAD_ACTIVATION_RELU,
    OFFLOAD_ACTIVATION_TANH,
    OFFLOAD_ACTIVATION_SIGMOID,
    OFFLOAD_ACTIVATION_GELU,
    OFFLOAD_ACTIVATION_LEAKY_RELU
} offload_activation;

/* The shape of a bias, which is broadcast to C's. */
typedef enum offload_bias {
    OFFLOAD_BIAS_NONE,
    OFFLOAD_BIAS_SCALAR,
    OFFLOAD_BIAS_ROW,    /* 1 × n */
    OFFLOAD_BIAS_COLUMN, /* m × 1 */
    OFFLOAD_BIAS_MATRIX  /* m × n */
} offload_bias;

/* Start from offload_gemm_form_of. A matrix is stored as rows, each with its elements side by side.
 */
typedef struct offload_gemm_form {
    size_t size;     /* of this struct, so that later versions can add to it */
    int64_t m, n, k; /* A is m × k, and B is k × n; any may be 0 */
    /* Bytes from one row to the next; 0 if there are no gaps. */
    int64_t a_stride, b_stride, bias_stride, c_stride;
    float alpha, beta; /* with a beta of 0, the bias is not read */
    offload_bias bias;
    offload_activation activation;
    offload_precision precision;
    bool narrowed; /* A and B are stored in fp16 or bf16; otherwise as float32, and rounded to it */
    bool transpose_a, transpose_b; /* A is stored as k × m; B as n × k */
    bool constant_b;   /* every run has the same values in B, so they are packed or sent once */
    const char *block; /* one of the device's; NULL or "auto" for its own choice */
    /* From OFFLOAD_FP64 on, these replace alpha and beta unless they are NULL. Each is one number,
     * or for a complex product two. Only preparing reads them. */
    const double *wide_alpha, *wide_beta;
    double negative_slope; /* of OFFLOAD_ACTIVATION_LEAKY_RELU */
} offload_gemm_form;

/* The plain float32 product of these sizes. */
static inline offload_gemm_form offload_gemm_form_of(int64_t m, int64_t n, int64_t k)
{
    offload_gemm_form form;
    memset(&form, 0, sizeof form);
    form.size = sizeof form;
    form.m = m;
    form.n = n;
    form.k = k;
    form.alpha = form.beta = 1;
    form.negative_slope = 0.01;
    return form;
}

typedef struct offload_gemm offload_gemm;

typedef struct offload_gemm_info {
    const char *block; /* that does most of the work */
    double padding;    /* the share of the arithmetic that is spent on it */
    bool native;       /* the device multiplies in that precision, rather than only storing it */
} offload_gemm_info;

OFFLOAD_API offload_status offload_gemm_prepare(offload_device *device,
                                                const offload_gemm_form *form, offload_gemm **gemm);
OFFLOAD_API void offload_gemm_free(offload_gemm *gemm);
OFFLOAD_API const offload_gemm_info *offload_gemm_describe(const offload_gemm *gemm);

/* Takes each matrix's first element; one that is not read may be NULL. C overlaps no other, and
 * what it held does not matter. The CPU works on arrays in the form's precision where they are. */
OFFLOAD_API offload_status offload_gemm_run(offload_gemm *gemm, const void *a, const void *b,
                                            const void *bias, void *c);
/* The same, where any matrix may be an array that is kept on the product's device. That has the
 * shape in which the matrix is stored, but for axes of length 1, and the form's stride does not
 * apply. It has C's type. In a float32 product A and B may also be float16, or in a narrowed bf16
 * one uint16 bits; in the others, A, B and the bias may have any narrower type. Those three may
 * also be files, or come from offload_data_from_reader. They then have exactly the shape in which
 * the matrix is stored, and any type, which is complex only if C's is. */
OFFLOAD_API offload_status offload_gemm_run_with(offload_gemm *gemm, const offload_argument *a,
                                                 const offload_argument *b,
                                                 const offload_argument *bias,
                                                 const offload_argument *c);
/* What its last run took. */
OFFLOAD_API const offload_counters *offload_gemm_counters(const offload_gemm *gemm);

/* Events: what a job reports as it runs */

typedef struct offload_value {
    offload_array form; /* in C order; rank 0 for a single number */
    const void *data;
    bool mapped; /* `data` is a mapping of a file, because the array is large */
} offload_value;

/* The file that the * in an input's path matched. */
typedef struct offload_matched_file {
    const char *input, *name;
} offload_matched_file;

/* One matrix's results. */
typedef struct offload_result {
    int64_t round, matrix;
    size_t value_count;
    const offload_value *const *values;
    size_t file_count;
    const offload_matched_file *const *files;
    bool resumed;                              /* an earlier run computed it */
    const offload_device_info *earlier_device; /* of that run; NULL if the journal has lost it */
    /* Where devices or ranks shared the run that computed it; otherwise NULL and 0. */
    const offload_device_info *device;
    int process_rank;
    int parts; /* the devices that it was split among, that one first; 0 if it is resumed */
} offload_result;

/* What one of several devices did in a round. */
typedef struct offload_share {
    const offload_device_info *device;
    int process_rank;
    int64_t matrices, parts; /* whole ones, and parts of split ones */
    double seconds;          /* for which it was busy */
} offload_share;

/* A real, single-number result over the matrices of a round. */
typedef struct offload_summary {
    const char *name;
    double mean, standard_error; /* the error of one matrix is NaN */
} offload_summary;

typedef struct offload_round {
    int64_t round, matrices;
    int rank; /* with `shape`, of the round's largest input */
    int64_t shape[OFFLOAD_MAX_RANK];
    double seconds;       /* opening, reading, computing and saving; not compiling or reporting */
    uint64_t input_bytes; /* that all passes read, generated ones included */
    const offload_counters *counters;
    size_t summary_count;
    const offload_summary *const *summaries;
    int64_t resumed_matrices; /* they are in the summaries, but not in the time or the bytes */
    /* Where devices or ranks share the run: those that had work, and what they sent each other. */
    size_t share_count;
    const offload_share *const *shares;
    uint64_t bytes_exchanged;
} offload_round;

typedef struct offload_totals {
    double seconds;
    uint64_t peak_memory_bytes; /* resident, of the whole process */
    bool live;                  /* the next three are set only after a live stream */
    uint64_t frames;
    double p50_us, p99_us;  /* from a frame's arrival to its answer; NaN of no frames */
    int members, processes; /* the devices and the ranks that shared the job; otherwise 0 */
} offload_totals;

typedef struct offload_start {
    bool live;          /* the matrices are frames, from stdin or pushed */
    bool resumable;     /* if it stops, the option "resume" continues it */
    bool summary;       /* the job has print = "summary"; its events are the same either way */
    const char *output; /* the output folder, or NULL */
} offload_start;

typedef struct offload_progress {
    int64_t round, last_round;
    double share_done;   /* of the job's bytes, from 0 to 1 */
    double seconds_left; /* negative while unknown */
    const char *unit;    /* what `round` counts, if not rounds: "epoch"; or NULL */
} offload_progress;

/* A gemm job's result. */
typedef struct offload_product {
    int64_t m, n, k;
    const char *precision;
    bool native; /* as in offload_gemm_info, like the next two */
    const char *block;
    double padding;
    int64_t runs;
    /* The runs' median, from host memory to host memory, and their interquartile range over it,
     * which is NaN of one run. */
    double seconds, spread;
    double gflops, issued_gflops; /* without the arithmetic on padding, and with it */
    bool streamed; /* the matrices exceed the budget, so `seconds` includes reading and saving */
    const offload_counters *counters;  /* of one run; the times are medians */
    bool resumed;                      /* an earlier run computed it */
    const offload_device_info *device; /* that did */
    const double *samples;             /* the runs' seconds, in any order; NULL if it is resumed */
} offload_product;

/* One epoch of training. Losses are means over samples; an accuracy is a share of them, and NaN
 * where there are no classes. */
typedef struct offload_epoch {
    int64_t epoch, epochs, samples;
    double loss, accuracy; /* of the training batches, each before its step */
    double seconds;        /* training only */
    double mcps; /* millions of connections a second: weights × samples / seconds / 1e6 */
    double gflops;
    int cores;  /* that computed, on the cpu; otherwise 0 */
    double ghz; /* of those cores; 0 if unknown */
    const char *block;
    double padding; /* the share of the arithmetic that is spent on it */
    const char *precision;
    bool native; /* the device multiplies in that precision, rather than only storing it */
    bool tested;
    double test_loss, test_accuracy;
    bool scaled; /* the loss is scaled, and steps that overflow are skipped */
    double loss_scale;
    int64_t skipped_steps; /* in this epoch */
    bool resumed;          /* an earlier run trained it */
    int64_t launches; /* of kernels, in this run's steps on the reporting device; 0 if resumed */
    double test_r2, test_rmse; /* as in offload_regression */
} offload_epoch;

/* A number of outputs, and the measured speed of a layer's products with it. */
typedef struct offload_width {
    int64_t outputs;
    double gflops;
} offload_width;

/* How well one layer suits the device. */
typedef struct offload_layer {
    int64_t layer; /* from 1 */
    int64_t inputs, outputs;
    const char *block;
    double padding, gflops;
    /* The nearest smaller and larger widths that are clearly faster; 0 outputs if none is. */
    offload_width below, above;
} offload_layer;

/* A model on test data, where nothing is trained. */
typedef struct offload_test {
    int64_t rows;
    double loss, accuracy, seconds;
} offload_test;

/* How well a regression fits test data. Both are NaN for classes. */
typedef struct offload_regression {
    double r2;   /* the coefficient of determination, as a mean over the outputs */
    double rmse; /* the root of the mean square error, in the targets' units */
} offload_regression;

/* A whole file's predictions, or one record's of a live stream. */
typedef struct offload_prediction {
    int64_t rows;
    double seconds;
    const offload_value *values; /* the last layer's outputs for a record; NULL for a file */
    const char *const *labels;   /* a classifier's, for each row of a record; or NULL */
} offload_prediction;

/* A setting that a sweep varies. */
typedef struct offload_setting {
    const char *path, *text; /* "mlp.layers", "[1000, 64, 2]" */
    const void *parsed;      /* the library's own, for writing JSON */
} offload_setting;

/* One figure of a run; docs/sweeps.md lists their names. */
typedef struct offload_cell {
    const char *name;
    const char *text; /* NULL if it is a number */
    double number;
} offload_cell;

/* One run of a sweep. Until it ends, only `run` and the settings are known. */
typedef struct offload_row {
    int64_t run; /* from 1 */
    size_t setting_count;
    const offload_setting *const *settings;
    offload_status status;
    const char *reason;                /* why it failed; or NULL */
    const offload_device_info *device; /* NULL if it failed before one was open */
    size_t cell_count;
    const offload_cell *const *cells;
    bool resumed; /* an earlier sweep finished it */
} offload_row;

typedef struct offload_sweep {
    size_t row_count;
    const offload_row *const *rows; /* NULL until all have ended */
    int64_t fastest;                /* the run with the highest rate; 0 if none has one */
} offload_sweep;

/* What the cycle model gives a board for the round, product, epoch, test or predictions that were
 * just emulated. It is an estimate, never a measurement. On a simulated device the kernels' cycles
 * are counted, and the rest is modelled; see docs/fpga.md. */
typedef struct offload_model {
    const char *platform, *board; /* "u250", "Alveo U250" */
    int rank;
    int64_t shape[OFFLOAD_MAX_RANK];
    double modelled_us; /* the sum of the next four */
    double launch_us, pcie_us, memory_us, compute_us;
    const char *bound; /* "launch", "pcie", "memory" or "compute" */
    int units;         /* the compute units that had work */
    uint64_t cycles;   /* of the kernels, added over those units */
    bool simulated;    /* the cycles were counted in the RTL, rather than modelled */
    bool inference;    /* it is of a test or of predictions */
    uint64_t frames;   /* of a live stream, which these figures are the sum of; otherwise 0 */
} offload_model;

/* One line of a self-test's report. */
typedef struct offload_finding {
    const char *section; /* "system", "conformance", "speed" or "summary" */
    const char *name;
    const char *verdict; /* "pass", "fail" or "skip"; NULL for a fact or a figure */
    double value, limit; /* a figure, or a check's error and the most allowed; NaN where none */
    const char *unit;    /* of a figure; or NULL */
    const char *detail;  /* a fact, or why a check failed or was skipped; or NULL */
    const char *line;    /* all of this for people, without a newline */
} offload_finding;

/* One size of a comparison: a round, a product, a training step, or one of them in a sweep. */
typedef struct offload_size {
    int64_t number;    /* from 1, in the order measured */
    const char *label; /* "512 x 512", with a sweep's settings */
    int64_t round;     /* 0 unless it is one */
    int rank;          /* with `shape`: the largest input's; m, n, k; or the batch and the layers */
    int64_t shape[OFFLOAD_MAX_RANK];
    double work;      /* of one sample */
    const char *unit; /* of work: "bytes" of inputs, or "flop" */
} offload_size;

/* One device at one size. A sample goes from inputs in host memory to results in host memory.
 * The times of a simulated device are those of its `offload_model`, and it has no set-up. */
typedef struct offload_latency {
    const offload_size *size;
    int64_t runs;
    const double *samples_us; /* each run's time, in the order taken */
    double p50_us, p99_us;
    double spread;     /* the interquartile range over the median; NaN of one run */
    double throughput; /* the size's work per second, at p50 */
    double setup_us;   /* compiling and allocating, once; it is in no sample */
    /* Medians, by the device's clock. They may overlap, and so exceed p50_us together. */
    double transfer_us, kernel_us;
    uint64_t bytes_to_device, bytes_from_device; /* in one sample */
    bool resident;                               /* the inputs stayed on the device */
    double max_error, tolerance;                 /* the error is infinite for a NaN on one side */
    bool agrees;
    const char *reference;    /* the id of the device whose results it was held against */
    const char *worst_result; /* the name of the one with max_error; NULL if they are equal */
    int place;                /* among the hardware at this size, from 1; 0 if emulated */
} offload_latency;

/* A device is faster than another at a size and at all larger ones, but not at the one before.
 * Only hardware has these. */
typedef struct offload_crossover {
    const char *device, *overtaken; /* ids */
    const offload_size *size;
} offload_crossover;

/* What a comparison comes to, at the largest size that its hardware ran. */
typedef struct offload_verdict {
    const char *fastest;    /* a device's id; NULL if no hardware ran */
    const char *bottleneck; /* "launch", "transfer", "kernel" or "host"; NULL if no hardware ran */
    const char *sentence;   /* for people: the bottleneck, and what would help */
    bool agrees;            /* every device did, at every size */
} offload_verdict;

/* What a job, or a part of it, would take on a device. Sizes are doubles, since a job may describe
 * more than 2^64 bytes. */
typedef struct offload_plan_figures {
    int passes;
    double bytes; /* that all passes read or generate, and that are saved */
    double bytes_to_device, bytes_from_device;
    double memory_bytes, device_memory_bytes; /* of data buffers, at the most */
    double disk_bytes;                        /* that are left in the output folder */
    double padding;                           /* the share of the arithmetic that is spent on it */
    double predicted_seconds;                 /* NaN of a refused job, or a live stream */
    /* "kernel", "reading", "transfer", "saving", "latency" or "host"; NULL where there is no work
     */
    const char *bound;
    bool chosen; /* among the plan's devices, for this part or for some part of the job */
} offload_plan_figures;

/* Its figures are of all `count` repeats together. */
typedef struct offload_plan_part {
    /* "round", "frame", "product", "epoch", "test", "prediction", "loading" or "saving" */
    const char *name;
    int64_t first, count; /* the number of the first round or epoch, and how many are alike */
    int64_t matrices;     /* in each round; otherwise 0 */
    int rank;             /* with `shape`: the largest input's; m, n, k; or samples and inputs */
    int64_t shape[OFFLOAD_MAX_RANK];
    offload_plan_figures figures;
} offload_plan_part;

typedef struct offload_plan {
    offload_plan_figures figures;
    double setup_seconds;   /* to open the device; they are in the predicted time */
    double compile_seconds; /* which are not, since only a kernel's first use takes them */
    const char *basis;      /* of the time: "sample", "tuning" or "defaults" */
    const char *refusal;    /* why the device would not run the job; or NULL */
    size_t part_count;
    const offload_plan_part *const *parts;
} offload_plan;

/* A device's measured speeds; docs/planning.md says what each is. NaN where it has none. */
typedef struct offload_rates {
    int threads; /* of the host */
    double setup_seconds, compile_seconds, launch_seconds, queued_seconds;
    /* Bytes a second. */
    double read_rate, save_rate, upload_rate, download_rate, memory_rate, generate_rate;
    double float32_rate, float64_rate; /* primitives on one element, a second */
    double gflops;                     /* of a large product in the device's memory */
} offload_rates;

/* One product, timed with each block that "auto" can take for it. */
typedef struct offload_block_timings {
    int64_t m, n, k;
    bool transpose_a, transpose_b;
    const char *precision;
    size_t block_count;
    const char *const *blocks; /* the first is what "auto" takes when it has no timings */
    const double *gflops;
    const char *chosen;
} offload_block_timings;

/* A job's schedule on one device, for people to read. A line that ends in a colon is a heading. */
typedef struct offload_steps {
    size_t line_count;
    const char *const *lines;
} offload_steps;

/* Later versions add kinds: ignore those that you do not know. */
typedef enum offload_event_kind {
    OFFLOAD_EVENT_START,    /* the job has passed its checks */
    OFFLOAD_EVENT_RESULT,   /* in order of round and matrix */
    OFFLOAD_EVENT_ROUND,    /* after the round's results */
    OFFLOAD_EVENT_DONE,     /* the last event of a run that succeeds */
    OFFLOAD_EVENT_ERROR,    /* the last event of a run that fails */
    OFFLOAD_EVENT_NOTICE,   /* something to tell the user */
    OFFLOAD_EVENT_PROGRESS, /* often, from the checks on: a chance to flush, or to stop */
    OFFLOAD_EVENT_DEVICE,   /* a line of a device listing, or a device of a comparison */
    OFFLOAD_EVENT_EPOCH,
    OFFLOAD_EVENT_LAYER, /* one for each layer, after training */
    OFFLOAD_EVENT_TEST,
    OFFLOAD_EVENT_PREDICT,
    OFFLOAD_EVENT_GEMM,
    OFFLOAD_EVENT_ROW,   /* a run of a sweep has ended, well or badly */
    OFFLOAD_EVENT_SWEEP, /* all of them have */
    OFFLOAD_EVENT_MODEL, /* after work on an emulated or simulated fpga */
    OFFLOAD_EVENT_SELFTEST,
    OFFLOAD_EVENT_LATENCY,   /* of a comparison, in order of size and device */
    OFFLOAD_EVENT_CROSSOVER, /* after all latencies */
    OFFLOAD_EVENT_VERDICT,   /* after the crossovers */
    OFFLOAD_EVENT_PLAN,      /* one for each device, and in a sweep for each run */
    OFFLOAD_EVENT_RATES,     /* of tuning, after each device's start */
    OFFLOAD_EVENT_BLOCKS,    /* after its rates */
    OFFLOAD_EVENT_STEPS      /* after the plans, for each device that does not refuse */
} offload_event_kind;

/* Of the members after `device`, only the one for the event's kind is set; but in a sweep, a run's
 * start and results also have `row` and `sweep`. */
typedef struct offload_event {
    offload_event_kind kind;
    const offload_device_info *device; /* NULL before it is open, and in a sweep's own events */
    const offload_result *result;
    const offload_round *round;
    const offload_totals *totals;
    const offload_error *error;
    const char *notice;
    const offload_start *start;
    const offload_progress *progress; /* NULL during the checks, and in a live stream */
    const offload_epoch *epoch;
    const offload_layer *layer;
    const offload_test *test;
    const offload_prediction *prediction;
    const offload_product *product;
    const offload_row *row;
    const offload_sweep *sweep;
    const offload_model *model;
    const offload_finding *finding;
    const offload_latency *latency;
    const offload_crossover *crossover;
    const offload_verdict *verdict;
    const offload_size *size; /* with a comparison's `model` */
    /* Why "auto" chose the device of a start or a round; otherwise NULL. */
    const char *reason;
    const offload_plan *plan;
    const offload_rates *rates;
    const offload_block_timings *block_timings;
    const offload_steps *steps;
    double test_r2, test_rmse; /* with `test`, as in offload_regression */
} offload_event;

/* Takes the next piece of some text. Returns false if it could not. */
typedef bool offload_writer(const char *bytes, size_t length, void *context);

/* Writes an event as one line of JSON with its newline, a few KiB at a time, without allocating. */
OFFLOAD_API offload_status offload_event_write_json(const offload_event *event,
                                                    offload_writer *writer, void *context);

/* Jobs */

typedef struct offload_job offload_job;

/* Reads a job file. Its syntax is checked now, its settings and inputs by offload_job_run. */
OFFLOAD_API offload_status offload_job_open(const char *path, offload_job **job);
/* A job of one round of one matrix. If `result_file` is not NULL, the value of the formula's
 * last statement is saved there: as HDF5 for "FILE.h5" or "FILE.h5:/KEY", and otherwise as .npy. */
OFFLOAD_API offload_status offload_job_from_formula(const char *text, const char *result_file,
                                                    offload_job **job);
OFFLOAD_API void offload_job_free(offload_job *job);

/* Gives the job's formula one more input: a file's path, or a number such as "2.0" or "1+2j". */
OFFLOAD_API offload_status offload_job_add_input(offload_job *job, const char *name,
                                                 const char *value);
/* Replaces or creates a setting, as --set does: ("rounds.count", "28"). */
OFFLOAD_API offload_status offload_job_set(offload_job *job, const char *path, const char *value);

/* Runs on the thread that runs the job. The event and all that it points to last until it returns.
 * Returning false ends the run with OFFLOAD_STOPPED and no further event. */
typedef bool offload_listener(const offload_event *event, void *context);

/* Checks the whole job, then runs it; it can be run again. Options win over the job's settings.
 * `listener` may be NULL. */
OFFLOAD_API offload_status offload_job_run(const offload_job *job, const offload_options *options,
                                           offload_listener *listener, void *context);

/* Times the job on every device, or on those that the option "device" lists, and holds their
 * results against the first's; see docs/compare.md. After the start event come a device event for
 * each, the latencies with any models, the crossovers and the verdict. OFFLOAD_DISAGREED follows a
 * verdict that does not agree. */
OFFLOAD_API offload_status offload_job_compare(const offload_job *job,
                                               const offload_options *options,
                                               offload_listener *listener, void *context);

/* For a run that cannot reach its listener, being stuck in a compiler or a driver, in a process
 * that is about to exit. Any other thread may call it. It writes results.csv with what is finished,
 * and the run stops if it ever finishes more. It does nothing to NULL, or to a job that is not
 * running. */
OFFLOAD_API void offload_job_abandon(offload_job *job);

/* Multilayer perceptrons on the caller's arrays */

typedef struct offload_mlp offload_mlp;

/* A setting of an mlp job, as --set takes it but without "mlp.": {"layers", "[784, 256, 10]"},
 * {"optimizer.rate", "0.01"}. Not `train`, `test`, `predict` or `epochs`, which are arguments. */
typedef struct offload_mlp_setting {
    const char *name, *value;
} offload_mlp_setting;

OFFLOAD_API offload_status offload_mlp_create(offload_device *device,
                                              const offload_mlp_setting *settings,
                                              size_t setting_count, offload_mlp **mlp);
/* Starts from a .safetensors or .onnx model. A safetensors file that offload did not write needs
 * "activation", and "order" where neither the names nor the shapes of its layers settle that. */
OFFLOAD_API offload_status offload_mlp_load(offload_device *device, const char *path,
                                            const offload_mlp_setting *settings,
                                            size_t setting_count, offload_mlp **mlp);
OFFLOAD_API void offload_mlp_free(offload_mlp *mlp);

/* One thing that a trained network does to each sample. */
typedef struct offload_mlp_step {
    /* "dense" multiplies by a matrix of outputs × inputs. "add", "multiply" and "divide" take a row
     * of one value, or of one for each number of a sample. The rest take none: an activation, as
     * the setting spells it, or at the end "softmax" or "log_softmax". */
    const char *operation;
    const char *name;   /* for errors, or NULL */
    const void *values; /* dense, in C order, and of a real floating-point type */
    offload_dtype dtype;
    int64_t rows, columns;
} offload_mlp_step;

typedef struct offload_mlp_source {
    const char *name; /* for errors, or NULL */
    const offload_mlp_step *steps;
    size_t step_count;
    /* What the outputs stand for, in ascending order: names or else numbers. There may be none. */
    const char *const *class_names;
    const int64_t *class_numbers;
    size_t class_count;
    bool gives_vector; /* see offload_mlp_info */
} offload_mlp_source;

/* Starts from a network that the caller holds, which is read only during the call. Its additions,
 * multiplications and divisions are folded into the layers in float64. */
OFFLOAD_API offload_status offload_mlp_import(offload_device *device,
                                              const offload_mlp_source *source,
                                              const offload_mlp_setting *settings,
                                              size_t setting_count, offload_mlp **mlp);

typedef struct offload_mlp_info {
    size_t layer_count;
    const int64_t *widths;          /* layer_count + 1 of them, from the inputs to the outputs */
    const char *activation, *loss;  /* as their settings name them; the first may be a JSON list */
    int64_t class_count;            /* that the outputs score, which is 2 for one sigmoid; or 0 */
    const char *const *class_names; /* NULL if the classes are only numbered */
    int64_t epochs;                 /* that this handle has trained */
    const char *const *input_names; /* of the table's columns that it was trained on, or NULL */
    const int64_t *class_numbers;   /* each class's label, ascending; NULL if they count from 0 */
    /* NULL, or for each input the text that sets it to 1, and "" where it takes a number. */
    const char *const *input_categories;
    int64_t table_columns; /* with those: the table's columns of inputs, used or not; else 0 */
    bool gives_vector;     /* its source gives its one output the shape (rows), and not (rows, 1) */
    const char *notice;    /* for the user: what was assumed in reading the weights; or NULL */
} offload_mlp_info;

/* Training changes it. */
OFFLOAD_API const offload_mlp_info *offload_mlp_describe(const offload_mlp *mlp);
/* Copies a distinct name for each input. A saved model finds a table's columns by them. */
OFFLOAD_API offload_status offload_mlp_name_inputs(offload_mlp *mlp, const char *const *names,
                                                   size_t count);

/* Before any training, copies a name for each class, in the order of their bytes. Labels are then
 * the places of these names. */
OFFLOAD_API offload_status offload_mlp_name_classes(offload_mlp *mlp, const char *const *names,
                                                    size_t count);

/* As offload_data_open_with, but gives a CSV table as the network's inputs, in float64: its columns
 * are found by name, text becomes an input for each category, and cells are NaN where "missing"
 * allows that. offload_data_notice tells of categories that training did not meet. */
OFFLOAD_API offload_status offload_mlp_open_table(offload_mlp *mlp, const char *path,
                                                  const char *settings, offload_data **data);
/* The same for the training table of a new network, which takes its names, its categories and its
 * number of inputs, as in a job, and starts from new weights. `categories` lists columns that hold
 * them whatever their cells look like. */
OFFLOAD_API offload_status offload_mlp_learn_table(offload_mlp *mlp, const char *path,
                                                   const char *settings,
                                                   const char *const *categories,
                                                   size_t category_count, offload_data **data);

/* Dense arrays in C order, which are read only during the call. Give labels or targets. */
typedef struct offload_samples {
    int64_t rows;
    const float *x;        /* rows × inputs, before the model's scaling */
    const int64_t *labels; /* a class for each row: any numbers, if there is one for each output */
    const float *targets; /* rows × outputs; for cross_entropy one-hot, or after sigmoids 0 to 1 */
} offload_samples;

/* Trains `epochs` more, continuing the optimizer and the shuffling, with the bits of a job. `test`
 * is scored after each epoch, and may be NULL. `listener` may be NULL; it gets each epoch's event,
 * after any notices of missing values, and may use the network but not train or free it. The
 * device's poll can stop within an epoch. However the call ends, the network is as its last whole
 * epoch left it. */
OFFLOAD_API offload_status offload_mlp_train(offload_mlp *mlp, const offload_samples *train,
                                             const offload_samples *test, int64_t epochs,
                                             offload_listener *listener, void *context);
OFFLOAD_API offload_status offload_mlp_test(offload_mlp *mlp, const offload_samples *samples,
                                            offload_test *result);
/* Of the last test that succeeded. */
OFFLOAD_API const offload_regression *offload_mlp_regression(const offload_mlp *mlp);
/* From rows × inputs to rows × outputs, after any final function. They must not overlap. After
 * creating or training, only the first call for one row and the first for several allocate. */
OFFLOAD_API offload_status offload_mlp_predict(offload_mlp *mlp, const float *x, int64_t rows,
                                               float *outputs);

/* Samples of any real type but OFFLOAD_BOOL, for the next three, which are otherwise like those
 * above. "standardize" takes the means off before it rounds to float32, so timestamps need these.
 */
typedef struct offload_typed_samples {
    int64_t rows;
    const void *x;
    const int64_t *labels;
    const void *targets;
    offload_dtype x_dtype, targets_dtype;
} offload_typed_samples;

OFFLOAD_API offload_status offload_mlp_train_typed(offload_mlp *mlp,
                                                   const offload_typed_samples *train,
                                                   const offload_typed_samples *test,
                                                   int64_t epochs, offload_listener *listener,
                                                   void *context);
OFFLOAD_API offload_status offload_mlp_test_typed(offload_mlp *mlp,
                                                  const offload_typed_samples *samples,
                                                  offload_test *result);
/* The same two, where `train_x`, `test_x` or `x`, unless it is NULL, is an open file of rows ×
 * inputs that takes the place of those samples' x. */
OFFLOAD_API offload_status offload_mlp_train_with(offload_mlp *mlp,
                                                  const offload_typed_samples *train,
                                                  offload_data *train_x,
                                                  const offload_typed_samples *test,
                                                  offload_data *test_x, int64_t epochs,
                                                  offload_listener *listener, void *context);
OFFLOAD_API offload_status offload_mlp_test_with(offload_mlp *mlp,
                                                 const offload_typed_samples *samples,
                                                 offload_data *x, offload_test *result);
OFFLOAD_API offload_status offload_mlp_predict_typed(offload_mlp *mlp, const void *x,
                                                     offload_dtype dtype, int64_t rows,
                                                     float *outputs);
/* Likewise, where either may be an array that is kept on the network's device, and stays there. A
 * kept x has its own dtype. Kept outputs are float32, are not x, and hold anything after a failure.
 */
OFFLOAD_API offload_status offload_mlp_predict_with(offload_mlp *mlp, const offload_argument *x,
                                                    offload_dtype dtype, int64_t rows,
                                                    const offload_argument *outputs);
/* Of the last prediction, with the weights if it had to send them. */
OFFLOAD_API const offload_counters *offload_mlp_counters(const offload_mlp *mlp);

/* Writes the model that a job would, without the optimizer's state. A file at `path` is replaced
 * only when the new one is whole and on the disk. */
OFFLOAD_API offload_status offload_mlp_save(const offload_mlp *mlp, const char *path);

/* Streams: a job whose live input, "-", is fed by the caller instead of stdin */

typedef struct offload_stream offload_stream;

/* Runs a copy of the job until it is ready for a frame. `listener` gets its events on a thread of
 * the library's, but only while the caller waits in one of these three functions. */
OFFLOAD_API offload_status offload_stream_open(const offload_job *job,
                                               const offload_options *options,
                                               offload_listener *listener, void *context,
                                               offload_stream **stream);
/* Returns once the listener has had the frame's results. The frame is in C order, and is not
 * copied. `form` may be NULL if the job gives the dtype and shape. A wrong form is only refused;
 * any other failure ends the job, and later calls repeat it. */
OFFLOAD_API offload_status offload_stream_push(offload_stream *stream, const offload_array *form,
                                               const void *elements);
/* Ends the job, with its round and done events, and frees the stream. Gives the job's status. */
OFFLOAD_API offload_status offload_stream_close(offload_stream *stream);

/* Sharing jobs among the processes that mpirun or srun started. Nothing else here touches MPI. */

typedef struct offload_cluster offload_cluster;

/* Every rank calls it, once. `task` is any text that says what this rank was asked to do, or NULL.
 * If the ranks' tasks differ, or there is no launcher, each gets a cluster of one. */
OFFLOAD_API offload_status offload_cluster_join(const char *task, offload_cluster **cluster);
/* Rank 0 leads. For NULL, the rank that a launcher gave this process, or 0; and a size of 1. */
OFFLOAD_API int offload_cluster_rank(const offload_cluster *cluster);
OFFLOAD_API int offload_cluster_size(const offload_cluster *cluster);
/* Makes offload_job_run share its job, which every rank must then run. The leader gets the events
 * and writes the output. The others' listeners are never called. */
OFFLOAD_API void offload_options_set_cluster(offload_options *options, offload_cluster *cluster);
/* Ends the job in hand, and any later one, with this error on the leader. From any thread. */
OFFLOAD_API void offload_cluster_fail(offload_cluster *cluster, const offload_error *why);
/* For a thread that calls it several times a second. It gives a failure that should have ended the
 * job seconds ago, so that some device or rank is stuck: call offload_job_abandon, and exit. */
OFFLOAD_API offload_status offload_cluster_check(offload_cluster *cluster);
/* Every rank calls it before offload_cluster_free. The others sleep until the leader does, and get
 * its `outcome`, such as an exit status. If that is 0, the leader hears of any rank's failure. */
OFFLOAD_API offload_status offload_cluster_finish(offload_cluster *cluster, int *outcome);
OFFLOAD_API void offload_cluster_free(offload_cluster *cluster);

/* Writes the source of the kernel for a rounds job's formula, without opening a device. `target` is
 * "opencl", for a GPU's. An FPGA needs none. */
OFFLOAD_API offload_status offload_job_emit(const offload_job *job, const char *target,
                                            offload_writer *writer, void *context);

/* Checks the job on each device, without running it or writing output, and sends what it would
 * take. The devices are those of the option "device", a comma list, or else all. It times a moment
 * of the job on the cpu. It fails as a run would if every device refuses the job. With the option
 * "steps" it sends the schedules too. */
OFFLOAD_API offload_status offload_job_plan(const offload_job *job, const offload_options *options,
                                            offload_listener *listener, void *context);

/* Measures the same devices, and keeps the figures in the cache for plans, for "auto" and for
 * products. `job` may be NULL; otherwise the blocks are timed on its products too. */
OFFLOAD_API offload_status offload_tune(const offload_job *job, const offload_options *options,
                                        offload_listener *listener, void *context);

/* Checks and times the device that the options name, and sends events as a job does. With the
 * option "out" it saves the report there. OFFLOAD_FAILED if any check fails. */
OFFLOAD_API offload_status offload_selftest(const offload_options *options,
                                            offload_listener *listener, void *context);

#ifdef __cplusplus
}
#endif

#endif
