/* Parses statements. As Python evaluates them, a value comes before its targets. */
#include "language/parser.h"

/* An expression, or several that make a tuple without brackets. */
static Status parse_values(Parser *parser)
{
    const Span first = parser->token.span;
    TRY(parse_expression(parser));
    if (!at(parser, ","))
        return STATUS_OK;
    int items = 1;
    for (; at(parser, ","); items++) {
        TRY(advance(parser));
        if (at_statement_end(parser))
            break;
        TRY(parse_expression(parser));
    }
    return parser_add(parser, EXPR_TUPLE, first.start, first, "", items);
}

static ExprId last_id(const Parser *parser)
{
    return (ExprId)parser->formula->exprs.count - 1;
}

/* Steps past the statement's next `=` outside brackets, if it has one. */
static Status skip_targets(Parser *parser, bool *found)
{
    Parser ahead = *parser;
    while (!at_statement_end(&ahead) && (ahead.lexer.open_brackets || !at(&ahead, "="))) {
        if (advance(&ahead) != STATUS_OK)
            break;
    }
    *found = at(&ahead, "=");
    if (!*found)
        return STATUS_OK;
    *parser = ahead;
    return advance(parser);
}

/* Of the targets from here to `=` or to the bracket that closes them; 0 if there is no comma. */
static int count_targets(const Parser *parser)
{
    Parser ahead = *parser;
    int commas = 0;
    bool ends_in_comma = false;
    for (int depth = 0; !at_statement_end(&ahead);) {
        depth += (at(&ahead, "(") || at(&ahead, "[")) - (at(&ahead, ")") || at(&ahead, "]"));
        if (depth < 0 || (!depth && at(&ahead, "=")))
            break;
        ends_in_comma = !depth && at(&ahead, ",");
        commas += ends_in_comma;
        if (advance(&ahead) != STATUS_OK)
            break;
    }
    return commas ? commas + !ends_in_comma : 0;
}

/* Adds the statement that gives `value` to `target`, or that changes `target` by itself. */
static Status add_assignment(Parser *parser, ExprId target, ExprId value, bool by_itself)
{
    const Expr *exprs = parser->formula->exprs.items, *root = &exprs[target];
    const ExprKind kind = root->kind;
    const Span span = root->span;
    while (root->first_child != NO_EXPR)
        root = &exprs[root->first_child];
    const bool has_value = kind == EXPR_NAME || kind == EXPR_SUBSCRIPT || kind == EXPR_ATTRIBUTE;
    if (root->kind != EXPR_NAME || root->of_numpy || !(has_value || by_itself))
        return FAIL_AT(parser->lexer.source, span,
                       "this cannot be assigned to; give a name, or a part of one such as x[1:]");
    const bool names = kind == EXPR_NAME && !by_itself;
    TRY(parser_add(parser, names ? EXPR_ASSIGNMENT : EXPR_STORE, span.start, root->focus, NULL, 0));
    last_expr(parser)->first_child = value;
    last_expr(parser)->target = names || by_itself ? NO_EXPR : target;
    return STATUS_OK;
}

static Status parse_targets(Parser *parser, ExprId value, bool is_list);

static Status parse_target(Parser *parser, ExprId value)
{
    if (at(parser, "(") || at(parser, "[")) {
        const bool is_list = at(parser, "[");
        TRY(parser_enter(parser));
        TRY(advance(parser));
        TRY(parse_targets(parser, value, is_list));
        parser->nesting--;
        return at(parser, is_list ? "]" : ")") ? advance(parser)
                                               : parser_unexpected(parser, "a comma");
    }
    TRY(parse_expression(parser));
    Expr *target = last_expr(parser);
    if (target->kind == EXPR_NAME && !target->of_numpy) { /* it is not read */
        target->kind = EXPR_ASSIGNMENT;
        target->first_child = value;
        return STATUS_OK;
    }
    target->is_target = true;
    return add_assignment(parser, last_id(parser), value, false);
}

/* All the items are taken before the first is assigned. */
static Status parse_targets(Parser *parser, ExprId value, bool is_list)
{
    int count = count_targets(parser);
    if (!count && !is_list)
        return parse_target(parser, value);
    count += !count;
    const ExprId first = last_id(parser) + 1;
    for (int i = 0; i < count; i++) {
        TRY(parser_add(parser, EXPR_ITEM, parser->consumed, parser->token.span, "", 0));
        Expr *item = last_expr(parser);
        item->span = parser->formula->exprs.items[value].span;
        item->first_child = value;
        item->item = i;
        item->item_count = count;
    }
    for (int i = 0; i < count; i++) {
        TRY(parse_target(parser, first + i));
        if (at(parser, ","))
            TRY(advance(parser));
        else if (i + 1 < count)
            return parser_unexpected(parser, "a comma");
    }
    return STATUS_OK;
}

/* `targets` is at the first of so many, each before its `=`, and `parser` after the last. */
static Status parse_assignment(Parser *parser, Parser *targets, int count)
{
    TRY(parse_values(parser));
    const ExprId value = last_id(parser);
    for (int i = 0; i < count; i++) {
        TRY(parse_targets(targets, value, false));
        TRY(at(targets, "=") ? advance(targets) : parser_unexpected(targets, "="));
    }
    return STATUS_OK;
}

/* A last line with out=zeros_like(x) or the like is there for its value. */
static bool gives_new_array(const Parser *parser, ExprId changed)
{
    Parser ahead = *parser;
    while (ahead.token.kind == TOKEN_NEWLINE && advance(&ahead) == STATUS_OK)
        continue;
    const Expr *argument = &parser->formula->exprs.items[changed];
    return ahead.token.kind == TOKEN_END && argument->kind == EXPR_CALL &&
           changed != last_expr(parser)->first_child;
}

/* An expression, which may go on with += or the like. */
static Status parse_lone_expression(Parser *parser)
{
    const uint32_t start = parser->token.span.start;
    TRY(parse_expression(parser));
    const ExprId first = last_id(parser);
    const char *function = parser_in_place_function(parser);
    if (function) {
        const Span symbol = parser->token.span;
        TRY(advance(parser));
        TRY(parse_values(parser));
        TRY(parser_add_operator(parser, function, start, symbol, 2));
        last_expr(parser)->in_place = true;
        return add_assignment(parser, first, last_id(parser), false);
    }
    const ExprId changed = call_changed_argument(parser->formula, last_expr(parser));
    if (changed != NO_EXPR && !gives_new_array(parser, changed))
        return add_assignment(parser, changed, first, true);
    parser->formula->ends_in_expression = true;
    return parser_add(parser, EXPR_ASSIGNMENT, start, last_expr(parser)->span, "result", 1);
}

static Status parse_statement(Parser *parser)
{
    Parser targets = *parser;
    int count = 0;
    for (bool found = true; found; count += found)
        TRY(skip_targets(parser, &found));
    TRY(count ? parse_assignment(parser, &targets, count) : parse_lone_expression(parser));
    if (at(parser, ","))
        return FAIL_AT(parser->lexer.source, parser->token.span,
                       "several values need as many names; write a, b = ..., or a line for each");
    return at_statement_end(parser)
               ? STATUS_OK
               : parser_unexpected(parser, "an operator or the end of the line");
}

Status formula_parse_statements(Formula *formula, uint32_t start)
{
    Parser parser = {.formula = formula, .lexer = {&formula->source, start, 0}};
    TRY(advance(&parser));
    while (parser.token.kind != TOKEN_END) {
        if (parser.token.kind == TOKEN_NEWLINE)
            TRY(advance(&parser));
        else if (formula->ends_in_expression)
            return FAIL_AT(&formula->source, last_expr(&parser)->span,
                           "only the last line may go without a name; write name = ...");
        else
            TRY(parse_statement(&parser));
    }
    if (!formula->exprs.count)
        return FAIL_AT(&formula->source, ((Span){0, 0}),
                       "the formula is empty; write one, such as sum(x)");
    return STATUS_OK;
}
