/* From a formula's expressions to nodes: what each stands for, and how calls match their arguments.
 * The nodes themselves are made in graph/. */
#ifndef OFFLOAD_LANGUAGE_CALL_H
#define OFFLOAD_LANGUAGE_CALL_H

#include "graph/arrays.h"
#include "language/syntax.h"

#define CALL_MAX_PARAMETERS 7
#define SEQUENCE_MAX_ITEMS GRAPH_MAX_DEPTH

typedef struct Sequence Sequence;

/* What an expression stands for. With neither a node nor a sequence, it is what `expr` says, such
 * as None, a string or the name of a type. */
typedef struct {
    const Expr *expr;
    NodeId node;        /* or NO_NODE */
    Sequence *sequence; /* or NULL. Beside a node, these are its rows */
} Term;

/* A tuple or a list. */
struct Sequence {
    Sequence *older;
    NodeId stacked;    /* as an array, once that has been needed */
    bool is_histogram; /* its second item, the edges, has no value */
    bool is_list;      /* and so one index, where a tuple is several */
    int count;
    Range written; /* holds 0 and the Python integers within; set with `stacked` */
    Term items[];
};

typedef struct {
    Graph *graph;
    Term *terms;               /* of each earlier expression */
    size_t resolved;           /* how many of those there are */
    LIST(Term) names;          /* with the last value of each; `expr` is an assignment to it */
    size_t *slots, slot_count; /* an index of `names` */
    Sequence *newest;          /* all are freed at the end */
    uint64_t items;            /* in all of them */
} Resolver;

/* Fails the graph with an error that points at an expression. */
#define FAIL_ON(graph, expr, ...) ((graph)->span = (expr)->span, graph_fail(graph, __VA_ARGS__))

/* resolve.c */

/* Resolves the expressions that it has not yet. `terms` must have room for them. */
Status resolver_advance(Resolver *resolver, const Formula *formula);
/* What a name holds, as a result; or NO_NODE if it cannot be one. */
NodeId resolver_result(const Resolver *resolver, const Term *named);
/* Frees all but the graph. */
void resolver_clear(Resolver *resolver);

/* names.c */

/* NULL if it has not been assigned. */
Term *names_find(const Resolver *resolver, const char *name);
/* Gives the term the name that its `expr` has. */
void names_set(Resolver *resolver, Term term);

/* terms.c. After a failure, these give something harmless. */

/* NULL after the last. */
const Term *expr_first_child(const Resolver *resolver, const Expr *expr);
const Term *term_next_sibling(const Resolver *resolver, const Term *term);

/* Its items have `expr` and no value yet. NULL on failure, like the next two. */
Sequence *sequence_new(Resolver *resolver, const Expr *expr, uint64_t count);
/* Of `first` and its later siblings, up to a keyword. */
Sequence *sequence_of_siblings(Resolver *resolver, const Expr *expr, const Term *first);
/* A sequence's items, or an array's rows. */
Sequence *term_items(Resolver *resolver, const Term *term);

/* An array or a number; a sequence is stacked. */
NodeId term_value(Graph *graph, const Term *term);
/* The same, but fails as NumPy does if it is or lists a Python integer that `dtype` cannot hold. */
NodeId term_value_for(Graph *graph, const Term *term, DType dtype);
/* A literal of at most this kind. It may come of constant inputs, which that fixes. */
NodeId term_literal(Graph *graph, const Term *term, Kind highest);
/* Within LARGEST_INDEX of 0. With `clamps`, one beyond that is no error. */
int64_t term_integer(Graph *graph, const Term *term, bool clamps);

/* lookups.c: as term_value, but an empty list holds integers. */
NodeId term_indices(Graph *graph, const Term *term);

Term subscript_resolve(Resolver *resolver, const Expr *expr);

/* call.c */

typedef struct Call Call;

/* A function that is more than one elementwise step. A table of them ends with no name. */
typedef struct {
    const char *name;
    NodeId (*resolve)(Call *call); /* runs only if the arguments match */
    int required;                  /* the first so many parameters */
    /* One that starts with * takes all further arguments without a name, as a sequence. */
    const char *parameters[CALL_MAX_PARAMETERS + 1];
    int variant; /* this and the rest tell apart those that share `resolve` */
    const Reducer *reducer;
    NodeId (*view)(Graph *graph, NodeId x, const Integers *axes);
    NodeId (*product)(Graph *graph, NodeId a, NodeId b);
} Builtin;

extern const Builtin number_builtins[], array_builtins[], reduction_builtins[];
extern const Builtin transform_builtins[];
extern const Builtin scan_builtins[];
extern const Builtin lookup_builtins[];

struct Call {
    Resolver *resolver;
    Graph *graph;
    const Expr *expr;
    const Builtin *builtin;
    Term arguments[CALL_MAX_PARAMETERS]; /* by parameter; without `expr` where missing */
    Sequence *results;                   /* for a function that gives several */
};

Term call_resolve(Resolver *resolver, const Expr *expr);
/* Whether a call could have this name. */
bool call_is_known(const char *name);
void call_offer_names(Suggestion *suggestion);
/* Fails the graph. In unknown.c. */
NodeId call_refuse_unknown(const Call *call);

/* The argument for a parameter, or NULL if it is missing or None. */
const Term *call_argument(const Call *call, const char *parameter);
bool call_gives_none(const Call *call, const char *parameter);
/* These give NO_NODE or `otherwise` for an argument that is missing. */
NodeId call_value(const Call *call, const char *parameter);
int64_t call_integer(const Call *call, const char *parameter, int64_t otherwise);
/* Fills and returns `room`, or gives NULL if the argument is missing. Under a parameter with a *,
 * f(2, 3) and f((2, 3)) are the same. */
const Integers *call_integers(const Call *call, const char *parameter, Integers *room);
/* Named as in np.float32, float, "float32" or x.dtype. */
DType call_dtype(const Call *call, DType otherwise);
/* The place of a string in a list that ends with NULL; 0 if it is missing. */
int call_choice(const Call *call, const char *parameter, const char *const *choices);
/* Those of `axis`, or else all. In reductions.c. */
Axes call_axes(const Call *call, const Shape *shape, bool just_one);
/* Refuses a parameter that NumPy has, if it is given. */
void call_refuse(const Call *call, const char *parameter, const char *advice);

#endif
