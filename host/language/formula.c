#include "language/syntax.h"

#include <stdlib.h>
#include <string.h>

static Status parse(Formula *formula, const char *text, const FormulaOrigin *origin)
{
    formula->source =
        (SourceText){.text = strdup(text), .origin = origin ? *origin : (FormulaOrigin){0}};
    if (!formula->source.text)
        return FAIL_NO_MEMORY();
    if (strlen(text) > FORMULA_MAX_LENGTH)
        return FAIL_AT(&formula->source, ((Span){0, 1}),
                       "the formula is over the limit of %d characters", (int)FORMULA_MAX_LENGTH);
    return formula_parse_statements(formula, 0);
}

Status formula_parse(const char *text, const FormulaOrigin *origin, Formula **formula)
{
    TRY(ALLOCATE(*formula, 1));
    const Status status = parse(*formula, text, origin);
    if (status != STATUS_OK) {
        formula_free(*formula);
        *formula = NULL;
    }
    return status;
}

void formula_free(Formula *formula)
{
    if (!formula)
        return;
    for (size_t i = 0; i < formula->exprs.count; i++)
        free(formula->exprs.items[i].name);
    free(formula->exprs.items);
    source_clear(&formula->source);
    free(formula);
}

bool formula_reads(const Formula *formula, const char *name)
{
    for (size_t i = 0; i < formula->exprs.count; i++) {
        const Expr *expr = &formula->exprs.items[i];
        const bool reads = expr->kind == EXPR_NAME && !expr->of_numpy;
        if ((reads || expr->kind == EXPR_ASSIGNMENT) && strcmp(expr->name, name) == 0)
            return reads;
    }
    return false;
}

bool formula_ends_in_expression(const Formula *formula)
{
    return formula->ends_in_expression;
}

const char *formula_last_name(const Formula *formula)
{
    return formula->exprs.items[formula->exprs.count - 1].name;
}

void formula_spell(const Formula *formula, Text *text)
{
    Lexer lexer = {.source = &formula->source};
    const char *gap = "";
    for (Token token = {0};;) {
        text->failed |= lexer_next(&lexer, &token) != STATUS_OK; /* it has been parsed before */
        if (text->failed || token.kind == TOKEN_END)
            return;
        if (token.kind == TOKEN_NEWLINE) {
            gap = *gap ? "; " : "";
        } else {
            text_printf(text, "%s%.*s", gap, (int)(token.span.end - token.span.start),
                        formula->source.text + token.span.start);
            gap = " ";
        }
    }
}
