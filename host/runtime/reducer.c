#include "runtime/reducer.h"

#include <string.h>

static MergeFamily family_of(const Merger *merger)
{
    switch (merger->merge->reduction.statistic) {
    case STATISTIC_ARGMIN:
    case STATISTIC_ARGMAX: return FAMILY_INDEX;
    case STATISTIC_VARIANCE:
    case STATISTIC_DEVIATION: return FAMILY_SPREAD;
    case STATISTIC_PRODUCT:
        return type_is_float(merger->types[PARTIAL_VALUE]) ? FAMILY_PRODUCT : FAMILY_FOLD;
    default: return merger->merge->high_shift ? FAMILY_WIDE_SUM : FAMILY_FOLD;
    }
}

MergeForm reducer_form(const Merger *merger)
{
    const Merge *merge = merger->merge;
    const Statistic statistic = merge->reduction.statistic;
    const DType dtype = merger_dtype(merger);
    MergeForm form = {.elements = shape_extent(&merger->layout->shape, merge->reduction.axes),
                      .ddof = merge->reduction.ddof,
                      .family = (uint8_t)family_of(merger),
                      .fold = (uint8_t)statistic_fold(statistic),
                      .high_shift = (uint8_t)merge->high_shift,
                      .is_unsigned = merge->is_unsigned,
                      .skips_nan = merge->reduction.skips_nan,
                      .takes_mean = statistic == STATISTIC_MEAN,
                      .takes_root =
                          statistic == STATISTIC_ROOT_OF_SUM || statistic == STATISTIC_DEVIATION,
                      .result_kind = dtype == DTYPE_BOOL       ? RESULT_BOOL
                                     : dtype_is_integer(dtype) ? RESULT_INTEGER
                                                               : RESULT_FLOAT,
                      .part_size = (uint8_t)dtype_part_size(dtype),
                      .parts = dtype_is_complex(dtype) ? 2 : 1,
                      .may_overflow = family_of(merger) == FAMILY_WIDE_SUM && dtype == DTYPE_INT64};
    for (int kind = 0; kind < PARTIAL_KINDS; kind++) {
        form.partials |= (uint8_t)(merger_has_partial(merger, kind) << kind);
        form.types[kind] = (uint8_t)merger->types[kind];
    }
    return form;
}

/* From partial results to a state */

WIDE_VECTORS static void widen(Type type, const void *from, Cell *to, uint64_t count)
{
    if (type == TYPE_F32) {
        for (uint64_t i = 0; i < count; i++)
            to[i].real = ((const float *)from)[i];
    } else if (type == TYPE_I32) {
        for (uint64_t i = 0; i < count; i++)
            to[i].integer = (uint64_t)(int64_t)((const int32_t *)from)[i];
    } else {
        memcpy(to, from, count * sizeof *to);
    }
}

WIDE_VECTORS static void drop_signs(Cell *cells, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        cells[i].integer = (uint32_t)cells[i].integer;
}

WIDE_VECTORS static void unwrap_sums(Type type, int shift, Cell *restrict low, Cell *restrict high,
                                     uint64_t count)
{
    if (type == TYPE_I32) {
        for (uint64_t i = 0; i < count; i++)
            unwrap_sum(TYPE_I32, shift, &low[i].integer, &high[i].integer);
        return;
    }
    for (uint64_t i = 0; i < count; i++)
        unwrap_sum(TYPE_I64, shift, &low[i].integer, &high[i].integer);
}

WIDE_VECTORS static void normalize_scales(State state, uint64_t count)
{
    Cell *restrict scales = state.fields[PARTIAL_VALUE];
    Cell *restrict exponents = state.fields[PARTIAL_EXPONENT];
    for (uint64_t i = 0; i < count; i++)
        normalize_scale(&scales[i].integer, &exponents[i].integer);
}

static void place_indices(const Merger *merger, const Share *share, Cell *indices)
{
    const Layout *layout = merger->layout;
    for (uint64_t i = 0; i < share->count; i++)
        indices[i].integer =
            index_in_array(merger->merge->scope, (uint32_t)indices[i].integer, share->row,
                           share->column, layout->tile_columns, layout->columns);
}

WIDE_VECTORS static void centre_spreads(const Merger *merger, const Share *share, State state)
{
    Cell *restrict means = state.fields[PARTIAL_VALUE], *restrict counts =
                                                            state.fields[PARTIAL_COUNT];
    Cell *restrict squares = state.fields[PARTIAL_SECOND];
    const bool counted = merger_has_partial(merger, PARTIAL_COUNT);
    const uint64_t count = share->count;
    const double elements = (double)share->elements;
    for (uint64_t i = 0; i < count; i++)
        counts[i].real = counted ? (double)(int64_t)counts[i].integer : elements;
    for (uint64_t i = 0; i < count; i++)
        centre_spread(counts[i].real, &means[i].real, &squares[i].real);
}

void reducer_load(const Merger *merger, const Share *share, const void *const *partials,
                  State state)
{
    for (int kind = 0; kind < merger->fields; kind++) {
        if (merger_has_partial(merger, kind))
            widen(merger->types[kind], partials[kind], state.fields[kind], share->count);
    }
    const Merge *merge = merger->merge;
    const MergeFamily family = merger->form.family;
    if (merge->high_shift) {
        const PartialKind low = form_low_half(&merger->form);
        unwrap_sums(merger->types[low], merge->high_shift, state.fields[low],
                    state.fields[PARTIAL_SECOND], share->count);
    } else if (merge->is_unsigned && merger->form.fold == FOLD_SUM) {
        drop_signs(state.fields[PARTIAL_VALUE], share->count);
    } else if (family == FAMILY_INDEX) {
        place_indices(merger, share, state.fields[PARTIAL_SECOND]);
    } else if (family == FAMILY_SPREAD) {
        centre_spreads(merger, share, state);
    } else if (family == FAMILY_PRODUCT) {
        normalize_scales(state, share->count);
    }
}

/* Joining an earlier state into a later one */

/* GCC vectorises sums of cells only where it reaches their members through pointers. */
SCALAR void add_real(const double *earlier, double *later)
{
    *later += *earlier;
}

SCALAR void add_integer(const uint64_t *earlier, uint64_t *later)
{
    *later += *earlier;
}

WIDE_VECTORS static void join_folds(Fold fold, bool is_float, const Cell *restrict earlier,
                                    Cell *restrict later, uint64_t count)
{
    if (fold == FOLD_SUM && is_float) {
        for (uint64_t i = 0; i < count; i++)
            add_real(&earlier[i].real, &later[i].real);
        return;
    }
    if (fold == FOLD_SUM) {
        for (uint64_t i = 0; i < count; i++)
            add_integer(&earlier[i].integer, &later[i].integer);
        return;
    }
    for (uint64_t i = 0; i < count; i++)
        later[i] = join_cells(fold, is_float, earlier[i], later[i]);
}

/* After the halves have been added apart. */
WIDE_VECTORS static void carry(const Cell *restrict addend, const Cell *restrict low,
                               Cell *restrict high, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        high[i].integer += low[i].integer < addend[i].integer;
}

static void join_indices(const Merger *merger, State earlier, State later, uint64_t count)
{
    const bool is_float = type_is_float(merger->types[PARTIAL_VALUE]);
    for (uint64_t i = 0; i < count; i++) {
        const Cell value = earlier.fields[PARTIAL_VALUE][i];
        const Cell index = earlier.fields[PARTIAL_SECOND][i];
        if (extreme_wins(merger->form.fold, is_float, value, index.integer,
                         later.fields[PARTIAL_VALUE][i], later.fields[PARTIAL_SECOND][i].integer)) {
            later.fields[PARTIAL_VALUE][i] = value;
            later.fields[PARTIAL_SECOND][i] = index;
        }
    }
}

SCALAR SpreadState spread_at(const State *state, uint64_t i)
{
    return (SpreadState){
        state->fields[PARTIAL_VALUE][i].real, state->fields[PARTIAL_SECOND][i].real,
        state->fields[PARTIAL_COUNT][i].real, state->fields[PARTIAL_CENTRE][i].real};
}

WIDE_VECTORS static void join_spreads(State earlier, State later, uint64_t count)
{
    INDEPENDENT_ITERATIONS
    for (uint64_t i = 0; i < count; i++) {
        const SpreadState joined = join_spread_states(spread_at(&earlier, i), spread_at(&later, i));
        later.fields[PARTIAL_VALUE][i].real = joined.mean;
        later.fields[PARTIAL_SECOND][i].real = joined.squares;
        later.fields[PARTIAL_COUNT][i].real = joined.count;
        later.fields[PARTIAL_CENTRE][i].real = joined.centre;
    }
}

void reducer_join(const Merger *merger, State earlier, State later, uint64_t count)
{
    const MergeForm *form = &merger->form;
    if (form->family == FAMILY_INDEX) {
        join_indices(merger, earlier, later, count);
    } else if (form->family == FAMILY_SPREAD) {
        join_spreads(earlier, later, count);
    } else {
        for (int kind = 0; kind < merger->fields; kind++) {
            if (form_has(form, kind))
                join_folds(kind == PARTIAL_VALUE ? form->fold : FOLD_SUM,
                           type_is_float(merger->types[kind]), earlier.fields[kind],
                           later.fields[kind], count);
        }
        const PartialKind low = form_low_half(form);
        if (form->high_shift)
            carry(earlier.fields[low], later.fields[low], later.fields[PARTIAL_SECOND], count);
        else if (form->family == FAMILY_PRODUCT)
            normalize_scales(later, count);
    }
}

/* From a state to results */

/* In long double, so that a product that float64 can hold comes out exactly. Single precision
 * needs only the faster functions. */
static MergeResult finish_fraction(const MergeForm *form, MergeState state)
{
    const bool single = form->types[PARTIAL_VALUE] == TYPE_F32;
    const uint64_t exponent = state.fields[PARTIAL_EXPONENT].integer;
    const double scale = state.fields[PARTIAL_VALUE].real;
    const long double fraction = state.fields[PARTIAL_FRACTION].integer * 0x1p-64L;
    const long double size = scale * (single ? exp2((double)fraction) : exp2l(fraction));

    /* Within the angles' own error of a quarter turn, one part is 0. */
    const uint64_t turns = state.fields[PARTIAL_TURNS].integer;
    const uint64_t quarters = (turns + ((uint64_t)1 << 61)) >> 62;
    const long double angle = (int64_t)(turns - (quarters << 62)) * (M_PIl / 0x1p63L);
    const bool on_axis = fabsl(angle) < (single ? 0x1p-33L : 0x1p-60L) && !isnan(scale);
    const long double cosine = single ? cos((double)angle) : cosl(angle);
    const long double sine = single ? sin((double)angle) : sinl(angle);
    const double along = times_power_of_two((double)(size * cosine), exponent);
    const double aside = on_axis ? 0 : times_power_of_two((double)(size * sine), exponent);
    const double re[] = {along, 0 - aside, -along, aside}, im[] = {aside, along, 0 - aside, -along};
    return (MergeResult){.re = re[quarters], .im = im[quarters]};
}

static void store(size_t size, uint64_t bits, void *to, uint64_t i)
{
    switch (size) {
    case 1: memcpy((uint8_t *)to + i, &bits, 1); break;
    case 2: memcpy((uint16_t *)to + i, &bits, 2); break;
    case 4: memcpy((uint32_t *)to + i, &bits, 4); break;
    default: memcpy((uint64_t *)to + i, &bits, 8);
    }
}

/* The commonest results, which can be as many as the elements of a narrow matrix. False for others.
 */
WIDE_VECTORS static bool store_plainly(const Merger *merger, const Cell *values, uint64_t count,
                                       void *to)
{
    const MergeForm *form = &merger->form;
    const double divisor = form->takes_mean ? (double)form->elements : 1;
    const bool of_floats = type_is_float(merger->types[PARTIAL_VALUE]);
    if (merger->fields != 1 || form->takes_root)
        return false;
    if (of_floats && merger_dtype(merger) == DTYPE_FLOAT32) {
        for (uint64_t i = 0; i < count; i++)
            ((float *)to)[i] = narrowed_with_plain_nan(values[i].real / divisor);
    } else if (!of_floats && form->fold == FOLD_SUM && merger_dtype(merger) == DTYPE_FLOAT64) {
        for (uint64_t i = 0; i < count; i++)
            ((double *)to)[i] = with_plain_nan((double)(int64_t)values[i].integer / divisor);
    } else {
        return false;
    }
    return true;
}

bool reducer_holds_results(const Merger *merger)
{
    const MergeForm *form = &merger->form;
    return merger->fields == 1 && form->result_kind == RESULT_INTEGER &&
           form->part_size == sizeof(Cell) && form->fold == FOLD_SUM;
}

FLATTEN Status reducer_finish(const Merger *merger, State state, uint64_t count, void *to)
{
    const Merge *merge = merger->merge;
    const MergeForm form = merger->form;
    if (store_plainly(merger, state.fields[PARTIAL_VALUE], count, to))
        return STATUS_OK;
    for (uint64_t i = 0; i < count; i++) {
        MergeState own;
        for (int kind = 0; kind < PARTIAL_KINDS; kind++)
            own.fields[kind].integer = form_keeps(&form, kind) ? state.fields[kind][i].integer : 0;
        const MergeResult result =
            form_has_fraction(&form) ? finish_fraction(&form, own) : finish_state(&form, own);
        if (form.may_overflow && result.exceeds_int64)
            return node_report_fault(merge->graph, graph_node(merge->graph, merge->node),
                                     FAULT_OVERFLOW);
        store(form.part_size, result_bits(&form, result, 0), to, i * form.parts);
        if (form.parts == 2)
            store(form.part_size, result_bits(&form, result, 1), to, 2 * i + 1);
    }
    return STATUS_OK;
}
