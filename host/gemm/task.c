#include "gemm/task.h"

#include "graph/graph.h"
#include "io/chunked.h"

#include <complex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const gemm_precision_names[] = {"fp32",      "fp16",       "bf16", "fp64",
                                            "complex64", "complex128", NULL};
const char *const part_names[] = {"a", "b", "bias", "c"};

struct GemmGraph {
    Graph *graph;
    ProductOptions options;
    char block[64];
};

Precision task_precision(const GemmTask *task, Part part)
{
    if (task_is_complex(task))
        return task->precision == GEMM_COMPLEX64 ? PRECISION_FP32 : PRECISION_FP64;
    const Precision precision = (Precision)task->precision;
    return part <= PART_B ? precision : precision_of_sums(precision);
}

DType task_dtype(const GemmTask *task, Part part)
{
    if (task_is_complex(task))
        return task->precision == GEMM_COMPLEX64 ? DTYPE_COMPLEX64 : DTYPE_COMPLEX128;
    return precision_dtype(task_precision(task, part));
}

Shape task_shape(const GemmTask *task, Part part)
{
    const uint64_t rows = task->size[part == PART_B ? AXIS_K : AXIS_M];
    const uint64_t columns = task->size[part == PART_A ? AXIS_K : AXIS_N];
    return part <= PART_B && task->transposes[part] ? (Shape){2, {columns, rows}}
                                                    : (Shape){2, {rows, columns}};
}

GemmForm task_real_form(const GemmTask *task)
{
    const uint64_t parts = task_is_complex(task) ? 2 : 1;
    return (GemmForm){.m = task->size[AXIS_M],
                      .n = parts * task->size[AXIS_N],
                      .k = parts * task->size[AXIS_K],
                      .precision = task_precision(task, PART_A)};
}

double task_operations(const GemmTask *task)
{
    const GemmForm form = task_real_form(task);
    return 2 * (double)form.m * (double)form.n * (double)form.k;
}

Status task_check_activation(const GemmTask *task)
{
    if (task->activation == ACTIVATION_NONE || !task_is_complex(task))
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "the activation %s takes real numbers, and this product is %s; leave it out",
                activation_names[task->activation], gemm_precision_names[task->precision]);
}

Status task_check_block(const GemmTask *task)
{
    if (!task->block || task_is_fused(task))
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "blocks are for fp32, fp16 and bf16, and this product is %s; use the block "
                "\"auto\", or one of those precisions",
                gemm_precision_names[task->precision]);
}

/* The graph */

/* For a >= 0, the normal distribution's tail is exp(-a * a / 2) * P((5 - a) / (5 + a)) / (5 + a).
 * P is a Chebyshev interpolant, with a relative error of 5e-16. */
static NodeId normal_tail(Graph *graph, NodeId a)
{
    static const double fit[] = {
        1.4191921893580604e-10, -7.842796363635921e-10,  -1.322102962781694e-09,
        9.268659037027118e-09,  7.068045653980906e-09,   -6.740161179772032e-08,
        -3.87533092243584e-08,  4.334561019475754e-07,   3.337060350835977e-07,
        -2.768861633372941e-06, -3.979457180792049e-06,  1.6680843519640492e-05,
        4.976236467507681e-05,  -5.9375585163440916e-05, -0.0005448989774454366,
        -0.0007978694284287862, 0.002993376760347635,    0.02079506680331947,
        0.06911863870695671,    0.16502036617018967,     0.31353315667128584,
        0.49530561596998063,    0.6653825028900568,      0.769193049750063};
    const NodeId t = APPLY(graph, "reciprocal", APPLY(graph, "add", a, graph_real(graph, 5)));
    const NodeId u = APPLY(graph, "subtract", APPLY(graph, "multiply", t, graph_real(graph, 10)),
                           graph_real(graph, 1));
    NodeId sum = graph_real(graph, fit[0]);
    for (size_t i = 1; i < COUNT_OF(fit); i++)
        sum = APPLY(graph, "add", APPLY(graph, "multiply", sum, u), graph_real(graph, fit[i]));
    const NodeId exponent =
        APPLY(graph, "multiply", APPLY(graph, "square", a), graph_real(graph, -0.5));
    return APPLY(graph, "multiply", APPLY(graph, "exp", exponent),
                 APPLY(graph, "multiply", sum, t));
}

static NodeId activate(Graph *graph, const GemmTask *task, NodeId z)
{
    const Activation activation = task->activation;
    if (activation == ACTIVATION_NONE)
        return z;
    const NodeId zero = graph_real(graph, 0), one = graph_real(graph, 1);
    const NodeId is_negative = APPLY(graph, "less", z, zero), size = APPLY(graph, "abs", z);
    if (activation == ACTIVATION_RELU)
        return APPLY(graph, "where", is_negative, zero, z);
    if (activation == ACTIVATION_LEAKY_RELU)
        return APPLY(graph, "where", is_negative,
                     APPLY(graph, "multiply", z, graph_real(graph, task->negative_slope)), z);
    if (activation == ACTIVATION_TANH)
        return APPLY(graph, "tanh", z);
    if (activation == ACTIVATION_SIGMOID) {
        const NodeId e = APPLY(graph, "exp", APPLY(graph, "negative", size));
        return APPLY(graph, "divide", APPLY(graph, "where", is_negative, e, one),
                     APPLY(graph, "add", e, one));
    }
    const NodeId tail = normal_tail(graph, size);
    return APPLY(graph, "multiply", z,
                 APPLY(graph, "where", is_negative, tail, APPLY(graph, "subtract", one, tail)));
}

static NodeId scale(Graph *graph, double _Complex factor, NodeId x)
{
    const Literal literal = {cimag(factor) != 0 ? DTYPE_COMPLEX128 : DTYPE_FLOAT64,
                             .re = creal(factor), .im = cimag(factor)};
    return factor == 1 ? x : APPLY(graph, "multiply", graph_literal(graph, literal), x);
}

/* A and B as they multiply, and the bias with the shape of C. */
static NodeId operand(Graph *graph, const GemmTask *task, Part part)
{
    const Shape *stored = &task->matrices[part].shape, whole = task_shape(task, PART_C);
    IndexMap map = index_map_broadcast(stored, part == PART_BIAS ? &whole : stored);
    if (part != PART_BIAS && task->transposes[part])
        map = index_map_reverse_axes(&map);
    const NodeId node = graph_view(graph, graph_input(graph, part), &map);
    const bool is_converted_as_read =
        part == PART_BIAS ? task_is_fused(task) : !task_is_complex(task);
    return is_converted_as_read ? node : graph_convert(graph, node, task_dtype(task, part));
}

static NodeId add_nodes(GemmGraph *made, const GemmTask *task)
{
    Graph *graph = made->graph;
    const Shape shape = task_shape(task, PART_C);
    Node product = node_new(NODE_MATMUL, task_dtype(task, PART_C), false, &shape);
    product.arguments[PART_A] = operand(graph, task, PART_A);
    product.arguments[PART_B] = operand(graph, task, PART_B);
    const NodeId bias = task_touches(task, PART_BIAS) ? operand(graph, task, PART_BIAS) : NO_NODE;
    made->options = (ProductOptions){PRECISION_FP64, .alpha = 1};
    product.options = task_is_complex(task) ? NULL : &made->options;
    if (task_is_fused(task)) {
        snprintf(made->block, sizeof made->block, "%s", task->block ? task->block : "");
        made->options = (ProductOptions){(Precision)task->precision,       task->activation,
                                         (float)creal(task->alpha),        (float)creal(task->beta),
                                         task->block ? made->block : NULL, task->constant_b,
                                         (float)task->negative_slope};
        product.arguments[PART_BIAS] = bias;
        return graph_add(graph, product);
    }
    const NodeId z = scale(graph, task->alpha, graph_add(graph, product));
    return activate(graph, task,
                    bias == NO_NODE ? z : APPLY(graph, "add", z, scale(graph, task->beta, bias)));
}

/* A product step generates real operands as it reads them. Complex ones are a pass's work. */
static InputType input_type(const GemmTask *task, Part part)
{
    const Tensor *matrix = &task->matrices[part];
    InputType type = {part_names[part], INPUT_ARRAY,
                      matrix->dtype == DTYPE_BFLOAT16 ? DTYPE_FLOAT16 : matrix->dtype,
                      matrix->shape, .distribution = {-1, 1}};
    if (matrix->kind == STORAGE_RANDOM && task_is_complex(task))
        type.kind = INPUT_UNIFORM;
    tensor_steps(matrix, type.steps);
    type.chunk = tensor_chunk(matrix);
    return type;
}

static Status build_graph(GemmGraph *made, const GemmTask *task)
{
    static char text[] = "activation(alpha * a @ b + beta * bias)";
    static const SourceText source = {.text = text};
    const InputType inputs[PART_C] = {input_type(task, PART_A), input_type(task, PART_B),
                                      input_type(task, PART_BIAS)};
    TRY(graph_create(&source, inputs, PART_C, &made->graph));
    const Variable c = {{part_names[PART_C], task_dtype(task, PART_C), task_shape(task, PART_C)},
                        .node = add_nodes(made, task)};
    TRY(made->graph->status);
    return LIST_PUSH(made->graph->variables, c) ? STATUS_OK : FAIL_NO_MEMORY();
}

/* An empty sum is a sum of one zero, and the rest still applies. */
static GemmTask without_empty_sides(const GemmTask *task)
{
    static const double zero[2];
    GemmTask filled = *task;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        filled.size[axis] = task_is_empty(task) ? 1 : max_u64(task->size[axis], 1);
    filled.has_bias = task_touches(task, PART_BIAS);
    for (Part part = 0; part < PART_COUNT; part++) {
        if (!task_touches(task, part))
            filled.matrices[part] = (Tensor){.kind = STORAGE_HOST,
                                             .dtype = task_dtype(task, part),
                                             .shape = task_shape(&filled, part),
                                             .data = (void *)zero};
    }
    return filled;
}

Status gemm_prepare(PreparedGemm *gemm, Executor *executor, const GemmTask *task)
{
    const Device *device = executor_heap(executor)->device;
    const GemmTask filled = without_empty_sides(task);
    *gemm = (PreparedGemm){.is_empty = task_is_empty(task)};
    memcpy(gemm->matrices, filled.matrices, sizeof gemm->matrices);
    if (task_precision(task, PART_C) == PRECISION_FP64 && !device->has_float64)
        return FAIL(STATUS_INVALID,
                    "%s has no float64 arithmetic, and this product is %s; use the precision %s, "
                    "or another device, such as cpu",
                    device->info.id, gemm_precision_names[task->precision],
                    task_is_complex(task) ? "complex64" : "fp32");
    if (!(gemm->graph = calloc(1, sizeof *gemm->graph)))
        return FAIL_NO_MEMORY();
    TRY(build_graph(gemm->graph, &filled));
    TRY(computation_create(executor, gemm->graph->graph, &(size_t){0}, 1, &gemm->computation));
    gemm->plan = *computation_first_product(gemm->computation);
    const GemmForm form = task_real_form(task);
    gemm->padding = task_touches(task, PART_A) ? gemm_padding(&form, &gemm->plan) : 0;
    return computation_compile(gemm->computation);
}

void gemm_free(PreparedGemm *gemm)
{
    computation_destroy(gemm->computation);
    if (gemm->graph)
        graph_free(gemm->graph->graph);
    free(gemm->graph);
    *gemm = (PreparedGemm){0};
}
