/* A list of launches on an arena's tensors, written once and run often. A failure is remembered
 * in `status`, so that a writer asks once, at the end. */
#ifndef OFFLOAD_MLP_SCRIPT_H
#define OFFLOAD_MLP_SCRIPT_H

#include "mlp/arena.h"

/* Every device takes tiles of this size. */
enum { SCRIPT_TILE_ROWS = 64, SCRIPT_TILE_COLUMNS = 512 };

/* Set `arena`, which is allocated, and zero the rest. */
typedef struct {
    Arena *arena;
    LIST(Launch) launches;
    Status status;
} Script;

/* Prepares the product, whose sizes `form` gives, and adds it. `plan` may be NULL. */
void script_add_product(Script *script, const GemmForm *form, Gemm gemm, GemmPlan *plan);

/* Adds a program, of whose launch the caller sets all but the tiles and the operands. Returns
 * those, zeroed, to be filled in or changed at any time; NULL after a failure. */
Operand *script_add_program(Script *script, Launch launch, size_t operand_count);

/* Where the device allows it, gives the latest launch lower tiles, so that more of the device works
 * on it. Its program has no reductions, and its operands are filled in. */
void script_spread_latest(Script *script, size_t operand_count);

/* For an operand that has an element for each of a launch's. */
Operand script_elements(const Script *script, const ArenaRows *tensor);
/* For a broadcast one that has a value for each row, or the same for all. */
Operand script_row_values(const Script *script, const ArenaRows *tensor);
Operand script_scalar(const Script *script, const ArenaRows *tensor, uint64_t row);
/* For the results of a launch over `source`, a tile's to each row of `results`. */
Operand script_tile_results(const Script *script, const ArenaRows *source,
                            const ArenaRows *results);

static inline uint64_t script_tiles(uint64_t rows, uint64_t columns)
{
    return divide_up(rows, SCRIPT_TILE_ROWS) * divide_up(columns, SCRIPT_TILE_COLUMNS);
}

/* Queues it; arena_wait awaits it. */
Status script_run(Script *script);
/* The same for the launches from `first` up to `end`, which may be none. */
Status script_run_part(Script *script, size_t first, size_t end);
/* Leaves it empty. Does nothing to a zeroed script. */
void script_clear(Script *script);

#endif
