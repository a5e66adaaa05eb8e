#include "mlp/labels.h"

#include "io/number_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

Status label_check_whole(double label)
{
    if (label != floor(label))
        return FAIL(
            STATUS_INVALID,
            "is not the number of a class; correct it, or for regression set loss = \"mse\" "
            "with an output for each target");
    if (fabs(label) >= 0x1p53)
        return FAIL(STATUS_INVALID, "is out of range: the number of a class is below 2^53");
    return STATUS_OK;
}

static int ascending_i64(const void *a, const void *b)
{
    const int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

void append_numbers(Text *text, const Integers *numbers)
{
    enum { MOST_LISTED = 12 };
    for (size_t i = 0; i < min_u64(numbers->count, MOST_LISTED); i++)
        text_printf(text, "%s%" PRId64, i ? ", " : "", numbers->items[i]);
    text_append(text, numbers->count > MOST_LISTED ? ", ..." : "");
}

Status label_find_class(const Model *model, double label, int32_t *found)
{
    const Integers *numbers = &model->class_numbers;
    const uint64_t classes = network_classes(&model->network);
    const int64_t number = (int64_t)label;
    if (!numbers->count) {
        *found = (int32_t)number;
        if (number >= 0 && (uint64_t)number < classes)
            return STATUS_OK;
        return FAIL(STATUS_INVALID,
                    "is out of range: the last layer gives the classes 0 to %" PRIu64
                    "; correct it",
                    classes - 1);
    }
    const int64_t *at =
        bsearch(&number, numbers->items, numbers->count, sizeof number, ascending_i64);
    if (at) {
        *found = (int32_t)(at - numbers->items);
        return STATUS_OK;
    }
    SCOPED_TEXT list = {0};
    append_numbers(&list, numbers);
    return FAIL(STATUS_INVALID, "is not one of the model's classes (%s); correct it",
                text_string(&list));
}

static Status refuse_label(const Rows *rows, uint64_t row, double label)
{
    const bool whole = fabs(label) < 0x1p53 && label == floor(label);
    return FAIL(STATUS_INVALID, "%s, row %" PRIu64 " (from 0): the label %s %s", rows->array.path,
                row, (whole ? integer_text((int64_t)label) : real_text(label)).text,
                isnan(label) ? "is missing; " MISSING_REMEDY : error_last()->message);
}

Status labels_read(const Rows *rows, Missing missing, Poll poll, double **labels)
{
    enum { STEP = 4096 };
    TRY(ALLOCATE(*labels, rows->count));
    for (uint64_t row = 0; row < rows->count; row++) {
        double *label = *labels + row;
        if (row % STEP == 0) {
            TRY(poll_caller(poll));
            TRY(rows_read_doubles(rows, row, min_u64(STEP, rows->count - row), label));
        }
        if (isnan(*label) ? !missing : label_check_whole(*label) != STATUS_OK)
            return refuse_label(rows, row, *label);
    }
    return STATUS_OK;
}

Status labels_to_classes(const Rows *rows, const double *labels, const Model *model,
                         int32_t *classes)
{
    for (uint64_t row = 0; row < rows->count; row++) {
        if (isnan(labels[row]))
            classes[row] = NO_LABEL;
        else if (label_find_class(model, labels[row], &classes[row]) != STATUS_OK)
            return refuse_label(rows, row, labels[row]);
    }
    return STATUS_OK;
}

static void keep_distinct(Integers *numbers)
{
    qsort(numbers->items, numbers->count, sizeof *numbers->items, ascending_i64);
    size_t kept = 0;
    for (size_t i = 0; i < numbers->count; i++) {
        if (!kept || numbers->items[i] != numbers->items[kept - 1])
            numbers->items[kept++] = numbers->items[i];
    }
    numbers->count = kept;
}

Status labels_find_numbers(const double *labels, uint64_t count, uint64_t wanted, Integers *numbers)
{
    double low = INFINITY, high = -INFINITY;
    for (uint64_t row = 0; row < count; row++) {
        low = fmin(low, labels[row]);
        high = fmax(high, labels[row]);
    }
    if (low >= 0 && high < (double)wanted)
        return STATUS_OK;
    if (high - low + 1 == (double)wanted) {
        for (uint64_t i = 0; i < wanted; i++)
            TRY(LIST_ADD(*numbers, (int64_t)low + (int64_t)i));
        return STATUS_OK;
    }
    /* Repeats go whenever the list has doubled, so few classes take little time and memory. */
    for (uint64_t row = 0, limit = 1024; row < count; row++) {
        if (!isnan(labels[row]))
            TRY(LIST_ADD(*numbers, (int64_t)labels[row]));
        if (numbers->count == limit) {
            keep_distinct(numbers);
            limit = max_u64(limit, 2 * numbers->count);
        }
    }
    keep_distinct(numbers);
    return STATUS_OK;
}

static Status class_of_one_hot(const Rows *rows, uint64_t row, const float *values, int32_t *label)
{
    uint64_t ones = 0, zeros = 0;
    for (uint64_t i = 0; i < rows->width; i++) {
        ones += values[i] == 1;
        zeros += values[i] == 0;
        *label = values[i] == 1 ? (int32_t)i : *label;
    }
    if (!all_finite(values, rows->width))
        *label = NO_LABEL;
    else if (ones != 1 || zeros != rows->width - 1)
        return FAIL(STATUS_INVALID,
                    "%s, row %" PRIu64 " (from 0): the targets are not one-hot; give each row a "
                    "single 1 among zeros, or for regression set loss = \"mse\"",
                    rows->array.path, row);
    return STATUS_OK;
}

Status labels_read_one_hot(const Rows *rows, Missing missing, Poll poll, int32_t *classes)
{
    const uint64_t width = rows->width;
    SCOPED(row_piece_free) RowPiece piece = {.rows = rows, .poll = poll};
    while (row_piece_next(&piece)) {
        TRY(rows_check_finite(rows->array.path, piece.values, piece.first, piece.count, width,
                              missing));
        for (uint64_t i = 0, row = piece.first; i < piece.count; i++, row++)
            TRY(class_of_one_hot(rows, row, piece.values + i * width, &classes[row]));
    }
    return piece.status;
}

Status labels_check_probabilities(const Rows *rows, const char *path, Poll poll)
{
    SCOPED(row_piece_free) RowPiece piece = {.rows = rows, .poll = poll};
    while (row_piece_next(&piece)) {
        for (uint64_t i = 0; i < piece.count * rows->width; i++) {
            if (piece.values[i] < 0 || piece.values[i] > 1)
                return FAIL(STATUS_INVALID,
                            "%s, row %" PRIu64 " (from 0): the target %.7g is no probability; give "
                            "each sigmoid a target from 0 to 1, or set loss = \"mse\"",
                            path, piece.first + i / rows->width, piece.values[i]);
        }
    }
    return piece.status;
}
