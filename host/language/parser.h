/* What the parsers of expressions (parse.c) and of statements (statements.c) share. */
#ifndef OFFLOAD_LANGUAGE_PARSER_H
#define OFFLOAD_LANGUAGE_PARSER_H

#include "language/syntax.h"

#include <string.h>

/* A copy can look ahead. */
typedef struct {
    Formula *formula;
    Lexer lexer;
    Token token;
    uint32_t consumed; /* where the token before this one ended */
    int nesting;
} Parser;

static inline const char *token_text(const Parser *parser)
{
    return parser->formula->source.text + parser->token.span.start;
}

static inline int token_length(const Parser *parser)
{
    return (int)(parser->token.span.end - parser->token.span.start);
}

static inline bool at(const Parser *parser, const char *text)
{
    return strlen(text) == (size_t)token_length(parser) &&
           string_starts_with(token_text(parser), text);
}

static inline bool at_statement_end(const Parser *parser)
{
    return parser->token.kind == TOKEN_NEWLINE || parser->token.kind == TOKEN_END;
}

static inline Status advance(Parser *parser)
{
    parser->consumed = parser->token.span.end;
    return lexer_next(&parser->lexer, &parser->token);
}

static inline Expr *last_expr(const Parser *parser)
{
    return &parser->formula->exprs.items[parser->formula->exprs.count - 1];
}

/* Leaves it as the last expression of the formula. */
Status parse_expression(Parser *parser);

/* Adds an expression that reaches from `start` to here, whose children are the last so many that
 * have no parent yet. With no `name`, the focus spells it. */
Status parser_add(Parser *parser, ExprKind kind, uint32_t start, Span focus, const char *name,
                  int children);
/* Adds an operator whose last operand has just been parsed. */
Status parser_add_operator(Parser *parser, const char *function, uint32_t start, Span symbol,
                           int operands);
/* The function of the current token if that is `+=` or the like; otherwise NULL. */
const char *parser_in_place_function(const Parser *parser);
/* Counts a level of nesting, which bounds the recursion. The caller takes it off again. */
Status parser_enter(Parser *parser);
/* Refuses the current token. */
Status parser_unexpected(const Parser *parser, const char *expected);

#endif
