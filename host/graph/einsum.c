/* einsum: its subscripts, and the operands' contraction in pairs. */
#include "graph/arrays.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* An axis that ... stands for is spelt by its place, as a character below MAX_RANK. */
#define CHARACTERS 128
#define MAX_LABELS (52 + MAX_RANK)

/* A set. Labels are numbered as they first appear, which keeps the operands' axes in order. */
typedef uint64_t Labels;

typedef struct {
    NodeId node;
    int rank, of_axis[MAX_RANK];
    Labels labels; /* less those of axes of length 1, which broadcast */
} Factor;

typedef struct {
    Graph *graph;
    int label_count, spelling[MAX_LABELS], uses[MAX_LABELS];
    uint64_t lengths[MAX_LABELS];
    int count;
    Factor factors[EINSUM_MAX_OPERANDS], output;
} Einsum;

static Labels only(int label)
{
    return (Labels)1 << label;
}

static int find_label(const Einsum *e, int character)
{
    int label = 0;
    while (label < e->label_count && e->spelling[label] != character)
        label++;
    return label;
}

/* Spells out one term, with `spare` axes for its dots, and gives the number of axes. Past MAX_RANK,
 * it only counts. */
static int spell_term(Graph *graph, const char *term, int length, int spare, int *characters)
{
    int rank = 0, ellipses = 0;
    for (int i = 0; i < length; i++) {
        const char lower = (char)(term[i] | 0x20);
        if (lower >= 'a' && lower <= 'z') {
            characters[rank++ % MAX_RANK] = (unsigned char)term[i];
        } else if (string_starts_with(term + i, "...") && !ellipses++) {
            for (int place = MAX_RANK - spare; place < MAX_RANK; place++)
                characters[rank++ % MAX_RANK] = place;
            i += 2;
        } else if (term[i] != ' ') {
            graph_fail(graph, "`%.*s` may hold only letters, and ... once", length, term);
        }
    }
    return rank;
}

static void read_operand(Einsum *e, const char *term, int length, NodeId id)
{
    Graph *graph = e->graph;
    const Shape shape = graph_shape(graph, id);
    int characters[MAX_RANK] = {0};
    const int spare = shape.rank - spell_term(graph, term, length, 0, characters);
    if (spare < 0 || spell_term(graph, term, length, spare, characters) != shape.rank)
        graph_fail(graph,
                   "`%.*s` must have a letter for each axis of shape %s, or ... for the rest",
                   length, term, shape_text(&shape).text);
    Factor *factor = &e->factors[e->count++];
    *factor = (Factor){.node = id, .rank = shape.rank};
    for (int axis = 0; axis < shape.rank && graph->status == STATUS_OK; axis++) {
        const int label = factor->of_axis[axis] = find_label(e, characters[axis]);
        const uint64_t own = shape.dims[axis];
        if (label == e->label_count)
            e->spelling[e->label_count++] = characters[axis];
        if (!e->uses[label]++ || e->lengths[label] == 1)
            e->lengths[label] = own;
        uint64_t other = own == 1 ? 1 : e->lengths[label];
        for (int earlier = 0; earlier < axis; earlier++)
            other = factor->of_axis[earlier] == label ? shape.dims[earlier] : other;
        if (own != other)
            graph_fail(graph,
                       "axis %d of `%.*s`, of shape %s, must be of length %" PRIu64
                       " like the others with its label",
                       axis, length, term, shape_text(&shape).text, other);
        factor->labels |= own == 1 ? 0 : only(label);
    }
}

/* With no term, it has the axes of ... and then the letters that appear once, in ASCII's order. */
static void read_output(Einsum *e, const char *term)
{
    Graph *graph = e->graph;
    int characters[MAX_RANK] = {0}, rank = 0, spare = 0;
    for (int character = 0; character < CHARACTERS; character++) {
        const int label = find_label(e, character);
        spare += label < e->label_count && character < MAX_RANK;
        if (label < e->label_count && (character < MAX_RANK || e->uses[label] == 1))
            characters[rank++ % MAX_RANK] = character;
    }
    if (term)
        rank = spell_term(graph, term, (int)strlen(term), spare, characters);
    if (term && spare && !strstr(term, "..."))
        graph_fail(graph, "the output needs ... too, for the axes that it stands for");
    e->output.rank = graph_checked_shape(graph, &(Shape){rank, {0}}).rank;
    for (int axis = 0; axis < e->output.rank; axis++) {
        const int label = e->output.of_axis[axis] = find_label(e, characters[axis]);
        if (label == e->label_count || e->output.labels & only(label))
            graph_fail(graph, "the output may have `%c` once, and only if an operand has it",
                       characters[axis]);
        e->output.labels |= only(label);
    }
}

static double size_of(const Einsum *e, Labels labels)
{
    double size = 1;
    for (; labels; labels &= labels - 1)
        size *= (double)e->lengths[__builtin_ctzll(labels)];
    return size;
}

/* A factor, as yet without a node, whose axes have the labels of three sets in turn. */
static Factor ordered(const Einsum *e, Labels first, Labels second, Labels third)
{
    Factor factor = {.labels = first | second | third};
    const Shape rank = {__builtin_popcountll(factor.labels), {0}};
    if (graph_checked_shape(e->graph, &rank).rank != rank.rank)
        return (Factor){0};
    const Labels sets[] = {first, second, third};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        for (Labels rest = sets[i]; rest; rest &= rest - 1)
            factor.of_axis[factor.rank++] = __builtin_ctzll(rest);
    }
    return factor;
}

/* A view with the axes of `like`, of length 1 where x lacks one. A label that x repeats becomes its
 * diagonal. */
static NodeId arranged(const Einsum *e, const Factor *x, const Factor *like)
{
    const IndexMap source = index_map_dense(&graph_node(e->graph, x->node)->shape);
    IndexMap map = {.shape.rank = like->rank};
    for (int axis = 0; axis < like->rank; axis++) {
        const int label = like->of_axis[axis];
        map.shape.dims[axis] = x->labels & only(label) ? e->lengths[label] : 1;
        for (int own = 0; own < x->rank; own++)
            map.steps[axis] += x->of_axis[own] == label ? source.steps[own] : 0;
    }
    return e->graph->status == STATUS_OK ? graph_view(e->graph, x->node, &map) : 0;
}

/* Multiplies, by b unless that is NULL, and sums over the labels that are not kept. */
static Factor multiply_and_sum(const Einsum *e, const Factor *a, const Factor *b, Labels kept)
{
    const Factor all = ordered(e, a->labels | (b ? b->labels : 0), 0, 0);
    NodeId terms = arranged(e, a, &all);
    if (b)
        terms = APPLY(e->graph, "multiply", terms, arranged(e, b, &all));
    Axes summed = 0;
    for (int axis = 0; axis < all.rank; axis++)
        summed |= (Axes) !(kept & only(all.of_axis[axis])) << axis;
    Factor result = ordered(e, all.labels & kept, 0, 0);
    result.node = graph_sum_terms(e->graph, terms, summed);
    return result;
}

static NodeId as_matrices(const Einsum *e, const Factor *x, Labels batch, Labels rows,
                          Labels columns)
{
    const Factor order = ordered(e, batch, rows, columns);
    const Labels sets[] = {batch, rows, columns};
    Shape shape = {3, {1, 1, 1}};
    for (int i = 0; i < shape.rank; i++) {
        for (Labels rest = sets[i]; rest; rest &= rest - 1)
            shape.dims[i] *= e->lengths[__builtin_ctzll(rest)];
    }
    return graph_with_shape(e->graph, arranged(e, x, &order), &shape);
}

static Factor contract(const Einsum *e, const Factor *first, const Factor *second, Labels kept)
{
    const Factor a = multiply_and_sum(e, first, NULL, kept | second->labels);
    const Factor b = multiply_and_sum(e, second, NULL, kept | first->labels);
    const Labels batch = a.labels & b.labels & kept, summed = a.labels & b.labels & ~kept;
    const Labels rows = a.labels & ~b.labels, columns = b.labels & ~a.labels;
    if (!rows || !columns || !summed)
        return multiply_and_sum(e, &a, &b, kept);
    Factor result = ordered(e, batch, rows, columns);
    Shape shape = {result.rank, {0}};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = e->lengths[result.of_axis[axis]];
    const NodeId left = as_matrices(e, &a, batch, rows, summed);
    const NodeId product = graph_matmul(e->graph, left, as_matrices(e, &b, batch, summed, columns));
    result.node = graph_with_shape(e->graph, product, &shape);
    return result;
}

/* Takes the pair that frees the most elements, from those that share a label if any do. */
static void contract_best_pair(Einsum *e)
{
    Labels once = e->output.labels, twice = 0, thrice = 0, best_kept = 0;
    for (int i = 0; i < e->count; i++) {
        thrice |= twice & e->factors[i].labels;
        twice |= once & e->factors[i].labels;
        once |= e->factors[i].labels;
    }
    int first = 0, second = 1;
    double least = INFINITY;
    bool shares = false;
    for (int i = 0; i < e->count; i++) {
        for (int j = i + 1; j < e->count; j++) {
            const Labels a = e->factors[i].labels, b = e->factors[j].labels;
            const Labels kept = ((a ^ b) & twice) | (a & b & thrice);
            const double growth = size_of(e, kept) - size_of(e, a) - size_of(e, b);
            if (shares == ((a & b) != 0) ? growth >= least : shares)
                continue;
            first = i;
            second = j;
            least = growth;
            shares = a & b;
            best_kept = kept;
        }
    }
    e->factors[first] = contract(e, &e->factors[first], &e->factors[second], best_kept);
    e->factors[second] = e->factors[--e->count];
}

NodeId graph_einsum(Graph *graph, const char *subscripts, const NodeId *operands, int count)
{
    const char *arrow = strstr(subscripts, "->"), *end = arrow ? arrow : strchr(subscripts, '\0');
    int terms = 1;
    for (const char *at = subscripts; at < end; at++)
        terms += *at == ',';
    if (terms != count)
        return graph_fail(graph, "the subscripts are for %d operand%s, not %d", terms,
                          terms == 1 ? "" : "s", count);
    if (count > EINSUM_MAX_OPERANDS)
        return graph_fail(graph, "einsum takes at most %d operands", EINSUM_MAX_OPERANDS);
    Einsum e = {.graph = graph};
    const DType dtype = graph_common_type(graph, operands, count).dtype;
    for (const char *term = subscripts; e.count < count;) {
        const size_t length = min_u64(strcspn(term, ","), (size_t)(end - term));
        const NodeId x = operands[e.count];
        read_operand(&e, term, (int)length,
                     kind_of(dtype) < KIND_REAL ? graph_raise(graph, x, kind_of(dtype))
                                                : graph_promote(graph, x, dtype));
        term += length + 1;
    }
    read_output(&e, arrow ? arrow + 2 : NULL);
    while (e.count > 1 && graph->status == STATUS_OK)
        contract_best_pair(&e);
    if (graph->status != STATUS_OK)
        return 0;
    const Factor result = multiply_and_sum(&e, &e.factors[0], NULL, e.output.labels);
    return arranged(&e, &result, &e.output);
}
