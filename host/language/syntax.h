/* A parsed formula: the part of Python's syntax that formulas use. */
#ifndef OFFLOAD_LANGUAGE_SYNTAX_H
#define OFFLOAD_LANGUAGE_SYNTAX_H

#include "graph/number.h"
#include "graph/source.h"
#include "language/formula.h"

typedef enum {
    EXPR_LITERAL,
    EXPR_NAME,
    EXPR_CALL,      /* operators too, under NumPy's names; a method's object is its first child */
    EXPR_KEYWORD,   /* an argument `name=child` */
    EXPR_ATTRIBUTE, /* child.name */
    EXPR_SUBSCRIPT, /* the first child, indexed by the others */
    EXPR_TUPLE,     /* or a list, which is then its name */
    EXPR_NONE,
    EXPR_STRING, /* its text is the name */
    EXPR_SLICE,  /* start, stop and step */
    EXPR_ELLIPSIS,
    /* These three share their child, so it has no siblings. */
    EXPR_ITEM,       /* one of the items that `a, b = child` takes apart */
    EXPR_ASSIGNMENT, /* `name = child` */
    EXPR_STORE, /* `target = child`, or a call that stands alone; it changes the array `name` */
} ExprKind;

typedef int32_t ExprId;
#define NO_EXPR ((ExprId)-1)

typedef struct {
    ExprKind kind;
    Span span;
    Span focus;    /* the operator or name that an error points at */
    char *name;    /* or NULL */
    bool of_numpy; /* an operator, a method, or written with `np.`: no variable can hide it */
    Literal literal;
    bool in_place;  /* the operator of += or the like */
    bool is_target; /* a subscript that is assigned to, and not read */
    bool has_comma; /* of a subscript: x[(0, 1),] differs from x[(0, 1)] */
    int item, item_count;
    ExprId target; /* of a store, or NO_EXPR */
    ExprId first_child, next_sibling;
    ExprId before; /* the one that was parsed just before it and all its children */
} Expr;

struct Formula {
    SourceText source;
    LIST(Expr) exprs; /* children before their parent, statements in order */
    bool ends_in_expression;
};

/* Adds to `exprs` what the text has from `start` on. */
Status formula_parse_statements(Formula *formula, uint32_t start);

/* The argument that a call writes to, as with out=; or NO_EXPR. */
ExprId call_changed_argument(const Formula *formula, const Expr *call);

/* lexer.c cuts a formula into tokens as Python would, except that indentation means nothing. */

typedef enum {
    TOKEN_END,
    TOKEN_NEWLINE, /* or a semicolon; never inside brackets */
    TOKEN_NAME,
    TOKEN_RESERVED, /* Python's keywords and constants, which nothing can be named */
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_SYMBOL,
} TokenKind;

typedef struct {
    TokenKind kind;
    Span span;
    Literal number;
} Token;

/* Set `source` and zero the rest to start. A copy can look ahead. */
typedef struct {
    const SourceText *source;
    uint32_t position;
    int open_brackets;
} Lexer;

Status lexer_next(Lexer *lexer, Token *token);

/* The length of the name that starts here, or 0. */
size_t name_length(const char *text);

#endif
