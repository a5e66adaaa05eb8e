/* The first matrices' results, as rows of a table. */
#include "report/digest.h"

#include "io/number_text.h"

#include <inttypes.h>

static void put_number(Text *page, offload_dtype dtype, const void *data)
{
    const float *singles = data;
    const double *doubles = data;
    switch (dtype) {
    case OFFLOAD_BOOL: text_append(page, *(const char *)data ? "True" : "False"); break;
    case OFFLOAD_FLOAT32: text_printf(page, "%.7g", *singles); break;
    case OFFLOAD_FLOAT64: text_append(page, real_text(*doubles).text); break;
    case OFFLOAD_COMPLEX64: text_printf(page, "%.7g%+.7gj", singles[0], singles[1]); break;
    case OFFLOAD_COMPLEX128: text_printf(page, "%.15g%+.15gj", doubles[0], doubles[1]); break;
    default: text_append(page, integer_text(element_integer((DType)dtype, data)).text); break;
    }
}

static void put_value(Text *page, const offload_value *value)
{
    const offload_array *form = &value->form;
    text_append(page, "<td>");
    if (form->rank == 0)
        put_number(page, form->dtype, value->data);
    for (int i = 0; i < form->rank; i++)
        text_printf(page, "%s%" PRId64, i ? " \u00d7 " : "array of ", form->shape[i]);
    text_append(page, "</td>");
}

static void put_headings(Text *page, const offload_result *result)
{
    html_headings(page, "Round|Matrix");
    for (size_t i = 0; i < result->file_count; i++)
        html_wrap(page, "<th class=\"text\">", result->files[i]->input, "</th>");
    for (size_t i = 0; i < result->value_count; i++)
        html_wrap(page, "<th>", result->values[i]->form.name, "</th>");
}

void digest_take_result(Digest *digest, const offload_result *result)
{
    Text *rows = &digest->result_rows;
    if (digest->result_count == 0)
        put_headings(rows, result);
    if (digest->result_count++ >= MOST_RESULTS)
        return;
    html_next_row(rows);
    html_cell(rows, (double)result->round, UNIT_COUNT);
    html_cell(rows, (double)result->matrix, UNIT_COUNT);
    for (size_t i = 0; i < result->file_count; i++)
        html_text_cell(rows, result->files[i]->name);
    for (size_t i = 0; i < result->value_count; i++)
        put_value(rows, result->values[i]);
}
