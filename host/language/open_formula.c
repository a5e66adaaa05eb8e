#include "language/open_formula.h"

#include "language/call.h"

#include <stdlib.h>

struct OpenFormula {
    Formula *formula;
    size_t length, capacity; /* of its text */
    InputType inputs[FORMULA_MAX_INPUTS];
    size_t input_count;
    /* It points into the formula's expressions, and a failure spoils its graph. So it starts again
     * after a failure, and whenever they have outgrown their list, whose size doubles. */
    Resolver resolver;
    size_t room; /* of that list when it started */
};

Status open_formula_create(OpenFormula **open)
{
    TRY(ALLOCATE(*open, 1));
    const Status status = ALLOCATE((*open)->formula, 1);
    if (status != STATUS_OK) {
        free(*open);
        *open = NULL;
    }
    return status;
}

static void forget_types(OpenFormula *open)
{
    graph_free(open->resolver.graph);
    resolver_clear(&open->resolver);
}

void open_formula_free(OpenFormula *open)
{
    if (!open)
        return;
    forget_types(open);
    formula_free(open->formula);
    free(open);
}

static Status start_resolver(OpenFormula *open)
{
    Resolver *resolver = &open->resolver;
    forget_types(open);
    open->room = open->formula->exprs.capacity;
    TRY(ALLOCATE(resolver->terms, open->room));
    return graph_create(&open->formula->source, open->inputs, open->input_count, &resolver->graph);
}

static Status resolve_rest(OpenFormula *open)
{
    const bool can_go_on = open->resolver.graph && open->room == open->formula->exprs.capacity;
    Status status = can_go_on ? STATUS_OK : start_resolver(open);
    if (status == STATUS_OK)
        status = resolver_advance(&open->resolver, open->formula);
    if (status != STATUS_OK)
        forget_types(open);
    return status;
}

Status open_formula_add_input(OpenFormula *open, const InputType *input)
{
    if (open->input_count == FORMULA_MAX_INPUTS)
        return FAIL(STATUS_INVALID, "a formula can have at most %d inputs", FORMULA_MAX_INPUTS);
    TRY(formula_check_inputs(input, 1));
    bool is_taken = false;
    for (size_t i = 0; i < open->input_count; i++)
        is_taken |= strcmp(open->inputs[i].name, input->name) == 0;
    for (size_t i = 0; i < open->formula->exprs.count; i++) {
        const Expr *expr = &open->formula->exprs.items[i];
        const bool is_name = expr->kind == EXPR_NAME || expr->kind == EXPR_CALL;
        is_taken |= ((is_name && !expr->of_numpy) || expr->kind == EXPR_ASSIGNMENT) &&
                    strcmp(expr->name, input->name) == 0;
    }
    if (is_taken)
        return FAIL(STATUS_INVALID, "the name %s is in use; give the input another", input->name);
    Graph *graph = open->resolver.graph;
    if (graph) {
        InputType *inputs = realloc(graph->inputs, (graph->input_count + 1) * sizeof *inputs);
        if (!inputs)
            return FAIL_NO_MEMORY();
        graph->inputs = inputs;
        inputs[graph->input_count++] = *input;
    }
    open->inputs[open->input_count++] = *input;
    return STATUS_OK;
}

const InputType *open_formula_inputs(const OpenFormula *open)
{
    return open->inputs;
}

/* Each text starts a line. */
static Status append(OpenFormula *open, const char *text, const char *file, int line,
                     const char *quote)
{
    Formula *formula = open->formula;
    SourceText *source = &formula->source;
    const size_t start = open->length, length = strlen(text), before = formula->exprs.count;
    if (start + length >= OPEN_FORMULA_MAX_LENGTH)
        return FAIL(STATUS_INVALID, "the statements are over the limit of %d characters",
                    (int)OPEN_FORMULA_MAX_LENGTH);
    if (!list_reserve(&source->text, &open->capacity, start + length + 2, 1))
        return FAIL_NO_MEMORY();
    source->text[start] = '\n';
    memcpy(source->text + start + 1, text, length + 1);
    open->length += length + 1;
    TRY(source_add_place(source, (uint32_t)start, file, line, quote));
    TRY(formula_parse_statements(formula, (uint32_t)start));
    if (formula->ends_in_expression || formula->exprs.count == before)
        return FAIL_AT(source, ((Span){(uint32_t)start + 1, (uint32_t)open->length}),
                       "a statement must assign; write name = ...");
    return resolve_rest(open);
}

Status open_formula_add(OpenFormula *open, const char *text, const char *file, int line,
                        const char *quote)
{
    Formula *formula = open->formula;
    const size_t length = open->length, exprs = formula->exprs.count;
    const size_t places = formula->source.places.count;
    const Status status = append(open, text, file, line, quote);
    if (status == STATUS_OK)
        return STATUS_OK;
    while (formula->exprs.count > exprs)
        free(formula->exprs.items[--formula->exprs.count].name);
    formula->ends_in_expression = false;
    source_drop_places(&formula->source, places);
    open->length = length;
    if (formula->source.text)
        formula->source.text[length] = '\0';
    error_locate(file, line, NULL);
    return status;
}

Status open_formula_find(OpenFormula *open, const char *name, NameType *type)
{
    TRY(resolve_rest(open));
    Resolver *resolver = &open->resolver;
    Term *named = names_find(resolver, name);
    if (!named)
        return FAIL(STATUS_INVALID, "no statement has assigned `%s`", name);
    if (!place_is_known(resolver, named))
        return FAIL(STATUS_INVALID, "`%s` " IS_UNKNOWN, name);
    const NodeId id = resolver_result(resolver, named);
    TRY(resolve_rest(open)); /* which notices a failure */
    *type = (NameType){.items = id == NO_NODE && named->sequence ? named->sequence->count : -1};
    if (id != NO_NODE)
        type->node = *graph_node(resolver->graph, id);
    type->is_selection = named->selection.mask != 0;
    type->selected_axis = type->is_selection ? selection_axis(resolver->graph, named) : 0;
    return STATUS_OK;
}

static Status copy(const SourceText *from, Formula *to)
{
    to->source.text = strdup(from->text);
    if (!to->source.text)
        return FAIL_NO_MEMORY();
    for (size_t i = 0; i < from->places.count; i++) {
        const SourcePlace *place = &from->places.items[i];
        TRY(source_add_place(&to->source, place->start, place->file, place->line, place->quote));
    }
    return formula_parse_statements(to, 0);
}

Status open_formula_copy(const OpenFormula *open, Formula **formula)
{
    *formula = NULL;
    if (!open->length)
        return FAIL(STATUS_INVALID, "there is nothing to compute; add a statement first");
    TRY(ALLOCATE(*formula, 1));
    const Status status = copy(&open->formula->source, *formula);
    if (status != STATUS_OK) {
        formula_free(*formula);
        *formula = NULL;
    }
    return status;
}
