#include "language/syntax.h"

#include <stdlib.h>
#include <string.h>

static bool copy_string(const char *string, char **copy)
{
    *copy = string ? strdup(string) : NULL;
    return !string || *copy;
}

static bool copy_origin(Formula *formula, const FormulaOrigin *origin)
{
    if (origin->lines && origin->line_count) {
        formula->source.lines = calloc(origin->line_count, sizeof *formula->source.lines);
        if (!formula->source.lines)
            return false;
        memcpy(formula->source.lines, origin->lines,
               origin->line_count * sizeof *formula->source.lines);
        formula->source.line_count = origin->line_count;
    }
    return copy_string(origin->file, &formula->source.file) &&
           copy_string(origin->setting, &formula->source.setting);
}

Status formula_parse(const char *text, const FormulaOrigin *origin, Formula **formula)
{
    Formula *parsed = calloc(1, sizeof *parsed);
    Status status;
    if (!parsed || !copy_string(text, &parsed->source.text) ||
        (origin && !copy_origin(parsed, origin)))
        status = FAIL_NO_MEMORY();
    else if (strlen(text) > FORMULA_MAX_LENGTH)
        status = FAIL_AT(&parsed->source, ((Span){0, 1}),
                         "the formula is over the limit of %d characters", (int)FORMULA_MAX_LENGTH);
    else
        status = formula_parse_statements(parsed);
    if (status != STATUS_OK) {
        formula_free(parsed);
        parsed = NULL;
    }
    *formula = parsed;
    return status;
}

void formula_free(Formula *formula)
{
    if (!formula)
        return;
    for (size_t i = 0; i < formula->exprs.count; i++)
        free(formula->exprs.items[i].name);
    free(formula->exprs.items);
    free(formula->source.text);
    free(formula->source.file);
    free(formula->source.setting);
    free(formula->source.lines);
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
