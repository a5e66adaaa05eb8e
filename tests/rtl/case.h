/* One call of the engine, being written: launches, their operands, and the arena that holds those.
 * Operands lie as backend/backend.h allows. Whatever is added goes to the latest launch. */
#ifndef OFFLOAD_TESTS_RTL_CASE_H
#define OFFLOAD_TESTS_RTL_CASE_H

#include "conformance/trial.h"
#include "hls/interface.h"

#define PUSH(list, ...) require_memory(LIST_PUSH(list, __VA_ARGS__))

/* An element in memory. */
typedef struct {
    Type type;
    uint8_t part_size, parts;
} Layout;

enum { LAYOUT_COUNT = 6, FIRST_WORD_LAYOUT = 2 };
/* Of 1, 2, 4 and 8 bytes, and pairs of 4 and 8. */
extern const Layout layouts[LAYOUT_COUNT];

/* What an input holds. */
typedef enum {
    VALUES_ANY_BITS,
    VALUES_EDGES,    /* where arithmetic rounds, overflows, or meets a special value */
    VALUES_NEAR_ONE, /* these two are FILL_NEAR_ONE and FILL_SELDOM_WILD */
    VALUES_SELDOM_WILD,
    VALUES_ROW_NUMBERS, /* within GATHER_REACH of 0 */
} Values;

enum { GATHER_REACH = 4 };

/* How an operand's strides differ from those of a dense matrix. */
typedef enum {
    DENSE = 0,
    WITH_GAPS = 1 << 0,
    TILE_BY_TILE = 1 << 1,
    ROWS_BACKWARDS = 1 << 2,
    DOWN_BACKWARDS = 1 << 3,
    ACROSS_BACKWARDS = 1 << 4,
    /* A stride of 0, for inputs only. */
    ROWS_REPEAT = 1 << 5,
    DOWN_REPEATS = 1 << 6,
    ACROSS_REPEATS = 1 << 7,
} Spacing;

typedef struct {
    OperandType type;
    Operand place;
} Tensor;

/* A product's PRODUCT_SHAPE. */
typedef struct {
    uint64_t k;
    uint32_t step_depth, block_rows, block_columns, format, flags;
} Summing;

/* A copy moves all the beats that its one operand spans, or none if it has no operand. */
typedef struct {
    uint32_t kind;
    Coverage extent; /* with no field left at 0 */
    LIST(Beat) code;
    LIST(Tensor) operands;
    LIST(uint64_t) parameters;
    Summing summing;
    Operand matrices[PRODUCT_BEATS]; /* from PRODUCT_A on */
    bool is_bare;                    /* it stores the sums of matrices that the arena starts with */
    LIST(Beat) sent;                 /* by a copy in */
} CaseLaunch;

/* Set `random_state` and `array_rows`; the rest starts zeroed. */
typedef struct {
    uint64_t random_state;
    uint32_t array_rows; /* that its products may use */
    LIST(CaseLaunch) launches;
    LIST(unsigned char) arena;
    LIST(uint64_t) operand_ends;
    uint32_t spill_slots;
} Case;

void case_free(Case *test);

uint64_t any_bits(Case *test);
uint32_t below(Case *test, uint64_t count);
bool one_in(Case *test, uint32_t count);
#define ONE_OF(test, array) ((array)[below(test, COUNT_OF(array))])
uint64_t any_value(Case *test, Values values, Type type);
/* Spacing flags that suit an operand of this role. */
unsigned any_spacing(Case *test, Role role);

void add_launch(Case *test, Coverage extent);
CaseLaunch *latest_launch(const Case *test);
Tensor *operand_at(const Case *test, uint32_t operand);
/* Returns the number of the first. Those of a 32-bit type have anything in their high half. */
uint32_t add_parameters(Case *test, uint32_t count, Values values, Type type);

/* Finds room in the arena for what need not be an operand. */
Tensor place_array(Case *test, const Coverage *extent, Role role, Layout layout, unsigned spacing);

/* Each returns the operand's number. An input's role is ROLE_INPUT or ROLE_BROADCAST. */
uint32_t add_input(Case *test, Role role, Layout layout, Values values, unsigned spacing);
uint32_t add_gathered(Case *test, Layout layout, Values values, unsigned spacing, uint32_t index);
/* Each row starts at a multiple of `alignment` bytes. */
uint32_t add_stream(Case *test, Layout layout, uint64_t address, uint32_t alignment);
uint32_t add_output(Case *test, Layout layout, unsigned spacing);
uint32_t add_reduction(Case *test, Type type, Fold fold, Scope scope, uint32_t bins);
/* An output in the memory of an input that repeats nothing. */
uint32_t add_output_over(Case *test, uint32_t input);
/* An input that gives each element what a launch of the same extent wrote for it, in any scope but
 * SCOPE_BINS. */
uint32_t add_earlier_result(Case *test, Tensor written);

/* Turns the arena round, so that an operand chosen at random is at its very end. */
void rotate_arena(Case *test);

/* Consecutive elements of an operand. */
typedef struct {
    uint64_t down, across; /* the tile */
    int32_t row;           /* in it */
    uint64_t address, elements;
    uint64_t padded_bytes;
} Run;

typedef LIST(Run) Runs;

/* All that a launch may touch of an operand in memory. The caller frees the items. */
Runs find_operand_runs(const Coverage *extent, const Tensor *array);

/* From the lowest of those runs to the end of the highest. */
typedef struct {
    uint64_t start, bytes;
} Stretch;

Stretch find_stretch(const Coverage *extent, const Tensor *array);

static inline Layout layout_of(Type type)
{
    return (Layout){type, (uint8_t)type_size(type), 1};
}

static inline bool is_written(const Tensor *array)
{
    return array->type.role == ROLE_OUTPUT || array->type.role == ROLE_REDUCTION;
}

#endif
