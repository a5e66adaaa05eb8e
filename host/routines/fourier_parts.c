/* Transforms as ordinary nodes: products with small DFT matrices, and programs between them. */
#include "routines/fourier_parts.h"

#include <math.h>

/* A product takes 8 operations on each element for each unit of its radix. About here they cost a
 * device as much as one more trip through its memory. */
#define LARGEST_RADIX 64
/* A larger matrix would lose accuracy, since a product adds its terms one after another. */
#define LARGEST_PRIME 256
/* Devices pad rows to a multiple of this. */
#define FULL_ROW 16
#define MOST_STAGES 54

NodeId fourier_stored(Graph *graph, NodeId x)
{
    const Node *value = graph_node(graph, x);
    Node node = node_new(NODE_STORED, value->dtype, false, &value->shape);
    node.arguments[0] = x;
    return graph_add(graph, node);
}

NodeId fourier_resized(Graph *graph, NodeId x, int axis, uint64_t length)
{
    Shape shape = graph_shape(graph, x);
    if (shape.dims[axis] >= length)
        return graph_slice(graph, x, axis, 0, length);
    shape.dims[axis] = length - shape.dims[axis];
    const NodeId zeros =
        graph_full(graph, &shape, graph_real(graph, 0), graph_node(graph, x)->dtype);
    return graph_concatenate(graph, (NodeId[]){x, zeros}, 2, axis);
}

/* exp(-2 pi i m / n) for integers m from 0 to n. They are brought within half a turn first, where
 * a float has the most places for them. */
static NodeId roots_of_unity(Graph *graph, NodeId m, uint64_t n, bool inverse, NodeId like)
{
    const DType real = dtype_of_part(graph_node(graph, like)->dtype);
    m = APPLY(graph, "where", APPLY(graph, "greater", m, graph_integer(graph, n / 2)),
              APPLY(graph, "subtract", m, graph_integer(graph, n)), m);
    const NodeId turns = APPLY(graph, "divide", graph_cast(graph, m, real, false),
                               graph_real(graph, inverse ? (double)n : -(double)n));
    return APPLY(graph, " phasor_of_turns", turns);
}

NodeId fourier_twiddles(Graph *graph, uint64_t rows, uint64_t columns, uint64_t period,
                        bool inverse, NodeId like)
{
    NodeId m = graph_outer(graph, graph_indices(graph, rows), graph_indices(graph, columns));
    if ((rows - 1) * (columns - 1) > period)
        m = APPLY(graph, "remainder", m, graph_integer(graph, period));
    return roots_of_unity(graph, m, period, inverse, like);
}

/* Bluestein's algorithm */

/* The squares of integers below the modulus, by digits that keep each step within int64. */
static NodeId square_modulo(Graph *graph, NodeId j, uint64_t modulus)
{
    const int bits = bit_length(modulus), digit_bits = 62 - bits;
    const NodeId divisor = graph_integer(graph, modulus);
    if (bits <= digit_bits)
        return APPLY(graph, "remainder", APPLY(graph, "multiply", j, j), divisor);
    const NodeId mask = graph_integer(graph, ((Int128)1 << digit_bits) - 1);
    NodeId square = graph_integer(graph, 0);
    for (int place = (bits - 1) / digit_bits * digit_bits; place >= 0; place -= digit_bits) {
        const NodeId digit = APPLY(graph, "bitwise_and", mask,
                                   APPLY(graph, "right_shift", j, graph_integer(graph, place)));
        square = APPLY(graph, "left_shift", square, graph_integer(graph, digit_bits));
        square = APPLY(graph, "add", square, APPLY(graph, "multiply", j, digit));
        square = APPLY(graph, "remainder", square, divisor);
    }
    return square;
}

/* With c[j] = exp(-pi i j^2 / n), the transform is c times the convolution of x c with conj(c). */
NodeId fourier_by_convolution(Graph *graph, NodeId x, bool inverse, Transform *transform)
{
    const uint64_t n = graph_shape(graph, x).dims[1], padded = fft_padded_length(n);
    const NodeId j = graph_insert_axes(graph, graph_indices(graph, n), 5);
    const NodeId chirp = fourier_stored(
        graph, roots_of_unity(graph, square_modulo(graph, j, 2 * n), 2 * n, inverse, x));
    const NodeId weights = APPLY(graph, "multiply", APPLY(graph, "conj", chirp),
                                 graph_real(graph, 1 / (double)padded));
    NodeId sides[] = {fourier_resized(graph, weights, 1, padded - (n - 1)),
                      graph_flip(graph, graph_slice(graph, weights, 1, 1, n - 1), ORDER(1))};
    const NodeId response = transform(graph, graph_concatenate(graph, sides, 2, 1), false);
    x = fourier_resized(graph, APPLY(graph, "multiply", x, chirp), 1, padded);
    x = transform(graph, APPLY(graph, "multiply", transform(graph, x, false), response), true);
    return APPLY(graph, "multiply", graph_slice(graph, x, 1, 0, n), chirp);
}

/* Stages */

typedef struct {
    int count;
    uint64_t radices[MOST_STAGES];
} Stages;

/* The next radix of n: a prime that needs a stage to itself, or else about an equal share among
 * the fewest stages. 0 if a factor is too large. */
static uint64_t choose_radix(uint64_t n)
{
    uint64_t rest = n, prime = 1;
    for (uint64_t factor = 2; factor <= LARGEST_PRIME; factor++) {
        for (; rest % factor == 0; rest /= factor)
            prime = factor;
    }
    if (rest > 1)
        return 0;
    if (prime > LARGEST_RADIX)
        return prime;
    int stages = 1;
    for (rest = n; rest > LARGEST_RADIX; rest = divide_up(rest, LARGEST_RADIX))
        stages++;
    uint64_t best = prime;
    double least = INFINITY;
    for (uint64_t radix = prime; radix <= LARGEST_RADIX; radix += prime) {
        const double share = pow((double)radix, stages) / (double)n;
        const double cost = fmax(share, 1 / share) * (radix % FULL_ROW ? 4 : 1);
        if (n % radix == 0 && cost <= least) {
            least = cost;
            best = radix;
        }
    }
    return stages == 1 ? n : best;
}

static bool choose_stages(uint64_t n, Stages *stages)
{
    for (stages->count = 0; n > 1; n /= stages->radices[stages->count++]) {
        if (!(stages->radices[stages->count] = choose_radix(n)))
            return false;
    }
    return true;
}

/* Multiplies the last axis by the DFT matrix. */
static NodeId multiply_rows(Graph *graph, NodeId x, uint64_t radix, bool inverse)
{
    const Shape shape = graph_shape(graph, x);
    const Node *view = graph_node(graph, x);
    if (view->kind != NODE_VIEW || !index_map_is_dense(&view->map))
        x = fourier_stored(graph, x);
    const NodeId rows = graph_with_shape(graph, x, SHAPE(shape_size(&shape) / radix, radix));
    return graph_matmul(graph, rows, fourier_twiddles(graph, radix, radix, radix, inverse, x));
}

/* Stockham's form of decimation in time. Each stage moves the slowest digit j of the input's index
 * to the last axis, where a product turns it into the next slower digit k of the frequency. With K
 * for the digits before that, a stage leaves (digits to come, K, lines, k). The twiddles of j and
 * (k, K) are the product of two small tables, which are stored so that no index crosses the bus at
 * the size of the data. */
NodeId fourier_by_products(Graph *graph, NodeId x, bool inverse)
{
    const Shape shape = graph_shape(graph, x);
    const uint64_t outer = shape.dims[0], n = shape.dims[1], inner = shape.dims[2];
    Stages stages = {0};
    if (graph->status != STATUS_OK || n <= 1)
        return x;
    if (!choose_stages(n, &stages))
        return fourier_by_convolution(graph, x, inverse, fourier_by_products);
    uint64_t last = stages.radices[0], done = 1, rest = n / last;
    x = graph_with_shape(graph, x, SHAPE(outer, last, rest, inner));
    x = multiply_rows(graph, graph_transpose(graph, x, ORDER(2, 0, 3, 1)), last, inverse);
    for (int i = 1; i < stages.count; done *= last, last = stages.radices[i++]) {
        const uint64_t radix = stages.radices[i];
        rest /= radix;
        x = graph_with_shape(graph, x, SHAPE(radix, rest, done, outer * inner, last));
        x = graph_transpose(graph, x, ORDER(1, 4, 2, 3, 0));
        NodeId twiddles =
            fourier_stored(graph, fourier_twiddles(graph, last, radix, last * radix, inverse, x));
        twiddles = graph_with_shape(graph, twiddles, SHAPE(last, 1, 1, radix));
        if (done > 1) {
            const NodeId fine = fourier_stored(
                graph, fourier_twiddles(graph, done, radix, done * last * radix, inverse, x));
            twiddles = APPLY(graph, "multiply", twiddles, graph_insert_axes(graph, fine, 2));
        }
        x = multiply_rows(graph, APPLY(graph, "multiply", x, twiddles), radix, inverse);
    }
    x = graph_with_shape(graph, x, SHAPE(done, outer, inner, last));
    return graph_with_shape(graph, graph_transpose(graph, x, ORDER(1, 3, 0, 2)), &shape);
}
