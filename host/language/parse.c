/* Recursive descent with Python's precedence. Each parse_ function leaves what it parsed as the
 * last expression of the formula. */
#include "graph/graph.h"
#include "language/parser.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

static bool at_name(const Parser *parser)
{
    return parser->token.kind == TOKEN_NAME;
}

static bool next_is(const Parser *parser, const char *text)
{
    Parser ahead = *parser;
    return advance(&ahead) == STATUS_OK && at(&ahead, text);
}

Status parser_unexpected(const Parser *parser, const char *expected)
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

Status parser_add(Parser *parser, ExprKind kind, uint32_t start, Span focus, const char *name,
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
    return parser_add(parser, kind, span.start, (Span){span.start + quote, span.end - quote}, NULL,
                      0);
}

Status parser_add_operator(Parser *parser, const char *function, uint32_t start, Span symbol,
                           int operands)
{
    TRY(parser_add(parser, EXPR_CALL, start, symbol, function, operands));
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
            return parser_unexpected(parser, *closing == ')' ? "an operator, a comma or )"
                                                             : "a comma or ]");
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
    return parser_add(parser, EXPR_KEYWORD, name.start, name, NULL, 1);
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
    return parser_add(parser, EXPR_NONE, parser->consumed, parser->token.span, "", 0);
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
            return parser_unexpected(parser, "a colon, a comma or ]");
        TRY(parse_bound(parser));
    }
    return parser_add(parser, EXPR_SLICE, first.start, first, "", 3);
}

static Status parse_bracketed(Parser *parser)
{
    const Span opening = parser->token.span;
    const bool is_list = at(parser, "[");
    bool is_tuple = is_list;
    int items = 0;
    TRY(parse_list(parser, parse_expression, &items, &is_tuple));
    if (is_tuple || !items)
        return parser_add(parser, EXPR_TUPLE, opening.start, opening, is_list ? "list" : "", items);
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
    return at_name(parser) ? STATUS_OK : parser_unexpected(parser, "a name");
}

/* Past a name and its dot. */
static bool skip_to_member(Parser *ahead)
{
    if (advance(ahead) != STATUS_OK)
        return false;
    return advance(ahead) == STATUS_OK;
}

/* A variable may be named `fft` too. No method or attribute has those letters in its name. */
static bool at_fft_module(const Parser *parser, bool prefixed)
{
    Parser ahead = *parser;
    return at(parser, "fft") &&
           (prefixed || (skip_to_member(&ahead) &&
                         memmem(token_text(&ahead), (size_t)token_length(&ahead), "fft", 3)));
}

/* Whether the name here goes on, as in maximum.accumulate. */
static bool at_function_with_method(const Parser *parser)
{
    char name[32];
    snprintf(name, sizeof name, "%.*s", token_length(parser), token_text(parser));
    Parser ahead = *parser;
    return next_is(parser, ".") && function_find(name) && skip_to_member(&ahead) &&
           (at(&ahead, "accumulate") || at(&ahead, "reduce") || at(&ahead, "outer") ||
            at(&ahead, "reduceat") || at(&ahead, "at"));
}

/* A variable may be named `special` too. */
static bool at_special_module(const Parser *parser)
{
    Parser ahead = *parser;
    return at(parser, "special") && skip_to_member(&ahead) &&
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
    TRY(parser_add(parser, kind, start, name, NULL, arguments));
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
    return at_name(parser) ? parse_name_or_call(parser) : parser_unexpected(parser, "a value");
}

static Status parse_member(Parser *parser, uint32_t start)
{
    int children = 1;
    TRY(advance(parser));
    if (!at_name(parser))
        return parser_unexpected(parser, "a method or attribute");
    const Span name = parser->token.span;
    TRY(advance(parser));
    const bool is_method = at(parser, "(");
    if (is_method)
        TRY(parse_list(parser, parse_argument, &children, NULL));
    TRY(parser_add(parser, is_method ? EXPR_CALL : EXPR_ATTRIBUTE, start, name, NULL, children));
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
        TRY(parser_add(parser, EXPR_SUBSCRIPT, start, (Span){opening, parser->consumed}, "",
                       children));
        last_expr(parser)->has_comma = has_comma;
    }
    return STATUS_OK;
}

Status parser_enter(Parser *parser)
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
    TRY(parser_enter(parser));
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
        TRY(parser_add_operator(parser, function, start, symbol, operands));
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
        TRY(parser_add_operator(parser, found->function, start, symbol, 2));
    }
    return STATUS_OK;
}

Status parse_expression(Parser *parser)
{
    return parse_binary(parser, COMPARISON);
}

const char *parser_in_place_function(const Parser *parser)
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
