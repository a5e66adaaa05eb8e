/* The cases. A family's are told apart by a seed, which also chooses their values and memory. */
#ifndef OFFLOAD_TESTS_RTL_FAMILIES_H
#define OFFLOAD_TESTS_RTL_FAMILIES_H

#include "rtl/assembler.h"
#include "rtl/call.h"

/* The instructions that the RTL holds at once. */
enum { RTL_PAGE_LENGTH = 1024 };

typedef struct {
    const char *name;
    /* An ordinary run takes the seeds below this. `variant` is a seed's remainder by it. */
    uint32_t count;
    void (*write)(Case *test, uint32_t variant);
    /* In place of case_passes, or NULL. */
    bool (*passes)(Bench *bench, Case *test, uint32_t variant);
} Family;

/* clang-format off */
#define FAMILY(function, count) {#function, count, function, NULL}
/* clang-format on */

/* Each list runs from the simplest family to the hardest, and ends with one that has no name. */
extern const Family movement_families[], arithmetic_families[], reduction_families[],
    sequence_families[], random_families[], capacity_families[], refusal_families[],
    product_failure_families[], copy_families[], product_families[], random_product_families[],
    bus_error_families[], long_families[];

/* Takes the next digit of a variant, in base `count`. */
static inline uint32_t take(uint32_t *variant, uint32_t count)
{
    const uint32_t digit = *variant % count;
    *variant /= count;
    return digit;
}

#define TAKE_FROM(variant, array) ((array)[take(variant, COUNT_OF(array))])
#define SHAPE(height, width) ((Coverage){.rows = (height), .columns = (width)})
#define TILED(height, width, tile_height, tile_width)                                              \
    ((Coverage){.rows = (height),                                                                  \
                .columns = (width),                                                                \
                .tile_rows = (tile_height),                                                        \
                .tile_columns = (tile_width)})

#endif
