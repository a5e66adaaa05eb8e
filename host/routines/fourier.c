/* Chooses a transform's form, by its shape alone. A device multiplies by small matrices. The cpu
 * runs a routine, on lines that are first cut in two if they are too long or too few for it. */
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

/* All n frequencies of real lines, from the first half. */
static NodeId whole_spectrum(Graph *graph, NodeId x, uint64_t n)
{
    const NodeId mirrored = graph_flip(graph, graph_slice(graph, x, 1, 1, n / 2), ORDER(1));
    NodeId halves[] = {graph_slice(graph, x, 1, 0, n - n / 2), APPLY(graph, "conj", mirrored)};
    return graph_concatenate(graph, halves, 2, 1);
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

/* The four-step form, on complex lines that are seen as matrices with `side` columns. The last
 * step gives the whole result, so it can stand for the portable form of the whole transform. */
static NodeId transform_in_two(Graph *graph, NodeId x, int axis, uint64_t side, FftVariant variant)
{
    const Shape given = graph_shape(graph, x);
    const NodeId portable = portable_form(graph, x, axis, given.dims[axis], variant);
    const Shape shape = graph_shape(graph, as_three_axes(graph, x, axis));
    const uint64_t outer = shape.dims[0], n = shape.dims[1], inner = shape.dims[2];
    const uint64_t rows = n / side;
    x = graph_with_shape(graph, x, SHAPE(outer, rows, side, inner));
    x = graph_swap_axes(graph, transform_lines(graph, x, 1, rows, variant), 1, 2);
    const NodeId twiddles = fourier_twiddles(graph, side, rows, n, fft_is_inverse(variant), x);
    x = fourier_stored(graph, APPLY(graph, "multiply", x, graph_insert_axes(graph, twiddles, 4)));
    x = graph_routine(graph, &routine, x, 1, fft_variant_number(variant),
                      graph_with_shape(graph, portable, SHAPE(outer, side, rows, inner)));
    return graph_with_shape(graph, x, &given);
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
    if (fits || folds)
        return graph_routine(graph, &routine, x, axis, fft_variant_number(folds ? folded : variant),
                             portable_form(graph, x, axis, n, variant));
    const uint64_t side = fft_short_side(n);
    if (side == 1)
        return through_complex(graph, x, axis, n, variant, transform_by_convolution);
    if (fft_is_real(variant))
        return through_complex(graph, x, axis, n, variant, transform_middle);
    return transform_in_two(graph, x, axis, side, variant);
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
