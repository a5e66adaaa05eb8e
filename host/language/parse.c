/* Recursive descent with Python's precedence. Each parse_ function leaves what it parsed as the
 * last expression of the formula. */
#include "language/syntax.h"

#include "core/text.h"
#include "graph/graph.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Formula *formula;
    Lexer lexer;
    Token token;
    uint32_t consumed; /* where the token before this one ended */
    int nesting;
} Parser;

enum { COMPARISON = 1 };

static const struct Operator {
    const char *symbol, *function;
    int precedence;
} operators[] = {
    {"<", "less", COMPARISON},    {"<=", "less_equal", COMPARISON},
    {">", "greater", COMPARISON}, {">=", "greater_equal", COMPARISON},
    {"==", "equal", COMPARISON},  {"!=", "not_equal", COMPARISON},
    {"|", "bitwise_or", 2},       {"^", "bitwise_xor", 3},
    {"&", "bitwise_and", 4},      {"<<", "left_shift", 5},
    {">>", "right_shift", 5},     {"+", "add", 6},
    {"-", "subtract", 6},         {"*", "multiply", 7},
    {"/", "divide", 7},           {"//", "floor_divide", 7},
    {"%", "remainder", 7},        {"@", "matmul", 7},
};

#define ADVICE_MASKS "combine masks with &, | and ~, each comparison in brackets: (a > 0) & (b > 0)"
#define ADVICE_WHERE "write where(condition, a, b)"
#define ADVICE_STATEMENTS "a formula holds only assignments, such as name = expression"

/* Python that formulas lack, and the way round. */
static const struct {
    const char *token, *advice;
} unsupported[] = {
    {"and", ADVICE_MASKS},
    {"or", ADVICE_MASKS},
    {"not", ADVICE_MASKS},
    {"&&", ADVICE_MASKS},
    {"||", ADVICE_MASKS},
    {"if", ADVICE_WHERE},
    {"else", ADVICE_WHERE},
    {"import", "leave the line out, since NumPy's names are there already"},
    {"from", "leave the line out, since NumPy's names are there already"},
    {"for", ADVICE_STATEMENTS},
    {"while", ADVICE_STATEMENTS},
    {"def", ADVICE_STATEMENTS},
    {"return", ADVICE_STATEMENTS},
};

static Status parse_expression(Parser *parser);

static const char *token_text(const Parser *parser)
{
    return parser->formula->source.text + parser->token.span.start;
}

static int token_length(const Parser *parser)
{
    return (int)(parser->token.span.end - parser->token.span.start);
}

static bool at(const Parser *parser, const char *text)
{
    return strlen(text) == (size_t)token_length(parser) &&
           string_starts_with(token_text(parser), text);
}

static bool at_statement_end(const Parser *parser)
{
    return parser->token.kind == TOKEN_NEWLINE || parser->token.kind == TOKEN_END;
}

static bool at_name(const Parser *parser)
{
    return parser->token.kind == TOKEN_NAME;
}

static Status advance(Parser *parser)
{
    parser->consumed = parser->token.span.end;
    return lexer_next(&parser->lexer, &parser->token);
}

static bool next_is(const Parser *parser, const char *text)
{
    Parser ahead = *parser;
    return advance(&ahead) == STATUS_OK && at(&ahead, text);
}

static Status unexpected(const Parser *parser, const char *expected)
{
    const Span span = parser->token.span;
    const char *text = token_text(parser);
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        if (at(parser, unsupported[i].token))
            return FAIL_AT(parser->lexer.source, span, "`%s` is not supported; %s",
                           unsupported[i].token, unsupported[i].advice);
    }
    if (at_statement_end(parser))
        return FAIL_AT(parser->lexer.source, ((Span){parser->consumed, parser->consumed}),
                       "expected %s, but the line ends here; a line continues only inside brackets",
                       expected);
    return FAIL_AT(parser->lexer.source, span, "expected %s, not `%.*s`", expected,
                   token_length(parser), text);
}

static Expr *last_expr(const Parser *parser)
{
    return &parser->formula->exprs.items[parser->formula->exprs.count - 1];
}

/* Adds an expression that reaches from `start` to here, whose children are the last so many that
 * have no parent yet. With no `name`, the focus spells it. */
static Status add(Parser *parser, ExprKind kind, uint32_t start, Span focus, const char *name,
                  int children)
{
    Formula *formula = parser->formula;
    Expr expr = {.kind = kind,
                 .span = {start, parser->consumed},
                 .focus = focus,
                 .target = NO_EXPR,
                 .first_child = NO_EXPR,
                 .next_sibling = NO_EXPR,
                 .before = (ExprId)formula->exprs.count - 1};
    for (; children > 0; children--) {
        Expr *child = &formula->exprs.items[expr.before];
        child->next_sibling = expr.first_child;
        expr.first_child = expr.before;
        expr.before = child->before;
    }
    expr.name =
        name ? strdup(name) : strndup(formula->source.text + focus.start, focus.end - focus.start);
    if (expr.name && LIST_PUSH(formula->exprs, expr))
        return STATUS_OK;
    free(expr.name);
    return FAIL_NO_MEMORY();
}

/* Adds the current token as an expression. */
static Status add_token(Parser *parser, ExprKind kind)
{
    const Span span = parser->token.span;
    const uint32_t quote = kind == EXPR_STRING;
    TRY(advance(parser));
    return add(parser, kind, span.start, (Span){span.start + quote, span.end - quote}, NULL, 0);
}

/* Adds an operator whose last operand has just been parsed. */
static Status add_operator(Parser *parser, const char *function, uint32_t start, Span symbol,
                           int operands)
{
    TRY(add(parser, EXPR_CALL, start, symbol, function, operands));
    last_expr(parser)->of_numpy = true;
    return STATUS_OK;
}

/* Parses items up to the bracket that closes the current one. `separated` tells (a,) from (a). */
static Status parse_list(Parser *parser, Status (*parse_item)(Parser *), int *count,
                         bool *separated)
{
    const Span opening = parser->token.span;
    const char *closing = at(parser, "(") ? ")" : "]";
    TRY(advance(parser));
    while (!at(parser, closing)) {
        if (!at_statement_end(parser)) {
            TRY(parse_item(parser));
            ++*count;
        }
        /* `name =` after a whole item is the next line's assignment. */
        if (at_statement_end(parser) || (at_name(parser) && next_is(parser, "=") &&
                                         memchr(parser->formula->source.text + parser->consumed,
                                                '\n', parser->token.span.start - parser->consumed)))
            return FAIL_AT(parser->lexer.source, opening, "this bracket is never closed; add %s",
                           closing);
        if (at(parser, closing))
            break;
        if (!at(parser, ","))
            return unexpected(parser,
                              *closing == ')' ? "an operator, a comma or )" : "a comma or ]");
        if (separated)
            *separated = true;
        TRY(advance(parser));
    }
    return advance(parser);
}

static Status parse_argument(Parser *parser)
{
    if (!at_name(parser) || !next_is(parser, "="))
        return parse_expression(parser);
    const Span name = parser->token.span;
    TRY(advance(parser));
    TRY(advance(parser));
    TRY(parse_expression(parser));
    return add(parser, EXPR_KEYWORD, name.start, name, NULL, 1);
}

static bool at_bound_end(const Parser *parser)
{
    return at(parser, ":") || at(parser, ",") || at(parser, "]") || at_statement_end(parser);
}

/* One of a slice's three parts, which is None where it is left out. */
static Status parse_bound(Parser *parser)
{
    if (!at_bound_end(parser))
        return parse_expression(parser);
    return add(parser, EXPR_NONE, parser->consumed, parser->token.span, "", 0);
}

static Status parse_index(Parser *parser)
{
    const Span first = parser->token.span;
    if (at(parser, "..."))
        return add_token(parser, EXPR_ELLIPSIS);
    TRY(at(parser, ":") ? parse_bound(parser) : parse_expression(parser));
    if (!at(parser, ":"))
        return STATUS_OK;
    for (int i = 0; i < 2; i++) {
        if (at(parser, ":"))
            TRY(advance(parser));
        else if (!at_bound_end(parser))
            return unexpected(parser, "a colon, a comma or ]");
        TRY(parse_bound(parser));
    }
    return add(parser, EXPR_SLICE, first.start, first, "", 3);
}

static Status parse_bracketed(Parser *parser)
{
    const Span opening = parser->token.span;
    const bool is_list = at(parser, "[");
    bool is_tuple = is_list;
    int items = 0;
    TRY(parse_list(parser, parse_expression, &items, &is_tuple));
    if (is_tuple || !items)
        return add(parser, EXPR_TUPLE, opening.start, opening, is_list ? "list" : "", items);
    last_expr(parser)->span = (Span){opening.start, parser->consumed};
    return STATUS_OK;
}

/* Steps over `module.` if it is here, and a name must follow. */
static Status skip_module(Parser *parser, const char *module, bool *skipped)
{
    if (!at(parser, module) || !next_is(parser, "."))
        return STATUS_OK;
    *skipped = true;
    TRY(advance(parser));
    TRY(advance(parser));
    return at_name(parser) ? STATUS_OK : unexpected(parser, "a name");
}

/* A variable may be named `fft` too. No method or attribute has those letters in its name. */
static bool at_fft_module(const Parser *parser, bool prefixed)
{
    Parser ahead = *parser;
    return at(parser, "fft") &&
           (prefixed || (advance(&ahead) == STATUS_OK && advance(&ahead) == STATUS_OK &&
                         memmem(token_text(&ahead), (size_t)token_length(&ahead), "fft", 3)));
}

/* Whether the name here goes on, as in maximum.accumulate. */
static bool at_function_with_method(const Parser *parser)
{
    char name[32];
    snprintf(name, sizeof name, "%.*s", token_length(parser), token_text(parser));
    Parser ahead = *parser;
    return next_is(parser, ".") && function_find(name) && advance(&ahead) == STATUS_OK &&
           advance(&ahead) == STATUS_OK &&
           (at(&ahead, "accumulate") || at(&ahead, "reduce") || at(&ahead, "outer") ||
            at(&ahead, "reduceat") || at(&ahead, "at"));
}

/* A variable may be named `special` too. */
static bool at_special_module(const Parser *parser)
{
    Parser ahead = *parser;
    return at(parser, "special") && advance(&ahead) == STATUS_OK && advance(&ahead) == STATUS_OK &&
           (at(&ahead, "erf") || at(&ahead, "erfc") || at(&ahead, "expit"));
}

static Status parse_name_or_call(Parser *parser)
{
    static const char *const modules[] = {"np", "numpy", "cp", "cupy", "scipy"};
    const uint32_t start = parser->token.span.start;
    bool prefixed = false, in_module = false;
    for (size_t i = 0; i < COUNT_OF(modules) && !prefixed; i++)
        TRY(skip_module(parser, modules[i], &prefixed));
    if (prefixed || at_special_module(parser))
        TRY(skip_module(parser, "special", &prefixed));
    if (prefixed) {
        TRY(skip_module(parser, "lib", &prefixed));
        TRY(skip_module(parser, "stride_tricks", &prefixed));
    }
    Span name = parser->token.span;
    TRY(skip_module(parser, at_fft_module(parser, prefixed) ? "fft" : "linalg", &in_module));
    if (at_function_with_method(parser)) {
        TRY(advance(parser));
        TRY(advance(parser));
        prefixed = true;
    }
    name.end = parser->token.span.end;
    const bool is_newaxis = at(parser, "newaxis");
    TRY(advance(parser));

    int arguments = 0;
    const ExprKind kind = at(parser, "(") ? EXPR_CALL : is_newaxis ? EXPR_NONE : EXPR_NAME;
    if (kind == EXPR_CALL)
        TRY(parse_list(parser, parse_argument, &arguments, NULL));
    TRY(add(parser, kind, start, name, NULL, arguments));
    last_expr(parser)->of_numpy = prefixed || in_module;
    return STATUS_OK;
}

static Status parse_atom(Parser *parser)
{
    if (parser->token.kind == TOKEN_NUMBER || at(parser, "True") || at(parser, "False")) {
        const bool truth = at(parser, "True");
        const Literal literal = parser->token.kind == TOKEN_NUMBER
                                    ? parser->token.number
                                    : (Literal){.dtype = DTYPE_BOOL, .integer = truth, .re = truth};
        TRY(add_token(parser, EXPR_LITERAL));
        last_expr(parser)->literal = literal;
        return STATUS_OK;
    }
    if (at(parser, "None"))
        return add_token(parser, EXPR_NONE);
    if (parser->token.kind == TOKEN_STRING)
        return add_token(parser, EXPR_STRING);
    if (at(parser, "(") || at(parser, "["))
        return parse_bracketed(parser);
    return at_name(parser) ? parse_name_or_call(parser) : unexpected(parser, "a value");
}

static Status parse_member(Parser *parser, uint32_t start)
{
    int children = 1;
    TRY(advance(parser));
    if (!at_name(parser))
        return unexpected(parser, "a method or attribute");
    const Span name = parser->token.span;
    TRY(advance(parser));
    const bool is_method = at(parser, "(");
    if (is_method)
        TRY(parse_list(parser, parse_argument, &children, NULL));
    TRY(add(parser, is_method ? EXPR_CALL : EXPR_ATTRIBUTE, start, name, NULL, children));
    last_expr(parser)->of_numpy = true;
    return STATUS_OK;
}

static Status parse_postfix(Parser *parser)
{
    const uint32_t start = parser->token.span.start;
    TRY(parse_atom(parser));
    while (at(parser, ".") || at(parser, "[")) {
        const uint32_t opening = parser->token.span.start;
        int children = 1;
        if (at(parser, ".")) {
            TRY(parse_member(parser, start));
            continue;
        }
        bool has_comma = false;
        TRY(parse_list(parser, parse_index, &children, &has_comma));
        TRY(add(parser, EXPR_SUBSCRIPT, start, (Span){opening, parser->consumed}, "", children));
        last_expr(parser)->has_comma = has_comma;
    }
    return STATUS_OK;
}

/* Bounds the recursion. */
static Status enter(Parser *parser)
{
    if (++parser->nesting <= FORMULA_MAX_NESTING)
        return STATUS_OK;
    return FAIL_AT(parser->lexer.source, parser->token.span,
                   "the formula nests over %d deep; give parts of it names", FORMULA_MAX_NESTING);
}

/* Signs and powers. All recursion of expressions comes through here. */
static Status parse_factor(Parser *parser)
{
    const uint32_t start = parser->token.span.start;
    TRY(enter(parser));
    const char *function = at(parser, "-")   ? "negative"
                           : at(parser, "+") ? "positive"
                           : at(parser, "~") ? "invert"
                                             : NULL;
    const int operands = function ? 1 : 2;
    if (!function) {
        TRY(parse_postfix(parser));
        function = at(parser, "**") ? "power" : NULL;
    }
    if (function) {
        const Span symbol = parser->token.span;
        TRY(advance(parser));
        TRY(parse_factor(parser));
        TRY(add_operator(parser, function, start, symbol, operands));
    }
    parser->nesting--;
    return STATUS_OK;
}

static const struct Operator *current_operator(const Parser *parser)
{
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (at(parser, operators[i].symbol))
            return &operators[i];
    }
    return NULL;
}

static Status parse_binary(Parser *parser, int lowest_precedence)
{
    const uint32_t start = parser->token.span.start;
    bool compared = false;
    TRY(parse_factor(parser));
    for (const struct Operator *found;
         (found = current_operator(parser)) && found->precedence >= lowest_precedence;) {
        const Span symbol = parser->token.span;
        if (compared)
            return FAIL_AT(parser->lexer.source, symbol,
                           "comparisons cannot be chained; " ADVICE_MASKS);
        compared = found->precedence == COMPARISON;
        TRY(advance(parser));
        TRY(parse_binary(parser, found->precedence + 1));
        TRY(add_operator(parser, found->function, start, symbol, 2));
    }
    return STATUS_OK;
}

static Status parse_expression(Parser *parser)
{
    return parse_binary(parser, COMPARISON);
}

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
    return add(parser, EXPR_TUPLE, first.start, first, "", items);
}

/* Statements. As Python evaluates them, a value comes before its targets. */

static ExprId last_id(const Parser *parser)
{
    return (ExprId)parser->formula->exprs.count - 1;
}

/* The function of `+=` or the like, or NULL. */
static const char *in_place_function(const Parser *parser)
{
    const size_t length = (size_t)token_length(parser) - 1;
    if (parser->token.kind != TOKEN_SYMBOL || token_text(parser)[length] != '=')
        return NULL;
    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (operators[i].precedence != COMPARISON && strlen(operators[i].symbol) == length &&
            string_starts_with(token_text(parser), operators[i].symbol))
            return operators[i].function;
    }
    return at(parser, "**=") ? "power" : NULL;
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
    TRY(add(parser, names ? EXPR_ASSIGNMENT : EXPR_STORE, span.start, root->focus, NULL, 0));
    last_expr(parser)->first_child = value;
    last_expr(parser)->target = names || by_itself ? NO_EXPR : target;
    return STATUS_OK;
}

static Status parse_targets(Parser *parser, ExprId value, bool is_list);

static Status parse_target(Parser *parser, ExprId value)
{
    if (at(parser, "(") || at(parser, "[")) {
        const bool is_list = at(parser, "[");
        TRY(enter(parser));
        TRY(advance(parser));
        TRY(parse_targets(parser, value, is_list));
        parser->nesting--;
        return at(parser, is_list ? "]" : ")") ? advance(parser) : unexpected(parser, "a comma");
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
        TRY(add(parser, EXPR_ITEM, parser->consumed, parser->token.span, "", 0));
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
            return unexpected(parser, "a comma");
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
        TRY(at(targets, "=") ? advance(targets) : unexpected(targets, "="));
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
    const char *function = in_place_function(parser);
    if (function) {
        const Span symbol = parser->token.span;
        TRY(advance(parser));
        TRY(parse_values(parser));
        TRY(add_operator(parser, function, start, symbol, 2));
        last_expr(parser)->in_place = true;
        return add_assignment(parser, first, last_id(parser), false);
    }
    const ExprId changed = call_changed_argument(parser->formula, last_expr(parser));
    if (changed != NO_EXPR && !gives_new_array(parser, changed))
        return add_assignment(parser, changed, first, true);
    parser->formula->ends_in_expression = true;
    return add(parser, EXPR_ASSIGNMENT, start, last_expr(parser)->span, "result", 1);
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
    return at_statement_end(parser) ? STATUS_OK
                                    : unexpected(parser, "an operator or the end of the line");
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
