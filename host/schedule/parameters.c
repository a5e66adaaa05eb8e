/* A stage's launch parameters for one matrix. */
#include "schedule/schedule.h"

#include "program/program.h"

static bool is_finite_as(Type type, double value)
{
    return isfinite(bits_to_double(type, bits_from_double(type, value)));
}

/* Whether the values' type can tell the bins apart, and can work out which one a value is in. */
static bool bins_fit_type(const BinEdges *edges, double width, const uint64_t *bounds)
{
    for (uint32_t i = 0; i < edges->count; i++) {
        if (!(bits_to_double(edges->type, bounds[i]) < bits_to_double(edges->type, bounds[i + 1])))
            return false;
    }
    return is_finite_as(edges->type, width) && is_finite_as(edges->type, edges->total / width);
}

static Status fill_edges(const BinEdges *edges, const uint64_t *scalars, uint64_t *parameters)
{
    const BinRange range =
        bin_range(scalars[edges->low], scalars[edges->high], edges->total, edges->type);
    const double low = range.low, high = range.high;
    if (!(low <= high) || !isfinite(high - low))
        return FAIL(STATUS_INVALID,
                    "a histogram's range came out as (%g, %g); give a finite range=(low, high)",
                    low, high);
    *parameters++ = bits_from_double(edges->type, low);
    *parameters++ = bins_per_unit(range);
    for (uint32_t i = 0; i <= edges->count; i++)
        parameters[i] = bin_edge(range, edges->first + i);
    if (!bins_fit_type(edges, high - low, parameters))
        return FAIL(
            STATUS_INVALID,
            "a histogram's range, (%.9g, %.9g), cannot be cut into %u bins in the type of its "
            "values; give fewer bins or another range, or shift or scale the values",
            low, high, edges->total);
    if (edges->first + edges->count == edges->total)
        parameters[edges->count] = bins_end(range);
    return STATUS_OK;
}

Status stage_fill_parameters(const Stage *stage, const uint64_t *scalars, uint64_t *parameters)
{
    for (size_t i = 0; i < stage->parameters.count; i++) {
        const Parameter *parameter = &stage->parameters.items[i];
        *parameters++ = parameter->is_scalar ? scalars[parameter->value] : parameter->value;
    }
    return stage->edges.count ? fill_edges(&stage->edges, scalars, parameters) : STATUS_OK;
}
