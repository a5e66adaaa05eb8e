#include "mlp/standardize.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Until the end, the means hold the first row, the remainders the mean of the differences from it,
 * and the deviations a sum of squares. */
typedef struct {
    const Scaling *scaling;
    uint64_t rows_before; /* this visit */
} Measuring;

static Status take_centres(void *context, const RowPart *part)
{
    memcpy((double *)context + part->column, part->values, part->count * sizeof(double));
    return STATUS_OK;
}

/* Welford's method. */
static Status add_to_moments(void *context, const RowPart *part)
{
    const Measuring *measuring = context;
    const bool rounds = measuring->scaling->rounds_first;
    double *restrict means = measuring->scaling->remainders + part->column;
    double *restrict squares = measuring->scaling->deviations + part->column;
    const double share = 1 / (double)(measuring->rows_before + part->row + 1);
    for (size_t i = 0; i < part->count; i++) {
        const double value = rounds ? (float)part->values[i] : part->values[i];
        const double change = value - means[i];
        means[i] += change * share;
        squares[i] += change * (value - means[i]);
    }
    return STATUS_OK;
}

static void finish_column(const Scaling *scaling, uint64_t column, uint64_t count)
{
    const double centre = scaling->means[column], difference = scaling->remainders[column];
    const double deviation = sqrt(scaling->deviations[column] / (double)count);
    const double mean = centre + difference, taken = mean - centre;
    if (scaling->rounds_first) {
        scaling->means[column] = (float)mean;
        scaling->remainders[column] = 0;
        scaling->deviations[column] = isnormal((float)deviation) ? (float)deviation : 1;
        return;
    }
    scaling->means[column] = mean;
    scaling->remainders[column] = (centre - (mean - taken)) + (difference - taken); /* Knuth's */
    /* 0.3 and 0.1 + 0.2 are one constant, whose rounding errors must not be magnified. */
    const bool constant = deviation <= fmin(2 * DBL_EPSILON * fabs(mean), 1);
    scaling->deviations[column] = constant || !isnormal(deviation) ? 1 : deviation;
}

Status standardize_measure(const Rows *rows, const uint64_t *chosen, uint64_t count, Poll poll,
                           Scaling *scaling)
{
    const uint64_t step = rows_per_piece(rows->width);
    for (uint64_t i = 0; i < rows->width; i++)
        scaling->means[i] = scaling->remainders[i] = scaling->deviations[i] = 0;
    if (!scaling->rounds_first)
        TRY(rows_visit(rows, chosen ? *chosen : 0, 1, NULL, take_centres, scaling->means));
    for (uint64_t done = 0, length; done < count; done += length) {
        if (done % step == 0)
            TRY(poll_caller(poll));
        const uint64_t most = min_u64(step - done % step, count - done);
        length = chosen ? 1 : most;
        while (length < most && chosen[done + length] == chosen[done] + length)
            length++;
        TRY(rows_visit(rows, chosen ? chosen[done] : done, length, scaling->means, add_to_moments,
                       &(Measuring){scaling, done}));
    }
    for (uint64_t i = 0; i < rows->width; i++)
        finish_column(scaling, i, count);
    return STATUS_OK;
}

typedef struct {
    const Scaling *scaling;
    void *to;
    uint64_t stride;
} Standardizing;

static Status write_part(void *context, const RowPart *part)
{
    const Standardizing *work = context;
    const double *means = work->scaling->means + part->column;
    const double *remainders = work->scaling->remainders + part->column;
    const double *deviations = work->scaling->deviations + part->column;
    float *to = (float *)((char *)work->to + part->row * work->stride) + part->column;
    if (work->scaling->rounds_first) {
        for (size_t i = 0; i < part->count; i++)
            to[i] = ((float)part->values[i] - (float)means[i]) / (float)deviations[i];
    } else {
        for (size_t i = 0; i < part->count; i++)
            to[i] = (float)((part->values[i] - remainders[i]) / deviations[i]);
    }
    return STATUS_OK;
}

Status rows_read_scaled(const Rows *rows, uint64_t first, uint64_t count, const Scaling *scaling,
                        float *to, uint64_t stride)
{
    if (!scaling->means)
        return rows_read(rows, first, count, scaling->factor, to, stride);
    return rows_visit(rows, first, count, scaling->rounds_first ? NULL : scaling->means, write_part,
                      &(Standardizing){scaling, to, stride});
}
