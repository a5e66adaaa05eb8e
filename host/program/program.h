/* A program: what a back end runs for every element of a tile.
 *
 * It is straight-line code over a few primitives and four types, with no shapes in it. Complex
 * arithmetic, composite functions, narrow types and composite reductions are lowered to this
 * before any back end sees them. backend/backend.h says how a program meets memory. */
#ifndef OFFLOAD_PROGRAM_PROGRAM_H
#define OFFLOAD_PROGRAM_PROGRAM_H

#include "core/base.h"

#include <string.h>

/* A mask is an integer with all bits set or none. Integer arithmetic wraps around. */
typedef enum { TYPE_F32, TYPE_F64, TYPE_I32, TYPE_I64, TYPE_COUNT } Type;

/* Arguments have the instruction's type unless said otherwise. Float arithmetic is IEEE 754,
 * rounded to nearest. */
typedef enum {
    OP_CONSTANT,  /* the bits in `immediate` */
    OP_PARAMETER, /* the launch's parameters[immediate]; 32-bit types are in the low half */
    OP_LOOKUP,    /* parameters[immediate + a], for an I32 a that is in range in every lane */
    OP_ROW,       /* I32: the element's row, counted from the top of its tile */
    OP_COLUMN,    /* I32: the element's column, counted from the left of its tile */
    OP_LOAD,      /* part `part` of the element of operand `immediate` */

    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,       /* floats */
    OP_SQRT,         /* floats */
    OP_MULTIPLY_ADD, /* floats: a * b + c, with one rounding or two as the device prefers */
    OP_MIN,          /* a < b ? a : b, so b if either is NaN */
    OP_MAX,          /* a > b ? a : b */

    /* The result is a mask as wide as the arguments. Integers compare as signed. */
    OP_LESS,
    OP_LESS_EQUAL,
    OP_EQUAL,
    OP_NOT_EQUAL,

    /* Integers. A shift count b outside [0, bits) gives an unspecified value. */
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,        /* fills with zeros */
    OP_SHIFT_RIGHT_SIGNED, /* fills with the sign */

    OP_BITCAST, /* a has the other type of the same width */
    /* a has any other type. Floats become integers by truncation (unspecified when out of range);
     * I32 becomes I64 by sign extension, and I64 becomes I32 by dropping the high half. */
    OP_CONVERT,

    OP_SELECT, /* a ? b : c, for a mask a as wide as the result */
    /* A select whose mask is seldom set, such as the one that picks the long way for sin(1e30). It
     * comes at the end of a block that opens with OP_RARE_BLOCK on the same mask. */
    OP_SELECT_RARE,
    /* No value. Instructions from here up to `immediate`, an OP_SELECT_RARE, serve only that
     * select's b, so they may be skipped where mask a is set in no lane. Blocks nest, and hold only
     * arithmetic. Ignoring this instruction is always correct. */
    OP_RARE_BLOCK,

    /* No value. Stores come after all loads, so an output may be the same memory as an input. */
    OP_STORE,  /* a, and b if it has two parts, to the element of operand `immediate` */
    OP_REDUCE, /* folds a into operand `immediate`; under SCOPE_BINS into the bin that I32 b names
                */
    OP_COUNT
} Op;

/* The index of the instruction that computes a value; always an earlier one. */
typedef int32_t Value;
#define NO_VALUE ((Value)-1)

typedef struct {
    uint64_t immediate;
    Value arguments[3]; /* a, b, c; NO_VALUE where unused */
    uint8_t op;         /* an Op */
    uint8_t type;       /* a Type: the result's, or a's where there is no result */
    uint16_t part;
} Instruction;

typedef enum {
    ROLE_INPUT,     /* an element per column, side by side */
    ROLE_BROADCAST, /* an input with one element per row, which every column sees */
    ROLE_RANDOM,    /* like ROLE_INPUT, but the memory is a Philox stream; parts of 4 or 8 bytes */
    ROLE_OUTPUT,    /* an element per column, side by side */
    ROLE_REDUCTION, /* a tile's partial results */
} Role;

/* Float minima and maxima are NaN if any value is. Counts are integer sums. */
typedef enum { FOLD_SUM, FOLD_PRODUCT, FOLD_MIN, FOLD_MAX } Fold;

/* What a tile writes to a reduction operand, side by side. It overwrites what was there. */
typedef enum {
    SCOPE_TILE,   /* one value */
    SCOPE_ROW,    /* one for each row */
    SCOPE_COLUMN, /* one for each column */
    SCOPE_BINS,   /* `bins` sums; an element whose bin is outside [0, bins) is left out */
} Scope;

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
/* Equal programs give equal hashes; `seed` chains the programs of a list. */
uint64_t program_hash(const Program *program, uint64_t seed);

/* The primitive's name in generated source: "multiply_add". */
const char *op_name(Op op);
/* "f32", "f64", "i32" or "i64". */
const char *type_name(Type type);

/* The bits of the value that a fold starts from: 0, 1, the largest or the smallest. */
uint64_t fold_identity(Fold fold, Type type);

static inline bool type_is_float(Type type)
{
    return type == TYPE_F32 || type == TYPE_F64;
}

static inline size_t type_size(Type type)
{
    return type == TYPE_F64 || type == TYPE_I64 ? 8 : 4;
}

/* The integer type of the same width, which is also the type of its masks. */
static inline Type type_integer(Type type)
{
    return type_size(type) == 8 ? TYPE_I64 : TYPE_I32;
}

static inline Type type_float(Type type)
{
    return type_size(type) == 8 ? TYPE_F64 : TYPE_F32;
}

/* On the host a value is held as its bits, those of 32-bit types in the low half. */
uint64_t bits_from_double(Type type, double value);
double bits_to_double(Type type, uint64_t bits);

static inline uint64_t bits_wrap(Type type, uint64_t bits)
{
    return type_size(type) == 8 ? bits : (uint32_t)bits;
}

static inline int64_t bits_to_signed(Type type, uint64_t bits)
{
    return type_size(type) == 8 ? (int64_t)bits : (int32_t)(uint32_t)bits;
}

static inline uint64_t bits_from_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline bool operand_has_scope(const OperandType *operand, Scope scope)
{
    return operand->role == ROLE_REDUCTION && operand->scope == scope;
}

static inline size_t operand_element_size(const OperandType *operand)
{
    return (size_t)operand->part_size * operand->parts;
}

#endif
