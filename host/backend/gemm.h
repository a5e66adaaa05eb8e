/* The second kernel of every back end: a matrix product with its epilogue,
 *
 *     z = alpha * A·B + beta * bias,    C = activation(z),
 *
 * for A of m × k and B of k × n. Products are summed, and z is computed, in float32.
 *
 * A form whose precision and output are float64 is a plain product, C = A·B, summed in float64. It
 * has no bias, activation or block, and its alpha is 1. */
#ifndef OFFLOAD_BACKEND_GEMM_H
#define OFFLOAD_BACKEND_GEMM_H

#include "common/activation.h"
#include "core/precision.h"
#include "core/status.h"
#include "io/number_text.h"

/* As job files spell them; a NULL follows the last. */
extern const char *const activation_names[ACTIVATION_COUNT + 1];

/* A name, or "leaky_relu(0.2)". The slope is 0.01 unless it is given, and 0 for the others. */
Status activation_parse(const char *text, Activation *activation, double *negative_slope);
/* What that reads back. */
NumberText activation_text(Activation activation, double negative_slope);

enum { AXIS_M, AXIS_N, AXIS_K, AXIS_COUNT };

typedef enum {
    BIAS_NONE,
    BIAS_ALONG_ROWS, /* n to a row, side by side; a row stride of 0 gives every row the same */
    BIAS_ACROSS_ROW, /* one to a row, which lies like a broadcast operand; the stride may be 0 */
} BiasLayout;

typedef enum {
    EPILOGUE_ACTIVATE,
    EPILOGUE_ACTIVATE_AND_SAVE, /* also writes z to `saved` */
    EPILOGUE_DIFFERENTIATE,     /* C = z * activation_slope(saved) instead */
} Epilogue;

/* What a product is prepared for. The form alone decides the order of each element's sum. Threads
 * do not, nor does cutting it into launches at any row, or at multiples of GEMM_COLUMN_STEP
 * columns.
 */
typedef struct {
    uint64_t m, n, k;              /* the most that a launch may have; none is 0 */
    bool transpose_a, transpose_b; /* in memory, A is k × m; B is n × k */
    Precision precision;           /* of A and B */
    Precision output;              /* of C and `saved`: float32, or `precision` */
    BiasLayout bias;               /* a bias is float32 */
    Activation activation;
    float negative_slope; /* of leaky ReLU */
    Epilogue epilogue;
    /* One of the device's blocks, which pads edges with zeros; NULL for the back end's choice. */
    const char *block;
    /* Every launch has all of n and k, and the same values in B, so B may be packed only once. */
    bool constant_b;
    /* Takes that promise back, but leaves the order of the sums as it is with it. */
    bool b_in_pieces;
    /* For the back end's choice: a block that measured faster, or NULL. The back end takes it only
     * where that changes no bit of the result, so a run may be tuned halfway. */
    const char *preferred_block;
} GemmForm;

typedef LIST(GemmForm) GemmForms;

/* Whether C has the type of the sums, and so can hold them. */
static inline bool gemm_outputs_sums(const GemmForm *form)
{
    return form->output == precision_of_sums(form->precision);
}

static inline uint64_t *gemm_longest_side(GemmForm *form)
{
    uint64_t *longest = form->m >= form->n ? &form->m : &form->n;
    return form->k > *longest ? &form->k : longest;
}

#define GEMM_COLUMN_STEP 64
#define BLOCK_NAME_SIZE 12
#define MAX_BLOCKS 8

/* The register blocks that a device offers, named by rows and columns: "4x4". Empty when zeroed. */
typedef struct {
    int count;
    char names[MAX_BLOCKS + 1][BLOCK_NAME_SIZE];
} Blocks;

void block_name(char name[BLOCK_NAME_SIZE], int rows, int columns);
/* Does nothing if it is there already. */
void blocks_add(Blocks *blocks, int rows, int columns);
/* Refuses a name that is not there, and lists those that are. */
Status blocks_find(const Blocks *blocks, const char *name, int *index);

enum { NO_BLOCK = -1 };
/* The block that the form names, as blocks_find gives it; or else the one that it prefers, if that
 * is there; or NO_BLOCK. */
Status blocks_choose(const Blocks *blocks, const GemmForm *form, int *index);

/* The block that was measured fastest for a form, whose sizes, transposes and precision are set. */
typedef struct {
    GemmForm form;
    char block[BLOCK_NAME_SIZE]; /* empty where none beat the back end's own choice */
} BlockChoice;

typedef LIST(BlockChoice) BlockChoices;

/* Sides beyond this one are all alike to a block. */
#define GEMM_LARGE_SIDE 1024
/* The most doublings between a side of one and the other's; infinite if they differ otherwise. */
double gemm_forms_apart(const GemmForm *a, const GemmForm *b);
/* The block of the nearest choice that is within one doubling, or NULL. */
const char *block_choices_find(const BlockChoices *choices, const GemmForm *form);

/* How a device will run a form. */
typedef struct {
    char block[BLOCK_NAME_SIZE]; /* that does most of the work: "6x16" */
    /* That the whole product issues, on padding and on masked lanes too: m * n * k or more. */
    double multiply_adds;
    bool native; /* it multiplies in the form's precision, rather than widening to float32 */
    /* Cutting k at multiples of this changes no bit of the result. */
    uint64_t depth_step;
} GemmPlan;

/* The share of the arithmetic that is spent on padding. */
static inline double gemm_padding(const GemmForm *form, const GemmPlan *plan)
{
    return 1 - (double)form->m * (double)form->n * (double)form->k / plan->multiply_adds;
}

/* Rows of elements side by side, in bytes. In a device's buffer they are aligned and padded like a
 * program's operands. */
typedef struct {
    uint64_t address, row_stride;
} Matrix;

/* One launch. C and `saved` overlap no other operand, and what C held never reaches a result unless
 * the launch `continues`. */
typedef struct {
    uint64_t m, n, k; /* not 0 */
    Matrix a, b, c, bias, saved;
    float alpha, beta;
    /* For a k that comes in pieces, with float32 or float64 output. A launch that `pauses` leaves
     * the plain sums in C and reads no bias; one that `continues` adds to them. */
    bool continues, pauses;
    /* C is read only by the launches that follow this one tile by tile, and need not be written. */
    bool transient;
} Gemm;

#endif
