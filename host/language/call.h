/* From a formula's calls to nodes: matching arguments, and the functions that are more than one
 * elementwise step. */
#ifndef OFFLOAD_LANGUAGE_CALL_H
#define OFFLOAD_LANGUAGE_CALL_H

#include "graph/graph.h"
#include "language/syntax.h"

#define CALL_MAX_PARAMETERS 6

/* The formula whose text a graph quotes. */
static inline const Formula *graph_formula(const Graph *graph)
{
    return (const Formula *)graph->source;
}

typedef struct {
    Graph *graph;
    const Expr *expr;
    const NodeId *nodes; /* of each earlier expression; NO_NODE for what is not a value */
    const char *const *parameters;
    const Expr *arguments[CALL_MAX_PARAMETERS]; /* by parameter; NULL where missing or None */
} Call;

/* The node of a call, or of any other expression that must be a value. */
NodeId call_resolve(Graph *graph, const Expr *expr, const NodeId *nodes);
NodeId require_value(Graph *graph, const Expr *expr, const NodeId *nodes);
/* Whether a call could have this name. */
bool call_is_known(const char *name);

/* NULL after the last. */
const Expr *expr_first_child(const Graph *graph, const Expr *expr);
const Expr *expr_next_sibling(const Graph *graph, const Expr *expr);

/* Matches the arguments with a NULL-ended list of parameters, of which the first `required` must be
 * given. */
void call_match(Call *call, const char *const *parameters, int required);
/* The argument for a parameter, or NULL. */
const Expr *call_argument(const Call *call, const char *parameter);
NodeId call_value(const Call *call, const char *parameter);
/* A real number that is known from the text; a `whole` one is an integer or a bool. */
double call_literal(const Call *call, const Expr *argument, bool whole);
/* A dtype, named as in np.float32, float or "float32". */
DType call_dtype(const Call *call, const Expr *argument);
bool dtype_from_spelling(const char *name, DType *dtype);
/* Refuses a parameter that NumPy has, if it is given. */
void call_refuse(const Call *call, const char *parameter, const char *advice);

/* The calls that are reductions. */
bool reduction_is_known(const char *name);
NodeId reduction_resolve(Call *call);
void reduction_offer_names(Suggestion *suggestion);

#endif
