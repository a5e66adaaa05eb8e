/* Chooses a transform's form, by its shape alone. A device multiplies by small matrices. The cpu
 * runs a routine, on lines that are first cut in two if they are too long for it. */
#include "routines/fourier_parts.h"

#include "graph/error_bound.h"
#include "graph/tolerance.h"

/* Fewer lines would leave most of a vector's lanes idle, so they are folded, if they are as long as
 * this. */
#define FEWEST_LINES 5
#define SHORTEST_FOLD 256
/* The errors of a strong tone gather in a few other places. They are within so many of its last
 * places. */
#define PEAK_ULPS 8

static NodeId bound_of_transform(Graph *graph, NodeId id, NodeId argument_bound);

static const Routine routine = {"fft", fft_prepare, fft_run, .error_bound = bound_of_transform};
static const Routine composite = {"fft", .error_bound = bound_of_transform};

static NodeId as_three_axes(Graph *graph, NodeId x, int axis)
{
    const Shape shape = graph_shape(graph, x);
    const Axes after = shape_all_axes(&shape) & ~((2U << axis) - 1);
    return graph_with_shape(graph, x,
                            SHAPE(shape_extent(&shape, (1U << axis) - 1), shape.dims[axis],
                                  shape_extent(&shape, after)));
}

static Shape result_shape(Shape shape, int axis, uint64_t n, FftVariant variant)
{
    shape.dims[axis] = variant.kind == FFT_FROM_REAL ? n / 2 + 1 : n;
    return shape;
}

static NodeId scaled(Graph *graph, NodeId x, double scale)
{
    if (scale == 1)
        return x;
    const NodeId factor = graph_real(graph, scale);
    if (!dtype_is_complex(graph_node(graph, x)->dtype))
        return APPLY(graph, "multiply", x, factor);
    return APPLY(graph, " make_complex", APPLY(graph, "multiply", APPLY(graph, "real", x), factor),
                 APPLY(graph, "multiply", APPLY(graph, "imag", x), factor));
}

/* All n frequencies of real lines, from the first half. Equal halves are joined as rows of their
 * own, since a device writes only whole rows in place. */
static NodeId whole_spectrum(Graph *graph, NodeId x, uint64_t n)
{
    Shape shape = graph_shape(graph, x);
    const NodeId mirrored = graph_flip(graph, graph_slice(graph, x, 1, 1, n / 2), ORDER(1));
    NodeId halves[] = {graph_slice(graph, x, 1, 0, n - n / 2), APPLY(graph, "conj", mirrored)};
    shape.dims[1] = n;
    return graph_with_shape(graph, (n % 2 ? graph_concatenate : graph_stack)(graph, halves, 2, 1),
                            &shape);
}

/* Any variant, through a complex transform that does not scale. */
static NodeId through_complex(Graph *graph, NodeId x, int axis, uint64_t n, FftVariant variant,
                              Transform *transform)
{
    const Shape shape = result_shape(graph_shape(graph, x), axis, n, variant);
    x = graph_raise(graph, as_three_axes(graph, x, axis), KIND_COMPLEX);
    if (variant.kind == FFT_TO_REAL)
        x = whole_spectrum(graph, x, n);
    if (graph->status != STATUS_OK)
        return 0;
    x = transform(graph, x, fft_is_inverse(variant));
    x = variant.kind == FFT_TO_REAL ? APPLY(graph, "real", x)
                                    : graph_slice(graph, x, 1, 0, shape.dims[axis]);
    return scaled(graph, graph_with_shape(graph, x, &shape), fft_scale(variant, n));
}

/* Arithmetic is stored first. It would otherwise be done in the order of the first stage, where a
 * device must copy every operand, and the host sends indices at the size of the data. */
static NodeId portable_form(Graph *graph, NodeId x, int axis, uint64_t n, FftVariant variant)
{
    const bool is_arithmetic = graph_node(graph, graph_viewed(graph, x))->kind == NODE_FUNCTION;
    return through_complex(graph, is_arithmetic ? fourier_stored(graph, x) : x, axis, n, variant,
                           fourier_by_products);
}

static NodeId transform_lines(Graph *graph, NodeId x, int axis, uint64_t n, FftVariant variant);

static NodeId transform_middle(Graph *graph, NodeId x, bool inverse)
{
    const FftVariant variant = {inverse ? FFT_INVERSE : FFT_FORWARD, FFT_UNSCALED, false};
    return transform_lines(graph, x, 1, graph_shape(graph, x).dims[1], variant);
}

static NodeId transform_by_convolution(Graph *graph, NodeId x, bool inverse)
{
    return fourier_by_convolution(graph, x, inverse, transform_middle);
}

/* The four-step form sees a line as a matrix, and its spectrum as one of the transposed shape. Of a
 * real line's, it needs only the left half. Arrays have the axes (outer, row, column, inner). */

/* That half, from the first half of the frequencies. */
static NodeId left_half(Graph *graph, NodeId x, uint64_t rows, uint64_t columns)
{
    const Shape shape = graph_shape(graph, x);
    const int64_t inner = (int64_t)shape.dims[2], row = (int64_t)columns * inner;
    const int64_t line = (int64_t)shape.dims[1] * inner;
    const IndexMap upper = {*SHAPE(shape.dims[0], rows - rows / 2, columns / 2 + 1, shape.dims[2]),
                            .steps = {line, row, inner, 1}};
    const IndexMap lower = {*SHAPE(shape.dims[0], rows / 2, columns / 2 + 1, shape.dims[2]),
                            (int64_t)(rows / 2) * row, .steps = {line, -row, -inner, 1}};
    NodeId parts[] = {graph_view(graph, x, &upper),
                      APPLY(graph, "conj", graph_view(graph, x, &lower))};
    return graph_concatenate(graph, parts, 2, 1);
}

/* The other way round. */
static NodeId first_half(Graph *graph, NodeId x, uint64_t rows, uint64_t columns)
{
    const Shape shape = graph_shape(graph, x);
    const uint64_t needed = rows / 2 + 1;
    const NodeId opposite =
        graph_flip(graph, graph_slice(graph, x, 2, 1, columns - shape.dims[2]), ORDER(1, 2));
    NodeId parts[] = {graph_slice(graph, x, 1, 0, needed),
                      APPLY(graph, "conj", graph_slice(graph, opposite, 1, 0, needed))};
    x = graph_with_shape(graph, graph_concatenate(graph, parts, 2, 2),
                         SHAPE(shape.dims[0], needed * columns, shape.dims[3]));
    return graph_slice(graph, x, 1, 0, rows * columns / 2 + 1);
}

/* `side` divides n. */
static NodeId transform_in_two(Graph *graph, NodeId x, int axis, uint64_t n, FftVariant variant,
                               uint64_t side)
{
    const Shape result = result_shape(graph_shape(graph, x), axis, n, variant);
    const bool inverse = fft_is_inverse(variant), to_real = variant.kind == FFT_TO_REAL;
    const FftVariant of_side = {inverse ? FFT_INVERSE : FFT_FORWARD, variant.scaling, false};
    const uint64_t other = n / side;
    x = as_three_axes(graph, x, axis);
    const Shape shape = graph_shape(graph, x);
    if (to_real) {
        x = transform_lines(graph, left_half(graph, x, side, other), 1, side, of_side);
    } else {
        x = graph_with_shape(graph, x, SHAPE(shape.dims[0], other, side, shape.dims[2]));
        x = transform_lines(graph, x, 1, other, variant);
    }
    x = graph_swap_axes(graph, x, 1, 2);
    if (graph->status != STATUS_OK)
        return 0;
    const Shape turned = graph_shape(graph, x);
    const NodeId twiddles = fourier_twiddles(graph, turned.dims[1], turned.dims[2], n, inverse, x);
    x = fourier_stored(graph, APPLY(graph, "multiply", x, graph_insert_axes(graph, twiddles, 4)));
    x = transform_lines(graph, x, 1, to_real ? other : side, to_real ? variant : of_side);
    if (variant.kind == FFT_FROM_REAL && graph->status == STATUS_OK)
        x = first_half(graph, x, side, other);
    return graph_with_shape(graph, x, &result);
}

/* x has elements, and the type and length that the variant takes. */
static NodeId transform_lines(Graph *graph, NodeId x, int axis, uint64_t n, FftVariant variant)
{
    const Shape shape = graph_shape(graph, as_three_axes(graph, x, axis));
    if (graph->status != STATUS_OK)
        return 0;
    const bool is_single = is_single_precision(graph_node(graph, x)->dtype);
    const uint64_t outer = shape.dims[0], inner = shape.dims[2];
    FftVariant folded = variant;
    folded.folds = true;
    const bool fits = fft_fits(n, variant, is_single);
    const bool is_few = (inner == 1 ? outer : inner) < FEWEST_LINES && n >= SHORTEST_FOLD;
    const bool folds = (is_few || (inner == 1 && !fits)) && fft_fits(n, folded, is_single);
    const NodeId portable = portable_form(graph, x, axis, n, variant);
    const int64_t number = fft_variant_number(folds ? folded : variant);
    if (fits || folds)
        return graph_routine(graph, &routine, x, axis, number, portable);
    const uint64_t side = fft_short_side(n);
    const NodeId on_host =
        side > 1 ? transform_in_two(graph, x, axis, n, variant, side)
                 : through_complex(graph, x, axis, n, variant, transform_by_convolution);
    return graph_routine_in_two_forms(graph, &composite, x, axis, number, portable, on_host);
}

NodeId graph_fourier(Graph *graph, NodeId x, int axis, uint64_t length, FftVariant variant)
{
    const bool is_single = is_single_precision(graph_node(graph, x)->dtype);
    const DType from =
        dtype_of(variant.kind == FFT_FROM_REAL ? KIND_REAL : KIND_COMPLEX, is_single);
    const DType to = dtype_of(variant.kind == FFT_TO_REAL ? KIND_REAL : KIND_COMPLEX, is_single);
    const Shape given = graph_shape(graph, x), shape = result_shape(given, axis, length, variant);
    graph_checked_shape(graph, &shape);
    if (graph->status != STATUS_OK)
        return 0;
    if (!shape_size(&given))
        return graph_full(graph, &shape, graph_real(graph, 0), to);
    x = fourier_resized(graph, graph_cast(graph, x, from, false), axis,
                        variant.kind == FFT_TO_REAL ? length / 2 + 1 : length);
    return transform_lines(graph, x, axis, length, variant);
}

/* The error bound */

static NodeId reduce_sizes(Graph *graph, const Reducer *reducer, NodeId x, Axes axes)
{
    const NodeId reduced = graph_reduce(graph, x, (Reduction){.reducer = reducer, .axes = axes});
    return graph_insert_axes(graph, reduced, axes);
}

/* The sum of a line's bounds would grow by the root of n with each transform, and soon allow
 * anything. So errors are taken to be either independent, or all of one sign, as those that a mean
 * leaves in x - mean(x) are. A line that is not finite may come out as any mix of NaN and infinity.
 */
static NodeId bound_of_transform(Graph *graph, NodeId id, NodeId argument_bound)
{
    const Node node = *graph_node(graph, id);
    const NodeId x = node.arguments[0];
    const int axis = node.lines.axis;
    FftVariant variant = fft_variant_of(node.lines.variant);
    variant.folds = false;
    const uint64_t n = max_u64(node.shape.dims[axis], graph_shape(graph, x).dims[axis]);
    const double tolerance = is_single_precision(node.dtype) ? SINGLE_TOLERANCE : DOUBLE_TOLERANCE;
    const double gain = fft_scale(variant, n) * (variant.kind == FFT_TO_REAL ? M_SQRT2 : 1);

    const NodeId own = bound_scaled(graph, APPLY(graph, "abs", in_double(graph, x)), tolerance);
    const NodeId all = bound_sum(graph, own, argument_bound);
    NodeId bound = bound_scaled(graph, reduce_sizes(graph, &reducer_norm, all, 1U << axis), gain);
    bound = APPLY(graph, "where", APPLY(graph, "isnan", bound), graph_real(graph, INFINITY), bound);
    if (argument_bound != NO_NODE) {
        const NodeId of_one_sign = graph_fourier(graph, argument_bound, axis, n, variant);
        bound = APPLY(graph, "fmax", bound, APPLY(graph, "abs", of_one_sign));
    }
    const NodeId peak =
        reduce_sizes(graph, &reducer_max, finite_size(graph, id), shape_all_axes(&node.shape));
    return bound_sum(graph, bound, bound_scaled(graph, peak, PEAK_ULPS * epsilon_of(node.dtype)));
}
