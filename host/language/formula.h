/* Formulas: from text to a typed graph of array values. */
#ifndef OFFLOAD_LANGUAGE_FORMULA_H
#define OFFLOAD_LANGUAGE_FORMULA_H

#include "core/text.h"
#include "graph/values.h"

#define FORMULA_MAX_LENGTH (64 * KIB)
#define FORMULA_MAX_NESTING 200
#define FORMULA_MAX_INPUTS 256

/* Parsed text. It has no types yet, so one Formula serves every round. */
typedef struct Formula Formula;

/* `origin` may be NULL, and what it points to must outlast the formula. Errors here and below quote
 * the line and point at the place. */
Status formula_parse(const char *text, const FormulaOrigin *origin, Formula **formula);
void formula_free(Formula *formula);
/* Whether the formula reads this name before assigning it. */
bool formula_reads(const Formula *formula, const char *name);
/* Whether the last statement is a bare expression, which is named "result". */
bool formula_ends_in_expression(const Formula *formula);
/* The name that the last statement assigns. */
const char *formula_last_name(const Formula *formula);
/* Appends its tokens, with a space between two of them and a semicolon between two statements. */
void formula_spell(const Formula *formula, Text *text);
/* Whether a formula can spell this name. */
bool formula_is_name(const char *name);

/* Refuses inputs that are over the limits. */
Status formula_check_inputs(const InputType *inputs, size_t count);
Status graph_build(const Formula *formula, const InputType *inputs, size_t input_count,
                   Graph **graph);
/* The same, where a length may depend on the data. */
Status graph_build_for(const Formula *formula, const InputType *inputs, size_t input_count,
                       Lengths *lengths, Graph **graph);

#endif
