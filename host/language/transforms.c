/* The table of Fourier transforms and their helpers, and their arguments. */
#include "language/call.h"

#include "routines/fourier.h"

#include <inttypes.h>

/* A builtin's variant is an FftKind, with these. hfft is irfft of the conjugate, and ihfft the
 * conjugate of rfft, but each is scaled as the other direction is. */
enum { KIND_BITS = 3, HERMITIAN = 4, TWO_AXES = 8 };

static FftVariant read_variant(const Call *call)
{
    enum { BACKWARD, ORTHO, FORWARD };
    const int norm =
        call_choice(call, "norm", (const char *const[]){"backward", "ortho", "forward", NULL});
    FftVariant variant = {(FftKind)(call->builtin->variant & KIND_BITS), FFT_UNSCALED, false};
    const bool is_backward = fft_is_inverse(variant) != !!(call->builtin->variant & HERMITIAN);
    if (norm == ORTHO)
        variant.scaling = FFT_OVER_ROOT;
    else if (norm == (is_backward ? BACKWARD : FORWARD))
        variant.scaling = FFT_OVER_LENGTH;
    return variant;
}

static int64_t usual_length(const Shape *shape, int axis, FftKind kind)
{
    const int64_t length = (int64_t)shape->dims[axis];
    return kind == FFT_TO_REAL ? 2 * (length - 1) : length;
}

static NodeId transform(Graph *graph, NodeId x, int axis, int64_t length, FftVariant variant)
{
    if (length < 1)
        return graph_fail(graph,
                          "a transform needs at least one point, but would have %" PRId64
                          " along axis %d; give a length",
                          length, axis);
    if (variant.kind == FFT_FROM_REAL && dtype_is_complex(graph_node(graph, x)->dtype))
        return graph_fail(graph, "%s does not take complex values; give it .real, or use fft",
                          graph->call);
    return graph_fourier(graph, x, axis, (uint64_t)length, variant);
}

static NodeId resolve_one_axis(Call *call)
{
    Graph *graph = call->graph;
    const FftVariant variant = read_variant(call);
    const bool conjugates = call->builtin->variant & HERMITIAN;
    NodeId x = call_value(call, "a");
    const Shape shape = graph_shape(graph, x);
    const int axis = graph_axis(graph, call_integer(call, "axis", -1), shape.rank);
    const int64_t length = call_integer(call, "n", usual_length(&shape, axis, variant.kind));
    if (conjugates && dtype_is_complex(graph_node(graph, x)->dtype))
        x = APPLY(graph, "conj", x);
    x = transform(graph, x, axis, length, variant);
    return conjugates && variant.kind == FFT_FROM_REAL ? APPLY(graph, "conj", x) : x;
}

static Integers last_axes(int count)
{
    Integers axes = {count, {0}};
    for (int i = 0; i < count; i++)
        axes.items[i] = i - count;
    return axes;
}

/* In NumPy's order, which matters where an axis comes twice: a real axis is the last that is named,
 * and is transformed first or last. */
static NodeId resolve_several_axes(Call *call)
{
    Graph *graph = call->graph;
    const FftVariant variant = read_variant(call);
    NodeId x = call_value(call, "a");
    const Shape shape = graph_shape(graph, x);
    Integers lengths, axes;
    const bool has_lengths = call_integers(call, "s", &lengths);
    const bool has_two = call->builtin->variant & TWO_AXES && !call_gives_none(call, "axes");
    if (!call_integers(call, "axes", &axes))
        axes = last_axes(has_two ? 2 : has_lengths ? lengths.count : shape.rank);
    if (has_lengths && lengths.count != axes.count)
        return graph_fail(graph, "`s` must have a length for each of the %d axes", axes.count);
    if (!axes.count && fft_is_real(variant))
        return graph_fail(graph, "a real transform needs at least one axis");
    for (int step = 0; step < axes.count && graph->status == STATUS_OK; step++) {
        const int i = variant.kind == FFT_TO_REAL ? step : axes.count - 1 - step;
        const int axis = graph_axis(graph, axes.items[i], shape.rank);
        FftVariant own = variant;
        if (i < axes.count - 1)
            own.kind = fft_is_inverse(variant) ? FFT_INVERSE : FFT_FORWARD;
        const int64_t length = !has_lengths             ? usual_length(&shape, axis, own.kind)
                               : lengths.items[i] == -1 ? (int64_t)shape.dims[axis]
                                                        : lengths.items[i];
        x = transform(graph, x, axis, length, own);
    }
    return x;
}

/* The variant is the direction. */
static NodeId resolve_shift(Call *call)
{
    Graph *graph = call->graph;
    const NodeId x = call_value(call, "x");
    const Shape shape = graph_shape(graph, x);
    Integers axes;
    if (!call_integers(call, "axes", &axes))
        axes = last_axes(shape.rank);
    Integers shifts = axes;
    for (int i = 0; i < axes.count; i++) {
        const uint64_t length = shape.dims[graph_axis(graph, axes.items[i], shape.rank)];
        shifts.items[i] = call->builtin->variant * (int64_t)(length / 2);
    }
    return graph_roll(graph, x, &shifts, &axes);
}

static NodeId resolve_frequencies(Call *call)
{
    Graph *graph = call->graph;
    const int64_t n = call_integer(call, "n", 0);
    const DType dtype = call_dtype(call, DTYPE_FLOAT64);
    const NodeId given = call_value(call, "d"), count = graph_integer(graph, n);
    if (n < 1)
        return graph_fail(graph, "`n` must be at least 1, not %" PRId64, n);
    if (kind_of(dtype) != KIND_REAL)
        return graph_fail(graph, "frequencies are float64 or float32");
    const bool is_real = call->builtin->variant == FFT_FROM_REAL;
    NodeId k = graph_indices(graph, (uint64_t)(is_real ? n / 2 + 1 : n));
    if (!is_real)
        k = APPLY(graph, "where", APPLY(graph, "less", k, graph_integer(graph, n - n / 2)), k,
                  APPLY(graph, "subtract", k, count));
    const NodeId duration = given == NO_NODE ? count : APPLY(graph, "multiply", count, given);
    NodeId spacing = APPLY(graph, "divide", graph_real(graph, 1), duration);
    if (call_argument(call, "dtype"))
        spacing = graph_cast(graph, spacing, dtype, false);
    return APPLY(graph, "multiply", graph_cast(graph, k, dtype, false), spacing);
}

/* The last two are SciPy's, and change no value. */
#define ONE_AXIS                                                                                   \
    resolve_one_axis, 1,                                                                           \
    {                                                                                              \
        "a", "n", "axis", "norm", "out", "overwrite_x", "workers"                                  \
    }
#define SEVERAL_AXES                                                                               \
    resolve_several_axes, 1,                                                                       \
    {                                                                                              \
        "a", "s", "axes", "norm", "out", "overwrite_x", "workers"                                  \
    }

const Builtin transform_builtins[] = {
    {"fft.fft", ONE_AXIS, .variant = FFT_FORWARD},
    {"fft.ifft", ONE_AXIS, .variant = FFT_INVERSE},
    {"fft.rfft", ONE_AXIS, .variant = FFT_FROM_REAL},
    {"fft.irfft", ONE_AXIS, .variant = FFT_TO_REAL},
    {"fft.hfft", ONE_AXIS, .variant = FFT_TO_REAL | HERMITIAN},
    {"fft.ihfft", ONE_AXIS, .variant = FFT_FROM_REAL | HERMITIAN},
    {"fft.fft2", SEVERAL_AXES, .variant = FFT_FORWARD | TWO_AXES},
    {"fft.ifft2", SEVERAL_AXES, .variant = FFT_INVERSE | TWO_AXES},
    {"fft.rfft2", SEVERAL_AXES, .variant = FFT_FROM_REAL | TWO_AXES},
    {"fft.irfft2", SEVERAL_AXES, .variant = FFT_TO_REAL | TWO_AXES},
    {"fft.fftn", SEVERAL_AXES, .variant = FFT_FORWARD},
    {"fft.ifftn", SEVERAL_AXES, .variant = FFT_INVERSE},
    {"fft.rfftn", SEVERAL_AXES, .variant = FFT_FROM_REAL},
    {"fft.irfftn", SEVERAL_AXES, .variant = FFT_TO_REAL},
    {"fft.fftshift", resolve_shift, 1, {"x", "axes"}, .variant = 1},
    {"fft.ifftshift", resolve_shift, 1, {"x", "axes"}, .variant = -1},
    {"fft.fftfreq", resolve_frequencies, 1, {"n", "d", "dtype"}, .variant = FFT_FORWARD},
    {"fft.rfftfreq", resolve_frequencies, 1, {"n", "d", "dtype"}, .variant = FFT_FROM_REAL},
    {0},
};
