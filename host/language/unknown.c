/* What to say of a call to a function that formulas do not have. */
#include "language/call.h"

#include <string.h>

NodeId call_refuse_unknown(const Call *call)
{
    static const struct {
        const char *names, *advice;
    } alternatives[] = {
        {" average ", "write sum(x * w) / sum(w), or mean(x)"},
        {" ptp ", "write max(x) - min(x)"},
        {" nanargmin nanargmax ", "write argmin(where(isnan(x), inf, x)), or argmax with -inf"},
        {" nanprod ", "write prod(where(isnan(x), 1, x))"},
        {" float16 ", "convert with float32()"},
        {" item ", "leave it out, since the value is the same without it"},
        {" nan_to_num ", "write where(isfinite(x), x, 0)"},
        {" argsort partition ", "median and quantile pick values by their rank"},
        {" load ", "give the array as an input"},
        {" print ", "named single numbers are printed by themselves"},
    };
    const char *name = call->expr->name;
    for (size_t i = 0; i < COUNT_OF(alternatives); i++) {
        for (const char *at = alternatives[i].names; (at = strstr(at, name)); at++) {
            if (at[-1] == ' ' && at[strlen(name)] == ' ')
                return graph_fail(call->graph, "%s is not supported; %s", name,
                                  alternatives[i].advice);
        }
    }
    Suggestion suggestion = {.typed = name};
    call_offer_names(&suggestion);
    if (strcmp(name, "norm") == 0)
        suggestion.best = "linalg.norm";
    if (suggestion.best)
        return graph_fail(call->graph, "there is no function `%s`; did you mean `%s`?", name,
                          suggestion.best);
    return graph_fail(call->graph, "there is no function `%s`; docs/formulas.md lists them", name);
}
