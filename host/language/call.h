/* From a formula's expressions to nodes: what each stands for, and how calls match their arguments.
 * The nodes themselves are made in graph/. */
#ifndef OFFLOAD_LANGUAGE_CALL_H
#define OFFLOAD_LANGUAGE_CALL_H

#include "graph/masks.h"
#include "language/syntax.h"

#define CALL_MAX_PARAMETERS 7
#define SEQUENCE_MAX_ITEMS GRAPH_MAX_DEPTH

typedef struct Sequence Sequence;

/* Where a value lies. All zero for what cannot be changed, such as a single number. */
typedef struct {
    int array;     /* in the resolver's list, counted from 1 */
    NodeId view;   /* shows the numbers of the array's elements; 0 for all of them */
    uint32_t seen; /* the resolver's `changes` when the value was read */
    enum { PART_WHOLE, PART_REAL, PART_IMAGINARY } part;
    bool is_read_only;
} ArrayPlace;

/* Of x[mask]. One axis of the node has an element for each of the mask's, in C order. */
typedef struct {
    NodeId mask; /* or 0 */
    int later_axes;
} Selection;

#define IS_SELECTION                                                                               \
    "is selected by a mask, so its length is not known until the formula runs; reduce it, as in "  \
    "sum(x[mask]), assign it under the same mask, or use where(mask, x, nan)"
#define IS_UNKNOWN                                                                                 \
    "may or may not have changed with another array, depending on how NumPy lays them out; "       \
    "copy() the one that is reshaped or changed"

/* What an expression stands for. With neither a node nor a sequence, it is what `expr` says, such
 * as None, a string or the name of a type. */
typedef struct {
    const Expr *expr;
    NodeId node;        /* or NO_NODE */
    Sequence *sequence; /* or NULL. Beside a node, these are its rows */
    ArrayPlace place;
    Selection selection;
    bool is_read; /* of a name: since it last changed */
} Term;

/* What NumPy would keep in one block of memory. */
typedef struct {
    NodeId value;
    const Expr *input; /* its name, or NULL */
    bool is_changed;
    bool is_in_c_order; /* for certain */
    uint32_t changed;   /* the resolver's `changes` when it was made or last changed */
    /* Arrays that may or may not be one in NumPy have the number of the first, which has the time
     * of the last change to any. */
    int family;
    uint32_t family_changed;
} Array;

/* A tuple or a list. */
struct Sequence {
    Sequence *older;
    NodeId stacked; /* as an array, once that has been needed */
    bool is_list;   /* and so one index, where a tuple is several */
    int count;
    Range written; /* holds 0 and the Python integers within; set with `stacked` */
    uint32_t seen; /* as in ArrayPlace */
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
    LIST(Array) arrays;
    int input_arrays[FORMULA_MAX_INPUTS]; /* or 0 */
    uint32_t changes;                     /* to any array */
} Resolver;

/* Fails the graph with an error that points at an expression. */
#define FAIL_ON(graph, expr, ...) ((graph)->span = (expr)->span, graph_fail(graph, __VA_ARGS__))

/* resolve.c */

/* Resolves the expressions that it has not yet. `terms` must have room for them. */
Status resolver_advance(Resolver *resolver, const Formula *formula);
/* What a name holds, as a result; or NO_NODE if it cannot be one. */
NodeId resolver_result(Resolver *resolver, Term *named);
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

/* Brings the values of an expression's children up to date with their arrays. */
void terms_refresh_children(Resolver *resolver, const Expr *expr);

/* An array or a number; a sequence is stacked, and a selection refused. */
NodeId term_value(Graph *graph, const Term *term);
/* The same, but fails as NumPy does if it is or lists a written number that `dtype` cannot hold. */
NodeId term_value_for(Graph *graph, const Term *term, DType dtype);
/* A literal of at most this kind. It may come of constant inputs, which that fixes. */
NodeId term_literal(Graph *graph, const Term *term, Kind highest);
/* Within LARGEST_INDEX of 0. With `clamps`, one beyond that is no error. */
int64_t term_integer(Graph *graph, const Term *term, bool clamps);
/* One, or a sequence of them. */
Integers term_integers(Graph *graph, const Term *term);

/* lookups.c: as term_value, but an empty list holds integers. */
NodeId term_indices(Graph *graph, const Term *term);

typedef struct Call Call;

/* subscripts.c */

Term subscript_resolve(Resolver *resolver, const Expr *expr);
void subscript_assign(Resolver *resolver, const Expr *expr, const Term *value);
void subscript_add_at(const Call *call, const Term *object, const Term *indices, const Term *value);

/* call.c */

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
    bool is_elementwise; /* in all its arrays, and so it takes selections and where= */
    bool changes_first;  /* of its arguments, and gives nothing */
} Builtin;

extern const Builtin number_builtins[], array_builtins[], reduction_builtins[];
extern const Builtin transform_builtins[];
extern const Builtin scan_builtins[];
extern const Builtin lookup_builtins[];
extern const Builtin elementwise_builtins[], shape_builtins[], statistic_builtins[],
    histogram_builtins[], algebra_builtins[], signal_builtins[];
extern const Builtin changing_builtins[];

struct Call {
    Resolver *resolver;
    Graph *graph;
    const Expr *expr;
    const Builtin *builtin;
    Term arguments[CALL_MAX_PARAMETERS]; /* by parameter; without `expr` where missing */
    Sequence *results;                   /* for a function that gives several */
    Selection selection;                 /* of the result */
    Term out, where; /* without `expr` where missing; `where` only if it is elementwise */
};

Term call_resolve(Resolver *resolver, const Expr *expr);
/* For a function that is written with another builtin. That gets the first argument, and the others
 * whose names it has too. call_set changes one and keeps its selection; NO_NODE leaves it out. */
Call call_as(const Call *call, const char *name);
void call_set(Call *call, const char *parameter, NodeId x);
/* Gives the other's result, and takes over its selection. */
NodeId call_run(Call *call, Call *other);
/* What `resolve` returns for two results. */
NodeId call_give_pair(Call *call, NodeId first, NodeId second);
/* Whether a call could have this name. */
bool call_is_known(const char *name);
void call_offer_names(Suggestion *suggestion);
/* Fails the graph. In unknown.c. */
NodeId call_refuse_unknown(const Call *call);

/* The argument for a parameter, or NULL if it is missing or None. */
const Term *call_argument(const Call *call, const char *parameter);
bool call_gives_none(const Call *call, const char *parameter);
/* These give NO_NODE, 0 or `otherwise` for an argument that is missing. */
NodeId call_value(const Call *call, const char *parameter);
NodeId call_value_or(const Call *call, const char *parameter, NodeId otherwise);
double call_real(const Call *call, const char *parameter);
int64_t call_integer(const Call *call, const char *parameter, int64_t otherwise);
/* Fills and returns `room`, or gives NULL if the argument is missing. Under a parameter with a *,
 * f(2, 3) and f((2, 3)) are the same. */
const Integers *call_integers(const Call *call, const char *parameter, Integers *room);
Integers call_required_integers(const Call *call, const char *parameter);
/* The items of a sequence, of which there may be SEQUENCE_MAX_ITEMS. Gives their number, which is 0
 * only on failure. */
int call_arrays(const Call *call, const char *parameter, NodeId *arrays);
/* A switch that is on unless it is given as false or None. */
bool call_leaves_on(const Call *call, const char *parameter);
/* Named as in np.float32, float, "float32" or x.dtype. */
DType call_dtype(const Call *call, DType otherwise);
/* For a function that NumPy has only in float64, which a device may lack. */
DType call_float_dtype(const Call *call);
/* The place of a string in a list that ends with NULL; 0 if it is missing. */
int call_choice(const Call *call, const char *parameter, const char *const *choices);
/* Those of `axis`, or else all. In reductions.c. */
Axes call_axes(const Call *call, const Shape *shape, bool just_one);
/* Refuses a parameter that NumPy has, if it is given. */
void call_refuse(const Call *call, const char *parameter, const char *advice);

/* places.c. These give a term its place; a view's `term` has its node already. */

void place_new(Resolver *resolver, Term *term, bool is_in_c_order);
/* Makes what has no place yet a new array. */
void place_identify(Resolver *resolver, Term *term);
Term place_of_input(Resolver *resolver, const Expr *name, size_t input);
void place_view(Resolver *resolver, const Term *source, Term *term, const IndexMap *map);
void place_index(Resolver *resolver, const Term *source, Term *term, const Index *indices,
                 int count);
void place_part(Resolver *resolver, const Term *source, Term *term, bool is_real);
/* If its result is a view in NumPy. */
void place_of_call(const Call *call, Term *term);

/* False if it IS_UNKNOWN. */
bool place_is_known(const Resolver *resolver, const Term *term);
/* Reads the value again if its array has changed. */
void place_refresh(Resolver *resolver, Term *term);
/* Fails the graph if it cannot. */
bool place_can_change(Graph *graph, const Term *target);
/* `value` has the target's shape and dtype. */
void place_write(Resolver *resolver, const Term *target, NodeId value);

/* assign.c */

/* Converted and broadcast for the target. */
NodeId assigned_value(Graph *graph, const Term *target, const Term *value);
/* As place_write. The mask broadcasts, or is NO_NODE. */
void place_write_where(Resolver *resolver, const Term *target, NodeId value, NodeId mask);
void store_resolve(Resolver *resolver, const Expr *expr);
/* The argument of where=. */
NodeId call_mask(const Call *call, const Term *term);
/* Before any call, to check what it will change; and after one with `out`, which it then gives. */
void out_enter_call(Call *call);
Term out_leave_call(Call *call, const Term *result);

/* selection.c */

/* As term_value, but of a selection all the elements, which are arbitrary outside the mask. */
NodeId term_elements(Graph *graph, const Term *term);
/* The same, with zeros for such integers, which could overflow or be out of bounds. */
NodeId term_guarded(Graph *graph, const Term *term);
/* As term_elements, with the mask's own axes. `mask` gets that shape, or is NO_NODE. */
NodeId term_selected(Graph *graph, const Term *term, NodeId *mask);

/* What a reduction runs over. The mask has its shape, or is NO_NODE. */
typedef struct {
    NodeId x, mask;
    Axes axes;
} Terms;

/* Those of the call's first argument, for a reduction along these axes of its term_elements. If the
 * selected axis is not one, the result has the selection. With `one_or_all`, one axis stays one. */
Terms call_terms(Call *call, Axes axes, bool keeps_dims, bool one_or_all);

int selection_axis(const Graph *graph, const Term *term);
/* It broadcasts against term_elements; NO_NODE if there is no selection. */
NodeId selection_flat_mask(Graph *graph, Selection selection);
NodeId selection_count(Graph *graph, Selection selection);
NodeId selection_refuse(Graph *graph, const Term *term);
/* Operands that broadcast together are each included first. The elements of one that is no
 * selection are then spread to the selected places, and the run fails unless they are as many. */
void selection_include(Graph *graph, Selection *common, const Term *term);
NodeId selection_operand(Graph *graph, Selection common, const Term *term);
/* Takes the selection off the arguments of an elementwise call, for its result. */
void selection_enter_call(Call *call);
/* The call's product, of which one factor or both are selections. */
NodeId selection_product(Call *call, const Term *a, const Term *b);

#endif
