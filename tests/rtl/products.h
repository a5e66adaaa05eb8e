/* Matrix products in a case, and a plain loop that says what their sums must be. */
#ifndef OFFLOAD_TESTS_RTL_PRODUCTS_H
#define OFFLOAD_TESTS_RTL_PRODUCTS_H

#include "rtl/families.h"

/* add_product chooses the sizes that are left at 0: the least tile and step, and the whole array.
 */
typedef struct {
    Coverage extent;
    Summing summing;
    Values values;
    unsigned spacings[PRODUCT_BEATS]; /* from PRODUCT_A on */
} Multiplication;

/* Any format and flags. */
Multiplication any_form(Case *test, Coverage extent, uint64_t k);
/* Any tile, step, block and spacing too, and sizes near their edges, for up to about this many
 * cycles of the array. */
Multiplication any_product(Case *test, uint32_t cycles);

/* Adds a launch that has no code yet. */
void add_product(Case *test, Multiplication product);
/* Adds one that only stores its sums, and that call_passes also holds to the plain loop. */
void add_bare_product(Case *test, Multiplication product);

/* Whether the sums that a bare product left in this arena are the plain loop's. Prints why not. */
bool has_plain_sums(const Case *test, const CaseLaunch *launch, const Beat *arena);

#endif
