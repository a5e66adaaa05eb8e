#include "mlp/missing.h"

#include "mlp/classes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

Missing missing_setting(const MlpSettings *settings, const DataSettings *data)
{
    if (data->missing)
        return data->missing;
    return settings->missing ? settings->missing : settings->train.missing;
}

Status model_require_fills(const Model *model)
{
    if (model->fills || (model->scaling.means && !model->scaling.is_folded))
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "there are missing values, and the model holds no means to fill them "
                "with; train it with missing = \"mean\", or set missing = \"drop\"");
}

enum { LACKS_INPUT = 1, LACKS_TARGET = 2 };

/* Adds `mark` to the rows that hold NaN. The inputs of one column of categories are one cell. */
static Status mark_rows(const Rows *rows, const Encoding *encoding, Poll poll, uint8_t mark,
                        uint8_t *marks, uint64_t *cells)
{
    if (!rows->has_missing)
        return STATUS_OK;
    const uint64_t width = rows->width;
    SCOPED(row_piece_free) RowPiece piece = {.rows = rows, .poll = poll};
    while (row_piece_next(&piece)) {
        for (uint64_t at = 0; at < piece.count * width; at++) {
            if (!isnan(piece.values[at]))
                continue;
            marks[piece.first + at / width] |= mark;
            *cells += encoding_starts_column(encoding, at % width);
        }
    }
    return piece.status;
}

static Status drop_rows(Dataset *dataset, const uint8_t *marks, uint8_t reasons)
{
    const uint64_t count = dataset->x.rows.count;
    uint64_t dropped = 0;
    for (uint64_t row = 0; row < count; row++)
        dropped += (marks[row] & reasons) != 0;
    if (dropped == count)
        return FAIL(STATUS_INVALID, "every row of %s has a missing %s", dataset->name,
                    reasons & LACKS_INPUT
                        ? "value; set missing = \"mean\", or leave out the emptiest columns"
                        : "target; give some");
    if (!dropped)
        return STATUS_OK;
    TRY(ALLOCATE(dataset->complete, count - dropped));
    for (uint64_t row = 0; row < count; row++) {
        if (!(marks[row] & reasons))
            dataset->complete[dataset->complete_count++] = row;
    }
    notice_begin(&dataset->notice, dataset->name);
    text_printf(&dataset->notice, "dropped %" PRIu64 " of %" PRIu64 " rows, for missing %s",
                dropped, count, reasons & LACKS_INPUT ? "values" : "targets");
    return STATUS_OK;
}

Status missing_find(Dataset *dataset, DataRole role, const Model *model, Poll poll)
{
    const uint64_t count = dataset->x.rows.count;
    if (!dataset->missing || !count)
        return STATUS_OK;
    SCOPED_MEMORY uint8_t *marks = NULL;
    TRY(ALLOCATE(marks, count));
    uint64_t cells = 0, rows = 0;
    TRY(mark_rows(&dataset->x.rows, &model->encoding, poll, LACKS_INPUT, marks, &cells));
    TRY(mark_rows(&dataset->y.rows, &(Encoding){0}, poll, LACKS_TARGET, marks, &(uint64_t){0}));
    for (uint64_t row = 0; row < count; row++) {
        rows += marks[row] & LACKS_INPUT;
        marks[row] |= dataset->classes && dataset->classes[row] == NO_LABEL ? LACKS_TARGET : 0;
    }
    const bool fills = dataset->missing == MISSING_MEAN;
    if (role != DATA_PREDICT)
        TRY(drop_rows(dataset, marks, fills ? LACKS_TARGET : LACKS_TARGET | LACKS_INPUT));
    if (cells && fills && role != DATA_TRAIN)
        TRY(model_require_fills(model));
    Text *notice = &dataset->notice;
    if (cells && (fills || role == DATA_PREDICT))
        notice_begin(notice, dataset->name);
    if (cells && fills)
        text_printf(notice,
                    "filled %" PRIu64 " missing cell%s in %" PRIu64
                    " row%s with the means of the training rows",
                    cells, cells == 1 ? "" : "s", rows, rows == 1 ? "" : "s");
    else if (cells && role == DATA_PREDICT)
        text_printf(notice,
                    "for missing values, %" PRIu64 " of %" PRIu64 " rows get NaN as their outputs",
                    rows, count);
    return text_status(notice);
}

static float scaled_fill(const Model *model, uint64_t input)
{
    const Scaling *scaling = &model->scaling;
    if (!model->fills)
        return 0;
    if (!scaling->means)
        return (float)model->fills[input] * scaling->factor;
    return (float)((model->fills[input] - scaling->means[input]) / scaling->deviations[input]);
}

void missing_fill(const Model *model, float *inputs, uint64_t rows, uint64_t stride)
{
    const uint64_t width = model->network.widths[0];
    for (uint64_t row = 0; row < rows; row++) {
        float *values = (float *)((char *)inputs + row * stride);
        if (all_finite(values, width))
            continue;
        for (uint64_t i = 0; i < width; i++)
            values[i] = isnan(values[i]) ? scaled_fill(model, i) : values[i];
    }
}
