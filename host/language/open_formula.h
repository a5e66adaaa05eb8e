/* A formula that grows by an input or a statement at a time, and is typed as it grows. */
#ifndef OFFLOAD_LANGUAGE_OPEN_FORMULA_H
#define OFFLOAD_LANGUAGE_OPEN_FORMULA_H

#include "graph/graph.h"
#include "language/formula.h"

#define OPEN_FORMULA_MAX_LENGTH (16 * MIB)

/* A call that fails leaves it as it was. */
typedef struct OpenFormula OpenFormula;

Status open_formula_create(OpenFormula **open);
void open_formula_free(OpenFormula *open);

/* It borrows the input's name. */
Status open_formula_add_input(OpenFormula *open, const InputType *input);
const InputType *open_formula_inputs(const OpenFormula *open);
/* One or more assignments. `file` and `quote` are as in SourcePlace. */
Status open_formula_add(OpenFormula *open, const char *text, const char *file, int line,
                        const char *quote);

/* What an assigned name holds. */
typedef struct {
    int items; /* of a tuple or a list; -1 for anything else, which `node` describes */
    bool is_selection;
    int selected_axis;
    Node node;
} NameType;

Status open_formula_find(OpenFormula *open, const char *name, NameType *type);

/* A formula of the statements so far, which does not depend on this one. */
Status open_formula_copy(const OpenFormula *open, Formula **formula);

#endif
