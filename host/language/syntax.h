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
    EXPR_TUPLE,     /* or a list */
    EXPR_NONE,
    EXPR_STRING, /* its text is the name */
    EXPR_SLICE,  /* start, stop and step */
    EXPR_ELLIPSIS,
    EXPR_ASSIGNMENT, /* a statement `name = child` */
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
    int target, target_count; /* `a, b = child` is an assignment for each name; else both are 0 */
    ExprId first_child, next_sibling;
} Expr;

struct Formula {
    SourceText source;
    LIST(Expr) exprs; /* children before their parent, statements in order */
    bool ends_in_expression;
};

/* Fills `exprs` from `text`. */
Status formula_parse_statements(Formula *formula);

#endif
