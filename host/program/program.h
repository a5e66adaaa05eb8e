/* A program: what a back end runs for every element of a tile.
 *
 * It is straight-line code over a few primitives and four types, with no shapes in it. Complex
 * arithmetic, composite functions, narrow types and composite reductions are lowered to this
 * before any back end sees them. backend/backend.h says how a program meets memory. */
#ifndef OFFLOAD_PROGRAM_PROGRAM_H
#define OFFLOAD_PROGRAM_PROGRAM_H

#include "common/evaluate.h"
#include "common/primitives.h"
#include "core/base.h"
#include "core/status.h"

typedef enum {
    ROLE_INPUT,     /* an element per column, side by side */
    ROLE_BROADCAST, /* an input with one element per row, which every column sees */
    ROLE_RANDOM,    /* like ROLE_INPUT, but the memory is a Philox stream; parts of 4 or 8 bytes */
    ROLE_OUTPUT,    /* an element per column, side by side */
    ROLE_REDUCTION, /* a tile's partial results */
    ROLE_SUMS,      /* an F32 input that a product's array gives; only the engine runs these */
    /* An input whose elements lie side by side, whatever the tile. A load's I32 argument picks one,
     * and is in range in every lane. Only for a device that `gathers`. */
    ROLE_TABLE,
} Role;

#define PROGRAM_MAX_BINS 4096
/* Enough for the edges of PROGRAM_MAX_BINS bins, and as many scalars. */
#define PROGRAM_MAX_PARAMETERS 8192
#define PROGRAM_MAX_OPERANDS 1024
#define NO_OPERAND (-1)

typedef struct {
    uint8_t role; /* a Role */
    uint8_t type; /* a Type */
    /* Bytes of a part in memory: the type's size or, for I32, 1 or 2. Narrow parts are loaded with
     * zeros above them, and stored by dropping the high bits. */
    uint8_t part_size;
    uint8_t parts;       /* 1, or 2 for pairs such as complex numbers; narrow parts come singly */
    uint8_t fold, scope; /* of a reduction, which has one full-sized part and one OP_REDUCE */
    uint16_t bins;
    /* Row gather: an I32 ROLE_BROADCAST operand, or NO_OPERAND. For each row it gives the row of
     * this ROLE_INPUT operand to read instead, counted from the tile's address. */
    int32_t row_index;
} OperandType;

typedef struct {
    Instruction *instructions;
    OperandType *operands;
    uint32_t instruction_count, operand_count, parameter_count;
} Program;

void program_free(Program *program);
/* Whether any instruction has this type. */
bool program_uses_type(const Program *program, Type type);
/* Roughly, in additions. A square root costs as much as a division. */
enum { DIVIDE_COST = 8 };

static inline int instruction_cost(const Instruction *step)
{
    if (step->op == OP_DIVIDE || step->op == OP_SQRT)
        return DIVIDE_COST;
    return step->op > OP_PARAMETER && step->op != OP_BITCAST;
}

/* The instructions that an element usually takes. */
uint64_t program_cost(const Program *program);
/* Equal programs give equal hashes; `seed` chains the programs of a list. */
uint64_t program_hash(const Program *program, uint64_t seed);

/* The primitive's name in generated source: "multiply_add". */
const char *op_name(Op op);
/* "f32", "f64", "i32" or "i64". */
const char *type_name(Type type);

/* The bits of the value that a fold starts from: 0, 1, the largest or the smallest. */
uint64_t fold_identity(Fold fold, Type type);

/* The integer type of the same width, which is also the type of its masks. */
static inline Type type_integer(Type type)
{
    return type_size(type) == 8 ? TYPE_I64 : TYPE_I32;
}

static inline Type type_float(Type type)
{
    return type_size(type) == 8 ? TYPE_F64 : TYPE_F32;
}

static inline bool operand_has_scope(const OperandType *operand, Scope scope)
{
    return operand->role == ROLE_REDUCTION && operand->scope == scope;
}

/* An input may have SCOPE_COLUMN to say that all rows of a tile are the same memory. */
static inline bool operand_repeats_down(const OperandType *operand)
{
    return operand->role == ROLE_INPUT && operand->scope == SCOPE_COLUMN;
}

/* A table may have SCOPE_ROW to say that neighbouring columns often pick neighbouring elements. */
static inline bool operand_is_read_in_runs(const OperandType *operand)
{
    return operand->role == ROLE_TABLE && operand->scope == SCOPE_ROW;
}

static inline size_t operand_element_size(const OperandType *operand)
{
    return (size_t)operand->part_size * operand->parts;
}

/* The primitives on the host, one value at a time: for constant folding and for arithmetic on
 * scalars alone. */

/* Runs a program that has no loads, indices or reductions. A store of a single part to operand k
 * sets outputs[k]. `values` is scratch space, an entry for each instruction. */
void evaluate_program(const Program *program, const uint64_t *parameters, uint64_t *values,
                      uint64_t *outputs);

/* The different programs of a job, over all its rounds. In order of first use. Empty when zeroed.
 */
typedef LIST(Program) ProgramSet;

/* Adds a copy, unless the set has an equal one. */
Status program_set_add(ProgramSet *set, const Program *program);
void program_set_free(ProgramSet *set);

/* The sizes of tiles. They depend on the device, the shape and the formula, never on threads or
 * budgets, which is why results do not either. */

#define TILE_STEP 64

/* A device's largest tiles. Each figure is a multiple of TILE_STEP. */
typedef struct {
    uint32_t rows, columns; /* for two rows or more */
    uint32_t flat_columns;  /* for a single row; elementwise work is laid out as one */
    /* If not 0, the same for stored arrays beyond the caches: memory is faster the longer each run
     * of it is, and fewer tiles are less to merge. The first is for column reductions of float32.
     */
    uint32_t streaming_columns, streaming_flat_columns;
    /* If not 0, flat tiles instead grow towards that second figure, whatever the inputs are, for as
     * long as a matrix keeps this many: enough to fill the device. */
    uint32_t fewest_flat_tiles;
    /* If the first is not 0, and columns are reduced, tiles grow towards that many rows for as long
     * as a matrix keeps the fewest tiles. If it is several tiles wide, they are that narrow. */
    uint32_t tall_rows, tall_columns, fewest_tall_tiles;
    /* Where the rows are a middle axis, a tile is as wide as the axes after it, if they fit, and so
     * can be read where it lies. Its width is then any number. */
    bool follows_last_axes;
} TileLimits;

#endif
